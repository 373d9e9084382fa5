/* Commands in a sandbox: in one request, or as a stream of events with stdin in further requests.
 */
#include <pthread.h>
#include <string.h>

#include "api/http/routes/sandboxes.h"
#include "base/base64.h"
#include "base/clip.h"
#include "base/thread.h"
#include "runner/lease/commands.h"
#include "runner/serve/feed.h"

#define MAX_OUTPUT_BYTES PD_MIB /* of each stream, in one reply */

enum {
    BEAT_MS = 10000
};

/* A command with the lists that it borrows. */
typedef struct order {
    pd_command command;
    pd_strings argv;
    pd_strings env;
} order;

static void order_cleanup(order *o)
{
    pd_strings_cleanup(&o->argv);
    pd_strings_cleanup(&o->env);
}

static pd_status read_order(const json_t *body, order *o, pd_error *err)
{
    const char *script = pd_json_get_text(body, "run");
    if (script != NULL) {
        pd_strings_add_all(&o->argv, (const char *[]){"sh", "-c", script, NULL});
    }
    pd_json_get_texts(body, "run", &o->argv);
    json_t *env = json_object_get(body, "env");
    for (void *at = json_object_iter(env); at != NULL; at = json_object_iter_next(env, at)) {
        pd_env_set(&o->env, json_object_iter_key(at),
                   json_string_value(json_object_iter_value(at)));
    }
    o->command = (pd_command){pd_strings_argv(&o->argv), pd_json_get_text(body, "user"),
                              pd_json_get_text(body, "cwd"), pd_strings_argv(&o->env)};
    return pd_body_duration(body, "timeout", &o->command.timeout_ms, err);
}

static pd_clip clip_into(pd_buffer *buffer)
{
    return (pd_clip){pd_buffer_sink(buffer), MAX_OUTPUT_BYTES / 2, MAX_OUTPUT_BYTES / 2};
}

static json_t *output_to_json(pd_buffer *bytes, bool in_base64)
{
    if (in_base64) {
        PD_AUTO(char) *encoded = pd_base64_encode((pd_span){pd_buffer_text(bytes), bytes->length});
        return json_string(encoded);
    }
    for (size_t i = 0; i < bytes->length; i++) {
        if (bytes->data[i] == '\0') {
            bytes->data[i] = '\xff'; /* which is not UTF-8, and so is replaced as well */
        }
    }
    return pd_json_text(pd_buffer_text(bytes));
}

pd_status pd_sandbox_route_exec(pd_api_request *request, pd_lease_visit *visit, pd_error *err)
{
    const json_t *body = pd_request_json(request);
    PD_AUTO(order) o = {0};
    PD_TRY(read_order(body, &o, err));
    const char *encoding = pd_json_get_text(body, "encoding");
    bool in_base64 = encoding != NULL && strcmp(encoding, "base64") == 0;
    const char *input = pd_json_get_text(body, "stdin");
    o.command.input = (pd_span){input, input != NULL ? strlen(input) : 0};
    PD_AUTO(pd_buffer) decoded = {0};
    if (in_base64) {
        if (pd_base64_decode(o.command.input, &decoded, err) != PD_OK) {
            return pd_error_wrap(err, "stdin");
        }
        o.command.input = (pd_span){decoded.data, decoded.length};
    }

    PD_AUTO(pd_buffer) output = {0};
    PD_AUTO(pd_buffer) errors = {0};
    PD_AUTO(pd_clip) output_clip = clip_into(&output);
    PD_AUTO(pd_clip) errors_clip = clip_into(&errors);
    o.command.output = pd_clip_sink(&output_clip);
    o.command.errors = pd_clip_sink(&errors_clip);
    PD_AUTO(json_t) *result = NULL;
    PD_TRY(pd_command_run(visit, &o.command, &result, err));
    PD_TRY(pd_clip_finish(&output_clip, err));
    PD_TRY(pd_clip_finish(&errors_clip, err));
    bool truncated = pd_clip_dropped(&output_clip) || pd_clip_dropped(&errors_clip);
    json_object_set_new(result, "stdout", output_to_json(&output, in_base64));
    json_object_set_new(result, "stderr", output_to_json(&errors, in_base64));
    json_object_set_new(result, "truncated", json_boolean(truncated));
    return pd_reply_json(request, 200, PD_TAKE(result));
}

