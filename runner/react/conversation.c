#include "runner/react/dialect.h"

#include <inttypes.h>
#include <string.h>

#include "runner/react/refusal.h"

/* With less room than this for a reply, the context is as good as full. */
#define LEAST_MAX_TOKENS 1024

static void add_message(pd_conversation *c, json_t *message)
{
    c->bytes += json_dumpb(message, NULL, 0, JSON_COMPACT);
    json_array_append(c->messages, message);
}

pd_conversation *pd_conversation_new(const pd_model *model, uint64_t max_tokens, const char *system,
                                     const json_t *tools, const char *prompt)
{
    const pd_react_dialect *dialect =
        model->api == PD_API_ANTHROPIC ? &pd_anthropic_dialect : &pd_openai_dialect;
    pd_conversation *c = pd_alloc(sizeof *c);
    *c = (pd_conversation){
        .dialect = dialect,
        .model = model,
        .system = pd_json_text(system),
        .tools = json_deep_copy(tools),
        .messages = json_array(),
        .ids = json_object(),
        .max_tokens = max_tokens > 0 ? max_tokens : dialect->default_max_tokens,
        .max_tokens_is_ours = max_tokens == 0,
    };
    pd_conversation_say(c, pd_is_blank(prompt) ? "(The task has no description.)" : prompt);
    return c;
}

void pd_conversation_free(pd_conversation *conversation)
{
    if (conversation == NULL) {
        return;
    }
    json_decref(conversation->system);
    json_decref(conversation->tools);
    json_decref(conversation->messages);
    json_decref(conversation->ids);
    pd_strings_cleanup(&conversation->refused_members);
    free(conversation);
}

pd_endpoint pd_conversation_endpoint(const pd_conversation *conversation)
{
    return conversation->dialect->endpoint;
}

json_t *pd_conversation_request(const pd_conversation *conversation)
{
    return conversation->dialect->request(conversation);
}

size_t pd_conversation_bytes(const pd_conversation *conversation)
{
    return conversation->bytes;
}

bool pd_conversation_hear(pd_conversation *conversation, const json_t *body, pd_turn *out)
{
    PD_AUTO(json_t) *message = conversation->dialect->hear(conversation, body, out);
    if (message != NULL) {
        add_message(conversation, message);
    }
    conversation->has_faulted_framing |= out->has_faulted_framing;
    return message != NULL;
}

void pd_conversation_answer(pd_conversation *conversation, const pd_turn *turn)
{
    PD_AUTO(json_t) *messages = conversation->dialect->answer(turn);
    for (size_t i = 0; i < json_array_size(messages); i++) {
        add_message(conversation, json_array_get(messages, i));
    }
}

void pd_conversation_say(pd_conversation *conversation, const char *text)
{
    PD_AUTO(json_t) *message =
        json_pack("{s:s, s:o}", "role", "user", "content", pd_json_text(text));
    add_message(conversation, message);
}

/* A limit that the user set gives way only to a context that has no room for it. */
static char *lower_max_tokens(pd_conversation *c, const char *words, bool is_full)
{
    if (c->max_tokens <= LEAST_MAX_TOKENS || !pd_refusal_blames_max_tokens(words) ||
        !(is_full || c->max_tokens_is_ours)) {
        return NULL;
    }
    c->max_tokens = PD_MAX(c->max_tokens / 2, LEAST_MAX_TOKENS);
    return pd_format("with at most %" PRIu64 " tokens for the reply", c->max_tokens);
}

char *pd_conversation_adapt(pd_conversation *conversation, const char *words)
{
    bool is_full = pd_refusal_is_full_context(0, words);
    char *change = is_full ? NULL : conversation->dialect->adapt(conversation, words);
    return change != NULL ? change : lower_max_tokens(conversation, words, is_full);
}
