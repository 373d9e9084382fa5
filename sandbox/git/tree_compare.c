/* pd_trees_compare. libgit2's own comparison reads every folder of both trees, so its cost would
 * follow the repository's size. This one enters only the folders whose ids differ. */
#include <string.h>

#include "base/path.h"
#include "sandbox/git/patch_parts.h"
#include "sandbox/git/store.h"

PD_DEFINE_AUTO(git_tree, git_tree_free)

typedef struct comparison {
    git_repository *repository;
    pd_changes *changes;
} comparison;

static pd_status compare_trees(comparison *c, const char *folder, const git_oid *old_id,
                               const git_oid *new_id, pd_error *err);

static const git_oid *id_as_tree(const git_tree_entry *entry)
{
    bool is_tree = entry != NULL && git_tree_entry_type(entry) == GIT_OBJECT_TREE;
    return is_tree ? git_tree_entry_id(entry) : NULL;
}

static void read_as_file(const git_tree_entry *entry, uint32_t *mode, pd_oid *id)
{
    if (entry != NULL && id_as_tree(entry) == NULL) {
        *mode = git_tree_entry_filemode(entry);
        *id = pd_oid_from_git(git_tree_entry_id(entry));
    }
}

/* One name, on both sides; either may be NULL. It may be a file on one and a folder on the other.
 */
static pd_status compare_entries(comparison *c, const char *folder, const git_tree_entry *before,
                                 const git_tree_entry *after, pd_error *err)
{
    PD_AUTO(char) *path =
        pd_path_join(folder, git_tree_entry_name(before != NULL ? before : after));
    pd_change change = {.kind = PD_CHANGE_MODIFIED};
    read_as_file(before, &change.old_mode, &change.old_id);
    read_as_file(after, &change.new_mode, &change.new_id);
    if (change.old_mode != change.new_mode || !pd_oid_equal(change.old_id, change.new_id)) {
        if (change.old_mode == 0 || change.new_mode == 0) {
            change.kind = change.old_mode == 0 ? PD_CHANGE_ADDED : PD_CHANGE_DELETED;
        }
        change.path = pd_strdup(path);
        c->changes->items = pd_grow(c->changes->items, c->changes->count, sizeof change);
        c->changes->items[c->changes->count++] = change;
    }
    return compare_trees(c, path, id_as_tree(before), id_as_tree(after), err);
}

static pd_status read_tree(const comparison *c, const git_oid *id, git_tree **out, pd_error *err)
{
    return id != NULL ? pd_git_check(git_tree_lookup(out, c->repository, id), "read a tree", err)
                      : PD_OK;
}

static const git_tree_entry *counterpart(const git_tree *tree, const git_tree_entry *entry)
{
    return tree != NULL ? git_tree_entry_byname(tree, git_tree_entry_name(entry)) : NULL;
}

static pd_status compare_trees(comparison *c, const char *folder, const git_oid *old_id,
                               const git_oid *new_id, pd_error *err)
{
    if (old_id != NULL && new_id != NULL && git_oid_equal(old_id, new_id)) {
        return PD_OK;
    }
    PD_AUTO(git_tree) *before = NULL;
    PD_AUTO(git_tree) *after = NULL;
    PD_TRY(read_tree(c, old_id, &before, err));
    PD_TRY(read_tree(c, new_id, &after, err));
    for (size_t i = 0; before != NULL && i < git_tree_entrycount(before); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(before, i);
        PD_TRY(compare_entries(c, folder, entry, counterpart(after, entry), err));
    }
    for (size_t i = 0; after != NULL && i < git_tree_entrycount(after); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(after, i);
        if (counterpart(before, entry) == NULL) {
            PD_TRY(compare_entries(c, folder, NULL, entry, err));
        }
    }
    return PD_OK;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const pd_change *)a)->path, ((const pd_change *)b)->path);
}

pd_status pd_trees_compare(pd_objects *objects, pd_oid old_tree, pd_oid new_tree,
                           pd_changes *changes, pd_error *err)
{
    pd_database *database = NULL;
    PD_TRY(pd_objects_database(objects, &database, err));
    git_oid old_id = pd_oid_to_git(old_tree);
    git_oid new_id = pd_oid_to_git(new_tree);
    PD_TRY(compare_trees(&(comparison){database->repository, changes}, "", &old_id, &new_id, err));
    if (changes->count > 1) {
        qsort(changes->items, changes->count, sizeof *changes->items, compare_paths);
    }
    return PD_OK;
}
