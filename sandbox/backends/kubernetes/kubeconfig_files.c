#include "sandbox/backends/kubernetes/kubeconfig_files.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/spelling.h"

static pd_kube_value value_of(const char *file, const char *key, const pd_node *node)
{
    bool is_empty = pd_node_is_null(node) || (node->text != NULL && node->text[0] == '\0');
    return (pd_kube_value){file, key, is_empty ? NULL : node, node->place};
}

pd_kube_value pd_kube_member(pd_kube_value map, const char *key)
{
    const pd_node *node = pd_node_get(map.node, key);
    return node != NULL ? value_of(map.file, key, node)
                        : (pd_kube_value){map.file, key, NULL, map.place};
}

pd_kube_value pd_kube_item(pd_kube_value list, size_t index)
{
    return value_of(list.file, list.key, list.node->entries[index].value);
}

size_t pd_kube_count(pd_kube_value list)
{
    return list.node != NULL ? list.node->count : 0;
}

char *pd_kube_place(pd_kube_value value)
{
    return pd_format("%s:%zu:%zu: %s", value.file, value.place.line, value.place.column, value.key);
}

char *pd_kube_path(pd_kube_value value, const char *path)
{
    if (path[0] == '/') {
        return pd_strdup(path);
    }
    PD_AUTO(char) *folder = pd_path_parent(value.file);
    PD_AUTO(char) *joined = pd_path_join(folder, path);
    return pd_path_normalize(joined);
}

pd_status pd_kube_mistake(pd_kube_value value, pd_error *err, const char *format, ...)
{
    char text[sizeof err->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    PD_AUTO(char) *place = pd_kube_place(value);
    PD_AUTO(char) *printable = pd_printable(text);
    return pd_error_set(err, PD_ERR_INVALID, "%s %s", place, printable);
}

pd_status pd_kube_expect(pd_kube_value value, pd_node_kind kind, pd_error *err)
{
    static const char *const names[] = {
        [PD_NODE_SCALAR] = "text", [PD_NODE_LIST] = "a list", [PD_NODE_MAP] = "a map"};
    if (value.node == NULL || value.node->kind == kind) {
        return PD_OK;
    }
    return pd_kube_mistake(value, err, "has %s where %s belongs", names[value.node->kind],
                           names[kind]);
}

pd_status pd_kube_text(pd_kube_value value, const char **out, pd_error *err)
{
    PD_TRY(pd_kube_expect(value, PD_NODE_SCALAR, err));
    *out = value.node != NULL ? value.node->text : NULL;
    return PD_OK;
}

/* kubectl reads YAML 1.1. */
pd_status pd_kube_flag(pd_kube_value value, bool *out, pd_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "n", "y"};
    *out = false;
    if (value.node == NULL) {
        return PD_OK;
    }
    for (size_t i = 0; value.node->plain && i < PD_COUNT(words); i++) {
        if (strcasecmp(value.node->text, words[i]) == 0) {
            *out = i % 2 == 1;
            return PD_OK;
        }
    }
    return pd_kube_mistake(value, err, "must be true or false, with no quotes");
}

static const char *nearest(const char *key, const char *const *known)
{
    const char *best = NULL;
    size_t best_distance = PD_FAR;
    for (; *known != NULL; known++) {
        size_t distance = pd_slip_distance(key, *known);
        if (strcmp(key, *known) == 0) {
            return NULL;
        }
        if (distance < best_distance) {
            best = *known;
            best_distance = distance;
        }
    }
    return best;
}

void pd_kube_check_spelling(pd_kube_value map, const char *const *known, pd_log log)
{
    for (size_t i = 0; i < pd_kube_count(map); i++) {
        const pd_node *key = map.node->entries[i].key;
        const char *meant = nearest(key->text, known);
        if (meant != NULL) {
            pd_log_printf(log, PD_LOG_WARNING,
                          "%s:%zu:%zu: the unknown key \"%s\" has no effect; did you mean \"%s\"?",
                          map.file, key->place.line, key->place.column, key->text, meant);
        }
    }
}

static pd_kube_value list_of(pd_kube_value root, const char *kind)
{
    return pd_kube_member(root, strcmp(kind, "cluster") == 0   ? "clusters"
                                : strcmp(kind, "context") == 0 ? "contexts"
                                                               : "users");
}

static const char *name_of(pd_kube_value item)
{
    const pd_node *name = pd_kube_member(item, "name").node;
    return name != NULL ? name->text : "";
}

static pd_status check_list(pd_kube_value root, const char *kind, pd_error *err)
{
    pd_kube_value list = list_of(root, kind);
    PD_TRY(pd_kube_expect(list, PD_NODE_LIST, err));
    PD_AUTO(json_t) *lines = json_object();
    for (size_t i = 0; i < pd_kube_count(list); i++) {
        pd_kube_value item = pd_kube_item(list, i);
        pd_kube_value name = pd_kube_member(item, "name");
        PD_TRY(pd_kube_expect(item, PD_NODE_MAP, err));
        PD_TRY(pd_kube_expect(name, PD_NODE_SCALAR, err));
        PD_TRY(pd_kube_expect(pd_kube_member(item, kind), PD_NODE_MAP, err));
        const json_t *earlier = json_object_get(lines, name_of(item));
        if (earlier != NULL) {
            return pd_kube_mistake(name, err,
                                   "\"%s\" is also that of the %s on line %lld; keep one",
                                   name_of(item), kind, json_integer_value(earlier));
        }
        json_object_set_new(lines, name_of(item), json_integer((json_int_t)name.place.line));
    }
    return PD_OK;
}

