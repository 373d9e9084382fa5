/* What `run`, `validate` and `regrade` share: their common flags, and carrying out a plan. */
#ifndef PD_CLI_RUNNING_H
#define PD_CLI_RUNNING_H

#include "api/cli/cli.h"
#include "runner/report/summary.h"
#include "runner/run.h"

/* The first flags of each of those verbs. */
enum {
    PD_FLAG_OUT,
    PD_FLAG_JOBS,
    PD_FLAG_TASK,
    PD_FLAG_BACKEND,
    PD_FLAG_REBUILD,
    PD_FLAG_RETRY_ERRORS,
    PD_FLAG_JSON,
    PD_FLAG_OWN, /* the verb's own begin here */
};

#define PD_RUNNING_FLAGS                                                                           \
    [PD_FLAG_OUT] = {"--out", .value = "DIR",                                                      \
                     .help = "a folder to make or resume; default: one in paddock-runs/"},         \
    [PD_FLAG_JOBS] = {"--concurrency", "-j", "N",                                                  \
                      "trials at once; default: what the host can hold"},                          \
    [PD_FLAG_TASK] = {"--task", .value = "GLOB", .help = "only tasks whose id matches",            \
                      .repeats = true},                                                            \
    [PD_FLAG_BACKEND] = PD_BACKEND_FLAG,                                                           \
    [PD_FLAG_REBUILD] = {"--rebuild", .help = "build images and run setup again, cached or not"},  \
    [PD_FLAG_RETRY_ERRORS] = {"--retry-errors",                                                    \
                              .help = "on resuming, do again the trials that ended in an error"},  \
    [PD_FLAG_JSON] = {"--json", .help = "print the outcome as JSON"}

/* Puts the common flags in `plan`, over what a job has put there. */
pd_status pd_cli_read_running_flags(const pd_arguments *arguments, pd_run_plan *plan,
                                    pd_error *err);

/* A run that has stopped, for whatever reason. */
typedef struct pd_ending {
    pd_output *output;
    const pd_summary *summary; /* of all that the folder holds */
    const pd_run_tally *tally; /* of the plan */
    bool json;
} pd_ending;

typedef struct pd_errand {
    const pd_verb *verb;
    const pd_arguments *arguments;
    pd_run_plan plan; /* less its command */
    /* May be NULL. It comes between claiming the folder and enrolling the plan. */
    pd_status (*stock)(void *context, const pd_run_plan *plan, pd_host *host, pd_output *output,
                       pd_error *err);
    /* Prints the outcome, and returns the exit status unless trials were left unrun. */
    int (*conclude)(void *context, const pd_ending *ending);
    void *context;
} pd_errand;

/* The command as it was typed, with the folder that it came to use; and any command, after a `cd`
 * to where we are. The caller frees both. */
char *pd_cli_resuming_command(const pd_errand *errand, const char *folder);
char *pd_cli_command_from_anywhere(const char *command);

size_t pd_cli_trials_left(const pd_run_tally *tally);

/* Returns the exit status. */
int pd_cli_carry_out(const pd_errand *errand);

/* Prints the scores; it is a `conclude` that needs no context. */
int pd_cli_conclude_with_scores(void *context, const pd_ending *ending);

#endif
