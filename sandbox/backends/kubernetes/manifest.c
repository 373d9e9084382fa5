#include "sandbox/backends/kubernetes/manifest.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/base64.h"
#include "base/digest.h"
#include "base/image_name.h"
#include "base/path.h"
#include "sandbox/wire/flags.h"

enum {
    DAY_S = 24 * 60 * 60,
    /* A full /dev/shm must not use up the memory, or the kernel would kill the guest. */
    SHM_SHARE = 4,
    MAX_PURPOSE_BYTES = 500,
};

const char *pd_kube_architecture(void)
{
#if defined(__x86_64__)
    return "amd64";
#elif defined(__aarch64__)
    return "arm64";
#elif defined(__powerpc64__)
    return "ppc64le";
#elif defined(__s390x__)
    return "s390x";
#elif defined(__riscv)
    return "riscv64";
#elif defined(__arm__)
    return "arm";
#else
    return "386";
#endif
}

/* Whether the walls, if any, let a node pull that image. */
static bool may_pull(const pd_cluster *cluster, const char *image)
{
    pd_error malformed;
    PD_AUTO(pd_image_name) name = {0};
    return cluster->walls == NULL || (pd_image_name_parse(image, &name, &malformed) == PD_OK &&
                                      pd_walls_allow_pull(cluster->walls, &name));
}

json_t *pd_kube_labels(const pd_cluster *cluster, bool network)
{
    return json_pack("{ss ss ss ss}", PD_KUBE_LABEL_MANAGER, "paddock", PD_KUBE_LABEL_RUNNER,
                     pd_path_name(cluster->runner->path), "paddock.tenant", cluster->tenant,
                     PD_KUBE_LABEL_NETWORK, network ? "open" : "closed");
}

json_t *pd_kube_node_selector(const pd_cluster *cluster)
{
    json_t *selector = json_pack("{ss ss}", "kubernetes.io/os", "linux", "kubernetes.io/arch",
                                 pd_kube_architecture());
    PD_AUTO(json_t) *own = json_deep_copy(cluster->settings->node_selector);
    json_object_update(selector, own);
    return selector;
}

/* An operator who named a runtime for containers does not mean pods to go without. */
const char *pd_kube_runtime_class(const pd_cluster *cluster)
{
    const char *own = cluster->settings->runtime_class;
    return own == NULL && cluster->walls != NULL ? cluster->walls->runtime : own;
}

char *pd_kube_guest_name(void)
{
    return pd_format("paddock-guest-%.20s", pd_hash_of(pd_guest_program()).hex);
}

static json_t *shared_metadata(const char *name)
{
    return json_pack("{ss s{ss}}", "name", name, "labels", PD_KUBE_LABEL_MANAGER, "paddock");
}

json_t *pd_kube_guest_manifest(const char *name)
{
    PD_AUTO(char) *program = pd_base64_encode(pd_guest_program());
    return json_pack("{ss ss so sb s{ss}}", "apiVersion", "v1", "kind", "ConfigMap", "metadata",
                     shared_metadata(name), "immutable", true, "binaryData",
                     pd_path_name(PD_KUBE_GUEST_PATH), program);
}

json_t *pd_kube_policy_manifest(void)
{
    return json_pack("{ss ss so s{s{s{ss}} s[ss]}}", "apiVersion", "networking.k8s.io/v1", "kind",
                     "NetworkPolicy", "metadata", shared_metadata(PD_KUBE_POLICY), "spec",
                     "podSelector", "matchLabels", PD_KUBE_LABEL_NETWORK, "closed", "policyTypes",
                     "Ingress", "Egress");
}

static json_t *resources(const pd_limits *limits)
{
    PD_AUTO(json_t) *amounts = json_object();
    if (limits->cpus > 0) {
        json_object_set_new(amounts, "cpu", json_sprintf("%lldm", llround(limits->cpus * 1000)));
    }
    if (limits->memory_bytes > 0) {
        json_object_set_new(amounts, "memory", json_sprintf("%" PRIu64, limits->memory_bytes));
    }
    return json_pack("{sO sO}", "requests", amounts, "limits", amounts);
}

