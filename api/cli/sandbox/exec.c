/* paddock sandbox exec. A signal simply ends it: the server kills a command whose client has gone.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "api/cli/sandbox/target.h"
#include "base/base64.h"
#include "base/fs.h"
#include "base/units.h"
#include "runner/model/reply/events.h"

enum {
    USER = PD_TARGET_JSON + 1,
    CWD,
    ENV,
    TIMEOUT,
};

enum {
    EXIT_NOT_RUN = 125, /* as env, timeout and docker have it */
    BURST_MS = 500,     /* of one request of stdin: a server drops a body that is silent or slow */
    SILENCE_MS = 120000,
};

#define MAX_JSON_INPUT_BYTES (4 * PD_MIB)

typedef struct session {
    pd_target *target;
    pd_cancel *over; /* the command has ended, or its input is lost */
    pd_events events;
    pd_error failure; /* the first, of the events */
    json_t *result;

    /* The feeder's, while it runs. */
    char *input_path;
    pthread_t feeder;
    bool input_ended;
    pd_wait burst; /* zeroed until a request first reads */
    pd_error input_failure;
} session;

static pd_status await_input(pd_wait wait, pd_error *err)
{
    return pd_poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, wait, err);
}

static pd_status read_burst(void *context, void *data, size_t capacity, size_t *length,
                            pd_error *err)
{
    session *s = context;
    if (s->burst.deadline_ms == 0) {
        s->burst = pd_wait_within(s->target->wait, BURST_MS);
    }
    pd_status status = await_input(s->burst, err);
    if (status != PD_OK) {
        return status == PD_ERR_TIMEOUT ? PD_OK : status;
    }
    ssize_t got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, data, capacity));
    if (got < 0 && errno == EBADF) {
        got = 0; /* nohup leaves a stdin that cannot be read */
    }
    if (got < 0 && errno != EAGAIN) {
        return pd_error_os(err, errno, "read stdin");
    }
    s->input_ended = got == 0;
    *length = (size_t)PD_MAX(got, 0);
    return PD_OK;
}

static pd_status post_input(const session *s, const char *query, pd_source body, pd_error *err)
{
    PD_AUTO(char) *path = pd_format("%s%s", s->input_path, query);
    PD_AUTO(pd_remote_reply) reply = {0};
    pd_remote_request request = {"POST", path, .body = body, .wait = s->target->wait,
                                 .silence_ms = -1};
    return pd_remote_send(s->target->remote, &request, &reply, err);
}

static pd_status feed(session *s, pd_error *err)
{
    while (!s->input_ended) {
        PD_TRY(await_input(s->target->wait, err));
        s->burst = (pd_wait){0};
        PD_TRY(post_input(s, "", (pd_source){read_burst, s}, err));
    }
    return post_input(s, "?close=true", (pd_source){0}, err);
}

/* A command may end with input unread. Else one that has lost some must not go on. */
static void *run_feeder(void *context)
{
    session *s = context;
    pd_error err;
    pd_error probe;
    if (feed(s, &err) != PD_OK && err.status != PD_ERR_NOT_FOUND &&
        err.status != PD_ERR_CANCELLED &&
        post_input(s, "", (pd_source){0}, &probe) != PD_ERR_NOT_FOUND) {
        s->input_failure = err;
        pd_cancel_fire(s->over);
    }
    return NULL;
}

static pd_status start_feeder(session *s, const json_t *start, pd_error *err)
{
    const char *id = pd_json_get_text(start, "id");
    if (id == NULL || s->input_path != NULL) {
        return pd_error_set(err, PD_ERR_IO, "the server's reply is garbled");
    }
    PD_AUTO(char) *escaped = pd_http_escape(id);
    s->input_path = pd_format("%s/commands/%s/stdin", s->target->path, escaped);
    /* Not pd_thread_start: with SIGTTIN blocked, a job in the background would get an error from
     * its terminal, where it should be stopped. */
    int failure = pthread_create(&s->feeder, NULL, run_feeder, s);
    if (failure != 0) {
        free(PD_TAKE(s->input_path));
        return pd_error_os(err, failure, "start a thread");
    }
    return PD_OK;
}

static pd_status take_event(session *s, const char *name, pd_span data, pd_error *err)
{
    bool is_output = strcmp(name, "stdout") == 0;
    if (is_output || strcmp(name, "stderr") == 0) {
        PD_AUTO(pd_buffer) bytes = {0};
        PD_TRY(pd_base64_decode(data, &bytes, err));
        return pd_write_all(is_output ? STDOUT_FILENO : STDERR_FILENO, bytes.data, bytes.length,
                            err);
    }
    PD_AUTO(json_t) *value = json_loadb(data.data, data.length, 0, NULL);
    if (strcmp(name, "start") == 0) {
        return start_feeder(s, value, err);
    }
    if (strcmp(name, "error") == 0) {
        const char *detail = pd_json_get_text(value, "detail");
        return pd_error_set(err, PD_ERR_IO, "%s", detail != NULL ? detail : "the command failed");
    }
    if (strcmp(name, "exit") == 0 && s->result == NULL) {
        s->result = PD_TAKE(value);
    }
    return PD_OK;
}

static void on_event(void *context, const char *name, pd_span data)
{
    session *s = context;
    pd_error err;
    if (s->failure.status == PD_OK && take_event(s, name, data, &err) != PD_OK) {
        s->failure = err;
    }
}

static pd_status write_events(void *context, const void *data, size_t length, pd_error *err)
{
    session *s = context;
    PD_TRY(pd_events_add(&s->events, (pd_span){data, length}, err));
    if (s->failure.status != PD_OK) {
        *err = s->failure;
    }
    return s->failure.status;
}

