/* An open engine, and calls to its HTTP API. */
#ifndef PD_DOCKER_API_H
#define PD_DOCKER_API_H

#include "base/digest.h"
#include "sandbox/backends/backend.h"
#include "sandbox/backends/docker/endpoint.h"
#include "sandbox/backends/docker/streams.h"

typedef struct pd_docker_strays pd_docker_strays;

/* Shared by all threads, and constant once it is open. */
typedef struct pd_docker {
    pd_engine engine;
    const char *folder;
    const char *tenant;
    pd_log log;
    const pd_claims *claims;
    const pd_walls *walls; /* or NULL */
    pd_hash cache_id;      /* tells this cache from others that use the engine */
    char *ledger;          /* see ledger.h */
    pd_docker_config config;
    pd_docker_endpoint endpoint;
    char api_prefix[16];      /* such as "/v1.41" */
    bool is_podman;           /* see podman.h */
    json_t *version;          /* the reply to /version */
    json_t *info;             /* the reply to /info */
    json_t *owner;            /* see owner.h */
    pd_docker_strays *strays; /* see removal.h */
} pd_docker;

static inline pd_docker *pd_docker_of(pd_engine *engine)
{
    return (pd_docker *)engine;
}

typedef struct pd_docker_request {
    const char *method;
    const char *path;   /* with its query, already escaped, less the version */
    const char *header; /* may be NULL */
    const json_t *json; /* the body, or else `tar`, or none */
    pd_source tar;
    pd_docker_listener listener;
    pd_wait wait;
    int64_t grace_ms; /* as in pd_http_request */
    bool libpod;      /* the path is of Podman's own API */
    bool slow;        /* it takes as long as it takes; any other call is given two minutes */
} pd_docker_request;

/* Start from {0}. */
typedef struct pd_docker_reply {
    int status;   /* 0 if none came */
    bool unsent;  /* nor was there a connection, so the engine did nothing */
    json_t *json; /* NULL if the body was not JSON */
} pd_docker_reply;

void pd_docker_reply_cleanup(pd_docker_reply *reply);

/* A refusal is an error in the engine's own words: PD_ERR_INVALID for a 400, PD_ERR_DENIED for a
 * 401 or 403, PD_ERR_NOT_FOUND for a 404, else PD_ERR_ENGINE. `reply` may be NULL. */
pd_status pd_docker_call(const pd_docker *docker, const pd_docker_request *request,
                         pd_docker_reply *reply, pd_error *err);

/* The same, for a call that turns its connection into a raw stream. The caller owns *out. */
pd_status pd_docker_hijack(const pd_docker *docker, const char *path, pd_wait wait,
                           pd_http_tunnel **out, pd_error *err);

/* Asks for the containers, in any state, that one of the engine's filters picks. */
pd_status pd_docker_list_containers(const pd_docker *docker, const char *filter, const char *value,
                                    pd_wait wait, pd_docker_reply *reply, pd_error *err);

/* The words of a failure that a pull or a build reports inside its stream, or NULL. */
const char *pd_docker_stream_error(const json_t *message);

/* An image's id with its "sha256:", which Podman leaves out of some replies and needs in some
 * requests. The caller frees it. */
char *pd_docker_whole_id(const char *id);

/* JSON as one value of a query. Takes over `value`; the caller frees the result. */
char *pd_docker_query_json(json_t *value);

#endif
