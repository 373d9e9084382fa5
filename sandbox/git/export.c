#include "sandbox/git/export.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/git/attributes.h"
#include "sandbox/git/codec.h"
#include "sandbox/git/dotgit.h"
#include "sandbox/git/graph.h"

#define CONVERTED_MAX_BYTES (2 * PD_GIB)

enum {
    MAX_SUBMODULES = 1000,
    LFS_POINTER_MAX_BYTES = 1024,
};

/* What the repositories of one clone share. */
typedef struct exporter {
    const pd_clone_options *options;
    pd_entry_sink sink;
    struct timespec now;
    size_t submodules;
    char *lfs_pointer; /* the path of the first */
} exporter;

static void exporter_cleanup(exporter *all)
{
    free(all->lfs_pointer);
}

typedef struct repository {
    exporter *all;
    const pd_origin *origin;
    const char *folder;
    size_t nesting;
    pd_index index;
    pd_attributes *attributes;
    pd_config modules; /* of .gitmodules */
    pd_buffer config;
} repository;

static pd_status send_repository(repository *r, pd_error *err);

static void repository_cleanup(repository *r)
{
    pd_index_cleanup(&r->index);
    pd_attributes_free(r->attributes);
    pd_config_cleanup(&r->modules);
    pd_buffer_cleanup(&r->config);
}

/* Adds the text of a regular file of the commit, if it has one there. */
static pd_status read_text(const pd_origin *origin, const pd_index *index, const char *path,
                           pd_buffer *into, pd_error *err)
{
    const pd_index_entry *entry = pd_index_find(index, path);
    if (entry == NULL || !S_ISREG(entry->mode)) {
        return PD_OK;
    }
    PD_AUTO(git_odb_object) *blob = NULL;
    PD_TRY(pd_database_read(origin->database, entry->id, GIT_OBJECT_BLOB, &blob, err));
    pd_span text = pd_object_content(blob);
    return pd_buffer_add(into, text.data, text.length, err) == PD_OK
               ? PD_OK
               : pd_error_wrap(err, "%s", path);
}

static pd_status read_attributes(repository *r, pd_error *err)
{
    /* Sorted, each folder comes after those above it. */
    PD_AUTO(pd_strings) folders = {0};
    for (size_t i = 0; i < r->index.count; i++) {
        if (strcmp(pd_path_name(r->index.items[i].path), ".gitattributes") == 0) {
            pd_strings_adopt(&folders, pd_path_parent(r->index.items[i].path));
        }
    }
    pd_strings_sort(&folders);
    r->attributes = pd_attributes_new();
    for (size_t i = 0; i < folders.count; i++) {
        PD_AUTO(char) *path = pd_path_join(folders.items[i], ".gitattributes");
        PD_AUTO(pd_buffer) text = {0};
        PD_TRY(read_text(r->origin, &r->index, path, &text, err));
        PD_TRY(pd_attributes_add(r->attributes, folders.items[i], (pd_span){text.data, text.length},
                                 err));
    }
    return PD_OK;
}

pd_status pd_export_read_modules(const pd_origin *origin, const pd_index *index, pd_config *out,
                                 pd_error *err)
{
    PD_AUTO(pd_buffer) text = {.max_bytes = PD_CONFIG_MAX_BYTES};
    PD_TRY(read_text(origin, index, ".gitmodules", &text, err));
    return pd_config_parse(pd_buffer_text(&text), out, err) == PD_OK
               ? PD_OK
               : pd_error_wrap(err, ".gitmodules");
}

static bool is_lfs_pointer(const pd_strings *attributes, pd_span content)
{
    return content.length < LFS_POINTER_MAX_BYTES && pd_strings_has(attributes, "filter=lfs") &&
           pd_span_skip(&content, "version https://git-lfs.github.com/spec/");
}

