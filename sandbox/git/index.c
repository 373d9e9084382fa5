#include "sandbox/git/index.h"

#include <limits.h>
#include <string.h>

#include "base/path.h"
#include "base/strings.h"
#include "sandbox/copy/entry.h"
#include "sandbox/git/codec.h"

enum {
    HEADER_BYTES = 12,
    MODE_AT = 24,
    ID_AT = 40,
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
    FLAGS_KEPT = 0xb000,
    FLAG_HAS_MORE = 0x4000,
    LENGTH_MASK = 0x0fff,
};

typedef struct reader {
    pd_span rest;
    uint64_t version;
    size_t id_bytes;
    char path[PATH_MAX]; /* of the last entry, which version 4 builds on */
} reader;

void pd_index_cleanup(pd_index *index)
{
    for (size_t i = 0; i < index->count; i++) {
        free(index->items[i].path);
    }
    free(index->items);
    *index = (pd_index){0};
}

pd_status pd_index_add(pd_index *index, const char *path, uint32_t mode, pd_oid id, pd_error *err)
{
    index->path_bytes += strlen(path);
    if (index->count >= PD_TREE_MAX_ENTRIES || index->path_bytes > PD_INDEX_MAX_PATH_BYTES) {
        return pd_error_set(err, PD_ERR_LIMIT, "more than %zu files, or %zu bytes of their paths",
                            PD_TREE_MAX_ENTRIES, PD_INDEX_MAX_PATH_BYTES);
    }
    index->items = pd_grow(index->items, index->count, sizeof(pd_index_entry));
    index->items[index->count++] = (pd_index_entry){pd_strdup(path), mode, id};
    return PD_OK;
}

static int has_path(const void *path, const void *entry)
{
    return strcmp(path, ((const pd_index_entry *)entry)->path);
}

const pd_index_entry *pd_index_find(const pd_index *index, const char *path)
{
    return index->count == 0
               ? NULL
               : bsearch(path, index->items, index->count, sizeof(pd_index_entry), has_path);
}

static pd_status damaged(pd_error *err)
{
    (void)pd_error_set(err, PD_ERR_INVALID, "the index is damaged");
    return pd_error_hint(err, "delete it and run `git reset`");
}

/* The next `length` bytes, or NULL. */
static const char *take(reader *r, size_t length)
{
    if (length > r->rest.length) {
        return NULL;
    }
    r->rest = (pd_span){r->rest.data + length, r->rest.length - length};
    return r->rest.data - length;
}

static bool take_path(reader *r, const char *entry_start)
{
    size_t kept = r->version == 4 ? strlen(r->path) : 0;
    uint64_t dropped = 0;
    if (r->version == 4 && (!pd_varint_take(&r->rest, &dropped) || dropped > kept)) {
        return false;
    }
    kept -= dropped;
    size_t length = strnlen(r->rest.data, r->rest.length);
    size_t padding = r->version == 4 ? 1 : 8 - ((size_t)(r->rest.data - entry_start) + length) % 8;
    const char *name = take(r, length + padding);
    if (name == NULL || kept + length >= sizeof r->path) {
        return false;
    }
    memcpy(r->path + kept, name, length + 1);
    return true;
}

static pd_status take_entry(reader *r, pd_index *into, pd_error *err)
{
    const char *start = take(r, ID_AT + r->id_bytes + 2);
    uint64_t flags = start != NULL ? pd_number_get(start + ID_AT + r->id_bytes, 2) : 0;
    const char *more = (flags & FLAG_HAS_MORE) != 0 ? take(r, 2) : "\0";
    if (start == NULL || more == NULL || !take_path(r, start)) {
        return damaged(err);
    }
    pd_oid id;
    memcpy(id.bytes, start + ID_AT, sizeof id.bytes);
    PD_TRY(pd_index_add(into, r->path, (uint32_t)pd_number_get(start + MODE_AT, 4), id, err));
    into->items[into->count - 1].flags = (uint16_t)(flags & FLAGS_KEPT);
    into->items[into->count - 1].more_flags = (uint16_t)pd_number_get(more, 2);
    return PD_OK;
}

/* An extension whose name starts with a capital is optional. The others change what entries mean.
 */
static pd_status refuse_extension(const char *name, pd_error *err)
{
    if (memcmp(name, "link", 4) == 0) {
        (void)pd_error_set(err, PD_ERR_UNSUPPORTED, "a split index cannot be read");
        return pd_error_hint(err, "run `git update-index --no-split-index` in that repository");
    }
    return (name[0] >= 'A' && name[0] <= 'Z') || memcmp(name, "sdir", 4) == 0
               ? PD_OK
               : pd_error_set(err, PD_ERR_UNSUPPORTED, "the index has an unknown extension");
}

