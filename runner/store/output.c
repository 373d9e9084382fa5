#include "runner/store/output.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/walled.h"
#include "sandbox/copy/folder.h"

#define DEFAULT_PARENT "paddock-runs"
#define STORE ".paddock"
#define DATABASE STORE "/store.db"
#define LOCK STORE "/lock"
#define STOP STORE "/stop"
#define TEMPORARY ".paddock-" /* and 16 digits: a pd_new_file's */

enum {
    MAX_NAMES = 100000,
    LONGEST_WRITE_S = 60 * 60,
};

static const char *const own_names[] = {STORE, PD_RESULTS_FILE, PD_SUMMARY_FILE, PD_TRIALS_FOLDER};

struct pd_output {
    char *folder;
    char *real_folder;
    char *objects;
    int fd;
    int lock;
    pd_store *store;
};

static bool holds_run(int at, const char *folder)
{
    PD_AUTO(char) *lock = pd_path_join(folder, LOCK);
    PD_AUTO(char) *database = pd_path_join(folder, DATABASE);
    return faccessat(at, lock, F_OK, 0) == 0 || faccessat(at, database, F_OK, 0) == 0;
}

pd_status pd_output_check(const char *folder, pd_error *err)
{
    struct stat info;
    if (stat(folder, &info) == 0 ? !S_ISDIR(info.st_mode) : errno == ENOTDIR) {
        return pd_error_set(err, PD_ERR_INVALID, "--out %s is not a folder", folder);
    }
    PD_AUTO(char) *database = pd_path_join(folder, DATABASE);
    for (size_t i = 1; i < PD_COUNT(own_names); i++) {
        PD_AUTO(char) *path = pd_path_join(folder, own_names[i]);
        /* In this order, since a runner that is just starting makes the store first. */
        if (lstat(path, &info) == 0 && (stat(database, &info) != 0 || info.st_size == 0)) {
            pd_error_set(err, PD_ERR_INVALID,
                         "%s already has %s, but no " DATABASE " to resume from", folder,
                         own_names[i]);
            return pd_error_hint(err, "nothing was overwritten; give --out another folder");
        }
    }
    return PD_OK;
}

