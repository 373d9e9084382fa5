/* Finding the files and hunks of a patch, among whatever else its text holds. */
#include <string.h>

#include "base/path.h"
#include "runner/grade/patchfile/parts.h"

/* Two of the longest paths, with every byte escaped. Telling them apart takes quadratic time. */
#define NAMES_MAX_BYTES (33 * PD_KIB)

void pd_patchfile_free(pd_patchfile *patch)
{
    if (patch == NULL) {
        return;
    }
    for (size_t i = 0; i < patch->count; i++) {
        free(patch->items[i].old_path);
        free(patch->items[i].new_path);
        free(patch->items[i].hunks);
        pd_buffer_cleanup(&patch->items[i].data);
    }
    free(patch->items);
    free(patch->name);
    pd_buffer_cleanup(&patch->text);
    pd_strings_cleanup(&patch->touched);
    pd_strings_cleanup(&patch->sources);
    free(patch);
}

bool pd_patch_cursor_take(pd_patch_cursor *at, const char *prefix, pd_span *out)
{
    pd_span rest = at->rest;
    pd_span line;
    if (!pd_span_split(&rest, '\n', &line) || !pd_span_skip(&line, prefix)) {
        return false;
    }
    at->rest = rest;
    at->line++;
    *out = line;
    return true;
}

bool pd_patch_number_take(pd_span *from, unsigned base, uint64_t *out)
{
    enum {
        MAX_DIGITS = 15
    };
    size_t digits = 0;
    for (*out = 0; from->length > 0 && (unsigned)(from->data[0] - '0') < base; digits++) {
        *out = *out * base + (unsigned)(*from->data++ - '0');
        from->length--;
    }
    return digits > 0 && digits <= MAX_DIGITS;
}

static bool take_range(pd_span *from, uint64_t *start, uint64_t *count)
{
    *count = 1;
    return pd_patch_number_take(from, 10, start) &&
           (!pd_span_skip(from, ",") || pd_patch_number_take(from, 10, count));
}

/* A line of context that is empty may have lost its space to an editor. */
static pd_status read_hunk_body(pd_patch_cursor *at, pd_hunk *hunk, pd_error *err)
{
    uint64_t old_left = hunk->old_count;
    uint64_t new_left = hunk->new_count;
    hunk->body.data = at->rest.data;
    for (pd_span line; old_left > 0 || new_left > 0;) {
        if (!pd_patch_cursor_take(at, "", &line)) {
            return pd_error_set(err, PD_ERR_INVALID, "the patch ends before its last line");
        }
        int mark = line.length > 0 ? line.data[0] : ' ';
        bool in_old = mark == ' ' || mark == '-';
        bool in_new = mark == ' ' || mark == '+';
        if ((!in_old && !in_new) || (in_old && old_left == 0) || (in_new && new_left == 0)) {
            return pd_error_set(err, PD_ERR_INVALID, "its lines are not those that its @@ counts");
        }
        old_left -= in_old;
        new_left -= in_new;
        hunk->ends_in_context = mark == ' ';
        hunk->has_context |= mark == ' ';
        (void)pd_patch_cursor_take(at, "\\ ", &line);
    }
    hunk->body.length = (size_t)(at->rest.data - hunk->body.data);

    /* Git passes over such a line, and so loses the end of a hunk that was edited by hand. */
    pd_span next = at->rest;
    if (pd_span_skip(&next, "+")) {
        return pd_error_set(err, PD_ERR_INVALID, "it has more lines than its @@ counts");
    }
    return PD_OK;
}

static pd_status read_hunks(pd_patch_cursor *at, pd_file_patch *file, pd_error *err)
{
    for (pd_span ranges; pd_patch_cursor_take(at, "@@ -", &ranges);) {
        file->hunks = pd_grow(file->hunks, file->hunk_count, sizeof *file->hunks);
        pd_hunk *hunk = &file->hunks[file->hunk_count++];
        hunk->line = at->line;
        bool readable = take_range(&ranges, &hunk->old_start, &hunk->old_count) &&
                        pd_span_skip(&ranges, " +") &&
                        take_range(&ranges, &hunk->new_start, &hunk->new_count) &&
                        pd_span_skip(&ranges, " @@");
        if ((readable ? read_hunk_body(at, hunk, err)
                      : pd_error_set(err, PD_ERR_INVALID, "its @@ line is malformed")) != PD_OK) {
            return pd_error_wrap(err, "hunk %zu of %s", file->hunk_count,
                                 file->new_path != NULL ? file->new_path : file->old_path);
        }
    }
    return PD_OK;
}

