#include "tests/support/testing.h"

#include "runner/grade/junit.h"
#include "runner/grade/kit.h"
#include "runner/grade/reward.h"

/* A byte at a time, as a slow sandbox may send it. */
static pd_status read_report(const char *xml, pd_case_tally *tally, pd_error *err)
{
    PD_AUTO(pd_junit) *junit = pd_junit_new(tally);
    for (; *xml != '\0'; xml++) {
        PD_TRY(pd_sink_write(pd_junit_sink(junit), xml, 1, err));
    }
    bool is_report = false;
    PD_TRY(pd_junit_finish(junit, &is_report, err));
    assert_true(is_report);
    return PD_OK;
}

#define SUITE(cases) "<testsuite>" cases "</testsuite>"
#define PASSING "<testcase name='fine'/>"

static void reports_pass_when_some_case_passed_and_none_failed(void **state)
{
    (void)state;
    static const struct {
        const char *xml;
        size_t passed, skipped, failed;
    } cases[] = {
        {"<testsuites/>", 0, 0, 0},
        {"\xef\xbb\xbf<?xml version='1.0'?>\r\n" SUITE(PASSING), 1, 0, 0},
        {"<!DOCTYPE testsuite SYSTEM 'junit.dtd'>" SUITE(PASSING), 1, 0, 0},
        {"<testsuites>" SUITE(PASSING SUITE(PASSING)) SUITE(PASSING) "</testsuites>", 3, 0, 0},
        {SUITE("<testcase><skipped/></testcase>"), 0, 1, 0},
        {SUITE(PASSING "<testcase status='notrun'/><testcase result='skipped'/>"), 1, 2, 0},
        {SUITE(PASSING "<testcase><error/></testcase><testcase status='fail'/>"), 1, 0, 2},
        {SUITE("<testcase><failure/><rerunFailure/><skipped/></testcase>"), 0, 0, 1},
        {"<testsuite failures='1'><testcase><flakyFailure/></testcase></testsuite>", 1, 0, 0},
        {SUITE("<testcase><system-out>\x1b[1m<![CDATA[<failure/>]]></system-out></testcase>"), 1, 0,
         0},
        {SUITE("<properties>" PASSING "</properties>"), 0, 0, 0},
        {SUITE(PASSING "<error/>"), 1, 0, 1},
        {"<testsuites errors='1'>" SUITE(PASSING) "<testsuite errors='1'/></testsuites>", 1, 0, 1},
    };
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(pd_case_tally) tally = pd_case_tally_start(&(pd_strings){0});
        assert_ok(read_report(cases[i].xml, &tally, &err));
        assert_int_equal(tally.counts[PD_CASE_PASSED], cases[i].passed);
        assert_int_equal(tally.counts[PD_CASE_SKIPPED], cases[i].skipped);
        assert_int_equal(tally.counts[PD_CASE_FAILED], cases[i].failed);
        assert_int_equal(pd_case_tally_passes(&tally), cases[i].passed > 0 && cases[i].failed == 0);
    }
}

