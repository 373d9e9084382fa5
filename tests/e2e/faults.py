"""One whole trial under one fault, and all that must hold afterwards."""

import contextlib
import errno
import http.client
import json
import os
import re
import socket
import time
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from docker_proxy import Break, Proxy
from docker_servers import Engine
from leftovers import remove_tree
from runs import files_of
from support import BUILD, Program, write_files, write_task
from witness import Witness, listening

FAIL_CALL = BUILD / "tests" / "fail_call"
STREAM = "SEND"  # stands for the method in a piece of an attached stream
RANDOM = re.compile(r"[0-9a-f]{8,}|(?<=objects/)[0-9a-f]{2}\b")
TWO_DAYS_S = 2 * 24 * 60 * 60

REPOSITORY = {"src/edited": "old\n", "deleted": "old\n"}
AGENT = """
read mark </proc/sys/kernel/random/uuid; say "agent t a $PADDOCK_EPOCH $mark"
read prompt; echo "$prompt" >>src/edited; echo new >added; rm deleted
echo kept >/tmp/artifact; echo complaint >&2
"""
TEST = """
say "test t a 0 -"
test "$(cat src/edited added made)" = "$(printf 'old\\nasked\\nnew\\nset up')" && test ! -e deleted
"""


class Call(NamedTuple):
    """Known by what it does and where, since threads and random names change the order."""

    pattern: str  # a glob
    nth: int

    @property
    def is_request(self) -> bool:
        return self.pattern[0].isupper()

    @property
    def name(self) -> str:
        return self.pattern.split()[0 if self.is_request else 1]

    @property
    def is_own_sync(self) -> bool:
        """SQLite does without some: that of a folder, and those of a log that it can keep."""
        is_sqlites = re.search(r"/\.paddock(/store\.db.*)?$", self.pattern)
        return self.name in ("fsync", "fdatasync", "syncfs") and not is_sqlites


class Way(NamedTuple):
    """How a call fails: by an errno, or by what Proxy.refuse returns."""

    fault: int | Break | bool
    retries: int = 0
    lasting: bool = False  # all later calls fail too

    def __str__(self) -> str:
        name = "500" if self.fault is True else errno.errorcode.get(self.fault, self.fault)
        return f"{name}{', lasting' * self.lasting}, {self.retries} retries"


NO_FAULT = Call("none at all", 0), Way(0)


def pattern_of(line: str) -> str:
    line = re.sub(r"/#[0-9a-f]+", "/#*", line)  # overlayfs's own files, and nameless ones
    line = re.sub(r"(/\.paddock-)\w{6}\b", r"\1??????", line)  # mkstemp's
    return RANDOM.sub(lambda found: "?" * len(found[0]), line)


def ask(engine: Engine, path: str):
    """Far cheaper than the docker command."""
    with contextlib.closing(http.client.HTTPConnection("engine")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(engine.socket))
        connection.request("GET", path)
        return json.load(connection.getresponse())


def write_jobs(folder: Path, witness: Witness, image: str | None):
    if image is None:
        call = f'exec 3<>/dev/tcp/127.0.0.1/{witness.port}; echo "<<$1>>" >&3; read -r _ <&3; '
        shell, keys, more = "bash", {"sandbox": {"network": "open"}}, {}
    else:
        call, shell, keys = "", "sh", {"image": image}
        more = {"bundle": {"from": "bundle", "to": "/opt/bundle"}}  # for its volume
    say = f'say() {{ {call}echo "<<$1>>"; }}; '
    uses_bundle = "cat /opt/bundle/file" if more else ""
    write_files(folder / "repo", REPOSITORY)
    write_files(folder, {"gold/src/edited": "gold\n", "bundle/file": "bundled\n"})
    write_task(
        folder / "t.yaml",
        keys,
        prompt="asked\n",
        repo="repo",
        setup=["echo set up >made; echo setting up"],
        diff={"references": {"gold": "./gold"}},
        artifacts=["/tmp/artifact"],
        test={"run": [shell, "-c", say + TEST]},
    )
    agent = {"name": "a", "run": [shell, "-c", say + AGENT + uses_bundle]} | more
    for retries in (0, 2):
        write_task(folder / f"{retries}.yaml", tasks=["t.yaml"], agents=[agent], retries=retries)


def essence(result: dict) -> dict:
    """A result, less what may differ between two right ones."""
    varying = {"epoch", "attempts", "started", "timing_ms", "image_id"}
    kept = {key: value for key, value in result.items() if key not in varying}
    return kept | {"prepared": result["prepared"]["tree"]}


def check_same(found: dict, right: dict):
    wrong = {key: found.get(key) for key in found | right if found.get(key) != right.get(key)}
    assert not wrong, f"wrong: {wrong}"


