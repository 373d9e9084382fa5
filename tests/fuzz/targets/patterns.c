/* Globs, filters, and the ignore rules of git and Docker. Each input starts with a line that is
 * the path to match. */
#include <ctype.h>
#include <fnmatch.h>

#include "base/filter.h"
#include "base/glob.h"
#include "base/path.h"
#include "sandbox/backends/docker/ignore.h"
#include "sandbox/git/ignore.h"
#include "sandbox/git/pattern.h"
#include "tests/fuzz/fuzz.h"

static bool matches(const char *pattern, const char *text, pd_glob_syntax syntax)
{
    return pd_glob_match(pattern, text, strlen(text), syntax);
}

static bool is_printable(const char *text)
{
    while (*text >= ' ' && *text <= '~') {
        text++;
    }
    return *text == '\0';
}

/* What follows a set of letters, digits, rising ranges and classes; NULL for any other set. */
static const char *skip_usual_set(const char *at)
{
    at += at[1] == '!' || at[1] == '^' ? 2 : 1;
    do {
        if (pd_starts_with(at, "[:alpha:]") || pd_starts_with(at, "[:punct:]")) {
            at += strlen("[:alpha:]");
        } else if (!isalnum(at[0])) {
            return NULL;
        } else {
            at += at[1] == '-' && isalnum(at[2]) && at[2] >= at[0] ? 3 : 1;
        }
    } while (*at != ']');
    return at + 1;
}

/* Whether it keeps to what every glob matcher reads alike. */
static bool is_usual(const char *pattern)
{
    const char *at = is_printable(pattern) ? pattern : NULL;
    while (at != NULL && *at != '\0') {
        if (pd_starts_with(at, "**") || (at[0] == '\\' && (at[1] == '\0' || at[1] == '/'))) {
            return false;
        }
        at = *at == '[' ? skip_usual_set(at) : at + (*at == '\\' ? 2 : 1);
    }
    return at != NULL;
}

static void check_glob(const char *pattern, const char *text, pd_glob_syntax syntax)
{
    bool found = matches(pattern, text, syntax);
    if (strlen(pattern) <= 32 && strlen(text) <= 32 && is_usual(pattern) && is_printable(text)) {
        CHECK(found == (fnmatch(pattern, text, syntax == PD_GLOB_GIT ? FNM_PATHNAME : 0) == 0));
    }
    for (const char *at = text; (at = strchr(at, '/')) != NULL && !found;) {
        found = matches(pattern, ++at, syntax);
    }
    PD_AUTO(char) *anywhere = pd_format("**/%s", pattern);
    CHECK(matches(anywhere, text, syntax) == found);

    PD_AUTO(char) *escaped = pd_alloc(2 * strlen(text) + 1);
    for (size_t i = 0; text[i] != '\0'; i++) {
        escaped[2 * i] = '\\';
        escaped[2 * i + 1] = text[i];
    }
    CHECK(matches(escaped, text, syntax));
}

static void glob(pd_span input)
{
    input.length = PD_MIN(input.length, 600);
    PD_AUTO(char) *text = fuzz_take_text(&input, '\n');
    PD_AUTO(char) *pattern = fuzz_take_text(&input, '\n');
    check_glob(pattern, text, PD_GLOB_PADDOCK);
    check_glob(pattern, text, PD_GLOB_GIT);
}

static char *take_path(pd_span *input)
{
    PD_AUTO(char) *path = fuzz_take_text(input, '\n');
    return pd_path_is_plain(path) && strlen(path) <= 100 ? PD_TAKE(path) : pd_strdup("a/b/c");
}

/* A line for each pattern, after + if it includes. A walk that leaves out a folder loses nothing
 * that the filter keeps. */
