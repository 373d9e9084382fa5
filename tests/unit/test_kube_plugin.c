/* Running exec plug-ins, and when. The tests say what time it is. */
#include <pthread.h>
#include <unistd.h>

#include "base/fs.h"
#include "sandbox/backends/kubernetes/credentials.h"
#include "tests/support/testing.h"

#define NEW_YEAR 1893456000 /* 2030 */

typedef struct world {
    pd_kubeconfig config;
    pd_kube_credentials *keeper;
    pd_buffer log;
} world;

static void world_cleanup(world *w)
{
    pd_kube_credentials_free(w->keeper);
    pd_kubeconfig_cleanup(&w->config);
    pd_buffer_cleanup(&w->log);
}

static void put(const char *path, const char *text)
{
    pd_error err;
    assert_ok(pd_file_replace(AT_FDCWD, path, test_span(text), false, &err));
}

static void keep_log(void *context, pd_log_level level, const char *message)
{
    pd_error err;
    (void)level;
    (void)pd_buffer_printf(context, &err, "%s\n", message);
}

/* The plug-in runs the file `step`, with the run's number in $n, and `grant TOKEN [EXPIRY]`. */
static void make(world *w, const char *exec, const char *step)
{
    test_sh("mkdir -p kube/bin; : > runs; cat > kube/bin/plugin <<'END'\n#!/bin/sh\n"
            "echo >> runs; n=$(wc -l < runs)\n"
            "grant() { printf '{\"apiVersion\": \"client.authentication.k8s.io/v1beta1\", "
            "\"kind\": \"ExecCredential\", \"status\": {\"token\": \"%s\"%s}}' \"$1\" "
            "\"${2:+, \\\"expirationTimestamp\\\": \\\"$2\\\"}\"; }\n"
            ". ./step\nEND\nchmod +x kube/bin/plugin");
    put("step", step);
    PD_AUTO(char) *text = pd_format(
        "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
        "users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, %s}}}]\n"
        "clusters: [{name: k, cluster: {server: 'https://a.test', tls-server-name: b.test,\n"
        "  extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: 7}}]}}]\n",
        exec != NULL ? exec : "command: bin/plugin");
    put("kube/config", text);
    pd_error err;
    pd_log log = {keep_log, &w->log};
    assert_int_equal(setenv("KUBECONFIG", "kube/config", 1), 0);
    assert_ok(pd_kubeconfig_read(NULL, log, &w->config, &err));
    assert_ok(pd_kube_credentials_open(&w->config, log, &w->keeper, &err));
}

static pd_status get(world *w, int64_t now_s, const char *token, pd_error *err)
{
    PD_AUTO(pd_kube_credential) *got = NULL;
    PD_TRY(pd_kube_credentials_get(w->keeper, now_s, NULL, (pd_wait){0}, &got, err));
    assert_string_equal(got->parts.text[PD_KUBE_TOKEN], token);
    return PD_OK;
}

static void it_gets_its_arguments_and_variables(void **state)
{
    (void)state;
    pd_error err;
    assert_int_equal(setenv("KEPT", "ours", 1) | setenv("SET", "ours", 1), 0);
    const char *step =
        "printf '%s|' \"$@\" $KEPT $SET $KUBERNETES_EXEC_INFO $(cat) > seen; grant t";
    PD_AUTO(world) w = {0};
    make(&w, "command: ./bin/plugin, args: [a b, '', 1], env: [{name: SET, value: its}]", step);
    assert_ok(get(&w, 1, "t", &err));
    assert_sh_prints("cat seen", "a b||1|ours|its|{\"kind\":\"ExecCredential\",\"apiVersion\":"
                                 "\"client.authentication.k8s.io/v1beta1\","
                                 "\"spec\":{\"interactive\":false}}|");
    PD_AUTO(world) told = {0};
    make(&told, "command: bin/plugin, provideClusterInfo: true, env: null, args: null", step);
    assert_ok(get(&told, 1, "t", &err));
    PD_AUTO(char) *seen = test_sh_output("cat seen");
    assert_contains(seen, "\"cluster\":{\"server\":\"https://a.test\","
                          "\"tls-server-name\":\"b.test\",\"config\":{\"audience\":7}}");
}

