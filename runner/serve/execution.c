/* pd_execute, declared in parts.h: one start of a served run, from its order to its summary. */
#include "runner/serve/loaded.h"

#include "runner/report/summary.h"
#include "runner/serve/gauge.h"
#include "runner/store/paging.h"

#define ENGINE "the engine"

enum {
    ENGINE_POLL_MS = 2000,
    MAX_REASONS = 20,
};

typedef struct running {
    pd_execution *execution;
    pd_run_record *record;
    pd_gauge gauge;
    pd_tenant *tenant;
    pd_loaded loaded;
    pd_run_tally tally;

    /* These two are the watcher's, whose calls come one at a time. */
    int64_t last_id;
    bool has_begun;
} running;

static char *text_of(const running *r, const char *message)
{
    const pd_execution *e = r->execution;
    return message != NULL ? pd_run_text(e->service, e->id.text, message) : NULL;
}

static void on_log(void *context, pd_log_level level, const char *message)
{
    running *r = context;
    PD_AUTO(char) *text = text_of(r, message);
    if (level == PD_LOG_WARNING) {
        pd_gauge_warn(&r->gauge, text);
    }
    pd_feed_log(r->execution->feed, level == PD_LOG_WARNING ? "warning" : "progress", text);
}

/* A run that wants less may leave room for one that waits. */
static void count(running *r, const pd_progress *progress, uint64_t more_bytes)
{
    pd_gauge_count(&r->gauge, progress, more_bytes);
    pd_execution *e = r->execution;
    uint64_t before = e->appetite;
    e->appetite = pd_run_record_appetite(r->record);
    if (e->appetite < PD_MIN(before, pd_shares_capacity(e->service->parts.shares).sandboxes)) {
        pd_desk_stir(e->service, e->desk);
    }
}

static void on_begin(void *context, size_t workers, const pd_progress *progress)
{
    running *r = context;
    r->has_begun = true;
    count(r, progress, 0);
    pd_feed_begin(r->execution->feed, workers, progress, r->last_id);
}

static void on_work(void *context, size_t worker, const pd_activity *activity)
{
    const running *r = context;
    pd_feed_work(r->execution->feed, worker, activity);
}

/* Two results may be told in another order than the store has them, and ids must rise. So each
 * telling brings the store's next. One that cannot be read now comes with the run's end. */
static void on_result(void *context, const pd_result *result, const pd_progress *progress)
{
    running *r = context;
    count(r, progress, result->folder != NULL ? pd_disk_bytes(result->folder) : 0);
    PD_AUTO(json_t) *rows = NULL;
    pd_error unread;
    (void)pd_store_page(pd_output_store(r->loaded.output), PD_ORDER_ENDED, r->last_id, 1, &rows,
                        &unread);
    const json_t *row = json_array_get(rows, 0);
    if (row != NULL) {
        r->last_id = json_integer_value(json_object_get(row, "number"));
        pd_feed_result(r->execution->feed, r->last_id, json_object_get(row, "result"), progress);
    }
}

static void on_spend(void *context, const pd_progress *progress)
{
    const running *r = context;
    pd_feed_spend(r->execution->feed, progress);
}

static void on_retry(void *context, const pd_activity *activity, const char *why, int64_t delay_ms)
{
    const running *r = context;
    PD_AUTO(char) *text = text_of(r, why);
    pd_feed_retry(r->execution->feed, activity, text, delay_ms);
}

static void on_pause(void *context, const char *what, const char *why)
{
    const running *r = context;
    PD_AUTO(char) *text = text_of(r, why);
    pd_feed_pause(r->execution->feed, what, text);
}

/* After a reboot the server may well be up before its engine. */
static pd_status check_patiently(running *r, pd_error *err)
{
    pd_status status = pd_loaded_check(&r->loaded, err);
    if (status != PD_ERR_ENGINE) {
        return status;
    }
    on_pause(r, ENGINE, err->message);
    while (status == PD_ERR_ENGINE) {
        PD_TRY(pd_sleep(ENGINE_POLL_MS, (pd_wait){r->execution->cancel}, err));
        status = pd_loaded_check(&r->loaded, err);
    }
    on_pause(r, ENGINE, NULL);
    return status;
}

static pd_status write_start(void *context, pd_error *err)
{
    const running *r = context;
    return pd_run_record_put_counts(r->execution->service->parts.data, r->tenant->id, r->record,
                                    err);
}

