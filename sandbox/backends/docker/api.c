#include "sandbox/backends/docker/api.h"

#include <string.h>

enum {
    ANSWER_TIMEOUT_MS = 120000,
    MAX_QUOTED_BYTES = 1000,
};

static pd_status status_of(int http_status)
{
    switch (http_status) {
    case 400:
        return PD_ERR_INVALID;
    case 401:
    case 403:
        return PD_ERR_DENIED;
    case 404:
        return PD_ERR_NOT_FOUND;
    default:
        return PD_ERR_ENGINE;
    }
}

static pd_status refusal(const pd_http_reply *reply, pd_error *err)
{
    const char *body = pd_buffer_text(&reply->body);
    PD_AUTO(json_t) *json = json_loads(body, 0, NULL);
    const char *message = pd_docker_text(json, "message");
    size_t length = message != NULL ? strlen(message) : strcspn(body, "\r\n");
    PD_AUTO(char) *cut =
        pd_strndup(message != NULL ? message : body, PD_MIN(length, MAX_QUOTED_BYTES));
    PD_AUTO(char) *words = pd_printable(cut);
    if (message != NULL) {
        return pd_error_set(err, status_of(reply->status), "%s", words);
    }
    return pd_error_set(err, status_of(reply->status), "HTTP status %d%s%s", reply->status,
                        length > 0 ? ": " : "", words);
}

/* `wait` is the caller's own, so that its end is told apart from an engine that hangs. */
static pd_status no_reply(const pd_docker *docker, pd_http_fault fault, pd_wait wait, pd_error *err)
{
    pd_error ended;
    if (err->status == PD_ERR_TIMEOUT && pd_wait_check(wait, &ended) == PD_OK) {
        pd_error_set(err, PD_ERR_IO, "no answer in %d seconds", ANSWER_TIMEOUT_MS / 1000);
        fault = PD_HTTP_BROKEN;
    }
    return fault == PD_HTTP_NO_FAULT ? err->status
                                     : pd_docker_unreachable(&docker->endpoint, fault, err);
}

static pd_status send_request(const pd_docker *docker, const pd_docker_request *request,
                              pd_sink reply_stream, pd_http_reply *reply, pd_error *err)
{
    const char *prefix = request->libpod ? "/v4.0.0/libpod" : docker->api_prefix;
    PD_AUTO(char) *path = pd_format("%s%s", prefix, request->path);
    PD_AUTO(char) *body = request->json != NULL ? pd_json_dump(request->json, false) : NULL;
    const char *headers[] = {request->tar.read != NULL ? "Content-Type: application/x-tar"
                                                       : "Content-Type: application/json",
                             request->header, NULL};
    pd_http_request http = {
        .method = request->method,
        .path = path,
        .headers = headers,
        .body = {body, body != NULL ? strlen(body) : 0},
        .body_stream = request->tar,
        .reply_stream = reply_stream,
        .wait = request->slow ? request->wait : pd_wait_within(request->wait, ANSWER_TIMEOUT_MS),
        .grace_ms = request->grace_ms,
    };
    if (pd_http_send(&docker->endpoint.server, &http, reply, err) != PD_OK) {
        return no_reply(docker, reply->fault, request->wait, err);
    }
    return PD_OK;
}

pd_status pd_docker_call(const pd_docker *docker, const pd_docker_request *request,
                         pd_docker_reply *reply, pd_error *err)
{
    PD_AUTO(pd_docker_messages) reader = {request->listener};
    pd_sink messages =
        request->listener.hear != NULL ? pd_docker_messages_sink(&reader) : (pd_sink){0};
    PD_AUTO(pd_http_reply) http = {0};
    pd_status status = send_request(docker, request, messages, &http, err);
    if (reply != NULL) {
        reply->status = status == PD_OK ? http.status : 0;
        reply->unsent = http.fault != PD_HTTP_NO_FAULT && http.fault != PD_HTTP_BROKEN;
        reply->json = json_loadb(pd_buffer_text(&http.body), http.body.length, 0, NULL);
    }
    PD_TRY(status);
    return http.status / 100 == 2 ? pd_docker_messages_finish(&reader, err) : refusal(&http, err);
}

pd_status pd_docker_hijack(const pd_docker *docker, const char *path, pd_wait wait,
                           pd_http_tunnel **out, pd_error *err)
{
    PD_AUTO(char) *versioned = pd_format("%s%s", docker->api_prefix, path);
    pd_http_request request = {
        .method = "POST",
        .path = versioned,
        .headers = (const char *const[]){"Connection: Upgrade", "Upgrade: tcp", NULL},
        .wait = pd_wait_within(wait, ANSWER_TIMEOUT_MS),
    };
    PD_AUTO(pd_http_reply) reply = {0};
    if (pd_http_upgrade(&docker->endpoint.server, &request, &reply, out, err) != PD_OK) {
        return no_reply(docker, reply.fault, wait, err);
    }
    return reply.status == 101 ? PD_OK : refusal(&reply, err);
}

pd_status pd_docker_list_containers(const pd_docker *docker, const char *filter, const char *value,
                                    pd_wait wait, pd_docker_reply *reply, pd_error *err)
{
    PD_AUTO(char) *filters = pd_docker_query_json(json_pack("{s[s]}", filter, value));
    PD_AUTO(char) *path = pd_format("/containers/json?all=1&filters=%s", filters);
    pd_docker_request request = {.method = "GET", .path = path, .wait = wait};
    return pd_docker_call(docker, &request, reply, err);
}

void pd_docker_reply_cleanup(pd_docker_reply *reply)
{
    json_decref(reply->json);
    *reply = (pd_docker_reply){0};
}

const char *pd_docker_stream_error(const json_t *message)
{
    const char *words = pd_docker_text(json_object_get(message, "errorDetail"), "message");
    return words != NULL ? words : pd_docker_text(message, "error");
}

char *pd_docker_whole_id(const char *id)
{
    return pd_format("%s%s", pd_starts_with(id, "sha256:") ? "" : "sha256:", id);
}

char *pd_docker_query_json(json_t *value)
{
    PD_AUTO(json_t) *owned = value;
    PD_AUTO(char) *text = pd_json_dump(owned, false);
    text[strlen(text) - 1] = '\0';
    return pd_http_escape(text);
}
