#include "api/http/daemon/daemon_parts.h"

#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

#include "api/http/daemon/listener.h"
#include "api/http/journal.h"
#include "api/http/parts.h"

#define PEM_MAX_BYTES PD_MIB
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"
/* Well over our limit on a head, so that it is mostly we who refuse one, and as a problem. */
#define CONNECTION_MEMORY_BYTES (4 * PD_HEAD_MAX_BYTES)

enum {
    CLOSING_CONNECTIONS = 1024, /* that were cut, and that libmicrohttpd still counts */
    SECRET_DIGITS = 32,
};

static void notice_connection(void *context, struct MHD_Connection *link, void **state,
                              enum MHD_ConnectionNotificationCode code)
{
    pd_daemon *daemon = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        const pd_mhd *mhd = &daemon->mhd;
        int fd = mhd->get_connection_info(link, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *state = pd_connection_add(
            daemon->connections, fd,
            mhd->get_connection_info(link, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    } else if (*state != NULL) {
        pd_connection_remove(PD_TAKE(*state));
    }
}

/* We decode URLs ourselves: the library would make a separator of %2F, and an end of %00. */
static size_t keep_escapes(void *context, struct MHD_Connection *link, char *text)
{
    (void)context;
    (void)link;
    return strlen(text);
}

static pd_status read_tls(pd_daemon *daemon, pd_error *err)
{
    const pd_config *config = daemon->server.config;
    if (config->tls.cert == NULL) {
        return PD_OK;
    }
    if (daemon->mhd.gnutls_record_send == NULL) {
        return pd_error_set(err, PD_ERR_UNSUPPORTED, "this libmicrohttpd was built without TLS");
    }
    daemon->certificate.max_bytes = daemon->key.max_bytes = PEM_MAX_BYTES;
    if (pd_file_read(AT_FDCWD, config->tls.cert, &daemon->certificate, err) != PD_OK) {
        return pd_error_wrap(err, "tls.cert");
    }
    if (pd_file_read(AT_FDCWD, config->tls.key, &daemon->key, err) != PD_OK) {
        return pd_error_wrap(err, "tls.key");
    }
    return PD_OK;
}

/* Its own timeouts stay off, since they would count a handler's time against the client. */
static pd_status start_library(pd_daemon *daemon, pd_listener *listener, pd_error *err)
{
    const pd_config *config = daemon->server.config;
    bool tls = config->tls.cert != NULL;
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    struct MHD_OptionItem secure[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, daemon->certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, daemon->key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (char[]){TLS_PRIORITIES}},
        {MHD_OPTION_END},
    };
    /* clang-format off */
    daemon->listening = daemon->mhd.start_daemon(
        flags | (tls ? MHD_USE_TLS : 0), 0, NULL, NULL, pd_transfer_step, daemon,
        MHD_OPTION_LISTEN_SOCKET, pd_fd_take(&listener->fd),
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)config->limits.connections + CLOSING_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, notice_connection, daemon,
        MHD_OPTION_NOTIFY_COMPLETED, pd_transfer_end, daemon,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_ARRAY, tls ? secure : &secure[PD_COUNT(secure) - 1],
        MHD_OPTION_END);
    /* clang-format on */
    if (daemon->listening == NULL && tls) {
        pd_error_set(err, PD_ERR_INVALID, "cannot serve TLS with %s and %s", config->tls.cert,
                     config->tls.key);
        return pd_error_hint(err, "both must be PEM, and the key the certificate's own, with no "
                                  "passphrase");
    }
    return daemon->listening != NULL ? PD_OK
                                     : pd_error_set(err, PD_ERR_IO, "libmicrohttpd did not start");
}

/* Connections could else take the descriptors that trials need. */
static void check_descriptors(const pd_server *server)
{
    uint64_t connections = server->config->limits.connections;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < 4 * connections) {
        pd_log_printf(server->log, PD_LOG_WARNING,
                      "%" PRIu64 " connections could use over half of the %" PRIu64
                      " files that may be open; raise that limit, or lower limits.connections",
                      connections, (uint64_t)files.rlim_cur);
    }
}

static void announce(pd_daemon *daemon, const pd_listener *listener)
{
    bool tls = daemon->server.config->tls.cert != NULL;
    if (!tls && !listener->is_loopback) {
        pd_log_printf(daemon->server.log, PD_LOG_WARNING,
                      "%s is not loopback, and plain HTTP shows tokens and secrets to the network; "
                      "set tls.cert and tls.key in the config",
                      listener->address);
    }
    daemon->url = pd_format("%s://%s", tls ? "https" : "http", listener->address);
    pd_journal_write("info", "listening",
                     json_pack("{s:s, s:o, s:s}", "url", daemon->url, "data",
                               pd_json_text(pd_data_path(daemon->server.data)), "version",
                               PD_VERSION));
}

