/* The .git that a sandbox gets. Each function sends entries whose paths start at the working
 * tree's root (".git/HEAD"), and none of which points outside it. */
#ifndef PD_SANDBOX_GIT_HISTORY_H
#define PD_SANDBOX_GIT_HISTORY_H

#include "base/digest.h"
#include "base/wait.h"
#include "sandbox/copy/entry.h"
#include "sandbox/git/checkout.h"
#include "sandbox/git/objects.h"

/* One commit of `items`, whose blobs are in `objects`, on the branch main, and no other object.
 * Beside exactly these files `git status` is clean, whatever .gitattributes says, and `git commit`
 * works with no more set-up. The same items always give the same commit. Its objects are in one
 * pack, or else loose. */
pd_status pd_history_fresh(pd_objects *objects, const pd_tree_item *items, size_t count,
                           bool packed, pd_entry_sink sink, pd_wait wait, pd_error *err);

/* With `everything`, all of the checkout's objects and references. Without, HEAD, its ancestors and
 * the tags that point at them: no other object, reference or log. Submodules are treated alike,
 * each with a .git folder in its own working tree. No hook and no login is sent. A repository of
 * SHA-256 or reftables is PD_ERR_UNSUPPORTED. */
pd_status pd_history_copy(pd_checkout *checkout, bool everything, pd_entry_sink sink, pd_wait wait,
                          pd_error *err);

/* Fails with PD_ERR_INVALID, naming the path and a commit, if one of `paths` is in HEAD or an
 * ancestor of it; with `everything`, in any commit that a reference reaches. */
pd_status pd_history_check_absent(pd_checkout *checkout, bool everything, const pd_strings *paths,
                                  pd_wait wait, pd_error *err);

/* Adds to `digest`, in a few milliseconds, something that changes whenever what pd_history_copy
 * would send does. */
pd_status pd_history_identify(pd_checkout *checkout, bool everything, pd_digest *digest,
                              pd_error *err);

#endif
