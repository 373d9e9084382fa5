/* The proxy's decisions. Nothing here has a socket. */
#include "tests/support/testing.h"

#include "base/parent_proxy.h"
#include "runner/model/gateway.h"
#include "runner/network/hello.h"
#include "runner/network/policy.h"

static pd_destination destination(const char *text)
{
    pd_error err;
    pd_destination to;
    assert_ok(pd_destination_parse(text, &to, &err));
    return to;
}

/* "open", "none", or entries with spaces between. */
static pd_policy policy_of(const char *text)
{
    if (strcmp(text, "open") == 0 || strcmp(text, "none") == 0) {
        return (pd_policy){text[0] == 'o' ? PD_TASK_NETWORK_OPEN : PD_TASK_NETWORK_NONE};
    }
    PD_AUTO(pd_strings) hosts = {0};
    PD_AUTO(char) *copy = pd_strdup(text);
    for (char *rest = copy, *entry = NULL; (entry = strsep(&rest, " ")) != NULL;) {
        pd_strings_add(&hosts, entry);
    }
    pd_policy policy = pd_policy_of(&(pd_task_reach){PD_TASK_NETWORK_LISTED, hosts});
    assert_int_equal(policy.count, hosts.count);
    return policy;
}

typedef struct decision {
    const char *list;
    const char *to;
    bool allowed;
    const char *other; /* the address, or the site */
} decision;

static void check(const decision *d, bool got)
{
    if (got != d->allowed) {
        fail_msg("[%s] %s %s %s", d->list, got ? "allows" : "denies", d->to,
                 d->other != NULL ? d->other : "");
    }
}

static void names_and_ports(void **state)
{
    (void)state;
    static const decision cases[] = {
        {"a.example", "a.example:80", true},
        {"a.example", "A.Example.:443", true},
        {"a.example", "a.example:22", false},
        {"a.example", "www.a.example:443", false},
        {"a.example", "a.example.b.example:443", false},
        {"a.example:22", "a.example:22", true},
        {"a.example:22", "a.example:443", false},
        {"a.example:22 b.example", "b.example:22", false},
        {"*.a.example", "x.a.example:443", true},
        {"*.a.example", "x.y.a.example:443", true},
        {"*.a.example", "a.example:443", false},
        {"*.a.example", "xa.example:443", false},
        {"a.example", "[::]:443", false},
        {"[::]/0", "a.example:443", false},
        {"[::]/0", "11.0.0.1:443", false},
        {"10.0.0.0/9:81", "10.127.255.255:81", true},
        {"10.0.0.0/9:81", "10.128.0.0:81", false},
        {"127.0.0.1:81", "[::ffff:127.0.0.1]:81", true},
        {"127.0.0.1:81", "localhost:81", false},
        {"open", "a.example:22", true},
        {"none", "a.example:443", false},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(pd_policy) policy = policy_of(cases[i].list);
        pd_destination to = destination(cases[i].to);
        check(&cases[i], pd_policy_lists(&policy, &to));
    }
}

static void classes_of_address(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"public", "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 "
                   "128.0.0.0 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 "
                   "192.167.255.255 192.169.0.0 198.20.0.0 223.255.255.255 [2001:200::] [2600::1] "
                   "[::ffff:11.0.0.1] [64:ff9b::11.0.0.1]"},
        {"loopback", "127.0.0.1 127.255.255.255 [::1] [::ffff:127.0.0.1] [64:ff9b::127.0.0.1]"},
        {"private", "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0 "
                    "100.127.255.255 168.63.129.16 [fc00::] [fdff::1] [::ffff:10.0.0.1] "
                    "[64:ff9b::192.168.0.1]"},
        {"link-local", "169.254.169.254 [fe80::1] [febf::1] [64:ff9b::a9fe:a9fe]"},
        {"unspecified", "0.0.0.0 0.255.0.1 [::] [::ffff:0.0.0.0]"},
        {"multicast", "224.0.0.1 239.255.255.255 [ff02::1]"},
        {"reserved", "255.255.255.255 192.0.0.192 198.19.0.1 203.0.113.1 [::127.0.0.1] [fec0::1] "
                     "[::ffff:0:10.0.0.1] [64:ff9b:1::a00:1] [2002:7f00:1::] [2001::1] "
                     "[2001:db8::1] [100::1] [4000::]"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *copy = pd_strdup(cases[i][1]);
        for (char *rest = copy, *text = NULL; (text = strsep(&rest, " ")) != NULL;) {
            pd_destination to = destination(text);
            const char *class = pd_address_class(&to.address);
            if (strcmp(class != NULL ? class : "public", cases[i][0]) != 0) {
                fail_msg("%s is not taken for %s", text, cases[i][0]);
            }
        }
    }
}

