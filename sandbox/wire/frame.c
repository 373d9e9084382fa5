#include "sandbox/wire/frame.h"

#include <endian.h>
#include <string.h>

#include "sandbox/wire/fields.h"

static const struct {
    bool from_guest;
    bool from_runner;
    size_t max_bytes;
} rules[] = {
    [PD_FRAME_HELLO] = {.from_guest = true},
    [PD_FRAME_OPEN] = {.from_runner = true, .max_bytes = PD_OPEN_MAX_BYTES},
    [PD_FRAME_INPUT] = {.from_runner = true, .max_bytes = PD_CHUNK_BYTES},
    [PD_FRAME_ABANDON] = {.from_runner = true},
    [PD_FRAME_OUTPUT] = {.from_guest = true, .max_bytes = PD_CHUNK_BYTES},
    [PD_FRAME_ERRORS] = {.from_guest = true, .max_bytes = PD_CHUNK_BYTES},
    [PD_FRAME_OUTCOME] = {.from_guest = true, .max_bytes = 4 * PD_KIB},
    [PD_FRAME_CREDIT] = {.from_guest = true, .from_runner = true, .max_bytes = sizeof(pd_credit)},
    [PD_FRAME_RESIZE] = {.from_runner = true, .max_bytes = 4},
    [PD_FRAME_PACKED] = {.from_guest = true, .max_bytes = PD_PACKED_MAX_BYTES},
};

void pd_wire_header(pd_wire *wire, const pd_frame *frame, char header[PD_FRAME_HEADER_BYTES])
{
    uint32_t numbers[] = {htole32(frame->channel), htole32((uint32_t)frame->payload.length),
                          htole32(wire->sent++), htole32(wire->received)};
    header[0] = (char)frame->type;
    memcpy(header + 1, numbers, sizeof numbers);
}

pd_status pd_wire_feed(pd_wire *wire, const void *data, size_t length, pd_error *err)
{
    pd_buffer_consume(&wire->input, wire->consumed);
    wire->consumed = 0;
    return pd_buffer_add(&wire->input, data, length, err);
}

pd_status pd_wire_next(pd_wire *wire, pd_frame *frame, bool *found, pd_error *err)
{
    *found = false;
    size_t available = wire->input.length - wire->consumed;
    if (available < PD_FRAME_HEADER_BYTES) {
        return PD_OK;
    }
    pd_decoder in = {.rest = {wire->input.data + wire->consumed, available}};
    uint64_t type = pd_get_number(&in, 1);
    uint32_t channel = (uint32_t)pd_get_number(&in, 4);
    size_t length = pd_get_number(&in, 4);
    uint32_t number = (uint32_t)pd_get_number(&in, 4);
    uint32_t acknowledged = (uint32_t)pd_get_number(&in, 4);

    if (type >= PD_COUNT(rules) || length > rules[type].max_bytes ||
        !(wire->is_guest ? rules[type].from_runner : rules[type].from_guest)) {
        return pd_error_set(err, PD_ERR_SANDBOX, "a frame of type %u and %zu bytes is not allowed",
                            (unsigned)type, length);
    }
    if (number != wire->received || (int32_t)(wire->sent - acknowledged) < 0) {
        return pd_error_set(err, PD_ERR_SANDBOX, "a frame was lost or repeated");
    }
    if (length > in.rest.length) {
        return PD_OK;
    }
    *frame = (pd_frame){(pd_frame_type)type, channel, {in.rest.data, length}};
    if (type == PD_FRAME_PACKED) {
        frame->type = PD_FRAME_OUTPUT;
        if (!pd_recall_unpack(&wire->recall, frame->payload, &frame->payload)) {
            return pd_error_set(err, PD_ERR_SANDBOX, "a packed frame is malformed");
        }
    }
    *found = true;
    wire->consumed += PD_FRAME_HEADER_BYTES + length;
    wire->received++;
    return PD_OK;
}

void pd_wire_cleanup(pd_wire *wire)
{
    pd_buffer_cleanup(&wire->input);
    pd_recall_cleanup(&wire->recall);
}

pd_credit pd_credit_encode(size_t bytes)
{
    pd_credit credit;
    uint32_t little = htole32((uint32_t)bytes);
    memcpy(credit.bytes, &little, sizeof little);
    return credit;
}

size_t pd_credit_decode(pd_span payload)
{
    return pd_get_number(&(pd_decoder){.rest = payload}, sizeof(pd_credit));
}
