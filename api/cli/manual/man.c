/* A subsection of COMMANDS in paddock.1.in. */
#include "api/cli/manual/manual.h"

#include <string.h>

/* roff would set these as the marks of prose, which a shell does not take. */
static void write_text(FILE *out, const char *text)
{
    static const char marks[] = "-'`\"^~\\";
    static const char *const escapes[] = {"\\-",   "\\(aq", "\\(ga", "\\(dq",
                                          "\\(ha", "\\(ti", "\\e"};
    (void)fputs(*text == '.' ? "\\&" : "", out);
    for (; *text != '\0'; text++) {
        const char *mark = strchr(marks, *text);
        (void)(mark != NULL ? fputs(escapes[mark - marks], out) : fputc(*text, out));
    }
}

static void write_between(FILE *out, const char *before, const char *text, const char *after)
{
    (void)fputs(before, out);
    write_text(out, text);
    (void)fputs(after, out);
}

static void write_flag(FILE *out, const pd_flag *flag)
{
    (void)fputs(".TP\n", out);
    if (flag->alias != NULL) {
        write_between(out, "\\fB", flag->alias, "\\fR, ");
    }
    write_between(out, "\\fB", flag->name, "\\fR");
    if (flag->value != NULL) {
        write_between(out, " \\fI", flag->value, "\\fR");
    }
    write_between(out, "\n", flag->help, "\n");
}

void pd_manual_write_man(FILE *out, const char *command, const pd_verb *verb)
{
    if (verb == &pd_verb_paddock) {
        return;
    }
    write_between(out, ".SS ", command, verb->operands[0] != '\0' ? " " : "");
    write_text(out, verb->operands);
    write_between(out, "\n", verb->summary, "\n");
    for (const pd_flag *flag = verb->flags; flag->name != NULL; flag++) {
        write_flag(out, flag);
    }
}