static void required_ids_are_matched_as_each_tool_prints_them(void **state)
{
    (void)state;
    static const char xml[] =
        "<testsuites><testsuite name='shop.CartTest'>"
        "<testcase classname='shop.CartTest' name='adds()'/>"
        "<testcase classname='shop.CartTest' name='sums(int)[1]'/>"
        "<testcase classname='shop.CartTest' name='sums(int)[2]'><failure/></testcase>"
        "</testsuite><testsuite name='example.test/cart'>"
        "<testcase classname='cart' name='TestAdd/two_items'/>"
        "</testsuite><testsuite name='Cart'>"
        "<testcase classname='Cart adds (twice)' name='Cart adds (twice)' file='cart.test.js'/>"
        "<testcase classname=' alone' name=' alone'/>"
        "</testsuite><testsuite name='pytest'>"
        "<testcase classname='app.tests.Cart' name='test_add'/>"
        "<testcase classname='app.tests.Shop' name='test_add'><skipped/></testcase>"
        "<testcase classname='a' name='twice'><failure/></testcase>"
        "<testcase classname='a' name='twice'/>"
        "</testsuite></testsuites>";
    static const struct {
        const char *id;
        pd_case_outcome outcome;
    } cases[] = {
        {"shop.CartTest#adds", PD_CASE_PASSED},
        {"shop.CartTest.adds()", PD_CASE_PASSED},
        {"shop.CartTest::sums(int)[1]", PD_CASE_PASSED},
        {"shop.CartTest.sums", PD_CASE_FAILED},
        {"TestAdd/two_items", PD_CASE_PASSED},
        {"example.test/cart.TestAdd/two_items", PD_CASE_PASSED},
        {"TestAdd", PD_CASE_MISSING},
        {"Cart adds (twice)", PD_CASE_PASSED},
        {"cart.test.js::Cart adds (twice)", PD_CASE_PASSED},
        {"Cart adds", PD_CASE_MISSING},
        {"alone", PD_CASE_PASSED},
        {"test_add (app.tests.Cart)", PD_CASE_PASSED},
        {"test_add (app.tests.Cart.test_add)", PD_CASE_PASSED},
        {"./app/tests.py::Cart::test_add", PD_CASE_PASSED},
        {"tests.py::Cart::test_add", PD_CASE_MISSING},
        {"test_add", PD_CASE_SKIPPED},
        {"a.twice", PD_CASE_FAILED},
        {"a.twice", PD_CASE_FAILED},
    };
    pd_error err;
    PD_AUTO(pd_strings) ids = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_strings_add(&ids, cases[i].id);
    }
    PD_AUTO(pd_case_tally) tally = pd_case_tally_start(&ids);
    assert_ok(read_report(xml, &tally, &err));
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        if (tally.outcomes[i] != cases[i].outcome) {
            fail_msg("%s has the outcome %d", cases[i].id, tally.outcomes[i]);
        }
    }
}

static void reports_with_entities_or_no_end_are_refused(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_case_tally) tally = pd_case_tally_start(&(pd_strings){0});
    assert_fails(read_report("<!DOCTYPE a [<!ENTITY b 'c'>]>" SUITE("&b;"), &tally, &err),
                 PD_ERR_INVALID, "such as entities");
    assert_fails(read_report("<testsuite>\n" PASSING, &tally, &err), PD_ERR_INVALID, "line 2");

    PD_AUTO(pd_buffer) deep = {0};
    for (int i = 0; i < 100; i++) {
        assert_ok(pd_buffer_printf(&deep, &err, "<testsuite name='s'>"));
    }
    assert_fails(read_report(deep.data, &tally, &err), PD_ERR_INVALID, "too deep");

    PD_AUTO(pd_junit) *junit = pd_junit_new(&tally);
    PD_AUTO(char) *flood = pd_alloc(PD_JUNIT_MAX_BYTES + 1);
    assert_fails(pd_sink_write(pd_junit_sink(junit), flood, PD_JUNIT_MAX_BYTES + 1, &err),
                 PD_ERR_LIMIT, "128MiB");
}

