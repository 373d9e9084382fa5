#include "runner/grade/impose.h"

#include <string.h>

pd_status pd_put_as_new(pd_entry_sink sink, pd_entry entry, pd_source content, pd_error *err)
{
    clock_gettime(CLOCK_REALTIME, &entry.mtime);
    return pd_entry_put(sink, &entry, content, err);
}

pd_status pd_put_content(pd_entry_sink sink, const char *path, mode_t mode, pd_span content,
                         pd_error *err)
{
    PD_AUTO(char) *target = S_ISLNK(mode) ? pd_strndup(content.data, content.length) : NULL;
    pd_entry entry = {path, mode, S_ISREG(mode) ? content.length : 0, .target = target};
    return pd_put_as_new(sink, entry, pd_span_source(&content), err);
}

pd_status pd_impose(pd_sandbox *sandbox, const char *root, pd_entry_source tree, pd_error *err)
{
    return pd_sandbox_unpack(sandbox, root, tree, NULL, PD_REQUEST_DISPLACE, err);
}

typedef struct holding {
    pd_held_files *files;
    uint64_t bytes;
} holding;

static pd_status hold(void *context, const pd_entry *entry, pd_source content, pd_error *err)
{
    holding *h = context;
    pd_held_file *file = pd_held_files_find(h->files, entry->path);
    if (file == NULL || S_ISDIR(entry->mode)) {
        return PD_OK;
    }
    pd_span target = {entry->target, entry->target != NULL ? strlen(entry->target) : 0};
    uint32_t regular = (entry->mode & S_IXUSR) != 0 ? S_IFREG | 0755 : S_IFREG | 0644;
    file->mode = S_ISLNK(entry->mode) ? S_IFLNK : regular;
    pd_buffer_truncate(&file->content, 0);
    if (pd_stream_copy_exactly(S_ISLNK(entry->mode) ? pd_span_source(&target) : content,
                               pd_buffer_sink(&file->content),
                               S_ISLNK(entry->mode) ? target.length : entry->size, err) != PD_OK) {
        return pd_error_wrap(err, "%s", entry->path);
    }
    h->bytes += file->content.length;
    return pd_held_bytes_check(h->bytes, err);
}

pd_status pd_held_files_fetch(pd_held_files *files, const pd_strings *paths, pd_sandbox *sandbox,
                              pd_error *err)
{
    holding h = {files, pd_held_files_bytes(files)};
    return pd_sandbox_fetch(sandbox, "", paths, (pd_entry_sink){hold, &h}, err);
}

typedef struct patched {
    const pd_strings *paths;
    const pd_held_files *files;
} patched;

static pd_status feed_patched(void *context, pd_entry_sink sink, pd_error *err)
{
    const patched *p = context;
    for (size_t i = 0; i < p->paths->count; i++) {
        const pd_held_file *file = pd_held_files_find(p->files, p->paths->items[i]);
        pd_span content = {pd_buffer_text(&file->content), file->content.length};
        if (file->mode != 0) {
            PD_TRY(pd_put_content(sink, p->paths->items[i], file->mode, content, err));
        }
    }
    return PD_OK;
}

pd_status pd_impose_patch(const pd_patchfile *patch, pd_held_files *files, pd_sandbox *sandbox,
                          pd_error *err)
{
    files->wait = pd_host_wait(sandbox->host);
    PD_TRY(pd_patchfile_apply(patch, files, err));
    PD_AUTO(pd_strings) deleted = {0};
    for (size_t i = 0; i < patch->touched.count; i++) {
        if (pd_held_files_find(files, patch->touched.items[i])->mode == 0) {
            pd_strings_add(&deleted, patch->touched.items[i]);
        }
    }
    PD_TRY(pd_sandbox_remove(sandbox, "", &deleted, err));
    patched p = {&patch->touched, files};
    return pd_impose(sandbox, "", (pd_entry_source){feed_patched, &p}, err);
}
