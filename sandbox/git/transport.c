#include "sandbox/git/transport.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/http.h"
#include "base/parent_proxy.h"
#include "base/path.h"
#include "sandbox/copy/entry.h"

#define LISTING "/info/refs?service=git-upload-pack"
#define NEGOTIATION "/git-upload-pack"
#define MEDIA_TYPE "application/x-git-upload-pack"

enum {
    MAX_REDIRECTS = 5
};

typedef struct channel {
    git_smart_subtransport base;
    pd_git_route *route;
    char *url; /* of the repository, after any redirect */
} channel;

/* One request: libgit2 writes all of it, and then reads the reply. */
typedef struct exchange {
    git_smart_subtransport_stream base;
    channel *channel;
    bool is_listing;
    pd_buffer request;
    pd_fd reply; /* -1 until it is sent */
    uint64_t reply_bytes;
} exchange;

static pd_status spool(void *context, const void *data, size_t length, pd_error *err)
{
    exchange *x = context;
    x->reply_bytes += length;
    if (x->reply_bytes > PD_TREE_MAX_BYTES) {
        return pd_error_set(err, PD_ERR_LIMIT, "the repository is too large");
    }
    return pd_write_all(x->reply, data, length, err);
}

static pd_status send_once(exchange *x, pd_http_reply *reply, pd_error *err)
{
    const pd_git_route *route = x->channel->route;
    PD_AUTO(pd_strings) headers = {0};
    /* Some servers speak the protocol only to a client whose name starts so. */
    pd_strings_add(&headers, "User-Agent: git/2.0 (paddock/" PD_VERSION ")");
    if (!x->is_listing) {
        pd_strings_add(&headers, "Content-Type: " MEDIA_TYPE "-request");
    }
    if (route->url->user != NULL) {
        PD_AUTO(char) *login = pd_basic_login(route->url->user, route->url->password);
        pd_strings_adopt(&headers, pd_format("Authorization: Basic %s", login));
    }
    const char *authorities = getenv("SSL_CERT_FILE");
    pd_http_server server = {.url = x->channel->url,
                             .ca_file =
                                 authorities != NULL && *authorities != '\0' ? authorities : NULL,
                             .walls = route->walls};
    pd_http_request request = {.method = x->is_listing ? "GET" : "POST",
                               .path = x->is_listing ? LISTING : NEGOTIATION,
                               .headers = pd_strings_argv(&headers),
                               .body = {x->request.data, x->request.length},
                               .reply_stream = {spool, x},
                               .wait = route->wait,
                               .silence_ms = route->stall_ms};
    return pd_http_send(&server, &request, reply, err);
}

static pd_status redirect(channel *c, const char *location, pd_error *err)
{
    if (c->route->url->user != NULL) {
        return pd_error_set(err, PD_ERR_DENIED,
                            "it redirects, and a URL with a login follows no redirect");
    }
    if (!pd_ends_with(location, LISTING) || strchr(location, '@') != NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "it redirects to something that is no repository");
    }
    const char *path = strchrnul(strstr(c->url, "://") + strlen("://"), '/');
    PD_AUTO(char) *url = pd_format("%.*s%.*s", location[0] == '/' ? (int)(path - c->url) : 0,
                                   c->url, (int)(strlen(location) - strlen(LISTING)), location);
    if (pd_starts_with(c->url, "https://") && !pd_starts_with(url, "https://")) {
        return pd_error_set(err, PD_ERR_DENIED, "it redirects from https to %.200s", url);
    }
    if (pd_walls_check_url(c->route->walls, url, err) != PD_OK) {
        return pd_error_wrap(err, "it redirects to %.200s", url);
    }
    free(c->url);
    c->url = PD_TAKE(url);
    return PD_OK;
}

