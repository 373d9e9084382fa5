/* What a TLS server on loopback sees of our credentials. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/process.h"
#include "sandbox/backends/kubernetes/access.h"
#include "tests/support/testing.h"

#define SERVER "server: 'https://127.0.0.1:$PORT'"
#define TRUSTED SERVER ", certificate-authority: ca.pem"
#define PLUGIN "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./plugin}"

typedef struct world {
    void *folder;
    pid_t server;
    pd_fd line; /* the server ends when this closes */
} world;

static const char make_certificates[] =
    "make() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 \\\n"
    "  -nodes -keyout $name.key -out $name.pem -subj /CN=$name \"$@\" 2>&1; }\n"
    "by='-CA ca.pem -CAkey ca.key'\n"
    "make ca; make stranger; make first $by; make second $by\n"
    "make server $by -addext subjectAltName=IP:127.0.0.1,DNS:api.localhost\n";

static int start(void **state)
{
    pd_error err;
    world *w = *state = pd_alloc(sizeof *w);
    assert_int_equal(test_enter_folder(&w->folder), 0);
    test_sh(make_certificates);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    const char *argv[] = {"python3", PD_SOURCE_DIR "/tests/support/tls_server.py", NULL};
    assert_ok(pd_spawn(&(pd_spawn_options){argv, NULL, (int[]){ends[1], ends[1], -1}, 3},
                       &w->server, &err));
    close(ends[1]);
    w->line = ends[0];
    static const char *const names[] = {"PORT", "PROXY"};
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        char port[8] = {0};
        char byte = 0;
        for (size_t at = 0; at < 7 && read(w->line, &byte, 1) == 1 && byte > ' '; at++) {
            port[at] = byte;
        }
        assert_true(port[0] != '\0');
        assert_int_equal(setenv(names[i], port, 1), 0);
    }
    return 0;
}

static int stop(void **state)
{
    PD_AUTO(void) *memory = *state;
    world *w = memory;
    pd_fd_cleanup(&w->line);
    (void)pd_reap(w->server, pd_wait_within((pd_wait){0}, 30000));
    return test_leave_folder(&w->folder);
}

/* The shell expands both. */
static pd_kube_access *open_access(const char *cluster, const char *user)
{
    PD_AUTO(char) *script = pd_format("rm -f revoked; cat > config <<END\ncurrent-context: c\n"
                                      "clusters: [{name: k, cluster: {%s}}]\n"
                                      "users: [{name: u, user: {%s}}]\n"
                                      "contexts: [{name: c, context: {cluster: k, user: u}}]\nEND",
                                      cluster, user);
    test_sh(script);
    pd_error err;
    pd_kube_access *access = NULL;
    assert_int_equal(setenv("KUBECONFIG", "config", 1), 0);
    assert_ok(pd_kube_access_open(NULL, (pd_log){0}, &access, &err));
    return access;
}

static pd_status post(pd_kube_access *access, const char *path, pd_http_reply *reply, pd_error *err)
{
    pd_http_request request = {.method = "POST",
                               .path = path,
                               .headers = (const char *const[]){"Accept: text/plain", NULL},
                               .body = test_span("hello"),
                               .wait = pd_wait_within((pd_wait){0}, 60000)};
    pd_http_reply_cleanup(reply);
    return pd_kube_access_send(access, &request, reply, err);
}

/* What the server tells of a request that it accepts. The caller frees it. */
static char *told(pd_kube_access *access, const char *path)
{
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    assert_ok(post(access, path, &reply, &err));
    assert_int_equal(reply.status, 200);
    assert_contains(reply.body.data, "body: hello\n");
    return pd_buffer_take(&reply.body);
}

#define assert_told(access, words)                                                                 \
    do {                                                                                           \
        PD_AUTO(char) *told_ = told((access), "/");                                                \
        assert_contains(told_, (words));                                                           \
    } while (0)

static pd_http_tunnel *upgrade(pd_kube_access *access)
{
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    pd_http_request request = {.method = "GET",
                               .path = "/exec?x=1",
                               .headers = (const char *const[]){"Upgrade: websocket", NULL},
                               .wait = pd_wait_within((pd_wait){0}, 60000)};
    pd_http_tunnel *tunnel = NULL;
    assert_ok(pd_kube_access_upgrade(access, &request, &reply, &tunnel, &err));
    assert_int_equal(reply.status, 101);
    return tunnel;
}

static char *told_through(pd_http_tunnel *tunnel)
{
    pd_error err;
    PD_AUTO(pd_buffer) text = {0};
    while (strstr(pd_buffer_text(&text), "\nconnection: ") == NULL) {
        char chunk[4096];
        size_t length = 0;
        bool ended = false;
        assert_ok(pd_http_tunnel_read(tunnel, chunk, sizeof chunk, &length, &ended, &err));
        assert_false(ended);
        assert_ok(length > 0 ? pd_buffer_add(&text, chunk, length, &err)
                             : pd_poll(&(struct pollfd){pd_http_tunnel_fd(tunnel), POLLIN}, 1,
                                       pd_wait_within((pd_wait){0}, 60000), &err));
    }
    return pd_buffer_take(&text);
}

