/* The texts of one line: locations, paths, hosts, images, amounts and encodings. */
#include "base/base64.h"
#include "base/json.h"
#include "base/location.h"
#include "base/parent_proxy.h"
#include "base/path.h"
#include "base/units.h"
#include "base/url_text.h"
#include "base/walls.h"
#include "sandbox/git/url.h"
#include "tests/fuzz/fuzz.h"

#define PASSWORD "pa55w0rd"

/* A location; and the same text around a password, which no message may show. */
static void location(pd_span input)
{
    PD_AUTO(char) *text = fuzz_take_text(&input, '\n');
    PD_AUTO(char) *rest = fuzz_take_text(&input, '\n');
    PD_AUTO(pd_locations) list = {0};
    pd_error err;
    if (pd_locations_add(&list, text, "/base", &err) == PD_OK) {
        pd_location_kind kind = list.items[0].kind;
        CHECK((kind != PD_LOCATION_LOCAL && kind != PD_LOCATION_TRIAL) ||
              list.items[0].pointer[0] == '/');
        CHECK(list.items[0].revision == NULL || list.items[0].revision[0] != '\0');
    } else {
        CHECK(err.status == PD_ERR_INVALID && list.count == 0);
    }

    if (strchr(text, '/') == NULL && strstr(text, PASSWORD) == NULL &&
        strstr(rest, PASSWORD) == NULL) {
        PD_AUTO(char) *secret =
            pd_format("%s://user:%s" PASSWORD "@%s", text, input.length > 0 ? "a/" : "", rest);
        bool is_good = pd_locations_add(&list, secret, "/base", &err) == PD_OK;
        CHECK(strstr(is_good ? list.items[list.count - 1].text : err.message, PASSWORD) == NULL);
    }
}

/* A repository's address, and on a second line that of its submodule. */
static void repository(pd_span input)
{
    PD_AUTO(char) *text = fuzz_take_text(&input, '\n');
    PD_AUTO(char) *inner = fuzz_take_text(&input, '\n');
    PD_AUTO(pd_git_url) url = {0};
    PD_AUTO(pd_git_url) module = {0};
    pd_error err;
    if (pd_git_url_parse(text, &url, &err) == PD_OK &&
        pd_git_url_of_submodule(&url, inner, &module, &err) == PD_OK) {
        CHECK(module.text[0] != '-' && (module.text[0] != '/' || url.text[0] == '/'));
    }
}

static char *from_root(const char *path)
{
    PD_AUTO(char) *absolute = pd_format("/%s", path);
    return pd_path_normalize(absolute);
}

static void paths(pd_span input)
{
    PD_AUTO(char) *text = fuzz_take_text(&input, '\n');
    PD_AUTO(char) *other = fuzz_take_text(&input, '\n');
    PD_AUTO(char) *normal = pd_path_normalize(text);
    PD_AUTO(char) *twice = pd_path_normalize(normal);
    CHECK_SAME(fuzz_span(normal), fuzz_span(twice));
    CHECK(!pd_path_is_plain(text) || strcmp(normal, text) == 0);

    PD_AUTO(char) *from = from_root(text);
    PD_AUTO(char) *to = from_root(other);
    CHECK(strcmp(from, "/") == 0 || pd_path_is_plain(from + 1));
    PD_AUTO(char) *way = pd_path_from(from, to);
    PD_AUTO(char) *joined = pd_path_join(from, way);
    PD_AUTO(char) *reached = pd_path_normalize(joined);
    CHECK_SAME(fuzz_span(reached), fuzz_span(to));

    PD_AUTO(char) *name = pd_path_encode_name(text);
    PD_AUTO(char) *decoded = pd_percent_decode(name, strlen(name));
    CHECK(name[0] != '.' && strchr(name, '/') == NULL);
    CHECK_SAME(fuzz_span(decoded), fuzz_span(text));
}

static bool take_allowance(pd_span *input, pd_allowance *out)
{
    PD_AUTO(char) *text = fuzz_take_text(input, '\n');
    pd_error err;
    if (pd_allowance_parse(text, out, &err) != PD_OK) {
        return false;
    }
    PD_AUTO(char) *spelled = pd_allowance_format(out);
    pd_allowance again;
    CHECK_OK(pd_allowance_parse(spelled, &again, &err));
    CHECK(pd_allowance_covers(out, &again) && pd_allowance_covers(&again, out));
    return true;
}

/* Two entries of an allowlist, and a destination. An entry that covers another lists all that the
 * other does. */
