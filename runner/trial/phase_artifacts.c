/* Copying artifacts out of the agent's sandbox. One that cannot be had is a warning: it says
 * nothing about the score. */
#include "runner/trial/phases.h"

#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "sandbox/files.h"

#define MAX_BYTES ((uint64_t)8 * PD_GIB)

/* An artifact keeps its path: from the work directory if it is in there, else from the root. */
static char *destination(const pd_trial *trial, const char *path)
{
    const char *inside = pd_path_beneath(trial->sandbox->workdir, path);
    PD_AUTO(char) *joined =
        pd_format("%s/artifacts/%s", trial->result->folder, inside != NULL ? inside : path + 1);
    return pd_strndup(joined, strlen(joined) - (pd_ends_with(joined, "/") ? 1 : 0));
}

/* An earlier artifact may have brought a link, which nothing later may be written through. */
static pd_status make_way(const pd_trial *trial, char *to, bool is_folder, pd_error *err)
{
    char *end = to + strlen(trial->result->folder);
    while (*end != '\0') {
        end = strchrnul(end + 1, '/');
        char kept = *end;
        *end = '\0';
        struct stat info;
        bool exists = lstat(to, &info) == 0;
        bool wants_folder = kept == '/' || is_folder;
        if (exists && (!wants_folder || !S_ISDIR(info.st_mode))) {
            return pd_error_set(err, PD_ERR_INVALID, "another artifact is already at %s", to);
        }
        if (!exists && wants_folder) {
            PD_TRY(pd_folder_make(AT_FDCWD, to, 0777, err));
        }
        *end = kept;
    }
    return PD_OK;
}

static pd_status copy_out(pd_trial *trial, const char *written, uint64_t *budget_bytes,
                          pd_error *err)
{
    PD_AUTO(char) *joined = pd_path_join(trial->sandbox->workdir, written);
    PD_AUTO(char) *path = pd_path_normalize(joined);
    mode_t mode = 0;
    PD_TRY(pd_sandbox_probe(trial->sandbox, path, &mode, err));
    if (mode == 0) {
        return pd_error_set(err, PD_ERR_NOT_FOUND, "the sandbox has nothing there");
    }
    PD_AUTO(char) *to = destination(trial, path);
    PD_TRY(make_way(trial, to, S_ISDIR(mode), err));
    return S_ISDIR(mode)
               ? pd_sandbox_get_tree(trial->sandbox, path, &(pd_filter){0}, to, budget_bytes, err)
               : pd_sandbox_get_file(trial->sandbox, path, to, budget_bytes, err);
}

pd_status pd_phase_artifacts(pd_trial *trial, pd_error *err)
{
    uint64_t budget_bytes = MAX_BYTES;
    for (size_t i = 0; i < trial->task->artifacts.count; i++) {
        const char *path = trial->task->artifacts.items[i];
        uint64_t before_bytes = budget_bytes;
        pd_status status = copy_out(trial, path, &budget_bytes, err);
        /* A disk may falter. But this is no error of the trial's, since an agent can feign it. */
        if (status == PD_ERR_IO && err->os_error == EIO) {
            budget_bytes = before_bytes;
            status = copy_out(trial, path, &budget_bytes, err);
        }
        if (status == PD_ERR_SANDBOX || status == PD_ERR_NO_SPACE || status == PD_ERR_CANCELLED) {
            return pd_error_wrap(err, "artifact %s", path);
        }
        if (status != PD_OK) {
            pd_trial_warn(trial, "artifact %s: %s", path, err->message);
        }
    }
    return PD_OK;
}
