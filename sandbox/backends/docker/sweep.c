#include "sandbox/backends/docker/sweep.h"

#include <string.h>
#include <time.h>

#include "sandbox/backends/docker/built.h"
#include "sandbox/backends/docker/owner.h"
#include "sandbox/backends/docker/removal.h"
#include "sandbox/backends/docker/saved.h"

static bool made_before_boot(const json_t *container)
{
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    return json_integer_value(json_object_get(container, "Created")) < time(NULL) - up.tv_sec;
}

static bool is_abandoned(const pd_docker *docker, const json_t *container)
{
    pd_docker_fate fate = pd_docker_owner_fate(docker->owner, json_object_get(container, "Labels"));
    if (fate != PD_OWNER_OTHER_BOOT) {
        return fate == PD_OWNER_DEAD;
    }
    /* A clone of this host may share the engine. Its containers are new, or still run. */
    const char *state = pd_docker_text(container, "State");
    return made_before_boot(container) && state != NULL && strcmp(state, "running") != 0;
}

/* An engine that was killed may go on listing a container that it removed while it started again.
 * Nothing is left of it, and no request takes it off the list. */
static bool is_only_listed(const json_t *container)
{
    const char *state = pd_docker_text(container, "State");
    return state != NULL && strcmp(state, "dead") == 0 &&
           json_array_size(json_object_get(container, "Names")) == 0;
}

/* Adds the ids of the abandoned containers that have `label`, which is a KEY or a KEY=VALUE. */
static pd_status find_abandoned(const pd_docker *docker, const char *label, pd_wait wait,
                                pd_strings *ids, pd_error *err)
{
    PD_AUTO(pd_docker_reply) reply = {0};
    if (pd_docker_list_containers(docker, "label", label, wait, &reply, err) != PD_OK) {
        return pd_error_wrap(err, "cannot look for abandoned containers");
    }
    for (size_t i = 0; i < json_array_size(reply.json); i++) {
        const json_t *container = json_array_get(reply.json, i);
        const char *id = pd_docker_text(container, "Id");
        if (id != NULL && !is_only_listed(container) && is_abandoned(docker, container)) {
            pd_strings_adopt(ids, pd_http_escape(id));
        }
    }
    return PD_OK;
}

pd_status pd_docker_clear_away(const pd_docker *docker, pd_wait wait, pd_error *err)
{
    pd_error failure;
    PD_AUTO(pd_strings) ids = {0};
    pd_status status = find_abandoned(docker, PD_DOCKER_LABEL_PID, wait, &ids, &failure);
    for (size_t i = 0; i < ids.count; i++) {
        PD_TRY(pd_wait_check(wait, err));
        pd_docker_remove(docker, ids.items[i], NULL);
    }
    pd_docker_sweep_saves(docker, &(pd_sweep){.wait = wait});
    PD_TRY(pd_wait_check(wait, err));
    if (status != PD_OK) {
        pd_log_printf(docker->log, PD_LOG_WARNING, "%s", failure.message);
    }
    return PD_OK;
}

pd_status pd_docker_sweep_dead(pd_engine *engine, const pd_sweep *sweep, pd_error *err)
{
    const pd_docker *docker = pd_docker_of(engine);
    PD_AUTO(char) *label = pd_format(PD_DOCKER_LABEL_CACHE "=%s", docker->cache_id.hex);
    PD_AUTO(pd_strings) ids = {0};
    PD_TRY(find_abandoned(docker, label, sweep->wait, &ids, err));
    for (size_t i = 0; i < ids.count; i++) {
        pd_error failure;
        pd_status status = sweep->dry_run
                               ? PD_OK
                               : pd_docker_try_remove(docker, ids.items[i], sweep->wait, &failure);
        pd_sweep_tell(sweep, (pd_swept){PD_SWEPT_CONTAINER, ids.items[i]}, status, &failure);
    }
    pd_docker_sweep_saves(docker, sweep);
    return pd_wait_check(sweep->wait, err);
}

void pd_docker_sweep_stored(pd_engine *engine, const pd_sweep *sweep, const pd_strings *named)
{
    if (named != NULL) {
        pd_docker_sweep_unnamed(pd_docker_of(engine), sweep, named);
    }
    pd_docker_sweep_built(pd_docker_of(engine), sweep);
}
