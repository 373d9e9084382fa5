/* Cancelling, resuming and deleting a run. */
#include "runner/serve/parts.h"

#include "base/units.h"
#include "runner/serve/order.h"
#include "runner/tenant/audit.h"
#include "runner/tenant/usage.h"

static pd_desk_lock lock_desk(const pd_petition *petition)
{
    return pd_desk_lock_take(petition->service,
                             pd_desk_of(petition->service, petition->tenant->id));
}

pd_status pd_petition_change(pd_petition *petition, const char *action, const char *id,
                             pd_status (*work)(const pd_tenant_change *change, pd_error *err),
                             const void *context, pd_error *err)
{
    pd_status status =
        pd_change_make((pd_tenant_change){petition->service->parts.data, petition->tenant, action,
                                          id, work, context},
                       err);
    if (status == PD_ERR_NOT_FOUND) {
        return pd_object(petition, PD_OBJECT_MISSING, err, "your tenant has been removed");
    }
    return status;
}

static pd_status write_state(const pd_tenant_change *change, pd_error *err)
{
    return pd_run_record_put_state(change->data, change->context, err);
}

pd_status pd_service_cancel(pd_petition *petition, pd_error *err)
{
    PD_AUTO(pd_desk_lock) held = lock_desk(petition);
    PD_AUTO(pd_run_record) record = {0};
    PD_TRY(pd_petition_record(petition, &record, err));
    if (record.state != PD_RECORD_QUEUED) {
        return PD_OK;
    }
    record.state = PD_RECORD_CANCELLED;
    record.ended_ms = pd_data_now_ms();
    PD_TRY(pd_petition_change(petition, "run.cancel", record.id.text, write_state, &record, err));
    (void)pd_desk_halt(held.service, held.desk, record.id.text, PD_HALT_TENANT);
    return PD_OK;
}

static pd_status read_ended(pd_petition *petition, const pd_desk_lock *held, pd_run_record *record,
                            pd_error *err)
{
    PD_TRY(pd_petition_record(petition, record, err));
    PD_AUTO(pd_feed) *feed = pd_desk_feed(held->service, held->desk, record->id.text);
    if (record->state == PD_RECORD_QUEUED || feed != NULL) {
        return pd_object(petition, PD_OBJECT_ACTIVE, err,
                         "run %s is %s; wait for its end, or cancel it", record->id.text,
                         feed != NULL ? "running" : "queued");
    }
    return PD_OK;
}

static pd_status write_all(const pd_tenant_change *change, pd_error *err)
{
    PD_TRY(write_state(change, err));
    return pd_run_record_put_counts(change->data, change->tenant->id, change->context, err);
}

pd_status pd_petition_check_storage(pd_petition *petition, pd_error *err)
{
    uint64_t quota = petition->tenant->settings.stored_bytes;
    uint64_t total = 0;
    PD_TRY(pd_storage_total(petition->service->parts.data, petition->tenant->id, &total, err));
    return quota > 0 && total >= quota ? pd_object_to_storage(petition, err) : PD_OK;
}

pd_status pd_service_resume(pd_petition *petition, json_t *changes, pd_error *err)
{
    PD_AUTO(pd_desk_lock) held = lock_desk(petition);
    PD_AUTO(pd_run_record) record = {0};
    PD_TRY(read_ended(petition, &held, &record, err));
    if (json_object_get(changes, "budget_usd") != NULL &&
        json_is_null(json_object_get(record.progress, "budget_usd"))) {
        return pd_object(petition, PD_OBJECT_MISTAKEN, err,
                         "budget_usd: the job has no budget.usd to change");
    }
    json_object_del(record.order, PD_ORDER_RETRY_ERRORS);
    json_object_update(record.order, changes);
    bool retries = json_is_true(json_object_get(record.order, PD_ORDER_RETRY_ERRORS));
    record.trials_left = pd_run_record_total(&record, "planned") -
                         pd_run_record_total(&record, "finished") +
                         (retries ? pd_run_record_total(&record, "errors") : 0);
    PD_TRY(pd_petition_check_room(petition, record.trials_left, err));
    PD_TRY(pd_petition_check_storage(petition, err));
    pd_desk_enqueue(&held, &record);
    return pd_petition_change(petition, "run.resume", record.id.text, write_all, &record, err);
}

