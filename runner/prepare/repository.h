/* Laying out the repository in a sandbox that is being prepared: its files, then its .git. */
#ifndef PD_RUNNER_REPOSITORY_H
#define PD_RUNNER_REPOSITORY_H

#include "runner/prepare/image_git.h"
#include "runner/prepare/source.h"
#include "sandbox/diff/basis.h"

/* The caller fills in the first four members, `sandbox` once there is one, and zeroes the rest. */
typedef struct pd_repository {
    pd_task_source *source;
    pd_sandbox *sandbox;
    const pd_strings *unsavable; /* the image's */
    pd_objects *objects;         /* the baseline's */

    pd_intake *intake;           /* or NULL */
    char *workdir;               /* its real path */
    pd_strings delivered;        /* the paths that were copied in, sorted */
    pd_listing copied;           /* the work directory just after that */
    pd_strings tracked;          /* those in an index, sorted */
    pd_strings modules;          /* the folders of submodules */
    pd_image_gits gits;          /* the image's, in, beneath and above the work directory */
    pd_scratch *mirror;          /* our copy of them; NULL if none is a repository */
    pd_checkout *image_checkout; /* of the one at the work directory */
} pd_repository;

void pd_repository_cleanup(pd_repository *repository);

/* Before its sandbox starts: begins to store a repository that is on the host. */
void pd_repository_begin(pd_repository *repository, const pd_engine *engine);

/* Copies it in, or filters the one that the image has. */
pd_status pd_repository_lay_files(pd_repository *repository, pd_error *err);

/* Gives it the history that the task asks for. *out lists the work directory as it then is, with
 * the files marked that count as tracked whatever setup goes on to ignore. */
pd_status pd_repository_lay_history(pd_repository *repository, pd_listing *out, pd_error *err);

#endif
