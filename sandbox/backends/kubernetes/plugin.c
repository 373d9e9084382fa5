#include "sandbox/backends/kubernetes/plugin.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/fs.h"
#include "base/process.h"

enum {
    MAX_OUTPUT_BYTES = PD_MIB,
    KEPT_ERROR_BYTES = 128 * PD_KIB, /* the last; more than a token, so that one is seen whole */
    SHOWN_ERROR_BYTES = 1000,
    SECRET_LENGTH = 40, /* more than a UUID has */
    LOOK_EVERY_MS = 100,
};

typedef struct run {
    pd_fd pipes[2]; /* its stdout and stderr */
    pd_buffer output;
    pd_buffer errors;
    int exit_code;
} run;

static void run_cleanup(run *r)
{
    pd_fd_cleanup(&r->pipes[0]);
    pd_fd_cleanup(&r->pipes[1]);
    pd_buffer_cleanup(&r->output);
    pd_buffer_cleanup(&r->errors);
}

void pd_kube_grant_cleanup(pd_kube_grant *grant)
{
    pd_kube_parts_cleanup(&grant->parts);
}

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text != NULL) {
        json_object_set_new(object, key, pd_json_text(text));
    }
}

static json_t *describe_cluster(const pd_kubeconfig *config, const char *authority)
{
    json_t *cluster = json_object();
    PD_AUTO(char) *encoded =
        authority != NULL ? pd_base64_encode((pd_span){authority, strlen(authority)}) : NULL;
    set_text(cluster, "server", config->url);
    set_text(cluster, "tls-server-name", config->tls_name);
    set_text(cluster, "certificate-authority-data", encoded);
    set_text(cluster, "proxy-url", config->proxy);
    if (config->skip_verify) {
        json_object_set_new(cluster, "insecure-skip-tls-verify", json_true());
    }
    const json_t *extension = config->plugin.cluster_config;
    json_object_set_new(cluster, "config",
                        extension != NULL ? json_deep_copy(extension) : json_null());
    return cluster;
}

static void make_env(const pd_kubeconfig *config, const char *authority, pd_strings *env)
{
    PD_AUTO(json_t) *info = json_pack("{ss ss s{sb}}", "kind", "ExecCredential", "apiVersion",
                                      config->plugin.api_version, "spec", "interactive", false);
    if (config->plugin.wants_cluster) {
        json_object_set_new(json_object_get(info, "spec"), "cluster",
                            describe_cluster(config, authority));
    }
    PD_AUTO(char) *text = pd_json_dump(info, false);
    text[strlen(text) - 1] = '\0';
    pd_strings_add_all(env, (const char *const *)environ);
    pd_env_merge(env, pd_strings_argv(&config->plugin.env));
    pd_env_set(env, "KUBERNETES_EXEC_INFO", text);
}

static pd_status start(const pd_strings *argv, const pd_strings *env, run *r, pid_t *child,
                       pd_error *err)
{
    int fds[] = {-1, -1, -1};
    pd_status status = PD_OK;
    for (size_t i = 0; i < 2 && status == PD_OK; i++) {
        int ends[] = {-1, -1};
        status = pipe2(ends, O_CLOEXEC) == 0 ? PD_OK : pd_error_os(err, errno, "make a pipe");
        r->pipes[i] = ends[0];
        fds[i + 1] = ends[1];
    }
    if (status == PD_OK) {
        status = pd_spawn(&(pd_spawn_options){pd_strings_argv(argv), pd_strings_argv(env), fds, 3},
                          child, err);
    }
    pd_fd_cleanup(&fds[1]);
    pd_fd_cleanup(&fds[2]);
    return status;
}

static pd_status take_chunk(run *r, size_t which, pd_error *err)
{
    char chunk[PD_CHUNK_BYTES];
    size_t length = 0;
    PD_TRY(pd_source_read(pd_fd_source(&r->pipes[which]), chunk, sizeof chunk, &length, err));
    if (length == 0) {
        pd_fd_cleanup(&r->pipes[which]);
        return PD_OK;
    }
    if (pd_buffer_add(which == 0 ? &r->output : &r->errors, chunk, length, err) != PD_OK) {
        return pd_error_set(err, PD_ERR_LIMIT, "it printed more than 1MiB");
    }
    if (r->errors.length > KEPT_ERROR_BYTES) {
        pd_buffer_consume(&r->errors, r->errors.length - KEPT_ERROR_BYTES);
    }
    return PD_OK;
}

