/* paddock view */
#include "api/cli/looking.h"

#include <stdio.h>

#include "api/cli/interrupt.h"
#include "api/cli/remote/client.h"
#include "api/cli/remote/run.h"
#include "api/cli/table.h"
#include "api/http/daemon/daemon.h"

enum {
    PORT,
    SERVER
};

static pd_status check_folders(const pd_strings *folders, pd_error *err)
{
    for (size_t i = 0; i < folders->count; i++) {
        PD_AUTO(pd_output) *output = NULL;
        PD_TRY(pd_cli_look_at(folders->items[i], &output, err));
    }
    return PD_OK;
}

static pd_status serve(const pd_strings *folders, const char *port, pd_error *err)
{
    uint64_t number = 0;
    if (port != NULL && (!pd_parse_u64(port, &number) || number > UINT16_MAX)) {
        return pd_error_set(err, PD_ERR_INVALID, "--port takes a number up to %d, not \"%s\"",
                            UINT16_MAX, port);
    }
    PD_TRY(check_folders(folders, err));
    PD_AUTO(pd_strings) no_mistakes = {0};
    PD_AUTO(pd_config) *defaults = pd_config_load(NULL, &no_mistakes);
    PD_AUTO(pd_interrupt) *interrupt = NULL;
    PD_AUTO(pd_daemon) *daemon = NULL;
    PD_AUTO(char) *url = NULL;
    PD_TRY(pd_interrupt_watch_quietly(&interrupt, err));
    PD_TRY(pd_daemon_start_viewer(defaults, folders, (uint16_t)number, &daemon, &url, err));
    pd_console_say("Open this link in a browser. Ctrl-C stops the viewer.");
    pd_print_line("%s", url);
    (void)fflush(stdout);
    (void)pd_poll(NULL, 0, (pd_wait){.cancel = pd_interrupt_cancel(interrupt)}, err);
    return PD_OK;
}

static pd_status show(const pd_arguments *arguments, pd_error *err)
{
    const pd_strings *runs = &arguments->operands;
    const char *server = pd_flag_value(arguments, SERVER);
    size_t remote = 0;
    for (size_t i = 0; i < runs->count; i++) {
        remote += pd_is_unfetched_run(runs->items[i], server) ? 1 : 0;
    }
    if (remote == 0) {
        return serve(runs, pd_flag_value(arguments, PORT), err);
    }
    if (remote < runs->count) {
        pd_error_set(err, PD_ERR_INVALID, "some of these runs are here, and some on a server");
        return pd_error_hint(err, "bring the server's here with `paddock fetch`");
    }
    for (size_t i = 0; i < runs->count; i++) {
        PD_TRY(pd_remote_run_link(runs->items[i], server, err));
    }
    return PD_OK;
}

const pd_verb pd_verb_view = {
    .name = "view",
    .operands = "RUN...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Show runs, their trials and their diffs in a browser.",
    .flags =
        {
            [PORT] = {"--port", .value = "N", .help = "on 127.0.0.1; default: any that is free"},
            [SERVER] = PD_SERVER_FLAG,
        },
    .attempt = show,
};
