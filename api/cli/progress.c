#include "api/cli/progress.h"

#include "api/cli/cli.h"
#include "api/cli/screen.h"
#include "base/thread.h"

#define MAX_UNWRITTEN_BYTES (4 * PD_MIB)

enum {
    REDRAW_MS = 250, /* also before the first panel, so that a short run has none */
    MIN_GAP_MS = 50, /* between two updates of a terminal */
};

struct pd_display {
    pthread_mutex_t lock; /* never held while writing */
    pthread_cond_t changed;
    pthread_t thread;
    bool has_thread;
    bool closing;
    bool begun;
    pd_outlook outlook;
    pd_buffer unwritten;
    size_t dropped;
    pd_ruler *ruler; /* the thread's; made for the first panel */
};

static char *take_lines(pd_display *display)
{
    PD_AUTO(char) *text = pd_buffer_take(&display->unwritten);
    size_t dropped = display->dropped;
    display->dropped = 0;
    return dropped == 0
               ? PD_TAKE(text)
               : pd_format("%s%zu messages left out, as nothing was reading them\n", text, dropped);
}

static void draw_panel(pd_display *display, pd_strings *panel)
{
    int64_t now_ms = pd_now_ms();
    if (!display->begun || display->closing || now_ms - display->outlook.began_ms < REDRAW_MS) {
        return;
    }
    pd_canvas canvas = pd_screen_canvas();
    if (canvas.rows > 0) {
        display->ruler = display->ruler != NULL ? display->ruler : pd_ruler_new();
        canvas.ruler = display->ruler;
        pd_panel_draw(&display->outlook, &canvas, now_ms, panel);
    }
}

/* Returns at the deadline, on closing or, if asked, when there are lines. */
static void await(pd_display *display, int64_t deadline_ms, bool lines)
{
    struct timespec deadline = {deadline_ms / 1000, deadline_ms % 1000 * 1000000};
    int timed_out = 0;
    while (timed_out == 0 && !display->closing && !(lines && display->unwritten.length > 0)) {
        timed_out =
            pthread_cond_clockwait(&display->changed, &display->lock, CLOCK_MONOTONIC, &deadline);
    }
}

static void *show(void *context)
{
    pd_display *display = context;
    bool drawn = false;
    for (bool last = false; !last;) {
        int64_t now_ms = pd_now_ms();
        PD_AUTO(pd_strings) panel = {0};
        pthread_mutex_lock(&display->lock);
        if (drawn) {
            await(display, now_ms + MIN_GAP_MS, false);
        }
        await(display, now_ms + REDRAW_MS, true);
        last = display->closing;
        PD_AUTO(char) *text = take_lines(display);
        draw_panel(display, &panel);
        pthread_mutex_unlock(&display->lock);

        if (*text != '\0' || panel.count > 0 || drawn) {
            pd_screen_update(text, &panel);
        }
        drawn = panel.count > 0;
    }
    return NULL;
}

pd_display *pd_display_new(void)
{
    pd_display *display = pd_alloc(sizeof *display);
    display->unwritten.max_bytes = MAX_UNWRITTEN_BYTES;
    pthread_mutex_init(&display->lock, NULL);
    pthread_cond_init(&display->changed, NULL);
    pd_error no_panel;
    display->has_thread = pd_thread_start(&display->thread, show, display, &no_panel) == PD_OK;
    return display;
}

void pd_display_free(pd_display *display)
{
    if (display == NULL) {
        return;
    }
    if (display->has_thread) {
        pthread_mutex_lock(&display->lock);
        display->closing = true;
        pthread_cond_signal(&display->changed);
        pthread_mutex_unlock(&display->lock);
        pthread_join(display->thread, NULL);
    }
    pd_ruler_free(display->ruler);
    pd_buffer_cleanup(&display->unwritten);
    pd_outlook_cleanup(&display->outlook);
    pthread_cond_destroy(&display->changed);
    pthread_mutex_destroy(&display->lock);
    free(display);
}

static void write_log(void *context, pd_log_level level, const char *message)
{
    pd_display *display = context;
    if (!display->has_thread) {
        pd_log_printf(pd_console_log(), level, "%s", message);
        return;
    }
    pd_error full;
    pthread_mutex_lock(&display->lock);
    if (display->dropped > 0 ||
        pd_buffer_printf(&display->unwritten, &full, "%s%s\n",
                         level == PD_LOG_WARNING ? "warning: " : "", message) != PD_OK) {
        display->dropped++;
    }
    pthread_cond_signal(&display->changed);
    pthread_mutex_unlock(&display->lock);
}

pd_log pd_display_log(pd_display *display)
{
    return (pd_log){write_log, display};
}

