/* Removing volumes. "No such container" says nothing of them: an engine forgets a container that
 * has exited before it lets go of its volumes, and after a crash it leaves them for good. */
#ifndef PD_DOCKER_VOLUMES_H
#define PD_DOCKER_VOLUMES_H

#include "sandbox/backends/docker/api.h"

/* Adds the names of those that the engine made for the VOLUMEs of the container's image. */
pd_status pd_docker_own_volumes(const pd_docker *docker, const char *container,
                                const pd_image *image, pd_wait wait, pd_strings *names,
                                pd_error *err);

/* One that is already gone is no error. One that a container has is refused at once; one that the
 * engine has yet to let go of, after `patience_ms`. *answered is whether the engine replied. */
pd_status pd_docker_remove_volume(const pd_docker *docker, const char *name, int64_t patience_ms,
                                  pd_wait wait, bool *answered, pd_error *err);

#endif
