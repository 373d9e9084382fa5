#include "sandbox/git/fetch.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/thread.h"
#include "sandbox/git/library.h"

PD_DEFINE_AUTO(git_remote, git_remote_free)

/* The caller and the thread both hold it, and the last to let go frees it. */
typedef struct job {
    atomic_int holders;
    _Atomic int64_t progress_ms; /* when there was last any */
    pd_cancel *done;
    char *folder;
    pd_git_url url;
    pd_strings refspecs;
    bool login_asked;
    bool login_refused;
    pd_refs refs;
    pd_error error;
} job;

static void job_release(job *j)
{
    if (atomic_fetch_sub(&j->holders, 1) == 1) {
        pd_cancel_free(j->done);
        pd_git_url_cleanup(&j->url);
        pd_strings_cleanup(&j->refspecs);
        pd_refs_cleanup(&j->refs);
        free(j->folder);
        free(j);
    }
}

PD_DEFINE_AUTO(job, job_release)

static int go_on(job *j)
{
    atomic_store(&j->progress_ms, pd_now_ms());
    return atomic_load(&j->holders) > 1 ? 0 : GIT_EUSER;
}

static int on_progress(const git_indexer_progress *progress, void *context)
{
    (void)progress;
    return go_on(context);
}

static int on_message(const char *text, int length, void *context)
{
    (void)text;
    (void)length;
    return go_on(context);
}

/* libgit2 asks again for as long as it is answered, so each login is offered once. */
static int on_login(git_credential **out, const char *url, const char *url_user, unsigned allowed,
                    void *context)
{
    (void)url;
    job *j = context;
    const char *user = url_user != NULL ? url_user : "git";
    if ((allowed & GIT_CREDENTIAL_USERNAME) != 0) {
        return git_credential_username_new(out, user);
    }
    bool first = !j->login_asked;
    bool has_password = j->url.user != NULL && (allowed & GIT_CREDENTIAL_USERPASS_PLAINTEXT) != 0;
    bool takes_key = (allowed & GIT_CREDENTIAL_SSH_KEY) != 0;
    j->login_asked = true;
    if (first && has_password && (!takes_key || j->url.password[0] != '\0')) {
        return git_credential_userpass_plaintext_new(out, j->url.user, j->url.password);
    }
    if (first && takes_key) {
        return git_credential_ssh_key_from_agent(out, user);
    }
    j->login_refused = true;
    return GIT_EUSER;
}

static pd_status explain(const job *j, int code, pd_error *err)
{
    /* How servers say that there is no such repository. */
    static const char *const absent[] = {
        "status code: 404",   "status code: 410",     "repository not exported",
        "no such repository", "Repository not found", "not appear to be a git repository",
    };
    if (pd_git_check(code, "fetch", err) != PD_ERR_IO && err->status != PD_ERR_NOT_FOUND) {
        return err->status;
    }
    if (j->login_refused || code == GIT_EAUTH || strstr(err->message, "status code: 403") != NULL) {
        (void)pd_error_set(err, PD_ERR_DENIED, "the server wants a login, or refused ours");
        return pd_error_hint(err, "check the address; put a login in it (https://USER:TOKEN@HOST/"
                                  "...), or for ssh add a key to the agent");
    }
    err->status = PD_ERR_IO;
    for (size_t i = 0; i < PD_COUNT(absent); i++) {
        err->status = strstr(err->message, absent[i]) != NULL ? PD_ERR_NOT_FOUND : err->status;
    }
    return err->status;
}

static pd_status list_refs(git_repository *repository, git_remote *remote, pd_refs *out,
                           pd_error *err)
{
    const git_remote_head **heads = NULL;
    size_t count = 0;
    PD_AUTO(git_odb) *odb = NULL;
    PD_TRY(pd_git_check(git_remote_ls(&heads, &count, remote), "list references", err));
    PD_TRY(pd_git_check(git_repository_odb(&odb, repository), "open git objects", err));
    for (size_t i = 0; i < count; i++) {
        const git_remote_head *head = heads[i];
        if (strcmp(head->name, "HEAD") == 0 && out->branch == NULL) {
            bool named = head->symref_target != NULL && pd_ref_name_is_valid(head->symref_target);
            out->branch = named ? pd_strdup(head->symref_target) : NULL;
            out->head = pd_oid_from_git(&head->oid);
        } else if (pd_ref_name_is_valid(head->name) && git_odb_exists(odb, &head->oid) == 1) {
            pd_refs_add(out, head->name, pd_oid_from_git(&head->oid));
        }
    }
    return PD_OK;
}

