/* Applying a patch's files, in order, to files in memory. */
#include <string.h>

#include "runner/grade/patchfile/parts.h"

void pd_held_files_cleanup(pd_held_files *files)
{
    for (size_t i = 0; i < files->paths.count; i++) {
        pd_buffer_cleanup(&files->items[i].content);
    }
    free(PD_TAKE(files->items));
    pd_strings_cleanup(&files->paths);
}

pd_held_file *pd_held_files_find(const pd_held_files *files, const char *path)
{
    size_t at = pd_strings_lower_bound(&files->paths, path);
    bool found = at < files->paths.count && strcmp(files->paths.items[at], path) == 0;
    return found ? &files->items[at] : NULL;
}

pd_status pd_held_bytes_check(uint64_t bytes, pd_error *err)
{
    return bytes <= PD_PATCHFILE_HELD_BYTES
               ? PD_OK
               : pd_error_set(err, PD_ERR_LIMIT, "the patch's files take more than %zuMiB in all",
                              PD_PATCHFILE_HELD_BYTES / PD_MIB);
}

uint64_t pd_held_files_bytes(const pd_held_files *files)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < files->paths.count; i++) {
        bytes += files->items[i].content.length;
    }
    return bytes;
}

static void add_with_parents(pd_strings *paths, const char *path)
{
    for (const char *end = path; end != NULL && *end != '\0';) {
        end = strchrnul(end + 1, '/');
        pd_strings_adopt(paths, pd_strndup(path, (size_t)(end - path)));
    }
}

void pd_patchfile_needs(const pd_patchfile *patch, pd_held_files *out)
{
    for (size_t i = 0; i < patch->count; i++) {
        add_with_parents(&out->paths, patch->items[i].old_path);
        add_with_parents(&out->paths, patch->items[i].new_path);
    }
    pd_strings_sort_unique(&out->paths);
    out->items = pd_alloc(out->paths.count * sizeof *out->items);
    for (size_t i = 0; i < out->paths.count; i++) {
        out->items[i].content.max_bytes = PD_PATCHFILE_MAX_BYTES;
    }
}

/* Within one commit, copies and renames start from the files as they were before it, in whatever
 * order they are listed: two files may swap their names. */
typedef struct history {
    pd_held_file before;
    bool changed;  /* by this commit, so that `before` is set */
    bool replaced; /* by another file */
} history;

typedef struct application {
    const pd_patchfile *patch;
    pd_held_files *files;
    history *histories; /* one for each of the files */
    bool anchored;
    uint64_t held_bytes; /* by the files and their histories */
    size_t line;         /* for a message */
} application;

static void end_commit(application *a)
{
    for (size_t i = 0; i < a->files->paths.count; i++) {
        a->held_bytes -= a->histories[i].before.content.length;
        pd_buffer_cleanup(&a->histories[i].before.content);
        a->histories[i] = (history){0};
    }
}

static void application_cleanup(application *a)
{
    end_commit(a);
    free(a->histories);
}

static history *history_of(const application *a, const pd_held_file *file)
{
    return &a->histories[file - a->files->items];
}

/* Takes over *content. */
static void set_file(application *a, pd_held_file *file, uint32_t mode, pd_buffer *content)
{
    history *past = history_of(a, file);
    a->held_bytes += content->length;
    if (past->changed) {
        a->held_bytes -= file->content.length;
        pd_buffer_cleanup(&file->content);
    } else {
        *past = (history){*file, true};
    }
    *file = (pd_held_file){mode, *content};
    *content = (pd_buffer){0};
}

static bool is_rename(const pd_file_patch *file)
{
    return file->old_path != NULL && file->new_path != NULL && !file->is_copy &&
           strcmp(file->old_path, file->new_path) != 0;
}

static bool is_renamed_later(const application *a, const pd_file_patch *file)
{
    const pd_file_patch *end = a->patch->items + a->patch->count;
    for (const pd_file_patch *later = file + 1; later < end && later->commit == file->commit;
         later++) {
        if (is_rename(later) && strcmp(later->old_path, file->new_path) == 0) {
            return true;
        }
    }
    return false;
}

static const pd_held_file *source_of(const application *a, const pd_file_patch *file)
{
    static const pd_held_file nothing = {0};
    if (file->old_path == NULL) {
        return &nothing;
    }
    const pd_held_file *now = pd_held_files_find(a->files, file->old_path);
    const history *past = history_of(a, now);
    bool from_before = file->is_copy || (is_rename(file) && past->replaced);
    return from_before && past->before.mode != 0 ? &past->before : now;
}