static pd_status run_streamed(pd_target *target, json_t *body, json_t **result, pd_error *err)
{
    PD_AUTO(pd_cancel) *over = NULL;
    PD_TRY(pd_cancel_new(&over, err));
    target->wait = (pd_wait){over};
    session s = {target, over, .events = {on_event, &s}};
    json_object_set_new(body, "stdin", json_true());
    PD_AUTO(char) *path = pd_target_route(target, "/commands");
    PD_AUTO(pd_remote_reply) reply = {0};
    pd_remote_request request = {"POST", path, .json = body, .reply_stream = {write_events, &s},
                                 .silence_ms = SILENCE_MS};
    pd_status status = pd_target_send(target, request, &reply, err);
    pd_cancel_fire(over);
    if (s.input_path != NULL) {
        pthread_join(s.feeder, NULL);
    }
    target->wait = (pd_wait){0};
    free(s.input_path);
    pd_events_cleanup(&s.events);
    *result = s.result;
    if (status == PD_ERR_CANCELLED && s.input_failure.status != PD_OK) {
        *err = s.input_failure;
        return pd_error_wrap(err, "pass on stdin");
    }
    return s.result != NULL ? PD_OK : status;
}

static pd_status run_at_once(const pd_target *target, json_t *body, json_t **result, pd_error *err)
{
    int in = STDIN_FILENO;
    PD_AUTO(pd_buffer) input = {.max_bytes = MAX_JSON_INPUT_BYTES};
    if (!isatty(in) && pd_stream_copy(pd_fd_source(&in), pd_buffer_sink(&input), err) != PD_OK) {
        return pd_error_wrap(err, "stdin under --json");
    }
    if (strlen(pd_buffer_text(&input)) != input.length) {
        return pd_error_set(err, PD_ERR_INVALID, "stdin must be text under --json");
    }
    PD_TRY(pd_body_set(body, "stdin", pd_buffer_text(&input), err));
    PD_AUTO(char) *path = pd_target_route(target, "/exec");
    PD_TRY(pd_target_ask(target, (pd_remote_request){"POST", path, .json = body, .silence_ms = -1},
                         result, err));
    pd_console_json(*result);
    return PD_OK;
}

static pd_status describe_command(const pd_arguments *arguments, json_t *body, pd_error *err)
{
    json_t *argv = json_array();
    json_object_set_new(body, "run", argv);
    for (size_t i = 1; i < arguments->operands.count; i++) {
        if (json_array_append_new(argv, json_string(arguments->operands.items[i])) != 0) {
            return pd_error_set(
                err, PD_ERR_INVALID,
                "a server takes only UTF-8 in a command; send other bytes on stdin");
        }
    }
    const char *timeout = pd_flag_value(arguments, TIMEOUT);
    int64_t timeout_ms = 0;
    if (timeout != NULL && pd_parse_duration(timeout, &timeout_ms, err) != PD_OK) {
        return pd_error_wrap(err, "--timeout");
    }
    PD_TRY(pd_body_set(body, "timeout", timeout, err));
    PD_TRY(pd_body_set(body, "user", pd_flag_value(arguments, USER), err));
    PD_TRY(pd_body_set(body, "cwd", pd_flag_value(arguments, CWD), err));
    return pd_body_set_env(body, &arguments->flags[ENV], err);
}

static int exit_status_of(const json_t *result)
{
    const json_t *code = json_object_get(result, "exit_code");
    if (!json_is_integer(code) || json_integer_value(code) < 0 || json_integer_value(code) > 255) {
        pd_console_say("paddock: the server's reply ended with no exit code");
        return EXIT_NOT_RUN;
    }
    if (json_is_true(json_object_get(result, "timed_out"))) {
        pd_console_say("paddock: the command timed out, and was killed");
    } else if (json_is_true(json_object_get(result, "out_of_memory"))) {
        pd_console_say("paddock: the command ran out of memory");
    }
    return (int)json_integer_value(code);
}

static int exec(const pd_arguments *arguments)
{
    pd_error err;
    PD_AUTO(pd_target) target = {0};
    PD_AUTO(json_t) *body = json_object();
    if (describe_command(arguments, body, &err) != PD_OK ||
        pd_target_open(&target, arguments, arguments->operands.items[0], &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_BAD_INPUT);
    }
    PD_AUTO(json_t) *result = NULL;
    if ((pd_flag_value(arguments, PD_TARGET_JSON) != NULL
             ? run_at_once(&target, body, &result, &err)
             : run_streamed(&target, body, &result, &err)) == PD_OK) {
        return exit_status_of(result);
    }
    return err.os_error == EPIPE ? 128 + SIGPIPE : pd_console_fail(&err, EXIT_NOT_RUN);
}

const pd_verb pd_verb_sandbox_exec = {
    .name = "exec",
    .operands = "ID -- PROGRAM...",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .summary = "Run a program in it, with your stdin, stdout and stderr.",
    .flags =
        {
            [PD_TARGET_SERVER] = PD_SERVER_FLAG,
            [PD_TARGET_JSON] = {"--json",
                                .help = "print its output and exit code as JSON, at its end"},
            [USER] = {"--user", NULL, "USER", "default: the sandbox's"},
            [CWD] = {"--cwd", NULL, "PATH", "default: the work directory"},
            [ENV] = {"--env", "-e", "NAME=VALUE", "a variable; may be repeated", true},
            [TIMEOUT] = {"--timeout", NULL, "TIME", "then kill it, with all that it started"},
        },
    .run = exec,
};
