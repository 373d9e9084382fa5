#include "api/web/report.h"

#include <string.h>

#include "base/base64.h"
#include "base/units.h"
#include "runner/store/glance.h"
#include "runner/tenant/data.h"
#include "sandbox/git/codec.h"

#define MOST_PATCH_BYTES (32 * PD_MIB)
#define LEAST_PATCH_BYTES (8 * PD_KIB)
#define OMISSIONS_BYTES (2 * PD_KIB) /* kept free, since they are known last */

enum {
    COMPRESSION = 6,
    MAX_COMPARISONS = 400,
    EXTRAS_DIVISOR = 8, /* of the room: for an index of paths, and for all comparisons */
};

/* PD_ERR_LIMIT, with nothing added, if it does not fit. */
static pd_status add_block(pd_buffer *into, const char *name, const char *line, pd_span bytes,
                           pd_error *err)
{
    PD_AUTO(pd_buffer) packed = {.max_bytes = into->max_bytes};
    PD_AUTO(pd_deflater) *deflater = pd_deflater_at_level(COMPRESSION, pd_buffer_sink(&packed));
    PD_TRY(pd_deflater_add(deflater, line, strlen(line), err));
    PD_TRY(pd_deflater_add(deflater, bytes.data, bytes.length, err));
    PD_TRY(pd_deflater_finish(deflater, err));
    PD_AUTO(char) *text = pd_base64_encode((pd_span){packed.data, packed.length});
    return pd_buffer_printf(
        into, err, "<script type=\"application/octet-stream\" id=\"%s\">%s</script>\n", name, text);
}

static bool add_json(pd_buffer *into, const char *name, const json_t *value, pd_span bytes)
{
    pd_error no_room;
    PD_AUTO(char) *line = pd_json_dump(value, false);
    return add_block(into, name, line, bytes, &no_room) == PD_OK;
}

typedef struct making {
    const pd_web_run *runs;
    size_t count;
    size_t max_bytes;
    pd_report *report;
    pd_standing standings[PD_REPORT_MAX_RUNS];
    json_t *list;
    size_t comparisons;
    size_t missing_comparisons;
} making;

static void making_cleanup(making *m)
{
    for (size_t i = 0; i < PD_REPORT_MAX_RUNS; i++) {
        pd_standing_cleanup(&m->standings[i]);
    }
    json_decref(m->list);
}

/* Lets `part` grow by a part of what the report has left. To a buffer 0 would be no limit. */
static void grant(const making *m, pd_buffer *part, size_t divisor)
{
    const pd_report *r = m->report;
    size_t used = strlen(r->page.front) + strlen(r->page.back) + r->list.length + OMISSIONS_BYTES +
                  r->runs.length + r->trials.length;
    size_t left = m->max_bytes - PD_MIN(used, m->max_bytes);
    part->max_bytes = PD_MAX(part->length + (left / divisor), 1);
}

static pd_status refuse_size(const making *m, pd_error *err)
{
    PD_AUTO(char) *size = pd_format_size(m->max_bytes);
    pd_error_set(err, PD_ERR_LIMIT, "%s has no room for the page and the grid of trials", size);
    return pd_error_hint(err, "raise --max-size, or use `paddock view`");
}

/* It is written twice: first to learn its size, and then with the omissions. */
static pd_status put_list(making *m, size_t max_bytes, pd_error *err)
{
    pd_report *report = m->report;
    pd_buffer_truncate(&report->list, 0);
    report->list.max_bytes = max_bytes;
    json_object_set_new(m->list, "omissions", pd_json_texts(&report->omissions));
    return add_json(&report->list, "runs", m->list, (pd_span){0}) ? PD_OK : refuse_size(m, err);
}

