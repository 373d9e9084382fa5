/* The HTTP client. TLS is tested against a real engine, in tests/e2e/test_docker_engines.py. */
#include <errno.h>
#include <unistd.h>

#include "base/http_curl.h"
#include "tests/support/mock_server.h"

static const pd_http_server on_socket = {.url = "http://localhost", .unix_socket = "sock"};
static const pd_http_request get = {.method = "GET", .path = "/"};

#define RAW(text)                                                                                  \
    ((const mock_route[]){{"", .serve = mock_serve_text, .context = (void *)(text)}, {0}})
#define ANSWER(status, body) ((const mock_route[]){{"", (status), (body)}, {0}})

static void a_request_and_its_reply_keep_their_parts(void **state)
{
    (void)state;
    PD_AUTO(mock_server) *mock = mock_server_start(
        NULL, RAW("HTTP/1.1 100 Continue\r\nEarly: 1\r\n\r\n"
                  "HTTP/1.1 418 Teapot\r\nX-One:  a b \r\nContent-Length: 2\r\n\r\nhi"));
    PD_AUTO(char) *url = pd_format("http://%s/base", mock_server_address(mock));
    pd_http_request request = {.method = "PATCH",
                               .path = "/a/../b?c=%2F",
                               .headers = (const char *const[]){"Content-Type: x/y", NULL},
                               .body = test_span("body")};
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    assert_ok(pd_http_send(&(pd_http_server){.url = url}, &request, &reply, &err));
    assert_int_equal(reply.status, 418);
    assert_string_equal(pd_http_header(&reply, "x-one"), "a b");
    assert_null(pd_http_header(&reply, "X-On"));
    assert_null(pd_http_header(&reply, "Early"));
    assert_string_equal(reply.body.data, "hi");

    const char *heard = mock_server_heard(mock);
    assert_contains(heard, "PATCH /base/a/../b?c=%2F HTTP/1.1\r\n");
    assert_contains(heard, "\r\nContent-Type: x/y\r\n");
    assert_true(pd_ends_with(heard, "\r\n\r\nbody"));
}

static void bodies_stream_both_ways_past_the_replys_ceiling(void **state)
{
    (void)state;
    PD_AUTO(char) *numbers = test_sh_output("seq 300000");
    PD_AUTO(mock_server) *mock = mock_server_start("sock", ANSWER(200, numbers));
    pd_span unsent = test_span(numbers);
    PD_AUTO(pd_buffer) received = {0};
    pd_http_request request = {.method = "POST",
                               .path = "/",
                               .body_stream = pd_span_source(&unsent),
                               .reply_stream = pd_buffer_sink(&received)};
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {.body.max_bytes = 10};
    assert_ok(pd_http_send(&on_socket, &request, &reply, &err));
    assert_string_equal(received.data, numbers);
    assert_string_equal(strstr(mock_server_heard(mock), "\r\n\r\n") + 4, numbers);

    pd_http_reply_cleanup(&reply);
    assert_fails(pd_http_send(&on_socket, &get, &reply, &err), PD_ERR_LIMIT, "limit of 10 bytes");
}

static pd_status refuse_write(void *context, const void *data, size_t length, pd_error *err)
{
    (void)context, (void)data, (void)length;
    return pd_error_set(err, PD_ERR_NO_SPACE, "the sink is full");
}

static void a_streams_own_error_comes_back_and_a_refusal_is_not_streamed(void **state)
{
    (void)state;
    const mock_route routes[] = {{"/good", 200, "data"}, {"/bad", 500, "why"}, {0}};
    PD_AUTO(mock_server) *mock = mock_server_start("sock", routes);
    pd_http_request request = {.method = "GET", .path = "/bad", .reply_stream = {refuse_write}};
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    assert_ok(pd_http_send(&on_socket, &request, &reply, &err));
    assert_string_equal(reply.body.data, "why");

    request.path = "/good";
    assert_fails(pd_http_send(&on_socket, &request, &reply, &err), PD_ERR_NO_SPACE, "sink is full");
    int closed = -1;
    request = (pd_http_request){.method = "PUT", .path = "/", .body_stream = pd_fd_source(&closed)};
    assert_fails(pd_http_send(&on_socket, &request, &reply, &err), PD_ERR_IO, "Bad file");
    assert_int_equal(reply.fault, PD_HTTP_NO_FAULT);
}

