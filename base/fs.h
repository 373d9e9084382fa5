/* Descriptors and whole files. A relative path resolves against `at`, which may be AT_FDCWD.
 * Descriptors are close-on-exec from birth. */
#ifndef PD_BASE_FS_H
#define PD_BASE_FS_H

#include <fcntl.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/strings.h"
#include "base/wait.h"

typedef int pd_fd;
void pd_fd_cleanup(pd_fd *fd); /* closes it, unless it is -1, and leaves -1; keeps errno */
int pd_fd_take(pd_fd *fd);     /* moves it out, leaving -1 */

pd_status pd_write_all(int fd, const void *data, size_t length, pd_error *err);

/* Both follow links, and set *out only on success. A file must be a regular one, so that a FIFO
 * never hangs the caller; `info` may be NULL. */
pd_status pd_folder_open(int at, const char *path, int *out, pd_error *err);
pd_status pd_file_open(int at, const char *path, int *out, struct stat *info, pd_error *err);

/* Opens a file or folder to read, one name at a time and through no link, or gives -1 and sets
 * errno. That is ENOENT for all that is not to be had: also behind a link, "..", or a mode. */
int pd_open_beneath(int folder, const char *path);

/* Adds a regular file to `into`, up to its ceiling. */
pd_status pd_file_read(int at, const char *path, pd_buffer *into, pd_error *err);

/* The names in a folder, sorted, without "." and "..". More than `max_names` is PD_ERR_LIMIT. */
pd_status pd_folder_names(int folder, size_t max_names, pd_strings *out, pd_error *err);

/* Makes the folder and its missing parents. */
pd_status pd_folder_make(int at, const char *path, mode_t mode, pd_error *err);

/* Removes a file or tree of any depth, following no link and unlocking folders that forbid it. A
 * missing one is no error. */
pd_status pd_remove_tree(int at, const char *path, pd_error *err);

/* The same, in a sandbox. On fuse-overlayfs, removing a file that was renamed over one of the image
 * brings the image's back. */
pd_status pd_remove_layers(int at, const char *path, pd_error *err);

/* A file that takes its name only once it is whole. Start from PD_NEW_FILE; write to `fd`. One that
 * was not committed is removed by the clean-up. */
typedef struct pd_new_file {
    int at;
    int fd;
    char *path;
    char *temporary;
} pd_new_file;
#define PD_NEW_FILE ((pd_new_file){.fd = -1})

pd_status pd_new_file_open(pd_new_file *file, int at, const char *path, mode_t mode, pd_error *err);
pd_status pd_new_file_commit(pd_new_file *file, bool sync, pd_error *err);
void pd_new_file_cleanup(pd_new_file *file);

/* An empty file in `folder`, to read and write, which goes when it is closed. */
pd_status pd_unnamed_file(const char *folder, int *out, pd_error *err);

/* Writes a pd_new_file in one go. */
pd_status pd_file_replace(int at, const char *path, pd_span content, bool sync, pd_error *err);

/* The same with no sync, unless the file has that content already. */
pd_status pd_file_update(int at, const char *path, pd_span content, pd_error *err);

/* Whether its file system has no inode left, or less than both 16 MiB and a hundredth of its size.
 * A write that found it full may have been undone since, so "next to none" has to do. */
bool pd_disk_is_full(const char *path);

/* flock(2) with LOCK_SH or LOCK_EX, as long as `wait` allows. */
pd_status pd_lock(int fd, int kind, pd_wait wait, pd_error *err);

const char *pd_temporary_folder(void); /* TMPDIR, or /tmp */

/* Fills `text` with `bytes` - 1 random hex digits and a NUL. */
void pd_random_hex(char *text, size_t bytes);

/* From 0 to nearly `whole`, in 256 steps: enough to part those who wait together. */
int64_t pd_random_part(int64_t whole);

#endif
