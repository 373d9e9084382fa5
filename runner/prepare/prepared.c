#include "runner/prepare/prepared.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/thread.h"
#include "runner/network/proxy.h"
#include "runner/prepare/monty.h"
#include "runner/prepare/recipe.h"
#include "runner/store/stored_task.h"
#include "sandbox/hostos/layer.h"

static const char listing_file[] = "listing";
static const char tree_file[] = "tree";

pd_prepared *pd_prepared_new(pd_run_context *run, const pd_task *task)
{
    pd_prepared *prepared = pd_alloc(sizeof *prepared);
    *prepared =
        (pd_prepared){.run = run, .task = task, .rebuild = run->rebuild, .entry = PD_CACHE_ENTRY};
    prepared->as_started = pd_alloc(sizeof *prepared->as_started);
    return prepared;
}

static void listing_free(pd_listing *listing)
{
    if (listing != NULL) {
        pd_listing_cleanup(listing);
        free(listing);
    }
}

void pd_prepared_free(pd_prepared *prepared)
{
    if (prepared != NULL) {
        if (prepared->has_remover) {
            pthread_join(prepared->remover, NULL);
        }
        listing_free(*prepared->as_started);
        free((void *)prepared->as_started);
        pd_layer_free(prepared->exported);
        pd_listing_cleanup(&prepared->listing);
        pd_cache_entry_cleanup(&prepared->entry);
        pd_scratch_free(prepared->scratch);
        json_decref(prepared->contents);
        free(prepared->workdir);
        free(prepared);
    }
}

const char *pd_prepared_folder(const pd_prepared *prepared)
{
    if (prepared->entry.folder != NULL) {
        return prepared->entry.folder;
    }
    return prepared->scratch != NULL ? prepared->scratch->path : NULL;
}

bool pd_prepared_is_whole(const pd_prepared *prepared)
{
    return strcmp(prepared->workdir, "/") == 0;
}

pd_limits pd_task_limits(const pd_task *task)
{
    const pd_task_sandbox *asked = &task->sandbox;
    return (pd_limits){asked->memory_bytes, asked->cpus, asked->pids, asked->disk_bytes};
}

/* A network is slow to set up. But on a cluster it is the lack of one that takes work, and a task
 * that is open throughout runs where that cannot be had. */
pd_task_network pd_task_idle_network(const pd_task *task)
{
    return pd_task_is_on_cluster(task) ? pd_network_of(task, PD_NETWORK_AGENT)
                                       : PD_TASK_NETWORK_NONE;
}

/* It is only a backstop, and so generous: an agent's clock may stand still while its model is away,
 * and each command of setup has an hour. */
static int64_t lifetime_of(const pd_task *task)
{
    const int64_t hour_ms = (int64_t)60 * 60 * 1000;
    return 2 * task->timeout_ms + task->test.timeout_ms +
           (3 + (int64_t)task->setup.count) * hour_ms;
}

pd_image_source pd_task_image_source(const pd_task *task)
{
    return (pd_image_source){task->image.name,
                             task->image.build,
                             task->image.dockerfile,
                             .limits = pd_task_limits(task),
                             .network =
                                 pd_network_of(task, PD_NETWORK_AGENT) == PD_TASK_NETWORK_OPEN,
                             .lifetime_ms = lifetime_of(task)};
}

bool pd_task_has_bad_cluster(const pd_task *task, pd_status opening)
{
    return pd_task_is_on_cluster(task) &&
           (opening == PD_ERR_INVALID || opening == PD_ERR_UNSUPPORTED);
}

pd_status pd_engine_check(pd_engine *engine, const pd_image_source *like, pd_wait wait,
                          pd_error *err)
{
    const pd_backend *backend = engine->backend;
    PD_TRY(backend->check_limits(engine, &like->limits, err));
    return backend->check_sandbox != NULL ? backend->check_sandbox(engine, like, wait, err) : PD_OK;
}

