/* Entering a plan in an output folder, unless it differs from the one there: pd_run_enrol, declared
 * in run.h. */
#include "runner/run.h"

#include "runner/prepare/contents.h"
#include "runner/prepare/monty.h"
#include "runner/schedule/scheduler.h"
#include "runner/store/ledger.h"
#include "runner/store/store_write.h"
#include "runner/store/stored_task.h"

typedef struct enrolment {
    pd_run_context run;
    pd_store *store;
    const pd_run_plan *plan;
    pd_strings *refusals;
    json_t *sources; /* the last that were found unchanged */
} enrolment;

static void enrolment_cleanup(enrolment *e)
{
    pd_run_context_cleanup(&e->run);
    json_decref(e->sources);
}

static void refuse_change(enrolment *e, const char *kind, const char *name, const char *what,
                          const pd_strings *keys)
{
    if (keys->count > 0) {
        PD_AUTO(char) *list = pd_strings_join(keys, ", ");
        bool is_walled = pd_host_walls(e->run.host) != NULL;
        const char *run = is_walled ? "the run" : pd_output_folder(e->run.output);
        pd_strings_adopt(e->refusals, pd_format("%s %s has changed since %s began: %s%s", kind,
                                                name, run, what, list));
    }
}

static pd_status compare_contents(enrolment *e, const pd_task *task, const pd_task_row *row,
                                  pd_error *err)
{
    /* A dataset's thousands of tasks often share one large repository. */
    PD_AUTO(json_t) *sources = pd_contents_name_sources(task, row->definition, row->contents);
    if (json_equal(sources, e->sources)) {
        pd_contents_forget_sources(row->contents);
    }
    PD_AUTO(json_t) *now = json_object();
    PD_AUTO(pd_strings) changed = {0};
    pd_status status = (e->plan->only_tests ? pd_contents_read_test : pd_contents_read)(
        e->run.host, task, row->contents, now, err);
    if (status == PD_OK && !e->plan->only_tests &&
        json_object_get(row->contents, PD_MOUNTS_KEY) != NULL) {
        status = pd_mounts_hash(&e->run, task, now, err);
    }
    if (pd_is_refusal(status)) {
        pd_refuse_task(e->refusals, task, err->message);
        return PD_OK;
    }
    PD_TRY(status);
    pd_contents_compare(row->contents, now, &changed);
    refuse_change(e, "task", task->id, "the content of ", &changed);
    json_decref(e->sources);
    e->sources = changed.count == 0 ? PD_TAKE(sources) : NULL;
    return PD_OK;
}

/* Under a new id, its agents would all run again, and it would count twice in every mean. */
static pd_status check_new_task(enrolment *e, const pd_task *task, pd_error *err)
{
    PD_AUTO(char) *name = NULL;
    PD_TRY(pd_task_find_old_folder(task, e->run.output, &name, err));
    if (name != NULL) {
        PD_AUTO(char) *why = pd_format("its id comes from its folder, which this run knows as %s; "
                                       "give the folder that name again, or the task its old id",
                                       name);
        pd_refuse_task(e->refusals, task, why);
    }
    return PD_OK;
}

static pd_status compare_task(enrolment *e, const pd_task *task, pd_error *err)
{
    PD_AUTO(pd_task_row) row = {0};
    PD_AUTO(pd_strings) changed = {0};
    PD_TRY(pd_wait_check(pd_host_wait(e->run.host), err));
    PD_TRY(pd_store_task(e->store, task->id, &row, err));
    if (row.definition == NULL) {
        return check_new_task(e, task, err);
    }
    pd_task_compare(task, row.definition, &e->plan->options, &changed);
    refuse_change(e, "task", task->id, "", &changed);
    /* An upload never changes, and to read a `trial:` may take a sandbox, which needs a grant. */
    bool may_differ = task->walls == NULL && row.contents != NULL && changed.count == 0;
    return may_differ ? compare_contents(e, task, &row, err) : PD_OK;
}

