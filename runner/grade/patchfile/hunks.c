/* Applying hunks to a text. A hunk may have moved, but all of its context must match. */
#include <inttypes.h>
#include <string.h>

#include "runner/grade/patchfile/parts.h"

enum {
    /* Of a file and of both sides of its hunks. A line of one byte takes 24 here. */
    MAX_LINES = 10000000,
    PLACES_BETWEEN_CHECKS = 256,
};

typedef struct text_line {
    pd_span bytes; /* with its newline, if it has one */
    bool patched;  /* an earlier hunk wrote it, so no later one may match it */
} text_line;

typedef struct text_lines {
    text_line *items;
    size_t count;
} text_lines;

static void text_lines_cleanup(text_lines *lines)
{
    free(lines->items);
}

static size_t count_lines(pd_span text)
{
    size_t count = text.length > 0 && text.data[text.length - 1] != '\n';
    for (size_t i = 0; i < text.length; i++) {
        count += text.data[i] == '\n';
    }
    return count;
}

static text_lines split_text(pd_span text, size_t capacity)
{
    pd_span line;
    text_lines lines = {pd_alloc(capacity * sizeof(text_line))};
    for (size_t left = text.length; pd_span_split(&text, '\n', &line); left = text.length) {
        lines.items[lines.count++].bytes = (pd_span){line.data, left - text.length};
    }
    return lines;
}

/* The lines before the hunk, for a `mark` of '-', or after it, for '+'. */
static text_lines side_of(const pd_hunk *hunk, char mark)
{
    text_lines side = {
        pd_alloc((mark == '-' ? hunk->old_count : hunk->new_count) * sizeof(text_line))};
    pd_patch_cursor at = {hunk->body};
    for (pd_span line, note; pd_patch_cursor_take(&at, "", &line);) {
        bool has_newline = !pd_patch_cursor_take(&at, "\\ ", &note);
        if (line.length == 0 || line.data[0] == ' ' || line.data[0] == mark) {
            size_t skipped = line.length > 0;
            pd_span bytes = {line.data + skipped, line.length - skipped + has_newline};
            side.items[side.count++] = (text_line){bytes, true};
        }
    }
    return side;
}

static bool matches_at(const text_lines *text, size_t at, const text_lines *old)
{
    for (size_t i = 0; i < old->count; i++) {
        const text_line *line = &text->items[at + i];
        pd_span wanted = old->items[i].bytes;
        if (line->patched || line->bytes.length != wanted.length ||
            memcmp(line->bytes.data, wanted.data, wanted.length) != 0) {
            return false;
        }
    }
    return true;
}

/* The match nearest to where the hunk says that it is; the later one of two that are as near. It
 * gives up when `wait` ends. */
static bool find(const text_lines *text, const pd_hunk *hunk, const text_lines *old, bool anchored,
                 pd_wait wait, size_t *out)
{
    if (old->count > text->count) {
        return false;
    }
    size_t last = text->count - old->count;
    bool at_start = hunk->old_start <= (anchored ? 1 : 0);
    bool at_end = anchored && !hunk->ends_in_context;
    if (at_start || at_end) {
        *out = at_start ? 0 : last;
        return (!at_end || *out == last) && matches_at(text, *out, old);
    }
    /* A range of no lines is numbered by the line before it. */
    size_t stated = PD_MIN(hunk->new_start - (hunk->new_start > 0 && hunk->new_count > 0), last);
    for (size_t away = 0; away <= PD_MAX(stated, last - stated); away++) {
        pd_error ended;
        if (away % PLACES_BETWEEN_CHECKS == 0 && pd_wait_check(wait, &ended) != PD_OK) {
            return false;
        }
        *out = stated + away;
        if (*out <= last && matches_at(text, *out, old)) {
            return true;
        }
        *out = stated - PD_MIN(away, stated);
        if (away <= stated && matches_at(text, *out, old)) {
            return true;
        }
    }
    return false;
}

static bool starts_with_crlf_line(const text_lines *lines)
{
    pd_span first = lines->count > 0 ? lines->items[0].bytes : (pd_span){0};
    return first.length > 1 && first.data[first.length - 2] == '\r';
}

static pd_status apply_hunk(text_lines *text, const pd_hunk *hunk, bool anchored, pd_wait wait,
                            pd_error *err)
{
    PD_AUTO(text_lines) old = side_of(hunk, '-');
    PD_AUTO(text_lines) new = side_of(hunk, '+');
    size_t at = 0;
    if (!find(text, hunk, &old, anchored, wait, &at)) {
        PD_TRY(pd_wait_check(wait, err));
        bool ends_differ =
            old.count > 0 && starts_with_crlf_line(text) != starts_with_crlf_line(&old);
        return pd_error_set(
            err, PD_ERR_INVALID,
            "the file does not have the lines that it expects at line %" PRIu64 "%s",
            hunk->old_start, ends_differ ? "; only one of the two has CRLF line ends" : "");
    }
    memmove(text->items + at + new.count, text->items + at + old.count,
            (text->count - at - old.count) * sizeof(text_line));
    memcpy(text->items + at, new.items, new.count * sizeof(text_line));
    text->count = text->count - old.count + new.count;
    return PD_OK;
}

pd_status pd_patch_apply_hunks(const pd_file_patch *file, bool anchored, pd_span old, pd_wait wait,
                               pd_buffer *out, size_t *line, pd_error *err)
{
    if (file->hunk_count == 0) {
        return pd_buffer_add(out, old.data, old.length, err);
    }
    size_t lines = count_lines(old);
    for (size_t i = 0; i < file->hunk_count; i++) {
        lines += file->hunks[i].old_count + file->hunks[i].new_count;
    }
    if (lines > MAX_LINES) {
        return pd_error_set(err, PD_ERR_LIMIT, "it and its hunks have more than %d lines",
                            MAX_LINES);
    }
    PD_AUTO(text_lines) text = split_text(old, lines);
    for (size_t i = 0; i < file->hunk_count; i++) {
        if (apply_hunk(&text, &file->hunks[i], anchored, wait, err) != PD_OK) {
            *line = file->hunks[i].line;
            return pd_error_wrap(err, "hunk %zu does not apply", i + 1);
        }
    }
    for (size_t i = 0; i < text.count; i++) {
        PD_TRY(pd_buffer_add(out, text.items[i].bytes.data, text.items[i].bytes.length, err));
    }
    return PD_OK;
}
