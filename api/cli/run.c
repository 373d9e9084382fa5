/* paddock run */
#include "api/cli/running.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "api/cli/remote/client.h"
#include "api/cli/remote/gather.h"
#include "api/cli/remote/submit.h"
#include "api/cli/remote/upload.h"

enum {
    AGENT = PD_FLAG_OWN,
    AGENT_SCRIPT,
    EPOCHS,
    LIMIT,
    MIN_SCORE,
    SERVER,
    DETACH,
};

/* NAN for none. */
static pd_status read_min_score(const char *text, double *out, pd_error *err)
{
    char *end = NULL;
    *out = text != NULL ? strtod(text, &end) : NAN;
    if (text != NULL && (end == text || *end != '\0' || !isfinite(*out))) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "--min-score takes a number such as 0.8, not \"%s\"", text);
    }
    return PD_OK;
}

/* Ten scores of 0.1 must reach 0.1, though their sum in binary is a little short of 1. */
static bool reaches(const pd_progress_row *row, double min_score)
{
    return row->scored > 0 &&
           row->score_sum / (double)row->scored >= min_score - 1e-9 * fabs(min_score);
}

static int conclude(void *context, const pd_ending *ending)
{
    const double *min_score = context;
    int status = pd_cli_conclude_with_scores(NULL, ending);
    for (size_t i = 0; i < ending->tally->count && !isnan(*min_score); i++) {
        const pd_progress_row *row = &ending->tally->agents[i];
        if (strcmp(row->agent, PD_IDLE_AGENT) != 0 && !reaches(row, *min_score)) {
            pd_console_say("paddock: %s: %s --min-score %g", row->agent,
                           row->scored == 0 ? "nothing was scored, so it cannot reach"
                                            : "the mean is below",
                           *min_score);
            status = PD_EXIT_BELOW_MIN_SCORE;
        }
    }
    return status;
}

static pd_status make_plan(const pd_arguments *arguments, const pd_job *job,
                           pd_selection *selection, pd_run_plan *plan, pd_error *err)
{
    unsigned limit = 0;
    PD_TRY(pd_cli_read_count(pd_flag_value(arguments, LIMIT), "--limit", INT_MAX, &limit, err));
    PD_TRY(pd_select_tasks(selection, &job->tasks, &arguments->flags[PD_FLAG_TASK], limit, err));
    PD_TRY(pd_select_agents(selection, job, &arguments->flags[AGENT],
                            pd_flag_value(arguments, AGENT_SCRIPT), err));
    *plan = pd_selection_plan(selection, job);
    PD_TRY(pd_cli_read_count(pd_flag_value(arguments, EPOCHS), "--epochs", PD_MAX_EPOCHS,
                             &plan->epochs, err));
    return pd_cli_read_running_flags(arguments, plan, err);
}

static pd_status check_detach(const pd_arguments *arguments, const char *server, pd_error *err)
{
    if (pd_flag_value(arguments, DETACH) == NULL) {
        return PD_OK;
    }
    if (server == NULL) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "--detach needs a server to leave the run with; give --server");
    }
    if (pd_flag_value(arguments, MIN_SCORE) != NULL) {
        pd_error_set(err, PD_ERR_INVALID,
                     "--min-score cannot work with --detach, which ends "
                     "before there is a score");
        return pd_error_hint(err, "give it later, to the same command with no --detach");
    }
    return PD_OK;
}

