#include "sandbox/diff/listing.h"

#include <string.h>

#include "base/fs.h"
#include "base/path.h"

#define SAVED_MAX_BYTES (2 * PD_SCAN_MAX_BYTES)

void pd_listing_cleanup(pd_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->files[i].path);
    }
    free(listing->files);
    pd_strings_cleanup(&listing->git_paths);
    *listing = (pd_listing){0};
}

void pd_listing_copy(const pd_listing *listing, pd_listing *out)
{
    for (size_t i = 0; i < listing->count; i++) {
        out->files = pd_grow(out->files, out->count, sizeof *out->files);
        out->files[out->count] = listing->files[i];
        out->files[out->count++].path = pd_strdup(listing->files[i].path);
    }
    pd_strings_add_all(&out->git_paths, pd_strings_argv(&listing->git_paths));
}

static pd_file *append(pd_listing *listing, const pd_record *record)
{
    listing->files = pd_grow(listing->files, listing->count, sizeof *listing->files);
    pd_file *file = &listing->files[listing->count++];
    *file = (pd_file){.path = pd_strdup(record->path),
                      .stamp = record->stamp,
                      .too_deep = record->too_deep,
                      .unstamped = record->unstamped};
    return file;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const pd_file *)a)->path, ((const pd_file *)b)->path);
}

static bool is_in_listed_folder(const pd_listing *listing, const char *path)
{
    PD_AUTO(char) *parent_path = pd_path_parent(path);
    const pd_file *parent = pd_listing_find(listing, parent_path);
    return parent_path[0] == '\0' ||
           (parent != NULL && S_ISDIR(parent->stamp.mode) && !parent->too_deep);
}

static bool are_siblings(const char *a, const char *b)
{
    ptrdiff_t length = pd_path_name(a) - a;
    return pd_path_name(b) - b == length && memcmp(a, b, (size_t)length) == 0;
}

/* Whether the paths make one tree: none twice, and each inside a folder that is listed. */
static bool is_tree(const pd_listing *listing)
{
    const char *last = "";
    for (size_t i = 0; i < listing->count; i++) {
        const char *path = listing->files[i].path;
        if (strcmp(last, path) == 0 ||
            (!are_siblings(last, path) && !is_in_listed_folder(listing, path))) {
            return false;
        }
        last = path;
    }
    return true;
}

pd_status pd_listing_parse(pd_span records, pd_listing *out, pd_error *err)
{
    pd_decoder in = {.rest = records};
    for (size_t seen = 0; in.rest.length > 0 && !in.malformed; seen++) {
        pd_record record = pd_record_decode(&in);
        in.malformed |= !pd_path_is_plain(record.path) || seen >= PD_TREE_MAX_ENTRIES ||
                        (record.stamp.mode & S_IFMT) == 0;
        if (strcmp(pd_path_name(record.path), ".git") == 0) {
            pd_strings_add(&out->git_paths, record.path);
        } else {
            append(out, &record);
        }
    }
    if (out->count > 1) {
        qsort(out->files, out->count, sizeof *out->files, compare_paths);
    }
    pd_strings_sort(&out->git_paths);
    if (in.malformed || !is_tree(out)) {
        return pd_error_set(err, PD_ERR_IO, "the list of files is malformed");
    }
    return PD_OK;
}

pd_status pd_listing_save(const pd_listing *listing, int at, const char *path, pd_error *err)
{
    PD_AUTO(pd_encoder) out = {.bytes.max_bytes = SAVED_MAX_BYTES};
    pd_put_number(&out, listing->count, 4);
    for (size_t i = 0; i < listing->count; i++) {
        const pd_file *file = &listing->files[i];
        pd_record_encode(&(pd_record){file->path, file->stamp, file->too_deep, false}, &out);
        pd_put_bytes(&out, file->id.bytes, sizeof file->id.bytes);
        pd_put_number(&out, file->has_id, 1);
        pd_put_number(&out, file->tracked, 1);
        pd_put_number(&out, file->is_module, 1);
    }
    if (out.overflowed) {
        return pd_error_set(err, PD_ERR_LIMIT, "the list of files is too long");
    }
    return pd_file_replace(at, path, (pd_span){out.bytes.data, out.bytes.length}, false, err);
}

pd_status pd_listing_load(int at, const char *path, pd_listing *out, pd_error *err)
{
    PD_AUTO(pd_buffer) bytes = {.max_bytes = SAVED_MAX_BYTES};
    PD_TRY(pd_file_read(at, path, &bytes, err));
    pd_decoder in = {.rest = {bytes.data, bytes.length}};
    for (uint64_t count = pd_get_number(&in, 4); count > 0 && !in.malformed; count--) {
        pd_record record = pd_record_decode(&in);
        pd_file *file = append(out, &record);
        pd_get_bytes(&in, file->id.bytes, sizeof file->id.bytes);
        file->has_id = pd_get_number(&in, 1) != 0;
        file->tracked = pd_get_number(&in, 1) != 0;
        file->is_module = pd_get_number(&in, 1) != 0;
    }
    return pd_decoder_done(&in) ? PD_OK : pd_error_set(err, PD_ERR_IO, "%s is damaged", path);
}

