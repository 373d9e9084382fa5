/* The life of one lease, on its own thread. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "base/thread.h"
#include "runner/lease/parts.h"
#include "runner/network/proxy.h"
#include "runner/tenant/audit.h"

/* A visit that lasts longer than this, once its sandbox has stopped, waits for its client. */
enum {
    LAST_VISIT_MS = 2000
};

static const struct {
    const char *words;
    const char *action; /* for the audit log, if the server has chosen it */
} ends[] = {
    [PD_LEASE_UNUSED] = {"it was given up as it started"},
    [PD_LEASE_DELETED] = {"it was deleted"},
    [PD_LEASE_EXPIRED] = {"its lease has expired", "sandbox.expire"},
    [PD_LEASE_DRAINED] = {"the server is stopping", "sandbox.end"},
    [PD_LEASE_EVICTED] = {"its tenant was removed", "sandbox.end"},
};

void pd_lease_free(pd_lease *lease)
{
    pd_grant_cleanup(&lease->grant);
    pd_task_free(lease->task);
    free(lease->upload);
    pd_tenant_cleanup(&lease->tenant);
    pd_cancel_free(lease->started);
    pd_cancel_free(lease->ending);
    pthread_mutex_destroy(&lease->storage_lock);
    pthread_cond_destroy(&lease->changed);
    free(lease);
}

const pd_walls *pd_lease_walls(const pd_lease *lease)
{
    return lease->walls.is_own && lease->upload == NULL ? NULL : &lease->walls;
}

void pd_lease_end_for(pd_lease *lease, pd_lease_end reason)
{
    if (lease->state < PD_LEASE_ENDING) {
        lease->state = PD_LEASE_ENDING;
        lease->end = reason;
        pd_cancel_fire(lease->ending);
        pthread_cond_signal(&lease->changed);
    }
}

static void cut_out(char *message, const char *folder)
{
    size_t length = folder != NULL ? strlen(folder) : 0;
    for (char *at = message; length > 0 && (at = strstr(at, folder)) != NULL;) {
        size_t cut = length + (at[length] == '/' ? 1 : 0);
        memmove(at, at + cut, strlen(at + cut) + 1);
    }
}

/* So that a message names a file from the root of its copy, and shows no path of the server. */
static void hide_folders(const pd_lease *lease, const pd_scratch *scratch, pd_error *err)
{
    cut_out(err->message, lease->upload);
    cut_out(err->message, scratch != NULL ? scratch->path : NULL);
    cut_out(err->message, lease->snapshots != NULL ? lease->snapshots->path : NULL);
    cut_out(err->message, lease->host != NULL ? pd_host_folder(lease->host) : NULL);
    cut_out(err->message, pd_data_path(lease->leases->data));
}

/* A file of the sandbox, a tar or a git server can cause any error but these. */
static bool is_servers_fault(const pd_lease *lease, const pd_error *err)
{
    if (err->status == PD_ERR_NO_SPACE) {
        return pd_disk_is_full(pd_host_folder(lease->host));
    }
    return err->os_error == EMFILE || err->os_error == ENFILE;
}

pd_status pd_lease_visit_explain(const pd_lease_visit *visit, pd_status status, pd_error *err)
{
    const pd_lease *lease = visit->lease;
    if (status == PD_OK) {
        return PD_OK;
    }
    /* The reason is set before the cancel, and never again. */
    if (pd_cancel_fired(lease->ending)) {
        return pd_error_set(err, PD_ERR_SANDBOX, "the sandbox is gone: %s", ends[lease->end].words);
    }
    if ((status == PD_ERR_IO || status == PD_ERR_NO_SPACE) && !is_servers_fault(lease, err)) {
        err->status = PD_ERR_INVALID;
    }
    hide_folders(lease, visit->scratch, err);
    return err->status;
}

/* Its sandbox outlasts the longest lease. */
#define LEASE_SLACK_MS ((int64_t)60 * 60 * 1000)

static pd_status start(pd_lease *lease, pd_error *err)
{
    const pd_task *task = lease->task;
    pd_data *data = lease->leases->data;
    PD_TRY(pd_lease_note(lease, err));
    PD_TRY(pd_host_open_walled(lease->tenant->id, pd_data_cache(data), pd_lease_walls(lease),
                               lease->leases->log, lease->ending, &lease->host, err));
    PD_TRY(pd_host_scratch(lease->host, &lease->snapshots, err));

    PD_AUTO(char) *label = pd_format("sandbox %s", lease->id);
    pd_sandbox_spec spec = {
        .host = lease->host,
        .instance = {.network = task->sandbox.agent_network.kind == PD_TASK_NETWORK_OPEN,
                     .limits = lease->limits,
                     .label = label,
                     .lifetime_ms = lease->tenant->settings.max_lease_ms + LEASE_SLACK_MS},
        .user = task->sandbox.user,
        .env = pd_strings_argv(&task->sandbox.env)};
    PD_TRY(pd_host_engine(lease->host, task->sandbox.backend, &spec.engine, err));
    PD_TRY(spec.engine->backend->check_limits(spec.engine, &lease->limits, err));
    pd_image_source source = {.name = task->image.name,
                              .build_context = task->image.build,
                              .dockerfile = task->image.dockerfile,
                              .limits = lease->limits,
                              .network = spec.instance.network,
                              .lifetime_ms = spec.instance.lifetime_ms};
    PD_TRY(pd_host_image(lease->host, spec.engine, &source, &lease->image, err));
    lease->walls.root = NULL; /* no later request names a file of the upload */
    spec.instance.image = lease->image;
    PD_AUTO(char) *workdir = pd_task_workdir_in(task, lease->image->workdir);
    spec.workdir = workdir;
    PD_TRY(pd_sandbox_start(&spec, &lease->sandbox, err));
    return pd_proxy_open(lease->sandbox, task, PD_NETWORK_AGENT, &task->sandbox.secrets,
                         &lease->proxy, err);
}

