#include "sandbox/backends/docker/pump.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fs.h"
#include "base/thread.h"
#include "sandbox/backends/docker/streams.h"

/* An engine loses output, and hangs, if it is left holding much when the container exits. So we
 * take from it far more than the guest may send unacknowledged before we stop for a slow reader. */
#define MAX_BACKLOG_BYTES (4 * PD_MIB)

enum {
    LAST_WORDS_BYTES = 240,
};

struct pd_docker_pump {
    pd_fd stream;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock;
    pd_buffer last_words; /* under the lock */

    /* The rest is the thread's. */
    pd_http_tunnel *tunnel;
    pd_fd relay; /* the other end of `stream` */

    pd_docker_frames frames;
    pd_buffer output;
    size_t output_sent;
    bool output_ended;

    char input[PD_CHUNK_BYTES];
    size_t input_length;
    size_t input_sent;
    bool input_ended;

    bool reader_gone;
};

static void add_last_words(pd_docker_pump *pump, const char *data, size_t length)
{
    pd_buffer *words = &pump->last_words;
    pd_error never;
    pthread_mutex_lock(&pump->lock);
    (void)pd_buffer_add(words, data, length, &never);
    pd_buffer_consume(words, words->length - PD_MIN(words->length, LAST_WORDS_BYTES));
    pthread_mutex_unlock(&pump->lock);
}

static pd_status take_errors(void *pump, const void *data, size_t length, pd_error *err)
{
    (void)err;
    add_last_words(pump, data, length);
    return PD_OK;
}

static size_t backlog(const pd_docker_pump *pump)
{
    return pump->output.length - pump->output_sent;
}

static bool wants_output(const pd_docker_pump *pump)
{
    return !pump->output_ended && backlog(pump) < MAX_BACKLOG_BYTES;
}

static bool has_input(const pd_docker_pump *pump)
{
    return pump->input_sent < pump->input_length;
}

/* Each of the four steps returns whether it got anywhere. */
static bool read_output(pd_docker_pump *pump)
{
    if (!wants_output(pump)) {
        return false;
    }
    char chunk[PD_CHUNK_BYTES];
    size_t length = 0;
    pd_error err;
    if (pd_http_tunnel_read(pump->tunnel, chunk, sizeof chunk, &length, &pump->output_ended,
                            &err) != PD_OK ||
        pd_sink_write(pd_docker_frames_sink(&pump->frames), chunk, length, &err) != PD_OK) {
        PD_AUTO(char) *complaint = pd_format(" (%s)", err.message);
        add_last_words(pump, complaint, strlen(complaint));
        pump->output_ended = true;
    }
    return length > 0 || pump->output_ended;
}

static bool write_output(pd_docker_pump *pump)
{
    if (backlog(pump) == 0) {
        return false;
    }
    ssize_t sent = send(pump->relay, pump->output.data + pump->output_sent, backlog(pump),
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) {
        pump->reader_gone = errno != EAGAIN;
        return pump->reader_gone;
    }
    pump->output_sent += (size_t)sent;
    if (pump->output_sent >= backlog(pump)) {
        pd_buffer_consume(&pump->output, pump->output_sent);
        pump->output_sent = 0;
    }
    return true;
}

static bool read_input(pd_docker_pump *pump)
{
    if (pump->input_ended || has_input(pump)) {
        return false;
    }
    ssize_t length = recv(pump->relay, pump->input, sizeof pump->input, MSG_DONTWAIT);
    if (length > 0) {
        pump->input_length = (size_t)length;
        pump->input_sent = 0;
    } else if (length == 0 || errno != EAGAIN) {
        pump->input_ended = true;
        pd_http_tunnel_finish(pump->tunnel);
    }
    return length > 0;
}

static bool write_input(pd_docker_pump *pump)
{
    if (!has_input(pump)) {
        return false;
    }
    size_t left = pump->input_length - pump->input_sent;
    size_t sent = 0;
    pd_error err;
    if (pd_http_tunnel_write(pump->tunnel, pump->input + pump->input_sent, left, &sent, &err) !=
        PD_OK) {
        /* The container takes no more, but its last output may still be on the way. */
        sent = left;
    }
    pump->input_sent += sent;
    return sent > 0;
}

/* With `block` false it only looks whether the stream was shut down. */
static void await_work(pd_docker_pump *pump, bool block)
{
    bool wants_input = !pump->input_ended && !has_input(pump);
    short on_relay = (short)((wants_input ? POLLIN : 0) | (backlog(pump) > 0 ? POLLOUT : 0));
    short on_tunnel = (short)((wants_output(pump) ? POLLIN : 0) | (has_input(pump) ? POLLOUT : 0));
    struct pollfd fds[] = {
        {.fd = pump->relay, .events = on_relay},
        {.fd = on_tunnel != 0 ? pd_http_tunnel_fd(pump->tunnel) : -1, .events = on_tunnel},
    };
    if (poll(fds, PD_COUNT(fds), block ? -1 : 0) > 0 && (fds[0].revents & POLLHUP) != 0) {
        pump->reader_gone = true;
    }
}

static void *run(void *context)
{
    static bool (*const steps[])(pd_docker_pump *) = {read_input, write_input, read_output,
                                                      write_output};
    pd_docker_pump *pump = context;
    while (!pump->reader_gone && (!pump->output_ended || backlog(pump) > 0)) {
        bool moved = false;
        for (size_t i = 0; i < PD_COUNT(steps); i++) {
            moved = steps[i](pump) || moved;
        }
        await_work(pump, !moved);
    }
    /* The connection goes first: while it is open and unread, other calls to the engine hang. */
    pd_http_tunnel_free(PD_TAKE(pump->tunnel));
    (void)shutdown(pump->relay, SHUT_RDWR);
    return NULL;
}

static pd_status launch(pd_docker_pump *pump, pd_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return pd_error_os(err, errno, "make a socket pair");
    }
    pump->stream = ends[0];
    pump->relay = ends[1];
    PD_TRY(pd_thread_start(&pump->thread, run, pump, err));
    pump->started = true;
    return PD_OK;
}

pd_status pd_docker_pump_start(pd_http_tunnel *tunnel, pd_docker_pump **out, pd_error *err)
{
    pd_docker_pump *pump = pd_alloc(sizeof *pump);
    pump->tunnel = tunnel;
    pump->frames = (pd_docker_frames){pd_buffer_sink(&pump->output), {take_errors, pump}};
    pump->stream = -1;
    pump->relay = -1;
    pthread_mutex_init(&pump->lock, NULL);
    if (launch(pump, err) != PD_OK) {
        pd_docker_pump_free(pump);
        return err->status;
    }
    *out = pump;
    return PD_OK;
}

int pd_docker_pump_stream(const pd_docker_pump *pump)
{
    return pump->stream;
}

char *pd_docker_pump_last_words(pd_docker_pump *pump)
{
    pthread_mutex_lock(&pump->lock);
    char *words = pd_strdup(pd_buffer_text(&pump->last_words));
    pthread_mutex_unlock(&pump->lock);
    return words;
}

void pd_docker_pump_free(pd_docker_pump *pump)
{
    if (pump == NULL) {
        return;
    }
    if (pump->started) {
        (void)shutdown(pump->stream, SHUT_RDWR);
        pthread_join(pump->thread, NULL);
    }
    pd_http_tunnel_free(pump->tunnel);
    pd_fd_cleanup(&pump->stream);
    pd_fd_cleanup(&pump->relay);
    pd_buffer_cleanup(&pump->output);
    pd_buffer_cleanup(&pump->last_words);
    pthread_mutex_destroy(&pump->lock);
    free(pump);
}
