/* paddock tenant token */
#include "api/cli/tenant/verbs.h"

#include "api/cli/table.h"
#include "runner/tenant/tokens.h"

enum {
    DATA,
    LABEL,
    ROTATE,
    REVOKE,
    LIST,
    JSON
};

static pd_status list(const pd_subject *subject, bool as_json, pd_error *err)
{
    PD_AUTO(json_t) *tokens = NULL;
    PD_TRY(pd_tokens_list(subject->data, subject->tenant->id, &tokens, err));
    if (as_json) {
        pd_console_json(tokens);
        return PD_OK;
    }
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);
        const char *label = pd_json_get_text(token, "label");
        pd_print_line("%s  %s  %s", pd_json_get_text(token, "id"),
                      pd_json_get_text(token, "created"), label != NULL ? label : "-");
    }
    return PD_OK;
}

static pd_status token(const pd_arguments *arguments, pd_error *err)
{
    const char *label = pd_flag_value(arguments, LABEL);
    const char *revoked = pd_flag_value(arguments, REVOKE);
    bool rotates = pd_flag_value(arguments, ROTATE) != NULL;
    bool lists = pd_flag_value(arguments, LIST) != NULL;
    bool as_json = pd_flag_value(arguments, JSON) != NULL;
    if ((label != NULL || rotates) + (revoked != NULL) + lists > 1 || (as_json && !lists)) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "give one of: [--rotate] [--label TEXT]; --revoke ID; --list [--json]");
    }
    PD_AUTO(pd_subject) subject = {0};
    PD_TRY(pd_subject_open(arguments, &subject, err));
    if (lists) {
        return list(&subject, as_json, err);
    }
    if (revoked != NULL) {
        return pd_token_revoke(subject.data, subject.tenant, revoked, err);
    }
    pd_token made = pd_token_new();
    PD_TRY(pd_token_add(subject.data, subject.tenant, &made, label, rotates, err));
    return pd_cli_print_token(made.text, err);
}

const pd_verb pd_verb_tenant_token = {
    .name = "token",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print another token for it; or list, rotate or revoke.",
    .flags =
        {
            [DATA] = PD_DATA_FLAG,
            [LABEL] = {"--label", .value = "TEXT", .help = "say who or what the new token is for"},
            [ROTATE] = {"--rotate", .help = "revoke all its other tokens"},
            [REVOKE] = {"--revoke", .value = "ID", .help = "revoke one, and make none"},
            [LIST] = {"--list", .help = "list their ids, and make none"},
            [JSON] = {"--json", .help = "list them as JSON"},
        },
    .attempt = token,
};
