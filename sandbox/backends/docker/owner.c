#include "sandbox/backends/docker/owner.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/small_file.h"
#include "sandbox/backends/docker/config.h"

#define LABEL_BOOT "paddock.owner.boot"
#define LABEL_NAMESPACES "paddock.owner.namespaces"
#define LABEL_STARTED "paddock.owner.started"

/* Fields of /proc/PID/stat, counted from the one after the command's name. */
enum {
    FIELD_STATE = 0,
    FIELD_START_TIME = 19,
};

static char *read_link(const char *path)
{
    char target[64];
    ssize_t length = readlink(path, target, sizeof target);
    return pd_strndup(target, length > 0 ? (size_t)length : 0);
}

static char *process_field(pid_t pid, int index)
{
    PD_AUTO(char) *folder = pd_format("/proc/%d", pid);
    PD_AUTO(char) *line = pd_small_file_text(folder, "stat");
    const char *at = strrchr(line, ')');
    for (int i = 0; at != NULL && i <= index; i++) {
        at = strchr(at + 1, ' ');
    }
    return at != NULL ? pd_strndup(at + 1, strcspn(at + 1, " ")) : pd_strdup("");
}

static char *host_name(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    (void)gethostname(name, sizeof name - 1);
    /* The machine's id is not for showing to others. */
    PD_AUTO(char) *machine = pd_small_file_text("/etc", "machine-id");
    return pd_format("%s/%.16s", name, pd_hmac("paddock", machine).hex);
}

/* A pid means something only in its PID namespace, and a start time in its time namespace. Neither
 * can be looked up if /proc belongs to another PID namespace than ours. */
static char *namespaces(const char *pid)
{
    PD_AUTO(char) *seen_as = read_link("/proc/self");
    PD_AUTO(char) *pids = read_link("/proc/self/ns/pid");
    PD_AUTO(char) *time = read_link("/proc/self/ns/time");
    bool usable = strcmp(seen_as, pid) == 0 && pids[0] != '\0';
    return usable ? pd_format("%s%s", pids, time) : pd_strdup("");
}

static void adopt_label(json_t *labels, const char *key, char *value)
{
    json_object_set_new(labels, key, pd_json_text(value));
    free(value);
}

json_t *pd_docker_owner_self(void)
{
    json_t *labels = json_object();
    PD_AUTO(char) *pid = pd_format("%d", getpid());
    adopt_label(labels, PD_DOCKER_LABEL_HOST, host_name());
    adopt_label(labels, LABEL_BOOT, pd_small_file_text("/proc", "sys/kernel/random/boot_id"));
    adopt_label(labels, LABEL_NAMESPACES, namespaces(pid));
    adopt_label(labels, LABEL_STARTED, process_field(getpid(), FIELD_START_TIME));
    adopt_label(labels, PD_DOCKER_LABEL_PID, PD_TAKE(pid));
    return labels;
}

static bool both_known(const json_t *self, const json_t *labels, const char *key)
{
    return pd_docker_text(self, key) != NULL && pd_docker_text(labels, key) != NULL;
}

static bool same(const json_t *self, const json_t *labels, const char *key)
{
    return both_known(self, labels, key) &&
           json_equal(json_object_get(self, key), json_object_get(labels, key));
}

static pd_docker_fate process_fate(const json_t *labels)
{
    const char *text = pd_docker_text(labels, PD_DOCKER_LABEL_PID);
    const char *started = pd_docker_text(labels, LABEL_STARTED);
    uint64_t pid = 0;
    if (text == NULL || started == NULL || !pd_parse_u64(text, &pid) || pid == 0 || pid > INT_MAX) {
        return PD_OWNER_UNKNOWN;
    }
    /* /proc may hide another user's process, so its silence proves nothing. */
    if (kill((pid_t)pid, 0) != 0 && errno == ESRCH) {
        return PD_OWNER_DEAD;
    }
    PD_AUTO(char) *state = process_field((pid_t)pid, FIELD_STATE);
    PD_AUTO(char) *now_started = process_field((pid_t)pid, FIELD_START_TIME);
    bool reused = now_started[0] != '\0' && strcmp(now_started, started) != 0;
    return reused || state[0] == 'Z' ? PD_OWNER_DEAD : PD_OWNER_ALIVE;
}

pd_docker_fate pd_docker_owner_fate(const json_t *self, const json_t *labels)
{
    if (!same(self, labels, PD_DOCKER_LABEL_HOST) || !both_known(self, labels, LABEL_BOOT)) {
        return PD_OWNER_UNKNOWN;
    }
    if (!same(self, labels, LABEL_BOOT)) {
        return PD_OWNER_OTHER_BOOT;
    }
    return same(self, labels, LABEL_NAMESPACES) ? process_fate(labels) : PD_OWNER_UNKNOWN;
}
