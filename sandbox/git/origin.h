/* A repository on this host that has the commit that a clone asks for: a host path as it is, or
 * else the cache's mirror of a remote. A mirror only ever gains objects. */
#ifndef PD_SANDBOX_GIT_ORIGIN_H
#define PD_SANDBOX_GIT_ORIGIN_H

#include "sandbox/git/clone.h"
#include "sandbox/git/library.h"
#include "sandbox/git/refs.h"
#include "sandbox/git/url.h"

/* Start from {.url = ...}, which is borrowed. */
typedef struct pd_origin {
    const pd_git_url *url;
    char *path; /* of its .git or bare folder, as the URL led there */
    pd_gitdir *gitdir;
    pd_database *database;
    pd_refs refs;
    pd_oid commit;
    char *branch; /* "main", if the revision is a branch */
} pd_origin;

/* Heeds all of `options` but its URL and revision. `revision` may be NULL. */
pd_status pd_origin_open(pd_origin *origin, const char *revision, const pd_clone_options *options,
                         pd_error *err);
void pd_origin_cleanup(pd_origin *origin);

#endif
