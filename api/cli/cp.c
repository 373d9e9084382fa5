/* paddock cp */
#include "api/cli/cli.h"

#include <paddock/toolkit.h>

enum {
    EXCLUDE,
    INCLUDE
};

static int copy(const pd_arguments *arguments)
{
    pd_error err;
    pd_copy_options options = {sizeof options, pd_strings_argv(&arguments->flags[EXCLUDE]),
                               pd_strings_argv(&arguments->flags[INCLUDE])};
    const char *from = arguments->operands.items[0];
    const char *to = arguments->operands.items[1];
    if (pd_cli_check_patterns(&arguments->flags[EXCLUDE], &err) != PD_OK ||
        pd_cli_check_folder(from, true, &err) != PD_OK ||
        pd_cli_check_folder(to, false, &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_BAD_INPUT);
    }
    return pd_copy_dir(from, to, &options, &err) == PD_OK ? PD_EXIT_DONE
                                                          : pd_console_fail(&err, PD_EXIT_FAILED);
}

const pd_verb pd_verb_cp = {
    .name = "cp",
    .operands = "SRC DST",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Merge one folder into another, as copies to a sandbox do.",
    .flags =
        {
            [EXCLUDE] = PD_EXCLUDE_FLAG,
            [INCLUDE] = PD_INCLUDE_FLAG,
        },
    .run = copy,
};
