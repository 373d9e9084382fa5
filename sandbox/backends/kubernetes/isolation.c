#include "sandbox/backends/kubernetes/isolation.h"

#include <string.h>

#include "sandbox/backends/kubernetes/api.h"
#include "sandbox/backends/kubernetes/exec.h"
#include "sandbox/backends/kubernetes/instance.h"
#include "sandbox/backends/kubernetes/notes.h"
#include "sandbox/backends/kubernetes/pod.h"
#include "sandbox/backends/kubernetes/policies.h"
#include "sandbox/wire/flags.h"

enum {
    LONGEST_LAG_MS = 5000,
    REDIAL_MS = 250,
    OPTIONAL_PROBE_MS = 60 * 1000,
    FIRST_HOLD_MS = 20 * 1000,
};

struct pd_kube_isolation {
    pthread_mutex_t lock; /* of the rest. Whoever holds it can be cancelled */
    bool is_prepared;
    bool is_judged;
    bool has_warned;
    bool closes_open_pods; /* the namespace's policies do */
    pd_limits probe_limits;
    pd_kube_verdict verdict;
};

pd_kube_isolation *pd_kube_isolation_new(void)
{
    pd_kube_isolation *isolation = pd_alloc(sizeof *isolation);
    *isolation = (pd_kube_isolation){PTHREAD_MUTEX_INITIALIZER};
    return isolation;
}

void pd_kube_isolation_free(pd_kube_isolation *isolation)
{
    free(isolation);
}

typedef struct survey {
    pd_kube_coverage closed;
    pd_kube_coverage open;
} survey;

static void add_policy(void *context, const json_t *policy)
{
    survey *s = context;
    pd_kube_coverage_add(&s->closed, policy);
    pd_kube_coverage_add(&s->open, policy);
}

static pd_status see_to_policy(pd_cluster *cluster, pd_wait wait, pd_error *err)
{
    PD_AUTO(char) *escaped = pd_http_escape(cluster->namespace_name);
    PD_AUTO(char) *path =
        pd_format("/apis/networking.k8s.io/v1/namespaces/%s/networkpolicies?pretty=false", escaped);
    PD_AUTO(json_t) *closed = pd_kube_labels(cluster, false);
    PD_AUTO(json_t) *open = pd_kube_labels(cluster, true);
    PD_AUTO(json_t) *ours = pd_kube_policy_manifest();
    survey s = {{closed}, {open}};
    pd_kube_request request = {"POST", path, ours, wait};
    for (int tries = 0; !s.closed.closes_egress || !s.closed.closes_ingress; tries++) {
        PD_AUTO(pd_kube_reply) reply = {0};
        if (tries == 2) {
            pd_error_set(err, PD_ERR_INVALID, "the NetworkPolicy " PD_KUBE_POLICY " is not ours");
            return pd_error_hint(err, "delete it");
        }
        /* If it exists, another runner may just have made it. */
        if (tries == 1 && pd_kube_call(cluster, &request, &reply, err) != PD_OK &&
            reply.status != 409) {
            pd_error_wrap(err, "create the NetworkPolicy " PD_KUBE_POLICY);
            return pd_error_hint(err, "that file has the policy too");
        }
        PD_TRY(pd_kube_list(cluster, &request, add_policy, &s, NULL, err));
    }
    cluster->isolation->closes_open_pods = s.open.closes_ingress || s.open.closes_egress;
    if (s.closed.opening[0] != '\0') {
        pd_error_set(err, PD_ERR_INVALID,
                     "the NetworkPolicy %s lets traffic through to or from them", s.closed.opening);
        return pd_error_hint(err, "have it leave out pods with the label " PD_KUBE_LABEL_NETWORK
                                  "=closed");
    }
    return PD_OK;
}

/* A refusal is a verdict. */
static pd_status prepare(pd_cluster *cluster, pd_wait wait, pd_error *err)
{
    pd_kube_isolation *isolation = cluster->isolation;
    pd_status status = isolation->is_prepared ? PD_OK : see_to_policy(cluster, wait, err);
    if (pd_is_refusal(status)) {
        isolation->verdict.flaw = *err;
        isolation->is_judged = true;
    } else {
        PD_TRY(status);
    }
    isolation->is_prepared = true;
    return PD_OK;
}

pd_status pd_kube_isolation_prepare(pd_cluster *cluster, pd_wait wait, pd_error *err)
{
    pthread_mutex_lock(&cluster->isolation->lock);
    pd_status status = prepare(cluster, wait, err);
    pthread_mutex_unlock(&cluster->isolation->lock);
    return status;
}

/* A LimitRange that will not have pods so small gives them its own defaults. */
pd_status pd_kube_probe_limits(pd_cluster *cluster, const char *image, pd_wait wait, pd_limits *out,
                               pd_error *err)
{
    pd_kube_order order = {image, NULL, {.memory_bytes = 64 * PD_MIB, .cpus = 0.1}, true};
    pd_status status = pd_kube_pod_try(cluster, &order, wait, err);
    if (status == PD_ERR_DENIED && strstr(err->message, " usage per ") != NULL) {
        order.limits = (pd_limits){0};
        status = pd_kube_pod_try(cluster, &order, wait, err);
    }
    *out = order.limits;
    return status;
}

