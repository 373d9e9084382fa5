/* All that crosses between runner and guest. */
#include <unistd.h>
#include <zlib.h>

#include "base/path.h"
#include "sandbox/diff/listing.h"
#include "sandbox/link/link.h"
#include "sandbox/wire/frame.h"
#include "sandbox/wire/tether.h"
#include "tests/fuzz/fuzz.h"

static void check_payload(const pd_frame *frame)
{
    PD_AUTO(pd_parsed_request) parsed = {0};
    PD_AUTO(pd_encoder) again = {0};
    pd_outcome outcome;
    if (frame->type == PD_FRAME_OPEN && pd_request_decode(frame->payload, &parsed)) {
        pd_request_encode(&parsed.request, &again);
        CHECK_SAME(fuzz_bytes(&again.bytes), frame->payload);
    } else if (frame->type == PD_FRAME_OUTCOME && pd_outcome_decode(frame->payload, &outcome)) {
        CHECK(outcome.error.status < PD_ERR_ENGINE);
        CHECK(outcome.exit_code >= 0 && outcome.exit_code <= UINT8_MAX);
        CHECK(strnlen(outcome.error.message, sizeof outcome.error.message) <
              sizeof outcome.error.message);
    }
}

typedef struct receiver {
    pd_wire wire;
    pd_buffer *notes;
    bool believes_counts; /* of the frames that it is said to have sent */
    pd_buffer output;     /* of the first channel */
    bool has_outcome;     /* likewise */
} receiver;

static void receiver_cleanup(receiver *r)
{
    pd_wire_cleanup(&r->wire);
    pd_buffer_cleanup(&r->output);
}

static void believe_count(pd_wire *wire)
{
    pd_span header = {pd_buffer_text(&wire->input) + wire->consumed,
                      wire->input.length - wire->consumed};
    (void)fuzz_take(&header, PD_FRAME_HEADER_BYTES - sizeof(uint32_t));
    wire->sent = (uint32_t)pd_get_number(&(pd_decoder){header}, sizeof(uint32_t));
}

static pd_status receive(void *context, const void *data, size_t length, pd_error *err)
{
    receiver *r = context;
    PD_TRY(pd_wire_feed(&r->wire, data, length, err));
    for (;;) {
        pd_frame frame;
        bool found = false;
        if (r->believes_counts) {
            believe_count(&r->wire);
        }
        PD_TRY(pd_wire_next(&r->wire, &frame, &found, err));
        if (!found) {
            return PD_OK;
        }
        pd_span payload = frame.payload;
        CHECK(frame.type != PD_FRAME_PACKED && payload.length <= PD_BURST_MAX_BYTES);
        check_payload(&frame);
        fuzz_note(r->notes, "%d %u %zu %lx\n", frame.type, frame.channel, payload.length,
                  crc32_z(0, (const Bytef *)payload.data, payload.length));
        if (frame.channel == 1 && frame.type == PD_FRAME_OUTPUT && r->output.length < PD_MIB) {
            fuzz_note_bytes(&r->output, payload);
        }
        r->has_outcome |= frame.channel == 1 && frame.type == PD_FRAME_OUTCOME;
    }
}

static void read_frames(pd_span input, pd_buffer *notes)
{
    PD_AUTO(receiver) r = {{.is_guest = fuzz_take_number(&input, 1) == 'g'}, notes};
    pd_error err;
    pd_status status = fuzz_feed((pd_sink){receive, &r}, input, &err);
    CHECK(status == PD_OK || status == PD_ERR_SANDBOX);
    fuzz_note(notes, "%s", status == PD_OK ? "" : err.message);
}

/* g for the guest's end, then its stream. */
static void frames(pd_span input)
{
    fuzz_check_any_split(read_frames, input);
}

