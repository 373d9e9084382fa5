#include "sandbox/backends/docker/instance.h"

#include <string.h>

#include "sandbox/backends/docker/removal.h"
#include "sandbox/backends/docker/volumes.h"
#include "sandbox/copy/tar.h"

static pd_status feed_guest(void *context, pd_entry_sink sink, pd_error *err)
{
    (void)context;
    pd_span program = pd_guest_program();
    pd_entry folder = {.path = &PD_GUEST_FOLDER[1], .mode = S_IFDIR | 0755};
    pd_entry file = {.path = &PD_GUEST_PATH[1], .mode = S_IFREG | 0755, .size = program.length};
    PD_TRY(pd_entry_put(sink, &folder, (pd_source){0}, err));
    return pd_entry_put(sink, &file, pd_span_source(&program), err);
}

static pd_status put_guest(const pd_docker *docker, const char *name, pd_wait wait, pd_error *err)
{
    PD_AUTO(pd_buffer) tar = {0};
    PD_TRY(pd_tar_write((pd_entry_source){feed_guest, NULL}, pd_buffer_sink(&tar), err));
    pd_span unsent = {tar.data, tar.length};
    PD_AUTO(char) *path = pd_format("/containers/%s/archive?path=%%2F&copyUIDGID=false", name);
    pd_docker_request request = {
        .method = "PUT", .path = path, .tar = pd_span_source(&unsent), .wait = wait};
    if (pd_docker_call(docker, &request, NULL, err) != PD_OK) {
        return pd_error_wrap(err, "copy the guest to %s", PD_GUEST_PATH);
    }
    return PD_OK;
}

static pd_status attach(const pd_docker *docker, pd_docker_instance *self, pd_wait wait,
                        pd_error *err)
{
    /* With no keys for detaching, since the stream may hold any bytes. */
    PD_AUTO(char) *path = pd_format(
        "/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1&detachKeys=", self->name.text);
    pd_http_tunnel *tunnel = NULL;
    if (pd_docker_hijack(docker, path, wait, &tunnel, err) != PD_OK) {
        return pd_error_wrap(err, "attach");
    }
    PD_TRY(pd_docker_pump_start(tunnel, &self->pump, err));
    self->instance.stream = pd_docker_pump_stream(self->pump);
    return PD_OK;
}

/* Attaching comes first, so that no output is lost and the guest never runs without us. */
static pd_status launch(const pd_docker *docker, pd_docker_instance *self,
                        const pd_instance_spec *spec, pd_wait wait, pd_error *err)
{
    PD_TRY(pd_docker_own_volumes(docker, self->name.text, spec->image, wait, &self->volumes, err));
    if (spec->saved == NULL) {
        PD_TRY(put_guest(docker, self->name.text, wait, err));
    }
    PD_TRY(attach(docker, self, wait, err));
    PD_AUTO(char) *path = pd_format("/containers/%s/start", self->name.text);
    pd_docker_request request = {.method = "POST", .path = path, .wait = wait};
    return pd_docker_call(docker, &request, NULL, err);
}

static pd_status check_volumes(const pd_instance_spec *spec, pd_error *err)
{
    if (spec->limits.disk_bytes == 0 || spec->image->unsavable.count == 0) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_UNSUPPORTED,
                 "the Docker engine cannot enforce sandbox.disk on the image's VOLUME %s",
                 spec->image->unsavable.items[0]);
    return pd_error_hint(err, "drop the limit, or use an image with no VOLUME");
}

/* Setup has the open network unless the task says otherwise, so this is the first thing to fail. */
static void explain_network(pd_error *err)
{
    if (strstr(err->message, "slirp4netns") != NULL ||
        strstr(err->message, "rootless netns") != NULL) {
        pd_error_hint(err, "a rootless Podman needs slirp4netns or pasta for the open network: "
                           "install one, or set sandbox.network to none or a list of hosts");
    }
}

pd_status pd_docker_start(pd_engine *engine, const pd_instance_spec *spec, pd_wait wait,
                          pd_instance **out, pd_error *err)
{
    const pd_docker *docker = pd_docker_of(engine);
    pd_docker_name name;
    PD_TRY(check_volumes(spec, err));
    PD_TRY(pd_docker_create(docker, spec, wait, &name, err));

    pd_docker_instance *self = pd_alloc(sizeof *self);
    *self = (pd_docker_instance){{engine, -1}, name, spec->limits.memory_bytes != 0};
    if (launch(docker, self, spec, wait, err) != PD_OK) {
        pd_docker_destroy(&self->instance);
        /* Someone removed the container under us: that says nothing of the image. */
        err->status = err->status == PD_ERR_NOT_FOUND ? PD_ERR_ENGINE : err->status;
        explain_network(err);
        return pd_error_wrap(err, "start a container");
    }
    *out = &self->instance;
    return PD_OK;
}

void pd_docker_destroy(pd_instance *instance)
{
    pd_docker_instance *self = pd_docker_instance_of(instance);
    /* Removal hangs while the attach connection holds unread output. */
    pd_docker_pump_free(self->pump);
    pd_docker_remove(pd_docker_of(instance->engine), self->name.text, &self->volumes);
    pd_strings_cleanup(&self->volumes);
    free(self);
}
