#include "runner/model/reply.h"

#include <string.h>

#include "runner/model/loose.h"
#include "runner/model/quote.h"
#include "runner/model/reply/dialect.h"
#include "runner/model/reply/events.h"

/* A chunk wraps each token in some 300 bytes. */
#define STREAM_MAX_BYTES PD_GIB
#define QUOTED_BYTES ((size_t)300)
/* What is masked to make a quote: past the longest secret, so that none in the quote is cut. */
#define QUOTABLE_BYTES PD_MIB

struct pd_reply_reader {
    const pd_dialect *dialect;
    const pd_strings *secrets;
    bool streamed;
    size_t received_bytes;
    pd_reply_sizes sizes;
    pd_buffer text; /* all of it; of a stream, its start, until it has an event */
    pd_events events;
    pd_assembly assembly;
    bool has_begun; /* with more than white space */
    bool has_event;
    bool is_closing; /* so an event may have been cut */
    bool has_failed;
    char *flaw;
};

void pd_model_reply_cleanup(pd_model_reply *reply)
{
    json_decref(reply->body);
    free(reply->flaw);
    *reply = (pd_model_reply){0};
}

/* The first flaw stands. */
static void note_flaw(pd_reply_reader *reader, const char *what, const char *text)
{
    if (reader->flaw != NULL) {
        return;
    }
    PD_AUTO(char) *start = pd_strndup(text, strnlen(text, QUOTABLE_BYTES));
    PD_AUTO(char) *quote = pd_quote(start, QUOTED_BYTES, reader->secrets);
    reader->flaw = pd_format("%s%s%s", what, quote[0] != '\0' ? ": " : "", quote);
}

static bool is_error(const json_t *error)
{
    return json_object_size(error) > 0 || json_string_length(error) > 0;
}

/* `holder` has an error as its member, or is one. */
static void note_error(pd_reply_reader *reader, const json_t *holder)
{
    const json_t *error = json_object_get(holder, "error");
    error = is_error(error) ? error : holder;
    const char *message =
        json_is_string(error) ? json_string_value(error) : pd_json_get_text(error, "message");
    PD_AUTO(char) *whole = message == NULL ? json_dumps(error, JSON_COMPACT) : NULL;
    note_flaw(reader, "the model's server sent an error",
              message != NULL ? message : (whole != NULL ? whole : ""));
    reader->has_failed = true;
}

static void read_event(void *context, const char *name, pd_span data)
{
    pd_reply_reader *reader = context;
    pd_assembly *assembly = &reader->assembly;
    reader->has_event = true;
    if (assembly->ended) {
        return;
    }
    if (data.length >= 6 && memcmp(data.data, "[DONE]", 6) == 0) {
        assembly->ended = reader->dialect == &pd_chat_dialect;
        return;
    }
    PD_AUTO(json_t) *event = pd_loose_parse(data);
    const char *type = pd_json_get_text(event, "type");
    type = type != NULL ? type : name;
    if (strcmp(type, "ping") == 0) {
        return;
    }
    if (!json_is_object(event)) {
        reader->sizes.unread_bytes += data.length;
        if (!reader->is_closing && reader->flaw == NULL) {
            PD_AUTO(char) *quote = pd_strndup(data.data, PD_MIN(data.length, QUOTABLE_BYTES));
            note_flaw(reader, "an event of the stream is not a JSON object", quote);
        }
        return;
    }
    if (strcmp(type, "error") == 0 || is_error(json_object_get(event, "error"))) {
        note_error(reader, event);
    }
    reader->dialect->add_event(assembly, type, event);
}

pd_reply_reader *pd_reply_reader_new(pd_endpoint endpoint, bool streamed, size_t request_bytes,
                                     const pd_strings *secrets)
{
    static const pd_dialect *const dialects[] = {[PD_ENDPOINT_CHAT] = &pd_chat_dialect,
                                                 [PD_ENDPOINT_RESPONSES] = &pd_responses_dialect,
                                                 [PD_ENDPOINT_MESSAGES] = &pd_messages_dialect};
    pd_reply_reader *reader = pd_alloc(sizeof *reader);
    reader->dialect = dialects[endpoint];
    reader->secrets = secrets;
    reader->streamed = streamed;
    reader->sizes.request_bytes = request_bytes;
    reader->text.max_bytes = PD_EVENT_MAX_BYTES;
    reader->events = (pd_events){.on_event = read_event, .context = reader};
    reader->assembly.body = json_object();
    return reader;
}

