#include "sandbox/git/draft.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "sandbox/git/store.h"

enum {
    ZLIB_BYTES = 2,
    LEAD_BYTES = ZLIB_BYTES + 5, /* and the start of a stored block that is not the last */
    LENGTH_AT = ZLIB_BYTES + 1,
    SUM_BYTES = 4,
    ADLER_BASE = 65521,
};

typedef struct lead {
    unsigned char bytes[LEAD_BYTES];
} lead;

static lead lead_of(size_t header_length)
{
    lead made = {
        {[LENGTH_AT] = (unsigned char)header_length, 0, (unsigned char)~header_length, 0xff}};
    memcpy(made.bytes, PD_ZLIB_START, ZLIB_BYTES);
    return made;
}

static uint32_t sum_of(const pd_object_header *header)
{
    return pd_adler32(1, (pd_span){header->text, header->length});
}

pd_object_header pd_object_id_begin(pd_sha1 *sha1, const char *type, uint64_t size)
{
    pd_object_header header;
    header.length =
        (size_t)snprintf(header.text, sizeof header.text, "%s %" PRIu64, type, size) + 1;
    pd_sha1_add(sha1, header.text, header.length);
    return header;
}

void pd_draft_cleanup(pd_draft *draft)
{
    pd_deflater_free(draft->deflater);
    pd_new_file_cleanup(&draft->file);
}

static pd_status start(pd_draft *draft, int folder, pd_object_header header, pd_buffer *bytes,
                       pd_error *err)
{
    draft->sum = sum_of(&header);
    PD_TRY(pd_buffer_add(bytes, lead_of(header.length).bytes, LEAD_BYTES, err));
    PD_TRY(pd_buffer_add(bytes, header.text, header.length, err));
    return pd_new_file_open(&draft->file, folder, "an object", 0444, err);
}

pd_status pd_draft_whole(pd_draft *draft, int folder, pd_object_header header, pd_span content,
                         pd_squeezer *squeezer, pd_error *err)
{
    PD_AUTO(pd_buffer) bytes = {.max_bytes = 2 * content.length + PD_MIB};
    PD_TRY(start(draft, folder, header, &bytes, err));
    PD_TRY(pd_squeeze(squeezer, content, pd_buffer_sink(&bytes), err));
    PD_TRY(pd_zlib_end(pd_adler32(draft->sum, content), pd_buffer_sink(&bytes), err));
    return pd_write_all(draft->file.fd, bytes.data, bytes.length, err);
}

pd_status pd_draft_begin(pd_draft *draft, int folder, pd_object_header header, pd_span sample,
                         pd_error *err)
{
    PD_AUTO(pd_buffer) bytes = {0};
    PD_TRY(start(draft, folder, header, &bytes, err));
    draft->deflater = pd_deflater_raw(sample, pd_fd_sink(&draft->file.fd));
    return pd_write_all(draft->file.fd, bytes.data, bytes.length, err);
}

pd_status pd_draft_add(pd_draft *draft, const void *data, size_t length, pd_error *err)
{
    draft->sum = pd_adler32(draft->sum, (pd_span){data, length});
    return pd_deflater_add(draft->deflater, data, length, err);
}

pd_status pd_draft_commit(pd_draft *draft, pd_oid id, pd_error *err)
{
    if (draft->deflater != NULL) {
        PD_TRY(pd_deflater_finish(draft->deflater, err));
        PD_TRY(pd_zlib_end(draft->sum, pd_fd_sink(&draft->file.fd), err));
    }
    pd_loose_name name = pd_loose_name_of(id);
    const char folder[] = {name.path[0], name.path[1], '\0'};
    PD_TRY(pd_folder_make(draft->file.at, folder, 0777, err));
    free(draft->file.path);
    draft->file.path = pd_strdup(name.path);
    return pd_new_file_commit(&draft->file, false, err);
}

static pd_status damaged(pd_error *err)
{
    return pd_error_set(err, PD_ERR_IO, "it is damaged or cut short");
}

static pd_status read_exactly(int *fd, void *data, size_t length, pd_error *err)
{
    size_t got = 0;
    PD_TRY(pd_source_fill(pd_fd_source(fd), data, length, &got, err));
    return got == length ? PD_OK : damaged(err);
}

pd_status pd_drafted_open(int fd, uint64_t file_bytes, pd_drafted *out, pd_error *err)
{
    *out = (pd_drafted){.fd = fd};
    lead found = {0};
    PD_TRY(read_exactly(&out->fd, found.bytes, LEAD_BYTES, err));
    size_t length = found.bytes[LENGTH_AT];
    if (length >= sizeof out->header.text || file_bytes < LEAD_BYTES + length + SUM_BYTES ||
        memcmp(found.bytes, lead_of(length).bytes, LEAD_BYTES) != 0) {
        return damaged(err);
    }
    PD_TRY(read_exactly(&out->fd, out->header.text, length, err));
    out->header.length = length;
    out->block_bytes = file_bytes - LEAD_BYTES - length - SUM_BYTES;
    size_t type_length = strcspn(out->header.text, " ");
    if (type_length >= PD_MIN(length, sizeof out->type) ||
        !pd_parse_u64(out->header.text + type_length + 1, &out->size)) {
        return damaged(err);
    }
    memcpy(out->type, out->header.text, type_length);
    return PD_OK;
}

/* Adler-32 is two sums: of the bytes, and of the first sum after each byte. So a prefix adds its
 * own bytes to the first; and to the second, its own part and those bytes once for each later byte.
 */
static uint32_t sum_without(uint32_t whole, uint32_t prefix, uint64_t later_bytes)
{
    uint64_t added = ((prefix & 0xffff) + ADLER_BASE - 1) % ADLER_BASE;
    uint64_t carried = ((prefix >> 16) + later_bytes % ADLER_BASE * added) % ADLER_BASE;
    uint64_t first = ((whole & 0xffff) + ADLER_BASE - added) % ADLER_BASE;
    uint64_t second = ((whole >> 16) + ADLER_BASE - carried) % ADLER_BASE;
    return (uint32_t)(second << 16 | first);
}

pd_status pd_drafted_copy(pd_drafted *object, pd_sink out, pd_error *err)
{
    char whole[SUM_BYTES];
    PD_TRY(pd_sink_write(out, PD_ZLIB_START, ZLIB_BYTES, err));
    PD_TRY(pd_stream_copy_exactly(pd_fd_source(&object->fd), out, object->block_bytes, err));
    PD_TRY(read_exactly(&object->fd, whole, sizeof whole, err));
    uint32_t sum = (uint32_t)pd_number_get(whole, sizeof whole);
    return pd_zlib_end(sum_without(sum, sum_of(&object->header), object->size), out, err);
}
