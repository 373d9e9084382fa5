/* What a pod's status and a namespace's policies mean, in cases that one test node cannot bring
 * about. */
#include "tests/support/testing.h"

#include <time.h>

#include "sandbox/backends/kubernetes/manifest.h"
#include "sandbox/backends/kubernetes/notes.h"
#include "sandbox/backends/kubernetes/policies.h"
#include "sandbox/backends/kubernetes/spares.h"
#include "sandbox/backends/kubernetes/state.h"

/* With ' for ". */
static json_t *parse(const char *text)
{
    PD_AUTO(char) *copy = pd_strdup(text);
    for (char *quote = NULL; (quote = strchr(copy, '\'')) != NULL;) {
        *quote = '"';
    }
    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    return value;
}

#define LIMITED                                                                                    \
    "'spec': {'nodeName': 'n', 'containers': [{'name': 'sandbox', 'resources': {'limits': "        \
    "{'memory': '1Gi'}}}]}, "
#define CONTAINER(state) "'containerStatuses': [{'name': 'sandbox', 'state': {" state "}}]"
#define KILLED(reason, code)                                                                       \
    CONTAINER("'terminated': {'reason': '" reason "', 'exitCode': " #code "}")
#define PREEMPTED                                                                                  \
    "'conditions': [{'type': 'DisruptionTarget', 'status': 'True', 'reason': "                     \
    "'PreemptionByScheduler'}], "

static void only_a_kill_under_its_own_limit_is_out_of_memory(void **state)
{
    (void)state;
    static const struct {
        const char *pod;
        pd_kube_stage stage;
        const char *words;
    } cases[] = {
        {"{" LIMITED "'status': {" KILLED("OOMKilled", 137) "}}", PD_POD_OUT_OF_MEMORY,
         "OOMKilled"},
        {"{'status': {" KILLED("OOMKilled", 137) "}}", PD_POD_ENDED, "137 (OOMKilled)"},
        {"{" LIMITED "'status': {" KILLED("OOMKilled", 1) "}}", PD_POD_ENDED, "status 1"},
        {"{" LIMITED "'status': {" KILLED("Error", 137) "}}", PD_POD_ENDED, "137 (Error)"},
        {"{" LIMITED
         "'status': {'phase': 'Failed', 'reason': 'Evicted', 'message': 'low on memory', " KILLED(
             "OOMKilled", 137) "}}",
         PD_POD_ENDED, "was evicted (Evicted): low on memory"},
        {"{" LIMITED "'status': {'phase': 'Failed', 'reason': 'DeadlineExceeded', " KILLED(
             "OOMKilled", 137) "}}",
         PD_POD_ENDED, "DeadlineExceeded"},
        {"{" LIMITED "'status': {'phase': 'Failed', " PREEMPTED KILLED("OOMKilled", 137) "}}",
         PD_POD_ENDED, "PreemptionByScheduler"},
        {"{" LIMITED "'status': {" PREEMPTED CONTAINER("'running': {}") "}}", PD_POD_RUNNING, ""},
        {"{'status': {'phase': 'Failed', 'reason': 'OutOfcpu', 'message': 'no\\u001b room'}}",
         PD_POD_CROWDED_OUT, "no\\x1b room"},
        {"{" LIMITED "'status': {" CONTAINER("'terminated': {'message': 'exec format error'}") "}}",
         PD_POD_ENDED, "the node n cannot run programs for"},
        {"{" LIMITED "'status': {" CONTAINER(
             "'waiting': {'reason': 'ErrImagePull', 'message': 'pull QPS exceeded'}") "}}",
         PD_POD_STARTING, "QPS"},
        {"{" LIMITED "'status': {" CONTAINER("'waiting': {'reason': 'CreateContainerError'}") "}}",
         PD_POD_ENDED, "did not start"},
        {"{" LIMITED "'status': {'phase': 'Running', " KILLED("OOMKilled", 137) "}}",
         PD_POD_STARTING, ""},
        {"{'spec': {'containers': [{}, {}]}, 'status': {'phase': 'Running', " KILLED("Error",
                                                                                     137) "}}",
         PD_POD_ENDED, "137 (Error)"},
        {"{'status': 7}", PD_POD_UNPLACED, ""},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(json_t) *pod = parse(cases[i].pod);
        pd_kube_state found = pd_kube_state_of(pod, false);
        assert_contains(found.why, cases[i].words);
        assert_int_equal(found.stage, cases[i].stage);
    }
}

static void a_pull_is_tried_again_only_if_that_may_help(void **state)
{
    (void)state;
    pd_error err;
    pd_kube_state arm = {.why = "no match for platform in manifest: not found"};
    pd_kube_state away = {.why = "dial tcp: i/o timeout"};
    assert_fails(pd_kube_pull_failure(&arm, "a:1", &err), PD_ERR_UNSUPPORTED, "another processor");
    assert_fails(pd_kube_pull_failure(&away, "a:1", &err), PD_ERR_ENGINE, "the image a:1");

    PD_AUTO(json_t) *with_secret =
        parse("{'spec': {'imagePullSecrets': [{'name': 's'}]}, 'status': {" CONTAINER(
            "'waiting': {'reason': 'ErrImagePull', 'message': '401 Unauthorized'}") "}}");
    pd_kube_state refused = pd_kube_state_of(with_secret, false);
    assert_fails(pd_kube_pull_failure(&refused, "a:1", &err), PD_ERR_ENGINE, "pull_secrets");
    json_object_del(json_object_get(with_secret, "spec"), "imagePullSecrets");
    refused = pd_kube_state_of(with_secret, false);
    assert_fails(pd_kube_pull_failure(&refused, "a:1", &err), PD_ERR_DENIED, "pull_secrets");

    PD_AUTO(char) *name = pd_format("registry.example/%0100d@sha256:%064d", 1, 2);
    PD_AUTO(char) *text = pd_format(
        "{'status': {" CONTAINER("'waiting': {'reason': 'ErrImagePull', 'message': 'failed to pull "
                                 "%s: failed to resolve %s: %s: not found'}") "}}",
        name, name, name);
    PD_AUTO(json_t) *pod = parse(text);
    pd_kube_state wordy = pd_kube_state_of(pod, false);
    assert_fails(pd_kube_pull_failure(&wordy, name, &err), PD_ERR_NOT_FOUND, ": not found");
}

static void a_policy_counts_if_it_selects_the_pod(void **state)
{
    (void)state;
    static const struct {
        const char *selector;
        bool selects;
    } cases[] = {
        {"{}", true},
        {"{'matchLabels': {'a': '1'}}", true},
        {"{'matchLabels': {'a': '1', 'b': '2'}}", false},
        {"{'matchExpressions': [{'key': 'a', 'operator': 'In', 'values': ['0', '1']}]}", true},
        {"{'matchExpressions': [{'key': 'a', 'operator': 'NotIn', 'values': ['1']}]}", false},
        {"{'matchExpressions': [{'key': 'b', 'operator': 'NotIn', 'values': ['1']}]}", true},
        {"{'matchExpressions': [{'key': 'b', 'operator': 'Exists'}]}", false},
        {"{'matchExpressions': [{'key': 'a', 'operator': 'DoesNotExist'}]}", false},
    };
    PD_AUTO(json_t) *labels = parse("{'a': '1'}");
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *text = pd_format("{'metadata': {'name': 'dns'}, 'spec': {'podSelector': %s, "
                                        "'policyTypes': ['Egress'], 'egress': [{}]}}",
                                        cases[i].selector);
        PD_AUTO(json_t) *policy = parse(text);
        pd_kube_coverage coverage = {labels};
        pd_kube_coverage_add(&coverage, policy);
        assert_string_equal(coverage.opening, cases[i].selects ? "dns" : "");
        assert_true(coverage.closes_egress == cases[i].selects && !coverage.closes_ingress);
    }
}

