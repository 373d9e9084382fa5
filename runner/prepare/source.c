#include "runner/prepare/source.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "runner/prepare/host_git.h"
#include "sandbox/git/history.h"
#include "sandbox/wire/scan.h"

void pd_task_source_cleanup(pd_task_source *source)
{
    pd_checkout_cleanup(&source->checkout);
    pd_place_cleanup(&source->place);
    free(source->newest_path);
    pd_shunning_cleanup(&source->shunning);
}

pd_status pd_task_check_left_out(const pd_task *task, const pd_strings *tracked, const char *path,
                                 bool is_folder, pd_error *err)
{
    if (task->repo.history == PD_TASK_HISTORY_NONE) {
        return PD_OK;
    }
    PD_AUTO(char) *first = pd_format("%s%s", path, is_folder ? "/" : "");
    size_t at = pd_strings_lower_bound(tracked, first);
    if (at == tracked->count || pd_path_beneath(path, tracked->items[at]) == NULL) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_INVALID,
                 "%s is left out of the copy, but git tracks it, so .git would still hold it",
                 tracked->items[at]);
    return pd_error_hint(err, "set repo.history to none, or keep that file out of the repository");
}

static pd_status judge_ignored(const pd_task_source *source, const pd_node *node,
                               pd_verdict *verdict, pd_error *err)
{
    bool is_folder = S_ISDIR(node->info.st_mode);
    bool ignored = false;
    PD_TRY(pd_checkout_ignores(source->checkout, node->path, is_folder, &ignored, err));
    if (ignored && !pd_filter_includes(&source->filter, node->path, is_folder)) {
        bool search = is_folder && pd_filter_may_include_beneath(&source->filter, node->path);
        *verdict = search ? PD_SEARCH : PD_SKIP;
    }
    return PD_OK;
}

static bool is_unwanted_git(const pd_task_source *source, const pd_node *node)
{
    if (!source->is_repo && source->place.clone == NULL) {
        return pd_host_git_points_outside(node);
    }
    PD_AUTO(char) *holder = pd_host_git_holder(&source->place, node);
    return holder != NULL;
}

static bool is_locked(const pd_node *node)
{
    int needed = S_ISDIR(node->info.st_mode) ? R_OK | X_OK : R_OK;
    return !S_ISLNK(node->info.st_mode) && faccessat(node->parent, node->name, needed, 0) != 0 &&
           errno == EACCES;
}

static pd_status judge(void *context, const pd_node *node, pd_verdict *verdict, pd_error *err)
{
    pd_task_source *source = context;
    if (is_unwanted_git(source, node) || (source->is_mount && is_locked(node))) {
        *verdict = PD_SKIP;
        return PD_OK;
    }
    pd_selector private = pd_select_unshunned(&source->shunning);
    PD_TRY(private.judge(private.context, node, verdict, err));
    *verdict = *verdict == PD_SKIP ? PD_SKIP : pd_filter_verdict(&source->filter, node);
    if (*verdict == PD_SKIP && source->checkout != NULL) {
        return pd_task_check_left_out(source->task, pd_checkout_tracked(source->checkout),
                                      node->path, S_ISDIR(node->info.st_mode), err);
    }
    if (source->checkout != NULL) {
        PD_TRY(judge_ignored(source, node, verdict, err));
    }
    if (*verdict == PD_TAKE_IT && source->delivered != NULL) {
        pd_strings_add(source->delivered, node->path);
    }
    return PD_OK;
}

pd_selector pd_task_source_selector(pd_task_source *source)
{
    return (pd_selector){judge, source};
}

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
    PD_TRY(judge(s->source, node, verdict, err));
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

static void digest_filter(const pd_filter *filter, pd_digest *digest)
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
    digest_filter(&source->filter, digest);
    return pd_format("%s/hashes/%s", pd_host_folder(source->host), pd_digest_finish(digest).hex);
}

static pd_status hash_content(pd_task_source *source, pd_hash *out, pd_error *err)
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
    PD_TRY(pd_place_feed(&source->place, (pd_selector){judge, source}, pd_host_wait(source->host),
                         (pd_entry_sink){hash_entry, digest}, err));
    *out = pd_digest_finish(digest);

    PD_AUTO(char) *folder = pd_path_parent(path);
    PD_AUTO(char) *text = pd_format("%s%s", source->stamps.hex, out->hex);
    PD_TRY(pd_folder_make(AT_FDCWD, folder, 0700, err));
    return pd_file_replace(AT_FDCWD, path, (pd_span){text, strlen(text)}, false, err);
}

static pd_status open_place(pd_task_source *source, pd_error *err)
{
    if (!source->is_repo) {
        return PD_OK;
    }
    if (source->place.is_file) {
        return pd_error_set(err, PD_ERR_INVALID, "%s is a file, where a folder is needed",
                            source->from->items[source->place.index].text);
    }
    pd_status status = pd_checkout_open_walled(source->place.walls, source->place.path,
                                               source->place.from_sandbox, &source->checkout, err);
    if (status == PD_ERR_DENIED && source->place.from_sandbox) {
        pd_error_wrap(err, "%s", source->from->items[source->place.index].text);
        return pd_error_hint(err, "make that folder the workdir, and drop repo.from");
    }
    return status;
}

