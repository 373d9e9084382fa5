#include "sandbox/backends/local/instance.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/path.h"
#include "sandbox/backends/local/child.h"
#include "sandbox/backends/local/saved.h"
#include "sandbox/backends/local/system.h"
#include "sandbox/backends/local/written.h"

/* In the instance's scratch folder, which only the runner's user may enter. */
#define LAYERS "layers"
#define ROOT LAYERS "/" PD_LAYER_ROOT
#define TRIAL_LOWER "lower"

enum {
    EXIT_TIMEOUT_MS = 2000,
    TRY_TIMEOUT_MS = 60000,
    LAST_WORDS_BYTES = 400,
};

typedef struct local_instance {
    pd_instance base;
    const pd_local_engine *engine;
    pd_scratch *scratch;
    pd_cgroup cgroup;
    pd_local_child child;
    char *lower; /* of its overlay; or NULL */
    bool savable;
} local_instance;

static pd_status remove_instance(local_instance *instance, pd_error *err)
{
    PD_TRY(pd_local_child_stop(&instance->child, err));
    PD_TRY(pd_cgroup_remove(instance->scratch, err));
    return pd_remove_tree(AT_FDCWD, instance->scratch->path, err);
}

static void instance_free(local_instance *instance)
{
    pd_error err;
    if (remove_instance(instance, &err) != PD_OK) {
        pd_log_printf(instance->engine->log, PD_LOG_WARNING,
                      "a later run will clear away the sandbox in %s: %s", instance->scratch->path,
                      err.message);
    }
    /* Not pd_scratch_free: what could not be removed must keep its notes for a sweep. */
    pd_fd_cleanup(&instance->scratch->fd);
    free(instance->scratch->path);
    free(instance->scratch);
    pd_local_child_cleanup(&instance->child);
    pd_cgroup_cleanup(&instance->cgroup);
    pd_fd_cleanup(&instance->base.stream);
    free(instance->lower);
    free(instance);
}
PD_DEFINE_AUTO(local_instance, instance_free)

static pd_status make_layer(const local_instance *instance, const char *path, pd_error *err)
{
    return pd_root_make_folder(instance->scratch->fd, path, 0755, instance->engine->owner, err);
}

static pd_status instance_new(pd_local_engine *engine, local_instance **out, pd_error *err)
{
    pd_scratch *scratch = NULL;
    PD_TRY(pd_scratch_new(engine->running, &scratch, err));
    PD_AUTO(local_instance) *instance = pd_alloc(sizeof *instance);
    *instance = (local_instance){
        .base = {&engine->base, -1}, .engine = engine, .scratch = scratch, .child = PD_LOCAL_CHILD};
    PD_TRY(make_layer(instance, LAYERS, err));
    if (!pd_bubblewrap_has(&engine->bubblewrap, PD_BUBBLEWRAP_SIZE)) {
        PD_TRY(make_layer(instance, LAYERS "/" PD_LAYER_SHM, err));
    }
    *out = PD_TAKE(instance);
    return PD_OK;
}

static pd_status make_root(const local_instance *instance, const char *from, bool overlay,
                           pd_wait wait, pd_error *err)
{
    if (from == NULL) {
        return pd_root_create(instance->scratch->fd, ROOT, instance->engine->owner, err);
    }
    if (!overlay) {
        return pd_root_copy(instance->scratch->fd, ROOT, from, instance->engine->owner, wait, err);
    }
    PD_TRY(make_layer(instance, ROOT, err));
    return make_layer(instance, LAYERS "/" PD_LAYER_WORK, err);
}

/* Fills in the parts of `plan` that are the instance's. */
static pd_status launch(local_instance *instance, pd_local_plan plan, pd_wait wait, pd_error *err)
{
    PD_AUTO(char) *layers = pd_path_join(instance->scratch->path, LAYERS);
    plan.layers = layers;
    plan.cgroup = &instance->cgroup;
    PD_AUTO(pd_local_command) command = {0};
    PD_TRY(pd_local_command_build(instance->engine, &plan, &command, err));

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return pd_error_os(err, errno, "make a socket pair");
    }
    instance->base.stream = ends[0];
    PD_AUTO(pd_fd) its_end = ends[1];
    return pd_local_child_start(&instance->child, &command, its_end, instance->scratch, wait, err);
}

static pd_status start(pd_local_engine *engine, const pd_instance_spec *spec, pd_wait wait,
                       pd_instance **out, pd_error *err)
{
    PD_TRY(pd_wait_check(wait, err));
    PD_AUTO(char) *from = NULL;
    if (spec->saved != NULL) {
        PD_TRY(pd_local_saved_find(engine, spec->saved, &from, err));
    }
    PD_AUTO(char) *shelf = NULL;
    if (spec->shelf != NULL) {
        PD_TRY(pd_local_saved_find(engine, spec->shelf, &shelf, err));
    }
    PD_AUTO(local_instance) *instance = NULL;
    PD_TRY(instance_new(engine, &instance, err));
    instance->savable = spec->savable && from == NULL;
    PD_TRY(make_root(instance, from, engine->overlay, wait, err));
    PD_TRY(pd_cgroup_make(instance->scratch, &spec->limits, &instance->cgroup, err));
    instance->lower = engine->overlay ? PD_TAKE(from) : NULL;
    pd_local_plan plan = {.lower = instance->lower,
                          .network = spec->network,
                          .memory_bytes = spec->limits.memory_bytes,
                          .guest_arguments = (const char *const[]){"--single-user", NULL},
                          .shelf = shelf,
                          .fills_shelf = spec->fills_shelf};
    PD_TRY(launch(instance, plan, wait, err));
    *out = &PD_TAKE(instance)->base;
    return PD_OK;
}

