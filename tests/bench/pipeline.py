"""The usual pipeline: a trial by a script around docker, tar and git."""

import contextlib
import time

from contest import Side, Timing, Workload
from harness import command, elapsed_ms, pipe
from leftovers import remove_tree

# A copy has other inodes and ctimes than its index says. Told to pass over those, git reads only
# the files whose size or mtime has changed.
TRUSTING_GIT = ("git", "-c", "core.checkStat=minimal", "-c", "core.trustctime=false")


class Docker:
    """The usual pipeline's calls to an engine. It sets up no network, and waits for no stop."""

    def __init__(self, image: str):
        self.image = image

    def start(self):
        start = ("docker", "run", "-d", "--network=none", "-w", "/repo", self.image)
        self.name = command(*start, "sleep", "3600").decode().strip()

    def tar_in(self) -> list:
        return ["docker", "cp", "-", f"{self.name}:/repo"]

    def run(self, script: str):
        command("docker", "exec", self.name, "sh", "-c", script)

    def tar_out(self) -> list:
        return ["docker", "cp", f"{self.name}:/repo/.", "-"]

    def remove(self):
        command("docker", "rm", "-f", self.name)


class Pipeline(Side):
    """It gets every fair advantage: no compression, no tar file on disk, and its copy on the host
    is removed off the clock."""

    name = "usual pipeline"
    epochs = 1  # it has no start-up to share

    def __init__(self, work: Workload, engine=None):
        self.work, self.engine = work, engine or Docker(work.bench.image)
        self.run(1)  # so that no sample has to load its programs from the disk

    def run(self, trials: int) -> Timing:
        engine, steps = self.engine, {}

        @contextlib.contextmanager
        def step(name: str):
            started = time.perf_counter()
            yield
            steps[name] = elapsed_ms(started)

        copy = self.work.bench.folder / "copied-out"
        copy.mkdir()
        with step("start"):
            engine.start()
        try:
            with step("tar in"):
                pipe(["tar", "-c", "-C", self.work.repo, "."], engine.tar_in())
            with step("exec"):
                engine.run(self.work.agent)
            with step("tar out"):
                pipe(engine.tar_out(), ["tar", "-xo", "-C", copy])
            with step("git add"):
                command(*TRUSTING_GIT, "add", "-A", cwd=copy)
            with step("git diff"):
                patch = command(*TRUSTING_GIT, "diff", "--cached", "--binary", cwd=copy)
        finally:
            with step("remove"):
                engine.remove()
        remove_tree(copy)
        self.work.referee.check(self.name, [patch], trials)
        return Timing(sum(steps.values()), steps["remove"], steps)
