/* A conversation as OpenAI's chat completions have it, and the many servers that copy them. */
#include "runner/react/dialect.h"

#include <string.h>

static json_t *request(const pd_conversation *c)
{
    json_t *messages = json_pack("[{s:s, s:O}]", "role", "system", "content", c->system);
    json_array_extend(messages, c->messages);
    json_t *tools = json_array();
    for (size_t i = 0; i < json_array_size(c->tools); i++) {
        json_array_append_new(tools, json_pack("{s:s, s:O}", "type", "function", "function",
                                               json_array_get(c->tools, i)));
    }
    json_t *body = json_pack("{s:o, s:o, s:o}", "model", pd_json_text(c->model->name), "messages",
                             messages, "tools", tools);
    /* The old name comes first: a server that wants the new one says so, but one that does not know
     * the new one ignores it. */
    if (c->max_tokens > 0) {
        json_object_set_new(body,
                            c->wants_max_completion_tokens ? "max_completion_tokens" : "max_tokens",
                            json_integer((json_int_t)c->max_tokens));
    }
    return body;
}

/* Whether we write this member of a message or call ourselves, or only a reply may have it. */
static bool is_standard(const char *key)
{
    static const char *const keys[] = {"role",  "content",     "tool_calls", "refusal",
                                       "audio", "annotations", "index",      "function_call",
                                       "id",    "type",        "function",   "tool_call_id"};
    for (size_t i = 0; i < PD_COUNT(keys); i++) {
        if (strcmp(key, keys[i]) == 0) {
            return true;
        }
    }
    return false;
}

/* Providers keep reasoning and its signatures in members of their own, and want them back. */
static void copy_extras(const pd_conversation *c, json_t *from, json_t *to)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(from, key, value)
    {
        if (!is_standard(key) && !json_is_null(value) &&
            !pd_strings_has(&c->refused_members, key)) {
            json_object_set(to, key, value);
        }
    }
}

/* The model's own text where that is sound, which keeps a server's cache of the prompt valid. */
static json_t *arguments_text(const pd_tool_call *call, json_t *given)
{
    if (json_is_string(given) && json_object_size(call->arguments) > 0) {
        return json_incref(given);
    }
    PD_AUTO(char) *text = json_dumps(call->arguments, JSON_COMPACT);
    return pd_json_text(text);
}

static json_t *hear_calls(pd_conversation *c, const json_t *given, pd_turn *turn)
{
    json_t *calls = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        json_t *item = json_array_get(given, i);
        const json_t *function = json_object_get(item, "function");
        json_t *arguments = json_object_get(function, "arguments");
        pd_raw_call raw = {json_object_get(item, "id"), json_object_get(function, "name"),
                           arguments, .wants_text = true,
                           .is_last = i + 1 == json_array_size(given)};
        const pd_tool_call *call = pd_turn_add_call(turn, c, raw);
        if (call == NULL) {
            break;
        }
        json_t *kept = json_pack("{s:s, s:s, s:{s:s, s:o}}", "id", call->id, "type", "function",
                                 "function", "name", pd_tool_call_safe_name(call), "arguments",
                                 arguments_text(call, arguments));
        copy_extras(c, item, kept);
        json_array_append_new(calls, kept);
    }
    return calls;
}

static void hear_words(const json_t *message, pd_turn *turn)
{
    const json_t *content = json_object_get(message, "content");
    pd_turn_gather(&turn->text, content);
    for (size_t i = 0; i < json_array_size(content); i++) {
        pd_turn_gather(&turn->text, json_object_get(json_array_get(content, i), "text"));
    }
    pd_turn_gather(&turn->text, json_object_get(message, "refusal"));
    pd_turn_gather(&turn->thinking, json_object_get(message, "reasoning_content"));
    if (turn->thinking.length == 0) {
        pd_turn_gather(&turn->thinking, json_object_get(message, "reasoning"));
    }
}

