#include "sandbox/backends/docker/build.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/image_name.h"
#include "base/path.h"
#include "base/walled.h"
#include "sandbox/backends/docker/built.h"
#include "sandbox/backends/docker/context.h"
#include "sandbox/backends/docker/dockerfile.h"
#include "sandbox/backends/docker/logins.h"
#include "sandbox/backends/docker/owner.h"
#include "sandbox/backends/docker/pull.h"
#include "sandbox/backends/docker/resolve.h"

enum {
    QUOTED_BYTES = 900,
    QUOTED_LINES = 12,
    STEP_REPORT_MS = 3000,
    CPU_PERIOD_US = 100000,
};

typedef struct build {
    const pd_docker *docker;
    const pd_image_source *source;
    pd_wait wait;
    char *dockerfile; /* on the host */
    pd_buffer tail;   /* of the output */
    int64_t report_at_ms;
    bool failed;
    pd_hash tag;
    char *id;
} build;

static void build_cleanup(build *self)
{
    free(self->dockerfile);
    pd_buffer_cleanup(&self->tail);
    free(self->id);
}

/* The length of the colour code at `text`, which the engine puts around a step's stderr, or 0. */
static size_t colour_length(const char *text)
{
    size_t length = pd_starts_with(text, "\033[") ? 2 + strspn(text + 2, "0123456789;") : 0;
    return length > 0 && text[length] == 'm' ? length + 1 : 0;
}

static pd_status add_output(build *self, const char *text, size_t length, pd_error *err)
{
    PD_AUTO(char) *plain = pd_alloc(length + 1);
    size_t kept = 0;
    for (size_t at = 0, colour = 0; at < length; at += PD_MAX(colour, 1)) {
        colour = colour_length(text + at);
        if (colour == 0 && text[at] != '\0') {
            plain[kept++] = text[at];
        }
    }
    PD_TRY(pd_buffer_add(&self->tail, plain, kept, err));
    pd_buffer_consume(&self->tail, self->tail.length - PD_MIN(self->tail.length, QUOTED_BYTES));
    return pd_sink_write(self->source->build_log, plain, kept, err);
}

static void report_step(build *self, const char *text)
{
    bool is_step = pd_starts_with(text, "Step ") || pd_starts_with(text, "STEP ");
    if (is_step && pd_now_ms() >= self->report_at_ms) {
        pd_log_printf(self->docker->log, PD_LOG_PROGRESS, "building %s: %.*s", self->dockerfile,
                      (int)PD_MIN(strcspn(text, "\n"), 80), text);
        self->report_at_ms = pd_now_ms() + STEP_REPORT_MS;
    }
}

static pd_status hear_build(void *context, const json_t *message, pd_error *err)
{
    build *self = context;
    const char *failure = pd_docker_stream_error(message);
    if (failure != NULL) {
        PD_AUTO(char) *words = pd_printable(failure);
        int length = (int)strlen(words) - (pd_ends_with(words, "\n") ? 1 : 0);
        self->failed = true;
        return pd_error_set(err, PD_ERR_INVALID, "%.*s", length, words);
    }
    /* Each stage names its image, and the last is the result. */
    const char *id = pd_docker_text(json_object_get(message, "aux"), "ID");
    if (id != NULL && pd_is_image_id(id)) {
        free(self->id);
        self->id = pd_strdup(id);
    }
    const json_t *output = json_object_get(message, "stream");
    if (!json_is_string(output)) {
        return PD_OK;
    }
    report_step(self, json_string_value(output));
    return add_output(self, json_string_value(output), json_string_length(output), err);
}

static void quote_last_lines(const build *self, pd_error *err)
{
    PD_AUTO(char) *text = pd_printable(pd_buffer_text(&self->tail));
    PD_AUTO(pd_strings) lines = {0};
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line != NULL;
         line = strtok_r(NULL, "\n", &rest)) {
        pd_strings_add(&lines, line);
    }
    for (size_t i = lines.count - PD_MIN(lines.count, QUOTED_LINES); i < lines.count; i++) {
        pd_error_hint(err, "| %s", lines.items[i]);
    }
}

