#include "runner/serve/parts.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/thread.h"

enum {
    ROUND_MS = 1000,
    RETRY_AFTER_S = 10,
};

pd_desk *pd_desk_of(pd_service *service, const char *tenant_id)
{
    pthread_mutex_lock(&service->lock);
    pd_desk *desk = service->desks;
    while (desk != NULL && strcmp(desk->tenant_id, tenant_id) != 0) {
        desk = desk->next;
    }
    if (desk == NULL) {
        desk = pd_alloc(sizeof *desk);
        *desk = (pd_desk){service->desks, pd_strdup(tenant_id), PTHREAD_MUTEX_INITIALIZER,
                          .has_queue = true, .keys = json_object()};
        service->desks = desk;
    }
    pthread_mutex_unlock(&service->lock);
    return desk;
}

void pd_service_await(pd_service *service)
{
    pd_await_briefly(&service->changed, &service->lock);
}

void pd_petition_cleanup(pd_petition *petition)
{
    pd_strings_cleanup(&petition->mistakes);
}

pd_status pd_object(pd_petition *petition, pd_objection objection, pd_error *err,
                    const char *format, ...)
{
    char text[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    petition->objection = objection;
    petition->retry_after_s = RETRY_AFTER_S;
    return pd_error_set(err, PD_ERR_DENIED, "%s", text);
}

pd_status pd_seat_take(pd_petition *petition, size_t *taken, size_t most, pd_seat *seat,
                       pd_error *err)
{
    pd_service *service = petition->service;
    pd_status status = PD_OK;
    pthread_mutex_lock(&service->lock);
    while (*taken >= most && (status = pd_wait_check(petition->wait, err)) == PD_OK) {
        pd_service_await(service);
    }
    if (status == PD_OK) {
        ++*taken;
        *seat = (pd_seat){service, taken};
    }
    pthread_mutex_unlock(&service->lock);
    return status;
}

void pd_seat_cleanup(pd_seat *seat)
{
    if (seat->taken != NULL) {
        pthread_mutex_lock(&seat->service->lock);
        --*seat->taken;
        pthread_cond_broadcast(&seat->service->changed);
        pthread_mutex_unlock(&seat->service->lock);
    }
    *seat = (pd_seat){0};
}

/* Stirring makes up for a start that failed, for a quota that has grown, and for idle runs. */
static pd_status tend(void *context, const pd_tenant *tenant, pd_error *err)
{
    pd_service *service = context;
    pd_desk_stir(service, pd_desk_of(service, tenant->id));
    if (pd_expire_runs(service, tenant, err) != PD_OK) {
        pd_log_printf(service->parts.log, PD_LOG_WARNING, "delete old runs of %s: %s", tenant->name,
                      err->message);
    }
    return PD_OK;
}

static void *keep(void *context)
{
    pd_service *service = context;
    pd_error err;
    do {
        if (pd_tenants_each(service->parts.data, tend, service, &err) != PD_OK) {
            pd_log_printf(service->parts.log, PD_LOG_WARNING, "tend runs: %s", err.message);
        }
    } while (pd_sleep(ROUND_MS, (pd_wait){service->draining}, &err) == PD_OK);
    return NULL;
}

pd_status pd_service_open(pd_service_parts parts, pd_service **out, pd_error *err)
{
    PD_AUTO(pd_service) *service = pd_alloc(sizeof *service);
    *service =
        (pd_service){parts, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    PD_AUTO(char) *turn = NULL;
    PD_TRY(pd_cancel_new(&service->draining, err));
    PD_TRY(pd_run_folders_settle(service, err));
    PD_TRY(pd_recount_runs(service, err));
    PD_TRY(pd_sql_get(pd_data_reader(parts.data), "SELECT max(turn) FROM runs", NULL, &turn, err));
    service->last_turn = turn != NULL ? strtoll(turn, NULL, 10) : 0;
    PD_TRY(pd_thread_start(&service->keeper, keep, service, err));
    service->has_keeper = true;
    *out = PD_TAKE(service);
    return PD_OK;
}

/* No trial begins in a drain, so a run that only waits has nothing to gain from more time. */
void pd_service_drain(pd_service *service, pd_wait wait)
{
    pd_cancel_fire(service->draining);
    pthread_mutex_lock(&service->lock);
    pthread_cond_broadcast(&service->changed);
    while (service->threads > 0) {
        pd_error over;
        bool is_over = pd_wait_check(wait, &over) != PD_OK;
        for (const pd_desk *desk = service->desks; desk != NULL; desk = desk->next) {
            for (pd_execution *e = desk->executions; e != NULL; e = e->next) {
                if (is_over || !pd_feed_is_at_work(e->feed)) {
                    pd_execution_halt(e, PD_HALT_SERVER);
                }
            }
        }
        pd_service_await(service);
    }
    pthread_mutex_unlock(&service->lock);
}

void pd_service_free(pd_service *service)
{
    if (service == NULL) {
        return;
    }
    if (service->has_keeper) {
        pd_service_drain(service, (pd_wait){service->draining});
        pthread_join(service->keeper, NULL);
    }
    if (service->has_last_ended) {
        pthread_join(service->last_ended, NULL);
    }
    while (service->desks != NULL) {
        pd_desk *desk = service->desks;
        service->desks = desk->next;
        json_decref(desk->keys);
        free(desk->tenant_id);
        free(desk);
    }
    pd_cancel_free(service->draining);
    free(service);
}

bool pd_service_end_work(pd_service *service, const char *tenant_id)
{
    pd_desk *desk = pd_desk_of(service, tenant_id);
    /* Whoever holds it may have found the tenant still there, and be starting a run. */
    if (pthread_mutex_trylock(&desk->changing) != 0) {
        return false;
    }
    bool is_busy = pd_desk_halt(service, desk, NULL, PD_HALT_TENANT);
    pthread_mutex_unlock(&desk->changing);
    pthread_mutex_lock(&service->lock);
    is_busy |= desk->submits > 0 || desk->downloads > 0;
    pthread_mutex_unlock(&service->lock);
    return !is_busy;
}

static pd_status read_backlog(void *backlog, pd_sql_row *row, pd_error *err)
{
    (void)err;
    *(pd_backlog *)backlog = (pd_backlog){.queued_runs = (uint64_t)pd_sql_integer(row, 0),
                                          .trials = (uint64_t)pd_sql_integer(row, 1)};
    return PD_OK;
}

pd_status pd_service_backlog(pd_service *service, const char *tenant_id, pd_backlog *out,
                             pd_error *err)
{
#define QUEUED "SELECT count(*), sum(trials_left) FROM runs WHERE state = 'queued'"
    PD_TRY(pd_sql_each(
        pd_data_reader(service->parts.data), tenant_id != NULL ? QUEUED " AND tenant = ?1" : QUEUED,
        tenant_id != NULL ? PD_SQL_VALUES(PD_SQL_TEXT(tenant_id)) : NULL, read_backlog, out, err));
    pthread_mutex_lock(&service->lock);
    for (const pd_desk *desk = service->desks; desk != NULL; desk = desk->next) {
        bool counts = tenant_id == NULL || strcmp(desk->tenant_id, tenant_id) == 0;
        for (const pd_execution *e = desk->executions; counts && e != NULL; e = e->next) {
            out->running_runs++;
        }
    }
    pthread_mutex_unlock(&service->lock);
    out->queued_runs -= PD_MIN(out->queued_runs, out->running_runs);
    return PD_OK;
}
