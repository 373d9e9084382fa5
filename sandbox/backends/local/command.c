#include "sandbox/backends/local/command.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/path.h"
#include "base/small_file.h"
#include "sandbox/backends/local/system.h"
#include "sandbox/guest/launch.h"

#define ADD(list, ...) pd_strings_add_all((list), (const char *const[]){__VA_ARGS__, NULL})
#define MAX_COPY_BYTES (128 * PD_KIB) /* a copy in /etc counts as the sandbox's memory */
#define MAX_SHM_BYTES ((uint64_t)64 * PD_MIB)

static const struct {
    const char *path;
    const char *text;
    bool joins_hosts; /* with the network, the host's own file follows */
} own_settings[] = {
    {"/etc/passwd",
     PD_LOCAL_USER ":x:" PD_LOCAL_USER_ID ":" PD_LOCAL_USER_ID "::" PD_LOCAL_HOME ":/bin/sh\n"},
    {"/etc/group", PD_LOCAL_USER ":x:" PD_LOCAL_USER_ID ":\n"},
    {"/etc/hosts", "127.0.0.1 localhost " PD_LOCAL_HOSTNAME "\n::1 localhost\n", true},
    {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
};

typedef struct builder {
    const pd_local_engine *engine;
    const pd_local_plan *plan;
    pd_strings *launcher;
    pd_strings *bubblewrap;
    size_t shares;
} builder;

/* The path by which bubblewrap finds one of ours. The caller frees it. */
static char *reach(builder *build, const char *path)
{
    if (!build->engine->owner.other) {
        return pd_strdup(path);
    }
    ADD(build->launcher, "--share", path);
    return pd_format(PD_LAUNCH_SHARES "/%zu", build->shares++);
}

static void add_isolation(builder *build)
{
    pd_strings *options = build->bubblewrap;
    ADD(options, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
        "--unshare-cgroup-try", "--uid", PD_LOCAL_USER_ID, "--gid", PD_LOCAL_USER_ID, "--hostname",
        PD_LOCAL_HOSTNAME, "--cap-drop", "ALL", "--new-session", "--as-pid-1", "--chdir", "/",
        "--info-fd");
    pd_strings_adopt(options, pd_format("%d", PD_COMMAND_INFO_FD));
    if (!build->plan->network) {
        ADD(options, "--unshare-net");
    }
    if (pd_bubblewrap_has(&build->engine->bubblewrap, PD_BUBBLEWRAP_DISABLE_USERNS)) {
        ADD(options, "--disable-userns");
    }
}

static void add_root(builder *build, const char *layers)
{
    PD_AUTO(char) *root = pd_path_join(layers, PD_LAYER_ROOT);
    if (build->plan->lower == NULL) {
        ADD(build->bubblewrap, "--bind", root, "/");
    } else {
        PD_AUTO(char) *lower = reach(build, build->plan->lower);
        PD_AUTO(char) *work = pd_path_join(layers, PD_LAYER_WORK);
        ADD(build->bubblewrap, "--overlay-src", lower, "--overlay", root, work, "/");
    }
    PD_AUTO(char) *guest = reach(build, build->engine->guest);
    ADD(build->bubblewrap, "--ro-bind", guest, PD_GUEST_PATH);
    if (build->plan->shelf != NULL) {
        PD_AUTO(char) *shelf = reach(build, build->plan->shelf);
        ADD(build->bubblewrap, build->plan->fills_shelf ? "--bind" : "--ro-bind", shelf,
            PD_SHELF_PATH);
    }
}

static void add_system_folders(pd_strings *options)
{
    for (size_t i = 0; pd_system_folder_at(i) != NULL; i++) {
        const pd_system_folder *folder = pd_system_folder_at(i);
        struct stat info;
        if (folder->from_host && lstat(folder->path, &info) == 0 && S_ISDIR(info.st_mode)) {
            ADD(options, "--ro-bind", folder->path, folder->path);
        }
    }
}

/* Files in a tmpfs count as the sandbox's memory, and killing a process frees none of them. So the
 * only writable one is small. */
static void add_devices(builder *build, const char *layers)
{
    pd_strings *options = build->bubblewrap;
    ADD(options, "--proc", "/proc", "--dev", "/dev");
    if (pd_bubblewrap_has(&build->engine->bubblewrap, PD_BUBBLEWRAP_SIZE)) {
        uint64_t share = build->plan->memory_bytes / 4;
        PD_AUTO(char) *bytes =
            pd_format("%" PRIu64, share > 0 ? PD_MIN(share, MAX_SHM_BYTES) : MAX_SHM_BYTES);
        ADD(options, "--perms", "1777", "--size", bytes, "--tmpfs", "/dev/shm");
    } else {
        PD_AUTO(char) *on_disk = pd_path_join(layers, PD_LAYER_SHM);
        ADD(options, "--bind", on_disk, "/dev/shm");
    }
    ADD(options, "--remount-ro", "/dev");
}

static void add_oom_counter(builder *build)
{
    const pd_cgroup *cgroup = build->plan->cgroup;
    ADD(build->bubblewrap, "--tmpfs", "/sys");
    if (cgroup->oom_counter != NULL) {
        PD_AUTO(char) *counter = reach(build, cgroup->oom_counter);
        ADD(build->bubblewrap, "--ro-bind", counter, cgroup->oom_place);
    }
    ADD(build->bubblewrap, "--remount-ro", "/sys");
}

/* Takes the descriptor, whose content bubblewrap copies to `path`. */
static void add_file(builder *build, pd_local_command *command, pd_fd *file, const char *path)
{
    PD_AUTO(char) *number = pd_format("%zu", PD_COMMAND_FIRST_FILE_FD + command->file_count);
    command->files[command->file_count++] = pd_fd_take(file);
    ADD(build->bubblewrap, "--perms", "0644", "--file", number, path);
}

/* Only one that anybody may read, since the runner may be root. */
static bool open_small_file(const char *path, pd_fd *out)
{
    struct stat info;
    pd_error other_kind;
    return pd_file_open(AT_FDCWD, path, out, &info, &other_kind) == PD_OK &&
           (info.st_mode & S_IROTH) != 0 && (uint64_t)info.st_size <= MAX_COPY_BYTES;
}

/* For each bind bubblewrap reads the whole table of mounts, so a small file is copied instead. */
static void add_host_settings(builder *build, pd_local_command *command)
{
    PD_AUTO(pd_strings) paths = {0};
    pd_system_settings(build->plan->network, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        PD_AUTO(char) *real = realpath(path, NULL);
        PD_AUTO(pd_fd) file = -1;
        /* A link stays one where it can: programs read the time zone's name from it. */
        if (real != NULL && pd_path_beneath("/usr", real) != NULL) {
            ADD(build->bubblewrap, "--symlink", real, path);
        } else if (command->file_count < PD_COMMAND_FILES && open_small_file(path, &file)) {
            add_file(build, command, &file, path);
        } else {
            ADD(build->bubblewrap, "--ro-bind-try", path, path);
        }
    }
}

static pd_status add_own_settings(builder *build, pd_local_command *command, pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(own_settings); i++) {
        const char *path = own_settings[i].path;
        bool joined = own_settings[i].joins_hosts && build->plan->network;
        PD_AUTO(char) *hosts = joined ? pd_small_file_text("", path) : pd_strdup("");
        PD_AUTO(char) *text = pd_format("%s%s%s", own_settings[i].text, hosts, joined ? "\n" : "");
        PD_AUTO(pd_fd) file = memfd_create("setting", MFD_CLOEXEC);
        if (file < 0 || pwrite(file, text, strlen(text), 0) != (ssize_t)strlen(text)) {
            return pd_error_os(err, errno, "make the sandbox's %s", path);
        }
        add_file(build, command, &file, path);
    }
    return PD_OK;
}

