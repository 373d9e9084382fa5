/* paddock cancel */
#include "api/cli/cli.h"

#include <stdio.h>

#include "api/cli/remote/client.h"
#include "api/cli/remote/run.h"
#include "runner/store/output.h"

enum {
    JSON,
    SERVER
};
enum {
    POLL_MS = 50,
    PATIENCE_MS = 120 * 1000
};

/* It asks again and again, since a runner that is just starting forgets earlier requests. */
static pd_status stop(const pd_output *output, pd_error *err)
{
    pd_wait wait = pd_wait_within((pd_wait){0}, PATIENCE_MS);
    while (pd_output_is_live(output)) {
        PD_TRY(pd_output_ask_to_stop(output, err));
        if (pd_sleep(POLL_MS, wait, err) != PD_OK) {
            pd_error_set(err, PD_ERR_TIMEOUT, "the runner of %s has not stopped after %d s",
                         pd_output_folder(output), PATIENCE_MS / 1000);
            return pd_error_hint(err, "it may be suspended; killing it loses no finished trial");
        }
    }
    return PD_OK;
}

static int cancel(const pd_arguments *arguments)
{
    pd_error err;
    const char *run = arguments->operands.items[0];
    const char *server = pd_flag_value(arguments, SERVER);
    if (pd_is_remote_run(run, server)) {
        bool json = pd_flag_value(arguments, JSON) != NULL;
        return pd_console_outcome(pd_remote_run_cancel(run, server, json, &err), &err);
    }
    PD_AUTO(pd_output) *output = NULL;
    if (pd_output_read(run, &output, &err) != PD_OK) {
        return pd_console_outcome(err.status, &err);
    }
    bool was_live = pd_output_is_live(output);
    PD_AUTO(char) *command = NULL;
    if (stop(output, &err) != PD_OK ||
        pd_store_note(pd_output_store(output), PD_NOTE_COMMAND, &command, &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_FAILED);
    }
    if (pd_flag_value(arguments, JSON) != NULL) {
        PD_AUTO(json_t) *json =
            json_pack("{s:b, s:o}", "stopped", was_live, "resume", pd_json_text(command));
        pd_console_json(json);
    } else if (was_live) {
        PD_AUTO(char) *shown = pd_printable(command != NULL ? command : "the same command");
        printf("Stopped. To resume:\n  %s\n", shown);
    } else {
        puts("No runner is using that folder.");
    }
    return PD_EXIT_DONE;
}

const pd_verb pd_verb_cancel = {
    .name = "cancel",
    .operands = "RUN",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Stop a run cleanly, so that it can be resumed.",
    .flags = {[JSON] = {"--json", .help = "print the outcome as JSON"}, [SERVER] = PD_SERVER_FLAG},
    .run = cancel,
};
