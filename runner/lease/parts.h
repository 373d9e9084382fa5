/* What the files of this folder share. */
#ifndef PD_RUNNER_LEASE_PARTS_H
#define PD_RUNNER_LEASE_PARTS_H

#include <pthread.h>

#include "runner/lease/leases.h"
#include "runner/tenant/footprint.h"
#include "sandbox/sandbox.h"
#include "tasks/task.h"

typedef enum pd_lease_state {
    PD_LEASE_STARTING,
    PD_LEASE_OPEN,
    PD_LEASE_ENDING,
    PD_LEASE_STOPPED, /* and its grant is given back; a slow visit keeps the rest */
} pd_lease_state;

typedef enum pd_lease_end {
    PD_LEASE_UNUSED, /* it did not start, or its client left meanwhile */
    PD_LEASE_DELETED,
    PD_LEASE_EXPIRED,
    PD_LEASE_DRAINED,
    PD_LEASE_EVICTED,
} pd_lease_end;

typedef struct pd_lease {
    pd_leases *leases;
    char id[25];
    pd_tenant *tenant; /* as it was at the start */
    pd_walls walls;
    char *upload; /* their root while its image is built from one; or NULL */
    pd_task *task;
    pd_limits limits;
    pd_cancel *started; /* or has failed to */
    pd_cancel *ending;  /* the host's cancel */

    /* Its thread sets these before `started`, and frees them after the last visit. */
    pd_error failure;
    pd_grant *grant;
    pd_host *host;
    const pd_image *image; /* the host's */
    pd_scratch *snapshots;
    pd_sandbox *sandbox;
    struct pd_proxy *proxy;

    pthread_mutex_t storage_lock; /* of these three */
    uint64_t stored_bytes;
    uint64_t kept_bytes;     /* of those, the snapshots' */
    uint64_t reserved_bytes; /* what the database says; never less than stored_bytes */

    /* Under the lock of `leases`. */
    struct pd_lease *next;
    pthread_cond_t changed; /* wakes its thread */
    pd_lease_state state;
    pd_lease_end end;
    size_t visits;
    struct pd_command_input *inputs;
    char cursor[48];    /* sorts as its age does */
    int64_t created_ms; /* since 1970 */
    int64_t opened_ms;  /* this and the next are on the clock of pd_now_ms */
    int64_t expires_ms;
    int64_t lease_ms;
} pd_lease;

struct pd_leases {
    pd_data *data;
    pd_shares *shares;
    pd_log log;

    pthread_mutex_t lock;   /* of the rest */
    pthread_cond_t stopped; /* a lease has, or is gone */
    pd_lease *first;
    bool draining;
    bool has_last_thread;
    pthread_t last_thread; /* each that ends joins the one before it */
};

/* keeper.c */

void pd_lease_free(pd_lease *lease);
PD_DEFINE_AUTO(pd_lease, pd_lease_free)

/* NULL on a private server, unless its paths are those of an upload. */
const pd_walls *pd_lease_walls(const pd_lease *lease);

/* Lists the lease and gives it to a new thread, with one visit. Else it is still the caller's. */
pd_status pd_lease_launch(pd_lease *lease, pd_error *err);

/* With the lock held. Only the first reason counts. */
void pd_lease_end_for(pd_lease *lease, pd_lease_end reason);

/* Returns `status`, or for a failure the status and words that the visitor should get. */
pd_status pd_lease_visit_explain(const pd_lease_visit *visit, pd_status status, pd_error *err);

/* remains.c */

pd_status pd_lease_note(const pd_lease *lease, pd_error *err);
void pd_lease_forget(pd_lease *lease);
pd_status pd_leases_clear_away(const pd_leases *leases, pd_error *err);

/* storage.c. All that a visit puts on the server's disk is counted before it is written. */

/* Makes visit->scratch. */
pd_status pd_lease_visit_need_scratch(pd_lease_visit *visit, pd_error *err);

pd_status pd_lease_visit_store(pd_lease_visit *visit, uint64_t bytes, pd_error *err);

/* Where uploads lie while their images are built. The caller frees it. */
char *pd_leases_uploads(const pd_leases *leases);

/* Unpacks the order's upload in visit->scratch, as the root of the walls of a lease that has not
 * been launched. */
pd_status pd_lease_visit_receive(pd_lease_visit *visit, const pd_lease_order *order, pd_error *err);

/* Before a fetch, whose size nobody knows yet. It fails if what the cache has in use beyond its own
 * quota leaves no room in that of storage. */
pd_status pd_lease_visit_check_cache(pd_lease_visit *visit, pd_error *err);

/* What the visit has stored now stays until the lease ends. */
void pd_lease_visit_keep(pd_lease_visit *visit);

/* Removes its scratch folder, and gives back the bytes. */
void pd_lease_visit_clear(pd_lease_visit *visit);

/* Writes a tree, counted. Fill in the first two; it must outlive its source. */
typedef struct pd_counted_tree {
    pd_lease_visit *visit;
    pd_entry_source tree;
    pd_entry_sink sink;
    pd_footprint footprint;
} pd_counted_tree;

pd_entry_source pd_counted_source(pd_counted_tree *counted);

#endif