static pd_status open_remote(const char *folder, const pd_git_url *url, git_repository **repository,
                             git_remote **remote, pd_error *err)
{
    PD_TRY(pd_git_open_bare(folder, repository, err));
    return pd_git_check(git_remote_create_anonymous(remote, *repository, url->text), "fetch", err);
}

static pd_status download(job *j, pd_error *err)
{
    PD_AUTO(git_repository) *repository = NULL;
    PD_AUTO(git_remote) *remote = NULL;
    PD_TRY(open_remote(j->folder, &j->url, &repository, &remote, err));

    git_fetch_options options = GIT_FETCH_OPTIONS_INIT;
    options.callbacks.credentials = on_login;
    options.callbacks.transfer_progress = on_progress;
    options.callbacks.sideband_progress = on_message;
    options.callbacks.payload = j;
    options.proxy_opts.type = GIT_PROXY_AUTO;
#if LIBGIT2_VER_MAJOR > 1 || LIBGIT2_VER_MINOR >= 4
    /* The login would follow a redirect to another host. */
    options.follow_redirects =
        j->url.user != NULL ? GIT_REMOTE_REDIRECT_NONE : GIT_REMOTE_REDIRECT_INITIAL;
#endif
    git_strarray refspecs = {j->refspecs.items, j->refspecs.count};
    int code = git_remote_download(remote, &refspecs, &options);
    return code < 0 ? explain(j, code, err) : list_refs(repository, remote, &j->refs, err);
}

static void *work(void *context)
{
    PD_AUTO(job) *j = context;
    j->error.status = download(j, &j->error);
    pd_cancel_fire(j->done);
    return NULL;
}

/* With every signal blocked: SIGPIPE from a server that hangs up must not end the program. */
static pd_status start(job *j, pthread_t *thread, pd_error *err)
{
    atomic_store(&j->holders, 2);
    if (pd_thread_start(thread, work, j, err) != PD_OK) {
        atomic_store(&j->holders, 1);
        return err->status;
    }
    return PD_OK;
}

static pd_status await(job *j, int64_t stall_ms, pd_wait wait, pd_error *err)
{
    struct pollfd done = {.fd = pd_cancel_fd(j->done), .events = POLLIN};
    for (int64_t quiet_ms = 0; quiet_ms < stall_ms;
         quiet_ms = pd_now_ms() - atomic_load(&j->progress_ms)) {
        pd_status status = pd_poll(&done, 1, pd_wait_within(wait, stall_ms - quiet_ms), err);
        if (status != PD_ERR_TIMEOUT) {
            return status;
        }
        PD_TRY(pd_wait_check(wait, err));
    }
    (void)pd_error_set(err, PD_ERR_TIMEOUT, "the fetch made no progress for %g seconds",
                       (double)stall_ms / 1000);
    return pd_error_hint(err, "check the address, the network and any proxy, then try again");
}

pd_status pd_fetch(const char *folder, const pd_git_url *url, const pd_strings *refspecs,
                   int64_t stall_ms, pd_wait wait, pd_refs *out, pd_error *err)
{
    PD_AUTO(job) *j = pd_alloc(sizeof *j);
    atomic_init(&j->holders, 1);
    atomic_init(&j->progress_ms, pd_now_ms());
    j->folder = pd_strdup(folder);
    j->url = (pd_git_url){pd_strdup(url->text), pd_strdup(url->user), pd_strdup(url->password)};
    pd_strings_add_all(&j->refspecs, pd_strings_argv(refspecs));

    pthread_t thread;
    PD_TRY(pd_cancel_new(&j->done, err));
    PD_TRY(start(j, &thread, err));
    if (await(j, stall_ms, wait, err) != PD_OK) {
        (void)pthread_detach(thread);
        return err->status;
    }
    (void)pthread_join(thread, NULL);
    if (j->error.status != PD_OK) {
        *err = j->error;
        return err->status;
    }
    *out = j->refs;
    j->refs = (pd_refs){0};
    return PD_OK;
}

pd_status pd_fetch_by(pd_git_route *route, const pd_strings *refspecs, pd_refs *out, pd_error *err)
{
    PD_AUTO(git_repository) *repository = NULL;
    PD_AUTO(git_remote) *remote = NULL;
    PD_TRY(open_remote(route->folder, route->url, &repository, &remote, err));

    git_fetch_options options = GIT_FETCH_OPTIONS_INIT;
    options.callbacks.transport = pd_git_transport_new;
    options.callbacks.payload = route;
    int code =
        git_remote_download(remote, &(git_strarray){refspecs->items, refspecs->count}, &options);
    if (route->failure.status != PD_OK) {
        *err = route->failure;
        return pd_error_wrap(err, "fetch");
    }
    PD_TRY(pd_git_check(code, "fetch", err));
    return list_refs(repository, remote, out, err);
}