/* What a guest says after its greeting. The call must end, with nothing that was not sent to it. */
static void link_call(pd_span input)
{
    static const char hello[PD_FRAME_HEADER_BYTES] = {PD_FRAME_HELLO};
    pd_error err;
    PD_AUTO(fuzz_socket) socket = fuzz_socket_open();
    CHECK_OK(pd_write_all(socket.far, hello, sizeof hello, &err));
    PD_AUTO(pd_link) *link = NULL;
    CHECK_OK(pd_link_open(socket.near, (pd_wait){0}, &link, &err));

    PD_AUTO(pd_buffer) output = {0};
    PD_AUTO(pd_call) *call = NULL;
    CHECK_OK(pd_call_open(link, &(pd_request){PD_OP_READ}, (pd_call_outputs){.pulled = true},
                          (pd_wait){0}, &call, &err));
    fuzz_socket_finish(&socket, input);
    pd_status status = pd_stream_copy(pd_call_output(call), pd_buffer_sink(&output), &err);

    PD_AUTO(pd_buffer) notes = {0};
    PD_AUTO(receiver) sent = {{.received = 1}, &notes, .believes_counts = true};
    (void)receive(&sent, input.data, input.length, &err);
    CHECK(status != PD_OK || sent.has_outcome);
    CHECK(status != PD_ERR_ENGINE && status != PD_ERR_CANCELLED);
    size_t length = PD_MIN(output.length, PD_MIB);
    CHECK(length <= sent.output.length);
    CHECK(memcmp(pd_buffer_text(&output), pd_buffer_text(&sent.output), length) == 0);
}

#define NOISE_BYTES (512 * PD_KIB)

static const char *noise(void)
{
    static uint64_t words[NOISE_BYTES / sizeof(uint64_t)];
    for (size_t i = 0; words[PD_COUNT(words) - 1] == 0; i++) {
        uint64_t mixed = (i + 1) * 0x9e3779b97f4a7c15;
        words[i] = (mixed ^ mixed >> 31) * 0xbf58476d1ce4e5b9;
    }
    return (const char *)words;
}

static void pass_burst(pd_recall *guest, pd_recall *runner, pd_buffer *burst)
{
    PD_AUTO(pd_encoder) packed = {.bytes.max_bytes = PD_PACKED_MAX_BYTES};
    memcpy(pd_recall_room(guest), pd_buffer_text(burst), burst->length);
    pd_recall_pack(guest, burst->length, &packed);
    pd_span unpacked;
    CHECK(!packed.overflowed && pd_recall_unpack(runner, fuzz_bytes(&packed.bytes), &unpacked));
    CHECK_SAME(unpacked, fuzz_bytes(burst));
    pd_buffer_truncate(burst, 0);
}

/* How far the ring is from wrapping; then steps of five bytes, which each add a stretch of noise
 * or of zeros to a burst, and may send that. */
static void recall(pd_span input)
{
    static const char zeros[UINT16_MAX];
    size_t start = PD_RECALL_BYTES - PD_BURST_MAX_BYTES - fuzz_take_number(&input, 2);
    PD_AUTO(pd_recall) guest = {.at = start};
    PD_AUTO(pd_recall) runner = {.at = start};
    PD_AUTO(pd_buffer) burst = {0};
    for (size_t total = 0; input.length > 0 && total < PD_BURST_MAX_BYTES - UINT16_MAX;) {
        size_t how = fuzz_take_number(&input, 1);
        const char *from = noise() + fuzz_take_number(&input, 2);
        size_t length = fuzz_take_number(&input, 2) >> how % 8;
        fuzz_note_bytes(&burst, (pd_span){(how & 8) != 0 ? zeros : from, length});
        total += length;
        if ((how & 16) != 0) {
            pass_burst(&guest, &runner, &burst);
        }
    }
    pass_burst(&guest, &runner, &burst);
}

