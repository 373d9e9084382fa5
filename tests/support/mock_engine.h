/* A Docker engine that is only a mock, for other versions and for faults on demand. */
#ifndef PD_TESTS_MOCK_ENGINE_H
#define PD_TESTS_MOCK_ENGINE_H

#include "tests/support/docker_testing.h"
#include "tests/support/mock_server.h"

#define MOCK_IMAGE_ID "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define MOCK_UPGRADED "HTTP/1.1 101 UPGRADED\r\n\r\n"
#define ROUTES(...) ((const mock_route[]){__VA_ARGS__, {0}})

/* An engine that works, but for the routes that a test puts first. */
typedef struct mock_engine {
    mock_route routes[16];
    char *version;
    mock_server *server;
    test_docker *docker;
} mock_engine;

/* Listens on ./sock, and sets DOCKER_HOST. The second also opens the back end on it. */
mock_engine *mock_engine_serve(const mock_route *first);
mock_engine *mock_engine_open(const mock_route *first);
void mock_engine_free(mock_engine *self);
PD_DEFINE_AUTO(mock_engine, mock_engine_free)

/* A reply to /version. The caller frees it. */
char *mock_engine_version(const char *newest, const char *oldest);

/* Starts a container from a saved state, and forgets what the server had heard before. */
pd_status mock_engine_start(mock_engine *self, pd_wait wait, pd_instance **out, pd_error *err);

/* Serves an attach with "one two" on stdout, and a line on stderr. */
void mock_send_frames(int fd, void *by_the_byte);

char *test_read_to_end(pd_instance *instance);
size_t mock_count_requests(const char *heard);

#endif