static void hosts(pd_span input)
{
    pd_allowance outer;
    pd_allowance inner;
    bool has_both = take_allowance(&input, &outer) && take_allowance(&input, &inner);
    PD_AUTO(char) *text = fuzz_take_text(&input, '\n');
    pd_destination to;
    pd_error err;
    if (pd_destination_parse(text, &to, &err) != PD_OK) {
        return;
    }
    to.port = to.port != 0 ? to.port : 443;
    PD_AUTO(char) *remedy = pd_destination_format(&to);
    pd_allowance exact;
    CHECK_OK(pd_allowance_parse(remedy, &exact, &err));
    CHECK(pd_allowance_lists(&exact, &to));
    if (has_both && pd_allowance_covers(&outer, &inner) && pd_allowance_lists(&inner, &to)) {
        CHECK(pd_allowance_lists(&outer, &to));
    }
}

/* The values of https_proxy and no_proxy. */
static void proxies(pd_span input)
{
    PD_AUTO(char) *url = fuzz_take_text(&input, '\n');
    PD_AUTO(char) *bypass = fuzz_take_text(&input, '\n');
    PD_AUTO(pd_strings) env = {0};
    pd_env_set(&env, "https_proxy", url);
    pd_env_set(&env, "no_proxy", bypass);
    PD_AUTO(pd_parents) parents = {0};
    pd_error err;
    if (pd_parents_read(pd_strings_argv(&env), &parents, &err) != PD_OK) {
        return;
    }
    pd_destination address = {.address = pd_address_from_ipv4((uint8_t[]){192, 0, 2, 1}),
                              .port = 443};
    const pd_parent *parent =
        pd_parent_for(&parents, &(pd_destination){"a.example", .port = 443}, true);
    parent = parent != NULL ? parent : pd_parent_for(&parents, &address, true);
    if (parent != NULL && parent->login[0] != '\0') {
        CHECK(strcmp(parent->login + strcspn(parent->login, "\r\n"), "\r\n") == 0);
    }
    CHECK(pd_parent_for(&parents, &(pd_destination){"localhost", .port = 443}, true) == NULL);
}

static char *full_name(const char *text)
{
    PD_AUTO(pd_image_name) name = {0};
    pd_error err;
    if (pd_image_name_parse(text, &name, &err) != PD_OK) {
        return NULL;
    }
    CHECK(strpbrk(name.whole, " ?#%&") == NULL && strstr(name.whole, "/../") == NULL);
    return pd_image_name_full(&name);
}

/* Its short and its full spelling name the same repository. */
static void image(pd_span input)
{
    PD_AUTO(char) *text = fuzz_take_text(&input, '\n');
    PD_AUTO(char) *full = full_name(text);
    if (full != NULL && strlen(full) <= 255) {
        PD_AUTO(char) *again = full_name(full);
        PD_AUTO(char) *from_short = full_name(pd_image_name_short(full));
        CHECK_SAME(fuzz_span(again), fuzz_span(full));
        CHECK_SAME(fuzz_span(from_short), fuzz_span(full));
    }
}

static void amount(pd_span input)
{
    PD_AUTO(char) *text = fuzz_take_text(&input, '\n');
    pd_error err;
    double number = 0;
    CHECK(pd_parse_number(text, &number, &err) != PD_OK || number >= 0);
    uint64_t bytes[2];
    if (pd_parse_size(text, &bytes[0], &err) == PD_OK) {
        PD_AUTO(char) *spelled = pd_format_size(bytes[0]);
        CHECK_OK(pd_parse_size(spelled, &bytes[1], &err));
        CHECK(bytes[0] == bytes[1]);
    }
    int64_t ms[2];
    if (pd_parse_duration(text, &ms[0], &err) == PD_OK) {
        PD_AUTO(char) *spelled = pd_format_duration(ms[0]);
        CHECK_OK(pd_parse_duration(spelled, &ms[1], &err));
        CHECK(ms[0] == ms[1]);
    }
}

static void encodings(pd_span input)
{
    pd_error err;
    PD_AUTO(char) *encoded = pd_base64_encode(input);
    PD_AUTO(pd_buffer) decoded = {0};
    CHECK_OK(pd_base64_decode(fuzz_span(encoded), &decoded, &err));
    CHECK_SAME(fuzz_bytes(&decoded), input);
    pd_buffer_truncate(&decoded, 0);
    if (pd_base64_decode(input, &decoded, &err) == PD_OK) {
        PD_AUTO(char) *again = pd_base64_encode(fuzz_bytes(&decoded));
        CHECK(strlen(again) == input.length);
    }

    PD_AUTO(char) *plain = pd_percent_decode(input.data, input.length);
    PD_AUTO(char) *printable = pd_printable(plain != NULL ? plain : "");
    PD_AUTO(json_t) *valid = json_string(printable);
    CHECK(valid != NULL && strpbrk(printable, "\x1b\r\x7f") == NULL);
}

const fuzz_part fuzz_names[] = {
    {'l', location}, {'r', repository}, {'p', paths},     {'h', hosts}, {'x', proxies},
    {'i', image},    {'a', amount},     {'e', encodings}, {0},
};
