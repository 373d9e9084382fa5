#include "sandbox/backends/kubernetes/pod.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "sandbox/backends/kubernetes/api.h"

enum {
    DELETE_MS = 5000,
    REMIND_MS = 60 * 1000,
    LOOK_MS = 15 * 1000, /* how long a pod may take to start before we say why */
    STUCK_MS = 2 * 60 * 1000,
    PULL_MS = 60 * 60 * 1000,
    TURN_MS = 100,
    CONFLICT = 409,
};

struct pd_kube_pods {
    void (*make_room)(pd_cluster *);
    char *guest_name;

    pthread_mutex_t uploading; /* whoever holds it can be cancelled */
    bool has_guest;

    pthread_mutex_t lock; /* of the rest */
    pd_strings strays;
    json_t *knocking; /* its keys are the sizes of which a pod is knocking at a full quota */
    json_t *told;     /* the reasons for waiting, since told_ms */
    int64_t told_ms;
};

pd_kube_pods *pd_kube_pods_new(void (*make_room)(pd_cluster *))
{
    pd_kube_pods *pods = pd_alloc(sizeof *pods);
    *pods = (pd_kube_pods){make_room,
                           pd_kube_guest_name(),
                           .uploading = PTHREAD_MUTEX_INITIALIZER,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .knocking = json_object(),
                           .told = json_object()};
    return pods;
}

void pd_kube_pods_free(pd_kube_pods *pods)
{
    pd_strings_cleanup(&pods->strays);
    json_decref(pods->knocking);
    json_decref(pods->told);
    free(pods->guest_name);
    free(pods);
}

/* With no grace, since the guest has been told to exit, and the quota is free at once. */
pd_status pd_kube_pod_delete(pd_cluster *cluster, const char *namespace_name, const char *name,
                             pd_wait wait, pd_error *err)
{
    PD_AUTO(char) *escaped = pd_http_escape(name);
    PD_AUTO(char) *path = pd_kube_route(namespace_name, "pods/%s?gracePeriodSeconds=0", escaped);
    pd_kube_request request = {"DELETE", path, .wait = pd_wait_within(wait, DELETE_MS),
                               .is_hasty = true};
    PD_AUTO(pd_kube_reply) reply = {0};
    pd_status status = pd_kube_call(cluster, &request, &reply, err);
    return status == PD_ERR_NOT_FOUND ? PD_OK : status;
}

static bool delete_or_keep(pd_cluster *cluster, const char *name, bool gives_up, pd_wait wait)
{
    pd_error err;
    if (!gives_up &&
        pd_kube_pod_delete(cluster, cluster->namespace_name, name, wait, &err) == PD_OK) {
        return true;
    }
    pthread_mutex_lock(&cluster->pods->lock);
    pd_strings_add(&cluster->pods->strays, name);
    pthread_mutex_unlock(&cluster->pods->lock);
    return false;
}

void pd_kube_pod_remove(pd_cluster *cluster, pd_kube_pod *pod)
{
    (void)delete_or_keep(cluster, pod->name, false, (pd_wait){0});
    pd_kube_watch_drop(pod);
}

void pd_kube_remove_strays(pd_cluster *cluster, pd_wait wait)
{
    pthread_mutex_lock(&cluster->pods->lock);
    PD_AUTO(pd_strings) names = cluster->pods->strays;
    cluster->pods->strays = (pd_strings){0};
    pthread_mutex_unlock(&cluster->pods->lock);
    bool works = true;
    for (size_t i = 0; i < names.count; i++) {
        works = delete_or_keep(cluster, names.items[i], !works, wait);
    }
}

bool pd_kube_has_no_strays(pd_cluster *cluster)
{
    pthread_mutex_lock(&cluster->pods->lock);
    bool has_none = cluster->pods->strays.count == 0;
    pthread_mutex_unlock(&cluster->pods->lock);
    return has_none;
}

/* Many pods wait for a few reasons, whose numbers keep changing. */
static void tell(pd_cluster *cluster, const char *what, const char *why)
{
    pd_kube_pods *pods = cluster->pods;
    char gist[sizeof((pd_kube_state){0}.why)] = "";
    for (size_t i = 0, length = 0; why[i] != '\0' && length < sizeof gist - 1; i++) {
        gist[length] = why[i];
        length += why[i] >= '0' && why[i] <= '9' ? 0 : 1;
    }
    pthread_mutex_lock(&pods->lock);
    if (pd_now_ms() - pods->told_ms >= REMIND_MS) {
        json_object_clear(pods->told);
        pods->told_ms = pd_now_ms();
    }
    bool is_news = json_object_get(pods->told, gist) == NULL;
    json_object_set_new_nocheck(pods->told, gist, json_true());
    pthread_mutex_unlock(&pods->lock);
    if (is_news) {
        pd_log_printf(cluster->log, PD_LOG_PROGRESS, "a pod is waiting for %s: %s", what, why);
    }
}

