/* paddock report */
#include "api/cli/looking.h"

#include "api/cli/deliver.h"
#include "api/cli/table.h"
#include "api/web/report.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/units.h"

#define REPORT_FILE "report.html"
#define DEFAULT_MAX_BYTES (64 * PD_MIB)
#define MOST_BYTES (512 * PD_MIB) /* a browser has to hold it all */

enum {
    OUT,
    MAX_SIZE
};

typedef struct reporting {
    pd_web_run runs[PD_REPORT_MAX_RUNS];
    pd_report report;
} reporting;

static void reporting_cleanup(reporting *r)
{
    pd_report_cleanup(&r->report);
    for (size_t i = 0; i < PD_REPORT_MAX_RUNS; i++) {
        pd_web_run_cleanup(&r->runs[i]);
    }
}

static pd_status read_max_size(const char *text, uint64_t *bytes, pd_error *err)
{
    *bytes = DEFAULT_MAX_BYTES;
    if (text != NULL && pd_parse_size(text, bytes, err) != PD_OK) {
        return pd_error_wrap(err, "--max-size");
    }
    return *bytes > 0 && *bytes <= MOST_BYTES
               ? PD_OK
               : pd_error_set(err, PD_ERR_INVALID, "--max-size takes a size up to %zuMiB, not %s",
                              MOST_BYTES / PD_MIB, text);
}

static pd_status write_report(void *report, int fd, pd_error *err)
{
    return pd_report_write(report, pd_fd_sink(&fd), err);
}

/* A folder may come from anybody, so a link of this name is replaced, not followed. */
static pd_status write_into_run(const char *path, pd_report *report, pd_error *err)
{
    PD_AUTO(pd_new_file) file = PD_NEW_FILE;
    if (pd_new_file_open(&file, AT_FDCWD, path, 0666, err) != PD_OK ||
        write_report(report, file.fd, err) != PD_OK ||
        pd_new_file_commit(&file, true, err) != PD_OK) {
        return pd_error_hint(err, "name another place with --out");
    }
    return PD_OK;
}

static void warn_of_omissions(const pd_strings *omissions)
{
    for (size_t i = 0; i < omissions->count; i++) {
        pd_log_printf(pd_console_log(), PD_LOG_WARNING, "%s", omissions->items[i]);
    }
    if (omissions->count > 0) {
        pd_console_say(
            "  `paddock view` shows all of a run, and a larger --max-size may keep more");
    }
}

static pd_status make_report(const pd_arguments *arguments, pd_error *err)
{
    const pd_strings *folders = &arguments->operands;
    PD_AUTO(reporting) r = {0};
    uint64_t max_bytes = 0;
    PD_TRY(read_max_size(pd_flag_value(arguments, MAX_SIZE), &max_bytes, err));
    for (size_t i = 0; i < folders->count; i++) {
        PD_TRY(pd_cli_check_folder(folders->items[i], true, err));
        PD_TRY(pd_web_run_open(folders->items[i], i, &r.runs[i], err));
        r.runs[i].is_frozen = true;
    }
    PD_TRY(pd_report_make(r.runs, folders->count, max_bytes, &r.report, err));

    const char *out = pd_flag_value(arguments, OUT);
    if (out != NULL) {
        PD_TRY(pd_cli_deliver(out, write_report, &r.report, err));
    } else {
        PD_AUTO(char) *path = pd_path_join(folders->items[0], REPORT_FILE);
        PD_TRY(write_into_run(path, &r.report, err));
        pd_print_line("%s", path);
    }
    warn_of_omissions(&r.report.omissions);
    return PD_OK;
}

const pd_verb pd_verb_report = {
    .name = "report",
    .operands = "RUN [RUN]",
    .min_operands = 1,
    .max_operands = PD_REPORT_MAX_RUNS,
    .summary = "Write the viewer and a run as one HTML file.",
    .flags =
        {
            [OUT] = {"--out", .value = "FILE",
                     .help = "the file, or - for stdout; default: RUN/" REPORT_FILE},
            [MAX_SIZE] = {"--max-size", .value = "SIZE",
                          .help = "cut long files to stay within it; default: 64MiB"},
        },
    .attempt = make_report,
};
