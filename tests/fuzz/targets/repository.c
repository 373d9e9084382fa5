/* The files of a repository that we read ourselves: git's index, config and attributes, and
 * Dockerfiles. */
#include "base/path.h"
#include "sandbox/backends/docker/dockerfile.h"
#include "sandbox/git/attributes.h"
#include "sandbox/git/config.h"
#include "sandbox/git/index.h"
#include "tests/fuzz/fuzz.h"

/* It gets a checksum of zeros, as under index.skipHash. What we print of it reads the same. */
static void index_file(pd_span input)
{
    static const pd_oid no_checksum;
    PD_AUTO(pd_buffer) bytes = {0};
    fuzz_note_bytes(&bytes, input);
    fuzz_note_bytes(&bytes, (pd_span){(const char *)no_checksum.bytes, sizeof no_checksum.bytes});
    PD_AUTO(pd_index) wide = {0};
    PD_AUTO(pd_index) index = {0};
    pd_error err;
    (void)pd_index_parse(input, true, &wide, &err);
    if (pd_index_parse(fuzz_bytes(&bytes), false, &index, &err) != PD_OK || index.has_folders) {
        return;
    }
    PD_AUTO(pd_buffer) printed = {0};
    PD_AUTO(pd_index) again = {0};
    CHECK_OK(pd_index_print(&index, &printed, &err));
    CHECK_OK(pd_index_parse(fuzz_bytes(&printed), false, &again, &err));
    CHECK(again.count == index.count);
    for (size_t i = 0; i < index.count; i++) {
        const pd_index_entry *a = &index.items[i];
        const pd_index_entry *b = &again.items[i];
        CHECK(pd_path_is_plain(a->path) && pd_index_find(&index, a->path) != NULL);
        CHECK(strcmp(a->path, b->path) == 0 && a->mode == b->mode && pd_oid_equal(a->id, b->id));
        CHECK(a->flags == b->flags && a->more_flags == b->more_flags);
    }
}

/* A setting that we print again is that one setting, and no other. */
static void config(pd_span input)
{
    PD_AUTO(char) *text = fuzz_take_text(&input, '\0');
    PD_AUTO(pd_config) settings = {0};
    pd_error err;
    (void)pd_config_parse(text, &settings, &err);
    for (size_t i = 0; i < PD_MIN(settings.count, 16); i++) {
        const pd_setting *s = &settings.items[i];
        PD_AUTO(pd_buffer) printed = {0};
        PD_AUTO(pd_config) again = {0};
        CHECK_OK(pd_config_print(&printed, s->key, s->subsection, s->value, &err));
        CHECK_OK(pd_config_parse(pd_buffer_text(&printed), &again, &err));
        CHECK(again.count == 1);
        CHECK_SAME(fuzz_span(pd_config_get(&again, s->key, s->subsection)), fuzz_span(s->value));
    }
}

/* A .gitattributes, and in a second section the content of d/a.txt. */
static void attributes(pd_span input)
{
    PD_AUTO(pd_attributes) *rules = pd_attributes_new();
    pd_error err;
    if (pd_attributes_add(rules, "", fuzz_take_until(&input, FUZZ_SECTION), &err) != PD_OK) {
        return;
    }
    PD_AUTO(pd_strings) values = {0};
    PD_AUTO(pd_buffer) storage = {.max_bytes = 16 * PD_KIB};
    pd_attributes_of(rules, "d/a.txt", &values);
    pd_span content = input;
    if (pd_attributes_convert(&values, (pd_oid){0}, &content, &storage, &err) == PD_OK) {
        CHECK(content.data == input.data || content.length <= storage.max_bytes);
        CHECK(values.count > 0 || content.data == input.data);
    }
}

static pd_status find_image(void *context, const char *name, char **id, pd_error *err)
{
    (void)context;
    if (strcmp(name, "base") != 0) {
        return pd_error_set(err, PD_ERR_DENIED, "another image");
    }
    *id = pd_strdup("checked");
    return PD_OK;
}

static bool is_checked_source(const char *text)
{
    return pd_starts_with(text, "checked ") || pd_starts_with(text, "stage-");
}

static void check_instruction(const char *line, char escape)
{
    CHECK(line[0] >= 'A' && line[0] <= 'Z' && strchr(line, '\r') == NULL);
    CHECK(line[strlen(line) - 1] != escape && !pd_starts_with(line, "ONBUILD"));
    CHECK(!pd_starts_with(line, "RUN -"));
    CHECK(!pd_starts_with(line, "ADD") || strstr(line, "://") == NULL);
    if (pd_starts_with(line, "FROM ")) {
        CHECK(is_checked_source(line + strlen("FROM ")) || pd_starts_with(line, "FROM scratch "));
    }
    const char *word = pd_starts_with(line, "COPY") ? line + strlen("COPY") : "";
    for (; pd_starts_with(word, " --"); word = strchrnul(word + 1, ' ')) {
        CHECK(pd_starts_with(word, " --ch") || is_checked_source(word + strlen(" --from=")));
    }
}

/* A tenant's. What the engine gets has one instruction a line, and names no unchecked image. */
static void dockerfile(pd_span input)
{
    PD_AUTO(pd_buffer) out = {0};
    pd_error err;
    pd_dockerfile_terms terms = {find_image, NULL, "k=v"};
    if (pd_dockerfile_restate("file", input, &terms, &out, &err) != PD_OK) {
        CHECK(pd_is_refusal(err.status) && pd_starts_with(err.message, "file"));
        return;
    }
    CHECK(strlen(pd_buffer_text(&out)) == out.length);
    pd_span rest = fuzz_bytes(&out);
    pd_span directive = fuzz_take_until(&rest, '\n');
    while (rest.length > 0) {
        PD_AUTO(char) *line = fuzz_take_text(&rest, '\n');
        check_instruction(line, directive.data[directive.length - 1]);
    }
}

const fuzz_part fuzz_repository[] = {
    {'i', index_file}, {'c', config}, {'a', attributes}, {'d', dockerfile}, {0},
};
