/* What all the accounts of a run draw on: its budget, and its tenant's quota. Threads may share
 * it. */
#ifndef PD_RUNNER_MODEL_PURSE_H
#define PD_RUNNER_MODEL_PURSE_H

#include <pthread.h>

#include "runner/store/store.h"
#include "tasks/model.h"

typedef struct pd_purse pd_purse;

/* It begins with what `store` records, and with the calls that a dead runner had in flight. `store`
 * is borrowed; with NULL, nothing is recorded. */
pd_status pd_purse_open(pd_store *store, pd_budget budget, pd_purse **out, pd_error *err);
void pd_purse_free(pd_purse *purse);
PD_DEFINE_AUTO(pd_purse, pd_purse_free)

/* Whether the run's budget is spent, which is for good. */
bool pd_purse_is_spent(pd_purse *purse);

/* Before any account is opened. From then on its calls are held to a tenant's quota too. */
struct pd_tab;
void pd_purse_draw_on(pd_purse *purse, struct pd_tab *tab);

/* Why that quota bars the run's calls, which is for good as well; or NULL. It is the purse's. */
const char *pd_purse_over_quota(pd_purse *purse, const pd_model *model);

/* The rest is for its accounts. */

struct pd_purse {
    pd_store *store;
    pd_budget budget;

    pthread_mutex_t lock; /* of the rest, and of its accounts; never held while the store writes */
    pthread_cond_t changed;
    double spent_usd;
    double held_usd;
    size_t holds;
    struct pd_tab *tab; /* or NULL. It never changes */
    char *over_quota;   /* why, once it is */
};

/* Not under the lock. */
void pd_purse_refresh_quota(pd_purse *purse);

/* Under the lock. The first is pd_purse_over_quota, as of the last refresh. */
const char *pd_purse_check_quota(pd_purse *purse, const pd_model *model);
bool pd_purse_may_run_out(const pd_purse *purse); /* by the calls in flight */

#endif