static pd_status write_deletion(const pd_tenant_change *change, pd_error *err)
{
    return pd_run_record_delete(change->data, change->tenant->id, change->context, err);
}

static pd_status unlist(pd_petition *petition, pd_run_record *record, bool *is_loose, pd_error *err)
{
    PD_AUTO(pd_desk_lock) held = lock_desk(petition);
    PD_TRY(read_ended(petition, &held, record, err));
    *is_loose = true;
    PD_TRY(pd_run_folder_loosen(petition->service, record->id.text, err));
    return pd_petition_change(petition, "run.delete", record->id.text, write_deletion, record, err);
}

pd_status pd_service_delete(pd_petition *petition, pd_error *err)
{
    PD_AUTO(pd_run_record) record = {0};
    bool is_loose = false;
    pd_status status = unlist(petition, &record, &is_loose, err);
    if (is_loose) {
        pd_run_folder_settle(petition->service, record.id.text);
    }
    return status;
}

typedef struct expiry {
    pd_service *service;
    const pd_tenant *tenant;
    pd_run_record record;
} expiry;

static pd_status write_expiry(void *context, pd_error *err)
{
    const expiry *e = context;
    pd_data *data = e->service->parts.data;
    PD_TRY(pd_run_record_delete(data, e->tenant->id, &e->record, err));
    return pd_audit_server(data, e->tenant->id, "run.expire", e->record.id.text, err);
}

/* It leaves the record empty if there is none. */
static pd_status find_expired(expiry *e, pd_error *err)
{
    PD_TRY(pd_run_record_first_ended(e->service->parts.data, e->tenant->id, &e->record, err));
    if (pd_data_now_ms() - e->record.ended_ms < e->tenant->settings.retention_ms) {
        pd_run_record_cleanup(&e->record);
    }
    return PD_OK;
}

static pd_status unlist_expired(expiry *e, pd_error *err)
{
    PD_AUTO(pd_desk_lock) held =
        pd_desk_lock_take(e->service, pd_desk_of(e->service, e->tenant->id));
    PD_TRY(find_expired(e, err));
    PD_AUTO(pd_feed) *feed = pd_desk_feed(held.service, held.desk, e->record.id.text);
    if (e->record.id.text[0] == '\0' || feed != NULL) {
        pd_run_record_cleanup(&e->record);
        return PD_OK;
    }
    PD_TRY(pd_run_folder_loosen(e->service, e->record.id.text, err));
    return pd_sql_transact(pd_data_sql(e->service->parts.data), true, write_expiry, e, err);
}

pd_status pd_expire_runs(pd_service *service, const pd_tenant *tenant, pd_error *err)
{
    expiry e = {service, tenant};
    pd_status status = tenant->settings.retention_ms > 0 ? find_expired(&e, err) : PD_OK;
    while (status == PD_OK && e.record.id.text[0] != '\0' && !pd_cancel_fired(service->draining)) {
        status = unlist_expired(&e, err);
        if (e.record.id.text[0] != '\0') {
            pd_run_folder_settle(service, e.record.id.text);
        }
    }
    pd_run_record_cleanup(&e.record);
    return status;
}

pd_status pd_object_to_storage(pd_petition *petition, pd_error *err)
{
    PD_AUTO(char) *quota = pd_format_size(petition->tenant->settings.stored_bytes);
    return pd_object(petition, PD_OBJECT_OVER_QUOTA, err,
                     "your quota of %s of storage has no room for this; delete some runs", quota);
}
