/* Reading kubeconfigs. Nothing here connects to anything. */
#include <unistd.h>

#include "base/fs.h"
#include "sandbox/backends/kubernetes/access.h"
#include "sandbox/backends/kubernetes/credentials.h"
#include "tests/support/testing.h"

#define SERVER "server: 'https://a.test'"
#define EXEC "exec: {apiVersion: client.authentication.k8s.io/v1, command: get"

static void put(const char *path, const char *text)
{
    pd_error err;
    assert_ok(pd_file_replace(AT_FDCWD, path, test_span(text), false, &err));
}

/* The cluster is on line 3 and the user on line 4, both from column 3. */
static void put_config(const char *cluster, const char *user)
{
    PD_AUTO(char) *text = pd_format("current-context: c\nclusters: [{name: k, cluster: {\n"
                                    "  %s}}]\nusers: [{name: u, user: {%s}}]\n"
                                    "contexts: [{name: c, context: {cluster: k, user: u}}]\n",
                                    cluster, user);
    put("config", text);
}

static void keep_log(void *context, pd_log_level level, const char *message)
{
    pd_error err;
    assert_int_equal(level, PD_LOG_WARNING);
    assert_ok(pd_buffer_printf(context, &err, "%s\n", message));
}

static int enter(void **state)
{
    int result = test_enter_folder(state);
    (void)unsetenv("KUBECONFIG");
    (void)unsetenv("KUBERNETES_SERVICE_HOST");
    (void)unsetenv("POD_NAMESPACE");
    return result | setenv("HOME", ((pd_scratch *)*state)->path, 1);
}

static void use(const char *paths)
{
    assert_int_equal(setenv("KUBECONFIG", paths, 1), 0);
}

static pd_status try_open(const char *context, pd_error *err)
{
    PD_AUTO(pd_kube_access) *access = NULL;
    return pd_kube_access_open(context, (pd_log){0}, &access, err);
}

static void the_first_file_to_give_a_name_wins_whole(void **state)
{
    pd_error err;
    test_sh("mkdir one two");
    put("empty", "");
    put("one/config", "current-context: ''\nclusters: null\nusers:\n- name: u\n  user:\n"
                      "    tokenFile: ../secrets/token #1 of two\n    exec: null\n    as: \"\"\n"
                      "contexts:\n- {name: other, context: {cluster: k, namespace: first}}\n");
    put("two/config",
        "{\n\t\"current-context\": \"c\",\n\t\"clusters\": [{\"name\": \"k\", \"cluster\": "
        "{\"server\": \"https:\\/\\/a.test\", \"certificate-authority\": \"ca.pem\"}}],\n"
        "\t\"users\": [{\"name\": \"u\", \"user\": {\"token\": \"late\", \"as\": \"x\"}}],\n"
        "\t\"contexts\": [{\"name\": \"c\", \"context\": {\"cluster\": \"k\", \"user\": \"u\"}},\n"
        "\t{\"name\": \"other\", \"context\": {\"cluster\": \"k\", \"namespace\": \"late\"}}]}");
    put("three", "current-context: other\n");
    use(":missing:empty:/dev/null:one/config:two/config:three");
    PD_AUTO(pd_kubeconfig) config = {0};
    assert_ok(pd_kubeconfig_read(NULL, (pd_log){0}, &config, &err));
    PD_AUTO(char) *here = getcwd(NULL, 0);
    PD_AUTO(char) *got = pd_format("%s %s %s", config.sources[PD_KUBE_TOKEN].file,
                                   config.sources[PD_KUBE_AUTHORITY].file, config.origin);
    PD_AUTO(char) *expected = pd_format(
        "%s/secrets/token %s/two/ca.pem context \"c\" of %s/two/config", here, here, here);
    assert_string_equal(got, expected);
    assert_string_equal(config.url, "https://a.test");
    assert_string_equal(config.namespace, "default");
    assert_null(config.sources[PD_KUBE_TOKEN].text);
    assert_int_equal(config.headers.count, 0);

    pd_kubeconfig_cleanup(&config);
    assert_ok(pd_kubeconfig_read("other", (pd_log){0}, &config, &err));
    assert_string_equal(config.namespace, "first");
    assert_null(config.sources[PD_KUBE_TOKEN].file);
    assert_fails(try_open("gone", &err), PD_ERR_INVALID, "choose one of: c, other");
    use("one/config");
    assert_fails(try_open(NULL, &err), PD_ERR_INVALID, "no current-context");
    (void)state;
}

