#include "runner/grade/route.h"

#include <string.h>

#include "base/path.h"
#include "runner/grade/impose.h"

void pd_route_cleanup(pd_route *route)
{
    pd_strings_cleanup(&route->links);
    pd_strings_cleanup(&route->targets);
    free(PD_TAKE(route->reached));
    free(PD_TAKE(route->end));
}

char *pd_route_absolute(const pd_sandbox *sandbox, const char *path)
{
    PD_AUTO(char) *joined = pd_path_join(sandbox->workdir, path);
    return pd_path_normalize(joined);
}

pd_status pd_route_find(pd_sandbox *sandbox, const char *path, pd_route *out, pd_error *err)
{
    out->reached = pd_strdup("/");
    const char *rest = path + 1;
    while (*rest != '\0') {
        PD_AUTO(char) *name = pd_strndup(rest, strcspn(rest, "/"));
        PD_AUTO(char) *next = pd_path_join(out->reached, name);
        PD_AUTO(char) *real = NULL;
        mode_t mode = 0;
        PD_TRY(pd_sandbox_probe(sandbox, next, &mode, err));
        if (mode == 0) {
            break;
        }
        if (!S_ISDIR(mode)) {
            return pd_error_set(err, PD_ERR_INVALID, "%s is a file, where a folder is needed",
                                next);
        }
        PD_TRY(pd_sandbox_resolve(sandbox, next, &real, err));
        if (real[0] != '/') {
            return pd_error_set(err, PD_ERR_SANDBOX, "the sandbox gave no answer about %s", next);
        }
        if (strcmp(real, next) != 0) {
            pd_strings_add(&out->links, next);
            pd_strings_add(&out->targets, real);
        }
        free(out->reached);
        out->reached = PD_TAKE(real);
        rest += strlen(name) + (rest[strlen(name)] == '/');
    }
    out->end = *rest != '\0' ? pd_path_join(out->reached, rest) : pd_strdup(out->reached);
    return PD_OK;
}

/* `target` is NULL for a folder. */
static pd_status impose_one(pd_sandbox *sandbox, const char *path, const char *target,
                            pd_error *err)
{
    pd_lone_file one = {{.path = path + 1,
                         .mode = target != NULL ? S_IFLNK | 0777 : S_IFDIR | 0755,
                         .mtime.tv_sec = time(NULL),
                         .target = target}};
    return pd_impose(sandbox, "/", pd_lone_file_source(&one), err);
}

pd_status pd_route_restore(const pd_route *route, const char *folder, pd_sandbox *sandbox,
                           pd_error *err)
{
    for (size_t i = 0; i < route->links.count; i++) {
        const char *link = route->links.items[i];
        const char *target = route->targets.items[i];
        PD_TRY(impose_one(sandbox, target, NULL, err));
        PD_AUTO(char) *now = NULL;
        if (pd_sandbox_resolve(sandbox, link, &now, err) != PD_OK || strcmp(now, target) != 0) {
            PD_TRY(impose_one(sandbox, link, target, err));
        }
    }
    return impose_one(sandbox, folder, NULL, err);
}