static pd_status add_overview(making *m, size_t index, pd_error *err)
{
    const pd_web_run *run = &m->runs[index];
    pd_standing *standing = &m->standings[index];
    PD_AUTO(pd_buffer) text = {.max_bytes = PD_GIB};
    PD_AUTO(char) *name = pd_format("run-%s", run->id);
    if (pd_output_is_live(run->output)) {
        pd_strings_adopt(&m->report->omissions,
                         pd_format("Run %s was still going when this report was made.", run->id));
    }
    PD_TRY(pd_standing_read(run->output, standing, err));
    json_array_append_new(json_object_get(m->list, "items"), pd_web_entry(run, standing));
    PD_TRY(put_list(m, m->max_bytes, err));
    PD_TRY(pd_web_overview_of(run, standing, NULL, &text, err));
    grant(m, &m->report->runs, 1);
    return add_block(&m->report->runs, name, text.data, (pd_span){0}, err) == PD_OK
               ? PD_OK
               : refuse_size(m, err);
}

static pd_status add_paths(making *m, const pd_web_run *run, pd_error *err)
{
    PD_AUTO(json_t) *paths = NULL;
    PD_AUTO(char) *name = pd_format("paths-%s", run->id);
    PD_TRY(pd_web_paths(run, &paths, err));
    grant(m, &m->report->runs, EXTRAS_DIVISOR);
    if (!add_json(&m->report->runs, name, paths, (pd_span){0})) {
        json_object_update_new(paths, json_pack("{s:b, s:[]}", "complete", false, "paths"));
        grant(m, &m->report->runs, 1);
        if (!add_json(&m->report->runs, name, paths, (pd_span){0})) {
            return refuse_size(m, err);
        }
    }
    if (!json_is_true(json_object_get(paths, "complete"))) {
        pd_strings_adopt(&m->report->omissions,
                         pd_format("A search by path misses some trials of run %s.", run->id));
    }
    return PD_OK;
}

/* The agents of all runs are numbered in one row. Sets *agent to this one's index in its run. */
static pd_web_side side_at(const making *m, size_t number, size_t *agent)
{
    size_t in_first = m->standings[0].summary.agent_count;
    size_t run = number < in_first ? 0 : 1;
    const pd_summary *summary = &m->standings[run].summary;
    *agent = number - (run * in_first);
    return (pd_web_side){&m->runs[run], summary, summary->agents[*agent].name};
}

static pd_status add_comparison(making *m, size_t one, size_t other, bool of_namesakes,
                                pd_error *err)
{
    size_t agents[2];
    pd_web_side first = side_at(m, one, &agents[0]);
    pd_web_side second = side_at(m, other, &agents[1]);
    if (one == other || (strcmp(first.agent, second.agent) == 0) != of_namesakes) {
        return PD_OK;
    }
    if (m->missing_comparisons > 0 || m->comparisons++ == MAX_COMPARISONS) {
        m->missing_comparisons++;
        return PD_OK;
    }
    PD_AUTO(json_t) *comparison = NULL;
    PD_AUTO(char) *name =
        pd_format("compare-%s-%zu-%s-%zu", first.run->id, agents[0], second.run->id, agents[1]);
    PD_TRY(pd_web_comparison(first, second, &comparison, err));
    m->missing_comparisons += add_json(&m->report->runs, name, comparison, (pd_span){0}) ? 0 : 1;
    return PD_OK;
}

/* Those of one agent in two runs come first. */
static pd_status add_comparisons(making *m, pd_error *err)
{
    size_t sides = m->standings[0].summary.agent_count + m->standings[1].summary.agent_count;
    grant(m, &m->report->runs, EXTRAS_DIVISOR);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t pair = 0; pair < sides * sides; pair++) {
            PD_TRY(add_comparison(m, pair / sides, pair % sides, pass == 0, err));
        }
    }
    if (m->missing_comparisons > 0) {
        pd_strings_adopt(&m->report->omissions,
                         pd_format("Comparisons of agents left out: %zu.", m->missing_comparisons));
    }
    return PD_OK;
}

/* One try at fitting all trials in. */
typedef struct filling {
    pd_buffer *into;
    pd_ration ration;
    const pd_web_run *run;
    size_t row;
    size_t missing;  /* the first trial that did not fit, and all after it */
    size_t unlisted; /* trials with files that are not even named */
} filling;

