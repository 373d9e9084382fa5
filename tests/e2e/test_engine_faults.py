"""Runs whose Docker engine fails, goes away or changes. The engine is the tests' own."""

import functools
import itertools
import re
import signal
import threading
import time

import pytest

from runs import check_output, files_of, wait_until
from support import read_results, read_trial, write_task

RUN = ("run", "job.yaml", "--out", "out")
CREATE = "POST /containers/create"


@pytest.fixture
def job(docker, witness, own_engine, tmp_path):
    """Writes job.yaml with these keys. The test must leave no container."""

    def write(work=":", **keys):
        write_task(tmp_path / "t.yaml", witness.task(docker.image, work))
        write_task(tmp_path / "job.yaml", {"tasks": ["t.yaml"], "concurrency": 1}, keys)
        return tmp_path / "out"

    before = own_engine.containers()
    yield write
    assert set(own_engine.containers()) <= set(before), own_engine.docker("ps", "--all")


def read_until(run, words: str):
    said = ""
    while words not in said:
        line = run.stderr.readline()
        assert line, f"it never said {words!r}:\n{said}"
        said += line


def finish(run, status=0):
    said = run.communicate()[1]
    assert run.returncode == status, said


@pytest.mark.parametrize(("kind", "agents", "tests"), [("agent", 2, 1), ("test", 1, 2)])
def test_a_broken_stream_repeats_only_its_phase(paddock, job, proxy, witness, kind, agents, tests):
    out = job()
    witness.hold = lambda event: event.kind == kind
    run = paddock.popen(*RUN, env=proxy.env)
    witness.wait_for_held()
    proxy.cut()
    witness.release()
    read_until(run, "t, epoch 1: retrying in")
    finish(run)
    witness.check(out, 1)
    assert (witness.by_epoch("agent"), witness.by_epoch("test")) == ({1: agents}, {1: tests})
    assert read_trial(out).result["attempts"] == 2
    assert (
        read_trial(out) / "attempts/1" / ("agent.stdout" if agents == 2 else "test.log")
    ).exists()


def test_retries_back_off_and_end_in_an_error(paddock, job, proxy, witness):
    out = job(retries=2)
    paddock(*RUN, env=proxy.env)
    times = []
    proxy.refuse = lambda request: request == CREATE and not times.append(time.monotonic())
    paddock(*RUN, "--epochs", 2, env=proxy.env, expect=1)
    result = read_trial(out, epoch=2).result
    assert (result["status"], result["score"], result["attempts"]) == ("infra_error", None, 3)
    assert "injected fault" in result["error"]["message"]
    first, second = (later - earlier for earlier, later in itertools.pairwise(times))
    assert first >= 0.5 and second >= 1
    check_output(out)

    proxy.refuse = lambda request: False
    paddock(*RUN, "--epochs", 2, env=proxy.env, expect=1)
    assert witness.by_epoch("agent") == {1: 1}
    paddock(*RUN, "--epochs", 2, "--retry-errors", env=proxy.env)
    assert witness.by_epoch("agent") == {1: 1, 2: 1}
    witness.check(out, 2)


def test_a_dead_engine_pauses_the_run_and_costs_no_retry(paddock, job, proxy, witness):
    out = job(retries=0, epochs=5, concurrency=2)
    witness.hold = lambda event: (event.kind, event.epoch) in {("test", 1), ("agent", 2)}
    run = paddock.popen(*RUN, env=proxy.env)
    witness.wait_for_held(2)
    proxy.down()
    witness.release()
    read_until(run, "paused until docker is back")
    time.sleep(1)  # in which it could burn through its trials
    assert (run.poll(), list(out.glob("trials/*/*/*/result.json"))) == (None, [])
    proxy.up()
    read_until(run, "docker is back")
    finish(run)
    witness.check(out, 5)


@pytest.mark.heavy
def test_a_paused_run_can_be_stopped_and_resumed(paddock, job, proxy, witness):
    out = job(retries=0, epochs=2)
    witness.hold = lambda event: event.kind == "test"
    run = paddock.popen(*RUN, env=proxy.env)
    witness.wait_for_held()
    proxy.down()
    witness.release()
    read_until(run, "paused")
    run.send_signal(signal.SIGINT)
    finish(run, 130)
    assert {result["status"] for result in read_results(out)} <= {"cancelled"}
    proxy.up()
    paddock(*RUN, env=proxy.env)
    witness.check(out, 2)


@pytest.mark.parametrize(
    "stop", [signal.SIGTERM, pytest.param(signal.SIGKILL, marks=pytest.mark.heavy)]
)
def test_restarting_the_engine_loses_nothing(paddock, job, own_engine, proxy, witness, stop):
    out = job(work="sleep 0.5", retries=0, epochs=9, concurrency=3)
    run = paddock.popen(*RUN, env=proxy.env)
    wait_until(lambda: len(witness.count("test")) >= 4, "the middle of the run")
    own_engine.stop(stop)
    read_until(run, "paused")
    own_engine.start()
    finish(run)
    witness.check(out, 9)
    assert witness.count("agent").total() + witness.count("test").total() > 18, "none was cut off"


