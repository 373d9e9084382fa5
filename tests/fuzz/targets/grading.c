/* Patches, JUnit reports and reward files. */
#include <git2.h>
#include <math.h>

#include "base/path.h"
#include "runner/grade/junit.h"
#include "runner/grade/patchfile/parts.h"
#include "runner/grade/reward.h"
#include "tests/fuzz/fuzz.h"

/* Each file that the patch needs has the content `old`. */
static pd_status apply(pd_span text, pd_span old, pd_held_files *files, pd_error *err)
{
    PD_AUTO(pd_patchfile) *patch = NULL;
    PD_TRY(pd_patchfile_parse("patch", text, &patch, err));
    pd_patchfile_needs(patch, files);
    for (size_t i = 0; i < files->paths.count; i++) {
        CHECK(pd_path_is_plain(files->paths.items[i]));
        CHECK(strcmp(pd_path_name(files->paths.items[i]), ".git") != 0);
    }
    for (size_t i = 0; i < patch->sources.count; i++) {
        pd_held_file *file = pd_held_files_find(files, patch->sources.items[i]);
        file->mode = PD_MODE_FILE;
        fuzz_note_bytes(&file->content, old);
    }
    PD_TRY(pd_patchfile_apply(patch, files, err));
    for (size_t i = 0; i < files->paths.count; i++) {
        uint32_t mode = files->items[i].mode;
        CHECK(mode == 0 || mode == PD_MODE_FILE || mode == PD_MODE_PROGRAM || mode == PD_MODE_LINK);
    }
    return PD_OK;
}

/* A patch, and in a second section what it applies to. */
static void patch(pd_span input)
{
    pd_span text = fuzz_take_until(&input, FUZZ_SECTION);
    PD_AUTO(pd_held_files) files = {0};
    pd_error err;
    pd_status status = apply(text, input, &files, &err);
    CHECK(status == PD_OK || (pd_is_refusal(status) && pd_starts_with(err.message, "patch")));
}

static void make_patch(pd_span old, pd_span new, uint32_t context_lines, pd_buffer *out)
{
    static bool has_library;
    has_library = has_library || git_libgit2_init() > 0;
    git_diff_options options = {GIT_DIFF_OPTIONS_VERSION, GIT_DIFF_SHOW_BINARY,
                                .context_lines = context_lines, .id_abbrev = 40};
    git_patch *made = NULL;
    git_buf text = {0};
    CHECK(git_patch_from_buffers(&made, old.data, old.length, "f", new.data, new.length, "f",
                                 &options) == 0);
    CHECK(git_patch_to_buf(&text, made) == 0);
    fuzz_note_bytes(out, (pd_span){text.ptr, text.size});
    git_buf_dispose(&text);
    git_patch_free(made);
}

/* A byte for the lines of context, and two texts in two sections. libgit2's patch from the first
 * to the second gives the second. */
static void difference(pd_span input)
{
    uint32_t context_lines = 1 + (uint32_t)fuzz_take_number(&input, 1) % 3;
    pd_span old = fuzz_take_until(&input, FUZZ_SECTION);
    PD_AUTO(pd_buffer) text = {0};
    make_patch(old, input, context_lines, &text);
    PD_AUTO(pd_held_files) files = {0};
    pd_error err;
    CHECK_OK(apply(fuzz_bytes(&text), old, &files, &err));
    const pd_held_file *file = pd_held_files_find(&files, "f");
    CHECK_SAME(file != NULL ? fuzz_bytes(&file->content) : old, input);
}

static void read_report(pd_span input, pd_buffer *notes)
{
    PD_AUTO(pd_strings) required = {0};
    pd_strings_add_all(&required, (const char *[]){"a.b.t", "a/b.py::C::t[1]", "t", NULL});
    PD_AUTO(pd_case_tally) tally = pd_case_tally_start(&required);
    PD_AUTO(pd_junit) *junit = pd_junit_new(&tally);
    pd_error err;
    bool is_report = false;
    if (fuzz_feed(pd_junit_sink(junit), input, &err) != PD_OK ||
        pd_junit_finish(junit, &is_report, &err) != PD_OK) {
        CHECK(err.status == PD_ERR_INVALID || err.status == PD_ERR_LIMIT);
        return;
    }
    PD_AUTO(char) *failed = pd_strings_join(&tally.failed, "\n");
    fuzz_note(notes, "%d %s\n", is_report, failed);
    for (size_t i = 0; i < PD_CASE_OUTCOME_COUNT; i++) {
        CHECK(is_report || tally.counts[i] == 0);
        fuzz_note(notes, "%zu ", tally.counts[i]);
    }
    for (size_t i = 0; i < required.count; i++) {
        fuzz_note(notes, "%d ", tally.outcomes[i]);
    }
    CHECK(!pd_case_tally_passes(&tally) || tally.counts[PD_CASE_PASSED] > 0);
}

static void report(pd_span input)
{
    fuzz_check_any_split(read_report, input);
}

static void reward(pd_span input)
{
    double score = NAN;
    PD_AUTO(json_t) *scores = NULL;
    pd_error err;
    pd_status status = pd_reward_parse(input, &score, &scores, &err);
    CHECK(status == PD_OK ? isfinite(score * score) : status == PD_ERR_INVALID && scores == NULL);
}

const fuzz_part fuzz_grading[] = {
    {'p', patch}, {'d', difference}, {'j', report}, {'r', reward}, {0},
};