/* The fallbacks that come before the one found on the host. */
static pd_locations earlier_fallbacks(const pd_task_source *source)
{
    bool found = source->place.path != NULL;
    return (pd_locations){source->from->items, found ? source->place.index : source->from->count};
}

static bool names_image(pd_locations locations)
{
    for (size_t i = 0; i < locations.count; i++) {
        if (locations.items[i].kind == PD_LOCATION_SANDBOX) {
            return true;
        }
    }
    return false;
}

static void tell_of_fallback(const pd_task_source *source)
{
    const pd_location *locations = source->from->items;
    if (source->place.index > 0) {
        pd_log_printf(pd_host_log(source->host), PD_LOG_PROGRESS,
                      "%s: %s: using %s, for want of %s", source->task->id,
                      source->is_repo ? "repo" : "files", locations[source->place.index].text,
                      locations[0].text);
    }
}

static void shun_answers(pd_task_source *source)
{
    pd_task_shun_private(source->task, source->host, &source->shunning);
    pd_task_shun_answers(source->task, &source->shunning);
    pd_task_shun_written(source->task, &source->shunning);
}

/* A clone is pinned, and a trial's tree never changes. */
static bool is_fetched(const pd_location *location)
{
    return location->kind == PD_LOCATION_GIT || location->kind == PD_LOCATION_TRIAL;
}

/* The fallbacks before the first that is fetched. */
static pd_locations own_fallbacks(const pd_task_source *source)
{
    pd_locations own = {source->from->items, 0};
    while (own.count < source->from->count && !is_fetched(&own.items[own.count])) {
        own.count++;
    }
    return own;
}

pd_status pd_task_source_hash(pd_task_source *source, pd_error *err)
{
    shun_answers(source);
    pd_locations own = own_fallbacks(source);
    pd_status status = pd_task_place(source->task, source->host, NULL, &own, &source->place, err);
    if (status != PD_OK) {
        return status == PD_ERR_NOT_FOUND ? PD_OK : status;
    }
    PD_TRY(open_place(source, err));
    return hash_content(source, &source->content, err);
}

pd_status pd_task_source_identify(pd_task_source *source, pd_digest *digest, pd_error *err)
{
    shun_answers(source);
    digest_filter(&source->filter, digest);
    pd_status status =
        pd_task_place(source->task, source->host, NULL, source->from, &source->place, err);
    pd_locations earlier = earlier_fallbacks(source);
    for (size_t i = 0; i < earlier.count; i++) {
        bool in_image = earlier.items[i].kind == PD_LOCATION_SANDBOX;
        pd_digest_text(digest, in_image ? earlier.items[i].pointer : NULL);
    }
    if (status != PD_OK) {
        bool hope = earlier.count == 0 || names_image(earlier);
        return status == PD_ERR_NOT_FOUND && hope ? PD_OK : status;
    }

    if (!names_image(earlier)) {
        tell_of_fallback(source);
    }

    pd_hash content;
    PD_TRY(open_place(source, err));
    PD_TRY(hash_content(source, &content, err));
    if (source->place.index < own_fallbacks(source).count) {
        source->content = content;
    }
    pd_digest_text(digest, content.hex);
    pd_digest_number(digest, source->checkout != NULL);
    if (source->checkout == NULL) {
        return PD_OK;
    }
    pd_task_history history = source->task->repo.history;
    pd_digest_texts(digest, pd_checkout_tracked(source->checkout));
    pd_digest_texts(digest, pd_checkout_submodules(source->checkout));
    return history == PD_TASK_HISTORY_NONE
               ? PD_OK
               : pd_history_identify(source->checkout, history == PD_TASK_HISTORY_KEEP, digest,
                                     err);
}

pd_status pd_task_source_look_in_image(pd_task_source *source, pd_sandbox *sandbox, pd_error *err)
{
    pd_locations earlier = earlier_fallbacks(source);
    if (!names_image(earlier)) {
        return PD_OK;
    }
    pd_place place = {0};
    pd_status status = pd_task_place(source->task, source->host, sandbox, &earlier, &place, err);
    if (status == PD_ERR_NOT_FOUND && source->place.path != NULL) {
        tell_of_fallback(source);
        return PD_OK;
    }
    PD_TRY(status);
    pd_checkout_free(PD_TAKE(source->checkout));
    pd_place_cleanup(&source->place);
    source->place = place;
    source->stamps = (pd_hash){0};
    tell_of_fallback(source);
    return open_place(source, err);
}

