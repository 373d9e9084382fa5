/* The arbiter's rules, on a clock of the test's own. */
#include "tests/support/testing.h"

#include <math.h>

#include "runner/shares/amount.h"
#include "runner/shares/queue.h"

enum {
    MAX_JOBS = 64,
    MAX_STREAMS = 4,
    IN_LINE = 3,
};

/* Sandboxes of one kind, of which a few are in line for as long as any are `left`. */
typedef struct stream {
    const char *tenant;
    int64_t takes_ms;
    size_t left;
    double cpus;
    uint64_t memory_bytes;
    bool is_leases;

    size_t waiting;
    size_t running;
    size_t most_running;
    size_t begun;
} stream;

typedef struct job {
    stream *stream; /* NULL: the job is free */
    pd_place *place;
    int64_t ends_ms; /* 0 while it waits */
} job;

typedef struct world {
    pd_queue *queue;
    pd_amount capacity;
    int64_t now_ms;
    stream streams[MAX_STREAMS];
    size_t stream_count;
    job jobs[MAX_JOBS];
} world;

static world world_of(pd_amount capacity)
{
    return (world){pd_queue_new(capacity), capacity, 1};
}

static void world_cleanup(world *w)
{
    for (job *j = w->jobs; j < w->jobs + MAX_JOBS; j++) {
        if (j->stream != NULL) {
            pd_queue_leave(w->queue, j->place, w->now_ms);
        }
    }
    pd_queue_free(w->queue);
}

static void set_terms(world *w, const char *tenant, double weight, pd_amount quota)
{
    (void)pd_queue_set_terms(w->queue, tenant, &(pd_terms){weight, quota}, w->now_ms);
}

static stream *add(world *w, stream s)
{
    if (pd_queue_usage(w->queue, s.tenant, w->now_ms).granted == 0) {
        set_terms(w, s.tenant, 1, (pd_amount){0});
    }
    w->streams[w->stream_count] = s;
    return &w->streams[w->stream_count++];
}

static void line_up(world *w, stream *s)
{
    for (job *j = w->jobs; j < w->jobs + MAX_JOBS && s->left > 0 && s->waiting < IN_LINE; j++) {
        if (j->stream == NULL) {
            pd_demand demand = {s->tenant, s->cpus, s->memory_bytes, s->is_leases ? NULL : s};
            *j = (job){s, pd_queue_join(w->queue, &demand, j, w->now_ms)};
            s->left--;
            s->waiting++;
        }
    }
}

static void admit(world *w)
{
    for (size_t i = 0; i < w->stream_count; i++) {
        line_up(w, &w->streams[i]);
    }
    for (job *j; (j = pd_queue_admit(w->queue, w->now_ms)) != NULL;) {
        stream *s = j->stream;
        j->ends_ms = w->now_ms + s->takes_ms;
        s->waiting--;
        s->begun++;
        s->most_running = PD_MAX(s->most_running, ++s->running);
        line_up(w, s);
    }
    assert_true(pd_amount_fits(pd_queue_usage(w->queue, NULL, w->now_ms).held, w->capacity));
}

static job *first_to_end(world *w)
{
    job *first = NULL;
    for (job *j = w->jobs; j < w->jobs + MAX_JOBS; j++) {
        if (j->ends_ms > 0 && (first == NULL || j->ends_ms < first->ends_ms)) {
            first = j;
        }
    }
    return first;
}

static void pass(world *w, int64_t duration_ms)
{
    int64_t until_ms = w->now_ms + duration_ms;
    admit(w);
    for (job *j; (j = first_to_end(w)) != NULL && j->ends_ms <= until_ms; admit(w)) {
        w->now_ms = j->ends_ms;
        j->stream->running--;
        pd_queue_leave(w->queue, j->place, w->now_ms);
        *j = (job){0};
    }
    w->now_ms = until_ms;
}

static double seconds_of(world *w, const char *tenant)
{
    return pd_queue_usage(w->queue, tenant, w->now_ms).sandbox_seconds;
}

#define assert_near(got, expected) assert_true(fabs((double)(got) / (expected)-1) < 0.03)

