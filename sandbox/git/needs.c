#include "sandbox/git/needs.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/git/checkout_parts.h"
#include "sandbox/git/codec.h"
#include "sandbox/git/export.h"
#include "sandbox/git/graph.h"
#include "sandbox/git/portable.h"

static void need(const pd_git_needs *needs, const char *folder, const char *name)
{
    PD_AUTO(char) *path = pd_path_join(folder, name);
    needs->add(needs->context, path, NULL);
}

/* A file whose lines, after `prefix`, are paths from `base`; and the way to each of those. */
static pd_status need_pointer(const pd_git_needs *needs, const pd_gitdir *gitdir, const char *base,
                              const char *name, const char *prefix, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {0};
    PD_TRY(pd_gitdir_read(gitdir, base, name, &text, err));
    need(needs, base, name);
    pd_span rest = {text.data, text.length};
    for (pd_span line; pd_span_split(&rest, '\n', &line);) {
        if (pd_span_skip(&line, prefix) && line.length > 0 && line.data[0] != '#') {
            PD_AUTO(char) *target = pd_strndup(line.data, strcspn(line.data, "\r\n"));
            need(needs, base, target);
        }
    }
    return PD_OK;
}

static pd_status keep_setting(const pd_setting *setting, pd_buffer *kept, pd_error *err)
{
    if (strcmp(setting->key, "core.excludesfile") == 0) {
        /* The other machine has another home. */
        PD_AUTO(char) *path = pd_git_expand_home(setting->value);
        pd_setting expanded = {setting->key, setting->subsection, path};
        return path != NULL ? pd_portable_print(kept, &expanded, err) : PD_OK;
    }
    bool is_read = pd_setting_is_portable(setting, true) ||
                   pd_starts_with(setting->key, "extensions.") ||
                   strcmp(setting->key, "checkout.defaultremote") == 0;
    return is_read ? pd_portable_print(kept, setting, err) : PD_OK;
}

static pd_status need_config(const pd_git_needs *needs, const pd_gitdir *gitdir, const char *folder,
                             const char *name, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {.max_bytes = PD_CONFIG_MAX_BYTES};
    PD_AUTO(pd_config) config = {0};
    PD_TRY(pd_gitdir_read(gitdir, folder, name, &text, err));
    PD_TRY(pd_config_parse(pd_buffer_text(&text), &config, err));
    PD_AUTO(pd_buffer) kept = {0};
    for (size_t i = 0; i < config.count; i++) {
        PD_TRY(keep_setting(&config.items[i], &kept, err));
    }
    PD_AUTO(char) *path = pd_path_join(folder, name);
    needs->add(needs->context, path, pd_buffer_text(&kept));
    return PD_OK;
}

/* What pd_gitdir_open reads of `path`. */
static pd_status need_gitdir(const pd_git_needs *needs, const char *path, const pd_gitdir *gitdir,
                             pd_error *err)
{
    struct stat info;
    need(needs, "", path);
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode)) {
        PD_AUTO(char) *parent = pd_path_parent(path);
        PD_TRY(need_pointer(needs, gitdir, parent, pd_path_name(path), "gitdir: ", err));
    }
    need(needs, gitdir->own, "HEAD");
    PD_TRY(need_pointer(needs, gitdir, gitdir->own, "commondir", "", err));
    PD_TRY(need_config(needs, gitdir, gitdir->common, "config", err));
    return need_config(needs, gitdir, gitdir->own, "config.worktree", err);
}

pd_status pd_gitdir_needs(const char *path, const pd_git_needs *needs, pd_error *err)
{
    PD_AUTO(pd_gitdir) *gitdir = NULL;
    PD_TRY(pd_gitdir_open(path, &gitdir, err));
    return gitdir != NULL ? need_gitdir(needs, path, gitdir, err) : PD_OK;
}

static pd_status need_objects(const pd_git_needs *needs, const pd_gitdir *gitdir, pd_error *err)
{
    PD_AUTO(pd_strings) folders = {0};
    PD_AUTO(pd_strings) files = {0};
    PD_TRY(pd_gitdir_object_folders(gitdir, &folders, err));
    PD_TRY(pd_gitdir_object_files(gitdir, &files, err));
    need(needs, gitdir->common, "objects");
    for (size_t i = 0; i < folders.count; i++) {
        PD_TRY(need_pointer(needs, gitdir, folders.items[i], "info/alternates", "", err));
    }
    for (size_t i = 0; i < files.count; i++) {
        need(needs, "", files.items[i]);
    }
    return PD_OK;
}

static pd_status need_past(const pd_git_needs *needs, const pd_gitdir *gitdir, pd_oid commit,
                           pd_git_use use, pd_error *err)
{
    PD_AUTO(pd_strings) names = {0};
    PD_TRY(pd_gitdir_list(gitdir, gitdir->common, "refs", &names, err));
    pd_strings_add_all(&names, (const char *[]){"objects", "packed-refs", "shallow", NULL});
    for (size_t i = 0; i < names.count; i++) {
        need(needs, gitdir->common, names.items[i]);
    }
    if (use == PD_GIT_USE_EVERYTHING || pd_gitdir_is_partial(gitdir)) {
        return need_objects(needs, gitdir, err);
    }
    return pd_oid_equal(commit, (pd_oid){0})
               ? PD_OK
               : pd_excerpts_add(needs->excerpts, gitdir, commit, use == PD_GIT_USE_ANCESTORS, err);
}