/* One start ends each trial once at most, so each start has a range of ids to itself. */
static pd_status enrol(running *r, pd_error *err)
{
    pd_run_record *record = r->record;
    int64_t first_id = record->starts++ * (int64_t)PD_MAX_TRIALS;
    record->is_unsettled = true;
    record->concurrency = r->loaded.ordered.plan.concurrency;
    pd_sql *sql = pd_data_sql(r->execution->service->parts.data);
    PD_TRY(pd_sql_transact(sql, true, write_start, r, err));
    PD_TRY(pd_loaded_enrol(&r->loaded, err));
    json_object_del(record->order, PD_ORDER_RETRY_ERRORS);
    pd_store *store = pd_output_store(r->loaded.output);
    PD_TRY(pd_store_number_ends_from(store, first_id, err));
    return pd_store_last_end(store, &r->last_id, err);
}

static pd_status write_summary(const pd_output *output, pd_error *err)
{
    PD_AUTO(pd_summary) summary = {0};
    PD_TRY(pd_summary_read(pd_output_store(output), &summary, err));
    return pd_summary_write(&summary, output, err);
}

static pd_status carry_out(running *r, pd_error *err)
{
    pd_execution *e = r->execution;
    pd_loaded *l = &r->loaded;
    PD_TRY(pd_tenant_by_id(e->service->parts.data, e->desk->tenant_id, &r->tenant, err));
    *l = (pd_loaded){e->service, r->tenant, e->id.text, {on_log, r}, e->cancel};
    PD_TRY(pd_loaded_read(l, r->record->order, err));
    PD_TRY(check_patiently(r, err));
    PD_TRY(enrol(r, err));
    PD_TRY(pd_gauge_start(&r->gauge, l->host, err));

    pd_watcher watcher = {on_begin, on_work, on_result, on_spend, on_retry, on_pause, r};
    const pd_run_plan *plan = &l->ordered.plan;
    pd_status status = pd_run_execute(l->host, l->output, plan, watcher, &r->tally, err);
    if (r->has_begun) {
        count(r, &(pd_progress){r->tally.agents, r->tally.count, r->tally.spent, plan->budget.usd},
              0);
    }
    pd_error unwritten;
    pd_status summed = write_summary(l->output, status == PD_OK ? err : &unwritten);
    return status == PD_OK ? summed : status;
}

static void add_reason(const running *r, const char *reason)
{
    PD_AUTO(char) *text = text_of(r, reason);
    if (json_array_size(r->record->reasons) < MAX_REASONS) {
        json_array_append_new(r->record->reasons, pd_json_text(text));
    }
}

static pd_run_record_state conclude(const running *r, pd_status status, const pd_error *err)
{
    const pd_execution *e = r->execution;
    if (status == PD_OK && r->record->trials_left == 0) {
        return PD_RECORD_FINISHED;
    }
    if (e->halt == PD_HALT_STORAGE) {
        add_reason(r, "your quota of storage is full\n  delete some runs, then resume");
        return PD_RECORD_STOPPED;
    }
    if (pd_cancel_fired(e->service->draining)) {
        return PD_RECORD_QUEUED;
    }
    if (status == PD_OK || status == PD_ERR_CANCELLED) {
        for (size_t i = 0; i < r->tally.why_left.count; i++) {
            add_reason(r, r->tally.why_left.items[i]);
        }
        return PD_RECORD_STOPPED;
    }
    const pd_strings *mistakes = &r->loaded.mistakes;
    for (size_t i = 0; i < PD_MAX(mistakes->count, (size_t)1); i++) {
        add_reason(r, mistakes->count > 0 ? mistakes->items[i] : err->message);
    }
    pd_log_printf(e->service->parts.log, PD_LOG_WARNING, "run %s has failed: %s", e->id.text,
                  err->message);
    return PD_RECORD_FAILED;
}

void pd_execute(pd_execution *execution, pd_run_record *record)
{
    running r = {execution, record, {execution, record, PTHREAD_MUTEX_INITIALIZER}};
    pd_error err;
    pd_status status = carry_out(&r, &err);
    pd_gauge_stop(&r.gauge);
    record->state = conclude(&r, status, &err);
    pd_run_tally_cleanup(&r.tally);
    pd_loaded_cleanup(&r.loaded);
    pd_tenant_cleanup(&r.tenant);
    record->stored_bytes = pd_run_bytes(execution->service, record);
}
