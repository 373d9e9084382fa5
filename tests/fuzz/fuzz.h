/* What the fuzz targets share. A target is a list of parts. The first byte of an input chooses the
 * part, which gets the rest, and aborts if the code under test breaks a promise. */
#ifndef PD_TESTS_FUZZ_H
#define PD_TESTS_FUZZ_H

#include <string.h>

#include "base/fs.h"

typedef struct fuzz_part {
    char letter;
    void (*run)(pd_span input);
} fuzz_part;

typedef struct fuzz_target {
    const char *name;
    const fuzz_part *parts; /* to a zeroed one */
} fuzz_target;

const fuzz_target *fuzz_target_find(const char *name); /* or NULL */
void fuzz_target_run(const fuzz_target *target, pd_span input);

/* The second expects a pd_error called `err` in scope. */
#define CHECK(holds) ((holds) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #holds, ""))
#define CHECK_OK(call)                                                                             \
    ((call) == PD_OK ? (void)0 : fuzz_fail(__FILE__, __LINE__, #call, err.message))
#define CHECK_SAME(a, b) fuzz_check_same((a), (b), __FILE__, __LINE__)

_Noreturn void fuzz_fail(const char *file, int line, const char *what, const char *more);
void fuzz_check_same(pd_span a, pd_span b, const char *file, int line);

pd_span fuzz_span(const char *text); /* NULL is empty */
pd_span fuzz_bytes(const pd_buffer *buffer);

/* Each takes from the front of the input, and gives zero or nothing once that is empty. A text
 * ends at a NUL too, and the caller frees it. */
pd_span fuzz_take(pd_span *input, size_t most);
size_t fuzz_take_number(pd_span *input, size_t bytes);
pd_span fuzz_take_until(pd_span *input, char mark);
char *fuzz_take_text(pd_span *input, char mark);

#define FUZZ_SECTION '\f' /* between the files of one input */

/* What a reader made of its input, written down to be compared. */
void fuzz_note(pd_buffer *notes, const char *format, ...) PD_PRINTF(2);
void fuzz_note_bytes(pd_buffer *notes, pd_span bytes);

/* Has the input read twice, whole and in pieces, and checks that the notes are the same. Meanwhile
 * it decides how fuzz_feed, fuzz_source and recv(2) cut their bytes. */
void fuzz_check_any_split(void (*read)(pd_span input, pd_buffer *notes), pd_span input);

pd_status fuzz_feed(pd_sink sink, pd_span bytes, pd_error *err);
pd_source fuzz_source(pd_span *bytes);

/* A socket pair. `near` is non-blocking, and has the bytes and then their end to read. */
typedef struct fuzz_socket {
    pd_fd near;
    pd_fd far;
} fuzz_socket;

fuzz_socket fuzz_socket_open(void);
fuzz_socket fuzz_socket_of(pd_span bytes);
void fuzz_socket_finish(const fuzz_socket *socket, pd_span bytes);
void fuzz_socket_cleanup(fuzz_socket *socket);
void fuzz_drain(int socket, pd_buffer *into); /* all that is there */

/* The process's own temporary folder, free of links. The next two take paths from there. */
const char *fuzz_folder(void);
int fuzz_folder_fd(void);
void fuzz_write(const char *path, pd_span content); /* and the folders on its way */
void fuzz_link(const char *path, const char *target);

#endif
