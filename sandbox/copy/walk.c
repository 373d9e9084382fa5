#include "sandbox/copy/walk.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/crew.h"
#include "base/fs.h"

/* A folder on the way down to the current node. */
typedef struct level {
    struct level *above;
    size_t path_length;
    struct stat info;
    bool sent;
} level;

typedef struct linked_file {
    dev_t device;
    ino_t inode;
    char path[];
} linked_file;

/* What all the walkers of one tree share. */
typedef struct progress {
    atomic_size_t seen;
    pthread_mutex_t judging;
} progress;

typedef struct walker {
    const pd_walk_options *options;
    progress *progress;
    pd_crew *crew;             /* NULL when it walks alone */
    const pd_entry_sink *sink; /* NULL when only walking */
    char path[PD_TREE_MAX_PATH + NAME_MAX + 2];
    size_t depth;
    pd_tally tally;
    void *linked_files; /* a tsearch tree */
} walker;

/* A folder that waits for a thread. */
typedef struct branch {
    const pd_walk_options *options;
    progress *progress;
    size_t depth;
    pd_fd folder;
    char path[];
} branch;

static pd_status walk_folder(walker *w, int folder, level *here, pd_error *err);

static pd_entry entry_of(const char *path, const struct stat *info)
{
    return (pd_entry){.path = path,
                      .mode = info->st_mode,
                      .mtime = info->st_mtim,
                      .uid = info->st_uid,
                      .gid = info->st_gid};
}

static pd_status send(walker *w, const pd_entry *entry, pd_source content, pd_error *err)
{
    PD_TRY(pd_tally_add(&w->tally, entry, err));
    return pd_entry_put(*w->sink, entry, content, err);
}

static pd_status send_folders(walker *w, level *here, pd_error *err)
{
    if (here == NULL || here->sent) {
        return PD_OK;
    }
    PD_TRY(send_folders(w, here->above, err));
    here->sent = true;
    PD_AUTO(char) *path = pd_strndup(w->path, here->path_length);
    pd_entry entry = entry_of(path, &here->info);
    return send(w, &entry, (pd_source){0}, err);
}

/* Returns whether the mode was changed, and so must be put back. */
static bool unlock(const walker *w, const pd_node *node, mode_t needed)
{
    return w->options->unlock && (node->info.st_mode & needed) != needed && geteuid() != 0 &&
           fchmodat(node->parent, node->name, (node->info.st_mode & ALLPERMS) | needed, 0) == 0;
}

static int compare_linked(const void *left, const void *right)
{
    const linked_file *a = left;
    const linked_file *b = right;
    if (a->device != b->device) {
        return a->device < b->device ? -1 : 1;
    }
    return (a->inode > b->inode) - (a->inode < b->inode);
}

/* The name under which this file was sent before, or NULL. */
static const char *earlier_name(walker *w, const pd_node *node)
{
    if (node->info.st_nlink < 2 || w->options->split_hard_links) {
        return NULL;
    }
    linked_file *file = pd_alloc(sizeof *file + strlen(node->path) + 1);
    file->device = node->info.st_dev;
    file->inode = node->info.st_ino;
    memcpy(file->path, node->path, strlen(node->path));
    linked_file **found = tsearch(file, &w->linked_files, compare_linked);
    if (found != NULL && *found == file) {
        return NULL;
    }
    free(file);
    return found != NULL ? (*found)->path : NULL;
}

typedef struct open_file {
    int fd;
    pd_wait wait;
} open_file;

/* One file can take minutes, and its reader may wait for nothing that a cancel would end. */
static pd_status read_file(void *context, void *data, size_t room, size_t *length, pd_error *err)
{
    open_file *file = context;
    PD_TRY(pd_wait_check(file->wait, err));
    return pd_source_read(pd_fd_source(&file->fd), data, room, length, err);
}