static pd_status write_in_brackets(void *buffer, const void *data, size_t length, pd_error *err)
{
    return pd_buffer_printf(buffer, err, "[%.*s]", (int)length, (const char *)data);
}

static void gathered_chunks_are_one_write_even_before_a_cut(void **state)
{
    (void)state;
    const char *cut = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n";
    PD_AUTO(mock_server) *mock = mock_server_start("sock", RAW(cut));
    PD_AUTO(pd_buffer) writes = {0};
    pd_http_request request = {.method = "GET",
                               .path = "/",
                               .reply_stream = {write_in_brackets, &writes},
                               .gathers = true};
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    assert_int_equal(pd_http_send(&on_socket, &request, &reply, &err), PD_ERR_IO);
    assert_string_equal(writes.data, "[ab]");

    request.reply_stream = (pd_sink){refuse_write};
    assert_fails(pd_http_send(&on_socket, &request, &reply, &err), PD_ERR_NO_SPACE, "sink is full");
}

static void a_broken_reply_is_a_fault(void **state)
{
    (void)state;
    const char *replies[] = {"", "SSH-2.0-mock\r\n",
                             "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf",
                             "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"};
    for (size_t i = 0; i < PD_COUNT(replies); i++) {
        PD_AUTO(mock_server) *mock = mock_server_start("sock", RAW(replies[i]));
        pd_error err;
        PD_AUTO(pd_http_reply) reply = {0};
        assert_int_equal(pd_http_send(&on_socket, &get, &reply, &err), PD_ERR_IO);
        assert_int_equal(reply.fault, PD_HTTP_BROKEN);
    }
}

static void a_nul_does_not_cut_a_header_short(void **state)
{
    (void)state;
    static const char line[] = "Content-Length: 1\0 2";
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    assert_ok(pd_http_reply_add_line(&reply, test_span("HTTP/1.1 400 No"), &err));
    assert_fails(pd_http_reply_add_line(&reply, (pd_span){line, sizeof line - 1}, &err), PD_ERR_IO,
                 "not HTTP");
    assert_int_equal(reply.fault, PD_HTTP_BROKEN);
}

static void endless_headers_are_refused(void **state)
{
    (void)state;
    PD_AUTO(char) *head = test_sh_output("echo HTTP/1.1 101 OK; yes 'Name: value' | head -9000");
    PD_AUTO(mock_server) *mock = mock_server_start("sock", RAW(head));
    pd_error err;
    pd_http_tunnel *tunnel = NULL;
    PD_AUTO(pd_http_reply) reply = {0};
    assert_fails(pd_http_upgrade(&on_socket, &get, &reply, &tunnel, &err), PD_ERR_LIMIT, "65536");
    pd_http_reply_cleanup(&reply);
    assert_fails(pd_http_send(&on_socket, &get, &reply, &err), PD_ERR_LIMIT, "65536");
}

static void a_failed_connection_says_why(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    assert_fails(pd_http_send(&on_socket, &get, &reply, &err), PD_ERR_IO, "no such file");
    assert_int_equal(reply.fault, PD_HTTP_NO_CONNECTION);
    assert_int_equal(err.os_error, ENOENT);
    mock_server_stop(mock_server_start("sock", ANSWER(200, "")));
    assert_fails(pd_http_send(&on_socket, &get, &reply, &err), PD_ERR_IO, "connection refused");
}

