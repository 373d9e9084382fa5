/* A plain HTTP request and its reply; declared in gate.h. Each is read and written anew, so that
 * the server meets no request but the one that was checked. */
#include "runner/network/gate.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/headers.h"
#include "runner/trial/mask.h"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
    INTERIM_REPLIES_MAX = 16,
};

typedef struct request {
    pd_destination to;
    pd_destination site; /* as Host has it */
    char *authority;     /* as the URL has it */
    const char *path;
} request;

static void request_cleanup(request *r)
{
    free(r->authority);
}

static pd_status read_request(const pd_visit *visit, request *out, pd_error *err)
{
    const char *url = visit->client.target;
    bool is_secure = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (!is_secure && strncasecmp(url, "http://", strlen("http://")) != 0) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "this is a proxy; send it a whole http:// URL, or CONNECT");
    }
    const char *authority = strchr(url, '/') + 2;
    out->authority = pd_strndup(authority, strcspn(authority, "/?#"));
    out->path = authority + strlen(out->authority);
    const char *host = pd_inbound_header(&visit->client, "Host");
    if (pd_destination_parse(out->authority, &out->to, err) != PD_OK) {
        return pd_error_wrap(err, "the URL's host");
    }
    if (pd_destination_parse(host != NULL ? host : out->authority, &out->site, err) != PD_OK) {
        return pd_error_wrap(err, "the Host header");
    }
    out->to.port = out->to.port != 0 ? out->to.port : is_secure ? HTTPS_PORT : HTTP_PORT;
    PD_TRY(pd_visit_check(visit, &out->to, &out->site, err));
    return is_secure
               ? pd_error_set(err, PD_ERR_INVALID,
                              "an https:// URL needs a client that sends CONNECT, as curl does")
               : PD_OK;
}

/* Those that are for one connection alone, and those that we write ourselves. */
static bool stays_behind(const pd_strings *headers, const char *line)
{
    static const char *const names[] = {
        "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "Proxy-Authenticate",
        "TE",         "Trailer",    "Upgrade",          "Transfer-Encoding",   "Content-Length",
        "Expect",     "Host",
    };
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        if (pd_header_value(line, names[i]) != NULL) {
            return true;
        }
    }
    PD_AUTO(char) *name = pd_strndup(line, strcspn(line, ":"));
    return pd_headers_list(headers, "Connection", name);
}

/* The rest of a head: the headers of `from`, and how its body will come. */
static pd_status add_headers(pd_buffer *head, const pd_inbound *from, bool keeps_length,
                             bool in_chunks, pd_error *err)
{
    for (size_t i = 0; i < from->headers.count; i++) {
        if (!stays_behind(&from->headers, from->headers.items[i])) {
            PD_TRY(pd_buffer_printf(head, err, "%s\r\n", from->headers.items[i]));
        }
    }
    if (keeps_length && pd_inbound_header(from, "Content-Length") != NULL) {
        PD_TRY(pd_buffer_printf(head, err, "Content-Length: %" PRIu64 "\r\n", from->body_bytes));
    }
    return pd_buffer_printf(head, err, "%s\r\n", in_chunks ? "Transfer-Encoding: chunked\r\n" : "");
}

/* Its context is the sink that takes the chunks. A length of 0 ends them. */
static pd_status write_chunk(void *context, const void *data, size_t length, pd_error *err)
{
    PD_AUTO(pd_buffer) chunk = {0};
    PD_TRY(pd_buffer_printf(&chunk, err, "%zx\r\n", length));
    PD_TRY(pd_buffer_add(&chunk, data, length, err));
    PD_TRY(pd_buffer_printf(&chunk, err, "\r\n"));
    return pd_sink_write(*(const pd_sink *)context, chunk.data, chunk.length, err);
}

/* A server that has stopped reading may have said why, and the client listens only once it has
 * sent all. */
static pd_status write_to_server(void *server, const void *data, size_t length, pd_error *err)
{
    pd_status status = pd_outbound_write(server, data, length, err);
    return status == PD_ERR_TIMEOUT || status == PD_ERR_CANCELLED ? status : PD_OK;
}

