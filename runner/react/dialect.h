/* What differs between the two APIs, and what each may use of a conversation. */
#ifndef PD_RUNNER_REACT_DIALECT_H
#define PD_RUNNER_REACT_DIALECT_H

#include "runner/react/conversation.h"

/* Servers refuse an assistant's message that says nothing. */
#define PD_EMPTY_REPLY "(no reply)"

typedef struct pd_react_dialect {
    pd_endpoint endpoint;
    uint64_t default_max_tokens;
    json_t *(*request)(const pd_conversation *conversation);
    /* Fills in the turn, and returns its message for the history; NULL if there is no reply. */
    json_t *(*hear)(pd_conversation *conversation, const json_t *body, pd_turn *turn);
    /* The messages that carry the turn's results. */
    json_t *(*answer)(const pd_turn *turn);
    char *(*adapt)(pd_conversation *conversation, const char *words);
} pd_react_dialect;

extern const pd_react_dialect pd_openai_dialect;
extern const pd_react_dialect pd_anthropic_dialect;

struct pd_conversation {
    const pd_react_dialect *dialect;
    const pd_model *model;
    json_t *system;
    json_t *tools;
    json_t *messages; /* less the system's */
    size_t bytes;
    json_t *ids; /* of all calls, as an object's keys */
    bool has_faulted_framing;

    uint64_t max_tokens;
    bool max_tokens_is_ours;
    bool wants_max_completion_tokens;
    bool refuses_cache_marks;
    pd_strings refused_members; /* of an assistant's message */
};

/* A call as a reply has it. Any member may be NULL, or of any type. */
typedef struct pd_raw_call {
    const json_t *id;
    const json_t *name;
    const json_t *arguments;
    bool wants_text; /* the API has the arguments as JSON in a string */
    bool is_last;    /* of all that the model wrote */
} pd_raw_call;

/* Adds the call to the turn, whose `end` is set. NULL if it is to be left out of the history. */
const pd_tool_call *pd_turn_add_call(pd_turn *turn, pd_conversation *conversation, pd_raw_call raw);

/* Its name, or another if a server would refuse that one. */
const char *pd_tool_call_safe_name(const pd_tool_call *call);

/* Adds `text`, if it is a string, to a turn's text or thinking. */
void pd_turn_gather(pd_buffer *into, const json_t *text);

bool pd_member_is(const json_t *object, const char *key, const char *text);
bool pd_is_blank(const char *text); /* true for NULL */

#endif
