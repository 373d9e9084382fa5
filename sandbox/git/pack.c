#include "sandbox/git/pack.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "sandbox/git/draft.h"
#include "sandbox/git/pack_source.h"
#include "sandbox/git/store.h"

/* A file that ends in the SHA-1 of what it holds. Its size must be known before it is sent. */
typedef struct spool {
    int fd;
    const char *folder;
    pd_buffer pending;
    pd_sha1 *sha1;
    uint64_t size;
    uint32_t crc; /* of what was added since it was set to 0 */
} spool;

typedef struct packer {
    pd_database *database; /* one of these two has the objects */
    pd_objects *store;
    const char *folder; /* for its spools */
    const pd_oid_set *wanted;
    pd_pack_entry *entries; /* one for each of `wanted`; the offset is 0 until it is written */
    spool *file;
    pd_wait wait;
    uint32_t source_crc;
} packer;

static void spool_cleanup(spool *file)
{
    pd_fd_cleanup(&file->fd);
    pd_buffer_cleanup(&file->pending);
    pd_sha1_free(file->sha1);
}

static pd_status spool_open(spool *file, const char *folder, pd_error *err)
{
    file->folder = folder;
    PD_AUTO(char) *path = pd_format("%s/paddock-pack-XXXXXX", folder);
    file->sha1 = pd_sha1_new();
    file->fd = mkostemp(path, O_CLOEXEC);
    return file->fd >= 0 && unlink(path) == 0
               ? PD_OK
               : pd_error_os(err, errno, "make a file in %s", folder);
}

static pd_status spool_flush(spool *file, pd_error *err)
{
    if (pd_write_all(file->fd, file->pending.data, file->pending.length, err) != PD_OK) {
        return pd_error_wrap(err, "a temporary file in %s", file->folder);
    }
    pd_buffer_truncate(&file->pending, 0);
    return PD_OK;
}

static pd_status spool_add(void *context, const void *data, size_t length, pd_error *err)
{
    spool *file = context;
    pd_sha1_add(file->sha1, data, length);
    file->crc = pd_crc32(file->crc, (pd_span){data, length});
    file->size += length;
    PD_TRY(pd_buffer_add(&file->pending, data, length, err));
    return file->pending.length < PD_CHUNK_BYTES ? PD_OK : spool_flush(file, err);
}

static pd_status spool_number(spool *file, size_t bytes, uint64_t value, pd_error *err)
{
    char text[8];
    pd_number_put(text, bytes, value);
    return spool_add(file, text, bytes, err);
}

static pd_status spool_seal(spool *file, pd_oid *checksum, pd_error *err)
{
    *checksum = pd_sha1_finish(file->sha1);
    PD_TRY(spool_add(file, checksum->bytes, sizeof checksum->bytes, err));
    PD_TRY(spool_flush(file, err));
    return lseek(file->fd, 0, SEEK_SET) == 0 ? PD_OK : pd_error_os(err, errno, "seek");
}

static pd_status write_header(packer *p, git_object_t type, uint64_t size, pd_error *err)
{
    uint64_t byte = (uint64_t)type << 4 | (size & 15);
    for (uint64_t rest = size >> 4; rest > 0; rest >>= 7) {
        PD_TRY(spool_number(p->file, 1, byte | 0x80, err));
        byte = rest & 0x7f;
    }
    return spool_number(p->file, 1, byte, err);
}

static pd_status write_stored(packer *p, pd_oid id, pd_error *err)
{
    struct stat info;
    pd_drafted object;
    PD_AUTO(pd_fd) fd = -1;
    PD_TRY(pd_objects_open_file(p->store, id, &fd, &info, err));
    if (pd_drafted_open(fd, (uint64_t)info.st_size, &object, err) != PD_OK ||
        write_header(p, git_object_string2type(object.type), object.size, err) != PD_OK ||
        pd_drafted_copy(&object, (pd_sink){spool_add, p->file}, err) != PD_OK) {
        return pd_error_wrap(err, "git object %s", pd_oid_format(id).hex);
    }
    return PD_OK;
}

