#include "sandbox/git/graph.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/copy/entry.h"
#include "sandbox/git/codec.h"

enum {
    MAX_TAG_STEPS = 64
};

typedef struct tree_entry {
    uint32_t mode; /* S_IFDIR, or one that an index has */
    pd_span name;
    pd_oid id;
} tree_entry;

static pd_status damaged(pd_oid id, pd_error *err)
{
    return pd_error_set(err, PD_ERR_INVALID, "git object %s is damaged", pd_oid_format(id).hex);
}

/* Reads a line such as "parent ID". */
static bool take_link(pd_span *text, const char *word, pd_oid *out)
{
    return pd_span_skip(text, word) && pd_oid_take(text, out) && pd_span_skip(text, "\n");
}

static bool take_entry(pd_span *tree, tree_entry *entry)
{
    pd_span digits;
    if (!pd_span_split(tree, ' ', &digits) || !pd_span_split(tree, '\0', &entry->name) ||
        tree->length < sizeof entry->id.bytes) {
        return false;
    }
    memcpy(entry->id.bytes, tree->data, sizeof entry->id.bytes);
    *tree = (pd_span){tree->data + sizeof entry->id.bytes, tree->length - sizeof entry->id.bytes};

    uint32_t mode = 0;
    for (size_t i = 0; i < digits.length; i++) {
        mode = mode << 3 | ((uint32_t)digits.data[i] & 7);
    }
    entry->mode = mode & S_IFMT;
    if (S_ISREG(mode)) {
        entry->mode |= (mode & S_IXUSR) != 0 ? 0755 : 0644;
    }
    return S_ISREG(mode) || S_ISLNK(mode) || S_ISDIR(mode) || entry->mode == PD_MODE_SUBMODULE;
}

pd_status pd_graph_peel(pd_database *database, pd_oid id, pd_oid_set *tags, pd_oid *out,
                        pd_error *err)
{
    for (int step = 0; step < MAX_TAG_STEPS; step++) {
        PD_AUTO(git_odb_object) *object = NULL;
        PD_TRY(pd_database_read(database, id, GIT_OBJECT_ANY, &object, err));
        if (git_odb_object_type(object) != GIT_OBJECT_TAG) {
            *out = id;
            return PD_OK;
        }
        if (tags != NULL) {
            (void)pd_oid_set_add(tags, id);
        }
        pd_span text = pd_object_content(object);
        if (!take_link(&text, "object ", &id)) {
            break;
        }
    }
    return damaged(id, err);
}

typedef struct lister {
    pd_database *database;
    pd_index *index;
    pd_wait wait;
    size_t seen; /* folders too: a few trees can name one another into billions */
} lister;

static pd_status list_tree(lister *l, pd_oid id, const char *folder, size_t depth, pd_error *err);

static pd_status list_entry(lister *l, const tree_entry *entry, const char *folder, size_t depth,
                            pd_error *err)
{
    PD_AUTO(char) *name = pd_strndup(entry->name.data, entry->name.length);
    PD_AUTO(char) *path = pd_path_join(folder, name);
    if (++l->seen > PD_TREE_MAX_ENTRIES || depth >= PD_TREE_MAX_DEPTH ||
        strlen(path) > PD_TREE_MAX_PATH) {
        return pd_error_set(err, PD_ERR_LIMIT, "the commit has too many files, or too long a path");
    }
    const pd_index *index = l->index;
    if (strchr(name, '/') != NULL || !pd_path_is_plain(name) ||
        (!S_ISDIR(entry->mode) && index->count > 0 &&
         strcmp(index->items[index->count - 1].path, path) >= 0)) {
        return pd_error_set(err, PD_ERR_INVALID, "the commit has a bad or repeated path: %s", path);
    }
    return S_ISDIR(entry->mode) ? list_tree(l, entry->id, path, depth + 1, err)
                                : pd_index_add(l->index, path, entry->mode, entry->id, err);
}

static pd_status list_tree(lister *l, pd_oid id, const char *folder, size_t depth, pd_error *err)
{
    PD_AUTO(git_odb_object) *tree = NULL;
    PD_TRY(pd_wait_check(l->wait, err));
    PD_TRY(pd_database_read(l->database, id, GIT_OBJECT_TREE, &tree, err));
    for (pd_span rest = pd_object_content(tree); rest.length > 0;) {
        tree_entry entry;
        if (!take_entry(&rest, &entry)) {
            return damaged(id, err);
        }
        PD_TRY(list_entry(l, &entry, folder, depth, err));
    }
    return PD_OK;
}

