#include "base/crew.h"

#include <sched.h>

#include "base/thread.h"

enum {
    MAX_HELPERS = 3,
    MAX_WAITING = 8, /* a job may hold a descriptor */
};

struct pd_crew {
    pd_crew_work work;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    void *waiting[MAX_WAITING]; /* a ring: the oldest job tends to be the largest */
    size_t offered;
    size_t taken;
    size_t finished;
    pd_error failure;
};

bool pd_crew_offer(pd_crew *crew, void *job)
{
    pthread_mutex_lock(&crew->lock);
    bool has_room = crew->offered - crew->taken < MAX_WAITING;
    if (has_room) {
        crew->waiting[crew->offered++ % MAX_WAITING] = job;
        pthread_cond_signal(&crew->changed);
    }
    pthread_mutex_unlock(&crew->lock);
    return has_room;
}

static void *serve(void *context)
{
    pd_crew *crew = context;
    pthread_mutex_lock(&crew->lock);
    while (crew->finished < crew->offered) {
        if (crew->taken == crew->offered) {
            pthread_cond_wait(&crew->changed, &crew->lock);
            continue;
        }
        void *job = crew->waiting[crew->taken++ % MAX_WAITING];
        pthread_mutex_unlock(&crew->lock);
        pd_error err;
        pd_status status = crew->work(crew, job, &err);
        pthread_mutex_lock(&crew->lock);
        if (status != PD_OK && crew->failure.status == PD_OK) {
            crew->failure = err;
        }
        crew->finished++;
    }
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static size_t spare_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) - 1 : 0;
}

/* Returns how many it has started. */
static size_t start_helpers(pd_crew *crew, size_t wanted, pthread_t helpers[MAX_HELPERS])
{
    size_t count = 0;
    pd_error fewer;
    while (count < PD_MIN(wanted, MAX_HELPERS) &&
           pd_thread_start(&helpers[count], serve, crew, &fewer) == PD_OK) {
        count++;
    }
    return count;
}

pd_status pd_crew_run(pd_crew_kind kind, pd_crew_work work, void *first, pd_error *err)
{
    pd_crew crew = {work, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, {first}, 1};
    pthread_t helpers[MAX_HELPERS];
    size_t count =
        start_helpers(&crew, kind == PD_CREW_WAITS ? MAX_HELPERS : spare_cores(), helpers);
    (void)serve(&crew);
    while (count > 0) {
        pthread_join(helpers[--count], NULL);
    }
    pthread_cond_destroy(&crew.changed);
    pthread_mutex_destroy(&crew.lock);
    if (crew.failure.status != PD_OK) {
        *err = crew.failure;
    }
    return crew.failure.status;
}
