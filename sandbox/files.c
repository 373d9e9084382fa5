#include "sandbox/files.h"

#include <limits.h>
#include <string.h>

#include "base/path.h"
#include "sandbox/copy/folder.h"
#include "sandbox/wire/scan.h"

static pd_status ask_about(pd_sandbox *sandbox, const char *path, pd_request request,
                           const pd_exchange *exchange, pd_error *err)
{
    PD_AUTO(char) *absolute = pd_path_join(sandbox->workdir, path);
    request.args = (const char *[]){absolute, NULL};
    return pd_sandbox_ask(sandbox, request, exchange, err);
}

pd_status pd_sandbox_probe(pd_sandbox *sandbox, const char *path, mode_t *out, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {.max_bytes = 16};
    PD_TRY(ask_about(sandbox, path, (pd_request){.operation = PD_OP_PROBE},
                     &(pd_exchange){.output = pd_buffer_sink(&text)}, err));
    uint64_t mode = 0;
    if (!pd_parse_u64(pd_buffer_text(&text), &mode)) {
        return pd_error_set(err, PD_ERR_SANDBOX, "the sandbox gave no answer about %s", path);
    }
    *out = (mode_t)mode;
    return PD_OK;
}

pd_status pd_sandbox_resolve(pd_sandbox *sandbox, const char *path, char **out, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {.max_bytes = PATH_MAX};
    PD_TRY(ask_about(sandbox, path, (pd_request){.operation = PD_OP_RESOLVE},
                     &(pd_exchange){.output = pd_buffer_sink(&text)}, err));
    *out = pd_buffer_take(&text);
    return PD_OK;
}

pd_status pd_sandbox_give_tree(pd_sandbox *sandbox, const char *path, pd_error *err)
{
    pd_request request = {.operation = PD_OP_GIVE, .owner = sandbox->user};
    return ask_about(sandbox, path, request, &(pd_exchange){0}, err);
}

pd_status pd_sandbox_unpack(pd_sandbox *sandbox, const char *path, pd_entry_source tree,
                            const char *owner, unsigned flags, pd_error *err)
{
    pd_request request = {.operation = PD_OP_UNPACK, .flags = flags};
    request.owner = owner != NULL ? owner : sandbox->user;
    return ask_about(sandbox, path, request, &(pd_exchange){.input_tree = tree}, err);
}

pd_status pd_sandbox_put_tree(pd_sandbox *sandbox, const char *path, pd_entry_source tree,
                              const char *owner, pd_error *err)
{
    return pd_sandbox_unpack(sandbox, path, tree, owner,
                             owner != NULL ? PD_REQUEST_OWN_EVERYTHING : 0, err);
}

pd_status pd_sandbox_put_file(pd_sandbox *sandbox, const char *path, pd_lone_file file,
                              const char *owner, pd_error *err)
{
    PD_AUTO(char) *parent = pd_path_parent(path);
    file.entry.path = pd_path_name(path);
    if (!pd_path_is_plain(file.entry.path)) {
        return pd_error_set(err, PD_ERR_INVALID, "%s names a folder, where a file is needed", path);
    }
    return pd_sandbox_unpack(sandbox, parent, pd_lone_file_source(&file), owner, 0, err);
}

pd_status pd_sandbox_put_text(pd_sandbox *sandbox, const char *path, pd_span text, mode_t mode,
                              const char *owner, pd_error *err)
{
    pd_entry entry = {.mode = S_IFREG | mode, .size = text.length, .mtime.tv_sec = time(NULL)};
    return pd_sandbox_put_file(sandbox, path, (pd_lone_file){entry, pd_span_source(&text)}, owner,
                               err);
}

static pd_status ask_with_paths(pd_sandbox *sandbox, pd_request request, const char *root,
                                const pd_strings *paths, pd_exchange exchange, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {.max_bytes = PD_SCAN_MAX_BYTES};
    for (size_t i = 0; i < paths->count; i++) {
        PD_TRY(pd_buffer_add(&text, paths->items[i], strlen(paths->items[i]) + 1, err));
    }
    pd_span input = {text.data, text.length};
    exchange.input = pd_span_source(&input);
    return ask_about(sandbox, root, request, &exchange, err);
}

