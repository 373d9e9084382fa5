/* Containers on a real engine: their life, their limits and their death. */
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/docker_testing.h"

static const pd_backend *const backend = &pd_docker_backend;

#define plain_image(docker) test_docker_image((docker), getenv("PADDOCK_TEST_IMAGE"))

/* The test image under $TENANT, with more Dockerfile lines. */
static pd_image derive(test_docker *docker, const char *lines)
{
    setenv("LINES_TO_ADD", lines, 1);
    test_sh(
        "printf 'FROM %s\\nLABEL test=%s\\n%s\\n' $PADDOCK_TEST_IMAGE $TENANT \"$LINES_TO_ADD\" |"
        "DOCKER_BUILDKIT=0 docker build -qt paddock-test-derived:$TENANT -");
    PD_AUTO(char) *name = pd_format("paddock-test-derived:%s", docker->tenant);
    return test_docker_image(docker, name);
}
#define REMOVE_DERIVED "docker rmi paddock-test-derived:$TENANT"

static char *prepare(test_docker *docker, pd_instance_spec spec, const char *script,
                     uint64_t *bytes)
{
    spec.savable = true;
    PD_AUTO(test_container) *container = test_container_start(docker, spec);
    assert_container_prints(container, script, "");
    pd_error err;
    char *saved = NULL;
    assert_ok(backend->save(container->instance, test_docker_patience(), &saved, bytes, &err));
    return saved;
}

static bool has_saved(test_docker *docker, const char *saved)
{
    pd_error err;
    bool found = false;
    assert_ok(backend->has_saved(docker->engine, saved, test_docker_patience(), &found, &err));
    return found;
}

static void forget(test_docker *docker, const char *saved)
{
    pd_error err;
    assert_ok(backend->forget(docker->engine, saved, test_docker_patience(), &err));
}

static void a_container_is_plain_labelled_and_gone_after_destroy(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    test_container *container =
        test_container_start(docker, (pd_instance_spec){.image = &image, .label = "a \"&\xff"});
    assert_container_prints(container, "cat /proc/1/cmdline", PD_GUEST_PATH);
    assert_sh_prints(INSPECT("{{.HostConfig.Privileged}} {{len .Mounts}} "
                             "{{.HostConfig.LogConfig.Type}} "
                             "{{index .Config.Labels \"paddock.purpose\"}}"),
                     "false 0 none a \"&\xef\xbf\xbd\n");
    test_container_destroy(container);
    assert_sh_prints(OUR_CONTAINERS, "");
    assert_string_equal(pd_buffer_text(&docker->log), "");
}

static void an_image_is_described_by_name_and_by_id(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = test_docker_image(docker, getenv("PADDOCK_TEST_IMAGE_USER"));
    assert_string_equal(image.user, "1000");
    assert_string_equal(image.workdir, "/home/agent");
    assert_string_equal(pd_env_get(&image.env, "FROM_IMAGE"), "yes");
    PD_AUTO(char) *id = pd_format("%s\n", image.id);
    assert_sh_prints("docker inspect --format {{.Id}} $PADDOCK_TEST_IMAGE_USER", id);

    PD_AUTO(pd_image) by_id = test_docker_image(docker, image.id);
    assert_string_equal(by_id.id, image.id);
    pd_error err;
    PD_AUTO(char) *absent = pd_format("%064d", 0);
    assert_fails(test_docker_resolve(docker, absent, &(pd_image){0}, &err), PD_ERR_NOT_FOUND,
                 "an id cannot be pulled");
    PD_AUTO(pd_image) plain = plain_image(docker);
    assert_null(plain.user);
    assert_null(plain.workdir);
}

static void the_guest_runs_in_an_image_with_no_shell(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = test_docker_image(docker, getenv("PADDOCK_TEST_IMAGE_BARE"));
    PD_AUTO(test_container) *container =
        test_container_start(docker, (pd_instance_spec){.image = &image});
    assert_sh_prints(INSPECT("{{.State.Status}}"), "running\n");
}

