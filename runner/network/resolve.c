#include "runner/network/resolve.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <string.h>

#include "base/fs.h"
#include "base/thread.h"

enum {
    HEAD_START_MS = 250, /* how long an address is tried alone, before the next is beside it */
    LOOKUPS_MAX = 64,
    RETRY_MS = 50,
};

/* getaddrinfo cannot be interrupted, so it has a thread that nobody waits for. Whoever lets go of
 * a lookup or a resolver last frees it. */
typedef struct lookup {
    atomic_int holders;
    pd_resolver *resolver;
    size_t slot;
    int64_t began_ms;
    pd_cancel *done;
    char name[PD_HOST_NAME_MAX_BYTES + 1];
    int failure;
    bool could_not_ask;
    pd_addresses found;
} lookup;

struct pd_resolver {
    atomic_int holders;
    pthread_mutex_t lock;
    lookup *running[LOOKUPS_MAX];
};

static void lookup_release(lookup *l)
{
    if (--l->holders == 0) {
        pd_cancel_free(l->done);
        free(l);
    }
}
PD_DEFINE_AUTO(lookup, lookup_release)

pd_resolver *pd_resolver_new(void)
{
    pd_resolver *resolver = pd_alloc(sizeof *resolver);
    resolver->holders = 1;
    pthread_mutex_init(&resolver->lock, NULL);
    return resolver;
}

void pd_resolver_free(pd_resolver *resolver)
{
    if (resolver != NULL && --resolver->holders == 0) {
        pthread_mutex_destroy(&resolver->lock);
        free(resolver);
    }
}

static pd_address address_of(const struct addrinfo *info)
{
    pd_address address;
    if (info->ai_family == AF_INET) {
        return pd_address_from_ipv4(&((const struct sockaddr_in *)info->ai_addr)->sin_addr);
    }
    memcpy(address.bytes, &((const struct sockaddr_in6 *)info->ai_addr)->sin6_addr, sizeof address);
    return address;
}

/* The two families take turns, so that one which is broken here costs one head start. */
static void interleave(const struct addrinfo *list, pd_addresses *out)
{
    const struct addrinfo *next[] = {list, list};
    for (size_t turn = 0; out->count < PD_COUNT(out->items) && (next[0] != NULL || next[1] != NULL);
         turn ^= 1) {
        while (next[turn] != NULL && (next[turn]->ai_family == list->ai_family) != (turn == 0)) {
            next[turn] = next[turn]->ai_next;
        }
        if (next[turn] != NULL) {
            out->items[out->count++] = address_of(next[turn]);
            next[turn] = next[turn]->ai_next;
        }
    }
}

