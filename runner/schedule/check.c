/* Whether a plan can be run at all: pd_run_check and its parts, declared in run.h. */
#include "runner/run.h"

#include <inttypes.h>
#include <string.h>

#include "base/walled.h"
#include "runner/network/proxy.h"
#include "runner/prepare/locations.h"
#include "runner/prepare/monty.h"
#include "runner/schedule/scheduler.h"
#include "sandbox/backends/docker/dockerfile.h"

enum {
    MAX_REFUSALS = 20
};

bool pd_has_heard_enough(pd_strings *refusals)
{
    if (refusals->count == MAX_REFUSALS) {
        pd_strings_add(refusals, "the other tasks were not looked at");
    }
    return refusals->count >= MAX_REFUSALS;
}

void pd_refuse_task(pd_strings *refusals, const pd_task *task, const char *why)
{
    PD_AUTO(char) *veiled = pd_walled_veil(task->walls, why);
    pd_strings_adopt(refusals, pd_format("%s: task %s: %s", task->path, task->id, veiled));
}

/* An image's own WORKDIR, and links, are known only in the sandbox, where `to` is checked again. */
static pd_status check_bundle(const pd_agent *agent, const pd_task *task, pd_error *err)
{
    const char *workdir = pd_task_known_workdir(task);
    if (workdir != NULL && pd_bundle_check_apart(agent->bundle.to, workdir, err) != PD_OK) {
        return pd_error_wrap(err, "the bundle of agent %s", agent->name);
    }
    PD_AUTO(char) *held = pd_task_private_beneath(task, agent->bundle.from);
    if (held != NULL) {
        pd_error_set(err, PD_ERR_INVALID, "the bundle of agent %s holds %s, which it must not see",
                     agent->name, held);
        return pd_error_hint(err, "give the bundle a folder of its own");
    }
    return PD_OK;
}

static pd_status check_key(const pd_agent *agent, const char *where, const pd_strings *written,
                           pd_error *err)
{
    PD_AUTO(char) *variable =
        agent->model != NULL ? pd_model_key_holder(agent->model, written) : NULL;
    if (variable == NULL) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_INVALID,
                 "%s.%s spells out the key of the model \"%s\", and a run stores its tasks", where,
                 variable, agent->model->label);
    return pd_error_hint(err, "remove it; or, if the task itself needs the key, write ${NAME}");
}

/* `previous` has passed, or is NULL. */
static pd_status check_agent(const pd_agent *agent, const pd_task *task, const pd_task *previous,
                             pd_error *err)
{
    PD_TRY(check_key(agent, "sandbox.env", &task->sandbox.env_written, err));
    PD_TRY(check_key(agent, "test.env", &task->test.env_written, err));
    /* The check reads all of a script, and asks nothing more of the task than this. */
    bool is_alike = previous != NULL && pd_task_is_in_monty(task) == pd_task_is_in_monty(previous);
    PD_TRY(is_alike ? PD_OK : pd_agent_check_fit(agent, task, err));
    if (agent->bundle.to != NULL) {
        return check_bundle(agent, task, err);
    }
    if (agent->kind == PD_AGENT_ORACLE && !pd_task_has_solution(task)) {
        pd_error_set(err, PD_ERR_INVALID, "it has no `solution`, which is what oracle does");
        return pd_error_hint(err, "add one, or pick other tasks with --task");
    }
    const char *script = task->agent.script;
    bool is_known = is_alike && script != NULL && previous->agent.script != NULL &&
                    strcmp(script, previous->agent.script) == 0;
    if (agent->kind != PD_AGENT_OF_TASK || is_known) {
        return PD_OK;
    }
    PD_AUTO(pd_agent) own = {0};
    PD_TRY(pd_agent_from_task(task, &own, err));
    return pd_agent_check_fit(&own, task, err);
}

/* Agents may share a model, and so what that lacks. */
static void add_lacks(const pd_agent *agent, pd_strings *refusals)
{
    for (size_t i = 0; i < agent->lacks.count; i++) {
        if (!pd_strings_has(refusals, agent->lacks.items[i])) {
            pd_strings_add(refusals, agent->lacks.items[i]);
        }
    }
}

/* It is no refusal, since a test may call a model of its own accord. */
static void warn_of_key_in_env(const pd_host *host, const pd_run_plan *plan)
{
    for (size_t j = 0; j < plan->agent_count; j++) {
        const pd_model *model = plan->agents[j].model;
        for (size_t i = 0; model != NULL && i < plan->task_count; i++) {
            const pd_task *task = plan->tasks[i];
            PD_AUTO(char) *variable = pd_model_key_holder(model, &task->sandbox.env);
            if (variable != NULL) {
                pd_log_printf(pd_host_log(host), PD_LOG_WARNING,
                              "%s: sandbox.env.%s puts the key of the model \"%s\" in the sandbox, "
                              "where agents can read it; a call made with it is in no budget",
                              task->path, variable, model->label);
                return;
            }
        }
    }
}

void pd_run_check_task(const pd_run_plan *plan, const pd_task *task, const pd_task *previous,
                       pd_strings *refusals)
{
    previous = refusals->count == 0 ? previous : NULL;
    for (size_t j = 0; j < plan->agent_count && !pd_has_heard_enough(refusals); j++) {
        pd_error why;
        if (check_agent(&plan->agents[j], task, previous, &why) != PD_OK) {
            pd_refuse_task(refusals, task, why.message);
        }
    }
}

