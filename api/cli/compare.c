/* paddock compare */
#include "api/cli/looking.h"

#include <stdio.h>
#include <string.h>

#include "api/cli/contrast.h"

enum {
    AGENTS,
    JSON
};
enum {
    MAX_CHANGED_SHOWN = 5
};

typedef struct comparing {
    size_t run_count;
    pd_output *outputs[2];
    pd_summary summaries[2];
    pd_side sides[2];    /* less their agents; with one run, both are that one */
    pd_strings names[2]; /* of the agents to compare, in pairs */
} comparing;

static void comparing_cleanup(comparing *c)
{
    for (size_t side = 0; side < 2; side++) {
        pd_strings_cleanup(&c->names[side]);
        pd_summary_cleanup(&c->summaries[side]);
        pd_output_free(c->outputs[side]);
    }
}

static bool has_agent(const comparing *c, size_t side, const char *name)
{
    return pd_summary_agent(c->sides[side].summary, name) != NULL;
}

/* Only if the sides have those agents. */
static bool add_pair(comparing *c, const char *first, const char *second)
{
    if (!has_agent(c, 0, first) || !has_agent(c, 1, second)) {
        return false;
    }
    pd_strings_add(&c->names[0], first);
    pd_strings_add(&c->names[1], second);
    return true;
}

/* A name may have a comma of its own, so each one is tried. */
static pd_status pair_as_asked(comparing *c, const char *names, pd_error *err)
{
    for (const char *at = strchr(names, ','); at != NULL; at = strchr(at + 1, ',')) {
        PD_AUTO(char) *first = pd_strndup(names, (size_t)(at - names));
        if (add_pair(c, first, at + 1) || add_pair(c, first, at + 1 + strspn(at + 1, " "))) {
            return PD_OK;
        }
    }
    if (c->run_count == 2 && add_pair(c, names, names)) {
        return PD_OK;
    }
    const char *comma = strchr(names, ',');
    if (comma == NULL ? c->run_count == 1 : strchr(comma + 1, ',') != NULL) {
        PD_AUTO(char) *list = pd_cli_agent_list(c->outputs[0]);
        pd_error_set(err, PD_ERR_INVALID, "--agents takes two names, as A,B, not \"%s\"", names);
        return pd_error_hint(err, "%s has: %s", pd_output_folder(c->outputs[0]), list);
    }
    PD_AUTO(char) *first = pd_strndup(names, strcspn(names, ","));
    if (!has_agent(c, 0, first)) {
        return pd_cli_no_such_agent(c->sides[0].output, first, err);
    }
    return pd_cli_no_such_agent(c->sides[1].output, comma != NULL ? comma + 1 : names, err);
}

static void warn_of_unpaired(const comparing *c, size_t side)
{
    const pd_summary *summary = c->sides[side].summary;
    for (size_t i = 0; i < summary->agent_count; i++) {
        if (!pd_strings_has(&c->names[side], summary->agents[i].name)) {
            pd_log_printf(pd_console_log(), PD_LOG_WARNING,
                          "agent %s is only in %s; to compare it, give --agents A,B",
                          summary->agents[i].name, pd_output_folder(c->sides[side].output));
        }
    }
}

static pd_status pair_unasked(comparing *c, pd_error *err)
{
    const pd_summary *first = c->sides[0].summary;
    const pd_summary *second = c->sides[1].summary;
    PD_AUTO(char) *first_list = pd_cli_agent_list(c->sides[0].output);
    PD_AUTO(char) *second_list = pd_cli_agent_list(c->sides[1].output);
    if (c->run_count == 1 && first->agent_count == 2) {
        (void)add_pair(c, first->agents[0].name, first->agents[1].name);
        return PD_OK;
    }
    if (c->run_count == 1) {
        pd_error_set(err, PD_ERR_INVALID, "give a second run, or two agents as --agents A,B");
        return pd_error_hint(err, "%s has: %s", pd_output_folder(c->outputs[0]), first_list);
    }
    if (first->agent_count == 1 && second->agent_count == 1) {
        (void)add_pair(c, first->agents[0].name, second->agents[0].name);
        return PD_OK;
    }
    for (size_t i = 0; i < first->agent_count; i++) {
        (void)add_pair(c, first->agents[i].name, first->agents[i].name);
    }
    if (c->names[0].count == 0) {
        pd_error_set(err, PD_ERR_INVALID,
                     "the runs have no agent's name in common; pick one of each with --agents A,B");
        return pd_error_hint(err, "%s has: %s\n  %s has: %s", pd_output_folder(c->outputs[0]),
                             first_list, pd_output_folder(c->outputs[1]), second_list);
    }
    warn_of_unpaired(c, 0);
    warn_of_unpaired(c, 1);
    return PD_OK;
}

