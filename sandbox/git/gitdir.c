#include "sandbox/git/gitdir.h"

#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "sandbox/copy/entry.h"
#include "sandbox/git/codec.h"

enum {
    POINTER_MAX_BYTES = 65536,
    MAX_OBJECT_FOLDERS = 64,
    MAX_LIST_DEPTH = 32,
};

static pd_status outside(const char *path, pd_error *err)
{
    return pd_error_set(err, PD_ERR_DENIED, "%s leads outside the repository's folder", path);
}

/* What does not resolve is refused too if it might have led outside, so that the answer tells
 * nothing of the host's files. */
static bool may_lead_outside(const char *fence, const char *missing)
{
    PD_AUTO(char) *path = pd_strdup(missing);
    for (;;) {
        struct stat info;
        PD_AUTO(char) *real = realpath(path, NULL);
        if (real != NULL) {
            return pd_path_beneath(fence, real) == NULL;
        }
        if (lstat(path, &info) == 0 || strcmp(pd_path_name(path), "..") == 0 || path[0] != '/') {
            return true;
        }
        char *parent = pd_path_parent(path);
        free(path);
        path = parent;
    }
}

static pd_status resolve_walled(const pd_walls *walls, const char *folder, const char *name,
                                char **out, pd_error *err)
{
    const char *start = pd_walled_name(walls, folder[0] != '\0' ? folder : name);
    if (start == NULL) {
        return outside(name, err);
    }
    PD_AUTO(char) *path = pd_path_join(start, folder[0] != '\0' ? name : "");
    *out = pd_walled_locate(walls, path);
    return *out != NULL || errno == ENOENT || errno == ENOTDIR
               ? PD_OK
               : pd_error_os(err, errno, "open %s", path);
}

/* The real path, or NULL if it is missing. With a `folder`, the name may come from a file. */
static pd_status resolve(const pd_gitdir *gitdir, const char *folder, const char *name, char **out,
                         pd_error *err)
{
    if (gitdir->walls != NULL) {
        return resolve_walled(gitdir->walls, folder, name, out, err);
    }
    const char *fence = gitdir->fence;
    PD_AUTO(char) *path = pd_path_join(folder, name);
    PD_AUTO(char) *real = realpath(path, NULL);
    int cause = errno;
    if (fence != NULL &&
        (real != NULL ? pd_path_beneath(fence, real) == NULL : may_lead_outside(fence, path))) {
        return outside(path, err);
    }
    if (real == NULL && cause != ENOENT && cause != ENOTDIR) {
        return pd_error_os(err, cause, "open %s", path);
    }
    *out = PD_TAKE(real);
    return PD_OK;
}

bool pd_gitdir_lstat(const pd_gitdir *gitdir, const char *path, struct stat *info)
{
    const char *name = gitdir->walls != NULL ? pd_walled_name(gitdir->walls, path) : path;
    return name != NULL && pd_walled_lstat(gitdir->walls, name, info);
}

pd_status pd_gitdir_read(const pd_gitdir *gitdir, const char *folder, const char *name,
                         pd_buffer *into, pd_error *err)
{
    PD_AUTO(char) *path = NULL;
    PD_TRY(resolve(gitdir, folder, name, &path, err));
    if (path == NULL) {
        return PD_OK;
    }
    PD_TRY(pd_buffer_add(into, "", 0, err));
    return pd_file_read(AT_FDCWD, path, into, err);
}

/* Resolves the path that follows `prefix` in the file `folder`/`name`. *out is NULL if there is no
 * such file. */
static pd_status follow(const pd_gitdir *gitdir, const char *folder, const char *name,
                        const char *prefix, char **out, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {.max_bytes = POINTER_MAX_BYTES};
    PD_TRY(pd_gitdir_read(gitdir, folder, name, &text, err));
    if (text.data == NULL) {
        return PD_OK;
    }
    text.data[strcspn(text.data, "\r\n")] = '\0';
    if (pd_starts_with(text.data, prefix)) {
        PD_TRY(resolve(gitdir, folder, text.data + strlen(prefix), out, err));
    }
    if (*out == NULL) {
        (void)pd_error_set(err, PD_ERR_INVALID, "%s/%s points at no repository", folder, name);
        return pd_error_hint(err, "run `git worktree repair`, or delete that file");
    }
    return PD_OK;
}

static pd_status find_own(pd_gitdir *gitdir, const char *path, pd_error *err)
{
    struct stat info;
    PD_TRY(resolve(gitdir, "", path, &gitdir->own, err));
    if (gitdir->own == NULL || (stat(gitdir->own, &info) == 0 && S_ISDIR(info.st_mode))) {
        return PD_OK;
    }
    free(PD_TAKE(gitdir->own));
    PD_AUTO(char) *parent = pd_path_parent(path);
    return follow(gitdir, parent, pd_path_name(path), "gitdir: ", &gitdir->own, err);
}

