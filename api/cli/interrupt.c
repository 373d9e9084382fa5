#include "api/cli/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "api/cli/cli.h"
#include "base/fs.h"
#include "base/thread.h"

struct pd_interrupt {
    pd_cancel *cancel;
    pd_cancel *done;
    int signals;
    bool quiet;
    bool watching;
    pthread_t thread;
    _Atomic int received;
};

/* Stops as Ctrl-Z would have, but leaves the shell a clean screen. */
static void suspend(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGTSTP);
    bool seized = pd_console_seize();
    (void)raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL); /* returns once we are continued */
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    if (seized) {
        pd_console_release();
    }
}

static void stop(pd_interrupt *interrupt, int signal_number)
{
    if (interrupt->received != 0) {
        (void)pd_console_seize();
        _exit(128 + interrupt->received);
    }
    interrupt->received = signal_number;
    pd_cancel_fire(interrupt->cancel);
    /* To wait for a blocked stderr would leave the second signal unread. */
    if (!interrupt->quiet && pd_console_seize()) {
        pd_console_say("stopping; interrupt again to quit at once");
        pd_console_release();
    }
}

static void *watch(void *context)
{
    pd_interrupt *interrupt = context;
    struct pollfd signals = {.fd = interrupt->signals, .events = POLLIN};
    struct signalfd_siginfo info;
    pd_error ended;
    while (pd_poll(&signals, 1, (pd_wait){.cancel = interrupt->done}, &ended) == PD_OK &&
           read(interrupt->signals, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGTSTP) {
            suspend();
        } else {
            stop(interrupt, (int)info.ssi_signo);
        }
    }
    return NULL;
}

static pd_status start(bool quiet, pd_interrupt **out, pd_error *err)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGTSTP);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) {
        sigaddset(&stops, SIGHUP); /* unless nohup has said to carry on */
    }
    pthread_sigmask(SIG_BLOCK, &stops, NULL);

    PD_AUTO(pd_interrupt) *interrupt = pd_alloc(sizeof *interrupt);
    interrupt->quiet = quiet;
    interrupt->signals = signalfd(-1, &stops, SFD_CLOEXEC);
    if (interrupt->signals < 0) {
        return pd_error_os(err, errno, "watch for signals");
    }
    PD_TRY(pd_cancel_new(&interrupt->cancel, err));
    PD_TRY(pd_cancel_new(&interrupt->done, err));
    PD_TRY(pd_thread_start(&interrupt->thread, watch, interrupt, err));
    interrupt->watching = true;
    *out = PD_TAKE(interrupt);
    return PD_OK;
}

pd_status pd_interrupt_watch(pd_interrupt **out, pd_error *err)
{
    return start(false, out, err);
}

pd_status pd_interrupt_watch_quietly(pd_interrupt **out, pd_error *err)
{
    return start(true, out, err);
}

void pd_interrupt_free(pd_interrupt *interrupt)
{
    if (interrupt == NULL) {
        return;
    }
    if (interrupt->watching) {
        pd_cancel_fire(interrupt->done);
        pthread_join(interrupt->thread, NULL);
    }
    pd_cancel_free(interrupt->cancel);
    pd_cancel_free(interrupt->done);
    pd_fd_cleanup(&interrupt->signals);
    free(interrupt);
}

const pd_cancel *pd_interrupt_cancel(const pd_interrupt *interrupt)
{
    return interrupt->cancel;
}

int pd_interrupt_exit_status(const pd_interrupt *interrupt, int otherwise)
{
    return interrupt->received != 0 ? 128 + interrupt->received : otherwise;
}