static void *look_up(void *context)
{
    PD_AUTO(lookup) *l = context;
    struct addrinfo *list = NULL;
    l->failure = getaddrinfo(l->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    l->could_not_ask = l->failure == EAI_MEMORY ||
                       (l->failure == EAI_SYSTEM && (errno == EMFILE || errno == ENFILE));
    if (l->failure == 0) {
        interleave(list, &l->found);
        freeaddrinfo(list);
    }
    pthread_mutex_lock(&l->resolver->lock);
    l->resolver->running[l->slot] = NULL;
    pthread_mutex_unlock(&l->resolver->lock);
    pd_resolver_free(l->resolver);
    pd_cancel_fire(l->done);
    return NULL;
}

/* With the resolver's lock, which the thread takes before it lets go of anything. */
static pd_status start_lookup(pd_resolver *resolver, size_t slot, const pd_destination *to,
                              lookup **out, pd_error *err)
{
    PD_AUTO(lookup) *l = pd_alloc(sizeof *l);
    *l = (lookup){1, resolver, slot, pd_now_ms()};
    memcpy(l->name, to->name, sizeof l->name);
    PD_TRY(pd_cancel_new(&l->done, err));
    pthread_t thread;
    PD_TRY(pd_thread_start(&thread, look_up, l, err));
    pthread_detach(thread);
    l->holders++;
    resolver->holders++;
    resolver->running[slot] = l;
    *out = PD_TAKE(l);
    return PD_OK;
}

/* With the resolver's lock. It leaves *out NULL if there is no room. */
static pd_status join_lookup(pd_resolver *resolver, const pd_destination *to, lookup **out,
                             pd_error *err)
{
    size_t vacant = LOOKUPS_MAX;
    for (size_t i = 0; i < LOOKUPS_MAX; i++) {
        lookup *l = resolver->running[i];
        if (l != NULL && strcmp(l->name, to->name) == 0) {
            l->holders++;
            *out = l;
            return PD_OK;
        }
        vacant = l == NULL ? i : vacant;
    }
    return vacant < LOOKUPS_MAX ? start_lookup(resolver, vacant, to, out, err) : PD_OK;
}

static pd_status resolve_name(pd_resolver *resolver, const pd_destination *to, int64_t patience_ms,
                              pd_wait wait, pd_addresses *out, pd_error *err)
{
    PD_AUTO(lookup) *l = NULL;
    while (l == NULL) {
        pthread_mutex_lock(&resolver->lock);
        pd_status status = join_lookup(resolver, to, &l, err);
        pthread_mutex_unlock(&resolver->lock);
        PD_TRY(status);
        PD_TRY(l == NULL ? pd_sleep(RETRY_MS, wait, err) : PD_OK);
    }
    pd_wait until = wait;
    if (patience_ms > 0) {
        until = pd_wait_within(wait, PD_MAX(l->began_ms + patience_ms - pd_now_ms(), 0));
    }
    pd_status status = pd_poll(&(struct pollfd){pd_cancel_fd(l->done), POLLIN}, 1, until, err);
    if (!pd_cancel_fired(l->done)) {
        return patience_ms > 0 && status == PD_ERR_TIMEOUT ? pd_wait_check(wait, err) : status;
    }
    *out = l->found;
    return l->failure == 0 || (patience_ms > 0 && !l->could_not_ask)
               ? PD_OK
               : pd_error_set(err, PD_ERR_IO, "%s", gai_strerror(l->failure));
}

pd_status pd_resolve(pd_resolver *resolver, const pd_destination *to, int64_t patience_ms,
                     pd_wait wait, pd_addresses *out, pd_error *err)
{
    *out = (pd_addresses){0};
    if (to->name[0] == '\0') {
        *out = (pd_addresses){{to->address}, 1};
    } else if (strcmp(to->name, "localhost") == 0) {
        *out = (pd_addresses){{pd_address_from_ipv4((uint8_t[]){127, 0, 0, 1}), {{[15] = 1}}}, 2};
    } else if (resolve_name(resolver, to, patience_ms, wait, out, err) != PD_OK) {
        return pd_error_wrap(err, "look up %s", to->name);
    }
    return PD_OK;
}

/* A descriptor is -1 once its attempt has failed. */
typedef struct race {
    struct pollfd attempts[PD_COUNT(((pd_addresses *)NULL)->items)];
    size_t started;
    size_t running;
    int failure; /* the first, which is that of the likeliest address */
} race;

static void race_cleanup(race *r)
{
    for (size_t i = 0; i < r->started; i++) {
        pd_fd_cleanup(&r->attempts[i].fd);
    }
}

static void give_up(race *r, size_t index, int failure)
{
    pd_fd_cleanup(&r->attempts[index].fd);
    r->failure = r->failure != 0 ? r->failure : failure;
    r->running--;
}

static void start_attempt(race *r, const pd_address *address, uint16_t port)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&ipv4.sin_addr, address->bytes + 12, sizeof ipv4.sin_addr);
    memcpy(&ipv6.sin6_addr, address->bytes, sizeof ipv6.sin6_addr);
    bool is_ipv4 = pd_address_is_ipv4(address);
    int fd = socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    r->attempts[r->started++] = (struct pollfd){fd, POLLOUT};
    r->running++;
    if (fd < 0 || ((is_ipv4 ? connect(fd, (struct sockaddr *)&ipv4, sizeof ipv4)
                            : connect(fd, (struct sockaddr *)&ipv6, sizeof ipv6)) != 0 &&
                   errno != EINPROGRESS)) {
        give_up(r, r->started - 1, errno);
    }
}

/* After a poll: a descriptor that has connected, or -1. */
static int take_winner(race *r)
{
    for (size_t i = 0; i < r->started; i++) {
        int failure = 0;
        int fd = r->attempts[i].fd;
        if (fd < 0 || r->attempts[i].revents == 0) {
            continue;
        }
        if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure}) == 0 &&
            failure == 0) {
            (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
            return pd_fd_take(&r->attempts[i].fd);
        }
        give_up(r, i, failure);
    }
    return -1;
}

pd_status pd_connect(const pd_addresses *addresses, uint16_t port, pd_wait wait, int *out,
                     pd_error *err)
{
    PD_AUTO(race) r = {0};
    while (r.started < addresses->count || r.running > 0) {
        PD_TRY(pd_wait_check(wait, err));
        if (r.started < addresses->count) {
            start_attempt(&r, &addresses->items[r.started], port);
        }
        pd_wait turn = r.started < addresses->count ? pd_wait_within(wait, HEAD_START_MS) : wait;
        bool has_news = r.running > 0 && pd_poll(r.attempts, r.started, turn, err) == PD_OK;
        int winner = has_news ? take_winner(&r) : -1;
        if (winner >= 0) {
            *out = winner;
            return PD_OK;
        }
    }
    return pd_error_os(err, r.failure, "connect");
}
