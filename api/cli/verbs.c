#include "api/cli/cli.h"

static const pd_verb *const verbs[] = {
    &pd_verb_run,
    &pd_verb_check,
    &pd_verb_validate,
    &pd_verb_status,
    &pd_verb_cancel,
    &pd_verb_view,
    &pd_verb_report,
    &pd_verb_compare,
    &pd_verb_export,
    &pd_verb_regrade,
    &pd_verb_shell,
    &pd_verb_cp,
    &pd_verb_diff,
    /* Of a server. */
    &pd_verb_serve,
    &pd_verb_fetch,
    &pd_verb_tenant,
    &pd_verb_sandbox,
    /* Of this machine. */
    &pd_verb_doctor,
    &pd_verb_gc,
    NULL,
};

const pd_verb pd_verb_paddock = {
    .name = "paddock",
    .summary = "Paddock runs agents in sandboxes, and gives their diffs and scores.",
    .verbs = verbs,
};
