/* paddock regrade */
#include "api/cli/running.h"

#include "runner/regrade/regrade.h"
#include "runner/selection.h"

static pd_status stock(void *regrade, const pd_run_plan *plan, pd_host *host, pd_output *output,
                       pd_error *err)
{
    return pd_regrade_stock(regrade, plan, host, output, err);
}

static int conclude(void *context, const pd_ending *ending)
{
    const pd_regrade *regrade = context;
    int status = pd_cli_conclude_with_scores(NULL, ending);
    size_t replaced = regrade->replaced;
    if (replaced > 0 && replaced < regrade->tasks.count) {
        pd_console_say(
            "%zu of the run's %zu tasks came from the files given; the others are as the "
            "run stored them.",
            replaced, regrade->tasks.count);
    }
    return status;
}

static pd_status make_plan(const pd_arguments *arguments, const pd_job *job, pd_regrade *regrade,
                           pd_selection *selection, pd_run_plan *plan, pd_error *err)
{
    pd_load_options options = pd_cli_load_options(pd_flag_value(arguments, PD_FLAG_BACKEND));
    PD_TRY(pd_regrade_open(arguments->operands.items[0], &job->tasks, &options, regrade, err));
    PD_TRY(pd_select_tasks(selection, &regrade->tasks, &arguments->flags[PD_FLAG_TASK], 0, err));
    *plan = pd_selection_plan(selection, job);
    plan->agents = regrade->agents;
    plan->agent_count = regrade->agent_count;
    plan->epochs = PD_MAX_EPOCHS;
    plan->only_tests = true;
    plan->reshaped = &regrade->reshaped;
    PD_TRY(pd_regrade_check(plan, err));
    return pd_cli_read_running_flags(arguments, plan, err);
}

static int regrade_run(const pd_arguments *arguments)
{
    PD_AUTO(pd_job) job = {.retries = PD_DEFAULT_RETRIES};
    PD_AUTO(pd_strings) files = {0};
    pd_strings_add_all(&files, pd_strings_argv(&arguments->operands) + 1);
    if (files.count > 0 &&
        !pd_cli_load_job(&files, pd_flag_value(arguments, PD_FLAG_BACKEND), &job)) {
        return PD_EXIT_BAD_INPUT;
    }
    pd_error err;
    PD_AUTO(pd_regrade) regrade = {0};
    PD_AUTO(pd_selection) selection = {0};
    pd_errand errand = {&pd_verb_regrade, arguments, .stock = stock, conclude, &regrade};
    if (make_plan(arguments, &job, &regrade, &selection, &errand.plan, &err) != PD_OK) {
        return pd_console_outcome(err.status, &err);
    }
    return pd_cli_carry_out(&errand);
}

const pd_verb pd_verb_regrade = {
    .name = "regrade",
    .operands = "RUN [FILE...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Test a run's stored changes again, into a new folder. No agent runs.",
    .flags =
        {
            PD_RUNNING_FLAGS,
        },
    .run = regrade_run,
};
