/* A run's entry in the list of runs. */
#include "api/web/run.h"

#include <math.h>

static json_t *entry_new(const char *id, const char *name, const char *state, json_t *counts,
                         json_t *usage)
{
    json_t *entry =
        json_pack("{s:s, s:o, s:s, s:n, s:O?, s:[]}", "id", id, "name", pd_json_text(name), "state",
                  state, "created", "usd", json_object_get(usage, "usd"), "agents");
    static const char *const names[] = {"planned", "finished", "errors"};
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        json_object_set_new(entry, names[i],
                            json_integer(json_integer_value(json_object_get(counts, names[i]))));
    }
    return entry;
}

static void add_agent(json_t *entry, const char *name, double mean)
{
    json_array_append_new(
        json_object_get(entry, "agents"),
        json_pack("{s:o, s:o}", "agent", pd_json_text(name), "mean", pd_json_figure(mean)));
}

json_t *pd_web_entry(const pd_web_run *run, const pd_standing *standing)
{
    PD_AUTO(json_t) *counts = pd_counts_to_json(&standing->all);
    PD_AUTO(json_t) *usage = pd_costs_to_json(&standing->summary.costs);
    json_t *entry =
        entry_new(run->id, run->name, pd_run_state_name(standing->state), counts, usage);
    for (size_t i = 0; i < standing->summary.agent_count; i++) {
        const pd_agent_summary *agent = &standing->summary.agents[i];
        add_agent(entry, agent->name, pd_sample_mean(&agent->counts.scores));
    }
    return entry;
}

json_t *pd_web_folder_entry(const char *folder, size_t index)
{
    pd_error shown_once_it_is_opened;
    PD_AUTO(pd_web_run) run = {0};
    PD_AUTO(pd_standing) standing = {0};
    if (pd_web_run_open(folder, index, &run, &shown_once_it_is_opened) != PD_OK ||
        pd_standing_read(run.output, &standing, &shown_once_it_is_opened) != PD_OK) {
        return entry_new(run.id, run.name, "unreadable", NULL, NULL);
    }
    return pd_web_entry(&run, &standing);
}

json_t *pd_web_served_entry(const json_t *served)
{
    const char *id = pd_json_get_text(served, "id");
    json_t *progress = json_object_get(served, "progress");
    json_t *entry = entry_new(id, id, pd_web_served_state(served), progress,
                              json_object_get(progress, "usage"));
    json_object_set(entry, "created", json_object_get(served, "created"));
    const json_t *agents = json_object_get(progress, "agents");
    for (size_t i = 0; i < json_array_size(agents); i++) {
        const json_t *agent = json_array_get(agents, i);
        double scored = json_number_value(json_object_get(agent, "scored"));
        double sum = json_number_value(json_object_get(agent, "score_sum"));
        add_agent(entry, pd_json_get_text(agent, "agent"), scored > 0 ? sum / scored : NAN);
    }
    return entry;
}
