#include "sandbox/git/library.h"

#include <errno.h>
#include <git2/odb_backend.h>
#include <git2/sys/odb_backend.h>
#include <git2/sys/repository.h>
#include <string.h>

#include "base/thread.h"
#include "sandbox/git/loose.h"

PD_DEFINE_AUTO(git_config, git_config_free)

/* Starting libgit2 parses the system's certificates, so it is done once, when it is first needed,
 * and never undone. If it fails, so does the next call into it. */
static void start_once(void)
{
    (void)git_libgit2_init();
}

static void start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, start_once);
}

struct pd_git_starter {
    pthread_t thread;
};

static void *start_on_thread(void *unused)
{
    start();
    return unused;
}

pd_git_starter *pd_git_starter_new(void)
{
    pd_git_starter *starter = pd_alloc(sizeof *starter);
    pd_error no_thread;
    if (pd_thread_start(&starter->thread, start_on_thread, NULL, &no_thread) != PD_OK) {
        free(PD_TAKE(starter));
    }
    return starter;
}

void pd_git_starter_free(pd_git_starter *starter)
{
    if (starter != NULL) {
        pthread_join(starter->thread, NULL);
        free(starter);
    }
}

pd_status pd_git_check(int code, const char *action, pd_error *err)
{
    if (code >= 0) {
        return PD_OK;
    }
    const git_error *last = git_error_last();
    const char *cause = last != NULL && last->message != NULL ? last->message : "libgit2 failed";

    /* libgit2 keeps only the text of an errno. */
    static const int telling[] = {ENOSPC, EDQUOT, EACCES};
    for (size_t i = 0; i < PD_COUNT(telling); i++) {
        char text[128];
        if (strstr(cause, strerror_r(telling[i], text, sizeof text)) != NULL) {
            pd_status status = telling[i] == EACCES ? PD_ERR_DENIED : PD_ERR_NO_SPACE;
            return pd_error_set(err, status, "%s: %s", action, cause);
        }
    }
    return pd_error_set(err, code == GIT_ENOTFOUND ? PD_ERR_NOT_FOUND : PD_ERR_IO, "%s: %s", action,
                        cause);
}

git_oid pd_oid_to_git(pd_oid id)
{
    git_oid out;
    (void)git_oid_fromraw(&out, id.bytes);
    return out;
}

pd_oid pd_oid_from_git(const git_oid *id)
{
    pd_oid out;
    memcpy(out.bytes, id->id, sizeof out.bytes);
    return out;
}

static pd_status empty_config(git_repository *repository, pd_error *err)
{
    PD_AUTO(git_config) *config = NULL;
    PD_TRY(pd_git_check(git_config_new(&config), "make a configuration", err));
    return pd_git_check(git_repository_set_config(repository, config), "set a configuration", err);
}

pd_status pd_git_open_bare(const char *folder, git_repository **out, pd_error *err)
{
    start();
    PD_AUTO(git_repository) *repository = NULL;
    PD_TRY(pd_git_check(git_repository_open_bare(&repository, folder), folder, err));
    PD_TRY(empty_config(repository, err));
    *out = PD_TAKE(repository);
    return PD_OK;
}

static int adopt_backend(git_odb *odb, git_odb_backend *backend, int priority)
{
    int code = git_odb_add_alternate(odb, backend, priority);
    if (code < 0) {
        backend->free(backend);
    }
    return code;
}

static pd_status add_folder(git_odb *odb, const char *folder, pd_error *err)
{
    git_odb_backend *backend = NULL;
    PD_TRY(pd_git_check(git_odb_backend_pack(&backend, folder), folder, err));
    PD_TRY(pd_git_check(adopt_backend(odb, backend, 3), folder, err));
    PD_TRY(pd_git_check(adopt_backend(odb, pd_loose_reader_new(folder), 2), folder, err));
    /* For all but reading whole objects. */
    PD_TRY(pd_git_check(git_odb_backend_loose(&backend, folder, -1, 0, 0, 0), folder, err));
    return pd_git_check(adopt_backend(odb, backend, 1), folder, err);
}

pd_status pd_database_open(const pd_strings *folders, pd_database **out, pd_error *err)
{
    start();
    PD_AUTO(pd_database) *database = pd_alloc(sizeof *database);
    PD_TRY(pd_git_check(git_odb_new(&database->odb), "open git objects", err));
    for (size_t i = 0; i < folders->count; i++) {
        PD_TRY(add_folder(database->odb, folders->items[i], err));
    }
    PD_TRY(pd_git_check(git_repository_wrap_odb(&database->repository, database->odb),
                        "open git objects", err));
    PD_TRY(empty_config(database->repository, err));
    *out = PD_TAKE(database);
    return PD_OK;
}

pd_status pd_database_of(const pd_gitdir *gitdir, pd_database **out, pd_error *err)
{
    PD_AUTO(pd_strings) folders = {0};
    PD_TRY(pd_gitdir_object_folders(gitdir, &folders, err));
    return pd_database_open(&folders, out, err);
}

void pd_database_free(pd_database *database)
{
    if (database != NULL) {
        git_repository_free(database->repository);
        git_odb_free(database->odb);
        free(database);
    }
}

pd_status pd_database_read(pd_database *database, pd_oid id, git_object_t type,
                           git_odb_object **out, pd_error *err)
{
    git_oid wanted = pd_oid_to_git(id);
    PD_AUTO(git_odb_object) *object = NULL;
    if (pd_git_check(git_odb_read(&object, database->odb, &wanted), "read", err) != PD_OK) {
        return pd_error_wrap(err, "git object %s", pd_oid_format(id).hex);
    }
    if (type != GIT_OBJECT_ANY && git_odb_object_type(object) != type) {
        return pd_error_set(err, PD_ERR_INVALID, "git object %s is not a %s", pd_oid_format(id).hex,
                            git_object_type2string(type));
    }
    *out = PD_TAKE(object);
    return PD_OK;
}

pd_span pd_object_content(git_odb_object *object)
{
    return (pd_span){git_odb_object_data(object), git_odb_object_size(object)};
}