pd_status pd_daemon_start(const pd_config *config, const char *data_path, const char *address,
                          pd_daemon **out, pd_error *err)
{
    PD_AUTO(pd_daemon) *daemon = pd_alloc(sizeof *daemon);
    pd_server *server = &daemon->server;
    PD_TRY(pd_cancel_new(&daemon->draining, err));
    *server = (pd_server){.config = config, .log = pd_journal_log(), .draining = daemon->draining};
    pd_web_page_make(PD_WEB_SERVER, &server->page);
    daemon->rates = pd_rates_new();
    daemon->traffic = pd_traffic_new();
    PD_TRY(pd_api_new(pd_api_fragments, pd_server_routes, &daemon->api, err));
    PD_TRY(pd_mhd_load(&daemon->mhd, err));
    PD_TRY(read_tls(daemon, err));

    PD_AUTO(pd_listener) listener = {.fd = -1};
    PD_TRY(pd_listener_open(&listener, address, "name another address with --listen", err));
    PD_TRY(data_path != NULL ? pd_data_open(data_path, true, &server->data, err)
                             : pd_data_open_private(&server->data, err));
    PD_TRY(pd_data_claim(server->data, err));
    PD_TRY(pd_connections_new(config->limits, server->data, &daemon->connections, err));
    PD_TRY(start_library(daemon, &listener, err));

    /* Last, so that a server that cannot start has taken up no run. */
    PD_TRY(pd_server_open(server, err));
    atomic_store(&daemon->ready, true);
    check_descriptors(server);
    announce(daemon, &listener);
    *out = PD_TAKE(daemon);
    return PD_OK;
}

pd_status pd_daemon_start_viewer(const pd_config *config, const pd_strings *folders, uint16_t port,
                                 pd_daemon **out, char **url, pd_error *err)
{
    PD_AUTO(pd_daemon) *daemon = pd_alloc(sizeof *daemon);
    char secret[SECRET_DIGITS + 1];
    pd_random_hex(secret, sizeof secret);
    daemon->door = pd_format("/%s/", secret);
    daemon->server = (pd_server){.config = config, .folders = folders};
    pd_web_page_make(PD_WEB_VIEW, &daemon->server.page);
    atomic_store(&daemon->ready, true);
    const pd_routes *const routes[] = {&pd_routes_viewer, NULL};
    PD_TRY(pd_api_new(pd_api_viewer_fragment, routes, &daemon->api, err));
    PD_TRY(pd_mhd_load(&daemon->mhd, err));

    PD_AUTO(pd_listener) listener = {.fd = -1};
    PD_AUTO(char) *address = pd_format("127.0.0.1:%u", port);
    PD_TRY(pd_listener_open(&listener, address, "name another --port, or none", err));
    PD_TRY(pd_connections_new(config->limits, NULL, &daemon->connections, err));
    PD_TRY(start_library(daemon, &listener, err));
    *url = pd_format("http://%s%s", listener.address, daemon->door);
    *out = PD_TAKE(daemon);
    return PD_OK;
}

void pd_daemon_drain(pd_daemon *daemon)
{
    int64_t timeout_ms = daemon->server.config->drain_timeout_ms;
    pd_wait wait = pd_wait_within((pd_wait){0}, timeout_ms);
    pd_cancel_fire(daemon->draining);
    pd_journal_write("info", "draining", json_pack("{s:I}", "timeout_ms", (json_int_t)timeout_ms));
    pd_server_drain(&daemon->server, wait);
    pd_connections_drain(daemon->connections, wait);
}

void pd_daemon_free(pd_daemon *daemon)
{
    if (daemon == NULL) {
        return;
    }
    if (daemon->listening != NULL) {
        daemon->mhd.stop_daemon(daemon->listening);
    }
    pd_connections_free(daemon->connections);
    pd_server_close(&daemon->server);
    pd_data_free(daemon->server.data);
    pd_web_page_cleanup(&daemon->server.page);
    free(daemon->door);
    pd_api_free(daemon->api);
    pd_traffic_free(daemon->traffic);
    pd_rates_free(daemon->rates);
    pd_buffer_cleanup(&daemon->certificate);
    pd_buffer_cleanup(&daemon->key);
    pd_cancel_free(daemon->draining);
    free(daemon->url);
    free(daemon);
}
