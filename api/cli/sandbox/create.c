/* paddock sandbox create */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "api/cli/remote/gather.h"
#include "api/cli/remote/upload.h"
#include "api/cli/sandbox/target.h"
#include "base/path.h"
#include "base/units.h"

enum {
    LEASE = PD_TARGET_JSON + 1,
    IMAGE,
    BUILD,
    DOCKERFILE,
    WORKDIR,
    BACKEND,
    USER,
    CPUS,
    MEMORY,
    PIDS,
    DISK,
    ENV,
    NETWORK,
};

static pd_status set_size(json_t *keys, const char *key, const char *text, pd_error *err)
{
    uint64_t bytes = 0;
    if (text != NULL && pd_parse_size(text, &bytes, err) != PD_OK) {
        return pd_error_wrap(err, "--%s", key);
    }
    return pd_body_set(keys, key, text, err);
}

static pd_status set_limits(const pd_arguments *arguments, json_t *keys, pd_error *err)
{
    const char *cpus_text = pd_flag_value(arguments, CPUS);
    double cpus = 0;
    if (cpus_text != NULL) {
        if (pd_parse_number(cpus_text, &cpus, err) != PD_OK) {
            return pd_error_wrap(err, "--cpus");
        }
        json_object_set_new(keys, "cpus", json_real(cpus));
    }
    const char *pids_text = pd_flag_value(arguments, PIDS);
    uint64_t pids = 0;
    if (pids_text != NULL) {
        if (!pd_parse_u64(pids_text, &pids) || pids > INT64_MAX) {
            return pd_error_set(err, PD_ERR_INVALID, "--pids: write a whole number");
        }
        json_object_set_new(keys, "pids", json_integer((json_int_t)pids));
    }
    PD_TRY(set_size(keys, "memory", pd_flag_value(arguments, MEMORY), err));
    return set_size(keys, "disk", pd_flag_value(arguments, DISK), err);
}

static pd_status describe_wanted(const pd_arguments *arguments, json_t *body, pd_error *err)
{
    bool builds = pd_flag_value(arguments, BUILD) != NULL;
    if (pd_flag_value(arguments, builds ? IMAGE : DOCKERFILE) != NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "give --image, or --build with its --dockerfile");
    }
    json_t *keys = json_object();
    json_object_set_new(body, "sandbox", keys);
    const pd_strings *network = &arguments->flags[NETWORK];
    if (network->count > 0) {
        json_object_set_new(keys, "network",
                            network->count > 1 ? pd_json_texts(network)
                                               : pd_json_text(network->items[0]));
    }
    PD_TRY(pd_body_set_lease(body, pd_flag_value(arguments, LEASE), err));
    PD_TRY(pd_body_set(body, "image", pd_flag_value(arguments, IMAGE), err));
    PD_TRY(pd_body_set(body, "workdir", pd_flag_value(arguments, WORKDIR), err));
    PD_TRY(pd_body_set(keys, "backend", pd_flag_value(arguments, BACKEND), err));
    PD_TRY(pd_body_set(keys, "user", pd_flag_value(arguments, USER), err));
    PD_TRY(pd_body_set_env(keys, &arguments->flags[ENV], err));
    return set_limits(arguments, keys, err);
}

static pd_status feed_manifest(void *manifest, pd_entry_sink sink, pd_error *err)
{
    return pd_manifest_feed(manifest, (pd_wait){0}, sink, err);
}

