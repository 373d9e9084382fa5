/* What a tenant's tree will take on the server's disk, counted before each entry is written. */
#ifndef PD_RUNNER_TENANT_FOOTPRINT_H
#define PD_RUNNER_TENANT_FOOTPRINT_H

#include "sandbox/copy/entry.h"

/* Start from {0}. */
typedef struct pd_footprint {
    size_t entries; /* with the folders on their way, which are made even if no entry names them */
    uint64_t bytes;
    char last_folder[PD_TREE_MAX_PATH + 1];
} pd_footprint;

/* Returns the bytes that it adds: whole blocks, and at least one for each file and folder. */
uint64_t pd_footprint_add(pd_footprint *footprint, const pd_entry *entry);

#endif