static void it_runs_again_shortly_before_the_expiry(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(world) w = {0};
    make(&w, NULL, "grant t$n 2030-01-01T02:00:00.25+02:00");
    assert_ok(get(&w, NEW_YEAR - 3600, "t1", &err));
    assert_ok(get(&w, NEW_YEAR - 61, "t1", &err));
    assert_ok(get(&w, NEW_YEAR - 60, "t2", &err));
    assert_ok(get(&w, NEW_YEAR - 31, "t2", &err));

    put("step", "echo the network is down >&2; exit 1");
    assert_ok(get(&w, NEW_YEAR - 30, "t2", &err));
    assert_contains(pd_buffer_text(&w.log), "the network is down");
    assert_ok(get(&w, NEW_YEAR - 29, "t2", &err));
    assert_sh_prints("wc -l < runs", "3\n");
    assert_fails(get(&w, NEW_YEAR, "", &err), PD_ERR_ENGINE, "the network is down");

    put("step", "grant t$n 2020-01-01T00:00:00Z");
    assert_ok(get(&w, NEW_YEAR, "t5", &err));
    put("step", "grant t$n");
    assert_ok(get(&w, NEW_YEAR, "t6", &err));
    assert_ok(get(&w, 2 * (int64_t)NEW_YEAR, "t6", &err));
}

static void a_failure_is_explained_without_secrets(void **state)
{
    (void)state;
    static const struct {
        const char *step;
        pd_status status;
        const char *words;
    } cases[] = {
        {"printf 'log in\\033[2J\\nfirst' >&2; exit 3", PD_ERR_DENIED,
         "it exited with code 3\n  log in\\x1b[2J\n  first\n"},
        {"grant SECRET; echo got SECRET. >&2; exit 1", PD_ERR_DENIED, "got ***."},
        {"echo + t=a.SECRET$(printf %040d 0) >&2; exit 1", PD_ERR_DENIED, "+ t=a.***"},
        {"printf -- '-----BEGIN KEY-----\\nSECRET' >&2; exit 1", PD_ERR_DENIED, "***"},
        {"yes noise | head -c 3000000 >&2; echo the cause >&2; exit 1", PD_ERR_DENIED, "the cause"},
        {"yes SECRET", PD_ERR_LIMIT, "more than 1MiB"},
        {"true", PD_ERR_INVALID, "printed nothing"},
        {"echo SECRET", PD_ERR_INVALID, "not JSON"},
        {"grant SECRET | sed s/v1beta1/v1/", PD_ERR_INVALID, "the kubeconfig's apiVersion"},
        {"grant ''", PD_ERR_INVALID, "must hold a token"},
        {"grant SECRET | sed s/token/clientKeyData/", PD_ERR_INVALID, "or both"},
        {"grant 'SECRET\\r\\nX-Evil: 1'", PD_ERR_INVALID, "status.token: the token holds a line"},
        {"grant '\\u0001'; printf 'a\\1b' >&2", PD_ERR_INVALID, "a***b"},
        {"grant SECRET tomorrow", PD_ERR_INVALID, "expirationTimestamp"},
    };
    PD_AUTO(world) w = {0};
    make(&w, NULL, "");
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        put("step", cases[i].step);
        assert_fails(get(&w, 1, "", &err), cases[i].status, cases[i].words);
        assert_contains(err.message, "/kube/config:3:32: exec: the plug-in /");
        assert_null(strstr(err.message, "SECRET"));
    }
    PD_AUTO(world) missing = {0};
    make(&missing, "command: paddock-no-such-plugin, installHint: \"Get it:\\nmake it\"", "");
    assert_fails(get(&missing, 1, "", &err), PD_ERR_INVALID, "\n  Get it:\n  make it");
}

