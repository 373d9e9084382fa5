/* The frames that runner and guest exchange. The two always come from the same build, so there is
 * no version to agree on. Each request has a channel, which the runner numbers. */
#ifndef PD_SANDBOX_WIRE_FRAME_H
#define PD_SANDBOX_WIRE_FRAME_H

#include "sandbox/wire/recall.h"

/* The data that may be unconsumed on one channel in one direction. Docker has been seen to lose
 * output and hang when a container exits with more than 1 MiB unread. */
#define PD_WINDOW_BYTES (256 * PD_KIB)
/* A connection's credit comes back in lots, so that a small exchange is one frame each way. */
#define PD_CREDIT_BATCH_BYTES (PD_WINDOW_BYTES / 2)
/* For what comes out of a connection, so that a long request to a model need not wait for credit.
 */
#define PD_CONNECTION_WINDOW_BYTES (2 * PD_BURST_MAX_BYTES)
#define PD_OPEN_MAX_BYTES (8 * PD_MIB)
#define PD_FRAME_HEADER_BYTES ((size_t)17)

typedef enum pd_frame_type {
    PD_FRAME_HELLO = 1, /* guest: it is ready */
    PD_FRAME_OPEN,      /* runner: a pd_request */
    PD_FRAME_INPUT,     /* runner: stdin; an empty one is its end */
    PD_FRAME_ABANDON,   /* runner: kill it, and say no more of it */
    PD_FRAME_OUTPUT,    /* guest: stdout; an empty one is the end of a connection's */
    PD_FRAME_ERRORS,    /* guest: stderr */
    PD_FRAME_OUTCOME,   /* guest: a pd_outcome, the channel's last frame */
    PD_FRAME_CREDIT,    /* either: so many more bytes may be sent */
    PD_FRAME_RESIZE,    /* runner: the pd_window of its terminal */
    PD_FRAME_PACKED,    /* guest: a connection's output, by pd_recall_pack */
} pd_frame_type;

typedef struct pd_frame {
    pd_frame_type type;
    uint32_t channel;
    pd_span payload;
} pd_frame;

/* One end of a stream. Each frame carries its own number and how many frames its sender has
 * received, so that one that is lost or doubled is noticed. One thread may send while another
 * receives. Start from {.is_guest = ...}. */
typedef struct pd_wire {
    bool is_guest;
    _Atomic uint32_t sent;
    _Atomic uint32_t received;
    pd_buffer input;
    size_t consumed;
    pd_recall recall;
} pd_wire;

/* Makes the header of the next frame to send. */
void pd_wire_header(pd_wire *wire, const pd_frame *frame, char header[PD_FRAME_HEADER_BYTES]);

/* Takes up to PD_CHUNK_BYTES as they come; call pd_wire_next until it finds nothing in between. */
pd_status pd_wire_feed(pd_wire *wire, const void *data, size_t length, pd_error *err);

/* The payload is valid until the next feed. A frame that the other end may not send, or that is too
 * long or out of order, is PD_ERR_SANDBOX. A packed one is given as the PD_FRAME_OUTPUT that it
 * stands for, which is valid until the next frame. */
pd_status pd_wire_next(pd_wire *wire, pd_frame *frame, bool *found, pd_error *err);

void pd_wire_cleanup(pd_wire *wire);

/* The payload of PD_FRAME_CREDIT. */
typedef struct pd_credit {
    char bytes[4];
} pd_credit;

pd_credit pd_credit_encode(size_t bytes);
size_t pd_credit_decode(pd_span payload);

#endif