static void no_configuration_is_told_from_a_wrong_one(void **state)
{
    (void)state;
    pd_error err;
    assert_fails(try_open(NULL, &err), PD_ERR_NOT_FOUND, "/.kube/config");
    put_config(SERVER, "");
    test_sh("mkdir .kube && mv config .kube");
    assert_ok(try_open(NULL, &err));
    put("blank", "apiVersion: v1\nclusters: null\ncontexts: []\ncurrent-context: \"\"\n");
    use("blank");
    assert_fails(try_open(NULL, &err), PD_ERR_NOT_FOUND, "/blank");
    use("absent");
    assert_fails(try_open(NULL, &err), PD_ERR_NOT_FOUND, "/absent");
    use(".kube");
    assert_fails(try_open(NULL, &err), PD_ERR_INVALID, "cannot use the kubeconfig");
}

static void a_server_has_many_spellings(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"server: 'https://a.test/k8s/clusters/c-1/?x#y'", "", "https://a.test/k8s/clusters/c-1"},
        {"server: 'HTTPS://[fd00::1]:6443/'", "token: t", "https://[fd00::1]:6443"},
        {"server: 'a.test:6443', insecure-skip-tls-verify: yes", "", "https://a.test:6443"},
        {"server: 'a.test:8080'", "", "http://a.test:8080"},
        {"server: 'http://[::1]:8001'", "token: t", "http://[::1]:8001"},
        {"server: 'http://localhost:8001'", "token: t", "http://localhost:8001"},
    };
    use("config");
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        put_config(cases[i][0], cases[i][1]);
        PD_AUTO(pd_kube_access) *access = NULL;
        assert_ok(pd_kube_access_open(NULL, (pd_log){0}, &access, &err));
        assert_string_equal(pd_kube_access_url(access), cases[i][2]);
    }
}