pd_status pd_prepared_start(const pd_prepared *prepared, pd_task_network network, pd_sandbox **out,
                            pd_error *err)
{
    return pd_prepared_start_with(prepared, network, NULL, out, err);
}

pd_status pd_prepared_start_with(const pd_prepared *prepared, pd_task_network network,
                                 const char *shelf, pd_sandbox **out, pd_error *err)
{
    const pd_task *task = prepared->task;
    if (prepared->engine->backend == &pd_monty_backend && prepared->entry.saved != NULL) {
        return pd_prepared_start_monty(prepared, out, err);
    }
    pd_sandbox_spec spec = {
        .host = prepared->run->host,
        .engine = prepared->engine,
        .instance = {.image = prepared->image,
                     .saved = prepared->entry.saved,
                     .savable = prepared->entry.saved == NULL,
                     .network = network == PD_TASK_NETWORK_OPEN,
                     .limits = pd_task_limits(task),
                     .label = task->id,
                     .shelf = shelf,
                     .lifetime_ms = lifetime_of(task)},
        .user = task->sandbox.user,
        .workdir = prepared->workdir,
        .home = prepared->entry.home,
        .env = pd_strings_argv(&task->sandbox.env),
    };
    if (prepared->engine->backend->is_cluster) {
        return pd_sandbox_start(&spec, out, err);
    }
    /* Those who hold it can be cancelled, so this wait ends too. */
    (void)TEMP_FAILURE_RETRY(sem_wait(&prepared->run->starts));
    pd_status status = pd_wait_check(pd_host_wait(spec.host), err);
    if (status == PD_OK) {
        status = pd_sandbox_start(&spec, out, err);
    }
    sem_post(&prepared->run->starts);
    return status;
}

const pd_listing *pd_prepared_as_started(const pd_prepared *prepared)
{
    return *prepared->as_started;
}

void pd_prepared_note_start(const pd_prepared *prepared, const pd_listing *listing)
{
    if (prepared->engine->backend->find_written == NULL || *prepared->as_started != NULL) {
        return;
    }
    pd_listing *copy = pd_alloc(sizeof *copy);
    pd_listing *none = NULL;
    pd_listing_copy(listing, copy);
    if (!atomic_compare_exchange_strong(prepared->as_started, &none, copy)) {
        listing_free(copy);
    }
}

static void *remove_sandbox(void *sandbox)
{
    pd_sandbox_destroy(sandbox);
    return NULL;
}

/* An engine takes long to delete all that was copied in, and the first trial need not wait for
 * that. But a server's grant and a cluster's quota count every sandbox. */
void pd_prepared_retire(pd_prepared *prepared, pd_sandbox *sandbox)
{
    pd_error no_thread;
    bool is_counted =
        pd_host_walls(prepared->run->host) != NULL || prepared->engine->backend->is_cluster;
    prepared->has_remover = !is_counted && pd_thread_start(&prepared->remover, remove_sandbox,
                                                           sandbox, &no_thread) == PD_OK;
    if (!prepared->has_remover) {
        pd_sandbox_destroy(sandbox);
    }
}

pd_status pd_prepared_become_agent(const pd_prepared *prepared, pd_sandbox *sandbox, pd_error *err)
{
    const char *user = prepared->task->sandbox.agent_user;
    if (user != NULL && pd_sandbox_become(sandbox, prepared->image, user, err) != PD_OK) {
        return pd_error_wrap(err, "sandbox.agent_user");
    }
    return PD_OK;
}

