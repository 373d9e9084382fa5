/* pd_service_submit, declared in service.h. */
#include "runner/serve/loaded.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "runner/serve/upload.h"
#include "runner/tenant/usage.h"
#include "sandbox/sweep.h"

enum {
    MAX_TRIALS = 1000000
};

typedef struct intake {
    pd_petition *petition;
    const pd_submission *submission;
    pd_desk *desk;
    bool has_key;
    pd_digest *digest;
    pd_run_record record;
    bool is_loose;
    bool is_listed;
    uint64_t reserved_bytes;
} intake;

static pd_data *data_of(const intake *in)
{
    return in->petition->service->parts.data;
}

static pd_holding holding_of(const intake *in)
{
    return (pd_holding){in->petition->tenant->id, in->record.id.text, .transient = true};
}

static void intake_cleanup(intake *in)
{
    pd_service *service = in->petition->service;
    pd_error unreported;
    if (in->is_loose) {
        pd_run_folder_settle(service, in->record.id.text);
    }
    if (in->reserved_bytes > 0 && !in->is_listed) {
        (void)pd_storage_set(data_of(in), holding_of(in), 0, &unreported);
    }
    pthread_mutex_lock(&service->lock);
    if (in->has_key) {
        json_object_del(in->desk->keys, in->submission->key);
    }
    pthread_cond_broadcast(&service->changed);
    pthread_mutex_unlock(&service->lock);
    pd_digest_cleanup(&in->digest);
    pd_run_record_cleanup(&in->record);
}

/* A repeat waits for the first to end, and so takes no room in any quota. */
static pd_status take_key(intake *in, pd_error *err)
{
    pd_service *service = in->petition->service;
    const char *key = in->submission->key;
    pd_status status = PD_OK;
    pthread_mutex_lock(&service->lock);
    while (json_object_get(in->desk->keys, key) != NULL &&
           (status = pd_wait_check(in->petition->wait, err)) == PD_OK) {
        pd_service_await(service);
    }
    in->has_key = status == PD_OK;
    if (in->has_key) {
        json_object_set_new_nocheck(in->desk->keys, key, json_true());
    }
    pthread_mutex_unlock(&service->lock);
    return status;
}

static pd_status read_body(void *context, void *data, size_t capacity, size_t *length,
                           pd_error *err)
{
    const intake *in = context;
    PD_TRY(pd_source_read(in->submission->body, data, capacity, length, err));
    return pd_sink_write(pd_digest_sink(in->digest), data, *length, err);
}

static pd_status answer_repeat(intake *in, json_t **run, pd_error *err)
{
    pd_petition *petition = in->petition;
    PD_TRY(pd_stream_copy((pd_source){read_body, in}, (pd_sink){0}, err));
    if (strcmp(pd_digest_finish(in->digest).hex, in->record.digest.hex) != 0) {
        return pd_object(petition, PD_OBJECT_MISTAKEN, err,
                         "that Idempotency-Key made run %s, from other parameters or another "
                         "body; give a new key",
                         in->record.id.text);
    }
    petition->run = in->record.id.text;
    pd_status status = pd_service_get(petition, run, err);
    petition->run = NULL;
    return status;
}

static pd_status reserve(intake *in, uint64_t bytes, pd_error *err)
{
    uint64_t quota = in->petition->tenant->settings.stored_bytes;
    pd_status status = pd_storage_reserve(data_of(in), holding_of(in), bytes, quota, err);
    in->reserved_bytes = status == PD_OK ? bytes : in->reserved_bytes;
    return status;
}

static pd_status insist_on(intake *in, uint64_t bytes, pd_error *err)
{
    uint64_t quota = in->petition->tenant->settings.stored_bytes;
    if (quota > 0 && bytes > quota) {
        PD_AUTO(char) *most = pd_format_size(quota);
        return pd_object(in->petition, PD_OBJECT_TOO_LARGE, err,
                         "the run takes more than your whole quota of %s of storage", most);
    }
    pd_status status = reserve(in, bytes, err);
    return status == PD_ERR_LIMIT ? pd_object_to_storage(in->petition, err) : status;
}