static void no_setting_of_the_image_reaches_pid_1(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = derive(docker, "ENTRYPOINT [\"false\"]\nCMD [\"--launch\"]\n"
                                             "WORKDIR /home\nUSER nobody-by-that-name\n"
                                             "HEALTHCHECK --interval=1s CMD touch /tmp/checked");
    test_container *container = test_container_start(docker, (pd_instance_spec){.image = &image});
    assert_container_prints(container, "tr '\\0' + </proc/1/cmdline; grep ^Uid /proc/1/status",
                            PD_GUEST_PATH "+Uid:\t0\t0\t0\t0\n");
    assert_sh_prints(INSPECT("{{.Config.WorkingDir}} {{.Config.Healthcheck.Test}}"), "/ [NONE]\n");
    test_container_destroy(container);
    test_sh(REMOVE_DERIVED);
}

static void volumes_are_unsavable_and_go_with_the_container(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = derive(docker, "VOLUME /var/lib/db/ /data");
    PD_AUTO(char) *unsavable = pd_strings_join(&image.unsavable, " ");
    assert_string_equal(unsavable, "/data /var/lib/db");

    test_container *container = test_container_start(docker, (pd_instance_spec){.image = &image});
    test_sh(INSPECT("{{range .Mounts}}{{println .Name}}{{end}}") " | grep . >volumes");
    assert_sh_prints("docker volume ls -q | grep -cFf volumes", "2\n");
    test_container_destroy(container);
    assert_sh_prints("docker volume ls -q | grep -cFf volumes || true", "0\n");

    pd_error err;
    pd_instance *instance = NULL;
    pd_instance_spec limited = {.image = &image, .limits.disk_bytes = PD_GIB};
    assert_fails(backend->start(docker->engine, &limited, test_docker_patience(), &instance, &err),
                 PD_ERR_UNSUPPORTED, "sandbox.disk on the image's VOLUME /data");
    test_sh(REMOVE_DERIVED);
}

/* Ends the guest, and returns once the engine has forgotten the container. Only then does it start
 * on the volumes, which take it a while. */
static void leave_full_volumes(test_container *container)
{
    assert_container_prints(container, "for v in a b c; do cd /$v; seq 2000 | xargs mkdir; done",
                            "");
    assert_int_equal(shutdown(container->instance->stream, SHUT_WR), 0);
    test_sh("while [ -n \"$(" OUR_CONTAINERS ")\" ]; do :; done");
}

static void volumes_are_gone_after_destroy_though_the_engine_had_begun(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = derive(docker, "VOLUME /a /b /c");
    test_container *container = test_container_start(docker, (pd_instance_spec){.image = &image});
    test_sh(INSPECT("{{range .Mounts}}{{println .Name}}{{end}}") " | grep . >volumes");
    leave_full_volumes(container);
    test_container_destroy(container);
    assert_sh_prints("docker volume ls -q | grep -cFf volumes || true", "0\n");
    assert_string_equal(pd_buffer_text(&docker->log), "");
    test_sh(REMOVE_DERIVED);
}

static void a_shelf_outlasts_its_container_and_can_be_forgotten_as_that_goes(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = derive(docker, "VOLUME /a /b /c");
    pd_error err;
    PD_AUTO(char) *shelf = NULL;
    assert_ok(backend->make_shelf(docker->engine, test_docker_patience(), &shelf, &err));
    pd_instance_spec spec = {.image = &image, .shelf = shelf};
    test_container_destroy(test_container_start(docker, spec));
    assert_true(has_saved(docker, shelf));

    test_container *container = test_container_start(docker, spec);
    assert_fails(backend->forget(docker->engine, shelf, test_docker_patience(), &err),
                 PD_ERR_ENGINE, "remove the volume paddock-bundle-");
    leave_full_volumes(container);
    forget(docker, shelf);
    assert_false(has_saved(docker, shelf));
    test_container_destroy(container);
    assert_string_equal(pd_buffer_text(&docker->log), "");
    test_sh(REMOVE_DERIVED);
}

