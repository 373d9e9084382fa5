#include "sandbox/link/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/fs.h"

/* How long after a request's own timeout the guest may take to report it. */
enum {
    REPORT_GRACE_MS = 60000,
    ABANDON_MS = 5000
};

struct pd_call {
    pd_link *link;
    pd_channel channel;
    pd_call_outputs outputs;
    pd_wait wait;
    bool is_command;

    /* Our own copy of the channel's state, as of the last look. */
    pd_buffer taken[2];
    size_t pulled_bytes; /* of taken[PD_CHANNEL_OUTPUT] */
    size_t credit;
    bool ended;
};

/* A guest may have answered before its stream ended. So once a request is open, only what arrives
 * says whether it failed. */
static pd_status send_frame(pd_call *call, pd_frame_type type, pd_span payload, pd_error *err)
{
    pd_frame frame = {type, call->channel.id, payload};
    pd_status status = pd_link_send(call->link, frame, call->wait, err);
    return status == PD_ERR_SANDBOX && type != PD_FRAME_OPEN ? PD_OK : status;
}

/* Moves what has arrived into the call, and returns how many bytes that frees in the window. */
static size_t take_arrivals(pd_call *call)
{
    pd_channel *channel = &call->channel;
    size_t freed = 0;
    for (size_t i = 0; i < 2; i++) {
        if (call->taken[i].length == 0) {
            pd_buffer emptied = call->taken[i];
            call->taken[i] = channel->arrived[i];
            channel->arrived[i] = emptied;
            freed += call->taken[i].length;
        }
    }
    channel->guest_credit += freed;
    call->credit = channel->our_credit;
    call->ended = channel->ended && channel->arrived[PD_CHANNEL_OUTPUT].length == 0;
    return channel->ended ? 0 : freed;
}

static pd_status pass_on(pd_buffer *bytes, pd_sink sink, pd_error *err)
{
    PD_TRY(pd_sink_write(sink, bytes->data, bytes->length, err));
    pd_buffer_truncate(bytes, 0);
    return PD_OK;
}

static pd_status look(pd_call *call, pd_error *err)
{
    eventfd_t ignored = 0;
    (void)eventfd_read(call->channel.news, &ignored);
    pthread_mutex_lock(&call->link->lock);
    size_t freed = take_arrivals(call);
    bool broken = !call->channel.ended && call->link->broken.status != PD_OK;
    pthread_mutex_unlock(&call->link->lock);

    PD_TRY(pass_on(&call->taken[PD_CHANNEL_ERRORS], call->outputs.errors, err));
    if (!call->outputs.pulled) {
        PD_TRY(pass_on(&call->taken[PD_CHANNEL_OUTPUT], call->outputs.output, err));
    }
    if (broken) {
        *err = call->link->broken;
        return PD_ERR_SANDBOX;
    }
    pd_credit credit = pd_credit_encode(freed);
    return freed == 0
               ? PD_OK
               : send_frame(call, PD_FRAME_CREDIT, (pd_span){credit.bytes, sizeof credit}, err);
}

/* Passes output on until the request has ended or `ready`, which may be NULL, says so. */
static pd_status await(pd_call *call, bool (*ready)(const pd_call *), pd_error *err)
{
    for (;;) {
        PD_TRY(look(call, err));
        if (call->ended || (ready != NULL && ready(call))) {
            return PD_OK;
        }
        struct pollfd news = {.fd = call->channel.news, .events = POLLIN};
        if (pd_poll(&news, 1, call->wait, err) != PD_OK) {
            return pd_error_wrap(err, "wait for the sandbox");
        }
    }
}

/* Once it has ended, the pump no longer writes the outcome. */
static pd_status verdict(const pd_call *call, pd_error *err)
{
    const pd_outcome *outcome = &call->channel.outcome;
    if (outcome->error.status != PD_OK) {
        *err = outcome->error;
        return err->status;
    }
    if (call->is_command || outcome->exit_code == 0) {
        return PD_OK;
    }
    if (outcome->timed_out) {
        return pd_error_set(err, PD_ERR_TIMEOUT, "the sandbox took too long");
    }
    return pd_error_set(err, outcome->oom_kills > 0 ? PD_ERR_LIMIT : PD_ERR_IO,
                        "the process that was doing it in the sandbox was killed%s",
                        outcome->oom_kills > 0 ? " for want of memory" : "");
}

pd_status pd_call_open(pd_link *link, const pd_request *request, pd_call_outputs outputs,
                       pd_wait wait, pd_call **out, pd_error *err)
{
    PD_AUTO(pd_encoder) payload = {.bytes.max_bytes = PD_OPEN_MAX_BYTES};
    pd_request_encode(request, &payload);
    if (payload.overflowed) {
        return pd_error_set(err, PD_ERR_LIMIT, "the arguments and environment pass %zu MiB",
                            PD_OPEN_MAX_BYTES / PD_MIB);
    }
    int news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (news < 0) {
        return pd_error_os(err, errno, "make an event descriptor");
    }
    size_t window =
        request->operation == PD_OP_ACCEPT ? PD_CONNECTION_WINDOW_BYTES : PD_WINDOW_BYTES;
    PD_AUTO(pd_call) *call = pd_alloc(sizeof *call);
    *call = (pd_call){
        .link = link,
        .channel = {.news = news, .guest_credit = window, .our_credit = PD_WINDOW_BYTES},
        .outputs = outputs,
        .wait = request->timeout_ms > 0
                    ? pd_wait_within(wait, request->timeout_ms + REPORT_GRACE_MS)
                    : wait,
        .is_command = request->operation == PD_OP_EXEC,
    };
    pthread_mutex_lock(&link->lock);
    call->channel.id = ++link->last_id;
    call->channel.next = link->channels;
    link->channels = &call->channel;
    pthread_mutex_unlock(&link->lock);

    PD_TRY(
        send_frame(call, PD_FRAME_OPEN, (pd_span){payload.bytes.data, payload.bytes.length}, err));
    *out = PD_TAKE(call);
    return PD_OK;
}