static bool has_exited(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/* Until it has exited and the pipes are empty. They may never close, since a plug-in can leave an
 * agent behind. */
static pd_status collect(run *r, pid_t child, pd_wait wait, pd_error *err)
{
    for (int64_t pause_ms = 1;; pause_ms = PD_MIN(2 * pause_ms, LOOK_EVERY_MS)) {
        PD_TRY(pd_wait_check(wait, err));
        bool is_over = has_exited(child);
        struct pollfd fds[] = {
            {r->pipes[0], POLLIN}, {r->pipes[1], POLLIN}, {pd_cancel_fd(wait.cancel), POLLIN}};
        if (poll(fds, PD_COUNT(fds), is_over ? 0 : (int)pause_ms) == 0 && is_over) {
            return PD_OK;
        }
        for (size_t i = 0; i < 2; i++) {
            if (fds[i].revents != 0) {
                PD_TRY(take_chunk(r, i, err));
                pause_ms = 1;
            }
        }
    }
}

static pd_status execute(const pd_kubeconfig *config, const char *authority, pd_wait wait, run *r,
                         pd_error *err)
{
    PD_AUTO(pd_strings) env = {0};
    make_env(config, authority, &env);
    pid_t child = 0;
    PD_TRY(start(&config->plugin.argv, &env, r, &child, err));
    pd_status status = collect(r, child, pd_wait_within(wait, config->plugin.timeout_ms), err);
    if (status != PD_OK) {
        (void)kill(-child, SIGKILL); /* it leads a group, and is not reaped yet */
    }
    r->exit_code = pd_reap(child, (pd_wait){0});
    if (status == PD_ERR_TIMEOUT && pd_wait_check(wait, err) == PD_OK) {
        return pd_error_set(err, PD_ERR_ENGINE, "it gave no answer in %g seconds",
                            (double)config->plugin.timeout_ms / 1000);
    }
    return status == PD_OK ? PD_OK : err->status;
}

/* RFC 3339. */
static bool read_time(const char *text, int64_t *out)
{
    struct tm when = {0};
    const char *rest = text != NULL ? strptime(text, "%Y-%m-%dT%H:%M:%S", &when) : NULL;
    if (rest != NULL && *rest == '.') {
        rest += 1 + strspn(rest + 1, "0123456789");
    }
    rest = rest != NULL ? strptime(rest, "%z", &when) : NULL;
    long offset_s = when.tm_gmtoff;
    *out = timegm(&when) - offset_s;
    return rest != NULL && *rest == '\0';
}

static pd_status read_status(const json_t *status, pd_kube_grant *out, pd_error *err)
{
    static const char *const keys[PD_KUBE_PARTS] = {[PD_KUBE_CERTIFICATE] = "clientCertificateData",
                                                    [PD_KUBE_KEY] = "clientKeyData",
                                                    [PD_KUBE_TOKEN] = "token"};
    for (pd_kube_part i = PD_KUBE_CERTIFICATE; i < PD_KUBE_PARTS; i++) {
        const char *text = pd_json_get_text(status, keys[i]);
        pd_kube_parts_set(&out->parts, i, text != NULL && text[0] != '\0' ? text : NULL);
    }
    char *const *text = out->parts.text;
    if ((text[PD_KUBE_CERTIFICATE] == NULL) != (text[PD_KUBE_KEY] == NULL) ||
        (text[PD_KUBE_CERTIFICATE] == NULL && text[PD_KUBE_TOKEN] == NULL)) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "its status must hold a token, or both clientCertificateData and "
                            "clientKeyData");
    }
    pd_kube_part blamed = PD_KUBE_TOKEN;
    if (pd_kube_parts_check(&out->parts, &blamed, err) != PD_OK) {
        return pd_error_wrap(err, "status.%s", keys[blamed]);
    }
    const json_t *expiry = json_object_get(status, "expirationTimestamp");
    out->expires = expiry != NULL && !json_is_null(expiry);
    if (out->expires && !read_time(json_string_value(expiry), &out->expiry_s)) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "status.expirationTimestamp is not a time such as "
                            "2030-01-31T12:00:00Z");
    }
    return PD_OK;
}

