#include "api/cli/running.h"

#include <errno.h>
#include <unistd.h>

#include "api/cli/interrupt.h"
#include "api/cli/logs.h"
#include "api/cli/progress.h"
#include "api/cli/remote/receipt.h"
#include "api/cli/scoreboard.h"
#include "api/cli/stopping.h"
#include "runner/prepare/cache.h"
#include "sandbox/git/objects.h"

pd_status pd_cli_read_running_flags(const pd_arguments *arguments, pd_run_plan *plan, pd_error *err)
{
    const char *out = pd_flag_value(arguments, PD_FLAG_OUT);
    plan->options = pd_cli_load_options(pd_flag_value(arguments, PD_FLAG_BACKEND));
    plan->rebuild = pd_flag_value(arguments, PD_FLAG_REBUILD) != NULL;
    plan->retry_errors = pd_flag_value(arguments, PD_FLAG_RETRY_ERRORS) != NULL;
    PD_TRY(pd_cli_read_count(pd_flag_value(arguments, PD_FLAG_JOBS), "-j", PD_MAX_CONCURRENCY,
                             &plan->concurrency, err));
    PD_TRY(pd_cache_max_bytes(&plan->cache_max_bytes, err));
    return out != NULL ? pd_output_check(out, err) : PD_OK;
}

char *pd_cli_resuming_command(const pd_errand *errand, const char *folder)
{
    const pd_arguments *arguments = errand->arguments;
    PD_AUTO(pd_strings) words = {0};
    pd_strings_adopt(&words, pd_shell_word(program_invocation_name));
    pd_strings_add(&words, errand->verb->name);
    for (size_t i = 0; i < arguments->operands.count; i++) {
        const char *operand = arguments->operands.items[i];
        PD_AUTO(char) *path = pd_format("%s%s", operand[0] == '-' ? "./" : "", operand);
        pd_strings_adopt(&words, pd_shell_word(path));
    }
    for (size_t i = PD_FLAG_OUT + 1; errand->verb->flags[i].name != NULL; i++) {
        const pd_flag *flag = &errand->verb->flags[i];
        for (size_t j = 0; j < arguments->flags[i].count; j++) {
            pd_strings_add(&words, flag->alias != NULL ? flag->alias : flag->name);
            if (flag->value != NULL) {
                pd_strings_adopt(&words, pd_shell_word(arguments->flags[i].items[j]));
            }
        }
    }
    pd_strings_add(&words, "--out");
    pd_strings_adopt(&words, pd_shell_word(folder));
    return pd_strings_join(&words, " ");
}

char *pd_cli_command_from_anywhere(const char *command)
{
    PD_AUTO(char) *folder = getcwd(NULL, 0);
    PD_AUTO(char) *here = pd_shell_word(folder != NULL ? folder : ".");
    return pd_format("cd %s && %s", here, command);
}

size_t pd_cli_trials_left(const pd_run_tally *tally)
{
    size_t left = 0;
    for (size_t i = 0; i < tally->count; i++) {
        left += tally->agents[i].planned - tally->agents[i].finished;
    }
    return left;
}

typedef struct running {
    const pd_errand *errand;
    pd_run_plan plan;
    pd_display *display;
    const pd_cancel *cancel;
    pd_host *host;
    pd_output *output;
    char *command;
    char *command_from_anywhere;
    pd_strings refusals;
    pd_run_tally tally;
    pd_git_starter *git_starter;
} running;

static void running_cleanup(running *r)
{
    pd_host_free(r->host);
    pd_display_cleanup(&r->display);
    pd_output_free(r->output);
    free(r->command);
    free(r->command_from_anywhere);
    pd_strings_cleanup(&r->refusals);
    pd_run_tally_cleanup(&r->tally);
    pd_git_starter_free(r->git_starter);
}

static pd_status claim(running *r, pd_error *err)
{
    const pd_errand *errand = r->errand;
    /* While the store waits for the disk. No sooner: a Docker engine starts libcurl, and the two
     * may not start the libssh2 that they share at the same time. */
    r->git_starter = pd_git_starter_new();
    const char *out = pd_flag_value(errand->arguments, PD_FLAG_OUT);
    PD_TRY(out != NULL ? pd_receipt_check_absent(out, err) : PD_OK);
    PD_TRY(pd_output_claim(out, &r->output, err));
    r->command = pd_cli_resuming_command(errand, pd_output_folder(r->output));
    r->command_from_anywhere = pd_cli_command_from_anywhere(r->command);
    r->plan.command = r->command_from_anywhere;
    PD_AUTO(pd_strings) logs = {0};
    pd_cli_find_logs(&logs);
    pd_host_add_logs(r->host, &logs);
    if (errand->stock != NULL) {
        PD_TRY(errand->stock(errand->context, &r->plan, r->host, r->output, err));
    }
    return pd_run_enrol(r->host, r->output, &r->plan, &r->refusals, err);
}

