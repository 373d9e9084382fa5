#include "sandbox/copy/folder.h"
#include "sandbox/git/history.h"
#include "tests/support/git_testing.h"

typedef struct fresh {
    const char *folder;
    bool packed;
} fresh;

static pd_status feed_fresh(void *context, pd_entry_sink sink, pd_error *err)
{
    const fresh *wanted = context;
    PD_AUTO(pd_objects) *objects = NULL;
    PD_AUTO(test_tree) tree = {0};
    PD_TRY(pd_objects_open("store", NULL, &objects, err));
    test_tree_store(objects, wanted->folder, &tree);
    return pd_history_fresh(objects, tree.items, tree.paths.count, wanted->packed, sink,
                            (pd_wait){0}, err);
}

static void make_fresh(const char *folder, bool packed)
{
    pd_error err;
    assert_ok(pd_folder_write(AT_FDCWD, folder, &(pd_folder_options){0},
                              (pd_entry_source){feed_fresh, &(fresh){folder, packed}}, &err));
}

static void check_fresh(bool packed)
{
    test_sh("mkdir -p other empty w/d/e w/twin; echo secret >other/f; cd w\n"
            "printf '* text eol=lf ident\\nu working-tree-encoding=UTF-16\\n' >.gitattributes\n"
            "echo '*.log' >.gitignore; printf 'a\\r\\n$Id: x $\\n' >crlf; echo x >u; : >kept.log\n"
            "echo 1 >d/e/f; echo 1 >twin/f; echo 2 >run; chmod +x run; ln -s d link; cp -a . ../v");
    make_fresh("other", packed);
    make_fresh("empty", packed);
    make_fresh("w", packed);
    make_fresh("v", packed);
    test_sh("diff -r w/.git v/.git");
    assert_sh_prints("cd empty; git status --porcelain; git fsck --strict 2>&1", "");
    assert_sh_prints("cd w; git status --porcelain --ignored 2>&1; git fsck --strict 2>&1\n"
                     "git log --format=%D; git count-objects -v | grep -e count -e in-pack",
                     packed ? "HEAD -> main\ncount: 0\nin-pack: 12\n"
                            : "HEAD -> main\ncount: 12\nin-pack: 0\n");
    assert_sh_prints("cd w; echo 3 >run; env -i PATH=\"$PATH\" git commit -qam x\n"
                     "git show --format= --name-only",
                     "run\n");
}

static void a_fresh_history_is_clean_and_takes_a_commit(void **state)
{
    (void)state;
    check_fresh(true);
}

static void a_fresh_history_may_be_loose(void **state)
{
    (void)state;
    check_fresh(false);
}

/* Their sizes lie about the modulus of the sum, and about the largest that is held in memory. */
static void a_fresh_pack_has_the_sum_of_each_object(void **state)
{
    (void)state;
    test_sh("mkdir w; cd w; for n in 0 1 15 16 65520 65521 65522 131042 4194304 4194305; do\n"
            "head -c $n /dev/zero >zero$n; tr '\\0' '\\377' <zero$n >full$n\n"
            "head -c $n /dev/urandom >random$n; done");
    make_fresh("w", true);
    assert_sh_prints("cd w; git verify-pack .git/objects/pack/*.idx; git fsck --strict 2>&1\n"
                     "git status --porcelain",
                     "");
}

typedef struct source {
    const char *folder;
    bool everything;
    bool confined;
} source;

static pd_status feed_copy(void *context, pd_entry_sink sink, pd_error *err)
{
    const source *from = context;
    PD_AUTO(pd_checkout) *checkout = NULL;
    PD_TRY(pd_checkout_open(from->folder, from->confined, &checkout, err));
    return pd_history_copy(checkout, from->everything, sink, (pd_wait){0}, err);
}

/* Makes `copy` of the working files and the history of the source. */
static pd_status try_copy(source from, pd_error *err)
{
    PD_AUTO(char) *script = pd_format(
        "rm -rf copy; mkdir copy; tar -C %s --exclude=.git -c . | tar -C copy -xo", from.folder);
    test_sh(script);
    return pd_folder_write(AT_FDCWD, "copy", &(pd_folder_options){0},
                           (pd_entry_source){feed_copy, &from}, err);
}

/* Runs the command in a copy that fsck passes, with the sources out of reach. */
static void check_copy(source from, const char *command, const char *expected)
{
    pd_error err;
    assert_ok(try_copy(from, &err));
    PD_AUTO(char) *script =
        pd_format("mv src away; cd copy; git fsck --strict --no-dangling >&2\n"
                  "find .git -name '*.idx' | xargs -r git verify-pack; %s\nmv ../away ../src",
                  command);
    assert_sh_prints(script, expected);
}

