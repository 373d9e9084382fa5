/* paddock shell */
#include "api/cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "api/cli/interrupt.h"
#include "api/cli/raw_terminal.h"
#include "base/glob.h"
#include "runner/shell.h"
#include "runner/stored_trial.h"

enum {
    COMMAND,
    TASK,
    BACKEND,
    REBUILD
};

enum {
    LISTED_TASKS = 5
};

typedef struct visit {
    const pd_arguments *arguments;
    pd_host *host;
    uint64_t cache_max_bytes;
    int exit_status;
} visit;

static pd_status refuse(visit *v, const pd_error *err)
{
    v->exit_status = PD_EXIT_BAD_INPUT;
    return err->status;
}

static pd_status converse(const pd_shell *shell, const char *command, bool on_terminal,
                          pd_outcome *out, pd_error *err)
{
    int outputs[] = {STDOUT_FILENO, STDERR_FILENO};
    pd_live_input input = {STDIN_FILENO, -1};
    pd_exchange exchange = {
        .output = pd_fd_sink(&outputs[0]), .errors = pd_fd_sink(&outputs[1]), .live_input = &input};
    const char *const argv[] = {shell->program, command != NULL ? "-c" : NULL, command, NULL};
    pd_request request = {.args = argv};

    PD_AUTO(pd_strings) env = {0};
    pd_env_merge(&env, pd_strings_argv(&shell->env));
    PD_AUTO(pd_raw_terminal) *terminal = NULL;
    if (on_terminal) {
        const char *kind = getenv("TERM");
        pd_env_set(&env, "TERM", kind != NULL && kind[0] != '\0' ? kind : "xterm");
        PD_TRY(pd_raw_terminal_open(&terminal, err));
        input.resizes = pd_raw_terminal_resizes(terminal);
        request.flags = PD_REQUEST_TERMINAL;
        request.window = pd_window_of(STDIN_FILENO);
    }
    request.env = pd_strings_argv(&env);
    return pd_sandbox_run(shell->sandbox, request, &exchange, out, err);
}

static pd_status attend(visit *v, const pd_shell *shell, const pd_task *task, pd_error *err)
{
    const char *command = pd_flag_value(v->arguments, COMMAND);
    bool on_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    if (command == NULL && isatty(STDIN_FILENO)) {
        pd_console_say("%s: %s in %s; nothing is kept after `exit`", task->id, shell->program,
                       shell->sandbox->workdir);
    }
    pd_outcome outcome;
    if (converse(shell, command, on_terminal, &outcome, err) != PD_OK) {
        /* As any other program whose reader has gone, as in `| head`. */
        v->exit_status = err->os_error == EPIPE ? 128 + SIGPIPE : PD_EXIT_FAILED;
        return err->os_error == EPIPE ? PD_OK : err->status;
    }
    if (outcome.oom_kills > 0) {
        pd_console_say("warning: processes killed for want of memory: %u", outcome.oom_kills);
    }
    PD_AUTO(pd_strings) denied = {0};
    pd_proxy_describe(shell->proxy, &denied);
    for (size_t i = 0; i < denied.count; i++) {
        pd_console_say("warning: %s", denied.items[i]);
    }
    v->exit_status = outcome.exit_code;
    return PD_OK;
}

static pd_status prepare_and_attend(visit *v, pd_prepared *prepared, pd_error *err)
{
    PD_AUTO(pd_shell) shell = {0};
    if (pd_prepared_open(prepared, err) != PD_OK || pd_shell_open(&shell, prepared, err) != PD_OK) {
        return pd_error_wrap(err, "%s", prepared->task->id);
    }
    return attend(v, &shell, prepared->task, err);
}

static pd_status check_limits(visit *v, pd_host *host, const pd_task *task, pd_error *err)
{
    pd_engine *engine = NULL;
    pd_status status = pd_host_engine(host, pd_task_command_backend(task), &engine, err);
    PD_TRY(pd_task_has_bad_cluster(task, status) ? refuse(v, err) : status);
    if (engine->backend == &pd_monty_backend) {
        pd_error_set(err, PD_ERR_INVALID,
                     "%s: the monty back end has no shell, and this task uses no other",
                     task->path);
        pd_error_hint(err, "with a `setup`, `test` or `image`, the shell opens in their sandbox");
        return refuse(v, err);
    }
    pd_image_source like = pd_task_image_source(task);
    if (pd_engine_check(engine, &like, pd_host_wait(host), err) != PD_OK) {
        pd_error_wrap(err, "%s", task->path);
        return pd_is_refusal(err->status) ? refuse(v, err) : err->status;
    }
    return PD_OK;
}

static pd_status enter_task(visit *v, const pd_task *task, pd_error *err)
{
    PD_TRY(check_limits(v, v->host, task, err));
    PD_AUTO(pd_run_context) run = {0};
    pd_run_context_init(&run, v->host, NULL, false);
    run.rebuild = pd_flag_value(v->arguments, REBUILD) != NULL;
    run.cache_max_bytes = v->cache_max_bytes;
    pd_prepared *prepared = pd_prepared_new(&run, task);
    pd_status status = prepare_and_attend(v, prepared, err);
    pd_prepared_free(prepared);
    return status;
}