static void weights_hold_with_any_number_of_slots_and_none_is_idle(void **state)
{
    (void)state;
    for (uint64_t slots = 1; slots <= 9; slots++) {
        PD_AUTO(world) w = world_of((pd_amount){slots});
        add(&w, (stream){"a", 70, SIZE_MAX});
        add(&w, (stream){"b", 1300, SIZE_MAX});
        set_terms(&w, "a", 3, (pd_amount){0});
        pass(&w, 400000);
        assert_near(seconds_of(&w, "a") / seconds_of(&w, "b"), 3);
        assert_true(fabs(seconds_of(&w, NULL) - 400 * (double)slots) < 1e-6);
    }
}

static void each_is_charged_for_what_it_needs_most_of(void **state)
{
    (void)state;
    PD_AUTO(world) w = world_of((pd_amount){100, 9, 18 * PD_GIB});
    add(&w, (stream){"a", 1000, SIZE_MAX, 1, 4 * PD_GIB});
    add(&w, (stream){"b", 1100, SIZE_MAX, 3, 1 * PD_GIB});
    pass(&w, 1000000);
    assert_near(seconds_of(&w, "a") * 4 / 18, seconds_of(&w, "b") * 3 / 9);
}

static void a_newcomer_gets_the_next_free_slots(void **state)
{
    (void)state;
    PD_AUTO(world) w = world_of((pd_amount){10});
    const stream *a = add(&w, (stream){"a", 1000, 1000});
    pass(&w, 20500);
    size_t before = a->begun;
    const stream *b = add(&w, (stream){"b", 1000, 5});
    pass(&w, 500);
    assert_int_equal(b->begun, 5);
    assert_int_equal(a->begun, before + 5);
}

/* Neither by being away, nor by asking for little, nor under a quota. */
static void time_that_was_not_used_is_not_banked(void **state)
{
    (void)state;
    for (int way = 0; way < 3; way++) {
        PD_AUTO(world) w = world_of((pd_amount){4});
        add(&w, (stream){"a", 100, SIZE_MAX});
        add(&w, (stream){"b", way == 1 ? 100000 : 110, way == 2 ? SIZE_MAX : 1});
        set_terms(&w, "b", 1, (pd_amount){way == 2 ? 1 : 0});
        pass(&w, 100000);
        double before = seconds_of(&w, "a");
        set_terms(&w, "b", 1, (pd_amount){0});
        add(&w, (stream){"b", 110, SIZE_MAX});
        pass(&w, 20000);
        assert_near(seconds_of(&w, "a") - before, 40);
    }
}

/* As when all of a run's workers are busy with short trials, or with writing their results. */
static void moments_with_nobody_in_line_cost_a_tenant_nothing(void **state)
{
    (void)state;
    PD_AUTO(world) w = world_of((pd_amount){3});
    stream *a = add(&w, (stream){"a", 37});
    add(&w, (stream){"b", 41, SIZE_MAX});
    set_terms(&w, "a", 3, (pd_amount){0});
    for (int i = 0; i < 2000; i++) {
        a->left = 4 - a->waiting;
        pass(&w, 50);
    }
    assert_near(seconds_of(&w, "a") / seconds_of(&w, "b"), 3);
}

static void a_new_weight_holds_at_once(void **state)
{
    (void)state;
    PD_AUTO(world) w = world_of((pd_amount){1});
    add(&w, (stream){"a", 100, SIZE_MAX});
    add(&w, (stream){"b", 100, SIZE_MAX});
    set_terms(&w, "a", 0.001, (pd_amount){0});
    pass(&w, 1000);
    double before = seconds_of(&w, "a");
    set_terms(&w, "a", 3, (pd_amount){0});
    pass(&w, 40000);
    assert_near(seconds_of(&w, "a") - before, 30);
}

static void more_runs_share_their_tenants_part_and_win_it_no_more(void **state)
{
    (void)state;
    PD_AUTO(world) w = world_of((pd_amount){3});
    const stream *quick = add(&w, (stream){"a", 100, SIZE_MAX});
    const stream *slow = add(&w, (stream){"a", 700, SIZE_MAX});
    add(&w, (stream){"b", 300, SIZE_MAX});
    pass(&w, 200000);
    assert_near(seconds_of(&w, "a"), seconds_of(&w, "b"));
    assert_near(quick->begun, 7 * (double)slow->begun);
}