static pd_status read_config(pd_gitdir *gitdir, const char *folder, const char *name, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {.max_bytes = PD_CONFIG_MAX_BYTES};
    PD_TRY(pd_gitdir_read(gitdir, folder, name, &text, err));
    if (pd_config_parse(pd_buffer_text(&text), &gitdir->config, err) != PD_OK) {
        return pd_error_wrap(err, "%s/%s", folder, name);
    }
    return PD_OK;
}

pd_status pd_gitdir_open(const char *path, pd_gitdir **out, pd_error *err)
{
    return pd_gitdir_open_walled(NULL, path, NULL, out, err);
}

pd_status pd_gitdir_open_walled(const pd_walls *walls, const char *path, const char *fence,
                                pd_gitdir **out, pd_error *err)
{
    *out = NULL;
    PD_AUTO(pd_gitdir) *gitdir = pd_alloc(sizeof *gitdir);
    gitdir->walls = pd_walled_name(walls, path) != NULL ? walls : NULL;
    gitdir->fence = pd_strdup(gitdir->walls != NULL ? walls->root : fence);
    PD_TRY(find_own(gitdir, path, err));
    PD_AUTO(char) *head = NULL;
    if (gitdir->own != NULL) {
        PD_TRY(resolve(gitdir, gitdir->own, "HEAD", &head, err));
    }
    if (head == NULL) {
        return PD_OK;
    }
    PD_TRY(follow(gitdir, gitdir->own, "commondir", "", &gitdir->common, err));
    if (gitdir->common == NULL) {
        gitdir->common = pd_strdup(gitdir->own);
    }
    PD_TRY(read_config(gitdir, gitdir->common, "config", err));
    PD_TRY(read_config(gitdir, gitdir->own, "config.worktree", err));
    *out = PD_TAKE(gitdir);
    return PD_OK;
}

void pd_gitdir_free(pd_gitdir *gitdir)
{
    if (gitdir != NULL) {
        pd_config_cleanup(&gitdir->config);
        free(gitdir->own);
        free(gitdir->common);
        free(gitdir->fence);
        free(gitdir);
    }
}

bool pd_gitdir_is_sha256(const pd_gitdir *gitdir)
{
    return strcmp(pd_config_get(&gitdir->config, "extensions.objectformat", NULL), "sha256") == 0;
}

bool pd_gitdir_is_partial(const pd_gitdir *gitdir)
{
    for (size_t i = 0; i < gitdir->config.count; i++) {
        const char *key = gitdir->config.items[i].key;
        if (strcmp(key, "remote.promisor") == 0 || strcmp(key, "extensions.partialclone") == 0) {
            return true;
        }
    }
    return false;
}

typedef struct listing {
    const pd_gitdir *gitdir;
    const char *root;
    pd_strings *paths;
    size_t seen;
} listing;

/* What is listed is later opened by its path, by libgit2 too, and the system would follow a link
 * otherwise than we do. */
static pd_status walled_mode_of(const listing *l, const char *whole, mode_t *out, pd_error *err)
{
    struct stat info;
    if (!pd_gitdir_lstat(l->gitdir, whole, &info)) {
        return errno == ENOENT || errno == ENOTDIR ? PD_OK : pd_error_os(err, errno, "%s", whole);
    }
    PD_AUTO(char) *real = NULL;
    PD_TRY(resolve(l->gitdir, "", whole, &real, err));
    if (real == NULL || strcmp(real, whole) != 0) {
        pd_error_set(err, PD_ERR_DENIED,
                     "%s is or lies in a link, which a server does not follow there", whole);
        return pd_error_hint(err, "make the repository a whole clone");
    }
    *out = info.st_mode;
    return PD_OK;
}

/* Follows a link, within the fence. What has vanished, as under `git gc`, has the mode 0. */
static pd_status mode_of(const listing *l, const char *path, bool check, mode_t *out, pd_error *err)
{
    struct stat info;
    PD_AUTO(char) *whole = pd_path_join(l->root, path);
    if (l->gitdir->walls != NULL) {
        return walled_mode_of(l, whole, out, err);
    }
    *out = lstat(whole, &info) == 0 ? info.st_mode : 0;
    if (check || S_ISLNK(*out)) {
        PD_AUTO(char) *real = NULL;
        PD_TRY(resolve(l->gitdir, l->root, path, &real, err));
        *out = real != NULL && stat(real, &info) == 0 ? info.st_mode : 0;
    }
    return PD_OK;
}

