#include "sandbox/backends/docker/limits.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "sandbox/backends/docker/container.h"
#include "sandbox/backends/docker/removal.h"

#define MIN_MEMORY_BYTES (6 * PD_MIB) /* the engine's own floor */
#define MIN_CPUS 0.01
#define MAX_PIDS ((uint64_t)4194304) /* the kernel's */

enum {
    /* A full /dev/shm must not use up the memory, or the kernel would kill the guest. */
    SHM_SHARE = 4,
    /* The runtime's threads count against the limit while it starts the container. */
    MIN_PIDS = 16,
};

static bool has(const pd_docker *docker, const char *feature)
{
    return json_is_true(json_object_get(docker->info, feature));
}

static pd_status lacks(const char *controller, pd_error *err)
{
    pd_error_set(err, PD_ERR_UNSUPPORTED, "it has no %s controller", controller);
    return pd_error_hint(err,
                         "drop the limit, or give the engine that cgroup controller (a rootless "
                         "one needs cgroup v2 and delegation by systemd)");
}

static pd_status check_memory(const pd_docker *docker, const pd_limits *limits, pd_error *err)
{
    if (limits->memory_bytes == 0) {
        return PD_OK;
    }
    if (!has(docker, "MemoryLimit")) {
        return lacks("memory", err);
    }
    if (!has(docker, "SwapLimit")) {
        pd_error_set(err, PD_ERR_UNSUPPORTED, "its kernel cannot limit swap");
        return pd_error_hint(err, "drop the limit, or boot the engine's host with swapaccount=1");
    }
    if (limits->memory_bytes < MIN_MEMORY_BYTES) {
        pd_error_set(err, PD_ERR_UNSUPPORTED, "a container needs more memory than that");
        return pd_error_hint(err, "ask for %zuMiB or more", MIN_MEMORY_BYTES / PD_MIB);
    }
    return PD_OK;
}

static pd_status check_cpus(const pd_docker *docker, const pd_limits *limits, pd_error *err)
{
    if (limits->cpus <= 0) {
        return PD_OK;
    }
    if (!has(docker, "CpuCfsQuota") || !has(docker, "CpuCfsPeriod")) {
        return lacks("cpu", err);
    }
    double count = json_number_value(json_object_get(docker->info, "NCPU"));
    if (limits->cpus < MIN_CPUS || limits->cpus > count) {
        pd_error_set(err, PD_ERR_UNSUPPORTED, "the task asks for %g, and the engine has %g",
                     limits->cpus, count);
        return pd_error_hint(err, "ask for %g to %g", MIN_CPUS, count);
    }
    return PD_OK;
}

static pd_status check_pids(const pd_docker *docker, const pd_limits *limits, pd_error *err)
{
    if (limits->pids == 0) {
        return PD_OK;
    }
    if (!has(docker, "PidsLimit")) {
        return lacks("pids", err);
    }
    if (limits->pids < MIN_PIDS || limits->pids > MAX_PIDS) {
        pd_error_set(err, PD_ERR_UNSUPPORTED, "a container cannot start with a limit of %" PRIu64,
                     limits->pids);
        return pd_error_hint(err, "ask for %d to %" PRIu64, MIN_PIDS, MAX_PIDS);
    }
    return PD_OK;
}

static const char *driver_status(const pd_docker *docker, const char *key)
{
    const json_t *rows = json_object_get(docker->info, "DriverStatus");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *name = json_string_value(json_array_get(json_array_get(rows, i), 0));
        const char *value = json_string_value(json_array_get(json_array_get(rows, i), 1));
        if (name != NULL && value != NULL && strcmp(name, key) == 0) {
            return value;
        }
    }
    return "";
}

static pd_status check_driver(const pd_docker *docker, pd_error *err)
{
    const char *driver = pd_docker_text(docker->info, "Driver");
    driver = driver != NULL ? driver : "unknown";
    bool on_xfs = strcmp(driver_status(docker, "Backing Filesystem"), "xfs") == 0;
    bool overlay = strcmp(driver, docker->is_podman ? "overlay" : "overlay2") == 0;
    if (strcmp(driver, "btrfs") == 0 || strcmp(driver, "zfs") == 0 || (overlay && on_xfs)) {
        return PD_OK;
    }
    return pd_error_set(err, PD_ERR_UNSUPPORTED, "its storage (%.40s) has no quotas", driver);
}

/* Podman makes no container without an image. The caller frees the result, which may be empty. */
static char *image_to_try(const pd_docker *docker)
{
    pd_error ignored;
    PD_AUTO(pd_docker_reply) reply = {0};
    pd_docker_request request = {.method = "GET", .path = "/images/json"};
    if (docker->is_podman) {
        (void)pd_docker_call(docker, &request, &reply, &ignored);
    }
    const char *id = pd_docker_text(json_array_get(reply.json, 0), "Id");
    return pd_strdup(id != NULL ? id : "");
}

/* /info does not say whether quotas are switched on, so ask for a container that has one. It
 * never starts; a refusal for any other reason is left for a real start to meet. */
