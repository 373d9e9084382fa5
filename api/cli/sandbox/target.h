/* What the verbs of `paddock sandbox` share: a server, and one sandbox on it. */
#ifndef PD_CLI_SANDBOX_TARGET_H
#define PD_CLI_SANDBOX_TARGET_H

#include "api/cli/cli.h"
#include "api/cli/remote/client.h"
#include "sandbox/copy/entry.h"

extern const pd_verb pd_verb_sandbox_create;
extern const pd_verb pd_verb_sandbox_exec;
extern const pd_verb pd_verb_sandbox_cp;
extern const pd_verb pd_verb_sandbox_exists;
extern const pd_verb pd_verb_sandbox_snapshot;
extern const pd_verb pd_verb_sandbox_diff;
extern const pd_verb pd_verb_sandbox_ls;
extern const pd_verb pd_verb_sandbox_renew;
extern const pd_verb pd_verb_sandbox_rm;

/* Each verb's table of flags starts with these, as far as it has them. */
enum {
    PD_TARGET_SERVER,
    PD_TARGET_JSON,
    PD_TARGET_EXCLUDE,
    PD_TARGET_INCLUDE,
};

#define PD_TARGET_FILTER_FLAGS                                                                     \
    [PD_TARGET_EXCLUDE] = PD_EXCLUDE_FLAG, [PD_TARGET_INCLUDE] = PD_INCLUDE_FLAG

/* Start from {0}. */
typedef struct pd_target {
    const pd_arguments *arguments;
    pd_remote *remote;
    char *path; /* of the sandbox on the server, or with no id of them all */
    pd_wait wait;
} pd_target;

/* It sends nothing, so every failure is bad input. */
pd_status pd_target_open(pd_target *target, const pd_arguments *arguments, const char *id,
                         pd_error *err);
void pd_target_cleanup(pd_target *target);

/* The path of a route beneath it, such as "/files". The caller frees it. */
char *pd_target_route(const pd_target *target, const char *route);

/* As pd_remote_send, with the target's wait. A full quota is a failure, and is not waited out. */
pd_status pd_target_send(const pd_target *target, pd_remote_request request, pd_remote_reply *reply,
                         pd_error *err);
pd_status pd_target_ask(const pd_target *target, pd_remote_request request, json_t **out,
                        pd_error *err);

/* These two send a tree as the body, and write a tar in the reply into a folder. */
pd_status pd_target_upload(const pd_target *target, pd_remote_request request, pd_entry_source tree,
                           pd_remote_reply *reply, pd_error *err);
pd_status pd_target_download(const pd_target *target, const char *path, const char *folder,
                             pd_error *err);

pd_status pd_target_has_file(const pd_target *target, const char *path, const char *cwd,
                             bool *exists, pd_error *err);

/* The verb's --exclude and --include, into a query or a body. */
void pd_target_filter_query(const pd_target *target, char **path);
void pd_target_filter_body(const pd_target *target, json_t *body);

/* Sets a member to a flag's text, unless that is NULL. JSON cannot hold what is not UTF-8. */
pd_status pd_body_set(json_t *body, const char *key, const char *text, pd_error *err);
pd_status pd_body_set_lease(json_t *body, const char *lease, pd_error *err);

/* Sets `env` from each NAME=VALUE. */
pd_status pd_body_set_env(json_t *body, const pd_strings *assignments, pd_error *err);

/* Prints a reply: whole with --json, else its member `key`. Returns the exit status. */
int pd_target_print(const pd_target *target, const json_t *reply, const char *key);

/* Says the error, and returns 2 if the server found the request at fault, else 1. */
int pd_target_fail(const pd_error *err);

#endif
