/* paddock tenant remove */
#include "api/cli/tenant/verbs.h"

#include "runner/tenant/removal.h"

enum {
    SERVER_PATIENCE_MS = 2 * 60 * 1000,
    LOOK_EVERY_MS = 50,
};

/* A removal that was cut short has no tenant left to find, and is only taken up again. */
static pd_status begin(pd_data *data, const char *name, pd_error *err)
{
    PD_AUTO(pd_strings) pending = {0};
    PD_TRY(pd_removals_pending(data, name, &pending, err));
    PD_AUTO(pd_tenant) *tenant = NULL;
    pd_status status = pd_tenant_by_name(data, name, &tenant, err);
    if (status == PD_ERR_NOT_FOUND && pending.count > 0) {
        return PD_OK;
    }
    return status == PD_OK ? pd_removal_begin(data, tenant, err) : status;
}

static pd_status finish(pd_data *data, const char *name, pd_error *err)
{
    pd_wait patience = pd_wait_within((pd_wait){0}, SERVER_PATIENCE_MS);
    for (;;) {
        PD_AUTO(pd_strings) pending = {0};
        PD_TRY(pd_removals_pending(data, name, &pending, err));
        if (pending.count == 0) {
            return PD_OK;
        }
        if (!pd_data_is_served(data)) {
            PD_TRY(pd_removal_finish(data, pending.items[0], pd_console_log(), (pd_wait){0}, err));
        } else if (pd_sleep(LOOK_EVERY_MS, patience, err) != PD_OK) {
            return pd_error_set(err, PD_ERR_TIMEOUT, "the server is still at it; see its log");
        }
    }
}

static pd_status remove_tenant(const pd_arguments *arguments, pd_error *err)
{
    const char *name = arguments->operands.items[0];
    PD_AUTO(pd_data) *data = NULL;
    PD_TRY(pd_cli_open_data(arguments, false, &data, err));
    PD_TRY(begin(data, name, err));
    if (finish(data, name, err) != PD_OK) {
        pd_error_set(err, PD_ERR_IO, "%s is removed, but not yet all that it stored: %s", name,
                     err->message);
        return pd_error_hint(err, "a running server keeps trying; with none, run this again");
    }
    return PD_OK;
}

const pd_verb pd_verb_tenant_remove = {
    .name = "remove",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "End its work, and delete it with all that it stored.",
    .flags = {PD_DATA_FLAG},
    .attempt = remove_tenant,
};
