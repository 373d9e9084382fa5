/* How a run stands, and its grid. The grid's rows are written as text: as JSON values they would
 * take ten times the memory. */
#include "api/web/run.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "runner/store/glance.h"

enum {
    HAS_WARNINGS = 1,
    HAS_PROTECTED_EDITS = 2,
    HAS_INCOMPLETE_DIFF = 4,
    HAS_DENIALS = 8,
};

typedef struct grid {
    const pd_summary *summary;
    pd_wait wait;
    pd_buffer *text;
    size_t rows;
    size_t cell;       /* of the summary's `tasks`, which come in the order of the rows */
    size_t task;       /* of its `task_ids` */
    int64_t *phase_ms; /* by agent, then phase */
} grid;

static void grid_cleanup(grid *g)
{
    free(g->phase_ms);
}

static pd_status find_cell(grid *g, pd_trial_key key, pd_error *err)
{
    const pd_summary *summary = g->summary;
    for (; g->cell < summary->task_count; g->cell++) {
        const pd_task_summary *cell = &summary->tasks[g->cell];
        g->task += cell->task != summary->task_ids.items[g->task] ? 1 : 0;
        if (strcmp(cell->task, key.task) == 0 &&
            strcmp(summary->agents[cell->agent].name, key.agent) == 0) {
            return PD_OK;
        }
    }
    return pd_error_set(err, PD_ERR_IO, "the run's store changed while it was read");
}

static pd_status add_figure(pd_buffer *text, double value, pd_error *err)
{
    return isfinite(value) ? pd_buffer_printf(text, err, ",%.15g", value)
                           : pd_buffer_printf(text, err, ",null");
}

static pd_status add_result(grid *g, size_t agent, const pd_glance *trial, pd_error *err)
{
    int64_t total_ms = 0;
    for (pd_phase phase = 0; phase < PD_PHASE_COUNT; phase++) {
        g->phase_ms[(agent * PD_PHASE_COUNT) + phase] += trial->timing_ms[phase];
        total_ms += phase != PD_PHASE_QUEUE ? trial->timing_ms[phase] : 0;
    }
    PD_TRY(pd_buffer_printf(g->text, err, "\"%s\"", pd_trial_status_name(trial->status)));
    PD_TRY(add_figure(g->text, trial->score, err));
    PD_TRY(add_figure(g->text, trial->usd, err));
    PD_TRY(pd_buffer_printf(g->text, err, ",%" PRId64, total_ms));
    PD_TRY(trial->has_diff ? pd_buffer_printf(g->text, err, ",%" PRId64 ",%" PRId64 ",%" PRId64,
                                              trial->files, trial->added, trial->removed)
                           : pd_buffer_printf(g->text, err, ",null,null,null"));
    return pd_buffer_printf(g->text, err, ",%d]",
                            (trial->has_warnings ? HAS_WARNINGS : 0) |
                                (trial->has_protected_edits ? HAS_PROTECTED_EDITS : 0) |
                                (trial->has_incomplete_diff ? HAS_INCOMPLETE_DIFF : 0) |
                                (trial->has_denials ? HAS_DENIALS : 0));
}

static pd_status add_row(void *context, const pd_glance *trial, pd_error *err)
{
    grid *g = context;
    PD_TRY(pd_wait_check(g->wait, err));
    PD_TRY(find_cell(g, trial->key, err));
    size_t agent = g->summary->tasks[g->cell].agent;
    PD_TRY(pd_buffer_printf(g->text, err, "%s[%zu,%zu,%u,", g->rows++ > 0 ? "," : "", g->task,
                            agent, trial->key.epoch));
    return trial->has_ended
               ? add_result(g, agent, trial, err)
               : pd_buffer_printf(g->text, err, "null,null,null,null,null,null,null,0]");
}

