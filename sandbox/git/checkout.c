#include "sandbox/git/checkout.h"

#include <errno.h>
#include <pwd.h>
#include <search.h>
#include <string.h>

#include "base/path.h"
#include "sandbox/copy/entry.h"
#include "sandbox/git/checkout_parts.h"
#include "sandbox/git/dotgit.h"
#include "sandbox/git/graph.h"

#define CONFIGS_MAX_BYTES (64 * PD_MIB)

static pd_status add_expanded(pd_database *database, const pd_index_entry *entry, size_t *seen,
                              pd_index *into, pd_error *err)
{
    size_t first = into->count;
    PD_TRY(S_ISDIR(entry->mode) ? pd_graph_folder(database, entry->id, entry->path, seen, into, err)
                                : pd_index_add(into, entry->path, entry->mode, entry->id, err));
    for (size_t i = first; i < into->count; i++) {
        into->items[i].flags = entry->flags;
        into->items[i].more_flags = entry->more_flags;
    }
    return PD_OK;
}

/* Puts the files of each folder that a sparse index names in its place. */
static pd_status expand_index(pd_module *module, pd_error *err)
{
    if (pd_gitdir_is_sha256(module->gitdir)) {
        return pd_error_set(err, PD_ERR_UNSUPPORTED, "SHA-256 trees cannot be read");
    }
    PD_AUTO(pd_database) *database = NULL;
    PD_TRY(pd_database_of(module->gitdir, &database, err));
    PD_AUTO(pd_index) sparse = module->index;
    module->index = (pd_index){0};
    size_t seen = 0;
    for (size_t i = 0; i < sparse.count; i++) {
        PD_TRY(add_expanded(database, &sparse.items[i], &seen, &module->index, err));
    }
    return PD_OK;
}

static pd_status read_index(pd_module *module, pd_error *err)
{
    const pd_gitdir *gitdir = module->gitdir;
    PD_AUTO(pd_buffer) bytes = {.max_bytes = PD_INDEX_MAX_BYTES};
    PD_TRY(pd_gitdir_read(gitdir, gitdir->own, "index", &bytes, err));
    if (bytes.data != NULL &&
        pd_index_parse((pd_span){bytes.data, bytes.length}, pd_gitdir_is_sha256(gitdir),
                       &module->index, err) != PD_OK) {
        return pd_error_wrap(err, "%s/index", gitdir->own);
    }
    module->is_sparse = module->index.has_folders;
    if (module->is_sparse && expand_index(module, err) != PD_OK) {
        err->status = err->status == PD_ERR_NOT_FOUND ? PD_ERR_INVALID : err->status;
        (void)pd_error_wrap(err, "expand the sparse index %s/index", gitdir->own);
        return pd_error_hint(
            err, "run `git sparse-checkout reapply --no-sparse-index` in that repository");
    }
    return PD_OK;
}

static pd_status weigh_module(pd_checkout *checkout, const pd_module *module, pd_error *err)
{
    const pd_index *index = &module->index;
    checkout->entry_count += index->count;
    checkout->path_bytes += index->path_bytes + index->count * strlen(module->path);
    checkout->config_bytes += module->gitdir->config.held_bytes;
    if (checkout->entry_count > PD_TREE_MAX_ENTRIES ||
        checkout->path_bytes > PD_INDEX_MAX_PATH_BYTES) {
        return pd_error_set(err, PD_ERR_LIMIT,
                            "%s tracks more than %zu files, or %zu bytes of their paths",
                            checkout->root, PD_TREE_MAX_ENTRIES, PD_INDEX_MAX_PATH_BYTES);
    }
    if (checkout->config_bytes > CONFIGS_MAX_BYTES) {
        return pd_error_set(err, PD_ERR_LIMIT,
                            "%s and its submodules have more than %zu MiB of settings",
                            checkout->root, CONFIGS_MAX_BYTES / PD_MIB);
    }
    return PD_OK;
}

/* Adds nothing if the folder has no repository, or if a link is on the way to it. */
static pd_status add_module(pd_checkout *checkout, const char *path, bool confined, pd_error *err)
{
    PD_AUTO(char) *folder = pd_path_join(checkout->root, path);
    PD_AUTO(char) *real = realpath(folder, NULL);
    if (real == NULL || strcmp(real, folder) != 0) {
        return PD_OK;
    }
    PD_AUTO(char) *dot_git = pd_path_join(folder, ".git");
    pd_gitdir *gitdir = NULL;
    PD_TRY(pd_gitdir_open_walled(checkout->walls, dot_git, confined ? checkout->root : NULL,
                                 &gitdir, err));
    if (gitdir == NULL) {
        return PD_OK;
    }
    checkout->modules = pd_grow(checkout->modules, checkout->count, sizeof(pd_module));
    pd_module *module = &checkout->modules[checkout->count++];
    *module = (pd_module){.path = pd_strdup(path), .gitdir = gitdir};
    if (path[0] != '\0') {
        pd_ignore_add_boundary(checkout->rules, path);
    }
    PD_TRY(read_index(module, err));
    return weigh_module(checkout, module, err);
}

