/* The agent's sandbox, its `start` commands, and the baseline: the work directory as the agent will
 * find it. */
#include "runner/trial/phases.h"

#include <string.h>

#include "runner/grade/solution.h"
#include "runner/prepare/shelves.h"
#include "runner/trial/transcript.h"
#include "runner/trial/whole.h"
#include "sandbox/files.h"

#define START_TIMEOUT_MS ((int64_t)10 * 60 * 1000)
#define STARTUP_MAX_BYTES (64 * PD_KIB) /* well within what a variable can hold */

static void set_words(pd_strings *env, const char *name, const pd_strings *words, size_t first)
{
    PD_AUTO(pd_strings) quoted = {0};
    for (size_t i = first; i < words->count; i++) {
        pd_strings_adopt(&quoted, pd_shell_word(words->items[i]));
    }
    PD_AUTO(char) *line = pd_strings_join(&quoted, " ");
    if (strlen(line) <= STARTUP_MAX_BYTES) {
        pd_env_set(env, name, line);
    }
}

/* Paddock runs neither, but a task may want to. A check is NONE, or CMD or CMD-SHELL and more. */
static void tell_startup(const json_t *startup, pd_strings *env)
{
    PD_AUTO(pd_strings) entrypoint = {0};
    PD_AUTO(pd_strings) check = {0};
    pd_json_get_texts(startup, "entrypoint", &entrypoint);
    pd_json_get_texts(json_object_get(startup, "healthcheck"), "test", &check);
    if (check.count > 1 && strcmp(check.items[0], "CMD-SHELL") == 0) {
        PD_AUTO(pd_strings) written = check;
        check = (pd_strings){0};
        pd_strings_add_all(&check,
                           (const char *[]){"CMD", "/bin/sh", "-c", written.items[1], NULL});
    }
    set_words(env, "PADDOCK_IMAGE_ENTRYPOINT", &entrypoint, 0);
    set_words(env, "PADDOCK_IMAGE_HEALTHCHECK", &check, 1);
}

pd_status pd_start_run(const pd_prepared *prepared, pd_sandbox *sandbox, pd_transcript *log,
                       pd_error *err)
{
    PD_AUTO(pd_strings) env = {0};
    if (prepared->image->startup != NULL) {
        tell_startup(prepared->image->startup, &env);
    }
    pd_request request = {.timeout_ms = START_TIMEOUT_MS, .env = pd_strings_argv(&env)};
    return pd_transcript_run(log, sandbox, "start", &prepared->task->start, request, err);
}

pd_status pd_trial_run_start(pd_trial *trial, const char *log_name, pd_error *err)
{
    PD_AUTO(pd_transcript) *log = NULL;
    PD_TRY(pd_transcript_open(trial->result->folder, log_name, &trial->secrets, &log, err));
    if (pd_start_run(trial->spec->prepared, trial->sandbox, log, err) != PD_OK) {
        return pd_proxy_explain(trial->proxy, err);
    }
    return pd_transcript_finish(log, err);
}

/* A daemon may hold a file that it has written mapped in memory, and further writes through the
 * mapping need not move the stamp. So whatever `start` has touched is read again after the agent.
 */
static void distrust_touched(pd_listing *listing, const pd_listing *before)
{
    for (size_t i = 0; i < listing->count; i++) {
        pd_file *file = &listing->files[i];
        const pd_file *was = pd_listing_find(before, file->path);
        file->unstamped |= was == NULL || !pd_stamp_equal(&was->stamp, &file->stamp);
    }
}

pd_workdir pd_trial_workdir(const pd_trial *trial)
{
    const pd_listing *earlier = pd_prepared_as_started(trial->spec->prepared);
    return (pd_workdir){trial->sandbox, trial->sandbox->workdir,
                        .earlier = trial->task->diff.verify ? NULL : earlier};
}

static pd_status list_baseline(pd_trial *trial, pd_error *err)
{
    pd_workdir workdir = pd_trial_workdir(trial);
    pd_listing *listing = &trial->baseline->listing;
    if (!trial->has_no_diff) {
        PD_TRY(pd_whole_excuse(trial, pd_workdir_list(&workdir, true, listing, err), err));
    }
    if (trial->has_no_diff) {
        pd_listing_cleanup(listing);
    }
    return PD_OK;
}

pd_status pd_phase_sandbox(pd_trial *trial, pd_error *err)
{
    const pd_task *task = trial->task;
    const pd_prepared *prepared = trial->spec->prepared;
    PD_TRY(pd_trial_start_sandbox(trial, PD_NETWORK_AGENT, err));
    trial->baseline = pd_basis_new(pd_strings_argv(&task->diff.ignore));
    if (pd_trial_is_in_monty(trial) && !task->diff.verify) {
        pd_listing_copy(&prepared->listing, &trial->baseline->listing);
        return PD_OK;
    }

    /* Ids come from the cache. Stamps cannot: saving a state changes inodes and ctimes. */
    PD_TRY(list_baseline(trial, err));
    pd_prepared_note_start(prepared, &trial->baseline->listing);
    pd_listing_inherit(&trial->baseline->listing, &prepared->listing,
                       task->diff.verify ? PD_TRUST_NOTHING : PD_TRUST_SHAPES);
    return PD_OK;
}

static bool has_solution_files(const pd_trial *trial)
{
    return trial->spec->agent->kind == PD_AGENT_ORACLE && trial->task->solution.files.count > 0;
}

/* Only what the agent does after this is its work. */
static pd_status furnish(pd_trial *trial, pd_error *err)
{
    const pd_task *task = trial->task;
    PD_TRY(pd_shelf_link(trial->spec->prepared, &trial->spec->agent->bundle, trial->sandbox, err));
    if (task->start.count > 0) {
        PD_TRY(pd_trial_run_start(trial, PD_SETUP_LOG, err));
    }
    PD_TRY(pd_prepared_become_agent(trial->spec->prepared, trial->sandbox, err));
    return has_solution_files(trial) ? pd_solution_lay_files(trial->spec->kit, trial->sandbox, err)
                                     : PD_OK;
}

static bool may_furnish_workdir(const pd_trial *trial)
{
    const pd_task *task = trial->task;
    return task->start.count > 0 || task->sandbox.agent_user != NULL || has_solution_files(trial) ||
           (pd_prepared_is_whole(trial->spec->prepared) && trial->spec->agent->bundle.to != NULL);
}

pd_status pd_phase_start(pd_trial *trial, pd_error *err)
{
    pd_workdir workdir = pd_trial_workdir(trial);
    pd_listing *listing = &trial->baseline->listing;
    const pd_listing *untouched = listing;
    PD_AUTO(pd_listing) fresh = {0};
    PD_TRY(furnish(trial, err));
    if (may_furnish_workdir(trial)) {
        fresh = *listing;
        *listing = (pd_listing){0};
        untouched = &fresh;
        PD_TRY(list_baseline(trial, err));
        pd_listing_inherit(listing, &fresh, PD_TRUST_STAMPS);
        distrust_touched(listing, &fresh);
    }
    if (pd_prepared_is_whole(trial->spec->prepared)) {
        pd_whole_defer(listing, untouched);
    }
    PD_TRY(pd_sandbox_resolve(trial->sandbox, "", &trial->real_workdir, err));
    return pd_basis_settle(trial->baseline, &workdir, trial->objects, err);
}
