/* pd_history_copy and pd_history_identify. A submodule's repository goes in its own working tree,
 * as a folder, so that nothing needs to point anywhere. */
#include "sandbox/git/history.h"

#include "sandbox/git/checkout_parts.h"
#include "sandbox/git/graph.h"
#include "sandbox/git/pack.h"
#include "sandbox/git/portable.h"

/* One repository on its way out. */
typedef struct transfer {
    const pd_module *module;
    const pd_gitdir *gitdir;
    bool everything;
    pd_dotgit out;
    pd_refs refs;
} transfer;

static void transfer_cleanup(transfer *t)
{
    pd_dotgit_cleanup(&t->out);
    pd_refs_cleanup(&t->refs);
}

static pd_status send_config(transfer *t, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {0};
    for (size_t i = 0; i < t->gitdir->config.count; i++) {
        const pd_setting *setting = &t->gitdir->config.items[i];
        if (pd_setting_is_portable(setting, t->everything)) {
            PD_TRY(pd_portable_print(&text, setting, err));
        }
    }
    return pd_dotgit_begin(&t->out, pd_buffer_text(&text), err);
}

static pd_status send_text(void *out, const char *folder, const char *name, const char *text,
                           pd_error *err)
{
    (void)folder;
    return text != NULL ? pd_dotgit_text(out, name, text, err) : PD_OK;
}

/* All that needs no object to be read. */
static pd_status send_start(transfer *t, pd_error *err)
{
    PD_TRY(pd_refs_read(t->gitdir, &t->refs, err));
    PD_TRY(send_config(t, err));
    PD_TRY(pd_portable_texts(t->gitdir, t->everything, (pd_text_visitor){send_text, &t->out}, err));
    if (!t->everything) {
        return PD_OK;
    }
    PD_TRY(pd_dotgit_refs(&t->out, &t->refs, err));
    return pd_dotgit_index(&t->out, &t->module->index, err);
}

/* What is kept of a repository's past. */
typedef struct ancestry {
    pd_database *database;
    pd_oid_set shallow;
    pd_oid_set commits;
    pd_oid_set objects;
    pd_refs refs;
} ancestry;

static void ancestry_cleanup(ancestry *a)
{
    pd_database_free(a->database);
    pd_oid_set_cleanup(&a->shallow);
    pd_oid_set_cleanup(&a->commits);
    pd_oid_set_cleanup(&a->objects);
    pd_refs_cleanup(&a->refs);
}

static pd_status send_shallow(transfer *t, const ancestry *a, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {0};
    for (size_t i = 0; i < a->shallow.count; i++) {
        if (pd_oid_set_has(&a->commits, a->shallow.items[i])) {
            PD_TRY(pd_buffer_printf(&text, err, "%s\n", pd_oid_format(a->shallow.items[i]).hex));
        }
    }
    return text.data != NULL ? pd_dotgit_text(&t->out, "shallow", text.data, err) : PD_OK;
}

static bool is_tag(const pd_ref *ref)
{
    return ref->target == NULL && pd_starts_with(ref->name, "refs/tags/");
}

static pd_status keep_tag(ancestry *a, const pd_ref *tag, pd_error *err)
{
    pd_oid tagged;
    pd_status status = pd_graph_peel(a->database, tag->id, NULL, &tagged, err);
    if (status != PD_OK || !pd_oid_set_has(&a->commits, tagged)) {
        return status == PD_ERR_NOT_FOUND ? PD_OK : status;
    }
    pd_refs_add(&a->refs, tag->name, tag->id);
    return pd_graph_peel(a->database, tag->id, &a->objects, &tagged, err);
}

static pd_status gather(const transfer *t, ancestry *a, pd_error *err)
{
    PD_TRY(pd_database_of(t->gitdir, &a->database, err));
    PD_TRY(pd_graph_shallow(t->gitdir, &a->shallow, err));
    (void)pd_oid_set_add(&a->commits, t->refs.head);
    PD_TRY(pd_graph_reach(a->database, &a->shallow, t->out.wait, &a->commits, &a->objects, err));
    if (t->refs.branch != NULL) {
        pd_refs_add(&a->refs, t->refs.branch, t->refs.head);
    }
    for (size_t i = 0; i < t->refs.count; i++) {
        if (is_tag(&t->refs.items[i])) {
            PD_TRY(keep_tag(a, &t->refs.items[i], err));
        }
    }
    return PD_OK;
}

/* The source's own index may name blobs that are only staged. Its sparse checkout is kept. */
static pd_status send_head_index(transfer *t, const ancestry *a, pd_error *err)
{
    PD_AUTO(pd_index) index = {0};
    PD_TRY(pd_graph_index(a->database, t->refs.head, t->out.wait, &index, err));
    for (size_t i = 0; i < index.count; i++) {
        const pd_index_entry *own = pd_index_find(&t->module->index, index.items[i].path);
        index.items[i].more_flags = own != NULL ? own->more_flags & PD_INDEX_SKIP_WORKTREE : 0;
    }
    return pd_dotgit_index(&t->out, &index, err);
}