static json_t *describe_axes(const grid *g)
{
    json_t *phases = json_array();
    for (pd_phase phase = 0; phase < PD_PHASE_COUNT; phase++) {
        json_array_append_new(phases, json_string(pd_phase_name(phase)));
    }
    json_t *agents = json_array();
    json_t *times = json_array();
    for (size_t agent = 0; agent < g->summary->agent_count; agent++) {
        json_t *sums = json_array();
        for (size_t phase = 0; phase < PD_PHASE_COUNT; phase++) {
            json_array_append_new(sums,
                                  json_integer(g->phase_ms[(agent * PD_PHASE_COUNT) + phase]));
        }
        json_array_append_new(times, sums);
        json_array_append_new(agents, pd_json_text(g->summary->agents[agent].name));
    }
    return json_pack("{s:o, s:o, s:o, s:o}", "tasks", pd_json_texts(&g->summary->task_ids),
                     "agents", agents, "phases", phases, "phase_ms", times);
}

/* Ends an object that `into` has begun with the members of `rest`, which it takes over. */
static pd_status end_object(pd_buffer *into, json_t *rest, pd_error *err)
{
    PD_AUTO(json_t) *owned = rest;
    PD_AUTO(char) *text = pd_json_dump(owned, false);
    text[0] = ',';
    return pd_buffer_add(into, text, strlen(text) - 1, err);
}

static pd_status add_grid(const pd_web_run *run, const pd_summary *summary, pd_buffer *into,
                          pd_error *err)
{
    PD_AUTO(grid) g = {summary, run->wait, into};
    g.phase_ms = pd_alloc((summary->agent_count + 1) * PD_PHASE_COUNT * sizeof *g.phase_ms);
    PD_TRY(pd_buffer_printf(into, err, "{\"trials\":["));
    PD_TRY(pd_store_each_glance(pd_output_store(run->output), add_row, &g, err));
    PD_TRY(pd_buffer_printf(into, err, "]"));
    return end_object(into, describe_axes(&g), err);
}

static json_t *describe_run(const pd_web_run *run, const pd_standing *standing, const char *version)
{
    const char *state = pd_run_state_name(standing->state);
    bool is_live = standing->state == PD_RUN_RUNNING || standing->state == PD_RUN_PAUSED;
    json_t *reasons = json_array();
    if (run->served != NULL) {
        state = pd_web_served_state(run->served);
        is_live = pd_web_run_is_live(run);
        json_array_extend(reasons, json_object_get(run->served, "reasons"));
    } else if (standing->why_left != NULL) {
        json_array_append_new(reasons, pd_json_text(standing->why_left));
    }
    json_t *shown = pd_standing_to_json(standing);
    /* A command line is not for all who see a report. */
    json_object_set_new(shown, "resume", json_null());
    return json_pack("{s:s, s:o, s:s, s:b, s:o, s:o, s:s}", "id", run->id, "name",
                     pd_json_text(run->name), "state", state, "live", is_live && !run->is_frozen,
                     "reasons", reasons, "standing", shown, "version", version);
}

pd_status pd_web_overview_of(const pd_web_run *run, const pd_standing *standing, const char *have,
                             pd_buffer *into, pd_error *err)
{
    pd_hash version;
    PD_TRY(pd_store_version(pd_output_store(run->output), &version, err));
    PD_TRY(pd_buffer_printf(into, err, "{\"grid\":"));
    PD_TRY(have != NULL && strcmp(have, version.hex) == 0
               ? pd_buffer_printf(into, err, "null")
               : add_grid(run, &standing->summary, into, err));
    PD_TRY(end_object(into, describe_run(run, standing, version.hex), err));
    return pd_buffer_printf(into, err, "\n");
}

pd_status pd_web_overview(const pd_web_run *run, const char *have, pd_buffer *into, pd_error *err)
{
    PD_AUTO(pd_standing) standing = {0};
    PD_TRY(pd_standing_read(run->output, &standing, err));
    return pd_web_overview_of(run, &standing, have, into, err);
}
