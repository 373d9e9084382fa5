#include "runner/prepare/source.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "runner/prepare/host_git.h"
#include "runner/prepare/source_hash.h"
#include "sandbox/git/history.h"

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
    return pd_task_source_hash_content(source, &source->content, err);
}

pd_status pd_task_source_identify(pd_task_source *source, pd_digest *digest, pd_error *err)
{
    shun_answers(source);
    pd_digest_filter(&source->filter, digest);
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
    PD_TRY(pd_task_source_hash_content(source, &content, err));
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