static pd_status add_settings(builder *build, pd_local_command *command, pd_error *err)
{
    ADD(build->bubblewrap, "--tmpfs", "/etc", "--symlink", "/proc/mounts", "/etc/mtab");
    PD_TRY(add_own_settings(build, command, err));
    add_host_settings(build, command);
    ADD(build->bubblewrap, "--remount-ro", "/etc");
    return PD_OK;
}

pd_status pd_local_command_build(const pd_local_engine *engine, const pd_local_plan *plan,
                                 pd_local_command *command, pd_error *err)
{
    PD_AUTO(pd_strings) options = {0};
    pd_strings *argv = &command->argv;
    builder build = {engine, plan, argv, &options};
    ADD(argv, engine->guest, "--launch");
    for (size_t i = 0; i < plan->cgroup->members.count; i++) {
        ADD(argv, "--join", plan->cgroup->members.items[i]);
    }
    if (engine->owner.other) {
        ADD(argv, "--user");
        pd_strings_adopt(argv, pd_format("%u", engine->owner.uid));
    }

    /* One share for all layers: an overlay wants its upper and work folders on one mount. */
    PD_AUTO(char) *layers = reach(&build, plan->layers);
    add_isolation(&build);
    add_root(&build, layers);
    add_system_folders(&options);
    add_devices(&build, layers);
    add_oom_counter(&build);
    PD_TRY(add_settings(&build, command, err));

    ADD(argv, "--", engine->bubblewrap.path);
    pd_strings_add_all(argv, pd_strings_argv(&options));
    ADD(argv, "--", PD_GUEST_PATH);
    pd_strings_add_all(argv, plan->guest_arguments);
    return PD_OK;
}

void pd_local_command_cleanup(pd_local_command *command)
{
    pd_strings_cleanup(&command->argv);
    while (command->file_count > 0) {
        pd_fd_cleanup(&command->files[--command->file_count]);
    }
}
