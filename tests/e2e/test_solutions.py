"""The oracle, the patches that it and test.patch apply, and what is kept from the agent."""

import os
import random
import subprocess

import pytest

from batches import Batches, refusal, succeeded
from random_trees import Editor
from runs import check_output
from support import read_trial, write_files, write_task
from trees import (
    PROGRAM,
    GitError,
    Leaf,
    apply_patch,
    changed,
    commit,
    git,
    link,
    tree_of,
    write_tree,
)

LINES = "".join(f"line {n}\n" for n in range(40))
BLOB = random.Random(1).randbytes(20_000)
BASE = tree_of(
    {
        "text": LINES,
        "other": LINES.upper(),
        "dir/with space": "a\n",
        'caf\u00e9\t"': "a\n",
        "crlf": b"a\r\nb\r\n",
        "open-ended": "a\nb",
        "blank": "a\n\n\n",
        "empty": "",
        "binary": b"\0\1\2",
        "blob": BLOB,
        "link": link("text"),
    }
)
EDITED = {"text": LINES.replace("line 5\n", "five\n").replace("line 30\n", "")}
PLAIN = EDITED | {
    "new/file": "new\n",
    "blank": None,
    "dir/with space": "b\n",
    "crlf": b"a\r\nc\r\n",
}
CHANGES = {
    "plain": PLAIN,
    "ends": {"open-ended": "a\nb\n", "blank": "b\n\n\n", "text": LINES.strip()},
    "empty": {"empty": None, "dir/new empty": "", "blank": ""},
    "quoted": {'caf\u00e9\t"': None, "\u65e5 \\": "a\n", os.fsdecode(b"\xff"): "b\n"},
    "binary": {"binary": None, "blob": BLOB[:9000] + b"x" + BLOB[9000:], "new": BLOB[:99:-1]},
    "modes": {"text": Leaf(PROGRAM, LINES.encode()), "binary": Leaf(PROGRAM, b"\0\1\2")},
    "links": {"link": link("other"), "blank": link("a b"), "new": link("/nowhere")},
    "types": {"link": None, "link/x": "x\n", "dir/with space": None, "dir": "file\n"},
    "renames": {"text": None, "a b/c d": EDITED["text"], "blob": None, "moved": BLOB},
    "copies": {"text": EDITED["text"], "z": LINES + "more\n"},
    "swap": {"text": LINES.upper(), "other": LINES},
}


@pytest.fixture
def solve(paddock, bubblewrap):
    """`solve(tree, {id: patch})`: the oracle's trials."""

    def run(tree, patches: dict[str, bytes]) -> dict:
        write_tree(paddock.cwd / "repo", tree)
        write_files(paddock.cwd / "patches", patches)
        files = [
            write_task(paddock.cwd / f"{n}.yaml", repo="./repo", solution={"patch": f"patches/{n}"})
            for n in patches
        ]
        paddock("run", *files, "--agent", "oracle", "--out", "out", expect=None)
        return {name: read_trial(paddock.cwd / "out", name) for name in patches}

    return run


@pytest.fixture
def folders(tmp_path):
    return (tmp_path / f"scratch-{n}" for n in range(10**6))


def history(folder, *trees):
    """A repository with a commit for each tree, of exactly its bytes."""
    git(write_files(folder, {}), "init", "--bare", "--template=")
    write_files(folder, {"info/attributes": "* -text -ident -filter !eol !diff\n"})
    for number, tree in enumerate(trees):
        at = ("--work-tree", write_tree(folder / f"work-{number}", tree))
        git(folder, *at, "add", "--all", "--force")
        git(folder, *at, "commit", "--allow-empty", "--message", "Change\n\n--- a\nBody.")
    return folder


def git_diff(folder, old, new, *flags) -> bytes:
    return git(history(folder, old, new), "diff", "--binary", *flags, "HEAD~", "HEAD")


def plain_diff(folder, old, new, *args) -> bytes:
    write_tree(folder / "old", old)
    write_tree(folder / "new", new)
    command = ["diff", "--no-dereference", *args, "old", "new"]
    env = os.environ | {"TZ": "PST8", "LC_ALL": "C"}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True).stdout


