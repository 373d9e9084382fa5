/* What engines send: Docker's attach frames and lines of JSON, the head of a reply, and WebSocket.
 */
#include "sandbox/backends/docker/streams.h"
#include "base/http_curl.h"
#include "base/websocket.h"
#include "tests/fuzz/fuzz.h"

static void read_attach(pd_span input, pd_buffer *notes)
{
    PD_AUTO(pd_buffer) errors = {0};
    pd_docker_frames frames = {pd_buffer_sink(notes), pd_buffer_sink(&errors)};
    pd_error err;
    pd_status status = fuzz_feed(pd_docker_frames_sink(&frames), input, &err);

    /* The same, from the whole. */
    PD_AUTO(pd_buffer) output = {0};
    PD_AUTO(pd_buffer) others = {0};
    bool is_good = true;
    while (is_good && input.length >= sizeof frames.header) {
        size_t channel = fuzz_take_number(&input, 1);
        is_good = fuzz_take_number(&input, 3) == 0 && channel <= 3;
        size_t length = fuzz_take_number(&input, 4);
        fuzz_note_bytes(channel == 1 ? &output : &others, fuzz_take(&input, is_good ? length : 0));
    }
    CHECK(status == (is_good ? PD_OK : PD_ERR_ENGINE));
    CHECK_SAME(fuzz_bytes(notes), fuzz_bytes(&output));
    CHECK_SAME(fuzz_bytes(&errors), fuzz_bytes(&others));
}

static void attach(pd_span input)
{
    fuzz_check_any_split(read_attach, input);
}

static pd_status note_message(void *notes, const json_t *message, pd_error *err)
{
    (void)err;
    PD_AUTO(char) *text = pd_json_dump(message, false);
    fuzz_note(notes, "%s", text);
    return PD_OK;
}

static void read_progress(pd_span input, pd_buffer *notes)
{
    PD_AUTO(pd_docker_messages) messages = {{note_message, notes}};
    pd_error err;
    pd_status status = fuzz_feed(pd_docker_messages_sink(&messages), input, &err);
    status = status == PD_OK ? pd_docker_messages_finish(&messages, &err) : status;
    CHECK(status == PD_OK || status == PD_ERR_ENGINE);
    fuzz_note(notes, "%d", status);
}

/* Of a pull or a build. */
static void progress(pd_span input)
{
    fuzz_check_any_split(read_progress, input);
}

static void head(pd_span input)
{
    PD_AUTO(pd_http_reply) reply = {0};
    pd_error err;
    while (input.length > 0 &&
           pd_http_reply_add_line(&reply, fuzz_take_until(&input, '\n'), &err) == PD_OK) {
        CHECK(reply.status >= 0 && reply.status <= 999);
    }
    const char *length = pd_http_header(&reply, "Content-Length");
    CHECK(length == NULL || (length[0] != ' ' && !pd_ends_with(length, "\r")));
}

typedef struct client {
    pd_websocket socket;
    pd_buffer *notes;
} client;

static void client_cleanup(client *c)
{
    pd_websocket_cleanup(&c->socket);
}

static pd_status note_piece(void *notes, bool is_first, pd_span piece, pd_error *err)
{
    (void)err;
    CHECK(piece.length > 0);
    fuzz_note_bytes(notes, fuzz_span(is_first ? "message: " : ""));
    fuzz_note_bytes(notes, piece);
    return PD_OK;
}

static pd_status hear(void *context, const void *data, size_t length, pd_error *err)
{
    client *c = context;
    pd_message_sink sink = {note_piece, c->notes};
    return pd_websocket_feed(&c->socket, (pd_span){data, length}, sink, err);
}

static void read_websocket(pd_span input, pd_buffer *notes)
{
    PD_AUTO(client) c = {.notes = notes};
    pd_error err;
    pd_status status = fuzz_feed((pd_sink){hear, &c}, input, &err);
    CHECK(c.socket.ping.length <= 125);
    fuzz_note(notes, "%d %d %d", status, c.socket.ended, c.socket.owes_pong);
    fuzz_note_bytes(notes, fuzz_bytes(&c.socket.ping));
}

static void websocket(pd_span input)
{
    fuzz_check_any_split(read_websocket, input);
}

/* How often to repeat it, and a message. Our frame of that, once unmasked, reads as the same. */
static void websocket_echo(pd_span input)
{
    PD_AUTO(pd_buffer) message = {0};
    for (size_t n = 1 + fuzz_take_number(&input, 1); n > 0 && message.length <= UINT16_MAX; n--) {
        fuzz_note_bytes(&message, input);
    }
    PD_AUTO(pd_buffer) heard = {0};
    PD_AUTO(client) c = {.notes = &heard};
    CHECK(pd_websocket_offer(&c.socket, fuzz_span("!"), fuzz_bytes(&message)));
    char *frame = c.socket.outgoing.data;
    char *payload = frame + c.socket.outgoing.length - message.length - 1;
    const char *mask = payload - 4;
    for (size_t i = 0; i <= message.length; i++) {
        payload[i] = (char)(payload[i] ^ mask[i % 4]);
    }
    CHECK((frame[1] & 0x80) != 0);
    frame[1] &= 0x7f;
    pd_error err;
    CHECK_OK(hear(&c, frame, (size_t)(mask - frame), &err));
    CHECK_OK(hear(&c, payload, message.length + 1, &err));
    pd_span rest = fuzz_bytes(&heard);
    CHECK_SAME(fuzz_take_until(&rest, '!'), fuzz_span("message: "));
    CHECK_SAME(rest, fuzz_bytes(&message));
    CHECK(c.socket.payload_left == 0);
}

const fuzz_part fuzz_streams[] = {
    {'a', attach}, {'j', progress}, {'h', head}, {'w', websocket}, {'e', websocket_echo}, {0},
};
