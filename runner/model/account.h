/* One attempt's spending, held to the trial's budget and the run's, and the reason for which its
 * agent must stop. Threads may share it. */
#ifndef PD_RUNNER_MODEL_ACCOUNT_H
#define PD_RUNNER_MODEL_ACCOUNT_H

#include "base/wait.h"
#include "runner/model/purse.h"
#include "runner/model/reply.h"

typedef struct pd_account pd_account;

typedef enum pd_model_stop {
    PD_STOP_NONE,
    PD_STOP_TRIAL_BUDGET,
    PD_STOP_RUN_BUDGET, /* or its tenant's quota */
    PD_STOP_OUTAGE,     /* the model gave no answer, however long we waited */
    PD_STOP_REJECTED,   /* it refuses the key, the model's name or the account's credit */
} pd_model_stop;

/* A call in flight. */
typedef struct pd_hold {
    pd_usage most; /* that the call can use, as far as its request shows */
    /* Whether its client has hung up, which ends its wait; or NULL. It must not block. */
    bool (*has_left)(void *context);
    void *context;
} pd_hold;

/* What a call fails with once its client has left. */
static inline pd_status pd_agent_hung_up(pd_error *err)
{
    return pd_error_set(err, PD_ERR_CANCELLED, "the agent has hung up");
}

/* Admits a call. While calls in flight might use up a budget, it waits for them. Once the account
 * has stopped, which a spent budget makes it do, this is PD_ERR_LIMIT with a message for the agent.
 */
pd_status pd_account_hold(pd_account *account, pd_hold *hold, pd_wait wait, pd_error *err);

/* Once for each hold, which is as it was admitted. `reply` is NULL if the model turned the call
 * down, which costs nothing. */
void pd_account_settle(pd_account *account, const pd_hold *hold, const pd_model_reply *reply);

/* Around a wait for a model that is busy or away. */
void pd_account_begin_waiting(pd_account *account);
void pd_account_end_waiting(pd_account *account);

/* The agent has gone without a reply, or with part of one, through the model's fault. It may call
 * again; NULL says that a later call has had a whole reply. An agent that ends on such a fault is
 * not scored. */
void pd_account_note_fault(pd_account *account, const char *why);

/* The first reason stands. The agent is then ended. */
void pd_account_stop(pd_account *account, pd_model_stop stop, const char *why);
pd_model_stop pd_account_stopped(pd_account *account);

/* The rest is for whoever runs the attempt. */

/* All is borrowed, and outlives the account. */
typedef struct pd_account_spec {
    pd_purse *purse;
    const pd_model *model;
    pd_trial_key trial;
    /* Called for each reply, from the thread that settles it; or NULL. */
    void (*on_reply)(void *context, const pd_bill *call, bool is_whole);
    void *context;
} pd_account_spec;

pd_status pd_account_open(const pd_account_spec *spec, pd_account **out, pd_error *err);

/* Every hold has been settled. */
void pd_account_free(pd_account *account);
PD_DEFINE_AUTO(pd_account, pd_account_free)

/* It fires when the account stops. */
const pd_cancel *pd_account_alarm(const pd_account *account);

/* For how long, so far, at least one call has been waiting and none has been in flight. */
int64_t pd_account_waited_ms(pd_account *account);

typedef struct pd_statement {
    pd_bill spent;
    uint64_t asked; /* calls that the agent made, whatever became of them */
    pd_model_stop stop;
    const char *why;   /* of the stop. These two last until the account next changes */
    const char *fault; /* that no whole reply has followed; or NULL */
} pd_statement;

/* It fails if the store could not record the spending; *out is filled in either way. */
pd_status pd_account_statement(pd_account *account, pd_statement *out, pd_error *err);

#endif
