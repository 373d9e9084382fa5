/* Git's index file, less its stat data and extensions. libgit2 before 1.8 cannot read one written
 * under index.skipHash, and is too slow for the start of every run. */
#ifndef PD_SANDBOX_GIT_INDEX_H
#define PD_SANDBOX_GIT_INDEX_H

#include "base/buffer.h"
#include "sandbox/git/objects.h"

#define PD_INDEX_MAX_BYTES (512 * PD_MIB)
#define PD_INDEX_MAX_PATH_BYTES (PD_INDEX_MAX_BYTES / 2) /* of all its paths */
#define PD_MODE_SUBMODULE 0160000U
#define PD_INDEX_SKIP_WORKTREE 0x4000U

typedef struct pd_index_entry {
    char *path;
    uint32_t mode;
    pd_oid id;
    uint16_t flags;      /* the stage of a conflict, and assume-unchanged */
    uint16_t more_flags; /* intent-to-add and skip-worktree */
} pd_index_entry;

/* Start from {0}. Sorted by path. A path in conflict has several entries. */
typedef struct pd_index {
    pd_index_entry *items;
    size_t count;
    size_t path_bytes;
    bool has_folders; /* it is sparse: an entry of mode S_IFDIR stands for a tree, and sorts as
                         PATH/ */
} pd_index;

void pd_index_cleanup(pd_index *index);

/* Copies the path. Past the ceilings of a tree it is PD_ERR_LIMIT. */
pd_status pd_index_add(pd_index *index, const char *path, uint32_t mode, pd_oid id, pd_error *err);

/* An entry with this path, or NULL. */
const pd_index_entry *pd_index_find(const pd_index *index, const char *path);

/* Reads untrusted bytes of version 2, 3 or 4. With `sha256`, the ids are of no use. */
pd_status pd_index_parse(pd_span bytes, bool sha256, pd_index *into, pd_error *err);

/* With no stat data, so that git looks at each file's content. */
pd_status pd_index_print(const pd_index *index, pd_buffer *out, pd_error *err);

#endif
