#include "sandbox/backends/docker/container.h"

#include <stdio.h>
#include <string.h>

#include "base/fs.h"
#include "sandbox/backends/docker/limits.h"
#include "sandbox/backends/docker/owner.h"
#include "sandbox/backends/docker/removal.h"
#include "sandbox/backends/docker/shelf.h"

enum {
    CREATE_GRACE_MS = 10000,
};

static json_t *host_config(const pd_docker *docker, const pd_instance_spec *spec)
{
    /* AutoRemove leaves nothing behind a killed runner. The rest overrides the daemon's defaults:
     * its init would be PID 1, and its log would keep the whole stream. */
    json_t *host = json_pack("{sb sb ss s{ss}}", "AutoRemove", true, "Init", false, "IpcMode",
                             "private", "LogConfig", "Type", "none");
    if (!spec->network) {
        json_object_set_new(host, "NetworkMode", json_string("none"));
    }
    if (spec->shelf != NULL) {
        json_object_set_new(host, "Mounts", pd_docker_shelf_mounts(spec));
    }
    if (docker->walls != NULL && docker->walls->runtime != NULL) {
        json_object_set_new(host, "Runtime", pd_json_text(docker->walls->runtime));
    }
    pd_docker_set_limits(host, &spec->limits);
    return host;
}

static json_t *labels(const pd_docker *docker, const pd_instance_spec *spec)
{
    json_t *all = json_deep_copy(docker->owner);
    json_object_set_new(all, PD_DOCKER_LABEL_TENANT, pd_json_text(docker->tenant));
    json_object_set_new(all, PD_DOCKER_LABEL_CACHE, json_string(docker->cache_id.hex));
    json_object_set_new(all, PD_DOCKER_LABEL_PURPOSE,
                        pd_json_text(spec->label != NULL ? spec->label : ""));
    return all;
}

static json_t *container_config(const pd_docker *docker, const pd_instance_spec *spec)
{
    /* With an entry point of ours the image's CMD is dropped too. The guest does not stop for a
     * TERM, so any other stop signal would only hold up an engine that shuts down. */
    json_t *config =
        json_pack("{s[s] ss ss ss s{s[s]}}", "Entrypoint", PD_GUEST_PATH, "User", "0:0",
                  "WorkingDir", "/", "StopSignal", "SIGKILL", "Healthcheck", "Test", "NONE");
    /* StdinOnce ends the guest's stdin when our connection ends, however that comes about. */
    const char *stream[] = {"OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout",
                            "AttachStderr"};
    for (size_t i = 0; i < PD_COUNT(stream); i++) {
        json_object_set_new(config, stream[i], json_true());
    }
    json_object_set_new(config, "Image",
                        pd_json_text(spec->saved != NULL ? spec->saved : spec->image->id));
    json_object_set_new(config, "NetworkDisabled", json_boolean(!spec->network));
    json_object_set_new(config, "Labels", labels(docker, spec));
    json_object_set_new(config, "HostConfig", host_config(docker, spec));
    return config;
}

/* An engine that cannot enforce a limit creates the container without it, and only warns. */
static pd_status heed_warnings(const pd_docker *docker, const pd_instance_spec *spec,
                               const json_t *created, pd_error *err)
{
    PD_AUTO(pd_strings) warnings = {0};
    pd_json_get_texts(created, "Warnings", &warnings);
    for (size_t i = 0; i < warnings.count; i++) {
        const char *warning = warnings.items[i];
        if (strcasestr(warning, "discarded") != NULL || strstr(warning, "without swap") != NULL) {
            PD_AUTO(char) *words = pd_printable(warning);
            pd_error_set(err, PD_ERR_UNSUPPORTED, "the engine dropped a limit: %s", words);
            return pd_error_hint(err, "`paddock doctor` shows which limits it enforces");
        }
        /* Any other would come again with every trial. */
        if (spec->saved == NULL) {
            pd_log_printf(docker->log, PD_LOG_WARNING, "the Docker engine warns: %s", warning);
        }
    }
    return PD_OK;
}

pd_status pd_docker_create(const pd_docker *docker, const pd_instance_spec *spec, pd_wait wait,
                           pd_docker_name *name, pd_error *err)
{
    PD_TRY(pd_wait_check(wait, err));
    /* The name is ours, so that a container whose reply was lost can still be removed. */
    char random[21];
    pd_random_hex(random, sizeof random);
    (void)snprintf(name->text, sizeof name->text, "paddock-%s", random);

    PD_AUTO(char) *path = pd_format("/containers/create?name=%s", name->text);
    PD_AUTO(json_t) *config = container_config(docker, spec);
    pd_docker_request request = {
        .method = "POST", .path = path, .json = config, .wait = wait, .grace_ms = CREATE_GRACE_MS};
    PD_AUTO(pd_docker_reply) reply = {0};
    if (pd_docker_call(docker, &request, &reply, err) == PD_OK &&
        heed_warnings(docker, spec, reply.json, err) == PD_OK) {
        return PD_OK;
    }
    if (reply.status / 100 == 2 || (reply.status == 0 && !reply.unsent)) {
        pd_docker_remove(docker, name->text, NULL);
    }
    return pd_error_wrap(err, "create a container");
}