static pd_status send_build(const pd_target *target, json_t *body, pd_remote_reply *reply,
                            pd_error *err)
{
    const char *name = pd_flag_value(target->arguments, DOCKERFILE);
    PD_AUTO(char) *folder = pd_upload_path(pd_flag_value(target->arguments, BUILD));
    PD_AUTO(char) *dockerfile = pd_path_join(folder, name != NULL ? name : "Dockerfile");
    PD_TRY(pd_cli_check_folder(folder, true, err));
    if (access(dockerfile, R_OK) != 0) {
        return pd_error_set(err, PD_ERR_INVALID, "%s: %s", dockerfile, strerror(errno));
    }
    json_t *image = json_object();
    json_object_set_new(body, "image", image);
    PD_TRY(pd_body_set(image, "build", folder, err));
    PD_TRY(pd_body_set(image, "dockerfile", dockerfile, err));

    PD_AUTO(pd_manifest) *manifest = pd_manifest_new();
    pd_manifest_add(manifest, folder, PD_NEED_NAME);
    PD_TRY(pd_gather_build(manifest, &(pd_task_image){.build = folder, .dockerfile = dockerfile},
                           target->wait, err));
    PD_AUTO(char) *keys = json_dumps(body, JSON_COMPACT | JSON_ENSURE_ASCII);
    PD_AUTO(char) *header = pd_format("Paddock-Sandbox: %s", keys);
    pd_remote_request request = {"POST", "/v1/built-sandboxes", (const char *[]){header, NULL}};
    return pd_target_upload(target, request, (pd_entry_source){feed_manifest, manifest}, reply,
                            err);
}

static int create(const pd_arguments *arguments)
{
    pd_error err;
    PD_AUTO(pd_target) target = {0};
    PD_AUTO(json_t) *body = json_object();
    if (describe_wanted(arguments, body, &err) != PD_OK ||
        pd_target_open(&target, arguments, NULL, &err) != PD_OK) {
        return pd_console_fail(&err, PD_EXIT_BAD_INPUT);
    }
    PD_AUTO(pd_remote_reply) reply = {0};
    pd_remote_request plain = {"POST", target.path, .json = body};
    if ((pd_flag_value(arguments, BUILD) != NULL
             ? send_build(&target, body, &reply, &err)
             : pd_target_send(&target, plain, &reply, &err)) == PD_OK) {
        return pd_target_print(&target, reply.json, "id");
    }
    if (pd_flag_value(arguments, PD_TARGET_JSON) != NULL && reply.json != NULL) {
        pd_console_json(reply.json);
    }
    PD_AUTO(pd_strings) mistakes = {0};
    pd_json_get_texts(reply.json, "mistakes", &mistakes);
    for (size_t i = 1; i < mistakes.count; i++) {
        pd_error_hint(&err, "%s", mistakes.items[i]);
    }
    return pd_target_fail(&err);
}

const pd_verb pd_verb_sandbox_create = {
    .name = "create",
    .operands = "",
    .summary = "Start a sandbox, and print its id.",
    .flags =
        {
            [PD_TARGET_SERVER] = PD_SERVER_FLAG,
            [PD_TARGET_JSON] = {"--json",
                                .help = "print the sandbox as JSON, or the server's refusal"},
            [LEASE] = {"--lease", NULL, "TIME", "how long it lives unless renewed; default: 15m"},
            [IMAGE] = {"--image", NULL, "NAME", "a container image; without one it is local"},
            [BUILD] = {"--build", NULL, "DIR", "build the image from this folder"},
            [DOCKERFILE] = {"--dockerfile", NULL, "PATH", "from there; default: Dockerfile"},
            [WORKDIR] = {"--workdir", NULL, "PATH", "default: the image's, else /repo"},
            [BACKEND] = {"--backend", NULL, "docker|kubernetes|local", "where it runs"},
            [USER] = {"--user", NULL, "USER", "who runs its commands; default: the image's"},
            [CPUS] = {"--cpus", NULL, "N", "the limit on cores"},
            [MEMORY] = {"--memory", NULL, "SIZE", "the limit on memory"},
            [PIDS] = {"--pids", NULL, "N", "the limit on processes and threads"},
            [DISK] = {"--disk", NULL, "SIZE", "the limit on disk space"},
            [ENV] = {"--env", "-e", "NAME=VALUE", "a variable; ${NAME} reads your secrets", true},
            [NETWORK] = {"--network", NULL, "none|open|HOST",
                         "what it may reach; hosts may be repeated", true},
        },
    .run = create,
};