static pd_status send_file(const repository *r, const pd_index_entry *file, pd_entry *entry,
                           pd_error *err)
{
    PD_AUTO(git_odb_object) *blob = NULL;
    PD_TRY(pd_database_read(r->origin->database, file->id, GIT_OBJECT_BLOB, &blob, err));
    pd_span content = pd_object_content(blob);
    if (S_ISLNK(file->mode)) {
        PD_AUTO(char) *target = pd_strndup(content.data, content.length);
        pd_entry link = *entry;
        link.mode = S_IFLNK | 0777;
        link.target = target;
        return pd_entry_put(r->all->sink, &link, (pd_source){0}, err);
    }
    PD_AUTO(pd_strings) values = {0};
    PD_AUTO(pd_buffer) converted = {.max_bytes = CONVERTED_MAX_BYTES};
    pd_attributes_of(r->attributes, file->path, &values);
    if (r->all->lfs_pointer == NULL && is_lfs_pointer(&values, content)) {
        r->all->lfs_pointer = pd_strdup(entry->path);
    }
    PD_TRY(pd_attributes_convert(&values, file->id, &content, &converted, err));
    entry->mode = file->mode;
    entry->size = content.length;
    return pd_entry_put(r->all->sink, entry, pd_span_source(&content), err);
}

const char *pd_export_submodule_name(const pd_config *modules, const char *path)
{
    for (size_t i = modules->count; i-- > 0;) {
        const pd_setting *setting = &modules->items[i];
        if (strcmp(setting->key, "submodule.path") == 0 && strcmp(setting->value, path) == 0) {
            const char *update = pd_config_get(modules, "submodule.update", setting->subsection);
            return strcmp(update, "none") != 0 ? setting->subsection : NULL;
        }
    }
    return NULL;
}

static pd_status send_submodule(repository *r, const char *name, pd_oid commit, const char *folder,
                                pd_error *err)
{
    if (++r->all->submodules > MAX_SUBMODULES || r->nesting == PD_SUBMODULE_MAX_NESTING) {
        return pd_error_set(err, PD_ERR_LIMIT, "more than %d submodules, or %d within one another",
                            MAX_SUBMODULES, PD_SUBMODULE_MAX_NESTING);
    }
    PD_AUTO(pd_git_url) url = {0};
    PD_TRY(pd_git_url_of_submodule(r->origin->url,
                                   pd_config_get(&r->modules, "submodule.url", name), &url, err));
    PD_TRY(pd_config_print(&r->config, "submodule.url", name, url.text, err));
    PD_AUTO(pd_origin) origin = {.url = &url};
    if (pd_origin_open(&origin, pd_oid_format(commit).hex, r->all->options, err) != PD_OK) {
        return pd_error_wrap(err, "submodule %s", url.text);
    }
    PD_AUTO(repository) inner = {r->all, &origin, folder, r->nesting + 1};
    return send_repository(&inner, err);
}

static pd_status send_item(repository *r, const pd_index_entry *item, pd_error *err)
{
    PD_TRY(pd_wait_check(r->all->options->wait, err));
    if (pd_git_refuses_path(item->path, S_ISLNK(item->mode))) {
        return pd_error_set(err, PD_ERR_INVALID, "git refuses this path");
    }
    PD_AUTO(char) *path = pd_path_join(r->folder, item->path);
    pd_entry entry = {.path = path, .mode = S_IFDIR | 0755, .mtime = r->all->now};
    if (item->mode != PD_MODE_SUBMODULE) {
        return send_file(r, item, &entry, err);
    }
    PD_TRY(pd_entry_put(r->all->sink, &entry, (pd_source){0}, err));
    const char *name = pd_export_submodule_name(&r->modules, item->path);
    return name != NULL ? send_submodule(r, name, item->id, path, err) : PD_OK;
}

static void clone_refs(const pd_origin *origin, pd_refs *out)
{
    out->head = origin->commit;
    if (origin->branch != NULL) {
        out->branch = pd_format("refs/heads/%s", origin->branch);
        pd_refs_add(out, out->branch, origin->commit);
    }
    for (size_t i = 0; i < origin->refs.count; i++) {
        const pd_ref *ref = &origin->refs.items[i];
        const char *branch = pd_path_beneath("refs/heads", ref->name);
        if (ref->target == NULL && branch != NULL) {
            PD_AUTO(char) *name = pd_format("refs/remotes/origin/%s", branch);
            pd_refs_add(out, name, ref->id);
        } else if (ref->target == NULL && pd_starts_with(ref->name, "refs/tags/")) {
            pd_refs_add(out, ref->name, ref->id);
        }
    }
}

