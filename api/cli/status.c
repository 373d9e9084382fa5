/* paddock status */
#include "api/cli/looking.h"

#include <stdio.h>
#include <string.h>

#include "api/cli/in_hand.h"
#include "api/cli/remote/client.h"
#include "api/cli/remote/run.h"
#include "api/cli/scoreboard.h"
#include "api/cli/table.h"
#include "runner/report/standing.h"

enum {
    JSON,
    SERVER
};
enum {
    MAX_MESSAGE_LINES = 4,
};

static void print_message(const char *message)
{
    for (int lines = 0; *message != '\0' && lines < MAX_MESSAGE_LINES; lines++) {
        size_t length = strcspn(message, "\n");
        pd_print_line("    %.*s", (int)length, message);
        message += length + (message[length] != '\0' ? 1 : 0);
    }
    if (*message != '\0') {
        puts("    ...");
    }
}

static void print_headline(const pd_standing *standing, const char *folder)
{
    size_t planned = standing->all.planned;
    size_t errors = pd_counts_errors(&standing->all);
    PD_AUTO(char) *of_them = pd_format(", %zu of them in an error", errors);
    pd_print_line("%s: %s. %zu of %zu trial%s finished%s.", folder,
                  pd_run_state_name(standing->state), pd_counts_finished(&standing->all), planned,
                  pd_plural(planned), errors > 0 ? of_them : "");
    if (standing->why_paused != NULL) {
        puts("  It goes on by itself once what it waits for is back:");
        print_message(standing->why_paused);
    }
    if (standing->why_left != NULL) {
        puts("  Some trials are left for a later run:");
        print_message(standing->why_left);
    }
    if (standing->state == PD_RUN_STOPPED && standing->awaiting_test > 0) {
        printf("  Of the rest, %zu need%s only a test: no finished agent runs again.\n",
               standing->awaiting_test, standing->awaiting_test == 1 ? "s" : "");
    }
}

static void print_active(const pd_standing *standing)
{
    PD_AUTO(pd_in_hand) list = {0};
    size_t at_work = 0;
    for (size_t i = 0; i < standing->active_count; i++) {
        const pd_active_trial *trial = &standing->active[i];
        at_work += trial->is_at_work ? 1 : 0;
        PD_AUTO(char) *phase = trial->is_at_work && trial->attempts > 1
                                   ? pd_format("%s (attempt %u)", trial->phase, trial->attempts)
                                   : pd_strdup(trial->phase);
        pd_in_hand_add(&list, trial->task, trial->agent, trial->epoch, trial->seconds, phase);
    }
    printf("\n%zu running, %zu starting:\n", at_work, list.count - at_work);
    pd_in_hand_print(&list);
}

static void print_errors(const pd_standing *standing)
{
    size_t others = pd_counts_errors(&standing->all);
    puts("\nCommonest errors:");
    for (size_t i = 0; i < standing->error_count; i++) {
        const pd_common_error *error = &standing->errors[i];
        pd_print_line("  %zu %s, %s task %s, agent %s, epoch %u:", error->count,
                      pd_trial_status_name(error->status), error->count > 1 ? "as in" : "in",
                      error->task, error->agent, error->epoch);
        print_message(error->message);
        others -= error->count;
    }
    if (others > 0) {
        printf("  and %zu other%s\n", others, pd_plural(others));
    }
}

static void print_advice(const pd_standing *standing)
{
    const char *command = standing->resume;
    if (standing->state == PD_RUN_STOPPED) {
        puts("\nTo resume:");
        pd_print_line("  %s", command != NULL ? command : "repeat the command that began it");
    } else if (standing->state == PD_RUN_FINISHED && standing->error_count > 0 && command != NULL) {
        puts("\nTo try those again:");
        pd_print_line("  %s%s", command,
                      strstr(command, " --retry-errors ") == NULL ? " --retry-errors" : "");
    }
}

static void print_standing(const pd_standing *standing, const char *folder)
{
    print_headline(standing, folder);
    if (standing->active_count > 0) {
        print_active(standing);
    } else if (standing->state == PD_RUN_RUNNING) {
        puts("  No trial is at work just now, as while tasks are prepared or a retry waits.");
    }
    if (standing->summary.agent_count > 0) {
        putchar('\n');
        pd_scoreboard_print_agents(&standing->summary);
    }
    if (standing->error_count > 0) {
        print_errors(standing);
    }
    print_advice(standing);
}

static pd_status report(const pd_arguments *arguments, pd_error *err)
{
    const char *run = arguments->operands.items[0];
    const char *server = pd_flag_value(arguments, SERVER);
    PD_AUTO(pd_receipt) receipt = {0};
    PD_TRY(pd_receipt_read(run, &receipt, err));
    if (pd_is_unfetched_run(run, server)) {
        return pd_remote_run_status(run, server, pd_flag_value(arguments, JSON) != NULL, err);
    }
    PD_AUTO(pd_output) *output = NULL;
    PD_AUTO(pd_standing) standing = {0};
    PD_TRY(pd_cli_look_at(run, &output, err));
    PD_TRY(pd_standing_read(output, &standing, err));
    if (receipt.server != NULL) {
        free(standing.resume);
        standing.resume = PD_TAKE(receipt.command);
    }
    if (pd_flag_value(arguments, JSON) != NULL) {
        PD_AUTO(json_t) *json = pd_standing_to_json(&standing);
        pd_console_json(json);
    } else {
        print_standing(&standing, pd_output_folder(output));
    }
    return PD_OK;
}

const pd_verb pd_verb_status = {
    .name = "status",
    .operands = "RUN",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Say how far a run has come, and its scores so far.",
    .flags = {[JSON] = {"--json", .help = "print the same as JSON"}, [SERVER] = PD_SERVER_FLAG},
    .attempt = report,
};