static pd_status find_image(pd_prepared *prepared, pd_transcript *log, pd_error *err)
{
    const pd_task *task = prepared->task;
    pd_host *host = prepared->run->host;
    PD_AUTO(pd_task_row) row = {0};
    if (task->image.build != NULL && prepared->run->output != NULL) {
        PD_TRY(pd_store_task(pd_output_store(prepared->run->output), task->id, &row, err));
    }
    pd_image_source source = pd_task_image_source(task);
    source.rebuild = prepared->run->rebuild;
    source.build_log = pd_transcript_sink(log);
    source.first_build = pd_task_row_first_build(&row);
    PD_TRY(pd_host_engine(host, pd_task_command_backend(task), &prepared->engine, err));
    PD_TRY(pd_host_image(host, prepared->engine, &source, &prepared->image, err));

    prepared->workdir = pd_task_workdir_in(task, prepared->image->workdir);
    const char *odd = pd_prepared_is_whole(prepared) ? pd_task_at_odds_with_root(task) : NULL;
    if (odd != NULL) {
        pd_error_set(err, PD_ERR_INVALID,
                     "the image's work directory is /, which does not go with %s", odd);
        return pd_error_hint(err, "set workdir to a folder, such as /repo");
    }
    for (size_t i = 0; i < task->sandbox.mounts.count; i++) {
        if (strcmp(task->sandbox.mounts.items[i].to, prepared->workdir) == 0) {
            return pd_error_set(err, PD_ERR_INVALID,
                                "sandbox.mounts, to %s: that is the image's work directory; move "
                                "the mount, or set workdir",
                                prepared->workdir);
        }
    }
    return PD_OK;
}

static bool load_tree(pd_prepared *prepared)
{
    pd_error damaged;
    pd_oid id;
    PD_AUTO(pd_buffer) text = {.max_bytes = sizeof prepared->tree};
    if (pd_file_read(prepared->entry.fd, tree_file, &text, &damaged) != PD_OK ||
        !pd_oid_parse(pd_buffer_text(&text), &id)) {
        return false;
    }
    prepared->tree = pd_oid_format(id);
    return true;
}

static pd_status take_cached(pd_prepared *prepared, int key_fd, pd_error *err)
{
    PD_TRY(pd_cache_find(prepared->run->host, key_fd, &prepared->entry, err));
    pd_error damaged;
    prepared->was_cached =
        prepared->entry.folder != NULL &&
        pd_objects_look_whole(prepared->entry.fd, PD_OBJECTS_FOLDER) &&
        pd_listing_load(prepared->entry.fd, listing_file, &prepared->listing, &damaged) == PD_OK &&
        load_tree(prepared) &&
        (!pd_task_is_in_monty(prepared->task) ||
         pd_prepared_load_export(prepared, &damaged) == PD_OK);
    if (!prepared->was_cached) {
        pd_listing_cleanup(&prepared->listing);
        pd_cache_entry_cleanup(&prepared->entry);
    }
    return PD_OK;
}

static pd_status make(pd_prepared *prepared, pd_recipe *recipe, pd_transcript *log, int key_fd,
                      pd_error *err)
{
    pd_host *host = prepared->run->host;
    pd_log_printf(pd_host_log(host), PD_LOG_PROGRESS, "%s: preparing", prepared->task->id);
    PD_TRY(pd_recipe_follow(recipe, log, err));
    if (!pd_recipe_kept_its_key(recipe)) {
        prepared->key = (pd_hash){0};
        key_fd = -1;
    }
    pd_span tree = {prepared->tree.hex, strlen(prepared->tree.hex)};
    if (pd_transcript_finish(log, err) != PD_OK ||
        pd_file_replace(prepared->scratch->fd, tree_file, tree, false, err) != PD_OK ||
        pd_listing_save(&prepared->listing, prepared->scratch->fd, listing_file, err) != PD_OK ||
        pd_cache_publish(host, key_fd, prepared->scratch, &prepared->entry, err) != PD_OK) {
        pd_error leaked;
        (void)prepared->engine->backend->forget(prepared->engine, prepared->entry.saved,
                                                pd_wait_within((pd_wait){0}, 60000), &leaked);
        return err->status;
    }
    pd_cache_trim(host, prepared->run->cache_max_bytes);
    return pd_task_is_in_monty(prepared->task) ? pd_prepared_load_export(prepared, err) : PD_OK;
}