static pd_status describe_remote(repository *r, const pd_refs *refs, pd_error *err)
{
    pd_buffer *text = &r->config;
    PD_TRY(pd_config_print(text, "remote.url", "origin", r->origin->url->text, err));
    PD_TRY(pd_config_print(text, "remote.fetch", "origin", "+refs/heads/*:refs/remotes/origin/*",
                           err));
    if (refs->branch == NULL || pd_refs_resolve(&r->origin->refs, refs->branch) == NULL) {
        return PD_OK;
    }
    PD_TRY(pd_config_print(text, "branch.remote", r->origin->branch, "origin", err));
    return pd_config_print(text, "branch.merge", r->origin->branch, refs->branch, err);
}

static pd_status send_dotgit(repository *r, pd_error *err)
{
    const pd_gitdir *gitdir = r->origin->gitdir;
    PD_AUTO(pd_dotgit) out = {r->all->sink, r->all->options->wait, r->folder};
    PD_AUTO(pd_refs) refs = {0};
    PD_AUTO(pd_buffer) shallow = {0};
    clone_refs(r->origin, &refs);
    PD_TRY(describe_remote(r, &refs, err));
    PD_TRY(pd_config_print(&r->config, PD_DOTGIT_SOURCE, NULL, r->origin->url->text, err));
    if (r->nesting == 0 && r->all->lfs_pointer != NULL) {
        PD_TRY(pd_config_print(&r->config, PD_DOTGIT_LFS_POINTER, NULL, r->all->lfs_pointer, err));
    }
    PD_TRY(pd_dotgit_begin(&out, r->config.data, err));
    PD_TRY(pd_dotgit_refs(&out, &refs, err));
    PD_TRY(pd_dotgit_index(&out, &r->index, err));
    PD_TRY(pd_gitdir_read(gitdir, gitdir->common, "shallow", &shallow, err));
    if (shallow.data != NULL) {
        PD_TRY(pd_dotgit_text(&out, "shallow", shallow.data, err));
    }
    return pd_dotgit_objects(&out, gitdir, err);
}

static pd_status send_files(repository *r, pd_error *err)
{
    PD_TRY(pd_graph_index(r->origin->database, r->origin->commit, r->all->options->wait, &r->index,
                          err));
    PD_TRY(read_attributes(r, err));
    for (size_t i = 0; i < r->index.count; i++) {
        const pd_index_entry *item = &r->index.items[i];
        if (item->mode == PD_MODE_SUBMODULE && r->modules.count == 0) {
            PD_TRY(pd_export_read_modules(r->origin, &r->index, &r->modules, err));
        }
        if (send_item(r, item, err) != PD_OK) {
            return pd_error_wrap(err, "%s", item->path);
        }
    }
    return PD_OK;
}

static pd_status send_repository(repository *r, pd_error *err)
{
    pd_status status = send_files(r, err);
    if (status == PD_ERR_NOT_FOUND && pd_gitdir_is_partial(r->origin->gitdir)) {
        err->status = PD_ERR_INVALID;
        return pd_error_hint(err, "%s is a partial clone: run " PD_DOTGIT_REFETCH " there",
                             r->origin->url->text);
    }
    return status == PD_OK ? send_dotgit(r, err) : status;
}

pd_status pd_export(const pd_origin *origin, const pd_clone_options *options, pd_entry_sink sink,
                    pd_error *err)
{
    PD_AUTO(exporter) all = {options, sink};
    (void)clock_gettime(CLOCK_REALTIME, &all.now);
    PD_AUTO(repository) top = {&all, origin, ""};
    return send_repository(&top, err);
}
