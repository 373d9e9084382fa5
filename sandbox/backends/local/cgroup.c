#include "sandbox/backends/local/cgroup.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/path.h"
#include "base/small_file.h"
#include "sandbox/backends/local/cgroup_home.h"

#define PROCESS "/proc/self"
#define NOTE "cgroups"

enum {
    CPU_PERIOD_US = 100000,
    MAX_CPUS = 1000000,
    MAX_PIDS = 4194304, /* the kernel's own ceiling */
    EMPTYING_TIMEOUT_MS = 2000,
};

static pd_status set_number(const char *folder, const char *name, uint64_t number, pd_error *err)
{
    PD_AUTO(char) *text = pd_format("%" PRIu64, number);
    return pd_small_file_set(folder, name, text, err);
}

static pd_status limit_swap(const char *folder, const char *name, uint64_t bytes, pd_error *err)
{
    pd_status status = set_number(folder, name, bytes, err);
    if (status != PD_ERR_NOT_FOUND) {
        return status;
    }
    struct sysinfo host;
    if (sysinfo(&host) == 0 && host.totalswap == 0) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_UNSUPPORTED, "this host has swap, and its kernel does not count it");
    return pd_error_hint(err, "boot with swapaccount=1, or switch swap off");
}

static pd_status limit_memory(const char *folder, bool unified, const pd_limits *limits,
                              pd_error *err)
{
    if (unified) {
        PD_TRY(set_number(folder, "memory.max", limits->memory_bytes, err));
        return limit_swap(folder, "memory.swap.max", 0, err);
    }
    /* A parent that has the OOM killer switched off hands that down, and the sandbox would hang. */
    PD_TRY(set_number(folder, "memory.oom_control", 0, err));
    PD_TRY(set_number(folder, "memory.limit_in_bytes", limits->memory_bytes, err));
    return limit_swap(folder, "memory.memsw.limit_in_bytes", limits->memory_bytes, err);
}

static pd_status limit_cpus(const char *folder, bool unified, const pd_limits *limits,
                            pd_error *err)
{
    /* A new cgroup has this period in both versions. */
    uint64_t quota_us = (uint64_t)(PD_MIN(limits->cpus, MAX_CPUS) * CPU_PERIOD_US);
    pd_status status = set_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota_us, err);
    if (status != PD_OK && err->os_error == EINVAL) {
        return pd_error_hint(err, "ask for at least 0.01, and no more than Paddock itself may use");
    }
    return status;
}

static pd_status limit_pids(const char *folder, bool unified, const pd_limits *limits,
                            pd_error *err)
{
    (void)unified;
    /* One more, for the bubblewrap that waits outside. */
    return set_number(folder, "pids.max", PD_MIN(limits->pids, MAX_PIDS - 1) + 1, err);
}

typedef struct controller {
    const char *name;
    const char *key;
    pd_status (*limit)(const char *folder, bool unified, const pd_limits *limits, pd_error *err);
} controller;

static const controller memory = {"memory", "sandbox.memory", limit_memory};
static const controller cpu = {"cpu", "sandbox.cpus", limit_cpus};
static const controller pids = {"pids", "sandbox.pids", limit_pids};

static char *name_for(const pd_scratch *owner)
{
    return pd_format("paddock-%s", pd_path_name(owner->path));
}

