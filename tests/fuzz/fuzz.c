#include "tests/fuzz/fuzz.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "base/scratch.h"

static pd_scratch *scratch;

void fuzz_target_run(const fuzz_target *target, pd_span input)
{
    /* No message may show our folder, but libFuzzer learns its name and has it quoted. */
    const char *name = scratch != NULL ? pd_path_name(scratch->path) : NULL;
    if (name != NULL && memmem(input.data, input.length, name, strlen(name)) != NULL) {
        return;
    }
    for (const fuzz_part *part = target->parts; input.length > 0 && part->run != NULL; part++) {
        if (part->letter == input.data[0]) {
            part->run((pd_span){input.data + 1, input.length - 1});
        }
    }
}

void fuzz_fail(const char *file, int line, const char *what, const char *more)
{
    (void)fprintf(stderr, "%s:%d: failed: %s\n%s\n", file, line, pd_printable(what),
                  pd_printable(more));
    abort();
}

void fuzz_check_same(pd_span a, pd_span b, const char *file, int line)
{
    if (a.length != b.length || (a.length > 0 && memcmp(a.data, b.data, a.length) != 0)) {
        fuzz_fail(
            file, line, "these differ",
            pd_format("%.*s\n--- and ---\n%.*s", (int)a.length, a.data, (int)b.length, b.data));
    }
}

pd_span fuzz_span(const char *text)
{
    return text != NULL ? (pd_span){text, strlen(text)} : (pd_span){"", 0};
}

pd_span fuzz_bytes(const pd_buffer *buffer)
{
    return (pd_span){pd_buffer_text(buffer), buffer->length};
}

pd_span fuzz_take(pd_span *input, size_t most)
{
    pd_span taken = {input->data, PD_MIN(most, input->length)};
    *input = (pd_span){input->data + taken.length, input->length - taken.length};
    return taken;
}

size_t fuzz_take_number(pd_span *input, size_t bytes)
{
    pd_span digits = fuzz_take(input, bytes);
    size_t number = 0;
    for (size_t i = 0; i < digits.length; i++) {
        number = number << 8 | (unsigned char)digits.data[i];
    }
    return number;
}

pd_span fuzz_take_until(pd_span *input, char mark)
{
    const char *end = memchr(input->data, mark, input->length);
    pd_span taken = fuzz_take(input, end != NULL ? (size_t)(end - input->data) : SIZE_MAX);
    (void)fuzz_take(input, 1);
    return taken;
}

char *fuzz_take_text(pd_span *input, char mark)
{
    pd_span text = fuzz_take_until(input, mark);
    return pd_strndup(text.data, strnlen(text.data, text.length));
}

void fuzz_note(pd_buffer *notes, const char *format, ...)
{
    char *line = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&line, format, args);
    va_end(args);
    CHECK(length >= 0);
    fuzz_note_bytes(notes, fuzz_span(line));
    free(line);
}

void fuzz_note_bytes(pd_buffer *notes, pd_span bytes)
{
    pd_error err;
    CHECK_OK(pd_buffer_add(notes, bytes.data, bytes.length, &err));
}

/* 0 while nothing is cut. */
static _Thread_local uint32_t cutter;

static size_t piece_length(size_t most)
{
    if (cutter == 0) {
        return most;
    }
    cutter = (cutter * 1103515245U + 12345U) | 1U;
    return PD_MIN(most, 1 + (cutter >> 16) % (cutter >> 31 != 0 ? 2 : 60));
}

void fuzz_check_any_split(void (*read)(pd_span input, pd_buffer *notes), pd_span input)
{
    PD_AUTO(pd_buffer) whole = {.max_bytes = PD_GIB};
    PD_AUTO(pd_buffer) pieces = {.max_bytes = PD_GIB};
    read(input, &whole);
    cutter = (uint32_t)input.length * 2654435761U | 1U;
    read(input, &pieces);
    cutter = 0;
    CHECK_SAME(fuzz_bytes(&whole), fuzz_bytes(&pieces));
}

/* The linker sends each recv of ours here. */
ssize_t fuzz_recv(int socket, void *data, size_t capacity, int flags) __asm__("__wrap_recv");

ssize_t fuzz_recv(int socket, void *data, size_t capacity, int flags)
{
    return recvfrom(socket, data, piece_length(capacity), flags, NULL, NULL);
}

/* Each piece has a block of its own, so that a read past its end is caught. */
pd_status fuzz_feed(pd_sink sink, pd_span bytes, pd_error *err)
{
    while (bytes.length > 0) {
        pd_span piece = fuzz_take(&bytes, piece_length(PD_CHUNK_BYTES));
        PD_AUTO(void) *copy = memcpy(pd_alloc(piece.length), piece.data, piece.length);
        PD_TRY(pd_sink_write(sink, copy, piece.length, err));
    }
    return PD_OK;
}

static pd_status read_piece(void *bytes, void *data, size_t capacity, size_t *length, pd_error *err)
{
    return pd_source_read(pd_span_source(bytes), data, piece_length(capacity), length, err);
}

pd_source fuzz_source(pd_span *bytes)
{
    return (pd_source){read_piece, bytes};
}

fuzz_socket fuzz_socket_open(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    return (fuzz_socket){ends[0], ends[1]};
}

void fuzz_socket_finish(const fuzz_socket *socket, pd_span bytes)
{
    CHECK(send(socket->far, bytes.data, bytes.length, MSG_NOSIGNAL) == (ssize_t)bytes.length);
    (void)shutdown(socket->far, SHUT_WR);
}

fuzz_socket fuzz_socket_of(pd_span bytes)
{
    fuzz_socket socket = fuzz_socket_open();
    fuzz_socket_finish(&socket, bytes);
    return socket;
}

void fuzz_socket_cleanup(fuzz_socket *socket)
{
    pd_fd_cleanup(&socket->near);
    pd_fd_cleanup(&socket->far);
}

void fuzz_drain(int socket, pd_buffer *into)
{
    char chunk[16 * PD_KIB];
    for (ssize_t got = 0; (got = read(socket, chunk, sizeof chunk)) > 0;) {
        fuzz_note_bytes(into, (pd_span){chunk, (size_t)got});
    }
}

static void remove_folder(void)
{
    pd_scratch_free(scratch);
}

const char *fuzz_folder(void)
{
    if (scratch == NULL) {
        pd_error err;
        PD_AUTO(char) *parent = realpath(pd_temporary_folder(), NULL);
        CHECK(parent != NULL);
        CHECK_OK(pd_scratch_new(parent, &scratch, &err));
        CHECK(atexit(remove_folder) == 0);
    }
    return scratch->path;
}

int fuzz_folder_fd(void)
{
    (void)fuzz_folder();
    return scratch->fd;
}

void fuzz_write(const char *path, pd_span content)
{
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    pd_error err;
    PD_AUTO(pd_fd) fd = openat(fuzz_folder_fd(), path, flags, 0644);
    if (fd < 0 && errno == ENOENT) {
        PD_AUTO(char) *parent = pd_path_parent(path);
        CHECK_OK(pd_folder_make(fuzz_folder_fd(), parent, 0755, &err));
        fd = openat(fuzz_folder_fd(), path, flags, 0644);
    }
    CHECK(fd >= 0);
    CHECK_OK(pd_write_all(fd, content.data, content.length, &err));
}

void fuzz_link(const char *path, const char *target)
{
    CHECK(symlinkat(target, fuzz_folder_fd(), path) == 0);
}
