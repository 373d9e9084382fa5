/* Patches as people write them: what `git diff`, `git format-patch` and `diff -u` print. They are
 * applied in memory, by the rules of `git apply`. libgit2's applier reads git's own format alone,
 * and finds no hunk that has moved. */
#ifndef PD_RUNNER_PATCHFILE_H
#define PD_RUNNER_PATCHFILE_H

#include "base/buffer.h"
#include "base/strings.h"
#include "base/wait.h"

/* Of a patch, and of each file that it reads or makes. */
#define PD_PATCHFILE_MAX_BYTES (256 * PD_MIB)

/* A short patch can stand for much: it may copy a file many times, or hold deflated zeros. So this
 * bounds what a patch unfolds into, and also its files, old and new together. */
#define PD_PATCHFILE_HELD_BYTES (2 * PD_PATCHFILE_MAX_BYTES)

/* Once it is parsed, threads may share it. */
typedef struct pd_patchfile {
    char *name;
    pd_buffer text;
    struct pd_file_patch *items;
    size_t count;
    pd_strings touched; /* the paths that it makes, changes or deletes; sorted */
    pd_strings sources; /* those of them that must exist before it; sorted */
} pd_patchfile;

/* `name` is for messages. Blank text gives a patch of no items. */
pd_status pd_patchfile_parse(const char *name, pd_span text, pd_patchfile **out, pd_error *err);
void pd_patchfile_free(pd_patchfile *patch);
PD_DEFINE_AUTO(pd_patchfile, pd_patchfile_free)

typedef struct pd_held_file {
    uint32_t mode;     /* 0100644, 0100755 or 0120000; 0 if no file or link is there */
    pd_buffer content; /* of a link: its target */
} pd_held_file;

/* Files in memory. Start from {0}. */
typedef struct pd_held_files {
    pd_strings paths; /* sorted */
    pd_held_file *items;
    pd_wait wait; /* for applying a patch: a long hunk can take hours to place in a long file */
} pd_held_files;

void pd_held_files_cleanup(pd_held_files *files);
pd_held_file *pd_held_files_find(const pd_held_files *files, const char *path); /* or NULL */

/* Fails with PD_ERR_LIMIT if they pass PD_PATCHFILE_HELD_BYTES. */
pd_status pd_held_bytes_check(uint64_t bytes, pd_error *err);
uint64_t pd_held_files_bytes(const pd_held_files *files);

/* Every path that decides how the patch applies, each absent until the caller fills it in. */
void pd_patchfile_needs(const pd_patchfile *patch, pd_held_files *out);

/* Fails with PD_ERR_INVALID or PD_ERR_LIMIT, naming the file and the hunk, or as the wait does;
 * `files` is then of no more use. */
pd_status pd_patchfile_apply(const pd_patchfile *patch, pd_held_files *files, pd_error *err);

#endif
