#include "base/fs.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/path.h"

void pd_fd_cleanup(pd_fd *fd)
{
    if (*fd >= 0) {
        int saved = errno;
        close(*fd);
        errno = saved;
    }
    *fd = -1;
}

int pd_fd_take(pd_fd *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

pd_status pd_write_all(int fd, const void *data, size_t length, pd_error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, length - done));
        if (wrote < 0) {
            return pd_error_os(err, errno, "write");
        }
        done += (size_t)wrote;
    }
    return PD_OK;
}

pd_status pd_folder_open(int at, const char *path, int *out, pd_error *err)
{
    int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        return pd_error_os(err, errno, "open the folder %s", path);
    }
    *out = fd;
    return PD_OK;
}

pd_status pd_file_open(int at, const char *path, int *out, struct stat *info, pd_error *err)
{
    struct stat own;
    info = info != NULL ? info : &own;
    PD_AUTO(pd_fd) fd = openat(at, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, info) != 0) {
        return pd_error_os(err, errno, "open %s", path);
    }
    if (S_ISDIR(info->st_mode)) {
        return pd_error_os(err, EISDIR, "open %s", path);
    }
    if (!S_ISREG(info->st_mode)) {
        return pd_error_set(err, PD_ERR_INVALID, "open %s: not a regular file", path);
    }
    *out = pd_fd_take(&fd);
    return PD_OK;
}

int pd_open_beneath(int folder, const char *path)
{
    PD_AUTO(pd_fd) fd = -1;
    PD_AUTO(char) *names = pd_path_is_plain(path) ? pd_strdup(path) : NULL;
    int failure = ENOENT;
    for (char *rest = names, *name = NULL; folder >= 0 && (name = strsep(&rest, "/")) != NULL;) {
        PD_AUTO(pd_fd) parent = fd;
        folder = fd =
            openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        failure = errno;
    }
    bool is_absent = failure == ENOTDIR || failure == ELOOP || failure == ENAMETOOLONG ||
                     failure == EACCES || failure == ENXIO;
    errno = is_absent ? ENOENT : failure;
    return pd_fd_take(&fd);
}

pd_status pd_file_read(int at, const char *path, pd_buffer *into, pd_error *err)
{
    PD_AUTO(pd_fd) fd = -1;
    PD_TRY(pd_file_open(at, path, &fd, NULL, err));
    if (pd_stream_copy(pd_fd_source(&fd), pd_buffer_sink(into), err) != PD_OK) {
        return pd_error_wrap(err, "%s", path);
    }
    return PD_OK;
}

pd_status pd_folder_names(int folder, size_t max_names, pd_strings *out, pd_error *err)
{
    _Alignas(struct dirent64) char records[32 * PD_KIB];
    ssize_t length = lseek(folder, 0, SEEK_SET);
    while (length >= 0 && (length = getdents64(folder, records, sizeof records)) > 0) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *record = (const void *)(records + at);
            at += record->d_reclen;
            if (strcmp(record->d_name, ".") == 0 || strcmp(record->d_name, "..") == 0) {
                continue;
            }
            if (out->count >= max_names) {
                return pd_error_set(err, PD_ERR_LIMIT, "more than %zu entries", max_names);
            }
            pd_strings_add(out, record->d_name);
        }
    }
    if (length < 0) {
        return pd_error_os(err, errno, "list");
    }
    pd_strings_sort(out);
    return PD_OK;
}

pd_status pd_folder_make(int at, const char *path, mode_t mode, pd_error *err)
{
    struct stat info;
    if (fstatat(at, path, &info, 0) == 0) {
        return S_ISDIR(info.st_mode) ? PD_OK
                                     : pd_error_os(err, ENOTDIR, "make the folder %s", path);
    }
    PD_AUTO(char) *parent = pd_path_parent(path);
    if (errno == ENOENT && parent[0] != '\0' && strcmp(parent, path) != 0) {
        PD_TRY(pd_folder_make(at, parent, mode, err));
    }
    if (mkdirat(at, path, mode) == 0) {
        return PD_OK;
    }
    /* Another may have made it meanwhile; but a dangling link gives EEXIST too. */
    int cause = errno;
    bool there = cause == EEXIST && fstatat(at, path, &info, 0) == 0 && S_ISDIR(info.st_mode);
    return there ? PD_OK : pd_error_os(err, cause, "make the folder %s", path);
}

