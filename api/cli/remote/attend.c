#include "api/cli/remote/attend.h"

#include <signal.h>
#include <string.h>

#include "api/cli/remote/download.h"
#include "api/cli/remote/follow.h"
#include "api/cli/remote/run_json.h"

enum {
    ASKING_MS = 30 * 1000,
    STOPPING_MS = 120 * 1000,
};

pd_status pd_visit_open(pd_visit *visit, const char *url, pd_error *err)
{
    PD_TRY(pd_interrupt_watch(&visit->interrupt, err));
    visit->display = pd_display_new();
    return pd_remote_open(url, pd_visit_log(visit), &visit->remote, err);
}

void pd_visit_cleanup(pd_visit *visit)
{
    pd_remote_free(visit->remote);
    pd_display_free(visit->display);
    pd_output_free(visit->output);
    pd_receipt_cleanup(&visit->receipt);
    free(visit->command);
    pd_interrupt_free(visit->interrupt);
}

pd_wait pd_visit_wait(const pd_visit *visit)
{
    return (pd_wait){pd_interrupt_cancel(visit->interrupt)};
}

pd_log pd_visit_log(const pd_visit *visit)
{
    return pd_display_log(visit->display);
}

void pd_visit_fall_silent(pd_visit *visit)
{
    if (visit->remote != NULL) {
        pd_remote_set_log(visit->remote, pd_console_log());
    }
    pd_display_free(PD_TAKE(visit->display));
}

int pd_visit_fail(pd_visit *visit, const pd_error *err)
{
    pd_visit_fall_silent(visit);
    if (err->status == PD_ERR_CANCELLED) {
        return pd_interrupt_exit_status(visit->interrupt, PD_EXIT_FAILED);
    }
    return pd_console_outcome(err->status, err);
}

pd_status pd_remote_ask_run(pd_remote *remote, const char *method, const char *id, const char *rest,
                            pd_wait wait, json_t **out, pd_error *err)
{
    PD_AUTO(char) *path = pd_format("/v1/runs/%s%s", id, rest);
    pd_remote_request request = {method, path, .repeatable = true, .wait = wait};
    return pd_remote_ask(remote, &request, out, err);
}

/* A terminal that closes is no reason to stop what needs none. */
static bool is_told_to_stop_run(const pd_visit *visit)
{
    int status = pd_interrupt_exit_status(visit->interrupt, 0);
    return visit->stops_run && status != 0 && status != 128 + SIGHUP;
}

static pd_status stop_run(const pd_visit *visit, pd_follower *follower, pd_error *err)
{
    PD_AUTO(json_t) *run = NULL;
    pd_log_printf(pd_visit_log(visit), PD_LOG_PROGRESS, "cancelling run %s", visit->receipt.id);
    if (pd_remote_ask_run(visit->remote, "POST", visit->receipt.id, "/cancel",
                          pd_wait_within((pd_wait){0}, ASKING_MS), &run, err) != PD_OK) {
        return pd_error_wrap(err, "cancel run %s", visit->receipt.id);
    }
    if (pd_follow(follower, pd_wait_within((pd_wait){0}, STOPPING_MS), err) != PD_OK) {
        return pd_error_wrap(err, "wait for run %s to stop", visit->receipt.id);
    }
    return PD_OK;
}

static pd_status see_out(pd_visit *visit, pd_follower *follower, pd_error *err)
{
    pd_wait wait = pd_visit_wait(visit);
    pd_status status = pd_follow(follower, wait, err);
    if (status == PD_ERR_CANCELLED && is_told_to_stop_run(visit)) {
        status = stop_run(visit, follower, err);
        wait = (pd_wait){0};
    }
    pd_error unwritten;
    pd_status written = pd_receipt_write(&visit->receipt, visit->output, &unwritten);
    PD_TRY(status);
    if (written != PD_OK) {
        *err = unwritten;
        return written;
    }
    return pd_download(visit->remote, visit->receipt.id, visit->output, pd_visit_log(visit), wait,
                       err);
}