/* A little ahead where there is room, which spares the database a write for each file. */
static pd_status reserve_more(void *context, uint64_t more_bytes, pd_error *err)
{
    intake *in = context;
    uint64_t bytes = in->record.upload_bytes += more_bytes;
    if (bytes <= in->reserved_bytes || reserve(in, bytes + bytes / 16, err) == PD_OK) {
        return PD_OK;
    }
    return insist_on(in, bytes, err);
}

static pd_status unpack(intake *in, pd_error *err)
{
    pd_petition *petition = in->petition;
    pd_service *service = petition->service;
    in->is_loose = true;
    PD_TRY(pd_run_folder_loosen(service, in->record.id.text, err));
    PD_AUTO(char) *folder = pd_run_folder(service, in->record.id.text, "in");
    pd_upload upload = {{read_body, in},
                        in->submission->is_task,
                        service->parts.config->limits.upload_bytes * PD_UPLOAD_MAX_INFLATION,
                        petition->wait,
                        reserve_more,
                        in};
    pd_status status = pd_upload_unpack(&upload, folder, err);
    if (petition->objection == PD_NO_OBJECTION &&
        (status == PD_ERR_LIMIT || status == PD_ERR_INVALID)) {
        petition->objection = status == PD_ERR_LIMIT ? PD_OBJECT_TOO_LARGE : PD_OBJECT_MISTAKEN;
    }
    in->record.digest = pd_digest_finish(in->digest);
    return status;
}

static pd_status check_models(const intake *in, pd_loaded *loaded, pd_error *err)
{
    const pd_run_plan *plan = &loaded->ordered.plan;
    for (size_t i = 0; i < plan->agent_count; i++) {
        const pd_model *model = plan->agents[i].model;
        pd_status status =
            model != NULL ? pd_allowances_check(plan->allowances, loaded->tenant->id, model, err)
                          : PD_OK;
        if (status == PD_ERR_LIMIT) {
            in->petition->objection = PD_OBJECT_OVER_QUOTA;
            in->petition->retry_after_s = (int)pd_allowances_renew_in_s();
        } else if (status == PD_ERR_DENIED) {
            pd_strings_add(&loaded->mistakes, err->message);
        }
        PD_TRY(status);
    }
    return PD_OK;
}

static void count_plan(const pd_run_plan *plan, pd_run_record *record)
{
    PD_AUTO(void) *memory = pd_alloc(plan->agent_count * sizeof(pd_progress_row));
    pd_progress_row *rows = memory;
    for (size_t i = 0; i < plan->agent_count; i++) {
        rows[i] = (pd_progress_row){plan->agents[i].name, plan->task_count * plan->epochs};
    }
    pd_run_record_count(record,
                        &(pd_progress){rows, plan->agent_count, .budget_usd = plan->budget.usd});
    record->concurrency = plan->concurrency;
}

/* Rows share their template in memory, but the store holds each task in full. */
static pd_status reserve_store(intake *in, const pd_run_plan *plan, pd_error *err)
{
    uint64_t most = in->petition->service->parts.config->limits.load_memory_bytes;
    uint64_t bytes = 0;
    for (size_t i = 0; i < plan->task_count && bytes <= most; i++) {
        const pd_task *task = plan->tasks[i];
        PD_AUTO(json_t) *definition = pd_task_to_json(task);
        PD_TRY(pd_wait_check(in->petition->wait, err));
        bytes += json_dumpb(definition, NULL, 0, JSON_COMPACT) + strlen(task->file);
        for (size_t j = 0; j < task->inputs.count; j++) {
            bytes += strlen(task->inputs.items[j]);
        }
    }
    if (bytes > most) {
        PD_AUTO(char) *size = pd_format_size(most);
        return pd_object(in->petition, PD_OBJECT_MISTAKEN, err,
                         "written out, the job's tasks take more than %s; split it", size);
    }
    return insist_on(in, in->record.upload_bytes + bytes, err);
}