def test_patches_as_people_have_them_give_the_tree_that_they_were_made_from(solve, folders):
    trees = {name: changed(BASE, changes) for name, changes in CHANGES.items()}
    cases = {n: (git_diff(next(folders), BASE, t, "-B", "-C"), t) for n, t in trees.items()}
    plain, edited = trees["plain"], changed(BASE, EDITED)
    moved = changed(plain, {"text": None, "renamed": EDITED["text"] + "end\n"})
    series = history(next(folders), BASE, plain, moved)
    simple = git_diff(next(folders), BASE, edited)
    hunks = simple[simple.index(b"@@") :]
    assert hunks.startswith(b"@@ -3,7 +3,7")
    cases |= {
        "mails": (git(series, "format-patch", "--stdout", "-2"), moved),
        "diff-ruN": (plain_diff(next(folders), BASE, plain, "-ruN"), plain),
        "no-prefix": (git_diff(next(folders), BASE, plain, "--no-prefix"), plain),
        "no-context": (git_diff(next(folders), BASE, plain, "-U0"), plain),
        "orig": (b"--- text.orig\t2020-01-01 10:00:00\n+++ text\n" + hunks, edited),
        "spaces": (
            b"--- text  2020-01-01 10:00:00\n+++ text.new  2020-01-01 10:00:00\n" + hunks,
            edited,
        ),
        "windows": (b"\xef\xbb\xbf" + cases["plain"][0].replace(b"\n", b"\r\n"), plain),
        "moved": (simple.replace(b"@@ -3,7 +3,7", b"@@ -19,7 +19,7"), edited),
        "stripped": (simple.strip(), edited),
        "trimmed": (cases["ends"][0].replace(b"\n \n \n", b"\n\n\n"), trees["ends"]),
    }
    trials = solve(BASE, {name: patch for name, (patch, _) in cases.items()})
    for name, (_, tree) in cases.items():
        assert apply_patch(BASE, succeeded(trials[name]).patch, next(folders)) == tree, name


def shuffled_lines(rng: random.Random, text: bytes, edits: int) -> bytes:
    """Of so few different lines that a hunk often fits in several places."""
    lines = text.splitlines(keepends=True)
    for _ in range(edits):
        at = rng.randint(0, len(lines))
        lines[at : at + rng.randint(0, 2)] = rng.choices((b"a\n", b"b\n"), k=rng.randint(0, 4))
    return b"".join(lines)


