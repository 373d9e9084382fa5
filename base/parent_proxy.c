#include "base/parent_proxy.h"

#include <string.h>
#include <strings.h>

#include "base/base64.h"
#include "base/url_text.h"

enum {
    USUAL_PORT = 1080, /* curl's */
    LOGIN_MAX_BYTES = 8192,
};

/* The first of `names` that is set, and not empty; else NULL. */
static const char *first_set(const pd_strings *env, const char *const *names)
{
    for (; *names != NULL; names++) {
        const char *value = pd_env_get(env, *names);
        if (value != NULL && value[0] != '\0') {
            break;
        }
    }
    return *names;
}

char *pd_basic_login(const char *user, const char *password)
{
    PD_AUTO(char) *plain = pd_format("%s:%s", user, password);
    return pd_base64_encode((pd_span){plain, strlen(plain)});
}

/* `written` is USER or USER:PASSWORD, with a URL's escapes. NULL if one is a NUL. */
static char *encode_login(pd_span written)
{
    PD_AUTO(char) *plain = pd_percent_decode(written.data, written.length);
    if (plain == NULL) {
        return NULL;
    }
    return memchr(written.data, ':', written.length) != NULL
               ? pd_base64_encode((pd_span){plain, strlen(plain)})
               : pd_basic_login(plain, "");
}

static pd_status read_parent(const pd_strings *env, const char *const *names, pd_parent *out,
                             pd_error *err)
{
    out->variable = first_set(env, names);
    if (out->variable == NULL) {
        return PD_OK;
    }
    const char *url = pd_env_get(env, out->variable);
    const char *rest = url + (strncasecmp(url, "http://", 7) == 0 ? 7 : 0);
    PD_AUTO(char) *authority = pd_strndup(rest, strcspn(rest, "/"));
    const char *login_end = strrchr(authority, '@');
    PD_AUTO(char) *login = login_end != NULL
                               ? encode_login((pd_span){authority, (size_t)(login_end - authority)})
                               : NULL;
    if (strstr(rest, "://") != NULL || strlen(authority) > LOGIN_MAX_BYTES ||
        (login_end != NULL && login == NULL) ||
        pd_destination_parse(login_end != NULL ? login_end + 1 : authority, &out->at, err) !=
            PD_OK) {
        /* Its value may hold a password. */
        pd_error_set(err, PD_ERR_UNSUPPORTED,
                     "sandbox.network cannot send on through the proxy in the runner's $%s",
                     out->variable);
        return pd_error_hint(err, "set it to http://[USER:PASSWORD@]HOST:PORT, or unset it; a "
                                  "SOCKS or https:// proxy does not work");
    }
    out->at.port = out->at.port != 0 ? out->at.port : USUAL_PORT;
    if (login_end == NULL) {
        out->login = pd_strdup("");
        return PD_OK;
    }
    pd_strings_adopt(&out->secrets, PD_TAKE(login));
    out->login = pd_format("Proxy-Authorization: Basic %s\r\n", out->secrets.items[0]);
    return PD_OK;
}

pd_status pd_parents_read(const char *const *environment, pd_parents *out, pd_error *err)
{
    static const char *const plain[] = {"http_proxy", "all_proxy", "ALL_PROXY", NULL};
    static const char *const tunnels[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                          NULL};
    PD_AUTO(pd_strings) env = {0};
    pd_strings_add_all(&env, environment);
    const char *bypass = first_set(&env, (const char *const[]){"no_proxy", "NO_PROXY", NULL});
    out->bypass = pd_strdup(bypass != NULL ? pd_env_get(&env, bypass) : "");
    if (strcmp(out->bypass, "*") == 0) {
        return PD_OK;
    }
    PD_TRY(read_parent(&env, plain, &out->plain, err));
    return read_parent(&env, tunnels, &out->tunnels, err);
}

void pd_parents_cleanup(pd_parents *parents)
{
    free(parents->plain.login);
    free(parents->tunnels.login);
    pd_strings_cleanup(&parents->plain.secrets);
    pd_strings_cleanup(&parents->tunnels.secrets);
    free(parents->bypass);
}

/* In no_proxy a name covers those beneath it, and an IPv6 address has no brackets. */
static bool bypasses(const char *entry, const pd_destination *to)
{
    entry += strspn(entry, "*.");
    int length = (int)strcspn(entry, "/");
    bool is_bare_ipv6 = entry[0] != '[' && strchr(entry, ':') != strrchr(entry, ':');
    PD_AUTO(char) *text =
        pd_format(is_bare_ipv6 ? "[%.*s]%s" : "%.*s%s", length, entry, entry + length);
    pd_allowance parsed;
    pd_error unreadable;
    if (pd_allowance_parse(text, &parsed, &unreadable) != PD_OK ||
        (parsed.to.port != 0 && parsed.to.port != to->port)) {
        return false;
    }
    if (to->name[0] == '\0') {
        return pd_allowance_holds(&parsed, &to->address);
    }
    PD_AUTO(char) *suffix = pd_format(".%s", parsed.to.name);
    return strcmp(to->name, parsed.to.name) == 0 || pd_ends_with(to->name, suffix);
}

const pd_parent *pd_parent_for(const pd_parents *parents, const pd_destination *to, bool is_tunnel)
{
    const pd_parent *parent = is_tunnel ? &parents->tunnels : &parents->plain;
    if (parent->variable == NULL || strcmp(to->name, "localhost") == 0 ||
        pd_address_is_loopback(&to->address)) {
        return NULL;
    }
    PD_AUTO(char) *entries = pd_strdup(parents->bypass);
    for (char *rest = entries, *entry = NULL; (entry = strsep(&rest, ", ")) != NULL;) {
        if (bypasses(entry, to)) {
            return NULL;
        }
    }
    return parent;
}