static pd_status write_whole(packer *p, pd_oid id, pd_error *err)
{
    if (p->store != NULL) {
        return write_stored(p, id, err);
    }
    PD_AUTO(git_odb_object) *object = NULL;
    PD_TRY(pd_database_read(p->database, id, GIT_OBJECT_ANY, &object, err));
    pd_span content = pd_object_content(object);
    PD_TRY(write_header(p, git_odb_object_type(object), content.length, err));
    return pd_deflate(content, (pd_sink){spool_add, p->file}, err);
}

static pd_status add_copied(void *context, const void *data, size_t length, pd_error *err)
{
    packer *p = context;
    p->source_crc = pd_crc32(p->source_crc, (pd_span){data, length});
    return spool_add(p->file, data, length, err);
}

static bool is_written(const packer *p, pd_oid id)
{
    size_t place = pd_oid_set_find(p->wanted, id);
    return place != SIZE_MAX && p->entries[place].offset != 0;
}

/* A delta is kept only if its base is in the new pack already. Offsets change, so it names that
 * base by id. */
static pd_status write_copy(packer *p, pd_pack_source *source, size_t number, pd_error *err)
{
    const pd_pack_entry *entry = &source->entries[number];
    pd_pack_header header;
    PD_TRY(pd_pack_source_header(source, number, &header, err));
    if (header.is_delta && !is_written(p, header.base)) {
        return write_whole(p, entry->id, err);
    }
    p->source_crc = pd_crc32(0, (pd_span){header.bytes, header.length});
    header.bytes[0] = (char)(header.bytes[0] | (header.is_delta ? PD_PACK_ID_DELTA << 4 : 0));
    PD_TRY(spool_add(p->file, header.bytes, header.size_length, err));
    PD_TRY(spool_add(p->file, header.base.bytes, header.is_delta ? sizeof header.base : 0, err));
    PD_TRY(pd_stream_copy_exactly(pd_fd_source(&source->fd), (pd_sink){add_copied, p},
                                  entry[1].offset - entry->offset - header.length, err));
    return p->source_crc == entry->crc
               ? PD_OK
               : pd_error_set(err, PD_ERR_INVALID, "git object %s is damaged",
                              pd_oid_format(entry->id).hex);
}

/* Writes the object if it is wanted and still missing: entry `number` of `source`, if not NULL. */
static pd_status write_object(packer *p, pd_oid id, pd_pack_source *source, size_t number,
                              pd_error *err)
{
    size_t place = pd_oid_set_find(p->wanted, id);
    if (place == SIZE_MAX || p->entries[place].offset != 0) {
        return PD_OK;
    }
    uint64_t offset = p->file->size;
    p->file->crc = 0;
    PD_TRY(pd_wait_check(p->wait, err));
    PD_TRY(source != NULL ? write_copy(p, source, number, err) : write_whole(p, id, err));
    p->entries[place] = (pd_pack_entry){offset, p->file->crc, id};
    return PD_OK;
}

static pd_status write_from_pack(packer *p, const char *path, pd_error *err)
{
    PD_AUTO(char) *stem = pd_strndup(path, strlen(path) - strlen(".pack"));
    PD_AUTO(pd_pack_source) source = PD_PACK_SOURCE;
    PD_TRY(pd_pack_source_open(stem, &source, err));
    for (size_t i = 0; i < source.count; i++) {
        PD_TRY(write_object(p, source.entries[i].id, &source, i, err));
    }
    return PD_OK;
}

static pd_status write_pack(packer *p, const pd_strings *files, pd_error *err)
{
    PD_TRY(spool_add(p->file, "PACK\0\0\0\2", 8, err));
    PD_TRY(spool_number(p->file, 4, p->wanted->count, err));
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i];
        if (pd_ends_with(path, ".pack") && write_from_pack(p, path, err) != PD_OK) {
            return pd_error_wrap(err, "%s", path);
        }
    }
    for (size_t i = 0; i < p->wanted->count; i++) {
        PD_TRY(write_object(p, p->wanted->items[i], NULL, 0, err));
    }
    return PD_OK;
}