static pd_status check_word(pd_kube_value value, const char *word, pd_error *err)
{
    const char *text = NULL;
    PD_TRY(pd_kube_text(value, &text, err));
    if (text != NULL && strcmp(text, word) != 0) {
        return pd_kube_mistake(value, err, "must be %s; is this file a kubeconfig?", word);
    }
    return PD_OK;
}

static pd_status check_root(pd_kube_value root, pd_error *err)
{
    PD_TRY(pd_kube_expect(root, PD_NODE_MAP, err));
    PD_TRY(check_word(pd_kube_member(root, "kind"), "Config", err));
    PD_TRY(check_word(pd_kube_member(root, "apiVersion"), "v1", err));
    PD_TRY(pd_kube_expect(pd_kube_member(root, "current-context"), PD_NODE_SCALAR, err));
    PD_TRY(check_list(root, "cluster", err));
    PD_TRY(check_list(root, "context", err));
    return check_list(root, "user", err);
}

static pd_status parse(const char *path, pd_span bytes, pd_kube_files *files, pd_error *err)
{
    PD_AUTO(pd_mistakes) mistakes = {0};
    PD_AUTO(pd_document) *document = pd_document_parse_foreign(bytes, &mistakes);
    if (mistakes.count > 0) {
        PD_AUTO(pd_strings) lines = {0};
        pd_mistakes_report(&mistakes, path, &lines);
        return pd_error_set(err, PD_ERR_INVALID, "%s", lines.items[0]);
    }
    pd_kube_value root = value_of(path, "the kubeconfig", pd_document_root(document));
    PD_TRY(check_root(root, err));
    files->roots = pd_grow(files->roots, files->count, sizeof *files->roots);
    files->documents = pd_grow(files->documents, files->count, sizeof(pd_document *));
    files->roots[files->count] = root;
    files->documents[files->count++] = PD_TAKE(document);
    return PD_OK;
}

static pd_status add_file(const char *given, pd_kube_files *files, pd_error *err)
{
    PD_AUTO(char) *here = given[0] != '/' ? getcwd(NULL, 0) : pd_strdup("");
    if (here == NULL) {
        return pd_error_os(err, errno, "find the kubeconfig %s", given);
    }
    PD_AUTO(char) *absolute = pd_path_join(here, given);
    if (pd_strings_has(&files->sought, absolute)) {
        return PD_OK;
    }
    const char *path = absolute;
    pd_strings_adopt(&files->sought, PD_TAKE(absolute));
    if (strcmp(path, "/dev/null") == 0) { /* the usual way to ask for none */
        return PD_OK;
    }
    PD_AUTO(pd_buffer) bytes = {.max_bytes = PD_DOCUMENT_MAX_BYTES};
    if (pd_file_read(AT_FDCWD, path, &bytes, err) != PD_OK) {
        bool is_missing = err->os_error == ENOENT || err->os_error == ENOTDIR;
        return is_missing ? PD_OK : pd_error_wrap(err, "cannot use the kubeconfig");
    }
    return parse(path, (pd_span){pd_buffer_text(&bytes), bytes.length}, files, err);
}

pd_status pd_kube_files_read(pd_kube_files *files, pd_error *err)
{
    PD_AUTO(char) *list = pd_strdup(getenv("KUBECONFIG"));
    if (list != NULL && list[0] != '\0') {
        char *rest = NULL;
        for (char *at = strtok_r(list, ":", &rest); at != NULL; at = strtok_r(NULL, ":", &rest)) {
            PD_TRY(add_file(at, files, err));
        }
        return PD_OK;
    }
    const char *home = getenv("HOME");
    if (home == NULL || home[0] == '\0') {
        return PD_OK;
    }
    PD_AUTO(char) *usual = pd_path_join(home, ".kube/config");
    return add_file(usual, files, err);
}

bool pd_kube_files_find(const pd_kube_files *files, const char *kind, const char *name,
                        pd_kube_value *out)
{
    for (size_t i = 0; i < files->count; i++) {
        pd_kube_value list = list_of(files->roots[i], kind);
        for (size_t j = 0; j < pd_kube_count(list); j++) {
            if (strcmp(name_of(pd_kube_item(list, j)), name) == 0) {
                *out = pd_kube_member(pd_kube_item(list, j), kind);
                return true;
            }
        }
    }
    return false;
}

void pd_kube_files_names(const pd_kube_files *files, const char *kind, pd_strings *into)
{
    for (size_t i = 0; i < files->count; i++) {
        pd_kube_value list = list_of(files->roots[i], kind);
        for (size_t j = 0; j < pd_kube_count(list); j++) {
            pd_strings_adopt(into, pd_printable(name_of(pd_kube_item(list, j))));
        }
    }
    pd_strings_sort_unique(into);
}

void pd_kube_files_cleanup(pd_kube_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        pd_document_free(files->documents[i]);
    }
    free(files->documents);
    free(files->roots);
    pd_strings_cleanup(&files->sought);
}
