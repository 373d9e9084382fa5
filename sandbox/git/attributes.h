/* What a commit's .gitattributes files make of its blobs in a checkout on Linux with git's default
 * settings: `ident`, then `text` and `eol`, then `working-tree-encoding`. libgit2 lacks the last,
 * and always heeds the system's attributes. */
#ifndef PD_SANDBOX_GIT_ATTRIBUTES_H
#define PD_SANDBOX_GIT_ATTRIBUTES_H

#include "base/buffer.h"
#include "base/strings.h"
#include "sandbox/git/objects.h"

/* The values of `name` and `-name`. That of `!name` is empty. */
#define PD_ATTRIBUTE_SET "\n+"
#define PD_ATTRIBUTE_UNSET "\n-"

typedef struct pd_attributes pd_attributes;

pd_attributes *pd_attributes_new(void);
void pd_attributes_free(pd_attributes *attributes);
PD_DEFINE_AUTO(pd_attributes, pd_attributes_free)

/* Adds the text of `folder`/.gitattributes, after those of the folders above it. */
pd_status pd_attributes_add(pd_attributes *attributes, const char *folder, pd_span text,
                            pd_error *err);

/* Adds, as NAME=VALUE, those of the file's attributes that bear on its content, and its macros. */
void pd_attributes_of(const pd_attributes *attributes, const char *path, pd_strings *values);

/* Points *content, the blob `id`, at what its file gets. `storage`, which starts empty and has the
 * ceiling, holds those bytes if they differ. */
pd_status pd_attributes_convert(const pd_strings *values, pd_oid id, pd_span *content,
                                pd_buffer *storage, pd_error *err);

#endif
