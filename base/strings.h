/* Lists of owned strings, and small text helpers. */
#ifndef PD_BASE_STRINGS_H
#define PD_BASE_STRINGS_H

#include "base/memory.h"

/* Start from {0}. */
typedef struct pd_strings {
    char **items;
    size_t count;
} pd_strings;

void pd_strings_add(pd_strings *list, const char *text);             /* copies it */
void pd_strings_adopt(pd_strings *list, char *text);                 /* takes it over */
void pd_strings_add_all(pd_strings *list, const char *const *texts); /* to a NULL; NULL is empty */

/* The items with a NULL after them, as argv has. Valid until the list changes; never NULL. */
const char *const *pd_strings_argv(const pd_strings *list);

void pd_strings_sort(pd_strings *list); /* by strcmp */
void pd_strings_sort_unique(pd_strings *list);
bool pd_strings_has(const pd_strings *list, const char *text);
bool pd_strings_has_sorted(const pd_strings *list, const char *text);

/* The index of the first item of a sorted list that is not less than `text`. */
size_t pd_strings_lower_bound(const pd_strings *list, const char *text);

char *pd_strings_join(const pd_strings *list, const char *glue); /* the caller frees it */
void pd_strings_cleanup(pd_strings *list);

/* For lists of NAME=VALUE. Setting replaces; getting gives NULL for a name that is absent. */
void pd_env_set(pd_strings *env, const char *name, const char *value);
void pd_env_merge(pd_strings *env, const char *const *entries);
const char *pd_env_get(const pd_strings *env, const char *name);

bool pd_starts_with(const char *text, const char *prefix);
bool pd_ends_with(const char *text, const char *suffix);
bool pd_is_hex(const char *text,
               size_t digits); /* exactly so many, in lower case; false for NULL */

/* The text as one word of a shell command, in quotes if it needs them. The caller frees it. */
char *pd_shell_word(const char *text);

/* The text of {"sh", "-c", text}, borrowed; NULL for any other argv. */
const char *pd_shell_script(const pd_strings *argv);

/* Digits alone, at least one, with no overflow. */
bool pd_parse_u64(const char *text, uint64_t *out);

/* The length of the valid UTF-8 character at `text`, or 0 if there is none. */
size_t pd_utf8_length(const char *text, size_t available);

#endif
