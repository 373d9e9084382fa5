/* A store is a folder of loose objects, and perhaps a pack. libgit2 reads them. We write them,
 * since its writer hashes slowly, compresses what is there already, and does not say that the disk
 * is full. */
#include "sandbox/git/objects.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/fs.h"
#include "sandbox/git/draft.h"
#include "sandbox/git/hoard.h"
#include "sandbox/git/store.h"

/* A blob up to this size is hashed before anything is compressed or written. */
#define HELD_BYTES (4 * PD_MIB)

struct pd_objects {
    pd_strings folders; /* the first takes the writes */
    int *fds;
    int *indexes; /* of the pack that each had when it was opened, or -1 */
    pd_sha1 *sha1;
    pd_squeezer *squeezer;
    pd_hoard *hoard; /* while a pack is being written */
    pd_strings packs;
    pd_database *database;               /* opened at the first read */
    pd_oid relied_on[PD_SYNC_MAX_PATHS]; /* in the first folder; there may be more than fit */
    size_t relied_on_count;
};

struct pd_blob {
    git_odb_object *object;
};

/* A blob that is too large to hold. */
typedef struct blob_stream {
    pd_draft draft;
    pd_sha1 *sha1;
} blob_stream;

static pd_status add_folder(pd_objects *objects, const char *folder, pd_error *err)
{
    size_t count = objects->folders.count;
    objects->fds = pd_grow(objects->fds, count, sizeof *objects->fds);
    PD_TRY(pd_folder_open(AT_FDCWD, folder, &objects->fds[count], err));
    objects->indexes = pd_grow(objects->indexes, count, sizeof *objects->indexes);
    (void)pd_hoard_open_index(objects->fds[count], &objects->indexes[count]);
    char *absolute = realpath(folder, NULL);
    pd_strings_adopt(&objects->folders, absolute != NULL ? absolute : pd_strdup(folder));
    return PD_OK;
}

pd_status pd_objects_open(const char *folder, const char *const *others, pd_objects **out,
                          pd_error *err)
{
    PD_AUTO(pd_objects) *objects = pd_alloc(sizeof *objects);
    objects->sha1 = pd_sha1_new();
    objects->squeezer = pd_squeezer_new();
    PD_TRY(pd_folder_make(AT_FDCWD, folder, 0777, err));
    PD_TRY(add_folder(objects, folder, err));
    for (; others != NULL && *others != NULL; others++) {
        PD_TRY(add_folder(objects, *others, err));
    }
    *out = PD_TAKE(objects);
    return PD_OK;
}

void pd_objects_free(pd_objects *objects)
{
    if (objects == NULL) {
        return;
    }
    for (size_t i = 0; i < objects->folders.count; i++) {
        pd_fd_cleanup(&objects->fds[i]);
        pd_fd_cleanup(&objects->indexes[i]);
    }
    pd_strings_cleanup(&objects->folders);
    pd_database_free(objects->database);
    pd_sha1_free(objects->sha1);
    pd_squeezer_free(objects->squeezer);
    pd_hoard_free(objects->hoard);
    pd_strings_cleanup(&objects->packs);
    free(objects->fds);
    free(objects->indexes);
    free(objects);
}

bool pd_objects_look_whole(int at, const char *folder)
{
    pd_error absent;
    PD_AUTO(pd_fd) store = -1;
    PD_AUTO(pd_fd) index = -1;
    return pd_folder_open(at, folder, &store, &absent) == PD_OK &&
           pd_hoard_open_index(store, &index);
}

pd_loose_name pd_loose_name_of(pd_oid id)
{
    pd_oid_text text = pd_oid_format(id);
    pd_loose_name name = {{text.hex[0], text.hex[1], '/'}};
    memcpy(name.path + 3, text.hex + 2, sizeof text.hex - 2);
    return name;
}

/* The folder that has the object, or -1. An empty file, which a power cut can leave, is none. */
static int holder(const pd_objects *objects, pd_oid id)
{
    pd_loose_name name = pd_loose_name_of(id);
    for (size_t i = objects->folders.count; i-- > 0;) {
        struct stat info;
        if (fstatat(objects->fds[i], name.path, &info, 0) == 0 && info.st_size > 0) {
            return objects->fds[i];
        }
    }
    return -1;
}

static void rely_on(pd_objects *objects, pd_oid id)
{
    objects->relied_on[objects->relied_on_count++ % PD_SYNC_MAX_PATHS] = id;
}

/* Whether it need not be written. A pack has only blobs. */
static bool is_stored(pd_objects *objects, pd_oid id, bool is_blob)
{
    for (size_t i = 0; is_blob && i < objects->folders.count; i++) {
        if (pd_hoard_index_has(objects->indexes[i], id)) {
            return true;
        }
    }
    int folder = holder(objects, id);
    if (folder < 0 || folder == objects->fds[0]) {
        rely_on(objects, id);
    }
    return folder >= 0;
}

void pd_objects_sync(pd_objects *objects, pd_sync *batch)
{
    const char *folder = objects->folders.items[0];
    batch->is_large |= objects->relied_on_count > PD_SYNC_MAX_PATHS;
    for (size_t i = 0; i < PD_MIN(objects->relied_on_count, PD_SYNC_MAX_PATHS); i++) {
        pd_sync_add(batch, folder, pd_loose_name_of(objects->relied_on[i]).path);
    }
    objects->relied_on_count = 0;
}