static void a_saved_state_starts_with_its_files_until_it_is_forgotten(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    uint64_t bytes = 0;
    PD_AUTO(char) *saved = prepare(docker, (pd_instance_spec){.image = &image},
                                   "head -c 3000000 /dev/zero >/kept", &bytes);
    assert_in_range(bytes, 3000000, 3000000 + pd_guest_program().length + 100000);
    assert_true(has_saved(docker, saved));
    setenv("SAVED", saved, 1);
    assert_sh_prints("docker images --no-trunc paddock-prepared | grep -c $SAVED", "1\n");
    assert_sh_prints("docker inspect --format '{{index .Config.Labels \"paddock.tenant\"}}"
                     "[{{index .Config.Labels \"paddock.owner.pid\"}}]' $SAVED | sed s/$TENANT/T/",
                     "T[]\n");

    for (int trial = 0; trial < 2; trial++) {
        PD_AUTO(test_container) *container =
            test_container_start(docker, (pd_instance_spec){.image = &image, .saved = saved});
        assert_container_prints(container, "wc -c </kept; rm /kept", "3000000\n");
    }
    forget(docker, saved);
    assert_false(has_saved(docker, saved));
    forget(docker, saved);
    assert_false(has_saved(docker, getenv("PADDOCK_TEST_IMAGE")));
}

static void forgetting_spares_a_parent_with_no_name_and_an_image_in_use(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = derive(docker, "RUN touch /made");
    uint64_t bytes = 0;
    PD_AUTO(char) *saved = prepare(docker, (pd_instance_spec){.image = &image}, "true", &bytes);
    test_sh("docker tag $PADDOCK_TEST_IMAGE paddock-test-derived:$TENANT;" REMOVE_DERIVED);

    pd_error err;
    test_container *container =
        test_container_start(docker, (pd_instance_spec){.image = &image, .saved = saved});
    assert_fails(backend->forget(docker->engine, saved, test_docker_patience(), &err),
                 PD_ERR_ENGINE, "container");
    test_container_destroy(container);
    forget(docker, saved);
    assert_false(has_saved(docker, saved));
    setenv("PARENT", image.id, 1);
    test_sh("docker rmi $PARENT");
}

#define INTERFACES                                                                                 \
    "ls /sys/class/net | grep -xe lo -e eth0; grep -c '127.0.0.1.localhost' /etc/hosts"

static void the_network_is_each_containers_own_whatever_was_saved(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    /* An engine may have been started with no bridge. */
    PD_AUTO(char) *usual =
        test_sh_output("docker run --rm $PADDOCK_TEST_IMAGE sh -c \"" INTERFACES "\"");
    for (int open_setup = 0; open_setup < 2; open_setup++) {
        uint64_t bytes = 0;
        pd_instance_spec spec = {.image = &image, .network = open_setup == 1};
        PD_AUTO(char) *saved = prepare(docker, spec, "true", &bytes);
        spec = (pd_instance_spec){.image = &image, .saved = saved, .network = open_setup == 0};
        test_container *container = test_container_start(docker, spec);
        assert_container_prints(container, INTERFACES, spec.network ? usual : "lo\n1\n");
        assert_container_prints(container, "ip link show lo | grep -c ,UP", "1\n");
        test_container_destroy(container);
        forget(docker, saved);
    }
}

static void the_stream_carries_any_bytes_in_bulk(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    PD_AUTO(test_container) *container =
        test_container_start(docker, (pd_instance_spec){.image = &image});
    /* The keys that detach a terminal. */
    assert_container_prints(container, "echo '\x10\x11\r'", "\x10\x11\r\n");
    PD_AUTO(char) *numbers = test_sh_output("seq 1000000");
    assert_container_prints(container, "seq 1000000", numbers);
}

static void memory_is_limited_with_swap_and_shared_memory(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    pd_instance_spec spec = {.image = &image, .limits.memory_bytes = 64 * PD_MIB};
    pd_error err;
    assert_ok(backend->check_limits(docker->engine, &spec.limits, &err));
    PD_AUTO(test_container) *container = test_container_start(docker, spec);
    assert_sh_prints(INSPECT("{{.HostConfig.MemorySwap}}"), "67108864\n");

    free(test_container_run(container, "dd if=/dev/zero of=/dev/null bs=32M count=1"));
    assert_int_equal(container->outcome.exit_code, 0);
    free(test_container_run(container, "dd if=/dev/zero of=/dev/null bs=256M count=1"));
    assert_int_equal(container->outcome.exit_code, 137);
    assert_int_equal(container->outcome.oom_kills, 1);
    assert_container_prints(container, "cat /dev/zero >/dev/shm/f 2>&-; wc -c </dev/shm/f",
                            "16777216\n");
}

