#include "sandbox/backends/kubernetes/state.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "sandbox/backends/kubernetes/api.h"
#include "sandbox/backends/kubernetes/manifest.h"

enum {
    KILLED_EXIT_CODE = 137,
    LONGEST_MESSAGE_BYTES = 8192,
};

/* A runtime's message names the image several times, and has the cause last. */
static void abridge(char *out, size_t size, const char *text)
{
    static const char gap[] = " ... ";
    size_t length = strlen(text);
    if (length < size) {
        memcpy(out, text, length + 1);
        return;
    }
    size_t head = size / 3;
    const char *tail = text + length - (size - head - sizeof gap);
    while ((text[head] & 0xc0) == 0x80) {
        head--;
    }
    while ((*tail & 0xc0) == 0x80) {
        tail++;
    }
    (void)snprintf(out, size, "%.*s%s%s", (int)head, text, gap, tail);
}

/* Always returns true. */
PD_PRINTF(3)
static bool conclude(pd_kube_state *state, pd_kube_stage stage, const char *format, ...)
{
    char text[LONGEST_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    for (char *end = strchr(text, '\n'); end != NULL; end = strchr(end, '\n')) {
        *end = end[1] != '\0' ? ' ' : '\0';
    }
    PD_AUTO(char) *printable = pd_printable(text);
    abridge(state->why, sizeof state->why, printable);
    state->stage = stage;
    return true;
}

/* The item of the list at `path` whose member `key` is `wanted`, or NULL. */
static const json_t *find(const json_t *pod, const char *path, const char *key, const char *wanted)
{
    const json_t *items = pd_kube_at(pod, path);
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (strcmp(pd_kube_text_at(json_array_get(items, i), key), wanted) == 0) {
            return json_array_get(items, i);
        }
    }
    return NULL;
}

/* These come first, since the container's death is then only their effect. */
static bool read_removal(const json_t *pod, bool is_deleted, pd_kube_state *state)
{
    const char *reason = pd_kube_text_at(pod, "status.reason");
    const char *message = pd_kube_text_at(pod, "status.message");
    const json_t *disruption = find(pod, "status.conditions", "type", "DisruptionTarget");
    bool has_failed = strcmp(pd_kube_text_at(pod, "status.phase"), "Failed") == 0;
    is_deleted |= pd_kube_text_at(pod, "metadata.deletionTimestamp")[0] != '\0';
    if (has_failed && pd_starts_with(reason, "OutOf")) {
        return conclude(state, PD_POD_CROWDED_OUT, "%s", message);
    }
    if (has_failed && reason[0] != '\0') {
        return conclude(state, PD_POD_ENDED, "the pod %s (%s): %s",
                        strcmp(reason, "Evicted") == 0 ? "was evicted" : "has failed", reason,
                        message);
    }
    if ((is_deleted || has_failed) && strcmp(pd_kube_text_at(disruption, "status"), "True") == 0) {
        return conclude(state, PD_POD_ENDED, "the pod was evicted (%s): %s",
                        pd_kube_text_at(disruption, "reason"),
                        pd_kube_text_at(disruption, "message"));
    }
    return is_deleted && conclude(state, PD_POD_ENDED, "the pod was deleted from outside");
}

/* A runtime says OOMKilled of any exit that follows the kill of a mere child. And with no limit, it
 * is the node that ran out. */
static bool read_exit(const json_t *pod, const json_t *exit, pd_kube_state *state)
{
    const json_t *container = find(pod, "spec.containers", "name", PD_KUBE_CONTAINER);
    const char *limit = pd_kube_text_at(container, "resources.limits.memory");
    const char *reason = pd_kube_text_at(exit, "reason");
    const char *message = pd_kube_text_at(exit, "message");
    json_int_t code = json_integer_value(json_object_get(exit, "exitCode"));
    if (strcmp(reason, "OOMKilled") == 0 && code == KILLED_EXIT_CODE && limit[0] != '\0') {
        return conclude(state, PD_POD_OUT_OF_MEMORY,
                        "the pod ran out of memory, and the kernel killed all of it (OOMKilled)");
    }
    if (strstr(message, "exec format error") != NULL) {
        return conclude(state, PD_POD_ENDED, "the node %s cannot run programs for %s: %s",
                        pd_kube_text_at(pod, "spec.nodeName"), pd_kube_architecture(), message);
    }
    return conclude(state, PD_POD_ENDED, "the guest exited with status %lld (%s)%s%s",
                    (long long)code, reason, message[0] != '\0' ? ": " : "", message);
}

static bool read_waiting(const json_t *waiting, pd_kube_state *state)
{
    const char *reason = pd_kube_text_at(waiting, "reason");
    const char *message = pd_kube_text_at(waiting, "message");
    if (strstr(reason, "Image") != NULL || strcmp(reason, "RegistryUnavailable") == 0) {
        /* The kubelet's own throttle passes, and it then tries again. */
        bool is_throttled = strstr(message, "pull QPS exceeded") != NULL;
        return conclude(state, is_throttled ? PD_POD_STARTING : PD_POD_UNPULLED, "%s: %s", reason,
                        message);
    }
    return pd_ends_with(reason, "Error") &&
           conclude(state, PD_POD_ENDED, "its container did not start (%s): %s", reason, message);
}

