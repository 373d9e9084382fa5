#include "sandbox/git/origin.h"

#include <string.h>
#include <sys/file.h>

#include "base/digest.h"
#include "base/path.h"
#include "sandbox/git/fetch.h"
#include "sandbox/git/graph.h"
#include "sandbox/git/pin.h"

enum {
    ID_DIGITS = 40,
    SHORTEST_ID = 4,
    SHORTEST_TRUSTED_ID = 7, /* fewer digits may well name a branch that is not fetched yet */
};

static const char heads[] = "refs/heads/";

void pd_origin_cleanup(pd_origin *origin)
{
    pd_database_free(origin->database);
    pd_gitdir_free(origin->gitdir);
    pd_refs_cleanup(&origin->refs);
    free(origin->path);
    free(origin->branch);
    *origin = (pd_origin){.url = origin->url};
}

/* The number of its digits, if it could be an id. */
static size_t id_digits(const char *revision)
{
    size_t length = strlen(revision);
    bool hex = strspn(revision, "0123456789abcdefABCDEF") == length;
    return hex && length >= SHORTEST_ID && length <= ID_DIGITS ? length : 0;
}

static bool is_host_path(const pd_origin *origin)
{
    return origin->url->text[0] == '/';
}

/* In the order of `git checkout`. A server's own remotes are no part of a clone of it. */
static const pd_ref *find_ref(const pd_origin *origin, const char *revision)
{
    static const struct {
        const char *prefix;
        const char *suffix;
        bool host_only;
    } forms[] = {
        {heads, ""},   {"refs/tags/", ""},          {"", ""},
        {"refs/", ""}, {"refs/remotes/", "", true}, {"refs/remotes/", "/HEAD", true},
    };
    const pd_ref *ref = NULL;
    for (size_t i = 0; i < PD_COUNT(forms) && ref == NULL; i++) {
        PD_AUTO(char) *name = pd_format("%s%s%s", forms[i].prefix, revision, forms[i].suffix);
        if (!forms[i].host_only || is_host_path(origin)) {
            ref = pd_refs_resolve(&origin->refs, name);
        }
    }
    return ref;
}

static pd_status no_such(const char *revision, pd_error *err)
{
    return pd_error_set(err, PD_ERR_NOT_FOUND, "it has no branch, tag or commit %s", revision);
}

static pd_status find_id(pd_origin *origin, const char *revision, pd_oid *out, pd_error *err)
{
    git_oid prefix;
    git_oid whole;
    size_t digits = id_digits(revision);
    if (digits == 0 || git_oid_fromstrn(&prefix, revision, digits) < 0) {
        return no_such(revision, err);
    }
    int code = git_odb_exists_prefix(&whole, origin->database->odb, &prefix, digits);
    if (code == GIT_EAMBIGUOUS) {
        (void)pd_error_set(err, PD_ERR_INVALID, "several of its objects start with %s", revision);
        return pd_error_hint(err, "give more digits");
    }
    PD_TRY(code == GIT_ENOTFOUND ? no_such(revision, err) : pd_git_check(code, revision, err));
    *out = pd_oid_from_git(&whole);
    return PD_OK;
}

static const pd_ref *branch_of_remote(const pd_origin *origin, const char *remote,
                                      const char *branch)
{
    PD_AUTO(char) *name = pd_format("refs/remotes/%s/%s", remote, branch);
    return pd_refs_resolve(&origin->refs, name);
}

/* The last resort of `git checkout`: the branch of that name in the default remote, or in the only
 * remote that has one. A mirror has no remotes. */
