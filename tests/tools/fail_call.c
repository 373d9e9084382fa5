/* Runs a command, lists each system call by which it changes a file, and fails one of them.
 *
 *     fail_call LIST PROGRAMS ROOT PATTERN NTH ERRNO once|lasting COMMAND...
 *
 * LIST gets a line "PROGRAM CALL PATH" for each, after a "!" if it was failed, or else a space. A
 * path beneath ROOT is given from there. Only processes whose program's name fits the glob PROGRAMS
 * count. The NTH call whose line fits the glob PATTERN fails, and with `lasting` all later calls
 * do. The exit status is the command's, unless a process outlives it.
 *
 * A seccomp filter hands the calls over. So those that a library makes inside libc cannot slip by,
 * as they would a preloaded library, and LeakSanitizer works, as it would not under ptrace. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NONE = -1,
    EXIT_BROKEN = 87,
    LAST_PROCESS_TIMEOUT_MS = 10000,
    CHANGING = O_CREAT | O_TRUNC | (O_TMPFILE & ~O_DIRECTORY),
};

/* Which arguments name the file. With `bits`, the call counts only if `flags` has one of them. */
typedef struct call {
    const char *name;
    unsigned number;
    int fd;
    int path;
    unsigned flags;
    unsigned bits;
} call;

#define CALL(name, ...)                                                                            \
    {                                                                                              \
#name, SYS_##name, __VA_ARGS__                                                             \
    }

static const call calls[] = {
    CALL(write, 0, NONE),
    CALL(writev, 0, NONE),
    CALL(pwrite64, 0, NONE),
    CALL(pwritev, 0, NONE),
    CALL(pwritev2, 0, NONE),
    CALL(sendfile, 0, NONE),
    CALL(splice, 2, NONE),
    CALL(copy_file_range, 2, NONE),
    CALL(fallocate, 0, NONE),
    CALL(ftruncate, 0, NONE),
    CALL(truncate, NONE, 0),
    CALL(fsync, 0, NONE),
    CALL(fdatasync, 0, NONE),
    CALL(syncfs, 0, NONE),
    CALL(sync_file_range, 0, NONE),
    CALL(openat, 0, 1, 2, CHANGING),
    CALL(mkdirat, 0, 1),
    CALL(mknodat, 0, 1),
    CALL(renameat, 2, 3),
    CALL(renameat2, 2, 3),
    CALL(linkat, 2, 3),
    CALL(symlinkat, 1, 2),
    CALL(unlinkat, 0, 1),
    CALL(fchmod, 0, NONE),
    CALL(fchmodat, 0, 1),
    CALL(fchown, 0, NONE),
    CALL(fchownat, 0, 1),
    CALL(utimensat, 0, 1),
    CALL(fsetxattr, 0, NONE),
    CALL(setxattr, NONE, 0),
    CALL(lsetxattr, NONE, 0),
#ifdef SYS_open /* newer architectures have only the forms above */
    CALL(open, NONE, 0, 1, CHANGING),
    CALL(creat, NONE, 0),
    CALL(mkdir, NONE, 0),
    CALL(mknod, NONE, 0),
    CALL(rename, NONE, 1),
    CALL(link, NONE, 1),
    CALL(symlink, NONE, 1),
    CALL(unlink, NONE, 0),
    CALL(rmdir, NONE, 0),
    CALL(chmod, NONE, 0),
    CALL(chown, NONE, 0),
    CALL(lchown, NONE, 0),
#endif
};

#define CALL_COUNT (sizeof calls / sizeof calls[0])

typedef struct plan {
    FILE *list;
    const char *programs;
    const char *root;
    const char *pattern;
    long to_go; /* calls that fit the pattern, up to the one that fails */
    int os_error;
    bool is_lasting;
    bool has_failed;
} plan;

_Noreturn static void die(const char *what)
{
    (void)fprintf(stderr, "fail_call: %s: %m\n", what);
    _exit(EXIT_BROKEN);
}

static int install_filter(void)
{
    struct sock_filter code[6 * CALL_COUNT + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    const struct sock_filter hand_over = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    unsigned short length = 1;
    for (const call *c = calls; c < calls + CALL_COUNT; c++) {
        unsigned flags = (unsigned)offsetof(struct seccomp_data, args) + 8 * c->flags;
        code[length++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, c->number, 0, c->bits != 0 ? 4 : 1);
        if (c->bits != 0) {
            code[length++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, flags);
            code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET, c->bits, 1, 0);
            code[length++] = allow;
        }
        code[length++] = hand_over;
    }
    code[length++] = allow;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
        return -1;
    }
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &(struct sock_fprog){length, code});
}

typedef struct launch {
    char **command;
    int listener;
    pid_t child;
} launch;

/* A filter belongs to the thread that installs it, and so spares the one that answers. */
static void *start_filtered(void *context)
{
    launch *l = context;
    l->listener = install_filter();
    if (l->listener < 0 || (l->child = fork()) < 0) {
        die("start under a seccomp filter");
    }
    if (l->child == 0) {
        sigset_t none;
        sigemptyset(&none);
        pthread_sigmask(SIG_SETMASK, &none, NULL);
        execv(l->command[0], l->command);
        _exit(127);
    }
    return NULL;
}

