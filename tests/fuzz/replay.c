/* Runs a target on each file of a corpus, or on one file, with no need of clang. */
#include <stdio.h>

#include "base/path.h"
#include "tests/fuzz/fuzz.h"

static pd_status replay_file(const fuzz_target *target, const char *path, char *letter,
                             pd_error *err)
{
    PD_AUTO(pd_buffer) bytes = {0};
    PD_TRY(pd_file_read(AT_FDCWD, path, &bytes, err));
    *letter = pd_buffer_text(&bytes)[0];
    (void)fprintf(stderr, "%s\n", path);
    /* With no NUL after it, as libFuzzer gives it. */
    PD_AUTO(void) *input = memcpy(pd_alloc(bytes.length), pd_buffer_text(&bytes), bytes.length);
    fuzz_target_run(target, (pd_span){input, bytes.length});
    return PD_OK;
}

static pd_status replay_corpus(const fuzz_target *target, const char *path, pd_error *err)
{
    PD_AUTO(pd_fd) folder = -1;
    PD_AUTO(pd_strings) names = {0};
    PD_TRY(pd_folder_open(AT_FDCWD, path, &folder, err));
    PD_TRY(pd_folder_names(folder, SIZE_MAX, &names, err));
    PD_AUTO(char) *letters = pd_alloc(names.count);
    for (size_t i = 0; i < names.count; i++) {
        PD_AUTO(char) *file = pd_path_join(path, names.items[i]);
        PD_TRY(replay_file(target, file, &letters[i], err));
    }
    for (const fuzz_part *part = target->parts; part->run != NULL; part++) {
        if (memchr(letters, part->letter, names.count) == NULL) {
            return pd_error_set(err, PD_ERR_NOT_FOUND, "%s has no input that starts with %c", path,
                                part->letter);
        }
    }
    return PD_OK;
}

int main(int argc, char **argv)
{
    const fuzz_target *target = argc == 3 ? fuzz_target_find(argv[1]) : NULL;
    if (target == NULL) {
        (void)fprintf(stderr, "usage: fuzz_replay TARGET CORPUS_OR_FILE\n");
        return 2;
    }
    pd_error err;
    struct stat info;
    bool is_file = stat(argv[2], &info) == 0 && S_ISREG(info.st_mode);
    if ((is_file ? replay_file(target, argv[2], &(char){0}, &err)
                 : replay_corpus(target, argv[2], &err)) != PD_OK) {
        (void)fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    return 0;
}
