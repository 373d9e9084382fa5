#include "base/image_name.h"

#include <string.h>

#include "base/log.h"
#include "base/path.h"
#include "base/strings.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MAX_REPOSITORY_BYTES = 255,
    MAX_TAG_BYTES = 128,
};

static bool made_of(const char *text, const char *set)
{
    return text[0] != '\0' && text[strspn(text, set)] == '\0';
}

bool pd_is_image_id(const char *text)
{
    return pd_is_hex(text + (pd_starts_with(text, "sha256:") ? strlen("sha256:") : 0), 64);
}

static bool is_digest(const char *text)
{
    return (pd_starts_with(text, "sha256:") && pd_is_hex(text + strlen("sha256:"), 64)) ||
           (pd_starts_with(text, "sha512:") && pd_is_hex(text + strlen("sha512:"), 128));
}

static bool is_tag(const char *text)
{
    return made_of(text, LOWER UPPER DIGITS "_.-") && text[0] != '.' && text[0] != '-' &&
           strlen(text) <= MAX_TAG_BYTES;
}

/* Runs of letters and digits, joined by one of / . _ or by __ or by dashes. */
static bool is_path(const char *text)
{
    for (size_t run = 0; (run = strspn(text, LOWER DIGITS)) > 0;) {
        text += run;
        if (*text == '\0') {
            return true;
        }
        if (*text == '-') {
            text += strspn(text, "-");
        } else if (strchr("/._", *text) != NULL) {
            text += pd_starts_with(text, "__") ? 2 : 1;
        }
    }
    return false;
}

static bool is_registry(const char *text)
{
    size_t host = strspn(text, LOWER UPPER DIGITS ".-");
    if (text[0] == '[') {
        host = 1 + strspn(text + 1, DIGITS "abcdefABCDEF:");
        host = text[host] == ']' ? host + 1 : 0;
    }
    return host > 0 && text[0] != '.' && text[0] != '-' &&
           (text[host] == '\0' || (text[host] == ':' && made_of(text + host + 1, DIGITS)));
}

/* Ends `text` at `mark`, and returns what followed it. */
static const char *cut(char *mark)
{
    if (mark == NULL) {
        return NULL;
    }
    *mark = '\0';
    return mark + 1;
}

/* The registry that `repository` begins with, or NULL. */
static char *registry_of(const char *repository)
{
    size_t length = strcspn(repository, "/");
    PD_AUTO(char) *first = pd_strndup(repository, length);
    bool is_host = strpbrk(first, ".:" UPPER) != NULL || strcmp(first, "localhost") == 0;
    return repository[length] == '/' && is_host ? PD_TAKE(first) : NULL;
}

pd_status pd_image_name_parse(const char *name, pd_image_name *out, pd_error *err)
{
    PD_AUTO(char) *repository = pd_strdup(name);
    const char *digest = cut(strchr(repository, '@'));
    const char *tag = cut(strchr(pd_path_name(repository), ':'));
    PD_AUTO(char) *registry = registry_of(repository);
    const char *path = repository + (registry != NULL ? strlen(registry) + 1 : 0);
    if (!is_path(path) || strlen(repository) > MAX_REPOSITORY_BYTES ||
        (registry != NULL && !is_registry(registry)) || (tag != NULL && !is_tag(tag)) ||
        (digest != NULL && !is_digest(digest))) {
        PD_AUTO(char) *printable = pd_printable(name);
        pd_error_set(err, PD_ERR_INVALID, "\"%.400s\" is not the name of an image", printable);
        return pd_error_hint(err, "write [REGISTRY/]NAME[:TAG] with NAME in lower case, or "
                                  "{build: FOLDER} for a Dockerfile");
    }
    const char *version = tag != NULL ? tag : "latest";
    version = digest != NULL ? digest : version;
    out->whole = pd_format("%s%c%s", repository, digest != NULL ? '@' : ':', version);
    out->version = pd_strdup(version);
    out->registry = registry != NULL ? PD_TAKE(registry) : pd_strdup(PD_DOCKER_HUB);
    out->repository = PD_TAKE(repository);
    return PD_OK;
}

void pd_image_name_cleanup(pd_image_name *reference)
{
    free(reference->registry);
    free(reference->repository);
    free(reference->version);
    free(reference->whole);
    *reference = (pd_image_name){0};
}

char *pd_image_name_full(const pd_image_name *name)
{
    PD_AUTO(char) *written = registry_of(name->repository);
    const char *path = name->repository + (written != NULL ? strlen(written) + 1 : 0);
    if (strcmp(name->registry, PD_DOCKER_HUB) != 0 &&
        strcmp(name->registry, "index." PD_DOCKER_HUB) != 0) {
        return pd_strdup(name->repository);
    }
    return pd_format(PD_DOCKER_HUB "/%s%s", strchr(path, '/') == NULL ? "library/" : "", path);
}

const char *pd_image_name_short(const char *full)
{
    if (!pd_starts_with(full, PD_DOCKER_HUB "/")) {
        return full;
    }
    const char *path = full + strlen(PD_DOCKER_HUB "/");
    PD_AUTO(char) *mistaken = registry_of(path);
    if (mistaken != NULL) {
        return full;
    }
    bool is_official = pd_starts_with(path, "library/") && strrchr(path, '/') == strchr(path, '/');
    return is_official ? path + strlen("library/") : path;
}

pd_status pd_image_refuse_as_ours(const char *name, pd_error *err)
{
    return pd_error_set(err, PD_ERR_DENIED,
                        "%s is an image that a run has prepared or built, and this server lends "
                        "those to nobody; name the image that it started from",
                        name);
}
