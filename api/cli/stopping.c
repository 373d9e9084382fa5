#include "api/cli/stopping.h"

#include <signal.h>
#include <unistd.h>

#include "base/thread.h"

enum {
    POLL_MS = 200
};

struct pd_stop_watch {
    const pd_output *output;
    const pd_cancel *cancel;
    pd_cancel *done;
    bool watching;
    pthread_t thread;
};

static void *watch_folder(void *context)
{
    const pd_stop_watch *watch = context;
    pd_error ended;
    while (pd_sleep(POLL_MS, (pd_wait){watch->done}, &ended) == PD_OK &&
           !pd_cancel_fired(watch->cancel)) {
        if (pd_output_should_stop(watch->output)) {
            (void)kill(getpid(), SIGTERM);
            break;
        }
    }
    return NULL;
}

pd_status pd_stop_watch_new(const pd_output *output, const pd_cancel *cancel, pd_stop_watch **out,
                            pd_error *err)
{
    PD_AUTO(pd_stop_watch) *watch = pd_alloc(sizeof *watch);
    *watch = (pd_stop_watch){output, cancel};
    PD_TRY(pd_cancel_new(&watch->done, err));
    PD_TRY(pd_thread_start(&watch->thread, watch_folder, watch, err));
    watch->watching = true;
    *out = PD_TAKE(watch);
    return PD_OK;
}

void pd_stop_watch_free(pd_stop_watch *watch)
{
    if (watch == NULL) {
        return;
    }
    if (watch->watching) {
        pd_cancel_fire(watch->done);
        pthread_join(watch->thread, NULL);
    }
    pd_cancel_free(watch->done);
    free(watch);
}
