#include "runner/store/ledger.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "runner/store/store_write.h"

struct pd_ledger {
    pd_output *output;
    char *path;
    pthread_mutex_t lock; /* keeps lines in the order of the store */
    int fd;
    off_t length;  /* of the lines that are known to be right */
    bool has_tail; /* the file may go on past them */
};

static bool holds_at(int fd, off_t offset, const char *text)
{
    size_t length = strlen(text);
    PD_AUTO(char) *found = pd_alloc(length);
    return pread(fd, found, length, offset) == (ssize_t)length && memcmp(found, text, length) == 0;
}

static pd_status cut_tail(pd_ledger *ledger, pd_error *err)
{
    if (ledger->has_tail && lseek(ledger->fd, 0, SEEK_END) != ledger->length &&
        ftruncate(ledger->fd, ledger->length) != 0) {
        return pd_error_os(err, errno, "shorten %s", ledger->path);
    }
    ledger->has_tail = false;
    return PD_OK;
}

/* A line goes in whole or not at all. */
static pd_status add_line(pd_ledger *ledger, const char *line, pd_error *err)
{
    if (!ledger->has_tail || !holds_at(ledger->fd, ledger->length, line)) {
        PD_TRY(cut_tail(ledger, err));
        if (pd_write_all(ledger->fd, line, strlen(line), err) != PD_OK) {
            pd_error unreported;
            ledger->has_tail = true;
            (void)cut_tail(ledger, &unreported);
            return pd_error_wrap(err, "%s", ledger->path);
        }
    }
    ledger->length += (off_t)strlen(line);
    return PD_OK;
}

static pd_status write_result(const char *folder, const json_t *result, pd_error *err)
{
    PD_AUTO(char) *path = pd_path_join(folder, PD_RESULT_FILE);
    PD_AUTO(char) *text = pd_json_dump(result, true);
    PD_TRY(pd_folder_make(AT_FDCWD, folder, 0777, err));
    if (access(path, F_OK) != 0) {
        pd_output_drop_half_written(folder);
    }
    return pd_file_update(AT_FDCWD, path, (pd_span){text, strlen(text)}, err);
}

typedef struct mending {
    pd_ledger *ledger;
    pd_wait wait;
} mending;

static pd_status mend(void *context, const pd_trial_row *row, pd_error *err)
{
    const mending *m = context;
    pd_ledger *ledger = m->ledger;
    PD_TRY(pd_wait_check(m->wait, err));
    PD_AUTO(json_t) *result = NULL;
    PD_AUTO(char) *folder =
        pd_output_trial_folder(ledger->output, row->task, row->agent, row->epoch);
    PD_TRY(pd_store_parse(row->result, &result, err));
    PD_TRY(write_result(folder, result, err));
    return add_line(ledger, row->result, err);
}

static pd_status note_finished(void *is_finished, const pd_trial_row *row, pd_error *err)
{
    (void)err;
    *(bool *)is_finished = row->state != PD_STATE_PLANNED;
    return PD_OK;
}

/* The results of errors and of the cancelled are taken back when they are tried again. */
static pd_status check_line(const pd_output *output, const char *line, pd_error *err)
{
    PD_AUTO(json_t) *result = json_loads(line, JSON_ALLOW_NUL, NULL);
    pd_trial_query trial = {pd_json_get_text(result, "task"), pd_json_get_text(result, "agent"),
                            (unsigned)json_integer_value(json_object_get(result, "epoch"))};
    pd_trial_status status = PD_TRIAL_CANCELLED;
    (void)pd_trial_status_parse(pd_json_get_text(result, "status"), &status);
    if (trial.task == NULL || trial.agent == NULL || status == PD_TRIAL_CANCELLED ||
        pd_trial_status_is_error(status)) {
        return PD_OK;
    }
    bool is_finished = false;
    PD_TRY(pd_store_each_trial(pd_output_store(output), &trial, note_finished, &is_finished, err));
    if (is_finished) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_INVALID,
                 "%s/" PD_RESULTS_FILE
                 " has a result that the run's store lacks: task %s, agent %s, epoch %u",
                 pd_output_folder(output), trial.task, trial.agent, trial.epoch);
    return pd_error_hint(
        err, "nothing was overwritten; if this is a copy, make it again with all of .paddock "
             "while no runner is at work; to run such trials again, remove " PD_RESULTS_FILE);
}

