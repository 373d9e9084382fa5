/* An arm of the `case` in paddock.bash. */
#include "api/cli/manual/manual.h"

#include "api/cli/manual/wanted.h"

static void write_flag(FILE *out, const char *name, const pd_flag *flag)
{
    PD_AUTO(char) *wanted = flag->value != NULL ? pd_wanted(flag->value) : pd_strdup("switch");
    (void)fprintf(out, " [%s]='%s'", name, wanted);
}

static void write_flags_and_operands(FILE *out, const pd_verb *verb)
{
    (void)fputs("        flags=([--help]='switch'", out);
    for (const pd_flag *flag = verb->flags; flag->name != NULL; flag++) {
        write_flag(out, flag->name, flag);
        if (flag->alias != NULL) {
            write_flag(out, flag->alias, flag);
        }
    }
    (void)fputs(")\n        operands=(", out);
    PD_AUTO(pd_strings) names = {0};
    bool last_repeats = pd_operand_names(verb, &names);
    for (size_t i = 0; i < names.count; i++) {
        PD_AUTO(char) *wanted = pd_wanted(names.items[i]);
        (void)fprintf(out, "'%s' ", wanted);
    }
    (void)fputs(last_repeats ? ")\n" : "'')\n", out);
}

void pd_manual_write_bash(FILE *out, const char *command, const pd_verb *verb)
{
    (void)fprintf(out, "    '%s')\n", command);
    if (verb->verbs == NULL) {
        write_flags_and_operands(out, verb);
    } else {
        (void)fputs("        verbs='", out);
        for (size_t i = 0; verb->verbs[i] != NULL; i++) {
            (void)fprintf(out, "%s ", verb->verbs[i]->name);
        }
        (void)fputs(verb == &pd_verb_paddock ? "--help --version'\n" : "--help'\n", out);
    }
    (void)fputs("        ;;\n", out);
}