static pd_status settle(const pd_git_needs *needs, pd_excerpt *excerpt, bool *is_whole,
                        pd_error *err)
{
    PD_AUTO(pd_strings) files = {0};
    PD_TRY(pd_gitdir_object_files(excerpt->gitdir, &files, err));
    for (size_t i = 0; i < files.count && !*is_whole; i++) {
        *is_whole = needs->has(needs->context, files.items[i]);
    }
    if (*is_whole) {
        PD_TRY(need_objects(needs, excerpt->gitdir, err));
        pd_gitdir_free(PD_TAKE(excerpt->gitdir));
    }
    return PD_OK;
}

pd_status pd_git_needs_settle(const pd_git_needs *needs, pd_error *err)
{
    pd_excerpts *excerpts = needs->excerpts;
    for (size_t i = 0; i < excerpts->count;) {
        bool is_whole = false;
        if (excerpts->items[i].gitdir != NULL) {
            PD_TRY(settle(needs, &excerpts->items[i], &is_whole, err));
        }
        i = is_whole ? 0 : i + 1; /* its alternates may be among those before it */
    }
    return PD_OK;
}

static pd_status need_text(void *context, const char *folder, const char *name, const char *text,
                           pd_error *err)
{
    (void)err;
    const pd_git_needs *needs = context;
    PD_AUTO(char) *path = pd_path_join(folder, name);
    needs->add(needs->context, path, text != NULL ? text : "");
    return PD_OK;
}

static pd_status need_module(const pd_git_needs *needs, const char *root, const pd_module *module,
                             pd_git_use use, pd_error *err)
{
    const pd_gitdir *gitdir = module->gitdir;
    PD_AUTO(char) *worktree = pd_path_join(root, module->path);
    PD_AUTO(char) *dot_git = pd_path_join(worktree, ".git");
    PD_TRY(need_gitdir(needs, dot_git, gitdir, err));
    need(needs, gitdir->own, "index");
    need(needs, gitdir->common, "info/exclude");
    PD_AUTO(char) *excludes =
        pd_git_expand_home(pd_config_get(&gitdir->config, "core.excludesfile", NULL));
    if (excludes != NULL) {
        need(needs, worktree, excludes);
    }
    if (use != PD_GIT_USE_FILES) {
        PD_AUTO(pd_refs) refs = {0};
        PD_TRY(pd_refs_read(gitdir, &refs, err));
        PD_TRY(pd_portable_texts(gitdir, use == PD_GIT_USE_EVERYTHING,
                                 (pd_text_visitor){need_text, (void *)needs}, err));
        return need_past(needs, gitdir, refs.head, use, err);
    }
    return module->is_sparse ? need_objects(needs, gitdir, err) : PD_OK;
}

pd_status pd_checkout_needs(const pd_checkout *checkout, pd_git_use use, const pd_git_needs *needs,
                            pd_error *err)
{
    for (size_t i = 0; i < checkout->count; i++) {
        PD_TRY(need_module(needs, checkout->root, &checkout->modules[i], use, err));
    }
    return PD_OK;
}

static pd_status need_clone(const pd_git_needs *needs, const pd_git_url *url, const char *revision,
                            pd_git_use use, size_t nesting, pd_error *err);

static pd_status need_submodules(const pd_git_needs *needs, const pd_origin *origin, pd_git_use use,
                                 size_t nesting, pd_error *err)
{
    PD_AUTO(pd_index) index = {0};
    PD_AUTO(pd_config) modules = {0};
    PD_TRY(pd_graph_index(origin->database, origin->commit, needs->wait, &index, err));
    for (size_t i = 0; i < index.count; i++) {
        const pd_index_entry *item = &index.items[i];
        if (item->mode != PD_MODE_SUBMODULE) {
            continue;
        }
        PD_TRY(modules.count == 0 ? pd_export_read_modules(origin, &index, &modules, err) : PD_OK);
        const char *name = pd_export_submodule_name(&modules, item->path);
        PD_AUTO(pd_git_url) url = {0};
        if (name != NULL &&
            (pd_git_url_of_submodule(origin->url, pd_config_get(&modules, "submodule.url", name),
                                     &url, err) != PD_OK ||
             need_clone(needs, &url, pd_oid_format(item->id).hex, use, nesting + 1, err) !=
                 PD_OK)) {
            return pd_error_wrap(err, "submodule %s", item->path);
        }
    }
    return PD_OK;
}

static pd_status need_clone(const pd_git_needs *needs, const pd_git_url *url, const char *revision,
                            pd_git_use use, size_t nesting, pd_error *err)
{
    /* The clone itself refuses what is nested deeper. */
    if (url->text[0] != '/' || nesting > PD_SUBMODULE_MAX_NESTING) {
        return PD_OK;
    }
    PD_AUTO(pd_origin) origin = {.url = url};
    PD_TRY(pd_origin_open(&origin, revision, &(pd_clone_options){.wait = needs->wait}, err));
    PD_TRY(need_gitdir(needs, origin.path, origin.gitdir, err));
    PD_TRY(need_past(needs, origin.gitdir, origin.commit, use, err));
    pd_status status = need_submodules(needs, &origin, use, nesting, err);
    if (status == PD_ERR_NOT_FOUND) {
        err->status = PD_ERR_INVALID; /* the revision is there, so no fallback is next */
    }
    return status != PD_OK ? err->status : PD_OK;
}

pd_status pd_clone_needs(const char *url, const char *revision, pd_git_use use,
                         const pd_git_needs *needs, bool *is_on_host, pd_error *err)
{
    PD_AUTO(pd_git_url) parsed = {0};
    PD_TRY(pd_git_url_parse(url, &parsed, err));
    *is_on_host = parsed.text[0] == '/';
    return need_clone(needs, &parsed, revision, use, 0, err);
}
