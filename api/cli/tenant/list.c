/* paddock tenant list, and paddock tenant show */
#include "api/cli/tenant/verbs.h"

#include "api/cli/table.h"

enum {
    DATA,
    JSON
};

static json_t *tenant_to_json(const pd_tenant *tenant)
{
    return json_pack("{ss ss ss so sO}", "name", tenant->name, "id", tenant->id, "created",
                     pd_timestamp_of(tenant->created_ms).text, "settings",
                     pd_settings_to_json(&tenant->settings), "own", tenant->own);
}

/* As `set` takes it. The caller frees it. */
static char *spell(const json_t *map, const char *key)
{
    const json_t *value = json_object_get(map, key);
    if (json_is_array(value)) {
        PD_AUTO(pd_strings) items = {0};
        pd_json_get_texts(map, key, &items);
        return pd_strings_join(&items, ",");
    }
    if (json_is_number(value)) {
        return pd_format("%.15g", json_number_value(value));
    }
    return pd_strdup(json_is_string(value) ? json_string_value(value)
                     : json_is_true(value) ? "true"
                                           : "false");
}

/* Adds KEY=VALUE for each setting in `map`. */
static void flatten(json_t *map, const char *prefix, pd_strings *into)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(map, key, value)
    {
        if (json_is_object(value)) {
            PD_AUTO(char) *longer = pd_format("%s%s.", prefix, key);
            flatten(value, longer, into);
        } else {
            PD_AUTO(char) *text = spell(map, key);
            pd_strings_adopt(into, pd_format("%s%s=%s", prefix, key, text));
        }
    }
}

static pd_status add_json(void *list, const pd_tenant *tenant, pd_error *err)
{
    (void)err;
    json_array_append_new(list, tenant_to_json(tenant));
    return PD_OK;
}

static pd_status add_row(void *table, const pd_tenant *tenant, pd_error *err)
{
    (void)err;
    PD_AUTO(pd_strings) own = {0};
    flatten(tenant->own, "", &own);
    PD_AUTO(char) *words = pd_strings_join(&own, " ");
    pd_table_row(table, tenant->name);
    pd_table_cell(table, "%.10s", pd_timestamp_of(tenant->created_ms).text);
    pd_table_cell(table, "%s", own.count > 0 ? words : "-");
    return PD_OK;
}

static pd_status list(const pd_arguments *arguments, pd_error *err)
{
    PD_AUTO(pd_data) *data = NULL;
    PD_TRY(pd_cli_open_data(arguments, false, &data, err));
    if (pd_flag_value(arguments, JSON) != NULL) {
        PD_AUTO(json_t) *tenants = json_array();
        PD_TRY(pd_tenants_each(data, add_json, tenants, err));
        pd_console_json(tenants);
        return PD_OK;
    }
    PD_AUTO(pd_table) table = {0};
    pd_table_row(&table, "tenant");
    pd_table_cell(&table, "added");
    pd_table_cell(&table, "own settings");
    PD_TRY(pd_tenants_each(data, add_row, &table, err));
    pd_table_print(&table, "", true);
    return PD_OK;
}

const pd_verb pd_verb_tenant_list = {
    .name = "list",
    .operands = "",
    .summary = "List the tenants.",
    .flags = {[DATA] = PD_DATA_FLAG, [JSON] = {"--json", .help = "with all their settings"}},
    .attempt = list,
};

static pd_status show(const pd_arguments *arguments, pd_error *err)
{
    PD_AUTO(pd_subject) subject = {0};
    PD_TRY(pd_subject_open(arguments, &subject, err));
    PD_AUTO(json_t) *tenant = tenant_to_json(subject.tenant);
    if (pd_flag_value(arguments, JSON) != NULL) {
        pd_console_json(tenant);
        return PD_OK;
    }
    PD_AUTO(pd_strings) lines = {0};
    flatten(json_object_get(tenant, "settings"), "", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        pd_print_line("%s", lines.items[i]);
    }
    return PD_OK;
}

const pd_verb pd_verb_tenant_show = {
    .name = "show",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print the settings that hold for one.",
    .flags = {[DATA] = PD_DATA_FLAG, [JSON] = {"--json", .help = "print them as JSON"}},
    .attempt = show,
};