static json_t *container(const pd_cluster *cluster, const pd_kube_order *order)
{
    const char *policy = order->pulls_anew ? "Always" : "IfNotPresent";
    /* The guest's log has only its last words, or the kernel's if it cannot run. */
    json_t *all = json_pack(
        "{ss so ss s[sso] so ss s[{ss ss sb}]}", "name", PD_KUBE_CONTAINER, "image",
        pd_json_text(order->image), "imagePullPolicy",
        may_pull(cluster, order->image) ? policy : "Never", "command", PD_KUBE_GUEST_PATH,
        PD_GUEST_MOORED, json_sprintf("%" PRId64, cluster->settings->grace_ms), "resources",
        resources(&order->limits), "terminationMessagePolicy", "FallbackToLogsOnError",
        "volumeMounts", "name", "guest", "mountPath", PD_KUBE_GUEST_FOLDER, "readOnly", true);
    if (!order->as_image) {
        json_object_set_new(all, "workingDir", json_string("/"));
        json_object_set_new(all, "securityContext",
                            json_pack("{si si}", "runAsUser", 0, "runAsGroup", 0));
    }
    return all;
}

static void limit_shared_memory(json_t *spec, uint64_t memory_bytes)
{
    /* In whole pages, or a full one would hold more than its limit, and its pod be evicted. */
    uint64_t mebibytes = PD_MAX(memory_bytes / SHM_SHARE / PD_MIB, (uint64_t)1);
    json_t *only = json_array_get(json_object_get(spec, "containers"), 0);
    json_array_append_new(json_object_get(only, "volumeMounts"),
                          json_pack("{ss ss}", "name", "shm", "mountPath", "/dev/shm"));
    json_array_append_new(json_object_get(spec, "volumes"),
                          json_pack("{ss s{ss so}}", "name", "shm", "emptyDir", "medium", "Memory",
                                    "sizeLimit", json_sprintf("%" PRIu64 "Mi", mebibytes)));
}

static void place(json_t *spec, const pd_cluster *cluster)
{
    const pd_kube_settings *settings = cluster->settings;
    json_t *tolerations = json_array();
    for (size_t i = 0; i < settings->tolerations.count; i++) {
        const pd_kube_toleration *t = &settings->tolerations.items[i];
        json_array_append_new(tolerations,
                              json_pack("{ss* ss* ss* ss*}", "key", t->key, "operator",
                                        t->operator_name, "value", t->value, "effect", t->effect));
    }
    json_t *secrets = json_array();
    for (size_t i = 0; i < settings->pull_secrets.count; i++) {
        json_array_append_new(secrets, json_pack("{ss}", "name", settings->pull_secrets.items[i]));
    }
    json_object_update_new(spec, json_pack("{so so so ss*}", "nodeSelector",
                                           pd_kube_node_selector(cluster), "tolerations",
                                           tolerations, "imagePullSecrets", secrets,
                                           "runtimeClassName", pd_kube_runtime_class(cluster)));
}

static json_t *pod_spec(const pd_cluster *cluster, const char *guest_name,
                        const pd_kube_order *order)
{
    json_int_t deadline_s = order->lifetime_ms > 0 ? order->lifetime_ms / 1000 : DAY_S;
    /* The guest does not stop for a TERM, so a grace would only hold up the draining of a node. */
    json_t *spec = json_pack(
        "{ss sb sb sI si s{s{ss}} s[o] s[{ss s{ss si}}]}", "restartPolicy", "Never",
        "automountServiceAccountToken", false, "enableServiceLinks", false, "activeDeadlineSeconds",
        PD_MIN(deadline_s, INT32_MAX), "terminationGracePeriodSeconds", 0, "securityContext",
        "seccompProfile", "type", "RuntimeDefault", "containers", container(cluster, order),
        "volumes", "name", "guest", "configMap", "name", guest_name, "defaultMode", 0555);
    if (!order->network) {
        /* So that a look-up fails at once, and does not wait for a server behind the policy. */
        json_object_update_new(spec, json_pack("{ss s{s[s]}}", "dnsPolicy", "None", "dnsConfig",
                                               "nameservers", "127.0.0.1"));
    }
    if (order->limits.memory_bytes > 0) {
        limit_shared_memory(spec, order->limits.memory_bytes);
    }
    place(spec, cluster);
    return spec;
}

json_t *pd_kube_pod_manifest(const pd_cluster *cluster, const char *name, const char *guest_name,
                             const pd_kube_order *order)
{
    PD_AUTO(char) *purpose =
        pd_format("%.*s", MAX_PURPOSE_BYTES, order->label != NULL ? order->label : "");
    return json_pack("{ss ss s{ss so s{so}} so}", "apiVersion", "v1", "kind", "Pod", "metadata",
                     "name", name, "labels", pd_kube_labels(cluster, order->network), "annotations",
                     "paddock.purpose", pd_json_text(purpose), "spec",
                     pod_spec(cluster, guest_name, order));
}
