/* What the task's table shares with its checks and its own kinds. Private to this layer. */
#ifndef PD_TASKS_READING_H
#define PD_TASKS_READING_H

#include "base/schema/kinds.h"
#include "tasks/load.h"

/* The decoder's context. */
typedef struct pd_task_reading {
    const pd_load_options *options;
    const pd_node *root;
    json_t *row;            /* that `root` was filled in with; or NULL */
    const char *default_id; /* NULL: the one that the file's name gives */
    json_t *host;           /* an object in which answers about the host are kept; or NULL */

    /* pd_task_decode sets these. */
    const pd_node *image; /* however badly it is written; NULL for none */
    const pd_task *task;  /* as far as it is decoded */
    json_t *checked_maps; /* a set of metadata keys */
} pd_task_reading;

extern const pd_type pd_task_type;    /* pd_task */
extern const pd_type pd_backend_type; /* char *: a back end's name, or "auto" */

/* An agent's `run`, `run_file` and `script` in a row. It decodes the first two. */
extern const pd_type pd_agent_run_type;

/* load.c. A task with only its path, file, folder and walls set. The caller owns it. */
pd_task *pd_task_new(const pd_walls *walls, const char *path);

/* Decodes the root into a new task. The decoder needs no folder and no context. */
void pd_task_decode(pd_task *task, pd_task_reading *reading, pd_decoder decoder);
const pd_node *pd_task_image_node(const pd_node *root); /* NULL if the task has no image */
bool pd_is_set(const pd_node *map, const char *key);    /* written, and not null */

/* The caller frees both: a file's name less its last suffix, and its path with the folder
 * resolved. */
char *pd_file_stem(const char *path);
char *pd_file_absolute(const pd_walls *walls, const char *path);

/* task.c. A model takes over a task, and lends its paths and the bytes in `mask` to new ones. It
 * lasts until its maker has released it and they are all freed. */
typedef struct pd_task_model pd_task_model;
pd_task_model *pd_task_model_new(pd_task *task, const unsigned char *mask);
bool pd_task_model_fits(const pd_task_model *model, const pd_node *root);
pd_task *pd_task_model_lend(pd_task_model *model);
void pd_task_model_release(pd_task_model *model);

/* checks.c: each is the `check` of the type that it is named for. */
bool pd_check_name(const pd_input *in, void *value);
bool pd_check_image_name(const pd_input *in, void *value);
bool pd_check_backend(const pd_input *in, void *value);
bool pd_check_user(const pd_input *in, void *value);
bool pd_check_sandbox_path(const pd_input *in, void *value);
bool pd_check_target(const pd_input *in, void *value);
bool pd_check_workdir(const pd_input *in, void *value);
bool pd_check_pattern(const pd_input *in, void *value);
bool pd_check_work_pattern(const pd_input *in, void *value);
bool pd_check_agent_run(const pd_input *in, void *value);
bool pd_check_agent(const pd_input *in, void *value);
bool pd_check_metadata(const pd_input *in, void *value);
bool pd_check_result(const pd_input *in, void *value);
bool pd_check_solution(const pd_input *in, void *value);

/* Why this cannot name a task or a reference, or NULL if it can. */
const char *pd_name_fault(const char *name);

/* Names become folders, so those that differ only in case are refused, with these words. */
#define PD_BUT_FOR_CASE ", but for its case, which some disks ignore"

/* host.c: the checks that look at the host's files. */
typedef enum pd_host_want {
    PD_HOST_FILE,
    PD_HOST_FOLDER,
    PD_HOST_EITHER,
} pd_host_want;

bool pd_host_is_missing(const pd_walls *walls, const char *path);
char *pd_host_resolve(const pd_input *in, const char *path); /* as realpath */
void pd_host_note(const pd_load_options *options, const char *path);
bool pd_host_require(const pd_input *in, const char *path, pd_host_want want);
bool pd_check_host_file(const pd_input *in, void *value);
bool pd_check_host_folder(const pd_input *in, void *value);
bool pd_check_patch_file(const pd_input *in, void *value);
bool pd_check_prompt(const pd_input *in, void *value);
bool pd_check_image(const pd_input *in, void *value);

#define PD_PROMPT_MAX_BYTES (16 * PD_MIB)

/* sources.c: locations, by what they are for. */
extern const pd_type pd_repo_source_type; /* pd_locations */
extern const pd_type pd_copy_source_type; /* pd_locations */
extern const pd_type pd_references_type;  /* pd_task_references */
bool pd_check_repo(const pd_input *in, void *value);
bool pd_check_copy(const pd_input *in, void *value);

/* bounds.c. Refuses what the task's walls do not allow, and fills in their defaults. */
void pd_task_keep_within(const pd_input *root, pd_task *task);
pd_task_sandbox pd_sandbox_as_asked(const pd_task_sandbox *sandbox); /* borrows from it */

/* The image that `auto` falls to where the local back end is not granted; or NULL. */
const char *pd_stand_in_image(const pd_walls *walls);

/* monty.c */
bool pd_check_mount_point(const pd_input *in, void *value);
bool pd_check_mount(const pd_input *in, void *value);
void pd_task_check_monty(const pd_input *root, const pd_task *task);
void pd_task_check_build(const pd_input *root, const pd_task *task);
void pd_task_check_root(const pd_input *root, const pd_task *task);

/* network.c */
extern const pd_type pd_reach_type; /* pd_task_reach */
bool pd_check_network(const pd_input *in, void *value);

/* env.c */
extern const pd_type pd_env_type;      /* three pd_strings in a row: env, env_written and secrets */
extern const pd_type pd_test_env_type; /* the same, but not stored when it is empty */

const char *pd_how_to_set(const pd_input *in); /* a variable, for a message */

/* Fills in each ${NAME} of a scalar. Their values go in `secrets`, and the names that are not set
 * in `unset`. The caller frees *out, which is set only on success. */
bool pd_expand(const pd_input *in, char **out, pd_strings *secrets, pd_strings *unset);

#endif
