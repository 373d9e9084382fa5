/* What host.c and host_pins.c share. */
#ifndef PD_SANDBOX_HOST_PARTS_H
#define PD_SANDBOX_HOST_PARTS_H

#include <pthread.h>

#include "sandbox/host.h"

struct pd_host {
    char *cache;
    char *folder;
    char *tenant;
    pd_log log;
    pd_log bare_log; /* as it was given, where `log` veils what it is told */
    pd_variables variables;
    pd_wait wait;
    bool for_sweep;
    const pd_walls *walls;
    pd_claims *claims;
    pthread_mutex_t lock; /* of the list of pins */
    struct pd_pin *pins;
    pd_pin_keeper keeper;
    pd_strings logs;
    unsigned depth;
};

/* Closes its engines too. */
void pd_host_free_pins(pd_host *host);

#endif
