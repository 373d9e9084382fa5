/* Tar streams that a hostile or dying sandbox might send, unpacked on the host. */
#include "tests/support/testing.h"

#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "sandbox/copy/folder.h"
#include "sandbox/copy/tar.h"
#include "sandbox/copy/walk.h"

static pd_status unpack(pd_span bytes, pd_error *err)
{
    pd_source in = pd_span_source(&bytes);
    return pd_folder_write(AT_FDCWD, "top/dst", &(pd_folder_options){0}, pd_tar_source(&in), err);
}

static pd_status unpack_file(const char *path, pd_error *err)
{
    PD_AUTO(pd_buffer) bytes = {0};
    PD_TRY(pd_file_read(AT_FDCWD, path, &bytes, err));
    return unpack((pd_span){bytes.data, bytes.length}, err);
}

static pd_status pack(const char *folder, pd_buffer *into, pd_error *err)
{
    PD_AUTO(pd_fd) root = -1;
    PD_TRY(pd_folder_open(AT_FDCWD, folder, &root, err));
    return pd_tar_write(pd_folder_source(&(pd_folder_tree){.root = root}), pd_buffer_sink(into),
                        err);
}

static void a_stream_cut_anywhere_is_an_error(void **state)
{
    (void)state;
    pd_error err;
    test_sh("mkdir -p src/d; echo 123456789 >src/a; head -c 1024 /dev/zero >src/d/zeros");
    PD_AUTO(pd_buffer) tar = {0};
    assert_ok(pack("src", &tar, &err));
    for (size_t length = 0; length < tar.length; length += length % 512 == 0 ? 5 : 507) {
        assert_int_equal(unpack((pd_span){tar.data, length}, &err), PD_ERR_IO);
    }
    assert_ok(unpack((pd_span){tar.data, tar.length}, &err));
    test_sh("diff -r src top/dst");
}

static void a_short_file_is_an_error_and_is_not_kept(void **state)
{
    (void)state;
    pd_error err;
    pd_span five = test_span("12345");
    pd_lone_file file = {{.path = "f", .mode = S_IFREG | 0644, .size = 10}, pd_span_source(&five)};
    assert_fails(
        pd_folder_write(AT_FDCWD, "dst", &(pd_folder_options){0}, pd_lone_file_source(&file), &err),
        PD_ERR_IO, "f: it ended after 5 of 10 bytes");
    assert_sh_prints("ls -A dst", "");

    five = test_span("12345");
    PD_AUTO(pd_buffer) tar = {0};
    assert_fails(pd_tar_write(pd_lone_file_source(&file), pd_buffer_sink(&tar), &err), PD_ERR_IO,
                 "5 of 10");
    assert_int_equal(unpack((pd_span){tar.data, tar.length}, &err), PD_ERR_IO);
}

static pd_status unpack_in_parallel(pd_span bytes, const char *to, pd_error *err)
{
    pd_source in = pd_span_source(&bytes);
    return pd_folder_write(AT_FDCWD, to, &(pd_folder_options){.in_parallel = true},
                           pd_tar_source(&in), err);
}

static void threads_write_the_same_tree_and_keep_no_part_of_a_file(void **state)
{
    (void)state;
    pd_error err;
    test_sh(
        "mkdir -p src/d/e; cd src; for n in $(seq 0 60); do seq $n >d/$n; seq $n >d/e/$n; done\n"
        "seq 9000 >d/30; seq 90000 >large; ln d/7 hard; ln -s d link; chmod 400 d/3\n"
        "chmod 757 d/4; touch -d @1000000000 d/5; chmod 555 d/e");
    PD_AUTO(pd_buffer) tar = {0};
    assert_ok(pack("src", &tar, &err));
    pd_span whole = {tar.data, tar.length};
    assert_ok(unpack_in_parallel(whole, "dst", &err));
    test_sh("diff -r src dst; list() { find $1 -mindepth 1 -printf '%P %M %n %T@\\n' | sort; }\n"
            "list src >wanted; list dst | diff wanted -");

    const char *within = memmem(tar.data, tar.length, "\n8000\n", 6);
    assert_fails(unpack_in_parallel((pd_span){tar.data, (size_t)(within - tar.data)}, "cut", &err),
                 PD_ERR_IO, "d/30");

    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max}), 0);
    pd_status status = unpack_in_parallel(whole, "full", &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_not_equal(status, PD_OK);
    assert_non_null(strstr(err.message, "File too large"));
    test_sh("test -e cut/d/29 -a ! -e cut/d/30 -a -e full/d/29 -a ! -e full/d/30");
}

