#include "api/cli/looking.h"

pd_status pd_cli_look_at(const char *folder, pd_output **out, pd_error *err)
{
    PD_AUTO(pd_output) *output = NULL;
    PD_TRY(pd_cli_check_folder(folder, true, err));
    PD_TRY(pd_output_read(folder, &output, err));
    PD_TRY(pd_store_hold_view(pd_output_store(output), err));
    *out = PD_TAKE(output);
    return PD_OK;
}

char *pd_cli_agent_list(const pd_output *output)
{
    pd_error only_for_a_hint;
    PD_AUTO(pd_strings) names = {0};
    (void)pd_store_agent_names(pd_output_store(output), &names, &only_for_a_hint);
    return names.count > 0 ? pd_strings_join(&names, ", ") : pd_strdup("none");
}

pd_status pd_cli_no_such_agent(const pd_output *output, const char *name, pd_error *err)
{
    PD_AUTO(char) *names = pd_cli_agent_list(output);
    pd_error_set(err, PD_ERR_INVALID, "%s has no agent \"%s\"", pd_output_folder(output), name);
    return pd_error_hint(err, "it has: %s", names);
}
