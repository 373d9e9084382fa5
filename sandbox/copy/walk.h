/* Walking a folder by descriptors: depth first, names sorted, no link followed. */
#ifndef PD_SANDBOX_COPY_WALK_H
#define PD_SANDBOX_COPY_WALK_H

#include "base/strings.h"
#include "base/wait.h"
#include "sandbox/copy/entry.h"

/* One thing found. Valid during the callback. */
typedef struct pd_node {
    const char *path; /* from the root */
    const char *name;
    int parent; /* the folder that holds it */
    struct stat info;
    bool too_deep; /* past PD_TREE_MAX_DEPTH or PD_TREE_MAX_PATH; never entered */
} pd_node;

typedef enum pd_verdict {
    PD_SKIP, /* with all beneath it */
    PD_TAKE_IT,
    PD_SEARCH, /* enter this folder, and take it only if something beneath it is taken */
} pd_verdict;

/* Passed by value. A zeroed selector takes everything. */
typedef struct pd_selector {
    pd_status (*judge)(void *context, const pd_node *node, pd_verdict *verdict, pd_error *err);
    void *context;
} pd_selector;

typedef struct pd_walk_options {
    pd_selector select;
    /* Read what our own user has locked by its mode, by changing the mode for a moment. For a
     * sandbox's files and our copies of them, never for a user's. */
    bool unlock;
    bool split_hard_links; /* send each name with its content */
    bool root_entry;       /* begin with an entry for the root */
    pd_wait wait;
    /* For pd_walk: use spare cores. Nodes are still judged one at a time, and a folder before what
     * it holds, but on any thread and in no fixed order. */
    bool in_parallel;
    const pd_strings *only_into; /* if set, the sorted paths of the only folders to enter */
} pd_walk_options;

/* Shows every node to options->select, and reads no file. */
pd_status pd_walk(int root, const pd_walk_options *options, pd_error *err);

/* Sends what is selected to `sink`. FIFOs, sockets and devices are passed over. A tree past the
 * ceilings of entry.h is PD_ERR_LIMIT. */
pd_status pd_walk_feed(int root, const pd_walk_options *options, pd_entry_sink sink, pd_error *err);

/* pd_walk_feed, put off until a consumer asks. The struct must outlive the source. */
typedef struct pd_folder_tree {
    int root;
    pd_walk_options options;
} pd_folder_tree;

pd_entry_source pd_folder_source(pd_folder_tree *tree);

#endif
