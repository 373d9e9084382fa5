#include "api/cli/ruler.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "base/log.h"
#include "base/strings.h"

#define ELLIPSIS ".."

struct pd_ruler {
    locale_t utf8; /* NULL if the system has none */
};

/* Advances past one character of valid UTF-8. */
static uint32_t next_character(const char **text)
{
    const unsigned char *bytes = (const unsigned char *)*text;
    size_t length = pd_utf8_length(*text, strnlen(*text, 4));
    uint32_t point = length > 1 ? bytes[0] & (0x7fU >> length) : bytes[0];
    for (size_t i = 1; i < length; i++) {
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    *text += PD_MAX(length, 1);
    return point;
}

char *pd_one_line(const char *text)
{
    PD_AUTO(char) *printable = pd_printable(text);
    char *line = pd_alloc(4 * strlen(printable) + 1);
    char *out = line;
    for (const char *at = printable; *at != '\0';) {
        const char *start = at;
        uint32_t point = next_character(&at);
        if (point < ' ') {
            out += snprintf(out, 5, "\\x%02x", point);
        } else if ((point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069)) {
            out += snprintf(out, 7, "\\u%04x", point);
        } else {
            out = mempcpy(out, start, (size_t)(at - start));
        }
    }
    return line;
}

char *pd_rounded_time(int64_t ms)
{
    int64_t s = ms / 1000;
    if (s < 60) {
        return pd_format("%" PRId64 "s", s);
    }
    return s < 3600 ? pd_format("%" PRId64 "m%02" PRId64 "s", s / 60, s % 60)
                    : pd_format("%" PRId64 "h%02" PRId64 "m", s / 3600, s / 60 % 60);
}

pd_ruler *pd_ruler_new(void)
{
    pd_ruler *ruler = pd_alloc(sizeof *ruler);
    ruler->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    return ruler;
}

void pd_ruler_free(pd_ruler *ruler)
{
    if (ruler != NULL && ruler->utf8 != NULL) {
        freelocale(ruler->utf8);
    }
    free(ruler);
}

/* A character of unknown width counts as wide, so that a line errs on the short side. */
static int next_columns(const pd_ruler *ruler, const char **text)
{
    uint32_t point = next_character(text);
    if (point < 0x80 || ruler->utf8 == NULL) {
        return point < 0x80 ? 1 : 2;
    }
    locale_t before = uselocale(ruler->utf8);
    int columns = wcwidth((wchar_t)point);
    uselocale(before);
    return columns >= 0 ? columns : 2;
}

int pd_ruler_columns(const pd_ruler *ruler, const char *text)
{
    int columns = 0;
    while (*text != '\0') {
        columns += next_columns(ruler, &text);
    }
    return columns;
}

/* The end of the longest start of `text` that takes no more than `columns`. */
static const char *skip_columns(const pd_ruler *ruler, const char *text, int columns)
{
    for (const char *next = text; *next != '\0'; text = next) {
        columns -= next_columns(ruler, &next);
        if (columns < 0) {
            break;
        }
    }
    return text;
}

char *pd_ruler_fit(const pd_ruler *ruler, const char *text, int columns)
{
    int whole = pd_ruler_columns(ruler, text);
    int room = columns - (int)strlen(ELLIPSIS);
    if (whole <= columns || room < 2) {
        return pd_strndup(text, (size_t)(skip_columns(ruler, text, columns) - text));
    }
    const char *head_end = skip_columns(ruler, text, room - room / 2);
    const char *tail = skip_columns(ruler, text, whole - room / 2);
    if (pd_ruler_columns(ruler, tail) > room / 2) {
        (void)next_character(&tail); /* a wide one lies across the cut */
    }
    return pd_format("%.*s" ELLIPSIS "%s", (int)(head_end - text), text, tail);
}
