/* The docker back end against a mock engine: other versions, and faults on demand. */
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/mock_engine.h"

static const pd_backend *const backend = &pd_docker_backend;

static void the_oldest_version_that_both_speak_is_used(void **state)
{
    (void)state;
    static const char *const cases[][3] = {{"1.41", "1.12", "GET /v1.41/info"},
                                           {"1.51", "1.24", "GET /v1.41/info"},
                                           {"1.52", "1.44", "GET /v1.44/info"},
                                           {"1.100", "", "GET /v1.41/info"}};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *version = mock_engine_version(cases[i][0], cases[i][1]);
        PD_AUTO(mock_engine) *mock = mock_engine_open(ROUTES({"GET /version", 200, version}));
        assert_contains(mock_server_heard(mock->server), cases[i][2]);
    }
}

static void an_engine_that_cannot_be_used_is_refused_with_the_remedy(void **state)
{
    (void)state;
    PD_AUTO(char) *old = mock_engine_version("1.40", "1.12");
    const struct {
        int http_status;
        pd_status status;
        const char *body;
        const char *words;
    } cases[] = {
        {200, PD_ERR_UNSUPPORTED, old, "has API 1.40, below 1.41\n  upgrade"},
        {200, PD_ERR_UNSUPPORTED, "{\"ApiVersion\": \"1.44\", \"Os\": \"windows\"}",
         "runs windows/"},
        {200, PD_ERR_UNSUPPORTED,
         "{\"ApiVersion\": \"1.44\", \"Os\": \"linux\", \"Arch\": \"mips\"}",
         "runs linux/mips containers"},
        {200, PD_ERR_ENGINE, "<html>", "names no API version"},
        {404, PD_ERR_ENGINE, "\033[2Jgone\nmore", "HTTP status 404: \\x1b[2Jgone\n  check"},
    };
    pd_error err;
    test_docker *docker = NULL;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(mock_engine) *mock =
            mock_engine_serve(ROUTES({"/version", cases[i].http_status, cases[i].body}));
        assert_fails(test_docker_try_open(&docker, &err), cases[i].status, cases[i].words);
    }
    assert_fails(test_docker_try_open(&docker, &err), PD_ERR_ENGINE,
                 "cannot reach the Docker engine at unix://sock: connection refused\n"
                 "  that address is from DOCKER_HOST\n  start Docker, set DOCKER_HOST, or drop");
    assert_int_equal(unlink("sock"), 0);
    assert_fails(test_docker_try_open(&docker, &err), PD_ERR_ENGINE, "install and start Docker");
}

static void a_limit_is_refused_by_name_when_the_engine_lacks_it(void **state)
{
    (void)state;
#define QUOTAS "{\"Driver\": \"overlay2\", \"DriverStatus\": [[\"Backing Filesystem\", \"xfs\"]]}"
    static const struct {
        const char *info;
        pd_limits limits;
        const char *words;
    } cases[] = {
        {"{}", {.memory_bytes = PD_GIB}, "sandbox.memory: it has no memory controller"},
        {"{\"MemoryLimit\": true}", {.memory_bytes = PD_GIB}, "swapaccount=1"},
        {"{\"MemoryLimit\": true, \"SwapLimit\": true}", {.memory_bytes = PD_MIB}, "6MiB or more"},
        {"{\"NCPU\": 2}", {.cpus = 1}, "sandbox.cpus: it has no cpu controller"},
        {"{\"PidsLimit\": false}", {.pids = 100}, "sandbox.pids: it has no pids controller"},
        {"{\"PidsLimit\": true}", {.pids = 2}, "ask for 16 to"},
        {"{\"Driver\": \"overlayfs\"}", {.disk_bytes = PD_GIB}, "(overlayfs) has no quotas"},
        {QUOTAS, {.disk_bytes = PD_GIB}, "sandbox.disk: create a container: --storage-opt needs"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(mock_engine) *mock = mock_engine_open(
            ROUTES({"/info", 200, cases[i].info},
                   {"/create", 500, "{\"message\": \"--storage-opt needs pquota\"}"}));
        pd_error err;
        assert_ok(backend->check_limits(mock->docker->engine, &(pd_limits){0}, &err));
        assert_fails(backend->check_limits(mock->docker->engine, &cases[i].limits, &err),
                     PD_ERR_UNSUPPORTED, cases[i].words);
    }
}

/* tests/e2e/test_podman.py has a real one, on whichever cgroups its host has. */
static void podman_enforces_what_its_own_api_says(void **state)
{
    (void)state;
    static const struct {
        const char *cgroups, *manager, *rootless, *controllers;
        bool memory, cpus;
    } cases[] = {
        {"v2", "cgroupfs", "false", "\"cpu\", \"memory\"", true, true},
        {"v2", "systemd", "true", "\"memory\"", true, false},
        {"v2", "cgroupfs", "true", "\"cpu\", \"memory\"", false, false},
        {"v1", "systemd", "true", "\"cpu\", \"memory\"", false, false},
    };
    PD_AUTO(char) *plain = mock_engine_version("1.41", "1.24");
    PD_AUTO(char) *version =
        pd_format("{\"Components\": [{\"Name\": \"Podman Engine\"}], %s", plain + 1);
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *own =
            pd_format("{\"host\": {\"cgroupVersion\": \"%s\", \"cgroupManager\": \"%s\","
                      "\"security\": {\"rootless\": %s}, \"cgroupControllers\": [%s]}}",
                      cases[i].cgroups, cases[i].manager, cases[i].rootless, cases[i].controllers);
        PD_AUTO(mock_engine) *mock = mock_engine_open(
            ROUTES({"/version", 200, version}, {"/libpod/info", 200, own},
                   {"/info", 200, "{\"MemoryLimit\": true, \"SwapLimit\": true, \"NCPU\": 2}"}));
        pd_engine *podman = mock->docker->engine;
        pd_error err;
        assert_int_equal(backend->check_limits(podman, &(pd_limits){.memory_bytes = PD_GIB}, &err),
                         cases[i].memory ? PD_OK : PD_ERR_UNSUPPORTED);
        assert_int_equal(backend->check_limits(podman, &(pd_limits){.cpus = 1}, &err),
                         cases[i].cpus ? PD_OK : PD_ERR_UNSUPPORTED);
    }
}

