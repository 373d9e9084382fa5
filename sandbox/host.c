#include "sandbox/host_parts.h"

#include <pwd.h>
#include <unistd.h>

#include "base/path.h"
#include "base/walled.h"

char *pd_host_default_cache(void)
{
    const char *cache = getenv("XDG_CACHE_HOME");
    if (cache != NULL && cache[0] == '/') {
        return pd_path_join(cache, "paddock");
    }
    const char *home = getenv("HOME");
    char text[4096];
    struct passwd entry;
    struct passwd *found = NULL;
    if (home == NULL || home[0] != '/') {
        (void)getpwuid_r(geteuid(), &entry, text, sizeof text, &found);
        home = found != NULL ? found->pw_dir : "/nonexistent";
    }
    return pd_path_join(home, ".cache/paddock");
}

static pd_status open_host(const char *tenant, const char *cache, pd_log log,
                           const pd_cancel *cancel, bool for_sweep, pd_host **out, pd_error *err)
{
    PD_AUTO(pd_host) *host = pd_alloc(sizeof *host);
    pthread_mutex_init(&host->lock, NULL);
    host->cache = cache != NULL ? pd_strdup(cache) : pd_host_default_cache();
    host->folder = pd_format("%s/tenants/%s", host->cache, tenant);
    host->tenant = pd_strdup(tenant);
    host->log = log;
    host->bare_log = log;
    host->for_sweep = for_sweep;
    host->wait = (pd_wait){.cancel = cancel};

    PD_AUTO(char) *scratch = pd_path_join(host->folder, "scratch");
    PD_AUTO(char) *claims = pd_path_join(host->folder, "in-use");
    if (pd_folder_make(AT_FDCWD, scratch, 0700, err) != PD_OK ||
        pd_claims_open(claims, &host->claims, err) != PD_OK) {
        pd_error_wrap(err, "cannot use the cache");
        return cache != NULL
                   ? err->status
                   : pd_error_hint(err, "set XDG_CACHE_HOME to a folder that you can write");
    }
    if (!for_sweep) {
        pd_scratch_sweep(scratch, NULL);
    }
    *out = PD_TAKE(host);
    return PD_OK;
}

pd_status pd_host_open(const char *tenant, pd_log log, const pd_cancel *cancel, pd_host **out,
                       pd_error *err)
{
    return open_host(tenant, NULL, log, cancel, false, out, err);
}

static void write_veiled(void *context, pd_log_level level, const char *message)
{
    const pd_host *host = context;
    PD_AUTO(char) *veiled = pd_walled_veil(host->walls, message);
    host->bare_log.write(host->bare_log.context, level, veiled);
}

pd_status pd_host_open_walled(const char *tenant, const char *cache, const pd_walls *walls,
                              pd_log log, const pd_cancel *cancel, pd_host **out, pd_error *err)
{
    PD_TRY(open_host(tenant, cache, log, cancel, false, out, err));
    (*out)->walls = walls;
    if (walls != NULL && log.write != NULL) {
        (*out)->log = (pd_log){write_veiled, *out};
    }
    return PD_OK;
}

pd_status pd_host_open_for_sweep(const char *tenant, const char *cache, pd_log log,
                                 const pd_cancel *cancel, pd_host **out, pd_error *err)
{
    return open_host(tenant, cache, log, cancel, true, out, err);
}

pd_status pd_host_open_inner(const pd_host *outer, pd_host **out, pd_error *err)
{
    enum {
        MAX_DEPTH = 32
    };
    if (outer->depth == MAX_DEPTH) {
        return pd_error_set(err, PD_ERR_LIMIT, "more than %d runs depend on one another",
                            MAX_DEPTH);
    }
    PD_TRY(pd_host_open_walled(outer->tenant, outer->cache, outer->walls, outer->bare_log,
                               outer->wait.cancel, out, err));
    (*out)->depth = outer->depth + 1;
    (*out)->variables = outer->variables;
    pd_host_add_logs(*out, &outer->logs);
    return PD_OK;
}

void pd_host_keep_pins(pd_host *host, pd_pin_keeper keeper)
{
    host->keeper = keeper;
}

void pd_host_set_variables(pd_host *host, pd_variables variables)
{
    host->variables = variables;
}

pd_variables pd_host_variables(const pd_host *host)
{
    return host->variables;
}

void pd_host_free(pd_host *host)
{
    if (host == NULL) {
        return;
    }
    pd_host_free_pins(host);
    pthread_mutex_destroy(&host->lock);
    pd_claims_free(host->claims);
    pd_strings_cleanup(&host->logs);
    free(host->cache);
    free(host->folder);
    free(host->tenant);
    free(host);
}

const char *pd_host_cache(const pd_host *host)
{
    return host->cache;
}

const char *pd_host_tenant(const pd_host *host)
{
    return host->tenant;
}

const char *pd_host_folder(const pd_host *host)
{
    return host->folder;
}

const pd_walls *pd_host_walls(const pd_host *host)
{
    return host->walls;
}

pd_log pd_host_log(const pd_host *host)
{
    return host->log;
}

pd_wait pd_host_wait(const pd_host *host)
{
    return host->wait;
}

const pd_claims *pd_host_claims(const pd_host *host)
{
    return host->claims;
}

void pd_host_add_logs(pd_host *host, const pd_strings *paths)
{
    pd_strings_add_all(&host->logs, pd_strings_argv(paths));
    pd_strings_sort_unique(&host->logs);
}

const pd_strings *pd_host_logs(const pd_host *host)
{
    return &host->logs;
}

pd_status pd_host_scratch(const pd_host *host, pd_scratch **out, pd_error *err)
{
    PD_AUTO(char) *parent = pd_path_join(host->folder, "scratch");
    return pd_scratch_new(parent, out, err);
}
