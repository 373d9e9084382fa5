/* paddock-manual, which the build runs. It is no part of the program, but is linked with the
 * program's tables of verbs, and turns those into the man page and the shells' completion. */
#ifndef PD_CLI_MANUAL_H
#define PD_CLI_MANUAL_H

#include <stdio.h>

#include "api/cli/cli.h"

/* Each writes the part for one verb, and not for those beneath it. `command` is the words that lead
 * to it, such as "paddock tenant add". */
typedef void pd_manual_writer(FILE *out, const char *command, const pd_verb *verb);

pd_manual_writer pd_manual_write_man;
pd_manual_writer pd_manual_write_bash;
pd_manual_writer pd_manual_write_zsh;

#endif
