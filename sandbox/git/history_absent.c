/* pd_history_check_absent. */
#include "base/path.h"
#include "sandbox/git/checkout_parts.h"
#include "sandbox/git/graph.h"
#include "sandbox/git/history.h"
#include "sandbox/git/refs.h"

PD_DEFINE_AUTO(git_commit, git_commit_free)
PD_DEFINE_AUTO(git_tree, git_tree_free)
PD_DEFINE_AUTO(git_tree_entry, git_tree_entry_free)

static pd_status check_commit(const pd_database *database, pd_oid id, const pd_strings *paths,
                              pd_error *err)
{
    git_oid commit_id = pd_oid_to_git(id);
    PD_AUTO(git_commit) *commit = NULL;
    PD_AUTO(git_tree) *tree = NULL;
    PD_TRY(pd_git_check(git_commit_lookup(&commit, database->repository, &commit_id),
                        "read a commit", err));
    PD_TRY(pd_git_check(git_commit_tree(&tree, commit), "read a tree", err));
    for (size_t i = 0; i < paths->count; i++) {
        PD_AUTO(git_tree_entry) *entry = NULL;
        if (git_tree_entry_bypath(&entry, tree, paths->items[i]) == 0) {
            return pd_error_set(err, PD_ERR_INVALID, "commit %.12s holds %s", pd_oid_format(id).hex,
                                paths->items[i]);
        }
    }
    return PD_OK;
}

/* A tag may name what is no commit. */
static void add_tips(pd_database *database, const pd_refs *refs, pd_oid_set *commits)
{
    for (size_t i = 0; i < refs->count; i++) {
        pd_error none;
        pd_oid tip;
        PD_AUTO(git_odb_object) *commit = NULL;
        if (refs->items[i].target == NULL &&
            pd_graph_peel(database, refs->items[i].id, NULL, &tip, &none) == PD_OK &&
            pd_database_read(database, tip, GIT_OBJECT_COMMIT, &commit, &none) == PD_OK) {
            (void)pd_oid_set_add(commits, tip);
        }
    }
}

static pd_status check_module(const pd_gitdir *gitdir, bool everything, const pd_strings *paths,
                              pd_wait wait, pd_error *err)
{
    PD_AUTO(pd_refs) refs = {0};
    PD_AUTO(pd_database) *database = NULL;
    PD_AUTO(pd_oid_set) shallow = {0};
    PD_TRY(pd_refs_read(gitdir, &refs, err));
    PD_TRY(pd_database_of(gitdir, &database, err));
    PD_TRY(pd_graph_shallow(gitdir, &shallow, err));

    PD_AUTO(pd_oid_set) commits = {0};
    PD_AUTO(pd_oid_set) objects = {0};
    if (!pd_oid_equal(refs.head, (pd_oid){0})) {
        (void)pd_oid_set_add(&commits, refs.head);
    }
    if (everything) {
        add_tips(database, &refs, &commits);
    }
    PD_TRY(pd_graph_reach(database, &shallow, wait, &commits, &objects, err));
    for (size_t i = 0; i < commits.count; i++) {
        PD_TRY(pd_wait_check(wait, err));
        PD_TRY(check_commit(database, commits.items[i], paths, err));
    }
    return PD_OK;
}

pd_status pd_history_check_absent(pd_checkout *checkout, bool everything, const pd_strings *paths,
                                  pd_wait wait, pd_error *err)
{
    for (size_t i = 0; i < checkout->count; i++) {
        const pd_module *module = &checkout->modules[i];
        PD_AUTO(pd_strings) within = {0};
        for (size_t j = 0; j < paths->count; j++) {
            const char *inside = pd_path_beneath(module->path, paths->items[j]);
            if (inside != NULL && inside[0] != '\0') {
                pd_strings_add(&within, inside);
            }
        }
        if (within.count > 0) {
            PD_TRY(check_module(module->gitdir, everything, &within, wait, err));
        }
    }
    return PD_OK;
}
