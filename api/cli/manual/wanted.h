/* What a shell should offer for a flag's value or an operand, going by the name that the help gives
 * it. That is alternatives with "|" between: one in lower case stands for itself, FILE, DIR and the
 * others of wanted.c for a path on this machine, and the rest for what no shell can know. */
#ifndef PD_CLI_MANUAL_WANTED_H
#define PD_CLI_MANUAL_WANTED_H

#include "api/cli/cli.h"

/* "files", "folders", "words A B..." or "". The caller frees it. */
char *pd_wanted(const char *name);

/* The name of each operand, with no brackets or dots. Returns whether the last may be repeated. */
bool pd_operand_names(const pd_verb *verb, pd_strings *out);

#endif
