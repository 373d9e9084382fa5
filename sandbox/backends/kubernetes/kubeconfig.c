#include "sandbox/backends/kubernetes/kubeconfig.h"

#include <string.h>

#include "base/fs.h"
#include "base/http.h"
#include "base/path.h"
#include "sandbox/backends/kubernetes/kubeconfig_entries.h"

#define NAMESPACE_RULE "must be up to 63 lower-case letters, digits and hyphens"

static bool is_namespace(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return text[length] == '\0' && length > 0 && length <= 63;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static bool is_in_pod(void)
{
    return variable("KUBERNETES_SERVICE_HOST") != NULL &&
           variable("KUBERNETES_SERVICE_PORT") != NULL;
}

static pd_status read_pod_namespace(const char *folder, pd_kubeconfig *out, pd_error *err)
{
    const char *given = variable("POD_NAMESPACE");
    PD_AUTO(char) *path = pd_path_join(folder, "namespace");
    PD_AUTO(pd_buffer) bytes = {.max_bytes = PD_KIB};
    if (given == NULL && pd_file_read(AT_FDCWD, path, &bytes, err) != PD_OK &&
        err->status != PD_ERR_NOT_FOUND) {
        return err->status;
    }
    const char *text = given != NULL ? given : pd_buffer_text(&bytes);
    size_t length = strcspn(text, "\r\n");
    out->namespace = length > 0 ? pd_strndup(text, length) : pd_strdup("default");
    if (!is_namespace(out->namespace)) {
        return pd_error_set(err, PD_ERR_INVALID, "%s " NAMESPACE_RULE,
                            given != NULL ? "POD_NAMESPACE" : path);
    }
    return PD_OK;
}

pd_status pd_kubeconfig_of_pod(const char *folder, pd_kubeconfig *out, pd_error *err)
{
    out->origin = pd_strdup("this pod's service account");
    out->sources[PD_KUBE_TOKEN] =
        (pd_kube_source){NULL, pd_path_join(folder, "token"), pd_strdup(out->origin)};
    out->sources[PD_KUBE_AUTHORITY] =
        (pd_kube_source){NULL, pd_path_join(folder, "ca.crt"), pd_strdup(out->origin)};
    struct stat info;
    if (!is_in_pod() || stat(out->sources[PD_KUBE_TOKEN].file, &info) != 0) {
        pd_error_set(err, PD_ERR_NOT_FOUND, "found no kubeconfig, and no service account in %s",
                     folder);
        return pd_error_hint(err, "give this pod `automountServiceAccountToken: true`, or set "
                                  "KUBECONFIG");
    }
    const char *host = variable("KUBERNETES_SERVICE_HOST");
    out->url = pd_format(strchr(host, ':') != NULL ? "https://[%s]:%s" : "https://%s:%s", host,
                         variable("KUBERNETES_SERVICE_PORT"));
    bool loopback = false;
    if (pd_http_url_check(out->url, &loopback, err) != PD_OK) {
        return pd_error_wrap(err, "the address in KUBERNETES_SERVICE_HOST and _PORT");
    }
    return read_pod_namespace(folder, out, err);
}

static pd_status hint_at_names(const pd_kube_files *files, const char *kind, pd_error *err)
{
    PD_AUTO(pd_strings) names = {0};
    pd_kube_files_names(files, kind, &names);
    PD_AUTO(char) *list = pd_strings_join(&names, ", ");
    return names.count > 0 ? pd_error_hint(err, "choose one of: %.800s", list)
                           : pd_error_hint(err, "add one with `kubectl config set-%s`",
                                           strcmp(kind, "user") == 0 ? "credentials" : kind);
}

/* Finds the entry whose name is the text of `name`. */
static pd_status follow(const pd_kube_files *files, const char *kind, pd_kube_value name,
                        pd_kube_value *out, pd_error *err)
{
    const char *text = NULL;
    PD_TRY(pd_kube_text(name, &text, err));
    if (pd_kube_files_find(files, kind, text != NULL ? text : "", out)) {
        return PD_OK;
    }
    if (text == NULL) {
        pd_kube_mistake(name, err, "is not set");
    } else {
        pd_kube_mistake(name, err, "is \"%s\", and no %s has that name", text, kind);
    }
    return hint_at_names(files, kind, err);
}

static pd_status choose_context(const pd_kube_files *files, const char **name, pd_kube_value *out,
                                pd_error *err)
{
    for (size_t i = 0; *name == NULL && i < files->count; i++) {
        pd_kube_value current = pd_kube_member(files->roots[i], "current-context");
        if (current.node != NULL) {
            *name = current.node->text;
            return follow(files, "context", current, out, err);
        }
    }
    if (*name != NULL && pd_kube_files_find(files, "context", *name, out)) {
        return PD_OK;
    }
    PD_AUTO(char) *paths = pd_strings_join(&files->sought, ", ");
    if (*name != NULL) {
        pd_error_set(err, PD_ERR_INVALID, "there is no context \"%s\" in %s", *name,
                     paths[0] != '\0' ? paths : "any kubeconfig");
    } else {
        pd_error_set(err, PD_ERR_INVALID,
                     "no current-context is set in %s; run `kubectl config use-context NAME`",
                     paths);
    }
    return hint_at_names(files, "context", err);
}

static pd_status read_context(const pd_kube_files *files, pd_kube_value context, pd_log log,
                              pd_kubeconfig *out, pd_error *err)
{
    pd_kube_check_spelling(
        context, (const char *const[]){"cluster", "user", "namespace", "extensions", NULL}, log);
    pd_kube_value namespace = pd_kube_member(context, "namespace");
    const char *text = NULL;
    PD_TRY(pd_kube_text(namespace, &text, err));
    out->namespace = pd_strdup(text != NULL ? text : "default");
    if (!is_namespace(out->namespace)) {
        return pd_kube_mistake(namespace, err, NAMESPACE_RULE);
    }
    pd_kube_value cluster = {0};
    PD_TRY(follow(files, "cluster", pd_kube_member(context, "cluster"), &cluster, err));
    pd_kube_value user_name = pd_kube_member(context, "user");
    if (user_name.node != NULL) {
        pd_kube_value user = {0};
        PD_TRY(follow(files, "user", user_name, &user, err));
        PD_TRY(pd_kubeconfig_read_user(user, log, out, err));
    }
    return pd_kubeconfig_read_cluster(cluster, log, out, err);
}

/* As kubectl's own first file is: lists with nothing in them. */
static bool are_empty(const pd_kube_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        if (pd_kube_member(files->roots[i], "current-context").node != NULL ||
            pd_kube_count(pd_kube_member(files->roots[i], "contexts")) > 0 ||
            pd_kube_count(pd_kube_member(files->roots[i], "clusters")) > 0) {
            return false;
        }
    }
    return true;
}

