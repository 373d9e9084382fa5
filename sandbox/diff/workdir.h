/* A folder to be diffed, in a sandbox or on the host: it can be listed, and files read from it. */
#ifndef PD_SANDBOX_DIFF_WORKDIR_H
#define PD_SANDBOX_DIFF_WORKDIR_H

#include "sandbox/diff/listing.h"
#include "sandbox/files.h"

typedef struct pd_workdir {
    pd_sandbox *sandbox; /* NULL: it is on the host */
    const char *path;
    pd_walk_options walk; /* on the host */
    /* No process is left that could change it. So a file that differs from its listing is a fault,
     * and a folder that is missing was deleted: it lists as empty. */
    bool still;
    pd_meter meter; /* of the content that is read */
    /* NULL, or an earlier listing of it, in this sandbox or in a new one of the same saved state.
     * Folders that the back end knows to be unwritten are then not listed again. */
    const pd_listing *earlier;
} pd_workdir;

/* `baseline` is as for pd_scan. */
pd_status pd_workdir_list(const pd_workdir *workdir, bool baseline, pd_listing *out, pd_error *err);

/* Stores the content of the listing's files `paths`, which are sorted, and fills in their ids.
 * With no paths, `workdir` may be NULL. */
pd_status pd_workdir_read(const pd_workdir *workdir, const pd_strings *paths, pd_objects *objects,
                          pd_listing *listing, pd_error *err);

#endif
