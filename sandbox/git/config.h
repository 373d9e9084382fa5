/* The syntax of .git/config and .gitmodules. libgit2 parses it only from a file, and follows that
 * file's includes to anywhere on the host. Here an include is a setting like any other. */
#ifndef PD_SANDBOX_GIT_CONFIG_H
#define PD_SANDBOX_GIT_CONFIG_H

#include "base/buffer.h"

#define PD_CONFIG_MAX_BYTES (4 * PD_MIB)

typedef struct pd_setting {
    char *key;        /* "remote.url" for remote.origin.url, in lower case */
    char *subsection; /* "origin", or NULL */
    char *value;
} pd_setting;

/* Start from {0}. */
typedef struct pd_config {
    pd_setting *items;
    size_t count;
    size_t held_bytes; /* of memory, roughly: each setting has its own copy of its section's name */
} pd_config;

void pd_config_cleanup(pd_config *config);

/* Adds the settings of `text`. */
pd_status pd_config_parse(const char *text, pd_config *into, pd_error *err);

/* The last value, or "" if there is none. */
const char *pd_config_get(const pd_config *config, const char *key, const char *subsection);

/* Adds one setting, with its section's line, to the text of a file. */
pd_status pd_config_print(pd_buffer *text, const char *key, const char *subsection,
                          const char *value, pd_error *err);

#endif
