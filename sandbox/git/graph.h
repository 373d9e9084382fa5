/* Following tags, commits and trees, which may be untrusted. libgit2's own walk knows no shallow
 * repositories before 1.7, and stops at old commits that git tolerates. */
#ifndef PD_SANDBOX_GIT_GRAPH_H
#define PD_SANDBOX_GIT_GRAPH_H

#include "base/wait.h"
#include "sandbox/git/index.h"
#include "sandbox/git/library.h"
#include "sandbox/git/oid_set.h"

/* Follows annotated tags from `id` to what is none, and adds them to `tags`, which may be NULL. */
pd_status pd_graph_peel(pd_database *database, pd_oid id, pd_oid_set *tags, pd_oid *out,
                        pd_error *err);

/* Adds the commit's files and submodules to an empty index. */
pd_status pd_graph_index(pd_database *database, pd_oid commit, pd_wait wait, pd_index *into,
                         pd_error *err);

/* Adds those of a tree, as the content of `folder`. *seen counts the entries of all the calls for
 * one index, from 0. */
pd_status pd_graph_folder(pd_database *database, pd_oid tree, const char *folder, size_t *seen,
                          pd_index *into, pd_error *err);

/* Adds the commits whose parents a shallow clone lacks. */
pd_status pd_graph_shallow(const pd_gitdir *gitdir, pd_oid_set *into, pd_error *err);

/* Adds to `commits` their ancestors, but no parent of a commit in `shallow`; and adds them all,
 * their trees and their blobs to `objects`. */
pd_status pd_graph_reach(pd_database *database, const pd_oid_set *shallow, pd_wait wait,
                         pd_oid_set *commits, pd_oid_set *objects, pd_error *err);

#endif