/* A kubelet may report that it killed a container a moment before it says why, which comes with the
 * pod's last phase. With another container injected, that phase may never come. */
static bool awaits_cause(const json_t *pod, const json_t *exit)
{
    const char *phase = pd_kube_text_at(pod, "status.phase");
    return json_integer_value(json_object_get(exit, "exitCode")) == KILLED_EXIT_CODE &&
           (strcmp(phase, "Pending") == 0 || strcmp(phase, "Running") == 0) &&
           json_array_size(pd_kube_at(pod, "spec.containers")) == 1;
}

static bool read_container(const json_t *pod, pd_kube_state *state)
{
    const json_t *status = find(pod, "status.containerStatuses", "name", PD_KUBE_CONTAINER);
    const json_t *exit = pd_kube_at(status, "state.terminated");
    const char *phase = pd_kube_text_at(pod, "status.phase");
    if (exit != NULL && awaits_cause(pod, exit)) {
        return true;
    }
    if (exit != NULL) {
        return read_exit(pod, exit, state);
    }
    if (strcmp(phase, "Failed") == 0 || strcmp(phase, "Succeeded") == 0) {
        return conclude(state, PD_POD_ENDED, "the pod has ended, and the cluster gives no reason");
    }
    if (pd_kube_at(status, "state.running") == NULL) {
        return read_waiting(pd_kube_at(status, "state.waiting"), state);
    }
    (void)snprintf(state->image_id, sizeof state->image_id, "%s",
                   pd_kube_text_at(status, "imageID"));
    (void)snprintf(state->address, sizeof state->address, "%s",
                   pd_kube_text_at(pod, "status.podIP"));
    state->stage = PD_POD_RUNNING;
    return true;
}

pd_kube_state pd_kube_state_of(const json_t *pod, bool is_deleted)
{
    pd_kube_state state = {PD_POD_STARTING};
    state.has_logins = json_array_size(pd_kube_at(pod, "spec.imagePullSecrets")) > 0;
    if (!read_removal(pod, is_deleted, &state) && !read_container(pod, &state) &&
        pd_kube_text_at(pod, "spec.nodeName")[0] == '\0') {
        conclude(
            &state, PD_POD_UNPLACED, "%s",
            pd_kube_text_at(find(pod, "status.conditions", "type", "PodScheduled"), "message"));
    }
    return state;
}

void pd_kube_events_add(pd_kube_events *events, const json_t *event)
{
    const char *reason = pd_kube_text_at(event, "reason");
    PD_AUTO(char) *message = pd_printable(pd_kube_text_at(event, "message"));
    (void)snprintf(events->last_reason, sizeof events->last_reason, "%s", reason);
    abridge(events->last_message, sizeof events->last_message, message);
    events->has_started |=
        strcmp(reason, "Started") == 0 && strcmp(pd_kube_text_at(event, "involvedObject.fieldPath"),
                                                 "spec.containers{" PD_KUBE_CONTAINER "}") == 0;
}

static const struct {
    const char *words[6];
    pd_status status;
    const char *remedy;
    /* A kubelet that does not get a pod's Secrets within a second pulls without them. So with any,
     * another try may do better. */
    bool wants_login;
} pull_causes[] = {
    {{"ErrImageNeverPull"},
     PD_ERR_DENIED,
     "this server does not allow pulling from its registry; ask its operator"},
    {{"InvalidImageName"}, PD_ERR_INVALID, "write NAME:TAG, such as python:3.12"},
    {{"no match for platform", "no image found in", "no matching manifest"},
     PD_ERR_UNSUPPORTED,
     "the image is for another processor than Paddock; build it for this one"},
    {{"pull access denied", "unauthorized", "authorization failed", "no basic auth",
      "403 Forbidden", "requested access"},
     PD_ERR_DENIED,
     "check its name, and give a login to its registry in the setting pull_secrets",
     true},
    {{"not found", "manifest unknown", "name unknown"},
     PD_ERR_NOT_FOUND,
     "check its name and tag, and push it to a registry that the nodes reach"},
};

pd_status pd_kube_pull_failure(const pd_kube_state *state, const char *image, pd_error *err)
{
    pd_error_set(err, PD_ERR_ENGINE, "cannot pull the image %s: %s", image, state->why);
    for (size_t i = 0; i < PD_COUNT(pull_causes); i++) {
        const char *const *words = pull_causes[i].words;
        for (size_t j = 0; j < PD_COUNT(pull_causes[i].words) && words[j] != NULL; j++) {
            if (strcasestr(state->why, words[j]) != NULL) {
                bool may_pass = pull_causes[i].wants_login && state->has_logins;
                err->status = may_pass ? PD_ERR_ENGINE : pull_causes[i].status;
                return pd_error_hint(err, "%s", pull_causes[i].remedy);
            }
        }
    }
    return pd_error_hint(err, "check that the nodes reach its registry");
}
