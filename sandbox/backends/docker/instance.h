/* A running container with the guest as its PID 1. */
#ifndef PD_DOCKER_INSTANCE_H
#define PD_DOCKER_INSTANCE_H

#include "sandbox/backends/docker/container.h"
#include "sandbox/backends/docker/pump.h"

typedef struct pd_docker_instance {
    pd_instance instance;
    pd_docker_name name;
    bool memory_limited;
    pd_docker_pump *pump;
    pd_strings volumes; /* its own */
} pd_docker_instance;

static inline pd_docker_instance *pd_docker_instance_of(pd_instance *instance)
{
    return (pd_docker_instance *)instance;
}

/* As in pd_backend. */
pd_status pd_docker_start(pd_engine *engine, const pd_instance_spec *spec, pd_wait wait,
                          pd_instance **out, pd_error *err);
void pd_docker_explain_exit(pd_instance *instance, pd_death *out);
void pd_docker_destroy(pd_instance *instance);

#endif
