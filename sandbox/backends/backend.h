/* What a back end does: make a sandbox whose PID 1 is the guest, hand over its byte stream, say why
 * it died, save it, and destroy it. All else is written once, above this. One with no guest does
 * the guest's work itself. */
#ifndef PD_SANDBOX_BACKEND_H
#define PD_SANDBOX_BACKEND_H

#include "base/log.h"
#include "base/stream.h"
#include "base/strings.h"
#include "base/wait.h"
#include "base/walls.h"
#include "sandbox/sweep.h"

/* Ours inside every sandbox. The folder is writable by the guest. */
#define PD_GUEST_FOLDER "/.paddock"
#define PD_GUEST_PATH PD_GUEST_FOLDER "/guest"
#define PD_SHELF_PATH PD_GUEST_FOLDER "/bundle"

/* Strings are borrowed, and outlive the engine. */
typedef struct pd_engine_options {
    const char *folder; /* absolute; the back end's own part of the cache; may not exist yet */
    const char *tenant; /* letters, digits, "-" and "_" */
    pd_log log;
    pd_wait wait;
    const pd_claims *claims; /* keeps the images that it resolves from a sweep; may be NULL */
    bool for_sweep;          /* it clears nothing away at first, and will only sweep and forget */
    const pd_walls *walls;   /* or NULL */
} pd_engine_options;

/* Either a name, or a build; or, for a back end that has no images, neither. */
typedef struct pd_image_source {
    const char *name;
    const char *build_context; /* a host folder */
    const char *dockerfile;    /* relative to it, or absolute */
    bool rebuild;              /* build without the engine's layer cache */
    pd_sink build_log;
    const char *first_build; /* pins it in place of its paths, which may move; or NULL */
    /* These three are of the sandbox that is likely to start first. Within walls, a build keeps to
     * its memory and cpus. */
    pd_limits limits;
    bool network;
    int64_t lifetime_ms;
} pd_image_source;

/* An image, pinned. Freed by pd_image_cleanup. */
typedef struct pd_image {
    char *id;               /* changes whenever the content does */
    char *reference;        /* what the engine calls it, if not that; else NULL */
    char *user;             /* its USER, or NULL for root */
    char *workdir;          /* its WORKDIR, or NULL */
    pd_strings env;         /* its ENV, as NAME=VALUE */
    struct json_t *startup; /* {"entrypoint", "command", "healthcheck"}; NULL if that is unknown */
    pd_strings unsavable;   /* folders beneath which nothing can be written and saved */
} pd_image;

void pd_image_cleanup(pd_image *image);

#define PD_DEFAULT_WORKDIR "/repo"

/* Its WORKDIR, unless it has none or that is the root; then the default. */
const char *pd_image_workdir(const pd_image *image);

typedef struct pd_instance_spec {
    const pd_image *image;
    const char *saved;   /* start from this saved state of the image; NULL: from the image itself */
    bool savable;        /* `save` will be called. Only with no `saved` */
    bool network;        /* the engine's own network; else loopback alone, with `localhost` known */
    pd_limits limits;    /* only ones that the engine enforces */
    const char *label;   /* what it is for, to show to people; may be NULL */
    const char *shelf;   /* from `make_shelf`, to be seen at PD_SHELF_PATH; or NULL */
    bool fills_shelf;    /* else it is read-only */
    int64_t lifetime_ms; /* after which the engine may end it; 0 for a day */
} pd_instance_spec;

typedef struct pd_backend pd_backend;
struct pd_exchange;
struct pd_outcome;
struct pd_request;

/* A back end puts these two first in structs of its own. An engine is shared by all threads; an
 * instance has one at a time. */
typedef struct pd_engine {
    const pd_backend *backend;
    char *carried; /* see carry/carried.h; NULL if it keeps saved states itself */
} pd_engine;

typedef struct pd_instance {
    pd_engine *engine;
    /* A connected stream socket, owned by the instance: the guest's stdin and stdout, with no
     * framing of the engine's. It reads as ended when the sandbox or the engine has gone. When its
     * other end sees the end, the guest exits. -1 with no guest. */
    int stream;
    bool may_leak; /* it was to have no network, and the operator accepts that it may */
} pd_instance;

typedef struct pd_death {
    bool from_within;  /* the evidence says that its own processes destroyed it, as by using up
                          memory */
    bool is_plain_oom; /* and on this engine, that is how any kill for want of memory may end */
    char reason[512];  /* for people: the exit code, the guest's last stderr, the engine's words */
} pd_death;

typedef enum pd_finding_kind {
    PD_FINDING_GOOD,
    PD_FINDING_LACKING, /* sandboxes run, but without this */
    PD_FINDING_BROKEN,  /* no sandbox runs */
} pd_finding_kind;

/* Takes what `paddock doctor` prints. `remedy` may be NULL. */
typedef struct pd_findings {
    void (*add)(void *context, pd_finding_kind kind, const char *what, const char *remedy);
    void *context;
} pd_findings;

