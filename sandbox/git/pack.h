/* Packing chosen objects of a repository. What is packed already is copied as it is, deltas too;
 * libgit2's pack builder would search for every delta again. */
#ifndef PD_SANDBOX_GIT_PACK_H
#define PD_SANDBOX_GIT_PACK_H

#include "sandbox/git/dotgit.h"
#include "sandbox/git/library.h"
#include "sandbox/git/oid_set.h"

/* Sends one pack, and its index, that holds `wanted` and no byte of any other object. `files` are
 * the object files of `database`, as pd_gitdir_object_files gives them. The pack passes through an
 * unnamed file in TMPDIR. */
pd_status pd_pack_send(pd_database *database, const pd_strings *files, const pd_oid_set *wanted,
                       pd_dotgit *out, pd_error *err);

/* The same from a store of ours, whose objects this version wrote. It passes through the store's
 * folder. */
pd_status pd_pack_send_stored(pd_objects *store, const pd_oid_set *wanted, pd_dotgit *out,
                              pd_error *err);

#endif