static void a_displaced_folder_gives_its_mode_to_nothing(void **state)
{
    (void)state;
    pd_error err;
    test_sh("echo safe >victim; chmod 600 victim; mkdir -p in/d/e; cd in; chmod 777 d d/e\n"
            "tar -cf ../swap.tar d; rm -r d; ln -s ../victim d; tar -rf ../swap.tar d");
    PD_AUTO(pd_fd) tar = -1;
    assert_ok(pd_file_open(AT_FDCWD, "swap.tar", &tar, NULL, &err));
    pd_source in = pd_fd_source(&tar);
    assert_ok(pd_folder_write(AT_FDCWD, "dst", &(pd_folder_options){.displace = true},
                              pd_tar_source(&in), &err));
    assert_sh_prints("stat -c %a victim; readlink dst/d", "600\n../victim\n");
}

static void no_entry_gets_out(void **state)
{
    (void)state;
    pd_error err;
    test_sh("mkdir -p top in; echo safe >top/victim; cd in; echo evil >f; ln f hard; ln -s .. up\n"
            "tar -P -cf ../climbs.tar --transform 's,f,../victim,' f\n"
            "tar -P -cf ../sneaks.tar --transform 's,f,a/../../victim,' f\n"
            "tar -P -cf ../absolute.tar --transform \"s,f,${PWD%/in}/top/victim,\" f\n"
            "tar -cf ../through.tar --transform 's,^f,up/victim,' up f\n"
            "tar -P -cf ../hard.tar --transform 's,^f,../victim,RS' f hard\n"
            "tar -cf ../hard-through.tar --transform 's,^f,up/victim,RS' up f hard");
    const char *const tars[] = {"climbs.tar",  "sneaks.tar", "absolute.tar",
                                "through.tar", "hard.tar",   "hard-through.tar"};
    for (size_t i = 0; i < PD_COUNT(tars); i++) {
        assert_fails(unpack_file(tars[i], &err), PD_ERR_INVALID,
                     i == 3 || i == 5 ? "up" : "victim");
        assert_sh_prints("stat -c %h top/victim; cat top/victim; rm -rf top/dst; ls top",
                         "1\nsafe\nvictim\n");
    }
}

static void sparse_files_are_refused_and_devices_passed_over(void **state)
{
    (void)state;
    pd_error err;
    test_sh("truncate -s 1G hole; tar -S -cf sparse.tar hole\n"
            "mkfifo pipe; touch plain; tar -cf special.tar pipe plain -C /dev null");
    assert_fails(unpack_file("sparse.tar", &err), PD_ERR_INVALID, "sparse");
    assert_ok(unpack_file("special.tar", &err));
    assert_sh_prints("ls top/dst", "plain\n");
}

static void names_keep_their_bytes_in_a_utf8_locale(void **state)
{
    (void)state;
    pd_error err;
    test_sh("mkdir src; cd src; echo 1 >$(printf 'e\\314\\201'); echo 2 >$(printf '\\303\\251'); "
            "echo 3 >$(printf '\\351')");
    assert_non_null(setlocale(LC_ALL, "C.UTF-8"));
    PD_AUTO(pd_buffer) tar = {0};
    assert_ok(pack("src", &tar, &err));
    assert_ok(unpack((pd_span){tar.data, tar.length}, &err));
    assert_int_equal(MB_CUR_MAX > 1, true);
    assert_non_null(setlocale(LC_ALL, "C"));
    test_sh("diff -r src top/dst");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_stream_cut_anywhere_is_an_error),
        test_in_folder(a_short_file_is_an_error_and_is_not_kept),
        test_in_folder(threads_write_the_same_tree_and_keep_no_part_of_a_file),
        test_in_folder(a_displaced_folder_gives_its_mode_to_nothing),
        test_in_folder(no_entry_gets_out),
        test_in_folder(sparse_files_are_refused_and_devices_passed_over),
        test_in_folder(names_keep_their_bytes_in_a_utf8_locale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
