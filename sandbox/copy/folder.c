#include "sandbox/copy/folder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/crew.h"
#include "base/fs.h"
#include "base/path.h"

#define HANDED_MAX_BYTES (128 * PD_KIB)

/* A folder's mode and time are set last: the first may forbid writing, which changes the second. */
typedef struct folder_finish {
    char *path;
    mode_t mode;
    struct timespec mtime;
} folder_finish;

typedef struct writer {
    int at;
    const char *root_path;
    const pd_folder_options *options;
    int root;
    bool made_root;
    char *current_path; /* the folder of the last entry, which most often holds the next too */
    int current;
    folder_finish *finishes;
    size_t finish_count;
    pd_tally tally;
    pd_entry_source tree;
    pd_crew *crew; /* NULL when it writes alone */
    _Atomic bool has_failed;
} writer;

/* A job of its crew: a new file that waits for its content; or, with no path, the whole tree. */
typedef struct filling {
    writer *writer;
    char *path;
    pd_entry entry;
    pd_fd folder;
    pd_fd file;
    char content[];
} filling;

static void writer_cleanup(writer *w)
{
    for (size_t i = 0; i < w->finish_count; i++) {
        free(w->finishes[i].path);
    }
    free(w->finishes);
    free(w->current_path);
    pd_fd_cleanup(&w->current);
    pd_fd_cleanup(&w->root);
}

typedef struct owner {
    uid_t uid;
    gid_t gid;
} owner;

static owner owner_for(const pd_folder_options *options, const pd_entry *entry)
{
    return options->ownership == PD_OWN_AS_SOURCE ? (owner){entry->uid, entry->gid}
                                                  : (owner){options->uid, options->gid};
}

/* `entry` is NULL for a folder that no entry describes. */
static int give_owner(const pd_folder_options *options, int at, const char *name,
                      const pd_entry *entry)
{
    bool as_source = options->ownership == PD_OWN_AS_SOURCE;
    if (options->ownership == PD_OWN_AS_WRITER || (as_source && entry == NULL)) {
        return 0;
    }
    owner wanted = owner_for(options, entry);
    return fchownat(at, name, wanted.uid, wanted.gid, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

static mode_t permissions(const writer *w, mode_t mode)
{
    return mode & (w->options->keep_setuid ? ALLPERMS : ACCESSPERMS | S_ISVTX);
}

static void finish_later(writer *w, const char *path, mode_t mode, struct timespec mtime)
{
    w->finishes = pd_grow(w->finishes, w->finish_count, sizeof *w->finishes);
    w->finishes[w->finish_count++] = (folder_finish){pd_strdup(path), mode, mtime};
}

pd_status pd_folder_make_owned(int at, const char *path, const pd_folder_options *options,
                               pd_error *err)
{
    struct stat info;
    if (fstatat(at, path, &info, 0) == 0 || errno != ENOENT) {
        return pd_folder_make(at, path, 0777, err);
    }
    PD_AUTO(char) *parent = pd_path_parent(path);
    if (parent[0] != '\0') {
        PD_TRY(pd_folder_make_owned(at, parent, options, err));
    }
    if (mkdirat(at, path, 0777) == 0 ? give_owner(options, at, path, NULL) != 0 : errno != EEXIST) {
        return pd_error_os(err, errno, "make the folder %s", path);
    }
    return PD_OK;
}

/* Not before the first entry, so that a source that is missing leaves no destination behind. */
static pd_status open_root(writer *w, pd_error *err)
{
    if (w->root >= 0) {
        return PD_OK;
    }
    w->made_root = faccessat(w->at, w->root_path, F_OK, 0) != 0;
    PD_TRY(pd_folder_make_owned(w->at, w->root_path, w->options, err));
    PD_TRY(pd_folder_open(w->at, w->root_path, &w->root, err));
    if (w->options->ownership == PD_OWN_EVERYTHING &&
        give_owner(w->options, w->root, "", NULL) != 0) {
        return pd_error_os(err, errno, "change the owner of %s", w->root_path);
    }
    return PD_OK;
}

/* Makes sure that `path`, whose last name is in `parent`, is a folder that we can write in. */
static pd_status ensure_folder(writer *w, int parent, const char *path, const pd_entry *entry,
                               pd_error *err)
{
    const char *name = pd_path_name(path);
    struct stat info;
    bool is_new = fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) != 0;
    if (!is_new && w->options->displace && !S_ISDIR(info.st_mode)) {
        PD_TRY(pd_remove_layers(parent, name, err));
        is_new = true;
    }
    if (is_new && mkdirat(parent, name, entry != NULL ? S_IRWXU : 0777) != 0) {
        return pd_error_os(err, errno, "make the folder %s", path);
    }
    /* A folder that was there keeps its mode: a copy to / must not close /tmp. */
    if ((is_new || w->options->restore) && entry != NULL) {
        finish_later(w, path, permissions(w, entry->mode), entry->mtime);
    }
    if (!is_new && !S_ISDIR(info.st_mode)) {
        return pd_error_set(err, PD_ERR_INVALID, "%s is a %s, where a folder is needed", path,
                            S_ISLNK(info.st_mode) ? "link" : "file");
    }
    bool displace = w->options->displace;
    if (!is_new && !w->options->restore && (info.st_mode & S_IRWXU) != S_IRWXU &&
        (displace || info.st_uid == geteuid()) &&
        fchmodat(parent, name, (info.st_mode & ALLPERMS) | S_IRWXU, 0) == 0 && !displace) {
        finish_later(w, path, info.st_mode & ALLPERMS, (struct timespec){.tv_nsec = UTIME_OMIT});
    }
    bool merged =
        entry != NULL && (w->options->ownership == PD_OWN_EVERYTHING || w->options->restore);
    if ((is_new || merged) && give_owner(w->options, parent, name, entry) != 0) {
        return pd_error_os(err, errno, "change the owner of %s", path);
    }
    return PD_OK;
}

/* One name at a time and never through a link: this is what keeps writes beneath the root. */
static pd_status open_folder(writer *w, const char *path, bool make, int *out, pd_error *err)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    bool below = w->current >= 0 && pd_path_beneath(w->current_path, path) != NULL;
    size_t length = below ? strlen(w->current_path) : 0;
    PD_AUTO(pd_fd) folder = fcntl(below ? w->current : w->root, F_DUPFD_CLOEXEC, 0);
    while (folder >= 0 && path[length] != '\0') {
        length += 1 + strcspn(path + length + 1, "/");
        PD_AUTO(char) *step = pd_strndup(path, length);
        if (make) {
            PD_TRY(ensure_folder(w, folder, step, NULL, err));
        }
        PD_AUTO(pd_fd) parent = folder;
        folder = openat(parent, pd_path_name(step), flags);
    }
    if (folder < 0) {
        return pd_error_os(err, errno, "open the folder %s", path);
    }
    *out = pd_fd_take(&folder);
    return PD_OK;
}

