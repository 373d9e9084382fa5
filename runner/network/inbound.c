/* Reading requests. Replies are in inbound_reply.c. */
#include "runner/network/inbound.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

#include "base/headers.h"

enum {
    MAX_HEADERS = 256,
    CHUNK_LINE_MAX_BYTES = 1024,
    LINGER_MS = 2000,
    /* A client that has ended its side has mostly given up, but a few still listen. */
    QUIET_AFTER_END_MS = 15000,
};

static const char token_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                    "0123456789!#$%&'*+-.^_`|~";

pd_status pd_inbound_await(const pd_inbound *inbound, pd_wait wait, pd_error *err)
{
    struct pollfd fds[] = {{inbound->socket, POLLIN},
                           {inbound->asker != NULL ? inbound->asker->socket : -1, POLLRDHUP}};
    PD_TRY(pd_poll(fds, PD_COUNT(fds), wait, err));
    return fds[0].revents != 0 ? PD_OK
                               : pd_poll(fds, 1, pd_wait_within(wait, QUIET_AFTER_END_MS), err);
}

/* *length is 0 only at the end. */
static pd_status receive(const pd_inbound *inbound, pd_wait wait, char *data, size_t capacity,
                         size_t *length, pd_error *err)
{
    for (;;) {
        PD_TRY(pd_wait_check(wait, err));
        ssize_t got = recv(inbound->socket, data, capacity, MSG_DONTWAIT);
        if (got >= 0 || errno == ECONNRESET) {
            *length = (size_t)PD_MAX(got, 0);
            return PD_OK;
        }
        if (errno != EAGAIN && errno != EINTR) {
            return pd_error_os(err, errno, "read the request");
        }
        PD_TRY(pd_inbound_await(inbound, wait, err));
    }
}

static pd_status read_more(pd_inbound *inbound, bool *ended, pd_error *err)
{
    char chunk[8 * PD_KIB];
    size_t length = 0;
    PD_TRY(receive(inbound, inbound->wait, chunk, sizeof chunk, &length, err));
    *ended = length == 0;
    return pd_buffer_add(&inbound->unread, chunk, length, err);
}

static pd_status cut_short(pd_error *err)
{
    return pd_error_set(err, PD_ERR_IO, "the connection closed in the middle of a request");
}

static pd_status malformed(pd_error *err, const char *what)
{
    return pd_error_set(err, PD_ERR_INVALID, "the request is not valid HTTP/1.1: %s", what);
}

static bool is_text(char letter)
{
    return letter == '\t' || ((unsigned char)letter >= ' ' && letter != '\x7f');
}

/* Reads until a whole line of at most `room` bytes, with its CRLF, is there. Each byte is judged as
 * it comes, so that a client that speaks another protocol hears of it at once. */
static pd_status await_line(pd_inbound *inbound, size_t room, size_t *length, pd_error *err)
{
    pd_buffer *unread = &inbound->unread;
    for (bool ended = false; !ended;) {
        while (*length < unread->length && is_text(unread->data[*length])) {
            ++*length;
        }
        if (*length + 2 > room) {
            return pd_error_set(err, PD_ERR_LIMIT, "the request's lines are too long");
        }
        size_t ending = PD_MIN(unread->length - *length, 2);
        if (memcmp(pd_buffer_text(unread) + *length, "\r\n", ending) != 0) {
            return malformed(err, "a line holds a control character, or does not end in CRLF");
        }
        if (ending == 2) {
            return PD_OK;
        }
        PD_TRY(read_more(inbound, &ended, err));
    }
    return cut_short(err);
}

/* Takes a line and its CRLF out of *room bytes. */
static pd_status read_line(pd_inbound *inbound, size_t *room, char **line, pd_error *err)
{
    size_t length = 0;
    PD_TRY(await_line(inbound, *room, &length, err));
    *line = pd_strndup(inbound->unread.data, length);
    pd_buffer_consume(&inbound->unread, length + 2);
    *room -= length + 2;
    return PD_OK;
}

