/* The files of a kubeconfig, merged as kubectl merges them, and the values in them. */
#ifndef PD_KUBERNETES_KUBECONFIG_FILES_H
#define PD_KUBERNETES_KUBECONFIG_FILES_H

#include "base/log.h"
#include "base/yaml/document.h"

/* Borrowed from the files. `node` is NULL if the value is missing, null or empty text, which are
 * all the same to kubectl. */
typedef struct pd_kube_value {
    const char *file; /* absolute */
    const char *key;
    const pd_node *node;
    pd_place place; /* that of its map, if it is missing */
} pd_kube_value;

/* Start from {0}. Clean it up after a failure too. */
typedef struct pd_kube_files {
    pd_strings sought;
    pd_kube_value *roots;
    pd_document **documents;
    size_t count;
} pd_kube_files;

/* Reads those of KUBECONFIG, else ~/.kube/config, that exist. */
pd_status pd_kube_files_read(pd_kube_files *files, pd_error *err);
void pd_kube_files_cleanup(pd_kube_files *files);

/* `kind` is "cluster", "context" or "user". The first file that has the name gives all of it. */
bool pd_kube_files_find(const pd_kube_files *files, const char *kind, const char *name,
                        pd_kube_value *out);
void pd_kube_files_names(const pd_kube_files *files, const char *kind, pd_strings *into);

pd_kube_value pd_kube_member(pd_kube_value map, const char *key);
pd_kube_value pd_kube_item(pd_kube_value list, size_t index); /* or a map's entry */
size_t pd_kube_count(pd_kube_value list);

/* A missing value passes, and gives NULL or false. No message quotes a value. */
pd_status pd_kube_expect(pd_kube_value value, pd_node_kind kind, pd_error *err);
pd_status pd_kube_text(pd_kube_value value, const char **out, pd_error *err);
pd_status pd_kube_flag(pd_kube_value value, bool *out, pd_error *err);

/* kubectl passes over keys that it does not know. This warns of those that are nearly one of
 * `known`, which ends with a NULL. */
void pd_kube_check_spelling(pd_kube_value map, const char *const *known, pd_log log);

/* The caller frees both: FILE:LINE:COLUMN: KEY, and `path` as seen from the value's file. */
char *pd_kube_place(pd_kube_value value);
char *pd_kube_path(pd_kube_value value, const char *path);

/* PD_ERR_INVALID, as "FILE:LINE:COLUMN: KEY FORMAT". */
pd_status pd_kube_mistake(pd_kube_value value, pd_error *err, const char *format, ...) PD_PRINTF(3);

#endif