static const char *const mistakes[][3] = {
    {"", "", "config:2:31: cluster has no server"},
    {"server: [a]", "", "config:3:11: server has a list where text belongs"},
    {"server: 'ftp://a.test'", "", "config:3:11: server must start with https://"},
    {"server: 'https://fd00::1:6443'", "", "IPv6 address in brackets"},
    {"server: 'https://a.test:99999'", "", "not a valid URL"},
    {"server: 'https:///'", "", "not a valid URL"},
    {"server: 'https://me:SECRET@a.test'", "", "holds a login"},
    {"server: 'http://a.test'", "token: SECRET", "is plain http"},
    {"server: 'http://localhost.a.test'", "username: me, password: SECRET, as: x", "is plain http"},
    {"server: 'a.test'", EXEC "}", "is plain http"},
    {"server: 'http://localhost', proxy-url: 'http://a.test'", "token: SECRET", "is plain http"},
    {SERVER ", proxy-url: 'me:SECRET@a.test'", "", "proxy-url must start with"},
    {SERVER ", proxy-url: 'http://me:SECRET@a.test:x'", "", "proxy-url is not a valid URL"},
    {SERVER ", tls-server-name: 'b.test:443'", "", "a host's name alone"},
    {SERVER ", insecure-skip-tls-verify: 'false'", "", "must be true or false"},
    {SERVER ", insecure-skip-tls-verify: true, certificate-authority: ca", "", "both set"},
    {SERVER ", certificate-authority: ca, certificate-authority-data: YQ==", "", "both set"},
    {SERVER ", certificate-authority: gone", "", "config:3:52: certificate-authority: "},
    {SERVER ", certificate-authority-data: YQ==", "", "not a certificate in PEM"},
    {SERVER ", certificate-authority-data: DATA+OMITTED", "", "--raw"},
    {SERVER, "token: REDACTED", "--raw"},
    {SERVER, "token: \"SECRET\\r\\nX-Evil: 1\"", "config:4:33: token: the token holds a line"},
    {SERVER, "token: [SECRET]", "token has a list where text belongs"},
    {SERVER, "token: SECRET, username: me", "both set"},
    {SERVER, "tokenFile: eyJhbGciSECRET", "the content goes under token"},
    {SERVER, "tokenFile: /dev/null", "tokenFile: "},
    {SERVER, "password: *SECRET", "config:4:36: \"*\" starts an alias"},
    {SERVER, "password: SECRET", "no username"},
    {SERVER, "client-certificate: me.pem", "no key"},
    {SERVER, "client-certificate: me.pem, client-key-data: SECRET!", "is not base64"},
    {SERVER, "client-certificate: me.pem, client-key: '-----BEGIN SECRET'", "takes a file's name"},
    {SERVER, "client-certificate: me.pem, client-key-data: '-----BEGIN SECRET'", "base64 -w0"},
    {SERVER, "client-certificate: me.pem, client-key: other.key", "does not belong"},
    {SERVER, "client-certificate: me.pem, client-key: locked.key", "has a password"},
    {SERVER, "client-certificate: me.pem, client-key: me.pem", "not a private key"},
    {SERVER, "as-groups: [g]", "without `as`"},
    {SERVER, "as: ' '", "as has a blank name"},
    {SERVER, "as: \"a\\nb\"", "line break"},
    {SERVER, "as: a, as-groups: g", "as-groups has text where a list belongs"},
    {SERVER, "auth-provider: {name: gcp, config: {access-token: SECRET}}", "use an exec plug-in"},
    {SERVER, "exec: {apiVersion: client.authentication.k8s.io/v1alpha1, command: x}", "v1beta1"},
    {SERVER, "exec: {apiVersion: client.authentication.k8s.io/v1}", "has no command"},
    {SERVER, EXEC ", interactiveMode: Always}", "no terminal"},
    {SERVER, EXEC ", env: [A=SECRET]}", "{name: NAME, value: VALUE}"},
    {SERVER, EXEC ", args: --flag}", "args has text where a list belongs"},
};

static void a_mistake_has_a_place_and_quotes_no_secret(void **state)
{
    (void)state;
    test_sh("new='-algorithm ec -pkeyopt ec_paramgen_curve:P-256'\n"
            "openssl genpkey $new -out me.key; openssl genpkey $new -out other.key\n"
            "openssl pkey -in me.key -aes128 -passout pass:word -out locked.key\n"
            "openssl req -x509 -key me.key -subj /CN=me -out me.pem");
    use("config");
    for (size_t i = 0; i < PD_COUNT(mistakes); i++) {
        pd_error err;
        put_config(mistakes[i][0], mistakes[i][1]);
        assert_fails(try_open(NULL, &err), PD_ERR_INVALID, mistakes[i][2]);
        assert_contains(err.message, "/config:");
        assert_null(strstr(err.message, "SECRET"));
    }
}

static void a_file_of_the_wrong_shape_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"SECRET\n", "config:1:1: the kubeconfig has text where a map belongs"},
        {"kind: Pod\n", "config:1:7: kind must be Config"},
        {"users:\n\t- name: u\n", "config:2:1: a tab"},
        {"users: {u: {}}\n", "users has a map where a list belongs"},
        {"users:\n- name: u\n- name: u\n",
         "config:3:9: name \"u\" is also that of the user on line 2"},
        {"current-context: c\n", "config:1:18: current-context is \"c\", and no context"},
        {"current-context: c\ncontexts: [{name: c}]\n", "cluster is not set"},
        {"current-context: c\ncontexts: [{name: c, context: {namespace: a/b}}]\n", "lower-case"},
        {"current-context: c\nclusters: [{name: k}]\n"
         "contexts: [{name: c, context: {cluster: k, user: u}}]\n",
         "config:3:50: user is \"u\", and no user has that name"},
    };
    use("config");
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        put("config", cases[i][0]);
        assert_fails(try_open(NULL, &err), PD_ERR_INVALID, cases[i][1]);
    }
}