/* Up to the first trial. Bad input is in r->refusals. */
static pd_status begin(running *r, pd_error *err)
{
    PD_TRY(pd_host_open(PD_DEFAULT_TENANT, pd_display_log(r->display), r->cancel, &r->host, err));
    PD_TRY(pd_run_check(r->host, &r->plan, &r->refusals, err));
    pd_status status = r->refusals.count == 0 ? claim(r, err) : PD_OK;
    if (pd_is_refusal(status)) {
        pd_strings_adopt(&r->refusals, pd_format("paddock: %s", err->message));
        return PD_OK;
    }
    return status;
}

static pd_status execute(running *r, pd_error *err)
{
    PD_AUTO(pd_stop_watch) *watch = NULL;
    PD_TRY(pd_stop_watch_new(r->output, r->cancel, &watch, err));
    return pd_run_execute(r->host, r->output, &r->plan, pd_display_watcher(r->display), &r->tally,
                          err);
}

/* The host goes first, since it may yet have something to log. */
static void fall_silent(running *r)
{
    pd_host_free(PD_TAKE(r->host));
    pd_display_free(PD_TAKE(r->display));
}

static int conclude(const running *r, const pd_error *failure)
{
    pd_error err;
    PD_AUTO(pd_summary) summary = {0};
    pd_ending ending = {r->output, &summary, &r->tally,
                        pd_flag_value(r->errand->arguments, PD_FLAG_JSON) != NULL};
    int status = PD_EXIT_FAILED;
    pd_status summed = pd_output_check_held(r->output, &err);
    if (summed == PD_OK) {
        summed = pd_summary_read(pd_output_store(r->output), &summary, &err);
    }
    if (summed == PD_OK) {
        summed = pd_summary_write(&summary, r->output, &err);
        status = r->errand->conclude(r->errand->context, &ending);
    }
    if (failure != NULL || summed != PD_OK) {
        failure = failure != NULL ? failure : &err;
        status = pd_console_fail(failure, status != PD_EXIT_DONE ? status : PD_EXIT_FAILED);
    }

    size_t left = pd_cli_trials_left(&r->tally);
    for (size_t i = 0; i < r->tally.why_left.count; i++) {
        pd_console_say("paddock: %s", r->tally.why_left.items[i]);
    }
    if (failure != NULL && failure->status == PD_ERR_NO_SPACE) {
        pd_console_say("A disk is full. Free some space, then resume with:\n  %s", r->command);
    } else if (left > 0 && (!r->plan.only_tests || pd_cancel_fired(r->cancel))) {
        pd_console_say("%zu trial%s left. To resume:\n  %s", left, left == 1 ? " is" : "s are",
                       r->command);
    }
    return left > 0 ? PD_EXIT_UNRUN : status;
}

static int carry_out(const pd_errand *errand, const pd_cancel *cancel)
{
    pd_error err;
    PD_AUTO(running) r = {errand, errand->plan, pd_display_new(), cancel};
    pd_status status = begin(&r, &err);
    if (status == PD_OK && r.refusals.count == 0) {
        status = execute(&r, &err);
        fall_silent(&r);
        return conclude(&r, status != PD_OK ? &err : NULL);
    }
    fall_silent(&r);
    for (size_t i = 0; i < r.refusals.count; i++) {
        pd_console_say("%s", r.refusals.items[i]);
    }
    if (status == PD_ERR_NO_SPACE) {
        pd_error_hint(&err, "a disk is full; free some space, then repeat the command");
        return pd_console_fail(&err, PD_EXIT_UNRUN);
    }
    return status != PD_OK ? pd_console_fail(&err, PD_EXIT_FAILED) : PD_EXIT_BAD_INPUT;
}

int pd_cli_carry_out(const pd_errand *errand)
{
    pd_error err;
    PD_AUTO(pd_interrupt) *interrupt = NULL;
    if (pd_interrupt_watch(&interrupt, &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_FAILED);
    }
    int status = carry_out(errand, pd_interrupt_cancel(interrupt));
    return status == PD_EXIT_BAD_INPUT ? status : pd_interrupt_exit_status(interrupt, status);
}

int pd_cli_conclude_with_scores(void *context, const pd_ending *ending)
{
    (void)context;
    const char *folder = pd_output_folder(ending->output);
    if (ending->json) {
        PD_AUTO(json_t) *json = pd_summary_to_json(ending->summary);
        json_object_set_new(json, "out", pd_json_text(folder));
        pd_console_json(json);
    } else {
        pd_scoreboard_print(ending->summary, folder);
    }
    size_t errors = 0;
    for (size_t i = 0; i < ending->tally->count; i++) {
        errors += ending->tally->agents[i].errors;
    }
    return errors > 0 ? PD_EXIT_FAILED : PD_EXIT_DONE;
}
