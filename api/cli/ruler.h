/* Text measured in a terminal's columns, whatever the user's locale. */
#ifndef PD_CLI_RULER_H
#define PD_CLI_RULER_H

#include "base/memory.h"

/* As pd_printable, but newlines, tabs and the marks that reorder or break a line are escaped too.
 * The caller frees it. */
char *pd_one_line(const char *text);

/* As "12m40s", in six columns up to 100 hours. The caller frees it. */
char *pd_rounded_time(int64_t ms);

typedef struct pd_ruler pd_ruler;

pd_ruler *pd_ruler_new(void);
void pd_ruler_free(pd_ruler *ruler);
PD_DEFINE_AUTO(pd_ruler, pd_ruler_free)

/* Both take text from pd_one_line. What does not fit loses its middle, since ids often differ only
 * at their ends. The caller frees the copy. */
int pd_ruler_columns(const pd_ruler *ruler, const char *text);
char *pd_ruler_fit(const pd_ruler *ruler, const char *text, int columns);

#endif
