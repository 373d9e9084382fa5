#include "sandbox/link/channel.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/thread.h"

enum {
    FRAME_GRACE_MS = 2000
};

static void break_link(pd_link *link, const pd_error *why)
{
    pthread_mutex_lock(&link->lock);
    if (link->broken.status == PD_OK) {
        link->broken = *why;
        link->broken.status = PD_ERR_SANDBOX;
    }
    for (pd_channel *channel = link->channels; channel != NULL; channel = channel->next) {
        (void)eventfd_write(channel->news, 1);
    }
    pthread_mutex_unlock(&link->lock);
}

static void skip(struct iovec parts[2], size_t length)
{
    for (size_t i = 0; i < 2; i++) {
        size_t part = PD_MIN(length, parts[i].iov_len);
        if (part > 0) {
            parts[i] = (struct iovec){(char *)parts[i].iov_base + part, parts[i].iov_len - part};
        }
        length -= part;
    }
}

static pd_status send_parts(int stream, struct iovec parts[2], pd_wait wait, pd_error *err)
{
    while (parts[0].iov_len + parts[1].iov_len > 0) {
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
        ssize_t sent = sendmsg(stream, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0) {
            skip(parts, (size_t)sent);
        } else if (errno == EAGAIN || errno == EINTR) {
            PD_TRY(pd_poll(&(struct pollfd){.fd = stream, .events = POLLOUT}, 1, wait, err));
        } else {
            return pd_error_set(err, PD_ERR_SANDBOX, "its stream has ended");
        }
    }
    return PD_OK;
}

pd_status pd_link_send(pd_link *link, pd_frame frame, pd_wait wait, pd_error *err)
{
    char header[PD_FRAME_HEADER_BYTES];
    struct iovec parts[] = {{header, sizeof header},
                            {(char *)frame.payload.data, frame.payload.length}};
    pthread_mutex_lock(&link->sending);
    pd_wire_header(&link->wire, &frame, header);
    pd_status status = send_parts(link->stream, parts, wait, err);
    pd_error too_late;
    if ((status == PD_ERR_CANCELLED || status == PD_ERR_TIMEOUT) &&
        send_parts(link->stream, parts, pd_wait_within((pd_wait){0}, FRAME_GRACE_MS), &too_late) ==
            PD_OK) {
        status = PD_OK;
    }
    if (status == PD_ERR_SANDBOX) {
        /* The pump breaks the link, once it has delivered all that came before the end. */
        (void)shutdown(link->stream, SHUT_RDWR);
    } else if (status != PD_OK) {
        break_link(link, err);
        (void)shutdown(link->stream, SHUT_WR);
    }
    pthread_mutex_unlock(&link->sending);
    return status;
}

/* Returns false for a frame that breaks the protocol. */
static bool deliver(pd_channel *channel, const pd_frame *frame)
{
    pd_error too_much;
    if (channel->ended) {
        return false;
    }
    if (frame->type == PD_FRAME_OUTCOME) {
        channel->ended = pd_outcome_decode(frame->payload, &channel->outcome);
        return channel->ended;
    }
    if (frame->type == PD_FRAME_CREDIT) {
        channel->our_credit += pd_credit_decode(frame->payload);
        return channel->our_credit <= PD_WINDOW_BYTES;
    }
    if (frame->type == PD_FRAME_HELLO || frame->payload.length > channel->guest_credit) {
        return false;
    }
    channel->guest_credit -= frame->payload.length;
    channel->output_ended |= frame->type == PD_FRAME_OUTPUT && frame->payload.length == 0;
    size_t which = frame->type == PD_FRAME_OUTPUT ? PD_CHANNEL_OUTPUT : PD_CHANNEL_ERRORS;
    return pd_buffer_add(&channel->arrived[which], frame->payload.data, frame->payload.length,
                         &too_much) == PD_OK;
}

static pd_status dispatch(pd_link *link, const pd_frame *frame, pd_error *err)
{
    pthread_mutex_lock(&link->lock);
    pd_channel *channel = link->channels;
    while (channel != NULL && channel->id != frame->channel) {
        channel = channel->next;
    }
    /* Frames of a call that we have abandoned may still be on their way. */
    bool allowed = channel != NULL ? deliver(channel, frame)
                                   : frame->channel > 0 && frame->channel <= link->last_id;
    if (channel != NULL) {
        (void)eventfd_write(channel->news, 1);
    }
    pthread_mutex_unlock(&link->lock);
    return allowed ? PD_OK : pd_error_set(err, PD_ERR_SANDBOX, "its guest broke the protocol");
}

static pd_status next_frame(pd_link *link, pd_wait wait, pd_frame *frame, pd_error *err)
{
    for (;;) {
        bool found = false;
        PD_TRY(pd_wire_next(&link->wire, frame, &found, err));
        if (found) {
            return PD_OK;
        }
        char chunk[PD_CHUNK_BYTES];
        ssize_t got = recv(link->stream, chunk, sizeof chunk, MSG_DONTWAIT);
        if (got > 0) {
            PD_TRY(pd_wire_feed(&link->wire, chunk, (size_t)got, err));
        } else if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
            PD_TRY(pd_poll(&(struct pollfd){.fd = link->stream, .events = POLLIN}, 1, wait, err));
        } else {
            return pd_error_set(err, PD_ERR_SANDBOX, "its stream has ended");
        }
    }
}

/* It never blocks on anything but the stream, so the guest can always write. */
static void *pump(void *context)
{
    pd_link *link = context;
    pd_error err;
    pd_frame frame;
    while (next_frame(link, (pd_wait){0}, &frame, &err) == PD_OK &&
           dispatch(link, &frame, &err) == PD_OK) {
    }
    break_link(link, &err);
    (void)shutdown(link->stream, SHUT_RDWR);
    return NULL;
}

static pd_status start(pd_link *link, pd_wait wait, pd_error *err)
{
    pd_frame greeting;
    PD_TRY(next_frame(link, wait, &greeting, err));
    if (greeting.type != PD_FRAME_HELLO) {
        return pd_error_set(err, PD_ERR_SANDBOX, "its guest sent no greeting");
    }
    return pd_thread_start(&link->pump, pump, link, err);
}

static void release(pd_link *link)
{
    pd_wire_cleanup(&link->wire);
    pthread_mutex_destroy(&link->sending);
    pthread_mutex_destroy(&link->lock);
    free(link);
}

pd_status pd_link_open(int stream, pd_wait wait, pd_link **out, pd_error *err)
{
    pd_link *link = pd_alloc(sizeof *link);
    link->stream = stream;
    pthread_mutex_init(&link->sending, NULL);
    pthread_mutex_init(&link->lock, NULL);
    pd_status status = start(link, wait, err);
    if (status != PD_OK) {
        release(link);
        return status;
    }
    *out = link;
    return PD_OK;
}

void pd_link_free(pd_link *link)
{
    if (link != NULL) {
        (void)shutdown(link->stream, SHUT_RDWR);
        pthread_join(link->pump, NULL);
        release(link);
    }
}
