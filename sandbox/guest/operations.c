#include "sandbox/guest/operations.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "sandbox/backends/backend.h"
#include "sandbox/copy/select.h"
#include "sandbox/copy/tar.h"
#include "sandbox/guest/carried.h"
#include "sandbox/guest/changes.h"
#include "sandbox/guest/users.h"
#include "sandbox/wire/scan.h"

#define LIST_MAX_NAMES 100000

typedef struct locked_folder {
    char *path;
    mode_t mode;
} locked_folder;

typedef struct operation {
    const pd_request *request;
    const char *path; /* its first argument */
    pd_source in;
    pd_sink out;
    pd_user owner;
    pd_folder_options writing;
    pd_shunning system; /* folders that no walk enters, even from / */
    locked_folder *unlocked;
    size_t unlocked_count;
} operation;

/* Without capabilities even an owner is stopped by a mode, and an agent may have set any. */
static void unlock(operation *op, const char *folder, mode_t needed)
{
    PD_AUTO(char) *parent = pd_path_parent(folder);
    struct stat info;
    if (geteuid() == 0) {
        return;
    }
    if (parent[0] != '\0' && strcmp(parent, folder) != 0) {
        unlock(op, parent, S_IXUSR);
    }
    if (stat(folder, &info) == 0 && S_ISDIR(info.st_mode) && (info.st_mode & needed) != needed &&
        chmod(folder, (info.st_mode & ALLPERMS) | needed) == 0) {
        op->unlocked = pd_grow(op->unlocked, op->unlocked_count, sizeof *op->unlocked);
        op->unlocked[op->unlocked_count++] =
            (locked_folder){pd_strdup(folder), info.st_mode & ALLPERMS};
    }
}

static pd_status open_tree(operation *op, pd_selector select, pd_folder_tree *tree, pd_error *err)
{
    unlock(op, op->path, S_IRUSR | S_IXUSR);
    op->system.inner = select;
    tree->options = (pd_walk_options){.select = pd_select_unshunned(&op->system), .unlock = true};
    return pd_folder_open(AT_FDCWD, op->path, &tree->root, err);
}

static pd_status read_paths(const operation *op, pd_strings *paths, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {.max_bytes = PD_SCAN_MAX_BYTES};
    PD_TRY(pd_stream_copy(op->in, pd_buffer_sink(&text), err));
    for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1) {
        pd_strings_add(paths, text.data + at);
    }
    pd_strings_sort(paths);
    return PD_OK;
}

static bool make_home(const operation *op, const char *home)
{
    pd_error unusable;
    struct stat info;
    if (home[0] != '/' || strcmp(home, "/") == 0 || strcmp(home, "/nonexistent") == 0 ||
        pd_folder_make_owned(AT_FDCWD, home, &op->writing, &unusable) != PD_OK ||
        stat(home, &info) != 0) {
        return false;
    }
    mode_t write_bit = info.st_gid == op->owner.gid ? S_IWGRP : S_IWOTH;
    write_bit = info.st_uid == op->owner.uid ? S_IWUSR : write_bit;
    return op->owner.uid == 0 || (info.st_mode & write_bit) != 0;
}

static pd_status settle(operation *op, pd_error *err)
{
    /* Programs expect /tmp, and made on the way to a work directory it would be that user's. */
    if (mkdir("/tmp", 0700) == 0) {
        (void)chmod("/tmp", ACCESSPERMS | S_ISVTX);
    }
    PD_AUTO(char) *fallback =
        op->owner.uid == 0 ? pd_strdup("/root") : pd_format("/home/%u", op->owner.uid);
    const char *homes[] = {op->request->args[1], op->owner.home, fallback};
    for (size_t i = 0; i < PD_COUNT(homes); i++) {
        if (make_home(op, homes[i])) {
            PD_TRY(pd_folder_make_owned(AT_FDCWD, op->path, &op->writing, err));
            return pd_sink_write(op->out, homes[i], strlen(homes[i]), err);
        }
    }
    return pd_error_set(err, PD_ERR_DENIED, "cannot make the home folder %s", fallback);
}

static pd_status give_node(void *context, const pd_node *node, pd_verdict *verdict, pd_error *err)
{
    const pd_user *owner = context;
    *verdict = PD_TAKE_IT;
    if (fchownat(node->parent, node->name, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW) != 0) {
        return pd_error_os(err, errno, "change the owner of %s", node->path);
    }
    return PD_OK;
}

static pd_status give(operation *op, pd_error *err)
{
    pd_folder_tree tree;
    struct stat info;
    PD_TRY(open_tree(op, (pd_selector){give_node, &op->owner}, &tree, err));
    if (op->owner.uid == 0 || (fstat(tree.root, &info) == 0 && info.st_uid == op->owner.uid)) {
        return PD_OK;
    }
    if (fchown(tree.root, op->owner.uid, op->owner.gid) != 0) {
        return pd_error_os(err, errno, "change the owner of %s", op->path);
    }
    return pd_walk(tree.root, &tree.options, err);
}