static pd_status take_request_line(pd_inbound *inbound, const char *line, pd_error *err)
{
    size_t method_length = strspn(line, token_letters);
    if (method_length == 0 || line[method_length] != ' ') {
        return malformed(err, "its first line does not start with a method");
    }
    const char *target = line + method_length + 1;
    size_t target_length = strcspn(target, " \t");
    const char *version = target + target_length;
    inbound->is_http_10 = strcmp(version, " HTTP/1.0") == 0;
    if (target_length == 0 || (!inbound->is_http_10 && strcmp(version, " HTTP/1.1") != 0)) {
        return malformed(err, "its first line is not METHOD TARGET HTTP/1.1");
    }
    inbound->method = pd_strndup(line, method_length);
    inbound->target = pd_strndup(target, target_length);
    return PD_OK;
}

static pd_status take_header(pd_inbound *inbound, char *line, pd_error *err)
{
    size_t name_length = strspn(line, token_letters);
    if (name_length == 0 || line[name_length] != ':') {
        return malformed(err, "a header is not NAME: VALUE");
    }
    if (inbound->headers.count == MAX_HEADERS) {
        return pd_error_set(err, PD_ERR_LIMIT, "the request has over %d headers", MAX_HEADERS);
    }
    for (char *tab = strchr(line, '\t'); tab != NULL; tab = strchr(tab, '\t')) {
        *tab = ' ';
    }
    const char *value = line + name_length + 1;
    value += strspn(value, " ");
    size_t length = strlen(value);
    while (length > 0 && value[length - 1] == ' ') {
        length--;
    }
    pd_strings_adopt(&inbound->headers,
                     pd_format("%.*s: %.*s", (int)name_length, line, (int)length, value));
    return PD_OK;
}

const char *pd_inbound_header(const pd_inbound *inbound, const char *name)
{
    return pd_headers_get(&inbound->headers, name);
}

static pd_status read_framing(pd_inbound *inbound, pd_error *err)
{
    size_t stated = 0;
    for (size_t i = 0; i < inbound->headers.count; i++) {
        const char *header = inbound->headers.items[i];
        stated += pd_header_value(header, "Content-Length") != NULL;
        stated += pd_header_value(header, "Transfer-Encoding") != NULL;
    }
    if (stated > 1) {
        return malformed(err, "it states its length more than once");
    }
    const char *length = pd_inbound_header(inbound, "Content-Length");
    if (length != NULL && !pd_parse_u64(length, &inbound->body_bytes)) {
        return malformed(err, "its Content-Length is not a number");
    }
    const char *coding = pd_inbound_header(inbound, "Transfer-Encoding");
    if (coding != NULL && (inbound->is_http_10 || strcasecmp(coding, "chunked") != 0)) {
        return malformed(err, "the only Transfer-Encoding is chunked, under HTTP/1.1");
    }
    inbound->chunked = coding != NULL;
    inbound->body_is_unread = inbound->chunked || inbound->body_bytes > 0;
    inbound->expects_continue = inbound->body_is_unread && !inbound->is_http_10 &&
                                pd_headers_list(&inbound->headers, "Expect", "100-continue");
    inbound->keep_alive =
        !inbound->is_http_10 && !pd_headers_list(&inbound->headers, "Connection", "close");
    return PD_OK;
}

static pd_status read_headers(pd_inbound *inbound, size_t room, pd_error *err)
{
    for (;;) {
        PD_AUTO(char) *line = NULL;
        PD_TRY(read_line(inbound, &room, &line, err));
        if (line[0] == '\0') {
            return read_framing(inbound, err);
        }
        PD_TRY(take_header(inbound, line, err));
    }
}

static pd_status read_head(pd_inbound *inbound, bool *found, pd_error *err)
{
    /* Some clients send an empty line after a body. */
    for (size_t room = PD_INBOUND_HEAD_MAX_BYTES;;) {
        bool ended = false;
        if (inbound->unread.length == 0) {
            PD_TRY(read_more(inbound, &ended, err));
        }
        if (ended) {
            return PD_OK;
        }
        PD_AUTO(char) *line = NULL;
        PD_TRY(read_line(inbound, &room, &line, err));
        if (line[0] != '\0') {
            PD_TRY(take_request_line(inbound, line, err));
            PD_TRY(read_headers(inbound, room, err));
            *found = true;
            return PD_OK;
        }
    }
}

