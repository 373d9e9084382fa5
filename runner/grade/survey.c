#include "runner/grade/survey.h"

#include <string.h>

#include "base/path.h"
#include "runner/grade/impose.h"

void pd_survey_free(pd_survey *survey)
{
    if (survey == NULL) {
        return;
    }
    for (size_t i = 0; i < survey->kit->task->test.files.count; i++) {
        pd_route_cleanup(&survey->files[i]);
    }
    free(survey->files);
    pd_protection_cleanup(&survey->protection);
    pd_route_cleanup(&survey->workdir);
    pd_held_files_cleanup(&survey->patched);
    pd_route_cleanup(&survey->to_result);
    free(survey->result);
    pd_strings_cleanup(&survey->replaced);
    free(survey);
}

static pd_status find_destination(const pd_parcel *parcel, const char *to, pd_sandbox *sandbox,
                                  pd_route *out, pd_error *err)
{
    PD_AUTO(char) *path = pd_route_absolute(sandbox, to);
    if (!parcel->is_file) {
        return pd_route_find(sandbox, path, out, err);
    }
    mode_t mode = 0;
    PD_TRY(pd_sandbox_probe(sandbox, path, &mode, err));
    if (S_ISDIR(mode) || pd_ends_with(to, "/")) {
        pd_error_set(err, PD_ERR_INVALID, "%s is a folder, where a file is needed", path);
        return pd_error_hint(err, "end `to` with the name that the file is to have");
    }
    PD_AUTO(char) *parent = pd_path_parent(path);
    return pd_route_find(sandbox, parent, out, err);
}

static pd_status find_result(pd_survey *survey, const char *written, pd_sandbox *sandbox,
                             pd_error *err)
{
    PD_AUTO(char) *path = pd_route_absolute(sandbox, written);
    PD_AUTO(char) *parent = pd_path_parent(path);
    if (pd_path_beneath(path, sandbox->workdir) != NULL) {
        pd_error_set(err, PD_ERR_INVALID, "%s holds the work directory", path);
        return pd_error_hint(err, "name a path of its own: it is deleted before the test runs");
    }
    PD_TRY(pd_route_find(sandbox, parent, &survey->to_result, err));
    survey->result = pd_path_join(survey->to_result.end, pd_path_name(path));
    return PD_OK;
}

static pd_status find_routes(pd_survey *survey, pd_sandbox *sandbox, pd_error *err)
{
    const pd_task_test *test = &survey->kit->task->test;
    const char *result = test->result.junit != NULL ? test->result.junit : test->result.reward;
    if (survey->is_live || test->files.count > 0 || result != NULL) {
        PD_TRY(pd_route_find(sandbox, sandbox->workdir, &survey->workdir, err));
    }
    for (size_t i = 0; i < test->files.count; i++) {
        const char *to = test->files.items[i].to;
        if (find_destination(&survey->kit->files[i], to, sandbox, &survey->files[i], err) !=
            PD_OK) {
            return pd_error_wrap(err, "test.files, to %s", to);
        }
    }
    if (result != NULL && find_result(survey, result, sandbox, err) != PD_OK) {
        return pd_error_wrap(err, "test.result");
    }
    return PD_OK;
}

pd_status pd_survey_take(const pd_kit *kit, pd_sandbox *sandbox, const pd_basis *baseline,
                         pd_objects *objects, pd_survey **out, pd_error *err)
{
    PD_AUTO(pd_survey) *survey = pd_alloc(sizeof *survey);
    *survey = (pd_survey){kit,
                          baseline != NULL,
                          {kit->task},
                          .files = pd_alloc(kit->task->test.files.count * sizeof(pd_route))};
    PD_TRY(find_routes(survey, sandbox, err));
    if (pd_protection_take(&survey->protection, sandbox, baseline, objects, err) != PD_OK) {
        return pd_error_wrap(err, "test.protect");
    }
    if (kit->test_patch != NULL) {
        pd_patchfile_needs(kit->test_patch, &survey->patched);
        if (pd_held_files_fetch(&survey->patched, &survey->patched.paths, sandbox, err) != PD_OK) {
            return pd_error_wrap(err, "test.patch");
        }
    }
    *out = PD_TAKE(survey);
    return PD_OK;
}

/* Where item `index` of test.files lands. */
static char *destination(const pd_survey *survey, size_t index, const pd_sandbox *sandbox)
{
    PD_AUTO(char) *path = pd_route_absolute(sandbox, survey->kit->task->test.files.items[index].to);
    const char *folder = survey->files[index].end;
    return survey->kit->files[index].is_file ? pd_path_join(folder, pd_path_name(path))
                                             : pd_strdup(folder);
}

static void add_if_in_workdir(const pd_survey *survey, const char *path, pd_strings *paths)
{
    const char *inside = pd_path_beneath(survey->workdir.end, path);
    if (inside != NULL) {
        pd_strings_add(paths, inside);
    }
}

