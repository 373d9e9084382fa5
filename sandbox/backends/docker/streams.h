/* The two kinds of stream that the engine sends. Each may come in any pieces. */
#ifndef PD_DOCKER_STREAMS_H
#define PD_DOCKER_STREAMS_H

#include "base/buffer.h"
#include "base/json.h"

/* What an attached container prints, in frames. Start from the two sinks. */
typedef struct pd_docker_frames {
    pd_sink output;
    pd_sink errors;          /* stderr, and the engine's own */
    unsigned char header[8]; /* the channel, three zeros, and a big-endian length */
    size_t header_length;
    size_t frame_left;
} pd_docker_frames;

pd_sink pd_docker_frames_sink(pd_docker_frames *frames); /* of no more use once it has failed */

/* Takes each JSON object of a reply that is a stream of them. */
typedef struct pd_docker_listener {
    pd_status (*hear)(void *context, const json_t *message, pd_error *err);
    void *context;
} pd_docker_listener;

/* Such a reply, one object a line. Start from the listener. */
typedef struct pd_docker_messages {
    pd_docker_listener listener;
    pd_buffer line;
} pd_docker_messages;

pd_sink pd_docker_messages_sink(pd_docker_messages *messages);

/* Passes on a last one that no newline followed. */
pd_status pd_docker_messages_finish(pd_docker_messages *messages, pd_error *err);
void pd_docker_messages_cleanup(pd_docker_messages *messages);

#endif
