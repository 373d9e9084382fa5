"""A task is prepared once, again when anything that shapes it changes, and never else."""

import json
import os
import shutil
import subprocess
import time
import uuid

import pytest

from leftovers import remove_cache, remove_tree
from runs import Sleeper, run_one
from support import read_trial, write_files, write_task

SETUP = "cat /proc/sys/kernel/random/uuid >/tmp/made"
TASK = {"repo": "./repo", "setup": [SETUP], "agent": {"run": "cat /tmp/made"}}


@pytest.fixture(autouse=True)
def repo(tmp_path):
    return write_files(tmp_path / "repo", {"a": "1\n", "d/b": "2\n"})


def made(paddock, *parts, **keys) -> str:
    """Tells apart the runs of setup."""
    mark = run_one(paddock, TASK, *parts, **keys).text("agent.stdout")
    assert len(mark) == 37
    return mark


def entries(paddock) -> list:
    return list(paddock.cache.glob("paddock/tenants/default/prepared/*"))


def test_it_is_reused_until_rebuilt(paddock, backend, repo):
    first = run_one(paddock, TASK, backend.task)
    shutil.copytree(repo, repo.with_name("copy"), copy_function=shutil.copy)
    second = run_one(paddock, TASK, backend.task, repo="./copy", prompt="other", test="true")
    assert first.text("agent.stdout") == second.text("agent.stdout")
    assert first.text("setup.log") == second.text("setup.log") == f"$ {SETUP}\n"
    assert [trial.result["prepared"]["cached"] for trial in (first, second)] == [False, True]

    rebuilt = made(paddock, backend.task, flags=["--rebuild"])
    assert rebuilt != first.text("agent.stdout")
    assert (made(paddock, backend.task), len(entries(paddock))) == (rebuilt, 1)


def test_all_that_shapes_it_is_in_the_key(paddock, bubblewrap, repo):
    marks = [made(paddock)]
    for keys in [
        {"setup": [SETUP, "true"]},
        {"workdir": "/elsewhere"},
        {"repo": {"from": "./repo", "exclude": ["d"]}},
        {"files": [{"from": {"text": "1"}, "to": "/f"}]},
        {"files": [{"from": {"text": "2"}, "to": "/f"}]},
        {"sandbox": {"env": {"A": "1"}}},
        {"sandbox": {"network": "none"}},
        {"sandbox": {"env": {"A": "${A}"}}, "env": {"A": "secret-1"}},
        {"sandbox": {"env": {"A": "${A}"}}, "env": {"A": "secret-2"}},
    ]:
        marks.append(made(paddock, **keys))

    def same_size_and_time():
        before = (repo / "a").stat()
        (repo / "a").write_text("9\n")
        os.utime(repo / "a", ns=(before.st_atime_ns, before.st_mtime_ns))

    for change in [
        same_size_and_time,
        lambda: (repo / "a").chmod(0o755),
        lambda: (repo / "a").rename(repo / "c"),
        lambda: (repo / "empty").mkdir(),
    ]:
        change()
        marks.append(made(paddock))
    assert len(set(marks)) == len(marks)


def test_runs_at_once_share_one_preparation(paddock, backend, tmp_path):
    write_task(tmp_path / "t.yaml", TASK, backend.task, setup=["sleep 1", SETUP])
    runs = [paddock.popen("run", "t.yaml", "--epochs", 2, "--out", f"out{i}") for i in range(3)]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0, 0]
    marks = [path.read_text() for path in tmp_path.glob("out*/trials/*/*/*/agent.stdout")]
    assert (len(marks), len(set(marks))) == (6, 1)


def test_a_failure_is_not_cached(paddock, backend):
    task = TASK | backend.task | {"setup": ["cat /proc/sys/kernel/random/uuid; false"]}
    logs = [run_one(paddock, task, expect=1).text("setup.log") for _ in range(2)]
    assert (logs[0] != logs[1], entries(paddock)) == (True, [])


