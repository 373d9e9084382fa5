#include "runner/prepare/repository.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/git/history.h"

void pd_repository_cleanup(pd_repository *repository)
{
    pd_intake_free(repository->intake);
    pd_strings_cleanup(&repository->delivered);
    pd_listing_cleanup(&repository->copied);
    pd_strings_cleanup(&repository->tracked);
    pd_strings_cleanup(&repository->modules);
    pd_image_gits_cleanup(&repository->gits);
    pd_checkout_cleanup(&repository->image_checkout);
    pd_scratch_free(repository->mirror);
    free(repository->workdir);
}

static pd_workdir workdir_of(const pd_repository *r)
{
    return (pd_workdir){.sandbox = r->sandbox, .path = r->sandbox->workdir, .still = true};
}

/* One file is far quicker to write, save and remove than thousands. But a state that is carried
 * leaves out each file that it also has as a loose object. */
static bool likes_packs(const pd_engine *engine)
{
    return engine->carried == NULL;
}

/* A copy from a sandbox is unlocked as it is read, which two walks must not do at once. */
void pd_repository_begin(pd_repository *repository, const pd_engine *engine)
{
    pd_task_source *source = repository->source;
    pd_error met_again;
    PD_AUTO(pd_fd) root = -1;
    if (source->place.path == NULL || source->place.from_sandbox ||
        pd_folder_open(AT_FDCWD, source->place.path, &root, &met_again) != PD_OK) {
        return;
    }
    PD_AUTO(pd_strings) paths = {0};
    pd_wait wait = pd_host_wait(source->host);
    pd_walk_options options = {pd_task_source_selector(source), .wait = wait, .in_parallel = true};
    source->delivered = &paths;
    (void)pd_walk(root, &options, &met_again);
    source->delivered = NULL;
    repository->intake =
        pd_intake_begin(source->place.path, &paths, repository->objects, likes_packs(engine), wait);
}

static bool is_copied(const pd_repository *r)
{
    return r->source->place.path != NULL;
}

static pd_checkout *checkout_of(const pd_repository *r)
{
    return is_copied(r) ? r->source->checkout : r->image_checkout;
}

static pd_task_history history_of(const pd_repository *r)
{
    return r->source->task->repo.history;
}

/* The one that git would use in `folder`, or NULL. */
static const pd_image_git *git_for(const pd_repository *r, const char *folder)
{
    const pd_image_git *nearest = NULL;
    for (size_t i = 0; i < r->gits.count; i++) {
        const pd_image_git *git = &r->gits.items[i];
        if (git->own != NULL && pd_path_beneath(git->folder, folder) != NULL &&
            (nearest == NULL || strlen(git->folder) > strlen(nearest->folder))) {
            nearest = git;
        }
    }
    return nearest;
}

/* Whether it is the work directory's repository or, if there is none, an outermost clone in it. */
static bool is_principal(const pd_repository *r, const pd_image_git *git)
{
    const pd_image_git *of_workdir = git_for(r, r->workdir);
    PD_AUTO(char) *parent = pd_path_parent(git->folder);
    return of_workdir != NULL ? git == of_workdir : git->own != NULL && git_for(r, parent) == NULL;
}

static void add_within_workdir(const pd_repository *r, const char *folder, const pd_strings *paths,
                               pd_strings *into)
{
    for (size_t i = 0; i < paths->count; i++) {
        PD_AUTO(char) *path = pd_path_join(folder, paths->items[i]);
        const char *inside = pd_path_beneath(r->workdir, path);
        if (inside != NULL) {
            pd_strings_add(into, inside);
        }
    }
}

static void note_index(pd_repository *r, const char *folder, const pd_checkout *checkout)
{
    if (checkout != NULL) {
        add_within_workdir(r, folder, pd_checkout_tracked(checkout), &r->tracked);
        add_within_workdir(r, folder, pd_checkout_submodules(checkout), &r->modules);
        pd_strings_sort(&r->tracked);
    }
}