static void each_kind_of_credential_reaches_the_server(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {TRUSTED, "token: abc", "Accept: text/plain\nAuthorization: Bearer abc\n"},
        {TRUSTED, "username: me, password: 'p w'", "Authorization: Basic bWU6cCB3\n"},
        {TRUSTED, "client-certificate: first.pem, client-key: first.key", "certificate: first\n"},
        {SERVER ", certificate-authority-data: '$(cat stranger.pem ca.pem | base64)'",
         "client-certificate-data: $(base64 -w0 second.pem), "
         "client-key-data: $(openssl ec -in second.key 2>/dev/null | base64 -w0)",
         "certificate: second\n"},
        {TRUSTED, "token: t, as: a, as-uid: 7, as-groups: [g, h], as-user-extra: {x.io/y: [z]}",
         "Impersonate-Uid: 7\nImpersonate-Group: g\nImpersonate-Group: h\n"
         "Impersonate-Extra-x.io%2Fy: z\nImpersonate-User: a\n"},
        {"server: 'https://127.0.0.1:$PORT/pre/', insecure-skip-tls-verify: true", "", " /pre/"},
        {"server: 'https://localhost:$PORT', certificate-authority: ca.pem, "
         "tls-server-name: api.localhost",
         "", "Host: localhost:"},
        {TRUSTED ", tls-server-name: api.localhost", "", "asked for: api.localhost\n"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(pd_kube_access) *access = open_access(cases[i][0], cases[i][1]);
        assert_told(access, cases[i][2]);
        PD_AUTO(pd_http_tunnel) *tunnel = upgrade(access);
        pd_kube_access_free(PD_TAKE(access));
        PD_AUTO(char) *text = told_through(tunnel);
        assert_contains(text, cases[i][2] + (i == 0 ? strlen("Accept: text/plain\n") : 0));
    }
}

static void a_fault_of_the_configuration_is_a_refusal(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {SERVER, "token: SECRET", "set `certificate-authority`"},
        {SERVER ", certificate-authority: stranger.pem", "", "set `certificate-authority`"},
        {"server: 'https://localhost:$PORT', certificate-authority: ca.pem", "", "tls-server-name"},
        {TRUSTED ", tls-server-name: localhost", "", "tls-server-name"},
        {TRUSTED, "client-certificate: stranger.pem, client-key: stranger.key",
         "get a client certificate"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        PD_AUTO(pd_kube_access) *access = open_access(cases[i][0], cases[i][1]);
        PD_AUTO(pd_http_reply) reply = {0};
        assert_fails(post(access, "/", &reply, &err), PD_ERR_DENIED, cases[i][2]);
        assert_contains(err.message, pd_kube_access_url(access));
        assert_contains(err.message, "context \"c\" of /");
        assert_null(strstr(err.message, "SECRET"));
    }
}

static void a_server_that_is_down_may_come_back(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_fd) bound = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    assert_int_equal(bind(bound, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(bound, (struct sockaddr *)&address, &size), 0);
    PD_AUTO(char) *cluster = pd_format("server: 'https://127.0.0.1:%d'", ntohs(address.sin_port));
    PD_AUTO(pd_kube_access) *access = open_access(cluster, "");
    PD_AUTO(pd_http_reply) reply = {0};
    assert_fails(post(access, "/", &reply, &err), PD_ERR_ENGINE, "connection refused");

    /* It goes down in the middle of the handshake. */
    assert_int_equal(listen(bound, 1), 0);
    pid_t closer = 0;
    const char *argv[] = {"python3", "-c", "import socket; socket.socket(fileno=0).accept()", NULL};
    assert_ok(pd_spawn(&(pd_spawn_options){argv, NULL, (int[]){bound, -1, -1}, 3}, &closer, &err));
    assert_fails(post(access, "/", &reply, &err), PD_ERR_ENGINE, "cluster is running");
    assert_int_equal(pd_reap(closer, (pd_wait){0}), 0);
}

static void connections_are_kept_probed_and_made_again(void **state)
{
    (void)state;
    PD_AUTO(pd_kube_access) *access = open_access(TRUSTED, "token: t");
    PD_AUTO(pd_kube_access) *other = open_access(TRUSTED, "token: t");
    PD_AUTO(char) *first = told(access, "/");
    const char *connection = strstr(first, "\nconnection: ");
    assert_told(access, connection);

    /* Closed while it was idle, and then under the next request. */
    free(told(other, "/restart"));
    PD_AUTO(char) *second = told(access, "/");
    assert_null(strstr(second, connection));
    PD_AUTO(char) *third = told(access, "/reset");
    assert_null(strstr(third, strstr(second, "\nconnection: ")));

    PD_AUTO(pd_http_tunnel) *tunnel = upgrade(access);
    int fd = pd_http_tunnel_fd(tunnel);
    int value = 0;
    socklen_t size = sizeof value;
    assert_int_equal(getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &value, &size), 0);
    assert_int_equal(value, 1);
    assert_int_equal(getsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &value, &size), 0);
    assert_in_range(value, 1, 30);
}

