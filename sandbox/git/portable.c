#include "sandbox/git/portable.h"

#include <string.h>

#include "sandbox/git/url.h"

#define TEXT_MAX_BYTES (256 * PD_MIB)

typedef struct carried {
    const char *name;
    bool always; /* or only with everything */
} carried;

/* No other setting is copied: the rest may hold secrets, commands and host paths. */
static const carried carried_settings[] = {
    {"core.autocrlf", true},
    {"core.eol", true},
    {"core.filemode", true},
    {"core.symlinks", true},
    {"core.sparsecheckout", true},
    {"core.sparsecheckoutcone", true},
    {"submodule.url", true},
    {"submodule.active", true},
    {"submodule.ignore", true},
    {"remote.url", false},
    {"remote.fetch", false},
    {"remote.promisor", false},
    {"remote.partialclonefilter", false},
    {"branch.remote", false},
    {"branch.merge", false},
};

static const carried shared_files[] = {
    {"info/exclude", true}, {"info/attributes", true}, {"shallow", false}};

static const carried worktree_files[] = {
    {"info/sparse-checkout", true}, {"logs/HEAD", false}, {"ORIG_HEAD", false},
    {"MERGE_HEAD", false},          {"MERGE_MSG", false}, {"REVERT_HEAD", false},
    {"CHERRY_PICK_HEAD", false},
};

bool pd_setting_is_portable(const pd_setting *setting, bool everything)
{
    for (size_t i = 0; i < PD_COUNT(carried_settings); i++) {
        if (strcmp(carried_settings[i].name, setting->key) == 0) {
            return carried_settings[i].always || everything;
        }
    }
    return false;
}

pd_status pd_portable_print(pd_buffer *text, const pd_setting *setting, pd_error *err)
{
    PD_AUTO(char) *value = pd_git_without_logins(setting->value);
    PD_AUTO(char) *subsection =
        setting->subsection != NULL ? pd_git_without_logins(setting->subsection) : NULL;
    return pd_config_print(text, setting->key, subsection, value, err);
}

/* A log keeps the URL that `git pull` was given, password and all. */
pd_status pd_portable_text(const pd_gitdir *gitdir, const char *folder, const char *name,
                           pd_text_visitor visitor, pd_error *err)
{
    PD_AUTO(pd_buffer) text = {.max_bytes = TEXT_MAX_BYTES};
    PD_TRY(pd_gitdir_read(gitdir, folder, name, &text, err));
    PD_AUTO(char) *clean = text.data != NULL ? pd_git_without_logins(text.data) : NULL;
    return visitor.visit(visitor.context, folder, name, clean, err);
}

static void add_names(const carried *files, size_t count, bool everything, pd_strings *names)
{
    for (size_t i = 0; i < count; i++) {
        if (files[i].always || everything) {
            pd_strings_add(names, files[i].name);
        }
    }
}

static pd_status show_all(const pd_gitdir *gitdir, const char *folder, const pd_strings *names,
                          pd_text_visitor visitor, pd_error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        PD_TRY(pd_portable_text(gitdir, folder, names->items[i], visitor, err));
    }
    return PD_OK;
}

pd_status pd_portable_texts(const pd_gitdir *gitdir, bool everything, pd_text_visitor visitor,
                            pd_error *err)
{
    PD_AUTO(pd_strings) shared = {0};
    PD_AUTO(pd_strings) own = {0};
    PD_AUTO(pd_strings) logs = {0};
    add_names(shared_files, PD_COUNT(shared_files), everything, &shared);
    add_names(worktree_files, PD_COUNT(worktree_files), everything, &own);
    PD_TRY(everything ? pd_gitdir_list(gitdir, gitdir->common, "logs/refs", &logs, err) : PD_OK);
    PD_TRY(show_all(gitdir, gitdir->common, &shared, visitor, err));
    PD_TRY(show_all(gitdir, gitdir->own, &own, visitor, err));
    return show_all(gitdir, gitdir->common, &logs, visitor, err);
}