/* In src/r, main has three commits, and the fix lies in each place where one can hide. */
#define HISTORY                                                                                    \
    "git init -q -b main src/r; cd src/r\n"                                                        \
    "for n in 1 2 3; do seq ${n}000 >f; git add .; git commit -qm $n; done\n"                      \
    "git tag light HEAD~; git tag -am old old HEAD~2; git tag -am nested nested old 2>&1\n"        \
    "hide() { (seq 3000; echo fix $1) >f; git hash-object f >>../../fixes; }\n"                    \
    "hide branch; git commit -qam x; git branch later; git reset -q --hard HEAD~\n"                \
    "hide tag; git commit -qam x; git tag -am x fixed; git reset -q --hard HEAD~\n"                \
    "hide log; git commit -qam x; git reset -q --hard HEAD~\n"                                     \
    "hide stash; git stash -q; hide staged; git add f; git cat-file blob HEAD:f >f\n"
#define COUNT_FIXES "git cat-file --batch-check <../fixes | grep -vc missing || :"

static void ancestors_hold_nothing_later(void **state)
{
    (void)state;
    static const char *const forms[] = {
        ":",
        "git gc -q --aggressive",
        "git -c repack.useDeltaBaseOffset=false repack -qadf",
        "git -c pack.indexVersion=1 repack -qadf",
        "git repack -qadf; mv .git/objects ../lent; mkdir -p .git/objects/info; "
        "echo ../../../lent >.git/objects/info/alternates",
    };
    test_sh(HISTORY);
    for (size_t i = 0; i < PD_COUNT(forms); i++) {
        PD_AUTO(char) *script = pd_format("cd src/r; %s", forms[i]);
        test_sh(script);
        check_copy((source){"src/r", false},
                   COUNT_FIXES "; git status -sb; git log --format=%s | xargs; git reflog --all\n"
                               "git for-each-ref --format='%(refname:short)' | xargs\n"
                               "git fsck --unreachable",
                   "0\n## main\n3 2 1\nmain light nested old\n");
        check_copy((source){"src/r", true},
                   COUNT_FIXES "; git status -sb; git stash list | wc -l; git tag | xargs",
                   "5\n## main\nMM f\n1\nfixed light nested old\n");
    }
}

static void every_form_of_source_is_copied(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"git -C r worktree add -q ../s -b tree HEAD~", "## tree\n2 1\n"},
        {"git -C r worktree add -q --detach ../s later", "## HEAD (no branch)\nx 3 2 1\n"},
        {"git clone -q --depth 2 --no-tags file://$PWD/r s", "## main\n3 2\n"},
        {"git clone -q --shared r s", "## main\n3 2 1\n"},
        {"git clone -q r s; cd s; mkdir d; : >d/g; git add d; git commit -qm 4; "
         "git sparse-checkout set e",
         "## main\n4 3 2 1\n"},
        {"git clone -q r s; cd s; mkdir -p d/e; : >d/e/g; git add d; git commit -qm 4; "
         "git sparse-checkout set --sparse-index e",
         "## main\n4 3 2 1\n"},
        {"git clone -q r s; [ $(id -u) != 0 ] || chown -R 54321 s", "## main\n3 2 1\n"},
        {"git init -q -b new s", "## No commits yet on new\n\n"},
    };
    for (size_t i = 0; i < 2 * PD_COUNT(cases); i++) {
        PD_AUTO(char) *script = pd_format("rm -rf src; " HISTORY "cd ..; %s", cases[i / 2][0]);
        if (i % 2 == 0) {
            test_sh(script);
        }
        check_copy((source){"src/s", i % 2 == 0},
                   "git status -sb | cut -d. -f1; git log --format=%s | xargs", cases[i / 2][1]);
    }
}

static void submodules_are_treated_alike(void **state)
{
    (void)state;
    test_sh(HISTORY "cd ..; sub='git -c protocol.file.allow=always submodule -q'\n"
                    "git init -q mid; (cd mid; $sub add ../r deep; git commit -qm x)\n"
                    "git init -q top; cd top; $sub add ../mid lib/mid; $sub add ../r off\n"
                    "$sub update --init --recursive; git commit -qm x; $sub deinit off");
    static const char command[] =
        "git status -s; git submodule status --recursive | cut -c1,43- | cut -d'(' -f1\n"
        "git -C lib/mid/deep tag | grep -c fixed || :";
    check_copy((source){"src/top", false, true}, command, " lib/mid \n lib/mid/deep \n-off\n0\n");
    check_copy((source){"src/top", true, true}, command, " lib/mid \n lib/mid/deep \n-off\n1\n");
}

