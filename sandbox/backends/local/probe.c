#include "sandbox/backends/local/probe.h"

#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/path.h"
#include "base/small_file.h"
#include "sandbox/backends/local/instance.h"
#include "sandbox/backends/local/system.h"

#define PROC "/proc"

enum {
    MEMO_MAX_BYTES = 4096,
    SYS_ADMIN_BIT = 21,
};

/* Kernel settings that forbid user namespaces. */
static const struct {
    const char *file;
    const char *forbidding;
    const char *allowing;
} switches[] = {
    {"sys/user/max_user_namespaces", "0", "user.max_user_namespaces=15000"},
    {"sys/kernel/unprivileged_userns_clone", "0", "kernel.unprivileged_userns_clone=1"},
};

#define APPARMOR_SWITCH "sys/kernel/apparmor_restrict_unprivileged_userns"

/* The line of self/status that starts so, less that start. The caller frees it. */
static char *own_status(const char *proc, const char *start)
{
    PD_AUTO(char) *status = pd_small_file_text(proc, "self/status");
    const char *line = strstr(status, start);
    const char *value = line != NULL ? line + strlen(start) : "";
    return pd_strndup(value, strcspn(value, "\n"));
}

/* Whether a file of lines "INSIDE OUTSIDE COUNT" gives `id` a meaning. */
static bool is_mapped(const char *proc, const char *name, uint64_t id)
{
    PD_AUTO(char) *map = pd_small_file_text(proc, name);
    for (char *rest = map; rest != NULL;) {
        char *line = strsep(&rest, "\n");
        uint64_t first = strtoull(line, &line, 10);
        (void)strtoull(line, &line, 10);
        if (id >= first && id - first < strtoull(line, NULL, 10)) {
            return true;
        }
    }
    return false;
}

static bool can_step_down(const char *proc, pd_local_owner owner)
{
    PD_AUTO(char) *capabilities = own_status(proc, "\nCapEff:\t");
    return ((strtoull(capabilities, NULL, 16) >> SYS_ADMIN_BIT) & 1) != 0 &&
           is_mapped(proc, "self/uid_map", owner.uid) && is_mapped(proc, "self/gid_map", owner.gid);
}

char *pd_local_remedy(const char *proc, const pd_bubblewrap *bubblewrap, pd_local_owner owner)
{
    for (size_t i = 0; i < PD_COUNT(switches); i++) {
        if (pd_small_file_is(proc, switches[i].file, switches[i].forbidding)) {
            return pd_format("user namespaces are switched off: allow them with `sudo sysctl -w "
                             "%s`, and put that setting in /etc/sysctl.d to keep it",
                             switches[i].allowing);
        }
    }
    if (pd_small_file_is(proc, APPARMOR_SWITCH, "1")) {
        return pd_format("AppArmor restricts user namespaces: allow them to bubblewrap with\n"
                         "    echo 'abi <abi/4.0>, profile bwrap %s flags=(unconfined) { userns, "
                         "}' | sudo tee /etc/apparmor.d/bwrap\n"
                         "    sudo apparmor_parser -r /etc/apparmor.d/bwrap\n"
                         "  or to all programs with `sudo sysctl -w "
                         "kernel.apparmor_restrict_unprivileged_userns=0`",
                         bubblewrap->path);
    }
    const char *container =
        "a container must allow user namespaces and mounts: for Docker, `--security-opt "
        "seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
        "systempaths=unconfined`";
    if (owner.other && !can_step_down(proc, owner)) {
        return pd_format("root runs sandboxes as user %u, which needs that user and CAP_SYS_ADMIN "
                         "here: run Paddock as another user than root\n  %s",
                         owner.uid, container);
    }
    return pd_strdup(container);
}

static void digest_file(pd_digest *digest, const char *name)
{
    PD_AUTO(char) *text = pd_small_file_text(PROC, name);
    pd_digest_text(digest, text);
}

