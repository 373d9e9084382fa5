/* The kubernetes back end: one pod a sandbox. */
#include <string.h>

#include "base/path.h"
#include "sandbox/backends/kubernetes/api.h"
#include "sandbox/backends/kubernetes/image.h"
#include "sandbox/backends/kubernetes/isolation.h"
#include "sandbox/backends/kubernetes/notes.h"
#include "sandbox/backends/kubernetes/pod.h"
#include "sandbox/backends/kubernetes/spares.h"
#include "sandbox/backends/kubernetes/sweep.h"
#include "sandbox/carry/carried.h"

enum {
    ANSWER_MS = 30 * 1000,
    REVIVE_MS = 5000,
    LAST_DELETES_MS = 10 * 1000,
    CHECK_MS = 60 * 1000,
    SERVED_CHECK_MS = 15 * 1000, /* a submit waits for it, and the tenant's next submit too */
    EXAMINE_MS = 2 * 60 * 1000,
};

static void kubernetes_close(pd_engine *engine)
{
    pd_cluster *cluster = pd_cluster_of(engine);
    pd_kube_spares_free(cluster->spares);
    pd_kube_watch_free(cluster->watch);
    pd_wait wait = pd_wait_within((pd_wait){0}, LAST_DELETES_MS);
    pd_error late;
    for (unsigned tries = 0; !pd_kube_has_no_strays(cluster) &&
                             pd_sleep(pd_kube_delay_ms(NULL, tries), wait, &late) == PD_OK;
         tries++) {
        pd_kube_remove_strays(cluster, wait);
    }
    pd_kube_runner_close(cluster, !pd_kube_has_no_strays(cluster));
    pd_kube_pods_free(cluster->pods);
    pd_kube_isolation_free(cluster->isolation);
    pd_kube_access_cleanup(&cluster->access);
    pd_kube_settings_cleanup(&cluster->own_settings);
    json_decref(cluster->version);
    free(engine->carried);
    free(cluster);
}

static pd_status check_guest(const pd_cluster *cluster, pd_error *err)
{
    const char *asked = pd_json_get_text(cluster->settings->node_selector, "kubernetes.io/arch");
    if (asked != NULL && strcmp(asked, pd_kube_architecture()) != 0) {
        pd_error_set(err, PD_ERR_UNSUPPORTED,
                     "node_selector asks for %s nodes, and this Paddock's guest runs on %s", asked,
                     pd_kube_architecture());
        return pd_error_hint(err, "run a Paddock that was built for %s", asked);
    }
    if (pd_guest_program().length > PD_KUBE_MAX_GUEST_BYTES) {
        return pd_error_set(err, PD_ERR_UNSUPPORTED,
                            "this build's guest has %zu bytes, more than a ConfigMap holds",
                            pd_guest_program().length);
    }
    return PD_OK;
}

static pd_status ask_version(pd_cluster *cluster, pd_wait wait, int64_t timeout_ms, json_t **out,
                             pd_error *err)
{
    pd_kube_request request = {"GET", "/version", .wait = pd_wait_within(wait, timeout_ms),
                               .is_hasty = true};
    PD_AUTO(pd_kube_reply) reply = {0};
    pd_status status = pd_kube_call(cluster, &request, &reply, err);
    if (status == PD_ERR_TIMEOUT) {
        return pd_error_set(err, PD_ERR_ENGINE, "the API server at %s does not answer",
                            pd_kube_access_url(cluster->access));
    }
    PD_TRY(status);
    *out = PD_TAKE(reply.json);
    return PD_OK;
}

static pd_status connect_cluster(pd_cluster *cluster, const pd_engine_options *options,
                                 pd_error *err)
{
    const pd_walls *walls = options->walls;
    bool has_settings = walls != NULL && walls->kubernetes != NULL;
    cluster->settings = has_settings ? walls->kubernetes : &cluster->own_settings;
    if (!has_settings) {
        PD_TRY(pd_kube_settings_load(&cluster->own_settings, err));
        pd_kube_recall_tenant(cluster);
    }
    PD_TRY(check_guest(cluster, err));
    const char *context = cluster->settings->context;
    PD_TRY(walls != NULL
               ? pd_kube_access_open_veiled(context, walls->operator_log, &cluster->access, err)
               : pd_kube_access_open(context, cluster->log, &cluster->access, err));
    cluster->namespace_name = cluster->settings->namespace_name != NULL
                                  ? cluster->settings->namespace_name
                                  : pd_kube_access_namespace(cluster->access);
    if (ask_version(cluster, options->wait, ANSWER_MS, &cluster->version, err) != PD_OK) {
        /* It is not the tenant who is refused. */
        err->status = walls != NULL && pd_is_refusal(err->status) ? PD_ERR_ENGINE : err->status;
        return err->status;
    }
    if (options->for_sweep) {
        return PD_OK;
    }
    pd_error failure;
    if (pd_kube_sweep_dead(&cluster->engine, &(pd_sweep){.wait = options->wait}, &failure) !=
        PD_OK) {
        PD_TRY(pd_wait_check(options->wait, err));
        pd_log_printf(cluster->log, PD_LOG_WARNING, "cannot clear away abandoned pods: %s",
                      failure.message);
    }
    return pd_kube_runner_open(cluster, err);
}

