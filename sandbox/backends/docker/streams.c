#include "sandbox/backends/docker/streams.h"

#include <string.h>

enum {
    CHANNEL_STDOUT = 1,
    LAST_CHANNEL = 3, /* the engine's own errors */
};

static pd_status begin_frame(pd_docker_frames *frames, pd_error *err)
{
    const unsigned char *header = frames->header;
    if (header[0] > LAST_CHANNEL || (header[1] | header[2] | header[3]) != 0) {
        return pd_error_set(err, PD_ERR_ENGINE, "the engine sent a malformed frame");
    }
    for (size_t i = 4; i < sizeof frames->header; i++) {
        frames->frame_left = frames->frame_left << 8 | header[i];
    }
    frames->header_length = 0;
    return PD_OK;
}

static pd_status read_frames(void *context, const void *data, size_t length, pd_error *err)
{
    pd_docker_frames *frames = context;
    for (const unsigned char *at = data, *end = at + length; at < end;) {
        if (frames->frame_left == 0) {
            frames->header[frames->header_length++] = *at++;
            PD_TRY(frames->header_length == sizeof frames->header ? begin_frame(frames, err)
                                                                  : PD_OK);
            continue;
        }
        size_t part = PD_MIN(frames->frame_left, (size_t)(end - at));
        pd_sink to = frames->header[0] == CHANNEL_STDOUT ? frames->output : frames->errors;
        PD_TRY(pd_sink_write(to, at, part, err));
        frames->frame_left -= part;
        at += part;
    }
    return PD_OK;
}

pd_sink pd_docker_frames_sink(pd_docker_frames *frames)
{
    return (pd_sink){read_frames, frames};
}

pd_status pd_docker_messages_finish(pd_docker_messages *messages, pd_error *err)
{
    const char *line = pd_buffer_text(&messages->line);
    if (strspn(line, " \r\n") == messages->line.length) {
        pd_buffer_truncate(&messages->line, 0);
        return PD_OK;
    }
    PD_AUTO(json_t) *message = json_loadb(line, messages->line.length, JSON_ALLOW_NUL, NULL);
    pd_buffer_truncate(&messages->line, 0);
    if (message == NULL) {
        return pd_error_set(err, PD_ERR_ENGINE, "the Docker engine sent a malformed message");
    }
    return messages->listener.hear(messages->listener.context, message, err);
}

static pd_status read_messages(void *context, const void *data, size_t length, pd_error *err)
{
    pd_docker_messages *messages = context;
    for (const char *at = data, *end = at + length; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *next = newline != NULL ? newline + 1 : end;
        if (pd_buffer_add(&messages->line, at, (size_t)(next - at), err) != PD_OK) {
            return pd_error_wrap(err, "a message of the Docker engine");
        }
        if (newline != NULL) {
            PD_TRY(pd_docker_messages_finish(messages, err));
        }
        at = next;
    }
    return PD_OK;
}

pd_sink pd_docker_messages_sink(pd_docker_messages *messages)
{
    messages->line.max_bytes = PD_MIB;
    return (pd_sink){read_messages, messages};
}

void pd_docker_messages_cleanup(pd_docker_messages *messages)
{
    pd_buffer_cleanup(&messages->line);
}