/* Empty if it cannot be read. */
static void read_link(unsigned thread, const char *name, char target[PATH_MAX])
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%u/%s", thread, name);
    ssize_t length = readlink(path, target, PATH_MAX - 1);
    target[length > 0 ? length : 0] = '\0';
}

static void find_path(const struct seccomp_notif *asked, const call *c, char *out, size_t bytes)
{
    char name[PATH_MAX] = "";
    char folder[PATH_MAX] = "";
    if (c->path != NONE) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
        struct iovec theirs = {(void *)asked->data.args[c->path], sizeof name - 1};
        (void)process_vm_readv((pid_t)asked->pid, &(struct iovec){name, sizeof name - 1}, 1,
                               &theirs, 1, 0);
    }
    if (name[0] != '/') {
        int fd = c->fd != NONE ? (int)asked->data.args[c->fd] : AT_FDCWD;
        char link[32];
        (void)snprintf(link, sizeof link, "fd/%d", fd);
        read_link(asked->pid, fd == AT_FDCWD ? "cwd" : link, folder);
    }
    bool needs_slash = name[0] != '\0' && strlen(folder) > 1;
    (void)snprintf(out, bytes, "%s%s%s", folder, needs_slash ? "/" : "", name);
}

/* Pipes and sockets have no path. */
static bool is_on_a_disk(const char *path)
{
    return path[0] == '/' && fnmatch("/@(@(dev|proc|sys)/|memfd:)*", path, FNM_EXTMATCH) != 0;
}

static bool should_fail(plan *p, const struct seccomp_notif *asked)
{
    const call *c = calls;
    while (c->number != (unsigned)asked->data.nr) {
        c++;
    }
    char program[PATH_MAX];
    char path[2 * PATH_MAX];
    read_link(asked->pid, "exe", program);
    if (fnmatch(p->programs, basename(program), FNM_EXTMATCH) != 0) {
        return false;
    }
    find_path(asked, c, path, sizeof path);
    if (!is_on_a_disk(path)) {
        return false;
    }
    size_t root = strlen(p->root);
    bool is_beneath = strncmp(path, p->root, root) == 0 && path[root] == '/';
    char line[4 * PATH_MAX];
    (void)snprintf(line, sizeof line, "%s %s %s", basename(program), c->name,
                   is_beneath ? path + root + 1 : path);
    bool fails =
        (p->has_failed && p->is_lasting) || (fnmatch(p->pattern, line, 0) == 0 && --p->to_go == 0);
    p->has_failed |= fails;
    (void)fprintf(p->list, "%c%s\n", fails ? '!' : ' ', line);
    return fails;
}

/* Either step fails if the caller has been killed meanwhile. */
static void answer(plan *p, int listener)
{
    struct seccomp_notif asked = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &asked) == 0) {
        bool fails = should_fail(p, &asked);
        struct seccomp_notif_resp reply = {.id = asked.id,
                                           .error = fails ? -p->os_error : 0,
                                           .flags = fails ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        (void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
}

/* Orphans come to us, so when we have no child, all that the command started has ended. */
static int supervise(plan *p, const launch *l, int deaths)
{
    int exit_status = NONE;
    for (;;) {
        struct pollfd ready[] = {{l->listener, POLLIN}, {deaths, POLLIN}};
        if (poll(ready, 2, exit_status == NONE ? -1 : LAST_PROCESS_TIMEOUT_MS) == 0) {
            errno = ETIMEDOUT;
            die("a process outlived the command");
        }
        if ((ready[0].revents & POLLIN) != 0) {
            answer(p, l->listener);
            continue;
        }
        (void)!read(deaths, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
        int status = 0;
        for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) != 0;) {
            if (ended < 0) {
                return exit_status;
            }
            if (ended == l->child) {
                exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
            }
        }
    }
}

int main(int argc, char **argv)
{
    if (argc < 9) {
        errno = EINVAL;
        die("LIST PROGRAMS ROOT PATTERN NTH ERRNO once|lasting COMMAND...");
    }
    plan p = {.list = fopen(argv[1], "we"),
              .programs = argv[2],
              .root = argv[3],
              .pattern = argv[4],
              .to_go = strtol(argv[5], NULL, 10),
              .os_error = (int)strtol(argv[6], NULL, 10),
              .is_lasting = strcmp(argv[7], "lasting") == 0};
    sigset_t child_ends;
    sigemptyset(&child_ends);
    sigaddset(&child_ends, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child_ends, NULL);
    int deaths = signalfd(-1, &child_ends, SFD_NONBLOCK | SFD_CLOEXEC);
    launch l = {argv + 8};
    pthread_t starter;
    if (p.list == NULL || deaths < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        pthread_create(&starter, NULL, start_filtered, &l) != 0) {
        die("begin");
    }
    pthread_join(starter, NULL);
    int exit_status = supervise(&p, &l, deaths);
    if (fclose(p.list) != 0) {
        die(argv[1]);
    }
    return exit_status;
}
