#include "runner/store/stored_task.h"

#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/walled.h"
#include "runner/store/store_write.h"

/* A server's output folder has no place among its tenant's paths. */
static json_t *describe_place(const pd_walls *walls, const char *path, const pd_output *output)
{
    PD_AUTO(char) *relative =
        walls != NULL ? pd_strdup(path) : pd_path_from(pd_output_real_folder(output), path);
    return json_pack("{s:o, s:o}", "path", pd_json_text(path), "from_output",
                     pd_json_text(relative));
}

const char *pd_task_row_first_build(const pd_task_row *row)
{
    return pd_json_get_text(row->origin, "first_build");
}

void pd_task_to_row(const pd_task *task, const pd_output *output, const pd_task_row *earlier,
                    pd_task_row *out)
{
    json_t *inputs = json_array();
    for (size_t i = 0; i < task->inputs.count; i++) {
        json_array_append_new(inputs, describe_place(task->walls, task->inputs.items[i], output));
    }
    out->definition = pd_task_to_json(task);
    out->origin = json_pack("{s:o, s:o}", "file", describe_place(task->walls, task->file, output),
                            "inputs", inputs);
    if (task->image.build != NULL) {
        const char *first = pd_task_row_first_build(earlier);
        PD_AUTO(char) *paths = pd_format("%s\n%s", task->image.build, task->image.dockerfile);
        bool is_same = first != NULL && json_equal(json_object_get(earlier->definition, "image"),
                                                   json_object_get(out->definition, "image"));
        json_object_set_new(out->origin, "first_build", pd_json_text(is_same ? first : paths));
    }
}

/* Where the project was copied whole, the copy is meant. */
static char *find_place(const pd_walls *walls, const json_t *place, const pd_output *output)
{
    const char *path = pd_json_get_text(place, "path");
    const char *relative = pd_json_get_text(place, "from_output");
    if (path == NULL || relative == NULL) {
        return NULL;
    }
    PD_AUTO(char) *joined = pd_path_join(pd_output_real_folder(output), relative);
    struct stat info;
    return pd_walled_stat(walls, joined, &info) ? pd_path_normalize(joined) : pd_strdup(path);
}

static void find_places(const pd_walls *walls, const json_t *places, const pd_output *output,
                        pd_strings *paths)
{
    for (size_t i = 0; i < json_array_size(places); i++) {
        char *path = find_place(walls, json_array_get(places, i), output);
        if (path != NULL) {
            pd_strings_adopt(paths, path);
        }
    }
}

pd_status pd_stored_logs_read(const pd_output *output, pd_host *host, pd_error *err)
{
    /* A server keeps no log among a tenant's files. */
    if (pd_host_walls(host) != NULL) {
        return PD_OK;
    }
    PD_AUTO(char) *text = NULL;
    PD_AUTO(json_t) *places = NULL;
    PD_AUTO(pd_strings) paths = {0};
    PD_TRY(pd_store_note(pd_output_store(output), PD_NOTE_LOGS, &text, err));
    PD_TRY(pd_store_parse(text, &places, err));
    find_places(NULL, places, output, &paths);
    pd_host_add_logs(host, &paths);
    return PD_OK;
}

pd_status pd_stored_logs_write(const pd_output *output, const pd_host *host, pd_error *err)
{
    const pd_strings *paths = pd_host_logs(host);
    PD_AUTO(json_t) *places = json_array();
    for (size_t i = 0; i < paths->count; i++) {
        if (access(paths->items[i], F_OK) == 0) {
            json_array_append_new(places, describe_place(NULL, paths->items[i], output));
        }
    }
    PD_AUTO(char) *text = pd_json_dump(places, false);
    return pd_store_put_note(pd_output_store(output), PD_NOTE_LOGS, text, err);
}

