/* A call is admitted while what is spent, with the holds of the calls in flight, is under each
 * budget. So if no call uses more than its hold, a budget is passed by less than one call. */
#include "runner/model/account.h"

#include <inttypes.h>
#include <pthread.h>

#include "runner/shares/allowance.h"
#include "runner/store/spending.h"

enum {
    LOOK_FOR_CANCEL_MS = 50
};

struct pd_account {
    pd_account_spec spec;
    pd_cancel *alarm;
    int64_t row;
    pthread_mutex_t recording; /* taken before the purse's lock */
    pd_error unrecorded;       /* under `recording` */

    pd_bill spent;
    pd_bill held;
    uint64_t asked;
    pd_model_stop stop;
    char *why;
    char *fault;
    size_t waiters;
    int64_t waited_ms; /* up to `counted_at_ms` */
    int64_t counted_at_ms;
};

pd_status pd_account_open(const pd_account_spec *spec, pd_account **out, pd_error *err)
{
    PD_AUTO(pd_account) *account = pd_alloc(sizeof *account);
    *account = (pd_account){
        .spec = *spec,
        .recording = PTHREAD_MUTEX_INITIALIZER,
        .spent = {.has_model = true, .lacks_prices = !spec->model->prices.known},
    };
    PD_TRY(pd_cancel_new(&account->alarm, err));
    if (spec->purse->store != NULL) {
        PD_TRY(pd_store_add_spending(spec->purse->store,
                                     &(pd_spending_row){spec->trial, account->spent}, &account->row,
                                     err));
    }
    *out = PD_TAKE(account);
    return PD_OK;
}

void pd_account_free(pd_account *account)
{
    if (account != NULL) {
        pd_cancel_free(account->alarm);
        pthread_mutex_destroy(&account->recording);
        free(account->why);
        free(account->fault);
        free(account);
    }
}

static void lock(const pd_account *account)
{
    pthread_mutex_lock(&account->spec.purse->lock);
}

static void unlock(const pd_account *account)
{
    pthread_mutex_unlock(&account->spec.purse->lock);
}

static void stop_locked(pd_account *account, pd_model_stop stop, const char *why)
{
    if (account->stop == PD_STOP_NONE) {
        account->stop = stop;
        account->why = pd_strdup(why);
        pd_cancel_fire(account->alarm);
        pthread_cond_broadcast(&account->spec.purse->changed);
    }
}

void pd_account_stop(pd_account *account, pd_model_stop stop, const char *why)
{
    lock(account);
    stop_locked(account, stop, why);
    unlock(account);
}

pd_model_stop pd_account_stopped(pd_account *account)
{
    lock(account);
    pd_model_stop stop = account->stop;
    unlock(account);
    return stop;
}

const pd_cancel *pd_account_alarm(const pd_account *account)
{
    return account->alarm;
}

static void note_fault_locked(pd_account *account, const char *why)
{
    free(account->fault);
    account->fault = pd_strdup(why);
}

void pd_account_note_fault(pd_account *account, const char *why)
{
    lock(account);
    note_fault_locked(account, why);
    unlock(account);
}

/* An agent with a call in flight is not being kept waiting, or it could stop its clock by queueing
 * one call behind another. */
static bool is_kept_waiting(const pd_account *account)
{
    return account->waiters > 0 && account->held.calls == 0;
}

/* Comes before each change to `waiters` or `held`. */
static void count_waiting(pd_account *account)
{
    int64_t now_ms = pd_now_ms();
    account->waited_ms += is_kept_waiting(account) ? now_ms - account->counted_at_ms : 0;
    account->counted_at_ms = now_ms;
}

static void begin_waiting_locked(pd_account *account)
{
    count_waiting(account);
    account->waiters++;
}

static void end_waiting_locked(pd_account *account)
{
    count_waiting(account);
    account->waiters--;
}

void pd_account_begin_waiting(pd_account *account)
{
    lock(account);
    begin_waiting_locked(account);
    unlock(account);
}

void pd_account_end_waiting(pd_account *account)
{
    lock(account);
    end_waiting_locked(account);
    unlock(account);
}

int64_t pd_account_waited_ms(pd_account *account)
{
    lock(account);
    count_waiting(account);
    int64_t waited_ms = account->waited_ms;
    unlock(account);
    return waited_ms;
}

