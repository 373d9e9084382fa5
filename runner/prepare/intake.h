/* Storing a repository's files as they pass on their way into a sandbox, which spares reading them
 * back out of it for the baseline. */
#ifndef PD_RUNNER_INTAKE_H
#define PD_RUNNER_INTAKE_H

#include "sandbox/copy/entry.h"
#include "sandbox/diff/listing.h"

/* The caller fills in `objects`, and zeroes the rest. */
typedef struct pd_intake {
    pd_objects *objects;
    pd_entry_source tree;
    pd_entry_sink sink;
    pd_listing sent; /* unsorted; only what is no folder, and of that the type, size and id */
} pd_intake;

void pd_intake_cleanup(pd_intake *intake);

/* The same entries as `tree`. It is fed once, and the intake must outlive it. */
pd_entry_source pd_intake_source(pd_intake *intake, pd_entry_source tree);

/* Gives the ids to a listing of where the files went, which nothing has changed since. */
void pd_intake_identify(const pd_intake *intake, pd_listing *listing);

#endif