static pd_status send_request(pd_visit *visit, const request *r, pd_error *err)
{
    pd_sink to = {write_to_server, &visit->server};
    pd_inbound *client = &visit->client;
    const pd_parent *parent = visit->server.parent;
    const char *host = pd_inbound_header(client, "Host");
    PD_AUTO(pd_buffer) head = {0};
    PD_TRY(pd_buffer_printf(&head, err, "%s %s%s%s%s HTTP/1.1\r\nHost: %s\r\n%s", client->method,
                            parent != NULL ? "http://" : "", parent != NULL ? r->authority : "",
                            r->path[0] == '/' ? "" : "/", r->path,
                            host != NULL ? host : r->authority,
                            parent != NULL ? parent->login : ""));
    PD_TRY(add_headers(&head, client, !client->chunked, client->chunked, err));
    PD_TRY(pd_sink_write(to, head.data, head.length, err));
    PD_TRY(pd_inbound_body(client, client->chunked ? (pd_sink){write_chunk, &to} : to, err));
    return client->chunked ? write_chunk(&to, "", 0, err) : PD_OK;
}

/* Sends the request, and reads the head of the last reply to it. */
static pd_status ask(pd_visit *visit, const request *r, pd_error *err)
{
    pd_outbound *server = &visit->server;
    PD_TRY(send_request(visit, r, err));
    for (int i = 0; i < INTERIM_REPLIES_MAX; i++) {
        PD_TRY(pd_outbound_next(server, visit->client.method, err));
        if (server->parent != NULL && server->status == 407) {
            return pd_error_set(err, PD_ERR_IO, "the runner's $%s wants another login",
                                server->parent->variable);
        }
        if (server->status >= 200) {
            return PD_OK;
        }
    }
    return pd_error_set(err, PD_ERR_IO, "the server sends nothing but interim replies");
}

/* A parent may quote the request, with our login: in an error page, or when asked to by TRACE. */
static const pd_strings *secrets_of_reply(const pd_visit *visit)
{
    const pd_parent *parent = visit->server.parent;
    bool may_quote = visit->server.status >= 400 || strcasecmp(visit->client.method, "TRACE") == 0;
    return parent != NULL && parent->secrets.count > 0 && may_quote ? &parent->secrets : NULL;
}

static pd_status pass_reply(pd_visit *visit, pd_error *err)
{
    pd_inbound *client = &visit->client;
    pd_outbound *server = &visit->server;
    const pd_strings *secrets = secrets_of_reply(visit);
    bool has_no_length = server->stream.chunked || server->runs_to_close || secrets != NULL;
    bool in_chunks = server->stream.body_is_unread && has_no_length && !client->is_http_10;
    PD_AUTO(pd_buffer) head = {0};
    PD_TRY(pd_buffer_printf(&head, err, "HTTP/1.1 %d %s\r\n%s", server->status, server->reason,
                            client->keep_alive ? "" : "Connection: close\r\n"));
    PD_TRY(add_headers(&head, &server->stream, !has_no_length, in_chunks, err));
    PD_AUTO(char) *masked_head = pd_mask_text(head.data, secrets);

    pd_sink to = pd_inbound_sink(client);
    PD_AUTO(pd_mask) body = {in_chunks ? (pd_sink){write_chunk, &to} : to, secrets};
    visit->has_replied = true;
    PD_TRY(pd_sink_write(to, masked_head, strlen(masked_head), err));
    PD_TRY(pd_outbound_body(server, pd_mask_sink(&body), err));
    PD_TRY(pd_mask_finish(&body, err));
    return in_chunks ? write_chunk(&to, "", 0, err) : PD_OK;
}

/* The server may have closed it meanwhile, so it is only for a request that can be sent again. */
static bool can_use_last_connection(const pd_visit *visit, const pd_destination *to)
{
    const pd_inbound *client = &visit->client;
    const pd_outbound *server = &visit->server;
    return pd_outbound_is_idle(server) && !client->body_is_unread &&
           (strcmp(client->method, "GET") == 0 || strcmp(client->method, "HEAD") == 0) &&
           server->to.port == to->port && strcmp(server->to.name, to->name) == 0 &&
           memcmp(server->to.address.bytes, to->address.bytes, sizeof(pd_address)) == 0;
}

pd_status pd_visit_forward(pd_visit *visit, pd_error *err)
{
    PD_AUTO(request) r = {0};
    PD_TRY(read_request(visit, &r, err));
    pd_status status = can_use_last_connection(visit, &r.to) ? ask(visit, &r, err) : PD_ERR_IO;
    if (status == PD_ERR_IO) {
        PD_TRY(pd_visit_connect(visit, &r.to, false, err));
        status = ask(visit, &r, err);
    }
    if (status != PD_OK) {
        PD_AUTO(char) *host = pd_destination_format(&r.to);
        return pd_error_wrap(err, "%s", host);
    }
    return pass_reply(visit, err);
}