static pd_file *first_from(const pd_listing *listing, const char *path)
{
    size_t low = 0;
    for (size_t high = listing->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(listing->files[middle].path, path) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < listing->count ? &listing->files[low] : NULL;
}

pd_file *pd_listing_find(const pd_listing *listing, const char *path)
{
    pd_file *file = first_from(listing, path);
    return file != NULL && strcmp(file->path, path) == 0 ? file : NULL;
}

pd_file *pd_listing_first_beneath(const pd_listing *listing, const char *folder)
{
    PD_AUTO(char) *prefix = pd_format("%s/", folder);
    pd_file *file = first_from(listing, prefix);
    return file != NULL && pd_starts_with(file->path, prefix) ? file : NULL;
}

static pd_record record_of(const pd_file *file)
{
    return (pd_record){file->path, file->stamp, file->too_deep, file->unstamped};
}

/* Adds, in order, the files of `part` from *next that sort before `path`; with NULL, all of them.
 */
static void append_before(pd_listing *out, const pd_listing *part, size_t *next, const char *path)
{
    for (; *next < part->count && (path == NULL || strcmp(part->files[*next].path, path) < 0);
         ++*next) {
        pd_record record = record_of(&part->files[*next]);
        append(out, &record);
    }
}

static void append_with_prefix(pd_listing *out, const pd_listing *from, const char *prefix)
{
    for (const pd_file *file = first_from(from, prefix);
         file != NULL && file < from->files + from->count && pd_starts_with(file->path, prefix);
         file++) {
        pd_record record = record_of(file);
        append(out, &record);
    }
    const pd_strings *gits = &from->git_paths;
    for (size_t i = pd_strings_lower_bound(gits, prefix);
         i < gits->count && pd_starts_with(gits->items[i], prefix); i++) {
        pd_strings_add(&out->git_paths, gits->items[i]);
    }
}

static bool is_passed_over(const pd_file *file, const pd_strings *folders)
{
    return S_ISDIR(file->stamp.mode) && !file->too_deep &&
           !pd_strings_has_sorted(folders, file->path);
}

bool pd_listing_graft(const pd_listing *part, const pd_strings *folders, const pd_listing *earlier,
                      pd_listing *out)
{
    PD_AUTO(pd_strings) prefixes = {0};
    for (size_t i = 0; i < part->count; i++) {
        const pd_file *file = &part->files[i];
        if (is_passed_over(file, folders)) {
            const pd_file *was = pd_listing_find(earlier, file->path);
            if (was == NULL || !pd_stamp_equal(&was->stamp, &file->stamp)) {
                return false;
            }
            pd_strings_adopt(&prefixes, pd_format("%s/", file->path));
        }
    }
    pd_strings_sort(&prefixes);
    pd_strings_add_all(&out->git_paths, pd_strings_argv(&part->git_paths));
    size_t next = 0;
    for (size_t i = 0; i < prefixes.count; i++) {
        append_before(out, part, &next, prefixes.items[i]);
        append_with_prefix(out, earlier, prefixes.items[i]);
    }
    append_before(out, part, &next, NULL);
    pd_strings_sort(&out->git_paths);
    if (out->count + out->git_paths.count > PD_TREE_MAX_ENTRIES) {
        pd_listing_cleanup(out);
        return false;
    }
    return true;
}

static bool is_unchanged(const pd_file *now, const pd_file *then, pd_trust trust)
{
    if (trust == PD_TRUST_SHAPES) {
        return now->stamp.mode == then->stamp.mode && now->stamp.size == then->stamp.size;
    }
    return trust == PD_TRUST_STAMPS && !now->unstamped && !then->unstamped &&
           pd_stamp_equal(&now->stamp, &then->stamp);
}

void pd_listing_inherit(pd_listing *listing, const pd_listing *earlier, pd_trust trust)
{
    for (size_t i = 0, next = 0; i < listing->count; i++) {
        pd_file *now = &listing->files[i];
        int order = 1;
        while (next < earlier->count &&
               (order = strcmp(earlier->files[next].path, now->path)) < 0) {
            next++;
        }
        const pd_file *then = order == 0 ? &earlier->files[next++] : NULL;
        now->is_module = then != NULL && then->is_module;
        if (then != NULL && pd_file_is_leaf(then) && pd_file_is_leaf(now)) {
            now->tracked = then->tracked;
            now->has_id = then->has_id && is_unchanged(now, then, trust);
            now->id = then->id;
        }
    }
}

bool pd_file_is_leaf(const pd_file *file)
{
    return file != NULL && file->stamp.mode != 0 && (!S_ISDIR(file->stamp.mode) || file->too_deep);
}

bool pd_file_has_content(const pd_file *file)
{
    return !file->too_deep && (S_ISREG(file->stamp.mode) || S_ISLNK(file->stamp.mode));
}

bool pd_file_fits_git(const pd_file *file)
{
    return pd_file_has_content(file) && !pd_git_refuses_path(file->path, S_ISLNK(file->stamp.mode));
}

pd_tree_item pd_file_item(const pd_file *file)
{
    uint32_t regular = (file->stamp.mode & S_IXUSR) != 0 ? 0100755 : 0100644;
    return (pd_tree_item){file->path, S_ISLNK(file->stamp.mode) ? 0120000 : regular, file->id};
}
