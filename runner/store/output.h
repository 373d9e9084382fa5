/* A run's output folder: its layout, its store, and the lock that keeps it to one runner. Threads
 * may share it. */
#ifndef PD_RUNNER_OUTPUT_H
#define PD_RUNNER_OUTPUT_H

#include "base/walls.h"
#include "runner/store/store.h"
#include "sandbox/copy/walk.h"

#define PD_RESULTS_FILE "results.jsonl"
#define PD_SUMMARY_FILE "summary.json"
#define PD_RESULT_FILE "result.json"
#define PD_TRIALS_FOLDER "trials"

typedef struct pd_output pd_output;

/* PD_ERR_INVALID if it is no folder, or holds no run and yet has files that one would overwrite. */
pd_status pd_output_check(const char *folder, pd_error *err);

/* For a runner. It makes the folder, or with NULL a new one under paddock-runs/, or else opens the
 * run that is there. One that another runner holds is PD_ERR_INVALID. */
pd_status pd_output_claim(const char *folder, pd_output **out, pd_error *err);

/* The same for a run that goes on elsewhere: it takes the folder and its lock, but has no store. */
pd_status pd_output_reserve(const char *folder, pd_output **out, pd_error *err);

/* To look at, also while a runner holds it. A folder with no run is PD_ERR_INVALID. */
pd_status pd_output_read(const char *folder, pd_output **out, pd_error *err);

/* The same for a tenant's folder, which is named from then on as `folder`, a real path within the
 * walls. What is read is a copy of its store, made in the empty folder `copy`. */
pd_status pd_output_read_walled(const pd_walls *walls, const char *folder, const char *copy,
                                pd_wait wait, pd_output **out, pd_error *err);

void pd_output_free(pd_output *output);
PD_DEFINE_AUTO(pd_output, pd_output_free)

const char *pd_output_folder(const pd_output *output);      /* as it was named */
const char *pd_output_real_folder(const pd_output *output); /* absolute, with no link */
int pd_output_fd(const pd_output *output);                  /* of the folder; borrowed */
pd_store *pd_output_store(const pd_output *output);

/* The git objects that trials have made, and that no baseline has. */
const char *pd_output_objects(const pd_output *output);

/* From the output folder, and with that in front. The caller frees each. */
char *pd_trial_folder(pd_trial_key trial);
char *pd_output_trial_folder(const pd_output *output, const char *task, const char *agent,
                             unsigned epoch);

/* Fails if a claimed folder has been moved or removed. Its name may be another run's by now. */
pd_status pd_output_check_held(const pd_output *output, pd_error *err);

/* Before a trial begins, so that a runner which is killed leaves no summary of fewer trials. */
pd_status pd_output_drop_summary(const pd_output *output, pd_error *err);

/* Removes the files that a runner began in one of its own folders, and was kept from finishing. */
void pd_output_drop_half_written(const char *folder);

/* Whether some other handle has claimed it, in this process or another. */
bool pd_output_is_live(const pd_output *output);

/* A request that whoever holds the folder stop. The next claim forgets it. */
pd_status pd_output_ask_to_stop(const pd_output *output, pd_error *err);
bool pd_output_should_stop(const pd_output *output);

/* Whether a walk has come upon some run's output. */
bool pd_is_output(const pd_node *node);

#endif
