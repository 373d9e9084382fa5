#include "api/cli/manual/manual.h"

#include <errno.h>
#include <string.h>

#include "base/fs.h"

/* The line of a template that has this gives way to the verbs. */
#define MARK "<VERBS>"

static pd_manual_writer *find_writer(const char *name)
{
    static const struct {
        const char *name;
        pd_manual_writer *write;
    } writers[] = {
        {"man", pd_manual_write_man}, {"bash", pd_manual_write_bash}, {"zsh", pd_manual_write_zsh}};
    for (size_t i = 0; i < PD_COUNT(writers); i++) {
        if (strcmp(name, writers[i].name) == 0) {
            return writers[i].write;
        }
    }
    return NULL;
}

static void write_verbs(pd_manual_writer *write, FILE *out, const char *command,
                        const pd_verb *verb)
{
    write(out, command, verb);
    for (size_t i = 0; verb->verbs != NULL && verb->verbs[i] != NULL; i++) {
        PD_AUTO(char) *longer = pd_format("%s %s", command, verb->verbs[i]->name);
        write_verbs(write, out, longer, verb->verbs[i]);
    }
}

static pd_status fill(pd_manual_writer *write, const char *template, const char *path,
                      pd_error *err)
{
    PD_AUTO(pd_buffer) bytes = {0};
    PD_TRY(pd_file_read(AT_FDCWD, template, &bytes, err));
    PD_AUTO(char) *lines = pd_buffer_take(&bytes);
    FILE *out = fopen(path, "we");
    if (out == NULL) {
        return pd_error_os(err, errno, "open %s", path);
    }
    for (char *rest = lines; rest != NULL && *rest != '\0';) {
        const char *line = strsep(&rest, "\n");
        if (strstr(line, MARK) != NULL) {
            write_verbs(write, out, pd_verb_paddock.name, &pd_verb_paddock);
        } else {
            (void)fprintf(out, "%s\n", line);
        }
    }
    bool failed = ferror(out) != 0;
    return fclose(out) != 0 || failed ? pd_error_os(err, errno, "write %s", path) : PD_OK;
}

int main(int argc, char **argv)
{
    pd_manual_writer *write = argc == 4 ? find_writer(argv[1]) : NULL;
    if (write == NULL) {
        pd_console_say("usage: paddock-manual man|bash|zsh TEMPLATE OUT");
        return PD_EXIT_BAD_INPUT;
    }
    pd_error err;
    return pd_console_outcome(fill(write, argv[2], argv[3], &err), &err);
}