pd_channel *pd_call_channel(pd_call *call)
{
    return &call->channel;
}

static bool has_credit(const pd_call *call)
{
    return call->credit > 0;
}

static pd_status write_input(void *context, const void *data, size_t length, pd_error *err)
{
    pd_call *call = context;
    for (size_t done = 0; done < length;) {
        PD_TRY(pd_wait_check(call->wait, err));
        PD_TRY(await(call, has_credit, err));
        if (call->ended) {
            return verdict(call, err);
        }
        size_t part = PD_MIN(length - done, PD_MIN(call->credit, PD_CHUNK_BYTES));
        pthread_mutex_lock(&call->link->lock);
        call->channel.our_credit -= part;
        pthread_mutex_unlock(&call->link->lock);
        PD_TRY(send_frame(call, PD_FRAME_INPUT, (pd_span){(const char *)data + done, part}, err));
        done += part;
    }
    return PD_OK;
}

pd_sink pd_call_input(pd_call *call)
{
    return (pd_sink){write_input, call};
}

pd_status pd_call_end_input(pd_call *call, pd_error *err)
{
    return send_frame(call, PD_FRAME_INPUT, (pd_span){0}, err);
}

pd_window pd_window_of(int fd)
{
    struct winsize size = {0};
    (void)ioctl(fd, TIOCGWINSZ, &size);
    return (pd_window){size.ws_row, size.ws_col};
}

static pd_status relay_resize(pd_call *call, pd_live_input input, pd_error *err)
{
    struct signalfd_siginfo signalled;
    if (read(input.resizes, &signalled, sizeof signalled) <= 0) {
        return PD_OK;
    }
    PD_AUTO(pd_encoder) out = {0};
    pd_put_window(&out, pd_window_of(input.fd));
    return send_frame(call, PD_FRAME_RESIZE, (pd_span){out.bytes.data, out.bytes.length}, err);
}

/* No more than there is credit for, so that passing it on never waits. At its end, fd becomes -1.
 */
static pd_status relay_input(pd_call *call, pd_live_input *input, pd_error *err)
{
    char chunk[PD_CHUNK_BYTES];
    ssize_t got = read(input->fd, chunk, PD_MIN(sizeof chunk, call->credit));
    if (got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR))) {
        return write_input(call, chunk, (size_t)PD_MAX(got, 0), err);
    }
    if (input->resizes >= 0) {
        return pd_error_set(err, PD_ERR_IO, "the terminal has closed");
    }
    input->fd = -1;
    return got == 0 ? pd_call_end_input(call, err) : pd_error_os(err, errno, "read the input");
}

pd_status pd_call_relay(pd_call *call, pd_live_input input, pd_error *err)
{
    for (;;) {
        PD_TRY(look(call, err));
        if (call->ended) {
            return PD_OK;
        }
        struct pollfd fds[] = {{.fd = input.resizes, .events = POLLIN},
                               {.fd = call->credit > 0 ? input.fd : -1, .events = POLLIN},
                               {.fd = call->channel.news, .events = POLLIN}};
        PD_TRY(pd_poll(fds, PD_COUNT(fds), call->wait, err));
        PD_TRY(fds[0].revents != 0 ? relay_resize(call, input, err) : PD_OK);
        PD_TRY(fds[1].revents != 0 ? relay_input(call, &input, err) : PD_OK);
    }
}

static bool has_output(const pd_call *call)
{
    return call->taken[PD_CHANNEL_OUTPUT].length > 0;
}

static pd_status read_output(void *context, void *data, size_t capacity, size_t *length,
                             pd_error *err)
{
    pd_call *call = context;
    pd_buffer *bytes = &call->taken[PD_CHANNEL_OUTPUT];
    PD_TRY(pd_wait_check(call->wait, err));
    if (!has_output(call)) {
        PD_TRY(await(call, has_output, err));
    }
    *length = PD_MIN(capacity, bytes->length - call->pulled_bytes);
    if (*length == 0) {
        return verdict(call, err);
    }
    memcpy(data, bytes->data + call->pulled_bytes, *length);
    call->pulled_bytes += *length;
    if (call->pulled_bytes == bytes->length) {
        call->pulled_bytes = 0;
        pd_buffer_truncate(bytes, 0);
    }
    return PD_OK;
}

pd_source pd_call_output(pd_call *call)
{
    return (pd_source){read_output, call};
}

pd_status pd_call_finish(pd_call *call, pd_outcome *out, pd_error *err)
{
    call->outputs.pulled = false;
    PD_TRY(await(call, NULL, err));
    *out = call->channel.outcome;
    return verdict(call, err);
}

void pd_call_free(pd_call *call)
{
    if (call == NULL) {
        return;
    }
    pthread_mutex_lock(&call->link->lock);
    pd_channel **at = &call->link->channels;
    while (*at != &call->channel) {
        at = &(*at)->next;
    }
    *at = call->channel.next;
    pthread_mutex_unlock(&call->link->lock);

    if (!call->channel.ended) {
        pd_error link_is_broken;
        call->wait = pd_wait_within((pd_wait){0}, ABANDON_MS);
        (void)send_frame(call, PD_FRAME_ABANDON, (pd_span){0}, &link_is_broken);
    }
    for (size_t i = 0; i < 2; i++) {
        pd_buffer_cleanup(&call->taken[i]);
        pd_buffer_cleanup(&call->channel.arrived[i]);
    }
    pd_fd_cleanup(&call->channel.news);
    free(call);
}
