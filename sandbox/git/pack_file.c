#include "sandbox/git/pack_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"

void pd_pack_file_cleanup(pd_pack_file *file)
{
    pd_fd_cleanup(&file->fd);
    pd_buffer_cleanup(&file->pending);
    pd_sha1_free(file->sha1);
}

pd_status pd_pack_file_open(pd_pack_file *file, const char *folder, const char *name, pd_error *err)
{
    file->folder = folder;
    file->sha1 = pd_sha1_new();
    if (name == NULL) {
        return pd_unnamed_file(folder, &file->fd, err);
    }
    PD_AUTO(char) *path = pd_path_join(folder, name);
    file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    return file->fd >= 0 ? PD_OK : pd_error_os(err, errno, "create %s", path);
}

static pd_status flush(pd_pack_file *file, pd_error *err)
{
    if (pd_write_all(file->fd, file->pending.data, file->pending.length, err) != PD_OK) {
        return pd_error_wrap(err, "a pack in %s", file->folder);
    }
    pd_buffer_truncate(&file->pending, 0);
    return PD_OK;
}

pd_status pd_pack_file_add(void *context, const void *data, size_t length, pd_error *err)
{
    pd_pack_file *file = context;
    pd_sha1_add(file->sha1, data, length);
    file->crc = pd_crc32(file->crc, (pd_span){data, length});
    file->size += length;
    PD_TRY(pd_buffer_add(&file->pending, data, length, err));
    return file->pending.length < PD_CHUNK_BYTES ? PD_OK : flush(file, err);
}

static pd_status add_number(pd_pack_file *file, size_t bytes, uint64_t value, pd_error *err)
{
    char text[8];
    pd_number_put(text, bytes, value);
    return pd_pack_file_add(file, text, bytes, err);
}

pd_status pd_pack_file_seal(pd_pack_file *file, pd_oid *checksum, pd_error *err)
{
    *checksum = pd_sha1_finish(file->sha1);
    PD_TRY(pd_pack_file_add(file, checksum->bytes, sizeof checksum->bytes, err));
    PD_TRY(flush(file, err));
    return lseek(file->fd, 0, SEEK_SET) == 0 ? PD_OK : pd_error_os(err, errno, "seek");
}

pd_status pd_pack_file_begin_entry(pd_pack_file *file, int git_type, uint64_t size, pd_error *err)
{
    uint64_t byte = (uint64_t)git_type << 4 | (size & 15);
    for (uint64_t rest = size >> 4; rest > 0; rest >>= 7) {
        PD_TRY(add_number(file, 1, byte | 0x80, err));
        byte = rest & 0x7f;
    }
    return add_number(file, 1, byte, err);
}

pd_status pd_pack_file_begin_pack(pd_pack_file *file, size_t count, pd_error *err)
{
    PD_TRY(pd_pack_file_add(file, PD_PACK_START, sizeof PD_PACK_START - 1, err));
    return add_number(file, 4, count, err);
}

static pd_status add_to_sum(void *sha1, const void *data, size_t length, pd_error *err)
{
    (void)err;
    pd_sha1_add(sha1, data, length);
    return PD_OK;
}

pd_status pd_pack_file_recount(pd_pack_file *file, size_t count, pd_error *err)
{
    char text[4];
    pd_number_put(text, sizeof text, count);
    PD_TRY(flush(file, err));
    if (pwrite(file->fd, text, sizeof text, sizeof PD_PACK_START - 1) != sizeof text ||
        lseek(file->fd, 0, SEEK_SET) != 0) {
        return pd_error_os(err, errno, "write a pack in %s", file->folder);
    }
    (void)pd_sha1_finish(file->sha1);
    return pd_stream_copy_exactly(pd_fd_source(&file->fd), (pd_sink){add_to_sum, file->sha1},
                                  file->size, err);
}

static int by_id(const void *a, const void *b)
{
    return memcmp(&((const pd_pack_entry *)a)->id, &((const pd_pack_entry *)b)->id, sizeof(pd_oid));
}

static pd_status write_offsets(const pd_pack_entry *entries, size_t count, pd_pack_file *file,
                               pd_error *err)
{
    uint64_t next_large = PD_PACK_LARGE_OFFSET;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = entries[i].offset;
        PD_TRY(add_number(file, 4, offset < PD_PACK_LARGE_OFFSET ? offset : next_large++, err));
    }
    for (size_t i = 0; i < count; i++) {
        if (entries[i].offset >= PD_PACK_LARGE_OFFSET) {
            PD_TRY(add_number(file, 8, entries[i].offset, err));
        }
    }
    return PD_OK;
}

pd_status pd_pack_file_index(pd_pack_file *file, pd_pack_entry *entries, size_t count, pd_oid pack,
                             pd_error *err)
{
    qsort(entries, count, sizeof *entries, by_id);
    PD_TRY(pd_pack_file_add(file, PD_PACK_INDEX_START, sizeof PD_PACK_INDEX_START - 1, err));
    for (size_t byte = 0, up_to = 0; byte < 256; byte++) {
        while (up_to < count && entries[up_to].id.bytes[0] == byte) {
            up_to++;
        }
        PD_TRY(add_number(file, 4, up_to, err));
    }
    for (size_t i = 0; i < count; i++) {
        PD_TRY(pd_pack_file_add(file, entries[i].id.bytes, sizeof(pd_oid), err));
    }
    for (size_t i = 0; i < count; i++) {
        PD_TRY(add_number(file, 4, entries[i].crc, err));
    }
    PD_TRY(write_offsets(entries, count, file, err));
    PD_TRY(pd_pack_file_add(file, pack.bytes, sizeof pack.bytes, err));
    pd_oid checksum;
    return pd_pack_file_seal(file, &checksum, err);
}
