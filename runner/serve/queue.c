/* When a run starts, and the thread that it has until it ends.
 *
 * Each tenant has a queue of its own, and pd_shares decides between the runs that execute. So all
 * that matters here is that a tenant's executions ask for as many sandboxes as it could be given,
 * and that they are not many more than it takes to do so. */
#include "runner/serve/parts.h"

#include <inttypes.h>
#include <string.h>

#include "base/thread.h"

enum {
    /* So many execute however hungry they are, so that a short run need not wait for a long one. */
    SIDE_BY_SIDE = 3,
    SETTLE_MS = 2000, /* for a run that has started to ask for its sandboxes */
    SAVE_AGAIN_MS = 1000,
};

pd_desk_lock pd_desk_lock_take(pd_service *service, pd_desk *desk)
{
    pthread_mutex_lock(&desk->changing);
    return (pd_desk_lock){service, desk};
}

pd_feed *pd_desk_feed(pd_service *service, pd_desk *desk, const char *id)
{
    pd_feed *feed = NULL;
    pthread_mutex_lock(&service->lock);
    for (pd_execution *e = desk->executions; e != NULL && feed == NULL; e = e->next) {
        feed = strcmp(e->id.text, id) == 0 ? pd_feed_share(e->feed) : NULL;
    }
    pthread_mutex_unlock(&service->lock);
    return feed;
}

void pd_execution_halt(pd_execution *execution, pd_halt why)
{
    execution->halt = why > execution->halt ? why : execution->halt;
    pd_cancel_fire(execution->cancel);
}

bool pd_desk_halt(pd_service *service, pd_desk *desk, const char *id, pd_halt why)
{
    bool found = false;
    pthread_mutex_lock(&service->lock);
    for (pd_execution *e = desk->executions; e != NULL; e = e->next) {
        if (id == NULL || strcmp(e->id.text, id) == 0) {
            pd_execution_halt(e, why);
            found = true;
        }
    }
    pthread_mutex_unlock(&service->lock);
    return found;
}

pd_status pd_petition_check_room(pd_petition *petition, uint64_t trials, pd_error *err)
{
    pd_service *service = petition->service;
    uint64_t quota = petition->tenant->settings.queued_trials;
    pd_backlog backlog = {0};
    if (quota > 0 && trials > quota) {
        return pd_object(petition, PD_OBJECT_MISTAKEN, err,
                         "that is %" PRIu64 " trials, and your quota of queued trials is %" PRIu64
                         "; split the run, or ask the operator for more",
                         trials, quota);
    }
    PD_TRY(quota > 0 ? pd_service_backlog(service, petition->tenant->id, &backlog, err) : PD_OK);
    if (quota > 0 && backlog.trials + trials > quota) {
        return pd_object(petition, PD_OBJECT_OVER_QUOTA, err,
                         "your quota of queued trials is %" PRIu64 ", and the %" PRIu64
                         " that you have leave no room for this run",
                         quota, backlog.trials);
    }
    return PD_OK;
}

typedef struct errand {
    pd_execution execution;
    pd_run_record record;
} errand;

static void errand_free(errand *e)
{
    pd_feed_cleanup(&e->execution.feed);
    pd_cancel_free(e->execution.cancel);
    pd_run_record_cleanup(&e->record);
    free(e);
}
PD_DEFINE_AUTO(errand, errand_free)

static pd_status write_ending(void *context, pd_error *err)
{
    const errand *e = context;
    pd_data *data = e->execution.service->parts.data;
    PD_TRY(pd_run_record_put_state(data, &e->record, err));
    return pd_run_record_put_counts(data, e->execution.desk->tenant_id, &e->record, err);
}

/* A cancel is in the database already, and stands unless nothing was left to do. */
static bool try_to_end(errand *e)
{
    pd_execution *execution = &e->execution;
    pd_service *service = execution->service;
    PD_AUTO(pd_desk_lock) held = pd_desk_lock_take(service, execution->desk);
    if (execution->halt == PD_HALT_TENANT && e->record.state != PD_RECORD_FINISHED) {
        e->record.state = PD_RECORD_CANCELLED;
        json_array_clear(e->record.reasons);
    }
    e->record.ended_ms = e->record.state != PD_RECORD_QUEUED ? pd_data_now_ms() : 0;
    e->record.is_unsettled = false;
    pd_error err;
    if (pd_sql_transact(pd_data_sql(service->parts.data), false, write_ending, e, &err) != PD_OK) {
        pd_log_printf(service->parts.log, PD_LOG_WARNING, "record the end of run %s: %s",
                      execution->id.text, err.message);
        if (!pd_cancel_fired(service->draining)) {
            return false;
        }
    }
    pthread_mutex_lock(&service->lock);
    pd_execution **link = &execution->desk->executions;
    while (*link != execution) {
        link = &(*link)->next;
    }
    *link = execution->next;
    pthread_mutex_unlock(&service->lock);
    pd_feed_close(execution->feed);
    return true;
}

