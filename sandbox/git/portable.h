/* Which of a repository's settings and text files may leave its machine, for a sandbox or a server.
 * None takes a login along. `everything` is as in pd_history_copy. */
#ifndef PD_SANDBOX_GIT_PORTABLE_H
#define PD_SANDBOX_GIT_PORTABLE_H

#include "sandbox/git/gitdir.h"

bool pd_setting_is_portable(const pd_setting *setting, bool everything);

/* Adds the setting to the text of a configuration. */
pd_status pd_portable_print(pd_buffer *text, const pd_setting *setting, pd_error *err);

typedef struct pd_text_visitor {
    /* Of the file `folder`/`name`. `text` is NULL if it is missing. */
    pd_status (*visit)(void *context, const char *folder, const char *name, const char *text,
                       pd_error *err);
    void *context;
} pd_text_visitor;

/* Shows each such file. Their order is part of a history's digest. */
pd_status pd_portable_texts(const pd_gitdir *gitdir, bool everything, pd_text_visitor visitor,
                            pd_error *err);

/* Shows one. */
pd_status pd_portable_text(const pd_gitdir *gitdir, const char *folder, const char *name,
                           pd_text_visitor visitor, pd_error *err);

#endif
