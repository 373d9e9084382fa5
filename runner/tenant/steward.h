/* A server's upkeep: it finishes the removal of tenants, records their sandboxes' time, trims the
 * cache, and gives back free memory. */
#ifndef PD_RUNNER_TENANT_STEWARD_H
#define PD_RUNNER_TENANT_STEWARD_H

#include "base/log.h"
#include "runner/shares/shares.h"
#include "runner/tenant/data.h"

typedef struct pd_steward pd_steward;

/* Tells all that the tenant has running to stop, and returns whether none of it is left. It does
 * not block, and is asked again until then. The steward then removes the tenant's folders in
 * DATA/runs, its cache, its images and its rows. */
typedef bool pd_work_ender(void *context, const char *tenant_id);

/* All is borrowed. */
typedef struct pd_steward_options {
    pd_data *data; /* claimed */
    pd_shares *shares;
    pd_work_ender *end_work;
    void *context;
    pd_log log;
} pd_steward_options;

pd_status pd_steward_start(pd_steward_options options, pd_steward **out, pd_error *err);

/* Brings one tenant's sandbox time up to now. Any thread may call it. */
pd_status pd_steward_count(pd_steward *steward, const char *tenant_id, pd_error *err);

void pd_steward_free(pd_steward *steward);
PD_DEFINE_AUTO(pd_steward, pd_steward_free)

#endif