static pd_status visit_trial(visit *v, const char *folder, pd_error *err)
{
    for (size_t flag = TASK; flag <= REBUILD; flag++) {
        if (pd_flag_value(v->arguments, flag) != NULL) {
            pd_error_set(err, PD_ERR_INVALID, "%s is for a task; a trial opens as it was run",
                         pd_verb_shell.flags[flag].name);
            return refuse(v, err);
        }
    }
    PD_AUTO(pd_stored_trial) *trial = NULL;
    if (pd_stored_trial_open(v->host, folder, &trial, err) != PD_OK) {
        pd_error_wrap(err, "%s", folder);
        return pd_is_refusal(err->status) ? refuse(v, err) : err->status;
    }
    PD_TRY(check_limits(v, trial->run->host, trial->task, err));
    PD_AUTO(pd_shell) shell = {.bundle = &trial->bundle};
    if (pd_shell_open(&shell, trial->prepared, err) != PD_OK ||
        pd_delta_apply(&trial->delta, trial->objects, shell.sandbox, err) != PD_OK) {
        return pd_error_wrap(err, "%s", folder);
    }
    return attend(v, &shell, trial->task, err);
}

static bool matches(const char *pattern, const pd_task *task)
{
    return pattern == NULL || pd_glob_match(pattern, task->id, strlen(task->id), PD_GLOB_PADDOCK);
}

/* Adds the first few ids that match to the error. */
static void list_tasks(const pd_tasks *tasks, const char *pattern, pd_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < tasks->count; i++) {
        if (matches(pattern, tasks->items[i]) && count++ < LISTED_TASKS) {
            pd_error_hint(err, "%s", tasks->items[i]->id);
        }
    }
    if (count > LISTED_TASKS) {
        pd_error_hint(err, "and %zu more", count - LISTED_TASKS);
    }
}

/* An id picks its own task, even if it reads as a pattern too. NULL comes with an error. */
static const pd_task *pick_task(const pd_tasks *tasks, const char *pattern, pd_error *err)
{
    const pd_task *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < tasks->count; i++) {
        if (pattern != NULL && strcmp(pattern, tasks->items[i]->id) == 0) {
            return tasks->items[i];
        }
        if (matches(pattern, tasks->items[i])) {
            found = tasks->items[i];
            count++;
        }
    }
    if (count == 0 && pattern != NULL) {
        pd_error_set(err, PD_ERR_INVALID, "--task %s matches none of these:", pattern);
        list_tasks(tasks, NULL, err);
    } else if (count != 1) {
        pd_error_set(err, PD_ERR_INVALID,
                     "a shell is for one task; pick one of these with --task:");
        list_tasks(tasks, pattern, err);
    }
    return count == 1 ? found : NULL;
}

static pd_status visit_task(visit *v, pd_error *err)
{
    PD_AUTO(pd_job) job = {0};
    if (!pd_cli_load_job(&v->arguments->operands, pd_flag_value(v->arguments, BACKEND), &job)) {
        v->exit_status = PD_EXIT_BAD_INPUT;
        return PD_OK;
    }
    const pd_task *task = pick_task(&job.tasks, pd_flag_value(v->arguments, TASK), err);
    return task != NULL ? enter_task(v, task, err) : refuse(v, err);
}

static int shell(const pd_arguments *arguments)
{
    pd_error err;
    visit v = {arguments, .exit_status = PD_EXIT_FAILED};
    if (pd_cache_max_bytes(&v.cache_max_bytes, &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_BAD_INPUT);
    }
    pd_raw_terminal_block_resizes();
    PD_AUTO(pd_interrupt) *interrupt = NULL;
    PD_AUTO(pd_host) *host = NULL;
    if (pd_interrupt_watch(&interrupt, &err) != PD_OK ||
        pd_host_open(PD_DEFAULT_TENANT, pd_console_log(), pd_interrupt_cancel(interrupt), &host,
                     &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_FAILED);
    }
    v.host = host;
    const char *place = arguments->operands.items[0];
    pd_status status =
        pd_is_trial_folder(place) ? visit_trial(&v, place, &err) : visit_task(&v, &err);
    if (status != PD_OK && status != PD_ERR_CANCELLED) {
        (void)pd_console_fail(&err, v.exit_status);
    }
    return pd_interrupt_exit_status(interrupt, v.exit_status);
}

const pd_verb pd_verb_shell = {
    .name = "shell",
    .operands = "FILE|TRIAL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Open a shell in a task's prepared state, or in a trial's final tree.",
    .flags =
        {
            [COMMAND] = {"--command", "-c", "COMMAND", "run this, and exit with its status"},
            [TASK] = {"--task", .value = "GLOB", .help = "which task of a job or folder"},
            [BACKEND] = PD_BACKEND_FLAG,
            [REBUILD] = {"--rebuild", .help = "build the image and run setup again"},
        },
    .run = shell,
};
