/* A walk in parallel must show what a walk in order does. */
#include "tests/support/testing.h"

#include <unistd.h>

#include "base/path.h"
#include "sandbox/copy/walk.h"

/* It takes no lock, and fails on a path whose folder it has not seen. */
static pd_status note(void *context, const pd_node *node, pd_verdict *verdict, pd_error *err)
{
    pd_strings *seen = context;
    PD_AUTO(char) *parent = pd_path_parent(node->path);
    if (strcmp(node->name, "poison") == 0 || (parent[0] != '\0' && !pd_strings_has(seen, parent))) {
        return pd_error_set(err, PD_ERR_INVALID, "met %s", node->path);
    }
    pd_strings_adopt(seen, pd_format("%s%s", node->path, node->too_deep ? " is too deep" : ""));
    *verdict = strcmp(node->name, "skipped") == 0 ? PD_SKIP : PD_TAKE_IT;
    return PD_OK;
}

static pd_status walk(bool in_parallel, pd_strings *seen, pd_error *err)
{
    PD_AUTO(pd_fd) root = -1;
    PD_TRY(pd_folder_open(AT_FDCWD, "tree", &root, err));
    pd_walk_options options = {{note, seen}, .unlock = true, .in_parallel = in_parallel};
    pd_status status = pd_walk(root, &options, err);
    pd_strings_sort(seen);
    return status;
}

static void assert_walks_agree(size_t count)
{
    pd_error err;
    PD_AUTO(pd_strings) in_order = {0};
    PD_AUTO(pd_strings) in_parallel = {0};
    assert_ok(walk(false, &in_order, &err));
    assert_ok(walk(true, &in_parallel, &err));
    assert_int_equal(in_order.count, count);
    assert_int_equal(in_parallel.count, count);
    for (size_t i = 0; i < count; i++) {
        assert_string_equal(in_parallel.items[i], in_order.items[i]);
    }
}

/* 20 folders, each with 5 folders of 2 files. */
static void make_wide_tree(void)
{
    test_sh("for a in $(seq 20); do for b in 1 2 3 4 5; do "
            "mkdir -p tree/$a/$b; : >tree/$a/$b/x; : >tree/$a/$b/y; done; done");
}

static void each_node_is_shown_once_and_after_its_folder(void **state)
{
    (void)state;
    make_wide_tree();
    test_sh("mkdir -p tree/3/skipped/poison; ln -s .. tree/link");
    assert_walks_agree(322);
}

static void the_ceilings_of_depth_and_length_count_from_the_root(void **state)
{
    (void)state;
    test_sh("mkdir -p tree/$(printf 'd/%.0s' $(seq 300)); name=$(printf '%0249d' 0); cd tree; "
            "mkdir -p $(printf \"$name/%.0s\" $(seq 20))");
    assert_walks_agree(PD_TREE_MAX_DEPTH + 1 + PD_TREE_MAX_PATH / 250 + 1);
}

static size_t count_descriptors(void)
{
    pd_error err;
    PD_AUTO(pd_fd) folder = -1;
    PD_AUTO(pd_strings) names = {0};
    assert_ok(pd_folder_open(AT_FDCWD, "/proc/self/fd", &folder, &err));
    assert_ok(pd_folder_names(folder, SIZE_MAX, &names, &err));
    return names.count;
}

static void a_failure_on_any_thread_is_reported_and_leaves_nothing_open(void **state)
{
    (void)state;
    pd_error err;
    make_wide_tree();
    test_sh(": >tree/7/2/poison");
    size_t before = count_descriptors();
    PD_AUTO(pd_strings) seen = {0};
    assert_fails(walk(true, &seen, &err), PD_ERR_INVALID, "met 7/2/poison");
    assert_int_equal(count_descriptors(), before);
}

static void locked_folders_are_read_and_locked_again(void **state)
{
    (void)state;
    make_wide_tree();
    uid_t self = geteuid();
    /* No mode stops root. */
    test_sh(self == 0 ? "chown -R 65534 ." : "true");
    test_sh("chmod 0 tree/*/1 tree/1*");
    assert_int_equal(seteuid(self == 0 ? 65534 : self), 0);
    assert_walks_agree(320);
    assert_int_equal(seteuid(self), 0);
    assert_sh_prints("stat -c %a tree/1* tree/2/1 | sort -u", "0\n");
}

static pd_status cancel_and_read(void *cancel, const pd_entry *entry, pd_source content,
                                 pd_error *err)
{
    pd_cancel_fire(cancel);
    return pd_stream_copy_exactly(content, (pd_sink){0}, entry->size, err);
}

static void a_cancel_is_heard_within_a_file(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_cancel) *cancel = NULL;
    PD_AUTO(pd_fd) root = -1;
    test_sh("mkdir tree; echo text >tree/only");
    assert_ok(pd_cancel_new(&cancel, &err));
    assert_ok(pd_folder_open(AT_FDCWD, "tree", &root, &err));
    assert_fails(pd_walk_feed(root, &(pd_walk_options){.wait = {cancel}},
                              (pd_entry_sink){cancel_and_read, cancel}, &err),
                 PD_ERR_CANCELLED, "cancelled");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(each_node_is_shown_once_and_after_its_folder),
        test_in_folder(the_ceilings_of_depth_and_length_count_from_the_root),
        test_in_folder(a_failure_on_any_thread_is_reported_and_leaves_nothing_open),
        test_in_folder(locked_folders_are_read_and_locked_again),
        test_in_folder(a_cancel_is_heard_within_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