static char *path_of_submit(const pd_arguments *arguments, const pd_run_plan *plan)
{
    static const struct {
        size_t flag;
        const char *name;
        bool is_count; /* JSON's numbers start with no 0 */
    } parameters[] = {{AGENT, "agent"},
                      {PD_FLAG_TASK, "task"},
                      {LIMIT, "limit", true},
                      {EPOCHS, "epochs", true},
                      {PD_FLAG_JOBS, "concurrency", true},
                      {PD_FLAG_BACKEND, "backend"}};
    char *path = pd_strdup("/v1/runs");
    for (size_t i = 0; i < PD_COUNT(parameters); i++) {
        const pd_strings *values = &arguments->flags[parameters[i].flag];
        for (size_t j = 0; j < values->count; j++) {
            const char *value = values->items[j];
            value += parameters[i].is_count ? strspn(value, "0") : 0;
            pd_remote_add_query(&path, parameters[i].name, value);
        }
    }
    const char *script = pd_flag_value(arguments, AGENT_SCRIPT);
    PD_AUTO(char) *script_path = script != NULL ? pd_upload_path(script) : NULL;
    pd_remote_add_query(&path, "agent_script", script_path);
    pd_remote_add_query(&path, "rebuild", plan->rebuild ? "true" : NULL);
    return path;
}

static int run_on_server(pd_submission submission, pd_errand errand)
{
    /* The command that goes on with a detached run follows it. */
    pd_arguments going_on = *errand.arguments;
    submission.detaches = pd_flag_value(&going_on, DETACH) != NULL;
    going_on.flags[DETACH] = (pd_strings){0};
    errand.arguments = &going_on;

    PD_AUTO(char) *path = path_of_submit(&going_on, &errand.plan);
    pd_manifest_add(submission.manifest, pd_flag_value(&going_on, AGENT_SCRIPT), PD_NEED_BYTES);
    submission.errand = &errand;
    submission.path = path;
    return pd_submit(&submission);
}

static int run(const pd_arguments *arguments)
{
    const char *server = pd_remote_named(pd_flag_value(arguments, SERVER));
    const char *backend = pd_flag_value(arguments, PD_FLAG_BACKEND);
    PD_AUTO(pd_manifest) *manifest = server != NULL ? pd_manifest_new() : NULL;
    pd_load_options options =
        server != NULL ? pd_gather_options(manifest, backend) : pd_cli_load_options(backend);
    PD_AUTO(pd_job) job = {0};
    if (!pd_cli_load_job_with(&arguments->operands, &options, &job)) {
        return PD_EXIT_BAD_INPUT;
    }
    pd_error err;
    double min_score = NAN;
    PD_AUTO(pd_selection) selection = {0};
    pd_errand errand = {&pd_verb_run, arguments, .conclude = conclude, .context = &min_score};
    if (check_detach(arguments, server, &err) != PD_OK ||
        read_min_score(pd_flag_value(arguments, MIN_SCORE), &min_score, &err) != PD_OK ||
        make_plan(arguments, &job, &selection, &errand.plan, &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_BAD_INPUT);
    }
    if (server == NULL) {
        return pd_cli_carry_out(&errand);
    }
    return run_on_server(
        (pd_submission){server, .job = &job, .selection = &selection, .manifest = manifest},
        errand);
}

const pd_verb pd_verb_run = {
    .name = "run",
    .operands = "FILE|FOLDER...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Run agents on tasks, and write their diffs and scores.",
    .flags =
        {
            PD_RUNNING_FLAGS,
            [AGENT] = {"--agent", .value = "NAME|oracle|idle|COMMAND", .repeats = true,
                       .help = "one of the job's, oracle, idle, or a command for the sandbox"},
            [AGENT_SCRIPT] = {"--agent-script", .value = "HOST_FILE",
                              .help = "a program to copy in and run"},
            [EPOCHS] = {"--epochs", .value = "N", .help = "trials of each agent on each task"},
            [LIMIT] = {"--limit", .value = "N", .help = "only the first N tasks"},
            [MIN_SCORE] = {"--min-score", .value = "X",
                           .help = "exit 3 if an agent's mean is below X"},
            [SERVER] = {"--server", .value = "URL",
                        .help = "run it on this server; default: $PADDOCK_SERVER"},
            [DETACH] = {"--detach", .help = "print the id of the server's run, and leave it going"},
        },
    .run = run,
};
