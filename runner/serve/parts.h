/* What the parts of the service share.
 *
 * The database is the truth of every run. One that is executing is `queued` there, so a crash
 * leaves it where the next server looks; a pd_execution stands for it in memory meanwhile. A run
 * that only waits takes no memory, thread or descriptor.
 *
 * Locks are taken in this order: a desk's `changing`, the service's `lock`, a feed's. Only the
 * first is held across I/O, and no reader takes it. */
#ifndef PD_RUNNER_SERVE_PARTS_H
#define PD_RUNNER_SERVE_PARTS_H

#include <pthread.h>

#include "runner/serve/feed.h"
#include "runner/serve/records.h"
#include "runner/serve/service.h"
#include "runner/store/output.h"
#include "runner/tenant/change.h"

/* In DATA/runs. A server empties it as it starts. */
#define PD_LOOSE_FOLDER ".loose"

/* Why an execution was told to stop. A later one overrides an earlier. */
typedef enum pd_halt {
    PD_HALT_NONE,
    PD_HALT_SERVER, /* it is left queued */
    PD_HALT_STORAGE,
    PD_HALT_TENANT,
} pd_halt;

typedef struct pd_execution {
    struct pd_execution *next;
    pd_service *service;
    struct pd_desk *desk;
    pd_run_id id;
    pd_feed *feed;
    pd_cancel *cancel;
    _Atomic pd_halt halt;
    _Atomic uint64_t appetite; /* as pd_run_record_appetite */
} pd_execution;

/* What the service has of one tenant. It lasts as long as the service. */
typedef struct pd_desk {
    struct pd_desk *next;
    char *tenant_id;

    pthread_mutex_t changing; /* held to start one of its runs, or to change one's state */
    int64_t last_turn;        /* of the run that was started last */
    int64_t last_start_ms;
    _Atomic bool has_queue; /* some run may be waiting */

    /* The rest is under the service's lock. */
    pd_execution *executions;
    uint64_t changes; /* counts the times that `changing` was held */
    json_t *keys;     /* a set: those of the submits under way */
    size_t submits;
    size_t loads;
    size_t downloads;
    size_t surveys;
} pd_desk;

struct pd_service {
    pd_service_parts parts;
    pd_cancel *draining;
    _Atomic int64_t last_turn;
    pthread_t keeper;
    bool has_keeper;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    pd_desk *desks;
    size_t threads;       /* of executions */
    pthread_t last_ended; /* of those. Each joins the one before it */
    bool has_last_ended;
};

/* service.c */
pd_desk *pd_desk_of(pd_service *service, const char *tenant_id);

/* With the lock held. It returns at a change, and also several times a second. */
void pd_service_await(pd_service *service);

/* Sets the objection and the error. It always fails. */
pd_status pd_object(pd_petition *petition, pd_objection objection, pd_error *err,
                    const char *format, ...) PD_PRINTF(4);

/* Waits until fewer than `most` are taken. */
pd_status pd_seat_take(pd_petition *petition, size_t *taken, size_t most, pd_seat *seat,
                       pd_error *err);

/* queue.c. The holding of a desk's `changing`. Its clean-up first starts what may start. */
typedef struct pd_desk_lock {
    pd_service *service;
    pd_desk *desk;
} pd_desk_lock;

pd_desk_lock pd_desk_lock_take(pd_service *service, pd_desk *desk);
void pd_desk_lock_cleanup(pd_desk_lock *held);

/* Gives the record the last place in the queue, which holds once it is saved. */
void pd_desk_enqueue(const pd_desk_lock *held, pd_run_record *record);

/* Starts what may start, unless somebody holds the lock. */
void pd_desk_stir(pd_service *service, pd_desk *desk);

/* Refuses `trials` more than the tenant's quota has room for. Only under the lock is that final. */
pd_status pd_petition_check_room(pd_petition *petition, uint64_t trials, pd_error *err);

/* The feed of a run that is executing, or NULL. The caller releases it. */
pd_feed *pd_desk_feed(pd_service *service, pd_desk *desk, const char *id);

/* Halts that run, or with NULL all of the desk's. Returns whether there was one. */
bool pd_desk_halt(pd_service *service, pd_desk *desk, const char *id, pd_halt why);

/* With the service's lock held. */
void pd_execution_halt(pd_execution *execution, pd_halt why);

/* execution.c. It leaves in `record` what is to be saved. */
void pd_execute(pd_execution *execution, pd_run_record *record);

/* folders.c. `part` is "in", "out" or "". The caller frees it. */
char *pd_run_folder(const pd_service *service, const char *id, const char *part);

/* A copy of a message about a run, with none of the server's paths. The caller frees it. */
char *pd_run_text(const pd_service *service, const char *id, const char *message);

/* A run's folder is loose from before it is made until its row is there, and from before its row
 * goes. Settling removes it unless it has a row, as the next server would after a crash. */
pd_status pd_run_folder_loosen(const pd_service *service, const char *id, pd_error *err);
void pd_run_folder_settle(const pd_service *service, const char *id);
pd_status pd_run_folders_settle(const pd_service *service, pd_error *err);

/* views.c. The petition's run, as the database has it. */
pd_status pd_petition_record(pd_petition *petition, pd_run_record *out, pd_error *err);

/* Either its feed, which the caller releases, or with *feed NULL its record. */
pd_status pd_petition_find(pd_petition *petition, pd_feed **feed, pd_run_record *record,
                           pd_error *err);

/* control.c. As pd_change_make. */
pd_status pd_petition_change(pd_petition *petition, const char *action, const char *id,
                             pd_status (*work)(const pd_tenant_change *change, pd_error *err),
                             const void *context, pd_error *err);

/* The second always fails; the first does so if the tenant's storage is full. */
pd_status pd_petition_check_storage(pd_petition *petition, pd_error *err);
pd_status pd_object_to_storage(pd_petition *petition, pd_error *err);

/* Deletes the tenant's runs that ended longer ago than it keeps them. */
pd_status pd_expire_runs(pd_service *service, const pd_tenant *tenant, pd_error *err);

/* recovery.c. Counts anew the runs that were executing when the last server died. */
pd_status pd_recount_runs(pd_service *service, pd_error *err);

#endif