/* The paths of the work directory that are written or deleted for the test. */
static void list_imposed(const pd_survey *survey, const pd_sandbox *sandbox, pd_strings *out)
{
    const pd_kit *kit = survey->kit;
    for (size_t i = 0; i < kit->task->test.files.count; i++) {
        PD_AUTO(char) *root = destination(survey, i, sandbox);
        if (kit->files[i].is_file) {
            add_if_in_workdir(survey, root, out);
            continue;
        }
        for (size_t j = 0; j < kit->files[i].leaves.count; j++) {
            PD_AUTO(char) *path = pd_path_join(root, kit->files[i].leaves.items[j]);
            add_if_in_workdir(survey, path, out);
        }
    }
    if (kit->test_patch != NULL) {
        pd_strings_add_all(out, pd_strings_argv(&kit->test_patch->touched));
    }
    if (survey->result != NULL) {
        add_if_in_workdir(survey, survey->result, out);
    }
    pd_strings_sort(out);
}

static bool collides(const pd_strings *sorted, const char *path)
{
    for (const char *end = path; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        PD_AUTO(char) *above = pd_strndup(path, (size_t)(end - path));
        if (pd_strings_has_sorted(sorted, above)) {
            return true;
        }
    }
    return pd_paths_go_beneath(sorted, path);
}

static void note_replaced(pd_survey *survey, const pd_sandbox *sandbox, const pd_changes *changes)
{
    PD_AUTO(pd_strings) imposed = {0};
    list_imposed(survey, sandbox, &imposed);
    for (size_t i = 0; i < changes->count && imposed.count > 0; i++) {
        const char *paths[] = {changes->items[i].path, changes->items[i].old_path};
        for (size_t j = 0; j < PD_COUNT(paths) && paths[j] != NULL; j++) {
            if (collides(&imposed, paths[j])) {
                pd_strings_add(&survey->replaced, paths[j]);
            }
        }
    }
    pd_strings_sort_unique(&survey->replaced);
}

static pd_status lay_changes(pd_survey *survey, pd_sandbox *sandbox, const pd_changes *changes,
                             pd_objects *objects, pd_error *err)
{
    if (survey->is_live) {
        PD_TRY(pd_route_restore(&survey->workdir, survey->workdir.end, sandbox, err));
        pd_status status = pd_protection_restore(&survey->protection, sandbox, objects, err);
        return status == PD_OK ? PD_OK : pd_error_wrap(err, "test.protect");
    }
    PD_AUTO(pd_delta) allowed = {0};
    pd_protection_filter(&survey->protection, changes, &allowed.changes);
    pd_status status = pd_delta_apply(&allowed, objects, sandbox, err);
    return status == PD_OK ? PD_OK : pd_error_wrap(err, "apply the agent's changes");
}

static pd_status lay_files(const pd_survey *survey, pd_sandbox *sandbox, pd_error *err)
{
    const pd_task_copies *copies = &survey->kit->task->test.files;
    for (size_t i = 0; i < copies->count; i++) {
        PD_AUTO(char) *path = destination(survey, i, sandbox);
        if (pd_route_restore(&survey->files[i], survey->files[i].end, sandbox, err) != PD_OK ||
            pd_parcel_put(&survey->kit->files[i], sandbox, path, copies->items[i].owner, err) !=
                PD_OK) {
            return pd_error_wrap(err, "test.files, to %s", copies->items[i].to);
        }
    }
    return PD_OK;
}

/* Files that the patch changes, and that did not exist before the agent, can only be hidden ones.
 */
static void list_awaited(const pd_survey *survey, pd_strings *out)
{
    const pd_patchfile *patch = survey->kit->test_patch;
    for (size_t i = 0; patch != NULL && i < patch->sources.count; i++) {
        if (pd_held_files_find(&survey->patched, patch->sources.items[i])->mode == 0) {
            pd_strings_add(out, patch->sources.items[i]);
        }
    }
}

/* The result's folder is not made, since the test may expect to make it. But one that is there is
 * left fit to write in. */
static pd_status clear_result(const pd_survey *survey, pd_sandbox *sandbox, pd_error *err)
{
    const pd_route *route = &survey->to_result;
    PD_AUTO(pd_strings) old = {0};
    pd_strings_add(&old, pd_path_beneath(route->reached, survey->result));
    PD_TRY(pd_route_restore(route, route->reached, sandbox, err));
    PD_TRY(pd_sandbox_remove(sandbox, route->reached, &old, err));
    if (strcmp(route->reached, route->end) == 0) {
        return PD_OK;
    }
    PD_AUTO(pd_route) now = {0};
    PD_TRY(pd_route_find(sandbox, route->end, &now, err));
    return pd_route_restore(&now, now.reached, sandbox, err);
}

pd_status pd_survey_lay(pd_survey *survey, pd_sandbox *sandbox, const pd_changes *changes,
                        pd_objects *objects, pd_error *err)
{
    const pd_patchfile *patch = survey->kit->test_patch;
    PD_AUTO(pd_strings) awaited = {0};
    note_replaced(survey, sandbox, changes);
    list_awaited(survey, &awaited);
    PD_TRY(lay_changes(survey, sandbox, changes, objects, err));
    PD_TRY(pd_sandbox_remove(sandbox, "", &awaited, err));
    PD_TRY(lay_files(survey, sandbox, err));
    if (patch != NULL && (pd_held_files_fetch(&survey->patched, &awaited, sandbox, err) != PD_OK ||
                          pd_impose_patch(patch, &survey->patched, sandbox, err) != PD_OK)) {
        return pd_error_wrap(err, "test.patch");
    }
    if (survey->result != NULL && clear_result(survey, sandbox, err) != PD_OK) {
        return pd_error_wrap(err, "delete the old %s", survey->result);
    }
    return PD_OK;
}
