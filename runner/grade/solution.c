#include "runner/grade/solution.h"

#include "runner/grade/impose.h"
#include "runner/grade/route.h"

static pd_status apply_patch(const pd_patchfile *patch, pd_sandbox *sandbox, pd_error *err)
{
    if (patch->count == 0) {
        return pd_error_set(err, PD_ERR_INVALID, "it is empty");
    }
    PD_AUTO(pd_held_files) files = {0};
    pd_patchfile_needs(patch, &files);
    PD_TRY(pd_held_files_fetch(&files, &files.paths, sandbox, err));
    return pd_impose_patch(patch, &files, sandbox, err);
}

static pd_status copy_over(const pd_parcel *parcel, pd_sandbox *sandbox, pd_error *err)
{
    if (parcel->is_file) {
        pd_error_set(err, PD_ERR_INVALID, "it is a file, where a folder is needed");
        return pd_error_hint(err, "name a folder that is laid out as workdir is");
    }
    if (parcel->leaves.count == 0) {
        return pd_error_set(err, PD_ERR_INVALID, "it holds no file");
    }
    return pd_parcel_put(parcel, sandbox, "", NULL, err);
}

pd_status pd_solution_apply(const pd_kit *kit, pd_sandbox *sandbox, pd_error *err)
{
    if (kit->no_solution.status != PD_OK) {
        *err = kit->no_solution;
        return err->status;
    }
    if (kit->solution_patch != NULL) {
        pd_status status = apply_patch(kit->solution_patch, sandbox, err);
        return status == PD_OK ? PD_OK : pd_error_wrap(err, "solution.patch");
    }
    if (kit->task->solution.from.count > 0) {
        pd_status status = copy_over(&kit->solution, sandbox, err);
        return status == PD_OK ? PD_OK : pd_error_wrap(err, "solution.from");
    }
    return pd_error_set(err, PD_ERR_INVALID, "the oracle has nothing to do: %s has no `solution`",
                        kit->task->path);
}

pd_status pd_solution_lay_files(const pd_kit *kit, pd_sandbox *sandbox, pd_error *err)
{
    if (kit->no_solution.status != PD_OK) {
        *err = kit->no_solution;
        return err->status;
    }
    const pd_task_copies *copies = &kit->task->solution.files;
    for (size_t i = 0; i < copies->count; i++) {
        const pd_task_copy *copy = &copies->items[i];
        PD_AUTO(char) *path = pd_route_absolute(sandbox, copy->to);
        if (pd_parcel_put(&kit->solution_files[i], sandbox, path, copy->owner, err) != PD_OK) {
            return pd_error_wrap(err, "solution.files, to %s", copy->to);
        }
    }
    return PD_OK;
}
