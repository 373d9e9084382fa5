#include "tasks/load.h"

#include <string.h>

#include "base/path.h"
#include "base/walled.h"
#include "base/yaml/made.h"
#include "tasks/find.h"
#include "tasks/job.h"
#include "tasks/reading.h"

void pd_tasks_cleanup(pd_tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++) {
        pd_task_free(tasks->items[i]);
    }
    free(tasks->items);
    *tasks = (pd_tasks){0};
}

/* Only the folder is resolved: a file that is a link is a task of its own, where the link is. */
pd_task *pd_task_new(const pd_walls *walls, const char *path)
{
    pd_task *task = pd_alloc(sizeof *task);
    PD_AUTO(char) *parent = pd_path_parent(path);
    char *folder = pd_walled_realpath(walls, parent[0] != '\0' ? parent : ".");
    task->walls = walls;
    task->path = pd_strdup(path);
    /* If the folder cannot be resolved, nor can the file be read. */
    task->folder = folder != NULL ? folder : PD_TAKE(parent);
    task->file = pd_path_join(task->folder, pd_path_name(path));
    return task;
}

char *pd_file_absolute(const pd_walls *walls, const char *path)
{
    PD_AUTO(pd_task) *task = pd_task_new(walls, path);
    return PD_TAKE(task->file);
}

char *pd_file_stem(const char *path)
{
    const char *name = pd_path_name(path);
    const char *dot = strrchr(name, '.');
    return pd_strndup(name, dot != NULL && dot != name ? (size_t)(dot - name) : strlen(name));
}

static char *default_id(const pd_task *task)
{
    bool generic = pd_task_file_is_generic(pd_path_name(task->file));
    return generic && strcmp(task->folder, "/") != 0 ? pd_strdup(pd_path_name(task->folder))
                                                     : pd_file_stem(task->file);
}

bool pd_is_set(const pd_node *map, const char *key)
{
    const pd_node *value = pd_node_get(map, key);
    return value != NULL && !pd_node_is_null(value);
}

const pd_node *pd_task_image_node(const pd_node *root)
{
    return pd_is_set(root, "image") ? pd_node_get(root, "image") : NULL;
}

void pd_task_decode(pd_task *task, pd_task_reading *reading, pd_decoder decoder)
{
    const pd_node *root = reading->root;
    PD_AUTO(json_t) *checked_maps = json_object();
    reading->image = pd_task_image_node(root);
    reading->task = task;
    reading->checked_maps = checked_maps;
    decoder.folder = task->folder;
    decoder.context = reading;
    decoder.walls = task->walls;
    (void)pd_schema_decode(&pd_task_type, root, &decoder, task);
    pd_task_check_monty(&(pd_input){&decoder, .node = root}, task);
    pd_task_check_build(&(pd_input){&decoder, .node = root}, task);
    pd_task_check_root(&(pd_input){&decoder, .node = root}, task);
    if (task->walls != NULL) {
        pd_task_keep_within(&(pd_input){&decoder, .node = root}, task);
    }

    const pd_node *id = pd_node_get(root, "id");
    if (id == NULL || pd_node_is_null(id)) {
        task->id = reading->default_id != NULL ? pd_strdup(reading->default_id) : default_id(task);
        const char *fault = pd_name_fault(task->id);
        if (fault != NULL) {
            pd_mistakes_add(decoder.mistakes, id != NULL ? id->place : root->place,
                            "the id that the file's name gives %s; add \"id\"", fault);
        }
    }
}

pd_task *pd_task_from_json(const json_t *definition, const char *file, const pd_strings *inputs,
                           const pd_load_options *options, pd_strings *mistakes)
{
    PD_AUTO(pd_task) *task = pd_task_new(options->walls, file);
    if (inputs != NULL) {
        pd_strings_add_all(&task->inputs, pd_strings_argv(inputs));
    }
    PD_AUTO(pd_made) made = {0};
    PD_AUTO(pd_mistakes) found = {0};
    const pd_node *root = pd_made_from_json(&made, (json_t *)definition, &(pd_node){0});
    pd_task_decode(task, &(pd_task_reading){options, root},
                   (pd_decoder){.mistakes = &found, .stored = true});
    pd_mistakes_report(&found, file, mistakes);
    return found.count == 0 ? PD_TAKE(task) : NULL;
}

pd_task *pd_task_of_request(const json_t *keys, const char *id, const pd_load_options *options,
                            pd_strings *mistakes)
{
    PD_AUTO(pd_task) *task = pd_task_new(options->walls, "/request");
    PD_AUTO(pd_made) made = {0};
    PD_AUTO(pd_mistakes) found = {0};
    const pd_node *root = pd_made_from_json(&made, (json_t *)keys, &(pd_node){0});
    pd_task_decode(task, &(pd_task_reading){options, root, .default_id = id},
                   (pd_decoder){.mistakes = &found});
    pd_mistakes_report(&found, "the request", mistakes);
    return found.count == 0 ? PD_TAKE(task) : NULL;
}