static void doubtful_settings_are_warned_of(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_buffer) log = {0};
    PD_AUTO(pd_kubeconfig) config = {0};
    use("config");
    put_config(SERVER ", insecure-skip-tls-verify: false, colour: red", "token: t, " EXEC "}");
    assert_ok(pd_kubeconfig_read(NULL, (pd_log){keep_log, &log}, &config, &err));
    assert_string_equal(pd_buffer_text(&log), "");
    assert_false(config.skip_verify);
    assert_int_equal(config.plugin.argv.count, 0);

    pd_kubeconfig_cleanup(&config);
    put_config(SERVER ", insecure-skip-tls-verify: true", "token-file: t");
    assert_ok(pd_kubeconfig_read(NULL, (pd_log){keep_log, &log}, &config, &err));
    assert_contains(log.data, "config:3:55: insecure-skip-tls-verify is set");
    assert_contains(log.data, "did you mean \"tokenFile\"?");
}

static void a_pod_has_a_service_account_whose_token_rotates(void **state)
{
    (void)state;
    pd_error err;
    assert_int_equal(setenv("KUBERNETES_SERVICE_HOST", "fd00::1", 1), 0);
    assert_int_equal(setenv("KUBERNETES_SERVICE_PORT", "443", 1), 0);
    PD_AUTO(pd_kubeconfig) config = {0};
    assert_fails(pd_kubeconfig_of_pod(".", &config, &err), PD_ERR_NOT_FOUND, "automount");
    assert_fails(try_open("dev", &err), PD_ERR_INVALID, "no context \"dev\"");
    test_sh("openssl req -x509 -newkey ed25519 -nodes -keyout key -subj /CN=ca -out ca.crt 2>&1\n"
            "printf one > token; printf team > namespace");
    pd_kubeconfig_cleanup(&config);
    assert_ok(pd_kubeconfig_of_pod(".", &config, &err));
    assert_string_equal(config.url, "https://[fd00::1]:443");
    assert_string_equal(config.namespace, "team");

    PD_AUTO(pd_kube_credentials) *keeper = NULL;
    assert_ok(pd_kube_credentials_open(&config, (pd_log){0}, &keeper, &err));
    static const char *const steps[][2] = {{"true", "one"},
                                           {"echo two > token", "two"},
                                           {": > token", "two"},
                                           {"rm token", "two"},
                                           {"printf 'a\\nb' > token", "two"},
                                           {"printf 'three\\r\\n' > token", "three"}};
    for (size_t i = 0; i < PD_COUNT(steps); i++) {
        test_sh(steps[i][0]);
        PD_AUTO(pd_kube_credential) *got = NULL;
        assert_ok(pd_kube_credentials_get(keeper, 1, NULL, (pd_wait){0}, &got, &err));
        assert_string_equal(got->parts.text[PD_KUBE_TOKEN], steps[i][1]);
        assert_contains(got->parts.text[PD_KUBE_AUTHORITY], "BEGIN CERTIFICATE");
    }
}

#define test(name) cmocka_unit_test_setup_teardown(name, enter, test_leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test(the_first_file_to_give_a_name_wins_whole),
        test(no_configuration_is_told_from_a_wrong_one),
        test(a_server_has_many_spellings),
        test(a_mistake_has_a_place_and_quotes_no_secret),
        test(a_file_of_the_wrong_shape_is_refused),
        test(doubtful_settings_are_warned_of),
        test(a_pod_has_a_service_account_whose_token_rotates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
