/* Opening the local back end: what it refuses, remembers and clears away. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "base/small_file.h"
#include "sandbox/backends/backend.h"
#include "tests/support/testing.h"

static pd_status open_and_close(const char *folder, pd_error *err)
{
    PD_AUTO(char) *here = getcwd(NULL, 0);
    PD_AUTO(char) *path = pd_path_join(here, folder);
    pd_engine *engine = NULL;
    PD_TRY(
        pd_local_backend.open(&(pd_engine_options){.folder = path, .tenant = "t"}, &engine, err));
    pd_local_backend.close(engine);
    return PD_OK;
}

static pd_status open_with_path(const char *search, pd_error *err)
{
    PD_AUTO(char) *usual = pd_strdup(getenv("PATH"));
    setenv("PATH", search, 1);
    pd_status status = open_and_close("cache", err);
    setenv("PATH", usual, 1);
    return status;
}

static void a_missing_bubblewrap_is_named(void **state)
{
    (void)state;
    pd_error err;
    test_sh("cp \"$(command -v bwrap)\" .");
    assert_fails(open_with_path("/nowhere:.:", &err), PD_ERR_UNSUPPORTED, "apt install bubblewrap");
}

static void a_warm_open_runs_nothing_until_bubblewrap_changes(void **state)
{
    const char *here = ((pd_scratch *)*state)->path;
    pd_error err;
    test_sh("cp \"$(command -v bwrap)\" .");
    assert_ok(open_with_path(here, &err));
    /* Spoilt behind its back: the size and time stay. */
    test_sh("touch -r bwrap time; printf XXXX | dd of=bwrap conv=notrunc; touch -r time bwrap");
    assert_ok(open_with_path(here, &err));
    test_sh("touch -d @0 bwrap");
    assert_fails(open_with_path(here, &err), PD_ERR_IO, "bwrap");
}

static void a_damaged_or_open_cache_is_mended(void **state)
{
    (void)state;
    pd_error err;
    test_sh("mkdir -m 777 cache; echo '{\"key\": 1' >cache/probe");
    assert_ok(open_and_close("cache", &err));
    assert_sh_prints("stat -c %a cache; grep -c overlay cache/probe; ls cache/running", "700\n1\n");
    test_sh("touch file");
    assert_fails(open_and_close("file/cache", &err), PD_ERR_INVALID, "XDG_CACHE_HOME");
}

/* Gives this process a user namespace, in which it is `inside` and may mount. */
static pd_status enter_namespace(unsigned inside, pd_error *err)
{
    PD_AUTO(char) *users = pd_format("%u %u 1", inside, geteuid());
    PD_AUTO(char) *groups = pd_format("%u %u 1", inside, getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) {
        return pd_error_set(err, PD_ERR_IO, "the test cannot make a user namespace");
    }
    PD_TRY(pd_small_file_set("/proc/self", "setgroups", "deny", err));
    PD_TRY(pd_small_file_set("/proc/self", "uid_map", users, err));
    return pd_small_file_set("/proc/self", "gid_map", groups, err);
}

/* Expects `attempt` to fail in a child that has such a namespace. */
static void assert_fails_inside(unsigned inside, pd_status (*attempt)(pd_error *), pd_status status,
                                const char *words)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pd_error err = {0};
    pid_t child = fork();
    if (child == 0) {
        if (enter_namespace(inside, &err) == PD_OK && attempt(&err) == PD_OK) {
            err.status = PD_OK;
        }
        _exit(write(ends[1], &err, sizeof err) < 0);
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], &err, sizeof err), sizeof err);
    close(ends[0]);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_fails(err.status, status, words);
}

static pd_status open_usually(pd_error *err)
{
    return open_and_close("cache", err);
}

/* The setting is the namespace's own, not the host's. */
static pd_status open_again_without_namespaces(pd_error *err)
{
    if (open_usually(err) != PD_OK) {
        return pd_error_set(err, PD_ERR_IO, "it failed before the change: %s", err->message);
    }
    PD_TRY(pd_small_file_set("/proc/sys/user", "max_user_namespaces", "0", err));
    return open_usually(err);
}

