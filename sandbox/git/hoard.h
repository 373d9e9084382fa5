/* A store's pack of blobs, written as they come. */
#ifndef PD_SANDBOX_GIT_HOARD_H
#define PD_SANDBOX_GIT_HOARD_H

#include "base/strings.h"
#include "sandbox/git/codec.h"

typedef struct pd_hoard pd_hoard;

/* A store has one at most. */
pd_hoard *pd_hoard_new(const char *store);
void pd_hoard_free(pd_hoard *hoard);

/* One that it has already is passed over. After a failure, this and the next only repeat that. */
pd_status pd_hoard_add(pd_hoard *hoard, pd_oid id, pd_span content, pd_squeezer *squeezer,
                       pd_error *err);

/* Makes its blobs readable, and adds the path of the pack, if it has any, to `packs`. */
pd_status pd_hoard_finish(pd_hoard *hoard, pd_strings *packs, pd_error *err);

/* Opens the index of a finished one in the folder `store`. *index is -1 if the store has none, and
 * also if its two files do not belong together, for which alone it returns false. */
bool pd_hoard_open_index(int store, int *index);
bool pd_hoard_index_has(int index, pd_oid id); /* false for -1 */

#endif