pd_status pd_local_start(pd_engine *base, const pd_instance_spec *spec, pd_wait wait,
                         pd_instance **out, pd_error *err)
{
    if (start((pd_local_engine *)base, spec, wait, out, err) != PD_OK) {
        return pd_error_wrap(err, "start a local sandbox");
    }
    return PD_OK;
}

pd_status pd_local_try_sandbox(pd_local_engine *engine, bool overlay, pd_wait wait, pd_error *err)
{
    PD_AUTO(local_instance) *instance = NULL;
    PD_TRY(instance_new(engine, &instance, err));
    PD_AUTO(char) *lower = overlay ? pd_path_join(instance->scratch->path, TRIAL_LOWER) : NULL;
    if (overlay) {
        PD_TRY(pd_root_create(instance->scratch->fd, TRIAL_LOWER, engine->owner, err));
    }
    PD_TRY(make_root(instance, lower, overlay, wait, err));
    const char *const arguments[] = {"--launch", "--try-root", PD_LOCAL_HOME, NULL};
    wait = pd_wait_within(wait, TRY_TIMEOUT_MS);
    PD_TRY(
        launch(instance, (pd_local_plan){.lower = lower, .guest_arguments = arguments}, wait, err));
    if (!pd_local_child_ends(&instance->child, wait)) {
        return pd_wait_check(wait, err);
    }
    PD_TRY(pd_local_child_stop(&instance->child, err));
    if (instance->child.exit_code == 0) {
        return PD_OK;
    }
    PD_AUTO(char) *words = pd_local_child_last_words(&instance->child, LAST_WORDS_BYTES);
    return pd_error_set(err, PD_ERR_UNSUPPORTED, "%s (exit code %d)", words,
                        instance->child.exit_code);
}

bool pd_local_find_written(pd_instance *base, const char *folder, pd_wait wait, pd_strings *out)
{
    const local_instance *instance = (local_instance *)base;
    PD_AUTO(char) *upper = pd_path_join(instance->scratch->path, ROOT);
    return instance->lower != NULL && pd_local_written(instance->lower, upper, folder, wait, out);
}

void pd_local_explain_exit(pd_instance *base, pd_death *out)
{
    local_instance *instance = (local_instance *)base;
    pd_error stuck;
    bool died =
        pd_local_child_ends(&instance->child, pd_wait_within((pd_wait){0}, EXIT_TIMEOUT_MS));
    if (!died || pd_local_child_stop(&instance->child, &stuck) != PD_OK) {
        *out = (pd_death){.reason = "the sandbox's stream ended, but it still runs"};
        return;
    }
    PD_AUTO(char) *words = pd_local_child_last_words(&instance->child, LAST_WORDS_BYTES);
    out->from_within = pd_cgroup_saw_oom_kill(&instance->cgroup);
    (void)snprintf(out->reason, sizeof out->reason, "the sandbox %sended with exit code %d%s%s",
                   out->from_within ? "ran out of memory and " : "", instance->child.exit_code,
                   words[0] != '\0' ? ": " : "", words);
}

static pd_status save(local_instance *instance, pd_wait wait, char **saved, uint64_t *bytes,
                      pd_error *err)
{
    if (!instance->savable) {
        return pd_error_set(err, PD_ERR_INVALID, "it was not started as one to be saved");
    }
    /* First, so that nothing can change the files while we look at them. */
    PD_TRY(pd_local_child_stop(&instance->child, err));
    instance->savable = false;
    uint64_t size = 0;
    PD_TRY(pd_root_seal(instance->scratch->fd, ROOT, instance->engine->owner, wait, &size, err));
    PD_TRY(pd_local_saved_adopt(instance->engine, instance->scratch->fd, ROOT, saved, err));
    *bytes = size;
    return PD_OK;
}

pd_status pd_local_save(pd_instance *base, pd_wait wait, char **saved, uint64_t *bytes,
                        pd_error *err)
{
    if (save((local_instance *)base, wait, saved, bytes, err) != PD_OK) {
        return pd_error_wrap(err, "save the local sandbox");
    }
    return PD_OK;
}

void pd_local_destroy(pd_instance *base)
{
    instance_free((local_instance *)base);
}

/* Files are never removed under a live sandbox, which could swap a folder for a link meanwhile. */
static bool clear_dead(const pd_scratch *dead)
{
    pd_error next_time;
    return pd_local_child_is_gone(dead) && pd_cgroup_remove(dead, &next_time) == PD_OK;
}

void pd_local_sweep(const pd_local_engine *engine)
{
    pd_scratch_sweep(engine->running, clear_dead);
}

pd_status pd_local_sweep_dead(pd_engine *base, const pd_sweep *sweep, pd_error *err)
{
    pd_sweep_scratch(sweep, ((const pd_local_engine *)base)->running, clear_dead);
    return pd_wait_check(sweep->wait, err);
}