static pd_status send_file(walker *w, const pd_node *node, pd_error *err)
{
    pd_entry entry = entry_of(node->path, &node->info);
    bool unlocked = unlock(w, node, S_IRUSR);
    /* O_NONBLOCK, in case it has become a FIFO since we looked. */
    PD_AUTO(pd_fd) fd =
        openat(node->parent, node->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0) {
        return errno == ENOENT ? PD_OK : pd_error_os(err, errno, "read %s", node->path);
    }
    if (unlocked) {
        (void)fchmod(fd, node->info.st_mode & ALLPERMS);
    }
    if (!S_ISREG(info.st_mode)) {
        return pd_error_set(err, PD_ERR_IO, "%s changed while it was read", node->path);
    }
    entry.same_as = earlier_name(w, node);
    if (entry.same_as != NULL) {
        return send(w, &entry, (pd_source){0}, err);
    }
    entry.size = (uint64_t)info.st_size;
    return send(w, &entry, (pd_source){read_file, &(open_file){fd, w->options->wait}}, err);
}

static pd_status send_link(walker *w, const pd_node *node, pd_error *err)
{
    PD_AUTO(char) *target = pd_alloc(PATH_MAX + 1);
    if (readlinkat(node->parent, node->name, target, PATH_MAX) < 0) {
        return errno == ENOENT ? PD_OK : pd_error_os(err, errno, "read the link %s", node->path);
    }
    pd_entry entry = entry_of(node->path, &node->info);
    entry.target = target;
    return send(w, &entry, (pd_source){0}, err);
}

static branch *branch_new(const walker *w, int folder)
{
    branch *b = pd_alloc(sizeof *b + strlen(w->path) + 1);
    *b = (branch){w->options, w->progress, w->depth, folder};
    memcpy(b->path, w->path, strlen(w->path) + 1);
    return b;
}

/* Returns whether another walker has taken over the descriptor. */
static bool hand_over(const walker *w, pd_fd *folder)
{
    branch *b = w->crew != NULL ? branch_new(w, *folder) : NULL;
    if (b == NULL || !pd_crew_offer(w->crew, b)) {
        free(b);
        return false;
    }
    *folder = -1;
    return true;
}

static pd_status enter(walker *w, const pd_node *node, level *above, bool take, pd_error *err)
{
    level here = {.above = above, .path_length = strlen(node->path), .info = node->info};
    if (take && w->sink != NULL) {
        PD_TRY(send_folders(w, &here, err));
    }
    bool unlocked = unlock(w, node, S_IRUSR | S_IXUSR);
    PD_AUTO(pd_fd) folder =
        openat(node->parent, node->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) {
        return errno == ENOENT ? PD_OK : pd_error_os(err, errno, "read %s", node->path);
    }
    w->depth++;
    /* One that we have unlocked stays with us, to be locked again. An open folder beneath it can
     * still be read after that. */
    pd_status status =
        !unlocked && hand_over(w, &folder) ? PD_OK : walk_folder(w, folder, &here, err);
    w->depth--;
    if (unlocked) {
        (void)fchmod(folder, node->info.st_mode & ALLPERMS);
    }
    return status;
}

static pd_status judge(walker *w, const pd_node *node, pd_verdict *verdict, pd_error *err)
{
    pd_selector select = w->options->select;
    if (select.judge == NULL) {
        return PD_OK;
    }
    pthread_mutex_lock(&w->progress->judging);
    pd_status status = select.judge(select.context, node, verdict, err);
    pthread_mutex_unlock(&w->progress->judging);
    return status;
}

static pd_status visit(walker *w, pd_node *node, level *here, pd_error *err)
{
    if (fstatat(node->parent, node->name, &node->info, AT_SYMLINK_NOFOLLOW) != 0) {
        return errno == ENOENT ? PD_OK : pd_error_os(err, errno, "read %s", node->path);
    }
    pd_verdict verdict = PD_TAKE_IT;
    PD_TRY(judge(w, node, &verdict, err));
    if (verdict == PD_SKIP || (node->too_deep && w->sink == NULL)) {
        return PD_OK;
    }
    mode_t mode = node->info.st_mode;
    if (node->too_deep) {
        return pd_tally_too_deep(node->path, err);
    }
    if (S_ISDIR(mode)) {
        const pd_strings *only = w->options->only_into;
        bool is_open = only == NULL || pd_strings_has_sorted(only, node->path);
        return is_open ? enter(w, node, here, verdict == PD_TAKE_IT, err) : PD_OK;
    }
    if (w->sink == NULL || verdict != PD_TAKE_IT || !(S_ISREG(mode) || S_ISLNK(mode))) {
        return PD_OK;
    }
    PD_TRY(send_folders(w, here, err));
    return S_ISREG(mode) ? send_file(w, node, err) : send_link(w, node, err);
}

