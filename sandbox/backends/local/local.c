/* The local back end: opening its engine, and what that can do. */
#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/path.h"
#include "sandbox/backends/local/cgroup.h"
#include "sandbox/backends/local/instance.h"
#include "sandbox/backends/local/probe.h"
#include "sandbox/backends/local/saved.h"
#include "sandbox/backends/local/system.h"

#define OTHER_CACHE "set XDG_CACHE_HOME to another folder"

static void engine_free(pd_local_engine *engine)
{
    pd_scratch_free(engine->scratch);
    free(engine->bubblewrap.path);
    free(engine->guest);
    free(engine->saved);
    free(engine->running);
    free(engine->folder);
    free(engine);
}
PD_DEFINE_AUTO(pd_local_engine, engine_free)

/* The one that holds `folder`, among those that sandboxes see; or NULL. */
static const char *system_folder_of(const char *folder)
{
    for (size_t i = 0; pd_system_folder_at(i) != NULL; i++) {
        const pd_system_folder *system = pd_system_folder_at(i);
        if (system->from_host && pd_path_beneath(system->path, folder) != NULL) {
            return system->path;
        }
    }
    return NULL;
}

static pd_status check_hidden(const char *folder, pd_error *err)
{
    const char *system = system_folder_of(folder);
    if (system != NULL) {
        pd_error_set(err, PD_ERR_INVALID, "the cache %s is in %s, which every sandbox can read",
                     folder, system);
        return pd_error_hint(err, OTHER_CACHE);
    }
    return PD_OK;
}

/* Sandboxes choose the modes of their own files, so this folder is what keeps other users out. */
static pd_status claim_folder(pd_local_engine *engine, const char *folder, pd_error *err)
{
    if (pd_folder_make(AT_FDCWD, folder, 0700, err) != PD_OK) {
        return pd_error_hint(err, OTHER_CACHE);
    }
    struct stat info;
    engine->folder = realpath(folder, NULL);
    if (engine->folder == NULL || stat(engine->folder, &info) != 0) {
        return pd_error_os(err, errno, "open the folder %s", folder);
    }
    if (info.st_uid != geteuid()) {
        pd_error_set(err, PD_ERR_DENIED, "the cache %s belongs to user %u", folder, info.st_uid);
        return pd_error_hint(err, OTHER_CACHE);
    }
    if ((info.st_mode & ALLPERMS) != 0700 && chmod(engine->folder, 0700) != 0) {
        return pd_error_os(err, errno, "close %s to other users", folder);
    }
    return check_hidden(engine->folder, err);
}

static pd_status write_guest(const char *path, pd_wait wait, pd_error *err)
{
    PD_AUTO(pd_fd) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (fd < 0 || fchmod(fd, 0555) != 0) {
        return pd_error_os(err, errno, "create");
    }
    PD_TRY(pd_lock(fd, LOCK_EX, wait, err));
    pd_span program = pd_guest_program();
    PD_TRY(pd_write_all(fd, program.data, program.length, err));
    /* A file cannot be run while it is open for writing, and a child that another thread is just
     * spawning may hold a copy of our descriptor. The lock lasts as long as the last copy. */
    pd_fd_cleanup(&fd);
    PD_TRY(pd_file_open(AT_FDCWD, path, &fd, NULL, err));
    return pd_lock(fd, LOCK_SH, wait, err);
}

static pd_status get_ready(pd_local_engine *engine, pd_wait wait, pd_error *err)
{
    PD_TRY(pd_bubblewrap_find(&engine->bubblewrap, err));
    pd_local_sweep(engine);
    PD_TRY(pd_scratch_new(engine->running, &engine->scratch, err));
    engine->guest = pd_path_join(engine->scratch->path, "guest");
    if (write_guest(engine->guest, wait, err) != PD_OK) {
        return pd_error_wrap(err, "%s", engine->guest);
    }
    return pd_local_probe(engine, wait, err);
}

static pd_status local_open(const pd_engine_options *options, pd_engine **out, pd_error *err)
{
    PD_AUTO(pd_local_engine) *engine = pd_alloc(sizeof *engine);
    *engine = (pd_local_engine){
        .base = {&pd_local_backend}, .log = options->log, .owner = pd_local_owner_of_sandboxes()};
    const char *hidden = options->walls != NULL ? options->walls->hidden : NULL;
    if (hidden != NULL && system_folder_of(hidden) != NULL) {
        pd_error_set(err, PD_ERR_DENIED,
                     "the server's data folder is in %s, which every local sandbox can read",
                     system_folder_of(hidden));
        return pd_error_hint(err,
                             "its operator must move that folder, or not grant the local back end");
    }
    PD_TRY(claim_folder(engine, options->folder, err));
    engine->running = pd_path_join(engine->folder, "running");
    engine->saved = pd_format("%s/saved/%s", engine->folder, options->tenant);
    if (!options->for_sweep) {
        PD_TRY(get_ready(engine, options->wait, err));
    }
    *out = &PD_TAKE(engine)->base;
    return PD_OK;
}

static void local_close(pd_engine *base)
{
    engine_free((pd_local_engine *)base);
}

