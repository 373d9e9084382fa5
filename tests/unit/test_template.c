/* Templates: what a row fills in, and what it cannot do. */
#include "tests/support/testing.h"

#include "base/json.h"
#include "tests/support/tasks.h"

/* Text that YAML, a shell, a template or ${NAME} would each act on. */
#define NASTY "it's \"$(touch no)\" `touch no` ${TOKEN} $${TOKEN} $$ {{ n }} {{{{ *\n#: [a] \\"

static pd_task *fill(const char *template, const char *row)
{
    PD_AUTO(pd_tasks) tasks = {0};
    PD_AUTO(char) *mistakes = test_rows_load(template, "r.jsonl", row, &tasks);
    assert_string_equal(mistakes, "");
    assert_int_equal(tasks.count, 1);
    return PD_TAKE(tasks.items[0]);
}

static char *nasty_row(void)
{
    PD_AUTO(json_t) *row = json_pack("{ss s[ssi] s[] s{ss}}", "x", NASTY, "list", "a b", "", 3,
                                     "none", "env", "B", NASTY);
    return pd_json_dump(row, false);
}

static void assert_texts(const pd_strings *texts, const char *expected)
{
    PD_AUTO(char) *joined = pd_strings_join(texts, "|");
    assert_string_equal(joined, expected);
}

static void assert_refused(const char *template, const char *row, const char *words)
{
    PD_AUTO(pd_tasks) tasks = {0};
    PD_AUTO(char) *mistakes = test_rows_load(template, "r.jsonl", row, &tasks);
    assert_contains(mistakes, words);
    assert_null(strchr(mistakes, '\n'));
    assert_int_equal(tasks.count, 0);
}

static void a_whole_value_keeps_its_type(void **state)
{
    (void)state;
    PD_AUTO(pd_task) *task =
        fill("id: '{{n}}'\nsandbox: {pids: '{{ n }}', memory: '{{ n }}MiB'}\ntimeout: '{{ nil }}'\n"
             "setup: ['{{ argv }}', '{{ line }}']\nagent: {run: [go, '{{ argv }}', '-n={{n}}']}\n"
             "test:\n  run: |\n    {{ line }}\n"
             "  result: {junit: j, require: ['{{ ids | json }}', '{{ argv | json }}']}\n"
             "metadata: {line: own, parsed: ['{{ ids|json }}']}",
             "{\"n\": 64, \"nil\": null, \"argv\": [\"ls\", \"a b\"], \"line\": \"a && b\", "
             "\"ids\": \"[\\\"t 1\\\", 3.10]\"}");
    assert_string_equal(task->id, "64");
    assert_int_equal(task->sandbox.pids, 64);
    assert_int_equal(task->sandbox.memory_bytes, 64 * PD_MIB);
    assert_int_equal(task->timeout_ms, 30 * 60000);
    assert_texts(&task->setup.items[0], "ls|a b");
    assert_texts(&task->setup.items[1], "sh|-c|a && b");
    assert_texts(&task->agent.run, "go|ls|a b|-n=64");
    assert_texts(&task->test.run, "sh|-c|a && b");
    assert_texts(&task->test.result.require, "t 1|3.10|ls|a b");
    PD_AUTO(char) *metadata = pd_json_dump(task->metadata, false);
    assert_string_equal(metadata,
                        "{\"n\":64,\"nil\":null,\"argv\":[\"ls\",\"a b\"],\"line\":\"own\",\"ids\":"
                        "\"[\\\"t 1\\\", 3.10]\",\"parsed\":[[\"t 1\",\"3.10\"]]}\n");
}

static void a_row_is_never_expanded_again(void **state)
{
    (void)state;
    PD_AUTO(char) *row = nasty_row();
    PD_AUTO(pd_task) *task = fill("prompt: '{{{{ x }} {{{ x }}} {{ list }}'\n"
                                  "sandbox: {env: {A: '${EMPTY}${{ x }}', B: '{{ x }}'}}",
                                  row);
    assert_string_equal(task->prompt, "{{ x }} {" NASTY "} [\"a b\",\"\",3]");
    assert_texts(&task->sandbox.env, "A=$" NASTY "|B=" NASTY);

    PD_AUTO(pd_task) *whole = fill("sandbox: {env: '{{ env }}'}", row);
    assert_texts(&whole->sandbox.env, "B=" NASTY);
    PD_AUTO(pd_task) *halves =
        fill("sandbox: {env: {A: '${{ b }} {{ d }}{TOKEN} {{ d }}{{ b }} ${TOKEN}'}}",
             "{\"d\": \"$\", \"b\": \"{TOKEN}\"}");
    assert_texts(&halves->sandbox.env, "A=${TOKEN} ${TOKEN} ${TOKEN} s3cret");
}