/* Ancestors are picked out of one repository, whose .git is then made anew where it was. */
static pd_status check_ancestors(const pd_repository *r, const pd_image_git *git, pd_error *err)
{
    if (strcmp(git->folder, r->workdir) != 0) {
        pd_error_set(err, PD_ERR_UNSUPPORTED,
                     "history: ancestors needs the repository at workdir %s, but it is at %s",
                     r->workdir, git->folder);
        return pd_error_hint(err, "set workdir to %s, or repo.history to none or keep",
                             git->folder);
    }
    PD_AUTO(char) *plain = pd_path_join(git->folder, ".git");
    if (strcmp(git->common, plain) != 0) {
        pd_error_set(err, PD_ERR_UNSUPPORTED,
                     "history: ancestors needs %s to be a folder, but it leads to %s", plain,
                     git->common);
        return pd_error_hint(err, "put a plain clone there, or set repo.history to none or keep");
    }
    return PD_OK;
}

/* Objects are needed only to pick out the ancestors. Else the indexes are all that we read. */
static pd_status read_image_git(pd_repository *r, const pd_image_git *git, pd_error *err)
{
    bool whole = history_of(r) == PD_TASK_HISTORY_ANCESTORS;
    if (whole) {
        PD_TRY(check_ancestors(r, git, err));
    }
    if (r->mirror == NULL) {
        PD_TRY(pd_host_scratch(r->source->host, &r->mirror, err));
    }
    PD_AUTO(char) *copy = pd_format("%s%s", r->mirror->path, git->folder);
    PD_AUTO(pd_checkout) *checkout = NULL;
    if (pd_image_gits_fetch(r->sandbox, &r->gits, git->folder, whole, r->mirror->path, err) !=
            PD_OK ||
        pd_checkout_open(copy, true, &checkout, err) != PD_OK) {
        return pd_error_wrap(err, "read the image's repository at %s", git->folder);
    }
    note_index(r, git->folder, checkout);
    if (strcmp(git->folder, r->workdir) == 0) {
        r->image_checkout = PD_TAKE(checkout);
    }
    return PD_OK;
}

static pd_status filter_image(pd_repository *r, const pd_listing *listing, pd_error *err)
{
    const pd_filter *filter = &r->source->filter;
    PD_AUTO(pd_strings) excluded = {0};
    for (size_t i = 0; i < listing->count; i++) {
        const pd_file *file = &listing->files[i];
        pd_node node = {.path = file->path, .info.st_mode = file->stamp.mode};
        if (pd_filter_verdict(filter, &node) == PD_SKIP) {
            PD_TRY(pd_task_check_left_out(r->source->task, &r->tracked, file->path,
                                          S_ISDIR(file->stamp.mode), err));
            pd_strings_add(&excluded, file->path);
        }
    }
    return pd_sandbox_remove(r->sandbox, "", &excluded, err);
}

/* Another working tree of the same repository has the files of some other commit. */
static pd_status remove_inner_worktrees(const pd_repository *r, pd_error *err)
{
    const pd_image_git *outer = git_for(r, r->workdir);
    PD_AUTO(pd_strings) folders = {0};
    for (size_t i = 0; outer != NULL && i < r->gits.count; i++) {
        const pd_image_git *git = &r->gits.items[i];
        const char *inside = pd_path_beneath(r->workdir, git->folder);
        if (inside != NULL && git != outer && git->own != NULL &&
            strcmp(git->common, outer->common) == 0) {
            pd_strings_add(&folders, inside);
        }
    }
    return pd_sandbox_remove(r->sandbox, "", &folders, err);
}

static pd_status remove_image_history(const pd_repository *r, pd_error *err)
{
    PD_TRY(pd_image_gits_remove(r->sandbox, &r->gits, r->workdir, r->unsavable, err));
    return remove_inner_worktrees(r, err);
}

/* With the root goes the whole system, and `user` would mean nothing. */
static pd_status give(const pd_repository *r, const char *folder, pd_error *err)
{
    if (strcmp(folder, "/") != 0 && !pd_task_keeps_owners(r->source->task) &&
        pd_sandbox_give_tree(r->sandbox, folder, err) != PD_OK) {
        return pd_error_wrap(err, "give %s to the sandbox's user", folder);
    }
    return PD_OK;
}