static void text_cannot_become_a_header_or_another_address(void **state)
{
    (void)state;
    PD_AUTO(mock_server) *mock = mock_server_start("sock", ANSWER(200, ""));
    const pd_http_request bad[] = {
        {"GET", "/", (const char *const[]){"Token: secret\r\nOther: 1", NULL}},
        {"GET", "/a b"},
        {"GET", ".example/"},
        {"GET /", "/"},
    };
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    for (size_t i = 0; i < PD_COUNT(bad); i++) {
        assert_int_equal(pd_http_send(&on_socket, &bad[i], &reply, &err), PD_ERR_INVALID);
        assert_null(strstr(err.message, "secret"));
    }
    assert_fails(pd_http_send(&(pd_http_server){.url = "file://"}, &get, &reply, &err),
                 PD_ERR_INVALID, "not a valid HTTP address");
    assert_string_equal(mock_server_heard(mock), "");
    PD_AUTO(char) *escaped = pd_http_escape("a-Z_0.~ /&=#%\xff");
    assert_string_equal(escaped, "a-Z_0.~%20%2F%26%3D%23%25%FF");
}

static void a_silent_server_ends_with_the_wait(void **state)
{
    (void)state;
    for (int upgrade = 0; upgrade < 2; upgrade++) {
        pd_error err;
        PD_AUTO(pd_cancel) *cancel = NULL;
        assert_ok(pd_cancel_new(&cancel, &err));
        const mock_route routes[] = {{"", .serve = mock_serve_silence, .context = cancel}, {0}};
        PD_AUTO(mock_server) *mock = mock_server_start("sock", routes);
        const pd_wait waits[] = {{.cancel = cancel}, pd_wait_within((pd_wait){0}, 200)};
        for (size_t i = 0; i < PD_COUNT(waits); i++) {
            pd_http_request request = {.method = "GET", .path = "/", .wait = waits[i]};
            PD_AUTO(pd_http_reply) reply = {0};
            pd_http_tunnel *tunnel = NULL;
            assert_int_equal(upgrade == 1
                                 ? pd_http_upgrade(&on_socket, &request, &reply, &tunnel, &err)
                                 : pd_http_send(&on_socket, &request, &reply, &err),
                             i == 0 ? PD_ERR_CANCELLED : PD_ERR_TIMEOUT);
        }
    }
}

static void cancel_then_answer(int fd, void *cancel)
{
    pd_cancel_fire(cancel);
    usleep(100000);
    mock_send(fd, "HTTP/1.1 201 Made\r\nContent-Length: 0\r\n\r\n");
}

static void grace_lets_a_cancelled_request_finish_but_not_begin(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_cancel) *cancel = NULL;
    assert_ok(pd_cancel_new(&cancel, &err));
    const mock_route routes[] = {{"", .serve = cancel_then_answer, .context = cancel}, {0}};
    PD_AUTO(mock_server) *mock = mock_server_start("sock", routes);
    pd_http_request request = {.method = "POST", .path = "/", .wait = {cancel}, .grace_ms = 60000};
    PD_AUTO(pd_http_reply) reply = {0};
    assert_ok(pd_http_send(&on_socket, &request, &reply, &err));
    assert_int_equal(reply.status, 201);
    assert_fails(pd_http_send(&on_socket, &request, &reply, &err), PD_ERR_CANCELLED, "cancelled");
}

static int status_from(pd_http_server server)
{
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    assert_ok(pd_http_send(&server, &get, &reply, &err));
    return reply.status;
}