static void filter(pd_span input)
{
    PD_AUTO(char) *path = take_path(&input);
    PD_AUTO(pd_strings) exclude = {0};
    PD_AUTO(pd_strings) include = {0};
    while (input.length > 0 && exclude.count + include.count < 8) {
        PD_AUTO(char) *line = fuzz_take_text(&input, '\n');
        pd_strings_add(line[0] == '+' ? &include : &exclude, line + (line[0] == '+' ? 1 : 0));
    }
    for (pd_filter_kind kind = PD_FILTER_COPY; kind <= PD_FILTER_SELECT; kind++) {
        pd_filter f = {pd_strings_argv(&exclude), pd_strings_argv(&include), kind};
        bool is_kept = pd_filter_keeps(&f, path, false) || pd_filter_keeps(&f, path, true);
        for (const char *at = path; is_kept && (at = strchr(at + 1, '/')) != NULL;) {
            PD_AUTO(char) *folder = pd_strndup(path, (size_t)(at - path));
            CHECK(pd_filter_keeps(&f, folder, true) || pd_filter_may_include_beneath(&f, folder));
        }
    }
}

/* Tries every line in turn, with none of the short cuts of ignore.c and pattern.c. */
static void judge_plainly(pd_span file, const char *path, bool is_folder, bool *ignored)
{
    while (file.length > 0) {
        PD_AUTO(char) *line = fuzz_take_text(&file, '\n');
        bool negated = line[0] == '!';
        pd_pattern p = pd_pattern_parse(fuzz_span(line + (negated ? 1 : 0)));
        PD_AUTO(char) *whole = p.glob;
        const char *text = p.any_depth ? pd_path_name(path) : path;
        if (line[0] != '#' && (is_folder || !p.folders_only) && strncmp(whole, text, p.head) == 0 &&
            matches(whole + p.head, text + p.head, PD_GLOB_GIT)) {
            *ignored = !negated;
        }
    }
}

/* The root's .gitignore, and in a second section that of the folder a. */
static void gitignore(pd_span input)
{
    PD_AUTO(char) *path = take_path(&input);
    bool needs_trimming = false;
    for (const char *odd = " \r\xef"; *odd != '\0'; odd++) {
        needs_trimming |= memchr(input.data, *odd, input.length) != NULL;
    }
    pd_span outer = fuzz_take_until(&input, FUZZ_SECTION);
    PD_AUTO(pd_ignore) *rules = pd_ignore_new();
    pd_ignore_add(rules, "a", input);
    pd_ignore_add(rules, "", outer);

    bool ignored = false;
    for (const char *end = path; !ignored && *end != '\0';) {
        end = strchrnul(end + 1, '/');
        PD_AUTO(char) *part = pd_strndup(path, (size_t)(end - path));
        judge_plainly(outer, part, *end == '/', &ignored);
        if (pd_starts_with(part, "a/")) {
            judge_plainly(input, part + strlen("a/"), *end == '/', &ignored);
        }
    }
    CHECK(pd_ignore_match(rules, path, false) == ignored || needs_trimming);

    pd_ignore_add_boundary(rules, "b");
    CHECK(!pd_ignore_match(rules, path, true) || !pd_starts_with(path, "b/"));
}

/* As with a filter, a walk may trust what is said of a folder. */
static void dockerignore(pd_span input)
{
    PD_AUTO(char) *path = take_path(&input);
    input.length = PD_MIN(input.length, 300);
    PD_AUTO(char) *text = fuzz_take_text(&input, '\0');
    PD_AUTO(pd_docker_ignore) *rules = NULL;
    pd_error err;
    if (pd_docker_ignore_parse(text, "file", &rules, &err) != PD_OK) {
        CHECK(pd_is_refusal(err.status) && pd_starts_with(err.message, "file:"));
        return;
    }
    bool is_kept = !pd_docker_ignores(rules, path);
    for (const char *at = path; is_kept && (at = strchr(at + 1, '/')) != NULL;) {
        PD_AUTO(char) *folder = pd_strndup(path, (size_t)(at - path));
        CHECK(!pd_docker_ignores(rules, folder) || pd_docker_may_keep_beneath(rules, folder));
    }
}

const fuzz_part fuzz_patterns[] = {
    {'g', glob}, {'f', filter}, {'i', gitignore}, {'d', dockerignore}, {0},
};