/* As a container does, which makes the kernel refuse a new /proc. */
static pd_status open_with_proc_masked(pd_error *err)
{
    (void)mount("/dev/null", "/proc/cmdline", NULL, MS_BIND, NULL);
    return open_and_close("masked", err);
}

static pd_status open_without_exec(pd_error *err)
{
    (void)mount("tmpfs", "noexec", "tmpfs", MS_NOEXEC, NULL);
    return open_and_close("noexec/cache", err);
}

static pd_status open_in_usr(pd_error *err)
{
    if (mount("tmpfs", "/usr/share", "tmpfs", 0, NULL) != 0) {
        return pd_error_set(err, PD_ERR_IO, "the test cannot cover /usr/share");
    }
    return open_and_close("/usr/share/cache", err);
}

static void a_host_that_forbids_sandboxes_gets_its_remedy(void **state)
{
    (void)state;
    test_sh("mkdir noexec");
    assert_fails_inside(1, open_again_without_namespaces, PD_ERR_UNSUPPORTED,
                        "sudo sysctl -w user.max_user_namespaces=");
    assert_fails_inside(1, open_with_proc_masked, PD_ERR_UNSUPPORTED, "systempaths=unconfined");
    assert_fails_inside(0, open_usually, PD_ERR_UNSUPPORTED, "another user than root");
    assert_fails_inside(1, open_without_exec, PD_ERR_DENIED, "not mounted noexec");
    assert_fails_inside(1, open_in_usr, PD_ERR_INVALID, "which every sandbox can read");
}

static char *image_id(void)
{
    pd_error err;
    PD_AUTO(pd_image) image = {0};
    assert_ok(pd_local_backend.resolve(NULL, &(pd_image_source){0}, (pd_wait){0}, &image, &err));
    return PD_TAKE(image.id);
}

static pd_status compare_ids_around_a_change(pd_error *err)
{
    PD_AUTO(char) *first = image_id();
    PD_AUTO(char) *second = image_id();
    (void)mount("tmpfs", "/usr/local/bin", "tmpfs", 0, NULL);
    PD_AUTO(char) *third = image_id();
    return pd_error_set(err, PD_ERR_IO, "%s, then %s", strcmp(first, second) == 0 ? "same" : "new",
                        strcmp(second, third) == 0 ? "same" : "new");
}

static void the_image_changes_with_the_hosts_programs(void **state)
{
    (void)state;
    assert_fails_inside(1, compare_ids_around_a_change, PD_ERR_IO, "same, then new");
}

/* In a namespace, where even root's sandbox may reach the script and signal its runner. */
static void a_runner_killed_just_as_bubblewrap_starts_leaves_nothing(void **state)
{
    test_sh("printf '%s\\n' '#!/bin/sh' 'case $* in *--try-root*) kill -KILL $PPID' "
            "'while kill -0 $PPID; do sleep 0.01; done; esac' "
            "\"exec $(command -v bwrap) \\\"\\$@\\\"\" >bwrap; chmod +x bwrap");
    pd_error err;
    pid_t runner = fork();
    if (runner == 0) {
        _exit(enter_namespace(1, &err) != PD_OK ||
              open_with_path(((pd_scratch *)*state)->path, &err) != PD_OK);
    }
    int status = 0;
    assert_int_equal(waitpid(runner, &status, 0), runner);
    assert_true(WIFSIGNALED(status));
    /* A sweep passes over a sandbox that still runs. */
    for (pd_wait wait = pd_wait_within((pd_wait){0}, 30000); rmdir("cache/running") != 0;) {
        assert_ok(pd_sleep(10, wait, &err));
        assert_ok(open_usually(&err));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_missing_bubblewrap_is_named),
        test_in_folder(a_warm_open_runs_nothing_until_bubblewrap_changes),
        test_in_folder(a_damaged_or_open_cache_is_mended),
        test_in_folder(a_host_that_forbids_sandboxes_gets_its_remedy),
        test_in_folder(the_image_changes_with_the_hosts_programs),
        test_in_folder(a_runner_killed_just_as_bubblewrap_starts_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
