/* Removing containers and volumes from a mock engine that refuses, lags or goes away. */
#include <stdio.h>
#include <unistd.h>

#include "sandbox/backends/docker/owner.h"
#include "sandbox/backends/docker/volumes.h"
#include "tests/support/mock_engine.h"

static const pd_backend *const backend = &pd_docker_backend;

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
        PD_AUTO(mock_engine) *mock =
            mock_engine_open(ROUTES(cases[i].route, {"/attach", .serve = mock_serve_text,
                                                     .context = (void *)MOCK_UPGRADED}));
        pd_error err;
        pd_instance *instance = NULL;
        assert_fails(mock_engine_start(mock, test_docker_patience(), &instance, &err),
                     cases[i].status, cases[i].words);
        const char *heard = mock_server_heard(mock->server);
        PD_AUTO(char) *removal =
            pd_format("DELETE /v1.41/containers/%.28s?force=1&v=1", strstr(heard, "paddock-"));
        assert_contains(heard, removal);
    }
}

static void a_removal_that_fails_is_a_warning(void **state)
{
    (void)state;
    const int refusals[] = {500, 409};
    for (size_t i = 0; i < PD_COUNT(refusals); i++) {
        PD_AUTO(mock_engine) *mock =
            mock_engine_open(ROUTES({"/attach", .serve = mock_send_frames},
                                    {"DELETE", refusals[i], "{\"message\": \"busy\"}"},
                                    {"/wait", 200, "{\"Error\": {\"Message\": \"stuck\"}}"}));
        pd_error err;
        pd_instance *instance = NULL;
        assert_ok(mock_engine_start(mock, test_docker_patience(), &instance, &err));
        free(test_read_to_end(instance));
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
    PD_AUTO(mock_engine) *mock =
        mock_engine_open(ROUTES({"/attach", .serve = mock_send_frames}, {"/_ping", 200, "OK"}));
    pd_engine *docker = mock->docker->engine;
    pd_error err;
    pd_instance *instances[4] = {0};
    for (size_t i = 0; i < PD_COUNT(instances); i++) {
        assert_ok(mock_engine_start(mock, test_docker_patience(), &instances[i], &err));
        free(test_read_to_end(instances[i]));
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
    assert_int_equal(mock_count_requests(mock_server_heard(mock->server)), 1 + 3);
    assert_ok(backend->revive(docker, test_docker_patience(), &err));
    assert_int_equal(mock_count_requests(mock_server_heard(mock->server)), 1);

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
        PD_AUTO(mock_engine) *mock =
            mock_engine_open(ROUTES({"/volumes/", .serve = refuse_twice, .context = (void *)&calls},
                                    {"%22volume%22", 200, containers[i]}));
        pd_error err;
        assert_int_equal(backend->forget(mock->docker->engine, shelf, test_docker_patience(), &err),
                         i == 0 ? PD_ERR_ENGINE : PD_OK);
        assert_int_equal(calls, i == 0 ? 1 : 3);
    }
}

static void a_volume_that_is_never_released_is_given_up(void **state)
{
    (void)state;
    PD_AUTO(mock_engine) *mock =
        mock_engine_open(ROUTES({"/volumes/", 409, "{\"message\": \"in use\"}"}));
    const pd_docker *docker = pd_docker_of(mock->docker->engine);
    pd_error err;
    bool answered = false;
    assert_fails(pd_docker_remove_volume(docker, "v", 50, test_docker_patience(), &answered, &err),
                 PD_ERR_ENGINE, "remove the volume v: in use");
    assert_fails(pd_docker_remove_volume(docker, "v", 120000, pd_wait_within((pd_wait){0}, 50),
                                         &answered, &err),
                 PD_ERR_TIMEOUT, "remove the volume v");
}

/* Starts and destroys a container that has one anonymous volume. Returns the log. */
static char *destroy_with_volume(mock_route volume)
{
    PD_AUTO(char) *mounts = pd_format(
        "{\"Mounts\": [{\"Name\": \"shared\"}, {\"Type\": \"bind\"}, {\"Name\": \"%064d\"}]}", 0);
    PD_AUTO(mock_engine) *mock =
        mock_engine_open(ROUTES({"GET /v1.41/containers/paddock-", 200, mounts},
                                {"/attach", .serve = mock_send_frames}, volume));
    PD_AUTO(pd_image) image = {0};
    pd_strings_add(&image.unsavable, "/data");
    pd_error err;
    pd_instance *instance = NULL;
    assert_ok(backend->start(mock->docker->engine,
                             &(pd_instance_spec){.image = &image, .saved = MOCK_IMAGE_ID},
                             test_docker_patience(), &instance, &err));
    backend->destroy(instance);
    const char *heard = mock_server_heard(mock->server);
    assert_contains(heard, "DELETE /v1.41/volumes/0000");
    assert_null(strstr(heard, "shared"));
    return pd_strdup(pd_buffer_text(&mock->docker->log));
}

static void an_anonymous_volume_that_stays_is_a_warning(void **state)
{
    (void)state;
    PD_AUTO(char) *log = destroy_with_volume((mock_route){"/volumes/", 500, "busy"});
    assert_contains(log, "warning: cannot remove the container paddock-");
    assert_contains(log, "for now: remove the volume 0000");
}

static void a_volume_that_is_gone_despite_a_refusal_is_no_warning(void **state)
{
    (void)state;
    PD_AUTO(char) *log = destroy_with_volume((mock_route){"DELETE /v1.41/volumes/", 500, "gone"});
    assert_string_equal(log, "");
}

static void a_sweep_passes_over_a_container_that_is_only_listed(void **state)
{
    (void)state;
    PD_AUTO(json_t) *labels = pd_docker_owner_self();
    json_object_set_new(labels, "paddock.owner.started", json_string("1"));
    PD_AUTO(json_t) *list = json_pack("[{ss ss s[] sO} {ss ss s[s] sO}]", "Id", "nameless", "State",
                                      "dead", "Names", "Labels", labels, "Id", "named", "State",
                                      "dead", "Names", "/a", "Labels", labels);
    PD_AUTO(char) *body = pd_json_dump(list, false);
    PD_AUTO(mock_engine) *mock = mock_engine_open(ROUTES({"/containers/json", 200, body}));
    const char *heard = mock_server_heard(mock->server);
    assert_contains(heard, "DELETE /v1.41/containers/named?");
    assert_null(strstr(heard, "nameless"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_start_that_fails_removes_its_container),
        test_in_folder(a_removal_that_fails_is_a_warning),
        test_in_folder(what_an_absent_engine_left_is_removed_once_it_is_back),
        test_in_folder(a_volume_in_use_is_waited_for_only_if_no_container_has_it),
        test_in_folder(a_volume_that_is_never_released_is_given_up),
        test_in_folder(an_anonymous_volume_that_stays_is_a_warning),
        test_in_folder(a_volume_that_is_gone_despite_a_refusal_is_no_warning),
        test_in_folder(a_sweep_passes_over_a_container_that_is_only_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
