/* One request, as libmicrohttpd steps through it: its head, each piece of its body, the body's end,
 * and its own end. All are on the connection's thread. */
#include "api/http/daemon/daemon_parts.h"

#include <errno.h>
#include <string.h>

#include "api/http/journal.h"
#include "base/thread.h"

enum {
    LINGER_MS = 2000
};

static void *run_handler(void *request)
{
    pd_request_handle(request);
    return NULL;
}

static void start_thread(pd_api_request *request)
{
    request->body_duct = pd_duct_new();
    request->reply_duct = pd_duct_new();
    pd_error err;
    request->has_thread = pd_thread_start(&request->thread, run_handler, request, &err) == PD_OK;
    if (!request->has_thread) {
        (void)pd_reply_unavailable(request, "the server has no thread to spare");
    }
}

/* With `cancel`, the handler may still be at work, and the connection is of no more use. */
static void join_thread(pd_api_request *request, bool cancel)
{
    if (!request->has_thread) {
        return;
    }
    if (cancel) {
        pd_cancel_fire(pd_connection_cancel(request->connection));
    }
    pd_duct_close(request->body_duct, false);
    pd_duct_close(request->reply_duct, false);
    pthread_join(request->thread, NULL);
    request->has_thread = false;
}

/* Waits until the handler has replied, or has begun to. */
static void await_reply(pd_api_request *request)
{
    if (request->has_thread && !pd_duct_await(request->reply_duct)) {
        join_thread(request, false);
    }
}

static bool is_refused(const pd_api_request *request)
{
    return !request->has_thread && request->reply.status >= MHD_HTTP_BAD_REQUEST;
}

static bool take_head(pd_api_request *request, const char *method)
{
    pd_request_admit(request, method);
    if (!is_refused(request) && request->operation->route->body == PD_BODY_STREAM) {
        start_thread(request);
        if (request->has_thread && !pd_duct_await(request->body_duct)) {
            await_reply(request);
        }
    }
    /* A reply this early closes the connection, which is worth it only to be spared a body. */
    return is_refused(request) && request->declared_bytes != 0 ? pd_reply_queue(request) : true;
}

static bool take_piece(pd_api_request *request, const char *data, size_t length)
{
    pd_error err;
    pd_body kind = request->operation->route->body;
    request->received_bytes += length;
    if (request->received_bytes > request->max_body_bytes) {
        join_thread(request, true);
        pd_reply_forget(request);
        free(PD_TAKE(request->failure));
        pd_reply_too_large(request);
    } else if (kind == PD_BODY_JSON) {
        (void)pd_buffer_add(&request->body, data, length, &err);
    } else if (kind == PD_BODY_STREAM &&
               pd_sink_write(pd_duct_sink(request->body_duct), data, length, &err) != PD_OK) {
        await_reply(request);
    }
    if (is_refused(request)) {
        pd_reply_send_now(request);
        return false;
    }
    return true;
}

static bool take_end(pd_api_request *request)
{
    request->body_has_ended = true;
    if (request->body_duct != NULL) {
        pd_duct_close(request->body_duct, true);
    } else if (!is_refused(request) && pd_request_parse_body(request)) {
        if (request->operation->route->streams_reply) {
            start_thread(request);
        } else {
            pd_request_handle(request);
        }
    }
    await_reply(request);
    return pd_reply_queue(request);
}

