/* HTTP that comes out of a sandbox, the replies that the proxy passes back, and TLS greetings. */
#include <errno.h>

#include "runner/network/gate.h"
#include "runner/network/hello.h"
#include "tests/fuzz/fuzz.h"

static bool has_control(const char *text)
{
    while ((unsigned char)*text >= ' ' && *text != '\x7f') {
        text++;
    }
    return *text != '\0';
}

static void read_requests(pd_span input, pd_buffer *notes)
{
    PD_AUTO(fuzz_socket) socket = fuzz_socket_of(input);
    PD_AUTO(pd_inbound) client = {.socket = socket.near};
    pd_error err = {0};
    bool found = false;
    for (int i = 0; i < 32 && pd_inbound_next(&client, &found, &err) == PD_OK && found; i++) {
        CHECK(!has_control(client.method) && !has_control(client.target));
        fuzz_note(notes, "%s %s %d\n", client.method, client.target, client.keep_alive);
        for (size_t j = 0; j < client.headers.count; j++) {
            CHECK(!has_control(client.headers.items[j]));
            fuzz_note(notes, "%s\n", client.headers.items[j]);
        }
        size_t before = notes->length;
        if (pd_inbound_body(&client, pd_buffer_sink(notes), &err) != PD_OK) {
            CHECK(!client.keep_alive);
            break;
        }
        CHECK(client.chunked || notes->length - before == client.body_bytes);
    }
    fuzz_note(notes, "%d %s", err.status, err.message);
}

/* What a client sends to the proxy or the gateway. */
static void requests(pd_span input)
{
    fuzz_check_any_split(read_requests, input);
}

static void read_replies(pd_span input, pd_buffer *notes)
{
    PD_AUTO(fuzz_socket) socket = fuzz_socket_of(input);
    PD_AUTO(pd_outbound) server = {.stream.socket = pd_fd_take(&socket.near)};
    pd_error err = {0};
    while (pd_outbound_next(&server, "GET", &err) == PD_OK) {
        CHECK(server.status >= 100 && server.status <= 999);
        fuzz_note(notes, "%d %s\n", server.status, server.reason);
        for (size_t i = 0; i < server.stream.headers.count; i++) {
            CHECK(strpbrk(server.stream.headers.items[i], "\r\n") == NULL);
            fuzz_note(notes, "%s\n", server.stream.headers.items[i]);
        }
        if (pd_outbound_body(&server, pd_buffer_sink(notes), &err) != PD_OK) {
            break;
        }
    }
    fuzz_note(notes, "%d %s", err.status, err.message);
}

/* What a server sends to the proxy. */
static void replies(pd_span input)
{
    fuzz_check_any_split(read_replies, input);
}

/* More bytes never change a verdict. */
static void greeting(pd_span input)
{
    pd_destination site = {0};
    pd_hello whole = pd_hello_read(input, &site);
    for (size_t length = 0; length < input.length; length += 1 + length / 4) {
        pd_destination earlier = {0};
        pd_hello part = pd_hello_read((pd_span){input.data, length}, &earlier);
        CHECK(part == PD_HELLO_PARTIAL || part == whole);
        CHECK(part != PD_HELLO_NAMED || strcmp(earlier.name, site.name) == 0);
    }
}

/* The two functions below stand in for resolve.c, which is so left out of the program. The proxy
 * then looks up no name, and its every connection is a socket pair. */
static struct {
    pd_span script; /* what each server says */
    fuzz_socket sockets[3];
    size_t count;
} servers;

static bool is_listed(const pd_destination *to)
{
    return strcmp(to->name, "a.example") == 0 || pd_ends_with(to->name, ".b.example");
}