bool pd_run_asks_of_tasks(const pd_run_plan *plan)
{
    for (const pd_agent *agent = plan->agents; agent < plan->agents + plan->agent_count; agent++) {
        if (agent->model != NULL || agent->bundle.to != NULL ||
            (agent->kind != PD_AGENT_IDLE && pd_shell_script(&agent->run) == NULL)) {
            return true;
        }
    }
    return false;
}

static void check_agents(const pd_run_plan *plan, pd_strings *refusals)
{
    for (size_t j = 0; j < plan->agent_count; j++) {
        add_lacks(&plan->agents[j], refusals);
    }
    for (size_t i = 0; i < plan->task_count; i++) {
        pd_run_check_task(plan, plan->tasks[i], i > 0 ? plan->tasks[i - 1] : NULL, refusals);
    }
}

/* A dataset's rows often share one. */
static void check_dockerfiles(const pd_walls *walls, const pd_run_plan *plan, pd_strings *refusals)
{
    PD_AUTO(json_t) *seen = json_object();
    for (size_t i = 0; walls != NULL && i < plan->task_count && !pd_has_heard_enough(refusals);
         i++) {
        const char *path = plan->tasks[i]->image.dockerfile;
        if (path == NULL || json_object_get(seen, path) != NULL) {
            continue;
        }
        json_object_set_new_nocheck(seen, path, json_true());
        pd_error why;
        if (pd_dockerfile_check(walls, path, &why) != PD_OK) {
            pd_strings_adopt(refusals, pd_printable(why.message));
        }
    }
}

static bool has_closed_phase(const pd_task *task)
{
    const bool runs[PD_NETWORK_PHASE_COUNT] = {[PD_NETWORK_SETUP] = task->setup.count > 0,
                                               [PD_NETWORK_AGENT] = true,
                                               [PD_NETWORK_TEST] = task->test.run.count > 0};
    bool found = false;
    for (pd_network_phase phase = 0; phase < PD_NETWORK_PHASE_COUNT; phase++) {
        found |= runs[phase] && pd_network_of(task, phase) != PD_TASK_NETWORK_OPEN;
    }
    return found;
}

static pd_status check_sandbox(pd_host *host, pd_engine *engine, const pd_task *task, pd_error *err)
{
    pd_image_source like = pd_task_image_source(task);
    like.network = !has_closed_phase(task);
    return pd_engine_check(engine, &like, pd_host_wait(host), err);
}

/* A back end may find out by trying, which is slow, and a dataset's rows mostly ask for the same.
 */
static pd_status check_limits(pd_host *host, const pd_run_plan *plan, pd_strings *refusals,
                              pd_error *err)
{
    PD_AUTO(json_t) *passed = json_object();
    for (size_t i = 0; i < plan->task_count && !pd_has_heard_enough(refusals); i++) {
        const pd_task *task = plan->tasks[i];
        pd_limits limits = pd_task_limits(task);
        PD_AUTO(char) *asked =
            pd_format("%s %s %" PRIu64 " %a %" PRIu64 " %" PRIu64 " %d", task->sandbox.backend,
                      pd_task_command_backend(task), limits.memory_bytes, limits.cpus, limits.pids,
                      limits.disk_bytes, pd_task_is_on_cluster(task) && has_closed_phase(task));
        if (json_object_get(passed, asked) != NULL) {
            continue;
        }
        pd_engine *engine = NULL;
        PD_TRY(pd_wait_check(pd_host_wait(host), err));
        pd_status status = pd_host_engine(host, pd_task_command_backend(task), &engine, err);
        if (pd_task_has_bad_cluster(task, status) && pd_host_walls(host) == NULL) {
            pd_strings_adopt(refusals, pd_format("paddock: %s", err->message));
            return PD_OK;
        }
        PD_TRY(status);
        status = check_sandbox(host, engine, task, err);
        if (status == PD_OK && pd_task_is_in_monty(task) && !plan->only_tests) {
            PD_TRY(pd_host_engine(host, task->sandbox.backend, &engine, err));
            status = engine->backend->revive(engine, pd_host_wait(host), err);
            /* To a tenant it is as a back end that is not granted: no later try would do better. */
            PD_TRY(pd_host_walls(host) == NULL ? status : PD_OK);
            status = status == PD_OK ? engine->backend->check_limits(engine, &limits, err) : status;
        }
        status = status == PD_OK ? pd_plan_check_fit(host, plan, task, err) : status;
        if (pd_is_refusal(status)) {
            pd_refuse_task(refusals, task, err->message);
            continue;
        }
        PD_TRY(status);
        json_object_set_new_nocheck(passed, asked, json_true());
    }
    return PD_OK;
}

pd_status pd_run_check(pd_host *host, const pd_run_plan *plan, pd_strings *refusals, pd_error *err)
{
    uint64_t trials = (uint64_t)plan->task_count * plan->agent_count * plan->epochs;
    if (trials > PD_MAX_TRIALS && !plan->only_tests) {
        pd_strings_adopt(refusals,
                         pd_format("that is %" PRIu64 " trials, and one command takes up to "
                                   "%" PRIu64,
                                   trials, PD_MAX_TRIALS));
    }
    if (!plan->only_tests) {
        check_agents(plan, refusals);
    }
    check_dockerfiles(pd_host_walls(host), plan, refusals);
    if (refusals->count > 0) {
        return PD_OK;
    }
    warn_of_key_in_env(host, plan);
    return check_limits(host, plan, refusals, err);
}
