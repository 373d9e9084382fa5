/* What agents and models say to each other. Most inputs start with a digit for the endpoint. */
#include <strings.h>

#include "base/path.h"
#include "runner/model/call/request.h"
#include "runner/model/loose.h"
#include "runner/model/trajectory.h"
#include "runner/trial/mask.h"
#include "tests/fuzz/fuzz.h"

static char key[] = "sk-a/key";
static const pd_strings secrets = {(char *[]){key, NULL}, 1};

static pd_endpoint take_endpoint(pd_span *input)
{
    return (pd_endpoint)(fuzz_take_number(input, 1) % (PD_ENDPOINT_MESSAGES + 1));
}

static pd_model_reply read_reply(pd_endpoint endpoint, pd_span bytes)
{
    PD_AUTO(pd_reply_reader) *reader = pd_reply_reader_new(endpoint, true, 100, &secrets);
    pd_error err;
    (void)fuzz_feed(pd_reply_reader_sink(reader), bytes, &err);
    pd_model_reply reply;
    pd_reply_reader_finish(reader, &reply);
    return reply;
}

static void note_reply(pd_span input, pd_buffer *notes)
{
    pd_endpoint endpoint = take_endpoint(&input);
    PD_AUTO(pd_model_reply) reply = read_reply(endpoint, input);
    const pd_usage *used = &reply.usage;
    CHECK(reply.body != NULL || reply.flaw != NULL);
    CHECK(reply.flaw == NULL || strstr(reply.flaw, key) == NULL);
    CHECK(used->input_tokens <= INT64_MAX && used->output_tokens <= INT64_MAX);
    CHECK(used->cached_tokens + used->cache_write_tokens <= used->input_tokens);
    PD_AUTO(char) *body = reply.body != NULL ? json_dumps(reply.body, 0) : pd_strdup("");
    CHECK(body != NULL);
    fuzz_note(notes, "%s\n%s\n%d %ju %ju", body, reply.flaw != NULL ? reply.flaw : "",
              reply.estimated, (uintmax_t)used->input_tokens, (uintmax_t)used->output_tokens);
}

/* Server-sent events, or one JSON value. */
static void reply(pd_span input)
{
    fuzz_check_any_split(note_reply, input);
}

static size_t depth_of(json_t *value)
{
    size_t depth = 0;
    for (size_t i = 0; i < json_array_size(value); i++) {
        depth = PD_MAX(depth, depth_of(json_array_get(value, i)));
    }
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        depth = PD_MAX(depth, depth_of(json_object_iter_value(at)));
    }
    return depth + 1;
}

/* Our reader of JSON agrees with Jansson wherever that has an answer. */
static void loose(pd_span input)
{
    PD_AUTO(json_t) *ours = pd_loose_parse(input);
    PD_AUTO(json_t) *theirs = json_loadb(input.data, input.length, JSON_DECODE_ANY, NULL);
    bool has_nul = memchr(input.data, '\0', input.length) != NULL; /* which Jansson may pass over */
    CHECK(theirs == NULL || has_nul || depth_of(theirs) > 32 || json_equal(ours, theirs));
    if (ours != NULL) {
        PD_AUTO(char) *text = json_dumps(ours, JSON_ENCODE_ANY);
        CHECK(text != NULL);
        pd_span value;
        CHECK(pd_loose_skip(&input, &value));
    }
}

/* A request that is passed on names our model once, and no other server. */
static void request(pd_span input)
{
    pd_endpoint endpoint = take_endpoint(&input);
    PD_AUTO(pd_model_request) passed = {0};
    pd_error err;
    if (pd_model_request_prepare(&passed, input, endpoint, "ours", true, &err) != PD_OK) {
        CHECK(err.status == PD_ERR_INVALID);
        return;
    }
    PD_AUTO(json_t) *given = pd_loose_parse(input);
    PD_AUTO(json_t) *sent = pd_loose_parse(fuzz_bytes(&passed.body));
    CHECK(given == NULL || sent != NULL);
    if (sent == NULL) {
        return;
    }
    CHECK_SAME(fuzz_span(pd_json_get_text(sent, "model")), fuzz_span("ours"));
    CHECK(passed.streams == json_is_true(json_object_get(sent, "stream")));
    for (void *at = json_object_iter(sent); at != NULL; at = json_object_iter_next(sent, at)) {
        const char *name = json_object_iter_key(at);
        CHECK(strcasecmp(name, "base_url") != 0);
        CHECK(strcasecmp(name, "model") != 0 || strcmp(name, "model") == 0);
    }
}

/* Requests and replies by turns, a section each. The file is JSON, and has no key in it. */
static void trajectory(pd_span input)
{
    pd_endpoint endpoint = take_endpoint(&input);
    pd_model model = {.label = (char[]){"m"}, .name = (char[]){"m"}};
    pd_trajectory_spec spec = {fuzz_folder(), "task", "agent", 1, "Fix it.", &model, &secrets};
    PD_AUTO(pd_trajectory) *steps = pd_trajectory_new(&spec);
    for (int i = 0; i < 4 && input.length > 0; i++) {
        pd_span asked = fuzz_take_until(&input, FUZZ_SECTION);
        pd_span answered = fuzz_take_until(&input, FUZZ_SECTION);
        PD_AUTO(pd_model_reply) got = read_reply(endpoint, answered);
        pd_trajectory_add(steps, answered.length > 0
                                     ? &(pd_model_exchange){endpoint, asked, &got, 200, got.flaw}
                                     : &(pd_model_exchange){endpoint, asked, NULL, 500, "failed"});
    }
    pd_error err;
    PD_AUTO(pd_buffer) text = {0};
    CHECK_OK(pd_trajectory_finish(steps, &err));
    CHECK_OK(pd_file_read(fuzz_folder_fd(), PD_TRAJECTORY_FILE, &text, &err));
    PD_AUTO(json_t) *written = json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
    CHECK(json_is_array(json_object_get(written, "steps")) && strstr(text.data, key) == NULL);
}

static void note_masked(pd_span input, pd_buffer *notes)
{
    PD_AUTO(pd_strings) hidden = {0};
    pd_strings_adopt(&hidden, fuzz_take_text(&input, FUZZ_SECTION));
    pd_strings_adopt(&hidden, fuzz_take_text(&input, FUZZ_SECTION));
    PD_AUTO(pd_mask) mask = {pd_buffer_sink(notes), &hidden};
    pd_error err;
    CHECK_OK(fuzz_feed(pd_mask_sink(&mask), input, &err));
    CHECK_OK(pd_mask_finish(&mask, &err));
    pd_span secret = fuzz_span(hidden.items[0]);
    if (secret.length >= PD_SECRET_MIN_BYTES && strchr(secret.data, '*') == NULL) {
        CHECK(memmem(pd_buffer_text(notes), notes->length, secret.data, secret.length) == NULL);
    }
}

/* Two secrets and a log, a section each. */
static void masking(pd_span input)
{
    input.length = PD_MIN(input.length, 500);
    fuzz_check_any_split(note_masked, input);
}

const fuzz_part fuzz_model[] = {
    {'r', reply}, {'j', loose}, {'q', request}, {'t', trajectory}, {'m', masking}, {0},
};