static pd_status move_to_parent(writer *w, const char *path, pd_error *err)
{
    PD_AUTO(char) *parent = pd_path_parent(path);
    if (w->current >= 0 && strcmp(parent, w->current_path) == 0) {
        return PD_OK;
    }
    int folder = -1;
    PD_TRY(open_folder(w, parent, true, &folder, err));
    pd_fd_cleanup(&w->current);
    free(w->current_path);
    w->current = folder;
    w->current_path = PD_TAKE(parent);
    return PD_OK;
}

static int open_new(const writer *w, const char *name, const pd_entry *entry)
{
    return openat(w->current, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  entry->mode & ACCESSPERMS);
}

static bool has_owner(const pd_folder_options *options, const pd_entry *entry,
                      const struct stat *info)
{
    owner wanted = owner_for(options, entry);
    return info->st_uid == wanted.uid && info->st_gid == wanted.gid;
}

/* It makes no call that would change nothing: on FUSE each is a trip to another process. */
static pd_status fill_file(const writer *w, int file, const pd_entry *entry, pd_source content,
                           pd_error *err)
{
    PD_AUTO(pd_fd) fd = file;
    struct stat born;
    if (fd < 0 || fstat(fd, &born) != 0) {
        return pd_error_os(err, errno, "create");
    }
    PD_TRY(pd_stream_copy_exactly(content, pd_fd_sink(&fd), entry->size, err));
    /* The owner comes first, since changing it clears the setuid bit. */
    mode_t mode = permissions(w, entry->mode);
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, entry->mtime};
    if ((!has_owner(w->options, entry, &born) && give_owner(w->options, fd, "", entry) != 0) ||
        ((born.st_mode & ALLPERMS) != mode && fchmod(fd, mode) != 0) || futimens(fd, times) != 0 ||
        close(pd_fd_take(&fd)) != 0) {
        return pd_error_os(err, errno, "write");
    }
    return PD_OK;
}