static char *as_test(const char *script)
{
    PD_AUTO(json_t) *template = json_pack("{ss}", "test", script);
    return pd_json_dump(template, false);
}

static void a_real_shell_sees_one_word(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"printf '<%s>' {{ x }} -x={{ x }}. {{ list }} {{ none }}",
         "<" NASTY "><-x=" NASTY ".><a b><><3>"},
        {"v={{ x }}; printf %s \"$v\"", NASTY},
        {"v=$(printf %s {{ x }}); printf %s \"$v\"", NASTY},
        {"printf %s \"$(echo ')' \"'\")\" \\' `echo a` $((1 << 2)) ${v:-\"}\"} {{ x }}",
         ") ''a4}" NASTY},
        {"# it's\nprintf %s a#{{ x }} $# \\\n  {{ x }} # \"", "a#" NASTY "0" NASTY},
        {"cat <<A <<-'B C'\n'\nA\n\t\"\n\tB C\nprintf %s {{ x }}", "\"\n" NASTY},
        {"case {{ x }} in a) ;; *) printf %s {{ x }};; esac", NASTY},
    };
    PD_AUTO(char) *row = nasty_row();
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *template = as_test(cases[i][0]);
        PD_AUTO(pd_task) *task = fill(template, row);
        assert_sh_prints(task->test.run.items[2], cases[i][1]);
    }
    PD_AUTO(pd_task) *task =
        fill("test: [/bin/bash, -e, -lc, 'printf %s {{ x }}', '-{{ x }}']", row);
    assert_sh_prints(task->test.run.items[3], NASTY);
    assert_string_equal(task->test.run.items[4], "-" NASTY);
    PD_AUTO(pd_task) *late = fill("test: [bash, -c, +x, -eo, pipefail, 'printf %s {{ x }}']", row);
    assert_sh_prints(late->test.run.items[5], NASTY);
    test_sh("test ! -e no");
}

static void a_column_is_refused_where_quotes_do_not_hold(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"echo {{ a }} '{{ x }}'", "1:9: {{ x }} is inside single quotes"},
        {"echo \"a \\\" {{ x }}\"", "inside double quotes"},
        {"echo \"$(echo \"{{ x }}\")\"", "inside double quotes"},
        {"echo \"$(echo {{ x }})\"", "inside double quotes"},
        {"echo $'{{ x }}'", "inside single quotes"},
        {"echo `echo \\` {{ x }}`", "inside backticks"},
        {"echo a # {{ x }}", "in a comment"},
        {"echo a;#{{ x }}", "in a comment"},
        {"cat <<END\n{{ x }}\nEND", "inside a here-document"},
        {"cat <<A; cat <<'B'\nA\n B\n{{ x }}\nB", "inside a here-document"},
        {"cat <<A\na\\\nA\n{{ x }}\nA", "inside a here-document"},
        {"cat <<{{ x }}", "in the delimiter"},
        {"echo \\{{ x }}", "after a backslash"},
        {"echo ${{ x }}", "right after \"$\""},
        {"echo ${v:-{{ x }}}", "inside ${...}"},
        {"echo $(((1) + {{ x }}))", "inside shell arithmetic"},
        {"(( {{ x }} ))", "inside shell arithmetic"},
        {"echo $'\\'' {{ x }} '", "inside single quotes"},
        {"echo $'\\' {{ x }} '", "after a $'...'"},
        {"echo \"$(case a in a) echo \"{{ x }}\";; esac)\"", "after a \"case\""},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *template = as_test(cases[i][0]);
        assert_refused(template, "{\"x\": 1, \"a\": 1}", cases[i][1]);
    }
    assert_refused("setup: [[env, sh, -c, 'echo \"{{ x }}\"']]", "{}", "inside double quotes");
    assert_refused("test: echo {{ x }}#{{ x }}", "{\"x\": []}", "is an empty array");
}

