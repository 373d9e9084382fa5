#include "api/cli/sandbox/target.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "api/cli/table.h"
#include "base/fs.h"
#include "base/thread.h"
#include "base/units.h"
#include "sandbox/copy/folder.h"
#include "sandbox/copy/tar.h"

enum {
    PATIENCE_S = 4 /* enough for the limit on requests a second */
};

pd_status pd_target_open(pd_target *target, const pd_arguments *arguments, const char *id,
                         pd_error *err)
{
    target->arguments = arguments;
    if (id != NULL && (id[0] == '\0' || id[strspn(id, "0123456789abcdef")] != '\0')) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "\"%s\" is no sandbox's id; `paddock sandbox ls` lists yours", id);
    }
    target->path = id != NULL ? pd_format("/v1/sandboxes/%s", id) : pd_strdup("/v1/sandboxes");
    return pd_remote_open(pd_remote_named(pd_flag_value(arguments, PD_TARGET_SERVER)),
                          pd_console_log(), &target->remote, err);
}

void pd_target_cleanup(pd_target *target)
{
    pd_remote_free(target->remote);
    free(target->path);
}

char *pd_target_route(const pd_target *target, const char *route)
{
    return pd_format("%s%s", target->path, route);
}

/* A pull, a copy or a diff says nothing until it is done. */
static pd_remote_request completed(const pd_target *target, pd_remote_request request)
{
    request.wait = target->wait;
    request.patience_s = PATIENCE_S;
    request.silence_ms = request.silence_ms != 0 ? request.silence_ms : (int64_t)60 * 60 * 1000;
    return request;
}

pd_status pd_target_send(const pd_target *target, pd_remote_request request, pd_remote_reply *reply,
                         pd_error *err)
{
    request = completed(target, request);
    return pd_remote_send(target->remote, &request, reply, err);
}

pd_status pd_target_ask(const pd_target *target, pd_remote_request request, json_t **out,
                        pd_error *err)
{
    request = completed(target, request);
    return pd_remote_ask(target->remote, &request, out, err);
}

/* Bytes that a thread of its own writes, as a source. Its failure is the source's. */
typedef struct relay {
    pd_status (*produce)(struct relay *relay, pd_sink sink, pd_error *err);
    const pd_target *target;
    const char *path;
    pd_entry_source tree;
    int ends[2];
    pthread_t thread;
    bool is_running;
    pd_error failure;
} relay;

static void *run_relay(void *context)
{
    relay *r = context;
    PD_AUTO(pd_fd) writer = r->ends[1];
    pd_error err;
    if (r->produce(r, pd_fd_sink(&writer), &err) != PD_OK) {
        r->failure = err;
    }
    return NULL;
}

static void relay_cleanup(relay *r)
{
    if (r->is_running) {
        close(r->ends[0]);
        pthread_join(r->thread, NULL);
        r->is_running = false;
    }
}

static pd_status start_relay(relay *r, pd_error *err)
{
    if (pipe2(r->ends, O_CLOEXEC) != 0) {
        return pd_error_os(err, errno, "make a pipe");
    }
    if (pd_thread_start(&r->thread, run_relay, r, err) != PD_OK) {
        close(r->ends[0]);
        close(r->ends[1]);
        return err->status;
    }
    r->is_running = true;
    return PD_OK;
}

static pd_status read_relay(void *context, void *data, size_t capacity, size_t *length,
                            pd_error *err)
{
    relay *r = context;
    if (r->is_running) {
        PD_TRY(pd_source_read(pd_fd_source(&r->ends[0]), data, capacity, length, err));
    }
    if (*length > 0) {
        return PD_OK;
    }
    relay_cleanup(r);
    if (r->failure.status != PD_OK) {
        *err = r->failure;
    }
    return r->failure.status;
}

static pd_status produce_tar(relay *r, pd_sink sink, pd_error *err)
{
    return pd_tar_write(r->tree, sink, err);
}

pd_status pd_target_upload(const pd_target *target, pd_remote_request request, pd_entry_source tree,
                           pd_remote_reply *reply, pd_error *err)
{
    PD_AUTO(relay) r = {produce_tar, .tree = tree};
    PD_TRY(start_relay(&r, err));
    request.body = (pd_source){read_relay, &r};
    request.body_type = "application/x-tar";
    return pd_target_send(target, request, reply, err);
}

