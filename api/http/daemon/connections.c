#include "api/http/daemon/connections.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

#include "base/thread.h"

enum {
    ROUND_MS = 250,
    ROUNDS_PER_TOKEN_CHECK = 4,
    DRAIN_POLL_MS = 10,
    FAREWELL_MS = 1000, /* for a cancelled handler's last words */
    KEEPALIVE_PROBES = 3,
    LONGEST_KEEPALIVE_S = 3600,
};

struct pd_connection {
    pd_connections *all;
    int fd;
    pd_cancel *cancel;
    char peer[INET6_ADDRSTRLEN];
    struct in6_addr origin; /* what counts as one peer */
    /* The rest is under the lock. */
    TAILQ_ENTRY(pd_connection) link;
    int64_t patience_ms;
    int64_t deadline_ms; /* 0 while it is held */
    int64_t begun_ms;    /* 0 between requests */
    char *tenant_id;     /* NULL unless it is seated */
    char *token;
    bool is_unfinished;
    const char *why_cut;
};

struct pd_connections {
    pd_http_limits limits;
    pd_data *data;
    pd_cancel *done;
    pthread_t watcher;
    bool watching;
    pthread_mutex_t lock;
    TAILQ_HEAD(, pd_connection) list; /* the one that has been quiet longest comes first */
    pd_census census;                 /* `open` leaves out those that were cut */
};

const char *pd_cut_name(pd_cut cut)
{
    static const char *const names[PD_CUT_COUNT] = {
        [PD_CUT_SLOW] = "slow",
        [PD_CUT_CROWDED] = "crowded",
        [PD_CUT_REVOKED] = "revoked",
        [PD_CUT_STOPPING] = "stopping",
    };
    return names[cut];
}

/* To connect to nothing is the one way to send a reset without closing the descriptor. */
static void reset_if_unfinished(const pd_connection *connection)
{
    if (connection->is_unfinished) {
        (void)connect(connection->fd, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr));
    }
}

/* Its own thread wakes, whether it waits for the socket or in a handler, and closes it. */
static void cut(pd_connection *connection, pd_cut why)
{
    if (connection->why_cut == NULL) {
        connection->why_cut = pd_cut_name(why);
        connection->all->census.cut[why]++;
        connection->all->census.open--;
        reset_if_unfinished(connection);
        shutdown(connection->fd, SHUT_RDWR);
        pd_cancel_fire(connection->cancel);
    }
}

static bool has_hung_up(const pd_connection *connection)
{
    struct pollfd state = {.fd = connection->fd, .events = POLLRDHUP};
    return poll(&state, 1, 0) > 0;
}

/* Adds the tokens that are in use to `tokens`, unless that is NULL. */
static void make_round(pd_connections *all, pd_strings *tokens)
{
    pthread_mutex_lock(&all->lock);
    int64_t now_ms = pd_now_ms();
    pd_connection *connection = NULL;
    TAILQ_FOREACH(connection, &all->list, link)
    {
        bool lasts = connection->begun_ms != 0 && now_ms - connection->begun_ms >= ROUND_MS;
        if (connection->deadline_ms != 0 && now_ms >= connection->deadline_ms) {
            cut(connection, PD_CUT_SLOW);
        } else if (lasts && has_hung_up(connection)) {
            pd_cancel_fire(connection->cancel);
        }
        if (lasts && tokens != NULL && connection->token != NULL) {
            pd_strings_add(tokens, connection->token);
        }
    }
    pthread_mutex_unlock(&all->lock);
}

static void cut_if_revoked(pd_connections *all, const char *token)
{
    pd_error err;
    PD_AUTO(pd_tenant) *tenant = NULL;
    if (pd_tenant_by_token(all->data, token, &tenant, &err) != PD_ERR_NOT_FOUND) {
        return;
    }
    pthread_mutex_lock(&all->lock);
    pd_connection *connection = NULL;
    TAILQ_FOREACH(connection, &all->list, link)
    {
        if (connection->token != NULL && strcmp(connection->token, token) == 0) {
            cut(connection, PD_CUT_REVOKED);
        }
    }
    pthread_mutex_unlock(&all->lock);
}

static void *watch(void *context)
{
    pd_connections *all = context;
    pd_wait wait = {.cancel = all->done};
    pd_error ended;
    for (unsigned round = 0; pd_sleep(ROUND_MS, wait, &ended) == PD_OK; round++) {
        PD_AUTO(pd_strings) tokens = {0};
        make_round(all, round % ROUNDS_PER_TOKEN_CHECK == 0 ? &tokens : NULL);
        pd_strings_sort_unique(&tokens);
        for (size_t i = 0; i < tokens.count; i++) {
            cut_if_revoked(all, tokens.items[i]);
        }
    }
    return NULL;
}

pd_status pd_connections_new(pd_http_limits limits, pd_data *data, pd_connections **out,
                             pd_error *err)
{
    PD_AUTO(pd_connections) *all = pd_alloc(sizeof *all);
    all->limits = limits;
    all->data = data;
    pthread_mutex_init(&all->lock, NULL);
    TAILQ_INIT(&all->list);
    PD_TRY(pd_cancel_new(&all->done, err));
    PD_TRY(pd_thread_start(&all->watcher, watch, all, err));
    all->watching = true;
    *out = PD_TAKE(all);
    return PD_OK;
}

