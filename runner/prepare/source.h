/* One thing that a task copies in, the repository or an item of `files`: where it was found, what
 * of it is taken, and a hash of that. One thread at a time uses it. */
#ifndef PD_RUNNER_SOURCE_H
#define PD_RUNNER_SOURCE_H

#include "base/digest.h"
#include "runner/prepare/intake.h"
#include "runner/prepare/locations.h"
#include "sandbox/git/checkout.h"

/* The caller fills in the first six members, and zeroes the rest. */
typedef struct pd_task_source {
    const pd_task *task;
    pd_host *host;
    const pd_locations *from;
    pd_filter filter;
    bool is_repo;
    bool is_mount; /* what we may not read is passed over, since no agent can read it either */

    pd_place place;
    pd_checkout *checkout; /* of a repo that is a git repository */
    pd_shunning shunning;
    pd_hash content;       /* of what is taken, if that is the user's own files; else "" */
    pd_hash stamps;        /* of the files that were hashed; "" if none were */
    char *newest_path;     /* the one of them that changed last */
    bool changed;          /* what was copied is not what was identified */
    pd_strings *delivered; /* if set, gains the path of each file that is taken */
    pd_intake *intake;     /* if set, the copy of a folder passes through it */
} pd_task_source;

void pd_task_source_cleanup(pd_task_source *source);

/* Before any sandbox: finds it on the host, and adds to `digest` all that decides what is copied.
 * Content is hashed only if stat data says that it may have changed since it last was. */
pd_status pd_task_source_identify(pd_task_source *source, pd_digest *digest, pd_error *err);

/* In place of identifying: sets `content` alone, and fetches nothing. */
pd_status pd_task_source_hash(pd_task_source *source, pd_error *err);

/* What is taken of a source that has its place, checkout and shunning. */
pd_selector pd_task_source_selector(pd_task_source *source);

/* Looks in the image for the fallbacks that name it. Call it before anything is copied in. */
pd_status pd_task_source_look_in_image(pd_task_source *source, pd_sandbox *sandbox, pd_error *err);

/* `path` with its links resolved, as far as it exists. The caller frees *out. */
pd_status pd_task_resolve_destination(pd_sandbox *sandbox, const char *path, char **out,
                                      pd_error *err);

/* Fails if `path` lies in the work directory's own .git. */
pd_status pd_task_check_destination(pd_sandbox *sandbox, const char *path, pd_error *err);

/* Warns, and sets `changed`, if the files are no longer those that were identified. */
pd_status pd_task_source_put(pd_task_source *source, pd_sandbox *sandbox, const char *path,
                             const char *owner, pd_error *err);

/* Fails if the task keeps history, and `path` or something beneath it is among the sorted
 * `tracked`. */
pd_status pd_task_check_left_out(const pd_task *task, const pd_strings *tracked, const char *path,
                                 bool is_folder, pd_error *err);

#endif