/* Lists one module's files, and adds its submodules to the end of the modules. */
static pd_status take_entries(pd_checkout *checkout, size_t number, bool confined, pd_error *err)
{
    const pd_module module = checkout->modules[number];
    for (size_t i = 0; i < module.index.count; i++) {
        const pd_index_entry *entry = &module.index.items[i];
        if (i > 0 && strcmp(entry[-1].path, entry->path) == 0) {
            continue;
        }
        char *path = pd_path_join(module.path, entry->path);
        bool is_submodule = entry->mode == PD_MODE_SUBMODULE;
        pd_strings_adopt(is_submodule ? &checkout->submodules : &checkout->tracked, path);
        if (is_submodule) {
            PD_TRY(add_module(checkout, path, confined, err));
        }
    }
    return PD_OK;
}

pd_status pd_checkout_open(const char *folder, bool confined, pd_checkout **out, pd_error *err)
{
    return pd_checkout_open_walled(NULL, folder, confined, out, err);
}

pd_status pd_checkout_open_walled(const pd_walls *walls, const char *folder, bool confined,
                                  pd_checkout **out, pd_error *err)
{
    PD_AUTO(pd_checkout) *checkout = pd_alloc(sizeof *checkout);
    confined = confined || walls != NULL;
    checkout->walls = walls;
    checkout->rules = pd_ignore_new();
    checkout->root = realpath(folder, NULL);
    if (checkout->root == NULL) {
        return pd_error_os(err, errno, "open the folder %s", folder);
    }
    PD_TRY(add_module(checkout, "", confined, err));
    for (size_t i = 0; i < checkout->count; i++) {
        PD_TRY(take_entries(checkout, i, confined, err));
    }
    if (checkout->count > 1) {
        pd_strings_sort(&checkout->tracked);
        pd_strings_sort(&checkout->submodules);
    }
    *out = checkout->count > 0 ? PD_TAKE(checkout) : NULL;
    return PD_OK;
}

void pd_checkout_free(pd_checkout *checkout)
{
    if (checkout == NULL) {
        return;
    }
    for (size_t i = 0; i < checkout->count; i++) {
        pd_module *module = &checkout->modules[i];
        pd_index_cleanup(&module->index);
        pd_gitdir_free(module->gitdir);
        free(module->path);
    }
    tdestroy(checkout->folders_read, free);
    pd_ignore_free(checkout->rules);
    pd_strings_cleanup(&checkout->tracked);
    pd_strings_cleanup(&checkout->submodules);
    free(checkout->modules);
    free(checkout->root);
    free(checkout);
}

const pd_strings *pd_checkout_tracked(const pd_checkout *checkout)
{
    return &checkout->tracked;
}

const pd_strings *pd_checkout_submodules(const pd_checkout *checkout)
{
    return &checkout->submodules;
}

static bool has_at_or_beneath(const pd_strings *paths, const char *path, bool is_folder)
{
    if (pd_strings_has_sorted(paths, path)) {
        return true;
    }
    if (!is_folder) {
        return false;
    }
    PD_AUTO(char) *prefix = pd_format("%s/", path);
    size_t at = pd_strings_lower_bound(paths, prefix);
    return at < paths->count && pd_starts_with(paths->items[at], prefix);
}

char *pd_git_expand_home(const char *path)
{
    if (path[0] != '~') {
        return pd_strdup(path);
    }
    const char *rest = strchrnul(path, '/');
    PD_AUTO(char) *user = pd_strndup(path + 1, (size_t)(rest - path) - 1);
    char text[4096];
    struct passwd entry;
    struct passwd *found = NULL;
    const char *home = getenv("HOME");
    if (user[0] != '\0') {
        (void)getpwnam_r(user, &entry, text, sizeof text, &found);
        home = found != NULL ? found->pw_dir : NULL;
    }
    return home != NULL ? pd_format("%s%s", home, rest) : NULL;
}

