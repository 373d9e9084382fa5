#include "sandbox/tunnel.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/fs.h"
#include "base/thread.h"
#include "sandbox/link/port.h"

enum {
    RETRY_MS = 100
};

/* So that a large request reaches the handler in one write, and not in turns. */
enum {
    SEND_BUFFER = 512 * PD_KIB
};

typedef enum slot_state {
    SLOT_FREE,
    SLOT_BUSY,
    SLOT_DONE, /* its thread is yet to be joined */
} slot_state;

typedef struct connection {
    pd_tunnel *tunnel;
    slot_state state;
    pthread_t thread;
    pd_call *call;
    int sockets[2]; /* ours, and the handler's */
} connection;

struct pd_tunnel {
    pd_link *link;
    pd_wait wait; /* the host's */
    pd_cancel *closing;
    pd_tunnel_handler handler;
    pd_call *listener;
    uint16_t port;
    bool accepts;
    pthread_t acceptor;

    pthread_mutex_t lock; /* of the connections' states */
    pthread_cond_t vacancy;
    connection connections[PD_TUNNEL_MAX_CONNECTIONS];
};

/* A handler may be waiting on something else than its socket. */
static void close_if_fatal(pd_tunnel *tunnel, pd_status status)
{
    if (status == PD_ERR_SANDBOX || status == PD_ERR_CANCELLED) {
        pd_cancel_fire(tunnel->closing);
    }
}

static void *run_handler(void *context)
{
    connection *c = context;
    pd_tunnel_handler handler = c->tunnel->handler;
    handler.serve(handler.context, c->sockets[1], (pd_wait){c->tunnel->closing});
    pd_fd_cleanup(&c->sockets[1]);
    return NULL;
}

static void *run_connection(void *context)
{
    connection *c = context;
    pd_tunnel *tunnel = c->tunnel;
    pthread_t handler;
    pd_error err;
    bool handled = pd_thread_start(&handler, run_handler, c, &err) == PD_OK;
    if (handled) {
        close_if_fatal(tunnel, pd_port_splice(tunnel->link, c->call, c->sockets[0], tunnel->wait,
                                              tunnel->closing, &err));
    }
    pd_call_free(PD_TAKE(c->call));
    pd_fd_cleanup(&c->sockets[0]);
    if (handled) {
        pthread_join(handler, NULL);
    }
    pd_fd_cleanup(&c->sockets[1]);

    pthread_mutex_lock(&tunnel->lock);
    c->state = SLOT_DONE;
    pthread_cond_signal(&tunnel->vacancy);
    pthread_mutex_unlock(&tunnel->lock);
    return NULL;
}

/* Closing the tunnel ends every connection, and so this wait. */
static connection *await_vacancy(pd_tunnel *tunnel)
{
    connection *vacant = NULL;
    pthread_mutex_lock(&tunnel->lock);
    for (;;) {
        for (size_t i = 0; i < PD_COUNT(tunnel->connections); i++) {
            connection *c = &tunnel->connections[i];
            if (c->state == SLOT_DONE) {
                pthread_join(c->thread, NULL);
                c->state = SLOT_FREE;
            }
            vacant = vacant == NULL && c->state == SLOT_FREE ? c : vacant;
        }
        if (vacant != NULL) {
            pthread_mutex_unlock(&tunnel->lock);
            return vacant;
        }
        pthread_cond_wait(&tunnel->vacancy, &tunnel->lock);
    }
}

/* The sockets come first, so that a runner which is short of descriptors leaves clients waiting
 * rather than dropping them. */
static pd_status accept_into(pd_tunnel *tunnel, connection *c, pd_error *err)
{
    *c = (connection){tunnel, .sockets = {-1, -1}};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, c->sockets) != 0) {
        return pd_error_os(err, errno, "make a socket pair");
    }
    (void)setsockopt(c->sockets[0], SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    PD_TRY(pd_port_accept(tunnel->link, tunnel->listener, tunnel->wait, tunnel->closing, &c->call,
                          err));
    c->state = SLOT_BUSY;
    if (pd_thread_start(&c->thread, run_connection, c, err) != PD_OK) {
        c->state = SLOT_FREE;
        return err->status;
    }
    return PD_OK;
}

static void *accept_all(void *context)
{
    pd_tunnel *tunnel = context;
    while (!pd_cancel_fired(tunnel->closing)) {
        pd_error err;
        connection *c = await_vacancy(tunnel);
        pd_status status = accept_into(tunnel, c, &err);
        if (status != PD_OK) {
            pd_call_free(PD_TAKE(c->call));
            pd_fd_cleanup(&c->sockets[0]);
            pd_fd_cleanup(&c->sockets[1]);
            close_if_fatal(tunnel, status);
            (void)pd_sleep(RETRY_MS, (pd_wait){tunnel->closing}, &err);
        }
    }
    return NULL;
}

pd_status pd_tunnel_open(pd_sandbox *sandbox, const char *address, pd_tunnel_handler handler,
                         pd_tunnel **out, pd_error *err)
{
    PD_AUTO(pd_tunnel) *tunnel = pd_alloc(sizeof *tunnel);
    tunnel->link = sandbox->link;
    tunnel->wait = pd_host_wait(sandbox->host);
    tunnel->handler = handler;
    pthread_mutex_init(&tunnel->lock, NULL);
    pthread_cond_init(&tunnel->vacancy, NULL);
    PD_TRY(pd_cancel_new(&tunnel->closing, err));
    pd_status status =
        pd_port_listen(tunnel->link, address, tunnel->wait, &tunnel->listener, &tunnel->port, err);
    PD_TRY(pd_sandbox_explain(sandbox, status, err));

    PD_TRY(pd_thread_start(&tunnel->acceptor, accept_all, tunnel, err));
    tunnel->accepts = true;
    *out = PD_TAKE(tunnel);
    return PD_OK;
}

uint16_t pd_tunnel_port(const pd_tunnel *tunnel)
{
    return tunnel->port;
}

void pd_tunnel_free(pd_tunnel *tunnel)
{
    if (tunnel == NULL) {
        return;
    }
    if (tunnel->accepts) {
        pd_cancel_fire(tunnel->closing);
        pthread_join(tunnel->acceptor, NULL);
    }
    pd_call_free(tunnel->listener);
    for (size_t i = 0; i < PD_COUNT(tunnel->connections); i++) {
        /* Only the acceptor frees a slot, so one that is not free stays so. */
        pthread_mutex_lock(&tunnel->lock);
        bool has_thread = tunnel->connections[i].state != SLOT_FREE;
        pthread_mutex_unlock(&tunnel->lock);
        if (has_thread) {
            pthread_join(tunnel->connections[i].thread, NULL);
        }
    }
    pd_cancel_free(tunnel->closing);
    pthread_cond_destroy(&tunnel->vacancy);
    pthread_mutex_destroy(&tunnel->lock);
    free(tunnel);
}