/* There is no daemon that could be away. */
static pd_status local_revive(pd_engine *base, pd_wait wait, pd_error *err)
{
    (void)base;
    return pd_wait_check(wait, err);
}

/* By making the cgroups: only the kernel knows all its reasons to refuse. */
static pd_status local_check_limits(pd_engine *base, const pd_limits *limits, pd_error *err)
{
    if (limits->disk_bytes > 0) {
        pd_error_set(err, PD_ERR_UNSUPPORTED,
                     "the local sandbox cannot enforce sandbox.disk: its files are in a plain "
                     "folder of the cache");
        return pd_error_hint(err, "remove sandbox.disk, or name an `image` to use Docker");
    }
    if (limits->memory_bytes == 0 && limits->cpus <= 0 && limits->pids == 0) {
        return PD_OK;
    }
    PD_AUTO(pd_scratch) *scratch = NULL;
    PD_TRY(pd_scratch_new(((pd_local_engine *)base)->running, &scratch, err));
    PD_AUTO(pd_cgroup) cgroup = {0};
    pd_status status = pd_cgroup_make(scratch, limits, &cgroup, err);
    pd_error second;
    pd_status removed = pd_cgroup_remove(scratch, status == PD_OK ? err : &second);
    return status != PD_OK ? status : removed;
}

static pd_status local_resolve(pd_engine *base, const pd_image_source *source, pd_wait wait,
                               pd_image *out, pd_error *err)
{
    (void)base;
    (void)wait;
    if (source->name != NULL || source->build_context != NULL) {
        pd_error_set(err, PD_ERR_UNSUPPORTED, "the local sandbox cannot run an image");
        return pd_error_hint(err, "remove `image`, or use the docker back end");
    }
    pd_system_image(out);
    return PD_OK;
}

static void describe_limit(pd_engine *base, const char *key, pd_limits limits, pd_findings findings)
{
    pd_error err;
    if (local_check_limits(base, &limits, &err) == PD_OK) {
        PD_AUTO(char) *what = pd_format("%s is enforced", key);
        findings.add(findings.context, PD_FINDING_GOOD, what, NULL);
        return;
    }
    pd_findings_add_error(findings, PD_FINDING_LACKING, &err);
}

static void describe_start(const pd_local_engine *engine, pd_findings findings)
{
    const pd_bubblewrap *bubblewrap = &engine->bubblewrap;
    const char *copies = "each sandbox starts with a copy of the prepared files, which is slower";
    if (engine->overlay) {
        findings.add(findings.context, PD_FINDING_GOOD,
                     "sandboxes start from an overlay, and copy nothing", NULL);
    } else if (pd_bubblewrap_has(bubblewrap, PD_BUBBLEWRAP_OVERLAY)) {
        findings.add(findings.context, PD_FINDING_LACKING, copies,
                     "an overlay needs Linux 5.11, and XDG_CACHE_HOME on a local disk such as "
                     "ext4, XFS or Btrfs");
    } else {
        findings.add(findings.context, PD_FINDING_LACKING, copies,
                     "install bubblewrap 0.11 or later, not setuid");
    }
    if (!pd_bubblewrap_has(bubblewrap, PD_BUBBLEWRAP_DISABLE_USERNS)) {
        findings.add(findings.context, PD_FINDING_LACKING,
                     "a sandbox can make user namespaces, which opens more of the kernel to it",
                     "install bubblewrap 0.8 or later, not setuid");
    }
}

static void local_describe(pd_engine *base, pd_findings findings)
{
    const pd_local_engine *engine = (const pd_local_engine *)base;
    const pd_bubblewrap *bubblewrap = &engine->bubblewrap;
    PD_AUTO(char) *what =
        pd_format("bubblewrap %u.%u at %s runs sandboxes as user %u", bubblewrap->version / 1000,
                  bubblewrap->version % 1000, bubblewrap->path, engine->owner.uid);
    findings.add(findings.context, PD_FINDING_GOOD, what, NULL);
    describe_start(engine, findings);
    describe_limit(base, "sandbox.memory", (pd_limits){.memory_bytes = 64 * PD_MIB}, findings);
    describe_limit(base, "sandbox.cpus", (pd_limits){.cpus = 0.1}, findings);
    describe_limit(base, "sandbox.pids", (pd_limits){.pids = 64}, findings);
    describe_limit(base, "sandbox.disk", (pd_limits){.disk_bytes = PD_GIB}, findings);
}

const pd_backend pd_local_backend = {
    .name = "local",
    .has_images = false,
    .open = local_open,
    .close = local_close,
    .revive = local_revive,
    .check_limits = local_check_limits,
    .resolve = local_resolve,
    .start = pd_local_start,
    .find_written = pd_local_find_written,
    .explain_exit = pd_local_explain_exit,
    .save = pd_local_save,
    .destroy = pd_local_destroy,
    .make_shelf = pd_local_make_shelf,
    .has_saved = pd_local_has_saved,
    .forget = pd_local_forget,
    .sweep_dead = pd_local_sweep_dead,
    .sweep_stored = pd_local_sweep_stored,
    .describe = local_describe,
};
