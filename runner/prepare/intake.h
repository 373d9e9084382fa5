/* Storing a repository's files for the baseline without reading them back out of the sandbox.
 *
 * A thread stores them from the host, while the sandbox starts and they are sent. What is sent is
 * only hashed, and an id counts only if both came to it. So a file that changes meanwhile is read
 * back after all. */
#ifndef PD_RUNNER_INTAKE_H
#define PD_RUNNER_INTAKE_H

#include "sandbox/copy/entry.h"
#include "sandbox/diff/listing.h"

typedef struct pd_intake pd_intake;

/* Begins to store the files `paths` of the host's `folder`, and takes over that list. Nothing else
 * may use `objects` until it is finished or freed. */
pd_intake *pd_intake_begin(const char *folder, pd_strings *paths, pd_objects *objects, bool packs,
                           pd_wait wait);
void pd_intake_free(pd_intake *intake);
PD_DEFINE_AUTO(pd_intake, pd_intake_free)

/* The same entries as `tree`. It is fed once. */
pd_entry_source pd_intake_source(pd_intake *intake, pd_entry_source tree);

/* Waits for the storing, and gives the ids to a listing of where the tree went, which nothing has
 * changed since. */
pd_status pd_intake_finish(pd_intake *intake, pd_listing *listing, pd_error *err);

#endif
