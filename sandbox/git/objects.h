/* Git objects in folders of our own, through libgit2. Nothing of the user's git configuration has
 * any effect on them. */
#ifndef PD_SANDBOX_GIT_OBJECTS_H
#define PD_SANDBOX_GIT_OBJECTS_H

#include "base/stream.h"
#include "base/sync.h"
#include "base/wait.h"

typedef struct pd_oid {
    unsigned char bytes[20];
} pd_oid;

typedef struct pd_oid_text {
    char hex[41];
} pd_oid_text;

pd_oid_text pd_oid_format(pd_oid id);
bool pd_oid_parse(const char *hex, pd_oid *out);
bool pd_oid_take(pd_span *from, pd_oid *out); /* the 40 digits that it starts with; advances it */
bool pd_oid_equal(pd_oid a, pd_oid b);

/* A file of a git tree. */
typedef struct pd_tree_item {
    const char *path;
    uint32_t mode; /* 0100644, 0100755 or 0120000 */
    pd_oid id;
} pd_tree_item;

/* One thread at a time uses a handle. Any number of handles and processes may share a folder, which
 * is laid out as .git/objects is. An object takes its name only once it is whole. Nothing is synced
 * to the disk unless that is asked for. */
typedef struct pd_objects pd_objects;

/* Writes go to `folder`, which is made if it is missing. Reads also see the folders of `others`,
 * which ends in NULL or is NULL; what they hold is not written again. */
pd_status pd_objects_open(const char *folder, const char *const *others, pd_objects **out,
                          pd_error *err);
void pd_objects_free(pd_objects *objects);
PD_DEFINE_AUTO(pd_objects, pd_objects_free)

/* Whether the folder is there, and its pack, if it has one, is neither missing nor cut short. */
bool pd_objects_look_whole(int at, const char *folder);

/* Stores exactly `size` bytes; a source that ends sooner is an error. Memory stays flat. */
pd_status pd_objects_write_blob(pd_objects *objects, pd_source content, uint64_t size, pd_oid *out,
                                pd_error *err);

/* Between these two, small blobs go into one pack, which costs far less than a file for each. They
 * cannot be read until its end, and pd_objects_sync does not cover them. Once for a folder. */
void pd_objects_begin_pack(pd_objects *objects);
pd_status pd_objects_end_pack(pd_objects *objects, pd_error *err); /* if one was begun */

/* Stores the trees that hold `items`, which are sorted by strcmp of their paths, and none of which
 * git refuses. No items give the empty tree. */
pd_status pd_objects_write_tree(pd_objects *objects, const pd_tree_item *items, size_t count,
                                pd_oid *out, pd_error *err);

/* Adds to `batch` what this handle has stored in its own folder, or found stored there. */
void pd_objects_sync(pd_objects *objects, pd_sync *batch);

/* Removes the objects of a folder that do not read back, as after a power cut. Else one would stand
 * in for the next of its id. */
pd_status pd_objects_drop_damaged(const char *folder, pd_wait wait, pd_error *err);

typedef struct pd_blob pd_blob;

pd_status pd_objects_read_blob(pd_objects *objects, pd_oid id, pd_blob **out, pd_error *err);
pd_span pd_blob_content(const pd_blob *blob); /* lives as long as the blob */
void pd_blob_free(pd_blob *blob);
PD_DEFINE_AUTO(pd_blob, pd_blob_free)

/* Whether `git apply`, with its default settings on Linux, refuses to write this path: .GIT,
 * git~1, a link called .gitmodules, and the like. */
bool pd_git_refuses_path(const char *path, bool is_link);

/* libgit2 starts by itself when it is first needed, which takes about 10 ms. A caller that has
 * other things to wait for can get that done on another thread. */
typedef struct pd_git_starter pd_git_starter;
pd_git_starter *pd_git_starter_new(void);          /* NULL if there is no thread to be had */
void pd_git_starter_free(pd_git_starter *starter); /* waits for it */

#endif
