/* The phases of a trial, and the state that they hand on. trial.c runs them. */
#ifndef PD_RUNNER_PHASES_H
#define PD_RUNNER_PHASES_H

#include "runner/grade/survey.h"
#include "runner/network/proxy.h"
#include "runner/trial/transcript.h"
#include "runner/trial/trial.h"

#define PD_PROMPT_PATH PD_GUEST_FOLDER "/prompt"

typedef struct pd_trial {
    const pd_trial_spec *spec;
    const pd_task *task;
    pd_result *result;
    pd_strings secrets;  /* the task's, the agent's and its model's */
    pd_sandbox *sandbox; /* the agent's, then the test's */
    pd_proxy *proxy;     /* of that sandbox; or NULL */
    char *shelf;         /* of the agent's bundle, until its sandbox starts; or NULL */
    pd_objects *objects;
    pd_basis *baseline;
    char *real_workdir; /* where the work directory led before the agent */
    pd_survey *survey;  /* of a live test: taken before the agent */
    pd_delta delta;
    pd_strings originals; /* see whole.h; with any, the diff waits for pd_trial_finish_diff */
    pd_listing collected; /* the work directory as the agent left it, until that */
    bool wrecked;         /* the agent has left its work directory past collecting */
    bool has_no_diff;     /* see pd_whole_excuse */
    bool stranded;        /* these two are as in pd_attempt */
    pd_mishap mishap;
} pd_trial;

/* Adds to the result's warnings. */
void pd_trial_warn(pd_trial *trial, const char *format, ...) PD_PRINTF(2);

/* Whether the agent's sandbox is of the monty back end. A solution's command needs an ordinary one.
 */
bool pd_trial_is_in_monty(const pd_trial *trial);

/* The sandbox, and its proxy if the phase's network needs one. Ending takes a trial with neither.
 */
pd_status pd_trial_start_sandbox(pd_trial *trial, pd_network_phase phase, pd_error *err);
void pd_trial_end_sandbox(pd_trial *trial);

/* Brings the result's denials up to date, once after each phase. */
void pd_trial_note_denials(pd_trial *trial, pd_phase after);

/* Runs a task's `start` commands in one of its sandboxes. */
pd_status pd_start_run(const pd_prepared *prepared, pd_sandbox *sandbox, pd_transcript *log,
                       pd_error *err);

/* The same, adding their output to the trial's file `log_name`. */
pd_status pd_trial_run_start(pd_trial *trial, const char *log_name, pd_error *err);

pd_workdir pd_trial_workdir(const pd_trial *trial); /* in the agent's sandbox */

pd_status pd_phase_sandbox(pd_trial *trial, pd_error *err);
pd_status pd_phase_start(pd_trial *trial, pd_error *err); /* which also takes the baseline */
pd_status pd_phase_agent(pd_trial *trial, pd_error *err);
pd_status pd_phase_collect(pd_trial *trial, pd_error *err);
pd_status pd_phase_artifacts(pd_trial *trial, pd_error *err);

/* Writes the diff that waits for `originals`, once the agent's sandbox has no further use. Till
 * then `delta` has only the paths that may have changed. */
pd_status pd_trial_finish_diff(pd_trial *trial, pd_error *err);

/* A fresh test may run in another process than the agent did. It then has no `sandbox`, `baseline`
 * or `real_workdir`, and of `delta` only the trees and the changes. It may be run again, and
 * starts test.log afresh. A live test runs once, in the sandbox that pd_phase_agent left. */
pd_status pd_phase_test(pd_trial *trial, pd_error *err);

#endif