static pd_status add_trial(void *context, const pd_glance *glance, pd_error *err)
{
    filling *f = context;
    PD_AUTO(char) *name = pd_format("trial-%s-%zu", f->run->id, f->row++);
    if (f->missing > 0) {
        f->missing++;
        return PD_OK;
    }
    PD_AUTO(json_t) *trial = NULL;
    PD_AUTO(pd_buffer) bytes = {0};
    pd_ration before = f->ration;
    PD_TRY(pd_wait_check(f->run->wait, err));
    PD_TRY(pd_web_trial(f->run, glance->key, &trial, err));
    pd_ration_take(&f->ration, f->run, glance->key, json_object_get(trial, "files"), &bytes);
    if (!add_json(f->into, name, trial, (pd_span){bytes.data, bytes.length})) {
        f->missing++;
        f->ration.cut = before.cut;
        f->ration.left_out = before.left_out;
    } else if (json_is_false(json_object_get(trial, "files_complete"))) {
        f->unlisted++;
    }
    return PD_OK;
}

static pd_status fill(const making *m, uint64_t patch_bytes, filling *f, pd_error *err)
{
    *f = (filling){&m->report->trials, {patch_bytes}};
    pd_buffer_truncate(f->into, 0);
    grant(m, f->into, 1);
    for (size_t i = 0; i < m->count; i++) {
        f->run = &m->runs[i];
        f->row = 0;
        PD_TRY(pd_store_each_glance(pd_output_store(f->run->output), add_trial, f, err));
    }
    return PD_OK;
}

/* How well files shrink is known only afterwards. So it starts again with a smaller ration, which
 * is the same for all trials, until they fit. */
static pd_status add_trials(making *m, pd_error *err)
{
    filling f;
    uint64_t patch_bytes = MOST_PATCH_BYTES;
    PD_TRY(fill(m, patch_bytes, &f, err));
    while (f.missing > 0 && patch_bytes > LEAST_PATCH_BYTES) {
        do {
            patch_bytes /= 4;
        } while (patch_bytes >= f.ration.used_bytes && patch_bytes > LEAST_PATCH_BYTES);
        PD_TRY(fill(m, patch_bytes, &f, err));
    }
    char *cuts = pd_ration_explain(&f.ration);
    if (cuts != NULL) {
        pd_strings_adopt(&m->report->omissions, cuts);
    }
    if (f.unlisted > 0) {
        pd_strings_adopt(&m->report->omissions,
                         pd_format("Trials with files that could not be listed: %zu.", f.unlisted));
    }
    if (f.missing > 0) {
        pd_strings_adopt(&m->report->omissions,
                         pd_format("Trials that are only in the grid, since the report was full: "
                                   "the last %zu.",
                                   f.missing));
    }
    return PD_OK;
}

pd_status pd_report_make(const pd_web_run *runs, size_t count, size_t max_bytes, pd_report *out,
                         pd_error *err)
{
    PD_AUTO(making) m = {runs, count, max_bytes, out};
    m.list = json_pack("{s:[], s:n, s:s}", "items", "next", "made",
                       pd_timestamp_of(pd_data_now_ms()).text);
    pd_web_page_make(PD_WEB_REPORT, &out->page);
    for (size_t i = 0; i < count; i++) {
        PD_TRY(add_overview(&m, i, err));
    }
    for (size_t i = 0; i < count; i++) {
        PD_TRY(add_paths(&m, &runs[i], err));
    }
    PD_TRY(add_comparisons(&m, err));
    PD_TRY(add_trials(&m, err));
    return put_list(&m, out->list.length + OMISSIONS_BYTES, err);
}

pd_status pd_report_write(const pd_report *report, pd_sink to, pd_error *err)
{
    const char *parts[] = {report->page.front, pd_buffer_text(&report->list),
                           pd_buffer_text(&report->runs), pd_buffer_text(&report->trials),
                           report->page.back};
    for (size_t i = 0; i < PD_COUNT(parts); i++) {
        PD_TRY(pd_sink_write(to, parts[i], strlen(parts[i]), err));
    }
    return PD_OK;
}

void pd_report_cleanup(pd_report *report)
{
    pd_web_page_cleanup(&report->page);
    pd_buffer_cleanup(&report->list);
    pd_buffer_cleanup(&report->runs);
    pd_buffer_cleanup(&report->trials);
    pd_strings_cleanup(&report->omissions);
}