static pd_status probe(operation *op, pd_error *err)
{
    struct stat info = {0};
    if (stat(op->path, &info) != 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP) {
        return pd_error_os(err, errno, "%s", op->path);
    }
    PD_AUTO(char) *mode = pd_format("%u", info.st_mode);
    return pd_sink_write(op->out, mode, strlen(mode), err);
}

static pd_status resolve(operation *op, pd_error *err)
{
    PD_AUTO(char) *real = realpath(op->path, NULL);
    return real != NULL ? pd_sink_write(op->out, real, strlen(real), err)
                        : pd_error_os(err, errno, "resolve %s", op->path);
}

static pd_status read_file(operation *op, pd_error *err)
{
    PD_AUTO(pd_fd) fd = -1;
    PD_TRY(pd_file_open(AT_FDCWD, op->path, &fd, NULL, err));
    return pd_stream_copy(pd_fd_source(&fd), op->out, err);
}

static pd_status write_file(operation *op, pd_error *err)
{
    PD_AUTO(char) *parent = pd_path_parent(op->path);
    if (parent[0] != '\0') {
        PD_TRY(pd_folder_make(AT_FDCWD, parent, 0777, err));
    }
    PD_AUTO(pd_fd) fd =
        open(op->path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0) {
        return pd_error_os(err, errno, "open %s", op->path);
    }
    if (pd_stream_copy(op->in, pd_fd_sink(&fd), err) != PD_OK) {
        return pd_error_wrap(err, "%s", op->path);
    }
    return close(pd_fd_take(&fd)) == 0 ? PD_OK : pd_error_os(err, errno, "write %s", op->path);
}

