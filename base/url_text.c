#include "base/url_text.h"

#include <ctype.h>
#include <string.h>

char *pd_percent_decode(const char *text, size_t length)
{
    PD_AUTO(char) *plain = pd_alloc(length + 1);
    char *out = plain;
    for (size_t i = 0; i < length; i++, out++) {
        *out = text[i];
        if (text[i] == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
            isxdigit((unsigned char)text[i + 2])) {
            *out = (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        if (*out == '\0') {
            return NULL;
        }
    }
    return PD_TAKE(plain);
}

char *pd_lower_case(const char *text)
{
    char *lower = pd_strndup(text, strlen(text));
    for (char *at = lower; *at != '\0'; at++) {
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    }
    return lower;
}