static pd_status compare_agent(enrolment *e, const pd_agent *agent, pd_error *err)
{
    PD_AUTO(json_t) *stored = NULL;
    PD_AUTO(json_t) *now = pd_agent_to_json(agent);
    PD_AUTO(pd_strings) changed = {0};
    PD_TRY(pd_store_agent(e->store, agent->name, &stored, err));
    if (stored == NULL) {
        return PD_OK;
    }
    if (agent->model != NULL && json_object_get(stored, "model") != NULL) {
        PD_AUTO(pd_strings) in_model = {0};
        PD_AUTO(char) *name = pd_format("%s, of agent %s,", agent->model->label, agent->name);
        pd_definitions_compare(json_object_get(stored, "model"), json_object_get(now, "model"),
                               &in_model);
        refuse_change(e, "model", name, "", &in_model);
        json_object_del(stored, "model");
        json_object_del(now, "model");
    }
    pd_definitions_compare(stored, now, &changed);
    refuse_change(e, "agent", agent->name, "", &changed);
    return PD_OK;
}

static pd_status write_plan(void *context, pd_error *err)
{
    const enrolment *e = context;
    const pd_run_plan *plan = e->plan;
    for (size_t j = 0; j < plan->agent_count; j++) {
        PD_AUTO(json_t) *definition = pd_agent_to_json(&plan->agents[j]);
        PD_TRY(pd_store_put_agent(e->store, plan->agents[j].name, definition, err));
    }
    for (size_t i = 0; i < plan->task_count; i++) {
        const pd_task *task = plan->tasks[i];
        PD_AUTO(pd_task_row) earlier = {0};
        PD_AUTO(pd_task_row) row = {0};
        PD_TRY(pd_wait_check(pd_host_wait(e->run.host), err));
        PD_TRY(task->image.build != NULL ? pd_store_task(e->store, task->id, &earlier, err)
                                         : PD_OK);
        pd_task_to_row(task, e->run.output, &earlier, &row);
        PD_TRY(pd_store_put_task(e->store, task->id, &row, err));
        for (size_t j = 0; j < plan->agent_count; j++) {
            pd_trial_key last = {task->id, plan->agents[j].name, plan->epochs};
            PD_TRY(pd_store_reopen(e->store, last, plan->retry_errors, plan->only_tests, err));
            PD_TRY(plan->only_tests ? PD_OK : pd_store_plan(e->store, last, err));
        }
    }
    PD_TRY(pd_store_clear_activity(e->store, err));
    PD_TRY(pd_stored_logs_write(e->run.output, e->run.host, err));
    return pd_store_put_note(e->store, PD_NOTE_COMMAND, plan->command, err);
}

pd_status pd_run_enrol(pd_host *host, pd_output *output, const pd_run_plan *plan,
                       pd_strings *refusals, pd_error *err)
{
    PD_AUTO(enrolment) e = {.store = pd_output_store(output), .plan = plan, .refusals = refusals};
    pd_run_context_init(&e.run, host, output, false);
    pd_host_set_variables(host, (pd_variables){plan->options.variable, plan->options.context});
    PD_TRY(pd_ledger_check(output, err));
    PD_TRY(pd_stored_logs_read(output, host, err));
    for (size_t j = 0; j < plan->agent_count && !plan->only_tests; j++) {
        PD_TRY(compare_agent(&e, &plan->agents[j], err));
    }
    for (size_t i = 0; i < plan->task_count && !pd_has_heard_enough(refusals); i++) {
        PD_TRY(compare_task(&e, plan->tasks[i], err));
    }
    if (refusals->count > 0) {
        pd_strings_adopt(
            refusals,
            pd_format("  nothing was overwritten; undo the change, %sor give --out another folder",
                      plan->only_tests ? "" : "leave that part out with --task or --agent, "));
        return PD_OK;
    }
    return pd_store_transact(e.store, false, write_plan, &e, err);
}
