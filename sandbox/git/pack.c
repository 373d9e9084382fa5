#include "sandbox/git/pack.h"

#include <string.h>

#include "base/fs.h"
#include "sandbox/git/draft.h"
#include "sandbox/git/pack_file.h"
#include "sandbox/git/store.h"

typedef struct packer {
    pd_database *database; /* one of these two has the objects */
    pd_objects *store;
    const char *folder; /* for its temporary files */
    const pd_oid_set *wanted;
    pd_pack_entry *entries; /* one for each of `wanted`; the offset is 0 until it is written */
    pd_pack_file *file;
    pd_wait wait;
    uint32_t source_crc;
} packer;

static pd_status write_stored(packer *p, pd_oid id, pd_error *err)
{
    struct stat info;
    pd_drafted object;
    PD_AUTO(pd_fd) fd = -1;
    PD_TRY(pd_objects_open_file(p->store, id, &fd, &info, err));
    if (pd_drafted_open(fd, (uint64_t)info.st_size, &object, err) != PD_OK ||
        pd_pack_file_begin_entry(p->file, git_object_string2type(object.type), object.size, err) !=
            PD_OK ||
        pd_drafted_copy(&object, (pd_sink){pd_pack_file_add, p->file}, err) != PD_OK) {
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
    PD_TRY(pd_pack_file_begin_entry(p->file, git_odb_object_type(object), content.length, err));
    return pd_deflate(content, (pd_sink){pd_pack_file_add, p->file}, err);
}

static pd_status add_copied(void *context, const void *data, size_t length, pd_error *err)
{
    packer *p = context;
    p->source_crc = pd_crc32(p->source_crc, (pd_span){data, length});
    return pd_pack_file_add(p->file, data, length, err);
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
    PD_TRY(pd_pack_file_add(p->file, header.bytes, header.size_length, err));
    PD_TRY(pd_pack_file_add(p->file, header.base.bytes, header.is_delta ? sizeof header.base : 0,
                            err));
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
    PD_TRY(pd_pack_file_begin_pack(p->file, p->wanted->count, err));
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

static pd_status send_file(pd_pack_file *file, pd_oid pack, const char *suffix, pd_dotgit *out,
                           pd_error *err)
{
    PD_AUTO(char) *name = pd_format("objects/pack/pack-%s.%s", pd_oid_format(pack).hex, suffix);
    return pd_dotgit_file(out, name, pd_fd_source(&file->fd), file->size, err);
}

static pd_status send_index(packer *p, pd_oid pack, pd_dotgit *out, pd_error *err)
{
    PD_AUTO(pd_pack_file) index = PD_PACK_FILE;
    PD_TRY(pd_pack_file_open(&index, p->folder, NULL, err));
    PD_TRY(pd_pack_file_index(&index, p->entries, p->wanted->count, pack, err));
    return send_file(&index, pack, "idx", out, err);
}

static pd_status send_pack(packer p, const pd_strings *files, pd_dotgit *out, pd_error *err)
{
    PD_AUTO(void) *entries = pd_alloc(p.wanted->count * sizeof(pd_pack_entry));
    PD_AUTO(pd_pack_file) pack = PD_PACK_FILE;
    p.entries = entries;
    p.file = &pack;
    p.wait = out->wait;
    pd_oid checksum;
    PD_TRY(pd_pack_file_open(&pack, p.folder, NULL, err));
    PD_TRY(write_pack(&p, files, err));
    PD_TRY(pd_pack_file_seal(&pack, &checksum, err));
    PD_TRY(send_file(&pack, checksum, "pack", out, err));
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
    PD_AUTO(pd_strings) files = {0};
    pd_objects_packs(store, &files);
    return send_pack(p, &files, out, err);
}
