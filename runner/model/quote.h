/* A server's words, as our messages show them. */
#ifndef PD_RUNNER_MODEL_QUOTE_H
#define PD_RUNNER_MODEL_QUOTE_H

#include "base/strings.h"

/* The start of `text` on one printable line, without `secrets`, and with "..." if there was more.
 * The caller frees it. */
char *pd_quote(const char *text, size_t max_bytes, const pd_strings *secrets);

#endif
