/* What a pod's status means to us. */
#ifndef PD_KUBERNETES_STATE_H
#define PD_KUBERNETES_STATE_H

#include "base/json.h"

typedef enum pd_kube_stage {
    PD_POD_UNPLACED,
    PD_POD_STARTING,
    PD_POD_RUNNING,
    /* From here on it is of no more use. */
    PD_POD_CROWDED_OUT, /* its node turned out to have no room */
    PD_POD_UNPULLED,
    PD_POD_ENDED,
    PD_POD_OUT_OF_MEMORY,
} pd_kube_stage;

/* What the kubelet has said of it. Its status comes up to a second later, and while it starts, says
 * only that. */
typedef struct pd_kube_events {
    bool has_started; /* our container has */
    char last_reason[48];
    char last_message[320];
} pd_kube_events;

void pd_kube_events_add(pd_kube_events *events, const json_t *event);

typedef struct pd_kube_state {
    pd_kube_stage stage;
    char why[480]; /* printable, in the cluster's words; "" if all goes well */
    char image_id[512];
    char address[48];
    pd_kube_events events;
    bool has_logins; /* the pod names Secrets to pull with */
} pd_kube_state;

/* `pod` may be NULL if it `is_deleted`. */
pd_kube_state pd_kube_state_of(const json_t *pod, bool is_deleted);

static inline bool pd_kube_is_over(const pd_kube_state *state)
{
    return state->stage > PD_POD_RUNNING;
}

/* The error of a pod that is PD_POD_UNPULLED: a refusal, unless another try may do better. */
pd_status pd_kube_pull_failure(const pd_kube_state *state, const char *image, pd_error *err);

#endif
