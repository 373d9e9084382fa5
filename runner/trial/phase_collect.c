/* Collecting the agent's tree, and writing its patches. Only the guest still runs: all else is
 * dead, or paused for a live test. */
#include "runner/trial/phases.h"

#include <string.h>

#include "base/path.h"
#include "runner/trial/mask.h"
#include "runner/trial/whole.h"
#include "sandbox/diff/report.h"
#include "sandbox/files.h"

/* A patch is never masked, or it would not apply. The mask only watches it go by. */
typedef struct patch_file {
    pd_new_file file;
    pd_buffer pending;
    pd_mask watcher;
} patch_file;

static void patch_file_cleanup(patch_file *patch)
{
    pd_new_file_cleanup(&patch->file);
    pd_buffer_cleanup(&patch->pending);
    pd_mask_cleanup(&patch->watcher);
}

static pd_status write_pending(patch_file *patch, pd_error *err)
{
    if (pd_write_all(patch->file.fd, patch->pending.data, patch->pending.length, err) != PD_OK) {
        return pd_error_wrap(err, "%s", patch->file.path);
    }
    PD_TRY(pd_sink_write(pd_mask_sink(&patch->watcher), patch->pending.data, patch->pending.length,
                         err));
    pd_buffer_truncate(&patch->pending, 0);
    return PD_OK;
}

static pd_status write_patch(void *context, const void *data, size_t length, pd_error *err)
{
    patch_file *patch = context;
    for (size_t done = 0; done < length; done += PD_CHUNK_BYTES) {
        size_t part = PD_MIN(length - done, PD_CHUNK_BYTES);
        PD_TRY(pd_buffer_add(&patch->pending, (const char *)data + done, part, err));
        if (patch->pending.length >= PD_CHUNK_BYTES) {
            PD_TRY(write_pending(patch, err));
        }
    }
    return PD_OK;
}

static pd_status open_patch(const pd_trial *trial, const char *name, patch_file *patch,
                            pd_error *err)
{
    PD_AUTO(char) *path = pd_path_join(trial->result->folder, name);
    PD_AUTO(char) *folder = pd_path_parent(path);
    patch->watcher.secrets = &trial->secrets;
    PD_TRY(pd_folder_make(AT_FDCWD, folder, 0777, err));
    return pd_new_file_open(&patch->file, AT_FDCWD, path, 0666, err);
}

static pd_status write_report(const pd_trial *trial, const char *name, const pd_delta *delta,
                              pd_error *err)
{
    PD_AUTO(char) *path = pd_path_join(trial->result->folder, name);
    PD_AUTO(pd_new_file) file = PD_NEW_FILE;
    PD_TRY(pd_new_file_open(&file, AT_FDCWD, path, 0666, err));
    if (pd_delta_report(delta, pd_fd_sink(&file.fd), err) != PD_OK) {
        return pd_error_wrap(err, "%s", path);
    }
    return pd_new_file_commit(&file, false, err);
}

static pd_status close_patch(pd_trial *trial, const char *name, const char *report_name,
                             patch_file *patch, const pd_delta *delta, pd_error *err)
{
    PD_TRY(write_pending(patch, err));
    PD_TRY(pd_mask_finish(&patch->watcher, err));
    PD_TRY(pd_new_file_commit(&patch->file, false, err));
    if (patch->watcher.found) {
        pd_trial_warn(trial, "%s holds the value of a secret", name);
    }
    if (!pd_delta_is_complete(delta)) {
        pd_trial_warn(trial, "%s leaves out some changes, which %s lists", name, report_name);
    }
    return write_report(trial, report_name, delta, err);
}

static pd_status diff_baseline(pd_trial *trial, const pd_diff_target *target, pd_error *err)
{
    PD_AUTO(patch_file) patch = {.file = PD_NEW_FILE};
    PD_TRY(open_patch(trial, "diff.patch", &patch, err));
    PD_TRY(
        pd_delta_take(trial->baseline, target, (pd_sink){write_patch, &patch}, &trial->delta, err));
    PD_TRY(close_patch(trial, "diff.patch", "changes.json", &patch, &trial->delta, err));
    trial->result->diff = pd_result_describe_diff(&trial->delta);
    return PD_OK;
}

static pd_status diff_reference(pd_trial *trial, size_t index, const pd_diff_target *target,
                                pd_error *err)
{
    const char *reference = trial->task->diff.references.items[index].name;
    PD_AUTO(char) *stem = pd_path_encode_name(reference);
    PD_AUTO(char) *name = pd_format("references/%s.patch", stem);
    PD_AUTO(char) *report_name = pd_format("references/%s.json", stem);
    PD_AUTO(patch_file) patch = {.file = PD_NEW_FILE};
    PD_AUTO(pd_delta) delta = {0};
    PD_TRY(open_patch(trial, name, &patch, err));
    pd_status status =
        pd_references_diff(trial->spec->references, index, trial->baseline, target, &trial->delta,
                           (pd_sink){write_patch, &patch}, &delta, err);
    if (status == PD_OK) {
        PD_TRY(close_patch(trial, name, report_name, &patch, &delta, err));
    } else if (pd_is_refusal(status)) {
        /* The agent can spoil a reference in its own sandbox, and must not escape its score so. */
        pd_trial_warn(trial, "no patch against the reference %s: %s", reference, err->message);
    } else {
        return pd_error_wrap(err, "reference %s", reference);
    }
    json_object_set_new(trial->result->references, reference,
                        status == PD_OK ? pd_result_describe_diff(&delta) : json_null());
    return PD_OK;
}