static void warn_of_changes(const pd_comparison *c)
{
    if (c->changed == 0) {
        return;
    }
    pd_log_printf(pd_console_log(), PD_LOG_WARNING,
                  "%zu paired task%s not the same in both runs, so a difference may not be the "
                  "agent's:",
                  c->changed, c->changed == 1 ? " is" : "s are");
    for (size_t i = 0, shown = 0; i < c->pair_count && shown < MAX_CHANGED_SHOWN; i++) {
        if (c->pairs[i].changed.count > 0) {
            PD_AUTO(char) *keys = pd_strings_join(&c->pairs[i].changed, ", ");
            pd_console_say("  %s: %s", c->pairs[i].task, keys);
            shown++;
        }
    }
    if (c->changed > MAX_CHANGED_SHOWN) {
        pd_console_say("  and %zu more, which --json lists", c->changed - MAX_CHANGED_SHOWN);
    }
}

static pd_status read_runs(comparing *c, const pd_strings *folders, pd_error *err)
{
    c->run_count = folders->count;
    for (size_t i = 0; i < folders->count; i++) {
        PD_TRY(pd_cli_look_at(folders->items[i], &c->outputs[i], err));
        PD_TRY(pd_summary_read(pd_output_store(c->outputs[i]), &c->summaries[i], err));
    }
    c->sides[0] = (pd_side){c->outputs[0], &c->summaries[0]};
    c->sides[1] = c->run_count == 2 ? (pd_side){c->outputs[1], &c->summaries[1]} : c->sides[0];
    return PD_OK;
}

static pd_side side_of(const comparing *c, size_t side, size_t pair)
{
    pd_side chosen = c->sides[side];
    chosen.agent = pd_summary_agent(chosen.summary, c->names[side].items[pair]);
    return chosen;
}

static pd_status report(const pd_arguments *arguments, pd_error *err)
{
    PD_AUTO(comparing) c = {0};
    const char *names = pd_flag_value(arguments, AGENTS);
    PD_TRY(read_runs(&c, &arguments->operands, err));
    PD_TRY(names != NULL ? pair_as_asked(&c, names, err) : pair_unasked(&c, err));

    bool as_json = pd_flag_value(arguments, JSON) != NULL;
    PD_AUTO(json_t) *list = json_array();
    for (size_t i = 0; i < c.names[0].count; i++) {
        PD_AUTO(pd_comparison) comparison = {0};
        PD_TRY(pd_compare(side_of(&c, 0, i), side_of(&c, 1, i), &comparison, err));
        if (as_json) {
            json_array_append_new(list, pd_comparison_to_json(&comparison));
        } else {
            (void)fputs(i > 0 ? "\n\n" : "", stdout);
            pd_contrast_print(&comparison);
            (void)fflush(stdout); /* so that the warning follows it in a log */
        }
        warn_of_changes(&comparison);
    }
    if (as_json) {
        PD_AUTO(json_t) *json = json_pack("{s:i, s:O}", "format", 1, "comparisons", list);
        pd_console_json(json);
    }
    return PD_OK;
}

const pd_verb pd_verb_compare = {
    .name = "compare",
    .operands = "RUN [RUN]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Compare two runs or two agents, task by task.",
    .flags =
        {
            [AGENTS] = {"--agents", .value = "A,B",
                        .help = "B less A; with two runs, A of the first and B of the second"},
            [JSON] = {"--json", .help = "print the same as JSON, with every list in full"},
        },
    .attempt = report,
};
