/* Tenants compete for the server, and a tenant's runs for its turns, by one rule: the next is the
 * one that has used least. Use is the share that it holds of its dominant resource, over its
 * weight, summed over time; so weights hold even where only one sandbox fits.
 *
 * Only waiting earns anything. Whoever is not contending, for want of work or of quota, is kept
 * within SLACK_S of the least of those who are.
 *
 * Nothing overtakes the next in turn, or a large task would never find room. But a lease may last
 * for hours, so a place for which leases leave no room steps aside until they do. */
#include "runner/shares/queue.h"

#include <math.h>
#include <string.h>
#include <sys/queue.h>

#include "runner/shares/amount.h"

/* In seconds of the whole server. A busy run has nobody in line for moments, and with no slack each
 * of those would cost it what it is owed. */
#define SLACK_S 0.25

/* A tenant, or one of its runs. Its leases together are one run. */
typedef struct party {
    LIST_ENTRY(party) siblings;
    double weight;
    double used;
    pd_amount held;
    pd_place *next; /* with which it contends; or NULL. survey() sets it */
} party;

typedef struct contest {
    LIST_HEAD(, party) parties;
    double level; /* nobody has used less, but for the slack */
} contest;

typedef struct run {
    party party; /* first, as in a tenant */
    const void *key;
    size_t places;
} run;

typedef struct tenant {
    party party;
    char *id;
    pd_amount quota;
    pd_amount leased;
    contest runs;
    pd_shares_usage usage;
    const pd_place *shut_out; /* its first trial for which leases leave no room; as `next` */
} tenant;

struct pd_place {
    TAILQ_ENTRY(pd_place) order;
    tenant *tenant;
    run *run;
    pd_amount amount;
    uint64_t number;
    bool is_admitted;
    void *owner;
};

struct pd_queue {
    pd_amount capacity;
    pd_amount held;
    pd_amount leased;
    contest tenants;
    TAILQ_HEAD(, pd_place) places; /* as they joined */
    uint64_t joined;
    int64_t charged_ms; /* up to when */
};

#define EACH_PARTY(p, contest)                                                                     \
    for (party *p = LIST_FIRST(&(contest)->parties); (p) != NULL; (p) = LIST_NEXT(p, siblings))
#define EACH_PLACE(p, queue)                                                                       \
    for (pd_place *p = TAILQ_FIRST(&(queue)->places); (p) != NULL; (p) = TAILQ_NEXT(p, order))

pd_queue *pd_queue_new(pd_amount capacity)
{
    pd_queue *queue = pd_alloc(sizeof *queue);
    queue->capacity = capacity;
    TAILQ_INIT(&queue->places);
    return queue;
}

void pd_queue_free(pd_queue *queue)
{
    if (queue == NULL) {
        return;
    }
    for (party *p = LIST_FIRST(&queue->tenants.parties); p != NULL;) {
        tenant *t = (tenant *)p;
        p = LIST_NEXT(p, siblings);
        free(t->id);
        free(t);
    }
    free(queue);
}

static bool is_lease(const pd_place *place)
{
    return place->run->key == NULL;
}

static bool fits_beside(const pd_place *place, pd_amount taken, pd_amount limit)
{
    return pd_amount_fits(pd_amount_plus(taken, place->amount), limit);
}

bool pd_place_is_over_quota(const pd_place *place)
{
    return !fits_beside(place, place->tenant->party.held, place->tenant->quota);
}

/* Whether it would fit if nothing ran but these leases: its own tenant's, and everybody's. */
static bool fits_among(const pd_queue *queue, const pd_place *place, pd_amount own, pd_amount all)
{
    return fits_beside(place, own, place->tenant->quota) &&
           fits_beside(place, all, queue->capacity);
}

/* Leases that came after a trial must leave it room, so it waits only for those before it. But a
 * tenant whose own leases shut its trial out holds up nobody else. */
