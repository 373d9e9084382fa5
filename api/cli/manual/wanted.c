#include "api/cli/manual/wanted.h"

#include <ctype.h>
#include <string.h>

static bool is_among(const char *word, const char *const *words)
{
    while (*words != NULL && strcmp(word, *words) != 0) {
        words++;
    }
    return *words != NULL;
}

char *pd_wanted(const char *name)
{
    static const char *const files[] = {"FILE", "HOST_FILE", "SRC", "FALLBACK", "DST", NULL};
    static const char *const folders[] = {"DIR",     "FOLDER",   "RUN",       "TRIAL",
                                          "REF_DIR", "WORK_DIR", "REFERENCE", NULL};
    PD_AUTO(char) *copy = pd_strdup(name);
    PD_AUTO(pd_strings) words = {0};
    bool takes_folder = false;
    for (char *rest = copy, *word = NULL; (word = strsep(&rest, "|")) != NULL;) {
        if (is_among(word, files)) {
            return pd_strdup("files"); /* which include folders, as the way to them */
        }
        takes_folder |= is_among(word, folders);
        if (islower((unsigned char)word[0])) {
            pd_strings_add(&words, word);
        }
    }
    if (words.count == 0) {
        return pd_strdup(takes_folder ? "folders" : "");
    }
    PD_AUTO(char) *list = pd_strings_join(&words, " ");
    return pd_format("words %s", list);
}

bool pd_operand_names(const pd_verb *verb, pd_strings *out)
{
    PD_AUTO(char) *copy = pd_strdup(verb->operands);
    for (char *rest = copy; rest != NULL && out->count < verb->max_operands;) {
        const char *word = strsep(&rest, " ");
        word += strspn(word, "[");
        if (strcmp(word, "--") != 0) {
            pd_strings_adopt(out, pd_strndup(word, strcspn(word, ".]")));
        }
    }
    return verb->max_operands > out->count;
}