static pd_status guess_branch(pd_origin *origin, const char *revision, pd_oid *out, pd_error *err)
{
    const pd_config *config = &origin->gitdir->config;
    const pd_ref *preferred =
        branch_of_remote(origin, pd_config_get(config, "checkout.defaultremote", NULL), revision);
    const pd_ref *found = preferred;
    for (size_t i = 0; i < config->count && preferred == NULL; i++) {
        const pd_setting *setting = &config->items[i];
        bool is_remote = strcmp(setting->key, "remote.url") == 0 && setting->subsection != NULL;
        const pd_ref *ref =
            is_remote ? branch_of_remote(origin, setting->subsection, revision) : NULL;
        if (ref != NULL && found != NULL && ref != found) {
            (void)pd_error_set(err, PD_ERR_INVALID, "several of its remotes have a branch %s",
                               revision);
            return pd_error_hint(err, "name one, as in %s/%s", setting->subsection, revision);
        }
        found = ref != NULL ? ref : found;
    }
    if (found == NULL) {
        return no_such(revision, err);
    }
    *out = found->id;
    origin->branch = pd_strdup(revision);
    return PD_OK;
}

static pd_status find_commit(pd_origin *origin, const char *revision, pd_error *err)
{
    const pd_refs *refs = &origin->refs;
    const pd_ref *ref = id_digits(revision) == ID_DIGITS ? NULL : find_ref(origin, revision);
    const char *name = ref != NULL ? ref->name : NULL;
    pd_oid id = ref != NULL ? ref->id : refs->head;
    if (strcmp(revision, "HEAD") == 0) {
        name = refs->branch;
    } else if (ref == NULL) {
        pd_status status = find_id(origin, revision, &id, err);
        PD_TRY(status == PD_ERR_NOT_FOUND ? guess_branch(origin, revision, &id, err) : status);
    }
    if (pd_oid_equal(id, (pd_oid){0})) {
        return pd_error_set(err, PD_ERR_NOT_FOUND, "its HEAD has no commit");
    }
    if (name != NULL && pd_starts_with(name, heads)) {
        origin->branch = pd_strdup(name + strlen(heads));
    }
    return pd_graph_peel(origin->database, id, NULL, &origin->commit, err);
}

static pd_status look_within(const pd_walls *walls, pd_origin *origin, const char *path,
                             const char *revision, pd_error *err)
{
    pd_origin_cleanup(origin);
    if (walls == NULL || walls->root != NULL) {
        origin->path = pd_format("%s%s", walls != NULL ? walls->root : "", path);
        PD_TRY(pd_gitdir_open_walled(walls, origin->path, NULL, &origin->gitdir, err));
    }
    if (origin->gitdir == NULL) {
        return pd_error_set(err, PD_ERR_NOT_FOUND, "there is no git repository there");
    }
    PD_TRY(pd_refs_read(origin->gitdir, &origin->refs, err));
    PD_TRY(pd_database_of(origin->gitdir, &origin->database, err));
    return find_commit(origin, revision, err);
}

/* A mirror is ours, so no walls stand before it. */
static pd_status look_in(pd_origin *origin, const char *mirror, const char *revision, pd_error *err)
{
    return look_within(NULL, origin, mirror, revision, err);
}

static pd_status open_host_path(const pd_walls *walls, pd_origin *origin, const char *revision,
                                pd_error *err)
{
    static const char *const suffixes[] = {"/.git", "", ".git"};
    pd_status status = PD_ERR_NOT_FOUND;
    for (size_t i = 0;
         i < PD_COUNT(suffixes) && status == PD_ERR_NOT_FOUND && origin->gitdir == NULL; i++) {
        PD_AUTO(char) *path = pd_format("%s%s", origin->url->text, suffixes[i]);
        status = look_within(walls, origin, path, revision, err);
    }
    return status;
}

/* A mirror, locked. */
typedef struct mirror {
    char *path;
    int fd;
    const pd_clone_options *options;
} mirror;

static void mirror_cleanup(mirror *m)
{
    pd_fd_cleanup(&m->fd);
    free(m->path);
}

