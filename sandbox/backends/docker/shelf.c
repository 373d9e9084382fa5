#include "sandbox/backends/docker/shelf.h"

#include <string.h>

#include "base/fs.h"
#include "sandbox/backends/docker/ledger.h"
#include "sandbox/backends/docker/owner.h"
#include "sandbox/backends/docker/volumes.h"

#define PREFIX "paddock-bundle-"

enum {
    NAME_DIGITS = 32,
    CREATE_GRACE_MS = 10000,
    RELEASE_PATIENCE_MS = 5000,
};

bool pd_docker_is_shelf(const char *saved)
{
    return pd_starts_with(saved, PREFIX) && pd_is_hex(saved + strlen(PREFIX), NAME_DIGITS);
}

pd_status pd_docker_make_shelf(pd_engine *engine, pd_wait wait, char **saved, pd_error *err)
{
    const pd_docker *docker = pd_docker_of(engine);
    char digits[NAME_DIGITS + 1];
    pd_random_hex(digits, sizeof digits);
    PD_AUTO(char) *name = pd_format(PREFIX "%s", digits);
    PD_AUTO(json_t) *volume = json_pack("{ss s{ss}}", "Name", name, "Labels", PD_DOCKER_LABEL_CACHE,
                                        docker->cache_id.hex);
    pd_docker_request request = {.method = "POST",
                                 .path = "/volumes/create",
                                 .json = volume,
                                 .wait = wait,
                                 .grace_ms = CREATE_GRACE_MS};
    /* The ledger first, so that a sweep finds a volume whose runner was killed. */
    if (pd_docker_ledger_note(docker, PD_LEDGER_SAVED, name, err) != PD_OK ||
        pd_docker_call(docker, &request, NULL, err) != PD_OK) {
        return pd_error_wrap(err, "create a volume");
    }
    *saved = PD_TAKE(name);
    return PD_OK;
}

pd_status pd_docker_has_shelf(const pd_docker *docker, const char *name, pd_wait wait, bool *found,
                              pd_error *err)
{
    PD_AUTO(char) *path = pd_format("/volumes/%s", name);
    PD_AUTO(pd_docker_reply) reply = {0};
    pd_docker_request request = {.method = "GET", .path = path, .wait = wait};
    pd_status status = pd_docker_call(docker, &request, &reply, err);
    if (status != PD_OK && status != PD_ERR_NOT_FOUND) {
        return pd_error_wrap(err, "look for the volume %s", name);
    }
    /* For a container that names a missing volume the engine makes an empty one, with no label. */
    *found = status == PD_OK &&
             json_object_get(json_object_get(reply.json, "Labels"), PD_DOCKER_LABEL_CACHE) != NULL;
    return PD_OK;
}

pd_status pd_docker_forget_shelf(const pd_docker *docker, const char *name, pd_wait wait,
                                 pd_error *err)
{
    bool answered = false;
    PD_TRY(pd_docker_remove_volume(docker, name, RELEASE_PATIENCE_MS, wait, &answered, err));
    pd_docker_ledger_strike(docker, PD_LEDGER_SAVED, name);
    return PD_OK;
}

/* Without NoCopy, an empty volume would take in what the image has at that path. */
json_t *pd_docker_shelf_mounts(const pd_instance_spec *spec)
{
    return json_pack("[{ss so ss sb s{sb}}]", "Type", "volume", "Source", pd_json_text(spec->shelf),
                     "Target", PD_SHELF_PATH, "ReadOnly", !spec->fills_shelf, "VolumeOptions",
                     "NoCopy", true);
}
