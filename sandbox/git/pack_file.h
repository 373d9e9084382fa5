/* Writing a pack or its index: a file that ends in the SHA-1 of what it holds. */
#ifndef PD_SANDBOX_GIT_PACK_FILE_H
#define PD_SANDBOX_GIT_PACK_FILE_H

#include "base/buffer.h"
#include "sandbox/git/codec.h"
#include "sandbox/git/pack_source.h"

#define PD_PACK_START "PACK\0\0\0\2" /* the mark, and version 2; the count follows */

/* Start from PD_PACK_FILE. */
typedef struct pd_pack_file {
    int fd;
    const char *folder;
    pd_buffer pending;
    pd_sha1 *sha1;
    uint64_t size;
    uint32_t crc; /* of what was added since it was set to 0 */
} pd_pack_file;
#define PD_PACK_FILE ((pd_pack_file){.fd = -1})

/* `folder` is borrowed. With a `name` of NULL, the file goes when it is closed. */
pd_status pd_pack_file_open(pd_pack_file *file, const char *folder, const char *name,
                            pd_error *err);
void pd_pack_file_cleanup(pd_pack_file *file);

pd_status pd_pack_file_add(void *context, const void *data, size_t length,
                           pd_error *err); /* a sink's */
pd_status pd_pack_file_begin_pack(pd_pack_file *file, size_t count, pd_error *err);
pd_status pd_pack_file_begin_entry(pd_pack_file *file, int git_type, uint64_t size, pd_error *err);

/* For a pack whose count was not known at its beginning. */
pd_status pd_pack_file_recount(pd_pack_file *file, size_t count, pd_error *err);

/* Ends it, and leaves file->fd at its start. */
pd_status pd_pack_file_seal(pd_pack_file *file, pd_oid *checksum, pd_error *err);

/* Writes and seals the index of the pack whose checksum is `pack`. It sorts the entries. */
pd_status pd_pack_file_index(pd_pack_file *file, pd_pack_entry *entries, size_t count, pd_oid pack,
                             pd_error *err);

#endif