/* A closed one is used as soon as a trial's would be. */
static pd_status start_probe(pd_cluster *cluster, const char *image, bool network, pd_wait wait,
                             pd_kube_instance **out, pd_error *err)
{
    pd_kube_order order = {image,
                           "a test of the network policy",
                           cluster->isolation->probe_limits,
                           network,
                           .needs_status = network,
                           .is_unpulled = &cluster->isolation->verdict.is_unpulled};
    return pd_kube_instance_start(cluster, &order, wait, out, err);
}

static pd_status dial(pd_cluster *cluster, const pd_kube_instance *from, const pd_kube_instance *to,
                      pd_wait wait, bool *reached, pd_error *err)
{
    PD_AUTO(pd_strings) fields = {0};
    pd_kube_command command = {from->pod->name, PD_GUEST_DIAL, to->state.address};
    PD_TRY(pd_kube_exec_fields(cluster, command, wait, &fields, err));
    *reached = pd_strings_has(&fields, "reached");
    return *reached || pd_strings_has(&fields, "blocked")
               ? PD_OK
               : pd_error_set(err, PD_ERR_ENGINE, "a pod did not say whom it reaches");
}

/* Some plug-ins apply a policy only a moment after the pod has started. */
static pd_status dial_until_blocked(pd_cluster *cluster, const char *image,
                                    const pd_kube_instance *listener, pd_wait wait, bool *reached,
                                    int64_t *lag_ms, pd_error *err)
{
    PD_AUTO(pd_kube_instance) *closed = NULL;
    PD_TRY(start_probe(cluster, image, false, wait, &closed, err));
    PD_TRY(dial(cluster, closed, listener, wait, reached, err));
    while (*reached && *lag_ms < LONGEST_LAG_MS) {
        PD_TRY(pd_sleep(REDIAL_MS, wait, err));
        *lag_ms = pd_now_ms() - closed->began_ms;
        PD_TRY(dial(cluster, closed, listener, wait, reached, err));
    }
    return PD_OK;
}

/* A closed pod must fail to reach a listener that an open one then reaches. */
static pd_status probe_once(pd_cluster *cluster, const char *image, pd_wait wait, int64_t hold_ms,
                            pd_kube_verdict *out, pd_error *err)
{
    PD_AUTO(pd_kube_instance) *listener = NULL;
    PD_AUTO(pd_kube_instance) *open = NULL;
    PD_AUTO(pd_strings) none = {0};
    bool reached = false;
    PD_TRY(start_probe(cluster, image, true, wait, &listener, err));
    wait = pd_wait_within(wait, hold_ms);
    pd_kube_command listen = {listener->pod->name, PD_GUEST_LISTEN, listener->state.address};
    PD_TRY(pd_kube_exec_fields(cluster, listen, wait, &none, err));
    PD_TRY(dial_until_blocked(cluster, image, listener, wait, &reached, &out->lag_ms, err));
    if (reached) {
        out->lag_ms = 0;
        pd_error_set(&out->flaw, PD_ERR_UNSUPPORTED,
                     "the cluster does not enforce NetworkPolicy: one of them reached another pod");
        pd_error_hint(&out->flaw, "use a network plug-in that does, such as Calico or Cilium");
        return PD_OK;
    }
    /* Where the namespace's policies close open pods too, the listener itself has to do. */
    bool needs_third = !cluster->isolation->closes_open_pods;
    PD_TRY(needs_third ? start_probe(cluster, image, true, wait, &open, err) : PD_OK);
    PD_TRY(dial(cluster, needs_third ? open : listener, listener, wait, &reached, err));
    if (!reached) {
        pd_error_set(&out->flaw, PD_ERR_UNSUPPORTED,
                     "there is no telling whether the cluster enforces NetworkPolicy, since even "
                     "open pods do not reach each other");
        pd_error_hint(&out->flaw, "let pods with the label " PD_KUBE_LABEL_NETWORK "=open do so");
    }
    return PD_OK;
}

/* Runners that each held one pod while they waited for a second could fill a quota for ever. */
static pd_status probe(pd_cluster *cluster, const char *image, pd_wait wait, pd_kube_verdict *out,
                       pd_error *err)
{
    PD_TRY(pd_kube_probe_limits(cluster, image, wait, &cluster->isolation->probe_limits, err));
    pd_log_printf(
        cluster->log, PD_LOG_PROGRESS,
        "testing whether the cluster enforces NetworkPolicy, which takes two pods at once");
    for (int64_t hold_ms = FIRST_HOLD_MS;; hold_ms += FIRST_HOLD_MS) {
        *out = (pd_kube_verdict){0};
        pd_status status = probe_once(cluster, image, wait, hold_ms, out, err);
        if (status != PD_ERR_TIMEOUT) {
            return status;
        }
        PD_TRY(pd_sleep(pd_random_part(hold_ms), wait, err));
    }
}

