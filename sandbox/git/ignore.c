#include "sandbox/git/ignore.h"

#include <string.h>

#include "sandbox/git/codec.h"
#include "sandbox/git/pattern.h"

#define MAX_RULES ((size_t)1000000)
#define RULES_MAX_BYTES (64 * PD_MIB)

/* Rules are chained, latest first, by the last byte that they need, so that a path meets few of
 * them. A link is a rule's index plus one, and 0 ends a chain. */
enum {
    BYTE_CHAINS = 64,
    ANY_BYTE_CHAIN = BYTE_CHAINS,
};

typedef struct rule {
    pd_pattern pattern;
    bool negated;
    uint32_t earlier;
    uint64_t needs; /* bytes, as by byte_set, that a path must have to match */
} rule;

typedef struct folder_rules {
    char *folder;
    size_t length;
    bool is_boundary;
    rule *rules;
    uint32_t count;
    uint32_t chains[BYTE_CHAINS + 1];
} folder_rules;

struct pd_ignore {
    folder_rules **folders; /* sorted */
    size_t count;
    bool has_boundaries;
    size_t rule_count; /* these two count what was left out too */
    size_t rule_bytes;
};

/* The folders with rules above a path, innermost first. */
typedef struct scope {
    const folder_rules *folder;
    const struct scope *outer;
} scope;

pd_ignore *pd_ignore_new(void)
{
    return pd_alloc(sizeof(pd_ignore));
}

void pd_ignore_free(pd_ignore *rules)
{
    if (rules == NULL) {
        return;
    }
    for (size_t i = 0; i < rules->count; i++) {
        folder_rules *folder = rules->folders[i];
        for (size_t j = 0; j < folder->count; j++) {
            free(folder->rules[j].pattern.glob);
        }
        free(folder->rules);
        free(folder->folder);
        free(folder);
    }
    free((void *)rules->folders);
    free(rules);
}

/* If there is none, *place is where it belongs. */
static folder_rules *find_folder(const pd_ignore *rules, pd_span name, size_t *place)
{
    size_t high = rules->count;
    for (*place = 0; *place < high;) {
        size_t middle = *place + (high - *place) / 2;
        folder_rules *folder = rules->folders[middle];
        int order = strncmp(folder->folder, name.data, name.length);
        if (order == 0 && folder->length == name.length) {
            return folder;
        }
        if (order < 0) {
            *place = middle + 1;
        } else {
            high = middle;
        }
    }
    return NULL;
}

static folder_rules *need_folder(pd_ignore *rules, const char *name)
{
    size_t place = 0;
    folder_rules *folder = find_folder(rules, (pd_span){name, strlen(name)}, &place);
    if (folder != NULL) {
        return folder;
    }
    folder = pd_alloc(sizeof *folder);
    folder->folder = pd_strdup(name);
    folder->length = strlen(name);
    rules->folders = (folder_rules **)pd_grow((void *)rules->folders, rules->count, sizeof(void *));
    for (size_t i = rules->count++; i > place; i--) {
        rules->folders[i] = rules->folders[i - 1];
    }
    rules->folders[place] = folder;
    return folder;
}

/* Less a CR, all from a NUL on, and the last spaces that no backslash keeps. */
static pd_span trimmed(pd_span line)
{
    line.length -= line.length > 0 && line.data[line.length - 1] == '\r' ? 1 : 0;
    size_t length = strnlen(line.data, line.length);
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        if (line.data[i] != ' ') {
            i += line.data[i] == '\\' ? 1 : 0;
            kept = PD_MIN(i + 1, length);
        }
    }
    return (pd_span){line.data, kept};
}

static size_t chain_of(pd_span text)
{
    return (unsigned char)text.data[text.length - 1] % BYTE_CHAINS;
}

static uint64_t byte_set(pd_span text)
{
    uint64_t set = 0;
    for (size_t i = 0; i < text.length; i++) {
        set |= (uint64_t)1 << (text.data[i] & 63);
    }
    return set;
}

/* Its literal bytes up to the first bracket or backslash. A slash may match nothing. */
static uint64_t bytes_needed(const char *glob)
{
    uint64_t set = 0;
    for (; strchr("[\\", *glob) == NULL; glob++) {
        set |= strchr("*?/", *glob) == NULL ? byte_set((pd_span){glob, 1}) : 0;
    }
    return set;
}

