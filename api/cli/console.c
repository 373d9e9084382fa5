#include "api/cli/cli.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ERASE_BELOW "\033[J"

enum {
    SEIZE_TRIES = 40,
    SEIZE_STEP_MS = 5
};

bool pd_console_can_draw(void)
{
    const char *kind = getenv("TERM");
    if (kind == NULL || *kind == '\0' || strcmp(kind, "dumb") == 0 || !isatty(STDERR_FILENO)) {
        return false;
    }
    pid_t foreground = tcgetpgrp(STDERR_FILENO); /* fails if the terminal does not control us */
    return foreground < 0 || foreground == getpgrp();
}

static bool has_room(int timeout_ms)
{
    struct pollfd out = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&out, 1, timeout_ms) > 0;
}

void pd_console_write(const char *text)
{
    flockfile(stderr);
    for (size_t left = strlen(text); left > 0;) {
        ssize_t written = write(STDERR_FILENO, text, left);
        if (written > 0) {
            text += written;
            left -= (size_t)written;
        } else if (written < 0 && errno == EAGAIN) {
            (void)has_room(-1); /* another program has made it non-blocking */
        } else if (written == 0 || errno != EINTR) {
            break;
        }
    }
    funlockfile(stderr);
}

bool pd_console_seize(void)
{
    for (int tries = 1; ftrylockfile(stderr) != 0; tries++) {
        pd_error ignored;
        if (tries == SEIZE_TRIES) {
            return false;
        }
        (void)pd_sleep(SEIZE_STEP_MS, (pd_wait){0}, &ignored);
    }
    if (!has_room(0)) {
        funlockfile(stderr);
        return false;
    }
    if (pd_console_can_draw()) {
        pd_console_write("\r" ERASE_BELOW);
    }
    return true;
}

void pd_console_release(void)
{
    funlockfile(stderr);
}

static void write_log(void *context, pd_log_level level, const char *message)
{
    (void)context;
    PD_AUTO(char) *line = pd_format("%s%s%s\n", pd_console_can_draw() ? ERASE_BELOW : "",
                                    level == PD_LOG_WARNING ? "warning: " : "", message);
    pd_console_write(line);
}

pd_log pd_console_log(void)
{
    return (pd_log){write_log, NULL};
}

void pd_console_say(const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    pd_log_printf(pd_console_log(), PD_LOG_PROGRESS, "%s", text);
}

int pd_console_fail(const pd_error *err, int exit_status)
{
    pd_console_say("paddock: %s", err->message);
    return exit_status;
}

int pd_console_outcome(pd_status status, const pd_error *err)
{
    if (status == PD_OK) {
        return PD_EXIT_DONE;
    }
    return pd_console_fail(err, pd_is_refusal(status) ? PD_EXIT_BAD_INPUT : PD_EXIT_FAILED);
}

void pd_console_json(const json_t *value)
{
    PD_AUTO(char) *text = pd_json_dump(value, true);
    (void)fputs(text, stdout);
}
