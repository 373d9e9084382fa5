/* Keeping secrets out of what we write. */
#ifndef PD_RUNNER_MASK_H
#define PD_RUNNER_MASK_H

#include "base/buffer.h"
#include "base/strings.h"

/* A shorter value, such as the 1 of DEBUG=1, would mask half of every log. */
#define PD_SECRET_MIN_BYTES ((size_t)4)

/* Adds each secret as it is, and as programs commonly write it in JSON and in a URL. */
void pd_mask_add_forms(const pd_strings *secrets, pd_strings *forms);

/* Passes a stream on with *** for each form of each secret, also one that is split between writes.
 * A line that has ended is not held back, so that a log can be followed.
 * Start from {.out = ..., .secrets = ...}, or with `forms` in place of `secrets`. */
typedef struct pd_mask {
    pd_sink out;
    const pd_strings *secrets;
    const pd_strings *forms;
    bool found;
    pd_strings own_forms;
    pd_buffer held;
    size_t covered; /* how much of `held` belongs to a secret whose stars have been written */
    bool in_stars;  /* they were the last thing written, and serve for a secret that comes next */
} pd_mask;

pd_sink pd_mask_sink(pd_mask *mask);
pd_status pd_mask_finish(pd_mask *mask, pd_error *err);
void pd_mask_cleanup(pd_mask *mask);

/* The caller frees the result. */
char *pd_mask_text(const char *text, const pd_strings *secrets);

#endif
