/* paddock tenant usage */
#include "api/cli/tenant/verbs.h"

#include "api/cli/table.h"
#include "runner/model/usage.h"
#include "runner/tenant/usage.h"

enum {
    DATA,
    JSON
};

typedef struct survey {
    pd_data *data;
    json_t *reports;
} survey;

static pd_status add_report(void *context, const pd_tenant *tenant, pd_error *err)
{
    const survey *s = context;
    json_t *report = NULL;
    PD_TRY(pd_usage_report(s->data, tenant, &report, err));
    json_array_append_new(s->reports, report);
    return PD_OK;
}

static char *format_count(double count)
{
    return pd_format("%.0f", count);
}

static char *format_dollars(double usd)
{
    return pd_strdup(pd_dollars_of(usd).text);
}

static char *format_bytes(double bytes)
{
    return pd_rounded_size((uint64_t)bytes);
}

/* `quotas` may be NULL. */
static void add_amount(pd_table *table, const json_t *used, const json_t *quotas, const char *key,
                       char *(*format)(double amount))
{
    const json_t *quota = json_object_get(quotas, key);
    PD_AUTO(char) *amount = format(json_number_value(json_object_get(used, key)));
    PD_AUTO(char) *most = json_is_number(quota) ? format(json_number_value(quota)) : NULL;
    pd_table_cell(table, "%s%s%s", amount, most != NULL ? " of " : "", most != NULL ? most : "");
}

/* Quotas and what is stored are of the present, which is the first month. */
static void add_month(pd_table *table, const json_t *report, size_t index)
{
    const json_t *month = json_array_get(json_object_get(report, "months"), index);
    const json_t *quotas = index == 0 ? json_object_get(report, "quotas") : NULL;
    pd_table_row(table, pd_json_get_text(report, "tenant"));
    pd_table_cell(table, "%s", pd_json_get_text(month, "month"));
    add_amount(table, month, NULL, "trials", format_count);
    pd_table_cell(table, "%.2f",
                  json_number_value(json_object_get(month, "sandbox_seconds")) / 3600);
    add_amount(table, month, quotas, "model_tokens", format_count);
    add_amount(table, month, quotas, "model_usd", format_dollars);
    if (index == 0) {
        add_amount(table, json_object_get(report, "used"), quotas, "stored_bytes", format_bytes);
    }
}

static void print_table(const json_t *reports, bool every_month)
{
    static const char *const heads[] = {"month",  "trials",  "sandbox hours",
                                        "tokens", "dollars", "stored"};
    PD_AUTO(pd_table) table = {0};
    pd_table_row(&table, "tenant");
    for (size_t i = 0; i < PD_COUNT(heads); i++) {
        pd_table_cell(&table, "%s", heads[i]);
    }
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        size_t months = every_month ? json_array_size(json_object_get(report, "months")) : 1;
        for (size_t j = 0; j < months; j++) {
            add_month(&table, report, j);
        }
    }
    pd_table_print(&table, "", false);
}

static pd_status usage(const pd_arguments *arguments, pd_error *err)
{
    PD_AUTO(pd_subject) subject = {0};
    PD_TRY(pd_subject_open(arguments, &subject, err));
    PD_AUTO(json_t) *reports = json_array();
    survey s = {subject.data, reports};
    PD_TRY(subject.tenant != NULL ? add_report(&s, subject.tenant, err)
                                  : pd_tenants_each(subject.data, add_report, &s, err));
    if (pd_flag_value(arguments, JSON) != NULL) {
        pd_console_json(reports);
    } else {
        print_table(reports, subject.tenant != NULL);
    }
    return PD_OK;
}

const pd_verb pd_verb_tenant_usage = {
    .name = "usage",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "Show what each has used this month, or one in every month.",
    .flags = {[DATA] = PD_DATA_FLAG, [JSON] = {"--json", .help = "list it all as JSON"}},
    .attempt = usage,
};