static pd_status produce_reply(relay *r, pd_sink sink, pd_error *err)
{
    PD_AUTO(pd_remote_reply) reply = {0};
    return pd_target_send(r->target, (pd_remote_request){"GET", r->path, .reply_stream = sink},
                          &reply, err);
}

pd_status pd_target_download(const pd_target *target, const char *path, const char *folder,
                             pd_error *err)
{
    PD_AUTO(relay) r = {produce_reply, target, path};
    PD_TRY(start_relay(&r, err));
    pd_source tar = {read_relay, &r};
    return pd_folder_write(AT_FDCWD, folder, &(pd_folder_options){0}, pd_tar_source(&tar), err);
}

pd_status pd_target_has_file(const pd_target *target, const char *path, const char *cwd,
                             bool *exists, pd_error *err)
{
    PD_AUTO(char) *route = pd_target_route(target, "/exists");
    pd_remote_add_query(&route, "path", path);
    pd_remote_add_query(&route, "cwd", cwd);
    PD_AUTO(json_t) *reply = NULL;
    PD_TRY(pd_target_ask(target, (pd_remote_request){"GET", route}, &reply, err));
    const json_t *answer = json_object_get(reply, "exists");
    *exists = json_is_true(answer);
    return json_is_boolean(answer) ? PD_OK
                                   : pd_error_set(err, PD_ERR_IO, "the server gave no answer");
}

static const char *const filter_keys[] = {
    [PD_TARGET_EXCLUDE] = "exclude", [PD_TARGET_INCLUDE] = "include"};

void pd_target_filter_query(const pd_target *target, char **path)
{
    for (size_t flag = PD_TARGET_EXCLUDE; flag <= PD_TARGET_INCLUDE; flag++) {
        const pd_strings *patterns = &target->arguments->flags[flag];
        for (size_t i = 0; i < patterns->count; i++) {
            pd_remote_add_query(path, filter_keys[flag], patterns->items[i]);
        }
    }
}

void pd_target_filter_body(const pd_target *target, json_t *body)
{
    for (size_t flag = PD_TARGET_EXCLUDE; flag <= PD_TARGET_INCLUDE; flag++) {
        json_object_set_new(body, filter_keys[flag],
                            pd_json_texts(&target->arguments->flags[flag]));
    }
}

pd_status pd_body_set(json_t *body, const char *key, const char *text, pd_error *err)
{
    if (text != NULL && json_object_set_new(body, key, json_string(text)) != 0) {
        return pd_error_set(err, PD_ERR_INVALID, "%s: a server takes only UTF-8 here", key);
    }
    return PD_OK;
}

/* Checked here as well, since these messages are kinder than a pattern's. */
pd_status pd_body_set_lease(json_t *body, const char *lease, pd_error *err)
{
    int64_t lease_ms = 0;
    if (lease != NULL && pd_parse_duration(lease, &lease_ms, err) != PD_OK) {
        return pd_error_wrap(err, "--lease");
    }
    return pd_body_set(body, "lease", lease, err);
}

pd_status pd_body_set_env(json_t *body, const pd_strings *assignments, pd_error *err)
{
    json_t *env = json_object();
    json_object_set_new(body, "env", env);
    for (size_t i = 0; i < assignments->count; i++) {
        const char *sign = strchr(assignments->items[i], '=');
        if (sign == NULL || sign == assignments->items[i]) {
            return pd_error_set(err, PD_ERR_INVALID, "--env: write NAME=VALUE");
        }
        PD_AUTO(char) *name =
            pd_strndup(assignments->items[i], (size_t)(sign - assignments->items[i]));
        PD_TRY(pd_body_set(env, name, sign + 1, err));
    }
    return PD_OK;
}

int pd_target_print(const pd_target *target, const json_t *reply, const char *key)
{
    const char *text = pd_json_get_text(reply, key);
    if (text == NULL) {
        pd_console_say("paddock: the server's reply has no \"%s\"", key);
        return PD_EXIT_FAILED;
    }
    if (pd_flag_value(target->arguments, PD_TARGET_JSON) != NULL) {
        pd_console_json(reply);
    } else {
        pd_print_line("%s", text);
    }
    return PD_EXIT_DONE;
}

int pd_target_fail(const pd_error *err)
{
    return pd_console_fail(err, err->status == PD_ERR_INVALID ? PD_EXIT_BAD_INPUT : PD_EXIT_FAILED);
}