static int by_id(const void *a, const void *b)
{
    return memcmp(&((const pd_pack_entry *)a)->id, &((const pd_pack_entry *)b)->id, sizeof(pd_oid));
}

static pd_status write_offsets(const pd_pack_entry *entries, size_t count, spool *file,
                               pd_error *err)
{
    uint64_t next_large = PD_PACK_LARGE_OFFSET;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = entries[i].offset;
        PD_TRY(spool_number(file, 4, offset < PD_PACK_LARGE_OFFSET ? offset : next_large++, err));
    }
    for (size_t i = 0; i < count; i++) {
        if (entries[i].offset >= PD_PACK_LARGE_OFFSET) {
            PD_TRY(spool_number(file, 8, entries[i].offset, err));
        }
    }
    return PD_OK;
}

static pd_status write_index(pd_pack_entry *entries, size_t count, spool *file, pd_error *err)
{
    qsort(entries, count, sizeof *entries, by_id);
    PD_TRY(spool_add(file, PD_PACK_INDEX_START, sizeof PD_PACK_INDEX_START - 1, err));
    for (size_t byte = 0, up_to = 0; byte < 256; byte++) {
        while (up_to < count && entries[up_to].id.bytes[0] == byte) {
            up_to++;
        }
        PD_TRY(spool_number(file, 4, up_to, err));
    }
    for (size_t i = 0; i < count; i++) {
        PD_TRY(spool_add(file, entries[i].id.bytes, sizeof(pd_oid), err));
    }
    for (size_t i = 0; i < count; i++) {
        PD_TRY(spool_number(file, 4, entries[i].crc, err));
    }
    return write_offsets(entries, count, file, err);
}

static pd_status send_spool(spool *file, pd_oid pack, const char *suffix, pd_dotgit *out,
                            pd_error *err)
{
    PD_AUTO(char) *name = pd_format("objects/pack/pack-%s.%s", pd_oid_format(pack).hex, suffix);
    return pd_dotgit_file(out, name, pd_fd_source(&file->fd), file->size, err);
}

static pd_status send_index(packer *p, pd_oid pack, pd_dotgit *out, pd_error *err)
{
    PD_AUTO(spool) index = {.fd = -1};
    pd_oid checksum;
    PD_TRY(spool_open(&index, p->folder, err));
    PD_TRY(write_index(p->entries, p->wanted->count, &index, err));
    PD_TRY(spool_add(&index, pack.bytes, sizeof pack.bytes, err));
    PD_TRY(spool_seal(&index, &checksum, err));
    return send_spool(&index, pack, "idx", out, err);
}

static pd_status send_pack(packer p, const pd_strings *files, pd_dotgit *out, pd_error *err)
{
    PD_AUTO(void) *entries = pd_alloc(p.wanted->count * sizeof(pd_pack_entry));
    PD_AUTO(spool) pack = {.fd = -1};
    p.entries = entries;
    p.file = &pack;
    p.wait = out->wait;
    pd_oid checksum;
    PD_TRY(spool_open(&pack, p.folder, err));
    PD_TRY(write_pack(&p, files, err));
    PD_TRY(spool_seal(&pack, &checksum, err));
    PD_TRY(send_spool(&pack, checksum, "pack", out, err));
    return send_index(&p, checksum, out, err);
}

pd_status pd_pack_send(pd_database *database, const pd_strings *files, const pd_oid_set *wanted,
                       pd_dotgit *out, pd_error *err)
{
    packer p = {.database = database, .folder = pd_temporary_folder(), .wanted = wanted};
    return send_pack(p, files, out, err);
}

pd_status pd_pack_send_stored(pd_objects *store, const pd_oid_set *wanted, pd_dotgit *out,
                              pd_error *err)
{
    packer p = {.store = store, .folder = pd_objects_folder(store), .wanted = wanted};
    return send_pack(p, &(pd_strings){0}, out, err);
}