/* Git refuses a repository whose working tree or git folder is another user's. */
static pd_status give_repository(const pd_repository *r, const pd_image_git *git, pd_error *err)
{
    if (history_of(r) == PD_TASK_HISTORY_KEEP) {
        PD_TRY(give(r, git->common, err));
        PD_TRY(give(r, git->own, err));
    } else if (pd_path_beneath(r->workdir, git->folder) == NULL) {
        return PD_OK;
    }
    return give(r, git->folder, err);
}

static pd_status adopt_image(pd_repository *r, const pd_listing *listing, pd_error *err)
{
    for (size_t i = 0; i < r->gits.count; i++) {
        if (is_principal(r, &r->gits.items[i])) {
            PD_TRY(read_image_git(r, &r->gits.items[i], err));
            PD_TRY(give_repository(r, &r->gits.items[i], err));
        }
    }
    if (history_of(r) != PD_TASK_HISTORY_KEEP) {
        PD_TRY(remove_image_history(r, err));
    }
    PD_TRY(filter_image(r, listing, err));
    return give(r, r->workdir, err);
}

static pd_status remove_history_at(const pd_repository *r, const char *path, pd_error *err)
{
    mode_t mode = 0;
    PD_TRY(pd_sandbox_probe(r->sandbox, path, &mode, err));
    if (!S_ISDIR(mode)) {
        return PD_OK;
    }
    PD_AUTO(char) *real = NULL;
    PD_AUTO(pd_listing) listing = {0};
    PD_AUTO(pd_image_gits) gits = {0};
    PD_TRY(pd_sandbox_resolve(r->sandbox, path, &real, err));
    PD_TRY(pd_workdir_list(&(pd_workdir){r->sandbox, real}, false, &listing, err));
    PD_TRY(pd_image_gits_find(r->sandbox, real, &listing, &gits, err));
    return pd_image_gits_remove(r->sandbox, &gits, r->workdir, r->unsavable, err);
}

static pd_status copy_in(pd_repository *r, pd_error *err)
{
    PD_TRY(remove_image_history(r, err));
    const pd_locations *from = r->source->from;
    for (size_t i = 0; i < from->count && history_of(r) != PD_TASK_HISTORY_KEEP; i++) {
        if (from->items[i].kind == PD_LOCATION_SANDBOX) {
            PD_TRY(remove_history_at(r, from->items[i].pointer, err));
        }
    }
    PD_TRY(give(r, r->workdir, err));
    r->source->intake = r->intake;
    r->source->delivered = &r->delivered;
    PD_TRY(pd_task_source_put(r->source, r->sandbox, "", r->sandbox->user, err));
    pd_strings_sort(&r->delivered);
    note_index(r, r->workdir, r->source->checkout);
    pd_workdir workdir = workdir_of(r);
    PD_TRY(pd_workdir_list(&workdir, true, &r->copied, err));
    return r->intake != NULL ? pd_intake_finish(r->intake, &r->copied, err) : PD_OK;
}

pd_status pd_repository_lay_files(pd_repository *repository, pd_error *err)
{
    pd_sandbox *sandbox = repository->sandbox;
    pd_workdir workdir = workdir_of(repository);
    PD_AUTO(pd_listing) listing = {0};
    PD_TRY(pd_workdir_list(&workdir, false, &listing, err));
    PD_TRY(pd_sandbox_resolve(sandbox, "", &repository->workdir, err));
    PD_TRY(pd_image_gits_find(sandbox, repository->workdir, &listing, &repository->gits, err));
    return is_copied(repository) ? copy_in(repository, err)
                                 : adopt_image(repository, &listing, err);
}

typedef struct history {
    const pd_repository *repository;
    const pd_basis *commit; /* NULL: the checkout's own history */
} history;

