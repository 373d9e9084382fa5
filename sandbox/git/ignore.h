/* Ignore rules that decide as git does. libgit2's own get negation across files wrong. */
#ifndef PD_SANDBOX_GIT_IGNORE_H
#define PD_SANDBOX_GIT_IGNORE_H

#include "base/stream.h"

#define PD_IGNORE_FILE_MAX_BYTES (4 * PD_MIB)

/* Once filled, any number of threads may ask it. */
typedef struct pd_ignore pd_ignore;

pd_ignore *pd_ignore_new(void);
void pd_ignore_free(pd_ignore *rules);
PD_DEFINE_AUTO(pd_ignore, pd_ignore_free)

/* Adds the text of `folder`/.gitignore; the root is "". Folders may come in any order. A later
 * text for the same folder outranks an earlier one. */
void pd_ignore_add(pd_ignore *rules, const char *folder, pd_span text);

/* Call it after adding. It is PD_ERR_LIMIT if the texts together were too much, and some of their
 * rules were left out. */
pd_status pd_ignore_check(const pd_ignore *rules, pd_error *err);

/* Makes `folder` a submodule: no rule from above it applies to what is in it. */
void pd_ignore_add_boundary(pd_ignore *rules, const char *folder);

/* Whether an untracked path is ignored, itself or through a folder above it. */
bool pd_ignore_match(const pd_ignore *rules, const char *path, bool is_folder);

#endif
