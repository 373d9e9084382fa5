#include "sandbox/git/pack_source.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "sandbox/git/codec.h"

#define INDEX_MAX_BYTES (2 * PD_GIB)
#define ID_BYTES sizeof(pd_oid)

static pd_status damaged(pd_error *err)
{
    (void)pd_error_set(err, PD_ERR_INVALID, "the pack is damaged");
    return pd_error_hint(err, "run `git fsck` in that repository");
}

static int by_offset(const void *a, const void *b)
{
    uint64_t left = ((const pd_pack_entry *)a)->offset;
    uint64_t right = ((const pd_pack_entry *)b)->offset;
    return (left > right) - (left < right);
}

/* The index has a table each of ids, checksums, offsets, and offsets too large for those. */
static pd_status read_entries(pd_span index, uint64_t end, pd_pack_source *pack, pd_error *err)
{
    size_t count = pd_number_get(index.data + PD_PACK_INDEX_IDS_AT - 4, 4);
    size_t crcs_at = PD_PACK_INDEX_IDS_AT + count * ID_BYTES;
    size_t offsets_at = crcs_at + count * 4;
    size_t large_at = offsets_at + count * 4;
    if (large_at > index.length) {
        return damaged(err);
    }
    pack->entries = pd_alloc((count + 1) * sizeof(pd_pack_entry));
    for (size_t i = 0; i < count; i++) {
        pd_pack_entry *entry = &pack->entries[i];
        memcpy(entry->id.bytes, index.data + PD_PACK_INDEX_IDS_AT + i * ID_BYTES, ID_BYTES);
        entry->crc = (uint32_t)pd_number_get(index.data + crcs_at + i * 4, 4);
        entry->offset = pd_number_get(index.data + offsets_at + i * 4, 4);
        if (entry->offset >= PD_PACK_LARGE_OFFSET) {
            size_t at = large_at + (entry->offset - PD_PACK_LARGE_OFFSET) * 8;
            entry->offset = at + 8 <= index.length ? pd_number_get(index.data + at, 8) : end;
        }
        if (entry->offset >= end) {
            return damaged(err);
        }
    }
    qsort(pack->entries, count, sizeof(pd_pack_entry), by_offset);
    pack->entries[count].offset = end;
    pack->count = count;
    return PD_OK;
}

pd_status pd_pack_source_open(const char *stem, pd_pack_source *out, pd_error *err)
{
    struct stat info;
    PD_AUTO(char) *pack_path = pd_format("%s.pack", stem);
    PD_AUTO(char) *index_path = pd_format("%s.idx", stem);
    PD_AUTO(pd_buffer) index = {.max_bytes = INDEX_MAX_BYTES};
    PD_TRY(pd_file_open(AT_FDCWD, pack_path, &out->fd, &info, err));
    PD_TRY(pd_file_read(AT_FDCWD, index_path, &index, err));
    if (index.length < PD_PACK_INDEX_IDS_AT || (uint64_t)info.st_size < ID_BYTES) {
        return damaged(err);
    }
    if (memcmp(index.data, PD_PACK_INDEX_START, sizeof PD_PACK_INDEX_START - 1) != 0) {
        return PD_OK;
    }
    return read_entries((pd_span){index.data, index.length}, (uint64_t)info.st_size - ID_BYTES, out,
                        err);
}

void pd_pack_source_cleanup(pd_pack_source *pack)
{
    pd_fd_cleanup(&pack->fd);
    free(pack->entries);
    *pack = PD_PACK_SOURCE;
}

static bool take_base(const pd_pack_source *pack, uint64_t offset, int type, pd_span *rest,
                      pd_oid *out)
{
    if (type == PD_PACK_ID_DELTA) {
        if (rest->length < ID_BYTES) {
            return false;
        }
        memcpy(out->bytes, rest->data, ID_BYTES);
        *rest = (pd_span){rest->data + ID_BYTES, rest->length - ID_BYTES};
        return true;
    }
    uint64_t distance = 0;
    if (!pd_varint_take(rest, &distance)) {
        return false;
    }
    const pd_pack_entry *base =
        bsearch(&(pd_pack_entry){.offset = offset - distance}, pack->entries, pack->count,
                sizeof(pd_pack_entry), by_offset);
    if (base != NULL) {
        *out = base->id;
    }
    return base != NULL;
}

pd_status pd_pack_source_header(const pd_pack_source *pack, size_t number, pd_pack_header *out,
                                pd_error *err)
{
    uint64_t offset = pack->entries[number].offset;
    size_t wanted = PD_MIN(sizeof out->bytes, pack->entries[number + 1].offset - offset);
    *out = (pd_pack_header){.size_length = 1};
    if (pread(pack->fd, out->bytes, wanted, (off_t)offset) != (ssize_t)wanted || wanted == 0) {
        return damaged(err);
    }
    while (out->size_length < wanted && (out->bytes[out->size_length - 1] & 0x80) != 0) {
        out->size_length++;
    }
    int type = (unsigned char)out->bytes[0] >> 4 & 7;
    pd_span rest = {out->bytes + out->size_length, wanted - out->size_length};
    out->is_delta = type >= PD_PACK_OFFSET_DELTA;
    if (out->is_delta && !take_base(pack, offset, type, &rest, &out->base)) {
        return damaged(err);
    }
    out->length = wanted - rest.length;
    return lseek(pack->fd, (off_t)(offset + out->length), SEEK_SET) >= 0
               ? PD_OK
               : pd_error_os(err, errno, "seek");
}
