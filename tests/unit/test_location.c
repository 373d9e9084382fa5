#include "tests/support/testing.h"

#include "base/location.h"

static void each_kind_is_parsed(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        pd_location_kind kind;
        const char *pointer;
        const char *revision;
        int64_t index;
    } cases[] = {
        {"./repo/", PD_LOCATION_LOCAL, "/base/repo"},
        {".", PD_LOCATION_LOCAL, "/base"},
        {"link/../repo", PD_LOCATION_LOCAL, "/base/link/../repo"},
        {"./a:b", PD_LOCATION_LOCAL, "/base/a:b"},
        {"local:a:b", PD_LOCATION_LOCAL, "/base/a:b"},
        {"pkg@2/src", PD_LOCATION_LOCAL, "/base/pkg@2/src"},
        {"~backup", PD_LOCATION_LOCAL, "/base/~backup"},
        {"/abs", PD_LOCATION_LOCAL, "/abs"},
        {"sandbox:/src//x/", PD_LOCATION_SANDBOX, "/src/x"},
        {"metadata:a/../b", PD_LOCATION_METADATA, "a/../b"},
        {"snapshot:first", PD_LOCATION_SNAPSHOT, "", NULL, 0},
        {"snapshot:[last]", PD_LOCATION_SNAPSHOT, "", NULL, -1},
        {"snapshot:-2", PD_LOCATION_SNAPSHOT, "", NULL, -2},
        {"snapshot:steps[12]", PD_LOCATION_SNAPSHOT, "steps", NULL, 12},
        {"git:https://h.example/r.git#v1", PD_LOCATION_GIT, "https://h.example/r.git", "v1"},
        {"git:git@h.example:o/r.git", PD_LOCATION_GIT, "git@h.example:o/r.git"},
        {"git:git://h.example/r", PD_LOCATION_GIT, "git://h.example/r"},
        {"git:./up#fix/a", PD_LOCATION_GIT, "/base/up", "fix/a"},
        {"trial:out/1", PD_LOCATION_TRIAL, "/base/out/1"},
    };
    pd_error err;
    PD_AUTO(pd_locations) list = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_ok(pd_locations_add(&list, cases[i].text, "/base", &err));
        const pd_location *got = &list.items[i];
        assert_int_equal(got->kind, cases[i].kind);
        assert_string_equal(got->text, cases[i].text);
        assert_string_equal(got->pointer, cases[i].pointer);
        assert_string_equal(got->revision != NULL ? got->revision : "-",
                            cases[i].revision != NULL ? cases[i].revision : "-");
        assert_int_equal(got->index, cases[i].index);
    }
}

static void mistakes_come_with_the_fix(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "it is empty"},
        {"s3:bucket", "write \"local:s3:bucket\""},
        {"https://h.example/r", "write \"git:https://h.example/r\""},
        {"git://h.example/r", "write \"git:git://h.example/r\""},
        {"git@h.example:o/r", "write \"git:git@h.example:o/r\""},
        {"~/repo", "\"~\" is not expanded"},
        {"git:~/repo", "\"~\" is not expanded"},
        {"metadata:", "a key of the metadata right after the colon"},
        {"sandbox: /x", "right after the colon"},
        {"snapshot:steps", "KEY[INDEX]"},
        {"snapshot:[]", "KEY[INDEX]"},
        {"snapshot:9223372036854775808", "KEY[INDEX]"},
        {"git:#main", "the URL is missing"},
        {"git:./r#", "the revision after"},
    };
    pd_error err;
    PD_AUTO(pd_locations) list = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_fails(pd_locations_add(&list, cases[i][0], "", &err), PD_ERR_INVALID, cases[i][1]);
    }
    assert_int_equal(list.count, 0);
}

static void a_password_is_never_shown(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_locations) list = {0};
    assert_ok(pd_locations_add(&list, "git:https://me:s3@cret@h.example/r@x#v", "", &err));
    assert_ok(pd_locations_add(&list, "git:https://s3cret@h.example/r", "", &err));
    assert_ok(pd_locations_add(&list, "git:ssh://me:s3cret@h.example/r", "", &err));
    assert_string_equal(list.items[0].text, "git:https://h.example/r@x#v");
    assert_string_equal(list.items[0].pointer, "https://me:s3@cret@h.example/r@x");
    assert_string_equal(list.items[1].text, "git:https://h.example/r");
    assert_string_equal(list.items[2].text, "git:ssh://me@h.example/r");
    assert_ok(pd_locations_add(&list, "git:https://me:s3/cret@h.example/r", "", &err));
    assert_ok(pd_locations_add(&list, "git:https://h.example:8443/r@x", "", &err));
    assert_string_equal(list.items[3].text, "git:https://h.example/r");
    assert_string_equal(list.items[4].text, "git:https://h.example:8443/r@x");

    assert_fails(pd_locations_add(&list, "https://me:s3cret@h.example/r", "", &err), PD_ERR_INVALID,
                 "git:https://h.example/r");
    assert_null(strstr(err.message, "s3cret"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_is_parsed),
        cmocka_unit_test(mistakes_come_with_the_fix),
        cmocka_unit_test(a_password_is_never_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