/* Nodes and runtimes may differ in this. */
static char *topic_of(const pd_cluster *cluster)
{
    PD_AUTO(json_t) *selector = pd_kube_node_selector(cluster);
    PD_AUTO(char) *labels = json_dumps(selector, JSON_SORT_KEYS);
    const char *runtime = pd_kube_runtime_class(cluster);
    return pd_format("isolation %s %s", labels, runtime != NULL ? runtime : "");
}

/* A flaw that would refuse the run may have been mended since. */
static bool recall(const pd_cluster *cluster, const char *topic, pd_kube_verdict *out)
{
    PD_AUTO(json_t) *note = pd_kube_note_read(cluster, topic);
    const char *flaw = pd_json_get_text(note, "flaw");
    if (!pd_kube_note_is_fresh(note) ||
        (flaw != NULL && !cluster->settings->allow_unenforced_network)) {
        return false;
    }
    json_int_t lag_ms = json_integer_value(json_object_get(note, "lag_ms"));
    out->lag_ms = PD_MIN(PD_MAX(lag_ms, 0), 10 * LONGEST_LAG_MS);
    if (flaw != NULL) {
        pd_error_set(&out->flaw, PD_ERR_UNSUPPORTED, "%s", flaw);
    }
    return true;
}

static pd_status judge(pd_cluster *cluster, const char *image, bool trusts_notes, pd_wait wait,
                       pd_error *err)
{
    pd_kube_isolation *isolation = cluster->isolation;
    isolation->verdict.is_unpulled = false;
    PD_TRY(prepare(cluster, wait, err));
    if (isolation->is_judged) {
        return PD_OK;
    }
    PD_AUTO(char) *topic = topic_of(cluster);
    pd_kube_verdict found = {0};
    if (!trusts_notes || !recall(cluster, topic, &found)) {
        /* It takes room for two pods, which a run that may do without should not wait for. */
        bool is_optional = trusts_notes && cluster->settings->allow_unenforced_network;
        pd_status status =
            probe(cluster, image, is_optional ? pd_wait_within(wait, OPTIONAL_PROBE_MS) : wait,
                  &found, err);
        if (status == PD_ERR_TIMEOUT && is_optional) {
            status = PD_OK;
            pd_error_set(&found.flaw, PD_ERR_TIMEOUT,
                         "the pods that test the policy did not start");
        }
        PD_TRY(status);
        PD_AUTO(json_t) *note =
            json_pack("{sI so}", "lag_ms", (json_int_t)found.lag_ms, "flaw",
                      pd_json_text(found.flaw.status != PD_OK ? found.flaw.message : NULL));
        pd_kube_note_stamp(note);
        pd_kube_note_write(cluster, topic, note);
    }
    isolation->verdict = found;
    isolation->is_judged = true;
    return PD_OK;
}

pd_status pd_kube_isolation_judge(pd_cluster *cluster, const char *image, bool trusts_notes,
                                  pd_wait wait, pd_kube_verdict *out, pd_error *err)
{
    pthread_mutex_lock(&cluster->isolation->lock);
    pd_status status = judge(cluster, image, trusts_notes, wait, err);
    *out = cluster->isolation->verdict;
    pthread_mutex_unlock(&cluster->isolation->lock);
    if (out->flaw.status != PD_OK) {
        pd_error_wrap(&out->flaw, "pods in the namespace %s cannot be kept off the network",
                      cluster->namespace_name);
    }
    return status;
}

pd_status pd_kube_isolation_require(pd_cluster *cluster, const char *image, pd_wait wait,
                                    pd_kube_verdict *out, pd_error *err)
{
    PD_TRY(pd_kube_isolation_judge(cluster, image, true, wait, out, err));
    if (out->flaw.status == PD_OK) {
        return PD_OK;
    }
    if (!cluster->settings->allow_unenforced_network) {
        pd_error_set(err, PD_ERR_UNSUPPORTED, "sandbox.network: %s", out->flaw.message);
        return pd_error_hint(err, "or accept that with allow_unenforced_network: true, in %s",
                             cluster->walls != NULL ? "the server's kubernetes settings"
                                                    : "the file that PADDOCK_KUBERNETES names");
    }
    pthread_mutex_lock(&cluster->isolation->lock);
    bool is_first = !cluster->isolation->has_warned;
    cluster->isolation->has_warned = true;
    pthread_mutex_unlock(&cluster->isolation->lock);
    if (is_first) {
        pd_log_printf(cluster->log, PD_LOG_WARNING, "%.*s; going on, as the settings allow",
                      (int)strcspn(out->flaw.message, "\n"), out->flaw.message);
    }
    return PD_OK;
}