static pd_status try_quota(const pd_docker *docker, uint64_t disk_bytes, pd_error *err)
{
    PD_AUTO(char) *image = image_to_try(docker);
    pd_instance_spec spec = {
        .saved = image, .limits.disk_bytes = disk_bytes, .label = "a test of disk quotas"};
    pd_docker_name name;
    pd_status status = pd_docker_create(docker, &spec, (pd_wait){0}, &name, err);
    if (status == PD_OK) {
        pd_docker_remove(docker, name.text, NULL);
    } else if (strcasestr(err->message, "storage") != NULL ||
               strcasestr(err->message, "quota") != NULL) {
        return pd_error_set(err, PD_ERR_UNSUPPORTED, "%s", err->message);
    }
    return PD_OK;
}

static pd_status check_disk(const pd_docker *docker, const pd_limits *limits, pd_error *err)
{
    if (limits->disk_bytes == 0 || (check_driver(docker, err) == PD_OK &&
                                    try_quota(docker, limits->disk_bytes, err) == PD_OK)) {
        return PD_OK;
    }
    return pd_error_hint(err, "drop the limit, or keep the engine's data on btrfs, zfs, or xfs "
                              "mounted with pquota");
}

static const struct {
    const char *key;
    pd_status (*check)(const pd_docker *docker, const pd_limits *limits, pd_error *err);
} checks[] = {
    {"sandbox.memory", check_memory},
    {"sandbox.cpus", check_cpus},
    {"sandbox.pids", check_pids},
    {"sandbox.disk", check_disk},
};

static pd_status check_one(const pd_docker *docker, size_t index, const pd_limits *limits,
                           pd_error *err)
{
    if (checks[index].check(docker, limits, err) != PD_OK) {
        return pd_error_wrap(err, "the Docker engine cannot enforce %s", checks[index].key);
    }
    return PD_OK;
}

/* Podman lists runtimes that it lacks, and gives every container its default one. */
static pd_status check_podman_runtime(const pd_docker *docker, const char *runtime, pd_error *err)
{
    const char *usual = pd_docker_text(docker->info, "DefaultRuntime");
    if (usual != NULL && strcmp(usual, runtime) == 0) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_UNSUPPORTED, "Podman does not run containers under the runtime \"%s\"",
                 runtime);
    return pd_error_hint(err, "the server's operator must make it the runtime in containers.conf, "
                              "or unset sandbox.runtime");
}

static pd_status check_runtime(const pd_docker *docker, pd_error *err)
{
    const char *runtime = docker->walls != NULL ? docker->walls->runtime : NULL;
    if (runtime != NULL && docker->is_podman) {
        return check_podman_runtime(docker, runtime, err);
    }
    if (runtime == NULL ||
        json_object_get(json_object_get(docker->info, "Runtimes"), runtime) != NULL) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_UNSUPPORTED, "the Docker engine has no runtime \"%s\"", runtime);
    return pd_error_hint(err, "the server's operator must install it, or unset sandbox.runtime");
}

pd_status pd_docker_check_limits(pd_engine *engine, const pd_limits *limits, pd_error *err)
{
    PD_TRY(check_runtime(pd_docker_of(engine), err));
    for (size_t i = 0; i < PD_COUNT(checks); i++) {
        PD_TRY(check_one(pd_docker_of(engine), i, limits, err));
    }
    return PD_OK;
}

void pd_docker_describe_limits(const pd_docker *docker, pd_findings findings)
{
    const pd_limits usual = {PD_GIB, 1, 1024, 10 * (uint64_t)PD_GIB};
    for (size_t i = 0; i < PD_COUNT(checks); i++) {
        pd_error err;
        if (check_one(docker, i, &usual, &err) == PD_OK) {
            PD_AUTO(char) *what = pd_format("enforces %s", checks[i].key);
            findings.add(findings.context, PD_FINDING_GOOD, what, NULL);
            continue;
        }
        char *remedy = strrchr(err.message, '\n');
        *remedy++ = '\0';
        findings.add(findings.context, PD_FINDING_LACKING, err.message,
                     remedy + strspn(remedy, " "));
    }
}

static void set_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_integer((json_int_t)PD_MIN(number, INT64_MAX)));
}

void pd_docker_set_limits(json_t *host_config, const pd_limits *limits)
{
    if (limits->memory_bytes != 0) {
        set_number(host_config, "Memory", limits->memory_bytes);
        set_number(host_config, "MemorySwap", limits->memory_bytes);
        set_number(host_config, "ShmSize", limits->memory_bytes / SHM_SHARE);
    }
    if (limits->cpus > 0) {
        set_number(host_config, "NanoCpus", (uint64_t)llround(limits->cpus * 1e9));
    }
    if (limits->pids != 0) {
        set_number(host_config, "PidsLimit", limits->pids);
    }
    if (limits->disk_bytes != 0) {
        PD_AUTO(char) *size = pd_format("%" PRIu64, limits->disk_bytes);
        json_object_set_new(host_config, "StorageOpt", json_pack("{ss}", "size", size));
    }
}