static pd_status kubernetes_open(const pd_engine_options *options, pd_engine **out, pd_error *err)
{
    pd_cluster *cluster = pd_alloc(sizeof *cluster);
    *cluster = (pd_cluster){
        .engine = {&pd_kubernetes_backend, pd_path_join(options->folder, PD_CARRIED_FOLDER)},
        .folder = options->folder,
        .tenant = options->tenant,
        .log = options->log,
        .walls = options->walls,
        .watch = pd_kube_watch_new(cluster, pd_kube_remove_strays),
        .pods = pd_kube_pods_new(pd_kube_spares_drop),
        .spares = pd_kube_spares_new(),
        .isolation = pd_kube_isolation_new()};
    if (connect_cluster(cluster, options, err) != PD_OK) {
        kubernetes_close(&cluster->engine);
        return err->status;
    }
    *out = &cluster->engine;
    return PD_OK;
}

static pd_status kubernetes_revive(pd_engine *engine, pd_wait wait, pd_error *err)
{
    PD_AUTO(json_t) *version = NULL;
    PD_TRY(ask_version(pd_cluster_of(engine), wait, REVIVE_MS, &version, err));
    pd_kube_remove_strays(pd_cluster_of(engine), wait);
    return PD_OK;
}

static pd_status kubernetes_check_limits(pd_engine *engine, const pd_limits *limits, pd_error *err)
{
    if (limits->pids == 0 && limits->disk_bytes == 0) {
        return PD_OK;
    }
    if (limits->pids != 0) {
        pd_error_set(err, PD_ERR_UNSUPPORTED,
                     "Kubernetes cannot enforce sandbox.pids: a pod has no limit of its own");
        pd_error_hint(err, "drop the limit; the kubelet's podPidsLimit sets one for all pods");
    } else {
        pd_error_set(err, PD_ERR_UNSUPPORTED,
                     "Kubernetes cannot enforce sandbox.disk: it fails no write, and evicts a pod "
                     "only some time later");
        pd_error_hint(err, "drop the limit; a LimitRange on ephemeral-storage protects the nodes");
    }
    if (pd_cluster_of(engine)->walls != NULL) {
        pd_error_hint(err, "if the task sets none, the operator must make it unlimited in the "
                           "tenant's sandbox.default and sandbox.max");
    }
    return err->status;
}

/* What only this image or this moment is to blame for is left for its trials to meet. */
static pd_status kubernetes_check_sandbox(pd_engine *engine, const pd_image_source *like,
                                          pd_wait wait, pd_error *err)
{
    pd_cluster *cluster = pd_cluster_of(engine);
    pd_kube_order order = {like->name, NULL, like->limits, like->network, like->lifetime_ms};
    PD_TRY(pd_kube_pod_try(cluster, &order, wait, err));
    pd_kube_verdict verdict = {0};
    bool is_served = cluster->walls != NULL;
    if (like->network || cluster->has_put_off_probe ||
        (is_served && cluster->settings->allow_unenforced_network)) {
        return PD_OK;
    }
    pd_wait brief = pd_wait_within(wait, is_served ? SERVED_CHECK_MS : CHECK_MS);
    if (pd_kube_isolation_require(cluster, like->name, brief, &verdict, err) == PD_OK) {
        return PD_OK;
    }
    cluster->has_put_off_probe = err->status == PD_ERR_TIMEOUT;
    return verdict.flaw.status != PD_OK ? err->status : pd_wait_check(wait, err);
}

static pd_status kubernetes_start(pd_engine *engine, const pd_instance_spec *spec, pd_wait wait,
                                  pd_instance **out, pd_error *err)
{
    pd_cluster *cluster = pd_cluster_of(engine);
    const pd_image *image = spec->image;
    pd_kube_verdict verdict = {0};
    PD_TRY(kubernetes_check_limits(engine, &spec->limits, err));
    PD_TRY(spec->network
               ? PD_OK
               : pd_kube_isolation_require(cluster, image->reference, wait, &verdict, err));
    pd_kube_order order = {
        image->reference,  spec->label,
        spec->limits,      spec->network,
        spec->lifetime_ms, .needs_status = strcmp(image->reference, image->id) != 0};
    PD_AUTO(pd_kube_instance) *self = pd_kube_spares_take(cluster, image->id, &order);
    if (self == NULL) {
        PD_TRY(pd_kube_instance_start(cluster, &order, wait, &self, err));
        PD_TRY(pd_kube_check_image(self, image, err));
    }
    /* Twice what was seen, since the next pod's policy may take longer. */
    PD_TRY(pd_sleep(PD_MAX(self->began_ms + 2 * verdict.lag_ms - pd_now_ms(), 0), wait, err));
    self->instance.may_leak = verdict.flaw.status != PD_OK;
    *out = &PD_TAKE(self)->instance;
    return PD_OK;
}

