#include "sandbox/backends/kubernetes/access.h"

#include <assert.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "sandbox/backends/kubernetes/credentials.h"

enum {
    KEEP_ALIVE_S = 15 /* well within the minute after which load balancers drop an idle stream */
};

struct pd_kube_access {
    pd_kubeconfig config;
    char *proxy; /* as libcurl spells it */
    pd_kube_credentials *credentials;
    bool is_veiled;
    pd_log operator_log;
    atomic_bool is_failing; /* and the operator has been told */
};

pd_status pd_kube_access_open(const char *context, pd_log log, pd_kube_access **out, pd_error *err)
{
    PD_AUTO(pd_kube_access) *access = pd_alloc(sizeof *access);
    PD_TRY(pd_kubeconfig_read(context, log, &access->config, err));
    PD_TRY(pd_kube_credentials_open(&access->config, log, &access->credentials, err));
    /* kubectl leaves it to a SOCKS proxy to look the name up. */
    const char *proxy = access->config.proxy;
    access->proxy = proxy != NULL && strncasecmp(proxy, "socks5:", 7) == 0
                        ? pd_format("socks5h:%s", proxy + 7)
                        : pd_strdup(proxy);
    *out = PD_TAKE(access);
    return PD_OK;
}

static pd_status veil(pd_log operator_log, pd_error *err)
{
    if (err->status == PD_ERR_CANCELLED || err->status == PD_ERR_TIMEOUT) {
        return pd_error_set(err, err->status, "gave up waiting for the Kubernetes cluster");
    }
    pd_log_printf(operator_log, PD_LOG_WARNING, "%s", err->message);
    pd_error_set(err, PD_ERR_ENGINE, "this server cannot reach its Kubernetes cluster");
    return pd_error_hint(err, "its log has the cause; ask its operator");
}

pd_status pd_kube_access_open_veiled(const char *context, pd_log operator_log, pd_kube_access **out,
                                     pd_error *err)
{
    if (pd_kube_access_open(context, operator_log, out, err) != PD_OK) {
        return veil(operator_log, err);
    }
    (*out)->is_veiled = true;
    (*out)->operator_log = operator_log;
    return PD_OK;
}

void pd_kube_access_free(pd_kube_access *access)
{
    if (access != NULL) {
        pd_kube_credentials_free(access->credentials);
        pd_kubeconfig_cleanup(&access->config);
        free(access->proxy);
        free(access);
    }
}

const char *pd_kube_access_url(const pd_kube_access *access)
{
    return access->config.url;
}

const char *pd_kube_access_namespace(const pd_kube_access *access)
{
    return access->config.namespace;
}

const char *pd_kube_access_origin(const pd_kube_access *access)
{
    return access->is_veiled ? "this server" : access->config.origin;
}

/* A handshake also fails when a server goes down in the middle of it. Only an alert says why. */
static bool refuses_our_certificate(pd_http_fault fault, const pd_error *err)
{
    const char *alert = fault == PD_HTTP_TLS_REFUSED ? strstr(err->message, " alert ") : NULL;
    return alert != NULL &&
           (strstr(alert, "certificate") != NULL || strstr(alert, "unknown ca") != NULL);
}

typedef struct verdict {
    pd_status status;
    const char *remedy;
} verdict;

static verdict judge(const pd_kube_access *access, pd_http_fault fault, const pd_error *err)
{
    if (fault == PD_HTTP_UNTRUSTED) {
        return (verdict){PD_ERR_DENIED,
                         strstr(err->message, "subject name") != NULL
                             ? "use a name that its certificate has in `server`, or set "
                               "`tls-server-name`"
                             : "set `certificate-authority` to the cluster's, or get a new "
                               "kubeconfig if the cluster was made again"};
    }
    if (fault == PD_HTTP_TLS_FILES) {
        return (verdict){PD_ERR_INVALID, "check the certificates and the key"};
    }
    if (refuses_our_certificate(fault, err)) {
        return (verdict){PD_ERR_DENIED, "get a client certificate that the cluster accepts"};
    }
    if (fault == PD_HTTP_TLS_REFUSED && strstr(err->message, "wrong version number") != NULL) {
        return (verdict){PD_ERR_INVALID,
                         "that port does not speak TLS; check the port in `server`"};
    }
    if (access->proxy != NULL) {
        return (verdict){PD_ERR_ENGINE, "check `proxy-url`, and that the cluster is running"};
    }
    return (verdict){PD_ERR_ENGINE, fault == PD_HTTP_UNKNOWN_HOST
                                        ? "check the name in `server`, and any VPN that it needs"
                                        : "check that the cluster is running, and that this host "
                                          "can reach it"};
}