/* Jansson's own message would quote the output. */
static pd_status read_output(const pd_kube_plugin *plugin, const run *r, pd_kube_grant *out,
                             pd_error *err)
{
    json_error_t problem;
    PD_AUTO(json_t) *json = json_loadb(pd_buffer_text(&r->output), r->output.length, 0, &problem);
    pd_status status = read_status(json_object_get(json, "status"), out, err);
    if (r->exit_code != 0) {
        return pd_error_set(err, PD_ERR_DENIED, "it exited with code %d", r->exit_code);
    }
    if (r->output.length == 0) {
        return pd_error_set(err, PD_ERR_INVALID, "it printed nothing");
    }
    if (json == NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "its output is not JSON, at line %d, column %d",
                            problem.line, problem.column);
    }
    const char *kind = pd_json_get_text(json, "kind");
    const char *version = pd_json_get_text(json, "apiVersion");
    if (kind == NULL || version == NULL || strcmp(kind, "ExecCredential") != 0 ||
        strcmp(version, plugin->api_version) != 0) {
        return pd_error_set(
            err, PD_ERR_INVALID,
            "its output is not an ExecCredential of the kubeconfig's apiVersion, %s",
            plugin->api_version);
    }
    return status;
}

/* Marks bytes that are to be hidden. */
static void blot(char *text, const char *secret)
{
    for (char *at = text; secret != NULL && secret[0] != '\0' && (at = strstr(at, secret)) != NULL;
         at += strlen(secret)) {
        memset(at, '\1', strlen(secret));
    }
}

/* A plug-in that traces itself prints secrets that we never got to know. */
static void blot_likely_secrets(char *text)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789+_-";
    for (char *at = text; (at = strstr(at, "-----BEGIN")) != NULL;) {
        const char *end = strstr(at, "-----END");
        memset(at, '\1', end != NULL ? (size_t)(end - at) : strlen(at));
    }
    for (char *at = text; *at != '\0';) {
        size_t length = strspn(at, letters);
        if (length >= SECRET_LENGTH) {
            memset(at, '\1', length);
        }
        at += PD_MAX(length, 1);
    }
}

/* The end of `text`, a line a hint. */
static void quote(char *text, pd_error *err)
{
    size_t length = strlen(text);
    char *rest = NULL;
    for (char *line = strtok_r(text + length - PD_MIN(length, SHOWN_ERROR_BYTES), "\r\n", &rest);
         line != NULL; line = strtok_r(NULL, "\r\n", &rest)) {
        PD_AUTO(char) *printable = pd_printable(line);
        pd_error_hint(err, "%s", printable);
    }
}

static void quote_errors(const run *r, const char *old_token, const char *new_token, pd_error *err)
{
    PD_AUTO(char) *text = pd_strdup(pd_buffer_text(&r->errors));
    blot(text, old_token);
    blot(text, new_token);
    blot_likely_secrets(text);
    PD_AUTO(char) *shown = pd_alloc(3 * strlen(text) + 1);
    char *end = shown;
    for (const char *at = text; *at != '\0'; at += PD_MAX(strspn(at, "\1"), 1)) {
        end = *at == '\1' ? stpcpy(end, "***") : mempcpy(end, at, 1);
    }
    quote(shown, err);
}

pd_status pd_kube_plugin_run(const pd_kubeconfig *config, const pd_kube_parts *held, pd_wait wait,
                             pd_kube_grant *out, pd_error *err)
{
    const pd_kube_plugin *plugin = &config->plugin;
    PD_AUTO(run) r = {.pipes = {-1, -1}, .output.max_bytes = MAX_OUTPUT_BYTES};
    if (execute(config, held->text[PD_KUBE_AUTHORITY], wait, &r, err) == PD_OK &&
        read_output(plugin, &r, out, err) == PD_OK) {
        return PD_OK;
    }
    if (err->status == PD_ERR_CANCELLED || err->status == PD_ERR_TIMEOUT) {
        return err->status;
    }
    PD_AUTO(char) *command = pd_printable(plugin->argv.items[0]);
    pd_error_wrap(err, "%s: the plug-in %s gave no credentials", plugin->place, command);
    /* PD_ERR_NOT_FOUND would be taken to be about what was requested. */
    err->status =
        err->os_error == ENOENT || err->os_error == ENOEXEC ? PD_ERR_INVALID : err->status;
    if (err->os_error == ENOENT) {
        PD_AUTO(char) *hint =
            pd_strdup(plugin->install_hint != NULL ? plugin->install_hint
                                                   : "install it, or correct `command`");
        quote(hint, err);
        return err->status;
    }
    quote_errors(&r, held->text[PD_KUBE_TOKEN], out->parts.text[PD_KUBE_TOKEN], err);
    return pd_error_hint(err, "it has no terminal here; if it needs a login, run `kubectl version` "
                              "with this context first");
}