static char *default_folder(void)
{
    time_t now = time(NULL);
    struct tm local;
    char when[32];
    char random[5];
    (void)strftime(when, sizeof when, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    pd_random_hex(random, sizeof random);
    return pd_format(DEFAULT_PARENT "/%s-%s", when, random);
}

static pd_output *output_new(const char *folder)
{
    pd_output *output = pd_alloc(sizeof *output);
    *output = (pd_output){.fd = -1, .lock = -1};
    output->folder = folder != NULL ? pd_strdup(folder) : default_folder();
    output->objects = pd_path_join(output->folder, STORE "/objects");
    return output;
}

/* The kernel drops the lock however its holder ends. Unlike flock's, this kind can be asked about
 * without being taken, so looking at a run never turns its next runner away. */
static pd_status take_lock(pd_output *output, pd_error *err)
{
    output->lock = openat(output->fd, LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (output->lock < 0) {
        return pd_error_os(err, errno, "write in %s/" STORE, output->folder);
    }
    if (fcntl(output->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        (void)unlinkat(output->fd, STOP, 0);
        return PD_OK;
    }
    if (errno != EAGAIN && errno != EACCES) {
        return pd_error_os(err, errno, "lock %s", output->folder);
    }
    pd_error_set(err, PD_ERR_INVALID, "another runner is using %s", output->folder);
    return pd_error_hint(err, "watch it with `paddock status`, stop it with `paddock cancel`, or "
                              "give --out another folder");
}

static pd_status open_store(pd_output *output, bool writer, pd_error *err)
{
    output->real_folder = realpath(output->folder, NULL);
    if (output->real_folder == NULL) {
        return pd_error_os(err, errno, "%s", output->folder);
    }
    PD_AUTO(char) *path = pd_path_join(output->folder, DATABASE);
    return pd_store_open(path, writer, &output->store, err);
}

static void drop_half_written(const char *folder, time_t written_by)
{
    pd_error left_for_next_time;
    PD_AUTO(pd_fd) fd = -1;
    PD_AUTO(pd_strings) names = {0};
    if (pd_folder_open(AT_FDCWD, folder, &fd, &left_for_next_time) == PD_OK) {
        (void)pd_folder_names(fd, MAX_NAMES, &names, &left_for_next_time);
    }
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        struct stat info;
        if (pd_starts_with(name, TEMPORARY) && strlen(name) == strlen(TEMPORARY) + 16 &&
            fstatat(fd, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && info.st_mtime <= written_by) {
            (void)unlinkat(fd, name, 0);
        }
    }
}

void pd_output_drop_half_written(const char *folder)
{
    drop_half_written(folder, time(NULL) + 1);
}

pd_status pd_output_reserve(const char *folder, pd_output **out, pd_error *err)
{
    PD_AUTO(pd_output) *output = output_new(folder);
    PD_TRY(pd_output_check(output->folder, err));
    PD_TRY(pd_folder_make(AT_FDCWD, output->objects, 0777, err));
    PD_TRY(pd_folder_open(AT_FDCWD, output->folder, &output->fd, err));
    PD_TRY(take_lock(output, err));
    *out = PD_TAKE(output);
    return PD_OK;
}

pd_status pd_output_claim(const char *folder, pd_output **out, pd_error *err)
{
    PD_AUTO(pd_output) *output = NULL;
    PD_TRY(pd_output_reserve(folder, &output, err));
    PD_TRY(open_store(output, true, err));
    pd_output_drop_half_written(output->objects);
    /* Here others write too, as `paddock report` does. */
    drop_half_written(output->folder, time(NULL) - LONGEST_WRITE_S);
    *out = PD_TAKE(output);
    return PD_OK;
}

pd_status pd_output_read(const char *folder, pd_output **out, pd_error *err)
{
    PD_AUTO(pd_output) *output = output_new(folder);
    PD_TRY(pd_folder_open(AT_FDCWD, folder, &output->fd, err));
    if (faccessat(output->fd, DATABASE, F_OK, 0) != 0 && (errno == ENOENT || errno == ENOTDIR)) {
        pd_error_set(err, PD_ERR_INVALID, "%s holds no run: it has no " DATABASE, folder);
        return pd_error_hint(err, "give a run's output folder, the one with " PD_RESULTS_FILE);
    }
    PD_TRY(open_store(output, false, err));
    *out = PD_TAKE(output);
    return PD_OK;
}

/* SQLite and libgit2 would follow a link anywhere, and a journal can name a file for SQLite to
 * delete. */
static pd_status judge_stored(void *context, const pd_node *node, pd_verdict *verdict,
                              pd_error *err)
{
    (void)context, (void)err;
    const char *database = pd_path_name(DATABASE);
    bool is_database =
        strcmp(node->path, database) == 0 || strcmp(node->path, pd_path_name(DATABASE "-wal")) == 0;
    bool wanted = is_database || pd_path_beneath("objects", node->path) != NULL;
    *verdict = wanted && !S_ISLNK(node->info.st_mode) ? PD_TAKE_IT : PD_SKIP;
    return PD_OK;
}

pd_status pd_output_read_walled(const pd_walls *walls, const char *folder, const char *copy,
                                pd_wait wait, pd_output **out, pd_error *err)
{
    PD_AUTO(char) *from = pd_path_join(folder, STORE);
    PD_AUTO(char) *to = pd_path_join(copy, STORE);
    PD_AUTO(pd_fd) root = -1;
    PD_TRY(pd_walled_folder_open(walls, from, &root, err));
    pd_folder_tree tree = {root, {{judge_stored}, .split_hard_links = true, .wait = wait}};
    PD_TRY(pd_folder_write(AT_FDCWD, to, &(pd_folder_options){0}, pd_folder_source(&tree), err));
    if (pd_output_read(copy, out, err) != PD_OK) {
        return pd_error_wrap(err, "read a copy of %s", folder);
    }
    free((*out)->folder);
    free((*out)->real_folder);
    (*out)->folder = pd_strdup(folder);
    (*out)->real_folder = pd_strdup(folder);
    return PD_OK;
}

void pd_output_free(pd_output *output)
{
    if (output != NULL) {
        pd_store_free(output->store);
        /* A child that another thread is just starting shares the lock until its exec. */
        if (output->lock >= 0) {
            (void)fcntl(output->lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
        }
        pd_fd_cleanup(&output->lock);
        pd_fd_cleanup(&output->fd);
        free(output->folder);
        free(output->real_folder);
        free(output->objects);
        free(output);
    }
}

int pd_output_fd(const pd_output *output)
{
    return output->fd;
}

pd_store *pd_output_store(const pd_output *output)
{
    return output->store;
}

const char *pd_output_folder(const pd_output *output)
{
    return output->folder;
}

const char *pd_output_real_folder(const pd_output *output)
{
    return output->real_folder;
}

const char *pd_output_objects(const pd_output *output)
{
    return output->objects;
}

char *pd_trial_folder(pd_trial_key trial)
{
    PD_AUTO(char) *task = pd_path_encode_name(trial.task);
    PD_AUTO(char) *agent = pd_path_encode_name(trial.agent);
    return pd_format(PD_TRIALS_FOLDER "/%s/%s/%u", task, agent, trial.epoch);
}

char *pd_output_trial_folder(const pd_output *output, const char *task, const char *agent,
                             unsigned epoch)
{
    PD_AUTO(char) *beneath = pd_trial_folder((pd_trial_key){task, agent, epoch});
    return pd_path_join(output->folder, beneath);
}

pd_status pd_output_check_held(const pd_output *output, pd_error *err)
{
    PD_AUTO(char) *path = pd_path_join(output->folder, LOCK);
    struct stat held;
    struct stat named;
    if (fstat(output->lock, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
        held.st_ino == named.st_ino) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_IO, "%s was moved or removed in mid-run", output->folder);
    return pd_error_hint(err, "if it was moved, resume with --out at its new place");
}

pd_status pd_output_drop_summary(const pd_output *output, pd_error *err)
{
    if (unlinkat(output->fd, PD_SUMMARY_FILE, 0) != 0 && errno != ENOENT) {
        return pd_error_os(err, errno, "remove %s/" PD_SUMMARY_FILE, output->folder);
    }
    return PD_OK;
}

bool pd_output_is_live(const pd_output *output)
{
    PD_AUTO(pd_fd) lock = openat(output->fd, LOCK, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct flock holder = {.l_type = F_RDLCK};
    return lock >= 0 && fcntl(lock, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
}

/* A file reaches a runner in another container, where a process id would mean nothing. */
pd_status pd_output_ask_to_stop(const pd_output *output, pd_error *err)
{
    if (mknodat(output->fd, STOP, S_IFREG | 0666, 0) != 0 && errno != EEXIST) {
        return pd_error_os(err, errno, "write in %s/" STORE, output->folder);
    }
    return PD_OK;
}

bool pd_output_should_stop(const pd_output *output)
{
    return faccessat(output->fd, STOP, F_OK, 0) == 0;
}

bool pd_is_output(const pd_node *node)
{
    if (S_ISDIR(node->info.st_mode) &&
        (strcmp(node->name, DEFAULT_PARENT) == 0 || holds_run(node->parent, node->name))) {
        return true;
    }
    /* The root of the walk may itself be the output folder. */
    for (size_t i = 0; i < PD_COUNT(own_names); i++) {
        if (strcmp(node->path, own_names[i]) == 0) {
            return holds_run(node->parent, "");
        }
    }
    return false;
}