pd_status pd_new_file_open(pd_new_file *file, int at, const char *path, mode_t mode, pd_error *err)
{
    char random[17];
    pd_random_hex(random, sizeof random);
    int folder_length = (int)(pd_path_name(path) - path);
    PD_AUTO(char) *temporary = pd_format("%.*s.paddock-%s", folder_length, path, random);
    int fd = openat(at, temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0) {
        return pd_error_os(err, errno, "create %s", path);
    }
    *file = (pd_new_file){at, fd, pd_strdup(path), PD_TAKE(temporary)};
    return PD_OK;
}

pd_status pd_new_file_commit(pd_new_file *file, bool sync, pd_error *err)
{
    if ((sync && fdatasync(file->fd) != 0) || close(pd_fd_take(&file->fd)) != 0 ||
        renameat(file->at, file->temporary, file->at, file->path) != 0) {
        return pd_error_os(err, errno, "write %s", file->path);
    }
    free(PD_TAKE(file->temporary));
    return PD_OK;
}

void pd_new_file_cleanup(pd_new_file *file)
{
    if (file->temporary != NULL) {
        (void)unlinkat(file->at, file->temporary, 0);
    }
    pd_fd_cleanup(&file->fd);
    free(file->temporary);
    free(file->path);
    *file = PD_NEW_FILE;
}

pd_status pd_unnamed_file(const char *folder, int *out, pd_error *err)
{
    PD_AUTO(char) *path = pd_path_join(folder, "a temporary file");
    PD_AUTO(pd_new_file) file = PD_NEW_FILE;
    PD_TRY(pd_new_file_open(&file, AT_FDCWD, path, 0600, err));
    if (unlink(file.temporary) != 0) {
        return pd_error_os(err, errno, "create %s", path);
    }
    free(PD_TAKE(file.temporary));
    *out = pd_fd_take(&file.fd);
    return PD_OK;
}

pd_status pd_file_replace(int at, const char *path, pd_span content, bool sync, pd_error *err)
{
    PD_AUTO(pd_new_file) file = PD_NEW_FILE;
    PD_TRY(pd_new_file_open(&file, at, path, 0666, err));
    if (pd_write_all(file.fd, content.data, content.length, err) != PD_OK) {
        return pd_error_wrap(err, "%s", path);
    }
    return pd_new_file_commit(&file, sync, err);
}

pd_status pd_file_update(int at, const char *path, pd_span content, pd_error *err)
{
    pd_error differs;
    PD_AUTO(pd_buffer) found = {.max_bytes = content.length + 1};
    if (pd_file_read(at, path, &found, &differs) == PD_OK && found.length == content.length &&
        memcmp(pd_buffer_text(&found), content.data, content.length) == 0) {
        return PD_OK;
    }
    return pd_file_replace(at, path, content, false, err);
}

bool pd_disk_is_full(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) != 0 || (disk.f_flag & ST_RDONLY) != 0) {
        return false;
    }
    return (disk.f_files > 0 && disk.f_favail == 0) ||
           (disk.f_bavail < disk.f_blocks / 100 && disk.f_bavail * disk.f_frsize < 16 * PD_MIB);
}

pd_status pd_lock(int fd, int kind, pd_wait wait, pd_error *err)
{
    /* A blocking flock could not be cancelled. */
    for (int64_t pause_ms = 1; flock(fd, kind | LOCK_NB) != 0;) {
        if (errno != EWOULDBLOCK && errno != EINTR) {
            return pd_error_os(err, errno, "lock");
        }
        PD_TRY(pd_sleep(pause_ms, wait, err));
        pause_ms = PD_MIN(2 * pause_ms, 50);
    }
    return PD_OK;
}

const char *pd_temporary_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");
    return folder != NULL && folder[0] != '\0' ? folder : "/tmp";
}

void pd_random_hex(char *text, size_t bytes)
{
    /* getrandom fails only on kernels before 3.17, and is never short for up to 256 bytes. */
    if (TEMP_FAILURE_RETRY(getrandom(text, bytes, 0)) != (ssize_t)bytes) {
        abort();
    }
    for (size_t i = 0; i + 1 < bytes; i++) {
        text[i] = "0123456789abcdef"[text[i] & 15];
    }
    text[bytes - 1] = '\0';
}

int64_t pd_random_part(int64_t whole)
{
    char random[3];
    pd_random_hex(random, sizeof random);
    return whole * strtol(random, NULL, 16) / 256;
}
