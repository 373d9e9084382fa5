/* What the rest of this folder may know of a pd_checkout. */
#ifndef PD_SANDBOX_GIT_CHECKOUT_PARTS_H
#define PD_SANDBOX_GIT_CHECKOUT_PARTS_H

#include "sandbox/git/checkout.h"
#include "sandbox/git/gitdir.h"
#include "sandbox/git/ignore.h"
#include "sandbox/git/index.h"

/* The checkout's own repository, or that of an initialised submodule. */
typedef struct pd_module {
    char *path; /* from the checkout's root; "" for its own */
    pd_gitdir *gitdir;
    pd_index index;
    bool is_sparse; /* the file of its index names trees, whose files `index` has in their place */
} pd_module;

struct pd_checkout {
    char *root;
    const pd_walls *walls;
    pd_module *modules; /* each comes after those that hold it */
    size_t count;
    pd_strings tracked;
    pd_strings submodules; /* initialised or not; sorted */
    pd_ignore *rules;
    void *folders_read; /* a search tree of the folders whose rules are in `rules` */
    /* What the modules hold in all. Any number of them may point at one repository. */
    size_t entry_count;
    size_t path_bytes;
    size_t config_bytes;
};

/* checkout.c. With a leading ~ or ~USER expanded; NULL if there is no such home. The caller frees
 * it. */
char *pd_git_expand_home(const char *path);

#endif
