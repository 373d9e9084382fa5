/* What a kubeconfig, or the pod that we run in, says about one cluster and one user of it. */
#ifndef PD_KUBERNETES_KUBECONFIG_H
#define PD_KUBERNETES_KUBECONFIG_H

#include "base/json.h"
#include "base/log.h"

#define PD_KUBE_SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

typedef enum pd_kube_part {
    PD_KUBE_AUTHORITY,
    PD_KUBE_CERTIFICATE,
    PD_KUBE_KEY,
    PD_KUBE_TOKEN,
    PD_KUBE_PARTS,
} pd_kube_part;

/* Where a part comes from. With both, `text` serves until the file can be read. */
typedef struct pd_kube_source {
    char *text;  /* may be NULL */
    char *file;  /* absolute; may be NULL */
    char *place; /* for messages: FILE:LINE:COLUMN: KEY */
} pd_kube_source;

/* A program that prints credentials. */
typedef struct pd_kube_plugin {
    pd_strings argv; /* empty if there is none */
    pd_strings env;  /* NAME=VALUE, to add to ours */
    char *api_version;
    char *install_hint; /* may be NULL */
    bool wants_cluster;
    json_t *cluster_config; /* the cluster's extension for plug-ins; may be NULL */
    char *place;
    int64_t timeout_ms;
} pd_kube_plugin;

/* Start from {0}. Clean it up after a failure too. */
typedef struct pd_kubeconfig {
    char *origin;
    char *url; /* with no last slash */
    char *namespace;
    char *tls_name; /* may be NULL */
    char *proxy;    /* may be NULL, and may hold a password */
    bool skip_verify;
    pd_kube_source sources[PD_KUBE_PARTS];
    pd_strings headers; /* of impersonation, and of a password */
    pd_kube_plugin plugin;
} pd_kubeconfig;

/* As pd_kube_access_open. The files that the sources name are not read yet. */
pd_status pd_kubeconfig_read(const char *context, pd_log log, pd_kubeconfig *out, pd_error *err);

/* From a pod's variables, and its service account in `folder`. */
pd_status pd_kubeconfig_of_pod(const char *folder, pd_kubeconfig *out, pd_error *err);

void pd_kubeconfig_cleanup(pd_kubeconfig *config);

#endif