static pd_status not_stored(const pd_objects *objects, pd_error *err)
{
    return pd_error_wrap(err, "store in %s", objects->folders.items[0]);
}

pd_status pd_objects_write(pd_objects *objects, const char *type, pd_span content, pd_oid *out,
                           pd_error *err)
{
    pd_object_header header = pd_object_id_begin(objects->sha1, type, content.length);
    pd_sha1_add(objects->sha1, content.data, content.length);
    *out = pd_sha1_finish(objects->sha1);
    bool is_blob = strcmp(type, "blob") == 0;
    if (is_blob && objects->hoard != NULL) {
        return pd_hoard_add(objects->hoard, *out, content, objects->squeezer, err);
    }
    if (is_stored(objects, *out, is_blob)) {
        return PD_OK;
    }
    PD_AUTO(pd_draft) draft = PD_DRAFT;
    if (pd_draft_whole(&draft, objects->fds[0], header, content, objects->squeezer, err) != PD_OK ||
        pd_draft_commit(&draft, *out, err) != PD_OK) {
        return not_stored(objects, err);
    }
    return PD_OK;
}

static void blob_stream_cleanup(blob_stream *stream)
{
    pd_draft_cleanup(&stream->draft);
    pd_sha1_free(stream->sha1);
}

static pd_status add_to_blob(void *context, const void *data, size_t length, pd_error *err)
{
    blob_stream *stream = context;
    pd_sha1_add(stream->sha1, data, length);
    return pd_draft_add(&stream->draft, data, length, err);
}

static pd_status stream_blob(pd_objects *objects, pd_span start, pd_source rest, uint64_t size,
                             pd_oid *out, pd_error *err)
{
    PD_AUTO(blob_stream) stream = {PD_DRAFT, pd_sha1_new()};
    pd_object_header header = pd_object_id_begin(stream.sha1, "blob", size);
    PD_TRY(pd_draft_begin(&stream.draft, objects->fds[0], header, start, err));
    PD_TRY(add_to_blob(&stream, start.data, start.length, err));
    PD_TRY(pd_stream_copy_exactly(rest, (pd_sink){add_to_blob, &stream}, size - start.length, err));
    *out = pd_sha1_finish(stream.sha1);
    return is_stored(objects, *out, true) ? PD_OK : pd_draft_commit(&stream.draft, *out, err);
}

pd_status pd_objects_write_blob(pd_objects *objects, pd_source content, uint64_t size, pd_oid *out,
                                pd_error *err)
{
    size_t wanted = size <= HELD_BYTES ? (size_t)size : PD_CHUNK_BYTES;
    PD_AUTO(char) *bytes = pd_realloc(NULL, wanted);
    pd_span start = {bytes, 0};
    PD_TRY(pd_source_fill(content, bytes, wanted, &start.length, err));
    if (start.length < wanted) {
        return pd_error_set(err, PD_ERR_IO, "it ended after %zu of %" PRIu64 " bytes", start.length,
                            size);
    }
    if (size <= HELD_BYTES) {
        return pd_objects_write(objects, "blob", start, out, err);
    }
    return stream_blob(objects, start, content, size, out, err) == PD_OK ? PD_OK
                                                                         : not_stored(objects, err);
}

pd_status pd_objects_open_file(pd_objects *objects, pd_oid id, int *out, struct stat *info,
                               pd_error *err)
{
    int folder = holder(objects, id);
    if (folder < 0) {
        return pd_error_os(err, ENOENT, "git object %s in %s", pd_oid_format(id).hex,
                           objects->folders.items[0]);
    }
    return pd_file_open(folder, pd_loose_name_of(id).path, out, info, err);
}

void pd_objects_begin_pack(pd_objects *objects)
{
    objects->hoard = pd_hoard_new(pd_objects_folder(objects));
}

pd_status pd_objects_end_pack(pd_objects *objects, pd_error *err)
{
    pd_status status =
        objects->hoard != NULL ? pd_hoard_finish(objects->hoard, &objects->packs, err) : PD_OK;
    pd_hoard_free(PD_TAKE(objects->hoard));
    return status;
}

void pd_objects_packs(const pd_objects *objects, pd_strings *out)
{
    pd_strings_add_all(out, pd_strings_argv(&objects->packs));
}

const char *pd_objects_folder(const pd_objects *objects)
{
    return objects->folders.items[0];
}

pd_status pd_objects_database(pd_objects *objects, pd_database **out, pd_error *err)
{
    if (objects->database == NULL) {
        PD_TRY(pd_database_open(&objects->folders, &objects->database, err));
    }
    *out = objects->database;
    return PD_OK;
}

pd_status pd_objects_read_blob(pd_objects *objects, pd_oid id, pd_blob **out, pd_error *err)
{
    pd_database *database = NULL;
    git_odb_object *object = NULL;
    PD_TRY(pd_objects_database(objects, &database, err));
    PD_TRY(pd_database_read(database, id, GIT_OBJECT_BLOB, &object, err));
    *out = pd_alloc(sizeof **out);
    (*out)->object = object;
    return PD_OK;
}

pd_span pd_blob_content(const pd_blob *blob)
{
    return pd_object_content(blob->object);
}

void pd_blob_free(pd_blob *blob)
{
    if (blob != NULL) {
        git_odb_object_free(blob->object);
        free(blob);
    }
}
