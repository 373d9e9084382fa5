#include "base/strings.h"

#include <string.h>

void pd_strings_adopt(pd_strings *list, char *text)
{
    if (list->items == NULL) {
        list->items = pd_grow(NULL, 0, sizeof(char *));
    }
    list->items[list->count++] = text;
    list->items = pd_grow(list->items, list->count, sizeof(char *));
}

void pd_strings_add(pd_strings *list, const char *text)
{
    pd_strings_adopt(list, pd_strdup(text));
}

void pd_strings_add_all(pd_strings *list, const char *const *texts)
{
    for (; texts != NULL && *texts != NULL; texts++) {
        pd_strings_add(list, *texts);
    }
}

const char *const *pd_strings_argv(const pd_strings *list)
{
    static const char *const empty[] = {NULL};
    return list->items != NULL ? (const char *const *)list->items : empty;
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void pd_strings_sort(pd_strings *list)
{
    if (list->count > 1) {
        qsort(list->items, list->count, sizeof(char *), compare);
    }
}

void pd_strings_sort_unique(pd_strings *list)
{
    pd_strings sorted = *list;
    *list = (pd_strings){0};
    pd_strings_sort(&sorted);
    for (size_t i = 0; i < sorted.count; i++) {
        if (i == 0 || strcmp(sorted.items[i - 1], sorted.items[i]) != 0) {
            pd_strings_add(list, sorted.items[i]);
        }
    }
    pd_strings_cleanup(&sorted);
}

bool pd_strings_has(const pd_strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i], text) == 0) {
            return true;
        }
    }
    return false;
}

size_t pd_strings_lower_bound(const pd_strings *list, const char *text)
{
    size_t low = 0;
    size_t high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(list->items[middle], text) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool pd_strings_has_sorted(const pd_strings *list, const char *text)
{
    size_t at = pd_strings_lower_bound(list, text);
    return at < list->count && strcmp(list->items[at], text) == 0;
}

char *pd_strings_join(const pd_strings *list, const char *glue)
{
    size_t bytes = 1;
    for (size_t i = 0; i < list->count; i++) {
        bytes += strlen(list->items[i]) + strlen(glue);
    }
    char *text = pd_alloc(bytes);
    char *end = text;
    for (size_t i = 0; i < list->count; i++) {
        end = stpcpy(stpcpy(end, i > 0 ? glue : ""), list->items[i]);
    }
    return text;
}

void pd_strings_cleanup(pd_strings *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i]);
    }
    free(list->items);
    *list = (pd_strings){0};
}

static char **env_find(const pd_strings *env, const char *name, size_t length)
{
    for (size_t i = 0; i < env->count; i++) {
        if (strncmp(env->items[i], name, length) == 0 && env->items[i][length] == '=') {
            return &env->items[i];
        }
    }
    return NULL;
}

static void env_adopt(pd_strings *env, char *entry)
{
    char **old = env_find(env, entry, strcspn(entry, "="));
    if (old == NULL) {
        pd_strings_adopt(env, entry);
        return;
    }
    free(*old);
    *old = entry;
}

void pd_env_set(pd_strings *env, const char *name, const char *value)
{
    env_adopt(env, pd_format("%s=%s", name, value));
}

void pd_env_merge(pd_strings *env, const char *const *entries)
{
    for (; entries != NULL && *entries != NULL; entries++) {
        env_adopt(env, pd_strdup(*entries));
    }
}

const char *pd_env_get(const pd_strings *env, const char *name)
{
    char **entry = env_find(env, name, strlen(name));
    return entry != NULL ? *entry + strlen(name) + 1 : NULL;
}

bool pd_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool pd_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

bool pd_is_hex(const char *text, size_t digits)
{
    return text != NULL && strspn(text, "0123456789abcdef") == digits && text[digits] == '\0';
}

char *pd_shell_word(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@%";
    if (text[0] != '\0' && text[strspn(text, plain)] == '\0') {
        return pd_strdup(text);
    }
    char *word = pd_alloc(4 * strlen(text) + 3);
    char *end = stpcpy(word, "'");
    for (; *text != '\0'; text++) {
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    }
    *end = '\'';
    return word;
}

const char *pd_shell_script(const pd_strings *argv)
{
    bool is_script =
        argv->count == 3 && strcmp(argv->items[0], "sh") == 0 && strcmp(argv->items[1], "-c") == 0;
    return is_script ? argv->items[2] : NULL;
}

bool pd_parse_u64(const char *text, uint64_t *out)
{
    uint64_t value = 0;
    for (const char *at = text; *at != '\0'; at++) {
        if (*at < '0' || *at > '9' || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *at - '0', &value)) {
            return false;
        }
    }
    *out = value;
    return *text != '\0';
}

size_t pd_utf8_length(const char *text, size_t available)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (available == 0 || bytes[0] < 0x80) {
        return PD_MIN(available, 1);
    }
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > available) {
        return 0;
    }
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < least[length] || point > 0x10ffff || surrogate ? 0 : length;
}
