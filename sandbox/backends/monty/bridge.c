#include "sandbox/backends/monty/bridge.h"

#include <endian.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/process.h"

enum {
    PROTOCOL = 1, /* as in bridge.py */
    START_TIMEOUT_MS = 2 * 60 * 1000,
    LAST_WORDS_BYTES = 400,
};
#define HEAD_MAX_BYTES (4 * PD_MIB)

struct pd_bridge {
    pid_t pid;
    int socket;
    int errors; /* its stderr */
    char *description;
};

void pd_bridge_free(pd_bridge *worker)
{
    if (worker == NULL) {
        return;
    }
    if (worker->pid > 0) {
        /* Until it is reaped, no other group can have this id. */
        (void)kill(-worker->pid, SIGKILL);
        (void)pd_reap(worker->pid, (pd_wait){0});
    }
    pd_fd_cleanup(&worker->socket);
    pd_fd_cleanup(&worker->errors);
    free(worker->description);
    free(worker);
}

const char *pd_bridge_description(const pd_bridge *worker)
{
    return worker->description;
}

bool pd_message_is(const json_t *head, const char *kind)
{
    const char *own = pd_json_get_text(head, "kind");
    return own != NULL && strcmp(own, kind) == 0;
}

static pd_status report_gone(const pd_bridge *worker, pd_error *err)
{
    char text[LAST_WORDS_BYTES + 1] = {0};
    off_t from = PD_MAX(lseek(worker->errors, 0, SEEK_END) - LAST_WORDS_BYTES, 0);
    ssize_t length = pread(worker->errors, text, LAST_WORDS_BYTES, from);
    while (length > 0 && text[length - 1] == '\n') {
        text[--length] = '\0';
    }
    const char *line = strrchr(text, '\n') != NULL ? strrchr(text, '\n') + 1 : text;
    return pd_error_set(err, PD_ERR_SANDBOX, "the Monty worker has ended%s%s",
                        line[0] != '\0' ? ": " : "", line);
}

/* Moves all of the bytes in the direction of `event`. */
static pd_status transfer(pd_bridge *worker, short event, char *data, size_t length, pd_wait wait,
                          pd_error *err)
{
    while (length > 0) {
        PD_TRY(pd_wait_check(wait, err));
        ssize_t moved = event == POLLIN
                            ? recv(worker->socket, data, length, MSG_DONTWAIT)
                            : send(worker->socket, data, length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved > 0) {
            data += moved;
            length -= (size_t)moved;
        } else if (moved < 0 && (errno == EAGAIN || errno == EINTR)) {
            PD_TRY(pd_poll(&(struct pollfd){worker->socket, event}, 1, wait, err));
        } else {
            return report_gone(worker, err);
        }
    }
    return PD_OK;
}

pd_status pd_bridge_send(pd_bridge *worker, json_t *head, pd_span body, pd_wait wait, pd_error *err)
{
    PD_AUTO(json_t) *owned = head;
    PD_AUTO(char) *text = pd_json_dump(owned, false);
    uint32_t lengths[] = {htole32((uint32_t)strlen(text)), htole32((uint32_t)body.length)};
    PD_AUTO(pd_buffer) start = {0};
    PD_TRY(pd_buffer_add(&start, lengths, sizeof lengths, err));
    PD_TRY(pd_buffer_add(&start, text, strlen(text), err));
    PD_TRY(transfer(worker, POLLOUT, start.data, start.length, wait, err));
    return transfer(worker, POLLOUT, (char *)body.data, body.length, wait, err);
}

pd_status pd_bridge_receive(pd_bridge *worker, pd_wait wait, json_t **head, size_t *body_bytes,
                            pd_error *err)
{
    uint32_t lengths[2] = {0};
    PD_TRY(transfer(worker, POLLIN, (char *)lengths, sizeof lengths, wait, err));
    size_t head_bytes = le32toh(lengths[0]);
    PD_AUTO(json_t) *parsed = NULL;
    if (head_bytes <= HEAD_MAX_BYTES) {
        PD_AUTO(char) *text = pd_alloc(head_bytes + 1);
        PD_TRY(transfer(worker, POLLIN, text, head_bytes, wait, err));
        parsed = json_loadb(text, head_bytes, JSON_ALLOW_NUL, NULL);
    }
    if (!json_is_object(parsed)) {
        return pd_error_set(err, PD_ERR_SANDBOX, "the Monty worker sent a malformed message");
    }
    *head = PD_TAKE(parsed);
    *body_bytes = le32toh(lengths[1]);
    return PD_OK;
}

