#include "runner/serve/rehearsal.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clip.h"
#include "base/process.h"
#include "base/thread.h"
#include "base/units.h"
#include "runner/serve/order.h"

enum {
    EXIT_TOO_LARGE = 3,
    LOOK_MS = 5,
    SAID_BYTES = 512,
};

/* The child's stdin: texts that each end in a NUL, since only the first need be UTF-8. */
enum {
    SCRIPT,
    ROOT,
    HIDDEN,
    SECRETS, /* and all that follow */
};

static uint64_t resident_bytes(void)
{
    PD_AUTO(pd_buffer) text = {0};
    pd_error absent;
    (void)pd_file_read(AT_FDCWD, "/proc/self/statm", &text, &absent);
    const char *second = strchr(pd_buffer_text(&text), ' ');
    return second != NULL ? (uint64_t)strtoll(second, NULL, 10) * (uint64_t)getpagesize() : 0;
}

/* A limit on its address space would not do: sanitizers and threads' arenas map far more. */
static void *watch_memory(void *ceiling)
{
    pd_error never;
    while (resident_bytes() <= *(const uint64_t *)ceiling) {
        (void)pd_sleep(LOOK_MS, (pd_wait){0}, &never);
    }
    _exit(EXIT_TOO_LARGE);
}

static const char *look_up(void *secrets, const char *name)
{
    return pd_env_get(secrets, name);
}

/* Nothing is freed, since the process ends. */
static void load(const json_t *order, pd_load_options options)
{
    pd_ordered ordered = {0};
    pd_strings mistakes = {0};
    const pd_run_plan *plan = &ordered.plan;
    bool is_good = pd_order_load(order, options, &ordered, &mistakes);
    for (size_t i = 0; is_good && i < plan->task_count; i++) {
        pd_run_check_task(plan, plan->tasks[i], i > 0 ? plan->tasks[i - 1] : NULL, &mistakes);
    }
}

/* If the machine runs out first, the kernel is to take this process and not the server. */
static void offer_to_die(void)
{
    pd_error unreported;
    PD_AUTO(pd_fd) score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    (void)pd_write_all(score, "1000", strlen("1000"), &unreported);
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void pd_rehearsal_main(void)
{
    offer_to_die();
    pd_error err;
    PD_AUTO(pd_buffer) input = {0};
    pd_strings texts = {0};
    (void)pd_stream_copy(pd_fd_source(&(int){STDIN_FILENO}), pd_buffer_sink(&input), &err);
    for (size_t at = 0; at < input.length; at += strlen(input.data + at) + 1) {
        pd_strings_add(&texts, input.data + at);
    }
    json_t *script = texts.count >= SECRETS ? json_loads(texts.items[SCRIPT], 0, NULL) : NULL;
    pd_settings settings = {0};
    if (script == NULL ||
        pd_settings_merge(NULL, json_object_get(script, "settings"), &settings, &err) != PD_OK) {
        _exit(EXIT_FAILURE);
    }
    settings.walls.root = texts.items[ROOT];
    settings.walls.hidden = texts.items[HIDDEN];
    pd_strings secrets = {texts.items + SECRETS, texts.count - SECRETS};

    alarm((unsigned)json_integer_value(json_object_get(script, "timeout_s")));
    uint64_t ceiling =
        resident_bytes() + (uint64_t)json_integer_value(json_object_get(script, "max_bytes"));
    pthread_t watcher;
    if (pd_thread_start(&watcher, watch_memory, &ceiling, &err) != PD_OK) {
        _exit(EXIT_FAILURE);
    }
    pd_load_options options = {.variable = look_up, .context = &secrets, .walls = &settings.walls};
    load(json_object_get(script, "order"), options);
    _exit(resident_bytes() <= ceiling ? EXIT_SUCCESS : EXIT_TOO_LARGE);
}

static pd_status write_input(const pd_rehearsal *r, pd_buffer *input, pd_error *err)
{
    PD_AUTO(json_t) *script = json_pack(
        "{s:O, s:o, s:I, s:I}", "order", r->order, "settings", pd_settings_to_json(r->settings),
        "max_bytes", (json_int_t)r->max_bytes, "timeout_s", (json_int_t)r->timeout_ms / 1000 + 2);
    PD_AUTO(char) *text = json_dumps(script, JSON_COMPACT);
    const char *first[] = {[SCRIPT] = text, [ROOT] = r->walls->root, [HIDDEN] = r->walls->hidden};
    for (size_t i = 0; i < SECRETS + r->secrets->count; i++) {
        const char *next = i < SECRETS ? first[i] : r->secrets->items[i - SECRETS];
        PD_TRY(pd_buffer_add(input, next, strlen(next) + 1, err));
    }
    return PD_OK;
}

pd_status pd_rehearse(const pd_rehearsal *rehearsal, pd_wait wait, pd_error *err)
{
    PD_AUTO(pd_buffer) input = {0};
    PD_AUTO(pd_buffer) said = {0};
    PD_AUTO(pd_clip) clip = {.out = pd_buffer_sink(&said), .head_bytes = SAID_BYTES};
    PD_TRY(write_input(rehearsal, &input, err));
    int code = 0;
    pd_status status =
        pd_run((const char *[]){"/proc/self/exe", PD_REHEARSAL_ARGUMENT, NULL},
               (pd_span){input.data, input.length}, (pd_sink){0}, pd_clip_sink(&clip),
               pd_wait_within(wait, rehearsal->timeout_ms), &code, err);
    if (status == PD_OK && code == EXIT_SUCCESS) {
        return PD_OK;
    }
    PD_TRY(pd_wait_check(wait, err));
    if (status == PD_ERR_TIMEOUT || code == EXIT_TOO_LARGE || code == 128 + SIGALRM) {
        bool is_large = code == EXIT_TOO_LARGE;
        PD_AUTO(char) *most = is_large ? pd_format_size(rehearsal->max_bytes)
                                       : pd_format_duration(rehearsal->timeout_ms);
        return pd_error_set(err, PD_ERR_LIMIT, "loading the job takes more than %s%s; split it",
                            most, is_large ? " of memory" : "");
    }
    if (status != PD_OK) {
        err->status = PD_ERR_IO;
        return PD_ERR_IO;
    }
    return pd_error_set(err, PD_ERR_IO, "the process that loads a job ended with %d: %s", code,
                        pd_buffer_text(&said));
}