static pd_status list(operation *op, pd_error *err)
{
    PD_AUTO(pd_fd) folder = -1;
    PD_AUTO(pd_strings) names = {0};
    PD_TRY(pd_folder_open(AT_FDCWD, op->path, &folder, err));
    PD_TRY(pd_folder_names(folder, LIST_MAX_NAMES, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        struct stat info = {0};
        (void)fstatat(folder, names.items[i], &info, AT_SYMLINK_NOFOLLOW);
        const char *mark = S_ISLNK(info.st_mode) ? "@" : "";
        PD_AUTO(char) *line =
            pd_format("%s%s\n", names.items[i], S_ISDIR(info.st_mode) ? "/" : mark);
        PD_TRY(pd_sink_write(op->out, line, strlen(line), err));
    }
    return PD_OK;
}

static pd_status pack(operation *op, pd_error *err)
{
    pd_filter filter = {op->request->exclude, op->request->include, PD_FILTER_COPY};
    pd_folder_tree tree;
    PD_TRY(open_tree(op, pd_select_filtered(&filter), &tree, err));
    tree.options.root_entry = true;
    return pd_tar_write(pd_folder_source(&tree), op->out, err);
}

static pd_status unpack(operation *op, pd_error *err)
{
    unlock(op, op->path, S_IRWXU);
    if ((op->request->flags & PD_REQUEST_CARRIED) != 0) {
        return pd_carried_unpack(op->in, op->path, &op->writing, err);
    }
    op->writing.in_parallel = true;
    return pd_folder_write(AT_FDCWD, op->path, &op->writing, pd_tar_source(&op->in), err);
}

static pd_status copy(operation *op, pd_error *err)
{
    pd_filter filter = {op->request->exclude, op->request->include, PD_FILTER_SELECT};
    pd_folder_tree tree;
    PD_TRY(open_tree(op, pd_select_filtered(&filter), &tree, err));
    if (op->request->owner == NULL && geteuid() == 0) {
        op->writing.ownership = PD_OWN_AS_SOURCE;
    }
    return pd_folder_copy(&tree, op->path, op->request->args[1], &op->writing, err);
}

static pd_status scan(operation *op, pd_error *err)
{
    if (strcmp(op->path, "/") == 0) {
        pd_shun_mounts(&op->system);
    }
    pd_folder_tree tree;
    PD_AUTO(pd_strings) folders = {0};
    PD_TRY(open_tree(op, (pd_selector){0}, &tree, err));
    if ((op->request->flags & PD_REQUEST_SOME_FOLDERS) != 0) {
        PD_TRY(read_paths(op, &folders, err));
        tree.options.only_into = &folders;
    }
    bool baseline = (op->request->flags & PD_REQUEST_BASELINE) != 0;
    return pd_scan(tree.root, &tree.options, baseline, op->out, err);
}

static pd_status fetch(operation *op, pd_error *err)
{
    PD_AUTO(pd_strings) paths = {0};
    PD_TRY(read_paths(op, &paths, err));
    pd_folder_tree tree;
    PD_TRY(open_tree(op, pd_select_paths(&paths), &tree, err));
    tree.options.split_hard_links = true;
    return pd_tar_write(pd_folder_source(&tree), op->out, err);
}

/* Removes `path`, or the file or link that stands where one of its folders would, and then the
 * folders that this has left empty. */
static pd_status clear(operation *op, const char *root, const char *path, pd_error *err)
{
    PD_AUTO(char) *doomed = pd_format("%s/%s", root, path);
    char *top = doomed + strlen(root);
    struct stat info;
    for (char *slash = strchr(top + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (lstat(doomed, &info) != 0 || !S_ISDIR(info.st_mode)) {
            break;
        }
        unlock(op, doomed, S_IRWXU);
        *slash = '/';
    }
    if (lstat(doomed, &info) != 0 && errno == ENOENT) {
        return PD_OK;
    }
    PD_TRY(pd_remove_layers(AT_FDCWD, doomed, err));
    for (char *slash = NULL; (slash = strrchr(doomed, '/')) > top;) {
        *slash = '\0';
        (void)rmdir(doomed);
    }
    return PD_OK;
}

static pd_status remove_paths(operation *op, pd_error *err)
{
    PD_AUTO(pd_strings) paths = {0};
    PD_TRY(read_paths(op, &paths, err));
    unlock(op, op->path, S_IRWXU);
    if (chdir(op->path) != 0) {
        return pd_error_os(err, errno, "enter %s", op->path);
    }
    for (size_t i = 0; i < paths.count; i++) {
        PD_TRY(clear(op, ".", paths.items[i], err));
    }
    return PD_OK;
}

static pd_status mark(operation *op, pd_error *err)
{
    return pd_changes_mark(&op->system, err);
}

static pd_status changes(operation *op, pd_error *err)
{
    int errors = STDERR_FILENO;
    return pd_changes_pack(&op->system, op->out, pd_fd_sink(&errors), err);
}

static const struct {
    pd_status (*run)(operation *op, pd_error *err);
    size_t arg_count;
} operations[PD_OP_COUNT] = {
    [PD_OP_SETTLE] = {settle, 2},   [PD_OP_GIVE] = {give, 1},
    [PD_OP_PROBE] = {probe, 1},     [PD_OP_RESOLVE] = {resolve, 1},
    [PD_OP_READ] = {read_file, 1},  [PD_OP_WRITE] = {write_file, 1},
    [PD_OP_PACK] = {pack, 1},       [PD_OP_UNPACK] = {unpack, 1},
    [PD_OP_COPY] = {copy, 2},       [PD_OP_SCAN] = {scan, 1},
    [PD_OP_FETCH] = {fetch, 1},     [PD_OP_REMOVE] = {remove_paths, 1},
    [PD_OP_LIST] = {list, 1},       [PD_OP_MARK] = {mark, 0},
    [PD_OP_CHANGES] = {changes, 0},
};

/* The process ends after this, which frees all that it holds. */
pd_status pd_operation_run(const pd_request *request, bool single_user, pd_error *err)
{
    for (size_t i = 0; i < operations[request->operation].arg_count; i++) {
        if (request->args[i] == NULL) {
            return pd_error_set(err, PD_ERR_INVALID, "the request lacks an argument");
        }
    }
    int in = STDIN_FILENO;
    int out = STDOUT_FILENO;
    operation op = {request, request->args[0], pd_fd_source(&in), pd_fd_sink(&out)};
    op.writing.keep_setuid = true;
    op.writing.displace = (request->flags & PD_REQUEST_DISPLACE) != 0;
    op.writing.restore = (request->flags & PD_REQUEST_RESTORE) != 0;
    op.writing.ownership = op.writing.restore ? PD_OWN_AS_SOURCE : PD_OWN_AS_WRITER;
    if (request->owner != NULL) {
        PD_TRY(pd_user_find(request->owner, single_user, &op.owner, err));
        bool everything = (request->flags & PD_REQUEST_OWN_EVERYTHING) != 0;
        op.writing.ownership = everything ? PD_OWN_EVERYTHING : PD_OWN_NEW;
        op.writing.uid = op.owner.uid;
        op.writing.gid = op.owner.gid;
    }
    const char *const system[] = {"/proc", "/sys", "/dev", PD_GUEST_FOLDER};
    for (size_t i = 0; i < PD_COUNT(system); i++) {
        pd_shun(&op.system, system[i]);
    }
    pd_status status = operations[request->operation].run(&op, err);
    for (size_t i = op.unlocked_count; i-- > 0;) {
        (void)chmod(op.unlocked[i].path, op.unlocked[i].mode);
    }
    return status;
}
