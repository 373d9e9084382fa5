/* Small repositories that would take far more memory or time than they weigh. */
#include "sandbox/git/attributes.h"
#include "sandbox/git/checkout.h"
#include "sandbox/git/config.h"
#include "sandbox/git/url.h"
#include "tests/support/git_testing.h"

/* For scripts: `module PATH` registers a submodule in the current repository. */
#define MODULE "module() { git update-index --add --cacheinfo \"160000,$(printf %040d 1),$1\"; }\n"

static void repeat(pd_buffer *text, const char *part, size_t times)
{
    pd_error err;
    for (size_t i = 0; i < times; i++) {
        assert_ok(pd_buffer_add(text, part, strlen(part), &err));
    }
}

static void each_setting_is_charged_for_its_section(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_buffer) text = {0};
    PD_AUTO(pd_config) config = {0};
    repeat(&text, "[a \"", 1);
    repeat(&text, "b", 4000);
    repeat(&text, "\"]\n", 1);
    repeat(&text, "c\n", 5000);
    assert_fails(pd_config_parse(text.data, &config, &err), PD_ERR_INVALID, "too many");
}

static void submodules_share_a_ceiling_of_settings(void **state)
{
    (void)state;
    test_sh(MODULE "git init -q r; cd r; git init -q shared\n"
                   "{ printf '[a \"%04000d\"]\\n' 0; yes c | head -n 3000; } >shared/.git/config\n"
                   "for n in 1 2 3 4 5 6; do\n"
                   "  mkdir $n; echo 'gitdir: ../shared/.git' >$n/.git; module $n\n"
                   "done");
    pd_error err;
    PD_AUTO(pd_checkout) *checkout = NULL;
    assert_fails(pd_checkout_open("r", true, &checkout, &err), PD_ERR_LIMIT, "of settings");
    test_sh("rm r/6/.git");
    assert_ok(pd_checkout_open("r", true, &checkout, &err));
}

static void a_submodules_paths_count_from_the_root(void **state)
{
    (void)state;
    test_sh(MODULE "git init -q r; cd r; deep=$(printf '%0249d/' $(seq 14))m\n"
                   "module $deep; git init -q $deep; cd $deep\n"
                   "seq -f \"100644 $(printf %040d 1)\t%g\" 10000 89999 | "
                   "git update-index --index-info");
    pd_error err;
    PD_AUTO(pd_checkout) *checkout = NULL;
    assert_fails(pd_checkout_open("r", true, &checkout, &err), PD_ERR_LIMIT, "their paths");
}

static void ignore_files_share_a_ceiling_of_rules(void **state)
{
    (void)state;
    test_sh(MODULE "git init -q r; cd r; git init -q sub; module sub\n"
                   "yes a | head -n 500001 | tee .gitignore >sub/.gitignore");
    pd_error err;
    bool ignored = false;
    PD_AUTO(pd_checkout) *checkout = NULL;
    assert_ok(pd_checkout_open("r", true, &checkout, &err));
    assert_ok(pd_checkout_ignores(checkout, "a", false, &ignored, &err));
    assert_true(ignored);
    assert_fails(pd_checkout_ignores(checkout, "sub/a", false, &ignored, &err), PD_ERR_LIMIT,
                 "ignore files have more than 1000000 rules");
}

/* To keep them all would compare each name with every other, for each file. */
static void attributes_with_no_effect_are_not_kept(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_attributes) *attributes = pd_attributes_new();
    assert_ok(pd_attributes_add(
        attributes, "", test_span("* one dos two=2 filter=lfs\n[attr]dos eol=crlf three\n"), &err));
    PD_AUTO(pd_strings) values = {0};
    pd_attributes_of(attributes, "file", &values);
    PD_AUTO(char) *kept = pd_strings_join(&values, " ");
    assert_string_equal(kept, "filter=lfs dos=" PD_ATTRIBUTE_SET " eol=crlf");
}

static void attribute_files_share_a_ceiling_of_words(void **state)
{
    (void)state;
    pd_error err;
    PD_AUTO(pd_buffer) line = {0};
    PD_AUTO(pd_buffer) text = {0};
    repeat(&line, "* ", 1);
    repeat(&line, "a ", 1000);
    repeat(&line, "\n", 1);
    repeat(&text, line.data, 251);
    PD_AUTO(pd_attributes) *attributes = pd_attributes_new();
    assert_ok(pd_attributes_add(attributes, "", test_span(text.data), &err));
    assert_fails(pd_attributes_add(attributes, "d", test_span(text.data), &err), PD_ERR_LIMIT,
                 "500000 attributes");
}

/* A search to the word's end for each would take hours. */
static void a_word_of_a_million_addresses_is_read_once(void **state)
{
    (void)state;
    PD_AUTO(pd_buffer) text = {0};
    repeat(&text, "://a:b/", 1000000);
    size_t length = text.length;
    repeat(&text, " http://me:s3/cret@host/ ssh://me:s3cret@host,http://t@host", 1);
    PD_AUTO(char) *clean = pd_git_without_logins(text.data);
    assert_int_equal(strncmp(clean, text.data, length), 0);
    assert_string_equal(clean + length, " http://host/ ssh://me@host,http://host");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_setting_is_charged_for_its_section),
        test_in_folder(submodules_share_a_ceiling_of_settings),
        test_in_folder(a_submodules_paths_count_from_the_root),
        test_in_folder(ignore_files_share_a_ceiling_of_rules),
        cmocka_unit_test(attributes_with_no_effect_are_not_kept),
        cmocka_unit_test(attribute_files_share_a_ceiling_of_words),
        cmocka_unit_test(a_word_of_a_million_addresses_is_read_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
