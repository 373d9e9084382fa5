/* The files of a repository that this folder reads, so that a copy of those alone, each at its own
 * path on another machine, gives the same trees and history. They hold no hook and no login. */
#ifndef PD_SANDBOX_GIT_NEEDS_H
#define PD_SANDBOX_GIT_NEEDS_H

#include "base/wait.h"
#include "sandbox/git/checkout.h"
#include "sandbox/git/excerpt.h"

/* Paths are absolute, may lead through links, and need not exist. */
typedef struct pd_git_needs {
    /* A folder has only to exist. `text`, unless it is NULL, stands in for a file's content. */
    void (*add)(void *context, const char *path, const char *text);
    bool (*has)(void *context, const char *real_path); /* for whatever reason */
    void *context;
    /* Gains the commits of a repository whose other objects are not needed. */
    pd_excerpts *excerpts;
    pd_wait wait;
} pd_git_needs;

typedef enum pd_git_use {
    PD_GIT_USE_FILES, /* and no history */
    PD_GIT_USE_ANCESTORS,
    PD_GIT_USE_EVERYTHING,
} pd_git_use;

/* Less its working tree, and the .gitignore files in that. */
pd_status pd_checkout_needs(const pd_checkout *checkout, pd_git_use use, const pd_git_needs *needs,
                            pd_error *err);

/* Only what tells that `path`, a .git or a bare repository, is one, and whose. */
pd_status pd_gitdir_needs(const char *path, const pd_git_needs *needs, pd_error *err);

/* Of a clone of a host path, and of its submodules that are on the host too. It fails as
 * pd_clone_open would. Any other URL is not on the host, and needs nothing. */
pd_status pd_clone_needs(const char *url, const char *revision, pd_git_use use,
                         const pd_git_needs *needs, bool *is_on_host, pd_error *err);

/* Call it last. A repository of which some object files are needed goes whole, and with no excerpt,
 * which a copy of those files would take along. */
pd_status pd_git_needs_settle(const pd_git_needs *needs, pd_error *err);

#endif
