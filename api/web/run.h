/* A run as the viewer's page reads it, which is the same whether it is served or in a report.
 * api/http/openapi/viewer.json describes each answer.
 *
 * PD_ERR_NOT_FOUND means that what was asked for is not there, and names no path of the host. */
#ifndef PD_WEB_RUN_H
#define PD_WEB_RUN_H

#include "runner/report/standing.h"

/* Start from {0}. One thread at a time uses it, and it sees the store as it was at one moment. */
typedef struct pd_web_run {
    char *id;
    char *name;
    pd_output *output;
    json_t *served; /* on a server, its `Run`; else NULL */
    bool is_frozen; /* it is for a report, where nothing is live */
    pd_wait wait;
} pd_web_run;

/* Opens the `index`th of the folders that a user named. Ids count from 1. */
pd_status pd_web_run_open(const char *folder, size_t index, pd_web_run *out, pd_error *err);
void pd_web_run_cleanup(pd_web_run *run);

/* Whether more may come of it with nobody's doing. */
bool pd_web_run_is_live(const pd_web_run *run);

/* The state that a `Run` is shown in. */
const char *pd_web_served_state(const json_t *served);

/* entry.c: a run's entry in the list. The caller owns each JSON value, here and below. */
json_t *pd_web_entry(const pd_web_run *run, const pd_standing *standing);
json_t *pd_web_served_entry(const json_t *served);
json_t *pd_web_folder_entry(const char *folder, size_t index); /* it may be unreadable */

/* overview.c. Adds one line of JSON, with no grid if its version is `have`, which may be NULL. */
pd_status pd_web_overview(const pd_web_run *run, const char *have, pd_buffer *into, pd_error *err);
pd_status pd_web_overview_of(const pd_web_run *run, const pd_standing *standing, const char *have,
                             pd_buffer *into, pd_error *err);

/* paths.c: each changed path, with the rows of the grid that changed it. */
pd_status pd_web_paths(const pd_web_run *run, json_t **out, pd_error *err);

/* run.c */
typedef struct pd_web_side {
    const pd_web_run *run;
    const pd_summary *summary;
    const char *agent;
} pd_web_side;

pd_status pd_web_comparison(pd_web_side first, pd_web_side second, json_t **out, pd_error *err);

/* trial.c: a trial's result, and the list of its files. */
pd_status pd_web_trial(const pd_web_run *run, pd_trial_key trial, json_t **out, pd_error *err);

/* The regular file that has `key` in that list, reached through no link. The caller closes *fd. */
pd_status pd_web_trial_file(const pd_web_run *run, pd_trial_key trial, const char *key, int *fd,
                            uint64_t *bytes, pd_error *err);

#endif
