/* The hash of what is taken of a source on the host. Content is read only if stat data says that it
 * may have changed since it last was. */
#ifndef PD_RUNNER_SOURCE_HASH_H
#define PD_RUNNER_SOURCE_HASH_H

#include "runner/prepare/source.h"

/* It also sets source->stamps. */
pd_status pd_task_source_hash_content(pd_task_source *source, pd_hash *out, pd_error *err);

/* Warns, and sets source->changed, if the files are no longer those that were hashed. */
pd_status pd_task_source_notice_change(pd_task_source *source, pd_error *err);

void pd_digest_filter(const pd_filter *filter, pd_digest *digest);

#endif