/* The first line of an error is what was found, and the rest its remedy. */
void pd_findings_add_error(pd_findings findings, pd_finding_kind kind, const pd_error *err);

/* Each `out` is set only on success, and is the caller's. Errors carry their remedy. */
struct pd_backend {
    const char *name;
    bool has_images;
    /* Its sandboxes take none of this host's room, and `start` waits for theirs however long that
     * takes. So whoever holds one must not wait for somebody who has yet to get one. */
    bool is_cluster;
    bool is_carried; /* its saved states lie in the cache; see carry/carried.h */

    /* Connects, and clears away what dead runners left. A live runner's sandboxes stay. */
    pd_status (*open)(const pd_engine_options *options, pd_engine **out, pd_error *err);
    void (*close)(pd_engine *engine);

    /* Succeeds if the engine answers now, within a few seconds. It then also removes the sandboxes
     * that `destroy` could not, as when the engine was away. Any thread may call it. */
    pd_status (*revive)(pd_engine *engine, pd_wait wait, pd_error *err);

    /* Succeeds if the engine enforces all of `limits`. Else PD_ERR_UNSUPPORTED, with a message that
     * names the task's key (such as sandbox.disk), the reason and the remedy. */
    pd_status (*check_limits)(pd_engine *engine, const pd_limits *limits, pd_error *err);

    /* NULL, or it fails with a refusal if no sandbox like that one could ever start. */
    pd_status (*check_sandbox)(pd_engine *engine, const pd_image_source *like, pd_wait wait,
                               pd_error *err);

    /* Finds, pulls or builds. PD_ERR_ENGINE is for faults that another try may not meet; a missing
     * image, a refused login and a failed build have other statuses. */
    pd_status (*resolve)(pd_engine *engine, const pd_image_source *source, pd_wait wait,
                         pd_image *out, pd_error *err);

    /* May return before the guest runs: one that fails to start ends the stream. */
    pd_status (*start)(pd_engine *engine, const pd_instance_spec *spec, pd_wait wait,
                       pd_instance **out, pd_error *err);

    /* NULL if its sandboxes have a guest. Else it does a request to its end. */
    pd_status (*ask)(pd_instance *instance, const struct pd_request *request,
                     const struct pd_exchange *exchange, pd_wait wait, struct pd_outcome *out,
                     pd_error *err);

    /* NULL, or it lists, sorted and as paths from the sandbox's `folder`, the folders beneath that
     * one in which anything may differ from the saved state. Returns false if it cannot tell. */
    bool (*find_written)(pd_instance *instance, const char *folder, pd_wait wait, pd_strings *out);

    /* Asked after the stream has ended without our wish. Takes a few seconds at most. */
    void (*explain_exit)(pd_instance *instance, pd_death *out);

    /* Keeps the files of an instance in which only the guest still runs; `destroy` comes next.
     * *saved is a name that never means any other content; *bytes is the disk that it takes.
     * NULL if its states are carried. */
    pd_status (*save)(pd_instance *instance, pd_wait wait, char **saved, uint64_t *bytes,
                      pd_error *err);

    /* Returns once nothing of it runs. It cannot be cancelled, and warns of what it cannot remove.
     * The caller has called shutdown(2) on the stream, and no longer uses it. */
    void (*destroy)(pd_instance *instance);

    /* Makes an empty folder that outlasts sandboxes, and that those of any image can share. For
     * `has_saved`, `forget` and `sweep_stored` it is a saved state. */
    pd_status (*make_shelf)(pd_engine *engine, pd_wait wait, char **saved, pd_error *err);

    pd_status (*has_saved)(pd_engine *engine, const char *saved, pd_wait wait, bool *found,
                           pd_error *err);
    /* One that is already gone is no error. */
    pd_status (*forget)(pd_engine *engine, const char *saved, pd_wait wait, pd_error *err);

    /* Removes the sandboxes of this cache's dead runners. */
    pd_status (*sweep_dead)(pd_engine *engine, const pd_sweep *sweep, pd_error *err);
    /* Removes this cache's saved states that are not in the sorted list `named`, or none if that is
     * NULL; then the images that it built and that are due. */
    void (*sweep_stored)(pd_engine *engine, const pd_sweep *sweep, const pd_strings *named);

    /* Reports on an open engine: its version and address, and each limit. */
    void (*describe)(pd_engine *engine, pd_findings findings);
    /* NULL, or it reports what only sandboxes of its own can show. `image` may be NULL. */
    void (*examine)(pd_engine *engine, const char *image, pd_wait wait, pd_findings findings);
};

extern const pd_backend pd_docker_backend;
extern const pd_backend pd_kubernetes_backend;
extern const pd_backend pd_local_backend;
extern const pd_backend pd_monty_backend;

/* NULL if there is none of that name, or past the last. */
const pd_backend *pd_backend_named(const char *name);
const pd_backend *pd_backend_at(size_t index);

/* The static guest program, carried inside this one. */
pd_span pd_guest_program(void);

#endif