static bool would_keep_out(const pd_queue *queue, const pd_place *lease, const pd_place *trial)
{
    const tenant *t = trial->tenant;
    if (lease->tenant != t && !fits_among(queue, trial, t->leased, t->leased)) {
        return false;
    }
    pd_amount own = {0};
    pd_amount all = {0};
    for (const pd_place *p = trial; p != NULL; p = TAILQ_NEXT(p, order)) {
        if (p == lease || (is_lease(p) && p->is_admitted)) {
            own = p->tenant == t ? pd_amount_plus(own, p->amount) : own;
            all = pd_amount_plus(all, p->amount);
        }
    }
    return !fits_among(queue, trial, own, all);
}

/* Only trials that joined before it have been surveyed yet. */
static bool must_defer(const pd_queue *queue, const pd_place *lease)
{
    EACH_PARTY (p, &queue->tenants) {
        const pd_place *trial = ((const tenant *)p)->shut_out;
        if (trial != NULL && would_keep_out(queue, lease, trial)) {
            return true;
        }
    }
    return false;
}

static double rate_of(const pd_queue *queue, const party *p)
{
    return pd_amount_share(p->held, queue->capacity) / p->weight;
}

static bool comes_before(const pd_queue *queue, const party *a, const party *b)
{
    if (a->used != b->used) {
        return a->used < b->used;
    }
    double lead = rate_of(queue, a) - rate_of(queue, b);
    return lead != 0 ? lead < 0 : a->next->number < b->next->number;
}

static const party *winner_of(const pd_queue *queue, const contest *c)
{
    const party *winner = NULL;
    EACH_PARTY (p, c) {
        if (p->next != NULL && (winner == NULL || comes_before(queue, p, winner))) {
            winner = p;
        }
    }
    return winner;
}

static void survey_place(const pd_queue *queue, pd_place *place)
{
    tenant *t = place->tenant;
    if (!fits_among(queue, place, t->leased, queue->leased)) {
        t->shut_out = t->shut_out == NULL && !is_lease(place) ? place : t->shut_out;
    } else if (place->run->party.next == NULL && !(is_lease(place) && must_defer(queue, place))) {
        place->run->party.next = place;
    }
}

static void survey(pd_queue *queue)
{
    EACH_PARTY (p, &queue->tenants) {
        tenant *t = (tenant *)p;
        t->shut_out = NULL;
        EACH_PARTY (r, &t->runs) {
            r->next = NULL;
        }
    }
    EACH_PLACE (place, queue) {
        if (!place->is_admitted) {
            survey_place(queue, place);
        }
    }
    EACH_PARTY (p, &queue->tenants) {
        const party *first = winner_of(queue, &((tenant *)p)->runs);
        p->next = first != NULL && !pd_place_is_over_quota(first->next) ? first->next : NULL;
    }
}

/* While nobody contends, nobody is deprived, and so all are level. */
static void charge_contest(const pd_queue *queue, contest *c, double seconds)
{
    double least = INFINITY;
    double most = c->level;
    EACH_PARTY (p, c) {
        p->used += rate_of(queue, p) * seconds;
        least = p->next != NULL ? PD_MIN(least, p->used) : least;
        most = PD_MAX(most, p->used);
    }
    c->level = isinf(least) ? most : PD_MAX(least, c->level);
    EACH_PARTY (p, c) {
        p->used = PD_MAX(p->used, c->level - SLACK_S / p->weight);
    }
}

/* Comes before each change, so nothing has changed in the time that it charges for. */
static void charge(pd_queue *queue, int64_t now_ms)
{
    if (now_ms == queue->charged_ms) {
        return;
    }
    double seconds = (double)(now_ms - queue->charged_ms) / 1000;
    queue->charged_ms = now_ms;
    survey(queue);
    charge_contest(queue, &queue->tenants, seconds);
    EACH_PARTY (p, &queue->tenants) {
        tenant *t = (tenant *)p;
        charge_contest(queue, &t->runs, seconds);
        t->usage.sandbox_seconds += (double)p->held.sandboxes * seconds;
        t->usage.waited_seconds += (double)t->usage.waiting * seconds;
    }
}

static void enter(contest *c, party *p, double weight)
{
    *p = (party){.weight = weight, .used = c->level};
    LIST_INSERT_HEAD(&c->parties, p, siblings);
}

