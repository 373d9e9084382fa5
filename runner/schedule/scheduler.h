/* What the parts of the scheduler share. scheduler.c hands out the work, lane.c prepares a task,
 * tries.c takes a trial to its result, faults.c says whether and when to try again, admission.c
 * whether and when an agent with a model may begin, and grants.c waits for room on a server. */
#ifndef PD_RUNNER_SCHEDULER_H
#define PD_RUNNER_SCHEDULER_H

#include "runner/run.h"
#include "runner/shares/shares.h"
#include "runner/store/ledger.h"
#include "runner/trial/trial.h"

/* Of one engine. Whoever finds it away holds the lock until it is back, and that is the pause. */
typedef struct pd_gate {
    pthread_mutex_t lock;
    const pd_backend *backend;
    uint64_t outages;
    _Atomic unsigned failed_tasks; /* since a trial last ended in something but a fault */
    size_t next_to_count;          /* of the plan's tasks, so that each is counted once */
} pd_gate;

typedef struct pd_admission pd_admission;

typedef struct pd_scheduler {
    pd_run_context context;
    const pd_run_plan *plan;
    pd_store *store;
    pd_ledger *ledger;
    pd_slots slots;        /* for trials and preparations alike */
    json_t *agent_numbers; /* their places in the plan, by name */
    pd_gate *gates;
    size_t gate_count;
    pd_purse *purse;
    pd_admission *admission;
    _Atomic bool halted; /* by a failure, after which no trial begins */

    pthread_mutex_t telling; /* of these two */
    pd_watcher watcher;
    pd_run_tally *tally;
} pd_scheduler;

/* One of its threads, and what that has in hand. */
typedef struct pd_worker {
    pd_scheduler *scheduler;
    size_t number;
    pd_activity activity;
    pd_ticket ticket;
    pd_grant *grant;       /* on a server, and never without the ticket; else NULL */
    size_t agent;          /* of its trial: the place in the plan */
    const pd_model *model; /* that its attempt is to call; or NULL */
} pd_worker;

/* A trial that has no result yet. */
typedef struct pd_pending {
    unsigned agent;
    unsigned epoch;
    unsigned attempts;
    bool collected;
} pd_pending;

/* A task's way through the run. It is held, and so safe from eviction, only from its preparation to
 * the end of its last trial. */
typedef struct pd_lane {
    const pd_task *task;
    size_t number;      /* its place in the plan */
    pd_pending *trials; /* by epoch and then agent, so that agents meet the same conditions */
    size_t count;
    pd_agent own_agent;
    pd_prepared *prepared;
    pd_references *references;
    pd_kit *kit;
    pd_error *error; /* why it could not be prepared, or NULL */
    unsigned tries;  /* at that */
    int64_t prepare_ms;
} pd_lane;

/* check.c. One mistake in a template is a mistake in each of its thousands of tasks, so the looking
 * stops after a few, with a line that says so. */
void pd_refuse_task(pd_strings *refusals, const pd_task *task, const char *why);
bool pd_has_heard_enough(pd_strings *refusals);

/* telling.c. Each passes the news on to the watcher. */
void pd_tell_phase(void *worker, pd_phase phase);
void pd_tell_idle(const pd_worker *worker);
void pd_tell_retry(const pd_worker *worker, const char *why, int64_t delay_ms);
void pd_tell_pause(pd_scheduler *scheduler, const char *what, const char *why);
void pd_tell_result(pd_scheduler *scheduler, size_t agent, const pd_result *result);
void pd_tell_spending(const pd_worker *worker, const pd_bill *call);
pd_progress pd_progress_of(const pd_scheduler *scheduler);
void pd_tally_result(pd_progress_row *row, pd_trial_status status, bool scored, double score);

/* lane.c. The place in the plan of a row's agent, if the plan takes in that row. */
bool pd_plan_has(const pd_scheduler *scheduler, const pd_trial_row *row, size_t *agent);
bool pd_plan_has_yet_to_do(const pd_scheduler *scheduler, const pd_trial_row *row, size_t *agent);

/* A task that cannot be prepared is no failure: lane->error goes to each of its trials. If one can,
 * a worker that had a grant for that keeps it. */
pd_status pd_lane_open(pd_worker *worker, size_t task, pd_lane **out, pd_error *err);
void pd_lane_free(pd_lane *lane);

/* The state that a collected trial's agent had, if that is not the lane's and the cache has it; as
 * after a secret has changed. Else NULL. The caller owns it. */
pd_prepared *pd_lane_earlier_state(pd_scheduler *scheduler, const pd_lane *lane, size_t trial);

/* tries.c. It fails as pd_trial_attempt does. */
pd_status pd_lane_run_trial(pd_worker *worker, const pd_lane *lane, size_t trial, pd_error *err);

/* faults.c. The tries at one thing. Start from {.lane = ...}. */
typedef struct pd_tries {
    const pd_lane *lane;
    unsigned charged;
    unsigned excused;
    uint64_t outages; /* of its engine, when this try began */
} pd_tries;

/* Waits while its engine is away. */
void pd_tries_begin(pd_scheduler *scheduler, pd_tries *tries);

/* After a fault of the infrastructure, and with no ticket held. It waits while the engine is away.
 * Returns the delay before the next try, or -1 if there is to be none. */
int64_t pd_tries_fail(pd_scheduler *scheduler, pd_tries *tries);

/* After a trial that met no such fault. */
void pd_tries_succeed(pd_scheduler *scheduler, const pd_tries *tries);

/* It doubles with the count, from 1, up to about a minute. */
int64_t pd_delay_after(unsigned failures);

/* Says so, waits, and queues the worker again. It fails only when cancelled. */
pd_status pd_worker_back_off(pd_worker *worker, const char *why, int64_t delay_ms, pd_error *err);

/* grants.c. It fails as pd_shares_check does. */
pd_status pd_plan_check_fit(const pd_host *host, const pd_run_plan *plan, const pd_task *task,
                            pd_error *err);

/* How many of its smallest task the server could hold. The plan has `shares`. */
size_t pd_plan_room(const pd_host *host, const pd_run_plan *plan);

/* Before any sandbox of the task starts. It waits only on a server, with no grant in hand, or
 * for a cluster. If it fails, the worker has none. */
pd_status pd_worker_await_grant(pd_worker *worker, const pd_task *task, pd_error *err);

/* Gives up its grant and its ticket, if it has them. No sandbox of its is left. */
void pd_worker_leave(pd_worker *worker);

/* admission.c. */
pd_admission *pd_admission_new(pd_scheduler *scheduler);
void pd_admission_free(pd_admission *admission);

/* Whether a trial that would call `model`, which may be NULL, is to be left for a later runner. The
 * first time, it says why. */
bool pd_admission_bars(pd_admission *admission, const pd_model *model);

/* Before an attempt. It waits, with no ticket, while the worker's model is away. It is
 * PD_ERR_CANCELLED if the trial is barred. */
pd_status pd_admission_await(pd_worker *worker, pd_error *err);

/* The `on_reply` of a pd_trial_spec. */
void pd_admission_hear(void *worker, const pd_bill *call, bool is_whole);

/* After each attempt, and after the trial's last. */
void pd_admission_review(pd_worker *worker, const pd_attempt *attempt);
void pd_admission_leave(pd_worker *worker);

#endif
