#include "runner/prepare/garbage.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "runner/prepare/cache.h"

enum {
    LONGEST_WRITE_S = 60 * 60
};

/* NULL if the tenant has never used the back end, or it cannot be reached. */
static pd_engine *used_engine(const pd_collection *c, pd_host *host, const char *backend,
                              const pd_sweep *sweep_dead)
{
    PD_AUTO(char) *folder = pd_path_join(pd_host_folder(host), backend);
    if (access(folder, F_OK) != 0 || pd_strings_has(c->unreachable, backend)) {
        return NULL;
    }
    pd_error err;
    pd_engine *engine = NULL;
    if (pd_host_engine(host, backend, &engine, &err) == PD_OK &&
        (sweep_dead == NULL || engine->backend->sweep_dead(engine, sweep_dead, &err) == PD_OK)) {
        return engine;
    }
    pd_strings_add(c->unreachable, backend);
    if (err.status != PD_ERR_CANCELLED) {
        pd_log_printf(c->log, PD_LOG_WARNING, "what is on the %s back end stays: %.*s", backend,
                      (int)strcspn(err.message, "\n"), err.message);
    }
    return NULL;
}

static void sweep_stored(const pd_collection *c, pd_host *host, const pd_sweep *sweep)
{
    PD_AUTO(pd_fd) lock = -1;
    PD_AUTO(pd_strings) named = {0};
    bool known = pd_cache_named_states(host, &lock, &named);
    for (size_t i = 0; pd_backend_at(i) != NULL; i++) {
        pd_engine *engine = used_engine(c, host, pd_backend_at(i)->name, NULL);
        if (engine != NULL) {
            engine->backend->sweep_stored(engine, sweep, known ? &named : NULL);
        }
    }
}

static bool is_half_written(const pd_sweep_item *item)
{
    return pd_starts_with(item->name, ".paddock-") && S_ISREG(item->info.st_mode);
}

/* A young one may be in the writing. */
static void sweep_half_written(const pd_sweep *sweep, const pd_sweep_item *item, void *context)
{
    (void)context;
    if (is_half_written(item) && time(NULL) - item->info.st_mtime > LONGEST_WRITE_S) {
        pd_sweep_remove(sweep, PD_SWEPT_INDEX, item->path, NULL);
    }
}

/* A back end keeps its notes in its folder, and in the folders of that. */
static void sweep_note(const pd_sweep *sweep, const pd_sweep_item *item, void *context)
{
    sweep_half_written(sweep, item, context);
    if (S_ISDIR(item->info.st_mode)) {
        pd_sweep_each(sweep, item->path, sweep_half_written, NULL);
    }
}

/* A memo of a source's hash is used by reading it. */
static void sweep_memo(const pd_sweep *sweep, const pd_sweep_item *item, void *context)
{
    const struct stat *info = &item->info;
    if (is_half_written(item)) {
        sweep_half_written(sweep, item, context);
    } else if (pd_sweep_is_due(sweep, info->st_mtim) && pd_sweep_is_due(sweep, info->st_atim)) {
        pd_sweep_remove(sweep, PD_SWEPT_INDEX, item->path, NULL);
    }
}

/* Each step frees what the next rests on: a container its image, and that its built image. */
static void sweep_host(const pd_collection *c, pd_host *host, pd_sweep sweep)
{
    sweep.claims = pd_host_claims(host);
    PD_AUTO(char) *scratch = pd_path_join(pd_host_folder(host), "scratch");
    PD_AUTO(char) *clones = pd_path_join(pd_host_folder(host), "git");
    PD_AUTO(char) *memos = pd_path_join(pd_host_folder(host), "hashes");
    pd_sweep_scratch(&sweep, scratch, NULL);
    for (size_t i = 0; pd_backend_at(i) != NULL; i++) {
        (void)used_engine(c, host, pd_backend_at(i)->name, &sweep);
        PD_AUTO(char) *notes = pd_path_join(pd_host_folder(host), pd_backend_at(i)->name);
        pd_sweep_each(&sweep, notes, sweep_note, NULL);
    }
    pd_cache_sweep(host, &sweep, c->max_bytes, c->unreachable);
    sweep_stored(c, host, &sweep);
    pd_clone_sweep(clones, &sweep);
    pd_sweep_each(&sweep, memos, sweep_memo, NULL);
}

void pd_garbage_collect_tenant(const pd_collection *c, const pd_sweep *sweep, const char *tenant)
{
    PD_AUTO(char) *path = pd_format("%s/tenants/%s", c->cache, tenant);
    struct stat info;
    if (lstat(path, &info) != 0 || !S_ISDIR(info.st_mode)) {
        return;
    }
    pd_error err;
    PD_AUTO(pd_host) *host = NULL;
    if (info.st_uid != geteuid()) {
        pd_error_set(&err, PD_ERR_DENIED, "it belongs to user %u; run `paddock gc` as that user",
                     info.st_uid);
    } else if (pd_host_open_for_sweep(tenant, c->cache, c->log, sweep->wait.cancel, &host, &err) ==
               PD_OK) {
        sweep_host(c, host, *sweep);
        return;
    }
    pd_sweep_tell(sweep, (pd_swept){PD_SWEPT_PREPARED, path}, err.status, &err);
}

static void drop_idle_clones(const pd_host *host, const char *clones)
{
    /* The claims of its own host would not stop a sweep. */
    pd_error left_for_next_time;
    PD_AUTO(pd_host) *sweeper = NULL;
    pd_wait wait = pd_host_wait(host);
    if (pd_host_open_for_sweep(pd_host_tenant(host), pd_host_cache(host), (pd_log){0}, wait.cancel,
                               &sweeper, &left_for_next_time) == PD_OK) {
        pd_clone_sweep(clones, &(pd_sweep){.claims = pd_host_claims(sweeper), .wait = wait});
    }
}

uint64_t pd_garbage_make_room(pd_host *host, uint64_t max_bytes)
{
    PD_AUTO(char) *clones = pd_path_join(pd_host_folder(host), "git");
    uint64_t cloned = pd_disk_bytes(clones);
    if (cloned > max_bytes) {
        drop_idle_clones(host, clones);
        cloned = pd_disk_bytes(clones);
    }
    uint64_t bytes = cloned + pd_cache_shrink(host, max_bytes - PD_MIN(cloned, max_bytes));
    return PD_MAX(bytes, max_bytes) - max_bytes;
}

static void sweep_tenant(const pd_sweep *sweep, const pd_sweep_item *item, void *context)
{
    pd_garbage_collect_tenant(context, sweep, item->name);
}

pd_status pd_garbage_collect(pd_collection c, const pd_sweep *sweep, pd_error *err)
{
    PD_AUTO(char) *tenants = pd_path_join(c.cache, "tenants");
    PD_AUTO(pd_fd) readable = -1;
    if (pd_folder_open(AT_FDCWD, tenants, &readable, err) != PD_OK) {
        return err->status == PD_ERR_NOT_FOUND ? PD_OK : pd_error_wrap(err, "cannot use the cache");
    }
    pd_sweep_each(sweep, tenants, sweep_tenant, &c);
    return pd_wait_check(sweep->wait, err);
}
