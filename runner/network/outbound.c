#include "runner/network/outbound.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

#include "base/fs.h"
#include "base/headers.h"

#define DIGITS "0123456789"

/* Each is held against all the others. */
enum {
    HEADER_LINES_MAX = 1000
};

void pd_outbound_cleanup(pd_outbound *outbound)
{
    pd_fd_cleanup(&outbound->stream.socket);
    pd_inbound_cleanup(&outbound->stream);
    free(outbound->reason);
    *outbound = PD_OUTBOUND;
}

bool pd_outbound_is_idle(const pd_outbound *outbound)
{
    const pd_inbound *stream = &outbound->stream;
    return stream->keep_alive && stream->unread.length == 0 &&
           poll(&(struct pollfd){stream->socket, POLLIN}, 1, 0) == 0;
}

static void renew_patience(pd_outbound *outbound)
{
    outbound->stream.wait = pd_wait_within(outbound->wait, PD_OUTBOUND_STALL_MS);
}

pd_status pd_outbound_write(pd_outbound *outbound, const void *data, size_t length, pd_error *err)
{
    renew_patience(outbound);
    return pd_sink_write(pd_inbound_sink(&outbound->stream), data, length, err);
}

static pd_status read_more(pd_outbound *outbound, bool *ended, pd_error *err)
{
    pd_inbound *stream = &outbound->stream;
    char chunk[16 * PD_KIB];
    ssize_t got = -1;
    renew_patience(outbound);
    while (got < 0) {
        PD_TRY(pd_inbound_await(stream, stream->wait, err));
        got = recv(stream->socket, chunk, sizeof chunk, 0);
        if (got < 0 && errno != EAGAIN && errno != EINTR) {
            return pd_error_os(err, errno, "read the reply");
        }
    }
    *ended = got == 0;
    return pd_buffer_add(&stream->unread, chunk, (size_t)got, err);
}

static pd_status not_http(pd_error *err)
{
    return pd_error_set(err, PD_ERR_IO, "the reply is not valid HTTP");
}

/* Takes a line out of *room bytes. Unlike a client, a server is forgiven a bare LF. */
static pd_status read_line(pd_outbound *outbound, size_t *room, char **line, pd_error *err)
{
    pd_buffer *unread = &outbound->stream.unread;
    const char *end = NULL;
    while ((end = memchr(pd_buffer_text(unread), '\n', PD_MIN(unread->length, *room))) == NULL) {
        bool ended = false;
        PD_TRY(unread->length < *room ? read_more(outbound, &ended, err) : not_http(err));
        if (ended) {
            return pd_error_set(err, PD_ERR_IO, "the connection closed with no reply");
        }
    }
    size_t taken = (size_t)(end - unread->data) + 1;
    size_t length = taken - 1;
    while (length > 0 && strchr(" \t\r", unread->data[length - 1]) != NULL) {
        length--;
    }
    *line = pd_strndup(unread->data, length);
    pd_buffer_consume(unread, taken);
    *room -= taken;
    return strcspn(*line, "\r") == length ? PD_OK : not_http(err);
}

static pd_status read_status(pd_outbound *outbound, size_t *room, pd_error *err)
{
    PD_AUTO(char) *line = NULL;
    PD_TRY(read_line(outbound, room, &line, err));
    outbound->stream.is_http_10 = pd_starts_with(line, "HTTP/1.0 ");
    const char *code = line + strcspn(line, " ");
    code += strspn(code, " ");
    if (!pd_starts_with(line, "HTTP/1.") || strspn(code, DIGITS) != 3 || code[0] == '0') {
        return not_http(err);
    }
    outbound->status = (int)strtol(code, NULL, 10);
    free(outbound->reason);
    outbound->reason = pd_strdup(code + 3 + strspn(code + 3, " "));
    return PD_OK;
}

static pd_status take_header(pd_strings *headers, const char *line, pd_error *err)
{
    size_t indent = strspn(line, " \t");
    if (indent > 0 && headers->count > 0) {
        PD_AUTO(char) *begun = headers->items[headers->count - 1];
        headers->items[headers->count - 1] = pd_format("%s %s", begun, line + indent);
        return PD_OK;
    }
    size_t name_length = strcspn(line, ": \t");
    const char *colon = strchr(line, ':');
    if (name_length == 0 || colon == NULL) {
        return not_http(err);
    }
    pd_strings_adopt(headers, pd_format("%.*s: %s", (int)name_length, line,
                                        colon + 1 + strspn(colon + 1, " \t")));
    return PD_OK;
}

static pd_status read_framing(pd_outbound *outbound, const char *method, pd_error *err)
{
    pd_inbound *stream = &outbound->stream;
    int status = outbound->status;
    bool has_body = status >= 200 && status != 204 && status != 304 &&
                    strcmp(method, "HEAD") != 0 && strcmp(method, "CONNECT") != 0;
    const char *coding = pd_inbound_header(stream, "Transfer-Encoding");
    const char *length = coding == NULL ? pd_inbound_header(stream, "Content-Length") : NULL;
    stream->body_bytes = 0;
    if ((coding != NULL && strcasecmp(coding, "chunked") != 0) ||
        (length != NULL && !pd_parse_u64(length, &stream->body_bytes))) {
        return not_http(err);
    }
    stream->chunked = coding != NULL;
    outbound->runs_to_close = has_body && coding == NULL && length == NULL;
    stream->body_is_unread = has_body;
    stream->keep_alive = !stream->is_http_10 && !outbound->runs_to_close &&
                         !pd_headers_list(&stream->headers, "Connection", "close");
    return PD_OK;
}

pd_status pd_outbound_next(pd_outbound *outbound, const char *method, pd_error *err)
{
    size_t room = PD_INBOUND_HEAD_MAX_BYTES;
    pd_strings_cleanup(&outbound->stream.headers);
    PD_TRY(read_status(outbound, &room, err));
    for (int i = 0; i <= HEADER_LINES_MAX; i++) {
        PD_AUTO(char) *line = NULL;
        PD_TRY(read_line(outbound, &room, &line, err));
        if (line[0] == '\0') {
            return read_framing(outbound, method, err);
        }
        PD_TRY(take_header(&outbound->stream.headers, line, err));
    }
    return pd_error_set(err, PD_ERR_IO, "the reply has over %d headers", HEADER_LINES_MAX);
}

typedef struct passing {
    pd_outbound *outbound;
    pd_sink to;
} passing;

static pd_status pass_on(void *context, const void *data, size_t length, pd_error *err)
{
    const passing *p = context;
    PD_TRY(pd_sink_write(p->to, data, length, err));
    renew_patience(p->outbound);
    return PD_OK;
}

pd_status pd_outbound_body(pd_outbound *outbound, pd_sink to, pd_error *err)
{
    if (!outbound->runs_to_close) {
        renew_patience(outbound);
        return pd_inbound_body(&outbound->stream, (pd_sink){pass_on, &(passing){outbound, to}},
                               err);
    }
    pd_buffer *unread = &outbound->stream.unread;
    for (bool ended = false; !ended;) {
        PD_TRY(pd_sink_write(to, unread->data, unread->length, err));
        pd_buffer_truncate(unread, 0);
        PD_TRY(read_more(outbound, &ended, err));
    }
    return PD_OK;
}