static pd_status take_known(pd_prepared *prepared, const pd_hash *key, pd_error *err)
{
    PD_AUTO(pd_fd) key_fd = -1;
    prepared->key = *key;
    PD_TRY(pd_cache_lock(prepared->run->host, key, &key_fd, err));
    return take_cached(prepared, key_fd, err);
}

pd_prepared *pd_prepared_find(const pd_prepared *sibling, const pd_hash *key)
{
    PD_AUTO(pd_prepared) *prepared = pd_prepared_new(sibling->run, sibling->task);
    prepared->engine = sibling->engine;
    prepared->image = sibling->image;
    prepared->workdir = pd_strdup(sibling->workdir);
    pd_error absent;
    bool found =
        key->hex[0] != '\0' && take_known(prepared, key, &absent) == PD_OK && prepared->was_cached;
    return found ? PD_TAKE(prepared) : NULL;
}

pd_status pd_prepared_open(pd_prepared *prepared, pd_error *err)
{
    return pd_prepared_reopen(prepared, &(pd_hash){0}, err);
}

pd_status pd_prepared_reopen(pd_prepared *prepared, const pd_hash *key, pd_error *err)
{
    pd_host *host = prepared->run->host;
    PD_AUTO(pd_transcript) *log = NULL;
    PD_TRY(pd_host_scratch(host, &prepared->scratch, err));
    PD_TRY(pd_transcript_open(prepared->scratch->path, PD_SETUP_LOG,
                              &prepared->task->sandbox.secrets, &log, err));
    PD_TRY(find_image(prepared, log, err));
    if (key->hex[0] != '\0' && !prepared->rebuild) {
        PD_TRY(take_known(prepared, key, err));
    }
    if (prepared->was_cached) {
        return PD_OK;
    }

    PD_AUTO(pd_recipe) recipe = {.prepared = prepared};
    PD_AUTO(pd_fd) key_fd = -1;
    PD_TRY(pd_recipe_identify(&recipe, &prepared->key, err));
    prepared->contents = pd_recipe_contents(&recipe);
    PD_TRY(pd_cache_lock(host, &prepared->key, &key_fd, err));
    if (!prepared->rebuild) {
        PD_TRY(take_cached(prepared, key_fd, err));
    }
    return prepared->was_cached ? PD_OK : make(prepared, &recipe, log, key_fd, err);
}

pd_status pd_prepared_check_tree(const pd_prepared *prepared, const pd_oid_text *tree,
                                 pd_error *err)
{
    if (strcmp(prepared->tree.hex, tree->hex) == 0) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_INVALID,
                 "the agent started from the tree %.12s, and the task now prepares %.12s",
                 tree->hex, prepared->tree.hex);
    return pd_error_hint(err, "its repository or files have changed, or its setup writes other "
                              "bytes each time and the cache has lost the first");
}

/* A full disk takes many shapes on its way through an engine or a helper program, so any fault of
 * the machine on one counts. Under sandbox.disk, or on one node of a cluster, a sandbox may run out
 * although the host has not. */
bool pd_prepared_met_full_disk(const pd_prepared *prepared, pd_error *failure)
{
    if (failure->status == PD_ERR_CANCELLED || pd_is_refusal(failure->status)) {
        return false;
    }
    bool says_so = failure->status == PD_ERR_NO_SPACE ||
                   strcasestr(failure->message, "no space left on device") != NULL;
    bool is_full = (says_so && prepared->task->sandbox.disk_bytes == 0 &&
                    !pd_task_is_on_cluster(prepared->task)) ||
                   pd_disk_is_full(pd_host_folder(prepared->run->host)) ||
                   pd_disk_is_full(pd_output_folder(prepared->run->output));
    failure->status = is_full ? PD_ERR_NO_SPACE : failure->status;
    return is_full;
}
