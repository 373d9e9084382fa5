/* Listing only the folders that an overlay's upper layer has. */
#include "base/path.h"
#include "sandbox/backends/local/written.h"
#include "sandbox/diff/workdir.h"
#include "tests/support/git_testing.h"

/* Their names with spaces between, or "?" if it cannot tell. */
static void assert_written(const char *folder, const char *expected)
{
    PD_AUTO(pd_strings) folders = {0};
    bool knows = pd_local_written("lower", "upper", folder, (pd_wait){0}, &folders);
    PD_AUTO(char) *found = pd_strings_join(&folders, " ");
    assert_string_equal(knows ? found : "?", expected);
}

static void the_upper_layer_names_the_written_folders(void **state)
{
    (void)state;
    test_sh("mkdir -p lower/r/a lower/quiet lower/swapped/in lower/usr/src lower/.paddock\n"
            "mkdir -p upper/r/a/b upper/r/a-1 upper/r/.git/objects upper/new upper/r/a/.git\n"
            "touch upper/r/file; ln -s a upper/r/link; ln -s r upper/swapped; ln -s r lower/link");
    assert_written("/r", "a a-1 a/b");
    assert_written("/r/a", "b");
    assert_written("/quiet", "");
    const char *unknown[] = {"/",    "/swapped", "/swapped/in", "/link",      "/link/a",
                             "/new", "/usr/src", "/.paddock",   "/quiet/../r"};
    for (size_t i = 0; i < PD_COUNT(unknown); i++) {
        assert_written(unknown[i], "?");
    }
    test_sh("rm -r upper");
    assert_written("/quiet", "?");
}

static void list(const pd_strings *only_into, pd_listing *out)
{
    pd_error err;
    pd_workdir workdir = {.path = "w", .walk.only_into = only_into};
    assert_ok(pd_workdir_list(&workdir, true, out, &err));
}

static void a_graft_is_what_a_whole_scan_gives(void **state)
{
    (void)state;
    test_sh("mkdir -p w/x/y/z w/x/.git w/x-1/e w/x.d w/t/u/.git w/t/v w/.git; cd w\n"
            "touch x/y/z/f x/y.c x-1/e/f x.c x.d/f x0 t/u/f t/v/f t/u.c");
    PD_AUTO(pd_listing) earlier = {0};
    list(NULL, &earlier);
    test_sh("cd w; rm t/v/f; echo >t/v/new; echo >x0");
    PD_AUTO(pd_strings) folders = {0};
    pd_strings_add_all(&folders, (const char *[]){"t", "t/v", NULL});
    PD_AUTO(pd_listing) part = {0};
    PD_AUTO(pd_listing) whole = {0};
    PD_AUTO(pd_listing) grafted = {0};
    list(&folders, &part);
    list(NULL, &whole);
    assert_null(pd_listing_find(&part, "x/y"));
    assert_true(pd_listing_graft(&part, &folders, &earlier, &grafted));
    assert_int_equal(grafted.count, whole.count);
    for (size_t i = 0; i < whole.count; i++) {
        assert_string_equal(grafted.files[i].path, whole.files[i].path);
        assert_true(pd_stamp_equal(&grafted.files[i].stamp, &whole.files[i].stamp));
    }
    PD_AUTO(char) *gits = pd_strings_join(&grafted.git_paths, " ");
    assert_string_equal(gits, ".git t/u/.git x/.git");
}

static void a_folder_that_is_not_as_it_was_is_not_grafted(void **state)
{
    (void)state;
    const char *changes[] = {"touch w/a/new", "mkdir w/new", "cd w; mv a c; mv b a; mv c b"};
    for (size_t i = 0; i < PD_COUNT(changes); i++) {
        PD_AUTO(pd_listing) earlier = {0};
        PD_AUTO(pd_listing) part = {0};
        PD_AUTO(pd_listing) grafted = {0};
        test_sh("rm -rf w; mkdir -p w/a w/b; touch w/a/f w/b/f");
        list(NULL, &earlier);
        test_sh(changes[i]);
        list(&(pd_strings){0}, &part);
        assert_false(pd_listing_graft(&part, &(pd_strings){0}, &earlier, &grafted));
        assert_int_equal(grafted.count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(the_upper_layer_names_the_written_folders),
        test_in_folder(a_graft_is_what_a_whole_scan_gives),
        test_in_folder(a_folder_that_is_not_as_it_was_is_not_grafted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
