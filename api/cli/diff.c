/* paddock diff */
#include "api/cli/cli.h"

#include <errno.h>
#include <unistd.h>

#include "api/cli/interrupt.h"
#include "base/units.h"
#include "sandbox/copy/select.h"
#include "sandbox/diff/reference.h"
#include "sandbox/diff/report.h"

enum {
    EXCLUDE,
    INCLUDE,
    MAX_FILE,
    JSON
};

static pd_status compare(const pd_arguments *arguments, uint64_t max_file_bytes,
                         const pd_cancel *cancel, pd_error *err)
{
    PD_AUTO(pd_host) *host = NULL;
    PD_TRY(pd_host_open(PD_DEFAULT_TENANT, pd_console_log(), cancel, &host, err));

    /* The cache, in which this very diff is worked out, may lie in either folder. */
    PD_AUTO(pd_shunning) cache = {0};
    pd_shun(&cache, pd_host_cache(host));
    pd_reference reference = {.folder = arguments->operands.items[0],
                              .select = pd_select_unshunned(&cache),
                              .exclude = pd_strings_argv(&arguments->flags[EXCLUDE]),
                              .include = pd_strings_argv(&arguments->flags[INCLUDE])};
    pd_workdir work = {.path = arguments->operands.items[1],
                       .walk = {reference.select, .wait = pd_host_wait(host)}};
    bool json = pd_flag_value(arguments, JSON) != NULL;
    int out = STDOUT_FILENO;
    PD_AUTO(pd_delta) delta = {0};
    PD_TRY(pd_reference_diff(host, &reference, &work, max_file_bytes,
                             json ? (pd_sink){0} : pd_fd_sink(&out), &delta, err));
    for (size_t i = 0; i < delta.omission_count; i++) {
        pd_console_say("warning: the patch leaves out %s (%s)", delta.omissions[i].path,
                       pd_omission_reason_name(delta.omissions[i].reason));
    }
    return json ? pd_delta_report(&delta, pd_fd_sink(&out), err) : PD_OK;
}

static pd_status check_arguments(const pd_arguments *arguments, uint64_t *max_file_bytes,
                                 pd_error *err)
{
    const char *size = pd_flag_value(arguments, MAX_FILE);
    if (size != NULL && (pd_parse_size(size, max_file_bytes, err) != PD_OK ||
                         pd_check_max_file(*max_file_bytes, err) != PD_OK)) {
        return pd_error_wrap(err, "--max-file");
    }
    PD_TRY(pd_cli_check_patterns(&arguments->flags[EXCLUDE], err));
    PD_TRY(pd_cli_check_folder(arguments->operands.items[0], true, err));
    return pd_cli_check_folder(arguments->operands.items[1], true, err);
}

static int diff(const pd_arguments *arguments)
{
    pd_error err;
    uint64_t max_file_bytes = PD_DEFAULT_MAX_FILE_BYTES;
    if (check_arguments(arguments, &max_file_bytes, &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_BAD_INPUT);
    }
    PD_AUTO(pd_interrupt) *interrupt = NULL;
    if (pd_interrupt_watch(&interrupt, &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_FAILED);
    }
    if (compare(arguments, max_file_bytes, pd_interrupt_cancel(interrupt), &err) == PD_OK) {
        return PD_EXIT_DONE;
    }
    int status = pd_interrupt_exit_status(interrupt, PD_EXIT_FAILED);
    return err.os_error == EPIPE ? status : pd_console_fail(&err, status);
}

const pd_verb pd_verb_diff = {
    .name = "diff",
    .operands = "REF_DIR WORK_DIR",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Print the git patch from one folder to another.",
    .flags =
        {
            [EXCLUDE] = PD_EXCLUDE_FLAG,
            [INCLUDE] = PD_INCLUDE_FLAG,
            [MAX_FILE] = {"--max-file", .value = "SIZE",
                          .help = "leave out changes to larger files; default: 64MiB"},
            [JSON] = {"--json", .help = "print the changes as JSON, in place of the patch"},
        },
    .run = diff,
};