/* An untrusted repository may not name a file of the host's. Within walls it names its tenant's. */
static pd_status read_excludes_file(const char *root, const pd_module *module, pd_buffer *into,
                                    pd_error *err)
{
    const char *setting = pd_config_get(&module->gitdir->config, "core.excludesfile", NULL);
    PD_AUTO(char) *worktree = pd_path_join(root, module->path);
    if (module->gitdir->walls != NULL && setting[0] != '\0') {
        return pd_gitdir_read(module->gitdir, worktree, setting, into, err);
    }
    if (setting[0] == '\0' || module->gitdir->fence != NULL) {
        return PD_OK;
    }
    PD_AUTO(char) *name = pd_git_expand_home(setting);
    if (name == NULL) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "%s/config: core.excludesFile is %s, but that home folder is unknown",
                            module->gitdir->common, setting);
    }
    PD_AUTO(char) *file = pd_path_join(worktree, name);
    struct stat info;
    if (stat(file, &info) == 0 && S_ISCHR(info.st_mode)) {
        return PD_OK; /* /dev/null, the usual way to have none */
    }
    return pd_gitdir_read(module->gitdir, "", file, into, err) == PD_OK
               ? PD_OK
               : pd_error_wrap(err, "core.excludesFile of %s", worktree);
}

static pd_status add_rules(pd_checkout *checkout, const char *folder, pd_buffer *text,
                           pd_error *err)
{
    pd_ignore_add(checkout->rules, folder, (pd_span){pd_buffer_text(text), text->length});
    pd_buffer_truncate(text, 0);
    return pd_ignore_check(checkout->rules, err);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Reads, once, the rules of this folder and of those above it in its module. */
static pd_status read_rules(pd_checkout *checkout, const pd_module *module, const char *folder,
                            pd_error *err)
{
    if (tfind(folder, &checkout->folders_read, compare_texts) != NULL) {
        return PD_OK;
    }
    PD_AUTO(pd_buffer) text = {.max_bytes = PD_IGNORE_FILE_MAX_BYTES};
    if (strcmp(folder, module->path) != 0) {
        PD_AUTO(char) *parent = pd_path_parent(folder);
        PD_TRY(read_rules(checkout, module, parent, err));
    } else {
        PD_TRY(read_excludes_file(checkout->root, module, &text, err));
        PD_TRY(add_rules(checkout, folder, &text, err));
        PD_TRY(pd_gitdir_read(module->gitdir, module->gitdir->common, "info/exclude", &text, err));
        PD_TRY(add_rules(checkout, folder, &text, err));
    }
    /* Git does not follow a .gitignore that is a link. */
    struct stat info;
    PD_AUTO(char) *file = pd_format("%s/%s/.gitignore", checkout->root, folder);
    if (pd_gitdir_lstat(module->gitdir, file, &info) && S_ISREG(info.st_mode)) {
        PD_TRY(pd_gitdir_read(module->gitdir, "", file, &text, err));
        PD_TRY(add_rules(checkout, folder, &text, err));
    }
    (void)tsearch(pd_strdup(folder), &checkout->folders_read, compare_texts);
    return PD_OK;
}

pd_status pd_checkout_ignores(pd_checkout *checkout, const char *path, bool is_folder,
                              bool *ignored, pd_error *err)
{
    *ignored = false;
    if (has_at_or_beneath(&checkout->tracked, path, is_folder) ||
        has_at_or_beneath(&checkout->submodules, path, is_folder)) {
        return PD_OK;
    }
    const pd_module *module = &checkout->modules[checkout->count - 1];
    while (module > checkout->modules && pd_path_beneath(module->path, path) == NULL) {
        module--;
    }
    PD_AUTO(char) *folder = pd_path_parent(path);
    PD_TRY(read_rules(checkout, module, folder, err));
    *ignored = pd_ignore_match(checkout->rules, path, is_folder);
    return PD_OK;
}

static pd_status feed_module(const char *root, const pd_module *module, pd_entry_sink sink,
                             pd_error *err)
{
    PD_AUTO(pd_buffer) rules = {.max_bytes = PD_IGNORE_FILE_MAX_BYTES};
    PD_TRY(read_excludes_file(root, module, &rules, err));
    PD_TRY(rules.length > 0 ? pd_buffer_add(&rules, "\n", 1, err) : PD_OK);
    PD_TRY(pd_gitdir_read(module->gitdir, module->gitdir->common, "info/exclude", &rules, err));
    PD_AUTO(pd_dotgit) out = {.sink = sink, .worktree = module->path};
    PD_TRY(pd_dotgit_text(&out, "HEAD", "ref: refs/heads/main\n", err));
    PD_TRY(pd_dotgit_bytes(&out, "info/exclude", (pd_span){rules.data, rules.length}, err));
    return pd_dotgit_index(&out, &module->index, err);
}

pd_status pd_checkout_feed_rules(const pd_checkout *checkout, pd_entry_sink sink, pd_error *err)
{
    for (size_t i = 0; i < checkout->count; i++) {
        PD_TRY(feed_module(checkout->root, &checkout->modules[i], sink, err));
    }
    return PD_OK;
}