/* The watcher's calls come one at a time, and only they change the outlook. So they read it without
 * the lock. */

static char *describe_diff(const json_t *diff)
{
    if (diff == NULL) {
        return pd_strdup("");
    }
    json_int_t files = json_integer_value(json_object_get(diff, "files"));
    return pd_format(", %lld file%s +%lld -%lld", files, files == 1 ? "" : "s",
                     json_integer_value(json_object_get(diff, "added")),
                     json_integer_value(json_object_get(diff, "removed")));
}

static void say_result(pd_display *display, const pd_result *result)
{
    int64_t total_ms = 0;
    for (pd_phase phase = 0; phase < PD_PHASE_COUNT; phase++) {
        total_ms += phase != PD_PHASE_QUEUE ? result->timing_ms[phase] : 0;
    }
    PD_AUTO(char) *name =
        pd_outlook_name(&display->outlook, result->task, result->agent, result->epoch);
    PD_AUTO(char) *code =
        result->exit_code > 0 ? pd_format(" (exit %d)", result->exit_code) : pd_strdup("");
    PD_AUTO(char) *score = result->scored ? pd_format(", score %g", result->score) : pd_strdup("");
    PD_AUTO(char) *diff = describe_diff(result->diff);
    PD_AUTO(char) *cost = pd_bill_in_short(&result->usage);
    pd_log log = pd_display_log(display);
    pd_log_printf(log, PD_LOG_PROGRESS, "[%zu/%zu] %s: %s%s%s%s%s%s, %.2f s",
                  display->outlook.all.finished, display->outlook.all.planned, name,
                  pd_trial_status_name(result->status), code, score, diff, cost != NULL ? ", " : "",
                  cost != NULL ? cost : "", (double)total_ms / 1000);
    if (result->error != NULL) {
        pd_log_printf(log, PD_LOG_PROGRESS, "  %s: %s", pd_phase_name(result->error_phase),
                      result->error);
    }
    for (size_t i = 0; i < result->warnings.count; i++) {
        pd_log_printf(log, PD_LOG_PROGRESS, "  warning: %s", result->warnings.items[i]);
    }
}

static void on_begin(void *context, size_t workers, const pd_progress *progress)
{
    pd_display *display = context;
    pthread_mutex_lock(&display->lock);
    pd_outlook_begin(&display->outlook, workers, progress, pd_now_ms());
    display->begun = true;
    pthread_mutex_unlock(&display->lock);
}

static void on_work(void *context, size_t worker, const pd_activity *activity)
{
    pd_display *display = context;
    pthread_mutex_lock(&display->lock);
    pd_outlook_work(&display->outlook, worker, activity, pd_now_ms());
    pthread_mutex_unlock(&display->lock);
}

static void on_spend(void *context, const pd_progress *progress)
{
    pd_display *display = context;
    pthread_mutex_lock(&display->lock);
    pd_outlook_count(&display->outlook, progress);
    pthread_mutex_unlock(&display->lock);
}

static void on_result(void *context, const pd_result *result, const pd_progress *progress)
{
    on_spend(context, progress);
    say_result(context, result);
}

static void on_retry(void *context, const pd_activity *activity, const char *why, int64_t delay_ms)
{
    pd_display *display = context;
    pthread_mutex_lock(&display->lock);
    display->outlook.retries++;
    pthread_mutex_unlock(&display->lock);
    PD_AUTO(char) *name =
        pd_outlook_name(&display->outlook, activity->task, activity->agent, activity->epoch);
    PD_AUTO(char) *when =
        delay_ms > 0 ? pd_format("in %.1f s", (double)delay_ms / 1000) : pd_strdup("now");
    pd_log_printf(pd_display_log(display), PD_LOG_PROGRESS, "%s: retrying %s\n  %s: %s", name, when,
                  pd_phase_name(activity->phase), why);
}

static void on_pause(void *context, const char *what, const char *why)
{
    pd_display *display = context;
    pthread_mutex_lock(&display->lock);
    pd_outlook_pause(&display->outlook, what, why, pd_now_ms());
    pthread_mutex_unlock(&display->lock);
    pd_log log = pd_display_log(display);
    if (why != NULL) {
        pd_log_printf(log, PD_LOG_PROGRESS, "paused until %s is back: %s", what, why);
    } else {
        pd_log_printf(log, PD_LOG_PROGRESS, "%s is back; going on", what);
    }
}

pd_watcher pd_display_watcher(pd_display *display)
{
    return (pd_watcher){.begin = on_begin,
                        .work = on_work,
                        .result = on_result,
                        .spend = on_spend,
                        .retry = on_retry,
                        .pause = on_pause,
                        .context = display};
}
