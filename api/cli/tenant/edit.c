/* paddock tenant add, and paddock tenant set */
#include "api/cli/tenant/verbs.h"

#include <unistd.h>

#include "runner/tenant/roster.h"

enum {
    DATA,
    UNSET
};

static pd_edits edits_of(const pd_arguments *arguments)
{
    return (pd_edits){pd_strings_argv(&arguments->flags[UNSET]),
                      pd_strings_argv(&arguments->operands) + 1};
}

static void warn_if_idle(pd_data *data, const char *name)
{
    pd_error ignored;
    PD_AUTO(pd_tenant) *tenant = NULL;
    if (pd_tenant_by_name(data, name, &tenant, &ignored) == PD_OK &&
        !tenant->settings.walls.local && tenant->settings.walls.images.count == 0) {
        pd_console_say("%s can run nothing until it is granted images or the local back end\n"
                       "  see `paddock tenant show %s`, and `paddock tenant set`",
                       name, name);
    }
}

static pd_status add(const pd_arguments *arguments, pd_error *err)
{
    const char *name = arguments->operands.items[0];
    PD_TRY(pd_tenant_check(name, edits_of(arguments), err));
    PD_AUTO(pd_data) *data = NULL;
    PD_TRY(pd_cli_open_data(arguments, true, &data, err));
    pd_token token = pd_token_new();
    PD_TRY(pd_tenant_add(data, name, edits_of(arguments), &token, err));
    if (isatty(STDERR_FILENO) != 0) {
        warn_if_idle(data, name);
    }
    return pd_cli_print_token(token.text, err);
}

const pd_verb pd_verb_tenant_add = {
    .name = "add",
    .operands = "NAME [KEY=VALUE...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Add a tenant, and print its token.",
    .flags = {[DATA] = PD_DATA_FLAG},
    .attempt = add,
};

static pd_status set(const pd_arguments *arguments, pd_error *err)
{
    if (arguments->operands.count == 1 && arguments->flags[UNSET].count == 0) {
        pd_error_set(err, PD_ERR_INVALID, "give KEY=VALUE or --unset KEY after the tenant's name");
        return pd_error_hint(err, "`paddock tenant show NAME` lists the keys");
    }
    PD_AUTO(pd_subject) subject = {0};
    PD_TRY(pd_subject_open(arguments, &subject, err));
    return pd_tenant_set(subject.data, subject.tenant, edits_of(arguments), err);
}

const pd_verb pd_verb_tenant_set = {
    .name = "set",
    .operands = "NAME [KEY=VALUE...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Change its settings, as in quotas.cpus=4.",
    .flags =
        {
            [DATA] = PD_DATA_FLAG,
            [UNSET] = {"--unset", .value = "KEY", .repeats = true,
                       .help = "go back to the server's default for a key, or a group of keys"},
        },
    .attempt = set,
};