static void a_row_cannot_lead_out_of_a_folder(void **state)
{
    (void)state;
    test_task_files();
    static const char *const cases[][3] = {
        {"repo: './data/{{ x }}'", "\"../repo\"", "cannot lead out"},
        {"repo: 'data/.{{ x }}'", "\".\"", "cannot lead out"},
        {"repo: '{{ x }}'", "\"local:..\"", "cannot lead out"},
        {"repo: '{{ x }}'", "[\"gone\", \"/usr\"]", "outside the template's folder"},
        {"repo: '{{ x }}/usr'", "\"\"", "outside the template's folder"},
        {"repo: 'git:{{ x }}#main'", "\"/usr\"", "outside the template's folder"},
        {"repo: 'git:{{ x }}'", "\"file:///usr\"", "cannot fill in a file: URL"},
        {"repo: metadata:x", "\"/usr\"", "outside the template's folder"},
        {"repo: metadata:x", "{\"a\": \"data/../agent.sh\"}", "cannot lead out"},
        {"repo: metadata:y\nmetadata: {y: 'data/{{ x }}'}", "\"..\"", "cannot lead out"},
        {"prompt: {file: '{{ x }}'}", "\"/etc/passwd\"", "outside the template's folder"},
        {"files: '{{ x }}'", "{\"from\": \"/usr\", \"to\": \"a\"}", "outside the template's"},
        {"files: {from: data, to: '/data/{{ x }}'}", "\"../etc\"", "cannot lead out"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        PD_AUTO(char) *row = pd_format("{\"x\": %s}", cases[i][1]);
        assert_refused(cases[i][0], row, cases[i][2]);
    }
    PD_AUTO(char) *here = realpath(".", NULL);
    PD_AUTO(char) *row = pd_format("{\"a\": \"repo\", \"b\": \"/usr\", \"c\": \"%s/data\"}", here);
    pd_task_free(fill("repo: ['data/../{{ a }}', '/{{ b }}', '{{ c }}', 'x..{{ a }}', metadata:b]\n"
                      "metadata: {b: '/{{ b }}'}",
                      row));
}

static void a_mistake_names_the_template_and_the_row(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\nprompt: a {{ nmae }}", "t.yaml:2:9: the row has no column \"nmae\"; did you mean "
                                   "\"name\"? (the row at r.jsonl:2)"},
        {"prompt: '{{ other }}'", "it has name, n, nil, cost"},
        {"prompt: '{{.Id}}'", "write {{{{"},
        {"prompt: '{{ name'", "starts no {{ column }}"},
        {"prompt: '{{ }}'", "names no column"},
        {"prompt: {{ name }}", "put the whole value in quotes"},
        {"prompt: '{{ name | upper }}'", "unknown filter \"upper\""},
        {"prompt: '{{ name | json }}'", "{{ name | json }}: bad JSON"},
        {"prompt: 'a {{ nil }}'", "the column \"nil\" is null"},
        {"test: [echo, '{{ nil }}']", "the column \"nil\" is null"},
        {"test: {run: x, patch: {text: '{{ nil }}'}}", "the column \"nil\" is null"},
        {"metadata: {'{{ name }}': 1}", "only values are filled in"},
        {"id: '{{ name }} '", "starts or ends with a space"},
        {"id: fixed", "every row would have this id"},
        {"sandbox: {memory: '{{ n }}'}", "sandbox.memory: 4 has no unit"},
        {"sandbox: {env: {A: '${{{ name }}}'}}", "cannot stand inside ${...}"},
        {"sandbox: {env: {A: '{{ cost }}${TOKEN}'}}", "would escape"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_refused(cases[i][0],
                       "\n{\"name\": \"TOKEN\", \"n\": 4, \"nil\": null, \"cost\": \"4$\"}",
                       cases[i][1]);
    }
}

static void a_list_that_is_text_is_not_taken_for_one_item(void **state)
{
    (void)state;
    static const char *const templates[] = {
        "test: {run: x, result: {junit: j, require: '{{ x }}'}}",
        "test: {run: x, result: {junit: j, require: [a, '{{ x }}']}}",
        "test: {run: x, protect: '{{ x }}'}",
    };
    static const char *const rows[] = {"{\"x\": \"[\\\"a\\\", \\\"b\\\"]\"}",
                                       "{\"x\": \" [ 'a' ]\\n\"}", "{\"x\": \"[]\"}"};
    for (size_t i = 0; i < PD_COUNT(templates); i++) {
        for (size_t j = 0; j < PD_COUNT(rows); j++) {
            assert_refused(templates[i], rows[j], "write {{ column | json }}");
        }
        pd_task_free(fill(templates[i], "{\"x\": \"[fast] adds [1]\"}"));
    }
}

static void a_mistake_of_many_rows_is_told_once(void **state)
{
    (void)state;
    test_sh("(echo n; seq 100000) >r.csv");
    PD_AUTO(pd_tasks) tasks = {0};
    PD_AUTO(char) *same = test_rows_load("prompt: '{{ q }}'", "r.csv", NULL, &tasks);
    assert_string_equal(same, "t.yaml:1:9: the row has no column \"q\"; it has n (the row at "
                              "r.csv:2, and at least 999 more)");
    PD_AUTO(char) *each = test_rows_load("timeout: '{{ n }}'", "r.csv", NULL, &tasks);
    assert_contains(each, "(the row at r.csv:6, and at least 995 more)");
    assert_true(strlen(each) < 1000);
}

