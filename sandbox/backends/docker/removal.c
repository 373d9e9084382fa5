#include "sandbox/backends/docker/removal.h"

#include <pthread.h>
#include <string.h>

#include "sandbox/backends/docker/volumes.h"

enum {
    PING_TIMEOUT_MS = 5000,
    REMOVE_TIMEOUT_MS = 60000,
};

typedef struct stray {
    char *name;
    pd_strings volumes;
} stray;

typedef struct stray_list {
    stray *items;
    size_t count;
} stray_list;

static void stray_list_cleanup(stray_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
        pd_strings_cleanup(&list->items[i].volumes);
    }
    free(list->items);
}

/* Only a name that was given to pd_docker_remove gets here, so none is in use. */
struct pd_docker_strays {
    pthread_mutex_t mutex;
    stray_list list;
    bool engine_away;
};

pd_docker_strays *pd_docker_strays_new(void)
{
    pd_docker_strays *strays = pd_alloc(sizeof *strays);
    pthread_mutex_init(&strays->mutex, NULL);
    return strays;
}

/* Returns whether the failure is news. */
static bool remember(pd_docker_strays *strays, const char *name, const pd_strings *volumes,
                     bool answered)
{
    stray one = {pd_strdup(name)};
    for (size_t i = 0; volumes != NULL && i < volumes->count; i++) {
        pd_strings_add(&one.volumes, volumes->items[i]);
    }
    pthread_mutex_lock(&strays->mutex);
    stray_list *list = &strays->list;
    list->items = pd_grow(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = one;
    bool news = answered || !strays->engine_away;
    strays->engine_away = !answered;
    pthread_mutex_unlock(&strays->mutex);
    return news;
}

static stray_list take_all(pd_docker_strays *strays)
{
    pthread_mutex_lock(&strays->mutex);
    stray_list list = strays->list;
    strays->list = (stray_list){0};
    strays->engine_away = false;
    pthread_mutex_unlock(&strays->mutex);
    return list;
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
    pd_docker_request request = {.method = "DELETE", .path = path, .wait = wait};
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
        status = await_removal(docker, name, wait, err);
    }
    return status == PD_ERR_NOT_FOUND ? PD_OK : status;
}

static pd_status remove_whole(const pd_docker *docker, const char *name, const pd_strings *volumes,
                              pd_wait wait, bool *answered, pd_error *err)
{
    wait = pd_wait_within(wait, REMOVE_TIMEOUT_MS);
    PD_TRY(remove_container(docker, name, wait, answered, err));
    for (size_t i = 0; volumes != NULL && i < volumes->count; i++) {
        PD_TRY(pd_docker_remove_volume(docker, volumes->items[i], REMOVE_TIMEOUT_MS, wait, answered,
                                       err));
    }
    return PD_OK;
}

void pd_docker_remove(const pd_docker *docker, const char *name, const pd_strings *volumes)
{
    pd_error err;
    bool answered = false;
    if (remove_whole(docker, name, volumes, (pd_wait){0}, &answered, &err) != PD_OK &&
        remember(docker->strays, name, volumes, answered)) {
        pd_log_printf(docker->log, PD_LOG_WARNING, "cannot remove the container %s for now: %s",
                      name, err.message);
    }
}

pd_status pd_docker_try_remove(const pd_docker *docker, const char *name, pd_wait wait,
                               pd_error *err)
{
    bool answered = false;
    return remove_whole(docker, name, NULL, wait, &answered, err);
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
    PD_AUTO(stray_list) list = take_all(docker->strays);
    bool answered = true;
    for (size_t i = 0; i < list.count; i++) {
        const stray *one = &list.items[i];
        if (!answered ||
            remove_whole(docker, one->name, &one->volumes, wait, &answered, err) != PD_OK) {
            (void)remember(docker->strays, one->name, &one->volumes, answered);
        }
    }
    return answered ? PD_OK : err->status;
}

void pd_docker_strays_close(pd_docker *docker)
{
    pd_docker_strays *strays = docker->strays;
    pd_error ignored;
    if (strays->list.count > 0) {
        (void)pd_docker_revive(&docker->engine, (pd_wait){0}, &ignored);
    }
    if (strays->list.count > 0) {
        pd_log_printf(docker->log, PD_LOG_WARNING,
                      "containers that may be left: %zu; the next run removes them",
                      strays->list.count);
    }
    stray_list_cleanup(&strays->list);
    pthread_mutex_destroy(&strays->mutex);
    free(PD_TAKE(docker->strays));
}