@pytest.mark.parametrize("damage", ["state.json", "listing", "objects"])
def test_a_damaged_entry_is_made_again(paddock, bubblewrap, damage):
    first = made(paddock)
    (entry,) = entries(paddock)
    if damage == "objects":
        remove_tree(entry / damage)
    else:
        (entry / damage).write_bytes((entry / damage).read_bytes()[:20])
    assert made(paddock) != first
    assert len(entries(paddock)) == 1


@pytest.mark.parametrize("suffix", ["pack", "idx"])
@pytest.mark.parametrize("is_gone", [False, True])
def test_an_entry_with_a_damaged_pack_is_made_again(paddock, bubblewrap, suffix, is_gone):
    first = made(paddock)
    (entry,) = entries(paddock)
    (path,) = entry.glob(f"objects/pack/*.{suffix}")
    start = path.read_bytes()[:-1]
    path.unlink()
    if not is_gone:
        path.write_bytes(start)
    assert made(paddock) != first


def test_our_own_log_is_no_part_of_the_repository(paddock, bubblewrap, repo, tmp_path):
    write_task(tmp_path / "t.yaml", TASK, agent={"run": "ls"})
    with (repo / "run.log").open("w") as log:
        paddock("run", "t.yaml", "--out", "out", stdout=log, stderr=log)
    assert read_trial(tmp_path / "out").text("agent.stdout") == "a\nd\n"


def test_a_source_that_keeps_changing_is_used_but_not_kept(paddock, bubblewrap, repo, tmp_path):
    write_task(tmp_path / "t.yaml", TASK)
    run = paddock.popen("run", "t.yaml", "--out", "out")
    with (repo / "d/b").open("ab", buffering=0) as busy:
        while run.poll() is None:
            busy.write(b"x")
            time.sleep(0.001)
    assert (run.returncode, "if d/b keeps changing" in run.communicate()[1]) == (0, True)
    assert read_trial(tmp_path / "out").result["prepared"]["key"] is None


def test_a_volume_in_the_work_directory_is_read_in_each_trial(paddock, docker, tmp_path):
    dockerfile = f"FROM {docker.image}\nRUN mkdir -p /repo/d; echo Z >/repo/d/b\nVOLUME /repo/d\n"
    image = f"paddock-test-volume:{uuid.uuid4().hex}"
    context = write_files(tmp_path / "env", {"Dockerfile": dockerfile + f"LABEL own={image}\n"})
    subprocess.run(["docker", "build", "-t", image, context], check=True, capture_output=True)
    try:
        trial = run_one(paddock, TASK, image=image, agent={"run": "echo more >>d/b"})
        assert trial.patch.endswith(b"\n Z\n+more\n")
    finally:
        remove_cache(paddock.cache)
        subprocess.run(["docker", "rmi", image], capture_output=True)


def test_a_pruned_image_is_made_again(paddock, docker):
    first = made(paddock, image=docker.image)
    (entry,) = entries(paddock)
    saved = json.loads((entry / "state.json").read_text())["saved"]
    subprocess.run(["docker", "rmi", saved], check=True, capture_output=True)
    assert made(paddock, image=docker.image) != first


def test_eviction_takes_the_oldest_and_spares_what_is_in_use(paddock, bubblewrap, tmp_path):
    def sized(name):
        return {"setup": [SETUP, f"head -c 4000000 /dev/zero >/tmp/{name}"]}

    small = {"PADDOCK_CACHE_SIZE": "10MB"}
    a, b = (made(paddock, sized(name), env=small) for name in "ab")
    assert made(paddock, sized("a"), env=small) == a
    made(paddock, sized("c"), env=small)
    assert made(paddock, sized("a"), env=small) == a
    assert made(paddock, sized("b"), env=small) != b

    sleeper = Sleeper()
    agent = {"run": f"{sleeper.command}; echo 3 >a"}
    write_task(tmp_path / "slow.yaml", TASK, sized("a"), agent=agent, test="cat /tmp/made")
    slow = paddock.popen("run", "slow.yaml", "--out", "slow")
    sleeper.wait_for(1)
    made(paddock, sized("d"), env={"PADDOCK_CACHE_SIZE": "1KB"})
    assert len(entries(paddock)) == 2
    os.kill(sleeper.processes()[0], 9)
    slow.communicate()
    assert read_trial(tmp_path / "slow").text("test.log") == a