/* The records of a scan. What is accepted is one tree. */
static void listing(pd_span input)
{
    PD_AUTO(pd_listing) list = {0};
    pd_error err;
    if (pd_listing_parse(input, &list, &err) != PD_OK) {
        return;
    }
    for (const pd_file *file = list.files; file != NULL && file < list.files + list.count; file++) {
        PD_AUTO(char) *normal = pd_path_normalize(file->path);
        PD_AUTO(char) *parent = pd_path_parent(file->path);
        CHECK_SAME(fuzz_span(normal), fuzz_span(file->path));
        CHECK(normal[0] != '/' && pd_path_beneath("..", normal) == NULL);
        CHECK(pd_listing_find(&list, file->path) == file);
        CHECK(!pd_file_is_leaf(file) || pd_listing_first_beneath(&list, file->path) == NULL);
        CHECK(parent[0] == '\0' || pd_listing_find(&list, parent) != NULL);
        CHECK(!pd_file_fits_git(file) || strcasestr(file->path, "/.git/") == NULL);
    }
}

static void hear_tether(pd_span input, pd_buffer *notes)
{
    const size_t sent = 1000;
    PD_AUTO(pd_tether) tether = {.local = -1};
    fuzz_note_bytes(&tether.kept, (pd_span){noise(), sent});
    pd_error err;
    pd_status status = fuzz_feed((pd_sink){pd_tether_hear, &tether}, input, &err);
    CHECK(tether.confirmed <= sent && tether.now.offered <= tether.kept.length);
    CHECK_SAME(fuzz_bytes(&tether.kept),
               ((pd_span){noise() + tether.confirmed, sent - tether.confirmed}));
    fuzz_note(notes, "%d %d %zu\n", status, tether.peer_ended, tether.kept.length);
    fuzz_note_bytes(notes, fuzz_bytes(&tether.arrived));
}

/* What the other end of a tether says. */
static void tether_records(pd_span input)
{
    fuzz_check_any_split(hear_tether, input);
}

typedef struct end {
    fuzz_socket socket;
    pd_tether tether;
    size_t written;
    pd_buffer read;
} end;

static void end_cleanup(end *e)
{
    fuzz_socket_cleanup(&e->socket);
    pd_tether_cleanup(&e->tether);
    pd_buffer_cleanup(&e->read);
}

static end end_open(void)
{
    fuzz_socket socket = fuzz_socket_open();
    return (end){socket, {.local = socket.near, .grace_ms = INT32_MAX}};
}

static bool carry(end *from, end *to, size_t most)
{
    pd_error err;
    bool moved = pd_tether_step(&from->tether);
    pd_buffer *outgoing = &from->tether.outgoing;
    size_t length = PD_MIN(most, outgoing->length);
    CHECK_OK(pd_tether_hear(&to->tether, pd_buffer_text(outgoing), length, &err));
    pd_buffer_consume(outgoing, length);
    fuzz_drain(from->socket.far, &from->read);
    return moved || length > 0;
}

/* Steps of two bytes, in which either end writes or sends, or the connection breaks. Each byte must
 * arrive once, and in order. */
static void tether_breaks(pd_span input)
{
    PD_AUTO(end) a = end_open();
    PD_AUTO(end) b = end_open();
    for (int steps = 0; steps < 64 && input.length > 0; steps++) {
        size_t how = fuzz_take_number(&input, 1);
        size_t amount = fuzz_take_number(&input, 1) << how / 8 % 8;
        end *one = how % 2 == 0 ? &a : &b;
        if (how % 8 < 2 && one->written + amount <= NOISE_BYTES / 4) {
            /* The socket may be full. */
            ssize_t taken = write(one->socket.far, noise() + one->written, amount);
            one->written += (size_t)PD_MAX(taken, 0);
        } else if (how % 8 < 7) {
            (void)carry(one, one == &a ? &b : &a, amount);
        } else {
            pd_tether_restart(&a.tether);
            pd_tether_restart(&b.tether);
        }
    }
    for (bool moved = true; moved;) {
        moved = carry(&a, &b, SIZE_MAX);
        moved = carry(&b, &a, SIZE_MAX) || moved;
    }
    CHECK_SAME(fuzz_bytes(&a.read), ((pd_span){noise(), b.written}));
    CHECK_SAME(fuzz_bytes(&b.read), ((pd_span){noise(), a.written}));
}

const fuzz_part fuzz_wire[] = {
    {'f', frames},         {'l', link_call},     {'r', recall}, {'s', listing},
    {'t', tether_records}, {'b', tether_breaks}, {0},
};