static void say_reasons(const json_t *run)
{
    PD_AUTO(pd_strings) reasons = {0};
    pd_json_get_texts(run, "reasons", &reasons);
    for (size_t i = 0; i < reasons.count; i++) {
        pd_console_say("paddock: %s", reasons.items[i]);
    }
}

static int give_up(pd_visit *visit, const json_t *end, const pd_error *err)
{
    int status = pd_visit_fail(visit, err);
    const char *id = visit->receipt.id;
    say_reasons(end);
    if (end != NULL) {
        pd_console_say("Run %s has ended, but is not downloaded. To try again:\n  %s", id,
                       visit->command);
    } else if (err->status != PD_ERR_NOT_FOUND) {
        PD_AUTO(char) *url = pd_shell_word(pd_remote_url(visit->remote));
        pd_console_say("Run %s goes on without this command. To follow it again:\n  %s\n"
                       "To stop it:\n  paddock cancel %s --server %s",
                       id, visit->command, id, url);
    }
    return status == PD_EXIT_BAD_INPUT ? PD_EXIT_FAILED : status; /* something was started */
}

static int say_what_is_left(const pd_visit *visit, const json_t *end, const pd_run_tally *tally,
                            int status)
{
    size_t left = pd_cli_trials_left(tally);
    say_reasons(end);
    const char *resume = visit->stops_run ? visit->command : visit->receipt.command;
    if (left > 0) {
        pd_console_say("%zu trial%s left. To resume:\n  %s", left, left == 1 ? " is" : "s are",
                       resume != NULL ? resume : "repeat the command that began it");
        return PD_EXIT_UNRUN;
    }
    bool has_failed = strcmp(pd_run_json_text(end, "state"), "failed") == 0;
    return has_failed && status == PD_EXIT_DONE ? PD_EXIT_FAILED : status;
}

/* Somebody may have resumed the run between its end and its download. */
static pd_status check_whole(const pd_summary *summary, const json_t *end, pd_error *err)
{
    size_t finished = 0;
    for (size_t i = 0; i < summary->agent_count; i++) {
        finished += pd_counts_finished(&summary->agents[i].counts);
    }
    size_t expected = pd_run_json_count(json_object_get(end, "progress"), "finished");
    return finished >= expected
               ? PD_OK
               : pd_error_set(err, PD_ERR_IO,
                              "the download has %zu of the run's %zu results; it may have been "
                              "resumed meanwhile",
                              finished, expected);
}

static int attend(pd_visit *visit, bool json, int (*conclude)(void *, const pd_ending *),
                  void *context)
{
    pd_error err;
    PD_AUTO(pd_follower) follower = {visit->remote, &visit->receipt,
                                     pd_display_watcher(visit->display), pd_visit_log(visit)};
    PD_AUTO(pd_output) *output = NULL;
    PD_AUTO(pd_summary) summary = {0};
    if (see_out(visit, &follower, &err) != PD_OK ||
        pd_output_read(pd_output_folder(visit->output), &output, &err) != PD_OK ||
        pd_summary_read(pd_output_store(output), &summary, &err) != PD_OK ||
        check_whole(&summary, follower.end, &err) != PD_OK) {
        return give_up(visit, follower.end, &err);
    }
    pd_visit_fall_silent(visit);
    PD_AUTO(pd_run_tally) tally = pd_run_json_tally(json_object_get(follower.end, "progress"));
    int status = conclude(context, &(pd_ending){output, &summary, &tally, json});
    return say_what_is_left(visit, follower.end, &tally, status);
}

int pd_visit_attend(pd_visit *visit, bool json,
                    int (*conclude)(void *context, const pd_ending *ending), void *context)
{
    int status = attend(visit, json, conclude, context);
    return pd_interrupt_exit_status(visit->interrupt, status);
}