pd_status pd_sandbox_scan(pd_sandbox *sandbox, const char *root, const pd_strings *only_into,
                          bool baseline, pd_sink out, pd_error *err)
{
    pd_request request = {.operation = PD_OP_SCAN, .flags = baseline ? PD_REQUEST_BASELINE : 0};
    pd_exchange exchange = {.output = out};
    if (only_into == NULL) {
        return ask_about(sandbox, root, request, &exchange, err);
    }
    request.flags |= PD_REQUEST_SOME_FOLDERS;
    return ask_with_paths(sandbox, request, root, only_into, exchange, err);
}

pd_status pd_sandbox_remove(pd_sandbox *sandbox, const char *root, const pd_strings *paths,
                            pd_error *err)
{
    pd_request request = {.operation = PD_OP_REMOVE};
    return paths->count > 0 ? ask_with_paths(sandbox, request, root, paths, (pd_exchange){0}, err)
                            : PD_OK;
}

pd_status pd_sandbox_fetch(pd_sandbox *sandbox, const char *root, const pd_strings *paths,
                           pd_entry_sink sink, pd_error *err)
{
    pd_request request = {.operation = PD_OP_FETCH};
    pd_exchange exchange = {.output_tree = sink};
    return paths->count > 0 ? ask_with_paths(sandbox, request, root, paths, exchange, err) : PD_OK;
}

static pd_status feed_tree(void *context, pd_entry_sink sink, pd_error *err)
{
    const pd_sandbox_tree *tree = context;
    pd_request request = {.operation = PD_OP_PACK,
                          .exclude = tree->filter->exclude,
                          .include = tree->filter->include};
    return ask_about(tree->sandbox, tree->path, request, &(pd_exchange){.output_tree = sink}, err);
}

pd_entry_source pd_sandbox_source(pd_sandbox_tree *tree)
{
    return (pd_entry_source){feed_tree, tree};
}

typedef struct download {
    pd_meter meter;
    pd_sandbox_tree tree;
    pd_entry_sink entries;
    pd_sink bytes;
} download;

static pd_status spend(void *context, uint64_t bytes, pd_error *err)
{
    uint64_t *budget_bytes = context;
    if (bytes > *budget_bytes) {
        return pd_error_set(err, PD_ERR_LIMIT, "it passes the limit on what is copied out");
    }
    *budget_bytes -= bytes;
    return PD_OK;
}

static pd_status put_metered(void *context, const pd_entry *entry, pd_source content, pd_error *err)
{
    const download *d = context;
    PD_TRY(pd_meter_add(d->meter, entry->size, err));
    return pd_entry_put(d->entries, entry, content, err);
}

static pd_status write_metered(void *context, const void *data, size_t length, pd_error *err)
{
    const download *d = context;
    PD_TRY(pd_meter_add(d->meter, length, err));
    return pd_sink_write(d->bytes, data, length, err);
}

static pd_status feed_download(void *context, pd_entry_sink sink, pd_error *err)
{
    download *d = context;
    d->entries = sink;
    return feed_tree(&d->tree, (pd_entry_sink){put_metered, d}, err);
}

pd_status pd_sandbox_get_tree(pd_sandbox *sandbox, const char *path, const pd_filter *filter,
                              const char *host_path, uint64_t *budget_bytes, pd_error *err)
{
    download d = {.meter = {spend, budget_bytes}, .tree = {sandbox, path, filter}};
    return pd_folder_write(AT_FDCWD, host_path, &(pd_folder_options){0},
                           (pd_entry_source){feed_download, &d}, err);
}

pd_status pd_sandbox_get_file(pd_sandbox *sandbox, const char *path, const char *host_path,
                              uint64_t *budget_bytes, pd_error *err)
{
    return pd_sandbox_get_metered_file(sandbox, path, host_path, (pd_meter){spend, budget_bytes},
                                       err);
}

pd_status pd_sandbox_get_metered_file(pd_sandbox *sandbox, const char *path, const char *host_path,
                                      pd_meter meter, pd_error *err)
{
    mode_t mode = 0;
    PD_TRY(pd_sandbox_probe(sandbox, path, &mode, err));
    PD_AUTO(pd_new_file) file = PD_NEW_FILE;
    PD_TRY(pd_new_file_open(&file, AT_FDCWD, host_path, (mode & ACCESSPERMS) | S_IRUSR, err));
    download d = {meter, .bytes = pd_fd_sink(&file.fd)};
    PD_TRY(ask_about(sandbox, path, (pd_request){.operation = PD_OP_READ},
                     &(pd_exchange){.output = {write_metered, &d}}, err));
    return pd_new_file_commit(&file, false, err);
}