static void an_address_is_public_or_listed_as_such(void **state)
{
    (void)state;
    static const decision cases[] = {
        {"a.example", "a.example:443", true, "11.0.0.1"},
        {"a.example", "a.example:443", false, "10.0.0.1"},
        {"a.example", "a.example:443", false, "[::]"},
        {"a.example 10.0.0.1", "a.example:443", true, "10.0.0.1"},
        {"a.example 10.0.0.1", "a.example:443", false, "10.0.0.2"},
        {"a.example 10.0.0.1", "a.example:443", false, "[64:ff9b::10.0.0.1]"},
        {"a.example [64:ff9b::10.0.0.1]", "a.example:443", true, "[64:ff9b::10.0.0.1]"},
        {"a.example 10.0.0.0/8", "a.example:443", true, "10.9.9.9"},
        {"a.example [fd00::]/8", "a.example:443", true, "[fd12::1]"},
        {"a.example 127.0.0.1:5000", "a.example:443", false, "127.0.0.1"},
        {"a.example localhost", "a.example:443", false, "127.0.0.1"},
        {"a.example 0.0.0.0/0", "a.example:443", false, "10.0.0.1"},
        {"a.example [::]/0", "a.example:443", false, "[::1]"},
        {"a.example [::]/0", "a.example:443", false, "[fec0::1]"},
        {"128.0.0.0/1", "169.254.169.254:80", false, "169.254.169.254"},
        {"169.254.169.254", "169.254.169.254:80", true, "169.254.169.254"},
        {"localhost:81", "localhost:81", true, "[::1]"},
        {"localhost:81", "localhost:81", false, "10.0.0.1"},
        {"open", "a.example:22", true, "11.0.0.1"},
        {"open", "a.example:22", false, "192.168.0.1"},
        {"open", "localhost:22", false, "127.0.0.1"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(pd_policy) policy = policy_of(cases[i].list);
        pd_destination to = destination(cases[i].to);
        pd_destination at = destination(cases[i].other);
        assert_true(pd_policy_lists(&policy, &to));
        check(&cases[i], pd_policy_admits(&policy, &to, &at.address));
    }
}

static void a_name_serves_only_listed_sites(void **state)
{
    (void)state;
    static const decision cases[] = {
        {"a.example:81", "a.example:81", true, "A.example"},
        {"a.example b.example", "a.example:443", true, "b.example"},
        {"a.example", "a.example:443", false, "b.example"},
        {"a.example b.example:81", "a.example:443", false, "b.example:81"},
        {"10.0.0.1", "10.0.0.1:443", true, "b.example"},
        {"open", "a.example:443", true, "b.example"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(pd_policy) policy = policy_of(cases[i].list);
        pd_destination to = destination(cases[i].to);
        pd_destination site = destination(cases[i].other);
        check(&cases[i], pd_policy_accepts_site(&policy, &to, &site));
    }
}

static void loopback_stays_in_the_sandbox_unless_listed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a.example 0.0.0.0/0 [::]/0", "localhost,127.0.0.1,::1,127.0.0.2"},
        {"open", "localhost,127.0.0.1,::1,127.0.0.2"},
        {"localhost:81", "127.0.0.1,::1,127.0.0.2"},
        {"127.0.0.0/8 [::1]:81", "localhost,127.0.0.2"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(pd_policy) policy = policy_of(cases[i][0]);
        PD_AUTO(char) *bypass = pd_policy_bypass(&policy);
        assert_string_equal(bypass, cases[i][1]);
        assert_contains(bypass, PD_GATEWAY_ADDRESS);
    }
}

#define BYTES(text) ((pd_span){text, sizeof(text) - 1})
#define NAME_EXTENSION                                                                             \
    "\0\0\0\x0e\0\x0c\0\0\x09"                                                                     \
    "A.example"
#define OTHER_EXTENSION "\0\x17\0\1x"

/* A ClientHello, in records of `step` bytes. */
static pd_buffer greeting(pd_span extensions, size_t step)
{
    static const char start[] = "\3\3"
                                "0123456789abcdef0123456789abcdef"
                                "\0"
                                "\0\2\x13\1"
                                "\1\0";
    char message[128] = {1, 0, 0, (char)(sizeof start + 1 + extensions.length)};
    memcpy(message + 4, start, sizeof start);
    message[4 + sizeof start] = (char)extensions.length;
    memcpy(message + 5 + sizeof start, extensions.data, extensions.length);
    size_t length = 5 + sizeof start + extensions.length;

    pd_error err;
    pd_buffer sent = {0};
    for (size_t at = 0; at < length; at += step) {
        size_t part = PD_MIN(step, length - at);
        assert_ok(pd_buffer_add(&sent, (char[]){22, 3, 1, 0, (char)part}, 5, &err));
        assert_ok(pd_buffer_add(&sent, message + at, part, &err));
    }
    return sent;
}

static void a_greeting_is_read_however_it_is_cut(void **state)
{
    (void)state;
    for (size_t step = 1; step < 100; step += 7) {
        PD_AUTO(pd_buffer) sent = greeting(BYTES(OTHER_EXTENSION NAME_EXTENSION), step);
        pd_destination site = {0};
        for (size_t length = 0; length < sent.length; length++) {
            assert_int_equal(pd_hello_read((pd_span){sent.data, length}, &site), PD_HELLO_PARTIAL);
        }
        assert_int_equal(pd_hello_read((pd_span){sent.data, sent.length}, &site), PD_HELLO_NAMED);
        assert_string_equal(site.name, "a.example");
    }
}

static void a_greeting_names_one_site_or_none(void **state)
{
    (void)state;
    const struct {
        pd_span extensions;
        pd_hello expected;
    } cases[] = {
        {BYTES(OTHER_EXTENSION), PD_HELLO_NAMELESS},
        {BYTES(NAME_EXTENSION NAME_EXTENSION), PD_HELLO_MALFORMED},
        {BYTES("\0\0\0\x0a\0\x08\0\0\1a\0\0\1b"), PD_HELLO_MALFORMED},
        {BYTES("\0\0\0\x08\0\x06\0\0\3a\0b"), PD_HELLO_MALFORMED},
        {BYTES("\0\0\0\x7f"), PD_HELLO_MALFORMED},
    };
    pd_destination site;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(pd_buffer) sent = greeting(cases[i].extensions, 100);
        assert_int_equal(pd_hello_read((pd_span){sent.data, sent.length}, &site),
                         cases[i].expected);
    }
    assert_int_equal(pd_hello_read(test_span("SSH-2.0"), &site), PD_HELLO_NAMELESS);
    PD_AUTO(char) *endless = pd_alloc(PD_HELLO_MAX_BYTES);
    memcpy(endless, "\x16\3\1\xff\xff", 6);
    assert_int_equal(pd_hello_read((pd_span){endless, PD_HELLO_MAX_BYTES}, &site),
                     PD_HELLO_MALFORMED);
}

