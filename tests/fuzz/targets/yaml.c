/* YAML, and the tasks and jobs that are written in it. */
#include "base/json.h"
#include "base/yaml/document.h"
#include "base/yaml/made.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/loading.h"

static size_t check_node(const pd_node *node, size_t depth)
{
    CHECK(depth <= PD_DOCUMENT_MAX_DEPTH + 1);
    CHECK((node->kind == PD_NODE_SCALAR) == (node->text != NULL));
    for (const char *at = node->text; at != NULL && *at != '\0';) {
        size_t length = pd_utf8_length(at, strnlen(at, 4));
        CHECK(length > 0);
        at += length;
    }
    size_t nodes = 1;
    for (size_t i = 0; i < node->count; i++) {
        const pd_entry *entry = &node->entries[i];
        CHECK((node->kind == PD_NODE_MAP) == (entry->key != NULL));
        CHECK(entry->key == NULL || pd_node_get(node, entry->key->text) == entry->value);
        nodes += check_node(entry->value, depth + 1);
    }
    return nodes;
}

/* It keeps its bounds, and means the same once it has been JSON. */
static void document(pd_span input)
{
    PD_AUTO(pd_mistakes) mistakes = {0};
    PD_AUTO(pd_document) *parsed = pd_document_parse(input, &mistakes);
    CHECK(parsed != NULL || mistakes.count > 0);
    if (parsed == NULL) {
        return;
    }
    CHECK(check_node(pd_document_root(parsed), 1) <= PD_DOCUMENT_MAX_NODES);
    PD_AUTO(json_t) *value = pd_node_to_json(pd_document_root(parsed));
    PD_AUTO(pd_made) made = {0};
    PD_AUTO(json_t) *again = pd_node_to_json(pd_made_from_json(&made, value, &(pd_node){0}));
    CHECK(json_equal(value, again));
}

static void load(pd_span input, bool is_tenant)
{
    pd_load_options options = fuzz_load_options(is_tenant);
    PD_AUTO(pd_job) job = {0};
    fuzz_write("load/file.yaml", input);
    (void)fuzz_load("/file.yaml", &options, &job);
}

/* A task or a job, of a user who is allowed everything. */
static void own_file(pd_span input)
{
    load(input, false);
}

static void tenant_file(pd_span input)
{
    load(input, true);
}

const fuzz_part fuzz_yaml[] = {{'d', document}, {'o', own_file}, {'t', tenant_file}, {0}};
