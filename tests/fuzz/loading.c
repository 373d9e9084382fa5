#include "tests/fuzz/loading.h"

#include "base/json.h"
#include "base/path.h"
#include "tests/fuzz/fuzz.h"

static const char *variable(void *context, const char *name)
{
    (void)context;
    if (strcmp(name, "TOKEN") == 0) {
        return "s3cret-t0ken";
    }
    return strcmp(name, "URL") == 0 ? "https://a.example/v1" : NULL;
}

pd_load_options fuzz_load_options(bool is_tenant)
{
    static pd_walls own;
    static pd_walls tenant;
    if (own.root == NULL) {
        fuzz_write("load/repo/a", fuzz_span("a\n"));
        fuzz_write("load/env/Dockerfile", fuzz_span("FROM scratch\n"));
        fuzz_write("load/prompt.md", fuzz_span("Fix it.\n"));
        fuzz_write("load/one/task.yaml", fuzz_span("prompt: One.\n"));
        fuzz_link("load/up", "../..");
        own = (pd_walls){pd_path_join(fuzz_folder(), "load"), .is_own = true};
        tenant = (pd_walls){own.root, .max_limits = {PD_GIB, 2, 100}};
        pd_strings_add(&tenant.images, "python:*");
        pd_strings_add(&tenant.hosts, "*.example");
    }
    return (pd_load_options){.variable = variable, .walls = is_tenant ? &tenant : &own};
}

static void check_round_trip(const pd_task *task, const pd_load_options *options)
{
    PD_AUTO(json_t) *definition = pd_task_to_json(task);
    PD_AUTO(char) *text = pd_json_dump(definition, false);
    PD_AUTO(json_t) *stored = json_loads(text, 0, NULL);
    CHECK(stored != NULL);
    PD_AUTO(pd_strings) mistakes = {0};
    PD_AUTO(pd_task) *again =
        pd_task_from_json(stored, task->file, &task->inputs, options, &mistakes);
    if (again == NULL) {
        fuzz_fail(__FILE__, __LINE__, mistakes.items[0], text);
    }
    PD_AUTO(json_t) *second = pd_task_to_json(again);
    PD_AUTO(char) *second_text = pd_json_dump(second, false);
    CHECK_SAME(fuzz_span(text), fuzz_span(second_text));
}

bool fuzz_load(const char *path, const pd_load_options *options, pd_job *job)
{
    PD_AUTO(pd_strings) paths = {0};
    PD_AUTO(pd_strings) mistakes = {0};
    pd_strings_add(&paths, path);
    bool good = pd_job_load(&paths, options, job, &mistakes);
    CHECK(good == (mistakes.count == 0));
    for (size_t i = 0; i < job->agents.count; i++) {
        pd_job_agent_lacks(job, &job->agents.items[i], &mistakes);
    }
    for (size_t i = 0; i < mistakes.count; i++) {
        const char *line = mistakes.items[i];
        PD_AUTO(char) *printable = pd_printable(line);
        CHECK_SAME(fuzz_span(line), fuzz_span(printable));
        CHECK(strchr(line, '\n') == NULL && strstr(line, fuzz_folder()) == NULL);
    }
    for (size_t i = 0; i < job->tasks.count; i++) {
        check_round_trip(job->tasks.items[i], options);
    }
    PD_AUTO(json_t) *settings = good ? pd_job_settings_to_json(job) : NULL;
    CHECK(!good || settings != NULL);
    return good;
}
