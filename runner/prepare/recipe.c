#include "runner/prepare/recipe.h"

#include <string.h>

#include "base/path.h"
#include "runner/network/setup.h"
#include "runner/prepare/monty.h"
#include "runner/prepare/repository.h"

/* Raise it with any change to what the steps below make, or to how an entry is stored. */
enum {
    RECIPE_VERSION = 5
};
enum {
    SETUP_TIMEOUT_MS = 60 * 60 * 1000,
    SAVE_TIMEOUT_MS = 60 * 60 * 1000
};

void pd_recipe_cleanup(pd_recipe *recipe)
{
    pd_task_source_cleanup(&recipe->repo);
    for (size_t i = 0; recipe->files != NULL && i < recipe->prepared->task->files.count; i++) {
        pd_task_source_cleanup(&recipe->files[i]);
    }
    free(recipe->files);
}

static pd_task_source source_of(const pd_prepared *prepared, const pd_locations *from,
                                const pd_strings *exclude, const pd_strings *include, bool is_repo)
{
    pd_filter filter = {pd_strings_argv(exclude), pd_strings_argv(include), PD_FILTER_COPY};
    return (pd_task_source){prepared->task, prepared->run->host, from, filter, is_repo};
}

static void set_out_sources(pd_recipe *recipe)
{
    const pd_task *task = recipe->prepared->task;
    const pd_task_repo *repo = &task->repo;
    recipe->repo = source_of(recipe->prepared, &repo->from, &repo->exclude, &repo->include, true);
    recipe->files = pd_alloc(task->files.count * sizeof *recipe->files);
    for (size_t i = 0; i < task->files.count; i++) {
        const pd_task_copy *copy = &task->files.items[i];
        recipe->files[i] =
            source_of(recipe->prepared, &copy->from, &copy->exclude, &copy->include, false);
    }
}

json_t *pd_recipe_contents(const pd_recipe *recipe)
{
    json_t *files = json_array();
    for (size_t i = 0; i < recipe->prepared->task->files.count; i++) {
        json_array_append_new(files, json_string(recipe->files[i].content.hex));
    }
    return json_pack("{s:s, s:o}", "repo", recipe->repo.content.hex, "files", files);
}

pd_status pd_recipe_hash_contents(pd_recipe *recipe, json_t **out, pd_error *err)
{
    set_out_sources(recipe);
    PD_TRY(pd_task_source_hash(&recipe->repo, err));
    for (size_t i = 0; i < recipe->prepared->task->files.count; i++) {
        PD_TRY(pd_task_source_hash(&recipe->files[i], err));
    }
    *out = pd_recipe_contents(recipe);
    return PD_OK;
}

static pd_status identify_copies(pd_recipe *recipe, pd_digest *digest, pd_error *err)
{
    const pd_task *task = recipe->prepared->task;
    const pd_task_repo *repo = &task->repo;
    set_out_sources(recipe);
    pd_digest_number(digest, repo->history);
    for (size_t i = 0; i < repo->from.count; i++) {
        /* Used or not, a fallback in the image loses its history. */
        if (repo->from.items[i].kind == PD_LOCATION_SANDBOX) {
            pd_digest_text(digest, repo->from.items[i].pointer);
        }
    }
    if (pd_task_source_identify(&recipe->repo, digest, err) != PD_OK) {
        return pd_error_wrap(err, "repo");
    }
    pd_digest_number(digest, task->files.count);
    for (size_t i = 0; i < task->files.count; i++) {
        const pd_task_copy *copy = &task->files.items[i];
        pd_digest_text(digest, copy->text);
        pd_digest_text(digest, copy->to);
        pd_digest_text(digest, copy->owner);
        if (pd_task_source_identify(&recipe->files[i], digest, err) != PD_OK) {
            return pd_error_wrap(err, "files, to %s", copy->to);
        }
    }
    return PD_OK;
}

/* The key is written in results, so a secret enters it only under a key that stays here. */
static pd_status identify_env(const pd_prepared *prepared, pd_digest *digest, pd_error *err)
{
    const pd_task_sandbox *sandbox = &prepared->task->sandbox;
    PD_AUTO(char) *salt = NULL;
    if (sandbox->secrets.count > 0) {
        PD_TRY(pd_cache_salt(prepared->run->host, &salt, err));
    }
    pd_digest_number(digest, sandbox->env.count);
    for (size_t i = 0; i < sandbox->env.count; i++) {
        const char *entry = sandbox->env.items[i];
        pd_hash hidden = salt != NULL ? pd_hmac(salt, entry) : (pd_hash){0};
        pd_digest_text(digest, salt != NULL ? hidden.hex : entry);
    }
    return PD_OK;
}

