/* Threads that serve in the background. */
#ifndef PD_BASE_THREAD_H
#define PD_BASE_THREAD_H

#include <pthread.h>

#include "base/error.h"

/* The thread has every signal blocked but those of faults: they are for the caller's threads, and
 * TLS may raise a SIGPIPE in this one. */
pd_status pd_thread_start(pthread_t *thread, void *(*run)(void *), void *context, pd_error *err);

#endif
