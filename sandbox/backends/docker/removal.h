/* Removing containers. One that cannot be removed is a stray: it is remembered, and tried again. */
#ifndef PD_DOCKER_REMOVAL_H
#define PD_DOCKER_REMOVAL_H

#include "sandbox/backends/docker/api.h"

pd_docker_strays *pd_docker_strays_new(void);

/* Tries the strays a last time, warns of those that stay, and frees the list. */
void pd_docker_strays_close(pd_docker *docker);

/* Kills it, and waits until it and its `volumes`, which may be NULL, are gone. A failure is a
 * warning, but an engine that does not answer earns only one until it is back. */
void pd_docker_remove(const pd_docker *docker, const char *name, const pd_strings *volumes);

/* The same with no volumes named, but a failure is the caller's. */
pd_status pd_docker_try_remove(const pd_docker *docker, const char *name, pd_wait wait,
                               pd_error *err);

/* As in pd_backend. */
pd_status pd_docker_revive(pd_engine *engine, pd_wait wait, pd_error *err);

#endif
