/* paddock check */
#include "api/cli/cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runner/selection.h"

enum {
    PRINT,
    BACKEND,
    JSON
};

static const char *from_environment(void *context, const char *name)
{
    (void)context;
    return getenv(name);
}

pd_load_options pd_cli_load_options(const char *backend)
{
    return (pd_load_options){.backend = backend, .variable = from_environment};
}

static void say_each(const pd_strings *mistakes)
{
    for (size_t i = 0; i < mistakes->count; i++) {
        pd_console_say("%s", mistakes->items[i]);
    }
}

bool pd_cli_load_job_with(const pd_strings *paths, const pd_load_options *options, pd_job *job)
{
    PD_AUTO(pd_strings) mistakes = {0};
    bool good = pd_job_load(paths, options, job, &mistakes);
    say_each(&mistakes);
    return good;
}

bool pd_cli_load_job(const pd_strings *paths, const char *backend, pd_job *job)
{
    pd_load_options options = pd_cli_load_options(backend);
    return pd_cli_load_job_with(paths, &options, job);
}

/* Tasks are shown as they come and never kept, so a large dataset takes little memory. */
typedef struct listing {
    bool print;
    bool json;
    size_t count;
} listing;

/* Pretty, as a member of a value that is `indent` deep. */
static void print_nested(const json_t *value, const char *indent)
{
    PD_AUTO(char) *text = pd_json_dump(value, true);
    text[strlen(text) - 1] = '\0';
    for (char *rest = text, *line = NULL; (line = strsep(&rest, "\n")) != NULL;) {
        printf("%s%s%s", line, rest != NULL ? "\n" : "", rest != NULL ? indent : "");
    }
}

static void list_task(void *context, pd_task *task)
{
    listing *list = context;
    PD_AUTO(json_t) *shown = list->print  ? pd_task_to_json(task)
                             : list->json ? pd_json_text(task->id)
                                          : NULL;
    if (list->json) {
        printf("%s\n    ", list->count > 0 ? "," : "");
        print_nested(shown, "    ");
    } else if (list->print) {
        pd_console_json(shown);
    }
    list->count++;
    pd_task_free(task);
}

typedef struct pairing {
    pd_run_plan plan;
    pd_strings *mistakes;
} pairing;

static void pair_task(void *context, pd_task *task)
{
    const pairing *p = context;
    pd_run_check_task(&p->plan, task, NULL, p->mistakes);
    pd_task_free(task);
}

/* What `run` would refuse of the job's agents. They can be made only from a job with no mistake,
 * which is known once its tasks have gone by, so those are read again. */
static void check_agents(const pd_strings *paths, const pd_load_options *options, const pd_job *job,
                         pd_strings *mistakes)
{
    PD_AUTO(pd_selection) selection = {0};
    pd_error err;
    if (pd_select_agents(&selection, job, &(pd_strings){0}, NULL, &err) != PD_OK) {
        pd_strings_adopt(mistakes, pd_format("%s: %s", job->path, err.message));
        return;
    }
    pairing p = {pd_selection_plan(&selection, job), mistakes};
    PD_AUTO(pd_job) again = {0};
    if (pd_run_asks_of_tasks(&p.plan)) {
        (void)pd_job_stream(paths, options, (pd_task_sink){pair_task, &p}, &again, mistakes);
    }
}

static bool list_job(const pd_arguments *arguments, listing *list, pd_job *job,
                     pd_strings *mistakes)
{
    pd_load_options options = pd_cli_load_options(pd_flag_value(arguments, BACKEND));
    bool good = pd_job_stream(&arguments->operands, &options, (pd_task_sink){list_task, list}, job,
                              mistakes);
    for (size_t i = 0; i < job->agents.count; i++) {
        pd_job_agent_lacks(job, &job->agents.items[i], mistakes);
    }
    if (good && mistakes->count == 0 && job->agents.count > 0) {
        check_agents(&arguments->operands, &options, job, mistakes);
    }
    say_each(mistakes);
    return good && mistakes->count == 0;
}

static bool check_as_json(const pd_arguments *arguments, bool print)
{
    PD_AUTO(pd_job) job = {0};
    PD_AUTO(pd_strings) mistakes = {0};
    listing list = {.print = print, .json = true};
    printf("{\n  \"tasks\": [");
    bool good = list_job(arguments, &list, &job, &mistakes);
    PD_AUTO(json_t) *settings = good ? pd_job_settings_to_json(&job) : json_null();
    PD_AUTO(json_t) *lines = pd_json_texts(&mistakes);
    printf("%s],\n  \"job\": ", list.count > 0 ? "\n  " : "");
    print_nested(settings, "  ");
    printf(",\n  \"mistakes\": ");
    print_nested(lines, "  ");
    printf("\n}\n");
    return good;
}

static void print_count(uint64_t count, const char *noun, const char *after)
{
    printf("%" PRIu64 " %s%s%s", count, noun, count == 1 ? "" : "s", after);
}

static bool check_as_text(const pd_arguments *arguments, bool print)
{
    PD_AUTO(pd_job) job = {0};
    PD_AUTO(pd_strings) mistakes = {0};
    listing list = {0};
    if (!list_job(arguments, &list, &job, &mistakes)) {
        return false;
    }
    if (print) {
        pd_job_cleanup(&job);
        return list_job(arguments, &(listing){.print = true}, &job, &mistakes);
    }
    print_count(list.count, "task", ", ");
    if (job.agents.count > 0) {
        print_count(job.agents.count, "agent", ", ");
    }
    if (job.agents.count > 0 || job.epochs > 1) {
        print_count(job.epochs, "epoch", ": ");
        print_count(list.count * PD_MAX(job.agents.count, 1) * job.epochs, "trial", ", ");
    }
    printf("no mistakes\n");
    return true;
}

static int check(const pd_arguments *arguments)
{
    bool print = pd_flag_value(arguments, PRINT) != NULL;
    bool good = pd_flag_value(arguments, JSON) != NULL ? check_as_json(arguments, print)
                                                       : check_as_text(arguments, print);
    return good ? PD_EXIT_DONE : PD_EXIT_BAD_INPUT;
}

const pd_verb pd_verb_check = {
    .name = "check",
    .operands = "FILE|FOLDER...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Report every mistake in tasks and jobs, and start nothing.",
    .flags =
        {
            [PRINT] = {"--print", .help = "show each task in full, with its defaults"},
            [BACKEND] = PD_BACKEND_FLAG,
            [JSON] = {"--json", .help = "print the tasks, the job and the mistakes as JSON"},
        },
    .run = check,
};