pd_status pd_task_resolve_destination(pd_sandbox *sandbox, const char *path, char **out,
                                      pd_error *err)
{
    mode_t mode = 0;
    PD_TRY(pd_sandbox_probe(sandbox, path, &mode, err));
    PD_AUTO(char) *parent = pd_path_parent(path);
    if (mode != 0 || strcmp(parent, path) == 0) {
        return pd_sandbox_resolve(sandbox, path, out, err);
    }
    PD_AUTO(char) *real = NULL;
    PD_TRY(pd_task_resolve_destination(sandbox, parent, &real, err));
    PD_AUTO(char) *joined = pd_path_join(real, pd_path_name(path));
    *out = pd_path_normalize(joined);
    return PD_OK;
}

pd_status pd_task_check_destination(pd_sandbox *sandbox, const char *path, pd_error *err)
{
    PD_AUTO(char) *to = NULL;
    PD_AUTO(char) *git = NULL;
    PD_TRY(pd_task_resolve_destination(sandbox, path, &to, err));
    PD_TRY(pd_task_resolve_destination(sandbox, ".git", &git, err));
    if (pd_path_beneath(git, to) == NULL) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_INVALID, "nothing is copied into the .git of workdir");
    return pd_error_hint(err, "choose its history with repo.history, or change it in setup");
}

static pd_status check_kept_history(const pd_task_source *source, pd_error *err)
{
    pd_task_history history = source->task->repo.history;
    if (source->checkout != NULL && history != PD_TASK_HISTORY_NONE &&
        pd_task_check_history(source->task, source->checkout, source->place.path,
                              history == PD_TASK_HISTORY_KEEP, pd_host_wait(source->host),
                              err) != PD_OK) {
        return pd_error_hint(err, "set repo.history to none");
    }
    return PD_OK;
}

/* Under `files` a .git is copied as any folder is. One that we cannot read is left to the user. */
static pd_status check_copied_git(const pd_task_source *source, const pd_node *node, pd_error *err)
{
    PD_AUTO(char) *git = pd_path_join(source->place.path, node->path);
    PD_AUTO(char) *folder = pd_path_parent(git);
    PD_AUTO(pd_checkout) *checkout = NULL;
    if (source->place.from_sandbox ||
        pd_checkout_open_walled(source->place.walls, folder, false, &checkout, err) != PD_OK ||
        checkout == NULL ||
        pd_task_check_history(source->task, checkout, folder, true, pd_host_wait(source->host),
                              err) == PD_OK) {
        return PD_OK;
    }
    return pd_error_hint(err, "add %s to `exclude`", node->path);
}

typedef struct delivery {
    pd_task_source *source;
    const char *to; /* real paths, both */
    const char *workdir;
} delivery;

/* A repository that landed at or above the work directory would become its history. */
static pd_status judge_delivery(void *context, const pd_node *node, pd_verdict *verdict,
                                pd_error *err)
{
    const delivery *d = context;
    PD_AUTO(char) *holder = pd_host_git_holder(&d->source->place, node);
    PD_AUTO(char) *joined = holder != NULL ? pd_path_join(d->to, holder) : NULL;
    PD_AUTO(char) *landing = joined != NULL ? pd_path_normalize(joined) : NULL;
    if (landing != NULL && pd_path_beneath(landing, d->workdir) != NULL) {
        *verdict = PD_SKIP;
        return PD_OK;
    }
    PD_TRY(judge(d->source, node, verdict, err));
    bool takes_git = *verdict != PD_SKIP && strcmp(node->name, ".git") == 0;
    return takes_git ? check_copied_git(d->source, node, err) : PD_OK;
}

static pd_status feed_delivery(void *context, pd_entry_sink sink, pd_error *err)
{
    delivery *d = context;
    return pd_place_feed(&d->source->place, (pd_selector){judge_delivery, d},
                         pd_host_wait(d->source->host), sink, err);
}

static pd_status deliver(delivery *d, pd_sandbox *sandbox, const char *path, const char *owner,
                         pd_error *err)
{
    const pd_task_source *source = d->source;
    if (source->intake == NULL) {
        return pd_place_put(&source->place, (pd_selector){judge_delivery, d}, sandbox, path, owner,
                            err);
    }
    pd_entry_source tree = pd_intake_source(source->intake, (pd_entry_source){feed_delivery, d});
    return pd_sandbox_put_tree(sandbox, path, tree, owner, err);
}

pd_status pd_task_source_put(pd_task_source *source, pd_sandbox *sandbox, const char *path,
                             const char *owner, pd_error *err)
{
    PD_AUTO(char) *to = NULL;
    PD_AUTO(char) *workdir = NULL;
    PD_TRY(pd_task_resolve_destination(sandbox, path, &to, err));
    PD_TRY(pd_sandbox_resolve(sandbox, "", &workdir, err));
    PD_TRY(deliver(&(delivery){source, to, workdir}, sandbox, path, owner, err));
    source->delivered = NULL;
    source->intake = NULL;
    PD_TRY(check_kept_history(source, err));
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
