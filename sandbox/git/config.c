#include "sandbox/git/config.h"

#include <string.h>

#include "base/strings.h"

enum {
    MAX_SETTINGS = 50000,
    NAME_MAX_BYTES = 4096,
    HELD_MAX_BYTES = 4 * PD_CONFIG_MAX_BYTES,
    SETTING_OVERHEAD_BYTES = 128,
};

static const char blanks[] = " \t\r";

typedef struct parser {
    const char *at;
    char *section;
    char *subsection;
    char *scratch; /* as large as the text */
} parser;

static void parser_cleanup(parser *p)
{
    free(p->section);
    free(p->subsection);
    free(p->scratch);
}

void pd_config_cleanup(pd_config *config)
{
    for (size_t i = 0; i < config->count; i++) {
        free(config->items[i].key);
        free(config->items[i].subsection);
        free(config->items[i].value);
    }
    free(config->items);
    *config = (pd_config){0};
}

/* In lower case, and empty if there is none. */
static char *take_name(parser *p)
{
    size_t length =
        strspn(p->at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-.");
    char *name = pd_strndup(p->at, PD_MIN(length, NAME_MAX_BYTES));
    for (char *at = name; *at != '\0'; at++) {
        *at = (char)(*at | 0x20); /* which digits, "-" and "." have already */
    }
    p->at += length;
    p->at += strspn(p->at, blanks);
    return name;
}

static bool take_subsection(parser *p)
{
    size_t length = 0;
    for (p->at++; *p->at != '"'; p->at++) {
        p->at += *p->at == '\\' ? 1 : 0;
        if (*p->at == '\0' || *p->at == '\n' || length == NAME_MAX_BYTES) {
            return false;
        }
        p->scratch[length++] = *p->at;
    }
    p->at++;
    p->subsection = pd_strndup(p->scratch, length);
    return true;
}

static bool take_section(parser *p)
{
    free(p->section);
    free(PD_TAKE(p->subsection));
    p->at++;
    p->section = take_name(p);
    char *dot = strchr(p->section, '.');
    if (dot != NULL) {
        p->subsection = pd_strdup(dot + 1);
        *dot = '\0';
    } else if (*p->at == '"' && !take_subsection(p)) {
        return false;
    }
    if (*p->at != ']') {
        return false;
    }
    p->at++;
    return true;
}

/* Moves from a backslash to the last byte of its escape, and adds what that stands for. */
static bool take_escape(parser *p, size_t *length)
{
    static const char letters[] = "ntb\\\"";
    p->at += pd_starts_with(p->at, "\\\r\n") ? 2 : 1;
    const char *found = *p->at != '\0' ? strchr(letters, *p->at) : NULL;
    if (found != NULL) {
        p->scratch[(*length)++] = "\n\t\b\\\""[found - letters];
    }
    return found != NULL || *p->at == '\n';
}

/* NULL if it is malformed. */
static char *take_value(parser *p)
{
    size_t length = 0;
    size_t kept = 0;
    bool quoted = false;
    for (p->at += strspn(p->at, blanks); strchr(quoted ? "\n" : "\n#;", *p->at) == NULL; p->at++) {
        char byte = *p->at;
        if (byte == '"') {
            quoted = !quoted;
        } else if (byte != '\\') {
            p->scratch[length++] = byte;
        } else if (!take_escape(p, &length)) {
            return NULL;
        }
        kept = quoted || strchr(blanks, byte) == NULL ? length : kept;
    }
    return quoted ? NULL : pd_strndup(p->scratch, kept);
}

static bool take_setting(parser *p, pd_config *into)
{
    PD_AUTO(char) *name = take_name(p);
    if (name[0] == '\0' || into->count == MAX_SETTINGS || into->held_bytes > HELD_MAX_BYTES) {
        return false;
    }
    bool has_value = *p->at == '=';
    p->at += has_value ? 1 : 0;
    char *value = has_value ? take_value(p) : pd_strdup("true");
    if (value == NULL) {
        return false;
    }
    into->held_bytes += SETTING_OVERHEAD_BYTES + strlen(p->section) + strlen(name) + strlen(value) +
                        (p->subsection != NULL ? strlen(p->subsection) : 0);
    into->items = pd_grow(into->items, into->count, sizeof(pd_setting));
    into->items[into->count++] =
        (pd_setting){pd_format("%s.%s", p->section, name), pd_strdup(p->subsection), value};
    return true;
}

pd_status pd_config_parse(const char *text, pd_config *into, pd_error *err)
{
    PD_AUTO(parser) p = {text, pd_strdup(""), NULL, pd_alloc(strlen(text))};
    p.at += pd_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    for (bool good = true; good;) {
        p.at += strspn(p.at, " \t\r\n");
        if (*p.at == '\0') {
            return PD_OK;
        }
        if (*p.at == '#' || *p.at == ';') {
            p.at = strchrnul(p.at, '\n');
        } else {
            good = *p.at == '[' ? take_section(&p) : take_setting(&p, into);
        }
    }
    size_t line = 1;
    for (; text < p.at; text++) {
        line += *text == '\n' ? 1 : 0;
    }
    return pd_error_set(err, PD_ERR_INVALID, "line %zu is malformed, or there are too many", line);
}

const char *pd_config_get(const pd_config *config, const char *key, const char *subsection)
{
    for (size_t i = config->count; i-- > 0;) {
        const pd_setting *setting = &config->items[i];
        bool same_place = subsection == NULL || setting->subsection == NULL
                              ? subsection == setting->subsection
                              : strcmp(subsection, setting->subsection) == 0;
        if (same_place && strcmp(setting->key, key) == 0) {
            return setting->value;
        }
    }
    return "";
}

static char *quoted(const char *text)
{
    char *result = pd_alloc(2 * strlen(text) + 3);
    char *end = stpcpy(result, "\"");
    for (; *text != '\0'; text++) {
        if (strchr("\\\"\n", *text) != NULL) {
            *end++ = '\\';
        }
        *end++ = (char)(*text == '\n' ? 'n' : *text);
    }
    *end = '"';
    return result;
}

pd_status pd_config_print(pd_buffer *text, const char *key, const char *subsection,
                          const char *value, pd_error *err)
{
    int section_length = (int)strcspn(key, ".");
    PD_AUTO(char) *place = subsection != NULL ? quoted(subsection) : pd_strdup("");
    PD_AUTO(char) *spelled = quoted(value);
    return pd_buffer_printf(text, err, "[%.*s%s%s]\n\t%s = %s\n", section_length, key,
                            subsection != NULL ? " " : "", place, key + section_length + 1,
                            spelled);
}