static void a_proxy_is_told_the_true_host(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"http://me:word@127.0.0.1:$PROXY",
         "test $(grep -c \"^CONNECT localhost:$PORT \" proxied) = 2; grep -q bWU6d29yZA proxied"},
        {"socks5://127.0.0.1:$PROXY", "test $(grep -c '^SOCKS localhost$' proxied) = 2"},
    };
    assert_int_equal(setenv("no_proxy", "*", 1), 0);
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *cluster =
            pd_format("server: 'https://localhost:$PORT', certificate-authority: ca.pem, "
                      "tls-server-name: api.localhost, proxy-url: '%s'",
                      cases[i][0]);
        PD_AUTO(pd_kube_access) *access = open_access(cluster, "token: SECRET");
        assert_told(access, "Bearer SECRET");
        pd_http_tunnel_free(upgrade(access));
        test_sh(cases[i][1]);
        assert_sh_prints("grep -c SECRET proxied || true", "0\n");
    }
}

static void files_are_read_again_as_they_rotate(void **state)
{
    (void)state;
    test_sh("echo one > token; cp first.pem me.pem; cp first.key me.key");
    PD_AUTO(pd_kube_access) *access = open_access(
        TRUSTED, "token: old, tokenFile: token, client-certificate: me.pem, client-key: me.key");
    assert_told(access, "Bearer one\n");
    test_sh("echo two > token");
    assert_told(access, "Bearer two\n");
    test_sh("cp second.pem me.pem");
    assert_told(access, "certificate: first\n");
    test_sh("cp second.key me.key");
    assert_told(access, "certificate: second\n");

    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    test_sh("echo two > revoked");
    assert_ok(post(access, "/", &reply, &err));
    assert_int_equal(reply.status, 401);
}

/* Its Nth run prints the Nth line of `statuses`. */
static void make_plugin(const char *statuses)
{
    test_sh("rm -f runs; cat > plugin <<'END'\n#!/bin/sh\necho >> runs\n"
            "printf '{\"apiVersion\": \"client.authentication.k8s.io/v1\", "
            "\"kind\": \"ExecCredential\", \"status\": {%s}}' "
            "\"$(sed -n $(wc -l < runs)p statuses)\"\nEND\nchmod +x plugin");
    PD_AUTO(char) *script = pd_format(
        "pem() { awk '{printf \"%%s\\\\n\", $0}' $1; }\n"
        "pair() { printf '\"clientCertificateData\": \"%%s\", \"clientKeyData\": \"%%s\"\\n' "
        "\"$(pem $1.pem)\" \"$(pem $1.key)\"; }\n"
        "token() { printf '\"token\": \"%%s\"\\n' \"$@\"; }\n{ %s; } > statuses",
        statuses);
    test_sh(script);
}

static void a_401_runs_the_plugin_and_asks_once_more(void **state)
{
    (void)state;
    make_plugin("token one two three four five");
    PD_AUTO(pd_kube_access) *access = open_access(TRUSTED, PLUGIN);
    test_sh("test ! -e runs");
    assert_told(access, "Bearer one\n");
    assert_told(access, "Bearer one\n");
    test_sh("echo one > revoked");
    assert_told(access, "Bearer two\n");
    test_sh("echo two > revoked");
    PD_AUTO(pd_http_tunnel) *tunnel = upgrade(access);
    PD_AUTO(char) *text = told_through(tunnel);
    assert_contains(text, "Bearer three\n");

    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    test_sh("echo three four > revoked");
    assert_ok(post(access, "/", &reply, &err));
    assert_int_equal(reply.status, 401);
    assert_contains(reply.body.data, "Bearer four\n");
    assert_sh_prints("wc -l < runs", "4\n");
}

static void a_new_certificate_gets_new_connections(void **state)
{
    (void)state;
    make_plugin("pair stranger; pair first; pair second");
    PD_AUTO(pd_kube_access) *access = open_access(TRUSTED, PLUGIN);
    assert_told(access, "certificate: first\n");
    test_sh("echo first > revoked");
    assert_told(access, "certificate: second\n");
    test_sh("rm revoked");
    assert_told(access, "certificate: second\n");
    assert_sh_prints("wc -l < runs", "3\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_credential_reaches_the_server),
        cmocka_unit_test(a_fault_of_the_configuration_is_a_refusal),
        cmocka_unit_test(a_server_that_is_down_may_come_back),
        cmocka_unit_test(connections_are_kept_probed_and_made_again),
        cmocka_unit_test(a_proxy_is_told_the_true_host),
        cmocka_unit_test(files_are_read_again_as_they_rotate),
        cmocka_unit_test(a_401_runs_the_plugin_and_asks_once_more),
        cmocka_unit_test(a_new_certificate_gets_new_connections),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