static pd_status feed_history(void *context, pd_entry_sink sink, pd_error *err)
{
    const history *h = context;
    const pd_task_source *source = h->repository->source;
    pd_wait wait = pd_host_wait(source->host);
    if (h->commit == NULL) {
        bool everything = source->task->repo.history == PD_TASK_HISTORY_KEEP;
        return pd_history_copy(checkout_of(h->repository), everything, sink, wait, err);
    }
    size_t count = 0;
    PD_AUTO(void) *items = pd_basis_items(h->commit, &count);
    bool packed = likes_packs(h->repository->sandbox->instance->engine);
    return pd_history_fresh(h->repository->objects, items, count, packed, sink, wait, err);
}

static pd_status put_history(const pd_repository *r, const pd_basis *commit, pd_error *err)
{
    const pd_task *task = r->source->task;
    bool has_history = is_copied(r) ? r->source->checkout != NULL : r->mirror != NULL;
    bool wants_history = task->repo.history != PD_TASK_HISTORY_NONE;
    bool leaves_image_alone = !is_copied(r) && task->repo.history == PD_TASK_HISTORY_KEEP;
    if (wants_history && !has_history && !leaves_image_alone) {
        pd_log_printf(pd_host_log(r->source->host), PD_LOG_WARNING,
                      "%s: repo.history has nothing to keep: the repository has no .git", task->id);
    }
    /* A folder of the image that is no repository stays as it is, and so does one that is kept. */
    if (leaves_image_alone || (!is_copied(r) && r->gits.count == 0)) {
        return PD_OK;
    }
    history h = {r, wants_history && has_history ? NULL : commit};
    if (pd_sandbox_put_tree(r->sandbox, "", (pd_entry_source){feed_history, &h}, NULL, err) !=
        PD_OK) {
        return pd_error_wrap(err, "make its .git");
    }
    return PD_OK;
}

static bool is_in_index(const pd_repository *r, const char *path)
{
    return pd_strings_has_sorted(&r->tracked, path);
}

static pd_status list_for_commit(pd_repository *r, pd_listing *out, pd_error *err)
{
    if (is_copied(r) && r->source->task->files.count == 0) {
        *out = r->copied;
        r->copied = (pd_listing){0};
        return PD_OK;
    }
    pd_workdir workdir = workdir_of(r);
    PD_TRY(pd_workdir_list(&workdir, true, out, err));
    pd_listing_inherit(out, &r->copied, PD_TRUST_STAMPS);
    return PD_OK;
}

pd_status pd_repository_lay_history(pd_repository *repository, pd_listing *out, pd_error *err)
{
    pd_workdir workdir = workdir_of(repository);
    PD_AUTO(pd_basis) *commit = pd_basis_new(NULL);
    pd_listing *listing = &commit->listing;
    PD_TRY(list_for_commit(repository, listing, err));
    for (size_t i = 0; i < listing->count; i++) {
        pd_file *file = &listing->files[i];
        file->tracked =
            pd_file_is_leaf(file) && (is_in_index(repository, file->path) ||
                                      pd_strings_has_sorted(&repository->delivered, file->path));
    }
    for (size_t i = 0; i < repository->modules.count; i++) {
        pd_file *folder = pd_listing_find(listing, repository->modules.items[i]);
        if (folder != NULL) {
            folder->is_module = true;
        }
    }
    PD_TRY(pd_basis_settle(commit, &workdir, repository->objects, err));
    PD_TRY(put_history(repository, commit, err));

    /* A __pycache__ that merely lay in the folder is committed, to keep `git status` clean, but its
     * churn is no more the agent's work than a new one's. */
    pd_filter ignore = {.exclude = pd_strings_argv(&repository->source->task->diff.ignore)};
    for (size_t i = 0; i < listing->count; i++) {
        pd_file *file = &listing->files[i];
        file->tracked = file->tracked && (is_in_index(repository, file->path) ||
                                          pd_filter_keeps(&ignore, file->path, false));
    }
    *out = *listing;
    *listing = (pd_listing){0};
    return PD_OK;
}
