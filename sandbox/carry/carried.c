#include "sandbox/carry/carried.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "sandbox/carry/pack.h"
#include "sandbox/wire/scan.h"

/* The first is written last and removed first, so a state that has it is whole. */
static const char files_name[] = "files.tar.zz";
static const char removed_name[] = "removed";

enum {
    NAME_DIGITS = 32
};

/* Names come back from files in the cache, and one that is damaged must not name a path. */
static char *path_of(const pd_engine *engine, const char *saved, const char *file)
{
    bool is_ours = pd_is_hex(saved, NAME_DIGITS);
    return pd_format("%s/%s/%s", engine->carried, is_ours ? saved : "none", file);
}

pd_status pd_carried_make(pd_engine *engine, pd_wait wait, char **saved, pd_error *err)
{
    (void)wait;
    char name[NAME_DIGITS + 1];
    pd_random_hex(name, sizeof name);
    PD_AUTO(char) *folder = pd_path_join(engine->carried, name);
    PD_TRY(pd_folder_make(AT_FDCWD, folder, 0700, err));
    *saved = pd_strdup(name);
    return PD_OK;
}

pd_status pd_carried_has(pd_engine *engine, const char *saved, pd_wait wait, bool *found,
                         pd_error *err)
{
    (void)wait;
    PD_AUTO(char) *path = path_of(engine, saved, files_name);
    *found = access(path, F_OK) == 0;
    return *found || errno == ENOENT ? PD_OK : pd_error_os(err, errno, "find %s", path);
}

pd_status pd_carried_forget(pd_engine *engine, const char *saved, pd_wait wait, pd_error *err)
{
    (void)wait;
    PD_AUTO(char) *files = path_of(engine, saved, files_name);
    PD_AUTO(char) *folder = pd_path_parent(files);
    PD_TRY(pd_remove_tree(AT_FDCWD, files, err));
    return pd_remove_tree(AT_FDCWD, folder, err);
}

pd_status pd_carried_remove(const pd_host *host, const char *backend, const char *saved,
                            pd_error *err)
{
    PD_AUTO(char) *folder = pd_format("%s/%s/" PD_CARRIED_FOLDER, pd_host_folder(host), backend);
    return pd_carried_forget(&(pd_engine){.carried = folder}, saved, (pd_wait){0}, err);
}

void pd_carried_sweep(pd_engine *engine, const pd_sweep *sweep, const pd_strings *named)
{
    pd_sweep_unnamed(sweep, engine->carried, named);
}

static pd_status write_files(const pd_engine *engine, const char *saved, pd_entry_source tree,
                             pd_error *err)
{
    PD_AUTO(char) *path = path_of(engine, saved, files_name);
    PD_AUTO(pd_new_file) file = PD_NEW_FILE;
    PD_TRY(pd_new_file_open(&file, AT_FDCWD, path, 0600, err));
    PD_TRY(pd_carried_pack(tree, pd_fd_sink(&file.fd), err));
    return pd_new_file_commit(&file, false, err);
}

pd_status pd_carried_fill_shelf(const pd_engine *engine, const char *shelf, pd_entry_source tree,
                                pd_error *err)
{
    return write_files(engine, shelf, tree, err);
}

typedef struct saving {
    pd_sandbox *sandbox;
    pd_wait wait;
    const char *removed_path;
} saving;

/* By way of entries, which holds the guest's stream to the ceilings of a tree. */
static pd_status feed_changes(void *context, pd_entry_sink sink, pd_error *err)
{
    const saving *s = context;
    PD_AUTO(pd_buffer) removed = {.max_bytes = PD_SCAN_MAX_BYTES};
    pd_exchange exchange = {
        .output_tree = sink, .errors = pd_buffer_sink(&removed), .wait = &s->wait};
    PD_TRY(pd_sandbox_ask(s->sandbox, (pd_request){.operation = PD_OP_CHANGES}, &exchange, err));
    return pd_file_replace(AT_FDCWD, s->removed_path, (pd_span){removed.data, removed.length},
                           false, err);
}

pd_status pd_carried_save(pd_sandbox *sandbox, pd_wait wait, char **saved, uint64_t *bytes,
                          pd_error *err)
{
    pd_engine *engine = sandbox->instance->engine;
    PD_AUTO(char) *name = NULL;
    PD_TRY(pd_carried_make(engine, wait, &name, err));
    PD_AUTO(char) *folder = pd_path_join(engine->carried, name);
    PD_AUTO(char) *removed = path_of(engine, name, removed_name);
    saving s = {sandbox, wait, removed};
    if (write_files(engine, name, (pd_entry_source){feed_changes, &s}, err) != PD_OK) {
        pd_error left_for_gc;
        (void)pd_carried_forget(engine, name, wait, &left_for_gc);
        return pd_error_wrap(err, "save the sandbox's files");
    }
    *bytes = pd_disk_bytes(folder);
    *saved = PD_TAKE(name);
    return PD_OK;
}

static pd_status ask_with_file(pd_sandbox *sandbox, pd_request request, const char *folder,
                               const char *saved, const char *name, pd_error *err)
{
    PD_AUTO(char) *path = path_of(sandbox->instance->engine, saved, name);
    PD_AUTO(pd_fd) file = -1;
    struct stat info;
    PD_TRY(pd_file_open(AT_FDCWD, path, &file, &info, err));
    request.args = (const char *[]){folder, NULL};
    request.flags |= request.operation == PD_OP_UNPACK ? PD_REQUEST_CARRIED : 0;
    bool is_idle = request.operation == PD_OP_REMOVE && info.st_size == 0;
    return is_idle ? PD_OK
                   : pd_sandbox_ask(sandbox, request, &(pd_exchange){.input = pd_fd_source(&file)},
                                    err);
}

/* A folder that the removals leave empty goes too, but it has changed, and so comes back. */
static pd_status restore(pd_sandbox *sandbox, const char *saved, pd_error *err)
{
    pd_request unpack = {.operation = PD_OP_UNPACK, .flags = PD_REQUEST_RESTORE};
    PD_TRY(ask_with_file(sandbox, (pd_request){.operation = PD_OP_REMOVE}, "/", saved, removed_name,
                         err));
    return ask_with_file(sandbox, unpack, "/", saved, files_name, err);
}

pd_status pd_carried_arrive(pd_sandbox *sandbox, const pd_instance_spec *spec, pd_error *err)
{
    if (spec->savable && pd_sandbox_ask(sandbox, (pd_request){.operation = PD_OP_MARK},
                                        &(pd_exchange){0}, err) != PD_OK) {
        return pd_error_wrap(err, "list the image's files");
    }
    if (spec->saved != NULL && restore(sandbox, spec->saved, err) != PD_OK) {
        return pd_error_wrap(err, "copy the prepared files in");
    }
    if (spec->shelf != NULL &&
        ask_with_file(sandbox, (pd_request){.operation = PD_OP_UNPACK}, PD_SHELF_PATH, spec->shelf,
                      files_name, err) != PD_OK) {
        return pd_error_wrap(err, "copy the agent's bundle in");
    }
    return PD_OK;
}
