#include "sandbox/backends/local/saved.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/path.h"

enum {
    NAME_DIGITS = 32
};

pd_status pd_local_saved_adopt(const pd_local_engine *engine, int at, const char *root, char **name,
                               pd_error *err)
{
    char fresh[NAME_DIGITS + 1];
    pd_random_hex(fresh, sizeof fresh);
    PD_AUTO(char) *path = pd_path_join(engine->saved, fresh);
    PD_TRY(pd_folder_make(AT_FDCWD, engine->saved, 0700, err));
    if (renameat(at, root, AT_FDCWD, path) != 0) {
        return pd_error_os(err, errno, "create %s", path);
    }
    *name = pd_strdup(fresh);
    return PD_OK;
}

pd_status pd_local_make_shelf(pd_engine *base, pd_wait wait, char **saved, pd_error *err)
{
    (void)wait;
    const pd_local_engine *engine = (const pd_local_engine *)base;
    char name[NAME_DIGITS + 1];
    pd_random_hex(name, sizeof name);
    PD_TRY(pd_root_make_folder(engine->scratch->fd, name, 0755, engine->owner, err));
    return pd_local_saved_adopt(engine, engine->scratch->fd, name, saved, err);
}

pd_status pd_local_saved_find(const pd_local_engine *engine, const char *name, char **path,
                              pd_error *err)
{
    /* Names come back from files in the cache, and one that is damaged must not name a path. */
    if (!pd_is_hex(name, NAME_DIGITS)) {
        return pd_error_set(err, PD_ERR_NOT_FOUND, "no prepared files are called \"%s\"", name);
    }
    PD_AUTO(char) *place = pd_path_join(engine->saved, name);
    struct stat info;
    if (lstat(place, &info) != 0) {
        return pd_error_os(err, errno, "find the prepared files %s", place);
    }
    *path = PD_TAKE(place);
    return PD_OK;
}

pd_status pd_local_has_saved(pd_engine *base, const char *saved, pd_wait wait, bool *found,
                             pd_error *err)
{
    (void)wait;
    PD_AUTO(char) *path = NULL;
    pd_status status = pd_local_saved_find((const pd_local_engine *)base, saved, &path, err);
    if (status != PD_OK && status != PD_ERR_NOT_FOUND) {
        return status;
    }
    *found = status == PD_OK;
    return PD_OK;
}

pd_status pd_local_forget(pd_engine *base, const char *saved, pd_wait wait, pd_error *err)
{
    (void)wait;
    const pd_local_engine *engine = (const pd_local_engine *)base;
    PD_AUTO(char) *path = NULL;
    pd_status status = pd_local_saved_find(engine, saved, &path, err);
    if (status != PD_OK) {
        return status == PD_ERR_NOT_FOUND ? PD_OK : status;
    }
    /* Moved away first, so that the name never means half of the files. Never into a new folder,
     * for which a full disk may have no room. */
    PD_AUTO(char) *trash = engine->scratch != NULL ? pd_path_join(engine->scratch->path, saved)
                                                   : pd_format("%s.gone", path);
    if (rename(path, trash) != 0) {
        return errno == ENOENT ? PD_OK : pd_error_os(err, errno, "remove %s", path);
    }
    return pd_remove_tree(AT_FDCWD, trash, err);
}

void pd_local_sweep_stored(pd_engine *base, const pd_sweep *sweep, const pd_strings *named)
{
    pd_sweep_unnamed(sweep, ((const pd_local_engine *)base)->saved, named);
}