static pd_status write_down(const pd_account *account, const pd_bill *spent, const pd_bill *held,
                            pd_error *err)
{
    const pd_purse *purse = account->spec.purse;
    if (purse->tab != NULL && pd_tab_record(purse->tab, err) != PD_OK) {
        /* The tenant reads this, and the cause names the server's files. */
        return pd_error_set(err, err->status, "the server cannot record the tenant's spending");
    }
    return purse->store != NULL
               ? pd_store_put_spending(purse->store, account->row, spent, held, err)
               : PD_OK;
}

/* The figures are read in the order in which they are written, so the store's are never stale.
 * Money that cannot be recorded is not spent: a failure stops the account. */
static bool record(pd_account *account)
{
    pthread_mutex_lock(&account->recording);
    lock(account);
    pd_bill spent = account->spent;
    pd_bill held = account->held;
    unlock(account);
    pd_error err;
    bool recorded = write_down(account, &spent, &held, &err) == PD_OK;
    if (!recorded) {
        account->unrecorded = err;
        pd_account_stop(account, PD_STOP_OUTAGE, "the runner cannot record what is spent");
    }
    pthread_mutex_unlock(&account->recording);
    return recorded;
}

static pd_bill bill_of_hold(const pd_account *account, const pd_hold *hold)
{
    return pd_bill_of_hold(&hold->most, &account->spec.model->prices);
}

static void take_hold(pd_account *account, const pd_bill *most)
{
    count_waiting(account);
    pd_bill_add(&account->held, most);
    account->spec.purse->held_usd += most->usd;
    account->spec.purse->holds++;
}

static void release_hold(pd_account *account, const pd_bill *most)
{
    pd_purse *purse = account->spec.purse;
    pd_bill *held = &account->held;
    count_waiting(account);
    held->calls--;
    held->estimated_calls--;
    held->input_tokens -= most->input_tokens;
    held->output_tokens -= most->output_tokens;
    /* No error of rounding outlasts the last hold. */
    held->usd = held->calls > 0 ? held->usd - most->usd : 0;
    purse->held_usd = --purse->holds > 0 ? purse->held_usd - most->usd : 0;
    pthread_cond_broadcast(&purse->changed);
}

static void settle_quota(const pd_account *account, const pd_hold *hold,
                         const pd_model_reply *reply)
{
    const pd_account_spec *spec = &account->spec;
    if (spec->purse->tab != NULL) {
        pd_tab_settle(spec->purse->tab, spec->model, &hold->most,
                      reply != NULL ? &reply->usage : &(pd_usage){0});
    }
}

static bool uses_up_tokens(const pd_bill *bill, const pd_budget *budget)
{
    return budget->trial_tokens > 0 &&
           bill->input_tokens + bill->output_tokens >= budget->trial_tokens;
}

/* The trial's own budget comes first, since it leaves a result that counts. */
static void stop_if_spent(pd_account *account)
{
    pd_purse *purse = account->spec.purse;
    const pd_bill *spent = &account->spent;
    PD_AUTO(char) *why = NULL;
    pd_model_stop stop = PD_STOP_TRIAL_BUDGET;
    if (uses_up_tokens(spent, &purse->budget)) {
        why =
            pd_format("this trial has used %" PRIu64 " tokens, and budget.trial_tokens is %" PRIu64,
                      spent->input_tokens + spent->output_tokens, purse->budget.trial_tokens);
    } else if (pd_usd_reaches(spent->usd, purse->budget.trial_usd)) {
        why =
            pd_format("this trial has spent %s, and budget.trial_usd is %s",
                      pd_dollars_of(spent->usd).text, pd_dollars_of(purse->budget.trial_usd).text);
    } else if (pd_usd_reaches(purse->spent_usd, purse->budget.usd)) {
        stop = PD_STOP_RUN_BUDGET;
        why =
            pd_format("the run has spent %s, and budget.usd is %s",
                      pd_dollars_of(purse->spent_usd).text, pd_dollars_of(purse->budget.usd).text);
    } else {
        stop = PD_STOP_RUN_BUDGET;
        why = pd_strdup(pd_purse_check_quota(purse, account->spec.model));
    }
    if (why != NULL) {
        stop_locked(account, stop, why);
    }
}

static bool trial_may_run_out(const pd_account *account)
{
    const pd_budget *budget = &account->spec.purse->budget;
    pd_bill most = account->spent;
    pd_bill_add(&most, &account->held);
    return uses_up_tokens(&most, budget) || pd_usd_reaches(most.usd, budget->trial_usd);
}

