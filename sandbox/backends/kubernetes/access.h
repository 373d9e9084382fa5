/* Where a cluster's API server is, and who we are to it: from a kubeconfig, or from the pod that we
 * run in. Threads may share it. */
#ifndef PD_KUBERNETES_ACCESS_H
#define PD_KUBERNETES_ACCESS_H

#include "base/http.h"
#include "base/log.h"

typedef struct pd_kube_access pd_kube_access;

/* Reads the files of KUBECONFIG, else ~/.kube/config, else the pod's service account. `context` may
 * be NULL for the current one. It connects to nothing and runs no plug-in. With no configuration
 * anywhere it is PD_ERR_NOT_FOUND. */
pd_status pd_kube_access_open(const char *context, pd_log log, pd_kube_access **out, pd_error *err);

/* The same for a server's tenant, who is to learn nothing of the kubeconfig, its files or what its
 * plug-in prints. The cause of each failure, here and later, goes to `operator_log`. The error says
 * only that, and is no refusal, since the tenant is not at fault. */
pd_status pd_kube_access_open_veiled(const char *context, pd_log operator_log, pd_kube_access **out,
                                     pd_error *err);
void pd_kube_access_free(pd_kube_access *access);
PD_DEFINE_AUTO(pd_kube_access, pd_kube_access_free)

/* Borrowed, and never NULL. */
const char *pd_kube_access_url(const pd_kube_access *access);
const char *pd_kube_access_namespace(const pd_kube_access *access); /* "default" if none is set */
const char *pd_kube_access_origin(const pd_kube_access *access);    /* context "dev" of PATH */

/* As pd_http_send and pd_http_upgrade, with our credentials, over connections that are kept. After
 * a 401 they get new credentials, if there can be any, and ask once more; so a request has no
 * `body_stream`. A failure names the server and has a remedy. It is PD_ERR_ENGINE if another try
 * may fare better, and a refusal if the configuration is at fault, as for a certificate that we do
 * not trust. */
pd_status pd_kube_access_send(pd_kube_access *access, const pd_http_request *request,
                              pd_http_reply *reply, pd_error *err);
pd_status pd_kube_access_upgrade(pd_kube_access *access, const pd_http_request *request,
                                 pd_http_reply *reply, pd_http_tunnel **out, pd_error *err);

#endif
