/* A local sandbox from start to end. These are members of pd_backend, and keep its promises. */
#ifndef PD_LOCAL_INSTANCE_H
#define PD_LOCAL_INSTANCE_H

#include "sandbox/backends/local/engine.h"

pd_status pd_local_start(pd_engine *base, const pd_instance_spec *spec, pd_wait wait,
                         pd_instance **out, pd_error *err);
bool pd_local_find_written(pd_instance *base, const char *folder, pd_wait wait, pd_strings *out);
void pd_local_explain_exit(pd_instance *base, pd_death *out);
pd_status pd_local_save(pd_instance *base, pd_wait wait, char **saved, uint64_t *bytes,
                        pd_error *err);
void pd_local_destroy(pd_instance *base);
pd_status pd_local_sweep_dead(pd_engine *base, const pd_sweep *sweep, pd_error *err);

/* Runs a throwaway sandbox to its end. One that fails is PD_ERR_UNSUPPORTED, with its stderr. */
pd_status pd_local_try_sandbox(pd_local_engine *engine, bool overlay, pd_wait wait, pd_error *err);

/* Removes what dead runners left. */
void pd_local_sweep(const pd_local_engine *engine);

#endif
