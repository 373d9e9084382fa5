#include "sandbox/backends/local/child.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "base/process.h"
#include "base/small_file.h"

/* A FIFO: it is bounded, and anyone can tell whether a process still holds it. */
#define ERRORS "stderr"

enum {
    START_TIMEOUT_MS = 60000,
    KILL_TIMEOUT_MS = 30000,
    ORPHAN_TIMEOUT_MS = 500,
};

static pd_status open_errors(pd_local_child *child, const pd_scratch *folder, pd_error *err)
{
    /* Nothing reads it before the end, so a writer that has filled it must not block. */
    if (mkfifoat(folder->fd, ERRORS, 0600) == 0) {
        child->errors = openat(folder->fd, ERRORS, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    }
    return child->errors >= 0 ? PD_OK : pd_error_os(err, errno, "make a FIFO in %s", folder->path);
}

/* *out is 0 if bubblewrap ends without a child. */
static pd_status read_guest_pid(int info, pd_wait wait, pid_t *out, pd_error *err)
{
    char text[1024];
    size_t length = 0;
    size_t more = 1;
    /* Only to the object's end: a wrapper script could keep the pipe open. */
    while (more > 0 && length < sizeof text && (length < 2 || !memmem(text, length, "}\n", 2))) {
        PD_TRY(pd_poll(&(struct pollfd){.fd = info, .events = POLLIN}, 1, wait, err));
        PD_TRY(
            pd_source_read(pd_fd_source(&info), text + length, sizeof text - length, &more, err));
        length += more;
    }
    PD_AUTO(json_t) *report = json_loadb(text, length, 0, NULL);
    *out = (pid_t)json_integer_value(json_object_get(report, "child-pid"));
    return PD_OK;
}

/* Bubblewrap has one child, and keeps its own pid until we reap it. So this tells the guest from a
 * stranger that has got its number. */
static bool guest_lives(const pd_local_child *child)
{
    PD_AUTO(char) *folder = pd_format("/proc/%d", child->guest);
    PD_AUTO(char) *status = pd_small_file_text(folder, "status");
    PD_AUTO(char) *parent = pd_format("\nPPid:\t%d\n", child->bubblewrap);
    return strstr(status, parent) != NULL;
}

/* Bubblewrap's end is open for reading too. If it lost its last reader with our death, bubblewrap
 * would die of SIGPIPE, and its child would wait for it for ever. */
static pd_status open_info(pd_fd *ours, pd_fd *its, pd_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return pd_error_os(err, errno, "make a pipe");
    }
    *ours = ends[0];
    PD_AUTO(pd_fd) writing = ends[1];
    PD_AUTO(char) *path = pd_format("/proc/self/fd/%d", writing);
    *its = open(path, O_RDWR | O_CLOEXEC);
    return *its >= 0 ? PD_OK : pd_error_os(err, errno, "open %s", path);
}

static pd_status spawn(pd_local_child *child, const pd_local_command *command, int stream,
                       pd_fd *info, pd_error *err)
{
    PD_AUTO(pd_fd) its_info = -1;
    PD_TRY(open_info(info, &its_info, err));
    int fds[PD_COMMAND_FIRST_FILE_FD + PD_COMMAND_FILES] = {
        stream, stream, child->errors, [PD_COMMAND_INFO_FD] = its_info};
    memcpy(fds + PD_COMMAND_FIRST_FILE_FD, command->files, sizeof command->files);
    pd_spawn_options options = {.argv = pd_strings_argv(&command->argv),
                                .env = (const char *const[]){NULL},
                                .fds = fds,
                                .fd_count = PD_COMMAND_FIRST_FILE_FD + command->file_count};
    pd_status status = pd_spawn(&options, &child->bubblewrap, err);
    if (status == PD_ERR_DENIED) {
        return pd_error_hint(err, "set XDG_CACHE_HOME to a folder that is not mounted noexec");
    }
    return status;
}

pd_status pd_local_child_start(pd_local_child *child, const pd_local_command *command, int stream,
                               const pd_scratch *folder, pd_wait wait, pd_error *err)
{
    PD_AUTO(pd_fd) info = -1;
    PD_TRY(open_errors(child, folder, err));
    PD_TRY(spawn(child, command, stream, &info, err));
    if (read_guest_pid(info, pd_wait_within(wait, START_TIMEOUT_MS), &child->guest, err) != PD_OK) {
        return pd_error_wrap(err, "start bubblewrap");
    }
    PD_AUTO(pd_fd) handle = child->guest > 0 ? (int)syscall(SYS_pidfd_open, child->guest, 0) : -1;
    if (handle >= 0 && guest_lives(child)) {
        child->guest_handle = pd_fd_take(&handle);
    }
    return PD_OK;
}

bool pd_local_child_ends(const pd_local_child *child, pd_wait wait)
{
    pd_error ended;
    while (child->bubblewrap != 0) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)child->bubblewrap, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            info.si_pid != 0) {
            break;
        }
        if (pd_sleep(1, wait, &ended) != PD_OK) {
            return false;
        }
    }
    return true;
}

static void kill_guest(const pd_local_child *child)
{
    if (child->guest_handle >= 0) {
        (void)syscall(SYS_pidfd_send_signal, child->guest_handle, SIGKILL, NULL, 0);
    } else if (child->guest > 0 && guest_lives(child)) {
        (void)kill(child->guest, SIGKILL);
    } else {
        /* A child that bubblewrap has not told us of is still in its process group. */
        (void)kill(-child->bubblewrap, SIGKILL);
    }
}

pd_status pd_local_child_stop(pd_local_child *child, pd_error *err)
{
    pd_wait wait = pd_wait_within((pd_wait){0}, KILL_TIMEOUT_MS);
    if (child->bubblewrap != 0) {
        kill_guest(child);
        child->exit_code = pd_reap(child->bubblewrap, wait);
        child->bubblewrap = 0;
    }
    /* Bubblewrap outlasts the guest unless it was killed itself, as for want of memory. */
    struct pollfd exited = {.fd = child->guest_handle, .events = POLLIN};
    if (exited.fd >= 0 && pd_poll(&exited, 1, wait, err) != PD_OK && poll(&exited, 1, 0) != 1) {
        return pd_error_set(err, PD_ERR_SANDBOX, "process %d does not end, though it was killed",
                            child->guest);
    }
    return PD_OK;
}

char *pd_local_child_last_words(const pd_local_child *child, size_t max_bytes)
{
    char text[PD_CHUNK_BYTES + 1];
    ssize_t got = read(child->errors, text, PD_CHUNK_BYTES);
    size_t length = got > 0 ? (size_t)got : 0;
    while (length > 0 && text[length - 1] == '\n') {
        length--;
    }
    text[length] = '\0';
    return pd_printable(text + length - PD_MIN(length, max_bytes));
}

void pd_local_child_cleanup(pd_local_child *child)
{
    pd_fd_cleanup(&child->guest_handle);
    pd_fd_cleanup(&child->errors);
}

bool pd_local_child_is_gone(const pd_scratch *folder)
{
    PD_AUTO(pd_fd) errors = openat(folder->fd, ERRORS, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (errors < 0) {
        return errno == ENOENT;
    }
    /* An empty FIFO reads as ended only when nobody could write to it. */
    pd_wait wait = pd_wait_within((pd_wait){0}, ORPHAN_TIMEOUT_MS);
    pd_error still_there;
    char text[4 * PD_KIB];
    while (read(errors, text, sizeof text) != 0) {
        if (pd_sleep(2, wait, &still_there) != PD_OK) {
            return false;
        }
    }
    return true;
}
