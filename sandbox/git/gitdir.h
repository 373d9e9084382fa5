/* The files of a repository, found as git finds them and only ever read. libgit2 opens no
 * repository of another user, and cannot be kept within a folder. */
#ifndef PD_SANDBOX_GIT_GITDIR_H
#define PD_SANDBOX_GIT_GITDIR_H

#include "base/walled.h"
#include "sandbox/git/config.h"

/* Its paths are absolute. Any number of threads may use it. */
typedef struct pd_gitdir {
    char *own;    /* has HEAD and the index */
    char *common; /* has the objects, references and configuration, which worktrees share */
    char *fence;  /* if not NULL, what leads outside this folder is PD_ERR_DENIED */
    pd_config config;
    const pd_walls *walls; /* if it lies in their root, where its pointers and links then resolve */
} pd_gitdir;

/* `path` is a .git, folder or file, or a bare repository. *out is NULL, with no error, if `path` is
 * missing or is a folder with no HEAD. */
pd_status pd_gitdir_open(const char *path, pd_gitdir **out, pd_error *err);
/* The same with a fence, which may be NULL; else it and `path` are real paths. One that lies in the
 * root of `walls` has that for its fence. */
pd_status pd_gitdir_open_walled(const pd_walls *walls, const char *path, const char *fence,
                                pd_gitdir **out, pd_error *err);
void pd_gitdir_free(pd_gitdir *gitdir);
PD_DEFINE_AUTO(pd_gitdir, pd_gitdir_free)

bool pd_gitdir_is_sha256(const pd_gitdir *gitdir);
bool pd_gitdir_is_partial(const pd_gitdir *gitdir);

/* As lstat, for a path that starts with one of its own, or with its working tree's. */
bool pd_gitdir_lstat(const pd_gitdir *gitdir, const char *path, struct stat *info);

/* Adds the file `folder`/`name` to `into`. If it is missing, into->data stays NULL. */
pd_status pd_gitdir_read(const pd_gitdir *gitdir, const char *folder, const char *name,
                         pd_buffer *into, pd_error *err);

/* Adds the paths, from `folder`, of the files beneath `folder`/`name`, which may be missing. */
pd_status pd_gitdir_list(const pd_gitdir *gitdir, const char *folder, const char *name,
                         pd_strings *paths, pd_error *err);

/* Its own folder of objects, and then its alternates. All that is in them lies within the fence. */
pd_status pd_gitdir_object_folders(const pd_gitdir *gitdir, pd_strings *out, pd_error *err);

/* The paths of the loose objects and whole packs in those folders, each name once. */
pd_status pd_gitdir_object_files(const pd_gitdir *gitdir, pd_strings *out, pd_error *err);

/* The end of such a path: "ab/cdef..." or "pack/...". */
const char *pd_object_file_name(const char *path);

#endif
