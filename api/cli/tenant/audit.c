/* paddock tenant audit */
#include "api/cli/tenant/verbs.h"

#include <stdio.h>

#include "api/cli/table.h"
#include "base/units.h"
#include "runner/tenant/audit.h"

enum {
    DATA,
    SINCE,
    JSON
};

static void print_text(void *context, const pd_audit_entry *entry)
{
    (void)context;
    pd_print_line("%s  %-18s  %s  %s%s%s", pd_timestamp_of(entry->time_ms).text, entry->actor,
                  entry->tenant != NULL ? entry->tenant : "-", entry->action,
                  entry->object != NULL ? "  " : "", entry->object != NULL ? entry->object : "");
}

static void print_json(void *context, const pd_audit_entry *entry)
{
    (void)context;
    PD_AUTO(json_t) *line =
        json_pack("{ss so so so so}", "time", pd_timestamp_of(entry->time_ms).text, "actor",
                  pd_json_text(entry->actor), "tenant", pd_json_text(entry->tenant), "action",
                  pd_json_text(entry->action), "object", pd_json_text(entry->object));
    PD_AUTO(char) *text = pd_json_dump(line, false);
    (void)fputs(text, stdout);
}

/* The name is not looked up, since the log outlasts its tenants. */
static pd_status audit(const pd_arguments *arguments, pd_error *err)
{
    const char *since = pd_flag_value(arguments, SINCE);
    int64_t age_ms = 0;
    if (since != NULL && pd_parse_duration(since, &age_ms, err) != PD_OK) {
        return pd_error_wrap(err, "--since");
    }
    PD_AUTO(pd_data) *data = NULL;
    PD_TRY(pd_cli_open_data(arguments, false, &data, err));
    return pd_audit_each(data, pd_strings_argv(&arguments->operands)[0],
                         since != NULL ? pd_data_now_ms() - age_ms : 0,
                         pd_flag_value(arguments, JSON) != NULL ? print_json : print_text, NULL,
                         err);
}

const pd_verb pd_verb_tenant_audit = {
    .name = "audit",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "Print who changed what, oldest first.",
    .flags =
        {
            [DATA] = PD_DATA_FLAG,
            [SINCE] = {"--since", .value = "DURATION", .help = "only what is newer, such as 7d"},
            [JSON] = {"--json", .help = "one JSON object a line"},
        },
    .attempt = audit,
};
