#include "runner/model/call/try.h"

#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "runner/model/call/relay.h"
#include "runner/model/loose.h"
#include "runner/model/quote.h"
#include "runner/trial/mask.h"

#define ERROR_MAX_BYTES PD_MIB

enum {
    LEAST_SILENCE_MS = 2000,
    /* A stream's usage comes last, and an agent may well leave once it has the text. */
    READ_ON_MS = 2000,
    QUOTED_BYTES = 400,
};

typedef struct transfer {
    pd_try *try;
    pd_model_call *call;
    const pd_model_request *request;
    pd_reply_reader *reader;
    pd_relay relay;
    bool has_begun;
    int64_t left_at_ms; /* when the agent stopped listening; or 0 */
} transfer;

static void transfer_cleanup(transfer *t)
{
    pd_reply_reader_free(t->reader);
    pd_relay_cleanup(&t->relay);
}

static void compose_headers(const pd_model_call *call, pd_strings *headers)
{
    const pd_model *model = call->session->model;
    pd_strings_add(headers, "Content-Type: application/json");
    pd_strings_add_all(headers, call->headers);
    bool has_version = false;
    for (size_t i = 0; i < headers->count; i++) {
        has_version = has_version || pd_starts_with(headers->items[i], "anthropic-version:");
    }
    if (model->api == PD_API_ANTHROPIC && !has_version) {
        pd_strings_add(headers, "anthropic-version: 2023-06-01");
    }
    if (model->key != NULL) {
        const char *name = model->api == PD_API_ANTHROPIC ? "x-api-key:" : "Authorization: Bearer";
        pd_strings_adopt(headers, pd_format("%s %s", name, model->key));
    }
}

static char *compose_path(const pd_model_call *call)
{
    static const char *const paths[] = {[PD_ENDPOINT_CHAT] = "/chat/completions",
                                        [PD_ENDPOINT_RESPONSES] = "/responses",
                                        [PD_ENDPOINT_MESSAGES] = "/v1/messages"};
    return pd_format("%s%s%s", paths[call->endpoint], call->only_counts ? "/count_tokens" : "",
                     call->query != NULL ? call->query : "");
}

/* The others tell of the account, or of a connection that is not the agent's. */
static void pass_headers(pd_model_call *call, const pd_http_reply *http)
{
    static const char *const names[] = {"Content-Type", "Request-Id", "X-Request-Id"};
    pd_strings_cleanup(&call->reply_headers);
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        const char *value = pd_http_header(http, names[i]);
        if (value != NULL && strchr(value, '\r') == NULL) {
            PD_AUTO(char) *masked = pd_mask_text(value, &call->session->keys);
            pd_strings_adopt(&call->reply_headers, pd_format("%s: %s", names[i], masked));
        }
    }
}

static pd_status to_listener(void *context, const void *data, size_t length, pd_error *err)
{
    transfer *t = context;
    pd_model_call *call = t->call;
    if (!call->has_streamed) {
        call->has_streamed = true;
        pass_headers(call, &t->try->http);
        PD_TRY(call->listener.begin(call->listener.context, &call->reply_headers, err));
    }
    if (t->left_at_ms == 0 && pd_sink_write(call->listener.stream, data, length, err) != PD_OK) {
        t->left_at_ms = pd_now_ms();
    }
    if (t->left_at_ms != 0 && pd_now_ms() - t->left_at_ms > READ_ON_MS) {
        return pd_agent_hung_up(err);
    }
    return PD_OK;
}

static void begin_body(transfer *t)
{
    pd_model_call *call = t->call;
    const char *type = pd_http_header(&t->try->http, "Content-Type");
    type = type != NULL ? type : "";
    bool is_stream = strcasestr(type, "event-stream") != NULL ||
                     (t->request->streams && strcasestr(type, "json") == NULL);
    t->has_begun = true;
    t->relay = (pd_relay){
        .keys = &call->session->keys,
        .is_stream = is_stream && !call->only_counts && call->listener.begin != NULL,
        .hides_usage = t->request->added_usage,
    };
    t->relay.agent = t->relay.is_stream ? (pd_sink){to_listener, t} : pd_buffer_sink(&call->body);
    if (!call->only_counts) {
        t->reader = pd_reply_reader_new(call->endpoint, is_stream, call->request.length,
                                        &call->session->unquotable);
        t->relay.reader = pd_reply_reader_sink(t->reader);
    }
}

static pd_status on_body(void *context, const void *data, size_t length, pd_error *err)
{
    transfer *t = context;
    if (!t->has_begun) {
        begin_body(t);
    }
    return pd_relay_write(&t->relay, (pd_span){data, length}, err);
}

static pd_status send_request(transfer *t, pd_error *err)
{
    const pd_session *session = t->call->session;
    PD_AUTO(pd_strings) headers = {0};
    compose_headers(t->call, &headers);
    PD_AUTO(char) *path = compose_path(t->call);
    pd_http_request request = {
        .method = "POST",
        .path = path,
        .headers = pd_strings_argv(&headers),
        .body = {t->request->body.data, t->request->body.length},
        .reply_stream = {on_body, t},
        .gathers = true, /* each write costs a trip through the tunnel */
        .wait = t->call->wait,
        .silence_ms = PD_MAX(session->model->patience_ms, LEAST_SILENCE_MS),
    };
    t->try->http.body.max_bytes = ERROR_MAX_BYTES;
    return pd_http_send(&session->server, &request, &t->try->http, err);
}

