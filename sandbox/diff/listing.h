/* Everything in a work directory at one moment, with the blob ids that are known. */
#ifndef PD_SANDBOX_DIFF_LISTING_H
#define PD_SANDBOX_DIFF_LISTING_H

#include "sandbox/git/objects.h"
#include "sandbox/wire/scan.h"

typedef struct pd_file {
    char *path;
    pd_stamp stamp; /* a mode of 0: it went away before it could be read */
    pd_oid id;
    bool has_id;
    bool tracked;   /* in a baseline or reference: no ignore rule applies to it */
    bool is_module; /* a submodule's folder, where the .gitignore files above it stop */
    bool too_deep;  /* as in pd_record */
    bool unstamped; /* as in pd_record */
    bool deferred;  /* in a baseline: left untracked so far, only to spare reading it */
} pd_file;

/* Start from {0}. */
typedef struct pd_listing {
    pd_file *files; /* folders too; sorted by strcmp of their paths */
    size_t count;
    pd_strings git_paths; /* each .git, which is not among the files */
} pd_listing;

void pd_listing_cleanup(pd_listing *listing);

void pd_listing_copy(const pd_listing *listing, pd_listing *out);

/* From the untrusted records of a scan. */
pd_status pd_listing_parse(pd_span records, pd_listing *out, pd_error *err);

/* Makes a whole listing of one whose scan entered only the sorted `folders`. What lies in its other
 * folders comes from `earlier`. Returns false, with nothing in *out, if one of those folders is not
 * just as `earlier` has it. */
bool pd_listing_graft(const pd_listing *part, const pd_strings *folders, const pd_listing *earlier,
                      pd_listing *out);

/* For the cache. */
pd_status pd_listing_save(const pd_listing *listing, int at, const char *path, pd_error *err);
pd_status pd_listing_load(int at, const char *path, pd_listing *out, pd_error *err);

pd_file *pd_listing_find(const pd_listing *listing, const char *path); /* or NULL */

/* The first file beneath `folder`, or NULL. The rest follow it. */
pd_file *pd_listing_first_beneath(const pd_listing *listing, const char *folder);

typedef enum pd_trust {
    PD_TRUST_NOTHING,
    PD_TRUST_STAMPS, /* a later look at the same sandbox */
    PD_TRUST_SHAPES, /* a fresh sandbox of the same saved state, where inodes and ctimes differ */
} pd_trust;

/* Takes over from `earlier` which paths are tracked or submodules, and the ids of files that are
 * still the same.
 */
void pd_listing_inherit(pd_listing *listing, const pd_listing *earlier, pd_trust trust);

/* Whether it takes part in diffs: anything but a folder that was entered. Takes NULL. */
bool pd_file_is_leaf(const pd_file *file);
bool pd_file_has_content(const pd_file *file); /* a file or link that can be read */
bool pd_file_fits_git(const pd_file *file);    /* and whose name git accepts */
pd_tree_item pd_file_item(const pd_file *file);

#endif