/* A build that the engine refused or that failed in a step is the Dockerfile's fault, unless it
 * could not pull a base image. */
static void explain_failure(build *self, pd_error *err)
{
    PD_AUTO(char) *words = pd_strdup(err->message);
    PD_AUTO(char) *line = pd_format("%s\n", words);
    pd_error unlogged;
    (void)pd_sink_write(self->source->build_log, line, strlen(line), &unlogged);
    quote_last_lines(self, err);
    if (strstr(words, "returned a non-zero code") != NULL ||
        strstr(words, "while running runtime") != NULL) {
        return;
    }
    if (strstr(words, "BuildKit") != NULL || strcasestr(words, "unknown flag") != NULL ||
        strcasestr(words, "unknown instruction") != NULL) {
        pd_error_hint(err, "if the Dockerfile needs BuildKit, build it with `docker build -t NAME` "
                           "and write `image: NAME`");
    } else {
        (void)pd_docker_explain_pull(words, !pd_walls_bind(self->docker->walls) ? "REGISTRY" : NULL,
                                     err);
    }
}

/* A rebuild moves the tag. Caches that build the same image each give it a tag of their own, so
 * the engine keeps it until the last has let go. */
static pd_hash tag_of(const build *self)
{
    PD_AUTO(pd_digest) *digest = pd_digest_new();
    const char *paths[] = {self->source->build_context, self->dockerfile};
    for (size_t i = 0; i < PD_COUNT(paths); i++) {
        PD_AUTO(char) *real = pd_walled_realpath(self->docker->walls, paths[i]);
        pd_digest_text(digest, real);
    }
    pd_digest_text(digest, self->docker->cache_id.hex);
    pd_hash tag = pd_digest_finish(digest);
    tag.hex[PD_BUILT_TAG_DIGITS] = '\0';
    return tag;
}

/* The part of the query that holds its steps to the walls. 0 is no limit. */
static char *bounds_of(const build *self)
{
    const pd_walls *walls = self->docker->walls;
    const pd_limits *limits = &self->source->limits;
    if (!pd_walls_bind(walls)) {
        return pd_strdup("");
    }
    return pd_format("%s&memory=%" PRIu64 "&memswap=%" PRIu64 "&cpuperiod=%d&cpuquota=%.0f",
                     walls->open_network ? "" : "&networkmode=none", limits->memory_bytes,
                     limits->memory_bytes, CPU_PERIOD_US, limits->cpus * CPU_PERIOD_US);
}

static pd_status send_build(build *self, int *tar, const char *dockerfile_in_tar, pd_error *err)
{
    const pd_docker *docker = self->docker;
    PD_AUTO(char) *logins = NULL;
    if (!pd_walls_bind(docker->walls)) {
        PD_TRY(pd_docker_build_logins(&(pd_docker_logins){&docker->config, docker->log, self->wait},
                                      &logins, err));
    }
    PD_AUTO(char) *bounds = bounds_of(self);
    PD_AUTO(char) *escaped = pd_http_escape(dockerfile_in_tar);
    PD_AUTO(char) *path =
        pd_format("/build?dockerfile=%s&t=" PD_BUILT_REPOSITORY "%%3A%s&forcerm=1&nocache=%d%s",
                  escaped, self->tag.hex, self->source->rebuild ? 1 : 0, bounds);
    pd_docker_request request = {.method = "POST",
                                 .path = path,
                                 .header = logins,
                                 .tar = pd_fd_source(tar),
                                 .listener = {hear_build, self},
                                 .wait = self->wait,
                                 .slow = true};
    PD_AUTO(pd_docker_reply) reply = {0};
    pd_log_printf(docker->log, PD_LOG_PROGRESS, "building %s", self->dockerfile);
    self->report_at_ms = pd_now_ms() + STEP_REPORT_MS;
    if (pd_docker_call(docker, &request, &reply, err) != PD_OK) {
        if (self->failed || reply.status >= 400) {
            explain_failure(self, err);
        }
        return err->status;
    }
    if (self->id == NULL) {
        return pd_error_set(err, PD_ERR_ENGINE, "the Docker engine ended the build with no image");
    }
    return PD_OK;
}

