/* The objects that we ask a cluster for. The caller owns each. */
#ifndef PD_KUBERNETES_MANIFEST_H
#define PD_KUBERNETES_MANIFEST_H

#include "sandbox/backends/kubernetes/cluster.h"

#define PD_KUBE_LABEL_MANAGER "app.kubernetes.io/managed-by"
#define PD_KUBE_LABEL_RUNNER "paddock.runner"
#define PD_KUBE_LABEL_NETWORK "paddock.network"
#define PD_KUBE_CONTAINER "sandbox"
#define PD_KUBE_POLICY "paddock-closed"

/* In a read-only mount, where no command can replace it. */
#define PD_KUBE_GUEST_FOLDER PD_GUEST_FOLDER "/pod"
#define PD_KUBE_GUEST_PATH PD_KUBE_GUEST_FOLDER "/guest"
#define PD_KUBE_MAX_GUEST_BYTES PD_MIB /* what a ConfigMap holds */

/* What a pod is to be. Strings are borrowed. */
typedef struct pd_kube_order {
    const char *image;
    const char *label; /* may be NULL */
    pd_limits limits;
    bool network;
    int64_t lifetime_ms; /* as in pd_instance_spec */
    bool as_image;       /* with the image's user and folder, not as root */
    bool needs_status;   /* its address or its image's id is wanted */
    bool pulls_anew;
    bool *is_unpulled; /* or NULL; set if the pod fails for want of its image */
} pd_kube_order;

/* The guest's processor, as nodes are labelled. */
const char *pd_kube_architecture(void);

json_t *pd_kube_labels(const pd_cluster *cluster, bool network);
json_t *pd_kube_node_selector(const pd_cluster *cluster);
const char *pd_kube_runtime_class(const pd_cluster *cluster); /* or NULL */

/* The name of the ConfigMap that holds this build's guest. */
char *pd_kube_guest_name(void);
json_t *pd_kube_guest_manifest(const char *name);
json_t *pd_kube_pod_manifest(const pd_cluster *cluster, const char *name, const char *guest_name,
                             const pd_kube_order *order);
json_t *pd_kube_policy_manifest(void);

#endif
