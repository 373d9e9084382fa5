#include "tests/support/mock_engine.h"

#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

void mock_engine_free(mock_engine *self)
{
    if (self->docker != NULL) {
        test_docker_close(self->docker);
    }
    mock_server_stop(self->server);
    free(self->version);
    free(self);
}

char *mock_engine_version(const char *newest, const char *oldest)
{
    struct utsname host;
    assert_int_equal(uname(&host), 0);
    const char *arch = strcmp(host.machine, "aarch64") == 0 ? "arm64" : host.machine;
    return pd_format("{\"ApiVersion\": \"%s\", \"MinAPIVersion\": \"%s\", \"Os\": \"linux\","
                     "\"Arch\": \"%s\"}",
                     newest, oldest, strcmp(arch, "x86_64") == 0 ? "amd64" : arch);
}

mock_engine *mock_engine_serve(const mock_route *first)
{
    mock_engine *self = pd_alloc(sizeof *self);
    self->version = mock_engine_version("1.41", "1.12");
    const mock_route usual[] = {
        {"/version", 200, self->version},  {"/info", 200, "{}"}, {"/containers/json", 200, "[]"},
        {"/containers/create", 201, "{}"}, {"/start", 204},      {"DELETE /v1.41/containers/", 204},
    };
    size_t count = 0;
    for (; first[count].request != NULL; count++) {
        self->routes[count] = first[count];
    }
    memcpy(self->routes + count, usual, sizeof usual);
    self->server = mock_server_start("sock", self->routes);
    test_docker_isolate();
    setenv("DOCKER_HOST", "unix://sock", 1);
    return self;
}

mock_engine *mock_engine_open(const mock_route *first)
{
    mock_engine *self = mock_engine_serve(first);
    self->docker = test_docker_open();
    return self;
}

pd_status mock_engine_start(mock_engine *self, pd_wait wait, pd_instance **out, pd_error *err)
{
    (void)mock_server_heard(self->server);
    pd_instance_spec spec = {.image = &(pd_image){0}, .saved = MOCK_IMAGE_ID};
    return pd_docker_backend.start(self->docker->engine, &spec, wait, out, err);
}

static const char frames[] = MOCK_UPGRADED "\1\0\0\0\0\0\0\3one"
                                           "\1\0\0\0\0\0\0\0"
                                           "\2\0\0\0\0\0\0\6\033oops\n"
                                           "\1\0\0\0\0\0\0\4 two";

void mock_send_frames(int fd, void *by_the_byte)
{
    size_t step = by_the_byte != NULL ? 1 : sizeof frames - 1;
    for (size_t at = 0; at < sizeof frames - 1; at += step) {
        (void)send(fd, frames + at, step, MSG_NOSIGNAL);
        usleep(1000);
    }
}

char *test_read_to_end(pd_instance *instance)
{
    pd_error err;
    PD_AUTO(pd_buffer) all = {0};
    assert_ok(pd_stream_copy(pd_fd_source(&instance->stream), pd_buffer_sink(&all), &err));
    return pd_buffer_take(&all);
}

size_t mock_count_requests(const char *heard)
{
    size_t count = 0;
    for (; (heard = strstr(heard, " HTTP/1.1\r\n")) != NULL; heard++) {
        count++;
    }
    return count;
}