static void what_a_row_fills_in_is_bounded(void **state)
{
    (void)state;
    test_sh("printf '{\"x\": \"%04000000d\"}' 0 >r.jsonl");
    assert_refused("metadata: {a: &a ['{{ x }}', 'a{{ x }}'], b: [*a, *a, *a, *a]}", NULL,
                   "filled in, the task passes 32MiB");
}

static void rows_share_only_what_they_have_alike(void **state)
{
    (void)state;
    test_task_files();
    PD_AUTO(pd_tasks) tasks = {0};
    PD_AUTO(char) *mistakes = test_rows_load(
        "image: '{{ image }}'\nprompt: {file: prompt.md}\nrepo: metadata:at\n"
        "test: {run: 'ls {{ at }}', files: {from: data, to: d}}",
        "r.jsonl",
        "{\"image\": \"a\", \"at\": \"repo\"}\n\n{\"image\": null, \"at\": \"data\"}\n"
        "{\"image\": \"b\", \"at\": \"env\"}\n{\"image\": \"b\", \"at\": \"gone\"}",
        &tasks);
    assert_contains(mistakes, "/gone does not exist");
    assert_int_equal(tasks.count, 3);
    static const char *const expected[][2] = {
        {"r-1", "docker"}, {"r-2", "local"}, {"r-3", "docker"}};
    for (size_t i = 0; i < tasks.count; i++) {
        assert_string_equal(tasks.items[i]->id, expected[i][0]);
        assert_string_equal(tasks.items[i]->sandbox.backend, expected[i][1]);
        assert_string_equal(tasks.items[i]->prompt, "Fix it.\n");
        assert_true(pd_ends_with(tasks.items[i]->inputs.items[1], "/r.jsonl"));
    }
    assert_string_equal(tasks.items[2]->image.name, "b");
    assert_texts(&tasks.items[2]->test.run, "sh|-c|ls 'env'");
    assert_ptr_equal(tasks.items[0]->test.files.items, tasks.items[2]->test.files.items);
    assert_ptr_equal(tasks.items[0]->prompt, tasks.items[2]->prompt);
}

static void a_row_may_fill_in_a_whole_block(void **state)
{
    (void)state;
    static const char *const templates[] = {"test: '{{ t }}'", "test: |\n  {{ t }}\n"};
    for (size_t i = 0; i < PD_COUNT(templates); i++) {
        PD_AUTO(pd_tasks) tasks = {0};
        PD_AUTO(char) *mistakes = test_rows_load(
            templates[i], "r.jsonl",
            "{\"t\": \"a\"} {\"t\": {\"run\": \"b\", \"timeout\": \"1s\"}} {\"t\": null}", &tasks);
        assert_string_equal(mistakes, "");
        assert_int_equal(tasks.items[0]->test.timeout_ms, 600000);
        assert_int_equal(tasks.items[1]->test.timeout_ms, 1000);
        assert_int_equal(tasks.items[2]->test.run.count, 0);
    }
}

static void a_cell_is_read_as_its_key_wants(void **state)
{
    (void)state;
    PD_AUTO(pd_tasks) tasks = {0};
    PD_AUTO(char) *mistakes =
        test_rows_load("prompt: '{{ p }}'\nsandbox: {cpus: '{{ cores }}'}\ndiff: {verify: "
                       "'{{\u00a0Full Check\u00a0}}'}",
                       "r.csv", "p,cores,full check\nnull,0.5,TRUE\n,,no\n", &tasks);
    assert_string_equal(mistakes, "");
    const pd_task *first = tasks.items[0];
    const pd_task *second = tasks.items[1];
    assert_string_equal(first->prompt, "null");
    assert_true(first->sandbox.cpus == 0.5 && first->diff.verify);
    assert_string_equal(pd_json_get_text(first->metadata, "cores"), "0.5");
    assert_true(second->sandbox.cpus == 0 && !second->diff.verify);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_whole_value_keeps_its_type),
        test_in_folder(a_row_is_never_expanded_again),
        test_in_folder(a_real_shell_sees_one_word),
        test_in_folder(a_column_is_refused_where_quotes_do_not_hold),
        test_in_folder(a_row_cannot_lead_out_of_a_folder),
        test_in_folder(a_mistake_names_the_template_and_the_row),
        test_in_folder(a_list_that_is_text_is_not_taken_for_one_item),
        test_in_folder(a_mistake_of_many_rows_is_told_once),
        test_in_folder(what_a_row_fills_in_is_bounded),
        test_in_folder(rows_share_only_what_they_have_alike),
        test_in_folder(a_row_may_fill_in_a_whole_block),
        test_in_folder(a_cell_is_read_as_its_key_wants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