static void a_rootless_podman_with_no_network_helper_names_the_remedy(void **state)
{
    (void)state;
    PD_AUTO(mock_engine) *mock = mock_engine_open(ROUTES(
        {"/attach", 500, "{\"message\": \"exec: slirp4netns: executable file not found\"}"}));
    pd_error err;
    pd_instance *instance = NULL;
    assert_fails(mock_engine_start(mock, test_docker_patience(), &instance, &err), PD_ERR_ENGINE,
                 "install one, or set sandbox.network to none");
}

static void a_pull_that_fails_has_the_status_of_its_cause(void **state)
{
    (void)state;
    static const struct {
        int http_status;
        pd_status status;
        const char *body;
        const char *words;
    } cases[] = {
        {200, PD_ERR_ENGINE, "{\"status\": \"a\"}\r\n{\"error\": \"unexpected EOF\"}\r\n", "EOF"},
        {200, PD_ERR_NO_SPACE, "{\"errorDetail\": {\"message\": \"no space left on device\"}}",
         "free"},
        {200, PD_ERR_UNSUPPORTED, "{\"error\": \"no matching manifest for linux/x\"}", "processor"},
        {200, PD_ERR_ENGINE, "{\"status\": \n", "malformed message"},
        {500, PD_ERR_ENGINE, "{\"message\": \"toomanyrequests: limit\"}", "wait, or run"},
        {404, PD_ERR_NOT_FOUND,
         "{\"message\": \"pull access denied for a, repository does not exist\"}",
         "check the name and the tag, build or load the image, or run `docker login docker.io`"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(mock_engine) *mock = mock_engine_open(ROUTES(
            {"/images/create?fromImage=a&tag=latest ", cases[i].http_status, cases[i].body}));
        pd_error err;
        pd_image image;
        assert_fails(test_docker_resolve(mock->docker, "a", &image, &err), cases[i].status,
                     cases[i].words);
        assert_contains(err.message, "the engine has no image a:latest, and cannot pull it");
    }
}

static void pull_slowly(int fd, void *context)
{
    (void)context;
    mock_send(fd, "HTTP/1.1 200 OK\r\n\r\n"
                  "{\"status\": \"Already exists\", \"id\": \"one\", \"progressDetail\": {}}\n");
    for (int i = 0; i < 330; i++) {
        mock_send(fd, "{\"status\": \"Downloading\", \"id\": \"two\",");
        usleep(10000);
        mock_send(fd, "\"progressDetail\": {\"current\": 5242880}}\n");
    }
}

static void a_long_pull_reports_in_a_few_lines(void **state)
{
    (void)state;
    PD_AUTO(mock_engine) *mock = mock_engine_open(ROUTES({"/images/create", .serve = pull_slowly}));
    pd_error err;
    pd_image image;
    assert_fails(test_docker_resolve(mock->docker, "a:1", &image, &err), PD_ERR_NOT_FOUND, "a:1");
    assert_contains(mock->docker->log.data,
                    "pulling a:1\npulling a:1: 5 MiB received, 1 of 2 layers ready\n");
    assert_in_range(mock->docker->log.length, 1, 500);
}

static void an_image_for_another_platform_is_refused(void **state)
{
    (void)state;
    PD_AUTO(mock_engine) *mock = mock_engine_open(ROUTES(
        {"/images/a:latest/json", 200,
         "{\"Id\": \"" MOCK_IMAGE_ID "\", \"Architecture\": \"mips\"}"},
        {"/images/b:latest/json", 200, "{\"Id\": \"" MOCK_IMAGE_ID "\", \"Os\": \"windows\"}"},
        {"/images/c:latest/json", 200, "{\"Id\": \"../x\"}"}));
    pd_error err;
    pd_image image;
    assert_fails(test_docker_resolve(mock->docker, "a", &image, &err), PD_ERR_UNSUPPORTED,
                 "the image a:latest is for linux/mips");
    assert_fails(test_docker_resolve(mock->docker, "b", &image, &err), PD_ERR_UNSUPPORTED,
                 "windows/");
    assert_fails(test_docker_resolve(mock->docker, "c", &image, &err), PD_ERR_ENGINE, "no id");
    assert_fails(test_docker_resolve(mock->docker, MOCK_IMAGE_ID, &image, &err), PD_ERR_NOT_FOUND,
                 "an id cannot be pulled");
}

static void frames_arrive_whole_with_the_head_or_by_the_byte_in_four_calls(void **state)
{
    void *ways[] = {NULL, state};
    for (size_t i = 0; i < PD_COUNT(ways); i++) {
        PD_AUTO(mock_engine) *mock =
            mock_engine_open(ROUTES({"/attach", .serve = mock_send_frames, .context = ways[i]}));
        pd_error err;
        pd_instance *instance = NULL;
        assert_ok(mock_engine_start(mock, test_docker_patience(), &instance, &err));
        PD_AUTO(char) *output = test_read_to_end(instance);
        assert_string_equal(output, "one two");
        backend->destroy(instance);
        assert_int_equal(mock_count_requests(mock_server_heard(mock->server)), 4);
    }
}

/* Sends 2 MiB before it reads anything, then reads 2 MiB, and sends what is no frame. */
static void talk_before_listening(int fd, void *context)
{
    (void)context;
    PD_AUTO(char) *frame = pd_alloc(8 + 2 * PD_MIB);
    memset(frame + 8, 'x', 2 * PD_MIB);
    frame[0] = 1;
    frame[5] = 0x20;
    mock_send(fd, MOCK_UPGRADED);
    (void)send(fd, frame, 8 + 2 * PD_MIB, MSG_NOSIGNAL);
    (void)recv(fd, frame, 2 * PD_MIB, MSG_WAITALL);
    mock_send(fd, "no frame");
    mock_await_close(fd);
}

static void neither_direction_waits_for_the_other_and_nonsense_ends_both(void **state)
{
    (void)state;
    PD_AUTO(mock_engine) *mock =
        mock_engine_open(ROUTES({"/attach", .serve = talk_before_listening}));
    pd_error err;
    pd_instance *instance = NULL;
    assert_ok(mock_engine_start(mock, test_docker_patience(), &instance, &err));
    PD_AUTO(char) *input = pd_alloc(2 * PD_MIB);
    assert_ok(pd_write_all(instance->stream, input, 2 * PD_MIB, &err));
    PD_AUTO(char) *output = test_read_to_end(instance);
    assert_int_equal(strlen(output), 2 * PD_MIB);
    pd_death death;
    backend->explain_exit(instance, &death);
    assert_contains(death.reason, "the engine sent a malformed frame");
    backend->destroy(instance);
}

static void a_build_is_worth_another_try_only_if_no_step_failed(void **state)
{
    (void)state;
    static const struct {
        const char *body;
        pd_status status;
    } cases[] = {
        {"{\"error\": \"Get: net/http: TLS handshake timeout\"}", PD_ERR_ENGINE},
        {"{\"stream\": \"Step 1/1\\u0000\"}", PD_ERR_ENGINE},
        {"{\"error\": \"The command 'timeout 1 x' returned a non-zero code: 1\"}", PD_ERR_INVALID},
    };
    test_sh("mkdir ctx; touch ctx/Dockerfile");
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(mock_engine) *mock = mock_engine_open(ROUTES({"/build", 200, cases[i].body}));
        pd_error err;
        pd_image image;
        assert_fails(backend->resolve(mock->docker->engine,
                                      &(pd_image_source){.build_context = "ctx"},
                                      test_docker_patience(), &image, &err),
                     cases[i].status, "build ctx/Dockerfile: ");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(the_oldest_version_that_both_speak_is_used),
        test_in_folder(an_engine_that_cannot_be_used_is_refused_with_the_remedy),
        test_in_folder(a_limit_is_refused_by_name_when_the_engine_lacks_it),
        test_in_folder(podman_enforces_what_its_own_api_says),
        test_in_folder(a_rootless_podman_with_no_network_helper_names_the_remedy),
        test_in_folder(a_pull_that_fails_has_the_status_of_its_cause),
        test_in_folder(a_long_pull_reports_in_a_few_lines),
        test_in_folder(an_image_for_another_platform_is_refused),
        test_in_folder(frames_arrive_whole_with_the_head_or_by_the_byte_in_four_calls),
        test_in_folder(neither_direction_waits_for_the_other_and_nonsense_ends_both),
        test_in_folder(a_build_is_worth_another_try_only_if_no_step_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