static pd_status check_extensions(reader *r, pd_error *err)
{
    while (r->rest.length > 0) {
        const char *header = take(r, 8);
        if (header == NULL || take(r, pd_number_get(header + 4, 4)) == NULL) {
            return damaged(err);
        }
        PD_TRY(refuse_extension(header, err));
    }
    return PD_OK;
}

/* Also takes the slash off the end of each folder. */
static pd_status check_paths(pd_index *index, pd_error *err)
{
    for (size_t i = 0; i < index->count; i++) {
        char *path = index->items[i].path;
        bool last = i + 1 == index->count;
        const char *next = last ? "" : index->items[i + 1].path;
        if (!last && strcmp(path, next) > 0) {
            return damaged(err);
        }
        if (S_ISDIR(index->items[i].mode)) {
            if (!pd_ends_with(path, "/") || pd_starts_with(next, path)) {
                return damaged(err);
            }
            path[strlen(path) - 1] = '\0';
            index->has_folders = true;
        }
        if (!pd_path_is_plain(path)) {
            return damaged(err);
        }
    }
    return PD_OK;
}

static pd_oid checksum_of(const char *data, size_t length)
{
    PD_AUTO(pd_sha1) *sha1 = pd_sha1_new();
    pd_sha1_add(sha1, data, length);
    return pd_sha1_finish(sha1);
}

/* Under index.skipHash the checksum is all zeros. */
static bool checksum_holds(pd_span bytes)
{
    pd_oid stated;
    memcpy(stated.bytes, bytes.data + bytes.length - SHA1_BYTES, SHA1_BYTES);
    return pd_oid_equal(stated, (pd_oid){0}) ||
           pd_oid_equal(stated, checksum_of(bytes.data, bytes.length - SHA1_BYTES));
}

pd_status pd_index_parse(pd_span bytes, bool sha256, pd_index *into, pd_error *err)
{
    reader r = {.id_bytes = sha256 ? SHA256_BYTES : SHA1_BYTES};
    if (bytes.length < HEADER_BYTES + r.id_bytes || memcmp(bytes.data, "DIRC", 4) != 0 ||
        (!sha256 && !checksum_holds(bytes))) {
        return damaged(err);
    }
    r.rest = (pd_span){bytes.data + HEADER_BYTES, bytes.length - HEADER_BYTES - r.id_bytes};
    r.version = pd_number_get(bytes.data + 4, 4);
    if (r.version < 2 || r.version > 4) {
        (void)pd_error_set(err, PD_ERR_UNSUPPORTED, "the index has an unknown version");
        return pd_error_hint(err, "run `git update-index --index-version 4` in that repository");
    }
    for (uint64_t left = pd_number_get(bytes.data + 8, 4); left > 0; left--) {
        PD_TRY(take_entry(&r, into, err));
    }
    PD_TRY(check_extensions(&r, err));
    return check_paths(into, err);
}

static pd_status print_entry(const pd_index_entry *entry, pd_buffer *out, pd_error *err)
{
    static const char padding[8] = {0};
    char fixed[ID_AT + SHA1_BYTES + 4] = {0};
    size_t length = strlen(entry->path);
    bool more = entry->more_flags != 0;
    size_t fixed_bytes = sizeof fixed - (more ? 0 : 2);
    pd_number_put(fixed + MODE_AT, 4, entry->mode);
    memcpy(fixed + ID_AT, entry->id.bytes, SHA1_BYTES);
    pd_number_put(fixed + ID_AT + SHA1_BYTES, 2,
                  entry->flags | (more ? FLAG_HAS_MORE : 0U) | PD_MIN(length, LENGTH_MASK));
    pd_number_put(fixed + ID_AT + SHA1_BYTES + 2, 2, entry->more_flags);
    PD_TRY(pd_buffer_add(out, fixed, fixed_bytes, err));
    PD_TRY(pd_buffer_add(out, entry->path, length, err));
    return pd_buffer_add(out, padding, 8 - (fixed_bytes + length) % 8, err);
}

pd_status pd_index_print(const pd_index *index, pd_buffer *out, pd_error *err)
{
    bool more = false;
    for (size_t i = 0; i < index->count; i++) {
        more = more || index->items[i].more_flags != 0;
    }
    char header[HEADER_BYTES] = "DIRC";
    pd_number_put(header + 4, 4, more ? 3 : 2);
    pd_number_put(header + 8, 4, index->count);
    PD_TRY(pd_buffer_add(out, header, sizeof header, err));
    for (size_t i = 0; i < index->count; i++) {
        PD_TRY(print_entry(&index->items[i], out, err));
    }
    pd_oid checksum = checksum_of(out->data, out->length);
    return pd_buffer_add(out, checksum.bytes, sizeof checksum.bytes, err);
}
