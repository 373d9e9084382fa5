/* A conversation as Anthropic's messages have it. */
#include "runner/react/dialect.h"

#include <string.h>

/* A copy of a text or of blocks, as blocks, up to whose end the server is to cache the prompt. */
static json_t *marked_for_cache(json_t *content)
{
    json_t *blocks = json_is_string(content)
                         ? json_pack("[{s:s, s:O}]", "type", "text", "text", content)
                         : json_copy(content);
    size_t last = json_array_size(blocks) - 1;
    json_t *block = json_copy(json_array_get(blocks, last));
    json_object_set_new(block, "cache_control", json_pack("{s:s}", "type", "ephemeral"));
    json_array_set_new(blocks, last, block);
    return blocks;
}

static void mark_message(json_t *messages, size_t index)
{
    json_t *message = json_copy(json_array_get(messages, index));
    json_object_set_new(message, "content", marked_for_cache(json_object_get(message, "content")));
    json_array_set_new(messages, index, message);
}

/* The server looks for its cache only 20 blocks back from a mark, and one turn may have more. So
 * the end of the last request is marked, as well as the end of this one. */
static void mark_for_cache(json_t *body)
{
    json_t *messages = json_object_get(body, "messages");
    size_t count = json_array_size(messages);
    json_object_set_new(body, "system", marked_for_cache(json_object_get(body, "system")));
    mark_message(messages, count - 1);
    if (count >= 3) {
        mark_message(messages, count - 3);
    }
}

static json_t *request(const pd_conversation *c)
{
    json_t *tools = json_array();
    for (size_t i = 0; i < json_array_size(c->tools); i++) {
        json_t *tool = json_copy(json_array_get(c->tools, i));
        json_object_set(tool, "input_schema", json_object_get(tool, "parameters"));
        json_object_del(tool, "parameters");
        json_array_append_new(tools, tool);
    }
    json_t *body = json_pack("{s:o, s:I, s:O, s:o, s:o}", "model", pd_json_text(c->model->name),
                             "max_tokens", (json_int_t)c->max_tokens, "system", c->system, "tools",
                             tools, "messages", json_copy(c->messages));
    if (!c->refuses_cache_marks) {
        mark_for_cache(body);
    }
    return body;
}

static pd_turn_end end_of(const json_t *body)
{
    static const struct {
        const char *reason;
        pd_turn_end end;
    } ends[] = {
        {"max_tokens", PD_TURN_CUT},
        {"pause_turn", PD_TURN_CUT},
        {"refusal", PD_TURN_DECLINED},
        {"model_context_window_exceeded", PD_TURN_CONTEXT_FULL},
    };
    for (size_t i = 0; i < PD_COUNT(ends); i++) {
        if (pd_member_is(body, "stop_reason", ends[i].reason)) {
            return ends[i].end;
        }
    }
    return PD_TURN_WHOLE;
}

static json_t *hear_call(pd_conversation *c, json_t *block, bool is_last, pd_turn *turn)
{
    pd_raw_call raw = {json_object_get(block, "id"), json_object_get(block, "name"),
                       json_object_get(block, "input"), .is_last = is_last};
    const pd_tool_call *call = pd_turn_add_call(turn, c, raw);
    if (call == NULL) {
        return NULL;
    }
    json_t *kept = json_copy(block);
    json_object_set_new(kept, "id", json_string(call->id));
    json_object_set_new(kept, "name", json_string(pd_tool_call_safe_name(call)));
    json_object_set(kept, "input", call->arguments);
    return kept;
}

/* The block for the history, or NULL if the server would refuse it there. */
static json_t *hear_block(pd_conversation *c, json_t *block, bool is_last, pd_turn *turn)
{
    if (pd_member_is(block, "type", "tool_use")) {
        return hear_call(c, block, is_last, turn);
    }
    bool is_sound = pd_json_get_text(block, "type") != NULL;
    if (pd_member_is(block, "type", "text")) {
        pd_turn_gather(&turn->text, json_object_get(block, "text"));
        is_sound = !pd_is_blank(pd_json_get_text(block, "text"));
    } else if (pd_member_is(block, "type", "thinking")) {
        pd_turn_gather(&turn->thinking, json_object_get(block, "thinking"));
        bool was_cut = is_last && turn->end != PD_TURN_WHOLE;
        is_sound = !was_cut || !pd_is_blank(pd_json_get_text(block, "signature"));
    }
    return is_sound ? json_incref(block) : NULL;
}

static json_t *hear(pd_conversation *c, const json_t *body, pd_turn *turn)
{
    const json_t *given = json_object_get(body, "content");
    if (!json_is_array(given)) {
        return NULL;
    }
    turn->end = end_of(body);
    json_t *blocks = json_array();
    size_t count = json_array_size(given);
    for (size_t i = 0; i < count; i++) {
        json_t *block = hear_block(c, json_array_get(given, i), i + 1 == count, turn);
        if (block != NULL) {
            json_array_append_new(blocks, block);
        }
    }
    /* Nor may a message end in thinking. */
    const json_t *last = json_array_get(blocks, json_array_size(blocks) - 1);
    if (last == NULL || pd_member_is(last, "type", "thinking") ||
        pd_member_is(last, "type", "redacted_thinking")) {
        json_array_append_new(blocks,
                              json_pack("{s:s, s:s}", "type", "text", "text", PD_EMPTY_REPLY));
    }
    return json_pack("{s:s, s:o}", "role", "assistant", "content", blocks);
}

static json_t *answer(const pd_turn *turn)
{
    json_t *blocks = json_array();
    for (const pd_tool_call *call = turn->calls; call < turn->calls + turn->call_count; call++) {
        json_array_append_new(blocks, json_pack("{s:s, s:s, s:o, s:o*}", "type", "tool_result",
                                                "tool_use_id", call->id, "content",
                                                pd_json_text(call->result), "is_error",
                                                call->failed ? json_true() : NULL));
    }
    return json_pack("[{s:s, s:o}]", "role", "user", "content", blocks);
}

static char *adapt(pd_conversation *c, const char *words)
{
    if (c->refuses_cache_marks || strstr(words, "cache_control") == NULL) {
        return NULL;
    }
    c->refuses_cache_marks = true;
    return pd_strdup("without cache_control");
}

const pd_react_dialect pd_anthropic_dialect = {
    .endpoint = PD_ENDPOINT_MESSAGES,
    .default_max_tokens = 16384,
    .request = request,
    .hear = hear,
    .answer = answer,
    .adapt = adapt,
};
