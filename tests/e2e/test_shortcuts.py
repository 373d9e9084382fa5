"""A diff is right although files are not read back, and unwritten folders not listed again."""

import os
import zlib

import pytest

from batches import open_batches, succeeded
from support import read_trial, write_task
from trees import (
    PRINT_TREE,
    apply_patch,
    changed,
    left_out,
    printed_tree,
    tree_of,
    write_tree,
)

# Beside the folder x lie names that sort between it and what it holds.
PATHS = ["top", "x/y/z/f", "x/y/z/g", "x/y/w/f", "x/y.c", "x-1/f", "x.d/e/f", "x0", "t/w/i/n"]
BASE = tree_of({path: f"{path:9}\n" for path in PATHS} | {".gitignore": "*.log\n"})
SETUP = "ln x/y/z/f t/w/hard; echo old > x/y/w/old.log; mkdir -p x/y/w/.git"
PREPARED = changed(BASE, {"t/w/hard": BASE["x/y/z/f"]})
DISGUISED = "touch -r $f /tmp/time; echo 123456789 > $f; touch -r /tmp/time $f"

# One to an epoch, so that all but the first start from the first one's listing.
AGENTS = [
    "true",
    f"f=x/y/z/g; {DISGUISED}",
    f"ln x.d/e/f /tmp/alias; f=/tmp/alias; {DISGUISED}",
    f"f=t/w/hard; {DISGUISED}",
    "chmod +x t/w/i/n",
    "rm x/y/w/f",
    "mv x/y/z x/y/s; mv x/y/w x/y/z; mv x/y/s x/y/w; rm x/y/z/old.log",
    "mv x /tmp/x; mkdir -p x/y; mv /tmp/x/y/z x/y/",
    "rm -r x/y; ln -s ../t x/y",
    "rm -r x.d; echo file > x.d; rm x0; mkdir -p x0/a; echo deep > x0/a/b",
    "cd /; mv repo old; mkdir repo; mv old/t repo/; cd repo",
    "cd /; mv repo /tmp/moved; ln -s /tmp/moved repo; cd repo; echo new > x/y/z/g",
]


@pytest.fixture(scope="module")
def batches(paddock_bin, tmp_path_factory):
    with open_batches(paddock_bin, tmp_path_factory) as batches:
        write_tree(batches.folder / "repo", BASE)
        yield batches


def by_epoch(batches, name: str, agents: list[str]) -> list:
    cases = " ".join(f"{epoch}) {agent};;" for epoch, agent in enumerate(agents, 1))
    run = f"set -e; case $PADDOCK_EPOCH in {cases} esac"
    task = write_task(
        batches.folder / f"{name}.yaml", repo="./repo", setup=[SETUP], agent={"run": run}
    )
    batches.program("run", task, "--epochs", len(agents), "-j", 1, "--out", name)
    return [succeeded(read_trial(batches.folder / name, epoch=n + 1)) for n in range(len(agents))]


def test_a_change_shows_however_deep_and_however_made(batches, bubblewrap, tmp_path):
    trials = by_epoch(batches, "deep", [f"{agent}; {PRINT_TREE}" for agent in AGENTS])
    for number, (agent, trial) in enumerate(zip(AGENTS, trials, strict=True)):
        seen = printed_tree(trial / "agent.stdout")
        wanted = {path: leaf for path, leaf in seen.items() if not path.endswith(".log")}
        assert (wanted == PREPARED) == (agent == "true"), agent
        assert apply_patch(PREPARED, trial.patch, tmp_path / str(number)) == wanted, agent


def test_ignored_files_and_locked_folders(batches, bubblewrap, tmp_path):
    agents = ["true", "echo x > x/y/w/new", "echo new > x/y/w/old.log"]
    agents.append("echo x > t/w/i/n; chmod 0 t/w/i t/w")
    idle, beside, ignored, locked = by_epoch(batches, "ignored", agents)
    assert idle.patch == ignored.patch == b""
    assert left_out(idle.changes) == left_out(beside.changes) == {}
    assert left_out(ignored.changes) == {"x/y/w/old.log": ("modified", "ignored")}
    assert apply_patch(PREPARED, locked.patch, tmp_path) == changed(PREPARED, {"t/w/i/n": "x\n"})


def test_a_copied_file_that_is_replaced_by_its_like(paddock, backend, tmp_path):
    """Each is replaced before the agent by one of the same size and time."""
    first = tree_of({"by-files": "one\n", "by-setup": "one\n", "kept": "one\n"})
    write_tree(tmp_path / "repo", first)
    write_tree(tmp_path / "over", tree_of({"by-files": "two\n"}))
    for path in [*tmp_path.glob("repo/*"), *tmp_path.glob("over/*")]:
        os.utime(path, (1e9, 1e9))
    task = write_task(
        tmp_path,
        backend.task,
        repo="./repo",
        files=[{"from": "./over", "to": "/repo"}],
        setup=["echo two > by-setup; touch -r kept by-setup"],
        agent={"run": "git show HEAD:by-files HEAD:by-setup; echo end | tee -a * > /dev/null"},
    )
    paddock("run", task, "--out", "out")
    trial = succeeded(read_trial(tmp_path / "out"))
    assert trial.text("agent.stdout") == "two\none\n"
    baseline = changed(first, {"by-files": "two\n", "by-setup": "two\n"})
    wanted = tree_of({"by-files": "two\nend\n", "by-setup": "two\nend\n", "kept": "one\nend\n"})
    assert apply_patch(baseline, trial.patch, tmp_path / "applied") == wanted


@pytest.mark.parametrize("diff", [{"verify": True}, {"references": {"same": "./repo"}}])
def test_the_baselines_files_stay_out_of_the_output(paddock, bubblewrap, tmp_path, diff):
    write_tree(tmp_path / "repo", BASE)
    write_tree(tmp_path / "copy", BASE)
    task = write_task(tmp_path, repo="./copy", diff=diff, agent={"run": "echo new > top"})
    paddock("run", task, "--out", "out")
    succeeded(read_trial(tmp_path / "out"))
    stored = [
        zlib.decompress(path.read_bytes()) for path in tmp_path.glob("out/.paddock/objects/*/*")
    ]
    assert [data for data in stored if data.startswith(b"blob")] == [b"blob 4\0new\n"]