pd_status pd_recipe_identify(pd_recipe *recipe, pd_hash *key, pd_error *err)
{
    const pd_prepared *prepared = recipe->prepared;
    const pd_task *task = prepared->task;
    PD_AUTO(pd_digest) *digest = pd_digest_new();
    pd_span guest = pd_guest_program();
    pd_digest_number(digest, RECIPE_VERSION);
    pd_digest_text(digest, PD_VERSION);
    pd_digest_number(digest, guest.length);
    PD_TRY(pd_sink_write(pd_digest_sink(digest), guest.data, guest.length, err));

    pd_digest_text(digest, task->sandbox.backend);
    pd_digest_text(digest, prepared->engine->backend->name);
    pd_digest_text(digest, prepared->image->id);
    pd_digest_text(digest, task->sandbox.user);
    pd_digest_text(digest, prepared->workdir);
    pd_digest_number(digest, pd_task_keeps_owners(task));
    pd_digest_texts(digest, &task->diff.ignore);
    pd_digest_number(digest, task->sandbox.setup_network.kind);
    pd_digest_texts(digest, &task->sandbox.setup_network.hosts);
    pd_digest_number(digest, task->setup.count);
    for (size_t i = 0; i < task->setup.count; i++) {
        pd_digest_texts(digest, &task->setup.items[i]);
    }
    PD_TRY(identify_env(prepared, digest, err));
    PD_TRY(identify_copies(recipe, digest, err));
    *key = pd_digest_finish(digest);
    return PD_OK;
}

static pd_status check_savable(const pd_prepared *prepared, const char *key, const char *written,
                               pd_error *err)
{
    PD_AUTO(char) *joined = pd_path_join(prepared->workdir, written);
    PD_AUTO(char) *path = pd_path_normalize(joined);
    const pd_strings *unsavable = &prepared->image->unsavable;
    bool has_images = prepared->engine->backend->has_images;
    for (size_t i = 0; i < unsavable->count; i++) {
        PD_AUTO(char) *folder = pd_path_normalize(unsavable->items[i]);
        if (pd_path_beneath(folder, path) != NULL) {
            pd_error_set(
                err, PD_ERR_UNSUPPORTED, "%s %s lies in %s, which is %s", key, path, folder,
                has_images ? "a VOLUME of the image, so what is written there would be lost"
                           : "read-only on this back end");
            return pd_error_hint(err, "choose another path, or %s",
                                 has_images ? "drop the VOLUME" : "use an image");
        }
    }
    return PD_OK;
}

static pd_status copy_files(pd_recipe *recipe, pd_sandbox *sandbox, pd_error *err)
{
    const pd_task_copies *files = &recipe->prepared->task->files;
    for (size_t i = 0; i < files->count; i++) {
        const pd_task_copy *copy = &files->items[i];
        pd_span text = {copy->text, copy->text != NULL ? strlen(copy->text) : 0};
        pd_status status = check_savable(recipe->prepared, "the path", copy->to, err);
        if (status == PD_OK) {
            status = pd_task_check_destination(sandbox, copy->to, err);
        }
        if (status == PD_OK) {
            status =
                copy->text != NULL
                    ? pd_sandbox_put_text(sandbox, copy->to, text, 0644, copy->owner, err)
                    : pd_task_source_put(&recipe->files[i], sandbox, copy->to, copy->owner, err);
        }
        if (status != PD_OK) {
            return pd_error_wrap(err, "files, to %s", copy->to);
        }
    }
    return PD_OK;
}

/* `files` go in before the commit, so that `git status` starts clean with them too. */
static pd_status copy_in(pd_recipe *recipe, pd_repository *repository, pd_listing *listing,
                         pd_error *err)
{
    pd_sandbox *sandbox = repository->sandbox;
    const pd_task_copies *files = &recipe->prepared->task->files;
    for (size_t i = 0; i < files->count; i++) {
        if (pd_task_source_look_in_image(&recipe->files[i], sandbox, err) != PD_OK) {
            return pd_error_wrap(err, "files, to %s", files->items[i].to);
        }
    }
    /* The clones of a whole system are its programs' own, and stay as they are. */
    if (pd_prepared_is_whole(recipe->prepared)) {
        return copy_files(recipe, sandbox, err);
    }
    if (pd_task_source_look_in_image(&recipe->repo, sandbox, err) != PD_OK ||
        pd_repository_lay_files(repository, err) != PD_OK) {
        return pd_error_wrap(err, "repo");
    }
    PD_TRY(copy_files(recipe, sandbox, err));
    if (pd_repository_lay_history(repository, listing, err) != PD_OK) {
        return pd_error_wrap(err, "repo");
    }
    return PD_OK;
}

