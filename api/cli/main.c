#include "api/cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "runner/serve/rehearsal.h"

enum {
    FLAG_COLUMNS = 26
};

/* In each of these, `command` is the words that led to the verb, such as "paddock tenant add". */

static void print_overview(const char *command, const pd_verb *group, FILE *out)
{
    int width = 0;
    for (const pd_verb *const *verb = group->verbs; *verb != NULL; verb++) {
        width = PD_MAX(width, (int)(strlen((*verb)->name) + strlen((*verb)->operands)) + 2);
    }
    (void)fprintf(out, "%s\n\n", group->summary);
    for (const pd_verb *const *verb = group->verbs; *verb != NULL; verb++) {
        PD_AUTO(char) *usage = pd_format("%s %s", (*verb)->name, (*verb)->operands);
        (void)fprintf(out, "  %s %-*s %s\n", command, width, usage, (*verb)->summary);
    }
    (void)fprintf(out, "\n`%s COMMAND --help` lists a command's flags.\n", command);
}

static void print_help(const char *command, const pd_verb *verb)
{
    printf("usage: %s %s%s[flags]\n%s\n\n", command, verb->operands,
           verb->operands[0] != '\0' ? " " : "", verb->summary);
    for (const pd_flag *flag = verb->flags; flag->name != NULL; flag++) {
        PD_AUTO(char) *usage = pd_format("%s%s%s %s", flag->alias != NULL ? flag->alias : "",
                                         flag->alias != NULL ? ", " : "", flag->name,
                                         flag->value != NULL ? flag->value : "");
        if (strlen(usage) > FLAG_COLUMNS) {
            printf("  %s\n", usage);
            usage[0] = '\0';
        }
        printf("  %-*s %s\n", FLAG_COLUMNS, usage, flag->help);
    }
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int run_verb(const char *command, const pd_verb *verb, char **argv)
{
    for (char **word = argv; *word != NULL && strcmp(*word, "--") != 0; word++) {
        if (asks_for_help(*word)) {
            print_help(command, verb);
            return PD_EXIT_DONE;
        }
    }
    pd_error err;
    PD_AUTO(pd_arguments) arguments = {0};
    if (pd_arguments_parse(verb, argv, &arguments, &err) != PD_OK) {
        pd_console_say("%s: %s\n  see `%s --help`", command, err.message, command);
        return PD_EXIT_BAD_INPUT;
    }
    return verb->run != NULL ? verb->run(&arguments)
                             : pd_console_outcome(verb->attempt(&arguments, &err), &err);
}

static int dispatch(const char *command, const pd_verb *group, char **argv)
{
    if (argv[0] == NULL) {
        print_overview(command, group, stderr);
        return PD_EXIT_BAD_INPUT;
    }
    if (asks_for_help(argv[0]) || strcmp(argv[0], "help") == 0) {
        print_overview(command, group, stdout);
        return PD_EXIT_DONE;
    }
    if (group == &pd_verb_paddock && strcmp(argv[0], "--version") == 0) {
        puts("paddock " PD_VERSION);
        return PD_EXIT_DONE;
    }
    for (const pd_verb *const *verb = group->verbs; *verb != NULL; verb++) {
        if (strcmp(argv[0], (*verb)->name) == 0) {
            PD_AUTO(char) *longer = pd_format("%s %s", command, argv[0]);
            return ((*verb)->verbs != NULL ? dispatch : run_verb)(longer, *verb, argv + 1);
        }
    }
    pd_console_say("%s: this version has no command \"%s\"%s\n  see `%s --help`", command, argv[0],
                   argv[0][0] == '-' ? "; flags go after the command" : "", command);
    return PD_EXIT_BAD_INPUT;
}

static void prepare_process(void)
{
    /* Else a file that we open could take a closed stdout's place, and get what we print. */
    for (int fd = 0; fd < 3; fd++) {
        if (fcntl(fd, F_GETFD) < 0) {
            (void)open("/dev/null", O_RDWR);
        }
    }
    /* A live trial holds a dozen or two descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = PD_MAX(files.rlim_cur, PD_MIN(files.rlim_max, 65536));
        (void)setrlimit(RLIMIT_NOFILE, &files);
    }
    /* glibc maps a large block by itself, but once one is freed it takes all of up to that size
     * from its arenas, where calloc touches every page and free gives few back. Each sandbox with a
     * tunnel has such a block. To set the threshold keeps it where it starts. */
    (void)mallopt(M_MMAP_THRESHOLD, 128 * 1024);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL);
}

int main(int argc, char **argv)
{
    prepare_process();
    if (argc == 2 && strcmp(argv[1], PD_REHEARSAL_ARGUMENT) == 0) {
        pd_rehearsal_main();
    }
    int status = dispatch(pd_verb_paddock.name, &pd_verb_paddock, argv + (argc > 0 ? 1 : 0));
    if ((fflush(stdout) != 0 || ferror(stdout) != 0) && errno != EPIPE) {
        pd_error err;
        pd_error_os(&err, errno, "write to stdout");
        return pd_console_fail(&err, status != PD_EXIT_DONE ? status : PD_EXIT_FAILED);
    }
    return status;
}
