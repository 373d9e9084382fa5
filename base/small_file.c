#include "base/small_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"

char *pd_small_file_text(const char *folder, const char *name)
{
    PD_AUTO(char) *path = pd_path_join(folder, name);
    PD_AUTO(pd_buffer) text = {0};
    pd_error ignored;
    if (pd_file_read(AT_FDCWD, path, &text, &ignored) != PD_OK) {
        return pd_strdup("");
    }
    if (text.length > 0 && text.data[text.length - 1] == '\n') {
        pd_buffer_truncate(&text, text.length - 1);
    }
    return pd_buffer_take(&text);
}

bool pd_small_file_is(const char *folder, const char *name, const char *text)
{
    PD_AUTO(char) *found = pd_small_file_text(folder, name);
    return strcmp(found, text) == 0;
}

pd_status pd_small_file_set(const char *folder, const char *name, const char *text, pd_error *err)
{
    PD_AUTO(char) *path = pd_path_join(folder, name);
    PD_AUTO(pd_fd) fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) < 0) {
        return pd_error_os(err, errno, "write %s to %s", text, path);
    }
    return PD_OK;
}
