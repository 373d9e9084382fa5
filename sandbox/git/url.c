#include "sandbox/git/url.h"

#include <string.h>

#include "base/path.h"
#include "base/strings.h"

void pd_git_url_cleanup(pd_git_url *url)
{
    free(url->text);
    free(url->user);
    free(url->password);
    *url = (pd_git_url){0};
}

/* The rest of a word, which may hold many URLs, and so is searched once for them all. */
typedef struct word {
    const char *end;
    const char *last_at; /* its last "@", or NULL */
} word;

static word word_from(const char *start)
{
    size_t length = strcspn(start, " \t\n");
    return (word){start + length, memrchr(start, '@', length)};
}

/* The "@" that ends the login at the start of what follows "://", or NULL. A password with a slash
 * in it makes a port that is no number, and is a secret all the same. */
static const char *login_end(const char *start, word within)
{
    size_t length = strcspn(start, "/ \t\n");
    const char *end = memrchr(start, '@', length);
    const char *colon = start[0] == '[' ? NULL : memchr(start, ':', length);
    if (end == NULL && colon != NULL &&
        colon + 1 + strspn(colon + 1, "0123456789") < start + length) {
        return within.last_at != NULL && within.last_at >= start ? within.last_at : NULL;
    }
    return end;
}

/* Unlike strstr under a sanitizer, it reads no further than it must. */
static const char *find_mark(const char *text)
{
    const char *colon = strchr(text, ':');
    while (colon != NULL && (colon[1] != '/' || colon[2] != '/')) {
        colon = strchr(colon + 1, ':');
    }
    return colon;
}

char *pd_git_without_logins(const char *text)
{
    char *result = pd_alloc(strlen(text) + 1);
    char *to = result;
    word within = {text};
    for (const char *mark; (mark = find_mark(text)) != NULL;) {
        bool is_ssh = mark - text >= 3 && pd_starts_with(mark - 3, "ssh");
        const char *start = mark + 3;
        within = start < within.end ? within : word_from(start);
        const char *end = login_end(start, within);
        to = mempcpy(to, text, (size_t)(start - text));
        text = end != NULL ? end + 1 : start;
        if (end != NULL && is_ssh) {
            to = mempcpy(to, start, strcspn(start, ":@"));
            *to++ = '@';
        }
    }
    memcpy(to, text, strlen(text) + 1);
    return result;
}

static char *percent_decoded(const char *start, const char *end)
{
    char *result = pd_alloc((size_t)(end - start) + 1);
    for (char *to = result; start < end; to++) {
        bool escaped =
            *start == '%' && end - start > 2 && strspn(start + 1, "0123456789abcdefABCDEF") >= 2;
        *to = (char)(escaped ? strtol((char[]){start[1], start[2], '\0'}, NULL, 16) : *start);
        start += escaped ? 3 : 1;
    }
    return result;
}

static void take_login(const char *text, pd_git_url *out)
{
    const char *mark = strstr(text, "://");
    const char *end = mark != NULL ? login_end(mark + 3, word_from(mark + 3)) : NULL;
    if (end != NULL) {
        const char *colon = memchr(mark + 3, ':', (size_t)(end - mark) - 3);
        out->user = percent_decoded(mark + 3, colon != NULL ? colon : end);
        out->password = percent_decoded(colon != NULL ? colon + 1 : end, end);
    }
}

static bool is_remote(const char *text)
{
    static const char *const schemes[] = {"git://", "http://", "https://", "ssh://"};
    for (const char *at = text; *at != '\0'; at++) {
        if ((unsigned char)*at < ' ') {
            return false;
        }
    }
    for (size_t i = 0; i < PD_COUNT(schemes); i++) {
        if (pd_starts_with(text, schemes[i])) {
            return true;
        }
    }
    const char *colon = text + strcspn(text, ":/");
    return colon > text && text[0] != '-' && colon[0] == ':' && colon[1] != ':' &&
           !pd_starts_with(colon, "://");
}

pd_status pd_git_url_parse(const char *text, pd_git_url *out, pd_error *err)
{
    if (text[0] == '/' || pd_starts_with(text, "file:///")) {
        PD_AUTO(char) *path = text[0] == '/'
                                  ? pd_strdup(text)
                                  : percent_decoded(text + strlen("file://"), text + strlen(text));
        out->text = pd_path_normalize(path);
        return PD_OK;
    }
    out->text = pd_git_without_logins(text);
    if (!is_remote(text)) {
        (void)pd_error_set(err, PD_ERR_INVALID, "%s is not the address of a repository", out->text);
        return pd_error_hint(err, "give an absolute path, or a URL of https, http, ssh or git");
    }
    take_login(text, out);
    return PD_OK;
}

/* The length of what a relative address cannot climb out of: the host, if there is one. */
static size_t root_length(const char *text)
{
    const char *mark = strstr(text, "://");
    if (text[0] == '/') {
        return 1;
    }
    return mark != NULL ? (size_t)(strchrnul(mark + 3, '/') - text) : strcspn(text, ":") + 1;
}

static pd_status resolve_relative(const pd_git_url *parent, const char *text, pd_git_url *out,
                                  pd_error *err)
{
    size_t root = root_length(parent->text);
    const char *old_path = parent->text + root;
    bool slash = old_path[0] == '/' || strstr(parent->text, "://") != NULL;
    PD_AUTO(char) *joined = pd_path_join(old_path + strspn(old_path, "/"), text);
    PD_AUTO(char) *path = pd_path_normalize(joined);
    if (pd_path_beneath("..", path) != NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "%s climbs out of %s", text, parent->text);
    }
    PD_AUTO(char) *whole = pd_format("%.*s%s%s", (int)root, parent->text, slash ? "/" : "", path);
    PD_TRY(pd_git_url_parse(whole, out, err));
    if (out->user == NULL) {
        out->user = pd_strdup(parent->user);
        out->password = pd_strdup(parent->password);
    }
    return PD_OK;
}

pd_status pd_git_url_of_submodule(const pd_git_url *parent, const char *text, pd_git_url *out,
                                  pd_error *err)
{
    bool relative = pd_starts_with(text, "./") || pd_starts_with(text, "../");
    PD_TRY(relative ? resolve_relative(parent, text, out, err) : pd_git_url_parse(text, out, err));
    if (out->text[0] == '/' && parent->text[0] != '/') {
        return pd_error_set(err, PD_ERR_DENIED,
                            "a remote repository may not have the host path %s as a submodule",
                            out->text);
    }
    return PD_OK;
}
