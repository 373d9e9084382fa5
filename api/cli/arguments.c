#include "api/cli/cli.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

void pd_arguments_cleanup(pd_arguments *arguments)
{
    pd_strings_cleanup(&arguments->operands);
    for (size_t i = 0; i < PD_MAX_FLAGS; i++) {
        pd_strings_cleanup(&arguments->flags[i]);
    }
}

const char *pd_flag_value(const pd_arguments *arguments, size_t flag)
{
    return pd_strings_argv(&arguments->flags[flag])[0];
}

pd_status pd_cli_read_count(const char *text, const char *flag, unsigned most, unsigned *out,
                            pd_error *err)
{
    uint64_t count = 0;
    if (text == NULL) {
        return PD_OK;
    }
    if (!pd_parse_u64(text, &count) || count < 1 || count > most) {
        return pd_error_set(err, PD_ERR_INVALID, "%s takes a whole number from 1 to %u, not \"%s\"",
                            flag, most, text);
    }
    *out = (unsigned)count;
    return PD_OK;
}

pd_status pd_cli_check_folder(const char *path, bool must_exist, pd_error *err)
{
    struct stat info;
    if (stat(path, &info) != 0) {
        return errno == ENOENT && !must_exist ? PD_OK : pd_error_os(err, errno, "%s", path);
    }
    if (!S_ISDIR(info.st_mode)) {
        return pd_error_set(err, PD_ERR_INVALID, "%s is a file, where a folder is needed", path);
    }
    return PD_OK;
}

pd_status pd_cli_check_patterns(const pd_strings *patterns, pd_error *err)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (patterns->items[i][0] == '!') {
            return pd_error_set(err, PD_ERR_INVALID,
                                "%s: \"!\" does not negate a pattern; use --include, or write \\! "
                                "for the character",
                                patterns->items[i]);
        }
    }
    return PD_OK;
}

/* No abbreviations, as getopt has: each new flag would break some script's. */
static const pd_flag *find_flag(const pd_verb *verb, const char *word, const char **attached)
{
    for (const pd_flag *flag = verb->flags; flag->name != NULL; flag++) {
        size_t length = strlen(flag->name);
        if (pd_starts_with(word, flag->name) && (word[length] == '\0' || word[length] == '=')) {
            *attached = word[length] == '=' ? word + length + 1 : NULL;
            return flag;
        }
        if (flag->alias != NULL && pd_starts_with(word, flag->alias)) {
            *attached = word[strlen(flag->alias)] != '\0' ? word + strlen(flag->alias) : NULL;
            return flag;
        }
    }
    return NULL;
}

/* Takes the flag at *argv, and its value; leaves *argv at the last word that it took. */
static pd_status take_flag(const pd_verb *verb, char ***argv, pd_arguments *out, pd_error *err)
{
    const char *value = NULL;
    const pd_flag *flag = find_flag(verb, **argv, &value);
    if (flag == NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "this version has no flag %s", **argv);
    }
    if (flag->value == NULL && value != NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "%s takes no value", flag->name);
    }
    if (flag->value != NULL && value == NULL && (*argv)[1] != NULL &&
        !pd_starts_with((*argv)[1], "--")) {
        value = *++*argv;
    }
    if (flag->value != NULL && (value == NULL || value[0] == '\0')) {
        return pd_error_set(err, PD_ERR_INVALID, "%s needs a value: %s", flag->name, flag->value);
    }
    pd_strings *values = &out->flags[flag - verb->flags];
    if (values->count > 0 && !flag->repeats) {
        return pd_error_set(err, PD_ERR_INVALID, "%s is given twice", flag->name);
    }
    pd_strings_add(values, value != NULL ? value : "");
    return PD_OK;
}

pd_status pd_arguments_parse(const pd_verb *verb, char **argv, pd_arguments *out, pd_error *err)
{
    for (bool flags_ended = false; *argv != NULL; argv++) {
        if (flags_ended || (*argv)[0] != '-' || (*argv)[1] == '\0') {
            pd_strings_add(&out->operands, *argv);
        } else if (strcmp(*argv, "--") == 0) {
            flags_ended = true;
        } else {
            PD_TRY(take_flag(verb, &argv, out, err));
        }
    }
    if (out->operands.count < verb->min_operands) {
        return pd_error_set(err, PD_ERR_INVALID, "it needs %s", verb->operands);
    }
    if (out->operands.count > verb->max_operands) {
        return pd_error_set(err, PD_ERR_INVALID, "\"%s\" is one argument too many",
                            out->operands.items[verb->max_operands]);
    }
    return PD_OK;
}