class Site:
    """A folder in which the trial is run again and again. It has `engine` to itself."""

    def __init__(self, binary: Path, folder: Path, witness: Witness, engine, proxy, image):
        self.folder, self.witness, self.engine, self.proxy = folder, witness, engine, proxy
        self.out, self.cache = folder / "out", folder / "cache"
        write_jobs(folder, witness, image)
        (folder / "tmp").mkdir()
        self.paddock = Program(binary, folder, folder)
        self.fail_call = Program(FAIL_CALL, folder, folder)
        self.env = proxy.env if proxy else {"DOCKER_HOST": f"unix://{folder}/no-engine"}
        self.env = self.env | {"TMPDIR": folder / "tmp"}
        self.said = ""
        self.bare = self._on_engine()

        self.calls: dict[bool, list[str]] = {}  # their patterns, by whether the cache is warm
        self.usual: Counter = Counter()
        for warm in (False, True):
            self._begin(warm)
            status, lines = self._run_with(*NO_FAULT)
            assert status == 0, self.said
            patterns = (pattern_of(line[1:]) for line in lines)
            self.calls[warm] = [p.replace(str(folder), f"{folder.parent}/?") for p in patterns]
            self.usual |= self._holdings()
            if not warm:
                self._learn_what_is_right()
            self._check_finished(1)

    def _learn_what_is_right(self):
        self.result, self.files = self._read_trial(1)
        self.image_id = self._results()[0]["image_id"]
        self.summary = (self.out / "summary.json").read_bytes()
        assert (self.result["status"], self.result["score"]) == ("completed", 1)
        assert (self.result["warnings"], self.result["diff"]["files"]) == ([], 3)
        assert self.files["diff.patch"].endswith(b"@@ -1 +1,2 @@\n old\n+asked\n")
        assert b"-gold\n+old\n+asked\n" in self.files["references/gold.patch"]
        assert self.files["artifacts/tmp/artifact"] == b"kept\n"
        assert self.files["agent.stderr"] == b"complaint\n"
        assert b"setting up\n" in self.files["setup.log"]

    def _begin(self, warm: bool):
        self.said = ""
        self.witness.events.clear()
        remove_tree(self.out)
        if not warm:
            self.empty()

    def empty(self):
        if self.engine and self.cache.exists():
            self._run("gc", "--all")
            assert self._on_engine() == self.bare, "`gc --all` left something"
        remove_tree(self.cache)

    def _run(self, *args):
        done = self.paddock(*args, env=self.env, expect=None)
        self.said += f"$ paddock {' '.join(args)}\n{done.stderr}"
        assert done.returncode == 0, f"with no fault it exited {done.returncode}"

    def _run_with(self, call: Call, way: Way) -> tuple[int, list[str]]:
        """The exit status, and a line for each call as fail_call lists them."""
        requests, fitting = [], []

        def judge(request: str):
            fits = call.is_request and fnmatchcase(request, call.pattern)
            if fits:
                fitting.append(request)
            fails = fits and len(fitting) == call.nth
            requests.append(f"{'!' if fails else ' '}{request}")
            return fails and way.fault

        if self.proxy:
            self.proxy.refuse = judge
            self.proxy.interrupt = lambda request: (
                request.endswith("/attach") and bool(judge(request.replace("POST", STREAM)))
            )
        os_error = 0 if call.is_request else way.fault
        args = ["calls", f"@({self.paddock.path.name}|guest)", self.folder, *call, os_error]
        args += ["lasting" if way.lasting else "once"]
        args += [self.paddock.path, "run", f"{way.retries}.yaml", "--out", "out"]
        try:
            with (self.folder / "stdout").open("w") as stdout:
                done = self.fail_call(*args, env=self.env, expect=None, stdout=stdout)
        finally:
            if self.proxy:
                self.proxy.refuse = self.proxy.interrupt = lambda request: False
        self.said += done.stderr
        return done.returncode, (self.folder / "calls").read_text().splitlines() + requests

    def _read_trial(self, epoch: int) -> tuple[dict, dict[str, bytes]]:
        files = files_of(self.out / f"trials/t/a/{epoch}")
        files = {name: data for name, data in files.items() if not name.startswith("attempts/")}
        result = json.loads(files.pop("result.json"))
        marks = [e.mark for e in self.witness.events if (e.kind, e.epoch) == ("agent", epoch)]
        assert marks[-1].encode() in files["agent.stdout"], "the log is not the last agent's"
        files["agent.stdout"] = files["agent.stdout"].replace(f"{epoch} {marks[-1]}".encode(), b"")
        return essence(result), files

    def _results(self) -> list[dict]:
        """All that a user could take for one, those of earlier attempts too."""
        texts = [path.read_text() for path in self.out.glob("trials/**/result.json")]
        for path in self.out.glob("results.jsonl"):
            texts += path.read_text().splitlines()
        return [json.loads(text) for text in texts]

    def _check_finished(self, epochs: int):
        for epoch in range(1, epochs + 1):
            result, files = self._read_trial(epoch)
            check_same(result, self.result)
            check_same(files, self.files)
        lines = (self.out / "results.jsonl").read_text().splitlines()
        assert [essence(json.loads(line)) for line in lines] == [self.result] * epochs, lines
        assert epochs > 1 or (self.out / "summary.json").read_bytes() == self.summary, "summary"

    def _check_outcome(self, status: int, call: Call, way: Way):
        of_engine = "injected fault|Docker engine|the sandbox (is gone|did not start)"
        cause = of_engine if call.is_request else os.strerror(way.fault)
        for result in self._results():
            if result["status"] == "infra_error":
                assert result["score"] is None, result
                assert re.search(cause, result["error"]["message"]), result["error"]
            else:
                check_same(essence(result), self.result)
        assert status in (0, 1, 4), f"it exited {status}"
        if status == 0:
            self._check_finished(1)
        else:
            assert re.search(cause, self.said), "it did not name the cause"

    def _check_agents(self, had_reached_test: bool):
        kinds = [event.kind for event in self.witness.events if event.epoch != 2]
        assert "agent" not in kinds[kinds.index("test") :], "a finished agent ran again"
        assert kinds.count("agent") <= (1 if had_reached_test else 2), kinds

    def _on_engine(self) -> Counter:
        if self.engine is None:
            return Counter()
        return Counter(
            container=len(ask(self.engine, "/containers/json?all=1")),
            image=len(ask(self.engine, "/images/json?all=1")),
            volume=len(ask(self.engine, "/volumes")["Volumes"] or []),
        )

    def _scratch_files(self) -> list[str]:
        """All of the cache, and what is half written in the output, outside a failed attempt."""
        found = []
        for top in ("cache", "tmp", "out"):
            for folder, folders, files in os.walk(self.folder / top):
                found += [
                    f"{folder}/{name}"
                    for name in folders + files
                    if top != "out" or (name.startswith(".paddock-") and "/attempts/" not in folder)
                ]
        return found

    def _holdings(self) -> Counter:
        names = [pattern_of(path) for path in self._scratch_files()]
        mounts = Path("/proc/self/mounts").read_text().splitlines()
        names += [mount for mount in mounts if f" {self.folder}/" in mount]
        # How many folders some git objects take depends on their ids.
        return Counter(n for n in names if not n.endswith("/objects/??")) + self._on_engine()

    def _age_what_is_left(self):
        """A young file may be another process's, and a young note may yet get its image."""
        long_ago = time.time() - TWO_DAYS_S
        for path in self._scratch_files():
            if re.search(r"/(\.paddock-|docker/saving/)[0-9a-f]+$", path):
                os.utime(path, (long_ago, long_ago))

    def _check_nothing_is_left(self):
        assert self._on_engine()["container"] == self.bare["container"], "a container is left"
        if self._holdings() - self.usual:
            self._run("gc")
            left = self._holdings() - self.usual
            assert not left, f"`gc` left {sorted(left)}"

    def suffer(self, call: Call, way: Way, warm: bool) -> bool:
        """Whether the trial made that call this time, and so met the fault."""
        self._begin(warm)
        status, lines = self._run_with(call, way)
        was_met = any(line[0] == "!" for line in lines)
        self._check_outcome(status, call, way)
        if was_met and call.is_own_sync:
            assert os.strerror(way.fault) in self.said, "a failed sync went unreported"
        self._age_what_is_left()
        phases = {result["error"]["phase"] for result in self._results() if result["error"]}

        # Only a further trial shows that what a cold one has put in the cache is sound.
        epochs = 2 if status == 0 and not warm else 1
        self._run("run", "0.yaml", "--out", "out", "--retry-errors", "--epochs", str(epochs))
        self._check_finished(epochs)
        self._check_agents(had_reached_test="test" in phases)
        self._check_nothing_is_left()
        return was_met

    def recover(self) -> bool:
        """After a failed check, so that the next fault is not blamed for it. True if the host's
        programs have changed meanwhile, which makes a warm trial cold."""
        with contextlib.suppress(AssertionError):
            self.empty()
        self.usual += self._on_engine() - self.bare
        self.bare = self._on_engine()
        self._begin(warm=False)
        self._run_with(*NO_FAULT)
        before, self.image_id = self.image_id, self._results()[0]["image_id"]
        return before != self.image_id


@contextlib.contextmanager
def site(binary: Path, folder: Path, engine: Engine | None = None, image=None) -> Iterator[Site]:
    with contextlib.ExitStack() as stack:
        witness, proxy = stack.enter_context(listening()), None
        if engine is not None:
            proxy = Proxy(engine.folder / "faults.sock", engine.socket, witness.hear)
            stack.callback(proxy.down)
        made = Site(binary, folder, witness, engine, proxy, image)
        yield made
        assert not made.suffer(*NO_FAULT, warm=True)
        made.empty()