static pd_status walk_folder(walker *w, int folder, level *here, pd_error *err)
{
    PD_AUTO(pd_strings) names = {0};
    if (pd_folder_names(folder, PD_TREE_MAX_ENTRIES, &names, err) != PD_OK) {
        return pd_error_wrap(err, "%s", here->path_length > 0 ? w->path : ".");
    }
    if (atomic_fetch_add(&w->progress->seen, names.count) + names.count > PD_TREE_MAX_ENTRIES) {
        return pd_error_set(err, PD_ERR_LIMIT, "more than %zu entries", PD_TREE_MAX_ENTRIES);
    }
    char *name = w->path + here->path_length + (here->path_length > 0 ? 1 : 0);
    for (size_t i = 0; i < names.count; i++) {
        PD_TRY(pd_wait_check(w->options->wait, err));
        if (strlen(names.items[i]) > NAME_MAX) {
            return pd_error_os(err, ENAMETOOLONG, "read %s", names.items[i]);
        }
        w->path[here->path_length] = '/';
        size_t length = (size_t)(stpcpy(name, names.items[i]) - w->path);
        pd_node node = {.path = w->path, .name = names.items[i], .parent = folder};
        node.too_deep = length > PD_TREE_MAX_PATH || w->depth >= PD_TREE_MAX_DEPTH;
        PD_TRY(visit(w, &node, here, err));
    }
    return PD_OK;
}

static pd_status walk_branch(pd_crew *crew, void *job, pd_error *err)
{
    PD_AUTO(void) *memory = job;
    const branch *b = job;
    PD_AUTO(pd_fd) folder = b->folder;
    walker w = {b->options, b->progress, crew, .depth = b->depth};
    level here = {.path_length = strlen(b->path)};
    memcpy(w.path, b->path, here.path_length);
    return walk_folder(&w, folder, &here, err);
}

static pd_status walk_root(int root, walker *w, pd_error *err)
{
    /* A descriptor of our own, since listing moves its offset. */
    level top = {.sent = w->sink == NULL || !w->options->root_entry};
    PD_AUTO(pd_fd) folder = openat(root, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fstat(folder, &top.info) != 0) {
        return pd_error_os(err, errno, "read the folder");
    }
    if (w->options->in_parallel && w->sink == NULL) {
        return pd_crew_run(PD_CREW_COMPUTES, walk_branch, branch_new(w, pd_fd_take(&folder)), err);
    }
    PD_TRY(send_folders(w, &top, err));
    pd_status status = walk_folder(w, folder, &top, err);
    tdestroy(w->linked_files, free);
    return status;
}

pd_status pd_walk(int root, const pd_walk_options *options, pd_error *err)
{
    progress shared = {.judging = PTHREAD_MUTEX_INITIALIZER};
    return walk_root(root, &(walker){options, &shared}, err);
}

pd_status pd_walk_feed(int root, const pd_walk_options *options, pd_entry_sink sink, pd_error *err)
{
    progress shared = {.judging = PTHREAD_MUTEX_INITIALIZER};
    return walk_root(root, &(walker){options, &shared, .sink = &sink}, err);
}

static pd_status feed_folder(void *context, pd_entry_sink sink, pd_error *err)
{
    const pd_folder_tree *tree = context;
    return pd_walk_feed(tree->root, &tree->options, sink, err);
}

pd_entry_source pd_folder_source(pd_folder_tree *tree)
{
    return (pd_entry_source){feed_folder, tree};
}