void pd_connections_free(pd_connections *all)
{
    if (all == NULL) {
        return;
    }
    if (all->watching) {
        pd_cancel_fire(all->done);
        pthread_join(all->watcher, NULL);
    }
    pd_cancel_free(all->done);
    pthread_mutex_destroy(&all->lock);
    free(all);
}

static void set_peer(pd_connection *connection, const struct sockaddr *peer)
{
    if (peer->sa_family == AF_INET6) {
        connection->origin = ((const struct sockaddr_in6 *)peer)->sin6_addr;
        inet_ntop(AF_INET6, &connection->origin, connection->peer, sizeof connection->peer);
        if (!IN6_IS_ADDR_V4MAPPED(&connection->origin)) {
            memset(&connection->origin.s6_addr[8], 0, 8); /* one machine has a whole /64 */
        }
    } else {
        struct in_addr address = ((const struct sockaddr_in *)peer)->sin_addr;
        inet_ntop(AF_INET, &address, connection->peer, sizeof connection->peer);
        connection->origin.s6_addr32[3] = address.s_addr;
    }
}

/* A client that vanishes from a quiet stream sends nothing to say so. The kernel finds out. */
static void keep_alive(int fd, int64_t timeout_ms)
{
    int on = 1;
    int probes = KEEPALIVE_PROBES;
    int idle_s = (int)PD_MIN(PD_MAX(timeout_ms / 1000, 1), LONGEST_KEEPALIVE_S);
    int interval_s = PD_MAX(idle_s / probes, 1);
    unsigned unanswered_ms = 1000 * (unsigned)(idle_s + probes * interval_s);
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_s, sizeof idle_s);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval_s, sizeof interval_s);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &unanswered_ms, sizeof unanswered_ms);
}

/* Cuts a stranger if one more from `origin` would be too many. Some seats are never given, so a
 * full server has strangers. */
static void make_room(pd_connections *all, const struct in6_addr *origin)
{
    pd_connection *oldest = NULL;
    pd_connection *oldest_of_peer = NULL;
    uint64_t of_peer = 0;
    pd_connection *connection = NULL;
    TAILQ_FOREACH(connection, &all->list, link)
    {
        if (connection->tenant_id != NULL || connection->why_cut != NULL) {
            continue;
        }
        oldest = oldest != NULL ? oldest : connection;
        if (IN6_ARE_ADDR_EQUAL(&connection->origin, origin) && of_peer++ == 0) {
            oldest_of_peer = connection;
        }
    }
    if (oldest_of_peer != NULL && of_peer >= all->limits.connections_per_peer) {
        cut(oldest_of_peer, PD_CUT_CROWDED);
    } else if (oldest != NULL && all->census.open >= all->limits.connections) {
        cut(oldest, PD_CUT_CROWDED);
    }
}

