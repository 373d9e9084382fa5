/* A repository's files are stored from the host while they are sent. */
#include <unistd.h>

#include "runner/prepare/intake.h"
#include "sandbox/copy/folder.h"
#include "sandbox/diff/workdir.h"
#include "tests/support/git_testing.h"

/* Stores the folder `stored`, and sends `sent` to `arrived`, in which `meanwhile` then runs. */
static void take_in(bool packs, const char *meanwhile, pd_listing *out)
{
    pd_error err;
    PD_AUTO(pd_objects) *objects = NULL;
    PD_AUTO(pd_strings) paths = {0};
    PD_AUTO(pd_fd) root = -1;
    test_sh("rm -rf arrived store; git init -q --bare store");
    assert_ok(pd_objects_open("store/objects", NULL, &objects, &err));
    assert_ok(pd_folder_open(AT_FDCWD, "sent", &root, &err));
    pd_strings_add_all(&paths,
                       (const char *[]){"same", "d/twin", "differs", "empty", "large", NULL});
    PD_AUTO(pd_intake) *intake = pd_intake_begin("stored", &paths, objects, packs, (pd_wait){0});
    pd_folder_tree tree = {root};
    assert_ok(pd_folder_write(AT_FDCWD, "arrived", &(pd_folder_options){0},
                              pd_intake_source(intake, pd_folder_source(&tree)), &err));
    test_sh(meanwhile);
    assert_ok(pd_workdir_list(&(pd_workdir){.path = "arrived"}, false, out, &err));
    assert_ok(pd_intake_finish(intake, out, &err));
}

static void lay_out(void)
{
    test_sh("mkdir -p sent/d; cd sent; echo 1 | tee same >d/twin; echo 2 >differs; : >empty\n"
            "head -c 5000000 /dev/zero >large; ln -s same link; cp -a . ../stored\n"
            "echo 3 >../stored/differs");
}

static void an_id_counts_only_if_what_was_sent_is_stored(void **state)
{
    (void)state;
    lay_out();
    for (int packs = 0; packs < 2; packs++) {
        PD_AUTO(pd_listing) listing = {0};
        PD_AUTO(pd_strings) known = {0};
        take_in(packs, ":", &listing);
        for (const pd_file *file = listing.files; file < listing.files + listing.count; file++) {
            if (file->has_id) {
                pd_strings_add(&known, file->path);
                PD_AUTO(char) *check = pd_format("git -C store cat-file blob %s | cmp - sent/%s",
                                                 pd_oid_format(file->id).hex, file->path);
                test_sh(check);
            }
        }
        PD_AUTO(char) *names = pd_strings_join(&known, " ");
        assert_string_equal(names, "d/twin empty large same");
        assert_sh_prints(
            "cd store; git fsck --strict >/dev/null 2>&1; git count-objects -v | grep in-pack",
            packs ? "in-pack: 3\n" : "in-pack: 0\n");
    }
}

static void no_id_counts_if_the_tree_did_not_arrive_as_sent(void **state)
{
    (void)state;
    const char *changes[] = {"rm arrived/link", "echo >>arrived/same"};
    lay_out();
    for (size_t i = 0; i < PD_COUNT(changes); i++) {
        PD_AUTO(pd_listing) listing = {0};
        take_in(true, changes[i], &listing);
        assert_false(pd_listing_find(&listing, "d/twin")->has_id);
    }
}

static void one_that_is_abandoned_stops_within_a_file(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_objects) *objects = NULL;
    PD_AUTO(pd_strings) paths = {0};
    test_sh("mkdir repo; truncate -s 4G repo/huge");
    assert_ok(pd_objects_open("store", NULL, &objects, &err));
    pd_strings_add(&paths, "huge");
    pd_intake *intake = pd_intake_begin("repo", &paths, objects, true, (pd_wait){0});
    PD_AUTO(char) *until_it_writes = pd_format(
        "timeout 60 sh -c 'until ls -l /proc/%d/fd | grep -q /store/; do :; done'", getpid());
    test_sh(until_it_writes);
    pd_intake_free(intake);
    assert_sh_prints("ls -A store", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(an_id_counts_only_if_what_was_sent_is_stored),
        test_in_folder(no_id_counts_if_the_tree_did_not_arrive_as_sent),
        test_in_folder(one_that_is_abandoned_stops_within_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
