/* The entries of an existing pack, as its index lists them. Both may be untrusted. */
#ifndef PD_SANDBOX_GIT_PACK_SOURCE_H
#define PD_SANDBOX_GIT_PACK_SOURCE_H

#include "sandbox/git/objects.h"

#define PD_PACK_INDEX_START "\377tOc\0\0\0\2" /* the mark, and version 2 */
#define PD_PACK_LARGE_OFFSET 0x80000000U

enum {
    PD_PACK_OFFSET_DELTA = 6,
    PD_PACK_ID_DELTA = 7,
    PD_PACK_INDEX_IDS_AT = 8 + 256 * 4, /* past a running count for each first byte */
};

typedef struct pd_pack_entry {
    uint64_t offset;
    uint32_t crc;
    pd_oid id;
} pd_pack_entry;

/* Start from PD_PACK_SOURCE. */
typedef struct pd_pack_source {
    int fd;
    pd_pack_entry *entries; /* in the pack's order, and then one whose offset ends the last */
    size_t count;
} pd_pack_source;
#define PD_PACK_SOURCE ((pd_pack_source){.fd = -1})

/* `stem` is the path less ".pack" or ".idx". An index of version 1 gives no entries. */
pd_status pd_pack_source_open(const char *stem, pd_pack_source *out, pd_error *err);
void pd_pack_source_cleanup(pd_pack_source *pack);

/* What comes before an entry's compressed data. */
typedef struct pd_pack_header {
    char bytes[32];
    size_t length;
    size_t size_length; /* of its first part, which has the type and the size */
    bool is_delta;
    pd_oid base;
} pd_pack_header;

/* Leaves pack->fd at the data. */
pd_status pd_pack_source_header(const pd_pack_source *pack, size_t number, pd_pack_header *out,
                                pd_error *err);

#endif