static void *carry_out(void *context)
{
    errand *e = context;
    pd_service *service = e->execution.service;
    pd_execute(&e->execution, &e->record);
    for (pd_error over; !try_to_end(e);) {
        (void)pd_sleep(SAVE_AGAIN_MS, (pd_wait){service->draining}, &over);
    }
    errand_free(e);

    pthread_mutex_lock(&service->lock);
    pthread_t before = service->last_ended;
    bool has_before = service->has_last_ended;
    service->last_ended = pthread_self();
    service->has_last_ended = true;
    service->threads--;
    pthread_cond_broadcast(&service->changed);
    pthread_mutex_unlock(&service->lock);
    if (has_before) {
        pthread_join(before, NULL);
    }
    return NULL;
}

/* Takes over the record. A drain either comes first, or finds the execution in its list. */
static pd_status start(pd_service *service, pd_desk *desk, pd_run_record *record, pd_error *err)
{
    PD_AUTO(errand) *e = pd_alloc(sizeof *e);
    *e = (errand){{NULL, service, desk, record->id, pd_feed_new(record)}, *record};
    e->execution.appetite = pd_run_record_appetite(record);
    *record = (pd_run_record){0};
    PD_TRY(pd_cancel_new(&e->execution.cancel, err));
    pthread_t thread;
    pthread_mutex_lock(&service->lock);
    bool is_late = pd_cancel_fired(service->draining);
    pd_status status = is_late ? PD_OK : pd_thread_start(&thread, carry_out, e, err);
    if (!is_late && status == PD_OK) {
        e->execution.next = desk->executions;
        desk->executions = &PD_TAKE(e)->execution;
        service->threads++;
    }
    pthread_mutex_unlock(&service->lock);
    return status;
}

/* Runs may ask for less than their appetite for a long time, as while they prepare their one task,
 * or wait for a model. */
static bool leaves_slots_idle(pd_service *service, const pd_desk *desk, uint64_t slots)
{
    pd_shares_usage usage = pd_shares_usage_of(service->parts.shares, desk->tenant_id);
    return usage.waiting == 0 && usage.held.sandboxes < slots &&
           pd_now_ms() - desk->last_start_ms > SETTLE_MS;
}

static bool has_room(pd_service *service, const pd_desk *desk, const pd_tenant *tenant)
{
    uint64_t slots = pd_shares_capacity(service->parts.shares).sandboxes;
    uint64_t quota = tenant->settings.terms.quota.sandboxes;
    slots = quota > 0 ? PD_MIN(slots, quota) : slots;
    uint64_t count = 0;
    uint64_t appetite = 0;
    pthread_mutex_lock(&service->lock);
    for (const pd_execution *e = desk->executions; e != NULL; e = e->next) {
        count++;
        appetite += e->appetite;
    }
    pthread_mutex_unlock(&service->lock);
    return count < SIDE_BY_SIDE || (count < slots + SIDE_BY_SIDE &&
                                    (appetite < slots || leaves_slots_idle(service, desk, slots)));
}

static pd_status start_all(pd_service *service, pd_desk *desk, pd_error *err)
{
    pd_data *data = service->parts.data;
    PD_AUTO(pd_tenant) *tenant = NULL;
    if (pd_tenant_by_id(data, desk->tenant_id, &tenant, err) != PD_OK) {
        return err->status == PD_ERR_NOT_FOUND ? PD_OK : err->status;
    }
    while (!pd_cancel_fired(service->draining) && has_room(service, desk, tenant)) {
        PD_AUTO(pd_run_record) record = {0};
        PD_TRY(pd_run_record_next_queued(data, desk->tenant_id, desk->last_turn, &record, err));
        if (record.id.text[0] == '\0') {
            desk->has_queue = false;
            break;
        }
        int64_t turn = record.turn;
        PD_TRY(start(service, desk, &record, err));
        desk->last_turn = turn;
        desk->last_start_ms = pd_now_ms();
    }
    return PD_OK;
}

void pd_desk_lock_cleanup(pd_desk_lock *held)
{
    pd_service *service = held->service;
    pd_error err;
    if (held->desk->has_queue && start_all(service, held->desk, &err) != PD_OK) {
        pd_log_printf(service->parts.log, PD_LOG_WARNING, "start a run: %s", err.message);
    }
    pthread_mutex_unlock(&held->desk->changing);
    pthread_mutex_lock(&service->lock);
    held->desk->changes++;
    pthread_cond_broadcast(&service->changed);
    pthread_mutex_unlock(&service->lock);
}

void pd_desk_stir(pd_service *service, pd_desk *desk)
{
    if (desk->has_queue && pthread_mutex_trylock(&desk->changing) == 0) {
        pd_desk_lock_cleanup(&(pd_desk_lock){service, desk});
    }
}

void pd_desk_enqueue(const pd_desk_lock *held, pd_run_record *record)
{
    record->state = PD_RECORD_QUEUED;
    record->turn = ++held->service->last_turn;
    record->ended_ms = 0;
    json_array_clear(record->reasons);
    held->desk->has_queue = true;
}
