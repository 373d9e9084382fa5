/* Before the kernel changes a file's content, mode, times or links, or a folder's names, it copies
 * that and each folder above it to the upper layer. And an overlay in a user namespace has neither
 * redirects nor an index, so a lower file shows only at its own path, and as it was. */
#include "sandbox/backends/local/written.h"

#include <errno.h>
#include <string.h>

#include "base/fs.h"
#include "base/path.h"
#include "sandbox/backends/local/system.h"
#include "sandbox/copy/walk.h"

static bool has_only_the_overlay(const char *folder)
{
    for (size_t i = 0; pd_system_folder_at(i) != NULL; i++) {
        if (pd_path_beneath(pd_system_folder_at(i)->path, folder) != NULL) {
            return false;
        }
    }
    return strcmp(folder, "/") != 0 && pd_path_beneath(PD_GUEST_FOLDER, folder) == NULL;
}

/* Through no link. Returns 0 or an errno. */
static int open_in_layer(const char *layer, const char *folder, pd_fd *out)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    PD_AUTO(char) *names = pd_strdup(folder + 1);
    *out = open(layer, flags);
    int cause = *out < 0 ? EIO : 0;
    for (char *rest = names; cause == 0 && rest != NULL;) {
        PD_AUTO(pd_fd) parent = pd_fd_take(out);
        *out = openat(parent, strsep(&rest, "/"), flags);
        cause = *out < 0 ? errno : 0;
    }
    return cause;
}

static pd_status note_folder(void *folders, const pd_node *node, pd_verdict *verdict, pd_error *err)
{
    (void)err;
    bool is_listed = S_ISDIR(node->info.st_mode) && strcmp(node->name, ".git") != 0;
    if (is_listed) {
        pd_strings_add(folders, node->path);
    }
    *verdict = is_listed ? PD_TAKE_IT : PD_SKIP;
    return PD_OK;
}

bool pd_local_written(const char *lower, const char *upper, const char *folder, pd_wait wait,
                      pd_strings *out)
{
    PD_AUTO(pd_fd) below = -1;
    PD_AUTO(pd_fd) above = -1;
    if (folder[0] != '/' || !pd_path_is_plain(folder + 1) || !has_only_the_overlay(folder) ||
        open_in_layer(lower, folder, &below) != 0) {
        return false;
    }
    int cause = open_in_layer(upper, folder, &above);
    if (cause != 0) {
        return cause == ENOENT;
    }
    pd_error unreadable;
    pd_walk_options options = {{note_folder, out}, .wait = wait};
    if (pd_walk(above, &options, &unreadable) != PD_OK) {
        return false;
    }
    pd_strings_sort(out);
    return true;
}
