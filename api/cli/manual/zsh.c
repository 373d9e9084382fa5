/* An arm of the `case` in paddock.zsh. */
#include "api/cli/manual/manual.h"

#include <string.h>

#include "api/cli/manual/wanted.h"

/* An item of an array, which it frees. */
static void write_item(FILE *out, char *item)
{
    PD_AUTO(char) *word = pd_shell_word(item);
    (void)fprintf(out, "            %s\n", word);
    free(item);
}

/* For a field of a specification of `_arguments`. The caller frees it. */
static char *escape(const char *text)
{
    char *escaped = pd_alloc(2 * strlen(text) + 1);
    for (char *to = escaped; *text != '\0'; *to++ = *text++) {
        if (strchr("[]:\\", *text) != NULL) {
            *to++ = '\\';
        }
    }
    return escaped;
}

/* ":MESSAGE:ACTION". The caller frees it. */
static char *describe_value(const char *name)
{
    PD_AUTO(char) *message = escape(name);
    PD_AUTO(char) *wanted = pd_wanted(name);
    if (pd_starts_with(wanted, "words ")) {
        return pd_format(":%s:(%s)", message, wanted + strlen("words "));
    }
    return pd_format(":%s:%s", message,
                     strcmp(wanted, "files") == 0     ? "_files"
                     : strcmp(wanted, "folders") == 0 ? "_path_files -/"
                                                      : "()");
}

static void write_flag(FILE *out, const pd_flag *flag)
{
    bool has_value = flag->value != NULL;
    PD_AUTO(char) *help = escape(flag->help);
    PD_AUTO(char) *value = has_value ? describe_value(flag->value) : pd_strdup("");
    PD_AUTO(char) *times = flag->repeats || flag->alias == NULL
                               ? pd_strdup(flag->repeats ? "*" : "")
                               : pd_format("(%s %s)", flag->name, flag->alias);
    write_item(out,
               pd_format("%s%s%s[%s]%s", times, flag->name, has_value ? "=" : "", help, value));
    if (flag->alias != NULL) {
        write_item(
            out, pd_format("%s%s%s[%s]%s", times, flag->alias, has_value ? "+" : "", help, value));
    }
}

static void write_flags_and_operands(FILE *out, const pd_verb *verb)
{
    for (const pd_flag *flag = verb->flags; flag->name != NULL; flag++) {
        write_flag(out, flag);
    }
    PD_AUTO(pd_strings) names = {0};
    bool last_repeats = pd_operand_names(verb, &names);
    for (size_t i = 0; i < names.count; i++) {
        PD_AUTO(char) *value = describe_value(names.items[i]);
        write_item(out, pd_format("%s%s", last_repeats && i + 1 == names.count ? "*" : "", value));
    }
}

void pd_manual_write_zsh(FILE *out, const char *command, const pd_verb *verb)
{
    (void)fprintf(out, "    '%s')\n        %s=(\n", command,
                  verb->verbs != NULL ? "verbs" : "specs");
    if (verb->verbs == NULL) {
        write_flags_and_operands(out, verb);
    }
    for (size_t i = 0; verb->verbs != NULL && verb->verbs[i] != NULL; i++) {
        write_item(out, pd_format("%s:%s", verb->verbs[i]->name, verb->verbs[i]->summary));
    }
    (void)fputs("        )\n        ;;\n", out);
}