static pd_status check_source(const pd_file_patch *file, const pd_held_file *source, pd_error *err)
{
    if (file->old_path != NULL && source->mode == 0 && !file->may_be_new) {
        pd_error_set(err, PD_ERR_INVALID, "there is no such file");
        return pd_error_hint(err, "paths start at workdir, after one folder such as a/ or b/");
    }
    bool is_link = source->mode == PD_MODE_LINK;
    if (file->old_mode != 0 && is_link != (file->old_mode == PD_MODE_LINK)) {
        return pd_error_set(err, PD_ERR_INVALID, "it is a %s, where the patch expects a %s",
                            is_link ? "link" : "file", is_link ? "file" : "link");
    }
    return PD_OK;
}

static pd_status put_result(application *a, const pd_file_patch *file, uint32_t mode,
                            pd_buffer *content, pd_error *err)
{
    if (file->new_path == NULL) {
        return content->length == 0
                   ? PD_OK
                   : pd_error_set(err, PD_ERR_INVALID, "it has more lines than the patch deletes");
    }
    pd_held_file *target = pd_held_files_find(a->files, file->new_path);
    bool is_new = file->old_path == NULL || strcmp(file->old_path, file->new_path) != 0;
    if (is_new && target->mode != 0 && !is_renamed_later(a, file)) {
        return pd_error_set(err, PD_ERR_INVALID, "the patch makes %s, which exists already",
                            file->new_path);
    }
    set_file(a, target, mode, content);
    history_of(a, target)->replaced |= is_new;
    return PD_OK;
}

static pd_status apply_file(application *a, const pd_file_patch *file, pd_error *err)
{
    PD_TRY(pd_wait_check(a->files->wait, err));
    const pd_held_file *source = source_of(a, file);
    PD_TRY(check_source(file, source, err));
    pd_span old = {pd_buffer_text(&source->content), source->content.length};
    PD_AUTO(pd_buffer) content = {.max_bytes = PD_PATCHFILE_MAX_BYTES};
    PD_TRY(file->binary != PD_BINARY_NONE
               ? pd_patch_apply_binary(file, old, &content, err)
               : pd_patch_apply_hunks(file, a->anchored, old, a->files->wait, &content, &a->line,
                                      err));
    uint32_t kept_mode = source->mode != 0 ? source->mode : PD_MODE_FILE;
    PD_TRY(put_result(a, file, file->new_mode != 0 ? file->new_mode : kept_mode, &content, err));

    pd_held_file *left = file->new_path == NULL || is_rename(file)
                             ? pd_held_files_find(a->files, file->old_path)
                             : NULL;
    if (left == source) {
        set_file(a, left, 0, &(pd_buffer){0});
    }
    return pd_held_bytes_check(a->held_bytes, err);
}

/* A hunk with no context, away from the first line, comes from -U0. */
static bool was_made_with_context(const pd_patchfile *patch)
{
    for (size_t i = 0; i < patch->count; i++) {
        for (size_t j = 0; j < patch->items[i].hunk_count; j++) {
            const pd_hunk *hunk = &patch->items[i].hunks[j];
            if (!hunk->has_context && hunk->old_start > (hunk->old_count > 0 ? 1 : 0)) {
                return false;
            }
        }
    }
    return true;
}

static pd_status check_parents(const pd_held_files *files, const char *path, pd_error *err)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        PD_AUTO(char) *parent = pd_strndup(path, (size_t)(slash - path));
        if (pd_held_files_find(files, parent)->mode != 0) {
            return pd_error_set(err, PD_ERR_INVALID, "%s lies beneath %s, which is no folder", path,
                                parent);
        }
    }
    return PD_OK;
}

pd_status pd_patchfile_apply(const pd_patchfile *patch, pd_held_files *files, pd_error *err)
{
    PD_AUTO(application) a = {patch, files, pd_alloc(files->paths.count * sizeof(history)),
                              was_made_with_context(patch), pd_held_files_bytes(files)};
    for (size_t i = 0; i < patch->count; i++) {
        const pd_file_patch *file = &patch->items[i];
        if (i > 0 && file->commit != patch->items[i - 1].commit) {
            end_commit(&a);
        }
        a.line = file->line;
        if (apply_file(&a, file, err) != PD_OK) {
            return pd_error_wrap(err, "%s:%zu: %s", patch->name, a.line,
                                 file->old_path != NULL ? file->old_path : file->new_path);
        }
    }
    for (size_t i = 0; i < patch->touched.count; i++) {
        const char *path = patch->touched.items[i];
        if (pd_held_files_find(files, path)->mode != 0 &&
            check_parents(files, path, err) != PD_OK) {
            return pd_error_wrap(err, "%s", patch->name);
        }
    }
    return PD_OK;
}
