#include "api/cli/remote/run.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "api/cli/in_hand.h"
#include "api/cli/remote/attend.h"
#include "api/cli/remote/download.h"
#include "api/cli/remote/run_json.h"
#include "api/cli/table.h"
#include "runner/report/standing.h"
#include "sandbox/host.h"
#include "tasks/find.h"

enum {
    POLL_MS = 200,
    PATIENCE_MS = 120 * 1000,
};

bool pd_is_remote_run(const char *run, const char *flag)
{
    if (flag != NULL || pd_receipt_exists(run)) {
        return true;
    }
    return pd_remote_named(NULL) != NULL && pd_is_run_id(run) && !pd_is_folder(NULL, run);
}

bool pd_is_unfetched_run(const char *run, const char *flag)
{
    return pd_is_remote_run(run, flag) && (flag != NULL || !pd_receipt_is_fetched(run));
}

pd_status pd_remote_run_read(const char *run, const char *flag, pd_receipt *out, pd_error *err)
{
    PD_TRY(pd_receipt_read(run, out, err));
    if (out->server == NULL) {
        if (!pd_is_run_id(run) || pd_is_folder(NULL, run)) {
            return pd_error_set(err, PD_ERR_INVALID,
                                "%s is neither the id nor the folder of a run on a server", run);
        }
        out->id = pd_strdup(run);
        return PD_OK;
    }
    if (out->id == NULL) {
        pd_error_set(err, PD_ERR_INVALID, "%s has not heard whether %s took its job", run,
                     out->server);
        return pd_error_hint(err, "repeat the command that sent it");
    }
    if (pd_remote_named(flag) == NULL) {
        pd_error_set(err, PD_ERR_INVALID, "%s is the folder of run %s on %s", run, out->id,
                     out->server);
        return pd_error_hint(err, "name that server, with --server or PADDOCK_SERVER");
    }
    return PD_OK;
}

typedef struct inquiry {
    pd_receipt receipt;
    pd_remote *remote;
    json_t *run;
} inquiry;

static void inquiry_cleanup(inquiry *q)
{
    pd_receipt_cleanup(&q->receipt);
    pd_remote_free(q->remote);
    json_decref(q->run);
}

static pd_status ask(inquiry *q, const char *method, const char *rest, pd_wait wait, pd_error *err)
{
    json_decref(PD_TAKE(q->run));
    return pd_remote_ask_run(q->remote, method, q->receipt.id, rest, wait, &q->run, err);
}

static pd_status inquire(inquiry *q, const char *run, const char *flag, pd_error *err)
{
    PD_TRY(pd_remote_run_read(run, flag, &q->receipt, err));
    PD_TRY(pd_remote_open(pd_remote_named(flag), pd_console_log(), &q->remote, err));
    return ask(q, "GET", "", (pd_wait){0}, err);
}

pd_status pd_remote_run_link(const char *run, const char *flag, pd_error *err)
{
    PD_AUTO(inquiry) q = {0};
    PD_TRY(inquire(&q, run, flag, err));
    pd_print_line("%s/#/runs/%s", pd_remote_url(q.remote), q.receipt.id);
    return PD_OK;
}

static const char *resuming(const inquiry *q)
{
    return q->receipt.command != NULL ? q->receipt.command
                                      : "repeat the command that began it, with the same --out";
}

/* Anybody's text, line by line. */
static void print_lines(const char *indent, const char *text)
{
    while (*text != '\0') {
        size_t length = strcspn(text, "\n");
        pd_print_line("%s%.*s", indent, (int)length, text);
        text += length + (text[length] != '\0' ? 1 : 0);
    }
}

static void print_headline(const inquiry *q)
{
    const json_t *progress = json_object_get(q->run, "progress");
    const json_t *paused = json_object_get(q->run, "paused");
    size_t planned = pd_run_json_count(progress, "planned");
    size_t errors = pd_run_json_count(progress, "errors");
    PD_AUTO(char) *of_them = pd_format(", %zu of them in an error", errors);
    pd_print_line("%s: %s. %zu of %zu trial%s finished%s.", q->receipt.id,
                  pd_run_json_text(q->run, "state"), pd_run_json_count(progress, "finished"),
                  planned, pd_plural(planned), errors > 0 ? of_them : "");
    for (size_t i = 0; i < json_array_size(paused); i++) {
        const json_t *pause = json_array_get(paused, i);
        pd_print_line("  Paused until %s is back:", pd_run_json_text(pause, "what"));
        print_lines("    ", pd_run_json_text(pause, "why"));
    }
    PD_AUTO(pd_strings) reasons = {0};
    pd_json_get_texts(q->run, "reasons", &reasons);
    for (size_t i = 0; i < reasons.count; i++) {
        print_lines("  ", reasons.items[i]);
    }
}

static void print_workers(const json_t *workers)
{
    PD_AUTO(pd_in_hand) list = {0};
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);
        if (json_is_object(worker)) {
            pd_activity activity = pd_run_json_activity(worker);
            pd_in_hand_add(&list, activity.task, activity.agent, activity.epoch,
                           (int64_t)pd_run_json_count(worker, "seconds"),
                           pd_phase_name(activity.phase));
        }
    }
    if (list.count > 0) {
        printf("\n%zu in hand:\n", list.count);
        pd_in_hand_print(&list);
    }
}