static void rewards_are_numbers_or_maps_of_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double score;
        size_t names;
    } good[] = {
        {"1", 1},
        {"\xef\xbb\xbf .5\r\n", 0.5},
        {"-2.5e1", -25},
        {"+3.", 3},
        {"{\"z\": 0.25, \"a\": 1}", 0.25, 2},
        {"{\"z\": 0.25, \"reward\": 100000000000000000000}", 1e20, 2},
    };
    static const char *const bad[] = {
        " \n",
        "nan",
        "inf",
        "-Infinity",
        "1e999",
        "1e101",
        "0x1",
        "0,5",
        "1\n0",
        "--1",
        "true",
        "[1]",
        "{}",
        "{\"a\": \"1\"}",
        "{\"a\": NaN}",
        "{\"a\": 1e999}",
        "{\"a\": -1e101}",
        "{\"a\": 1, \"a\": 0}",
        "{\"a\": 1, \"b\": null}",
        "{\"a\": 1} 1",
    };
    pd_error err;
    double score = 0;
    for (size_t i = 0; i < PD_COUNT(good); i++) {
        PD_AUTO(json_t) *scores = NULL;
        assert_ok(pd_reward_parse(test_span(good[i].text), &score, &scores, &err));
        assert_true(score == good[i].score);
        assert_int_equal(json_object_size(scores), good[i].names);
    }
    json_t *none = NULL;
    for (size_t i = 0; i < PD_COUNT(bad); i++) {
        assert_fails(pd_reward_parse(test_span(bad[i]), &score, &none, &err), PD_ERR_INVALID, "");
    }
    assert_fails(pd_reward_parse((pd_span){"1\0x", 3}, &score, &none, &err), PD_ERR_INVALID, "");
}

/* Whatever is cut from a patch or changed in it, it is applied or refused, within its memory. */
static void damaged_patches_are_refused_or_applied(void **state)
{
    (void)state;
    PD_AUTO(char) *text = test_sh_output(
        "git init -q .; seq 300 | tr '\\n' '\\0' > b; seq 9 > t; printf x > 'q\"'; git add .\n"
        "echo >> b; seq 2 8 > t; chmod +x t; rm q*; git diff --binary; git checkout -q .");
    pd_error err;
    size_t applied = 0;
    size_t length = strlen(text);
    for (size_t i = 0; i < 6 * length; i++) {
        PD_AUTO(char) *copy = pd_strdup(text);
        copy[i / 6] = "\n\\9 \"\0"[i % 6];
        PD_AUTO(pd_patchfile) *patch = NULL;
        PD_AUTO(pd_held_files) files = {0};
        pd_span damaged = {copy, i % 6 == 5 ? i / 6 : length};
        pd_status status = pd_patchfile_parse("p", damaged, &patch, &err);
        if (status == PD_OK) {
            pd_patchfile_needs(patch, &files);
            for (size_t j = 0; j < files.paths.count; j++) {
                pd_held_file *file = &files.items[j];
                bool exists =
                    pd_file_read(AT_FDCWD, files.paths.items[j], &file->content, &err) == PD_OK;
                file->mode = exists ? S_IFREG | 0644 : 0;
            }
            status = pd_patchfile_apply(patch, &files, &err);
        }
        assert_true(status == PD_OK || status == PD_ERR_INVALID);
        applied += status == PD_OK;
    }
    assert_in_range(applied, 1, 5 * length);
}

/* To a file "f" of `bytes` newlines. */
static pd_status apply_to_newlines(const char *text, size_t bytes, pd_wait wait, pd_error *err)
{
    PD_AUTO(pd_patchfile) *patch = NULL;
    PD_AUTO(pd_held_files) files = {.wait = wait};
    PD_TRY(pd_patchfile_parse("p", test_span(text), &patch, err));
    pd_patchfile_needs(patch, &files);
    PD_AUTO(char) *content = memset(pd_alloc(bytes), '\n', bytes);
    pd_held_file *file = pd_held_files_find(&files, "f");
    file->mode = S_IFREG | 0644;
    PD_TRY(pd_buffer_add(&file->content, content, bytes, err));
    return pd_patchfile_apply(patch, &files, err);
}

