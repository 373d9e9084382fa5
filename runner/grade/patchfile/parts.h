/* The parts that a pd_patchfile is made of. Spans point into its text. */
#ifndef PD_RUNNER_PATCHFILE_PARTS_H
#define PD_RUNNER_PATCHFILE_PARTS_H

#include "runner/grade/patchfile/patchfile.h"
#include "sandbox/git/codec.h"

enum {
    PD_MODE_FILE = 0100644,
    PD_MODE_PROGRAM = 0100755,
    PD_MODE_LINK = 0120000,
};

typedef struct pd_hunk {
    size_t line; /* of the patch */
    uint64_t old_start;
    uint64_t old_count;
    uint64_t new_start;
    uint64_t new_count;
    pd_span body;
    bool has_context;
    bool ends_in_context;
} pd_hunk;

typedef enum pd_binary_kind {
    PD_BINARY_NONE,
    PD_BINARY_LITERAL,
    PD_BINARY_DELTA,
    PD_BINARY_OMITTED, /* "Binary files differ" */
} pd_binary_kind;

/* What a patch does to one file. */
typedef struct pd_file_patch {
    size_t line;
    size_t commit;  /* how many mail headers came before it */
    char *old_path; /* NULL if it is made */
    char *new_path; /* NULL if it is deleted */
    bool is_copy;
    bool may_be_new;   /* a plain diff from nothing, which says no more than that */
    uint32_t old_mode; /* these two: 0 if not stated */
    uint32_t new_mode;
    pd_span old_id; /* hex digits, as many as the patch gives */
    pd_hunk *hunks;
    size_t hunk_count;
    pd_binary_kind binary;
    pd_buffer data; /* of a binary patch, inflated */
} pd_file_patch;

/* A place in a patch. Every line of `rest` ends in a newline. */
typedef struct pd_patch_cursor {
    pd_span rest;
    size_t line; /* the number of the one that was taken last */
} pd_patch_cursor;

/* Takes the next line if it starts with `prefix`, and gives what follows that, less the newline. */
bool pd_patch_cursor_take(pd_patch_cursor *at, const char *prefix, pd_span *out);

/* Takes the digits that `from` starts with; false if there are none, or too many. */
bool pd_patch_number_take(pd_span *from, unsigned base, uint64_t *out);

/* Each reads up to the first hunk. `names` is what follows "diff --git ". */
pd_status pd_patch_read_git_header(pd_patch_cursor *at, pd_span names, pd_file_patch *file,
                                   pd_error *err);
pd_status pd_patch_read_plain_header(pd_span old_name, pd_span new_name, pd_file_patch *file,
                                     pd_error *err);

/* Reads what follows "GIT binary patch". */
pd_status pd_patch_read_binary(pd_patch_cursor *at, pd_file_patch *file, pd_error *err);

/* Each adds the new content to `out`. `anchored` holds a hunk with no context on one side to that
 * end of the file. On failure *line is that of the hunk. */
pd_status pd_patch_apply_binary(const pd_file_patch *file, pd_span old, pd_buffer *out,
                                pd_error *err);
pd_status pd_patch_apply_hunks(const pd_file_patch *file, bool anchored, pd_span old, pd_wait wait,
                               pd_buffer *out, size_t *line, pd_error *err);

#endif
