#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/process.h"
#include "tests/support/git_testing.h"

static pd_objects *open_store(const char *folder, const char *other)
{
    pd_error err;
    pd_objects *objects = NULL;
    assert_ok(pd_objects_open(folder, (const char *[]){other, NULL}, &objects, &err));
    return objects;
}

static pd_status write_text(pd_objects *objects, pd_span text, pd_oid *id, pd_error *err)
{
    return pd_objects_write_blob(objects, pd_span_source(&text), text.length, id, err);
}

static void ids_are_parsed_strictly(void **state)
{
    (void)state;
    pd_oid id;
    assert_true(pd_oid_parse("E69DE29BB2D1D6434B8B29AE775AD8C2E48C5391", &id));
    assert_string_equal(pd_oid_format(id).hex, "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
    assert_false(pd_oid_parse("e69de29", &id));
    assert_false(pd_oid_parse("e69de29bb2d1d6434b8b29ae775ad8c2e48c53910", &id));
    assert_false(pd_oid_parse("g69de29bb2d1d6434b8b29ae775ad8c2e48c5391", &id));
}

static void trees_are_those_of_git(void **state)
{
    (void)state;
    test_sh("git init -q w; cd w; mkdir -p a/b a.b a0; echo 1 >a/b/c; echo 2 >a.b/c; : >a-; "
            "echo 3 >a0/x; chmod +x a0/x; ln -s nowhere a/link; seq 900000 >text; "
            "head -c 5000000 /dev/urandom >noise; git add .; git init -q --bare ../ours");
    PD_AUTO(pd_objects) *objects = open_store("ours/objects", NULL);
    PD_AUTO(test_tree) tree = {0};
    test_tree_store(objects, "w", &tree);
    assert_sh_prints("git -C w write-tree | tr -d '\\n'", pd_oid_format(tree.id).hex);
    test_sh("git -C ours fsck --strict; git -C ours archive $(git -C w write-tree) >/dev/null");

    pd_error err;
    pd_oid empty;
    assert_ok(pd_objects_write_tree(objects, NULL, 0, &empty, &err));
    assert_sh_prints("git -C w mktree | tr -d '\\n'", pd_oid_format(empty).hex);
}

static void what_others_hold_is_read_and_not_written(void **state)
{
    (void)state;
    test_sh("mkdir -p w/d; echo hello >w/d/f; seq 900000 >w/large");
    PD_AUTO(pd_objects) *first = open_store("first", NULL);
    PD_AUTO(pd_objects) *second = open_store("second", "first");
    PD_AUTO(test_tree) tree = {0};
    PD_AUTO(test_tree) again = {0};
    test_tree_store(first, "w", &tree);
    test_tree_store(second, "w", &again);
    assert_sh_prints("ls -A second", "");

    pd_error err;
    PD_AUTO(pd_blob) *blob = NULL;
    assert_fails(pd_objects_read_blob(second, (pd_oid){{1}}, &blob, &err), PD_ERR_NOT_FOUND,
                 "0100");
    assert_fails(pd_objects_read_blob(second, tree.id, &blob, &err), PD_ERR_INVALID, "not a blob");
    assert_ok(pd_objects_read_blob(second, tree.items[0].id, &blob, &err));
    assert_int_equal(pd_blob_content(blob).length, 6);
    assert_memory_equal(pd_blob_content(blob).data, "hello\n", 6);
}

static void write_numbers(pd_objects *objects, int first, int end)
{
    for (int i = first; i < end; i++) {
        pd_error err;
        pd_oid id;
        PD_AUTO(char) *text = pd_format("%d", i);
        assert_ok(write_text(objects, test_span(text), &id, &err));
    }
}

static void what_the_pack_of_another_holds_is_not_written(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_objects) *first = open_store("first", NULL);
    pd_objects_begin_pack(first);
    write_numbers(first, 0, 3000);
    assert_ok(pd_objects_end_pack(first, &err));
    PD_AUTO(pd_objects) *second = open_store("second", "first");
    write_numbers(second, 0, 3020);
    assert_sh_prints("find second -type f | wc -l", "20\n");

    test_sh("chmod u+w first/pack/*; truncate -s -1 first/pack/*.pack");
    PD_AUTO(pd_objects) *third = open_store("third", "first");
    write_numbers(third, 0, 5);
    assert_sh_prints("find third -type f | wc -l", "5\n");
}