pd_status pd_bridge_read_body(pd_bridge *worker, size_t bytes, pd_sink to, pd_wait wait,
                              pd_error *err)
{
    char chunk[PD_CHUNK_BYTES];
    while (bytes > 0) {
        size_t part = PD_MIN(bytes, sizeof chunk);
        PD_TRY(transfer(worker, POLLIN, chunk, part, wait, err));
        PD_TRY(pd_sink_write(to, chunk, part, err));
        bytes -= part;
    }
    return PD_OK;
}

/* A path from the program's folder, or NULL if nothing is there. The caller frees it. */
static char *find_beside_program(const char *relative)
{
    PD_AUTO(char) *program = realpath("/proc/self/exe", NULL);
    PD_AUTO(char) *folder = program != NULL ? pd_path_parent(program) : NULL;
    PD_AUTO(char) *path = folder != NULL ? pd_path_join(folder, relative) : NULL;
    return path != NULL && access(path, X_OK) == 0 ? pd_path_normalize(path) : NULL;
}

/* `./dev build` leaves one beside the program. */
static char *find_python(void)
{
    const char *named = getenv("PADDOCK_PYTHON");
    if (named != NULL && named[0] != '\0') {
        return pd_strdup(named);
    }
    char *beside = find_beside_program("python/bin/python3");
    return beside != NULL ? beside : pd_strdup("python3");
}

/* `cmake --install` and the .deb bring the package's source. */
static pd_status hint_at_package(pd_error *err)
{
    PD_AUTO(char) *source = find_beside_program("../share/paddock/python");
    if (source == NULL) {
        return pd_error_hint(err,
                             "in Paddock's source folder run `./dev build`, or `pip install .` "
                             "with Python 3.11 or later; PADDOCK_PYTHON names the Python to use");
    }
    PD_AUTO(char) *word = pd_shell_word(source);
    return pd_error_hint(err,
                         "with Python 3.11 or later, run:\n"
                         "    python3 -m venv ~/paddock-env && ~/paddock-env/bin/pip install %s\n"
                         "    export PADDOCK_PYTHON=~/paddock-env/bin/python3",
                         word);
}

/* -P keeps the current folder, where an agent may have written, off Python's path. */
static pd_status launch(pd_bridge *worker, const char *python, pd_error *err)
{
    int pair[2];
    worker->errors = memfd_create("stderr", MFD_CLOEXEC);
    if (worker->errors < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
        return pd_error_os(err, errno, "start a Monty worker");
    }
    worker->socket = pair[0];
    PD_AUTO(pd_fd) theirs = pair[1];
    pd_spawn_options options = {(const char *[]){python, "-P", "-m", "paddock._monty_bridge", NULL},
                                .fds = (int[]){-1, -1, worker->errors, theirs}, .fd_count = 4};
    return pd_spawn(&options, &worker->pid, err);
}

static pd_status greet(pd_bridge *worker, const char *python, pd_wait wait, pd_error *err)
{
    PD_AUTO(json_t) *hello = NULL;
    size_t body_bytes = 0;
    PD_TRY(pd_bridge_receive(worker, wait, &hello, &body_bytes, err));
    const char *version = pd_json_get_text(hello, "version");
    if (version == NULL || json_integer_value(json_object_get(hello, "protocol")) != PROTOCOL) {
        return pd_error_set(err, PD_ERR_UNSUPPORTED, "its package is of another Paddock");
    }
    worker->description = pd_format("Monty %.40s, under %s", version, python);
    return PD_OK;
}

pd_status pd_bridge_start(pd_wait wait, pd_bridge **out, pd_error *err)
{
    PD_AUTO(pd_bridge) *worker = pd_alloc(sizeof *worker);
    *worker = (pd_bridge){.socket = -1, .errors = -1};
    PD_AUTO(char) *python = find_python();
    if (launch(worker, python, err) == PD_OK &&
        greet(worker, python, pd_wait_within(wait, START_TIMEOUT_MS), err) == PD_OK) {
        *out = PD_TAKE(worker);
        return PD_OK;
    }
    if (err->status != PD_ERR_SANDBOX && !pd_is_refusal(err->status)) {
        return pd_error_wrap(err, "start a Monty worker");
    }
    pd_error_set(err, PD_ERR_UNSUPPORTED,
                 "the monty back end needs Paddock's Python package, and %s cannot run it: %s",
                 python, err->message);
    return hint_at_package(err);
}