static pd_status write_refs(const mirror *m, const pd_refs *refs, pd_error *err)
{
    PD_AUTO(pd_buffer) packed = {.max_bytes = PD_REFS_MAX_BYTES};
    bool has_head = refs->branch != NULL || !pd_oid_equal(refs->head, (pd_oid){0});
    PD_AUTO(char) *head = has_head ? pd_refs_head_text(refs) : pd_strdup("ref: refs/unborn\n");
    PD_TRY(pd_refs_print(refs, &packed, err));
    PD_TRY(pd_file_replace(m->fd, "packed-refs", (pd_span){packed.data, packed.length}, true, err));
    return pd_file_replace(m->fd, "HEAD", (pd_span){head, strlen(head)}, true, err);
}

/* Removes what a fetch that was cut short has left. */
static pd_status remove_partial_packs(const mirror *m, pd_error *err)
{
    PD_AUTO(pd_fd) folder = -1;
    PD_AUTO(pd_strings) names = {0};
    PD_TRY(pd_folder_open(m->fd, "objects/pack", &folder, err));
    PD_TRY(pd_folder_names(folder, SIZE_MAX, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        if (!pd_ends_with(names.items[i], ".pack") && !pd_ends_with(names.items[i], ".idx")) {
            PD_TRY(pd_remove_tree(folder, names.items[i], err));
        }
    }
    return PD_OK;
}

static char *mirror_path(const char *cache, const pd_git_url *url)
{
    PD_AUTO(pd_digest) *digest = pd_digest_new();
    pd_digest_text(digest, url->text);
    return pd_format("%s/mirrors/%s", cache, pd_digest_finish(digest).hex);
}

static pd_status mirror_open(mirror *m, const pd_git_url *url, pd_error *err)
{
    m->path = mirror_path(m->options->cache, url);
    PD_TRY(pd_claim(m->options->claims, pd_path_name(m->path), m->options->wait, err));
    PD_TRY(pd_folder_make(AT_FDCWD, m->path, 0700, err));
    PD_TRY(pd_folder_open(AT_FDCWD, m->path, &m->fd, err));
    PD_TRY(pd_lock(m->fd, LOCK_EX, m->options->wait, err));
    (void)futimens(m->fd, NULL); /* its time of last use */
    struct stat info;
    if (fstatat(m->fd, "HEAD", &info, 0) == 0) {
        return remove_partial_packs(m, err);
    }
    PD_TRY(pd_folder_make(m->fd, "objects/pack", 0700, err));
    PD_TRY(pd_folder_make(m->fd, "refs", 0700, err));
    return write_refs(m, &(pd_refs){0}, err);
}

/* Fetches the branches, the tags, and what `more` names. */
static pd_status mirror_fetch(const mirror *m, const pd_git_url *url, const char *more,
                              pd_error *err)
{
    PD_AUTO(pd_strings) refspecs = {0};
    PD_AUTO(pd_refs) refs = {0};
    pd_strings_add_all(&refspecs, (const char *[]){"HEAD", "refs/heads/*:refs/heads/*",
                                                   "refs/tags/*:refs/tags/*", more, NULL});
    int64_t stall_ms = m->options->stall_ms > 0 ? m->options->stall_ms : PD_CLONE_STALL_MS;
    pd_git_route route = {url, m->options->walls, m->path, m->options->wait, stall_ms};
    PD_TRY(route.walls != NULL
               ? pd_fetch_by(&route, &refspecs, &refs, err)
               : pd_fetch(m->path, url, &refspecs, stall_ms, route.wait, &refs, err));
    return write_refs(m, &refs, err);
}

/* A commit that is on no branch may be had by its id, from some servers and with libgit2 1.5 or
 * later, or else through some other reference. */
static pd_status fetch_stray(const mirror *m, pd_origin *origin, const char *revision,
                             pd_error *err)
{
    if (id_digits(revision) == ID_DIGITS) {
        pd_status status = mirror_fetch(m, origin->url, revision, err);
        if (status == PD_ERR_TIMEOUT ||
            (status == PD_OK && look_in(origin, m->path, revision, err) == PD_OK)) {
            return status;
        }
    }
    PD_TRY(pd_wait_check(m->options->wait, err));
    PD_TRY(mirror_fetch(m, origin->url, "refs/*:refs/*", err));
    return look_in(origin, m->path, revision, err);
}

static pd_status open_remote(pd_origin *origin, const char *revision,
                             const pd_clone_options *options, pd_error *err)
{
    PD_AUTO(mirror) m = {.fd = -1, .options = options};
    PD_TRY(mirror_open(&m, origin->url, err));
    if (id_digits(revision) >= SHORTEST_TRUSTED_ID &&
        look_in(origin, m.path, revision, err) == PD_OK && origin->refs.count > 0 &&
        find_ref(origin, revision) == NULL) {
        return PD_OK;
    }
    pd_log_printf(options->log, PD_LOG_PROGRESS, "fetching %s", origin->url->text);
    PD_AUTO(char) *name =
        pd_format("%s%s", pd_starts_with(revision, "refs/") ? "" : "refs/", revision);
    PD_TRY(mirror_fetch(&m, origin->url, pd_ref_name_is_valid(name) ? name : NULL, err));
    pd_status status = look_in(origin, m.path, revision, err);
    return status == PD_ERR_NOT_FOUND && id_digits(revision) > 0
               ? fetch_stray(&m, origin, revision, err)
               : status;
}

/* It takes no lock, since a mirror only gains objects, and so waits for nobody's fetch. But a pin
 * that has outlasted its process may find the mirror swept away. */
static pd_status reopen_remote(pd_origin *origin, const char *commit,
                               const pd_clone_options *options, pd_error *err)
{
    PD_AUTO(char) *path = mirror_path(options->cache, origin->url);
    PD_TRY(pd_claim(options->claims, pd_path_name(path), options->wait, err));
    (void)utimensat(AT_FDCWD, path, NULL, 0);
    return look_in(origin, path, commit, err) == PD_OK ? PD_OK
                                                       : open_remote(origin, commit, options, err);
}

static pd_status open_pinned(pd_origin *origin, const pd_pinned *pinned,
                             const pd_clone_options *options, pd_error *err)
{
    pd_oid_text commit = pd_oid_format(pinned->commit);
    if ((is_host_path(origin) ? open_host_path(options->walls, origin, commit.hex, err)
                              : reopen_remote(origin, commit.hex, options, err)) != PD_OK) {
        /* It was there, so a list of fallbacks must not now pass over it. */
        err->status = err->status == PD_ERR_NOT_FOUND ? PD_ERR_IO : err->status;
        return pd_error_wrap(err, "read %s again", pinned->revision);
    }
    pd_pin_restore(pinned, origin);
    return PD_OK;
}

static pd_status check_revision(const char *revision, pd_error *err)
{
    PD_AUTO(char) *name = pd_format("refs/%s", revision);
    if (pd_ref_name_is_valid(name) && strcmp(revision, "@") != 0) {
        return PD_OK;
    }
    (void)pd_error_set(err, PD_ERR_INVALID, "\"%s\" cannot be the name of a branch, tag or commit",
                       revision);
    return pd_error_hint(
        err, "for an expression such as HEAD~1, give the id that `git rev-parse` prints");
}

pd_status pd_origin_open(pd_origin *origin, const char *revision, const pd_clone_options *options,
                         pd_error *err)
{
    revision = revision != NULL ? revision : "HEAD";
    PD_TRY(pd_wait_check(options->wait, err));
    PD_TRY(check_revision(revision, err));
    PD_TRY(is_host_path(origin) ? PD_OK
                                : pd_walls_check_url(options->walls, origin->url->text, err));
    const pd_pinned *pinned = pd_pin_find(options->pin, origin->url, revision);
    if (pinned != NULL) {
        return open_pinned(origin, pinned, options, err);
    }
    PD_TRY(is_host_path(origin) ? open_host_path(options->walls, origin, revision, err)
                                : open_remote(origin, revision, options, err));
    if (options->pin != NULL) {
        pd_pin_add(options->pin, origin, revision);
    }
    return PD_OK;
}