static pd_status nothing_found(const pd_kube_files *files, pd_error *err)
{
    PD_AUTO(char) *paths = pd_strings_join(&files->sought, ", ");
    pd_error_set(err, PD_ERR_NOT_FOUND, "found no Kubernetes cluster in %s, and this is no pod",
                 paths[0] != '\0' ? paths : "KUBECONFIG or ~/.kube/config");
    return pd_error_hint(err, "set KUBECONFIG to the file with which kubectl reaches the cluster");
}

pd_status pd_kubeconfig_read(const char *context, pd_log log, pd_kubeconfig *out, pd_error *err)
{
    PD_AUTO(pd_kube_files) files = {0};
    PD_TRY(pd_kube_files_read(&files, err));
    const char *name = context != NULL && context[0] != '\0' ? context : NULL;
    /* Whoever names a context does not mean the cluster that we happen to run in. */
    if (are_empty(&files)) {
        if (!is_in_pod()) {
            return nothing_found(&files, err);
        }
        if (name == NULL) {
            return pd_kubeconfig_of_pod(PD_KUBE_SERVICE_ACCOUNT, out, err);
        }
    }
    pd_kube_value chosen = {0};
    PD_TRY(choose_context(&files, &name, &chosen, err));
    PD_AUTO(char) *origin = pd_format("context \"%s\" of %s", name, chosen.file);
    out->origin = pd_printable(origin);
    return read_context(&files, chosen, log, out, err);
}

void pd_kubeconfig_cleanup(pd_kubeconfig *config)
{
    free(config->origin);
    free(config->url);
    free(config->namespace);
    free(config->tls_name);
    free(config->proxy);
    for (size_t i = 0; i < PD_KUBE_PARTS; i++) {
        free(config->sources[i].text);
        free(config->sources[i].file);
        free(config->sources[i].place);
    }
    pd_strings_cleanup(&config->headers);
    pd_strings_cleanup(&config->plugin.argv);
    pd_strings_cleanup(&config->plugin.env);
    free(config->plugin.api_version);
    free(config->plugin.install_hint);
    json_decref(config->plugin.cluster_config);
    free(config->plugin.place);
    *config = (pd_kubeconfig){0};
}