/* If it need not, and the account has not stopped, the call now has its hold on the tenant's quota:
 * other runs share that, so to look and to take must be one step. */
static bool must_wait(pd_account *account, const pd_hold *hold)
{
    const pd_purse *purse = account->spec.purse;
    stop_if_spent(account);
    return account->stop == PD_STOP_NONE &&
           (trial_may_run_out(account) || pd_purse_may_run_out(purse) ||
            (purse->tab != NULL && !pd_tab_try_hold(purse->tab, account->spec.model, &hold->most)));
}

static pd_status check_is_wanted(const pd_hold *hold, pd_wait wait, pd_error *err)
{
    PD_TRY(pd_wait_check(wait, err));
    return hold->has_left != NULL && hold->has_left(hold->context) ? pd_agent_hung_up(err) : PD_OK;
}

/* The end of `wait` also ends the agent's calls in flight. What they leave behind them must neither
 * admit this call nor decide whose fault the wait was. */
static pd_status await_room(pd_account *account, const pd_hold *hold, pd_wait wait, pd_error *err)
{
    pd_purse *purse = account->spec.purse;
    pd_status status = PD_OK;
    bool is_behind_others = false;
    const char *limit = NULL;
    begin_waiting_locked(account);
    while ((status = check_is_wanted(hold, wait, err)) == PD_OK && must_wait(account, hold)) {
        is_behind_others = is_kept_waiting(account);
        limit = pd_purse_may_run_out(purse) ? "budget.usd" : "the tenant's quota";
        int64_t until_ms = pd_now_ms() + LOOK_FOR_CANCEL_MS;
        pthread_cond_clockwait(&purse->changed, &purse->lock, CLOCK_MONOTONIC,
                               &(struct timespec){until_ms / 1000, until_ms % 1000 * 1000000});
    }
    end_waiting_locked(account);
    /* Other trials' calls are no fault of this agent's. */
    if (status != PD_OK && is_behind_others) {
        PD_AUTO(char) *why = pd_format(
            "its call was kept waiting by others that might have spent the rest of %s", limit);
        note_fault_locked(account, why);
    }
    return status;
}

static pd_status admit(pd_account *account, const pd_hold *hold, const pd_bill *most, pd_wait wait,
                       pd_error *err)
{
    account->asked++;
    PD_TRY(must_wait(account, hold) ? await_room(account, hold, wait, err) : PD_OK);
    if (account->stop != PD_STOP_NONE) {
        return pd_error_set(err, PD_ERR_LIMIT, "%s", account->why);
    }
    take_hold(account, most);
    return PD_OK;
}

pd_status pd_account_hold(pd_account *account, pd_hold *hold, pd_wait wait, pd_error *err)
{
    pd_bill most = bill_of_hold(account, hold);
    pd_purse_refresh_quota(account->spec.purse);
    lock(account);
    pd_status status = admit(account, hold, &most, wait, err);
    unlock(account);
    if (status == PD_OK && !record(account)) {
        settle_quota(account, hold, NULL);
        lock(account);
        release_hold(account, &most);
        status = pd_error_set(err, PD_ERR_LIMIT, "%s", account->why);
        unlock(account);
    }
    return status;
}

void pd_account_settle(pd_account *account, const pd_hold *hold, const pd_model_reply *reply)
{
    const pd_account_spec *spec = &account->spec;
    pd_bill most = bill_of_hold(account, hold);
    pd_bill call = {0};
    if (reply != NULL) {
        call = pd_bill_of_call(&reply->usage, &spec->model->prices, reply->estimated);
    }
    settle_quota(account, hold, reply);
    lock(account);
    pd_bill_add(&account->spent, &call);
    spec->purse->spent_usd += call.usd;
    release_hold(account, &most);
    unlock(account);
    (void)record(account);
    if (reply != NULL && spec->on_reply != NULL) {
        spec->on_reply(spec->context, &call, reply->flaw == NULL);
    }
}

pd_status pd_account_statement(pd_account *account, pd_statement *out, pd_error *err)
{
    pthread_mutex_lock(&account->recording);
    lock(account);
    *out =
        (pd_statement){account->spent, account->asked, account->stop, account->why, account->fault};
    unlock(account);
    pd_status status = account->unrecorded.status;
    if (status != PD_OK) {
        *err = account->unrecorded;
    }
    pthread_mutex_unlock(&account->recording);
    return status;
}