pd_status pd_graph_index(pd_database *database, pd_oid commit, pd_wait wait, pd_index *into,
                         pd_error *err)
{
    PD_AUTO(git_odb_object) *object = NULL;
    PD_TRY(pd_database_read(database, commit, GIT_OBJECT_COMMIT, &object, err));
    pd_span text = pd_object_content(object);
    pd_oid tree;
    if (!take_link(&text, "tree ", &tree)) {
        return damaged(commit, err);
    }
    return list_tree(&(lister){database, into, wait, 0}, tree, "", 0, err);
}

pd_status pd_graph_folder(pd_database *database, pd_oid tree, const char *folder, size_t *seen,
                          pd_index *into, pd_error *err)
{
    lister l = {database, into, .seen = *seen};
    pd_status status = list_tree(&l, tree, folder, 0, err);
    *seen = l.seen;
    return status;
}

pd_status pd_graph_shallow(const pd_gitdir *gitdir, pd_oid_set *into, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {0};
    PD_TRY(pd_gitdir_read(gitdir, gitdir->common, "shallow", &text, err));
    pd_span rest = {text.data, text.length};
    for (pd_span line; pd_span_split(&rest, '\n', &line);) {
        pd_oid id;
        if (pd_oid_take(&line, &id)) {
            (void)pd_oid_set_add(into, id);
        }
    }
    return PD_OK;
}

typedef struct reacher {
    pd_database *database;
    pd_wait wait;
    pd_oid_set *commits;
    pd_oid_set *objects;
    pd_oid_set *trees;
} reacher;

static pd_status visit(const reacher *r, pd_oid id, git_object_t type, git_odb_object **out,
                       pd_error *err)
{
    if (r->objects->count > PD_OID_SET_MAX) {
        return pd_error_set(err, PD_ERR_LIMIT, "more than %zu git objects", PD_OID_SET_MAX);
    }
    (void)pd_oid_set_add(r->objects, id);
    PD_TRY(pd_wait_check(r->wait, err));
    return pd_database_read(r->database, id, type, out, err);
}

static pd_status visit_commit(const reacher *r, pd_oid id, bool with_parents, pd_error *err)
{
    PD_AUTO(git_odb_object) *commit = NULL;
    PD_TRY(visit(r, id, GIT_OBJECT_COMMIT, &commit, err));
    pd_span text = pd_object_content(commit);
    pd_oid linked;
    if (!take_link(&text, "tree ", &linked)) {
        return damaged(id, err);
    }
    (void)pd_oid_set_add(r->trees, linked);
    while (with_parents && take_link(&text, "parent ", &linked)) {
        (void)pd_oid_set_add(r->commits, linked);
    }
    return PD_OK;
}

static pd_status visit_tree(const reacher *r, pd_oid id, pd_error *err)
{
    PD_AUTO(git_odb_object) *tree = NULL;
    PD_TRY(visit(r, id, GIT_OBJECT_TREE, &tree, err));
    for (pd_span rest = pd_object_content(tree); rest.length > 0;) {
        tree_entry entry;
        if (!take_entry(&rest, &entry)) {
            return damaged(id, err);
        }
        if (entry.mode != PD_MODE_SUBMODULE) {
            (void)pd_oid_set_add(S_ISDIR(entry.mode) ? r->trees : r->objects, entry.id);
        }
    }
    return PD_OK;
}

pd_status pd_graph_reach(pd_database *database, const pd_oid_set *shallow, pd_wait wait,
                         pd_oid_set *commits, pd_oid_set *objects, pd_error *err)
{
    /* Each set is also the queue of what is still to be read. */
    PD_AUTO(pd_oid_set) trees = {0};
    reacher r = {database, wait, commits, objects, &trees};
    for (size_t i = 0; i < commits->count; i++) {
        PD_TRY(
            visit_commit(&r, commits->items[i], !pd_oid_set_has(shallow, commits->items[i]), err));
    }
    for (size_t i = 0; i < trees.count; i++) {
        PD_TRY(visit_tree(&r, trees.items[i], err));
    }
    return PD_OK;
}
