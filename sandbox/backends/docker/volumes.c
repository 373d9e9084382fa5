#include "sandbox/backends/docker/volumes.h"

enum {
    ANONYMOUS_DIGITS = 64,
    PAUSE_MS = 25,
};

/* A shelf is not, nor a volume that the engine is set up to give to every container. */
static bool is_anonymous(const char *name)
{
    return pd_is_hex(name, ANONYMOUS_DIGITS);
}

pd_status pd_docker_own_volumes(const pd_docker *docker, const char *container,
                                const pd_image *image, pd_wait wait, pd_strings *names,
                                pd_error *err)
{
    if (image->unsavable.count == 0) {
        return PD_OK;
    }
    PD_AUTO(char) *path = pd_format("/containers/%s/json", container);
    pd_docker_request request = {.method = "GET", .path = path, .wait = wait};
    PD_AUTO(pd_docker_reply) reply = {0};
    if (pd_docker_call(docker, &request, &reply, err) != PD_OK) {
        return pd_error_wrap(err, "list its volumes");
    }
    const json_t *mounts = json_object_get(reply.json, "Mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const char *name = pd_docker_text(json_array_get(mounts, i), "Name");
        if (is_anonymous(name)) {
            pd_strings_add(names, name);
        }
    }
    return PD_OK;
}

static bool has_no_container(const pd_docker *docker, const char *volume, pd_wait wait)
{
    PD_AUTO(pd_docker_reply) reply = {0};
    pd_error unknown;
    return pd_docker_list_containers(docker, "volume", volume, wait, &reply, &unknown) == PD_OK &&
           json_array_size(reply.json) == 0;
}

/* Podman calls it a failure of its own if a volume goes just as it is asked to remove it. */
static bool is_gone(const pd_docker *docker, const char *path, pd_wait wait)
{
    pd_docker_request request = {.method = "GET", .path = path, .wait = wait};
    pd_error absent;
    return pd_docker_call(docker, &request, NULL, &absent) == PD_ERR_NOT_FOUND;
}

pd_status pd_docker_remove_volume(const pd_docker *docker, const char *name, int64_t patience_ms,
                                  pd_wait wait, bool *answered, pd_error *err)
{
    PD_AUTO(char) *path = pd_format("/volumes/%s", name);
    pd_docker_request request = {.method = "DELETE", .path = path, .wait = wait};
    int64_t give_up_ms = pd_now_ms() + patience_ms;
    for (;;) {
        PD_AUTO(pd_docker_reply) reply = {0};
        pd_status status = pd_docker_call(docker, &request, &reply, err);
        *answered = reply.status != 0;
        if (status == PD_OK || status == PD_ERR_NOT_FOUND ||
            (reply.status == 500 && is_gone(docker, path, wait))) {
            return PD_OK;
        }
        bool is_being_released =
            reply.status == 409 && pd_now_ms() < give_up_ms && has_no_container(docker, name, wait);
        if (pd_wait_check(wait, err) != PD_OK || !is_being_released ||
            pd_sleep(PAUSE_MS, wait, err) != PD_OK) {
            return pd_error_wrap(err, "remove the volume %s", name);
        }
    }
}
