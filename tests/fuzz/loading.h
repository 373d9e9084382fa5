/* Loading jobs and tasks from an input's files, within walls that keep every path in a folder. */
#ifndef PD_TESTS_FUZZ_LOADING_H
#define PD_TESTS_FUZZ_LOADING_H

#include "tasks/job.h"

/* The root of the walls is the folder "load" of fuzz_folder. */
pd_load_options fuzz_load_options(bool is_tenant);

/* Returns whether it has no mistake. It checks how each mistake is told, and that each good task
 * comes back the same from its JSON. */
bool fuzz_load(const char *path, const pd_load_options *options, pd_job *job);

#endif