static void the_guest_fits_in_a_config_map(void **state)
{
    (void)state;
    assert_in_range(pd_guest_program().length, 1, PD_KUBE_MAX_GUEST_BYTES);
}

static void a_note_is_fresh_for_an_hour(void **state)
{
    (void)state;
    PD_AUTO(json_t) *note = json_object();
    assert_false(pd_kube_note_is_fresh(NULL) || pd_kube_note_is_fresh(note));
    pd_kube_note_stamp(note);
    assert_true(pd_kube_note_is_fresh(note));
    static const int ages_s[] = {3000, 3600, -600};
    for (size_t i = 0; i < PD_COUNT(ages_s); i++) {
        json_object_set_new(note, "time", json_integer(time(NULL) - ages_s[i]));
        assert_int_equal(pd_kube_note_is_fresh(note), i == 0);
    }
}

static void a_spare_must_last_as_long_as_its_order(void **state)
{
    (void)state;
    /* A lifetime of 0 is a day. */
    static const struct {
        int64_t spare_ms;
        int64_t wanted_ms;
        bool fits;
    } cases[] = {{900000, 600000, true}, {600000, 900000, false}, {900000, 0, false}, {0, 0, true}};
    pd_cluster cluster = {.spares = pd_kube_spares_new()};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_kube_instance *spare = pd_alloc(sizeof *spare);
        *spare = (pd_kube_instance){.instance.stream = -1, .began_ms = pd_now_ms()};
        pd_kube_spares_add(&cluster, "id", &(pd_kube_order){.lifetime_ms = cases[i].spare_ms},
                           spare);
        PD_AUTO(pd_kube_instance) *taken = pd_kube_spares_take(
            &cluster, "id", &(pd_kube_order){.lifetime_ms = cases[i].wanted_ms});
        assert_int_equal(taken != NULL, cases[i].fits);
    }
    pd_kube_spares_free(cluster.spares);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_kill_under_its_own_limit_is_out_of_memory),
        cmocka_unit_test(a_pull_is_tried_again_only_if_that_may_help),
        cmocka_unit_test(a_policy_counts_if_it_selects_the_pod),
        cmocka_unit_test(the_guest_fits_in_a_config_map),
        cmocka_unit_test(a_note_is_fresh_for_an_hour),
        cmocka_unit_test(a_spare_must_last_as_long_as_its_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