/* What lies in a volume is not saved, so a trial's files there are not the ones that we read. */
static void distrust_volumes(pd_prepared *prepared, const char *real_workdir)
{
    const pd_strings *unsavable = &prepared->image->unsavable;
    for (size_t i = 0; i < unsavable->count && prepared->engine->backend->has_images; i++) {
        PD_AUTO(char) *volume = pd_path_normalize(unsavable->items[i]);
        const char *inside = pd_path_beneath(real_workdir, volume);
        bool has_files = false;
        for (size_t j = 0; inside != NULL && j < prepared->listing.count; j++) {
            pd_file *file = &prepared->listing.files[j];
            if (pd_file_is_leaf(file) && pd_path_beneath(inside, file->path) != NULL) {
                file->has_id = false;
                has_files = true;
            }
        }
        if (has_files) {
            pd_log_printf(pd_host_log(prepared->run->host), PD_LOG_WARNING,
                          "%s: %s is a VOLUME of the image, so trials see the image's files there, "
                          "and not what the repository or setup put in it",
                          prepared->task->id, unsavable->items[i]);
        }
    }
}

static pd_status fill(pd_recipe *recipe, pd_repository *repository, pd_transcript *log,
                      pd_error *err)
{
    pd_sandbox *sandbox = repository->sandbox;
    pd_prepared *prepared = recipe->prepared;
    const pd_task *task = prepared->task;
    PD_AUTO(pd_listing) copied = {0};
    PD_TRY(copy_in(recipe, repository, &copied, err));
    PD_TRY(pd_setup_run(log, sandbox, task, SETUP_TIMEOUT_MS, prepared->scratch->path, err));
    PD_TRY(pd_sandbox_stop_all(sandbox, err));

    pd_workdir workdir = {.sandbox = sandbox, .path = prepared->workdir};
    PD_AUTO(pd_basis) *baseline = pd_basis_new(pd_strings_argv(&task->diff.ignore));
    if (task->setup.count == 0) {
        pd_listing_copy(&copied, &baseline->listing);
    } else if (!pd_prepared_is_whole(prepared)) {
        PD_TRY(pd_workdir_list(&workdir, false, &baseline->listing, err));
        pd_listing_inherit(&baseline->listing, &copied, PD_TRUST_STAMPS);
    }
    PD_TRY(pd_basis_settle(baseline, &workdir, repository->objects, err));
    prepared->tree = pd_oid_format(baseline->tree);
    prepared->listing = baseline->listing;
    baseline->listing = (pd_listing){0};
    PD_AUTO(char) *real_workdir = NULL;
    PD_TRY(pd_sandbox_resolve(sandbox, "", &real_workdir, err));
    distrust_volumes(prepared, real_workdir);
    return pd_task_is_in_monty(task) ? pd_prepared_export(prepared, sandbox, err) : PD_OK;
}

pd_status pd_recipe_follow(pd_recipe *recipe, pd_transcript *log, pd_error *err)
{
    pd_prepared *prepared = recipe->prepared;
    PD_TRY(check_savable(prepared, "workdir", "", err));

    PD_AUTO(char) *folder = pd_path_join(prepared->scratch->path, PD_OBJECTS_FOLDER);
    PD_AUTO(pd_objects) *objects = NULL;
    PD_AUTO(pd_sandbox) *sandbox = NULL;
    PD_TRY(pd_objects_open(folder, NULL, &objects, err));
    PD_AUTO(pd_repository) repository = {&recipe->repo, .unsavable = &prepared->image->unsavable,
                                         .objects = objects};
    if (!pd_prepared_is_whole(prepared)) {
        pd_repository_begin(&repository, prepared->engine);
    }
    const pd_task *task = prepared->task;
    pd_task_network network =
        task->setup.count > 0 ? task->sandbox.setup_network.kind : pd_task_idle_network(task);
    PD_TRY(pd_prepared_start(prepared, network, &sandbox, err));
    repository.sandbox = sandbox;
    pd_status status = fill(recipe, &repository, log, err);
    PD_TRY(pd_sandbox_check_disk(sandbox, err));
    if (status != PD_OK) {
        /* A setup that destroys its own sandbox would do so again. */
        bool own_fault = err->status == PD_ERR_SANDBOX && pd_sandbox_died_from_within(sandbox);
        err->status = own_fault ? PD_ERR_INVALID : err->status;
        return err->status;
    }
    pd_cache_entry *entry = &prepared->entry;
    pd_wait wait = pd_wait_within(pd_host_wait(prepared->run->host), SAVE_TIMEOUT_MS);
    PD_TRY(pd_cache_save(prepared->run->host, sandbox, wait, entry, err));
    entry->backend = pd_strdup(prepared->engine->backend->name);
    entry->home = pd_strdup(sandbox->home);
    pd_prepared_retire(prepared, PD_TAKE(sandbox));
    return PD_OK;
}

bool pd_recipe_kept_its_key(const pd_recipe *recipe)
{
    bool changed = recipe->repo.changed;
    for (size_t i = 0; i < recipe->prepared->task->files.count; i++) {
        changed |= recipe->files[i].changed;
    }
    return !changed;
}
