/* paddock tenant secret */
#include "api/cli/tenant/verbs.h"

#include <string.h>
#include <unistd.h>

#include "api/cli/table.h"
#include "runner/tenant/secrets.h"

enum {
    DATA,
    DELETE,
    JSON
};

static pd_status list(const pd_subject *subject, bool as_json, pd_error *err)
{
    PD_AUTO(json_t) *secrets = NULL;
    PD_TRY(pd_secrets_list(subject->data, subject->tenant->id, &secrets, err));
    if (as_json) {
        pd_console_json(secrets);
        return PD_OK;
    }
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        pd_print_line("%s  %s", pd_json_get_text(secret, "updated"),
                      pd_json_get_text(secret, "name"));
    }
    return PD_OK;
}

/* What `echo`, an editor and Windows put around a value is no part of it. */
static pd_span trimmed(pd_span value)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (value.length >= strlen(mark) && memcmp(value.data, mark, strlen(mark)) == 0) {
        value = (pd_span){value.data + strlen(mark), value.length - strlen(mark)};
    }
    if (value.length > 0 && value.data[value.length - 1] == '\n') {
        value.length -= value.length > 1 && value.data[value.length - 2] == '\r' ? 2 : 1;
    }
    return value;
}

static pd_status put(const pd_subject *subject, const char *name, pd_error *err)
{
    int in = STDIN_FILENO;
    if (isatty(in) != 0) {
        pd_error_set(err, PD_ERR_INVALID, "the value comes from stdin, and a terminal shows it");
        return pd_error_hint(err, "give it through a pipe, or with < FILE");
    }
    /* Room to tell a value that is too long from one that only has something around it. */
    size_t capacity = PD_SECRET_MAX_BYTES + 8;
    PD_AUTO(char) *bytes = pd_alloc(capacity);
    size_t length = 0;
    PD_TRY(pd_source_fill(pd_fd_source(&in), bytes, capacity, &length, err));
    return pd_secret_put(subject->data, subject->tenant, name, trimmed((pd_span){bytes, length}),
                         err);
}

static pd_status secret(const pd_arguments *arguments, pd_error *err)
{
    const char *name = arguments->operands.count > 1 ? arguments->operands.items[1] : NULL;
    bool deletes = pd_flag_value(arguments, DELETE) != NULL;
    bool as_json = pd_flag_value(arguments, JSON) != NULL;
    if (arguments->operands.count > 2 || (name != NULL && strchr(name, '=') != NULL)) {
        pd_error_set(err, PD_ERR_INVALID, "other users can see a value on the command line");
        return pd_error_hint(err, "give only the secret's name there, and the value on stdin");
    }
    if (name != NULL ? as_json : deletes) {
        return pd_error_set(err, PD_ERR_INVALID, "%s",
                            name != NULL ? "--json goes with the list, which takes no KEY"
                                         : "--delete needs the secret's name after the tenant's");
    }
    PD_AUTO(pd_subject) subject = {0};
    PD_TRY(pd_subject_open(arguments, &subject, err));
    if (name == NULL) {
        return list(&subject, as_json, err);
    }
    return deletes ? pd_secret_delete(subject.data, subject.tenant, name, err)
                   : put(&subject, name, err);
}

const pd_verb pd_verb_tenant_secret = {
    .name = "secret",
    .operands = "NAME [KEY]",
    .min_operands = 1,
    .max_operands = SIZE_MAX, /* the parser would repeat one too many, which may be the value */
    .summary = "Set its ${KEY} from stdin; with no KEY, list the names.",
    .flags =
        {
            [DATA] = PD_DATA_FLAG,
            [DELETE] = {"--delete", .help = "delete KEY"},
            [JSON] = {"--json", .help = "list them as JSON"},
        },
    .attempt = secret,
};