typedef struct asker {
    world *world;
    pd_cancel *cancel;
    const pd_kube_credential *refused;
    pthread_t thread;
    pd_kube_credential *got;
    pd_status status;
} asker;

static void *ask(void *context)
{
    asker *a = context;
    pd_error err;
    a->status = pd_kube_credentials_get(a->world->keeper, 1, a->refused, (pd_wait){a->cancel},
                                        &a->got, &err);
    return NULL;
}

static void begin(asker *a, world *w, const pd_kube_credential *refused)
{
    pd_error err;
    *a = (asker){.world = w, .refused = refused};
    assert_ok(pd_cancel_new(&a->cancel, &err));
    assert_int_equal(pthread_create(&a->thread, NULL, ask, a), 0);
}

/* With no token, it is cancelled. */
static void end(asker *a, const char *token)
{
    if (token == NULL) {
        pd_cancel_fire(a->cancel);
    }
    assert_int_equal(pthread_join(a->thread, NULL), 0);
    pd_cancel_free(a->cancel);
    PD_AUTO(pd_kube_credential) *got = a->got;
    assert_int_equal(a->status, token != NULL ? PD_OK : PD_ERR_CANCELLED);
    if (token != NULL) {
        assert_string_equal(got->parts.text[PD_KUBE_TOKEN], token);
    }
}

static void threads_share_one_run_and_can_leave(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(world) w = {0};
    make(&w, NULL, "touch began; until [ -e go ]; do sleep 0.01; done; grant t$n");
    asker askers[8];
    begin(&askers[0], &w, NULL);
    test_sh("until [ -e began ]; do sleep 0.01; done");
    for (size_t i = 1; i < PD_COUNT(askers); i++) {
        begin(&askers[i], &w, NULL);
    }
    end(&askers[1], NULL);
    assert_sh_prints("wc -l < runs", "1\n");

    /* One of the others takes over from the thread that runs it. */
    end(&askers[0], NULL);
    test_sh("touch go");
    for (size_t i = 2; i < PD_COUNT(askers); i++) {
        end(&askers[i], "t2");
    }
    PD_AUTO(pd_kube_credential) *refused = NULL;
    assert_ok(pd_kube_credentials_get(w.keeper, 1, NULL, (pd_wait){0}, &refused, &err));
    for (size_t i = 0; i < PD_COUNT(askers); i++) {
        begin(&askers[i], &w, refused);
    }
    for (size_t i = 0; i < PD_COUNT(askers); i++) {
        end(&askers[i], "t3");
    }
    assert_sh_prints("wc -l < runs", "3\n");
}

static void one_that_hangs_is_killed_with_its_children(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(world) w = {0};
    make(&w, NULL, "flock held sh -c 'touch began; sleep 200' & wait");
    asker hung;
    begin(&hung, &w, NULL);
    test_sh("until [ -e began ]; do sleep 0.01; done");
    end(&hung, NULL);
    test_sh("flock -w 60 held true");

    w.config.plugin.timeout_ms = 50;
    assert_fails(get(&w, 1, "", &err), PD_ERR_ENGINE, "no answer in 0.05 seconds");
}

static void an_agent_that_it_leaves_is_not_waited_for(void **state)
{
    (void)state;
    pd_error err;
    test_sh("mkfifo gate");
    PD_AUTO(world) w = {0};
    make(&w, NULL, "timeout 100 cat gate & grant t");
    assert_ok(get(&w, 1, "t", &err));
    test_sh("timeout 60 sh -c ': > gate'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(it_gets_its_arguments_and_variables),
        test_in_folder(it_runs_again_shortly_before_the_expiry),
        test_in_folder(a_failure_is_explained_without_secrets),
        test_in_folder(threads_share_one_run_and_can_leave),
        test_in_folder(one_that_hangs_is_killed_with_its_children),
        test_in_folder(an_agent_that_it_leaves_is_not_waited_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
