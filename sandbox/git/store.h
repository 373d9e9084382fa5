/* What the rest of this folder may do with a pd_objects. */
#ifndef PD_SANDBOX_GIT_STORE_H
#define PD_SANDBOX_GIT_STORE_H

#include <sys/stat.h>

#include "sandbox/git/library.h"

typedef struct pd_loose_name {
    char path[42]; /* "ab/cdef..." */
} pd_loose_name;

pd_loose_name pd_loose_name_of(pd_oid id);

/* Stores an object of this type ("tree", "commit"), unless it is there. */
pd_status pd_objects_write(pd_objects *objects, const char *type, pd_span content, pd_oid *out,
                           pd_error *err);

/* Opens the object's compressed file. The caller closes *out. */
pd_status pd_objects_open_file(pd_objects *objects, pd_oid id, int *out, struct stat *info,
                               pd_error *err);

/* The one that takes the writes. */
const char *pd_objects_folder(const pd_objects *objects);

/* Adds the path of the pack that this handle has written, if any. */
void pd_objects_packs(const pd_objects *objects, pd_strings *out);

/* The store as libgit2 sees it; it lives as long as `objects`. */
pd_status pd_objects_database(pd_objects *objects, pd_database **out, pd_error *err);

/* pd_objects_write_tree, which also tells `seen` of each tree, whether or not it was new. */
pd_status pd_objects_write_trees(pd_objects *objects, const pd_tree_item *items, size_t count,
                                 void (*seen)(void *context, pd_oid tree), void *context,
                                 pd_oid *out, pd_error *err);

#endif