static pd_status judge(const pd_http_reply *reply, pd_error *err)
{
    const char *type = pd_http_header(reply, "Content-Type");
    if (reply->status == 401 || reply->status == 403) {
        pd_error_set(err, PD_ERR_DENIED, "the server wants a login, or refused ours");
        return pd_error_hint(
            err, "check the address, or put a login in it (https://USER:TOKEN@HOST/...)");
    }
    if (reply->status != 200) {
        bool is_absent = reply->status == 404 || reply->status == 410;
        return pd_error_set(err, is_absent ? PD_ERR_NOT_FOUND : PD_ERR_IO, "HTTP status %d",
                            reply->status);
    }
    return type != NULL && pd_starts_with(type, MEDIA_TYPE)
               ? PD_OK
               : pd_error_set(err, PD_ERR_INVALID, "the server does not speak git's smart HTTP");
}

static pd_status send_request(exchange *x, pd_error *err)
{
    PD_TRY(pd_unnamed_file(x->channel->route->folder, &x->reply, err));
    for (int redirects = 0;; redirects++) {
        PD_AUTO(pd_http_reply) reply = {.body.max_bytes = PD_MIB};
        PD_TRY(send_once(x, &reply, err));
        const char *location = pd_http_header(&reply, "Location");
        if (!x->is_listing || reply.status / 100 != 3 || location == NULL ||
            redirects == MAX_REDIRECTS) {
            PD_TRY(judge(&reply, err));
            return lseek(x->reply, 0, SEEK_SET) == 0 ? PD_OK : pd_error_os(err, errno, "rewind");
        }
        PD_TRY(redirect(x->channel, location, err));
    }
}

static int read_reply(git_smart_subtransport_stream *stream, char *data, size_t room,
                      size_t *length)
{
    exchange *x = (exchange *)stream;
    pd_git_route *route = x->channel->route;
    pd_error err;
    if ((x->reply < 0 && send_request(x, &err) != PD_OK) ||
        pd_wait_check(route->wait, &err) != PD_OK ||
        pd_source_read(pd_fd_source(&x->reply), data, room, length, &err) != PD_OK) {
        route->failure = err;
        return GIT_EUSER;
    }
    return 0;
}

static int write_request(git_smart_subtransport_stream *stream, const char *data, size_t length)
{
    exchange *x = (exchange *)stream;
    pd_error *failure = &x->channel->route->failure;
    return pd_buffer_add(&x->request, data, length, failure) == PD_OK ? 0 : GIT_EUSER;
}

static void free_exchange(git_smart_subtransport_stream *stream)
{
    exchange *x = (exchange *)stream;
    pd_buffer_cleanup(&x->request);
    pd_fd_cleanup(&x->reply);
    free(x);
}

static int begin(git_smart_subtransport_stream **out, git_smart_subtransport *transport,
                 const char *url, git_smart_service_t action)
{
    (void)url;
    exchange *x = pd_alloc(sizeof *x);
    *x = (exchange){{transport, read_reply, write_request, free_exchange},
                    (channel *)transport,
                    action == GIT_SERVICE_UPLOADPACK_LS,
                    .reply = -1};
    *out = &x->base;
    return 0;
}

/* No connection outlasts its request. */
static int close_channel(git_smart_subtransport *transport)
{
    (void)transport;
    return 0;
}

static void free_channel(git_smart_subtransport *transport)
{
    free(((channel *)transport)->url);
    free(transport);
}

static int open_channel(git_smart_subtransport **out, git_transport *owner, void *context)
{
    (void)owner;
    pd_git_route *route = context;
    const char *url = route->url->text;
    channel *c = pd_alloc(sizeof *c);
    *c = (channel){{begin, close_channel, free_channel},
                   route,
                   pd_strndup(url, strlen(url) - (pd_ends_with(url, "/") ? 1 : 0))};
    *out = &c->base;
    return 0;
}

int pd_git_transport_new(git_transport **out, git_remote *owner, void *route)
{
    git_smart_subtransport_definition *definition = &((pd_git_route *)route)->definition;
    *definition = (git_smart_subtransport_definition){open_channel, .rpc = 1, .param = route};
    return git_transport_smart(out, owner, definition);
}