static pd_status create_link(writer *w, const char *name, const pd_entry *entry, pd_error *err)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, entry->mtime};
    if (symlinkat(entry->target, w->current, name) != 0 ||
        give_owner(w->options, w->current, name, entry) != 0 ||
        utimensat(w->current, name, times, AT_SYMLINK_NOFOLLOW) != 0) {
        return pd_error_os(err, errno, "make the link");
    }
    return PD_OK;
}

static pd_status create_hard_link(writer *w, const char *name, const pd_entry *entry, pd_error *err)
{
    PD_AUTO(char) *parent = pd_path_parent(entry->same_as);
    PD_AUTO(pd_fd) folder = -1;
    PD_TRY(open_folder(w, parent, false, &folder, err));
    if (linkat(folder, pd_path_name(entry->same_as), w->current, name, 0) != 0) {
        return pd_error_os(err, errno, "link to %s", entry->same_as);
    }
    return PD_OK;
}

static pd_status create(writer *w, const char *name, const pd_entry *entry, pd_source content,
                        pd_error *err)
{
    if (entry->same_as != NULL) {
        return create_hard_link(w, name, entry, err);
    }
    return S_ISLNK(entry->mode) ? create_link(w, name, entry, err)
                                : fill_file(w, open_new(w, name, entry), entry, content, err);
}

