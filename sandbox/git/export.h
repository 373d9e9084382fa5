/* What `git clone --recurse-submodules` would write, as entries. */
#ifndef PD_SANDBOX_GIT_EXPORT_H
#define PD_SANDBOX_GIT_EXPORT_H

#include "sandbox/copy/entry.h"
#include "sandbox/git/index.h"
#include "sandbox/git/origin.h"

/* Sends the files of the origin's commit, a .git that needs nothing else, and the same for each
 * submodule, which it opens with `options`. */
pd_status pd_export(const pd_origin *origin, const pd_clone_options *options, pd_entry_sink sink,
                    pd_error *err);

enum {
    PD_SUBMODULE_MAX_NESTING = 16
};

/* The .gitmodules of the origin's commit, whose files are `index`. It may have none. */
pd_status pd_export_read_modules(const pd_origin *origin, const pd_index *index, pd_config *out,
                                 pd_error *err);

/* Its name in a .gitmodules, or NULL if it is not there or is not to be checked out. */
const char *pd_export_submodule_name(const pd_config *modules, const char *path);

#endif
