/* What a sandbox on an overlay has written, as its upper layer shows it. */
#ifndef PD_LOCAL_WRITTEN_H
#define PD_LOCAL_WRITTEN_H

#include "base/strings.h"
#include "base/wait.h"

/* As a back end's `find_written`. `lower` and `upper` are the host's paths of the two layers. */
bool pd_local_written(const char *lower, const char *upper, const char *folder, pd_wait wait,
                      pd_strings *out);

#endif
