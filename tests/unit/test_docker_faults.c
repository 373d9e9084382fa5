/* The docker back end against a mock engine: other versions, and faults on demand. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "tests/support/docker_testing.h"
#include "tests/support/mock_server.h"

#define ID "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UPGRADED "HTTP/1.1 101 UPGRADED\r\n\r\n"
#define ROUTES(...) ((const mock_route[]){__VA_ARGS__, {0}})

static const pd_backend *const backend = &pd_docker_backend;

/* An engine that works, but for the routes that a test puts first. */
typedef struct engine {
    mock_route routes[16];
    char *version;
    mock_server *server;
    test_docker *docker;
} engine;

static void engine_free(engine *self)
{
    if (self->docker != NULL) {
        test_docker_close(self->docker);
    }
    mock_server_stop(self->server);
    free(self->version);
    free(self);
}
PD_DEFINE_AUTO(engine, engine_free)

static char *version_reply(const char *newest, const char *oldest)
{
    struct utsname host;
    assert_int_equal(uname(&host), 0);
    const char *arch = strcmp(host.machine, "aarch64") == 0 ? "arm64" : host.machine;
    return pd_format("{\"ApiVersion\": \"%s\", \"MinAPIVersion\": \"%s\", \"Os\": \"linux\","
                     "\"Arch\": \"%s\"}",
                     newest, oldest, strcmp(arch, "x86_64") == 0 ? "amd64" : arch);
}

static engine *serve(const mock_route *first)
{
    engine *self = pd_alloc(sizeof *self);
    self->version = version_reply("1.41", "1.12");
    const mock_route usual[] = {
        {"/version", 200, self->version},  {"/info", 200, "{}"}, {"/containers/json", 200, "[]"},
        {"/containers/create", 201, "{}"}, {"/start", 204},      {"DELETE /v1.41/containers/", 204},
    };
    size_t count = 0;
    for (; first[count].request != NULL; count++) {
        self->routes[count] = first[count];
    }
    memcpy(self->routes + count, usual, sizeof usual);
    self->server = mock_server_start("sock", self->routes);
    test_docker_isolate();
    setenv("DOCKER_HOST", "unix://sock", 1);
    return self;
}

static engine *open_with(const mock_route *first)
{
    engine *self = serve(first);
    self->docker = test_docker_open();
    return self;
}

static pd_status start(engine *self, pd_wait wait, pd_instance **out, pd_error *err)
{
    (void)mock_server_heard(self->server);
    pd_instance_spec spec = {.image = &(pd_image){0}, .saved = ID};
    return backend->start(self->docker->engine, &spec, wait, out, err);
}

static void the_oldest_version_that_both_speak_is_used(void **state)
{
    (void)state;
    static const char *const cases[][3] = {{"1.41", "1.12", "GET /v1.41/info"},
                                           {"1.51", "1.24", "GET /v1.41/info"},
                                           {"1.52", "1.44", "GET /v1.44/info"},
                                           {"1.100", "", "GET /v1.41/info"}};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *version = version_reply(cases[i][0], cases[i][1]);
        PD_AUTO(engine) *mock = open_with(ROUTES({"GET /version", 200, version}));
        assert_contains(mock_server_heard(mock->server), cases[i][2]);
    }
}

