/* Moving files in and out of a sandbox. These act with the guest's own rights. A relative sandbox
 * path starts at the work directory. */
#ifndef PD_SANDBOX_FILES_H
#define PD_SANDBOX_FILES_H

#include "base/filter.h"
#include "sandbox/sandbox.h"

/* The mode of what `path` leads to; 0 if there is nothing. */
pd_status pd_sandbox_probe(pd_sandbox *sandbox, const char *path, mode_t *out, pd_error *err);

/* `path` with its links resolved. The caller frees *out. */
pd_status pd_sandbox_resolve(pd_sandbox *sandbox, const char *path, char **out, pd_error *err);

/* Gives a folder and all in it to the sandbox's user, unless that is root or owns the folder. */
pd_status pd_sandbox_give_tree(pd_sandbox *sandbox, const char *path, pd_error *err);

/* Merges `tree` into the folder `path`. With an `owner`, that user gets the folder and all that the
 * tree names. With NULL, the sandbox's user gets what is new. */
pd_status pd_sandbox_put_tree(pd_sandbox *sandbox, const char *path, pd_entry_source tree,
                              const char *owner, pd_error *err);

/* The same, with the flags of PD_OP_UNPACK left to the caller. */
pd_status pd_sandbox_unpack(pd_sandbox *sandbox, const char *path, pd_entry_source tree,
                            const char *owner, unsigned flags, pd_error *err);

/* Puts one file at `path`; file.entry.path is not used. `owner` may be NULL, as above. */
pd_status pd_sandbox_put_file(pd_sandbox *sandbox, const char *path, pd_lone_file file,
                              const char *owner, pd_error *err);
pd_status pd_sandbox_put_text(pd_sandbox *sandbox, const char *path, pd_span text, mode_t mode,
                              const char *owner, pd_error *err);

/* Clears paths, from `root`, as `git apply` does: folders that are left empty go too. */
pd_status pd_sandbox_remove(pd_sandbox *sandbox, const char *root, const pd_strings *paths,
                            pd_error *err);

/* Copies a folder, or with the second a regular file, to the host. Either fails with PD_ERR_LIMIT
 * once it passes *budget_bytes, which it lowers by what it took. */
pd_status pd_sandbox_get_tree(pd_sandbox *sandbox, const char *path, const pd_filter *filter,
                              const char *host_path, uint64_t *budget_bytes, pd_error *err);
pd_status pd_sandbox_get_file(pd_sandbox *sandbox, const char *path, const char *host_path,
                              uint64_t *budget_bytes, pd_error *err);

/* Is told of bytes before they are written, and may refuse them. A zeroed one takes any. */
typedef struct pd_meter {
    pd_status (*add)(void *context, uint64_t bytes, pd_error *err);
    void *context;
} pd_meter;

static inline pd_status pd_meter_add(pd_meter meter, uint64_t bytes, pd_error *err)
{
    return meter.add != NULL ? meter.add(meter.context, bytes, err) : PD_OK;
}

/* pd_sandbox_get_file, with a meter in place of the budget. */
pd_status pd_sandbox_get_metered_file(pd_sandbox *sandbox, const char *path, const char *host_path,
                                      pd_meter meter, pd_error *err);

/* A folder of the sandbox, read when a consumer asks. The struct must outlive the source. */
typedef struct pd_sandbox_tree {
    pd_sandbox *sandbox;
    const char *path;
    const pd_filter *filter;
} pd_sandbox_tree;

pd_entry_source pd_sandbox_source(pd_sandbox_tree *tree);

/* As pd_scan. `only_into` is as for a walk, and may be NULL. */
pd_status pd_sandbox_scan(pd_sandbox *sandbox, const char *root, const pd_strings *only_into,
                          bool baseline, pd_sink out, pd_error *err);

/* Sends the files and links `paths`, from `root`, to `sink`. Those that are gone are passed over.
 */
pd_status pd_sandbox_fetch(pd_sandbox *sandbox, const char *root, const pd_strings *paths,
                           pd_entry_sink sink, pd_error *err);

#endif
