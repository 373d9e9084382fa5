/* Whether a pod that is to have no network has none. A NetworkPolicy says so, but does nothing
 * unless the cluster's network plug-in enforces it, and only pods can find that out. */
#ifndef PD_KUBERNETES_ISOLATION_H
#define PD_KUBERNETES_ISOLATION_H

#include "sandbox/backends/kubernetes/cluster.h"

typedef struct pd_kube_isolation pd_kube_isolation;

typedef struct pd_kube_verdict {
    pd_error flaw;    /* unless its status is PD_OK: why such pods may have a network */
    int64_t lag_ms;   /* for which a new pod was seen to have one all the same */
    bool is_unpulled; /* there is no verdict, since the pods' image could not be pulled */
} pd_kube_verdict;

pd_kube_isolation *pd_kube_isolation_new(void);
void pd_kube_isolation_free(pd_kube_isolation *isolation);

/* Fails if the namespace would admit no pod that finds out. */
pd_status pd_kube_probe_limits(pd_cluster *cluster, const char *image, pd_wait wait, pd_limits *out,
                               pd_error *err);

/* Before any such pod is created: sees to the policy, once. */
pd_status pd_kube_isolation_prepare(pd_cluster *cluster, pd_wait wait, pd_error *err);

/* Finds out with pods of `image`, unless this engine knows, or a note of the last hour does. */
pd_status pd_kube_isolation_judge(pd_cluster *cluster, const char *image, bool trusts_notes,
                                  pd_wait wait, pd_kube_verdict *out, pd_error *err);

/* The same, but a flaw that the operator has not accepted is PD_ERR_UNSUPPORTED. */
pd_status pd_kube_isolation_require(pd_cluster *cluster, const char *image, pd_wait wait,
                                    pd_kube_verdict *out, pd_error *err);

#endif