static void forget_request(pd_inbound *inbound)
{
    free(inbound->method);
    free(inbound->target);
    pd_strings_cleanup(&inbound->headers);
    pd_buffer_cleanup(&inbound->unsent);
    *inbound =
        (pd_inbound){.socket = inbound->socket, .wait = inbound->wait, .unread = inbound->unread};
}

pd_status pd_inbound_next(pd_inbound *inbound, bool *found, pd_error *err)
{
    *found = false;
    if (inbound->expects_continue) {
        /* There is no telling whether the body will come. The reply has said "close". */
        return PD_OK;
    }
    PD_TRY(pd_inbound_body(inbound, (pd_sink){0}, err));
    forget_request(inbound);
    return read_head(inbound, found, err);
}

static pd_status pass_bytes(pd_inbound *inbound, uint64_t bytes, pd_sink to, pd_error *err)
{
    size_t length = (size_t)PD_MIN(bytes, inbound->unread.length);
    PD_TRY(pd_sink_write(to, inbound->unread.data, length, err));
    pd_buffer_consume(&inbound->unread, length);

    char chunk[PD_CHUNK_BYTES];
    for (uint64_t done = length; done < bytes; done += length) {
        size_t capacity = (size_t)PD_MIN(sizeof chunk, bytes - done);
        PD_TRY(receive(inbound, inbound->wait, chunk, capacity, &length, err));
        PD_TRY(length > 0 ? pd_sink_write(to, chunk, length, err) : cut_short(err));
    }
    return PD_OK;
}

static pd_status read_chunk_size(pd_inbound *inbound, uint64_t *bytes, pd_error *err)
{
    PD_AUTO(char) *line = NULL;
    PD_TRY(read_line(inbound, &(size_t){CHUNK_LINE_MAX_BYTES}, &line, err));
    size_t digits = strspn(line, "0123456789abcdefABCDEF");
    if (digits == 0 || digits > 16 || (line[digits] != '\0' && line[digits] != ';')) {
        return malformed(err, "a chunk does not start with its size");
    }
    *bytes = strtoull(line, NULL, 16);
    return PD_OK;
}

static pd_status pass_chunks(pd_inbound *inbound, pd_sink to, pd_error *err)
{
    uint64_t bytes = 0;
    PD_TRY(read_chunk_size(inbound, &bytes, err));
    while (bytes > 0) {
        PD_TRY(pass_bytes(inbound, bytes, to, err));
        PD_AUTO(char) *rest = NULL;
        PD_TRY(read_line(inbound, &(size_t){CHUNK_LINE_MAX_BYTES}, &rest, err));
        PD_TRY(rest[0] == '\0' ? read_chunk_size(inbound, &bytes, err)
                               : malformed(err, "a chunk is longer than its size"));
    }
    for (size_t room = PD_INBOUND_HEAD_MAX_BYTES;;) {
        PD_AUTO(char) *trailer = NULL;
        PD_TRY(read_line(inbound, &room, &trailer, err));
        if (trailer[0] == '\0') {
            return PD_OK;
        }
    }
}

pd_status pd_inbound_body(pd_inbound *inbound, pd_sink to, pd_error *err)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    if (!inbound->body_is_unread) {
        return PD_OK;
    }
    /* A body that fails leaves the connection in the middle of it. */
    bool keep_alive = inbound->keep_alive;
    inbound->keep_alive = false;
    inbound->body_is_unread = false;
    if (inbound->expects_continue) {
        inbound->expects_continue = false;
        PD_TRY(pd_sink_write(pd_inbound_sink(inbound), go_on, strlen(go_on), err));
    }
    PD_TRY(inbound->chunked ? pass_chunks(inbound, to, err)
                            : pass_bytes(inbound, inbound->body_bytes, to, err));
    inbound->keep_alive = keep_alive;
    return PD_OK;
}

void pd_inbound_linger(pd_inbound *inbound)
{
    (void)shutdown(inbound->socket, SHUT_WR);
    pd_wait wait = pd_wait_within(inbound->wait, LINGER_MS);
    char chunk[PD_CHUNK_BYTES];
    pd_error ended;
    size_t length = 0;
    while (receive(inbound, wait, chunk, sizeof chunk, &length, &ended) == PD_OK && length > 0) {
    }
}

void pd_inbound_cleanup(pd_inbound *inbound)
{
    forget_request(inbound);
    pd_buffer_cleanup(&inbound->unread);
}