static void kubernetes_explain_exit(pd_instance *instance, pd_death *out)
{
    pd_kube_pump_explain(((pd_kube_instance *)instance)->pump, out);
}

static void kubernetes_destroy(pd_instance *instance)
{
    pd_kube_instance_destroy((pd_kube_instance *)instance);
}

static void kubernetes_sweep_stored(pd_engine *engine, const pd_sweep *sweep,
                                    const pd_strings *named)
{
    pd_carried_sweep(engine, sweep, named);
    pd_kube_notes_sweep(pd_cluster_of(engine), sweep);
}

static void kubernetes_describe(pd_engine *engine, pd_findings findings)
{
    const pd_cluster *cluster = pd_cluster_of(engine);
    PD_AUTO(char) *what = pd_format("Kubernetes %.40s at %s, namespace %s, by %s",
                                    pd_kube_text_at(cluster->version, "gitVersion"),
                                    pd_kube_access_url(cluster->access), cluster->namespace_name,
                                    pd_kube_access_origin(cluster->access));
    findings.add(findings.context, PD_FINDING_GOOD, what, NULL);
    findings.add(findings.context, PD_FINDING_GOOD, "enforces sandbox.memory and sandbox.cpus",
                 NULL);
    const pd_limits lacking[] = {{.pids = 1}, {.disk_bytes = 1}};
    for (size_t i = 0; i < PD_COUNT(lacking); i++) {
        pd_error why;
        (void)kubernetes_check_limits(engine, &lacking[i], &why);
        pd_findings_add_error(findings, PD_FINDING_LACKING, &why);
    }
}

static void kubernetes_examine(pd_engine *engine, const char *image, pd_wait wait,
                               pd_findings findings)
{
    pd_cluster *cluster = pd_cluster_of(engine);
    wait = pd_wait_within(wait, EXAMINE_MS);
    PD_AUTO(char) *chosen = image != NULL ? pd_strdup(image) : pd_kube_any_image(cluster, wait);
    pd_limits limits;
    pd_kube_verdict verdict = {0};
    pd_error err;
    if (pd_kube_probe_limits(cluster, chosen, wait, &limits, &err) != PD_OK) {
        pd_findings_add_error(findings, PD_FINDING_BROKEN, &err);
    } else if (pd_kube_isolation_judge(cluster, chosen, false, wait, &verdict, &err) != PD_OK) {
        pd_error_wrap(&err, "cannot test the network policy with pods of %s", chosen);
        pd_error_hint(&err, "name an image that the cluster can run with --image");
        pd_findings_add_error(findings,
                              verdict.is_unpulled ? PD_FINDING_LACKING : PD_FINDING_BROKEN, &err);
    } else if (verdict.flaw.status != PD_OK) {
        pd_error_hint(&verdict.flaw, cluster->settings->allow_unenforced_network
                                         ? "the settings accept that, and each result will say so"
                                         : "until then only tasks with network: open run, unless "
                                           "the settings have allow_unenforced_network: true");
        pd_findings_add_error(findings, PD_FINDING_LACKING, &verdict.flaw);
    } else {
        findings.add(findings.context, PD_FINDING_GOOD,
                     "enforces NetworkPolicy: a closed pod could not reach another", NULL);
    }
}

const pd_backend pd_kubernetes_backend = {
    .name = "kubernetes",
    .has_images = true,
    .is_cluster = true,
    .is_carried = true,
    .open = kubernetes_open,
    .close = kubernetes_close,
    .revive = kubernetes_revive,
    .check_limits = kubernetes_check_limits,
    .check_sandbox = kubernetes_check_sandbox,
    .resolve = pd_kube_resolve,
    .start = kubernetes_start,
    .explain_exit = kubernetes_explain_exit,
    .destroy = kubernetes_destroy,
    .make_shelf = pd_carried_make,
    .has_saved = pd_carried_has,
    .forget = pd_carried_forget,
    .sweep_dead = pd_kube_sweep_dead,
    .sweep_stored = kubernetes_sweep_stored,
    .describe = kubernetes_describe,
    .examine = kubernetes_examine,
};
