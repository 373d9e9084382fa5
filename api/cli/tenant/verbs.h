/* What the verbs of `paddock tenant` share. The first flag of each is --data. */
#ifndef PD_CLI_TENANT_VERBS_H
#define PD_CLI_TENANT_VERBS_H

#include "api/cli/cli.h"
#include "runner/tenant/tenant.h"

#define PD_DATA_FLAG                                                                               \
    {                                                                                              \
        "--data", .value = "DIR", .help = "the server's data folder"                               \
    }

extern const pd_verb pd_verb_tenant_add;
extern const pd_verb pd_verb_tenant_set;
extern const pd_verb pd_verb_tenant_list;
extern const pd_verb pd_verb_tenant_show;
extern const pd_verb pd_verb_tenant_token;
extern const pd_verb pd_verb_tenant_secret;
extern const pd_verb pd_verb_tenant_usage;
extern const pd_verb pd_verb_tenant_audit;
extern const pd_verb pd_verb_tenant_remove;

/* Start from {0}. */
typedef struct pd_subject {
    pd_data *data;
    pd_tenant *tenant; /* that the first operand names; NULL with no operand */
} pd_subject;

pd_status pd_subject_open(const pd_arguments *arguments, pd_subject *out, pd_error *err);
void pd_subject_cleanup(pd_subject *subject);

/* Only the folder. */
pd_status pd_cli_open_data(const pd_arguments *arguments, bool make, pd_data **out, pd_error *err);

/* Prints a new token. It is the only time that anybody can see it, so a failure says so. */
pd_status pd_cli_print_token(const char *token, pd_error *err);

#endif
