/* A task's prepared state: image, repository, files and setup, made once and then cached. Once it
 * is open, threads may share it. */
#ifndef PD_RUNNER_PREPARED_H
#define PD_RUNNER_PREPARED_H

#include "base/json.h"
#include "runner/context.h"
#include "runner/prepare/cache.h"
#include "sandbox/diff/listing.h"
#include "sandbox/sandbox.h"
#include "tasks/task.h"

/* In a cache entry. */
#define PD_SETUP_LOG "setup.log"
#define PD_OBJECTS_FOLDER "objects"

typedef struct pd_prepared {
    pd_run_context *run;
    const pd_task *task;
    bool rebuild;          /* the run's, unless the caller clears it before opening */
    pd_engine *engine;     /* of pd_task_command_backend */
    const pd_image *image; /* NULL if it could not be had */
    char *workdir;
    pd_hash key;
    pd_oid_text tree; /* of its work directory; "" until it is open */
    json_t *contents; /* see contents.h; NULL if the sources were not read */
    bool was_cached;
    pd_cache_entry entry;
    pd_listing listing;        /* of the work directory */
    struct pd_layer *exported; /* see monty.h; NULL on other back ends */
    pd_scratch *scratch;       /* in which it was being made; kept after a failure, for its log */
    _Atomic(pd_listing *) *as_started; /* see pd_prepared_as_started */
    pthread_t remover;                 /* of the sandbox in which it was made */
    bool has_remover;
} pd_prepared;

pd_prepared *pd_prepared_new(pd_run_context *run, const pd_task *task);
void pd_prepared_free(pd_prepared *prepared);
PD_DEFINE_AUTO(pd_prepared, pd_prepared_free)

/* Takes it from the cache, or makes it. A failure is not cached. */
pd_status pd_prepared_open(pd_prepared *prepared, pd_error *err);

/* The same for the state in which some trial has run. If the cache still has `key`, the task's
 * sources are not read, and may have changed or gone. */
pd_status pd_prepared_reopen(pd_prepared *prepared, const pd_hash *key, pd_error *err);

/* Another state of the same task as one that is open; NULL unless the cache has it. */
pd_prepared *pd_prepared_find(const pd_prepared *sibling, const pd_hash *key);

/* Fails unless its work directory is the one that a trial's result records. */
pd_status pd_prepared_check_tree(const pd_prepared *prepared, const pd_oid_text *tree,
                                 pd_error *err);

/* The folder that holds its setup log and its baseline's objects/, or NULL. */
const char *pd_prepared_folder(const pd_prepared *prepared);

/* Whether its work directory is all of /. Its listing and its tree are then empty. */
bool pd_prepared_is_whole(const pd_prepared *prepared);

/* Starts a sandbox from it; or, while it is being made, from the image. */
pd_status pd_prepared_start(const pd_prepared *prepared, pd_task_network network, pd_sandbox **out,
                            pd_error *err);

/* The same for an agent's sandbox, with its bundle's shelf, which may be NULL. See shelves.h. */
pd_status pd_prepared_start_with(const pd_prepared *prepared, pd_task_network network,
                                 const char *shelf, pd_sandbox **out, pd_error *err);

/* The work directory as a new sandbox of it has listed it, for pd_workdir.earlier; or NULL. The
 * first listing that is noted stays. Each run takes its own, so that it sees what the cache has
 * now. */
const pd_listing *pd_prepared_as_started(const pd_prepared *prepared);
void pd_prepared_note_start(const pd_prepared *prepared, const pd_listing *listing);

/* Takes over the sandbox in which it was made, and destroys it by the time that it is freed. */
void pd_prepared_retire(pd_prepared *prepared, pd_sandbox *sandbox);

/* After `start`: hands one of its sandboxes to the agent's own user, if the task names one. */
pd_status pd_prepared_become_agent(const pd_prepared *prepared, pd_sandbox *sandbox, pd_error *err);

/* Whether a failure of its making, or of a trial in it, is for want of space on a disk that all
 * trials share. If so, its status becomes PD_ERR_NO_SPACE. */
bool pd_prepared_met_full_disk(const pd_prepared *prepared, pd_error *failure);

pd_limits pd_task_limits(const pd_task *task);
pd_image_source pd_task_image_source(const pd_task *task); /* like its agent's sandbox */

/* Whether the failure to open its engine is bad input, as a cluster's settings and kubeconfig are.
 */
bool pd_task_has_bad_cluster(const pd_task *task, pd_status opening);

/* Fails with a refusal if no sandbox like that one could ever start. */
pd_status pd_engine_check(pd_engine *engine, const pd_image_source *like, pd_wait wait,
                          pd_error *err);

/* The network of a sandbox in which none of the task's commands is to run. */
pd_task_network pd_task_idle_network(const pd_task *task);

#endif
