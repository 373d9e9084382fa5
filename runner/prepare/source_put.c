/* Copying a source into a sandbox: pd_task_source_put and its checks, declared in source.h. */
#include <string.h>

#include "base/path.h"
#include "runner/prepare/host_git.h"
#include "runner/prepare/source_hash.h"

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
    pd_selector taken = pd_task_source_selector(d->source);
    PD_TRY(taken.judge(taken.context, node, verdict, err));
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
    return pd_task_source_notice_change(source, err);
}