static pd_api_request *begin(pd_daemon *daemon, struct MHD_Connection *link, const char *path)
{
    pd_connection *connection =
        daemon->mhd.get_connection_info(link, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (connection == NULL) {
        return NULL;
    }
    pd_connection_begin(connection);
    pd_api_request *request = pd_alloc(sizeof *request);
    *request = (pd_api_request){
        .daemon = daemon,
        .connection = connection,
        .link = link,
        .begun_ms = pd_now_ms(),
        .headers = json_object(),
        .queries = json_object(),
        .path = pd_strdup(path),
        .reply.fd = -1,
    };
    return request;
}

enum MHD_Result pd_transfer_step(void *context, struct MHD_Connection *link, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *length, void **state)
{
    bool is_first = *state == NULL;
    if (is_first) {
        *state = begin(context, link, path);
    }
    pd_api_request *request = *state;
    if (request == NULL || request->answered_ms != 0) {
        return MHD_NO;
    }
    size_t bytes = *length;
    *length = 0;
    pd_connection_hold(request->connection);
    bool goes_on = false;
    if (is_first) {
        request->takes_chunks = strcmp(version, MHD_HTTP_VERSION_1_0) != 0;
        goes_on = take_head(request, method);
    } else {
        goes_on = bytes > 0 ? take_piece(request, data, bytes) : take_end(request);
    }
    pd_connection_await(request->connection, request->answered_ms != 0 ? INT32_MAX : bytes);
    return goes_on ? MHD_YES : MHD_NO;
}

static void put_text(json_t *fields, const char *name, const char *text)
{
    if (text != NULL) {
        json_object_set_new(fields, name, pd_json_text(text));
    }
}

static void record(const pd_api_request *request, bool is_whole)
{
    const char *operation = request->operation != NULL ? request->operation->id : NULL;
    const char *tenant = request->tenant != NULL ? request->tenant->name : NULL;
    json_t *fields = json_object();
    put_text(fields, "peer", pd_connection_peer(request->connection));
    put_text(fields, "tenant", tenant);
    put_text(fields, "operation", operation);
    if (request->answered_ms != 0) {
        int status = request->reply.status;
        pd_traffic_count(request->daemon->traffic, operation != NULL ? operation : "none", tenant,
                         status, (double)(request->answered_ms - request->begun_ms) / 1000);
        /* Only a path that has named something, since a mistaken one may hold a token. */
        put_text(fields, "path", status < MHD_HTTP_BAD_REQUEST ? request->path : NULL);
        json_object_set_new(fields, "status", json_integer(status));
    }
    json_object_set_new(fields, "duration_ms", json_integer(pd_now_ms() - request->begun_ms));
    json_object_set_new(fields, "received_bytes",
                        json_integer((json_int_t)request->received_bytes));
    json_object_set_new(fields, "sent_bytes", json_integer((json_int_t)request->sent_bytes));
    if (!is_whole) {
        const char *cut = pd_connection_why_cut(request->connection);
        put_text(fields, "cut", cut != NULL ? cut : "broken");
    }
    put_text(fields, "error", request->failure);
    pd_journal_write(request->failure != NULL ? "error" : "info", "request", fields);
}

/* To close a socket with unread bytes resets it, and a client that is still sending would then see
 * that in place of our refusal. */
static void linger(const pd_connection *connection)
{
    pd_wait wait = pd_wait_within((pd_wait){0}, LINGER_MS);
    struct pollfd client = {.fd = pd_connection_fd(connection), .events = POLLIN};
    pd_error ended;
    while (pd_poll(&client, 1, wait, &ended) == PD_OK) {
        char unwanted[PD_CHUNK_BYTES];
        ssize_t got = recv(client.fd, unwanted, sizeof unwanted, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno != EAGAIN)) {
            return;
        }
    }
}

static void request_free(pd_api_request *request)
{
    pd_reply_forget(request);
    pd_duct_free(request->body_duct);
    pd_duct_free(request->reply_duct);
    json_decref(request->headers);
    json_decref(request->parts);
    json_decref(request->queries);
    json_decref(request->json);
    pd_buffer_cleanup(&request->body);
    pd_tenant_free(request->tenant);
    free(request->path);
    free(request->media_type);
    free(request->failure);
    free(request);
}

void pd_transfer_end(void *context, struct MHD_Connection *link, void **state,
                     enum MHD_RequestTerminationCode code)
{
    (void)context;
    (void)link;
    pd_api_request *request = PD_TAKE(*state);
    if (request == NULL) {
        return;
    }
    bool was_refused_early = request->answered_ms != 0 && !request->body_has_ended;
    bool is_whole = code == MHD_REQUEST_TERMINATED_COMPLETED_OK || was_refused_early;
    pd_connection_hold(request->connection);
    join_thread(request, !is_whole);
    pd_connection_end(request->connection);
    if (request->daemon->door == NULL) {
        record(request, is_whole);
    }
    if (was_refused_early) {
        linger(request->connection);
    }
    request_free(request);
}