static char *quote(const pd_session *session, const char *text)
{
    return pd_quote(text, QUOTED_BYTES, &session->unquotable);
}

static char *describe_status(const pd_session *session, const pd_http_reply *http)
{
    const char *text = pd_buffer_text(&http->body);
    PD_AUTO(json_t) *body = pd_loose_parse((pd_span){text, http->body.length});
    const char *message = pd_json_get_text(json_object_get(body, "error"), "message");
    PD_AUTO(char) *words = quote(session, message != NULL ? message : text);
    return pd_format("HTTP %d%s%s", http->status, words[0] != '\0' ? ": " : "", words);
}

static char *describe_failure(const transfer *t, const pd_error *failure)
{
    const pd_http_reply *http = &t->try->http;
    if (http->fault == PD_HTTP_SILENT || t->try->was_ended) {
        PD_AUTO(char) *time = pd_format_duration(http->silent_ms / 1000 * 1000);
        return pd_format("its server sent nothing for %s", time);
    }
    return quote(t->call->session, failure->message);
}

/* The server has taken the request on, or may have. So it is counted, whatever came back. */
static void judge_reply(transfer *t, pd_error *failure)
{
    pd_try *try = t->try;
    pd_model_call *call = t->call;
    if (!t->has_begun) {
        begin_body(t);
    }
    pd_error late;
    if (pd_relay_finish(&t->relay, failure->status != PD_OK, &late) != PD_OK &&
        failure->status == PD_OK) {
        *failure = late;
    }
    if (t->reader != NULL) {
        /* Once a stream's last event has passed, what becomes of the connection is no matter. */
        if (t->relay.is_stream && pd_reply_reader_is_whole(t->reader)) {
            failure->status = PD_OK;
        }
        call->is_cut = t->relay.is_stream && !pd_reply_reader_is_whole(t->reader);
        pd_reply_reader_finish(t->reader, &call->reply);
        call->has_reply = true;
        call->is_cut = call->is_cut && (call->reply.flaw != NULL || failure->status != PD_OK);
    }

    try->was_ended = failure->status == PD_ERR_CANCELLED || failure->status == PD_ERR_TIMEOUT;
    if (failure->status != PD_OK) {
        try->verdict = failure->status == PD_ERR_LIMIT ? PD_VERDICT_OWN : PD_VERDICT_BUSY;
        try->why = describe_failure(t, failure);
    } else if (call->reply.flaw != NULL) {
        try->verdict = pd_blames_request(call->reply.flaw) ? PD_VERDICT_OWN : PD_VERDICT_BUSY;
        try->why = quote(call->session, call->reply.flaw);
    }
    call->status = try->verdict == PD_VERDICT_OWN && !call->has_streamed ? 400 : try->http.status;
}

static void judge_refusal(transfer *t, const pd_error *failure)
{
    pd_try *try = t->try;
    pd_model_call *call = t->call;
    try->was_ended = failure->status == PD_ERR_CANCELLED || failure->status == PD_ERR_TIMEOUT;
    if (failure->status == PD_ERR_INVALID || failure->status == PD_ERR_UNSUPPORTED ||
        failure->status == PD_ERR_DENIED) {
        try->verdict = PD_VERDICT_REJECTED; /* its URL, a server's walls, or this host's libcurl */
    } else {
        try->verdict = try->was_ended ? PD_VERDICT_BUSY : pd_call_verdict_of(&try->http);
    }
    if (failure->status != PD_OK && failure->status != PD_ERR_LIMIT) {
        try->why = describe_failure(t, failure);
        return;
    }
    try->why = describe_status(call->session, &try->http);
    call->status = try->http.status;
    pd_error too_long;
    PD_AUTO(char) *body = pd_mask_text(pd_buffer_text(&try->http.body), &call->session->secrets);
    if (failure->status == PD_OK) {
        (void)pd_buffer_add(&call->body, body, strlen(body), &too_long);
    }
}

static bool may_be_billed(const pd_http_reply *http, const pd_error *failure)
{
    bool we_left = http->fault == PD_HTTP_SILENT || failure->status == PD_ERR_CANCELLED ||
                   failure->status == PD_ERR_TIMEOUT;
    return http->status / 100 == 2 || (http->status < 200 && http->was_sent && we_left);
}

pd_status pd_try_run(pd_try *try, pd_model_call *call, const pd_model_request *request,
                     pd_error *err)
{
    pd_account *account = call->session->account;
    pd_model_reply_cleanup(&call->reply);
    pd_buffer_cleanup(&call->body);
    call->body.max_bytes = PD_REPLY_MAX_BYTES;
    call->has_reply = false;
    call->status = 0;

    pd_hold hold = {request->most, call->listener.has_left, call->listener.context};
    PD_TRY(call->only_counts ? PD_OK : pd_account_hold(account, &hold, call->wait, err));
    try->began_ms = pd_now_ms();
    PD_AUTO(transfer) t = {try, call, request};
    pd_error failure;
    failure.status = send_request(&t, &failure);
    if (may_be_billed(&try->http, &failure)) {
        judge_reply(&t, &failure);
    } else {
        judge_refusal(&t, &failure);
    }
    pass_headers(call, &try->http);
    if (!call->only_counts) {
        pd_account_settle(account, &hold, call->has_reply ? &call->reply : NULL);
    }
    return PD_OK;
}

void pd_try_cleanup(pd_try *try)
{
    pd_http_reply_cleanup(&try->http);
    free(try->why);
    *try = (pd_try){0};
}
