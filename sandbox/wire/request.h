/* What the runner asks of the guest, and how it ended. Every request has a stdin and a
 * stdout: it is a command, one of the guest's own file operations, or a socket of the tunnel. */
#ifndef PD_SANDBOX_WIRE_REQUEST_H
#define PD_SANDBOX_WIRE_REQUEST_H

#include "sandbox/wire/fields.h"

typedef enum pd_operation {
    PD_OP_EXEC,       /* runs `args` */
    PD_OP_STOP_ALL,   /* kills every other process, and ends when they are gone */
    PD_OP_PAUSE_ALL,  /* stops them by a signal, and ends when they have stopped */
    PD_OP_RESUME_ALL, /* lets them go on */
    PD_OP_SETTLE,     /* makes folder args[0] and a writable home for `owner`, args[1] if it can be;
                         prints the home */
    PD_OP_GIVE,  /* gives the folder args[0], and all in it, to `owner`, who may have it already */
    PD_OP_PROBE, /* prints the mode of what args[0] leads to as a number; 0 if nothing */
    PD_OP_RESOLVE, /* prints the path args[0] with its links resolved */
    PD_OP_READ,    /* prints the file args[0] */
    PD_OP_WRITE,   /* writes stdin to the file args[0] */
    PD_OP_LIST,    /* prints the folder args[0], a name a line, with / after a folder, @ a link */
    PD_OP_PACK,    /* prints the folder args[0] as a tar stream */
    PD_OP_UNPACK,  /* merges the tar stream on stdin into the folder args[0] */
    PD_OP_COPY,    /* merges the folder args[0] into args[1] */
    PD_OP_SCAN,    /* prints the records of scan.h for the folder args[0] */
    PD_OP_FETCH,   /* prints, as a tar stream, the paths on stdin from the folder args[0] */
    PD_OP_REMOVE,  /* clears the paths on stdin from the folder args[0], as `git apply` would */
    PD_OP_MARK,    /* notes the stamps of the whole file system */
    PD_OP_CHANGES, /* prints what has changed since as a tar stream, and on stderr what is gone */
    PD_OP_LISTEN,  /* on the loopback address args[0]; prints the port in two bytes, high first */
    PD_OP_ACCEPT,  /* from the listener on channel args[0]; prints the client's port likewise, and
                      is then that connection */
    PD_OP_COUNT,
} pd_operation;

typedef enum pd_request_flag {
    PD_REQUEST_MERGE_ERRORS = 1 << 0,   /* exec: stderr goes to stdout */
    PD_REQUEST_OWN_EVERYTHING = 1 << 1, /* unpack: `owner` also gets folders that exist */
    PD_REQUEST_BASELINE = 1 << 2,       /* scan: any later change must show in the stat data */
    PD_REQUEST_TERMINAL = 1 << 3,       /* exec: stdin, stdout and stderr are a new terminal */
    PD_REQUEST_DISPLACE = 1 << 4,       /* unpack: as in pd_folder_options */
    PD_REQUEST_RESTORE = 1 << 5,        /* unpack: likewise, with the entries' own owners */
    PD_REQUEST_CARRIED = 1 << 6,        /* unpack: stdin is as in carried.h */
    PD_REQUEST_SOME_FOLDERS = 1 << 7,   /* scan: it enters only the folders on stdin */
} pd_request_flag;

/* The size of a terminal. */
typedef struct pd_window {
    uint16_t rows;
    uint16_t columns;
} pd_window;

void pd_put_window(pd_encoder *out, pd_window window);
pd_window pd_get_window(pd_decoder *in);

/* Everything is borrowed. Lists end in NULL, or are NULL. Paths on stdin each end in a NUL. */
typedef struct pd_request {
    pd_operation operation;
    unsigned flags;
    int64_t timeout_ms; /* 0 for none */
    const char *user;   /* to run as, as NAME or ID with an optional :GROUP; NULL for the guest's */
    const char *owner;  /* of what is written, in the same form */
    const char *cwd;
    const char *const *args;
    const char *const *env;
    const char *const *exclude;
    const char *const *include;
    pd_window window; /* with PD_REQUEST_TERMINAL */
} pd_request;

/* A request that owns its lists; its texts are the payload's. Start from {0}. */
typedef struct pd_parsed_request {
    pd_request request;
    pd_strings args;
    pd_strings env;
    pd_strings exclude;
    pd_strings include;
} pd_parsed_request;

void pd_request_encode(const pd_request *request, pd_encoder *out);
bool pd_request_decode(pd_span payload, pd_parsed_request *out);
void pd_parsed_request_cleanup(pd_parsed_request *parsed);

typedef struct pd_outcome {
    int exit_code;      /* 128 + N for signal N */
    bool timed_out;     /* and so was killed, with all that it started */
    bool never_ran;     /* the program is missing or cannot run, which gives 127 or 126 */
    bool disk_full;     /* the disk beneath the sandbox was, when it ended */
    uint32_t oom_kills; /* processes of the sandbox that the kernel killed meanwhile */
    pd_error error;     /* unless its status is PD_OK, the request failed and the rest is void */
} pd_outcome;

void pd_outcome_encode(const pd_outcome *outcome, pd_encoder *out);
bool pd_outcome_decode(pd_span payload, pd_outcome *out);

#endif