static pd_status plan_run(intake *in, pd_loaded *loaded, pd_error *err)
{
    PD_TRY(pd_loaded_read(loaded, in->record.order, err));
    count_plan(&loaded->ordered.plan, &in->record);
    if (in->record.trials_left > MAX_TRIALS) {
        return pd_object(in->petition, PD_OBJECT_MISTAKEN, err,
                         "that is %" PRIu64 " trials, and a run on a server has up to %d; split it",
                         in->record.trials_left, MAX_TRIALS);
    }
    PD_TRY(pd_loaded_check(loaded, err));
    PD_TRY(check_models(in, loaded, err));
    PD_TRY(pd_petition_check_room(in->petition, in->record.trials_left, err));
    PD_TRY(reserve_store(in, &loaded->ordered.plan, err));
    return pd_loaded_enrol(loaded, err);
}

/* One load of a tenant's at a time, so that it has only so much of the server's memory. */
static pd_status load(intake *in, pd_error *err)
{
    pd_petition *petition = in->petition;
    PD_AUTO(pd_seat) seat = {0};
    PD_TRY(pd_seat_take(petition, &in->desk->loads, 1, &seat, err));
    PD_AUTO(pd_loaded) loaded = {petition->service, petition->tenant, in->record.id.text,
                                 .cancel = petition->wait.cancel};
    pd_status status = plan_run(in, &loaded, err);
    if (loaded.mistakes.count > 0) {
        pd_strings_add_all(&petition->mistakes, pd_strings_argv(&loaded.mistakes));
        return pd_object(petition, PD_OBJECT_MISTAKEN, err, "the job cannot run; nothing was kept");
    }
    return status;
}

static pd_status write_run(const pd_tenant_change *change, pd_error *err)
{
    const intake *in = change->context;
    return pd_run_record_insert(change->data, change->tenant->id, in->submission->key, &in->record,
                                err);
}

static pd_status commit(intake *in, json_t **run, pd_error *err)
{
    pd_petition *petition = in->petition;
    pd_run_record *record = &in->record;
    PD_AUTO(char) *out = pd_run_folder(petition->service, record->id.text, "out");
    record->stored_bytes = record->upload_bytes + pd_disk_bytes(out);
    PD_TRY(insist_on(in, record->stored_bytes, err));

    PD_AUTO(pd_desk_lock) held = pd_desk_lock_take(petition->service, in->desk);
    PD_TRY(pd_petition_check_room(petition, record->trials_left, err));
    record->created_ms = pd_data_now_ms();
    pd_desk_enqueue(&held, record);
    PD_TRY(pd_petition_change(petition, "run.submit", record->id.text, write_run, in, err));
    in->is_listed = true;
    *run = pd_run_record_view(record);
    return PD_OK;
}

pd_status pd_service_submit(pd_petition *petition, const pd_submission *submission, json_t **run,
                            bool *is_new, pd_error *err)
{
    pd_desk *desk = pd_desk_of(petition->service, petition->tenant->id);
    PD_AUTO(pd_seat) seat = {0};
    PD_TRY(pd_seat_take(petition, &desk->submits, SIZE_MAX, &seat, err));
    PD_AUTO(intake) in = {petition, submission, desk, .digest = pd_digest_new()};
    PD_AUTO(char) *order = json_dumps(submission->order, JSON_SORT_KEYS);
    pd_digest_text(in.digest, order);
    pd_digest_number(in.digest, submission->is_task);
    if (submission->key != NULL) {
        PD_TRY(take_key(&in, err));
        PD_TRY(pd_run_record_by_key(data_of(&in), petition->tenant->id, submission->key, &in.record,
                                    err));
    }
    *is_new = in.record.id.text[0] == '\0';
    if (!*is_new) {
        return answer_repeat(&in, run, err);
    }
    PD_TRY(pd_petition_check_storage(petition, err));
    PD_TRY(pd_petition_check_room(petition, 1, err));
    in.record = (pd_run_record){.order = json_deep_copy(submission->order),
                                .reasons = json_array(),
                                .warnings = json_array()};
    pd_random_hex(in.record.id.text, sizeof in.record.id.text);
    PD_TRY(unpack(&in, err));
    PD_TRY(load(&in, err));
    return commit(&in, run, err);
}
