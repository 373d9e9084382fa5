/* paddock export */
#include "api/cli/looking.h"

#include <errno.h>
#include <string.h>

#include "api/cli/deliver.h"
#include "api/cli/table.h"
#include "base/fs.h"
#include "base/path.h"
#include "runner/report/export.h"

enum {
    AS,
    AGENT,
    EPOCH,
    OUT
};

typedef pd_status exporter(const pd_export *export, pd_error *err);

static pd_status find_format(const char *name, exporter **out, pd_error *err)
{
    static const struct {
        const char *name;
        exporter *write;
    } formats[] = {
        {"csv", pd_export_csv}, {"junit", pd_export_junit}, {"swebench", pd_export_swebench}};
    if (name == NULL) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "export needs a format: --as csv, junit or swebench");
    }
    for (size_t i = 0; i < PD_COUNT(formats); i++) {
        if (strcmp(name, formats[i].name) == 0) {
            *out = formats[i].write;
            return PD_OK;
        }
    }
    return pd_error_set(err, PD_ERR_INVALID,
                        "this version cannot export as \"%s\"; it has csv, junit and swebench",
                        name);
}

static pd_status explain_no_match(const pd_export *export, pd_error *err)
{
    pd_store *store = pd_output_store(export->output);
    const char *folder = pd_output_folder(export->output);
    const char *agent = export->query.agent;
    PD_AUTO(pd_summary) wider = {0};
    PD_TRY(pd_summary_read_some(store, (pd_trial_query){.agent = agent}, &wider, err));
    if (wider.task_count > 0) {
        return pd_error_set(err, PD_ERR_INVALID, "%s has no epoch %u%s%s; its last is %zu", folder,
                            export->query.epoch, agent != NULL ? " of " : "",
                            agent != NULL ? agent : "", wider.epochs);
    }
    return agent != NULL ? pd_cli_no_such_agent(export->output, agent, err)
                         : pd_error_set(err, PD_ERR_INVALID, "%s has no trials yet", folder);
}

typedef struct exporting {
    exporter *format;
    pd_export *export;
} exporting;

/* Through a stream of its own, which leaves `fd` open. */
static pd_status write_export(void *context, int fd, pd_error *err)
{
    const exporting *e = context;
    pd_export *export = e->export;
    PD_AUTO(pd_fd) copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    export->to = copy >= 0 ? fdopen(copy, "w") : NULL;
    if (export->to == NULL) {
        return pd_error_os(err, errno, "open");
    }
    (void)pd_fd_take(&copy);
    pd_status status = e->format(export, err);
    if (status == PD_OK && (fflush(export->to) != 0 || ferror(export->to) != 0)) {
        status = pd_error_os(err, errno, "write");
    }
    (void)fclose(PD_TAKE(export->to));
    return status;
}

static pd_status deliver(const char *path, exporter *format, pd_export *export, pd_error *err)
{
    return pd_cli_deliver(path, write_export, &(exporting){format, export}, err);
}

static bool names_a_folder(const char *path)
{
    struct stat info;
    return path != NULL &&
           (pd_ends_with(path, "/") || (stat(path, &info) == 0 && S_ISDIR(info.st_mode)));
}

/* An agent that was added when the run was resumed may have fewer epochs than another. */
static unsigned epochs_of(const pd_summary *summary, size_t agent)
{
    size_t most = 0;
    for (size_t i = 0; i < summary->task_count; i++) {
        if (summary->tasks[i].agent == agent) {
            most = PD_MAX(most, summary->tasks[i].counts.planned);
        }
    }
    return (unsigned)most;
}