static pd_status replace_leaf(writer *w, const pd_entry *entry, pd_source content, pd_error *err)
{
    const char *name = pd_path_name(entry->path);
    char temporary[] = ".paddock-0123456789abcdef";
    struct stat old;
    bool replaces = fstatat(w->current, name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (replaces && w->options->displace) {
        PD_TRY(pd_remove_layers(w->current, name, err));
        replaces = false;
    }
    if (replaces && S_ISDIR(old.st_mode)) {
        return pd_error_set(err, PD_ERR_INVALID, "%s is a folder, where a file is needed",
                            entry->path);
    }
    if (replaces) {
        pd_random_hex(strchr(temporary, '-') + 1, 17);
    }
    pd_status status = create(w, replaces ? temporary : name, entry, content, err);
    if (status == PD_OK && replaces && renameat(w->current, temporary, w->current, name) != 0) {
        status = pd_error_os(err, errno, "replace");
    }
    /* Also after success: renaming one hard link over another of the same file keeps both. */
    if (replaces || (status != PD_OK && err->os_error != EEXIST)) {
        (void)unlinkat(w->current, replaces ? temporary : name, 0);
    }
    if (status != PD_OK && err->os_error == EINVAL) {
        err->status = PD_ERR_INVALID;
        pd_error_hint(
            err, "the file system refuses this name, as overlays do one that starts with .wh.");
    }
    return status == PD_OK ? PD_OK : pd_error_wrap(err, "%s", entry->path);
}

static pd_status fill_new(const writer *w, int folder, int file, const pd_entry *entry,
                          pd_source content, pd_error *err)
{
    if (fill_file(w, file, entry, content, err) != PD_OK) {
        (void)unlinkat(folder, pd_path_name(entry->path), 0);
        return pd_error_wrap(err, "%s", entry->path);
    }
    return PD_OK;
}

/* Takes over `job`. What it lacks of its size fails it. */
static pd_status finish_filling(filling *job, size_t length, pd_error *err)
{
    pd_span content = {job->content, length};
    pd_status status =
        fill_new(job->writer, job->folder, job->file, &job->entry, pd_span_source(&content), err);
    pd_fd_cleanup(&job->folder);
    free(job->path);
    free(job);
    return status;
}

/* Takes over both descriptors. */
static pd_status hand_over(writer *w, int folder, int file, const pd_entry *entry,
                           pd_source content, pd_error *err)
{
    filling *job = pd_realloc(NULL, sizeof *job + entry->size);
    *job = (filling){w, pd_strdup(entry->path), *entry, folder, file};
    job->entry.path = job->path;
    size_t length = 0;
    if (pd_source_fill(content, job->content, entry->size, &length, err) != PD_OK) {
        pd_error cut_short;
        (void)finish_filling(job, 0, &cut_short);
        return pd_error_wrap(err, "%s", entry->path);
    }
    bool is_taken = length == entry->size && pd_crew_offer(w->crew, job);
    return is_taken ? PD_OK : finish_filling(job, length, err);
}

/* Most are files whose name is free, so that is tried before looking. */
static pd_status put_leaf(writer *w, const pd_entry *entry, pd_source content, pd_error *err)
{
    const char *name = pd_path_name(entry->path);
    int file = S_ISREG(entry->mode) && entry->same_as == NULL ? open_new(w, name, entry) : -1;
    if (file < 0) {
        return replace_leaf(w, entry, content, err);
    }
    bool is_small = w->crew != NULL && entry->size <= HANDED_MAX_BYTES;
    int folder = is_small ? fcntl(w->current, F_DUPFD_CLOEXEC, 0) : -1;
    return folder >= 0 ? hand_over(w, folder, file, entry, content, err)
                       : fill_new(w, w->current, file, entry, content, err);
}

static pd_status put_root(writer *w, const pd_entry *entry, pd_error *err)
{
    if (!w->made_root) {
        return PD_OK;
    }
    finish_later(w, "", permissions(w, entry->mode), entry->mtime);
    if (give_owner(w->options, w->root, "", entry) != 0) {
        return pd_error_os(err, errno, "change the owner of %s", w->root_path);
    }
    return PD_OK;
}

static pd_status put(void *context, const pd_entry *entry, pd_source content, pd_error *err)
{
    writer *w = context;
    if (w->has_failed) {
        return pd_error_set(err, PD_ERR_CANCELLED, "cancelled");
    }
    PD_TRY(pd_tally_add(&w->tally, entry, err));
    PD_TRY(open_root(w, err));
    if (entry->path[0] == '\0') {
        return put_root(w, entry, err);
    }
    PD_TRY(move_to_parent(w, entry->path, err));
    if (!S_ISDIR(entry->mode)) {
        return put_leaf(w, entry, content, err);
    }
    return ensure_folder(w, w->current, entry->path, entry, err);
}

static bool is_no_folder(int os_error)
{
    return os_error == ENOENT || os_error == ENOTDIR || os_error == ELOOP;
}

static pd_status finish_folder(writer *w, const folder_finish *finish, pd_error *err)
{
    PD_AUTO(char) *parent_path = pd_path_parent(finish->path);
    PD_AUTO(pd_fd) parent = -1;
    const char *name = finish->path[0] != '\0' ? pd_path_name(finish->path) : ".";
    /* A later entry may have displaced it, or a folder above it, and fchmodat follows a link. */
    bool may_be_gone = w->options->displace;
    if (open_folder(w, parent_path, false, &parent, err) != PD_OK) {
        return may_be_gone && is_no_folder(err->os_error) ? PD_OK : err->status;
    }
    struct stat info;
    if (may_be_gone &&
        (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) == 0 ? !S_ISDIR(info.st_mode)
                                                                : errno == ENOENT)) {
        return PD_OK;
    }
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, finish->mtime};
    if (utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW) != 0 ||
        fchmodat(parent, name, finish->mode, 0) != 0) {
        return pd_error_os(err, errno, "set the mode and time of %s", finish->path);
    }
    return PD_OK;
}

static pd_status work(pd_crew *crew, void *context, pd_error *err)
{
    filling *job = context;
    writer *w = job->writer;
    if (job->path != NULL) {
        pd_status status = finish_filling(job, job->entry.size, err);
        if (status != PD_OK) {
            w->has_failed = true;
        }
        return status;
    }
    w->crew = crew;
    pd_status status = pd_entry_feed(w->tree, (pd_entry_sink){put, w}, err);
    /* The failure that stopped it is the one to tell. */
    return status == PD_ERR_CANCELLED && w->has_failed ? PD_OK : status;
}

pd_status pd_folder_write(int at, const char *path, const pd_folder_options *options,
                          pd_entry_source tree, pd_error *err)
{
    PD_AUTO(writer) w = {
        .at = at, .root_path = path, .options = options, .root = -1, .current = -1, .tree = tree};
    filling all = {&w};
    PD_TRY(options->in_parallel ? pd_crew_run(PD_CREW_WAITS, work, &all, err)
                                : work(NULL, &all, err));
    PD_TRY(open_root(&w, err));
    for (size_t i = w.finish_count; i-- > 0;) {
        PD_TRY(finish_folder(&w, &w.finishes[i], err));
    }
    return PD_OK;
}
