/* CSV, JSON and JSONL, and the templates that their rows fill. */
#include "tasks/dataset/dataset.h"
#include "tasks/template/shell.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/loading.h"

static bool keep_row(void *rows, const pd_row *row)
{
    CHECK(json_is_object(row->columns) && row->number == json_array_size(rows) + 1);
    return json_array_append(rows, row->columns) == 0;
}

/* NULL if the file has a mistake. */
static json_t *read_rows(const char *name, pd_span content)
{
    const pd_walls *walls = fuzz_load_options(false).walls;
    PD_AUTO(char) *path = pd_format("load/%s", name);
    fuzz_write(path, content);
    PD_AUTO(json_t) *rows = json_array();
    PD_AUTO(pd_mistakes) mistakes = {0};
    pd_dataset_read(walls, name, keep_row, rows, &mistakes);
    CHECK(mistakes.count > 0 || json_array_size(rows) > 0);
    return mistakes.count == 0 ? PD_TAKE(rows) : NULL;
}

static void add_line(pd_buffer *text, const json_t *row)
{
    PD_AUTO(char) *line = json_dumps(row, JSON_COMPACT | JSON_REAL_PRECISION(17));
    CHECK(line != NULL);
    fuzz_note(text, "%s\n", line);
}

/* Its rows are the same again as JSONL. */
static void table(pd_span input)
{
    PD_AUTO(json_t) *rows = read_rows("rows.csv", input);
    PD_AUTO(pd_buffer) text = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        add_line(&text, json_array_get(rows, i));
    }
    PD_AUTO(json_t) *again = rows != NULL ? read_rows("rows.jsonl", fuzz_bytes(&text)) : NULL;
    CHECK(rows == NULL || json_equal(rows, again));
}

/* Two cells, in two sections. Once quoted they come back as they were. */
static void cells(pd_span input)
{
    PD_AUTO(json_t) *row = json_pack("{ss}", "id", "1");
    PD_AUTO(pd_buffer) text = {0};
    fuzz_note(&text, "id,a,b\n1");
    for (const char *name = "a\0b\0"; *name != '\0'; name += 2) {
        PD_AUTO(char) *bytes = fuzz_take_text(&input, FUZZ_SECTION);
        json_object_set_new(row, name, pd_json_text(bytes));
        fuzz_note(&text, ",\"");
        for (const char *at = pd_json_get_text(row, name); *at != '\0'; at++) {
            fuzz_note_bytes(&text, *at == '"' ? fuzz_span("\"\"") : (pd_span){at, 1});
        }
        fuzz_note(&text, "\"");
    }
    PD_AUTO(json_t) *rows = read_rows("rows.csv", fuzz_bytes(&text));
    CHECK(json_array_size(rows) == 1 && json_equal(json_array_get(rows, 0), row));
}

/* We keep as text a number that JSON would spell otherwise. */
static bool agrees(json_t *ours, json_t *theirs)
{
    if (json_is_string(ours) && json_is_number(theirs)) {
        return strtod(json_string_value(ours), NULL) == json_number_value(theirs);
    }
    bool same = json_typeof(ours) == json_typeof(theirs) &&
                json_array_size(ours) == json_array_size(theirs) &&
                json_object_size(ours) == json_object_size(theirs);
    for (size_t i = 0; same && i < json_array_size(ours); i++) {
        same = agrees(json_array_get(ours, i), json_array_get(theirs, i));
    }
    for (void *at = json_object_iter(ours); same && at != NULL;
         at = json_object_iter_next(ours, at)) {
        json_t *other = json_object_get(theirs, json_object_iter_key(at));
        same = other != NULL && agrees(json_object_iter_value(at), other);
    }
    return same && (json_is_array(ours) || json_is_object(ours) || json_equal(ours, theirs));
}

/* A row that Jansson reads too is the same to both. */
static void objects(pd_span input)
{
    PD_AUTO(json_t) *rows = read_rows("rows.jsonl", input);
    PD_AUTO(json_t) *theirs = json_loadb(input.data, input.length, 0, NULL);
    if (rows != NULL && json_is_object(theirs)) {
        CHECK(json_array_size(rows) == 1 && agrees(json_array_get(rows, 0), theirs));
    }
}

/* Less the id, which may come from the row's number. */
static char *definition_of(const pd_task *task)
{
    PD_AUTO(json_t) *definition = pd_task_to_json(task);
    json_object_del(definition, "id");
    return pd_json_dump(definition, false);
}

/* A template, and in a second section its rows. Rows borrow from the first, so the last is loaded
 * again alone, and must give the same task. */
static void template(pd_span input)
{
    pd_load_options options = fuzz_load_options(false);
    fuzz_write("load/job.yaml", fuzz_span("tasks: [{template: t.yaml, dataset: rows}]"));
    fuzz_write("load/t.yaml", fuzz_take_until(&input, FUZZ_SECTION));
    PD_AUTO(json_t) *rows = read_rows("rows", input);
    PD_AUTO(pd_job) all = {0};
    size_t count = json_array_size(rows);
    if (!fuzz_load("/job.yaml", &options, &all) || count < 2) {
        return;
    }
    CHECK(all.tasks.count == count);
    PD_AUTO(pd_buffer) last = {0};
    add_line(&last, json_array_get(rows, count - 1));
    PD_AUTO(json_t) *respelled = read_rows("rows", fuzz_bytes(&last));
    if (json_equal(json_array_get(respelled, 0), json_array_get(rows, count - 1))) {
        PD_AUTO(pd_job) alone = {0};
        CHECK(fuzz_load("/job.yaml", &options, &alone));
        PD_AUTO(char) *borrowing = definition_of(all.tasks.items[count - 1]);
        PD_AUTO(char) *own = definition_of(alone.tasks.items[0]);
        CHECK_SAME(fuzz_span(borrowing), fuzz_span(own));
    }
}

/* A command with holes for columns. A refusal points at one. */
static void command(pd_span input)
{
    PD_AUTO(char) *script = fuzz_take_text(&input, '\0');
    size_t offset = 0;
    if (pd_shell_find_unsafe(script, &offset) != NULL) {
        CHECK(offset < strlen(script) && script[offset] == PD_SHELL_HOLE);
    }
}

const fuzz_part fuzz_dataset[] = {
    {'c', table}, {'q', cells}, {'j', objects}, {'t', template}, {'s', command}, {0},
};