static void a_failed_write_leaves_nothing(void **state)
{
    (void)state;
    pd_error err;
    pd_oid id;
    PD_AUTO(pd_objects) *objects = open_store("store", NULL);
    PD_AUTO(char) *text = test_sh_output("seq 900000");
    for (size_t length = 5; length < strlen(text); length *= 1000) {
        pd_span part = {text, length};
        assert_fails(pd_objects_write_blob(objects, pd_span_source(&part), 2 * length, &id, &err),
                     PD_ERR_IO, "ended after");
    }

    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max}), 0);
    pd_status small = write_text(objects, (pd_span){text, 9000}, &id, &err);
    pd_status large = write_text(objects, test_span(text), &id, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(small, PD_ERR_IO);
    assert_fails(large, PD_ERR_IO, "/store: write");
    assert_sh_prints("ls -A store", "");
}

enum {
    NO_NAMESPACE = 77
};

static bool map_own_id(const char *path, unsigned id)
{
    PD_AUTO(pd_fd) fd = open(path, O_WRONLY | O_CLOEXEC);
    return dprintf(fd, "0 %u 1", id) > 0;
}

/* In a child: gives the status of a write to a disk of 64 KiB, unless it leaves a file behind. */
static int fill_small_disk(pd_span text)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) {
        return NO_NAMESPACE;
    }
    PD_AUTO(pd_fd) groups = open("/proc/self/setgroups", O_WRONLY | O_CLOEXEC);
    if (dprintf(groups, "deny") < 0 || !map_own_id("/proc/self/uid_map", user) ||
        !map_own_id("/proc/self/gid_map", group) ||
        mount("tmpfs", ".", "tmpfs", 0, "size=64k") != 0) {
        return NO_NAMESPACE;
    }
    pd_error err;
    pd_oid id;
    PD_AUTO(char) *here = get_current_dir_name();
    PD_AUTO(char) *folder = pd_format("%s/store", here);
    PD_AUTO(pd_objects) *objects = NULL;
    PD_TRY(pd_objects_open(folder, NULL, &objects, &err));
    pd_status status = write_text(objects, text, &id, &err);
    return rmdir(folder) == 0 ? (int)status : 0;
}

static void a_full_disk_is_named(void **state)
{
    (void)state;
    char *text = test_sh_output("seq 100000");
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        _exit(fill_small_disk(test_span(text)));
    }
    free(text);
    int result = pd_reap(child, (pd_wait){0});
    if (result == NO_NAMESPACE && getenv("CI") == NULL) {
        skip();
    }
    assert_int_equal(result, PD_ERR_NO_SPACE);
}

static void an_object_emptied_by_a_power_cut_is_written_again(void **state)
{
    (void)state;
    pd_error err;
    pd_oid id;
    PD_AUTO(pd_objects) *objects = open_store("store", NULL);
    assert_ok(write_text(objects, test_span("x"), &id, &err));
    test_sh("chmod +w store/*/*; truncate -s 0 store/*/*");
    assert_ok(write_text(objects, test_span("x"), &id, &err));
    PD_AUTO(pd_blob) *blob = NULL;
    assert_ok(pd_objects_read_blob(objects, id, &blob, &err));
    assert_int_equal(pd_blob_content(blob).length, 1);
}

static void a_damaged_object_is_an_error_and_can_be_dropped(void **state)
{
    (void)state;
    const char *const harms[] = {
        "truncate -s 0 $f",
        "truncate -s 3 $f",
        "truncate -s 40 $f",
        "truncate -s -1 $f",
        "cp $other $f",
        "seq 99 >$f",
        "printf 'blob 99999999999999\\0' | python3 -c 'import sys, zlib; "
        "sys.stdout.buffer.write(zlib.compress(sys.stdin.buffer.read()))' >$f",
    };
    PD_AUTO(char) *text = test_sh_output("seq 999");
    for (size_t i = 0; i < PD_COUNT(harms); i++) {
        pd_error err;
        pd_oid id;
        pd_oid other;
        pd_blob *none = NULL;
        PD_AUTO(pd_objects) *objects = open_store("store", NULL);
        assert_ok(write_text(objects, test_span(text), &id, &err));
        assert_ok(write_text(objects, test_span("other"), &other, &err));
        pd_oid_text a = pd_oid_format(id);
        pd_oid_text b = pd_oid_format(other);
        PD_AUTO(char) *script = pd_format("f=store/%.2s/%s other=store/%.2s/%s; chmod u+w $f; %s",
                                          a.hex, a.hex + 2, b.hex, b.hex + 2, harms[i]);
        test_sh(script);
        assert_fails(pd_objects_read_blob(objects, id, &none, &err), PD_ERR_IO, a.hex);
        assert_ok(pd_objects_drop_damaged("store", (pd_wait){0}, &err));
        assert_sh_prints("find store -type f | tr -d / | cut -c6- | tr -d '\\n'", b.hex);
    }
}

