/* The way to a folder of a sandbox, as it is before the agent. Some links on it are the image's or
 * the repository's, and must be followed; any that the agent adds or changes must not. */
#ifndef PD_RUNNER_ROUTE_H
#define PD_RUNNER_ROUTE_H

#include "sandbox/sandbox.h"

/* Start from {0}. No path here goes through a link. */
typedef struct pd_route {
    pd_strings links;   /* those on the way */
    pd_strings targets; /* the folder that each leads to */
    char *reached;      /* the last folder that exists */
    char *end;          /* where it leads: `reached`, or a path beneath that */
} pd_route;

void pd_route_cleanup(pd_route *route);

/* A task's path, which may start at the work directory, as pd_route_find takes it. The caller frees
 * it. */
char *pd_route_absolute(const pd_sandbox *sandbox, const char *path);

/* `path` is absolute and normal. */
pd_status pd_route_find(pd_sandbox *sandbox, const char *path, pd_route *out, pd_error *err);

/* Makes the links lead where they did, and makes `folder`, which is `reached` or beneath it, a real
 * folder that its owner can write. */
pd_status pd_route_restore(const pd_route *route, const char *folder, pd_sandbox *sandbox,
                           pd_error *err);

#endif