static pd_status check_paths(const pd_file_patch *file, pd_error *err)
{
    const char *paths[] = {file->old_path, file->new_path};
    if (paths[0] == NULL && paths[1] == NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "this header names no file");
    }
    for (size_t i = 0; i < PD_COUNT(paths); i++) {
        if (paths[i] != NULL && (!pd_path_is_plain(paths[i]) ||
                                 pd_git_refuses_path(paths[i], file->new_mode == PD_MODE_LINK))) {
            return pd_error_set(err, PD_ERR_INVALID,
                                "\"%s\" is no path that a patch may name: it must lie in the work "
                                "directory, and outside .git",
                                paths[i]);
        }
    }
    return PD_OK;
}

static pd_status read_content(pd_patch_cursor *at, pd_file_patch *file, pd_error *err)
{
    pd_span line;
    PD_TRY(check_paths(file, err));
    if (pd_patch_cursor_take(at, "GIT binary patch", &line)) {
        return pd_patch_read_binary(at, file, err);
    }
    if (pd_patch_cursor_take(at, "Binary files ", &line)) {
        file->binary = PD_BINARY_OMITTED;
        return PD_OK;
    }
    PD_TRY(read_hunks(at, file, err));
    bool stays = file->old_path != NULL && file->new_path != NULL &&
                 strcmp(file->old_path, file->new_path) == 0;
    if (stays && file->hunk_count == 0 && file->new_mode == 0) {
        return pd_error_set(err, PD_ERR_INVALID, "the header of %s has no hunk after it",
                            file->new_path);
    }
    file->may_be_new &=
        file->hunk_count == 1 && file->hunks[0].old_count == 0 && file->hunks[0].old_start == 0;
    return PD_OK;
}

static bool take_plain_names(pd_patch_cursor *at, pd_span *old_name, pd_span *new_name)
{
    pd_patch_cursor ahead = *at;
    if (!pd_patch_cursor_take(&ahead, "--- ", old_name) ||
        !pd_patch_cursor_take(&ahead, "+++ ", new_name) ||
        !pd_span_skip(&(pd_span){ahead.rest.data, ahead.rest.length}, "@@ -")) {
        return false;
    }
    *at = ahead;
    return true;
}

static bool ends_with(pd_span line, const char *suffix)
{
    size_t length = strlen(suffix);
    return line.length >= length && memcmp(line.data + line.length - length, suffix, length) == 0;
}

/* Text between files is passed over, unless it stands for a change that would then be lost. */
static pd_status pass_line(pd_patch_cursor *at, size_t *commit, pd_error *err)
{
    pd_span line;
    pd_oid id;
    (void)pd_patch_cursor_take(at, "", &line);
    if (pd_span_skip(&line, "From ")) {
        *commit += pd_oid_take(&line, &id);
    } else if (pd_span_skip(&line, "@@ -")) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "this hunk belongs to no file: it lacks the --- and +++ lines, or the "
                            "hunk before it is longer than its @@ counts");
    } else if (pd_span_skip(&line, "diff --cc ") || pd_span_skip(&line, "diff --combined ")) {
        return pd_error_set(err, PD_ERR_INVALID, "the combined diff of a merge cannot be applied");
    } else if (pd_span_skip(&line, "Binary files ") && ends_with(line, " differ")) {
        pd_error_set(err, PD_ERR_INVALID, "the patch lacks the content of a binary file");
        return pd_error_hint(err, "make it with `git diff --binary`");
    }
    return PD_OK;
}

/* pd_patchfile_needs holds a path, and each folder above it. */
static uint64_t weight_of_path(const char *path)
{
    enum {
        ENTRY_BYTES = 128
    };
    uint64_t weight = 0;
    for (const char *end = path; end != NULL && *end != '\0';) {
        end = strchrnul(end + 1, '/');
        weight += ENTRY_BYTES + (size_t)(end - path);
    }
    return weight;
}

static uint64_t weight_of(const pd_file_patch *file)
{
    return sizeof *file + file->hunk_count * sizeof *file->hunks + file->data.length +
           weight_of_path(file->old_path) + weight_of_path(file->new_path);
}