static pd_turn_end end_of(const json_t *choice, const json_t *message)
{
    if (pd_member_is(choice, "finish_reason", "content_filter") ||
        !pd_is_blank(pd_json_get_text(message, "refusal"))) {
        return PD_TURN_DECLINED;
    }
    if (pd_member_is(choice, "finish_reason", "model_length")) {
        return PD_TURN_CONTEXT_FULL;
    }
    return pd_member_is(choice, "finish_reason", "length") ? PD_TURN_CUT : PD_TURN_WHOLE;
}

/* Routers and hosts end a reply so when their own machines fail under it. */
static bool has_broken_off(const json_t *choice)
{
    return pd_member_is(choice, "finish_reason", "error") ||
           pd_member_is(choice, "finish_reason", "abort") ||
           pd_member_is(choice, "finish_reason", "insufficient_system_resource");
}

static json_t *hear(pd_conversation *c, const json_t *body, pd_turn *turn)
{
    const json_t *choice = json_array_get(json_object_get(body, "choices"), 0);
    json_t *given = json_object_get(choice, "message");
    turn->end = end_of(choice, given);
    const json_t *given_calls = json_object_get(given, "tool_calls");
    if ((!json_is_object(given) && turn->end != PD_TURN_DECLINED) || has_broken_off(choice) ||
        (given_calls != NULL && !json_is_null(given_calls) && !json_is_array(given_calls))) {
        return NULL;
    }
    hear_words(given, turn);
    PD_AUTO(json_t) *calls = hear_calls(c, given_calls, turn);
    json_t *content = json_object_get(given, "content");
    bool is_sound = json_is_string(content) || json_array_size(content) > 0;
    json_t *message =
        json_pack("{s:s, s:O?}", "role", "assistant", "content", is_sound ? content : NULL);
    if (turn->call_count > 0) {
        json_object_set(message, "tool_calls", calls);
    } else if (!pd_turn_has_text(turn)) {
        json_object_set_new(message, "content", json_string(PD_EMPTY_REPLY));
    }
    copy_extras(c, given, message);
    return message;
}

static json_t *answer(const pd_turn *turn)
{
    json_t *messages = json_array();
    for (const pd_tool_call *call = turn->calls; call < turn->calls + turn->call_count; call++) {
        json_array_append_new(messages, json_pack("{s:s, s:s, s:o}", "role", "tool", "tool_call_id",
                                                  call->id, "content", pd_json_text(call->result)));
    }
    return messages;
}

/* Takes out the provider's members that `words` name, and notes them. */
static bool drop_named(pd_conversation *c, json_t *object, const char *words)
{
    bool dropped = false;
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(object, next, key, value)
    {
        if (!is_standard(key) && strstr(words, key) != NULL) {
            if (!pd_strings_has(&c->refused_members, key)) {
                pd_strings_add(&c->refused_members, key);
            }
            json_object_del(object, key);
            dropped = true;
        }
    }
    return dropped;
}

static char *adapt(pd_conversation *c, const char *words)
{
    if (c->max_tokens > 0 && !c->wants_max_completion_tokens &&
        strstr(words, "max_completion_tokens") != NULL) {
        c->wants_max_completion_tokens = true;
        return pd_strdup("with max_completion_tokens for max_tokens");
    }
    bool dropped = false;
    for (size_t i = 0; i < json_array_size(c->messages); i++) {
        json_t *message = json_array_get(c->messages, i);
        const json_t *calls = json_object_get(message, "tool_calls");
        dropped |= drop_named(c, message, words);
        for (size_t k = 0; k < json_array_size(calls); k++) {
            dropped |= drop_named(c, json_array_get(calls, k), words);
        }
    }
    PD_AUTO(char) *list = pd_strings_join(&c->refused_members, ", ");
    return dropped ? pd_format("without %s", list) : NULL;
}

const pd_react_dialect pd_openai_dialect = {
    .endpoint = PD_ENDPOINT_CHAT,
    .request = request,
    .hear = hear,
    .answer = answer,
    .adapt = adapt,
};