/* The reply, which the command's thread shares with the one that keeps it alive. */
typedef struct stream {
    pd_sink reply;
    pthread_mutex_t lock;
    pd_cancel *done;
    pthread_t beater;
} stream;

static pd_status send_text(stream *s, const char *text, pd_error *err)
{
    pthread_mutex_lock(&s->lock);
    pd_status status = pd_sink_write(s->reply, text, strlen(text), err);
    pthread_mutex_unlock(&s->lock);
    return status;
}

static pd_status send_json(stream *s, const char *event, const json_t *value, pd_error *err)
{
    PD_AUTO(char) *text = pd_event_text(event, 0, value);
    return send_text(s, text, err);
}

static pd_status send_bytes(stream *s, const char *event, pd_span bytes, pd_error *err)
{
    for (size_t done = 0; done < bytes.length; done += PD_CHUNK_BYTES) {
        pd_span piece = {bytes.data + done, PD_MIN(bytes.length - done, PD_CHUNK_BYTES)};
        PD_AUTO(char) *encoded = pd_base64_encode(piece);
        PD_AUTO(char) *text = pd_format("event: %s\ndata: %s\n\n", event, encoded);
        PD_TRY(send_text(s, text, err));
    }
    return PD_OK;
}

static pd_status send_output(void *context, const void *data, size_t length, pd_error *err)
{
    return send_bytes(context, "stdout", (pd_span){data, length}, err);
}

static pd_status send_errors(void *context, const void *data, size_t length, pd_error *err)
{
    return send_bytes(context, "stderr", (pd_span){data, length}, err);
}

/* A silent command must not look like a dead server, and only a write finds a client whose machine
 * has gone. */
static void *beat(void *context)
{
    stream *s = context;
    pd_error over;
    while (pd_sleep(BEAT_MS, (pd_wait){s->done}, &over) == PD_OK &&
           send_text(s, ":\n\n", &over) == PD_OK) {
    }
    return NULL;
}

static pd_status run_streamed(stream *s, pd_lease_visit *visit, pd_command command, json_t **result,
                              pd_error *err)
{
    PD_TRY(pd_thread_start(&s->beater, beat, s, err));
    command.output = (pd_sink){send_output, s};
    command.errors = (pd_sink){send_errors, s};
    pd_status status = pd_command_run(visit, &command, result, err);
    pd_cancel_fire(s->done);
    pthread_join(s->beater, NULL);
    return status;
}

pd_status pd_sandbox_route_command(pd_api_request *request, pd_lease_visit *visit, pd_error *err)
{
    const json_t *body = pd_request_json(request);
    PD_AUTO(order) o = {0};
    PD_TRY(read_order(body, &o, err));
    char id[17];
    pd_random_hex(id, sizeof id);
    PD_AUTO(pd_cancel) *done = NULL;
    PD_TRY(pd_cancel_new(&done, err));
    PD_AUTO(pd_command_input) *input = NULL;
    if (json_is_true(json_object_get(body, "stdin"))) {
        PD_TRY(pd_command_input_open(visit, id, &input, err));
        o.command.live_input = input;
    }

    stream s = {pd_reply_open(request, "text/event-stream"), PTHREAD_MUTEX_INITIALIZER, done};
    PD_AUTO(json_t) *start = json_pack("{ss}", "id", id);
    PD_TRY(send_json(&s, "start", start, err));
    PD_AUTO(json_t) *result = NULL;
    pd_status status = run_streamed(&s, visit, o.command, &result, err);
    pd_command_input_free(PD_TAKE(input));
    if (status == PD_OK) {
        return send_json(&s, "exit", result, err);
    }
    result = pd_request_problem(request, err);
    if (status == PD_ERR_CANCELLED) {
        json_object_set_new(
            result, "detail",
            json_string("the command was killed: the server is stopping, or the token is revoked"));
    }
    return send_json(&s, "error", result, err);
}

pd_status pd_sandbox_route_stdin(pd_api_request *request, pd_lease_visit *visit, pd_error *err)
{
    PD_TRY(pd_command_feed(visit, pd_request_part(request, "command"), pd_request_body(request),
                           pd_request_boolean(request, "close"), err));
    return pd_reply_empty(request, 204);
}