/* A store that has fallen behind lacks the newest results, so the last lines tell. */
pd_status pd_ledger_check(const pd_output *output, pd_error *err)
{
    enum {
        TAIL_BYTES = 256 * PD_KIB
    };
    PD_AUTO(char) *path = pd_path_join(pd_output_folder(output), PD_RESULTS_FILE);
    PD_AUTO(pd_fd) fd = -1;
    struct stat info;
    pd_error absent;
    if (pd_file_open(AT_FDCWD, path, &fd, &info, &absent) != PD_OK) {
        return PD_OK;
    }
    PD_AUTO(char) *tail = pd_alloc(TAIL_BYTES + 1);
    if (pread(fd, tail, TAIL_BYTES, PD_MAX(info.st_size - TAIL_BYTES, 0)) < 0) {
        return pd_error_os(err, errno, "read %s", path);
    }
    for (char *rest = tail, *line = NULL; (line = strsep(&rest, "\n")) != NULL;) {
        PD_TRY(check_line(output, line, err));
    }
    return PD_OK;
}

pd_status pd_ledger_open(pd_output *output, pd_wait wait, pd_ledger **out, pd_error *err)
{
    PD_AUTO(pd_ledger) *ledger = pd_alloc(sizeof *ledger);
    *ledger = (pd_ledger){output, pd_path_join(pd_output_folder(output), PD_RESULTS_FILE),
                          PTHREAD_MUTEX_INITIALIZER, .has_tail = true};
    ledger->fd = open(ledger->path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (ledger->fd < 0) {
        return pd_error_os(err, errno, "create %s", ledger->path);
    }
    pd_trial_query ended = {.order = PD_ORDER_ENDED, .with_json = true};
    PD_TRY(
        pd_store_each_trial(pd_output_store(output), &ended, mend, &(mending){ledger, wait}, err));
    PD_TRY(cut_tail(ledger, err));
    *out = PD_TAKE(ledger);
    return PD_OK;
}

void pd_ledger_free(pd_ledger *ledger)
{
    if (ledger != NULL) {
        pd_fd_cleanup(&ledger->fd);
        pthread_mutex_destroy(&ledger->lock);
        free(ledger->path);
        free(ledger);
    }
}

typedef struct entry {
    pd_store *store;
    const pd_result *result;
    const json_t *checkpoint;
    const char *line;
} entry;

static pd_status commit(void *context, pd_error *err)
{
    const entry *e = context;
    if (e->checkpoint != NULL) {
        PD_TRY(
            pd_store_put_checkpoint(e->store, pd_result_key(e->result), e->checkpoint, false, err));
    }
    return pd_store_put_result(e->store, e->result, e->line, err);
}

pd_status pd_ledger_add(pd_ledger *ledger, const pd_result *result, const json_t *checkpoint,
                        bool durable, pd_error *err)
{
    PD_AUTO(json_t) *json = pd_result_to_json(result);
    PD_AUTO(char) *line = pd_json_dump(json, false);
    entry e = {pd_output_store(ledger->output), result, checkpoint, line};
    pthread_mutex_lock(&ledger->lock);
    pd_status status = pd_store_transact(e.store, durable, commit, &e, err);
    status = status == PD_OK ? write_result(result->folder, json, err) : status;
    status = status == PD_OK ? add_line(ledger, line, err) : status;
    pthread_mutex_unlock(&ledger->lock);
    return status;
}