/* The note comes first, so that a runner that is killed at any point leaves nothing unknown. */
static pd_status make_noted(const pd_scratch *owner, const char *home, const char *folder,
                            pd_error *err)
{
    PD_AUTO(pd_fd) note = openat(owner->fd, NOTE, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (note < 0 || dprintf(note, "%s\n", home) < 0) {
        return pd_error_os(err, errno, "write %s/" NOTE, owner->path);
    }
    /* Controllers that share a hierarchy share the folder. */
    if ((mkdir(folder, 0755) != 0 && errno != EEXIST) || chmod(folder, 0755) != 0) {
        return pd_error_os(err, errno, "make the cgroup %s", folder);
    }
    return PD_OK;
}

static pd_status apply(const pd_scratch *owner, const controller *kind, const pd_strings *together,
                       const pd_limits *limits, pd_cgroup *cgroup, pd_error *err)
{
    pd_cgroup_home home;
    PD_TRY(pd_cgroup_find_home(PROCESS, together, &home, err));
    PD_AUTO(char) *parent = home.path;
    PD_AUTO(char) *name = name_for(owner);
    PD_AUTO(char) *folder = pd_path_join(parent, name);
    PD_TRY(make_noted(owner, parent, folder, err));
    PD_TRY(kind->limit(folder, home.unified, limits, err));

    /* The launcher has one thread, and moving a thread spares the kernel a slow global lock. */
    PD_AUTO(char) *members = pd_path_join(folder, home.unified ? "cgroup.procs" : "tasks");
    if (!pd_strings_has(&cgroup->members, members)) {
        pd_strings_add(&cgroup->members, members);
    }
    if (kind == &memory) {
        cgroup->oom_place = home.unified ? "/sys/fs/cgroup/memory.events"
                                         : "/sys/fs/cgroup/memory/memory.oom_control";
        cgroup->oom_counter = pd_path_join(folder, pd_path_name(cgroup->oom_place));
    }
    return PD_OK;
}

static pd_status refuse(const controller *kind, pd_error *err)
{
    if (err->status != PD_ERR_NO_SPACE) {
        err->status = PD_ERR_UNSUPPORTED;
    }
    pd_error_wrap(err, "the local sandbox cannot enforce %s", kind->key);
    return pd_error_hint(err, "or remove %s, or name an `image` to use Docker", kind->key);
}

/* A process is in one version 2 cgroup, so one home must serve all such controllers. They are added
 * one at a time, to name the first that cannot be had. */
static pd_status gather_unified(const controller *const *kinds, size_t count, pd_strings *unified,
                                pd_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (kinds[i] == NULL || pd_cgroup_is_legacy(PROCESS, kinds[i]->name)) {
            continue;
        }
        pd_strings_add(unified, kinds[i]->name);
        pd_cgroup_home home;
        if (pd_cgroup_find_home(PROCESS, unified, &home, err) != PD_OK) {
            return refuse(kinds[i], err);
        }
        free(home.path);
    }
    return PD_OK;
}

pd_status pd_cgroup_make(const pd_scratch *owner, const pd_limits *limits, pd_cgroup *cgroup,
                         pd_error *err)
{
    const controller *const kinds[] = {
        limits->memory_bytes > 0 ? &memory : NULL,
        limits->cpus > 0 ? &cpu : NULL,
        limits->pids > 0 ? &pids : NULL,
    };
    PD_AUTO(pd_strings) unified = {0};
    PD_TRY(gather_unified(kinds, PD_COUNT(kinds), &unified, err));
    for (size_t i = 0; i < PD_COUNT(kinds); i++) {
        if (kinds[i] == NULL) {
            continue;
        }
        PD_AUTO(pd_strings) alone = {0};
        pd_strings_add(&alone, kinds[i]->name);
        const pd_strings *together = pd_strings_has(&unified, kinds[i]->name) ? &unified : &alone;
        if (apply(owner, kinds[i], together, limits, cgroup, err) != PD_OK) {
            return refuse(kinds[i], err);
        }
    }
    return PD_OK;
}

bool pd_cgroup_saw_oom_kill(const pd_cgroup *cgroup)
{
    if (cgroup->oom_counter == NULL) {
        return false;
    }
    PD_AUTO(char) *text = pd_small_file_text("", cgroup->oom_counter);
    return strstr(text, "\noom_kill ") != NULL && strstr(text, "\noom_kill 0") == NULL;
}

void pd_cgroup_cleanup(pd_cgroup *cgroup)
{
    pd_strings_cleanup(&cgroup->members);
    free(cgroup->oom_counter);
    *cgroup = (pd_cgroup){0};
}

static pd_status remove_when_empty(const char *folder, pd_wait wait, pd_error *err)
{
    while (rmdir(folder) != 0 && errno != ENOENT) {
        int cause = errno;
        if (cause != EBUSY || pd_sleep(1, wait, err) != PD_OK) {
            return pd_error_os(err, cause, "remove the cgroup %s", folder);
        }
    }
    return PD_OK;
}

pd_status pd_cgroup_remove(const pd_scratch *owner, pd_error *err)
{
    pd_wait wait = pd_wait_within((pd_wait){0}, EMPTYING_TIMEOUT_MS);
    PD_AUTO(char) *name = name_for(owner);
    PD_AUTO(char) *homes = pd_small_file_text(owner->path, NOTE);
    for (char *rest = homes; rest != NULL && rest[0] != '\0';) {
        PD_AUTO(char) *folder = pd_path_join(strsep(&rest, "\n"), name);
        PD_TRY(remove_when_empty(folder, wait, err));
    }
    return PD_OK;
}