static pd_status list_from(listing *l, const char *path, size_t depth, pd_error *err)
{
    mode_t mode = 0;
    PD_TRY(mode_of(l, path, depth == 0, &mode, err));
    if (S_ISREG(mode)) {
        pd_strings_add(l->paths, path);
    }
    if (mode == 0 || S_ISREG(mode)) {
        return PD_OK;
    }
    PD_AUTO(char) *whole = pd_path_join(l->root, path);
    PD_AUTO(pd_fd) folder = -1;
    PD_AUTO(pd_strings) names = {0};
    PD_TRY(pd_folder_open(AT_FDCWD, whole, &folder, err));
    PD_TRY(pd_folder_names(folder, PD_TREE_MAX_ENTRIES, &names, err));
    l->seen += names.count;
    if (depth > MAX_LIST_DEPTH || l->seen > PD_TREE_MAX_ENTRIES) {
        return pd_error_set(err, PD_ERR_LIMIT, "%s is too deep, or has too many files", whole);
    }
    for (size_t i = 0; i < names.count; i++) {
        PD_AUTO(char) *inner = pd_path_join(path, names.items[i]);
        PD_TRY(list_from(l, inner, depth + 1, err));
    }
    return PD_OK;
}

pd_status pd_gitdir_list(const pd_gitdir *gitdir, const char *folder, const char *name,
                         pd_strings *paths, pd_error *err)
{
    return list_from(&(listing){gitdir, folder, paths, 0}, name, 0, err);
}

static pd_status add_object_folder(const pd_gitdir *gitdir, const char *from, const char *name,
                                   pd_strings *folders, pd_error *err)
{
    PD_AUTO(char) *folder = NULL;
    PD_TRY(resolve(gitdir, from, name, &folder, err));
    if (folder == NULL || pd_strings_has(folders, folder)) {
        return PD_OK;
    }
    if (folders->count == MAX_OBJECT_FOLDERS) {
        return pd_error_set(err, PD_ERR_LIMIT, "%s has too many alternates", gitdir->common);
    }
    /* libgit2 would follow any link in it, and wait for ever on a FIFO. Listing refuses both. */
    PD_AUTO(pd_strings) files = {0};
    if (gitdir->fence != NULL) {
        PD_TRY(pd_gitdir_list(gitdir, folder, "", &files, err));
    }
    pd_strings_add(folders, folder);
    return PD_OK;
}

pd_status pd_gitdir_object_folders(const pd_gitdir *gitdir, pd_strings *out, pd_error *err)
{
    PD_TRY(add_object_folder(gitdir, gitdir->common, "objects", out, err));
    for (size_t i = 0; i < out->count; i++) {
        PD_AUTO(pd_buffer) text = {.max_bytes = POINTER_MAX_BYTES};
        PD_TRY(pd_gitdir_read(gitdir, out->items[i], "info/alternates", &text, err));
        pd_span rest = {text.data, text.length};
        for (pd_span line; pd_span_split(&rest, '\n', &line);) {
            PD_AUTO(char) *name = pd_strndup(line.data, line.length);
            if (name[0] != '#') {
                PD_TRY(add_object_folder(gitdir, out->items[i], name, out, err));
            }
        }
    }
    return PD_OK;
}

const char *pd_object_file_name(const char *path)
{
    const char *slash = memrchr(path, '/', (size_t)(pd_path_name(path) - path) - 1);
    return slash + 1;
}

/* Half of a pack is one that is being written or removed. */
static bool is_object_file(const pd_strings *all, const char *name)
{
    static const char hex[] = "0123456789abcdef";
    const char *suffix = strrchr(name, '.');
    if (suffix == NULL) {
        return strspn(name, hex) == 2 && name[2] == '/' && strspn(name + 3, hex) == 38 &&
               name[41] == '\0';
    }
    PD_AUTO(char) *pack = pd_format("%.*s.pack", (int)(suffix - name), name);
    PD_AUTO(char) *index = pd_format("%.*s.idx", (int)(suffix - name), name);
    return pd_starts_with(name, "pack/") && strchr(name + strlen("pack/"), '/') == NULL &&
           pd_strings_has_sorted(all, pack) && pd_strings_has_sorted(all, index) &&
           (strcmp(name, pack) == 0 || strcmp(name, index) == 0 ||
            strcmp(suffix, ".promisor") == 0);
}

pd_status pd_gitdir_object_files(const pd_gitdir *gitdir, pd_strings *out, pd_error *err)
{
    PD_AUTO(pd_strings) folders = {0};
    PD_AUTO(pd_strings) earlier = {0};
    PD_TRY(pd_gitdir_object_folders(gitdir, &folders, err));
    for (size_t i = 0; i < folders.count; i++) {
        PD_AUTO(pd_strings) names = {0};
        PD_TRY(pd_gitdir_list(gitdir, folders.items[i], "", &names, err));
        pd_strings_sort(&names);
        size_t first = out->count;
        for (size_t j = 0; j < names.count; j++) {
            const char *name = names.items[j];
            if (is_object_file(&names, name) && !pd_strings_has_sorted(&earlier, name)) {
                pd_strings_adopt(out, pd_path_join(folders.items[i], name));
            }
        }
        for (; first < out->count; first++) {
            pd_strings_add(&earlier, pd_object_file_name(out->items[first]));
        }
        pd_strings_sort(&earlier);
    }
    return PD_OK;
}
