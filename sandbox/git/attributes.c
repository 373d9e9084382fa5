#include "sandbox/git/attributes.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/git/codec.h"
#include "sandbox/git/pattern.h"

enum {
    LINE_MAX_BYTES = 2047, /* git passes over longer lines */
    MAX_RULES = 100000,
    MAX_MACROS = 256,
    MAX_STATES = 500000,
};

static const char blanks[] = " \t\r";

typedef struct rule {
    char *scope; /* the folder of its file, or the name of a macro */
    pd_pattern pattern;
    pd_strings states; /* NAME=VALUE */
} rule;

typedef struct rules {
    rule *items;
    size_t count;
    size_t state_count; /* of them all */
} rules;

struct pd_attributes {
    rules patterns;
    rules macros;
};

static void rules_cleanup(rules *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].scope);
        free(list->items[i].pattern.glob);
        pd_strings_cleanup(&list->items[i].states);
    }
    free(list->items);
}

static char *state_of(const char *word, int length)
{
    if (word[0] == '-' || word[0] == '!') {
        return pd_format("%.*s=%s", length - 1, word + 1, word[0] == '-' ? PD_ATTRIBUTE_UNSET : "");
    }
    bool has_value = memchr(word, '=', (size_t)length) != NULL;
    return pd_format("%.*s%s", length, word, has_value ? "" : "=" PD_ATTRIBUTE_SET);
}

static rule *add_rule(rules *list, const char *scope, const char *states)
{
    list->items = pd_grow(list->items, list->count, sizeof(rule));
    rule *added = &list->items[list->count++];
    added->scope = pd_strdup(scope);
    for (states += strspn(states, blanks); *states != '\0'; states += strspn(states, blanks)) {
        size_t length = strcspn(states, blanks);
        pd_strings_adopt(&added->states, state_of(states, (int)length));
        states += length;
    }
    list->state_count += added->states.count;
    return added;
}

pd_attributes *pd_attributes_new(void)
{
    pd_attributes *attributes = pd_alloc(sizeof *attributes);
    (void)add_rule(&attributes->macros, "binary", "-diff -merge -text");
    return attributes;
}

void pd_attributes_free(pd_attributes *attributes)
{
    if (attributes != NULL) {
        rules_cleanup(&attributes->patterns);
        rules_cleanup(&attributes->macros);
        free(attributes);
    }
}

/* Reads a string in C's quotes into `to`. Returns what follows it, or NULL if it is none. */
static const char *unquote(const char *at, char *to)
{
    static const char letters[] = "abtnvfr\"\\";
    if (*at != '"') {
        return NULL;
    }
    for (at++; *at != '"' && *at != '\0'; at++, to++) {
        const char *letter = at[0] == '\\' && at[1] != '\0' ? strchr(letters, at[1]) : NULL;
        if (*at != '\\') {
            *to = *at;
        } else if (letter != NULL) {
            *to = "\a\b\t\n\v\f\r\"\\"[letter - letters];
            at++;
        } else if (strspn(at + 1, "01234567") >= 3) {
            *to = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0'));
            at += 3;
        } else {
            return NULL;
        }
    }
    *to = '\0';
    return *at == '"' ? at + 1 : NULL;
}

static void add_line(pd_attributes *attributes, const char *folder, const char *line)
{
    char first[LINE_MAX_BYTES + 1];
    line += strspn(line, blanks);
    const char *states = unquote(line, first);
    if (states == NULL) {
        states = line + strcspn(line, blanks);
        *(char *)mempcpy(first, line, (size_t)(states - line)) = '\0';
    }
    if (line[0] == '\0' || line[0] == '#' || first[0] == '!') {
        return;
    }
    if (!pd_starts_with(first, "[attr]")) {
        add_rule(&attributes->patterns, folder, states)->pattern =
            pd_pattern_parse((pd_span){first, strlen(first)});
    } else if (folder[0] == '\0') {
        (void)add_rule(&attributes->macros, first + strlen("[attr]"), states);
    }
}

pd_status pd_attributes_add(pd_attributes *attributes, const char *folder, pd_span text,
                            pd_error *err)
{
    for (pd_span line; pd_span_split(&text, '\n', &line);) {
        PD_AUTO(char) *copy =
            pd_strndup(line.data, line.length <= LINE_MAX_BYTES ? line.length : 0);
        add_line(attributes, folder, copy);
        if (attributes->patterns.count > MAX_RULES || attributes->macros.count > MAX_MACROS ||
            attributes->patterns.state_count > MAX_STATES) {
            return pd_error_set(
                err, PD_ERR_LIMIT,
                "the .gitattributes files have more than %d rules, %d macros or %d attributes",
                MAX_RULES, MAX_MACROS, MAX_STATES);
        }
    }
    return PD_OK;
}

static bool bears_on_content(const char *name)
{
    static const char *const names[] = {"text",  "crlf", "eol", "ident", "working-tree-encoding",
                                        "filter"};
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        if (strcmp(names[i], name) == 0) {
            return true;
        }
    }
    return false;
}

static const rule *find_macro(const rules *macros, const char *name)
{
    for (size_t i = macros->count; i-- > 0;) {
        if (strcmp(macros->items[i].scope, name) == 0) {
            return &macros->items[i];
        }
    }
    return NULL;
}

/* Going from the highest rank down, the first value of a name stands. Only names with an effect are
 * kept, so `values` stays short enough to search. */
static void decide(const rules *macros, const rule *from, pd_strings *values)
{
    for (size_t i = from->states.count; i-- > 0;) {
        const char *state = from->states.items[i];
        PD_AUTO(char) *name = pd_strndup(state, strcspn(state, "="));
        const rule *macro = find_macro(macros, name);
        if ((macro == NULL && !bears_on_content(name)) || pd_env_get(values, name) != NULL) {
            continue;
        }
        pd_strings_add(values, state);
        if (macro != NULL && pd_ends_with(state, PD_ATTRIBUTE_SET)) {
            decide(macros, macro, values);
        }
    }
}

void pd_attributes_of(const pd_attributes *attributes, const char *path, pd_strings *values)
{
    pd_span name = {pd_path_name(path), strlen(pd_path_name(path))};
    for (size_t i = attributes->patterns.count; i-- > 0;) {
        const rule *candidate = &attributes->patterns.items[i];
        const char *inner = pd_path_beneath(candidate->scope, path);
        if (inner != NULL &&
            pd_pattern_matches(&candidate->pattern, (pd_span){inner, strlen(inner)}, name, false)) {
            decide(&attributes->macros, candidate, values);
        }
    }
}
