#include "api/cli/panel.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

#define PLAIN NULL
#define BOLD "1"
#define DIM "2"
#define RED "31"
#define GREEN "32"
#define YELLOW "33"

enum {
    MIN_BAR_COLUMNS = 8,
    MAX_BAR_COLUMNS = 30,
    MAX_AGENT_COLUMNS = 24,
    MAX_TRIAL_ROWS = 16,
    PHASE_COLUMNS = 9,
    TIME_COLUMNS = 6,
};

typedef struct panel {
    const pd_outlook *outlook;
    const pd_canvas *canvas;
    int64_t now_ms;
    pd_strings *lines;
    int rows_left;
    pd_buffer line; /* the one in hand */
    int columns_left;
} panel;

/* Adds safe text to the line, unless it is too long for what is left. */
static void put(panel *p, const char *style, const char *format, ...) PD_PRINTF(3);
static void put(panel *p, const char *style, const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    p->columns_left -= pd_ruler_columns(p->canvas->ruler, text);
    pd_error ignored;
    if (p->columns_left >= 0 && style != PLAIN && p->canvas->colour) {
        (void)pd_buffer_printf(&p->line, &ignored, "\033[%sm%s\033[m", style, text);
    } else if (p->columns_left >= 0) {
        (void)pd_buffer_add(&p->line, text, strlen(text), &ignored);
    }
}

static int columns_of(const panel *p, const char *any_text)
{
    PD_AUTO(char) *safe = pd_one_line(any_text);
    return pd_ruler_columns(p->canvas->ruler, safe);
}

/* Adds any text, cut or padded to `columns`. */
static void put_cell(panel *p, const char *style, const char *any_text, int columns)
{
    columns = PD_MAX(PD_MIN(columns, p->columns_left), 0);
    PD_AUTO(char) *safe = pd_one_line(any_text);
    PD_AUTO(char) *fitted = pd_ruler_fit(p->canvas->ruler, safe, columns);
    put(p, style, "%s%*s", fitted, columns - pd_ruler_columns(p->canvas->ruler, fitted), "");
}

static void end_line(panel *p)
{
    if (p->rows_left > 0) {
        pd_strings_add(p->lines, pd_buffer_text(&p->line));
        p->rows_left--;
    }
    pd_buffer_cleanup(&p->line);
    p->columns_left = p->canvas->columns;
}

static void put_count(panel *p, const char *style, size_t count, const char *one, const char *many)
{
    if (count > 0) {
        put(p, style, "  %zu %s", count, count == 1 ? one : many);
    }
}

static void put_bar(panel *p, int columns)
{
    static const char full[MAX_BAR_COLUMNS + 1] = "==============================";
    const pd_progress_row *all = &p->outlook->all;
    size_t done = PD_MIN(all->finished, all->planned);
    int filled = (int)((size_t)columns * done / PD_MAX(all->planned, 1));
    put(p, PLAIN, "[");
    put(p, GREEN, "%.*s", filled, full);
    put(p, PLAIN, "%*s] ", columns - filled, "");
}

static void draw_total(panel *p)
{
    const pd_outlook *o = p->outlook;
    /* The bar's width depends on the terminal's alone, so that it holds still. */
    int bar_columns = PD_MIN(p->canvas->columns - 59, MAX_BAR_COLUMNS);
    if (p->canvas->columns >= 39) {
        put_bar(p, PD_MAX(bar_columns, MIN_BAR_COLUMNS));
    }
    put(p, BOLD, "%zu/%zu", o->all.finished, o->all.planned);
    int64_t left_ms = pd_outlook_left_ms(o, p->now_ms);
    if (left_ms >= 0) {
        PD_AUTO(char) *left = pd_rounded_time(PD_MAX(left_ms + 500, 1000));
        put(p, PLAIN, "  %s left", left);
    }
    put_count(p, RED, o->all.errors, "error", "errors");
    put_count(p, YELLOW, o->retries, "retry", "retries");
    PD_AUTO(char) *elapsed = pd_rounded_time(p->now_ms - o->began_ms);
    put(p, DIM, "  %s so far", elapsed);
    end_line(p);
}

/* On a line of its own, since the first has no room to spare. */
static void draw_spending(panel *p)
{
    const pd_outlook *o = p->outlook;
    PD_AUTO(char) *spent = pd_bill_in_short(&o->all.spent);
    if (spent != NULL) {
        put(p, PLAIN, "spent ");
        put(p, BOLD, "%s", spent);
        if (o->budget_usd > 0) {
            put(p, PLAIN, " of %s", pd_dollars_of(o->budget_usd).text);
        }
        put(p, DIM, "  %" PRIu64 " call%s", o->all.spent.calls, o->all.spent.calls == 1 ? "" : "s");
        end_line(p);
    }
}