pd_connection *pd_connection_add(pd_connections *all, int fd, const struct sockaddr *peer)
{
    pd_error err;
    pd_cancel *cancel = NULL;
    if (pd_cancel_new(&cancel, &err) != PD_OK) {
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    pd_connection *connection = pd_alloc(sizeof *connection);
    *connection = (pd_connection){.all = all, .fd = fd, .cancel = cancel};
    connection->deadline_ms = pd_now_ms() + all->limits.client_timeout_ms;
    set_peer(connection, peer);
    keep_alive(fd, all->limits.client_timeout_ms);

    pthread_mutex_lock(&all->lock);
    make_room(all, &connection->origin);
    TAILQ_INSERT_TAIL(&all->list, connection, link);
    all->census.open++;
    pthread_mutex_unlock(&all->lock);
    return connection;
}

void pd_connection_remove(pd_connection *connection)
{
    pd_connections *all = connection->all;
    pthread_mutex_lock(&all->lock);
    TAILQ_REMOVE(&all->list, connection, link);
    all->census.open -= connection->why_cut == NULL ? 1 : 0;
    pthread_mutex_unlock(&all->lock);
    pd_cancel_free(connection->cancel);
    free(connection);
}

int pd_connection_fd(const pd_connection *connection)
{
    return connection->fd;
}

const char *pd_connection_peer(const pd_connection *connection)
{
    return connection->peer;
}

pd_cancel *pd_connection_cancel(const pd_connection *connection)
{
    return connection->cancel;
}

const char *pd_connection_why_cut(pd_connection *connection)
{
    pthread_mutex_lock(&connection->all->lock);
    const char *why = connection->why_cut;
    pthread_mutex_unlock(&connection->all->lock);
    return why;
}

void pd_connection_hold(pd_connection *connection)
{
    pthread_mutex_lock(&connection->all->lock);
    if (connection->deadline_ms != 0) {
        connection->patience_ms = connection->deadline_ms - pd_now_ms();
        connection->deadline_ms = 0;
    }
    if (connection->patience_ms < 0) {
        cut(connection, PD_CUT_SLOW);
    }
    pthread_mutex_unlock(&connection->all->lock);
}

void pd_connection_await(pd_connection *connection, size_t moved_bytes)
{
    pd_connections *all = connection->all;
    pthread_mutex_lock(&all->lock);
    int64_t earned_ms = connection->patience_ms + (int64_t)moved_bytes;
    connection->deadline_ms = pd_now_ms() + PD_MIN(earned_ms, all->limits.client_timeout_ms);
    pthread_mutex_unlock(&all->lock);
}

void pd_connection_set_unfinished(pd_connection *connection, bool is_unfinished)
{
    struct linger at_once = {.l_onoff = is_unfinished};
    pthread_mutex_lock(&connection->all->lock);
    connection->is_unfinished = is_unfinished;
    (void)setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    pthread_mutex_unlock(&connection->all->lock);
}

void pd_connection_break(pd_connection *connection)
{
    pthread_mutex_lock(&connection->all->lock);
    reset_if_unfinished(connection);
    pthread_mutex_unlock(&connection->all->lock);
}

static void move_to_back(pd_connection *connection)
{
    TAILQ_REMOVE(&connection->all->list, connection, link);
    TAILQ_INSERT_TAIL(&connection->all->list, connection, link);
}

void pd_connection_begin(pd_connection *connection)
{
    pd_connections *all = connection->all;
    pthread_mutex_lock(&all->lock);
    connection->begun_ms = pd_now_ms();
    connection->deadline_ms = 0;
    connection->patience_ms = all->limits.client_timeout_ms;
    move_to_back(connection);
    pthread_mutex_unlock(&all->lock);
}

void pd_connection_end(pd_connection *connection)
{
    pd_connections *all = connection->all;
    pthread_mutex_lock(&all->lock);
    all->census.seated -= connection->tenant_id != NULL ? 1 : 0;
    free(PD_TAKE(connection->tenant_id));
    free(PD_TAKE(connection->token));
    connection->begun_ms = 0;
    connection->deadline_ms = pd_now_ms() + all->limits.client_timeout_ms;
    move_to_back(connection);
    pthread_mutex_unlock(&all->lock);
}

uint64_t pd_connections_seats_per_tenant(const pd_connections *all)
{
    return PD_MIN(all->limits.requests_per_tenant, PD_MAX(all->limits.connections / 2, 1U));
}

static pd_seating find_seat(const pd_connections *all, const char *tenant_id)
{
    uint64_t taken = 0;
    pd_connection *other = NULL;
    TAILQ_FOREACH(other, &all->list, link)
    {
        taken += other->tenant_id != NULL && strcmp(other->tenant_id, tenant_id) == 0 ? 1 : 0;
    }
    if (taken >= pd_connections_seats_per_tenant(all)) {
        return PD_SEATS_OF_TENANT_TAKEN;
    }
    /* An eighth is kept for reading heads, so that even a full server can say that it is. */
    uint64_t seats = PD_MAX(all->limits.connections * 7 / 8, 1U);
    return all->census.seated >= seats ? PD_SEATS_ALL_TAKEN : PD_SEATED;
}

pd_seating pd_connection_seat(pd_connection *connection, const char *tenant_id, const char *token)
{
    pd_connections *all = connection->all;
    pthread_mutex_lock(&all->lock);
    pd_seating seating = find_seat(all, tenant_id);
    if (seating == PD_SEATED) {
        connection->tenant_id = pd_strdup(tenant_id);
        connection->token = pd_strdup(token);
        all->census.seated++;
    }
    pthread_mutex_unlock(&all->lock);
    return seating;
}

static void await_requests(pd_connections *all, pd_wait wait)
{
    pd_error ended;
    bool busy = false;
    do {
        busy = false;
        pthread_mutex_lock(&all->lock);
        pd_connection *connection = NULL;
        TAILQ_FOREACH(connection, &all->list, link)
        {
            busy |= connection->tenant_id != NULL;
        }
        pthread_mutex_unlock(&all->lock);
    } while (busy && pd_sleep(DRAIN_POLL_MS, wait, &ended) == PD_OK);
}

void pd_connections_drain(pd_connections *all, pd_wait wait)
{
    await_requests(all, wait);
    pthread_mutex_lock(&all->lock);
    pd_connection *connection = NULL;
    TAILQ_FOREACH(connection, &all->list, link)
    {
        pd_cancel_fire(connection->cancel);
    }
    pthread_mutex_unlock(&all->lock);

    await_requests(all, pd_wait_within((pd_wait){0}, FAREWELL_MS));
    pthread_mutex_lock(&all->lock);
    TAILQ_FOREACH(connection, &all->list, link)
    {
        cut(connection, PD_CUT_STOPPING);
    }
    pthread_mutex_unlock(&all->lock);
}

pd_census pd_connections_census(pd_connections *all)
{
    pthread_mutex_lock(&all->lock);
    pd_census census = all->census;
    pthread_mutex_unlock(&all->lock);
    return census;
}
