/* Sandboxes: making one, running commands in it, and its files.
 *
 * Any number of threads may use one sandbox at once, until it is destroyed. It ends with the
 * process that made it, however that ends. A relative path in a sandbox starts at its work
 * directory. A user is NAME or ID, with an optional :GROUP. */
#ifndef PADDOCK_SANDBOX_H
#define PADDOCK_SANDBOX_H

#include <paddock/common.h>

typedef struct pd_sandbox pd_sandbox;

/* A limit of 0 is none. One that the back end cannot enforce is PD_ERR_UNSUPPORTED. */
typedef struct pd_sandbox_options {
    size_t size;
    /* "docker", "kubernetes" or "local". Default: docker with an image, else local. */
    const char *backend;
    const char *image;      /* pulled if the engine lacks it */
    const char *user;       /* default: the image's */
    const char *workdir;    /* made if it is missing. Default: the image's, else /repo */
    const char *const *env; /* NAME=VALUE, over the image's */
    const char *network;    /* "none", the default, or "open" */
    double cpus;
    uint64_t memory_bytes;
    uint64_t pids;
    uint64_t disk_bytes;
} pd_sandbox_options;

PD_API pd_status pd_sandbox_create(const pd_sandbox_options *options, pd_sandbox **out,
                                   pd_error *err);

/* Returns when nothing of it runs. Takes NULL. */
PD_API void pd_sandbox_destroy(pd_sandbox *sandbox);

typedef struct pd_exec_options {
    size_t size;
    const char *user;       /* default: the sandbox's */
    const char *cwd;        /* default: the work directory */
    const char *const *env; /* NAME=VALUE, over the sandbox's */
    const void *input;      /* stdin */
    size_t input_length;
    size_t max_output_bytes; /* of each stream; past it, head and tail are kept. Default: 16 MiB */
    int64_t timeout_ms;      /* then it is killed, with all that it started. Default: none */
} pd_exec_options;

/* Only the library makes these, and later versions may add members. */
typedef struct pd_exec_result {
    pd_bytes output;
    pd_bytes errors;
    int exit_code; /* 128 + N for signal N; 127 if there is no such program, 126 if it cannot run */
    bool timed_out;
    bool out_of_memory;
    bool truncated;
} pd_exec_result;

/* Runs `argv`, with no shell, until it exits. What it leaves running in the background lives on.
 * A command that fails is a result, not an error. Free *out with pd_exec_result_free. */
PD_API pd_status pd_sandbox_exec(pd_sandbox *sandbox, const char *const *argv,
                                 const pd_exec_options *options, pd_exec_result **out,
                                 pd_error *err);
PD_API void pd_exec_result_free(pd_exec_result *result);

typedef struct pd_file_options {
    size_t size;
    const char *user; /* whose rights apply. Default: the sandbox's */
    size_t max_bytes; /* reading a larger file is PD_ERR_LIMIT. Default: 128 MiB */
} pd_file_options;

/* Reads a regular file. Free *out with pd_bytes_free. */
PD_API pd_status pd_sandbox_read(pd_sandbox *sandbox, const char *path,
                                 const pd_file_options *options, pd_bytes *out, pd_error *err);

/* Makes or overwrites a file, and makes the folders above it. */
PD_API pd_status pd_sandbox_write(pd_sandbox *sandbox, const char *path, const void *data,
                                  size_t length, const pd_file_options *options, pd_error *err);

typedef struct pd_snapshot_options {
    size_t size;
    const char *key; /* the list to add it to. Default: "default" */
    const char *const *exclude;
    const char *const *include;
} pd_snapshot_options;

/* Copies the folder `path` to STORE/KEY/INDEX on the host, where it outlives the sandbox, and which
 * the location "snapshot:KEY[INDEX]" names. Indexes count from 0; `index` may be NULL. */
PD_API pd_status pd_sandbox_snapshot(pd_sandbox *sandbox, const char *path, const char *store,
                                     const pd_snapshot_options *options, int64_t *index,
                                     pd_error *err);

#endif