/* An agent must not turn its zero into an error, which no mean counts. But it is blamed only on
 * evidence: the baseline could be read, and the agent has since taken the tree past a
 * limit, or put a link to some other place where its work directory was. All of / may have been
 * next to a limit from the start. */
static pd_status weigh_failure(pd_trial *trial, pd_error *err)
{
    pd_error unknown;
    PD_AUTO(char) *now = NULL;
    trial->wrecked = err->status == PD_ERR_LIMIT && !pd_prepared_is_whole(trial->spec->prepared);
    if (err->status != PD_ERR_NO_SPACE &&
        pd_sandbox_resolve(trial->sandbox, "", &now, &unknown) == PD_OK &&
        strcmp(now, trial->real_workdir) != 0) {
        trial->wrecked = true;
        pd_error_wrap(err, "the agent replaced its work directory by a link to %s", now);
    } else if (err->status == PD_ERR_NOT_FOUND) {
        pd_error_hint(err, "if files were deleted from the cache, run again with --rebuild");
    }
    return err->status;
}

static pd_diff_target target_of(const pd_trial *trial, const pd_workdir *workdir,
                                pd_listing *listing)
{
    return (pd_diff_target){workdir, listing, trial->objects, trial->task->diff.max_file_bytes,
                            pd_host_wait(trial->spec->prepared->run->host)};
}

static pd_status diff_whole(pd_trial *trial, const pd_diff_target *target, pd_error *err)
{
    PD_TRY(pd_whole_recall(trial, err));
    return diff_baseline(trial, target, err);
}

static pd_status begin_whole(pd_trial *trial, const pd_diff_target *target, pd_error *err)
{
    PD_TRY(pd_whole_choose(trial, target->listing, err));
    if (trial->originals.count == 0) {
        return diff_whole(trial, target, err);
    }
    PD_TRY(pd_delta_read_ahead(trial->baseline, target, &trial->delta.changes, err));
    trial->collected = *target->listing;
    *target->listing = (pd_listing){0};
    return PD_OK;
}

pd_status pd_trial_finish_diff(pd_trial *trial, pd_error *err)
{
    pd_diff_target target = target_of(trial, NULL, &trial->collected);
    pd_delta_cleanup(&trial->delta);
    return diff_whole(trial, &target, err);
}

static pd_status collect(pd_trial *trial, pd_error *err)
{
    const pd_task_diff *settings = &trial->task->diff;
    pd_workdir workdir = pd_trial_workdir(trial);
    workdir.still = true;
    PD_AUTO(pd_listing) listing = {0};
    if (!trial->has_no_diff &&
        pd_whole_excuse(trial, pd_workdir_list(&workdir, false, &listing, err), err) != PD_OK) {
        return weigh_failure(trial, err);
    }
    if (trial->has_no_diff) {
        pd_strings_cleanup(&trial->originals); /* of a first try */
        return PD_OK;
    }
    pd_listing_inherit(&listing, &trial->baseline->listing,
                       settings->verify ? PD_TRUST_NOTHING : PD_TRUST_STAMPS);

    pd_diff_target target = target_of(trial, &workdir, &listing);
    target.dismiss = settings->references.count == 0 && trial->task->artifacts.count == 0 &&
                     trial->task->test.in != PD_TASK_TEST_LIVE;
    bool is_whole = pd_prepared_is_whole(trial->spec->prepared);
    if ((is_whole ? begin_whole : diff_baseline)(trial, &target, err) != PD_OK) {
        return weigh_failure(trial, err);
    }
    json_decref(trial->result->references);
    trial->result->references = json_object();
    for (size_t i = 0; i < settings->references.count; i++) {
        PD_TRY(diff_reference(trial, i, &target, err));
    }
    return PD_OK;
}

/* Paused processes can still get in the way: they may hold every process id, or have set a timer
 * that wakes them. The agent must not escape its score so. */
pd_status pd_phase_collect(pd_trial *trial, pd_error *err)
{
    pd_status status = collect(trial, err);
    if (status != PD_ERR_IO || trial->task->test.in != PD_TASK_TEST_LIVE || trial->wrecked) {
        return status;
    }
    pd_error first = *err;
    pd_delta_cleanup(&trial->delta);
    json_decref(PD_TAKE(trial->result->diff));
    PD_TRY(pd_sandbox_stop_all(trial->sandbox, err));
    PD_TRY(collect(trial, err));
    pd_trial_warn(trial,
                  "the sandbox's processes were killed before the test, since its files "
                  "could not be collected beside them: %s",
                  first.message);
    return PD_OK;
}
