#include "sandbox/backends/docker/removal.h"

#include <pthread.h>
#include <string.h>

enum {
    PING_TIMEOUT_MS = 5000,
    REMOVE_TIMEOUT_MS = 60000,
};

/* Only a name that was given to pd_docker_remove gets here, so none is in use. */
struct pd_docker_strays {
    pthread_mutex_t mutex;
    pd_strings names;
    bool engine_away;
};

pd_docker_strays *pd_docker_strays_new(void)
{
    pd_docker_strays *strays = pd_alloc(sizeof *strays);
    pthread_mutex_init(&strays->mutex, NULL);
    return strays;
}

/* Returns whether the failure is news. */
static bool remember(pd_docker_strays *strays, const char *name, bool answered)
{
    pthread_mutex_lock(&strays->mutex);
    pd_strings_add(&strays->names, name);
    bool news = answered || !strays->engine_away;
    strays->engine_away = !answered;
    pthread_mutex_unlock(&strays->mutex);
    return news;
}

static pd_strings take_all(pd_docker_strays *strays)
{
    pthread_mutex_lock(&strays->mutex);
    pd_strings names = strays->names;
    strays->names = (pd_strings){0};
    strays->engine_away = false;
    pthread_mutex_unlock(&strays->mutex);
    return names;
}

static pd_status await_removal(const pd_docker *docker, const char *name, pd_wait wait,
                               pd_error *err)
{
    PD_AUTO(char) *path = pd_format("/containers/%s/wait?condition=removed", name);
    PD_AUTO(pd_docker_reply) reply = {0};
    pd_docker_request request = {.method = "POST", .path = path, .wait = wait};
    PD_TRY(pd_docker_call(docker, &request, &reply, err));
    const char *failure = pd_docker_text(json_object_get(reply.json, "Error"), "Message");
    return failure == NULL ? PD_OK : pd_error_set(err, PD_ERR_ENGINE, "%s", failure);
}

/* One that is already gone is no error. */
static pd_status remove_container(const pd_docker *docker, const char *name, pd_wait wait,
                                  bool *answered, pd_error *err)
{
    PD_AUTO(char) *path = pd_format("/containers/%s?force=1&v=1", name);
    PD_AUTO(pd_docker_reply) reply = {0};
    pd_docker_request request = {
        .method = "DELETE", .path = path, .wait = pd_wait_within(wait, REMOVE_TIMEOUT_MS)};
    pd_status status = pd_docker_call(docker, &request, &reply, err);
    /* Podman gives up if the guest exits just as it sends the kill. */
    if (status == PD_ERR_ENGINE && strstr(err->message, "container state improper") != NULL) {
        pd_docker_reply_cleanup(&reply);
        reply = (pd_docker_reply){0};
        status = pd_docker_call(docker, &request, &reply, err);
    }
    *answered = reply.status != 0;
    /* A conflict: the guest has exited by itself, and AutoRemove is under way. */
    if (reply.status == 409) {
        status = await_removal(docker, name, request.wait, err);
    }
    return status == PD_ERR_NOT_FOUND ? PD_OK : status;
}

bool pd_docker_remove(const pd_docker *docker, const char *name)
{
    pd_error err;
    bool answered = false;
    bool is_gone = remove_container(docker, name, (pd_wait){0}, &answered, &err) == PD_OK;
    if (!is_gone && remember(docker->strays, name, answered)) {
        pd_log_printf(docker->log, PD_LOG_WARNING, "cannot remove the container %s for now: %s",
                      name, err.message);
    }
    return is_gone;
}

pd_status pd_docker_try_remove(const pd_docker *docker, const char *name, pd_wait wait,
                               pd_error *err)
{
    bool answered = false;
    return remove_container(docker, name, wait, &answered, err);
}

static pd_status ping(const pd_docker *docker, pd_wait wait, pd_error *err)
{
    pd_docker_request request = {
        .method = "GET", .path = "/_ping", .wait = pd_wait_within(wait, PING_TIMEOUT_MS)};
    pd_status status = pd_docker_call(docker, &request, NULL, err);
    PD_TRY(pd_wait_check(wait, err));
    if (status == PD_ERR_TIMEOUT) {
        return pd_error_set(err, PD_ERR_ENGINE, "the Docker engine at %s is silent for %d seconds",
                            docker->endpoint.address, PING_TIMEOUT_MS / 1000);
    }
    return status;
}

pd_status pd_docker_revive(pd_engine *engine, pd_wait wait, pd_error *err)
{
    const pd_docker *docker = pd_docker_of(engine);
    PD_TRY(ping(docker, wait, err));
    PD_AUTO(pd_strings) names = take_all(docker->strays);
    bool answered = true;
    for (size_t i = 0; i < names.count; i++) {
        if (!answered || remove_container(docker, names.items[i], wait, &answered, err) != PD_OK) {
            (void)remember(docker->strays, names.items[i], answered);
        }
    }
    return answered ? PD_OK : err->status;
}

void pd_docker_strays_close(pd_docker *docker)
{
    pd_docker_strays *strays = docker->strays;
    pd_error ignored;
    if (strays->names.count > 0) {
        (void)pd_docker_revive(&docker->engine, (pd_wait){0}, &ignored);
    }
    if (strays->names.count > 0) {
        pd_log_printf(docker->log, PD_LOG_WARNING,
                      "containers that may be left: %zu; the next run removes them",
                      strays->names.count);
    }
    pd_strings_cleanup(&strays->names);
    pthread_mutex_destroy(&strays->mutex);
    free(PD_TAKE(docker->strays));
}