@pytest.mark.heavy
def test_random_patches_apply_or_fail_as_with_git(solve, folders):
    """Half of them were made from another text, so that their hunks have moved or do not fit."""
    rng = random.Random(os.environ.get("PADDOCK_SEED", "patches"))
    author = Editor(rng, {})
    author.grow(12, 0)
    text = shuffled_lines(rng, b"", 80)
    base = changed(author.tree, {"text": text})
    patches = {}
    for number in range(int(os.environ.get("PADDOCK_CASES", "40")) // 2):
        editor = Editor(rng, base)
        for edit in rng.choices(("add", "edit", "rename", "replace", "delete", "copy"), k=5):
            getattr(editor, edit)()
        patches[f"tree-{number}"] = git_diff(next(folders), base, editor.tree, "-C")
        old = shuffled_lines(rng, text, 3)
        sides = [tree_of({"text": side}) for side in (old, shuffled_lines(rng, old, 4))]
        patches[f"text-{number}"] = plain_diff(next(folders), *sides, f"-rU{rng.randint(1, 4)}")
    patches = {name: patch for name, patch in patches.items() if patch}

    outcomes = set()
    for name, trial in solve(base, patches).items():
        try:
            expected = apply_patch(base, patches[name], next(folders), to_index=True)
        except GitError:
            assert "does not apply" in refusal(trial), name
            outcomes.add("refused")
            continue
        made = apply_patch(base, succeeded(trial).patch, next(folders), to_index=True)
        assert made == expected, name
        outcomes.add(name[:4])
    assert outcomes == {"tree", "text", "refused"}


def test_a_patch_that_cannot_be_applied_is_an_error_that_says_where_and_why(solve, folders):
    good = git_diff(next(folders), BASE, changed(BASE, EDITED))
    blob = history(next(folders), BASE, changed(BASE, {"blob": BLOB + b"x"}))
    binary = git(blob, "diff", "--binary", "HEAD~", "HEAD")

    def adding(path: str) -> bytes:
        return f"--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+x\n".encode()

    cases = {
        "stale": (good.replace(b"line 29", b"29"), "stale:14: text: hunk 2 does not apply"),
        "ends": (b"--- a/crlf\n+++ b/crlf\n@@ -1,2 +1 @@\n-a\n b\n", "CRLF line ends"),
        "absent": (good.replace(b"/text", b"/gone"), "absent:1: gone: there is no such file"),
        "exists": (adding("b/text"), "the patch makes text, which exists already"),
        "climbs": (adding("b/../x"), '"../x" is no path that a patch may name'),
        "absolute": (adding("/tmp/x"), '"/tmp/x" is no path'),
        "git": (adding("b/.git/hooks/x"), "outside .git"),
        "beyond": (adding("b/link/x"), "link/x lies beneath link, which is no folder"),
        "cut": (good[:-20], "hunk 2 of text: the patch ends before its last line"),
        "miscounted": (good.replace(b"+five\n", b"+five\n+six\n"), "hunk 1 of text: its lines"),
        "long": (adding("b/new") + b"+y\n", "hunk 1 of new: it has more lines than its @@ counts"),
        "omitted": (git(blob, "diff", "HEAD~", "HEAD"), "git diff --binary"),
        "other": (binary.replace(b"/blob", b"/binary"), "made from other content"),
        "damaged": (binary.replace(b"delta ", b"delta 1", 1), "the binary patch is damaged"),
        "utf16": (good.decode().encode("utf-16"), "UTF-16"),
        "prose": (b"Fix the bug.\n", "holds no patch"),
        "blank": (b"\n", "it is empty"),
    }
    trials = solve(BASE, {name: patch for name, (patch, _) in cases.items()})
    for name, (_, words) in cases.items():
        assert words in refusal(trials[name]), name
        assert trials[name].result["score"] is None


@pytest.mark.heavy
def test_the_files_that_a_patch_reads_are_bounded_together(paddock, bubblewrap):
    copies = "".join(f"diff --git a/{n} b/{n}2\ncopy from {n}\ncopy to {n}2\n" for n in "abc")
    keys = {"start": ["truncate -s 171M a b c"], "solution": {"patch": {"text": copies}}}
    paddock("run", write_task(paddock.cwd, keys), "--agent", "oracle", "--out", "out", expect=None)
    message = refusal(read_trial(paddock.cwd / "out"))
    assert "solution.patch: the patch's files take more than 512MiB in all" in message


def test_the_oracle_does_what_the_solution_says_and_never_passes_without_it(paddock, backend):
    write_files(paddock.cwd, {"repo/answer": "41\n", "repo/kept": "", "gold/answer": "42\n"})
    patch = "--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-41\n+42\n"
    solutions = {
        "patch": {"patch": {"text": patch}},
        "run": {"run": "echo 42 > answer"},
        "from": {"from": "./gold"},
        "stale": {"patch": {"text": patch.replace("41", "40")}},
        "fails": {"run": "echo 42 > answer; exit 3"},
    }
    shared = backend.task | {"repo": "./repo", "test": "test -e kept"}
    files = [
        write_task(paddock.cwd / f"{n}.yaml", shared, solution=s) for n, s in solutions.items()
    ]
    paddock("run", *files, "--agent", "oracle", "--out", "out", expect=1)
    check_output(paddock.cwd / "out")
    trials = {name: read_trial(paddock.cwd / "out", name) for name in solutions}
    for name in ("patch", "run", "from"):
        assert succeeded(trials[name]).result["score"] == 1
        assert trials[name].patch.endswith(b"@@ -1 +1 @@\n-41\n+42\n")
    assert "answer: hunk 1 does not apply" in refusal(trials["stale"])
    assert "solution.run exited 3" in refusal(trials["fails"])


ANSWERS = {
    "code": "code\n",
    "hidden/test": "# the-answer\n",
    "checks/open": "open\n",
    "checks/closed": "the-answer\n",
    "tests.patch": "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+the-answer\n",
    "gold/code": "the-answer\n",
}
KEPT_FROM_AGENT = {
    "repo": ".",
    "solution": {"from": "./gold"},
    "test": {
        "run": "cat hidden/test checks/closed new",
        "patch": "tests.patch",
        "files": [
            {"from": "./hidden", "to": "hidden"},
            {"from": ".", "to": ".", "exclude": ["*"], "include": ["checks/closed"]},
        ],
    },
}
SHOW_ALL = "git ls-files; git cat-file --batch-all-objects --batch; grep -rs '' . /.paddock/prompt"


@pytest.mark.parametrize("place", ["fresh", "live"])
def test_solutions_and_hidden_tests_beneath_the_repo_never_reach_the_agent(paddock, backend, place):
    folder = write_files(paddock.cwd / "project", ANSWERS)
    keys = KEPT_FROM_AGENT | {"test": KEPT_FROM_AGENT["test"] | {"in": place}}
    task = write_task(folder, backend.task, keys, agent={"run": SHOW_ALL})
    commit(folder)
    paddock("run", task, "--out", "out")
    trial = read_trial(paddock.cwd / "out")
    seen = trial.text("agent.stdout")
    assert seen.startswith("checks/open\ncode\n") and "task.yaml" not in seen
    assert "the-answer" not in seen
    assert trial.text("test.log").count("the-answer") == 3


def test_a_kept_history_that_holds_a_hidden_test_is_refused(paddock, bubblewrap):
    def repository(name: str, *git_steps: tuple):
        folder = write_files(paddock.cwd / name, {"code": "code\n"})
        commit(folder)
        git(folder, "switch", "--create", "tests")
        write_files(folder, {"hidden/test": "the-answer\n"})
        commit(folder)
        for step in git_steps:
            git(folder, *step)
        write_files(folder, {"hidden/test": "the-answer\n"})

    def task(name: str, kept: str) -> dict:
        files = [{"from": f"./{name}/hidden", "to": "hidden"}]
        return {"repo": {"from": name, "history": kept}, "test": {"run": "true", "files": files}}

    repository("tracked")
    repository("removed", ("rm", "-r", "hidden"), ("commit", "--message", "Hide them"))
    repository("branch", ("switch", "main"))
    tasks = {
        "tracked": task("tracked", "ancestors"),
        "removed": task("removed", "ancestors"),
        "branch": task("branch", "keep"),
        "apart": task("branch", "ancestors"),
        "files": task("branch", "none") | {"files": [{"from": "branch", "to": "/copy"}]},
    }
    trials = Batches(paddock).run("all", tasks, {"agent": {"run": SHOW_ALL}})
    assert "git tracks it" in refusal(trials["tracked"])
    for name in ("removed", "branch", "files"):
        assert "holds hidden" in refusal(trials[name])
    seen = trials["apart"].text("agent.stdout")
    assert "code" in seen and "the-answer" not in seen
