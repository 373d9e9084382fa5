/* Writing entries into a folder, through descriptors alone, so that nothing lands outside it. */
#ifndef PD_SANDBOX_COPY_FOLDER_H
#define PD_SANDBOX_COPY_FOLDER_H

#include "sandbox/copy/entry.h"

typedef enum pd_ownership {
    PD_OWN_AS_WRITER,  /* whoever writes owns what is new */
    PD_OWN_AS_SOURCE,  /* what is new gets its entry's owner */
    PD_OWN_NEW,        /* what is new gets `uid` and `gid` */
    PD_OWN_EVERYTHING, /* so do the root, and the folders that are merged into */
} pd_ownership;

typedef struct pd_folder_options {
    pd_ownership ownership;
    uid_t uid;
    gid_t gid;
    bool keep_setuid; /* and setgid. Never for a sandbox's files on the host */
    /* Whatever is in an entry's way is removed, and the folders on its way are left open to their
     * owner. */
    bool displace;
    bool restore; /* for root: a folder that exists gets its entry's mode, time and owner too */
    /* Other threads fill small files, since on FUSE each call waits for another process. The tree
     * is then fed on any one thread. */
    bool in_parallel;
} pd_folder_options;

/* Merges `tree` into the folder `path`, which is made if it is missing. Missing folders on an
 * entry's way are made too, and those that exist keep their modes. A file or link replaces a file
 * or link, and only once it is whole. A folder where a file is, a file where a folder is, and a
 * path through a link are errors. */
pd_status pd_folder_write(int at, const char *path, const pd_folder_options *options,
                          pd_entry_source tree, pd_error *err);

/* Makes the folder and its missing parents, which are owned as `options` says of what is new. */
pd_status pd_folder_make_owned(int at, const char *path, const pd_folder_options *options,
                               pd_error *err);

#endif