static void the_runners_own_proxy_is_read_as_curl_does(void **state)
{
    (void)state;
    static const char *const environment[] = {
        "https_proxy=", "HTTPS_PROXY=http://me:p%40ss@proxy.example:3128/", "HTTP_PROXY=unread:1",
        "no_proxy=.corp.example, b.example:81,10.0.0.0/8,fd00::1,<local>", NULL};
    static const decision cases[] = {
        {"", "a.example:443", true},     {"", "xcorp.example:443", true},
        {"", "corp.example:443", false}, {"", "a.corp.example:443", false},
        {"", "b.example:81", false},     {"", "b.example:443", true},
        {"", "10.1.1.1:443", false},     {"", "11.1.1.1:443", true},
        {"", "[fd00::1]:443", false},    {"", "localhost:443", false},
        {"", "127.0.0.9:443", false},
    };
    pd_error err;
    PD_AUTO(pd_parents) parents = {0};
    assert_ok(pd_parents_read(environment, &parents, &err));
    assert_string_equal(parents.tunnels.at.name, "proxy.example");
    assert_int_equal(parents.tunnels.at.port, 3128);
    assert_string_equal(parents.tunnels.login, "Proxy-Authorization: Basic bWU6cEBzcw==\r\n");
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_destination to = destination(cases[i].to);
        check(&cases[i], pd_parent_for(&parents, &to, true) != NULL);
        assert_null(pd_parent_for(&parents, &to, false));
    }

    PD_AUTO(pd_parents) socks = {0};
    assert_fails(
        pd_parents_read((const char *[]){"all_proxy=socks5://me:s3cret@a:1", NULL}, &socks, &err),
        PD_ERR_UNSUPPORTED, "$all_proxy");
    assert_null(strstr(err.message, "s3cret"));

    PD_AUTO(pd_parents) nameless = {0};
    assert_ok(pd_parents_read((const char *[]){"http_proxy=m%3Ae@a:1", NULL}, &nameless, &err));
    assert_string_equal(nameless.plain.login, "Proxy-Authorization: Basic bTplOg==\r\n");
    PD_AUTO(pd_parents) cut = {0};
    assert_fails(pd_parents_read((const char *[]){"http_proxy=me:a%00b@a:1", NULL}, &cut, &err),
                 PD_ERR_UNSUPPORTED, "$http_proxy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_ports),
        cmocka_unit_test(classes_of_address),
        cmocka_unit_test(an_address_is_public_or_listed_as_such),
        cmocka_unit_test(a_name_serves_only_listed_sites),
        cmocka_unit_test(loopback_stays_in_the_sandbox_unless_listed),
        cmocka_unit_test(a_greeting_is_read_however_it_is_cut),
        cmocka_unit_test(a_greeting_names_one_site_or_none),
        cmocka_unit_test(the_runners_own_proxy_is_read_as_curl_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
