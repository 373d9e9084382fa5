/* paddock validate */
#include "api/cli/running.h"

#include <limits.h>
#include <stdio.h>

#include "api/cli/table.h"
#include "runner/selection.h"
#include "runner/validation.h"

enum {
    EPOCHS = PD_FLAG_OWN,
    LIMIT,
};
enum {
    DEFAULT_EPOCHS = 3
};

typedef struct order {
    pd_selection all; /* the tasks to report on */
    pd_selection runnable;
    unsigned epochs;
} order;

static void order_cleanup(order *o)
{
    pd_selection_cleanup(&o->all);
    pd_selection_cleanup(&o->runnable);
}

static void print_flaws(const pd_task *task, const pd_validation *v, const char *folder)
{
    static const char *const words[PD_FLAW_COUNT] = {
        [PD_FLAW_NO_TEST] = "it has no test",
        [PD_FLAW_NO_SOLUTION] = "it has no solution",
        [PD_FLAW_ORACLE_FAILS] = "its solution fails",
        [PD_FLAW_IDLE_PASSES] = "it passes with no change",
        [PD_FLAW_FLAKY] = "it is flaky",
        [PD_FLAW_ERROR] = "a trial ended in an error",
        [PD_FLAW_UNFINISHED] = "its trials are not all done",
    };
    PD_AUTO(pd_strings) found = {0};
    for (pd_flaw flaw = 0; flaw < PD_FLAW_COUNT; flaw++) {
        if (v->flaws[flaw]) {
            pd_strings_add(&found, words[flaw]);
        }
    }
    PD_AUTO(char) *list = pd_strings_join(&found, "; ");
    pd_print_line("%s: %s", task->id, list);
    if (v->oracle.scored + v->idle.scored > 0) {
        printf("  oracle passed %u of %u, idle %u of %u\n", v->oracle.passed, v->oracle.scored,
               v->idle.passed, v->idle.scored);
    }
    if (v->error != NULL) {
        pd_print_line("  %s", v->error);
    }
    if (folder != NULL) {
        pd_print_line("  see %s", folder);
    }
}

static json_t *describe(const pd_task *task, const pd_validation *v, const char *folder)
{
    json_t *flaws = json_array();
    for (pd_flaw flaw = 0; flaw < PD_FLAW_COUNT; flaw++) {
        if (v->flaws[flaw]) {
            json_array_append_new(flaws, json_string(pd_flaw_name(flaw)));
        }
    }
    return json_pack("{s:o, s:o, s:{s:i, s:i}, s:{s:i, s:i}, s:o, s:o}", "task",
                     pd_json_text(task->id), "flaws", flaws, PD_ORACLE_AGENT, "passed",
                     v->oracle.passed, "scored", v->oracle.scored, PD_IDLE_AGENT, "passed",
                     v->idle.passed, "scored", v->idle.scored, "error", pd_json_text(v->error),
                     "trial", pd_json_text(folder));
}

/* It has no output if no task could be run. */
static int conclude(void *context, const pd_ending *ending)
{
    const order *o = context;
    const pd_output *output = ending->output;
    PD_AUTO(json_t) *tasks = json_array();
    size_t sound = 0;
    for (size_t i = 0; i < o->all.task_count; i++) {
        const pd_task *task = o->all.tasks[i];
        PD_AUTO(pd_validation) v = {0};
        pd_error err;
        if (pd_validation_read(output != NULL ? pd_output_store(output) : NULL, task, o->epochs, &v,
                               &err) != PD_OK) {
            return pd_console_fail(&err, PD_EXIT_FAILED);
        }
        PD_AUTO(char) *folder =
            v.telling_agent != NULL
                ? pd_output_trial_folder(output, task->id, v.telling_agent, v.telling_epoch)
                : NULL;
        sound += pd_validation_is_sound(&v) ? 1 : 0;
        if (ending->json) {
            json_array_append_new(tasks, describe(task, &v, folder));
        } else if (!pd_validation_is_sound(&v)) {
            print_flaws(task, &v, folder);
        }
    }
    const char *folder = output != NULL ? pd_output_folder(output) : NULL;
    if (ending->json) {
        PD_AUTO(json_t) *json = json_pack("{s:b, s:O, s:o}", "valid", sound == o->all.task_count,
                                          "tasks", tasks, "out", pd_json_text(folder));
        pd_console_json(json);
    } else {
        printf("%zu of %zu tasks are valid, over %u epoch%s.\n", sound, o->all.task_count,
               o->epochs, pd_plural(o->epochs));
    }
    if (!ending->json && folder != NULL) {
        pd_print_line("Results: %s", folder);
    }
    return sound == o->all.task_count ? PD_EXIT_DONE : PD_EXIT_BELOW_MIN_SCORE;
}

static pd_status make_plan(const pd_arguments *arguments, const pd_job *job, order *o,
                           pd_run_plan *plan, pd_error *err)
{
    unsigned limit = 0;
    PD_TRY(pd_cli_read_count(pd_flag_value(arguments, LIMIT), "--limit", INT_MAX, &limit, err));
    PD_TRY(pd_cli_read_count(pd_flag_value(arguments, EPOCHS), "--epochs", PD_MAX_EPOCHS,
                             &o->epochs, err));
    PD_TRY(pd_select_tasks(&o->all, &job->tasks, &arguments->flags[PD_FLAG_TASK], limit, err));
    o->runnable.tasks = pd_alloc(o->all.task_count * sizeof(pd_task *));
    for (size_t i = 0; i < o->all.task_count; i++) {
        if (pd_task_can_be_validated(o->all.tasks[i])) {
            o->runnable.tasks[o->runnable.task_count++] = o->all.tasks[i];
        }
    }
    PD_AUTO(pd_strings) agents = {0};
    pd_strings_add_all(&agents, (const char *[]){PD_ORACLE_AGENT, PD_IDLE_AGENT, NULL});
    PD_TRY(pd_select_agents(&o->runnable, job, &agents, NULL, err));
    *plan = pd_selection_plan(&o->runnable, job);
    plan->epochs = o->epochs;
    return pd_cli_read_running_flags(arguments, plan, err);
}

static int validate(const pd_arguments *arguments)
{
    PD_AUTO(pd_job) job = {0};
    if (!pd_cli_load_job(&arguments->operands, pd_flag_value(arguments, PD_FLAG_BACKEND), &job)) {
        return PD_EXIT_BAD_INPUT;
    }
    pd_error err;
    PD_AUTO(order) o = {.epochs = DEFAULT_EPOCHS};
    pd_errand errand = {&pd_verb_validate, arguments, .conclude = conclude, .context = &o};
    if (make_plan(arguments, &job, &o, &errand.plan, &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_BAD_INPUT);
    }
    if (o.runnable.task_count == 0) {
        return conclude(&o, &(pd_ending){.json = pd_flag_value(arguments, PD_FLAG_JSON) != NULL});
    }
    return pd_cli_carry_out(&errand);
}

const pd_verb pd_verb_validate = {
    .name = "validate",
    .operands = "FILE|FOLDER...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Check that each task's solution always passes, and that no change always fails.",
    .flags =
        {
            PD_RUNNING_FLAGS,
            [EPOCHS] = {"--epochs", .value = "N", .help = "trials of each of the two; default: 3"},
            [LIMIT] = {"--limit", .value = "N", .help = "only the first N tasks"},
        },
    .run = validate,
};