@pytest.mark.heavy
def test_an_engine_that_crashes_keeps_no_volume(paddock, job, docker, own_engine, proxy, witness):
    container = own_engine.docker("create", docker.image, "true").strip()
    own_engine.docker("commit", "--change", "VOLUME /data", container, "with-volume:1")
    own_engine.docker("rm", container)
    out = job(retries=0)
    write_task(out.parent / "t.yaml", witness.task("with-volume:1", ":"))
    witness.hold = lambda event: event.kind == "agent"
    run = paddock.popen(*RUN, env=proxy.env)
    witness.wait_for_held()
    assert own_engine.docker("volume", "ls", "--quiet") != ""
    own_engine.stop(signal.SIGKILL)
    witness.release()
    read_until(run, "paused")
    own_engine.start()
    finish(run)
    witness.check(out, 1)
    assert own_engine.docker("volume", "ls", "--quiet") == ""


def test_the_engine_may_move_but_the_prompt_may_not(paddock, job, own_engine, proxy, tmp_path):
    out = job()
    paddock(*RUN, env=proxy.env)
    proxy.down()
    paddock(*RUN, "--epochs", 2, env=own_engine.socket_env)
    assert [result["score"] for result in read_results(out)] == [1, 1]

    before = files_of(out)
    with (tmp_path / "t.yaml").open("a") as task:
        task.write("prompt: another\n")
    said = paddock(*RUN, "--epochs", 3, env=own_engine.socket_env, expect=2).stderr
    assert "task t " in said and "prompt" in said
    assert files_of(out) == before


@pytest.mark.heavy
def test_an_image_stays_pinned(paddock, docker, own_engine, tmp_path):
    write_task(tmp_path / "t.yaml", image="moving:1", agent={"run": "echo image=$FROM_IMAGE"})

    def printed(out: str, epoch: int) -> str:
        paddock("run", "t.yaml", "--out", out, "--epochs", epoch, env=own_engine.socket_env)
        return read_trial(tmp_path / out, epoch=epoch).text("agent.stdout")

    own_engine.docker("tag", docker.image, "moving:1")
    assert printed("out", 1) == "image=\n"
    own_engine.docker("tag", docker.user, "moving:1")
    assert (printed("fresh", 1), printed("out", 2)) == ("image=yes\n", "image=\n")


def test_a_pinned_image_that_is_lost_is_replaced_only_on_request(
    paddock, docker, own_engine, tmp_path
):
    def make(label: str):
        container = own_engine.docker("create", docker.image, "true").strip()
        own_engine.docker("commit", "--change", f"ENV MADE={label}", container, "lost:1")
        own_engine.docker("rm", container)

    write_task(tmp_path / "t.yaml", image="lost:1", agent={"run": "echo $MADE"})
    run = functools.partial(paddock, "run", "t.yaml", "--out", "out", env=own_engine.socket_env)
    make("first")
    run()
    paddock("gc", "--all", env=own_engine.socket_env)
    own_engine.docker("rmi", "lost:1")
    make("second")
    assert "which the engine no longer has" in run("--epochs", 2, expect=1).stderr
    run("--epochs", 2, "--rebuild", "--retry-errors")
    assert read_trial(tmp_path / "out", epoch=2).text("agent.stdout") == "second\n"


def test_waits_grow_while_task_after_task_fails(paddock, docker, own_engine, proxy, tmp_path):
    for number in range(9):
        write_task(tmp_path / f"tasks/{number}.yaml", image=docker.image, agent={"run": "true"})
    write_task(tmp_path / "job.yaml", tasks=["tasks"], retries=1, concurrency=1)
    proxy.refuse = lambda request: request == CREATE
    run = paddock.popen(*RUN, env=proxy.env)
    delays = (re.search(r"retrying in ([\d.]+) s", line) for line in run.stderr)
    assert any(found and float(found[1]) >= 2 for found in delays)
    run.terminate()
    finish(run, 143)


def test_a_restart_removes_its_own_sandboxes_alone(paddock, job, own_engine, proxy, witness):
    out = job()
    witness.hold = lambda event: event.kind == "agent"
    other = paddock.popen("run", "job.yaml", "--out", "other", env=proxy.env)
    witness.wait_for_held()
    others = own_engine.containers()

    # A container that was made and never attached to does not end with its runner.
    created = threading.Event()
    proxy.refuse = lambda request: request.endswith("/attach") and stall(created)

    def stall(event: threading.Event) -> bool:
        event.set()
        wait_until(lambda: victim.poll() is not None, "the kill")
        return True

    victim = paddock.popen(*RUN, env=proxy.env)
    wait_until(created.is_set, "a container")
    victim.kill()
    victim.wait()
    assert len(own_engine.containers()) == len(others) + 1

    paddock(*RUN, env=own_engine.socket_env)
    assert own_engine.containers() == others
    proxy.refuse = lambda request: False
    witness.release()
    finish(other)
    results = read_results(out) + read_results(out.with_name("other"))
    assert [result["score"] for result in results] == [1, 1]
    assert results[1]["attempts"] == 1
