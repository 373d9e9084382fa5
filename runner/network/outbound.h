/* The proxy's connection to a server, or to the runner's own proxy. It belongs to one thread. */
#ifndef PD_RUNNER_NETWORK_OUTBOUND_H
#define PD_RUNNER_NETWORK_OUTBOUND_H

#include "base/parent_proxy.h"
#include "runner/network/inbound.h"

/* A server that neither sends nor takes a byte for so long is given up. */
#define PD_OUTBOUND_STALL_MS ((int64_t)10 * 60 * 1000)

/* Start from PD_OUTBOUND. */
typedef struct pd_outbound {
    /* A reply's body is framed as a request's is, so this reads it. It has the latest reply's
     * headers, and its socket is ours. */
    pd_inbound stream;
    pd_wait wait;
    pd_destination to;
    const pd_parent *parent; /* that the socket leads to; or NULL */

    /* Of the latest reply. */
    int status;
    char *reason;
    bool runs_to_close; /* its body ends only with the connection */
} pd_outbound;
#define PD_OUTBOUND ((pd_outbound){.stream = {.socket = -1}})

/* Closes it, and leaves it as it started. */
void pd_outbound_cleanup(pd_outbound *outbound);

/* Whether the server has kept it open after a reply, and said nothing since. */
bool pd_outbound_is_idle(const pd_outbound *outbound);

pd_status pd_outbound_write(pd_outbound *outbound, const void *data, size_t length, pd_error *err);

/* Reads the head of the next reply to a request of `method`; that may be a 1xx one. */
pd_status pd_outbound_next(pd_outbound *outbound, const char *method, pd_error *err);

/* Passes its body on, without the chunking. One that is cut short is a failure. */
pd_status pd_outbound_body(pd_outbound *outbound, pd_sink to, pd_error *err);

#endif
