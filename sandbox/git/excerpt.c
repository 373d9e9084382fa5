#include "sandbox/git/excerpt.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/git/graph.h"
#include "sandbox/git/pack.h"

void pd_excerpts_cleanup(pd_excerpts *excerpts)
{
    for (size_t i = 0; i < excerpts->count; i++) {
        pd_gitdir_free(excerpts->items[i].gitdir);
        pd_oid_set_cleanup(&excerpts->items[i].alone);
        pd_oid_set_cleanup(&excerpts->items[i].with_ancestors);
    }
    free(excerpts->items);
    *excerpts = (pd_excerpts){0};
}

pd_status pd_excerpts_add(pd_excerpts *excerpts, const pd_gitdir *gitdir, pd_oid commit,
                          bool with_ancestors, pd_error *err)
{
    size_t at = 0;
    while (at < excerpts->count &&
           strcmp(excerpts->items[at].gitdir->common, gitdir->common) != 0) {
        at++;
    }
    if (at == excerpts->count) {
        pd_gitdir *own = NULL;
        PD_TRY(pd_gitdir_open(gitdir->own, &own, err));
        if (own == NULL) {
            return pd_error_set(err, PD_ERR_IO, "%s went away while it was read", gitdir->own);
        }
        excerpts->items = pd_grow(excerpts->items, excerpts->count, sizeof(pd_excerpt));
        excerpts->items[excerpts->count++].gitdir = own;
    }
    pd_excerpt *excerpt = &excerpts->items[at];
    (void)pd_oid_set_add(with_ancestors ? &excerpt->with_ancestors : &excerpt->alone, commit);
    return PD_OK;
}

/* Adds the commits of `tips`, and their parents unless they are among `ends`, to `objects`. */
static pd_status reach(pd_database *database, const pd_oid_set *tips, const pd_oid_set *ends,
                       pd_wait wait, pd_oid_set *objects, pd_error *err)
{
    PD_AUTO(pd_oid_set) commits = {0};
    for (size_t i = 0; i < tips->count; i++) {
        (void)pd_oid_set_add(&commits, tips->items[i]);
    }
    return pd_graph_reach(database, ends, wait, &commits, objects, err);
}

static pd_status add_tags(pd_database *database, const pd_gitdir *gitdir, pd_oid_set *objects,
                          pd_error *err)
{
    PD_AUTO(pd_refs) refs = {0};
    PD_TRY(pd_refs_read(gitdir, &refs, err));
    for (const pd_ref *ref = refs.items; ref != NULL && ref < refs.items + refs.count; ref++) {
        pd_error leads_nowhere;
        pd_oid tagged;
        if (ref->target == NULL &&
            pd_graph_peel(database, ref->id, NULL, &tagged, &leads_nowhere) == PD_OK &&
            pd_oid_set_has(objects, tagged)) {
            PD_TRY(pd_graph_peel(database, ref->id, objects, &tagged, err));
        }
    }
    return PD_OK;
}

typedef struct placing {
    const char *objects; /* the folder */
    pd_entry_sink sink;
} placing;

static pd_status place(void *context, const pd_entry *found, pd_source content, pd_error *err)
{
    const placing *p = context;
    PD_AUTO(char) *path = pd_format("%s/pack/%s", p->objects + 1, pd_path_name(found->path));
    pd_entry entry = *found;
    entry.path = path;
    return S_ISREG(entry.mode) ? pd_entry_put(p->sink, &entry, content, err) : PD_OK;
}

static pd_status feed_one(const pd_excerpt *excerpt, pd_wait wait, pd_entry_sink sink,
                          pd_error *err)
{
    const pd_gitdir *gitdir = excerpt->gitdir;
    PD_AUTO(pd_database) *database = NULL;
    PD_AUTO(pd_oid_set) shallow = {0};
    PD_AUTO(pd_oid_set) objects = {0};
    PD_TRY(pd_database_of(gitdir, &database, err));
    PD_TRY(pd_graph_shallow(gitdir, &shallow, err));
    PD_TRY(reach(database, &excerpt->with_ancestors, &shallow, wait, &objects, err));
    PD_TRY(reach(database, &excerpt->alone, &excerpt->alone, wait, &objects, err));
    PD_TRY(add_tags(database, gitdir, &objects, err));

    PD_AUTO(pd_strings) folders = {0};
    PD_AUTO(pd_strings) files = {0};
    PD_TRY(pd_gitdir_object_folders(gitdir, &folders, err));
    PD_TRY(pd_gitdir_object_files(gitdir, &files, err));
    PD_AUTO(pd_dotgit) out = {{place, &(placing){pd_strings_argv(&folders)[0], sink}}, wait, ""};
    return pd_pack_send(database, &files, &objects, &out, err);
}

pd_status pd_excerpts_feed(const pd_excerpts *excerpts, pd_wait wait, pd_entry_sink sink,
                           pd_error *err)
{
    for (size_t i = 0; i < excerpts->count; i++) {
        const pd_excerpt *excerpt = &excerpts->items[i];
        if (excerpt->gitdir != NULL && feed_one(excerpt, wait, sink, err) != PD_OK) {
            return pd_error_wrap(err, "pack the commits of %s", excerpt->gitdir->common);
        }
    }
    return PD_OK;
}