static void a_proxy_gets_all_but_sockets_and_loopback(void **state)
{
    (void)state;
    PD_AUTO(mock_server) *proxy = mock_server_start(NULL, ANSWER(203, ""));
    PD_AUTO(mock_server) *tcp = mock_server_start(NULL, ANSWER(200, ""));
    PD_AUTO(mock_server) *local = mock_server_start("sock", ANSWER(200, ""));
    setenv("http_proxy", mock_server_address(proxy), 1);
    unsetenv("no_proxy");
    unsetenv("NO_PROXY");
    PD_AUTO(char) *by_number = pd_format("http://%s", mock_server_address(tcp));
    PD_AUTO(char) *by_name = pd_format("http://localhost%s", strrchr(by_number, ':'));
    assert_int_equal(status_from((pd_http_server){.url = by_number}), 200);
    assert_int_equal(status_from((pd_http_server){.url = by_name}), 200);
    assert_int_equal(status_from((pd_http_server){"http://a.invalid", "sock"}), 200);
    assert_int_equal(status_from((pd_http_server){.url = "http://a.invalid"}), 203);
    unsetenv("http_proxy");
}

static void upgrade_and_echo(int fd, void *context)
{
    (void)context;
    mock_send(fd, "HTTP/1.1 101 Up\r\nUpgrade: echo\r\n\r\nearly\r\n\r\n");
    pd_error err;
    (void)pd_stream_copy(pd_fd_source(&fd), pd_fd_sink(&fd), &err);
    mock_send(fd, " bye");
}

static void a_tunnel_keeps_what_came_with_the_head_and_half_closes(void **state)
{
    (void)state;
    const mock_route routes[] = {{"/up", .serve = upgrade_and_echo}, {"", 409, "busy"}, {0}};
    PD_AUTO(mock_server) *mock = mock_server_start("sock", routes);
    pd_http_request request = {"POST", "/no", (const char *const[]){"Upgrade: echo", NULL}};
    pd_error err;
    PD_AUTO(pd_http_reply) reply = {0};
    PD_AUTO(pd_http_tunnel) *tunnel = NULL;
    assert_ok(pd_http_upgrade(&on_socket, &request, &reply, &tunnel, &err));
    assert_null(tunnel);
    assert_int_equal(reply.status, 409);
    assert_string_equal(reply.body.data, "busy");

    pd_http_reply_cleanup(&reply);
    request.path = "/up?a=1";
    assert_ok(pd_http_upgrade(&on_socket, &request, &reply, &tunnel, &err));
    assert_string_equal(pd_http_header(&reply, "upgrade"), "echo");
    assert_contains(mock_server_heard(mock),
                    "POST /up?a=1 HTTP/1.1\r\nHost: localhost\r\nUpgrade: echo\r\n");
    assert_int_equal(fcntl(pd_http_tunnel_fd(tunnel), F_GETFD), FD_CLOEXEC);
    size_t length = 0;
    assert_ok(pd_http_tunnel_write(tunnel, "ping", 4, &length, &err));
    pd_http_tunnel_finish(tunnel);
    PD_AUTO(pd_buffer) received = {0};
    for (bool ended = false; !ended;) {
        char chunk[3];
        assert_ok(pd_http_tunnel_read(tunnel, chunk, sizeof chunk, &length, &ended, &err));
        assert_ok(pd_buffer_add(&received, chunk, length, &err));
    }
    assert_string_equal(received.data, "early\r\n\r\nping bye");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_request_and_its_reply_keep_their_parts),
        test_in_folder(bodies_stream_both_ways_past_the_replys_ceiling),
        test_in_folder(a_streams_own_error_comes_back_and_a_refusal_is_not_streamed),
        test_in_folder(gathered_chunks_are_one_write_even_before_a_cut),
        test_in_folder(a_broken_reply_is_a_fault),
        cmocka_unit_test(a_nul_does_not_cut_a_header_short),
        test_in_folder(endless_headers_are_refused),
        test_in_folder(a_failed_connection_says_why),
        test_in_folder(text_cannot_become_a_header_or_another_address),
        test_in_folder(a_silent_server_ends_with_the_wait),
        test_in_folder(grace_lets_a_cancelled_request_finish_but_not_begin),
        test_in_folder(a_proxy_gets_all_but_sockets_and_loopback),
        test_in_folder(a_tunnel_keeps_what_came_with_the_head_and_half_closes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
