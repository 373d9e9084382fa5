/* paddock tenant */
#include "api/cli/tenant/verbs.h"

#include <errno.h>
#include <stdio.h>

pd_status pd_cli_open_data(const pd_arguments *arguments, bool make, pd_data **out, pd_error *err)
{
    const char *folder = pd_flag_value(arguments, 0);
    if (folder == NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "name the server's data folder with --data DIR");
    }
    PD_TRY(pd_cli_check_folder(folder, false, err));
    return pd_data_open(folder, make, out, err);
}

pd_status pd_subject_open(const pd_arguments *arguments, pd_subject *out, pd_error *err)
{
    PD_TRY(pd_cli_open_data(arguments, false, &out->data, err));
    return arguments->operands.count > 0
               ? pd_tenant_by_name(out->data, arguments->operands.items[0], &out->tenant, err)
               : PD_OK;
}

void pd_subject_cleanup(pd_subject *subject)
{
    pd_tenant_free(subject->tenant);
    pd_data_free(subject->data);
}

pd_status pd_cli_print_token(const char *token, pd_error *err)
{
    if (dprintf(fileno(stdout), "%s\n", token) < 0) {
        pd_error_os(err, errno, "the token was made, but could not be printed");
        err->status = PD_ERR_IO;
        return pd_error_hint(err, "`paddock tenant token` makes another");
    }
    return PD_OK;
}

static const pd_verb *const verbs[] = {
    &pd_verb_tenant_add,    &pd_verb_tenant_list,
    &pd_verb_tenant_show,   &pd_verb_tenant_set,
    &pd_verb_tenant_token,  &pd_verb_tenant_secret,
    &pd_verb_tenant_usage,  &pd_verb_tenant_audit,
    &pd_verb_tenant_remove, NULL,
};

const pd_verb pd_verb_tenant = {
    .name = "tenant",
    .operands = "COMMAND",
    .summary = "Manage a server's tenants, whether or not it runs.",
    .verbs = verbs,
};
