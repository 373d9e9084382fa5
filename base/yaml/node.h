/* The values of a YAML document. Every scalar is text: whoever reads it gives it a type. */
#ifndef PD_BASE_YAML_NODE_H
#define PD_BASE_YAML_NODE_H

#include "base/yaml/mistakes.h"

typedef enum pd_node_kind {
    PD_NODE_SCALAR,
    PD_NODE_LIST,
    PD_NODE_MAP,
} pd_node_kind;

typedef struct pd_node pd_node;

typedef struct pd_entry {
    const pd_node *key; /* a scalar, unique in its map; NULL in a list */
    const pd_node *value;
} pd_entry;

/* Aliases and merges are already resolved, so nodes may be shared, but they form no cycle. */
struct pd_node {
    pd_node_kind kind;
    pd_place place;
    bool plain;  /* a scalar with no quotes and no block mark */
    bool quoted; /* a scalar in single or double quotes */
    char *text;  /* a scalar's: UTF-8; else NULL */
    pd_entry *entries;
    size_t count;
    struct json_t *json; /* the value that it was made from, or NULL */

    /* A dataset's row has a part in it: all of it, unless the other two say less. */
    bool filled;
    size_t authored;   /* the bytes of `text` before the first column */
    const char *marks; /* for each byte of `text`, PD_BY_AUTHOR or PD_BY_ROW */
};

#define PD_BY_AUTHOR 'a'
#define PD_BY_ROW 'r'

/* The value for `key`. NULL if there is none, or `map` is NULL or no map. */
const pd_node *pd_node_get(const pd_node *map, const char *key);

bool pd_node_mentions(const pd_node *node, const char *text); /* in a value at any depth */
bool pd_node_is_by_row(const pd_node *node, size_t offset);   /* that byte of its text */
bool pd_node_is_blank(const pd_node *node);                   /* nothing was written */
bool pd_node_is_null(const pd_node *node);                    /* blank, `null` or `~` */

/* For data that has no schema. A plain scalar is null, a boolean or a number only if JSON spells
 * that value the same way, so `no`, `007` and `3.10` stay text. The caller owns the result. */
struct json_t *pd_node_to_json(const pd_node *node);

#endif