/* An object of that name is ours: from an earlier try, or for the guest, an earlier run. */
static pd_status post(pd_cluster *cluster, const char *kind, const json_t *manifest, pd_wait wait,
                      pd_kube_reply *reply, pd_error *err)
{
    PD_AUTO(char) *path = pd_kube_route(cluster->namespace_name, "%s", kind);
    pd_status status =
        pd_kube_call(cluster, &(pd_kube_request){"POST", path, manifest, wait}, reply, err);
    bool exists = reply->status == CONFLICT &&
                  strcmp(pd_kube_text_at(reply->json, "reason"), "AlreadyExists") == 0;
    return exists ? PD_OK : status;
}

static pd_status upload_guest(pd_cluster *cluster, bool again, pd_wait wait, pd_error *err)
{
    pd_kube_pods *pods = cluster->pods;
    pd_status status = PD_OK;
    pthread_mutex_lock(&pods->uploading);
    if (again || !pods->has_guest) {
        PD_AUTO(json_t) *manifest = pd_kube_guest_manifest(pods->guest_name);
        PD_AUTO(pd_kube_reply) reply = {0};
        status = post(cluster, "configmaps", manifest, wait, &reply, err);
        pods->has_guest = status == PD_OK;
    }
    pthread_mutex_unlock(&pods->uploading);
    return status == PD_OK ? PD_OK : pd_error_wrap(err, "create the guest's ConfigMap");
}

/* The words of a refusal that time will mend, or NULL. */
static const char *lack_of_quota(const pd_kube_reply *reply)
{
    const char *message = pd_kube_text_at(reply->json, "message");
    const char *found = strstr(message, "exceeded quota");
    found = found != NULL ? found : strstr(message, "status unknown for quota");
    return reply->status == 403 ? found : NULL;
}

static pd_status explain_refusal(const pd_cluster *cluster, pd_error *err)
{
    if (strstr(err->message, "must specify") != NULL) {
        pd_error_hint(err,
                      "set sandbox.cpus and sandbox.memory, or give the namespace a LimitRange");
    } else if (strstr(err->message, "violates PodSecurity") != NULL) {
        pd_error_hint(err, "the guest runs as root, so the namespace needs the level \"baseline\"");
    }
    return pd_error_wrap(err, "create a pod in the namespace %s", cluster->namespace_name);
}

pd_status pd_kube_pod_try(pd_cluster *cluster, const pd_kube_order *order, pd_wait wait,
                          pd_error *err)
{
    PD_AUTO(json_t) *manifest =
        pd_kube_pod_manifest(cluster, "paddock-check", cluster->pods->guest_name, order);
    PD_AUTO(pd_kube_reply) reply = {0};
    pd_status status = post(cluster, "pods?dryRun=All", manifest, wait, &reply, err);
    return status == PD_OK || lack_of_quota(&reply) != NULL ? PD_OK : explain_refusal(cluster, err);
}

/* Of pods of one size, one at a time knocks at a full quota. Those of another do not wait for it,
 * since it may never fit, or only when they are done. */
typedef struct turn {
    pd_kube_pods *pods;
    char *size;
    bool is_ours;
} turn;

static pd_status await_turn(turn *t, pd_wait wait, pd_error *err)
{
    while (!t->is_ours) {
        pthread_mutex_lock(&t->pods->lock);
        t->is_ours = json_object_get(t->pods->knocking, t->size) == NULL;
        json_object_set_new(t->pods->knocking, t->size, json_true());
        pthread_mutex_unlock(&t->pods->lock);
        PD_TRY(t->is_ours ? PD_OK : pd_sleep(TURN_MS, wait, err));
    }
    return PD_OK;
}

static void turn_cleanup(turn *t)
{
    if (t->is_ours) {
        pthread_mutex_lock(&t->pods->lock);
        json_object_del(t->pods->knocking, t->size);
        pthread_mutex_unlock(&t->pods->lock);
    }
    free(t->size);
}

/* No watch tells when a quota has room, so there is nothing for it but to ask again. */
static pd_status create(pd_cluster *cluster, pd_kube_pod *pod, const pd_kube_order *order,
                        pd_wait wait, bool *may_exist, pd_error *err)
{
    PD_AUTO(json_t) *manifest =
        pd_kube_pod_manifest(cluster, pod->name, cluster->pods->guest_name, order);
    PD_AUTO(turn) t = {cluster->pods,
                       pd_format("%a %" PRIu64, order->limits.cpus, order->limits.memory_bytes)};
    for (unsigned refusals = 0;; refusals++) {
        PD_AUTO(pd_kube_reply) reply = {0};
        pd_status status = post(cluster, "pods", manifest, wait, &reply, err);
        const char *lack = lack_of_quota(&reply);
        /* After a reply that was lost, it may be this very pod that fills the quota. */
        bool exists = status == PD_OK || (lack != NULL && pd_kube_watch_has_seen(pod));
        *may_exist |= exists || reply.is_unknown;
        if (exists || lack == NULL) {
            return exists ? PD_OK : explain_refusal(cluster, err);
        }
        tell(cluster, "quota", lack);
        PD_TRY(await_turn(&t, wait, err));
        cluster->pods->make_room(cluster);
        pd_kube_remove_strays(cluster, wait);
        PD_TRY(pd_sleep(pd_kube_delay_ms(NULL, refusals), wait, err));
    }
}