static pd_status unreachable(const pd_kube_access *access, pd_http_fault fault, pd_error *err)
{
    if (fault == PD_HTTP_NO_FAULT) {
        return err->status;
    }
    verdict found = judge(access, fault, err);
    err->status = found.status;
    pd_error_wrap(err, "cannot reach the Kubernetes API server at %s", access->config.url);
    pd_error_hint(err, "that address is from %s", access->config.origin);
    return pd_error_hint(err, "%s", found.remedy);
}

/* An upgrade if `tunnel` is set. It is given no pool, since it may outlive the credential. */
static pd_status ask(const pd_kube_access *access, const pd_kube_credential *credential,
                     pd_http_request request, pd_http_reply *reply, pd_http_tunnel **tunnel,
                     pd_error *err)
{
    const pd_kubeconfig *config = &access->config;
    char *const *parts = credential->parts.text;
    pd_http_server server = {
        .url = config->url,
        .skip_verify = config->skip_verify,
        .pool = tunnel == NULL ? credential->pool : NULL,
        .ca_pem = parts[PD_KUBE_AUTHORITY],
        .cert_pem = parts[PD_KUBE_CERTIFICATE],
        .key_pem = parts[PD_KUBE_KEY],
        .tls_name = config->tls_name,
        .proxy = access->proxy,
        .keep_alive_s = KEEP_ALIVE_S,
    };
    PD_AUTO(pd_strings) headers = {0};
    pd_strings_add_all(&headers, request.headers);
    pd_strings_add_all(&headers, pd_strings_argv(&config->headers));
    if (parts[PD_KUBE_TOKEN] != NULL) {
        pd_strings_adopt(&headers, pd_format("Authorization: Bearer %s", parts[PD_KUBE_TOKEN]));
    }
    request.headers = pd_strings_argv(&headers);
    return tunnel != NULL ? pd_http_upgrade(&server, &request, reply, tunnel, err)
                          : pd_http_send(&server, &request, reply, err);
}

static pd_status exchange(pd_kube_access *access, const pd_http_request *request,
                          pd_http_reply *reply, pd_http_tunnel **tunnel, pd_error *err)
{
    assert(request->body_stream.read == NULL);
    PD_AUTO(pd_kube_credential) *first = NULL;
    PD_TRY(
        pd_kube_credentials_get(access->credentials, time(NULL), NULL, request->wait, &first, err));
    pd_status status = ask(access, first, *request, reply, tunnel, err);
    if (status == PD_OK ? reply->status == 401 : refuses_our_certificate(reply->fault, err)) {
        PD_AUTO(pd_kube_credential) *second = NULL;
        pd_error failure;
        if (pd_kube_credentials_get(access->credentials, time(NULL), first, request->wait, &second,
                                    &failure) != PD_OK) {
            pd_http_reply_cleanup(reply);
            *err = failure;
            return err->status;
        }
        if (second != first) {
            pd_http_reply_cleanup(reply);
            status = ask(access, second, *request, reply, tunnel, err);
        }
    }
    return status == PD_OK ? PD_OK : unreachable(access, reply->fault, err);
}

/* An outage fails many requests, and is told once. */
static pd_status conclude(pd_kube_access *access, pd_status status, pd_error *err)
{
    if (!access->is_veiled) {
        return status;
    }
    bool has_failed = status != PD_OK && status != PD_ERR_CANCELLED && status != PD_ERR_TIMEOUT;
    bool was_told = atomic_exchange(&access->is_failing, has_failed);
    return status == PD_OK ? PD_OK : veil(was_told ? (pd_log){0} : access->operator_log, err);
}

pd_status pd_kube_access_send(pd_kube_access *access, const pd_http_request *request,
                              pd_http_reply *reply, pd_error *err)
{
    return conclude(access, exchange(access, request, reply, NULL, err), err);
}

pd_status pd_kube_access_upgrade(pd_kube_access *access, const pd_http_request *request,
                                 pd_http_reply *reply, pd_http_tunnel **out, pd_error *err)
{
    return conclude(access, exchange(access, request, reply, out, err), err);
}
