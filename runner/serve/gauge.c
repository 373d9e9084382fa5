#include "runner/serve/gauge.h"

#include "base/thread.h"
#include "runner/prepare/garbage.h"
#include "runner/tenant/usage.h"

enum {
    PERIOD_MS = 1000,
    REST_FACTOR = 20, /* of the time that a measuring took */
};

uint64_t pd_run_bytes(const pd_service *service, const pd_run_record *record)
{
    PD_AUTO(char) *out = pd_run_folder(service, record->id.text, "out");
    return record->upload_bytes + pd_disk_bytes(out);
}

static pd_data *data_of(const pd_gauge *gauge)
{
    return gauge->execution->service->parts.data;
}

static void complain(const pd_gauge *gauge, const pd_error *err)
{
    pd_log_printf(gauge->execution->service->parts.log, PD_LOG_WARNING, "record run %s: %s",
                  gauge->execution->id.text, err->message);
}

static bool is_over_quota(const pd_gauge *gauge)
{
    const char *id = gauge->execution->desk->tenant_id;
    PD_AUTO(pd_tenant) *tenant = NULL;
    uint64_t total = 0;
    pd_error gone;
    return pd_tenant_by_id(data_of(gauge), id, &tenant, &gone) == PD_OK &&
           tenant->settings.stored_bytes > 0 &&
           pd_storage_total(data_of(gauge), id, &total, &gone) == PD_OK &&
           total > tenant->settings.stored_bytes;
}

typedef struct saving {
    const pd_gauge *gauge;
    uint64_t trials;
} saving;

static pd_status write_counts(void *context, pd_error *err)
{
    const saving *s = context;
    const char *tenant_id = s->gauge->execution->desk->tenant_id;
    PD_TRY(s->trials > 0 ? pd_usage_add(data_of(s->gauge), tenant_id, s->trials, 0, err) : PD_OK);
    return pd_run_record_put_counts(data_of(s->gauge), tenant_id, s->gauge->record, err);
}

/* With the lock held. */
static void save(const pd_gauge *gauge, uint64_t trials)
{
    pd_error err;
    pd_feed_count(gauge->execution->feed, gauge->record);
    if (pd_sql_transact(pd_data_sql(data_of(gauge)), false, write_counts, &(saving){gauge, trials},
                        &err) != PD_OK) {
        complain(gauge, &err);
    }
}

void pd_gauge_warn(pd_gauge *gauge, const char *message)
{
    pthread_mutex_lock(&gauge->lock);
    pd_run_record_warn(gauge->record, message);
    pd_feed_count(gauge->execution->feed, gauge->record);
    pthread_mutex_unlock(&gauge->lock);
}

static void hold_cache(const pd_gauge *gauge, uint64_t bytes)
{
    pd_error err;
    pd_holding holding = {gauge->execution->desk->tenant_id, "cache", .transient = true};
    if (pd_storage_set(data_of(gauge), holding, bytes, &err) != PD_OK) {
        complain(gauge, &err);
    }
}

/* A cache has a quota of its own, to which it is trimmed. What is in use cannot be, so whatever is
 * still above that counts as stored. */
static void measure_cache(const pd_gauge *gauge)
{
    PD_AUTO(pd_tenant) *tenant = NULL;
    pd_error gone;
    if (pd_tenant_by_id(data_of(gauge), gauge->execution->desk->tenant_id, &tenant, &gone) !=
            PD_OK ||
        tenant->settings.stored_bytes == 0) {
        return;
    }
    hold_cache(gauge, pd_garbage_make_room(gauge->host, tenant->settings.cache_bytes));
}

static void measure(pd_gauge *gauge)
{
    uint64_t bytes = pd_run_bytes(gauge->execution->service, gauge->record);
    pthread_mutex_lock(&gauge->lock);
    if (bytes != gauge->record->stored_bytes) {
        gauge->record->stored_bytes = bytes;
        save(gauge, 0);
    }
    pthread_mutex_unlock(&gauge->lock);
    measure_cache(gauge);
    if (is_over_quota(gauge)) {
        (void)pd_desk_halt(gauge->execution->service, gauge->execution->desk,
                           gauge->execution->id.text, PD_HALT_STORAGE);
    }
}

void pd_gauge_count(pd_gauge *gauge, const pd_progress *progress, uint64_t more_bytes)
{
    pthread_mutex_lock(&gauge->lock);
    uint64_t before = pd_run_record_total(gauge->record, "finished");
    pd_run_record_count(gauge->record, progress);
    gauge->record->stored_bytes += more_bytes;
    save(gauge, PD_MAX(pd_run_record_total(gauge->record, "finished"), before) - before);
    pthread_mutex_unlock(&gauge->lock);
    /* A measuring may have counted part of those bytes already. */
    if (more_bytes > 0 && is_over_quota(gauge)) {
        measure(gauge);
    }
}

static void *watch(void *context)
{
    pd_gauge *gauge = context;
    pd_error done;
    for (int64_t rest_ms = PERIOD_MS; pd_sleep(rest_ms, (pd_wait){gauge->done}, &done) == PD_OK;) {
        int64_t began_ms = pd_now_ms();
        measure(gauge);
        rest_ms = PD_MAX((pd_now_ms() - began_ms) * REST_FACTOR, PERIOD_MS);
    }
    return NULL;
}

pd_status pd_gauge_start(pd_gauge *gauge, pd_host *host, pd_error *err)
{
    gauge->host = host;
    if (is_over_quota(gauge)) {
        measure(gauge);
    }
    PD_TRY(pd_cancel_new(&gauge->done, err));
    PD_TRY(pd_thread_start(&gauge->thread, watch, gauge, err));
    gauge->is_watching = true;
    return PD_OK;
}

void pd_gauge_stop(pd_gauge *gauge)
{
    if (gauge->is_watching) {
        pd_cancel_fire(gauge->done);
        pthread_join(gauge->thread, NULL);
        hold_cache(gauge, 0);
    }
    gauge->is_watching = false;
    pd_cancel_free(PD_TAKE(gauge->done));
}