static void processes_are_limited_down_to_the_least_that_is_accepted(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    pd_instance_spec spec = {.image = &image, .limits.pids = 16};
    pd_error err;
    assert_ok(backend->check_limits(docker->engine, &spec.limits, &err));
    PD_AUTO(test_container) *container = test_container_start(docker, spec);
    PD_AUTO(char) *printed =
        test_container_run(container, "for n in $(seq 40); do sleep 99 & echo $n.; done");
    assert_contains(printed, "\n10.\n");
    assert_contains(printed, "can't fork");
    assert_null(strstr(printed, "16."));
}

static void a_busy_loop_is_throttled(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    pd_instance_spec spec = {.image = &image, .limits.cpus = 0.25};
    pd_error err;
    assert_ok(backend->check_limits(docker->engine, &spec.limits, &err));
    PD_AUTO(test_container) *container = test_container_start(docker, spec);
    assert_container_prints(container,
                            "cd /sys/fs/cgroup; cd cpu 2>&-; cat cpu.max cpu.cfs_quota_us 2>&- | "
                            "cut -d' ' -f1;"
                            "until grep -q 'nr_throttled [1-9]' cpu.stat; do :; done",
                            "25000\n");
    assert_fails(backend->check_limits(docker->engine, &(pd_limits){.cpus = 9999}, &err),
                 PD_ERR_UNSUPPORTED, "sandbox.cpus: the task asks for 9999");
}

/* tests/e2e/test_docker_engines.py runs this on storage that has quotas. */
static void a_disk_limit_bites_or_is_refused(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    pd_instance_spec spec = {.image = &image, .limits.disk_bytes = 32 * PD_MIB};
    pd_error err;
    pd_status status = backend->check_limits(docker->engine, &spec.limits, &err);
    assert_sh_prints(OUR_CONTAINERS, "");
    if (status != PD_OK) {
        assert_fails(status, PD_ERR_UNSUPPORTED, "cannot enforce sandbox.disk");
        test_sh("! docker run --rm --storage-opt size=32m $PADDOCK_TEST_IMAGE "
                "sh -c '! head -c 64000000 /dev/zero >/f'");
        return;
    }
    PD_AUTO(test_container) *container = test_container_start(docker, spec);
    assert_container_prints(container,
                            "head -c 8000000 /dev/zero >/f && ! head -c 64000000 /dev/zero >/g 2>&-"
                            "&& echo bites",
                            "bites\n");
    print_message("the disk limit bites\n");
}

static pd_death starve_the_guest(test_docker *docker, const pd_image *image)
{
    PD_AUTO(test_container) *container = test_container_start(
        docker, (pd_instance_spec){.image = image, .limits.memory_bytes = 32 * PD_MIB});
    /* /dev is a tmpfs, whose memory counts against no process. With that, and its score raised, the
     * guest is the kernel's first choice. */
    PD_AUTO(char) *printed = test_container_run(
        container, "echo 1000 >/proc/1/oom_score_adj; echo 0 >/proc/self/oom_score_adj;"
                   "head -c 12000000 /dev/zero >/dev/fill;"
                   "exec dd if=/dev/zero of=/dev/null bs=256M count=1");
    if (printed != NULL) {
        fail_msg("the guest lived: %s", printed);
    }
    return test_container_death(container);
}

static void a_guest_that_the_kernel_kills_for_memory_died_from_within(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    pd_death death = starve_the_guest(docker, &image);
    if (test_docker_is_podman(docker)) {
        assert_contains(death.reason, "137; Podman does not tell whether it ran out of memory");
        assert_false(death.from_within);
        return;
    }
    /* Now and then the engine misses the kernel's notice, and has only the exit status. */
    for (int tries = 1; !death.from_within && tries < 10; tries++) {
        assert_contains(death.reason, "status 137");
        death = starve_the_guest(docker, &image);
    }
    assert_contains(death.reason, "ran out of memory");
    assert_true(death.from_within);
}