static void print_agents(const json_t *progress)
{
    PD_AUTO(pd_run_tally) tally = pd_run_json_tally(progress);
    PD_AUTO(pd_table) table = {0};
    pd_table_row(&table, "agent");
    pd_table_cell(&table, "finished");
    pd_table_cell(&table, "errors");
    pd_table_cell(&table, "scored");
    pd_table_cell(&table, "mean");
    for (const pd_progress_row *row = tally.agents; row < tally.agents + tally.count; row++) {
        pd_table_row(&table, row->agent);
        pd_table_cell(&table, "%zu/%zu", row->finished, row->planned);
        pd_table_cell(&table, "%zu", row->errors);
        pd_table_cell(&table, "%zu", row->scored);
        pd_table_figure(&table, row->scored > 0 ? row->score_sum / (double)row->scored : NAN);
    }
    putchar('\n');
    pd_table_print(&table, "", false);
    PD_AUTO(char) *bill = pd_bill_in_short(&tally.spent);
    if (bill != NULL) {
        printf("\nSpent: %s\n", bill);
    }
}

/* From a copy of its store. While the run goes on, our hold of that copy stands for its runner's.
 */
static pd_status read_standing(const inquiry *q, pd_standing *out, pd_error *err)
{
    PD_AUTO(pd_host) *host = NULL;
    PD_AUTO(pd_scratch) *scratch = NULL;
    PD_AUTO(pd_output) *held = NULL;
    PD_AUTO(pd_output) *copy = NULL;
    PD_TRY(pd_host_open(PD_DEFAULT_TENANT, pd_console_log(), NULL, &host, err));
    PD_TRY(pd_host_scratch(host, &scratch, err));
    PD_TRY(pd_output_reserve(scratch->path, &held, err));
    PD_TRY(pd_download_store(q->remote, q->receipt.id, held, pd_console_log(), err));
    if (pd_run_json_has_ended(q->run)) {
        pd_output_free(PD_TAKE(held));
    }
    PD_TRY(pd_output_read(scratch->path, &copy, err));
    return pd_standing_read(copy, out, err);
}

/* What holds a run up before it starts, or ends it, is known to the server and not to its store. */
static void add_reasons(const inquiry *q, pd_standing *standing)
{
    const char *why_paused =
        pd_json_get_text(json_array_get(json_object_get(q->run, "paused"), 0), "why");
    if (why_paused != NULL) {
        standing->state = PD_RUN_PAUSED;
        free(standing->why_paused);
        standing->why_paused = pd_strdup(why_paused);
    }
    PD_AUTO(pd_strings) reasons = {0};
    pd_json_get_texts(q->run, "reasons", &reasons);
    if (reasons.count > 0) {
        free(standing->why_left);
        standing->why_left = pd_strings_join(&reasons, "\n");
    }
    free(standing->resume);
    standing->resume = pd_strdup(q->receipt.command);
}

static pd_status print_json(const inquiry *q, pd_error *err)
{
    PD_AUTO(pd_standing) standing = {0};
    if (read_standing(q, &standing, err) != PD_OK) {
        return pd_error_wrap(err, "read run %s", q->receipt.id);
    }
    add_reasons(q, &standing);
    PD_AUTO(json_t) *json = pd_standing_to_json(&standing);
    pd_console_json(json);
    return PD_OK;
}

pd_status pd_remote_run_status(const char *run, const char *flag, bool json, pd_error *err)
{
    PD_AUTO(inquiry) q = {0};
    PD_TRY(inquire(&q, run, flag, err));
    if (json) {
        return print_json(&q, err);
    }
    print_headline(&q);
    print_workers(json_object_get(q.run, "workers"));
    print_agents(json_object_get(q.run, "progress"));
    bool has_ended = pd_run_json_has_ended(q.run);
    if (has_ended && strcmp(pd_run_json_text(q.run, "state"), "finished") != 0) {
        puts("\nTo resume:");
        pd_print_line("  %s", resuming(&q));
    }
    PD_AUTO(char) *word = pd_shell_word(run);
    PD_AUTO(char) *url = pd_shell_word(pd_remote_url(q.remote));
    printf("\nTo %sget its results:\n", has_ended ? "" : "follow it, and ");
    pd_print_line("  paddock fetch %s --server %s", word, url);
    return PD_OK;
}

static pd_status stop(inquiry *q, pd_error *err)
{
    pd_wait wait = pd_wait_within((pd_wait){0}, PATIENCE_MS);
    pd_status status = ask(q, "POST", "/cancel", wait, err);
    while (status == PD_OK && !pd_run_json_has_ended(q->run)) {
        status = pd_sleep(POLL_MS, wait, err);
        status = status == PD_OK ? ask(q, "GET", "", wait, err) : status;
    }
    return status == PD_ERR_TIMEOUT ? pd_error_set(err, status, "run %s has not stopped after %d s",
                                                   q->receipt.id, PATIENCE_MS / 1000)
                                    : status;
}

pd_status pd_remote_run_cancel(const char *run, const char *flag, bool json, pd_error *err)
{
    PD_AUTO(inquiry) q = {0};
    PD_TRY(inquire(&q, run, flag, err));
    bool was_live = !pd_run_json_has_ended(q.run);
    PD_TRY(was_live ? stop(&q, err) : PD_OK);
    if (json) {
        PD_AUTO(json_t) *outcome =
            json_pack("{s:b, s:o}", "stopped", was_live, "resume", pd_json_text(q.receipt.command));
        pd_console_json(outcome);
    } else if (was_live) {
        puts("Stopped. To resume:");
        pd_print_line("  %s", resuming(&q));
    } else {
        pd_print_line("That run has ended already: %s.", pd_run_json_text(q.run, "state"));
    }
    return PD_OK;
}