static void draw_pauses(panel *p)
{
    for (size_t i = 0; i < p->outlook->pauses.count; i++) {
        const char *pause = p->outlook->pauses.items[i];
        PD_AUTO(char) *waited = pd_rounded_time(p->now_ms - p->outlook->pause_began_ms);
        PD_AUTO(char) *text =
            pd_format("paused for %s: waiting for %.*s", waited, (int)strcspn(pause, "="), pause);
        put_cell(p, YELLOW, text, columns_of(p, text));
        end_line(p);
    }
}

/* How many of `count` items to show in `rows`, of which the last must tell of any others. */
static size_t shown_in(size_t count, int rows)
{
    rows = PD_MAX(rows, 0);
    return count <= (size_t)rows ? count : (size_t)PD_MAX(rows - 1, 0);
}

static void draw_agents(panel *p, int rows)
{
    const pd_outlook *o = p->outlook;
    size_t shown = shown_in(o->agent_count, rows);
    int name_columns = 0;
    for (size_t i = 0; i < shown; i++) {
        int columns = columns_of(p, o->agents[i].agent);
        name_columns = PD_MAX(name_columns, columns);
    }
    name_columns = PD_MIN(name_columns, PD_MIN(p->canvas->columns / 3, MAX_AGENT_COLUMNS));
    for (size_t i = 0; i < shown; i++) {
        const pd_progress_row *row = &o->agents[i];
        put_cell(p, PLAIN, row->agent, name_columns);
        if (row->scored > 0) {
            put(p, BOLD, "  mean %.3f", row->score_sum / (double)row->scored);
            put(p, PLAIN, " of %zu scored", row->scored);
        } else {
            put(p, DIM, "  no score yet");
        }
        if (o->agent_count > 1) {
            put(p, PLAIN, "  %zu/%zu", row->finished, row->planned);
            PD_AUTO(char) *spent = pd_bill_in_short(&row->spent);
            if (spent != NULL) {
                put(p, PLAIN, "  %s", spent);
            }
            put_count(p, RED, row->errors, "error", "errors");
        }
        end_line(p);
    }
    if (shown < o->agent_count && rows > 0) {
        put(p, DIM, "%zu more agents", o->agent_count - shown);
        end_line(p);
    }
}

static void draw_trial(panel *p, const pd_outlook_worker *worker)
{
    PD_AUTO(char) *time = pd_rounded_time(p->now_ms - worker->since_ms);
    PD_AUTO(char) *name = pd_outlook_name(p->outlook, worker->task, worker->agent, worker->epoch);
    put(p, DIM, "%*s  %-*s ", TIME_COLUMNS, time, PHASE_COLUMNS, pd_phase_name(worker->phase));
    put_cell(p, PLAIN, name, columns_of(p, name));
    end_line(p);
}

static int oldest_first(const void *a, const void *b)
{
    const pd_outlook_worker *first = *(const pd_outlook_worker *const *)a;
    const pd_outlook_worker *second = *(const pd_outlook_worker *const *)b;
    if (first->since_ms != second->since_ms) {
        return first->since_ms < second->since_ms ? -1 : 1;
    }
    return (first > second) - (first < second);
}

/* The oldest are the ones that may be stuck, so they are the ones shown. */
static void draw_trials(panel *p)
{
    const pd_outlook *o = p->outlook;
    const pd_outlook_worker **busy = pd_alloc(o->worker_count * sizeof(pd_outlook_worker *));
    size_t count = 0;
    for (size_t i = 0; i < o->worker_count; i++) {
        if (o->workers[i].task != NULL && o->workers[i].phase != PD_PHASE_QUEUE) {
            busy[count++] = &o->workers[i];
        }
    }
    qsort((void *)busy, count, sizeof(pd_outlook_worker *), oldest_first);
    size_t shown = shown_in(count, PD_MIN(p->rows_left, MAX_TRIAL_ROWS));
    for (size_t i = 0; i < shown; i++) {
        draw_trial(p, busy[i]);
    }
    if (shown < count) {
        put(p, DIM, "%*zu  %srunning", TIME_COLUMNS, count - shown, shown > 0 ? "more " : "");
        end_line(p);
    }
    free((void *)busy);
}

void pd_panel_draw(const pd_outlook *outlook, const pd_canvas *canvas, int64_t now_ms,
                   pd_strings *lines)
{
    panel p = {.outlook = outlook,
               .canvas = canvas,
               .now_ms = now_ms,
               .lines = lines,
               .rows_left = canvas->rows,
               .columns_left = canvas->columns};
    draw_total(&p);
    draw_pauses(&p);
    draw_spending(&p);
    draw_agents(&p, p.rows_left - p.rows_left / 2);
    draw_trials(&p);
}