static pd_status send_ancestors(transfer *t, pd_error *err)
{
    PD_AUTO(ancestry) a = {.refs = {.branch = pd_strdup(t->refs.branch), .head = t->refs.head}};
    if (!pd_oid_equal(t->refs.head, (pd_oid){0})) {
        PD_AUTO(pd_strings) files = {0};
        PD_TRY(gather(t, &a, err));
        PD_TRY(send_shallow(t, &a, err));
        PD_TRY(send_head_index(t, &a, err));
        PD_TRY(pd_gitdir_object_files(t->gitdir, &files, err));
        PD_TRY(pd_pack_send(a.database, &files, &a.objects, &t->out, err));
    }
    return pd_dotgit_refs(&t->out, &a.refs, err);
}

/* Where the user knows it to be: for a clone in the cache, what it was made from. */
static const char *place_of(const pd_gitdir *gitdir)
{
    const char *source = pd_config_get(&gitdir->config, PD_DOTGIT_SOURCE, NULL);
    return source[0] != '\0' ? source : gitdir->own;
}

static pd_status send_module(transfer *t, pd_error *err)
{
    PD_TRY(send_start(t, err));
    if (t->everything) {
        return pd_dotgit_objects(&t->out, t->gitdir, err);
    }
    pd_status status = send_ancestors(t, err);
    if (status != PD_ERR_NOT_FOUND) {
        return status;
    }
    err->status = PD_ERR_INVALID;
    return pd_error_hint(
        err, "if %s is a partial clone, run " PD_DOTGIT_REFETCH " there, or use `history: none`",
        t->gitdir->fence != NULL ? "the image's repository" : place_of(t->gitdir));
}

pd_status pd_history_copy(pd_checkout *checkout, bool everything, pd_entry_sink sink, pd_wait wait,
                          pd_error *err)
{
    for (size_t i = 0; i < checkout->count; i++) {
        const pd_module *module = &checkout->modules[i];
        PD_AUTO(transfer) t = {module, module->gitdir, everything, {sink, wait, module->path}};
        if (send_module(&t, err) != PD_OK) {
            return pd_error_wrap(err, "copy the history of %s", place_of(module->gitdir));
        }
    }
    return PD_OK;
}

static pd_status digest_entry(void *digest, const pd_entry *entry, pd_source content, pd_error *err)
{
    pd_digest_text(digest, entry->path);
    pd_digest_number(digest, entry->size);
    return pd_stream_copy(content, pd_digest_sink(digest), err);
}

/* The name of an object file stands for its content. */
static pd_status identify_objects(const transfer *t, pd_digest *digest, pd_error *err)
{
    PD_AUTO(pd_strings) files = {0};
    PD_TRY(pd_gitdir_object_files(t->gitdir, &files, err));
    for (size_t i = 0; i < files.count; i++) {
        pd_digest_text(digest, pd_object_file_name(files.items[i]));
    }
    return PD_OK;
}

static pd_status identify_ancestors(transfer *t, pd_digest *digest, pd_error *err)
{
    pd_digest_text(digest, t->refs.branch);
    pd_digest_text(digest, pd_oid_format(t->refs.head).hex);
    for (size_t i = 0; i < t->refs.count; i++) {
        if (is_tag(&t->refs.items[i])) {
            pd_digest_text(digest, t->refs.items[i].name);
            pd_digest_text(digest, pd_oid_format(t->refs.items[i].id).hex);
        }
    }
    for (size_t i = 0; i < t->module->index.count; i++) {
        if ((t->module->index.items[i].more_flags & PD_INDEX_SKIP_WORKTREE) != 0) {
            pd_digest_text(digest, t->module->index.items[i].path);
        }
    }
    return pd_portable_text(t->gitdir, t->gitdir->common, "shallow",
                            (pd_text_visitor){send_text, &t->out}, err);
}

pd_status pd_history_identify(pd_checkout *checkout, bool everything, pd_digest *digest,
                              pd_error *err)
{
    pd_digest_number(digest, everything);
    for (size_t i = 0; i < checkout->count; i++) {
        const pd_module *module = &checkout->modules[i];
        pd_dotgit out = {.sink = {digest_entry, digest}, .worktree = module->path};
        PD_AUTO(transfer) t = {module, module->gitdir, everything, out};
        PD_TRY(send_start(&t, err));
        PD_TRY(everything ? identify_objects(&t, digest, err)
                          : identify_ancestors(&t, digest, err));
    }
    return PD_OK;
}
