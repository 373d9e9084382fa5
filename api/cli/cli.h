/* The command line: a table of verbs, each with a table of flags. The help, the man page and the
 * shells' completion are all made from those. manual/wanted.h says how the last reads the names of
 * values and operands. */
#ifndef PD_CLI_H
#define PD_CLI_H

#include "base/json.h"
#include "base/log.h"
#include "base/wait.h"
#include "tasks/job.h"

enum {
    PD_EXIT_DONE = 0,
    PD_EXIT_FAILED = 1,
    PD_EXIT_BAD_INPUT = 2,
    PD_EXIT_BELOW_MIN_SCORE = 3,
    PD_EXIT_UNRUN = 4,
};

typedef struct pd_flag {
    const char *name;  /* with its dashes */
    const char *alias; /* or NULL */
    const char *value; /* what the help calls it; NULL for a switch */
    const char *help;
    bool repeats;
} pd_flag;

enum {
    PD_MAX_FLAGS = 16
};

typedef struct pd_arguments {
    pd_strings operands;
    pd_strings flags[PD_MAX_FLAGS]; /* the values of each, in the order of the verb's table */
} pd_arguments;

typedef struct pd_verb {
    const char *name;
    const char *operands; /* for the help */
    size_t min_operands;
    size_t max_operands;
    const char *summary;
    pd_flag flags[PD_MAX_FLAGS]; /* up to one with no name */

    /* It has one of these three. */
    int (*run)(const pd_arguments *arguments); /* returns the exit status */
    pd_status (*attempt)(const pd_arguments *arguments, pd_error *err); /* see pd_console_outcome */
    const struct pd_verb *const *verbs;                                 /* its own, up to a NULL */
} pd_verb;

#define PD_BACKEND_FLAG                                                                            \
    {                                                                                              \
        "--backend", .value = "auto|docker|kubernetes|local|monty",                                \
                     .help = "in place of sandbox.backend"                                         \
    }
#define PD_EXCLUDE_FLAG                                                                            \
    {                                                                                              \
        "--exclude", NULL, "PATTERN", "leave these out; may be repeated", true                     \
    }
#define PD_INCLUDE_FLAG                                                                            \
    {                                                                                              \
        "--include", NULL, "PATTERN", "take these though they are excluded", true                  \
    }

extern const pd_verb pd_verb_paddock; /* the program itself, whose verbs are the rest */
extern const pd_verb pd_verb_run;
extern const pd_verb pd_verb_check;
extern const pd_verb pd_verb_validate;
extern const pd_verb pd_verb_regrade;
extern const pd_verb pd_verb_status;
extern const pd_verb pd_verb_cancel;
extern const pd_verb pd_verb_fetch;
extern const pd_verb pd_verb_view;
extern const pd_verb pd_verb_report;
extern const pd_verb pd_verb_compare;
extern const pd_verb pd_verb_export;
extern const pd_verb pd_verb_cp;
extern const pd_verb pd_verb_diff;
extern const pd_verb pd_verb_doctor;
extern const pd_verb pd_verb_gc;
extern const pd_verb pd_verb_shell;
extern const pd_verb pd_verb_serve;
extern const pd_verb pd_verb_tenant;
extern const pd_verb pd_verb_sandbox;

/* arguments.c. `argv` is what follows the verb. */
pd_status pd_arguments_parse(const pd_verb *verb, char **argv, pd_arguments *out, pd_error *err);
void pd_arguments_cleanup(pd_arguments *arguments);

/* NULL if it was not given; "" for a switch that was. */
const char *pd_flag_value(const pd_arguments *arguments, size_t flag);

/* A whole number from 1 to `most`. It leaves *out if `text` is NULL. */
pd_status pd_cli_read_count(const char *text, const char *flag, unsigned most, unsigned *out,
                            pd_error *err);

/* Refuses an operand that is something other than a folder, or that must exist and does not. */
pd_status pd_cli_check_folder(const char *path, bool must_exist, pd_error *err);

/* Refuses "!pattern", which people carry over from .gitignore. */
pd_status pd_cli_check_patterns(const pd_strings *patterns, pd_error *err);

/* console.c. All text that reaches the terminal through these is made printable. */
pd_log pd_console_log(void);                               /* to stderr */
void pd_console_say(const char *format, ...) PD_PRINTF(1); /* a line, to stderr */
int pd_console_fail(const pd_error *err, int exit_status); /* says it, and returns the status */
void pd_console_json(const json_t *value);                 /* to stdout */

/* Says any failure, and returns the exit status: 2 for a refusal, and 1 for any other. */
int pd_console_outcome(pd_status status, const pd_error *err);

/* Whether stderr is a terminal that can move its cursor, and we are not in its background. A live
 * display keeps the cursor above itself, so each line said there first erases all below. */
bool pd_console_can_draw(void);

/* Writes to stderr as it is, and in one piece among our threads. A failure loses only the text. */
void pd_console_write(const char *text);

/* Erases any live display, and keeps other threads from writing until the release. It fails rather
 * than wait long for a stderr that nobody reads. */
bool pd_console_seize(void);
void pd_console_release(void);

/* check.c. Says every mistake, and returns whether there was none. `backend` may be NULL. */
bool pd_cli_load_job(const pd_strings *paths, const char *backend, pd_job *job);
bool pd_cli_load_job_with(const pd_strings *paths, const pd_load_options *options, pd_job *job);

/* With ${NAME} read from the environment. */
pd_load_options pd_cli_load_options(const char *backend);

#endif
