/* The RUN of `status`, `view`, `cancel` and `fetch`, where it is on a server: an id, or a folder
 * with a receipt. */
#ifndef PD_CLI_REMOTE_RUN_H
#define PD_CLI_REMOTE_RUN_H

#include "api/cli/remote/receipt.h"

/* `flag` is that of --server, or NULL. With no such flag, a folder that has no receipt is local. */
bool pd_is_remote_run(const char *run, const char *flag);

/* The same, but for a folder that has been fetched, where no flag says otherwise. */
bool pd_is_unfetched_run(const char *run, const char *flag);

/* For an id, *out has just that. It fails unless a server is named. */
pd_status pd_remote_run_read(const char *run, const char *flag, pd_receipt *out, pd_error *err);

/* Each prints the outcome. */
pd_status pd_remote_run_link(const char *run, const char *flag, pd_error *err); /* to the viewer */
pd_status pd_remote_run_status(const char *run, const char *flag, bool json, pd_error *err);
pd_status pd_remote_run_cancel(const char *run, const char *flag, bool json, pd_error *err);

#endif
