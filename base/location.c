#include "base/location.h"

#include <string.h>

#include "base/path.h"
#include "base/strings.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD LETTERS "0123456789_+-"

/* The length of the `word` in "word:...", or 0. */
static size_t prefix_length(const char *text)
{
    size_t length = strspn(text, WORD);
    return strspn(text, LETTERS) > 0 && text[length] == ':' ? length : 0;
}

/* "scheme://..." or "user@host:...". */
static bool is_bare_url(const char *text)
{
    size_t scheme = prefix_length(text);
    size_t user = strspn(text, WORD ".");
    if (user > 0 && text[user] == '@') {
        return text[user + 1 + strspn(text + user + 1, WORD ".")] == ':';
    }
    return scheme > 0 && pd_starts_with(text + scheme, "://");
}

/* The "@" in what follows "://", or NULL. A password with a slash in it makes a port that is no
 * number, and is a secret all the same. */
static const char *login_end(const char *start)
{
    size_t length = strcspn(start, "/");
    const char *end = memrchr(start, '@', length);
    const char *colon = start[0] == '[' ? NULL : memchr(start, ':', length);
    bool is_port = colon == NULL || colon + 1 + strspn(colon + 1, "0123456789") == start + length;
    return end != NULL || is_port ? end : strrchr(start, '@');
}

/* Over HTTP a token is often given as the user's name, so there the whole login goes. */
static char *without_password(const char *text)
{
    const char *slashes = strstr(text, "://");
    const char *login = slashes != NULL ? slashes + 3 : "";
    const char *at = login_end(login);
    if (at == NULL) {
        return pd_strdup(text);
    }
    bool http = strcasestr(text, "http://") != NULL || strcasestr(text, "https://") != NULL;
    size_t user = http ? 0 : strcspn(login, ":@");
    return pd_format("%.*s%s", (int)(login + user - text), text, user > 0 ? at : at + 1);
}

pd_status pd_location_host_path(const char *path, const char *base, char **out, pd_error *err)
{
    if (path[0] == '~' && (path[1] == '\0' || path[1] == '/')) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "\"~\" is not expanded; write the whole path, or a relative one");
    }
    PD_AUTO(char) *joined = pd_path_join(base, path);
    /* After a link, ".." does not cancel the name before it. */
    *out = strstr(joined, "..") != NULL ? PD_TAKE(joined) : pd_path_normalize(joined);
    return PD_OK;
}

static pd_status parse_path(const char *pointer, const char *base, pd_location *out, pd_error *err)
{
    return pd_location_host_path(pointer, base, &out->pointer, err);
}

static pd_status parse_name(const char *pointer, const char *base, pd_location *out, pd_error *err)
{
    (void)base;
    (void)err;
    out->pointer =
        out->kind == PD_LOCATION_SANDBOX ? pd_path_normalize(pointer) : pd_strdup(pointer);
    return PD_OK;
}

static bool parse_index(const char *text, int64_t *out)
{
    if (strcmp(text, "first") == 0 || strcmp(text, "last") == 0) {
        *out = text[0] == 'f' ? 0 : -1;
        return true;
    }
    bool negative = text[0] == '-';
    uint64_t number = 0;
    if (!pd_parse_u64(negative ? text + 1 : text, &number) || number > INT64_MAX) {
        return false;
    }
    *out = negative ? -(int64_t)number : (int64_t)number;
    return true;
}

static pd_status parse_snapshot(const char *pointer, const char *base, pd_location *out,
                                pd_error *err)
{
    (void)base;
    const char *bracket = pd_ends_with(pointer, "]") ? strrchr(pointer, '[') : NULL;
    PD_AUTO(char) *index =
        bracket != NULL ? pd_strndup(bracket + 1, strlen(bracket) - 2) : pd_strdup(pointer);
    if (!parse_index(index, &out->index)) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "a snapshot is KEY[INDEX], [INDEX] or INDEX; "
                            "write the index as a number, first or last");
    }
    out->pointer = pd_strndup(pointer, bracket != NULL ? (size_t)(bracket - pointer) : 0);
    return PD_OK;
}

static pd_status parse_git(const char *pointer, const char *base, pd_location *out, pd_error *err)
{
    const char *hash = strrchr(pointer, '#');
    PD_AUTO(char) *url =
        pd_strndup(pointer, hash != NULL ? (size_t)(hash - pointer) : strlen(pointer));
    if (url[0] == '\0' || (hash != NULL && hash[1] == '\0')) {
        return pd_error_set(err, PD_ERR_INVALID, "the %s is missing; write git:URL or git:URL#REV",
                            url[0] == '\0' ? "URL" : "revision after \"#\"");
    }
    out->revision = hash != NULL ? pd_strdup(hash + 1) : NULL;
    /* As for git, a colon before any slash makes it a remote. */
    if (url[strcspn(url, ":/")] != ':') {
        return parse_path(url, base, out, err);
    }
    out->pointer = PD_TAKE(url);
    return PD_OK;
}

static const struct {
    const char *prefix;
    pd_status (*parse)(const char *pointer, const char *base, pd_location *out, pd_error *err);
    const char *needs;
} kinds[] = {
    [PD_LOCATION_LOCAL] = {"local:", parse_path, "a host path"},
    [PD_LOCATION_SANDBOX] = {"sandbox:", parse_name, "a path in the sandbox"},
    [PD_LOCATION_METADATA] = {"metadata:", parse_name, "a key of the metadata"},
    [PD_LOCATION_SNAPSHOT] = {"snapshot:", parse_snapshot, "an index, such as last"},
    [PD_LOCATION_GIT] = {"git:", parse_git, "a URL"},
    [PD_LOCATION_TRIAL] = {"trial:", parse_path, "a trial's folder"},
};

static pd_status parse(const char *text, const char *base, pd_location *out, pd_error *err)
{
    if (is_bare_url(text)) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "a URL needs a kind; for a git repository write \"git:%s\"", out->text);
    }
    for (size_t i = 0; i < PD_COUNT(kinds); i++) {
        if (!pd_starts_with(text, kinds[i].prefix)) {
            continue;
        }
        const char *pointer = text + strlen(kinds[i].prefix);
        if (pointer[0] == '\0' || pointer[0] == ' ') {
            return pd_error_set(err, PD_ERR_INVALID, "write %s right after the colon",
                                kinds[i].needs);
        }
        out->kind = (pd_location_kind)i;
        return kinds[i].parse(pointer, base, out, err);
    }
    if (prefix_length(text) > 0) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "\"%.*s\" is not one of the kinds local, sandbox, metadata, snapshot, "
                            "git and trial; for a host path write \"local:%s\"",
                            (int)prefix_length(text), text, out->text);
    }
    if (text[0] == '\0') {
        return pd_error_set(err, PD_ERR_INVALID, "it is empty; write a path, such as ./repo");
    }
    return parse_path(text, base, out, err);
}

static void location_cleanup(pd_location *location)
{
    free(location->text);
    free(location->pointer);
    free(location->revision);
}

pd_status pd_locations_add(pd_locations *list, const char *text, const char *base, pd_error *err)
{
    pd_location location = {.kind = PD_LOCATION_LOCAL, .text = without_password(text)};
    if (parse(text, base, &location, err) != PD_OK) {
        pd_error_wrap(err, "location \"%s\"", location.text);
        location_cleanup(&location);
        return err->status;
    }
    list->items = pd_grow(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = location;
    return PD_OK;
}

void pd_locations_cleanup(pd_locations *list)
{
    for (size_t i = 0; i < list->count; i++) {
        location_cleanup(&list->items[i]);
    }
    free(list->items);
    *list = (pd_locations){0};
}
