#include "runner/tenant/steward.h"

#include <malloc.h>
#include <pthread.h>

#include "base/json.h"
#include "base/thread.h"
#include "runner/prepare/garbage.h"
#include "runner/tenant/removal.h"
#include "runner/tenant/sweep.h"
#include "runner/tenant/usage.h"

enum {
    MINUTE_MS = 60 * 1000
};

typedef struct chore {
    const char *what;
    pd_status (*work)(pd_steward *steward, pd_error *err);
    int64_t first_ms;
    int64_t every_ms;
} chore;

/* Each chore has a thread, since one may wait long for an engine or a disk. */
typedef struct worker {
    pd_steward *steward;
    const chore *chore;
    pthread_t thread;
    bool is_started;
} worker;

enum {
    REMOVING,
    COUNTING,
    TRIMMING,
    RELEASING,
    CHORES
};

struct pd_steward {
    pd_steward_options options;
    pd_cancel *stop;
    worker workers[CHORES];
    json_t *retry_at_ms; /* by tenant, of a removal that failed; that chore's own */
    pthread_mutex_t counting;
    json_t *counted_ms; /* by tenant: how much of its sandboxes' time is in the database */
};

static pd_status finish_removals(pd_steward *steward, pd_error *err)
{
    const pd_steward_options *o = &steward->options;
    PD_AUTO(pd_strings) ids = {0};
    PD_TRY(pd_removals_pending(o->data, NULL, &ids, err));
    PD_AUTO(pd_strings) idle = {0};
    for (size_t i = 0; i < ids.count; i++) {
        const char *id = ids.items[i];
        if (o->end_work(o->context, id) &&
            pd_now_ms() >= json_integer_value(json_object_get(steward->retry_at_ms, id))) {
            pd_strings_add(&idle, id);
        }
    }
    for (size_t i = 0; i < idle.count; i++) {
        const char *id = idle.items[i];
        pd_status status = pd_removal_finish(o->data, id, o->log, (pd_wait){steward->stop}, err);
        if (status != PD_OK && status != PD_ERR_CANCELLED) {
            pd_log_printf(o->log, PD_LOG_WARNING, "cannot yet clear away a removed tenant: %s",
                          err->message);
            json_object_set_new(steward->retry_at_ms, id, json_integer(pd_now_ms() + MINUTE_MS));
        }
    }
    return PD_OK;
}

pd_status pd_steward_count(pd_steward *steward, const char *tenant_id, pd_error *err)
{
    pthread_mutex_lock(&steward->counting);
    double seconds = pd_shares_usage_of(steward->options.shares, tenant_id).sandbox_seconds;
    int64_t total_ms = (int64_t)(seconds * 1000);
    int64_t new_ms = total_ms - json_integer_value(json_object_get(steward->counted_ms, tenant_id));
    pd_status status =
        new_ms > 0 ? pd_usage_add(steward->options.data, tenant_id, 0, new_ms, err) : PD_OK;
    if (new_ms > 0 && status == PD_OK) {
        json_object_set_new(steward->counted_ms, tenant_id, json_integer(total_ms));
    }
    pthread_mutex_unlock(&steward->counting);
    return status;
}

static pd_status count_time(pd_steward *steward, pd_error *err)
{
    PD_AUTO(pd_strings) ids = {0};
    PD_TRY(pd_data_texts(steward->options.data, "SELECT id FROM tenants", NULL, &ids, err));
    for (size_t i = 0; i < ids.count; i++) {
        PD_TRY(pd_steward_count(steward, ids.items[i], err));
    }
    return PD_OK;
}

static void warn_of_failure(void *context, pd_swept item, const pd_error *failure)
{
    const pd_steward *steward = context;
    if (failure != NULL) {
        pd_log_printf(steward->options.log, PD_LOG_WARNING, "cannot remove %s: %s", item.name,
                      failure->message);
    }
}

static pd_status trim_cache(pd_steward *steward, pd_error *err)
{
    if (pd_data_is_private(steward->options.data)) {
        return PD_OK; /* that is for the user's own `paddock gc` */
    }
    PD_AUTO(pd_strings) unreachable = {0};
    pd_sweep sweep = {.max_idle_ms = PD_DEFAULT_MAX_IDLE_MS,
                      .wait = {steward->stop},
                      .tell = warn_of_failure,
                      .context = steward};
    return pd_tenants_sweep(steward->options.data, &sweep, steward->options.log, &unreachable, err);
}

/* Else each of glibc's arenas keeps every page that it has had at its busiest. */
static pd_status release_memory(pd_steward *steward, pd_error *err)
{
    (void)steward;
    (void)err;
    (void)malloc_trim(0);
    return PD_OK;
}

static const chore chores[CHORES] = {
    [REMOVING] = {"look for removed tenants", finish_removals, 1, 250},
    [COUNTING] = {"record sandbox time", count_time, 5000, 5000},
    [TRIMMING] = {"trim the cache", trim_cache, MINUTE_MS, (int64_t)60 * MINUTE_MS},
    [RELEASING] = {"give back free memory", release_memory, 5000, 5000},
};

static bool do_chore(pd_steward *steward, const chore *c)
{
    pd_error err;
    pd_status status = c->work(steward, &err);
    if (status != PD_OK && status != PD_ERR_CANCELLED) {
        pd_log_printf(steward->options.log, PD_LOG_WARNING, "cannot %s: %s", c->what, err.message);
    }
    return status == PD_OK;
}

static void *work(void *context)
{
    const worker *w = context;
    pd_error stopped;
    int64_t pause_ms = w->chore->first_ms;
    while (pd_sleep(pause_ms, (pd_wait){w->steward->stop}, &stopped) == PD_OK) {
        bool went_well = do_chore(w->steward, w->chore);
        pause_ms = PD_MAX(w->chore->every_ms, went_well ? 0 : MINUTE_MS);
    }
    return NULL;
}

pd_status pd_steward_start(pd_steward_options options, pd_steward **out, pd_error *err)
{
    PD_AUTO(pd_steward) *steward = pd_alloc(sizeof *steward);
    *steward = (pd_steward){.options = options,
                            .retry_at_ms = json_object(),
                            .counting = PTHREAD_MUTEX_INITIALIZER,
                            .counted_ms = json_object()};
    PD_TRY(pd_cancel_new(&steward->stop, err));
    for (size_t i = 0; i < CHORES; i++) {
        worker *w = &steward->workers[i];
        *w = (worker){steward, &chores[i]};
        PD_TRY(pd_thread_start(&w->thread, work, w, err));
        w->is_started = true;
    }
    *out = PD_TAKE(steward);
    return PD_OK;
}

void pd_steward_free(pd_steward *steward)
{
    if (steward == NULL) {
        return;
    }
    if (steward->stop != NULL) {
        pd_cancel_fire(steward->stop);
    }
    for (size_t i = 0; i < CHORES && steward->workers[i].is_started; i++) {
        pthread_join(steward->workers[i].thread, NULL);
    }
    (void)do_chore(steward, &chores[COUNTING]);
    pd_cancel_free(steward->stop);
    pthread_mutex_destroy(&steward->counting);
    json_decref(steward->retry_at_ms);
    json_decref(steward->counted_ms);
    free(steward);
}
