#include "runner/trial/mask.h"

#include <string.h>

static const pd_strings *forms_of(pd_mask *mask)
{
    if (mask->forms == NULL && mask->secrets != NULL && mask->own_forms.count == 0) {
        pd_mask_add_forms(mask->secrets, &mask->own_forms);
    }
    return mask->forms != NULL ? mask->forms : &mask->own_forms;
}

static size_t longest(const pd_strings *forms)
{
    size_t most = 0;
    for (size_t i = 0; i < forms->count; i++) {
        most = PD_MAX(most, strlen(forms->items[i]));
    }
    return most;
}

/* Marks the bytes of each secret that starts before `end`. Secrets may overlap. */
static void mark(pd_mask *mask, size_t end, char *marks)
{
    const char *data = mask->held.data;
    memset(marks, 1, mask->covered);
    const pd_strings *forms = forms_of(mask);
    for (size_t i = 0; i < forms->count; i++) {
        const char *secret = forms->items[i];
        size_t length = strlen(secret);
        for (size_t at = 0; at < end; at++) {
            const char *hit = memmem(data + at, mask->held.length - at, secret, length);
            at = hit != NULL ? (size_t)(hit - data) : end;
            if (at < end) {
                memset(marks + at, 1, length);
            }
        }
    }
}

/* Passes on the first `end` bytes that are held. */
static pd_status release(pd_mask *mask, size_t end, pd_error *err)
{
    PD_AUTO(char) *marks = pd_alloc(mask->held.length + 1);
    mark(mask, end, marks);
    for (size_t at = 0, run = 0; at < end; at += run) {
        const char *other = memchr(marks + at, marks[at] == 0 ? 1 : 0, end - at);
        run = (other != NULL ? (size_t)(other - marks) : end) - at;
        if (marks[at] == 0) {
            PD_TRY(pd_sink_write(mask->out, mask->held.data + at, run, err));
        } else if (!mask->in_stars) {
            mask->found = true;
            PD_TRY(pd_sink_write(mask->out, "***", 3, err));
        }
        mask->in_stars = marks[at] != 0;
    }
    mask->covered = strlen(marks + end);
    pd_buffer_consume(&mask->held, end);
    return PD_OK;
}

/* The length of the whole lines that are held, or 0 if a secret of several lines may go on past
 * them. Going by lines, what is held back tells nobody how a secret begins. */
static size_t settled_lines(pd_mask *mask)
{
    const char *last = memrchr(mask->held.data, '\n', mask->held.length);
    size_t end = last != NULL ? (size_t)(last + 1 - mask->held.data) : 0;
    const pd_strings *forms = forms_of(mask);
    for (size_t i = 0; i < forms->count; i++) {
        const char *secret = forms->items[i];
        for (const char *at = strchr(secret, '\n'); at != NULL; at = strchr(at + 1, '\n')) {
            size_t length = (size_t)(at + 1 - secret);
            if (length <= end && memcmp(mask->held.data + end - length, secret, length) == 0) {
                return 0;
            }
        }
    }
    return end;
}

static pd_status mask_write(void *context, const void *data, size_t length, pd_error *err)
{
    pd_mask *mask = context;
    size_t held_back = longest(forms_of(mask));
    if (held_back == 0) {
        return pd_sink_write(mask->out, data, length, err);
    }
    for (size_t done = 0; done < length; done += PD_CHUNK_BYTES) {
        size_t part = PD_MIN(length - done, PD_CHUNK_BYTES);
        PD_TRY(pd_buffer_add(&mask->held, (const char *)data + done, part, err));
        size_t settled = mask->held.length - PD_MIN(mask->held.length, held_back - 1);
        PD_TRY(release(mask, PD_MAX(settled, settled_lines(mask)), err));
    }
    return PD_OK;
}

pd_sink pd_mask_sink(pd_mask *mask)
{
    return (pd_sink){mask_write, mask};
}

pd_status pd_mask_finish(pd_mask *mask, pd_error *err)
{
    PD_TRY(release(mask, mask->held.length, err));
    mask->in_stars = false;
    return PD_OK;
}

void pd_mask_cleanup(pd_mask *mask)
{
    pd_buffer_cleanup(&mask->held);
    pd_strings_cleanup(&mask->own_forms);
}

char *pd_mask_text(const char *text, const pd_strings *secrets)
{
    pd_error too_long;
    PD_AUTO(pd_buffer) masked = {0};
    PD_AUTO(pd_mask) mask = {.out = pd_buffer_sink(&masked), .secrets = secrets};
    if (mask_write(&mask, text, strlen(text), &too_long) == PD_OK) {
        (void)pd_mask_finish(&mask, &too_long);
    }
    return pd_buffer_take(&masked);
}
