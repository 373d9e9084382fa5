#include "runner/schedule/capacity.h"

#include <sched.h>
#include <string.h>
#include <sys/resource.h>

#include "base/path.h"
#include "base/small_file.h"

unsigned pd_core_count(void)
{
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (unsigned)CPU_COUNT(&usable) : 2;
}

/* No limit is written "max" or "-1", and neither passes for one here. */
static void obey_cgroup(const char *folder, bool is_v2, pd_resources *host)
{
    PD_AUTO(char) *memory =
        pd_small_file_text(folder, is_v2 ? "memory.max" : "memory.limit_in_bytes");
    uint64_t bytes = strtoull(memory, NULL, 10);
    host->memory_bytes = bytes > 0 ? PD_MIN(host->memory_bytes, bytes) : host->memory_bytes;

    PD_AUTO(char) *quota = pd_small_file_text(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us");
    char *rest = NULL;
    double quota_us = strtod(quota, &rest);
    if (quota_us > 0) {
        PD_AUTO(char) *period =
            is_v2 ? pd_strdup(rest) : pd_small_file_text(folder, "cpu.cfs_period_us");
        double period_us = strtod(period, NULL);
        host->cpus = period_us > 0 ? PD_MIN(host->cpus, quota_us / period_us) : host->cpus;
    }
}

/* A line of /proc/self/cgroup: ID:CONTROLLERS:PATH. The limits of the groups above count too. */
static void obey_hierarchy(const char *root, char *line, pd_resources *host)
{
    (void)strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (line == NULL || !(controllers[0] == '\0' || strcmp(controllers, "memory") == 0 ||
                          strcmp(controllers, "cpu") == 0 || pd_starts_with(controllers, "cpu,"))) {
        return;
    }
    for (char *end = line + strlen(line); end != NULL; end = strrchr(line, '/')) {
        *end = '\0';
        PD_AUTO(char) *folder = pd_format("%s/sys/fs/cgroup/%s%s", root, controllers, line);
        obey_cgroup(folder, controllers[0] == '\0', host);
    }
}

pd_resources pd_host_resources(const char *root)
{
    pd_resources host = {pd_core_count(), UINT64_MAX};
    static const char label[] = "MemAvailable:";
    PD_AUTO(char) *proc = pd_format("%s/proc", root);
    PD_AUTO(char) *memory = pd_small_file_text(proc, "meminfo");
    const char *available = strstr(memory, label);
    if (available != NULL) {
        host.memory_bytes = strtoull(available + strlen(label), NULL, 10) * PD_KIB;
    }
    PD_AUTO(char) *groups = pd_small_file_text(proc, "self/cgroup");
    for (char *rest = groups, *line = NULL; (line = strsep(&rest, "\n")) != NULL;) {
        obey_hierarchy(root, line, &host);
    }
    return host;
}

size_t pd_default_concurrency(pd_resources host, const pd_task *const *tasks, size_t count)
{
    double fit = SIZE_MAX >> 16;
    for (size_t i = 0; i < count; i++) {
        const pd_task_sandbox *asked = &tasks[i]->sandbox;
        if (pd_task_is_on_cluster(tasks[i])) {
            fit = PD_MIN(fit, PD_CLUSTER_CONCURRENCY);
            continue;
        }
        uint64_t bytes = asked->memory_bytes > 0 ? asked->memory_bytes : PD_ASSUMED_MEMORY_BYTES;
        fit = PD_MIN(fit, host.cpus / (asked->cpus > 0 ? asked->cpus : 1));
        fit = PD_MIN(fit, (double)host.memory_bytes / (double)bytes);
    }
    return (size_t)PD_MAX(fit, 1);
}

size_t pd_fit_descriptors(size_t wanted, size_t mounts, pd_log log)
{
    enum {
        OF_THE_RUN = 32,
        OF_A_TRIAL = 24
    };
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) {
        return wanted;
    }
    size_t each = OF_A_TRIAL + mounts;
    size_t workers = (files.rlim_cur - PD_MIN(files.rlim_cur, OF_THE_RUN)) / each;
    size_t most = PD_MAX(workers, PD_SPARE_WORKERS + 1) - PD_SPARE_WORKERS;
    if (wanted > most) {
        pd_log_printf(
            log, PD_LOG_WARNING,
            "running %zu trials at once, not %zu: raise the limit on open files (ulimit -n) to %zu",
            most, wanted, OF_THE_RUN + (wanted + PD_SPARE_WORKERS) * each);
    }
    return PD_MIN(wanted, most);
}