static pd_status fill_folder(const char *folder, const pd_export *export, pd_error *err)
{
    PD_TRY(pd_cli_make_out_folder(folder, err));
    for (size_t i = 0; i < export->summary->agent_count; i++) {
        pd_export one = *export;
        one.query.agent = export->summary->agents[i].name;
        PD_AUTO(char) *stem = pd_path_encode_name(one.query.agent);
        for (unsigned n = 1, count = epochs_of(export->summary, i); n <= count; n++) {
            one.query.epoch = export->query.epoch > 0 ? export->query.epoch : n;
            PD_AUTO(char) *name = pd_format("%s.%u.jsonl", stem, one.query.epoch);
            PD_AUTO(char) *path = pd_path_join(folder, name);
            PD_TRY(deliver(path, pd_export_swebench, &one, err));
            pd_print_line("%s", path);
        }
    }
    return PD_OK;
}

/* The harness keeps one prediction of each instance, so a file is of one agent and epoch. */
static pd_status deliver_predictions(const char *path, pd_export *export, pd_error *err)
{
    if (names_a_folder(path)) {
        return fill_folder(path, export, err);
    }
    if (export->summary->agent_count > 1 || export->summary->epochs > 1) {
        pd_error_set(err, PD_ERR_INVALID, "a file of predictions is of one agent and one epoch");
        return pd_error_hint(err, "choose with --agent and --epoch, or get a file of each with "
                                  "--out FOLDER/");
    }
    if (path != NULL && pd_ends_with(path, ".json")) {
        pd_error_set(err, PD_ERR_INVALID, "the harness would not read --out %s as JSON Lines",
                     path);
        return pd_error_hint(err, "end its name with .jsonl");
    }
    return deliver(path, pd_export_swebench, export, err);
}

static void warn_of_gaps(const pd_summary *summary)
{
    size_t unfinished = 0;
    for (size_t i = 0; i < summary->agent_count; i++) {
        const pd_agent_summary *agent = &summary->agents[i];
        unfinished += agent->counts.planned - pd_counts_finished(&agent->counts);
        if (agent->has_more_names) {
            pd_log_printf(pd_console_log(), PD_LOG_WARNING,
                          "%s has over %d named scores; only " PD_RESULTS_FILE " has them all",
                          agent->name, PD_MAX_NAMED_SCORES);
        }
    }
    if (unfinished > 0) {
        pd_log_printf(pd_console_log(), PD_LOG_WARNING, "%zu of these trials %s not finished",
                      unfinished, unfinished == 1 ? "has" : "have");
    }
}

static pd_status export_run(const pd_arguments *arguments, pd_error *err)
{
    exporter *format = NULL;
    pd_trial_query query = {.agent = pd_flag_value(arguments, AGENT)};
    PD_TRY(find_format(pd_flag_value(arguments, AS), &format, err));
    PD_TRY(pd_cli_read_count(pd_flag_value(arguments, EPOCH), "--epoch", PD_MAX_EPOCHS,
                             &query.epoch, err));

    PD_AUTO(pd_output) *output = NULL;
    PD_AUTO(pd_summary) summary = {0};
    PD_TRY(pd_cli_look_at(arguments->operands.items[0], &output, err));
    PD_TRY(pd_summary_read_some(pd_output_store(output), query, &summary, err));
    pd_export export = {output, query, &summary, .log = pd_console_log()};
    if (summary.task_count == 0) {
        return explain_no_match(&export, err);
    }
    const char *path = pd_flag_value(arguments, OUT);
    PD_TRY(format == pd_export_swebench ? deliver_predictions(path, &export, err)
                                        : deliver(path, format, &export, err));
    warn_of_gaps(&summary);
    return PD_OK;
}

const pd_verb pd_verb_export = {
    .name = "export",
    .operands = "RUN",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Write a run's trials as CSV, JUnit XML or SWE-bench predictions.",
    .flags =
        {
            [AS] = {"--as", .value = "csv|junit|swebench", .help = "the format"},
            [AGENT] = {"--agent", .value = "NAME", .help = "only this agent's trials"},
            [EPOCH] = {"--epoch", .value = "N", .help = "only this epoch's"},
            [OUT] = {"--out", .value = "FILE|DIR",
                     .help = "a file to write; for swebench, or a folder"},
        },
    .attempt = export_run,
};