static void no_hook_or_login_is_copied(void **state)
{
    (void)state;
    test_sh(HISTORY
            "echo s3cret >.git/hooks/pre-commit; echo mine >.git/info/exclude; : >mine\n"
            "url=https://me:s3cret@host.invalid/r; git remote add 'o\"x' $url\n"
            "git config submodule.s.url $url; git config remote.$url.fetch a:b\n"
            "git config http.extraHeader 'Authorization: s3cret'\n"
            "git config credential.helper '!echo s3cret'; git config url.$url.insteadOf x\n"
            "git update-ref -m \"pull $url: Fast-forward\" HEAD HEAD~; git reset -q --hard\n"
            "printf '[Remote \"b\"] URL = \"a;\"b\\\\\\n c # d\\r\\n' >>.git/config");
    check_copy((source){"src/r", false}, "grep -r s3cret . || git status -s; git remote", "");
    check_copy((source){"src/r", true},
               "grep -r s3cret . || git config 'remote.o\"x.url'; git config remote.b.url",
               "https://host.invalid/r\na;b c\n");
}

static void what_cannot_be_copied_says_why(void **state)
{
    (void)state;
    static const struct {
        const char *change;
        pd_status status;
        const char *words;
    } cases[] = {
        {"rm -rf .git; git init -q --object-format=sha256", PD_ERR_UNSUPPORTED, "history: none"},
        {"git config extensions.refStorage reftable", PD_ERR_UNSUPPORTED, "git refs migrate"},
        {"rm .git/objects/$(git rev-parse HEAD~:f | sed 's|..|&/|')", PD_ERR_INVALID, "--refetch"},
        {"echo whole >g; git add g; git commit -qm g; git gc -q; p=$(echo "
         ".git/objects/pack/*.pack)\n"
         "at=$(git verify-pack -v $p | awk \"/^$(git rev-parse HEAD:g)/\"'{print $5 + 4}')\n"
         "chmod +w $p; printf junk | dd of=$p bs=1 conv=notrunc seek=$at",
         PD_ERR_INVALID, "is damaged"},
        {"echo junk >.git/HEAD", PD_ERR_INVALID, "HEAD is damaged"},
        {"echo '[core' >.git/config", PD_ERR_INVALID, "config: line 1"},
        {"echo $OLDPWD >.git/objects/info/alternates", PD_ERR_DENIED, "outside"},
        {"ln -s $OLDPWD/fixes .git/objects/pack/x.idx", PD_ERR_DENIED, "outside"},
        {"ln -s $OLDPWD/fixes .git/refs/tags/x", PD_ERR_DENIED, "outside"},
        {"ln -sf $OLDPWD/fixes .git/info/exclude", PD_ERR_DENIED, "outside"},
        {"mkfifo .git/objects/pack/x.idx", PD_ERR_INVALID, "x.idx"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        PD_AUTO(char) *script = pd_format("rm -rf src; " HISTORY "%s", cases[i].change);
        test_sh(script);
        assert_fails(try_copy((source){"src/r", false, true}, &err), cases[i].status,
                     cases[i].words);
    }
}

static pd_hash identity(bool everything)
{
    pd_error err;
    PD_AUTO(pd_checkout) *checkout = NULL;
    PD_AUTO(pd_digest) *digest = pd_digest_new();
    assert_ok(pd_checkout_open("src/r", false, &checkout, &err));
    assert_ok(pd_history_identify(checkout, everything, digest, &err));
    return pd_digest_finish(digest);
}

static void the_identity_changes_with_what_is_sent(void **state)
{
    (void)state;
    static const struct {
        const char *change;
        bool changes[2]; /* the ancestors, and everything */
    } cases[] = {
        {"touch f; git status; git pack-refs --all", {false, false}},
        {"git add f", {false, true}},
        {"git branch other", {false, true}},
        {"echo new | git hash-object -w --stdin", {false, true}},
        {"git checkout -q other", {true, true}},
        {"git tag new", {true, true}},
        {"git commit -q --allow-empty -m x", {true, true}},
        {"echo x >>.git/info/exclude", {true, true}},
        {"git rev-parse HEAD >.git/shallow", {true, true}},
        {"git update-index --skip-worktree f", {true, true}},
    };
    test_sh(HISTORY);
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_hash before[] = {identity(false), identity(true)};
        PD_AUTO(char) *script = pd_format("cd src/r; %s", cases[i].change);
        test_sh(script);
        for (size_t j = 0; j < 2; j++) {
            if ((strcmp(before[j].hex, identity(j == 1).hex) != 0) != cases[i].changes[j]) {
                fail_msg("%s (%zu)", cases[i].change, j);
            }
        }
    }
}

int main(void)
{
    PD_AUTO(pd_scratch) *home = test_git_hostile_home();
    const struct CMUnitTest tests[] = {
        test_in_folder(a_fresh_history_is_clean_and_takes_a_commit),
        test_in_folder(a_fresh_history_may_be_loose),
        test_in_folder(a_fresh_pack_has_the_sum_of_each_object),
        test_in_folder(ancestors_hold_nothing_later),
        test_in_folder(every_form_of_source_is_copied),
        test_in_folder(submodules_are_treated_alike),
        test_in_folder(no_hook_or_login_is_copied),
        test_in_folder(what_cannot_be_copied_says_why),
        test_in_folder(the_identity_changes_with_what_is_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