/* Two builds that share a step would each make a layer of their own for it. Later the engine's
 * cache would give both the newer one, and an unchanged context would get another id. */
static pd_status await_turn(const build *self, pd_fd *lock, pd_error *err)
{
    PD_TRY(pd_folder_open(AT_FDCWD, self->docker->folder, lock, err));
    if (pd_lock(*lock, LOCK_EX, pd_wait_within(self->wait, STEP_REPORT_MS), err) == PD_OK) {
        return PD_OK;
    }
    PD_TRY(pd_wait_check(self->wait, err));
    pd_log_printf(self->docker->log, PD_LOG_PROGRESS, "%s waits for another build",
                  self->dockerfile);
    return pd_lock(*lock, LOCK_EX, self->wait, err);
}

static pd_status find_base(void *context, const char *name, char **id, pd_error *err)
{
    const build *self = context;
    return pd_docker_resolve_base(self->docker, name, self->wait, id, err);
}

/* The engine takes no runtime for a build, whose steps would so escape a stronger one. */
static pd_status check_runtime(const pd_docker *docker, pd_error *err)
{
    const char *wanted = docker->walls->runtime;
    const char *usual = pd_docker_text(docker->info, "DefaultRuntime");
    if (wanted == NULL || (usual != NULL && strcmp(usual, wanted) == 0)) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_UNSUPPORTED, "the Docker engine cannot build under the runtime \"%s\"",
                 wanted);
    return pd_error_hint(
        err,
        "name an image, or ask the server's operator to make that the engine's default-runtime");
}

static pd_status restate(build *self, pd_buffer *out, pd_error *err)
{
    const pd_docker *docker = self->docker;
    PD_AUTO(char) *label = pd_format(PD_DOCKER_LABEL_CACHE "=%s", docker->cache_id.hex);
    /* Its steps would have the network of the engine's host, whatever the walls say. */
    if (docker->is_podman) {
        pd_error_set(err, PD_ERR_UNSUPPORTED, "a server does not build images on Podman");
        return pd_error_hint(err, "name an image, or ask the server's operator to build it");
    }
    PD_TRY(check_runtime(docker, err));
    return pd_dockerfile_read(docker->walls, self->dockerfile,
                              &(pd_dockerfile_terms){find_base, self, label}, out, err);
}

static pd_status run_build(build *self, const pd_buffer *restated, pd_error *err)
{
    pd_docker_context context = {self->source->build_context, self->dockerfile, self->docker->walls,
                                 restated, self->docker->is_podman};
    PD_AUTO(pd_fd) lock = -1;
    PD_AUTO(pd_fd) tar = -1;
    PD_AUTO(char) *name = NULL;
    PD_TRY(await_turn(self, &lock, err));
    PD_TRY(pd_unnamed_file(self->docker->folder, &tar, err));
    PD_TRY(pd_docker_pack_context(&context, self->wait, pd_fd_sink(&tar), &name, err));
    if (lseek(tar, 0, SEEK_SET) != 0) {
        return pd_error_os(err, errno, "rewind the context");
    }
    self->tag = tag_of(self);
    PD_TRY(send_build(self, &tar, name, err));
    return pd_docker_note_built(self->docker, self->tag.hex, self->id, self->wait, err);
}

pd_status pd_docker_build(const pd_docker *docker, const pd_image_source *source, pd_wait wait,
                          char **id, pd_error *err)
{
    const char *dockerfile = source->dockerfile != NULL ? source->dockerfile : "Dockerfile";
    PD_AUTO(build) self = {.docker = docker,
                           .source = source,
                           .wait = wait,
                           .dockerfile = pd_path_join(source->build_context, dockerfile)};
    PD_AUTO(pd_buffer) restated = {0};
    PD_TRY(pd_walls_bind(docker->walls) ? restate(&self, &restated, err) : PD_OK);
    if (run_build(&self, pd_walls_bind(docker->walls) ? &restated : NULL, err) != PD_OK) {
        return pd_error_wrap(err, "build %s", self.dockerfile);
    }
    *id = PD_TAKE(self.id);
    return PD_OK;
}