static void impossible_trees_are_refused(void **state)
{
    (void)state;
    static const struct {
        pd_tree_item items[3];
        const char *words;
    } cases[] = {
        {{{"a", 0100644}, {"c", 0100644}, {"b", 0100644}}, "out of order"},
        {{{"a", 0100644}, {"a", 0100644}, {"b", 0100644}}, "repeated"},
        {{{"a", 0100644}, {"a.c", 0100644}, {"a/b", 0100644}}, "name of its folder"},
        {{{"a", 0100644}, {"b//c", 0100644}, {"c", 0100644}}, "empty name"},
        {{{"a", 0100644}, {"b", 0100600}, {"c", 0100644}}, "mode"},
    };
    PD_AUTO(pd_objects) *objects = open_store("store", NULL);
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        pd_oid id;
        assert_fails(pd_objects_write_tree(objects, cases[i].items, 3, &id, &err), PD_ERR_INVALID,
                     cases[i].words);
    }
}

static void *write_and_read(void *failure)
{
    PD_AUTO(pd_objects) *objects = NULL;
    pd_status status = pd_objects_open("store", NULL, &objects, failure);
    for (int i = 0; i < 200 && status == PD_OK; i++) {
        PD_AUTO(char) *text = pd_format("%d", i);
        PD_AUTO(pd_blob) *blob = NULL;
        pd_oid id;
        status = write_text(objects, test_span(text), &id, failure);
        status = status == PD_OK ? pd_objects_read_blob(objects, id, &blob, failure) : status;
    }
    return NULL;
}

static void threads_share_a_folder(void **state)
{
    (void)state;
    pthread_t threads[6];
    pd_error failures[PD_COUNT(threads)] = {0};
    for (size_t i = 0; i < PD_COUNT(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, write_and_read, &failures[i]), 0);
    }
    for (size_t i = 0; i < PD_COUNT(threads); i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_string_equal(failures[i].message, "");
    }
    assert_sh_prints("find store -type f | wc -l", "200\n");
}

/* `git apply` and the index judge a path by one function, and the index takes many at once. */
static void refused_paths_are_those_of_git(void **state)
{
    (void)state;
    static const char *const pieces[] = {
        ".git",     ".GiT", "git~1", "GIT~2", ".gitmodules", "gitmod~1",  "GITMOD~5",
        "gi7eba~9", "/",    "/",     "\\",    "gi7~1234",    "~1000000",  "gi~01234",
        ".",        " ",    ":",     "x",     "..",          ".gitignore"};
    uint64_t seed = 1;
    PD_AUTO(pd_buffer) input = {0};
    PD_AUTO(pd_buffer) accepted = {0};
    pd_error err;
    for (int i = 0; i < 4000; i++) {
        PD_AUTO(pd_buffer) path = {0};
        assert_ok(pd_buffer_printf(&path, &err, "%04d/", i));
        for (size_t left = 1 + test_git_random(&seed, 4); left > 0; left--) {
            assert_ok(pd_buffer_printf(&path, &err, "%s", TEST_PICK(&seed, pieces)));
        }
        bool is_link = i % 2 == 0;
        assert_ok(pd_buffer_printf(&input, &err, "%s %040d\t%s\n", is_link ? "120000" : "100644", 1,
                                   path.data));
        if (!pd_git_refuses_path(path.data, is_link)) {
            assert_ok(pd_buffer_printf(&accepted, &err, "%s\n", path.data));
        }
    }
    test_git_write("input", (pd_span){input.data, input.length});
    test_git_write("ours", (pd_span){accepted.data, accepted.length});
    test_sh("git init -q; git update-index --index-info <input 2>/dev/null; "
            "git ls-files -z | tr '\\0' '\\n' | diff - ours");
}

int main(void)
{
    PD_AUTO(pd_scratch) *home = test_git_hostile_home();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_are_parsed_strictly),
        test_in_folder(trees_are_those_of_git),
        test_in_folder(what_others_hold_is_read_and_not_written),
        test_in_folder(what_the_pack_of_another_holds_is_not_written),
        test_in_folder(a_failed_write_leaves_nothing),
        test_in_folder(a_full_disk_is_named),
        test_in_folder(an_object_emptied_by_a_power_cut_is_written_again),
        test_in_folder(a_damaged_object_is_an_error_and_can_be_dropped),
        test_in_folder(impossible_trees_are_refused),
        test_in_folder(threads_share_a_folder),
        test_in_folder(refused_paths_are_those_of_git),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
