#include "sandbox/diff/basis.h"

#include <string.h>

#include "base/path.h"

pd_basis *pd_basis_new(const char *const *ignore_patterns)
{
    pd_basis *basis = pd_alloc(sizeof *basis);
    basis->ignore.exclude = ignore_patterns;
    pthread_mutex_init(&basis->checkout_lock, NULL);
    return basis;
}

void pd_basis_free(pd_basis *basis)
{
    if (basis == NULL) {
        return;
    }
    pd_listing_cleanup(&basis->listing);
    pd_ignore_cleanup(&basis->rules);
    pd_checkout_cleanup(&basis->checkout);
    pthread_mutex_destroy(&basis->checkout_lock);
    free(basis);
}

pd_status pd_basis_ignores(pd_basis *basis, const pd_file *file, bool *ignored, pd_error *err)
{
    bool is_folder = S_ISDIR(file->stamp.mode);
    *ignored = false;
    if (basis->checkout != NULL) {
        if (pd_strings_has_sorted(pd_checkout_tracked(basis->checkout), file->path)) {
            return PD_OK;
        }
        pthread_mutex_lock(&basis->checkout_lock);
        pd_status status =
            pd_checkout_ignores(basis->checkout, file->path, is_folder, ignored, err);
        pthread_mutex_unlock(&basis->checkout_lock);
        PD_TRY(status);
    }
    *ignored = *ignored ||
               (basis->rules != NULL && pd_ignore_match(basis->rules, file->path, is_folder)) ||
               !pd_filter_keeps(&basis->ignore, file->path, is_folder) ||
               !pd_filter_keeps(&basis->scope, file->path, is_folder);
    return PD_OK;
}

/* Git does not follow a .gitignore that is a link. */
static bool is_ignore_file(const pd_file *file)
{
    return S_ISREG(file->stamp.mode) && !file->too_deep &&
           file->stamp.size <= PD_IGNORE_FILE_MAX_BYTES &&
           strcmp(pd_path_name(file->path), ".gitignore") == 0;
}

static bool is_tracked_content(const pd_file *file)
{
    return file->tracked && pd_file_has_content(file);
}

static pd_status read_unknown(pd_listing *listing, bool (*wanted)(const pd_file *),
                              const pd_workdir *workdir, pd_objects *objects, pd_error *err)
{
    PD_AUTO(pd_strings) paths = {0};
    for (size_t i = 0; i < listing->count; i++) {
        if (!listing->files[i].has_id && wanted(&listing->files[i])) {
            pd_strings_add(&paths, listing->files[i].path);
        }
    }
    return pd_workdir_read(workdir, &paths, objects, listing, err);
}

static pd_status load_rules(pd_basis *basis, pd_objects *objects, pd_error *err)
{
    basis->rules = pd_ignore_new();
    for (size_t i = 0; i < basis->listing.count; i++) {
        const pd_file *file = &basis->listing.files[i];
        if (file->is_module) {
            pd_ignore_add_boundary(basis->rules, file->path);
        }
        if (is_ignore_file(file)) {
            PD_AUTO(pd_blob) *blob = NULL;
            PD_TRY(pd_objects_read_blob(objects, file->id, &blob, err));
            PD_AUTO(char) *folder = pd_path_parent(file->path);
            pd_ignore_add(basis->rules, folder, pd_blob_content(blob));
            PD_TRY(pd_ignore_check(basis->rules, err));
        }
    }
    return PD_OK;
}

pd_status pd_basis_settle(pd_basis *basis, const pd_workdir *workdir, pd_objects *objects,
                          pd_error *err)
{
    PD_TRY(read_unknown(&basis->listing, is_ignore_file, workdir, objects, err));
    PD_TRY(load_rules(basis, objects, err));
    for (size_t i = 0; i < basis->listing.count; i++) {
        pd_file *file = &basis->listing.files[i];
        bool ignored = false;
        if (pd_file_is_leaf(file) && !file->tracked && !file->deferred) {
            PD_TRY(pd_basis_ignores(basis, file, &ignored, err));
            file->tracked = !ignored;
        }
    }
    return pd_basis_store(basis, workdir, objects, err);
}

pd_tree_item *pd_basis_items(const pd_basis *basis, size_t *count)
{
    pd_tree_item *items = pd_alloc(basis->listing.count * sizeof *items);
    *count = 0;
    for (size_t i = 0; i < basis->listing.count; i++) {
        const pd_file *file = &basis->listing.files[i];
        if (file->tracked && pd_file_fits_git(file)) {
            items[(*count)++] = pd_file_item(file);
        }
    }
    return items;
}

pd_status pd_basis_store(pd_basis *basis, const pd_workdir *workdir, pd_objects *objects,
                         pd_error *err)
{
    PD_TRY(read_unknown(&basis->listing, is_tracked_content, workdir, objects, err));
    size_t count = 0;
    PD_AUTO(void) *items = pd_basis_items(basis, &count);
    return pd_objects_write_tree(objects, items, count, &basis->tree, err);
}
