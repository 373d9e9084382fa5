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
    pd_ignore *rules;   /* NULL until they are first needed */
    void *folders_read; /* a search tree of the folders whose .gitignore is in `rules` */
} pd_module;

struct pd_checkout {
    char *root;
    const pd_walls *walls;
    pd_module *modules; /* each comes after those that hold it */
    size_t count;
    pd_strings tracked;
    pd_strings submodules; /* initialised or not; sorted */
};

/* checkout.c. With a leading ~ or ~USER expanded; NULL if there is no such home. The caller frees
 * it. */
char *pd_git_expand_home(const char *path);

#endif