pd_status pd_resolve(pd_resolver *resolver, const pd_destination *to, int64_t patience_ms,
                     pd_wait wait, pd_addresses *out, pd_error *err)
{
    (void)resolver, (void)patience_ms, (void)wait, (void)err;
    CHECK(is_listed(to) || to->name[0] == '\0');
    pd_address named = pd_address_from_ipv4((uint8_t[]){192, 0, 2, to->name[0] == 'x' ? 2 : 1});
    *out = (pd_addresses){{to->name[0] != '\0' ? named : to->address}, 1};
    return PD_OK;
}

pd_status pd_connect(const pd_addresses *addresses, uint16_t port, pd_wait wait, int *out,
                     pd_error *err)
{
    (void)wait;
    pd_address listed = pd_address_from_ipv4((uint8_t[]){192, 0, 2, 1});
    CHECK(addresses->count == 1 && memcmp(addresses->items, &listed, sizeof listed) == 0);
    CHECK(port == 80 || port == 443);
    if (servers.count == PD_COUNT(servers.sockets)) {
        return pd_error_os(err, ECONNREFUSED, "connect");
    }
    fuzz_socket *socket = &servers.sockets[servers.count++];
    *socket = fuzz_socket_of(servers.script);
    *out = pd_fd_take(&socket->near);
    return PD_OK;
}

/* It is one request, with none of the proxy's headers, and a strict reader agrees on where it ends.
 */
static void check_forwarded(int socket)
{
    PD_AUTO(pd_inbound) request = {.socket = socket};
    pd_error err;
    bool found = false;
    CHECK_OK(pd_inbound_next(&request, &found, &err));
    pd_destination site;
    CHECK(found && request.target[0] == '/' && pd_inbound_header(&request, "Host") != NULL);
    CHECK_OK(pd_destination_parse(pd_inbound_header(&request, "Host"), &site, &err));
    CHECK(pd_inbound_header(&request, "Proxy-Authorization") == NULL);
    pd_status status = pd_inbound_body(&request, (pd_sink){0}, &err);
    CHECK(status == PD_OK ? request.unread.length == 0 : status == PD_ERR_IO);
}

/* What a client sends, and in a second section what every server answers. Both are cut short, so
 * that all that the proxy writes fits in its sockets. */
static void proxy(pd_span input)
{
    pd_span asked = fuzz_take_until(&input, FUZZ_SECTION);
    asked.length = PD_MIN(asked.length, 512);
    servers.script = (pd_span){input.data, PD_MIN(input.length, 256)};
    servers.count = 0;

    PD_AUTO(pd_strings) hosts = {0};
    pd_strings_add_all(&hosts, (const char *[]){"a.example", "*.b.example", "192.0.2.1", NULL});
    PD_AUTO(pd_policy) policy = pd_policy_of(&(pd_task_reach){PD_TASK_NETWORK_LISTED, hosts});
    PD_AUTO(pd_denials) *denials = pd_denials_new(&(pd_strings){0});
    PD_AUTO(fuzz_socket) client = fuzz_socket_of(asked);
    pd_parents none = {0};
    pd_gate_serve(&(pd_gate){"agent", policy, &none, NULL, denials}, client.near, (pd_wait){0});

    bool may_tunnel = memmem(asked.data, asked.length, "CONNECT", strlen("CONNECT")) != NULL;
    for (size_t i = 0; i < servers.count; i++) {
        PD_AUTO(pd_buffer) sent = {0};
        fuzz_drain(servers.sockets[i].far, &sent);
        fuzz_socket_cleanup(&servers.sockets[i]);
        PD_AUTO(fuzz_socket) again = fuzz_socket_of(fuzz_bytes(&sent));
        if (!may_tunnel) {
            check_forwarded(again.near);
        }
    }
    PD_AUTO(json_t) *record = pd_denials_to_json(denials);
    PD_AUTO(char) *line = record != NULL ? pd_denials_describe(record, "agent") : pd_strdup("");
    CHECK(!has_control(line));
}

const fuzz_part fuzz_http[] = {{'q', requests}, {'r', replies}, {'t', greeting}, {'p', proxy}, {0}};
