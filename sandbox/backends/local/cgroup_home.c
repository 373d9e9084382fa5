#include "sandbox/backends/local/cgroup_home.h"

#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/small_file.h"

/* Throughout, `legacy` is a controller that names a version 1 hierarchy, or NULL for version 2. */

static bool has_word(const char *list, const char *separator, const char *word)
{
    PD_AUTO(char) *words = pd_strdup(list);
    for (char *rest = words; rest != NULL;) {
        if (strcmp(strsep(&rest, separator), word) == 0) {
            return true;
        }
    }
    return false;
}

/* The process's place in a hierarchy, or NULL. Lines are NUMBER:CONTROLLERS:PATH. */
static char *find_membership(const char *process, const char *legacy)
{
    PD_AUTO(char) *lines = pd_small_file_text(process, "cgroup");
    for (char *rest = lines; rest != NULL;) {
        char *line = strsep(&rest, "\n");
        (void)strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line != NULL && has_word(controllers, ",", legacy != NULL ? legacy : "")) {
            return pd_strdup(line);
        }
    }
    return NULL;
}

bool pd_cgroup_is_legacy(const char *process, const char *controller)
{
    PD_AUTO(char) *membership = find_membership(process, controller);
    return membership != NULL;
}

/* The kernel writes spaces and the like as a backslash and three octal digits. */
static char *unescape(char *field)
{
    char *to = field;
    for (const char *from = field; *from != '\0'; to++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return field;
}

typedef struct mount_line {
    const char *root; /* the part of the hierarchy that it shows */
    const char *point;
} mount_line;

/* Takes apart "ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS", if it is that hierarchy. */
static bool parse_mount(char *line, const char *legacy, mount_line *out)
{
    const char *tail = strstr(line, legacy != NULL ? " - cgroup " : " - cgroup2 ");
    if (tail == NULL || (legacy != NULL && !has_word(strrchr(tail, ' ') + 1, ",", legacy))) {
        return false;
    }
    char *fields[5];
    for (size_t i = 0; i < PD_COUNT(fields); i++) {
        fields[i] = strsep(&line, " ");
    }
    if (fields[4] == NULL) {
        return false;
    }
    *out = (mount_line){unescape(fields[3]), unescape(fields[4])};
    return true;
}

/* Adds the folder of the process's cgroup, then those above it as far as they are mounted. */
static void find_lineage(const char *process, const char *legacy, pd_strings *out)
{
    PD_AUTO(char) *membership = find_membership(process, legacy);
    PD_AUTO(char) *lines = pd_small_file_text(process, "mountinfo");
    for (char *rest = lines; rest != NULL && membership != NULL;) {
        mount_line mount;
        if (!parse_mount(strsep(&rest, "\n"), legacy, &mount)) {
            continue;
        }
        const char *below = pd_path_beneath(mount.root, membership);
        if (below == NULL || (below[0] != '\0' && !pd_path_is_plain(below))) {
            continue;
        }
        /* A later mount may cover an earlier one. */
        pd_strings_cleanup(out);
        for (const char *end = strchr(below, '\0'); end != NULL && end > below;
             end = memrchr(below, '/', (size_t)(end - below))) {
            pd_strings_adopt(out, pd_format("%s/%.*s", mount.point, (int)(end - below), below));
        }
        pd_strings_add(out, mount.point);
    }
}

static bool can_hand_down(const char *folder, const pd_strings *controllers)
{
    PD_AUTO(char) *enabled = pd_small_file_text(folder, "cgroup.subtree_control");
    for (size_t i = 0; i < controllers->count; i++) {
        if (!has_word(enabled, " ", controllers->items[i])) {
            return false;
        }
    }
    /* Moving a process needs the right to this file of the cgroup that is above both places. */
    PD_AUTO(char) *members = pd_path_join(folder, "cgroup.procs");
    return access(folder, W_OK) == 0 && access(members, W_OK) == 0;
}

static pd_status refuse_unified(const char *own, const char *names, pd_error *err)
{
    pd_error_set(err, PD_ERR_UNSUPPORTED,
                 "no cgroup at or above %s is writable by this user and hands down: %s", own,
                 names);
    return pd_error_hint(err,
                         "start Paddock as `systemd-run %s--scope -p Delegate=yes paddock ...`, or "
                         "beneath a cgroup of yours that has these in cgroup.subtree_control",
                         geteuid() == 0 ? "" : "--user ");
}

pd_status pd_cgroup_find_home(const char *process, const pd_strings *controllers,
                              pd_cgroup_home *out, pd_error *err)
{
    bool unified = !pd_cgroup_is_legacy(process, controllers->items[0]);
    PD_AUTO(char) *names = pd_strings_join(controllers, ", ");
    PD_AUTO(pd_strings) lineage = {0};
    find_lineage(process, unified ? NULL : controllers->items[0], &lineage);
    if (lineage.count == 0) {
        pd_error_set(err, PD_ERR_UNSUPPORTED, "no cgroup file system is mounted for: %s", names);
        return pd_error_hint(err, "mount one at /sys/fs/cgroup");
    }
    for (size_t i = 0; i < (unified ? lineage.count : 1); i++) {
        const char *folder = lineage.items[i];
        if (unified ? can_hand_down(folder, controllers) : access(folder, W_OK) == 0) {
            *out = (pd_cgroup_home){pd_strdup(folder), unified};
            return PD_OK;
        }
    }
    if (unified) {
        return refuse_unified(lineage.items[0], names, err);
    }
    pd_error_set(err, PD_ERR_UNSUPPORTED, "this user may not make a cgroup in %s",
                 lineage.items[0]);
    return pd_error_hint(err, "run Paddock as root, or in a cgroup that root has given to you");
}
