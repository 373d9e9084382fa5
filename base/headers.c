#include "base/headers.h"

#include <string.h>
#include <strings.h>

const char *pd_header_value(const char *line, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(line, name, length) != 0 || line[length] != ':') {
        return NULL;
    }
    return line + length + 1 + strspn(line + length + 1, " \t");
}

const char *pd_headers_get(const pd_strings *headers, const char *name)
{
    const char *value = NULL;
    for (size_t i = 0; i < headers->count && value == NULL; i++) {
        value = pd_header_value(headers->items[i], name);
    }
    return value;
}

bool pd_headers_list(const pd_strings *headers, const char *name, const char *word)
{
    for (size_t i = 0; i < headers->count; i++) {
        const char *list = pd_header_value(headers->items[i], name);
        while (list != NULL && *list != '\0') {
            size_t length = strcspn(list, ", \t");
            if (length == strlen(word) && strncasecmp(list, word, length) == 0) {
                return true;
            }
            list += length + strspn(list + length, ", \t");
        }
    }
    return false;
}
