/* Writing a loose object. Its header lies in a deflate block of its own, uncompressed, so the
 * blocks that follow are also those of its entry in a pack, and it is packed without compressing it
 * again.
 */
#ifndef PD_SANDBOX_GIT_DRAFT_H
#define PD_SANDBOX_GIT_DRAFT_H

#include "base/fs.h"
#include "sandbox/git/codec.h"

typedef struct pd_object_header {
    char text[32]; /* "TYPE SIZE" */
    size_t length; /* with its NUL */
} pd_object_header;

/* Gives a fresh `sha1` the header. With the content after it, that comes to the object's id. */
pd_object_header pd_object_id_begin(pd_sha1 *sha1, const char *type, uint64_t size);

/* An object on its way to the disk. It has no name until it is whole. Start from PD_DRAFT. */
typedef struct pd_draft {
    pd_new_file file;
    pd_deflater *deflater;
    uint32_t sum; /* Adler-32, of all so far */
} pd_draft;
#define PD_DRAFT ((pd_draft){.file = PD_NEW_FILE})

void pd_draft_cleanup(pd_draft *draft);

/* In the store `folder`, with all of its content. */
pd_status pd_draft_whole(pd_draft *draft, int folder, pd_object_header header, pd_span content,
                         pd_squeezer *squeezer, pd_error *err);

/* The same for content that is to come through pd_draft_add. `sample` is as for pd_deflater_raw. */
pd_status pd_draft_begin(pd_draft *draft, int folder, pd_object_header header, pd_span sample,
                         pd_error *err);
pd_status pd_draft_add(pd_draft *draft, const void *data, size_t length, pd_error *err);

pd_status pd_draft_commit(pd_draft *draft, pd_oid id, pd_error *err);

/* A file that these functions wrote, read as a pack needs it. */
typedef struct pd_drafted {
    int fd;
    pd_object_header header;
    char type[8];
    uint64_t size;        /* of the content */
    uint64_t block_bytes; /* of the content, compressed */
} pd_drafted;

/* Takes a descriptor that is at the start of a file of `file_bytes`, and borrows it. */
pd_status pd_drafted_open(int fd, uint64_t file_bytes, pd_drafted *out, pd_error *err);

/* Writes the content alone, as a zlib stream. */
pd_status pd_drafted_copy(pd_drafted *object, pd_sink out, pd_error *err);

#endif