static void an_engine_that_cannot_be_used_is_refused_with_the_remedy(void **state)
{
    (void)state;
    PD_AUTO(char) *old = version_reply("1.40", "1.12");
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
        PD_AUTO(engine) *mock = serve(ROUTES({"/version", cases[i].http_status, cases[i].body}));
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
        PD_AUTO(engine) *mock =
            open_with(ROUTES({"/info", 200, cases[i].info},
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
    PD_AUTO(char) *plain = version_reply("1.41", "1.24");
    PD_AUTO(char) *version =
        pd_format("{\"Components\": [{\"Name\": \"Podman Engine\"}], %s", plain + 1);
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *own =
            pd_format("{\"host\": {\"cgroupVersion\": \"%s\", \"cgroupManager\": \"%s\","
                      "\"security\": {\"rootless\": %s}, \"cgroupControllers\": [%s]}}",
                      cases[i].cgroups, cases[i].manager, cases[i].rootless, cases[i].controllers);
        PD_AUTO(engine) *mock = open_with(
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
    PD_AUTO(engine) *mock = open_with(ROUTES(
        {"/attach", 500, "{\"message\": \"exec: slirp4netns: executable file not found\"}"}));
    pd_error err;
    pd_instance *instance = NULL;
    assert_fails(start(mock, test_docker_patience(), &instance, &err), PD_ERR_ENGINE,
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
        PD_AUTO(engine) *mock = open_with(ROUTES(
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
    PD_AUTO(engine) *mock = open_with(ROUTES({"/images/create", .serve = pull_slowly}));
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
    PD_AUTO(engine) *mock = open_with(
        ROUTES({"/images/a:latest/json", 200, "{\"Id\": \"" ID "\", \"Architecture\": \"mips\"}"},
               {"/images/b:latest/json", 200, "{\"Id\": \"" ID "\", \"Os\": \"windows\"}"},
               {"/images/c:latest/json", 200, "{\"Id\": \"../x\"}"}));
    pd_error err;
    pd_image image;
    assert_fails(test_docker_resolve(mock->docker, "a", &image, &err), PD_ERR_UNSUPPORTED,
                 "the image a:latest is for linux/mips");
    assert_fails(test_docker_resolve(mock->docker, "b", &image, &err), PD_ERR_UNSUPPORTED,
                 "windows/");
    assert_fails(test_docker_resolve(mock->docker, "c", &image, &err), PD_ERR_ENGINE, "no id");
    assert_fails(test_docker_resolve(mock->docker, ID, &image, &err), PD_ERR_NOT_FOUND,
                 "an id cannot be pulled");
}

static void a_start_that_fails_removes_its_container(void **state)
{
    (void)state;
    static const struct {
        mock_route route;
        pd_status status;
        const char *words;
    } cases[] = {
        {{"/create", 201, "{\"Warnings\": [\"No pids cgroup. PIDs limit discarded.\"]}"},
         PD_ERR_UNSUPPORTED,
         "the engine dropped a limit: No pids cgroup"},
        {{"/create", .serve = mock_serve_text, .context = (void *)""},
         PD_ERR_ENGINE,
         "cannot reach"},
        {{"/attach", 404, "{\"message\": \"No such container\"}"},
         PD_ERR_ENGINE,
         "attach: No such"},
        {{"/start", 500, "{\"message\": \"runc failed\"}"}, PD_ERR_ENGINE, "runc failed"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(engine) *mock = open_with(ROUTES(
            cases[i].route, {"/attach", .serve = mock_serve_text, .context = (void *)UPGRADED}));
        pd_error err;
        pd_instance *instance = NULL;
        assert_fails(start(mock, test_docker_patience(), &instance, &err), cases[i].status,
                     cases[i].words);
        const char *heard = mock_server_heard(mock->server);
        PD_AUTO(char) *removal =
            pd_format("DELETE /v1.41/containers/%.28s?force=1&v=1", strstr(heard, "paddock-"));
        assert_contains(heard, removal);
    }
}

static const char frames[] = UPGRADED "\1\0\0\0\0\0\0\3one"
                                      "\1\0\0\0\0\0\0\0"
                                      "\2\0\0\0\0\0\0\6\033oops\n"
                                      "\1\0\0\0\0\0\0\4 two";

static void send_frames(int fd, void *by_the_byte)
{
    size_t step = by_the_byte != NULL ? 1 : sizeof frames - 1;
    for (size_t at = 0; at < sizeof frames - 1; at += step) {
        (void)send(fd, frames + at, step, MSG_NOSIGNAL);
        usleep(1000);
    }
}

static char *read_to_end(pd_instance *instance)
{
    pd_error err;
    PD_AUTO(pd_buffer) all = {0};
    assert_ok(pd_stream_copy(pd_fd_source(&instance->stream), pd_buffer_sink(&all), &err));
    return pd_buffer_take(&all);
}

static size_t count_requests(const char *heard)
{
    size_t count = 0;
    for (; (heard = strstr(heard, " HTTP/1.1\r\n")) != NULL; heard++) {
        count++;
    }
    return count;
}

static void frames_arrive_whole_with_the_head_or_by_the_byte_in_four_calls(void **state)
{
    void *ways[] = {NULL, state};
    for (size_t i = 0; i < PD_COUNT(ways); i++) {
        PD_AUTO(engine) *mock =
            open_with(ROUTES({"/attach", .serve = send_frames, .context = ways[i]}));
        pd_error err;
        pd_instance *instance = NULL;
        assert_ok(start(mock, test_docker_patience(), &instance, &err));
        PD_AUTO(char) *output = read_to_end(instance);
        assert_string_equal(output, "one two");
        backend->destroy(instance);
        assert_int_equal(count_requests(mock_server_heard(mock->server)), 4);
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
    mock_send(fd, UPGRADED);
    (void)send(fd, frame, 8 + 2 * PD_MIB, MSG_NOSIGNAL);
    (void)recv(fd, frame, 2 * PD_MIB, MSG_WAITALL);
    mock_send(fd, "no frame");
    mock_await_close(fd);
}

static void neither_direction_waits_for_the_other_and_nonsense_ends_both(void **state)
{
    (void)state;
    PD_AUTO(engine) *mock = open_with(ROUTES({"/attach", .serve = talk_before_listening}));
    pd_error err;
    pd_instance *instance = NULL;
    assert_ok(start(mock, test_docker_patience(), &instance, &err));
    PD_AUTO(char) *input = pd_alloc(2 * PD_MIB);
    assert_ok(pd_write_all(instance->stream, input, 2 * PD_MIB, &err));
    PD_AUTO(char) *output = read_to_end(instance);
    assert_int_equal(strlen(output), 2 * PD_MIB);
    pd_death death;
    backend->explain_exit(instance, &death);
    assert_contains(death.reason, "the engine sent a malformed frame");
    backend->destroy(instance);
}

static void a_removal_that_fails_is_a_warning(void **state)
{
    (void)state;
    const int refusals[] = {500, 409};
    for (size_t i = 0; i < PD_COUNT(refusals); i++) {
        PD_AUTO(engine) *mock = open_with(ROUTES(
            {"/attach", .serve = send_frames}, {"DELETE", refusals[i], "{\"message\": \"busy\"}"},
            {"/wait", 200, "{\"Error\": {\"Message\": \"stuck\"}}"}));
        pd_error err;
        pd_instance *instance = NULL;
        assert_ok(start(mock, test_docker_patience(), &instance, &err));
        free(read_to_end(instance));
        pd_death death;
        backend->explain_exit(instance, &death);
        assert_true(pd_ends_with(death.reason, ": \\x1boops"));
        backend->destroy(instance);
        assert_contains(mock->docker->log.data, "warning: cannot remove the container paddock-");
        assert_contains(mock->docker->log.data, refusals[i] == 409 ? "stuck" : "busy");
    }
}

static void what_an_absent_engine_left_is_removed_once_it_is_back(void **state)
{
    (void)state;
    PD_AUTO(engine) *mock =
        open_with(ROUTES({"/attach", .serve = send_frames}, {"/_ping", 200, "OK"}));
    pd_engine *docker = mock->docker->engine;
    pd_error err;
    pd_instance *instances[4] = {0};
    for (size_t i = 0; i < PD_COUNT(instances); i++) {
        assert_ok(start(mock, test_docker_patience(), &instances[i], &err));
        free(read_to_end(instances[i]));
    }
    mock_server_stop(mock->server);
    backend->destroy(instances[0]);
    size_t warned_bytes = mock->docker->log.length;
    backend->destroy(instances[1]);
    backend->destroy(instances[2]);
    assert_true(warned_bytes > 0);
    assert_int_equal(mock->docker->log.length, warned_bytes);
    assert_fails(backend->revive(docker, test_docker_patience(), &err), PD_ERR_ENGINE,
                 "cannot reach the Docker engine");

    assert_int_equal(unlink("sock"), 0);
    mock->server = mock_server_start("sock", mock->routes);
    assert_ok(backend->revive(docker, test_docker_patience(), &err));
    assert_int_equal(count_requests(mock_server_heard(mock->server)), 1 + 3);
    assert_ok(backend->revive(docker, test_docker_patience(), &err));
    assert_int_equal(count_requests(mock_server_heard(mock->server)), 1);

    assert_int_equal(rename("sock", "away"), 0);
    backend->destroy(instances[3]);
    assert_int_equal(rename("away", "sock"), 0);
    test_docker_close(PD_TAKE(mock->docker));
    assert_contains(mock_server_heard(mock->server), "DELETE /v1.41/containers/paddock-");
}

static void refuse_twice(int fd, void *context)
{
    _Atomic int *calls = context;
    mock_send(fd, ++*calls > 2 ? "HTTP/1.1 204 Gone\r\nConnection: close\r\n\r\n"
                               : "HTTP/1.1 409 Conflict\r\n\r\n{\"message\": \"in use\"}");
}

static void a_volume_in_use_is_waited_for_only_if_no_container_has_it(void **state)
{
    (void)state;
    const char *shelf = "paddock-bundle-0123456789abcdef0123456789abcdef";
    const char *containers[] = {"[{}]", "[]"};
    for (size_t i = 0; i < PD_COUNT(containers); i++) {
        _Atomic int calls = 0;
        PD_AUTO(engine) *mock =
            open_with(ROUTES({"/volumes/", .serve = refuse_twice, .context = (void *)&calls},
                             {"%22volume%22", 200, containers[i]}));
        pd_error err;
        assert_int_equal(backend->forget(mock->docker->engine, shelf, test_docker_patience(), &err),
                         i == 0 ? PD_ERR_ENGINE : PD_OK);
        assert_int_equal(calls, i == 0 ? 1 : 3);
    }
}

static void a_container_takes_along_only_its_anonymous_volumes(void **state)
{
    (void)state;
    const char *anonymous = &ID[strlen("sha256:")];
    PD_AUTO(char) *mounts = pd_format(
        "{\"Mounts\": [{\"Name\": \"shared\"}, {\"Type\": \"bind\"}, {\"Name\": \"%s\"}]}",
        anonymous);
    PD_AUTO(engine) *mock = open_with(ROUTES({"GET /v1.41/containers/paddock-", 200, mounts},
                                             {"/attach", .serve = send_frames},
                                             {"/volumes/", 500, "{\"message\": \"busy\"}"}));
    PD_AUTO(pd_image) image = {0};
    pd_strings_add(&image.unsavable, "/data");
    pd_error err;
    pd_instance *instance = NULL;
    assert_ok(backend->start(mock->docker->engine,
                             &(pd_instance_spec){.image = &image, .saved = ID},
                             test_docker_patience(), &instance, &err));
    backend->destroy(instance);
    PD_AUTO(char) *warning = pd_format("warning: cannot remove the volume %s: busy\n", anonymous);
    assert_string_equal(pd_buffer_text(&mock->docker->log), warning);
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
        PD_AUTO(engine) *mock = open_with(ROUTES({"/build", 200, cases[i].body}));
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
        test_in_folder(a_start_that_fails_removes_its_container),
        test_in_folder(frames_arrive_whole_with_the_head_or_by_the_byte_in_four_calls),
        test_in_folder(neither_direction_waits_for_the_other_and_nonsense_ends_both),
        test_in_folder(a_removal_that_fails_is_a_warning),
        test_in_folder(what_an_absent_engine_left_is_removed_once_it_is_back),
        test_in_folder(a_volume_in_use_is_waited_for_only_if_no_container_has_it),
        test_in_folder(a_container_takes_along_only_its_anonymous_volumes),
        test_in_folder(a_build_is_worth_another_try_only_if_no_step_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
