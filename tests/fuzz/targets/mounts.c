/* Calls on mounts. No path leaves its mount, and an overlay answers as a disk does. */
#include "base/path.h"
#include "sandbox/hostos/hostos.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/trees.h"

enum {
    MOST_CALLS = 24
};

static void add_mount(pd_hostos *os, const char *name, const char *path, pd_mount_mode mode)
{
    pd_error err;
    PD_AUTO(char) *folder = pd_path_join(fuzz_folder(), name);
    pd_mount_options options = {sizeof options, mode, 6 * PD_NAME_COST_BYTES};
    CHECK_OK(pd_hostos_mount(os, folder, path, &options, &err));
}

static pd_hostos *open_os(const char *name, pd_mount_mode mode)
{
    PD_AUTO(char) *spool = pd_path_join(fuzz_folder(), "spool");
    pd_hostos *os = NULL;
    pd_error err;
    pd_hostos_options options = {sizeof options, (const char *[]){"A=b", NULL},
                                 .max_data_bytes = 4 * PD_KIB, .scratch = spool};
    CHECK_OK(pd_hostos_new(&options, &os, &err));
    add_mount(os, name, "/m", mode);
    add_mount(os, "lower", "/m/r", PD_MOUNT_RO);
    return os;
}

static void answer(pd_hostos *os, const pd_os_call *call, pd_buffer *notes)
{
    PD_AUTO(pd_os_reply) reply = {0};
    pd_error err;
    if (pd_hostos_call(os, call, &reply, &err) != PD_OK) {
        CHECK(pd_is_refusal(err.status) && strstr(err.message, fuzz_folder()) == NULL);
        fuzz_note(notes, "%d %d\n", err.status, err.os_error);
        return;
    }
    fuzz_note(notes, "%d %o %ju ", reply.yes, reply.stat.mode, (uintmax_t)reply.stat.size_bytes);
    if (call->operation != PD_OS_URANDOM) {
        fuzz_note_bytes(notes, (pd_span){reply.data.data, reply.data.length});
    }
    for (size_t i = 0; i < reply.entry_count; i++) {
        const pd_os_entry *e = &reply.entries[i];
        fuzz_note(notes, "\n%s %d%d%d", e->path, e->is_dir, e->is_file, e->is_symlink);
    }
    fuzz_note(notes, "\n");
}

/* A line is a letter for the operation, with a for the first; a byte for its numbers and flags; a
 * path; and after a space a target. */
static pd_os_call take_call(pd_span *input)
{
    pd_span line = fuzz_take_until(input, '\n');
    pd_os_operation operation = (pd_os_operation)(fuzz_take_number(&line, 1) % 32);
    size_t bits = fuzz_take_number(&line, 1);
    pd_span path = fuzz_take_until(&line, ' ');
    return (pd_os_call){
        sizeof(pd_os_call),
        operation,
        path.length > 0 ? path.data : "",
        path.length,
        line.length > 0 ? line.data : "",
        line.length,
        .data = "data",
        .length = bits % 4,
        .offset = bits / 4 % 8,
        .depth = bits % 4,
        .links = bits / 4 % 2,
        .parents = bits % 2 != 0,
        .exist_ok = bits / 2 % 2 != 0,
    };
}

static void calls(pd_span input)
{
    static bool has_lower;
    if (!has_lower) {
        fuzz_plant("lower");
        has_lower = true;
    }
    fuzz_plant("disk");
    bool names_secret = memmem(input.data, input.length, FUZZ_SECRET, strlen(FUZZ_SECRET)) != NULL;
    PD_AUTO(pd_hostos) *disk = open_os("disk", PD_MOUNT_RW);
    PD_AUTO(pd_hostos) *overlay = open_os("lower", PD_MOUNT_OVERLAY);
    for (int i = 0; i <= MOST_CALLS; i++) {
        bool is_last = i == MOST_CALLS || input.length == 0;
        pd_os_call call =
            is_last ? (pd_os_call){sizeof call, PD_OS_SCAN, "/m", .depth = 3} : take_call(&input);
        PD_AUTO(pd_buffer) of_disk = {0};
        PD_AUTO(pd_buffer) of_overlay = {0};
        answer(disk, &call, &of_disk);
        answer(overlay, &call, &of_overlay);
        CHECK_SAME(fuzz_bytes(&of_disk), fuzz_bytes(&of_overlay));
        CHECK((names_secret && call.operation != PD_OS_READ) ||
              strstr(pd_buffer_text(&of_disk), FUZZ_SECRET) == NULL);
        if (is_last) {
            break;
        }
    }
    fuzz_check_as_planted("lower");
    fuzz_check_outside();
}

const fuzz_part fuzz_mounts[] = {{'c', calls}, {0}};
