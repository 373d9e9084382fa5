#include "tests/fuzz/trees.h"

#include "base/path.h"
#include "tests/fuzz/fuzz.h"

#define SECRET_FILE "outside/" FUZZ_SECRET

static pd_buffer planted;
static pd_buffer outside;

static void describe(int at, const char *name, pd_buffer *notes)
{
    struct stat info;
    CHECK(fstatat(at, name, &info, AT_SYMLINK_NOFOLLOW) == 0);
    if (!S_ISDIR(info.st_mode)) {
        fuzz_note(notes, "%o %ld %ld\n", info.st_mode, (long)info.st_nlink, (long)info.st_size);
        return;
    }
    pd_error err;
    PD_AUTO(pd_fd) folder = -1;
    PD_AUTO(pd_strings) names = {0};
    CHECK_OK(pd_folder_open(at, name, &folder, &err));
    CHECK_OK(pd_folder_names(folder, SIZE_MAX, &names, &err));
    fuzz_note(notes, "%o %zu\n", info.st_mode, names.count);
    for (size_t i = 0; i < names.count; i++) {
        fuzz_note(notes, "%s ", names.items[i]);
        describe(folder, names.items[i], notes);
    }
}

/* The first look says how it must stay. */
static void check_unchanged(const char *path, pd_buffer *first)
{
    PD_AUTO(pd_buffer) now = {0};
    describe(fuzz_folder_fd(), path, &now);
    if (first->length == 0) {
        fuzz_note_bytes(first, fuzz_bytes(&now));
    }
    CHECK_SAME(fuzz_bytes(&now), fuzz_bytes(first));
}

const char *fuzz_link_target(size_t choice)
{
    static const char *targets[] = {NULL, "../outside", ("../" SECRET_FILE), "d", "f", ".", "l"};
    if (targets[0] == NULL) {
        targets[0] = pd_path_join(fuzz_folder(), "outside");
    }
    return targets[choice % PD_COUNT(targets)];
}

void fuzz_plant(const char *path)
{
    const char *const entries[][2] = {
        {"d/g"},       {"f"},        {"a", fuzz_link_target(0)},   {"o", "../outside"},
        {"d/u", ".."}, {"l", "d/g"}, {"s", "d/u/../" SECRET_FILE},
    };
    if (outside.length == 0) {
        fuzz_write(SECRET_FILE, fuzz_span(FUZZ_SECRET));
        fuzz_check_outside();
    }
    pd_error err;
    CHECK_OK(pd_remove_tree(fuzz_folder_fd(), path, &err));
    for (size_t i = 0; i < PD_COUNT(entries); i++) {
        PD_AUTO(char) *entry = pd_path_join(path, entries[i][0]);
        if (entries[i][1] == NULL) {
            fuzz_write(entry, fuzz_span("text\n"));
        } else {
            fuzz_link(entry, entries[i][1]);
        }
    }
    if (planted.length == 0) {
        fuzz_check_as_planted(path);
    }
}

void fuzz_check_as_planted(const char *path)
{
    check_unchanged(path, &planted);
}

void fuzz_check_outside(void)
{
    check_unchanged("outside", &outside);
}