pd_status pd_task_from_row(const pd_task_row *row, const pd_output *output,
                           const pd_load_options *options, pd_task **out, pd_error *err)
{
    PD_AUTO(char) *file = find_place(options->walls, json_object_get(row->origin, "file"), output);
    if (row->definition == NULL || file == NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "%s has no record of that task",
                            pd_output_folder(output));
    }
    PD_AUTO(pd_strings) inputs = {0};
    find_places(options->walls, json_object_get(row->origin, "inputs"), output, &inputs);
    PD_AUTO(pd_strings) mistakes = {0};
    pd_task *task = pd_task_from_json(row->definition, file, &inputs, options, &mistakes);
    if (task == NULL) {
        PD_AUTO(char) *all = pd_strings_join(&mistakes, "\n  ");
        return pd_error_set(err, PD_ERR_INVALID, "a task of %s cannot be used here:\n  %s",
                            pd_output_folder(output), all);
    }
    *out = task;
    return PD_OK;
}

pd_status pd_task_find_old_folder(const pd_task *task, const pd_output *output, char **out,
                                  pd_error *err)
{
    const char *name = pd_path_name(task->folder);
    if (task->walls != NULL ||
        pd_path_beneath(task->folder, pd_output_real_folder(output)) == NULL ||
        strcmp(task->id, name) != 0) {
        return PD_OK;
    }
    PD_AUTO(json_t) *origin =
        json_pack("{s:o}", "file", describe_place(task->walls, task->file, output));
    PD_AUTO(char) *id = NULL;
    PD_AUTO(pd_task_row) row = {0};
    PD_TRY(pd_store_moved_task(pd_output_store(output), origin, &id, err));
    PD_TRY(id != NULL ? pd_store_task(pd_output_store(output), id, &row, err) : PD_OK);
    const char *file = pd_json_get_text(json_object_get(row.origin, "file"), "path");
    PD_AUTO(char) *folder = id != NULL && file != NULL ? pd_path_parent(file) : NULL;
    if (folder != NULL && strcmp(pd_path_name(folder), id) == 0) {
        *out = PD_TAKE(id);
    }
    return PD_OK;
}

/* Deeper keys are data, such as the names in `env`; but a network's are its phases. */
static bool has_keys_of_its_own(const char *prefix, const char *key)
{
    return prefix[0] == '\0' || (strcmp(prefix, "sandbox.") == 0 && strcmp(key, "network") == 0);
}

static void compare_members(const char *prefix, json_t *stored, json_t *now, pd_strings *changed)
{
    PD_AUTO(json_t) *both = json_copy(stored);
    json_object_update(both, now);
    for (void *at = json_object_iter(both); at != NULL; at = json_object_iter_next(both, at)) {
        const char *key = json_object_iter_key(at);
        json_t *was = json_object_get(stored, key);
        json_t *is = json_object_get(now, key);
        if (json_equal(was, is)) {
            continue;
        }
        if (has_keys_of_its_own(prefix, key) && json_is_object(was) && json_is_object(is)) {
            PD_AUTO(char) *inner = pd_format("%s%s.", prefix, key);
            compare_members(inner, was, is, changed);
        } else {
            pd_strings_adopt(changed, pd_format("%s%s", prefix, key));
        }
    }
}

void pd_definitions_compare(json_t *stored, json_t *now, pd_strings *changed)
{
    compare_members("", stored, now, changed);
}

void pd_task_compare(const pd_task *task, json_t *stored, const pd_load_options *options,
                     pd_strings *changed)
{
    PD_AUTO(json_t) *now = pd_task_to_json(task);
    if (json_equal(stored, now)) {
        return;
    }
    /* An earlier version may have stated the same task with fewer keys. */
    PD_AUTO(pd_strings) mistakes = {0};
    pd_load_options as_stored = {NULL, options->variable, options->context, options->walls};
    PD_AUTO(pd_task) *old =
        pd_task_from_json(stored, task->file, &task->inputs, &as_stored, &mistakes);
    PD_AUTO(json_t) *restated = old != NULL ? pd_task_to_json(old) : json_incref(stored);
    pd_definitions_compare(restated, now, changed);
}