static pd_status read_files(pd_patchfile *patch, pd_patch_cursor *at, pd_error *err)
{
    uint64_t weight = 0;
    for (size_t commit = 0; at->rest.length > 0;) {
        size_t line = at->line + 1;
        pd_span names[2] = {0};
        bool is_git = pd_patch_cursor_take(at, "diff --git ", &names[0]);
        if (!is_git && !take_plain_names(at, &names[0], &names[1])) {
            PD_TRY(pass_line(at, &commit, err));
            continue;
        }
        if (PD_MAX(names[0].length, names[1].length) > NAMES_MAX_BYTES) {
            return pd_error_set(err, PD_ERR_INVALID,
                                "this header is longer than any path makes it");
        }
        patch->items = pd_grow(patch->items, patch->count, sizeof *patch->items);
        pd_file_patch *file = &patch->items[patch->count++];
        *file = (pd_file_patch){.line = line, .commit = commit};
        PD_TRY(is_git ? pd_patch_read_git_header(at, names[0], file, err)
                      : pd_patch_read_plain_header(names[0], names[1], file, err));
        PD_TRY(read_content(at, file, err));
        weight += weight_of(file);
        PD_TRY(pd_held_bytes_check(weight, err));
    }
    return PD_OK;
}

/* No tool ends its own header lines so. Where only some lines do, that is the files' content. */
static bool was_saved_with_crlf(pd_span text)
{
    for (pd_span line; pd_span_split(&text, '\n', &line);) {
        if (text.length > 0 && !ends_with(line, "\r")) {
            return false;
        }
    }
    return true;
}

static pd_status keep_text(pd_span text, pd_buffer *out, pd_error *err)
{
    if (pd_span_skip(&text, "\xff\xfe") || pd_span_skip(&text, "\xfe\xff")) {
        pd_error_set(err, PD_ERR_INVALID, "it is saved as UTF-16, which has changed its bytes");
        return pd_error_hint(err, "make it again with `git diff --output=FILE`");
    }
    (void)pd_span_skip(&text, "\xef\xbb\xbf");
    bool crlf = was_saved_with_crlf(text);
    for (pd_span line; pd_span_split(&text, '\n', &line);) {
        PD_TRY(pd_buffer_add(out, line.data, line.length - (crlf && ends_with(line, "\r")), err));
        PD_TRY(pd_buffer_add(out, "\n", 1, err));
    }
    return PD_OK;
}

static void list_paths(pd_patchfile *patch)
{
    for (size_t i = 0; i < patch->count; i++) {
        const pd_file_patch *file = &patch->items[i];
        if (file->old_path != NULL && !file->is_copy) {
            pd_strings_add(&patch->touched, file->old_path);
        }
        if (file->old_path != NULL && !file->is_copy && !file->may_be_new) {
            pd_strings_add(&patch->sources, file->old_path);
        }
        if (file->new_path != NULL) {
            pd_strings_add(&patch->touched, file->new_path);
        }
    }
    pd_strings_sort_unique(&patch->touched);
    pd_strings_sort_unique(&patch->sources);
}

pd_status pd_patchfile_parse(const char *name, pd_span text, pd_patchfile **out, pd_error *err)
{
    PD_AUTO(pd_patchfile) *patch = pd_alloc(sizeof *patch);
    patch->name = pd_strdup(name);
    patch->text.max_bytes = PD_PATCHFILE_MAX_BYTES;
    if (keep_text(text, &patch->text, err) != PD_OK) {
        return pd_error_wrap(err, "%s", name);
    }
    pd_patch_cursor at = {{pd_buffer_text(&patch->text), patch->text.length}};
    if (read_files(patch, &at, err) != PD_OK) {
        return pd_error_wrap(err, "%s:%zu", name, at.line);
    }
    if (patch->count == 0 && strspn(pd_buffer_text(&patch->text), " \t\r\n") < patch->text.length) {
        pd_error_set(err, PD_ERR_INVALID, "%s holds no patch", name);
        return pd_error_hint(err, "give what `git diff` or `diff -u` prints, with no colour and "
                                  "no indentation");
    }
    list_paths(patch);
    *out = PD_TAKE(patch);
    return PD_OK;
}