static void a_short_patch_cannot_fill_the_memory(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(char) *copies = test_sh_output("for i in $(seq 99); do printf 'diff --git a/f "
                                           "b/%s\\ncopy from f\\ncopy to %s\\n' $i $i; done");
    assert_ok(apply_to_newlines(copies, PD_KIB, (pd_wait){0}, &err));
    assert_fails(apply_to_newlines(copies, 30 * PD_MIB, (pd_wait){0}, &err), PD_ERR_LIMIT,
                 "512MiB in all");

    static const char one_line[] = "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-\n+x\n \n";
    assert_ok(apply_to_newlines(one_line, PD_KIB, (pd_wait){0}, &err));
    assert_fails(apply_to_newlines(one_line, 10 * PD_MIB, (pd_wait){0}, &err), PD_ERR_LIMIT,
                 "10000000 lines");

    PD_AUTO(char) *deep =
        test_sh_output("d=$(yes d/ | head -n 16000 | tr -d '\\n'); for i in 1 2 3; do\n"
                       "printf -- '--- /dev/null\\n+++ b/%s\\n@@ -0,0 +1 @@\\n+x\\n' $d$i; done");
    assert_fails(apply_to_newlines(deep, 1, (pd_wait){0}, &err), PD_ERR_LIMIT, "512MiB in all");
}

static void a_patch_cannot_hold_its_thread(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(char) *spaces = pd_format("diff --git a/f%*sb/f\n", 1000000, "");
    assert_fails(apply_to_newlines(spaces, 1, (pd_wait){0}, &err), PD_ERR_INVALID,
                 "longer than any path");

    /* At each of a million places, all of it matches but its last line. */
    PD_AUTO(char) *nearly =
        test_sh_output("printf -- '--- a/f\\n+++ b/f\\n@@ -9,10002 +9,10001 @@\\n-\\n'\n"
                       "yes ' ' | head -n 10000; echo ' x'");
    pd_wait brief = pd_wait_within((pd_wait){0}, 300);
    assert_fails(apply_to_newlines(nearly, PD_MIB, brief, &err), PD_ERR_TIMEOUT, "");
}

static char *hash_of_hidden_files(const char *script)
{
    test_sh(script);
    pd_error err;
    PD_AUTO(pd_host) *host = NULL;
    PD_AUTO(json_t) *contents = json_object();
    PD_AUTO(pd_locations) from = {0};
    assert_ok(pd_locations_add(&from, "hidden", "", &err));
    assert_ok(pd_host_open(PD_DEFAULT_TENANT, (pd_log){0}, NULL, &host, &err));
    pd_task task = {.file = (char *)"task.yaml", .test.files = {&(pd_task_copy){from}, 1}};
    assert_ok(pd_kit_hash(&task, host, true, contents, &err));
    assert_int_equal(json_object_size(contents), 1);
    return pd_strdup(pd_json_get_text(contents, "test.files"));
}

/* Runs store the hash, so it can never change. */
static void the_hash_of_hidden_files_follows_their_content_alone(void **state)
{
    static const char known[] = "4a42bea53b4a9893d0e0321c85344f0d38a89320e86563a270ea167925582059";
    static const char make[] = "rm -rf hidden; mkdir -p hidden/d; cd hidden; echo a > a; echo a > "
                               "d/b; chmod +x a d/b; ln -s a link";
    static const struct {
        const char *change;
        bool is_same;
    } cases[] = {
        {":", true},
        {"touch -d 2001-01-01 a d; chmod 700 a d; ln -f a d/b; mkdir .git", true},
        {"echo b > a", false},
        {"chmod -x a", false},
        {"mv d/b d/c", false},
        {"ln -sf d link", false},
    };
    assert_int_equal(setenv("XDG_CACHE_HOME", ((pd_scratch *)*state)->path, 1), 0);
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *script = pd_format("%s; %s", make, cases[i].change);
        PD_AUTO(char) *hash = hash_of_hidden_files(script);
        assert_int_equal(strcmp(hash, known) == 0, cases[i].is_same);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_pass_when_some_case_passed_and_none_failed),
        cmocka_unit_test(required_ids_are_matched_as_each_tool_prints_them),
        cmocka_unit_test(reports_with_entities_or_no_end_are_refused),
        cmocka_unit_test(rewards_are_numbers_or_maps_of_them),
        test_in_folder(damaged_patches_are_refused_or_applied),
        test_in_folder(a_short_patch_cannot_fill_the_memory),
        test_in_folder(a_patch_cannot_hold_its_thread),
        test_in_folder(the_hash_of_hidden_files_follows_their_content_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
