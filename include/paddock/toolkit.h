/* Copies and diffs.
 *
 * A copy merges into its destination, which is made if it is missing; folders that exist keep
 * their modes. It keeps modes, times, links, hard links and empty folders, follows no link beneath
 * its source, and passes over FIFOs, sockets and devices. Includes override excludes. */
#ifndef PADDOCK_TOOLKIT_H
#define PADDOCK_TOOLKIT_H

#include <paddock/sandbox.h>

typedef struct pd_copy_options {
    size_t size;
    const char *const *exclude;
    const char *const *include;
} pd_copy_options;

/* From the host to the host. */
PD_API pd_status pd_copy_dir(const char *source_path, const char *destination_path,
                             const pd_copy_options *options, pd_error *err);

/* The sandbox's user owns what is new. */
PD_API pd_status pd_copy_dir_to_sandbox(pd_sandbox *sandbox, const char *src, const char *dst,
                                        const pd_copy_options *options, pd_error *err);

/* Nothing is written outside `dst`, whatever the sandbox sends. Setuid and setgid are dropped. */
PD_API pd_status pd_copy_dir_from_sandbox(pd_sandbox *sandbox, const char *src, const char *dst,
                                          const pd_copy_options *options, pd_error *err);

/* Here includes select and then excludes subtract, and a pattern with no slash matches at any
 * depth. */
typedef struct pd_copy_in_sandbox_options {
    size_t size;
    const char *const *exclude;
    const char *const *include;
    const char *owner; /* of the copy and its destination. Default: root keeps the owners, and
                          another user owns it */
    const char *user;  /* who copies. Default: root */
} pd_copy_in_sandbox_options;

/* No data passes through the host. */
PD_API pd_status pd_copy_dir_in_sandbox(pd_sandbox *sandbox, const char *source_path,
                                        const char *destination_path,
                                        const pd_copy_in_sandbox_options *options, pd_error *err);

/* What "metadata:KEY" names: a host `path`, or else files[i], a host file, under names[i]. Only
 * the library makes these, zeroed, and later versions may add members. */
typedef struct pd_metadata {
    const char *path;
    const char *const *names;
    const char *const *files;
} pd_metadata;

/* Fills in *out, with strings that last until it is called again or the copy returns. For a key
 * that does not exist it returns PD_ERR_NOT_FOUND. Any other failure ends the copy, with the text
 * that it has put in err->message. */
typedef pd_status (*pd_metadata_resolver)(void *context, const char *key, pd_metadata *out,
                                          pd_error *err);

typedef struct pd_copy_location_options {
    size_t size;
    const char *const *exclude;
    const char *const *include;
    const char *snapshot_store;    /* as given to pd_sandbox_snapshot; needed for snapshot: */
    pd_metadata_resolver metadata; /* needed for metadata: */
    void *metadata_context;
    size_t *used; /* if set, gets the index of the location that was copied */
} pd_copy_location_options;

/* Copies the first of `locations` that exists. Each is a host path, or starts with local:,
 * sandbox:, metadata:, snapshot: or git:. If none exists, PD_ERR_NOT_FOUND names each. */
PD_API pd_status pd_copy_location_to_sandbox(pd_sandbox *sandbox, const char *const *locations,
                                             const char *destination_path,
                                             const pd_copy_location_options *options,
                                             pd_error *err);

/* Whether `file_path`, from `cwd`, is a regular file or a link to one. A `cwd` of NULL is
 * /workspace. A sandbox that cannot tell, as when a relative path has no `cwd` to start from, is
 * an error and never a "no". */
PD_API pd_status pd_file_exists_in_sandbox(pd_sandbox *sandbox, const char *file_path,
                                           const char *cwd, bool *exists, pd_error *err);

/* If the reference is a git repository, its ignore rules apply to untracked files on both sides,
 * and the patterns filter the reference alone. Else they filter both sides, and one with no slash
 * matches at any depth. */
typedef struct pd_diff_options {
    size_t size;
    const char *const *exclude;
    const char *const *include;
    uint64_t max_file_bytes; /* a change to a larger file is left out. Default: 64 MiB */
} pd_diff_options;

/* Only the library makes these, and later versions may add members. */
typedef struct pd_diff {
    pd_bytes patch;   /* for `git apply`; empty if nothing differs */
    pd_bytes changes; /* JSON: each path in the patch, and each that is left out, with the reason */
    bool complete;    /* nothing is left out, but for what is ignored or filtered */
} pd_diff;

/* From the working tree `ref_dir` on the host to `agent_wd` in the sandbox; NULL is /repo. No .git
 * is part of either side. Free *out with pd_diff_free. */
PD_API pd_status pd_get_diff_from_ref_dir(pd_sandbox *sandbox, const char *ref_dir,
                                          const char *agent_wd, const pd_diff_options *options,
                                          pd_diff **out, pd_error *err);
PD_API void pd_diff_free(pd_diff *diff);

#endif
