#include "runner/prepare/source_hash.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/wire/scan.h"

typedef struct stamping {
    pd_task_source *source;
    pd_digest *digest;
    pd_digest_sum sum; /* the files come in no fixed order */
    struct timespec newest;
} stamping;

static void add_stamp(stamping *s, const char *path, const struct stat *info)
{
    /* A folder's times move whenever something that we skip is made in it. */
    pd_stamp stamp = S_ISDIR(info->st_mode) ? (pd_stamp){.mode = info->st_mode} : pd_stamp_of(info);
    uint64_t numbers[] = {stamp.mode, stamp.size, stamp.inode, stamp.mtime_ns, stamp.ctime_ns};
    pd_digest_text(s->digest, path);
    for (size_t i = 0; i < PD_COUNT(numbers); i++) {
        pd_digest_number(s->digest, numbers[i]);
    }
    pd_digest_add_to(s->digest, &s->sum);
    struct timespec before = s->newest;
    if (!S_ISDIR(info->st_mode)) {
        pd_stamp_note(&s->newest, info);
    }
    if (s->source->newest_path == NULL || before.tv_sec != s->newest.tv_sec ||
        before.tv_nsec != s->newest.tv_nsec) {
        free(s->source->newest_path);
        s->source->newest_path = pd_strdup(path[0] != '\0' ? path : "it");
    }
}

static pd_status judge_and_stamp(void *context, const pd_node *node, pd_verdict *verdict,
                                 pd_error *err)
{
    stamping *s = context;
    pd_selector taken = pd_task_source_selector(s->source);
    PD_TRY(taken.judge(taken.context, node, verdict, err));
    if (*verdict == PD_TAKE_IT) {
        add_stamp(s, node->path, &node->info);
    }
    return PD_OK;
}

static pd_status take_stamps(pd_task_source *source, pd_hash *out, struct timespec *newest,
                             pd_error *err)
{
    PD_AUTO(pd_digest) *digest = pd_digest_new();
    stamping s = {source, digest};
    struct stat info = {0};
    (void)stat(source->place.path, &info);
    add_stamp(&s, "", &info);
    if (!source->place.is_file) {
        PD_AUTO(pd_fd) root = -1;
        PD_TRY(pd_folder_open(AT_FDCWD, source->place.path, &root, err));
        pd_walk_options options = {
            {judge_and_stamp, &s}, .wait = pd_host_wait(source->host), .in_parallel = true};
        PD_TRY(pd_walk(root, &options, err));
    }
    PD_TRY(pd_sink_write(pd_digest_sink(digest), &s.sum, sizeof s.sum, err));
    *out = pd_digest_finish(digest);
    *newest = s.newest;
    return PD_OK;
}

/* Times are left out, so that a fresh checkout of the same files needs no new setup. Runs store
 * this hash to notice a changed task, so what goes into it is fixed. */
static pd_status hash_entry(void *context, const pd_entry *entry, pd_source content, pd_error *err)
{
    pd_digest *digest = context;
    pd_digest_text(digest, entry->path);
    pd_digest_number(digest, entry->mode);
    pd_digest_text(digest, entry->target);
    pd_digest_text(digest, entry->same_as);
    pd_digest_number(digest, entry->size);
    if (pd_stream_copy_exactly(content, pd_digest_sink(digest), entry->size, err) != PD_OK) {
        return pd_error_wrap(err, "%s", entry->path);
    }
    return PD_OK;
}

void pd_digest_filter(const pd_filter *filter, pd_digest *digest)
{
    const char *const *lists[] = {filter->exclude, filter->include};
    for (size_t i = 0; i < PD_COUNT(lists); i++) {
        for (const char *const *pattern = lists[i]; *pattern != NULL; pattern++) {
            pd_digest_text(digest, *pattern);
        }
        pd_digest_text(digest, NULL);
    }
}

/* Where the last stamps of this copy, and the hash of the content that had them, are noted. */
static char *memo_path(const pd_task_source *source)
{
    PD_AUTO(pd_digest) *digest = pd_digest_new();
    pd_digest_text(digest, source->from->items[source->place.index].text);
    pd_digest_text(digest, source->task->folder);
    pd_digest_number(digest, source->is_repo);
    pd_digest_filter(&source->filter, digest);
    return pd_format("%s/hashes/%s", pd_host_folder(source->host), pd_digest_finish(digest).hex);
}

pd_status pd_task_source_hash_content(pd_task_source *source, pd_hash *out, pd_error *err)
{
    struct timespec newest;
    PD_TRY(take_stamps(source, &source->stamps, &newest, err));
    size_t hex_length = strlen(source->stamps.hex);
    pd_error no_memo;
    PD_AUTO(char) *path = memo_path(source);
    PD_AUTO(pd_buffer) memo = {.max_bytes = 2 * hex_length};
    if (pd_file_read(AT_FDCWD, path, &memo, &no_memo) == PD_OK && memo.length == 2 * hex_length &&
        pd_starts_with(memo.data, source->stamps.hex)) {
        memcpy(out->hex, memo.data + hex_length, sizeof out->hex);
        return PD_OK;
    }

    pd_stamp_outwait(newest);
    PD_AUTO(pd_digest) *digest = pd_digest_new();
    PD_TRY(pd_place_feed(&source->place, pd_task_source_selector(source),
                         pd_host_wait(source->host), (pd_entry_sink){hash_entry, digest}, err));
    *out = pd_digest_finish(digest);

    PD_AUTO(char) *folder = pd_path_parent(path);
    PD_AUTO(char) *text = pd_format("%s%s", source->stamps.hex, out->hex);
    PD_TRY(pd_folder_make(AT_FDCWD, folder, 0700, err));
    return pd_file_replace(AT_FDCWD, path, (pd_span){text, strlen(text)}, false, err);
}

pd_status pd_task_source_notice_change(pd_task_source *source, pd_error *err)
{
    if (source->stamps.hex[0] == '\0') {
        return PD_OK;
    }
    pd_hash stamps;
    struct timespec newest;
    PD_TRY(take_stamps(source, &stamps, &newest, err));
    source->changed = strcmp(stamps.hex, source->stamps.hex) != 0;
    if (source->changed) {
        pd_log_printf(
            pd_host_log(source->host), PD_LOG_WARNING,
            "%s: %s changed while it was being copied, so this preparation is not kept for "
            "later runs; if %s keeps changing, exclude it",
            source->task->id, source->place.path, source->newest_path);
    }
    return PD_OK;
}