static void a_kill_from_outside_is_not_from_within_even_after_a_child_ran_out(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    /* Podman calls it a failure if the container is gone before it can answer. */
    const char *kills[] = {"docker kill $(" OUR_CONTAINERS ") || true",
                           "docker rm -f $(" OUR_CONTAINERS ")"};
    for (size_t i = 0; i < PD_COUNT(kills); i++) {
        PD_AUTO(test_container) *container = test_container_start(
            docker, (pd_instance_spec){.image = &image, .limits.memory_bytes = 32 * PD_MIB});
        free(test_container_run(container, "dd if=/dev/zero of=/dev/null bs=256M count=1"));
        assert_int_equal(container->outcome.oom_kills, 1);
        test_sh(kills[i]);
        pd_death death = test_container_death(container);
        /* Podman notes the kill late, and not at all if the container has gone by then. */
        bool unnoted = test_docker_is_podman(docker) && strstr(death.reason, "status 137") != NULL;
        assert_true(unnoted || strstr(death.reason, "killed from outside") != NULL);
        assert_false(death.from_within);
    }
    assert_string_equal(pd_buffer_text(&docker->log), "");
}

static void a_guest_that_gives_up_is_quoted(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    PD_AUTO(test_container) *container =
        test_container_start(docker, (pd_instance_spec){.image = &image});
    pd_error err;
    const char nonsense[] = "this is no frame of the protocol";
    assert_ok(pd_write_all(container->instance->stream, nonsense, sizeof nonsense, &err));
    pd_death death = test_container_death(container);
    assert_contains(death.reason, "the guest exited with status 1: guest: ");
    assert_false(death.from_within);
}

static void the_guest_exits_at_the_end_of_its_input_and_leaves_nothing(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    PD_AUTO(test_container) *container =
        test_container_start(docker, (pd_instance_spec){.image = &image});
    assert_int_equal(shutdown(container->instance->stream, SHUT_WR), 0);
    pd_death death = test_container_death(container);
    assert_string_equal(death.reason, "the guest exited with status 0");
    assert_sh_prints(OUR_CONTAINERS, "");
}

static void a_start_that_ends_at_any_moment_leaves_no_container(void **state)
{
    (void)state;
    PD_AUTO(test_docker) *docker = test_docker_open();
    PD_AUTO(pd_image) image = plain_image(docker);
    pd_instance *instance = NULL;
    for (int64_t allowed_ms = 0; instance == NULL; allowed_ms += allowed_ms / 2 + 2) {
        pd_error err;
        pd_status status =
            backend->start(docker->engine, &(pd_instance_spec){.image = &image},
                           pd_wait_within((pd_wait){0}, allowed_ms), &instance, &err);
        if (status != PD_OK) {
            assert_fails(status, PD_ERR_TIMEOUT, "timed out");
            assert_sh_prints(OUR_CONTAINERS, "");
        }
    }
    backend->destroy(instance);
    assert_sh_prints(OUR_CONTAINERS, "");
    assert_string_equal(pd_buffer_text(&docker->log), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_container_is_plain_labelled_and_gone_after_destroy),
        test_in_folder(an_image_is_described_by_name_and_by_id),
        test_in_folder(the_guest_runs_in_an_image_with_no_shell),
        test_in_folder(no_setting_of_the_image_reaches_pid_1),
        test_in_folder(volumes_are_unsavable_and_go_with_the_container),
        test_in_folder(volumes_are_gone_after_destroy_though_the_engine_had_begun),
        test_in_folder(a_shelf_outlasts_its_container_and_can_be_forgotten_as_that_goes),
        test_in_folder(a_saved_state_starts_with_its_files_until_it_is_forgotten),
        test_in_folder(forgetting_spares_a_parent_with_no_name_and_an_image_in_use),
        test_in_folder(the_network_is_each_containers_own_whatever_was_saved),
        test_in_folder(the_stream_carries_any_bytes_in_bulk),
        test_in_folder(memory_is_limited_with_swap_and_shared_memory),
        test_in_folder(processes_are_limited_down_to_the_least_that_is_accepted),
        test_in_folder(a_busy_loop_is_throttled),
        test_in_folder(a_disk_limit_bites_or_is_refused),
        test_in_folder(a_guest_that_the_kernel_kills_for_memory_died_from_within),
        test_in_folder(a_kill_from_outside_is_not_from_within_even_after_a_child_ran_out),
        test_in_folder(a_guest_that_gives_up_is_quoted),
        test_in_folder(the_guest_exits_at_the_end_of_its_input_and_leaves_nothing),
        test_in_folder(a_start_that_ends_at_any_moment_leaves_no_container),
    };
    cmocka_set_test_filter(getenv("PADDOCK_TEST_FILTER"));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