static void digest_identity(pd_digest *digest, const char *path)
{
    struct stat info;
    bool found = stat(path, &info) == 0;
    pd_digest_number(digest, found ? info.st_dev : 0);
    pd_digest_number(digest, found ? info.st_ino : 0);
}

/* All that the answer depends on, and that is cheap to read. */
static pd_hash circumstances(const pd_local_engine *engine)
{
    static const char *const files[] = {"sys/kernel/random/boot_id", APPARMOR_SWITCH,
                                        "self/attr/current", "self/uid_map"};
    static const char *const status_lines[] = {"\nCapEff:", "\nSeccomp_filters:", "\nNoNewPrivs:"};
    PD_AUTO(pd_digest) *digest = pd_digest_new();
    pd_digest_text(digest, PD_VERSION);
    pd_system_digest_stamp(digest, engine->bubblewrap.path);
    pd_system_digest_stamp(digest, "/etc/apparmor.d");
    digest_identity(digest, engine->running);
    digest_identity(digest, PROC "/self/ns/mnt");
    for (size_t i = 0; i < PD_COUNT(switches); i++) {
        digest_file(digest, switches[i].file);
    }
    for (size_t i = 0; i < PD_COUNT(files); i++) {
        digest_file(digest, files[i]);
    }
    for (size_t i = 0; i < PD_COUNT(status_lines); i++) {
        PD_AUTO(char) *value = own_status(PROC, status_lines[i]);
        pd_digest_text(digest, value);
    }
    return pd_digest_finish(digest);
}

static bool recall(pd_local_engine *engine, const char *path, const pd_hash *key)
{
    PD_AUTO(json_t) *memo = NULL;
    pd_error none;
    const char *its_key = NULL;
    int version = 0;
    int overlay = 0;
    if (pd_json_read(AT_FDCWD, path, MEMO_MAX_BYTES, &memo, &none) != PD_OK ||
        json_unpack(memo, "{s:s, s:i, s:b}", "key", &its_key, "version", &version, "overlay",
                    &overlay) != 0 ||
        strcmp(its_key, key->hex) != 0) {
        return false;
    }
    engine->bubblewrap.version = (unsigned)version;
    engine->overlay = overlay != 0;
    return true;
}

static void remember(const pd_local_engine *engine, const char *path, const pd_hash *key)
{
    PD_AUTO(json_t) *memo = json_pack("{s:s, s:i, s:b}", "key", key->hex, "version",
                                      (int)engine->bubblewrap.version, "overlay", engine->overlay);
    pd_error asked_again_next_time;
    (void)pd_json_write(AT_FDCWD, path, memo, false, &asked_again_next_time);
}

static pd_status find_out(pd_local_engine *engine, pd_wait wait, pd_error *err)
{
    PD_TRY(pd_bubblewrap_ask_version(&engine->bubblewrap, wait, err));
    engine->overlay = pd_bubblewrap_has(&engine->bubblewrap, PD_BUBBLEWRAP_OVERLAY);
    pd_status status = pd_local_try_sandbox(engine, engine->overlay, wait, err);
    if (status == PD_ERR_UNSUPPORTED && engine->overlay) {
        engine->overlay = false;
        status = pd_local_try_sandbox(engine, false, wait, err);
    }
    if (status == PD_OK) {
        return PD_OK;
    }
    pd_error_wrap(err, "cannot start a local sandbox");
    if (status != PD_ERR_UNSUPPORTED &&
        (!engine->owner.other || can_step_down(PROC, engine->owner))) {
        return status;
    }
    PD_AUTO(char) *remedy = pd_local_remedy(PROC, &engine->bubblewrap, engine->owner);
    err->status = PD_ERR_UNSUPPORTED;
    return pd_error_hint(err, "%s", remedy);
}

pd_status pd_local_probe(pd_local_engine *engine, pd_wait wait, pd_error *err)
{
    PD_AUTO(char) *path = pd_path_join(engine->folder, "probe");
    pd_hash key = circumstances(engine);
    if (!recall(engine, path, &key)) {
        PD_TRY(find_out(engine, wait, err));
        remember(engine, path, &key);
    }
    return PD_OK;
}
