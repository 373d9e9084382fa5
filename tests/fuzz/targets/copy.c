/* Tar streams, and writing their entries into a folder or an overlay. Nothing lands outside. */
#include <stdio.h>

#include "base/path.h"
#include "sandbox/copy/folder.h"
#include "sandbox/copy/tar.h"
#include "sandbox/hostos/operations.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/trees.h"

enum {
    BLOCK_BYTES = 512,
    CHECKSUM_AT = 148,
    CHECKSUM_BYTES = 8,
    MAGIC_AT = 257,
    MOST_ENTRIES = 16,
};

static pd_status note_entry(void *notes, const pd_entry *entry, pd_source content, pd_error *err)
{
    fuzz_note(notes, "\n%s %o %s %s ", entry->path, entry->mode,
              entry->target != NULL ? entry->target : "",
              entry->same_as != NULL ? entry->same_as : "");
    return pd_stream_copy_exactly(content, pd_buffer_sink(notes), entry->size, err);
}

/* Were the writer at fault, it could still reach nothing but our own folder. */
static pd_status put_fenced(void *sink, const pd_entry *entry, pd_source content, pd_error *err)
{
    CHECK(pd_path_is_plain(entry->path) || (entry->path[0] == '\0' && S_ISDIR(entry->mode)));
    CHECK(entry->same_as == NULL || pd_path_is_plain(entry->same_as));
    pd_entry fenced = *entry;
    fenced.target = entry->target != NULL ? fuzz_link_target(strlen(entry->target)) : NULL;
    return pd_entry_put(*(pd_entry_sink *)sink, &fenced, content, err);
}

static pd_status feed_fenced(void *tar, pd_entry_sink sink, pd_error *err)
{
    pd_span rest = *(pd_span *)tar;
    return pd_tar_read(pd_span_source(&rest), (pd_entry_sink){put_fenced, &sink}, err);
}

/* The first byte of an input: ! to displace, or & to write with threads. */
static pd_folder_options take_options(pd_span *input)
{
    size_t how = fuzz_take_number(input, 1);
    return (pd_folder_options){.displace = how == '!', .in_parallel = how == '&'};
}

static void unpack(pd_span tar, pd_folder_options writing)
{
    pd_entry_source tree = {feed_fenced, &tar};
    pd_error err;
    fuzz_plant("tree");
    PD_AUTO(pd_hostos) *os = NULL;
    PD_AUTO(char) *folder = pd_path_join(fuzz_folder(), "tree");
    PD_AUTO(char) *spool = pd_path_join(fuzz_folder(), "spool");
    pd_hostos_options options = {sizeof options, .scratch = spool};
    CHECK_OK(pd_hostos_new(&options, &os, &err));
    CHECK_OK(pd_hostos_mount(
        os, folder, "/m", &(pd_mount_options){sizeof(pd_mount_options), PD_MOUNT_OVERLAY}, &err));
    (void)pd_hostos_unpack(os, os->mounts[0].layer, "", writing.displace, tree, &err);
    fuzz_check_as_planted("tree");

    (void)pd_folder_write(fuzz_folder_fd(), "tree", &writing, tree, &err);
    fuzz_check_outside();
}

/* Each line is f, d, l or h for a file, folder, link or hard link; a byte for its mode; a path; and
 * after a space its content, target or original. */
static pd_status feed_lines(void *context, pd_entry_sink sink, pd_error *err)
{
    pd_span input = *(pd_span *)context;
    pd_tally tally = {0};
    while (input.length > 0 && tally.entries < MOST_ENTRIES) {
        pd_span line = fuzz_take_until(&input, '\n');
        size_t kind = fuzz_take_number(&line, 1);
        mode_t permissions = (mode_t)fuzz_take_number(&line, 1) * 021 & ALLPERMS;
        PD_AUTO(char) *path = fuzz_take_text(&line, ' ');
        PD_AUTO(char) *more = fuzz_take_text(&line, '\n');
        pd_span content = fuzz_span(kind == 'd' || kind == 'l' || kind == 'h' ? "" : more);
        pd_entry entry = {
            path,
            permissions | (kind == 'd'   ? S_IFDIR
                           : kind == 'l' ? S_IFLNK
                                         : S_IFREG),
            content.length,
            .target = kind == 'l' ? (more[0] != '\0' ? more : "x") : NULL,
            .same_as = kind == 'h' ? more : NULL,
        };
        PD_TRY(pd_tally_add(&tally, &entry, err));
        PD_TRY(pd_entry_put(sink, &entry, pd_span_source(&content), err));
    }
    return PD_OK;
}

/* Options, then lines. The entries come out of a tar stream as they went in. */
static void entries(pd_span input)
{
    pd_folder_options writing = take_options(&input);
    PD_AUTO(pd_buffer) before = {0};
    pd_error err;
    if (feed_lines(&input, (pd_entry_sink){note_entry, &before}, &err) != PD_OK) {
        return;
    }
    PD_AUTO(pd_buffer) tar = {0};
    PD_AUTO(pd_buffer) after = {0};
    CHECK_OK(pd_tar_write((pd_entry_source){feed_lines, &input}, pd_buffer_sink(&tar), &err));
    pd_span rest = fuzz_bytes(&tar);
    CHECK_OK(pd_tar_read(pd_span_source(&rest), (pd_entry_sink){note_entry, &after}, &err));
    CHECK_SAME(fuzz_bytes(&before), fuzz_bytes(&after));
    unpack(fuzz_bytes(&tar), writing);
}

static void mend_checksum(char *block)
{
    memset(block + CHECKSUM_AT, ' ', CHECKSUM_BYTES);
    unsigned sum = 0;
    for (size_t i = 0; i < BLOCK_BYTES; i++) {
        sum += (unsigned char)block[i];
    }
    (void)snprintf(block + CHECKSUM_AT, CHECKSUM_BYTES, "%06o", sum);
}

/* Options, then a tar stream. Its headers get right checksums, which no fuzzer would find,
 * and it gets an end mark. */
static void stream(pd_span input)
{
    static const char end_mark[2 * BLOCK_BYTES];
    pd_folder_options writing = take_options(&input);
    PD_AUTO(pd_buffer) tar = {0};
    fuzz_note_bytes(&tar, input);
    for (size_t at = 0; at + BLOCK_BYTES <= tar.length; at += BLOCK_BYTES) {
        if (tar.data[at + MAGIC_AT] != '\0') {
            mend_checksum(tar.data + at);
        }
    }
    fuzz_note_bytes(&tar, (pd_span){end_mark, sizeof end_mark});
    unpack(fuzz_bytes(&tar), writing);
}

const fuzz_part fuzz_copy[] = {{'e', entries}, {'t', stream}, {0}};