/* With the lock held, as the next two are called. */
static void await_change(pd_lease *lease, int64_t until_ms)
{
    struct timespec until = {until_ms / 1000, until_ms % 1000 * 1000000};
    (void)pthread_cond_clockwait(&lease->changed, &lease->leases->lock, CLOCK_MONOTONIC, &until);
}

static void open_lease(pd_lease *lease)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t now_us = (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
    (void)snprintf(lease->cursor, sizeof lease->cursor, "%016" PRIx64 "%s", now_us, lease->id);
    lease->created_ms = now_us / 1000;
    lease->opened_ms = pd_now_ms();
    lease->expires_ms = lease->opened_ms + lease->lease_ms;
    lease->state = PD_LEASE_OPEN;
}

static void await_end(pd_lease *lease)
{
    while (lease->state == PD_LEASE_OPEN) {
        if (pd_now_ms() >= lease->expires_ms) {
            pd_lease_end_for(lease, PD_LEASE_EXPIRED);
        } else if (lease->leases->draining && lease->visits == 0) {
            pd_lease_end_for(lease, PD_LEASE_DRAINED);
        } else {
            await_change(lease, lease->expires_ms);
        }
    }
}

static void serve(pd_lease *lease)
{
    pd_error *failure = &lease->failure;
    pd_error err;
    if (start(lease, &err) != PD_OK) {
        *failure = err;
        /* A missing image or user is a mistake in the body, and no missing route. */
        failure->status = err.status == PD_ERR_NOT_FOUND ? PD_ERR_INVALID : err.status;
        hide_folders(lease, NULL, failure);
    }
    pthread_mutex_lock(&lease->leases->lock);
    if (lease->state != PD_LEASE_STARTING) {
        pd_error_set(failure, PD_ERR_CANCELLED, "%s", ends[lease->end].words);
    } else if (failure->status != PD_OK) {
        pd_lease_end_for(lease, PD_LEASE_UNUSED);
    } else {
        open_lease(lease);
    }
    pd_cancel_fire(lease->started);
    await_end(lease);
    pthread_mutex_unlock(&lease->leases->lock);
}

static void audit_end(const pd_lease *lease)
{
    pd_error err;
    const char *action = lease->failure.status == PD_OK ? ends[lease->end].action : NULL;
    if (action != NULL &&
        pd_audit_server(lease->leases->data, lease->tenant->id, action, lease->id, &err) != PD_OK) {
        pd_log_printf(lease->leases->log, PD_LOG_WARNING, "audit the end of sandbox %s: %s",
                      lease->id, err.message);
    }
}

/* A client that has stalled keeps memory and files for a while, but not its tenant's share. */
static void await_last_visit(pd_lease *lease)
{
    pd_leases *leases = lease->leases;
    int64_t until_ms = pd_now_ms() + LAST_VISIT_MS;
    pthread_mutex_lock(&leases->lock);
    while (lease->visits > 0 && pd_now_ms() < until_ms) {
        await_change(lease, until_ms);
    }
    if (lease->visits > 0) {
        pthread_mutex_unlock(&leases->lock);
        pd_grant_free(PD_TAKE(lease->grant));
        pthread_mutex_lock(&leases->lock);
        lease->state = PD_LEASE_STOPPED;
        pthread_cond_broadcast(&leases->stopped);
    }
    while (lease->visits > 0) {
        pthread_cond_wait(&lease->changed, &leases->lock);
    }
    pthread_mutex_unlock(&leases->lock);
}

static void retire(pd_lease *lease)
{
    pd_leases *leases = lease->leases;
    pthread_mutex_lock(&leases->lock);
    pd_lease **at = &leases->first;
    while (*at != lease) {
        at = &(*at)->next;
    }
    *at = lease->next;
    bool has_earlier = leases->has_last_thread;
    pthread_t earlier = leases->last_thread;
    leases->has_last_thread = true;
    leases->last_thread = pthread_self();
    pthread_cond_broadcast(&leases->stopped);
    pthread_mutex_unlock(&leases->lock);
    pd_lease_free(lease);
    if (has_earlier) {
        pthread_join(earlier, NULL);
    }
}

static void *keep(void *context)
{
    pd_lease *lease = context;
    serve(lease);
    if (lease->sandbox != NULL) {
        /* Which also ends each command, whose wait is its request's. */
        pd_sandbox_dismiss(lease->sandbox);
    }
    audit_end(lease);
    await_last_visit(lease);
    pd_proxy_free(lease->proxy);
    pd_sandbox_destroy(lease->sandbox);
    pd_scratch_free(lease->snapshots);
    pd_host_free(lease->host);
    pd_lease_forget(lease);
    pd_grant_free(PD_TAKE(lease->grant));
    retire(lease);
    return NULL;
}

pd_status pd_lease_launch(pd_lease *lease, pd_error *err)
{
    pd_leases *leases = lease->leases;
    pthread_t thread;
    pthread_mutex_lock(&leases->lock);
    lease->visits = 1;
    pd_status status = leases->draining
                           ? pd_error_set(err, PD_ERR_CANCELLED, "%s", ends[PD_LEASE_DRAINED].words)
                           : pd_thread_start(&thread, keep, lease, err);
    if (status == PD_OK) {
        lease->next = leases->first;
        leases->first = lease;
    }
    pthread_mutex_unlock(&leases->lock);
    return status;
}
