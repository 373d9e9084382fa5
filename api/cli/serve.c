/* paddock serve */
#include "api/cli/cli.h"

#include <string.h>
#include <unistd.h>

#include "api/cli/interrupt.h"
#include "api/http/daemon/daemon.h"
#include "api/http/journal.h"
#include "runner/prepare/cache.h"

enum {
    DATA,
    LISTEN,
    CONFIG,
    PRIVATE
};

static pd_status start_private(pd_config *config, pd_daemon **out, json_t **access, pd_error *err)
{
    uint64_t cache_bytes = 0;
    PD_TRY(pd_cache_max_bytes(&cache_bytes, err));
    return pd_daemon_start_private(config, cache_bytes, out, access, err);
}

/* However its program ends, the pipe closes. */
static void await_end_of_stdin(pd_wait wait)
{
    pd_error stopped;
    char unread[256];
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (pd_poll(&input, 1, wait, &stopped) == PD_OK &&
           read(STDIN_FILENO, unread, sizeof unread) > 0) {
    }
}

/* With no `data` it is private. */
static int serve_until_stopped(pd_config *config, const char *data, const char *address)
{
    pd_error err;
    PD_AUTO(pd_interrupt) *interrupt = NULL;
    pd_daemon *daemon = NULL;
    PD_AUTO(json_t) *access = NULL;
    if (pd_interrupt_watch_quietly(&interrupt, &err) != PD_OK ||
        (data != NULL ? pd_daemon_start(config, data, address, &daemon, &err)
                      : start_private(config, &daemon, &access, &err)) != PD_OK) {
        return pd_console_outcome(err.status, &err);
    }
    pd_wait stop = {.cancel = pd_interrupt_cancel(interrupt)};
    if (access != NULL) {
        PD_AUTO(char) *line = pd_json_dump(access, false);
        (void)pd_write_all(STDOUT_FILENO, line, strlen(line), &err);
        await_end_of_stdin(stop);
    } else {
        (void)pd_poll(NULL, 0, stop, &err);
    }
    pd_daemon_drain(daemon);
    pd_daemon_free(daemon);
    pd_journal_write("info", "stopped", NULL);
    return PD_EXIT_DONE;
}

static int serve(const pd_arguments *arguments)
{
    const char *data = pd_flag_value(arguments, DATA);
    const char *address = pd_flag_value(arguments, LISTEN);
    const char *file = pd_flag_value(arguments, CONFIG);
    bool is_private = pd_flag_value(arguments, PRIVATE) != NULL;
    if (is_private && (data != NULL || address != NULL || file != NULL)) {
        pd_console_say("paddock serve: --private takes no --data, --listen or --config");
        return PD_EXIT_BAD_INPUT;
    }
    if (!is_private && (data == NULL || *data == '\0')) {
        pd_console_say("paddock serve: --data must name the folder for its tenants and runs");
        return PD_EXIT_BAD_INPUT;
    }
    PD_AUTO(pd_strings) mistakes = {0};
    PD_AUTO(pd_config) *config = pd_config_load(file, &mistakes);
    for (size_t i = 0; i < mistakes.count; i++) {
        pd_console_say("%s", mistakes.items[i]);
    }
    if (config == NULL) {
        return PD_EXIT_BAD_INPUT;
    }
    return serve_until_stopped(config, data, address != NULL ? address : config->listen);
}

const pd_verb pd_verb_serve = {
    .name = "serve",
    .operands = "--data DIR",
    .summary = "Run many tenants' jobs and sandboxes, over HTTP.",
    .flags =
        {
            [DATA] = {"--data", .value = "DIR",
                      .help = "the folder for tenants, runs and the cache"},
            [LISTEN] = {"--listen", .value = "HOST:PORT",
                        .help = "default: the config's, or 127.0.0.1:7878"},
            [CONFIG] = {"--config", .value = "FILE", .help = "TLS, limits, and tenants' defaults"},
            [PRIVATE] = {"--private", .help = "for one program of yours, until stdin closes"},
        },
    .run = serve,
};