static tenant *find_tenant(const pd_queue *queue, const char *id)
{
    EACH_PARTY (p, &queue->tenants) {
        if (strcmp(((tenant *)p)->id, id) == 0) {
            return (tenant *)p;
        }
    }
    return NULL;
}

bool pd_queue_set_terms(pd_queue *queue, const char *id, const pd_terms *terms, int64_t now_ms)
{
    tenant *t = find_tenant(queue, id);
    const pd_amount *quota = &terms->quota;
    if (t != NULL && t->party.weight == terms->weight && t->quota.sandboxes == quota->sandboxes &&
        t->quota.cpus == quota->cpus && t->quota.memory_bytes == quota->memory_bytes) {
        return false;
    }
    charge(queue, now_ms);
    if (t == NULL) {
        t = pd_alloc(sizeof *t);
        t->id = pd_strdup(id);
        enter(&queue->tenants, &t->party, terms->weight);
    }
    /* What it owes the others is owed at its new weight. */
    double level = queue->tenants.level;
    t->party.used = level + (t->party.used - level) * t->party.weight / terms->weight;
    t->party.weight = terms->weight;
    t->quota = *quota;
    return true;
}

static run *run_of(tenant *t, const void *key)
{
    EACH_PARTY (p, &t->runs) {
        if (((run *)p)->key == key) {
            return (run *)p;
        }
    }
    run *r = pd_alloc(sizeof *r);
    r->key = key;
    enter(&t->runs, &r->party, 1);
    return r;
}

pd_place *pd_queue_join(pd_queue *queue, const pd_demand *demand, void *owner, int64_t now_ms)
{
    charge(queue, now_ms);
    tenant *t = find_tenant(queue, demand->tenant);
    pd_place *place = pd_alloc(sizeof *place);
    *place = (pd_place){.tenant = t,
                        .run = run_of(t, demand->run),
                        .amount = pd_amount_of(demand),
                        .number = queue->joined++,
                        .owner = owner};
    place->run->places++;
    t->usage.waiting++;
    TAILQ_INSERT_TAIL(&queue->places, place, order);
    return place;
}

static void count(pd_queue *queue, const pd_place *place, pd_amount (*apply)(pd_amount, pd_amount))
{
    tenant *t = place->tenant;
    queue->held = apply(queue->held, place->amount);
    t->party.held = apply(t->party.held, place->amount);
    place->run->party.held = apply(place->run->party.held, place->amount);
    if (is_lease(place)) {
        queue->leased = apply(queue->leased, place->amount);
        t->leased = apply(t->leased, place->amount);
    }
}

void pd_queue_leave(pd_queue *queue, pd_place *place, int64_t now_ms)
{
    charge(queue, now_ms);
    if (place->is_admitted) {
        count(queue, place, pd_amount_minus);
    } else {
        place->tenant->usage.waiting--;
    }
    if (--place->run->places == 0) {
        LIST_REMOVE(&place->run->party, siblings);
        free(place->run);
    }
    TAILQ_REMOVE(&queue->places, place, order);
    free(place);
}

void *pd_queue_admit(pd_queue *queue, int64_t now_ms)
{
    charge(queue, now_ms);
    survey(queue);
    const party *winner = winner_of(queue, &queue->tenants);
    if (winner == NULL || !fits_beside(winner->next, queue->held, queue->capacity)) {
        return NULL;
    }
    pd_place *place = winner->next;
    place->is_admitted = true;
    count(queue, place, pd_amount_plus);
    place->tenant->usage.waiting--;
    place->tenant->usage.granted++;
    return place->owner;
}

pd_shares_usage pd_queue_usage(pd_queue *queue, const char *id, int64_t now_ms)
{
    charge(queue, now_ms);
    pd_shares_usage sum = {0};
    EACH_PARTY (p, &queue->tenants) {
        const tenant *t = (tenant *)p;
        if (id == NULL || strcmp(t->id, id) == 0) {
            sum.held = pd_amount_plus(sum.held, p->held);
            sum.waiting += t->usage.waiting;
            sum.granted += t->usage.granted;
            sum.sandbox_seconds += t->usage.sandbox_seconds;
            sum.waited_seconds += t->usage.waited_seconds;
        }
    }
    return sum;
}
