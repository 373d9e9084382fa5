#include "base/thread.h"

#include <signal.h>

pd_status pd_thread_start(pthread_t *thread, void *(*run)(void *), void *context, pd_error *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    /* A fault whose signal is blocked ends the process before a sanitizer can say where it was. */
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGFPE);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure == 0 ? PD_OK : pd_error_os(err, failure, "start a thread");
}
