#include "sandbox/diff/workdir.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/copy/select.h"

static pd_status scan_host(const pd_workdir *workdir, bool baseline, pd_sink out, pd_error *err)
{
    PD_AUTO(pd_fd) root = -1;
    PD_TRY(pd_folder_open(AT_FDCWD, workdir->path, &root, err));
    return pd_scan(root, &workdir->walk, baseline, out, err);
}

static pd_status scan_sandbox(const pd_workdir *workdir, bool baseline, pd_sink out, pd_error *err)
{
    const char *path = workdir->path;
    pd_status status = pd_sandbox_scan(workdir->sandbox, path, NULL, baseline, out, err);
    if (workdir->still && (status == PD_ERR_NOT_FOUND || status == PD_ERR_INVALID)) {
        mode_t mode = 0;
        pd_error unknown;
        if (pd_sandbox_probe(workdir->sandbox, path, &mode, &unknown) == PD_OK && !S_ISDIR(mode)) {
            return PD_OK;
        }
    }
    return status;
}

static bool find_written(const pd_workdir *workdir, pd_strings *folders)
{
    pd_sandbox *sandbox = workdir->sandbox;
    const pd_backend *backend = sandbox->instance->engine->backend;
    PD_AUTO(char) *path = pd_path_join(sandbox->workdir, workdir->path);
    return backend->find_written != NULL &&
           backend->find_written(sandbox->instance, path, pd_host_wait(sandbox->host), folders);
}

/* Returns false if anything is amiss, and leaves it to a whole scan to say what. */
static bool list_written(const pd_workdir *workdir, bool baseline, pd_listing *out)
{
    pd_error amiss;
    PD_AUTO(pd_strings) folders = {0};
    PD_AUTO(pd_buffer) records = {.max_bytes = PD_SCAN_MAX_BYTES};
    PD_AUTO(pd_listing) part = {0};
    return find_written(workdir, &folders) &&
           pd_sandbox_scan(workdir->sandbox, workdir->path, &folders, baseline,
                           pd_buffer_sink(&records), &amiss) == PD_OK &&
           pd_listing_parse((pd_span){records.data, records.length}, &part, &amiss) == PD_OK &&
           pd_listing_graft(&part, &folders, workdir->earlier, out);
}

pd_status pd_workdir_list(const pd_workdir *workdir, bool baseline, pd_listing *out, pd_error *err)
{
    if (workdir->earlier != NULL && list_written(workdir, baseline, out)) {
        return PD_OK;
    }
    PD_AUTO(pd_buffer) records = {.max_bytes = PD_SCAN_MAX_BYTES};
    pd_sink sink = pd_buffer_sink(&records);
    if ((workdir->sandbox != NULL ? scan_sandbox : scan_host)(workdir, baseline, sink, err) !=
            PD_OK ||
        pd_listing_parse((pd_span){records.data, records.length}, out, err) != PD_OK) {
        return pd_error_wrap(err, "list %s", workdir->path);
    }
    return PD_OK;
}

typedef struct reading {
    const pd_workdir *workdir;
    const pd_strings *paths;
    pd_objects *objects;
    pd_listing *listing;
} reading;

static pd_status store(void *context, const pd_entry *entry, pd_source content, pd_error *err)
{
    const reading *r = context;
    if (S_ISDIR(entry->mode)) {
        return PD_OK;
    }
    pd_file *file = pd_listing_find(r->listing, entry->path);
    if (file == NULL || file->has_id || entry->same_as != NULL ||
        !pd_strings_has_sorted(r->paths, entry->path)) {
        return pd_error_set(err, PD_ERR_IO, "%s came, but was not asked for", entry->path);
    }
    if (r->workdir->still && S_ISREG(entry->mode) && entry->size != file->stamp.size) {
        return pd_error_set(err, PD_ERR_IO, "%s changed after it was listed", entry->path);
    }
    PD_TRY(pd_meter_add(r->workdir->meter, entry->size, err));
    pd_span target = {entry->target, entry->target != NULL ? strlen(entry->target) : 0};
    bool is_link = S_ISLNK(entry->mode);
    file->stamp.mode = entry->mode;
    file->stamp.size = is_link ? target.length : entry->size;
    if (pd_objects_write_blob(r->objects, is_link ? pd_span_source(&target) : content,
                              file->stamp.size, &file->id, err) != PD_OK) {
        return pd_error_wrap(err, "%s", entry->path);
    }
    file->has_id = true;
    return PD_OK;
}

static pd_status fetch(reading *r, pd_error *err)
{
    const pd_workdir *workdir = r->workdir;
    pd_entry_sink sink = {store, r};
    if (workdir->sandbox != NULL) {
        return pd_sandbox_fetch(workdir->sandbox, workdir->path, r->paths, sink, err);
    }
    pd_walk_options options = workdir->walk;
    options.select = pd_select_paths(r->paths);
    options.split_hard_links = true;
    PD_AUTO(pd_fd) root = -1;
    PD_TRY(pd_folder_open(AT_FDCWD, workdir->path, &root, err));
    return pd_walk_feed(root, &options, sink, err);
}

pd_status pd_workdir_read(const pd_workdir *workdir, const pd_strings *paths, pd_objects *objects,
                          pd_listing *listing, pd_error *err)
{
    if (paths->count > 0 && fetch(&(reading){workdir, paths, objects, listing}, err) != PD_OK) {
        return pd_error_wrap(err, "read from %s", workdir->path);
    }
    for (size_t i = 0; i < paths->count; i++) {
        pd_file *file = pd_listing_find(listing, paths->items[i]);
        if (!file->has_id && workdir->still) {
            return pd_error_set(err, PD_ERR_IO, "%s was listed, but could not be read", file->path);
        }
        file->stamp.mode = file->has_id ? file->stamp.mode : 0;
    }
    return PD_OK;
}
