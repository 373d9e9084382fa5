#include "base/yaml/node.h"

#include <string.h>
#include <strings.h>

#include "base/json.h"

const pd_node *pd_node_get(const pd_node *map, const char *key)
{
    for (size_t i = 0; map != NULL && map->kind == PD_NODE_MAP && i < map->count; i++) {
        if (strcmp(map->entries[i].key->text, key) == 0) {
            return map->entries[i].value;
        }
    }
    return NULL;
}

bool pd_node_mentions(const pd_node *node, const char *text)
{
    for (size_t i = 0; i < node->count; i++) {
        if (pd_node_mentions(node->entries[i].value, text)) {
            return true;
        }
    }
    return node->text != NULL && strstr(node->text, text) != NULL;
}

bool pd_node_is_by_row(const pd_node *node, size_t offset)
{
    return node->filled && (node->marks == NULL || node->marks[offset] == PD_BY_ROW);
}

bool pd_node_is_blank(const pd_node *node)
{
    return node->plain && node->text[0] == '\0';
}

bool pd_node_is_null(const pd_node *node)
{
    return pd_node_is_blank(node) ||
           (node->plain && (strcmp(node->text, "~") == 0 || strcasecmp(node->text, "null") == 0));
}

static json_t *plain_to_json(const char *text)
{
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        return json_boolean(strcasecmp(text, "true") == 0);
    }
    PD_AUTO(json_t) *number = json_loads(text, JSON_DECODE_ANY, NULL);
    if (json_is_number(number)) {
        PD_AUTO(char) *spelled = pd_json_dump(number, false);
        spelled[strcspn(spelled, "\n")] = '\0';
        if (strcmp(spelled, text) == 0) {
            return PD_TAKE(number);
        }
    }
    return pd_json_text(text);
}

json_t *pd_node_to_json(const pd_node *node)
{
    if (node->json != NULL) {
        return json_deep_copy(node->json);
    }
    if (pd_node_is_null(node)) {
        return json_null();
    }
    if (node->kind == PD_NODE_SCALAR) {
        return node->plain ? plain_to_json(node->text) : pd_json_text(node->text);
    }
    json_t *json = node->kind == PD_NODE_MAP ? json_object() : json_array();
    for (size_t i = 0; i < node->count; i++) {
        const pd_entry *entry = &node->entries[i];
        if (node->kind == PD_NODE_MAP) {
            json_object_set_new(json, entry->key->text, pd_node_to_json(entry->value));
        } else {
            json_array_append_new(json, pd_node_to_json(entry->value));
        }
    }
    return json;
}
