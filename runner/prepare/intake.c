#include "runner/prepare/intake.h"

/* A larger file is only passed on, and later read back as a stream. */
#define HELD_BYTES (4 * PD_MIB)

void pd_intake_cleanup(pd_intake *intake)
{
    pd_listing_cleanup(&intake->sent);
}

static pd_file *note(pd_listing *sent, const pd_entry *entry)
{
    sent->files = pd_grow(sent->files, sent->count, sizeof *sent->files);
    sent->files[sent->count] =
        (pd_file){pd_strdup(entry->path), .stamp = {.mode = entry->mode, .size = entry->size}};
    return &sent->files[sent->count++];
}

static pd_status pass(void *context, const pd_entry *entry, pd_source content, pd_error *err)
{
    pd_intake *intake = context;
    pd_file *file = !S_ISDIR(entry->mode) ? note(&intake->sent, entry) : NULL;
    if (!S_ISREG(entry->mode) || entry->same_as != NULL || entry->size > HELD_BYTES) {
        return pd_entry_put(intake->sink, entry, content, err);
    }
    PD_AUTO(pd_buffer) bytes = {.max_bytes = HELD_BYTES};
    if (pd_stream_copy_exactly(content, pd_buffer_sink(&bytes), entry->size, err) != PD_OK) {
        return pd_error_wrap(err, "%s", entry->path);
    }
    pd_span to_send = {pd_buffer_text(&bytes), bytes.length};
    pd_span to_store = to_send;
    PD_TRY(pd_entry_put(intake->sink, entry, pd_span_source(&to_send), err));
    if (pd_objects_write_blob(intake->objects, pd_span_source(&to_store), entry->size, &file->id,
                              err) != PD_OK) {
        return pd_error_wrap(err, "%s", entry->path);
    }
    file->has_id = true;
    return PD_OK;
}

static pd_status feed(void *context, pd_entry_sink sink, pd_error *err)
{
    pd_intake *intake = context;
    intake->sink = sink;
    return pd_entry_feed(intake->tree, (pd_entry_sink){pass, intake}, err);
}

pd_entry_source pd_intake_source(pd_intake *intake, pd_entry_source tree)
{
    intake->tree = tree;
    return (pd_entry_source){feed, intake};
}

/* On a file system that takes two names for one, such as `A` and `a`, one of them is missing, and
 * the other may hold either's bytes. */
static bool has_all_arrived(const pd_listing *sent, const pd_listing *listing)
{
    for (size_t i = 0; i < sent->count; i++) {
        const pd_file *file = &sent->files[i];
        const pd_file *found = pd_listing_find(listing, file->path);
        if (found == NULL || (found->stamp.mode & S_IFMT) != (file->stamp.mode & S_IFMT) ||
            (file->has_id && found->stamp.size != file->stamp.size)) {
            return false;
        }
    }
    return true;
}

void pd_intake_identify(const pd_intake *intake, pd_listing *listing)
{
    const pd_listing *sent = &intake->sent;
    if (!has_all_arrived(sent, listing)) {
        return;
    }
    for (size_t i = 0; i < sent->count; i++) {
        const pd_file *file = &sent->files[i];
        pd_file *found = pd_listing_find(listing, file->path);
        found->id = file->id;
        found->has_id = file->has_id;
    }
}
