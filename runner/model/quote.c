#include "runner/model/quote.h"

#include <string.h>

#include "base/log.h"
#include "runner/trial/mask.h"

/* It is masked before it is cut, since no mask knows half a secret. */
char *pd_quote(const char *text, size_t max_bytes, const pd_strings *secrets)
{
    PD_AUTO(char) *masked = pd_mask_text(text, secrets);
    size_t length = strnlen(masked, max_bytes);
    PD_AUTO(char) *head = pd_strndup(masked, length);
    for (char *at = head; (at = strpbrk(at, "\r\n")) != NULL;) {
        *at = ' ';
    }
    PD_AUTO(char) *shown = pd_printable(head);
    return pd_format("%s%s", shown, masked[length] != '\0' ? "..." : "");
}