static pd_status look_into_delay(pd_cluster *cluster, const pd_kube_events *events,
                                 int64_t waited_ms, pd_wait wait, pd_error *err)
{
    const char *why =
        events->last_message[0] != '\0' ? events->last_message : "the cluster gives no reason";
    /* Somebody may have deleted it. */
    PD_TRY(upload_guest(cluster, strcmp(events->last_reason, "FailedMount") == 0, wait, err));
    if (waited_ms >= (pd_starts_with(events->last_reason, "Failed") ? STUCK_MS : PULL_MS)) {
        return pd_error_set(err, PD_ERR_ENGINE, "a pod did not start: %s", why);
    }
    tell(cluster, "its container", why);
    return PD_OK;
}

static void tell_unplaced(pd_cluster *cluster, const char *why)
{
    PD_AUTO(json_t) *selector = pd_kube_node_selector(cluster);
    PD_AUTO(char) *labels = json_dumps(selector, 0);
    PD_AUTO(char) *what = pd_format("a node with the labels %s", labels);
    tell(cluster, strstr(why, "selector") != NULL ? what : "a node", why);
    cluster->pods->make_room(cluster);
}

/* Returns when the pod runs, or is over. */
static pd_status await(pd_cluster *cluster, pd_kube_pod *pod, bool needs_status, pd_wait wait,
                       pd_kube_state *state, pd_error *err)
{
    int64_t placed_ms = pd_now_ms();
    for (int64_t look_ms = placed_ms + LOOK_MS;;) {
        *state = pd_kube_watch_read(pod);
        bool is_due = pd_now_ms() >= look_ms;
        look_ms = is_due ? pd_now_ms() + LOOK_MS : look_ms;
        if (state->stage < PD_POD_RUNNING && state->events.has_started && !needs_status) {
            state->stage = PD_POD_RUNNING;
        }
        if (state->stage >= PD_POD_RUNNING) {
            return PD_OK;
        }
        if (state->stage == PD_POD_STARTING) {
            PD_TRY(is_due ? look_into_delay(cluster, &state->events, pd_now_ms() - placed_ms, wait,
                                            err)
                          : PD_OK);
        } else if (state->why[0] != '\0' || is_due) {
            tell_unplaced(cluster, state->why[0] != '\0' ? state->why : "no scheduler has tried");
        }
        struct pollfd news = {.fd = pod->news, .events = POLLIN};
        (void)pd_poll(&news, 1, pd_wait_within(wait, PD_MAX(look_ms - pd_now_ms(), 1)), err);
        PD_TRY(pd_wait_check(wait, err));
        placed_ms = state->stage == PD_POD_UNPLACED ? pd_now_ms() : placed_ms;
    }
}

/* Sets *out if state->stage is PD_POD_RUNNING. */
static pd_status launch(pd_cluster *cluster, const pd_kube_order *order, pd_wait wait,
                        pd_kube_state *state, pd_kube_pod **out, pd_error *err)
{
    pd_kube_pod *pod = NULL;
    PD_TRY(pd_kube_watch_add(cluster->watch, wait, &pod, err));
    bool may_exist = false;
    pd_status status = create(cluster, pod, order, wait, &may_exist, err);
    if (status == PD_OK) {
        pd_kube_watch_expect(pod);
        /* It is mostly there already, and a pod that is too early for it waits. */
        status = upload_guest(cluster, false, wait, err);
    }
    if (status == PD_OK) {
        status = await(cluster, pod, order->needs_status, wait, state, err);
    }
    if (status == PD_OK && state->stage == PD_POD_RUNNING) {
        *out = pod;
    } else if (may_exist) {
        pd_kube_pod_remove(cluster, pod);
    } else {
        pd_kube_watch_drop(pod);
    }
    return status;
}

pd_status pd_kube_pod_start(pd_cluster *cluster, const pd_kube_order *order, pd_wait wait,
                            pd_kube_pod **out, pd_error *err)
{
    for (unsigned tries = 0;; tries++) {
        pd_kube_state state = {0};
        PD_TRY(launch(cluster, order, wait, &state, out, err));
        if (state.stage == PD_POD_RUNNING) {
            return PD_OK;
        }
        if (state.stage == PD_POD_UNPULLED) {
            if (order->is_unpulled != NULL) {
                *order->is_unpulled = true;
            }
            return pd_kube_pull_failure(&state, order->image, err);
        }
        if (state.stage != PD_POD_CROWDED_OUT) {
            return pd_error_set(err, PD_ERR_ENGINE, "start a pod: %s", state.why);
        }
        tell(cluster, "a node", state.why);
        PD_TRY(pd_sleep(pd_kube_delay_ms(NULL, tries), wait, err));
    }
}
