/* HTTP headers, as a list of "Name: value". Names and words match in any case. */
#ifndef PD_BASE_HEADERS_H
#define PD_BASE_HEADERS_H

#include "base/strings.h"

/* The line's value if it has that name; else NULL. */
const char *pd_header_value(const char *line, const char *name);

const char *pd_headers_get(const pd_strings *headers, const char *name); /* the first, or NULL */

/* Whether the word is in the list that the headers of that name make. */
bool pd_headers_list(const pd_strings *headers, const char *name, const char *word);

#endif
