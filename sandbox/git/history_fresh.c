/* pd_history_fresh. Nothing of the store is compressed again. */
#include <string.h>

#include "base/fs.h"
#include "sandbox/git/dotgit.h"
#include "sandbox/git/history.h"
#include "sandbox/git/pack.h"
#include "sandbox/git/store.h"

/* The blobs are the files' raw bytes. This file outranks every .gitattributes. */
static const char no_conversion[] = "* -text !eol !filter -ident !working-tree-encoding\n";

static void note_tree(void *ids, pd_oid tree)
{
    (void)pd_oid_set_add(ids, tree);
}

static pd_status write_commit(pd_objects *objects, pd_oid tree, pd_oid *out, pd_error *err)
{
    PD_AUTO(char) *who =
        pd_format("%s <%s> %d +0000", PD_DOTGIT_USER, PD_DOTGIT_EMAIL, PD_DOTGIT_TIME);
    PD_AUTO(char) *text = pd_format("tree %s\nauthor %s\ncommitter %s\n\nInitial commit\n",
                                    pd_oid_format(tree).hex, who, who);
    return pd_objects_write(objects, "commit", (pd_span){text, strlen(text)}, out, err);
}

static pd_status send_loose(pd_objects *objects, const pd_oid_set *ids, pd_dotgit *out,
                            pd_error *err)
{
    for (size_t i = 0; i < ids->count; i++) {
        struct stat info;
        PD_AUTO(pd_fd) fd = -1;
        PD_AUTO(char) *name = pd_format("objects/%s", pd_loose_name_of(ids->items[i]).path);
        PD_TRY(pd_objects_open_file(objects, ids->items[i], &fd, &info, err));
        PD_TRY(pd_dotgit_file(out, name, pd_fd_source(&fd), (uint64_t)info.st_size, err));
    }
    return PD_OK;
}

pd_status pd_history_fresh(pd_objects *objects, const pd_tree_item *items, size_t count,
                           bool packed, pd_entry_sink sink, pd_wait wait, pd_error *err)
{
    PD_AUTO(pd_oid_set) ids = {0};
    PD_AUTO(pd_index) index = {0};
    for (size_t i = 0; i < count; i++) {
        PD_TRY(pd_index_add(&index, items[i].path, items[i].mode, items[i].id, err));
        (void)pd_oid_set_add(&ids, items[i].id);
    }
    pd_oid tree;
    pd_oid commit;
    PD_TRY(pd_objects_write_trees(objects, items, count, note_tree, &ids, &tree, err));
    PD_TRY(write_commit(objects, tree, &commit, err));
    (void)pd_oid_set_add(&ids, commit);

    PD_AUTO(pd_dotgit) out = {sink, wait, ""};
    PD_AUTO(char) *branch = pd_format("%s\n", pd_oid_format(commit).hex);
    PD_TRY(pd_dotgit_begin(&out, "", err));
    PD_TRY(pd_dotgit_text(&out, "HEAD", "ref: refs/heads/main\n", err));
    PD_TRY(pd_dotgit_text(&out, "refs/heads/main", branch, err));
    PD_TRY(pd_dotgit_text(&out, "info/attributes", no_conversion, err));
    PD_TRY(pd_dotgit_index(&out, &index, err));
    return (packed ? pd_pack_send_stored : send_loose)(objects, &ids, &out, err);
}
