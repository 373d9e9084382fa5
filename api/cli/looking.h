/* What the commands that only read a run share. */
#ifndef PD_CLI_LOOKING_H
#define PD_CLI_LOOKING_H

#include "api/cli/cli.h"
#include "runner/report/summary.h"

/* Opens a run, which from its first reading on looks the same whatever a runner writes. */
pd_status pd_cli_look_at(const char *folder, pd_output **out, pd_error *err);

/* PD_ERR_INVALID, with the agents that the run does have. */
pd_status pd_cli_no_such_agent(const pd_output *output, const char *name, pd_error *err);

/* With commas between. The caller frees it. */
char *pd_cli_agent_list(const pd_output *output);

#endif
