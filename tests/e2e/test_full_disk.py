"""A full disk stops a run with a message, and nothing false is recorded of it."""

import contextlib
import os
import re
from pathlib import Path

import pytest

import docker_servers
from disks import small_disk
from docker_proxy import Proxy
from support import write_files, write_task

FULL = re.compile("no space left|disk .*is full", re.IGNORECASE)
KIB = 1024

pytestmark = pytest.mark.usefixtures("bubblewrap")


def fill(disk: Path) -> Path:
    with contextlib.suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while filler.write(bytes(64 * KIB)):
            pass
    assert os.statvfs(disk).f_bavail == 0
    return disk / "filler"


def check_stopped(status: int, said: str, out: Path):
    assert (status, bool(FULL.search(said))) == (4, True), said
    for path in [*out.glob("results.jsonl"), *out.glob("trials/*/*/*/result.json")]:
        text = path.read_text()
        assert set(re.findall(r'"status": ?"(\w+)"', text)) <= {"completed", "cancelled"}, text
        assert not re.search(r'"score": ?0', text), text


def with_bytes_free(disk: os.statvfs_result, step: int) -> str:
    return f"size={(disk.f_blocks - disk.f_bfree) * disk.f_frsize + step * 60 * KIB}"


def with_inodes_free(disk: os.statvfs_result, step: int) -> str:
    return f"nr_inodes={disk.f_files - disk.f_ffree + step * 2 + step**2 // 8}"


@pytest.mark.parametrize(
    "room", [with_bytes_free, pytest.param(with_inodes_free, marks=pytest.mark.heavy)]
)
def test_an_output_folder_that_fills_again_and_again(paddock, witness, tmp_path, room):
    """Each runner finds a little more room than the last, so that different writes fail."""
    write_task(tmp_path / "t.yaml", witness.task(work="head -c 40000 /dev/urandom >blob"))
    out = tmp_path / "disk/out"
    with small_disk(out.parent, "size=64m,nr_inodes=10000") as resize:
        for step in range(1, 60):
            resize(room(os.statvfs(out.parent), step))
            done = paddock("run", "t.yaml", "--epochs", 6, "-j", 2, "--out", out, expect=None)
            if done.returncode == 0:
                break
            if len(list(out.glob("trials/*/*/*/result.json"))) == 6 and done.returncode == 1:
                assert FULL.search(done.stderr), "only the summary is lacking"
            else:
                check_stopped(done.returncode, done.stderr, out)
        assert (done.returncode, step > 3) == (0, True), done.stderr
        witness.check(out, 6)


@pytest.mark.parametrize("kind", ["agent", "test"])
@pytest.mark.parametrize("where", ["out", "cache"])
def test_a_disk_that_fills_under_a_trial(paddock, witness, tmp_path, where, kind):
    """A local sandbox's files are in the cache, so there it is the trial's own write that fails."""
    write_task(tmp_path / "t.yaml", witness.task(work="head -c 200000 /dev/zero >/tmp/f || exit 1"))
    disk = paddock.cache if where == "cache" else tmp_path / "disk"
    out = tmp_path / "disk/out"
    command = ("run", "t.yaml", "--epochs", 3, "-j", 1, "--out", out)
    with small_disk(disk, "size=32m"):
        witness.hold = lambda event: (event.kind, event.epoch) == (kind, 2)
        run = paddock.popen(*command)
        witness.wait_for_held()
        filler = fill(disk)
        witness.release()
        said = run.communicate()[1]
        check_stopped(run.returncode, said, out)
        if where == "cache":
            assert 3 not in witness.by_epoch("agent"), "the trial that was waiting began"
        filler.unlink()
        paddock(*command)
        witness.check(out, 3)


def test_a_cache_with_no_room_for_the_repository(paddock, witness, tmp_path):
    write_files(tmp_path / "repo", {"large": os.urandom(6000 * KIB)})
    write_task(tmp_path / "t.yaml", witness.task(), repo="repo")
    command = ("run", "t.yaml", "--epochs", 2, "--out", "out")
    with small_disk(paddock.cache, "size=5m") as resize:
        done = paddock(*command, expect=None)
        check_stopped(done.returncode, done.stderr, tmp_path / "out")
        resize("size=200m")
        paddock(*command)
    witness.check(tmp_path / "out", 2)


@pytest.mark.heavy
@pytest.mark.parametrize("moment", ["agent", "test", "between runs"])
def test_an_engine_whose_disk_fills(paddock, docker, witness, tmp_path, moment):
    # On Docker a held agent goes on, so it sleeps while the disk is filled.
    work = "sleep 2; head -c 200000 /dev/zero >/tmp/f || exit 1"
    write_task(tmp_path / "t.yaml", witness.task(docker.image, work))
    disk, out = tmp_path / "disk", tmp_path / "out"
    command = ("run", "t.yaml", "-j", 1, "--out", out)
    with contextlib.ExitStack() as stack:
        stack.enter_context(small_disk(disk, "size=400m"))
        engine = stack.enter_context(docker_servers.engine(f"--data-root={disk}/data"))
        engine.load(docker.image)
        proxy = Proxy(engine.folder / "proxy.sock", engine.socket, witness.hear)
        stack.callback(proxy.down)
        paddock(*command, env=proxy.env)

        witness.hold = lambda event: event.kind == moment
        if moment == "between runs":
            fill(disk)
        run = paddock.popen(*command, "--epochs", 2, env=proxy.env)
        if moment != "between runs":
            witness.wait_for_held()
            fill(disk)
        witness.release()
        said = run.communicate()[1]
        check_stopped(run.returncode, said, out)

        (disk / "filler").unlink()
        paddock(*command, "--epochs", 2, env=proxy.env)
        witness.check(out, 2)
        assert engine.containers() == []
