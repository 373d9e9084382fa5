#include "runner/trial/warden.h"

#include "base/thread.h"

#include "base/units.h"

enum {
    /* For an agent to take in the refusal, and write out what it has. */
    GRACE_MS = 5000,
    /* The same, where only its logs will be kept. */
    SHORT_GRACE_MS = 1000,
    SHORTEST_SLEEP_MS = 10,
    MOST_PATIENCES = 10,
};

struct pd_warden {
    pd_account *account;
    pd_wait outer;
    int64_t timeout_ms;
    int64_t most_waited_ms;
    int64_t began_ms;
    pd_cancel *end;
    pthread_t thread;
    bool has_thread;
};

static int64_t left_ms(const pd_warden *warden)
{
    return warden->timeout_ms -
           (pd_now_ms() - warden->began_ms - pd_account_waited_ms(warden->account));
}

/* Each wait has an end, but an agent can draw one after another. Returns what it may still wait. */
static int64_t limit_waiting(const pd_warden *warden)
{
    int64_t rest_ms = warden->most_waited_ms - pd_account_waited_ms(warden->account);
    if (rest_ms <= 0) {
        PD_AUTO(char) *most = pd_format_duration(warden->most_waited_ms);
        PD_AUTO(char) *why = pd_format("the agent's calls have waited for %s in all; lower -j, or "
                                       "raise the model's `patience`",
                                       most);
        pd_account_stop(warden->account, PD_STOP_OUTAGE, why);
    }
    return rest_ms;
}

/* Returns false if there is no more to watch for. `alarm` may be NULL. */
static bool doze(const pd_warden *warden, int64_t duration_ms, const pd_cancel *alarm)
{
    struct pollfd fds[] = {{.fd = pd_cancel_fd(warden->end), .events = POLLIN},
                           {.fd = pd_cancel_fd(alarm), .events = POLLIN}};
    pd_error woken;
    (void)pd_poll(fds, PD_COUNT(fds), pd_wait_within(warden->outer, duration_ms), &woken);
    return !pd_cancel_fired(warden->end) && pd_wait_check(warden->outer, &woken) == PD_OK;
}

/* The agent's time runs no faster than ours, so sleeping for all that is left is never too long. */
static void *watch(void *context)
{
    pd_warden *warden = context;
    const pd_cancel *alarm = pd_account_alarm(warden->account);
    int64_t rest_ms = left_ms(warden);
    int64_t may_wait_ms = warden->most_waited_ms;
    while (rest_ms > 0 && !pd_cancel_fired(alarm) &&
           doze(warden, PD_MAX(PD_MIN(rest_ms, may_wait_ms), SHORTEST_SLEEP_MS), alarm)) {
        rest_ms = left_ms(warden);
        may_wait_ms = limit_waiting(warden);
    }
    if (rest_ms > 0 && pd_cancel_fired(alarm)) {
        bool is_scored = pd_account_stopped(warden->account) == PD_STOP_TRIAL_BUDGET;
        int64_t grace_ms = is_scored ? GRACE_MS : SHORT_GRACE_MS;
        (void)doze(warden, PD_MIN(grace_ms, rest_ms), NULL);
    }
    pd_cancel_fire(warden->end);
    return NULL;
}

pd_status pd_warden_start(pd_account *account, int64_t timeout_ms, int64_t patience_ms,
                          pd_wait outer, pd_warden **out, pd_error *err)
{
    timeout_ms = timeout_ms > 0 ? timeout_ms : INT64_MAX / 2;
    int64_t most_waited_ms = PD_MAX(timeout_ms, MOST_PATIENCES * patience_ms);
    PD_AUTO(pd_warden) *warden = pd_alloc(sizeof *warden);
    *warden = (pd_warden){account, outer, timeout_ms, most_waited_ms, pd_now_ms()};
    PD_TRY(pd_cancel_new(&warden->end, err));
    PD_TRY(pd_thread_start(&warden->thread, watch, warden, err));
    warden->has_thread = true;
    *out = PD_TAKE(warden);
    return PD_OK;
}

pd_wait pd_warden_wait(const pd_warden *warden)
{
    return (pd_wait){warden->end};
}

void pd_warden_free(pd_warden *warden)
{
    if (warden == NULL) {
        return;
    }
    if (warden->has_thread) {
        pd_cancel_fire(warden->end);
        pthread_join(warden->thread, NULL);
    }
    pd_cancel_free(warden->end);
    free(warden);
}