static void a_large_task_gets_its_share_among_small_ones(void **state)
{
    (void)state;
    const char *const owners[] = {"a", "b"};
    for (size_t i = 0; i < PD_COUNT(owners); i++) {
        PD_AUTO(world) w = world_of((pd_amount){100, 8});
        const stream *small = add(&w, (stream){"a", 130, SIZE_MAX, 1});
        pass(&w, 50);
        const stream *large = add(&w, (stream){owners[i], 130, SIZE_MAX, 8});
        pass(&w, 130);
        assert_int_equal(large->begun, 1);
        pass(&w, 100000);
        assert_near(small->begun, 8 * (double)large->begun);
    }
}

static void each_quota_holds_and_others_have_the_rest(void **state)
{
    (void)state;
    const pd_amount quotas[] = {{3}, {.cpus = 0.3}, {.memory_bytes = 3 * PD_GIB + 1}};
    for (size_t i = 0; i < PD_COUNT(quotas); i++) {
        PD_AUTO(world) w = world_of((pd_amount){10});
        const stream *a = add(&w, (stream){"a", 100, SIZE_MAX, 0.1, PD_GIB});
        add(&w, (stream){"b", 170, SIZE_MAX});
        set_terms(&w, "a", 100, quotas[i]);
        pass(&w, 10000);
        assert_int_equal(a->most_running, 3);
        assert_near(seconds_of(&w, "b"), 70);

        set_terms(&w, "a", 100, (pd_amount){1});
        pass(&w, 100);
        assert_int_equal(a->running, 1);
    }
}

static void room_is_not_kept_idle_for_a_task_that_a_lease_shuts_out(void **state)
{
    (void)state;
    PD_AUTO(world) w = world_of((pd_amount){100, 8});
    add(&w, (stream){"a", 60000, 1, 4, .is_leases = true});
    pass(&w, 10);
    const stream *large = add(&w, (stream){"b", 100, 1, 6});
    add(&w, (stream){"c", 100, SIZE_MAX, 1});
    pass(&w, 50000);
    assert_near(seconds_of(&w, "c"), 200);
    pass(&w, 10200);
    assert_int_equal(large->begun, 1);
}

static void leases_that_overlap_for_ever_do_not_starve_a_task(void **state)
{
    (void)state;
    PD_AUTO(world) w = world_of((pd_amount){100, 8});
    add(&w, (stream){"a", 1000, SIZE_MAX, 2, .is_leases = true});
    pass(&w, 300);
    add(&w, (stream){"a", 1337, SIZE_MAX, 1, .is_leases = true});
    pass(&w, 5000);
    const stream *large = add(&w, (stream){"b", 100, 1, 8});
    pass(&w, 4000);
    assert_int_equal(large->begun, 1);
}

static void a_tenant_that_shuts_out_its_own_task_keeps_no_lease_from_others(void **state)
{
    (void)state;
    PD_AUTO(world) w = world_of((pd_amount){100, 8});
    add(&w, (stream){"a", 60000, 1, 1, .is_leases = true});
    pass(&w, 10);
    add(&w, (stream){"a", 100, 1, 8});
    const stream *other = add(&w, (stream){"b", 100, 1, 1, .is_leases = true});
    pass(&w, 10);
    assert_int_equal(other->begun, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_hold_with_any_number_of_slots_and_none_is_idle),
        cmocka_unit_test(each_is_charged_for_what_it_needs_most_of),
        cmocka_unit_test(a_newcomer_gets_the_next_free_slots),
        cmocka_unit_test(time_that_was_not_used_is_not_banked),
        cmocka_unit_test(moments_with_nobody_in_line_cost_a_tenant_nothing),
        cmocka_unit_test(a_new_weight_holds_at_once),
        cmocka_unit_test(more_runs_share_their_tenants_part_and_win_it_no_more),
        cmocka_unit_test(a_large_task_gets_its_share_among_small_ones),
        cmocka_unit_test(each_quota_holds_and_others_have_the_rest),
        cmocka_unit_test(room_is_not_kept_idle_for_a_task_that_a_lease_shuts_out),
        cmocka_unit_test(leases_that_overlap_for_ever_do_not_starve_a_task),
        cmocka_unit_test(a_tenant_that_shuts_out_its_own_task_keeps_no_lease_from_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