static void add_rule(folder_rules *folder, pd_span line)
{
    bool negated = pd_span_skip(&line, "!");
    pd_pattern pattern = pd_pattern_parse(line);
    size_t chain =
        pattern.tail > 0 ? chain_of((pd_span){pattern.glob, pattern.length}) : ANY_BYTE_CHAIN;
    folder->rules = pd_grow(folder->rules, folder->count, sizeof(rule));
    folder->rules[folder->count++] =
        (rule){pattern, negated, folder->chains[chain], bytes_needed(pattern.glob)};
    folder->chains[chain] = folder->count;
}

static bool has_too_many(const pd_ignore *rules)
{
    return rules->rule_count > MAX_RULES || rules->rule_bytes > RULES_MAX_BYTES;
}

void pd_ignore_add(pd_ignore *rules, const char *folder, pd_span text)
{
    (void)pd_span_skip(&text, "\xef\xbb\xbf");
    for (pd_span line; pd_span_split(&text, '\n', &line);) {
        line = trimmed(line);
        if (line.length == 0 || line.data[0] == '#') {
            continue;
        }
        rules->rule_count++;
        rules->rule_bytes += line.length;
        if (has_too_many(rules)) {
            return;
        }
        add_rule(need_folder(rules, folder), line);
    }
}

pd_status pd_ignore_check(const pd_ignore *rules, pd_error *err)
{
    if (!has_too_many(rules)) {
        return PD_OK;
    }
    return pd_error_set(err, PD_ERR_LIMIT,
                        "the ignore files have more than %zu rules, or %zu MiB of them", MAX_RULES,
                        RULES_MAX_BYTES / PD_MIB);
}

void pd_ignore_add_boundary(pd_ignore *rules, const char *folder)
{
    need_folder(rules, folder)->is_boundary = true;
    rules->has_boundaries = true;
}

/* The folder's last rule that matches, or NULL. */
static const rule *last_match(const folder_rules *folder, pd_span path, pd_span name,
                              bool is_folder)
{
    size_t skipped = folder->length > 0 ? folder->length + 1 : 0;
    path = (pd_span){path.data + skipped, path.length - skipped};
    uint32_t by_byte = folder->chains[chain_of(name)];
    uint32_t by_any = folder->chains[ANY_BYTE_CHAIN];
    uint64_t name_lacks = ~byte_set(name);
    uint64_t path_lacks = ~byte_set(path);
    while (by_byte != 0 || by_any != 0) {
        uint32_t *later = by_byte > by_any ? &by_byte : &by_any;
        const rule *candidate = &folder->rules[*later - 1];
        uint64_t lacks = candidate->pattern.any_depth ? name_lacks : path_lacks;
        if ((candidate->needs & lacks) == 0 &&
            pd_pattern_matches(&candidate->pattern, path, name, is_folder)) {
            return candidate;
        }
        *later = candidate->earlier;
    }
    return NULL;
}

static bool scopes_ignore(const scope *scopes, pd_span path, pd_span name, bool is_folder)
{
    for (; scopes != NULL; scopes = scopes->outer) {
        const rule *found = last_match(scopes->folder, path, name, is_folder);
        if (found != NULL) {
            return !found->negated;
        }
    }
    return false;
}

/* Judges the name that starts at `start`, and then those after it. */
static bool ignored_from(const pd_ignore *rules, const scope *outer, const char *path, size_t start,
                         bool is_folder)
{
    size_t end = (size_t)(strchrnul(path + start, '/') - path);
    if (end == start) {
        return false;
    }
    size_t place = 0;
    scope here = {find_folder(rules, (pd_span){path, start > 0 ? start - 1 : 0}, &place), outer};
    const scope *scopes = here.folder != NULL ? &here : outer;
    bool last = path[end] == '\0';
    if (scopes_ignore(scopes, (pd_span){path, end}, (pd_span){path + start, end - start},
                      is_folder || !last)) {
        return true;
    }
    return !last && ignored_from(rules, scopes, path, end + 1, is_folder);
}

/* Where the path's first name within its innermost submodule starts. */
static size_t past_boundaries(const pd_ignore *rules, const char *path)
{
    size_t start = 0;
    for (size_t i = 0; rules->has_boundaries && path[i] != '\0'; i++) {
        size_t place = 0;
        const folder_rules *folder =
            path[i] == '/' ? find_folder(rules, (pd_span){path, i}, &place) : NULL;
        start = folder != NULL && folder->is_boundary ? i + 1 : start;
    }
    return start;
}

bool pd_ignore_match(const pd_ignore *rules, const char *path, bool is_folder)
{
    return rules->count > 0 &&
           ignored_from(rules, NULL, path, past_boundaries(rules, path), is_folder);
}