static pd_status read_bytes(pd_reply_reader *reader, pd_span bytes, pd_error *err)
{
    /* A server may answer a request for a stream with one value. */
    for (size_t i = 0; i < bytes.length && !reader->has_begun; i++) {
        reader->has_begun = strchr(" \t\r\n", bytes.data[i]) == NULL;
        reader->streamed = reader->streamed && bytes.data[i] != '{';
    }
    reader->received_bytes += bytes.length;
    if (!reader->streamed) {
        return pd_buffer_add(&reader->text, bytes.data, bytes.length, err);
    }
    size_t room = reader->has_event ? 0 : QUOTABLE_BYTES - reader->text.length;
    PD_TRY(pd_buffer_add(&reader->text, bytes.data, PD_MIN(bytes.length, room), err));
    PD_TRY(pd_events_add(&reader->events, bytes, err));
    if (pd_assembly_is_full(&reader->assembly) || reader->received_bytes > STREAM_MAX_BYTES) {
        return pd_error_set(err, PD_ERR_LIMIT, "larger than the limit of %zu bytes",
                            reader->received_bytes > STREAM_MAX_BYTES ? STREAM_MAX_BYTES
                                                                      : PD_ASSEMBLY_MAX_BYTES);
    }
    return PD_OK;
}

static pd_status reader_write(void *context, const void *data, size_t length, pd_error *err)
{
    pd_reply_reader *reader = context;
    if (read_bytes(reader, (pd_span){data, length}, err) != PD_OK) {
        pd_error_wrap(err, "the model's reply");
        note_flaw(reader, err->message, "");
        return err->status;
    }
    return PD_OK;
}

pd_sink pd_reply_reader_sink(pd_reply_reader *reader)
{
    return (pd_sink){reader_write, reader};
}

bool pd_reply_reader_is_whole(const pd_reply_reader *reader)
{
    return reader->assembly.ended || reader->has_failed;
}

static json_t *finish_stream(pd_reply_reader *reader)
{
    pd_assembly *assembly = &reader->assembly;
    reader->is_closing = true;
    pd_events_finish(&reader->events);
    pd_assembly_end(assembly);
    if (!reader->has_event && reader->has_begun && reader->text.data[0] != ':') {
        note_flaw(reader, "the reply is not a stream of events", pd_buffer_text(&reader->text));
    }
    bool is_empty = json_object_size(assembly->body) == 0;
    reader->dialect->finish(assembly);
    if (!assembly->ended) {
        note_flaw(reader, "the stream ended before the reply did", "");
    }
    return is_empty ? NULL : json_incref(assembly->body);
}

static json_t *finish_value(pd_reply_reader *reader)
{
    const char *text = pd_buffer_text(&reader->text);
    PD_AUTO(json_t) *body = pd_loose_parse((pd_span){text, reader->text.length});
    if (json_is_object(body)) {
        return PD_TAKE(body);
    }
    reader->sizes.unread_bytes = reader->received_bytes;
    if (text[strspn(text, " \t\r\n")] == '{') {
        note_flaw(reader, "the reply's JSON is cut short or broken", "");
    } else {
        note_flaw(reader,
                  reader->has_begun ? "the reply is not a JSON object" : "the reply is empty",
                  reader->has_begun ? text : "");
    }
    return NULL;
}

static void check_body(pd_reply_reader *reader, const json_t *body)
{
    const char *status = pd_json_get_text(body, "status");
    const json_t *output = json_object_get(body, reader->dialect->output);
    if (is_error(json_object_get(body, "error"))) {
        note_error(reader, body);
    } else if (status != NULL && strcmp(status, "failed") == 0) {
        note_flaw(reader, "the model's server says that the response failed", "");
    } else if (!json_is_array(output) ||
               (reader->dialect == &pd_chat_dialect && json_array_size(output) == 0)) {
        PD_AUTO(char) *what = pd_format("the reply has no \"%s\"", reader->dialect->output);
        note_flaw(reader, what, reader->streamed ? "" : pd_buffer_text(&reader->text));
    }
}

void pd_reply_reader_finish(pd_reply_reader *reader, pd_model_reply *out)
{
    *out = (pd_model_reply){reader->streamed ? finish_stream(reader) : finish_value(reader)};
    check_body(reader, out->body);
    out->flaw = PD_TAKE(reader->flaw);
    pd_reply_count(out, reader->dialect, !reader->streamed || reader->assembly.usage_final,
                   reader->sizes);
}

void pd_reply_reader_free(pd_reply_reader *reader)
{
    if (reader == NULL) {
        return;
    }
    pd_buffer_cleanup(&reader->text);
    pd_events_cleanup(&reader->events);
    pd_assembly_cleanup(&reader->assembly);
    free(reader->flaw);
    free(reader);
}
