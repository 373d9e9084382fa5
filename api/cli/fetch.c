/* paddock fetch */
#include "api/cli/remote/attend.h"

#include <string.h>

#include "api/cli/remote/run.h"

enum {
    SERVER,
    OUT,
    JSON
};

static pd_status claim(pd_visit *visit, const char *folder, const char *id, pd_error *err)
{
    pd_receipt *receipt = &visit->receipt;
    PD_TRY(pd_receipt_claim(folder, &visit->output, receipt, err));
    if (receipt->server == NULL) {
        receipt->server = pd_strdup(pd_remote_url(visit->remote));
        receipt->id = pd_strdup(id);
        PD_TRY(pd_receipt_write(receipt, visit->output, err));
    } else if (receipt->id == NULL || strcmp(receipt->id, id) != 0) {
        pd_error_set(err, PD_ERR_INVALID, "%s is the folder of another run", folder);
        return pd_error_hint(err, "nothing was overwritten; give --out another folder");
    }
    PD_AUTO(char) *word = pd_shell_word(folder);
    PD_AUTO(char) *url = pd_shell_word(pd_remote_url(visit->remote));
    visit->command = pd_format("paddock fetch %s --server %s", word, url);
    return PD_OK;
}

static pd_status begin(pd_visit *visit, const pd_arguments *arguments, pd_error *err)
{
    const char *operand = arguments->operands.items[0];
    const char *server = pd_flag_value(arguments, SERVER);
    PD_AUTO(pd_receipt) target = {0};
    PD_AUTO(json_t) *run = NULL;
    PD_TRY(pd_remote_run_read(operand, server, &target, err));
    PD_TRY(pd_visit_open(visit, pd_remote_named(server), err));
    PD_TRY(pd_remote_ask_run(visit->remote, "GET", target.id, "", pd_visit_wait(visit), &run, err));
    PD_AUTO(char) *usual =
        target.server != NULL ? pd_strdup(operand) : pd_format("paddock-runs/%s", target.id);
    const char *out = pd_flag_value(arguments, OUT);
    return claim(visit, out != NULL ? out : usual, target.id, err);
}

static int fetch(const pd_arguments *arguments)
{
    pd_error err;
    PD_AUTO(pd_visit) visit = {0};
    if (begin(&visit, arguments, &err) != PD_OK) {
        return pd_visit_fail(&visit, &err);
    }
    return pd_visit_attend(&visit, pd_flag_value(arguments, JSON) != NULL,
                           pd_cli_conclude_with_scores, NULL);
}

const pd_verb pd_verb_fetch = {
    .name = "fetch",
    .operands = "RUN",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Follow a server's run to its end, and download its folder.",
    .flags =
        {
            [SERVER] = PD_SERVER_FLAG,
            [OUT] = {"--out", .value = "DIR",
                     .help = "default: RUN if that is a folder, else paddock-runs/RUN"},
            [JSON] = {"--json", .help = "print the outcome as JSON"},
        },
    .run = fetch,
};
