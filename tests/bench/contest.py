"""One trial done by several sides in turn: the workload, the check of a patch, and the figures."""

import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median

import repository
from harness import DEFAULT_ROUNDS, Bench, BenchError, command, p95, print_table, read_result
from leftovers import remove_cache, remove_tree

FILES, BYTES, SEED = 2000, 50_000_000, 1
EPOCHS = 20

# The ways of timing. Each is of a whole process, from its start to its exit.
COLD = "cold"  # of one trial, with none of the side's own caches
ALONE = "warm, alone"  # of one trial
SHARE = "warm, in a run"  # of many trials, one at a time, divided by their number
WAYS = (COLD, ALONE, SHARE)


class Referee:
    """Knows the tree that the agent's command makes on the host, and holds each patch to it."""

    def __init__(self, repo: Path, folder: Path, agent: str):
        self.folder = folder
        command("git", "clone", "-q", "--no-hardlinks", repo, folder)
        command("sh", "-c", agent, cwd=folder)
        self.git("add", "-A")
        self.tree = self.git("write-tree")

    def git(self, *args, **options) -> bytes:
        return command("git", *args, cwd=self.folder, **options)

    def check(self, side: str, patches: list[bytes], trials: int):
        if len(patches) != trials:
            raise BenchError(f"{side}: {len(patches)} patches of {trials} trials")
        for patch in set(patches):
            self.git("read-tree", "HEAD")
            self.git("apply", "--cached", input=patch)
            if self.git("write-tree") != self.tree:
                raise BenchError(f"{side}: the patch does not make the agent's change")


class Workload:
    """A repository, `scale` times the usual size, and an agent that changes three of its files."""

    def __init__(self, bench: Bench, scale: int = 1):
        files, size = FILES * scale, BYTES * scale
        print(f"{files:,} files, {size // 10**6} MB; the agent edits one, adds one, deletes one.")
        self.bench, self.repo = bench, bench.folder / f"repo-{files}"
        edited, deleted, *_ = repository.generate(self.repo, files, size, SEED)
        self.agent = f"echo '/* edited */' >>{edited} && echo 'int added;' >added.c && rm {deleted}"
        self.agent_in_python = (
            f"import os; open('{edited}', 'a').write('/* edited */\\n');"
            f"open('added.c', 'w').write('int added;\\n'); os.remove('{deleted}')"
        )
        self.referee = Referee(self.repo, bench.folder / f"referee-{files}", self.agent)


@dataclass(frozen=True)
class Timing:
    """Of one trial."""

    ms: float
    teardown_ms: float
    steps: dict[str, float] = field(default_factory=dict)


class Side:
    """One way to do the trial."""

    name: str
    epochs = EPOCHS

    def forget(self):
        """Removes all that it keeps between trials."""

    def run(self, trials: int) -> Timing:
        """Does so many, one at a time, and checks them."""
        raise NotImplementedError


def removal_times_ms(runner: int, since: float) -> list[float]:
    """From the kill or death of each of a runner's containers to its end, by the engine's events.

    A result's `teardown` is only the part of that which its trial waited for.
    """
    span = (f"--since={since:.6f}", f"--until={time.time():.6f}")
    ours = f"--filter=label=paddock.owner.pid={runner}"
    lines = command("docker", "events", *span, ours, "--format={{json .}}").splitlines()
    ending, times = {}, []
    for event in map(json.loads, lines):
        container, ms = event["Actor"]["ID"], event["timeNano"] / 1e6
        if event["Action"] in ("kill", "die"):
            ending.setdefault(container, ms)
        elif event["Action"] == "destroy" and container in ending:
            times.append(ms - ending.pop(container))
    if ending or not times:
        raise BenchError(f"the engine saw {len(times)} containers removed, and {len(ending)} left")
    return times


class Paddock(Side):
    def __init__(self, work: Workload, backend: str, *, name="", cache: Path | None = None, **keys):
        """`keys` go in its task. Sides of one contest must not share a cache."""
        self.work, self.backend, self.name = work, backend, name or backend
        self.cache = cache or work.bench.folder / f"cache-{self.name}"
        work.bench.cleanup.callback(self.forget)
        keys = {"repo": str(work.repo), "agent": {"run": work.agent}} | keys
        self.task = work.bench.write_task(backend, self.name, **keys)

    def forget(self):
        remove_cache(self.cache)

    def run(self, trials: int, at_once: int = 1, watch: Callable | None = None) -> Timing:
        flags = ("--epochs", str(trials), "-j", str(at_once))
        env = {"XDG_CACHE_HOME": str(self.cache)}
        since = time.time()
        done = self.work.bench.run(self.task, *flags, watch=watch, env=env)
        patches = [(trial / "diff.patch").read_bytes() for trial in done.trials]
        self.work.referee.check(self.name, patches, trials)
        if self.backend == "docker":
            teardowns = removal_times_ms(done.pid, since)
        else:
            teardowns = [read_result(trial)["timing_ms"]["teardown"] for trial in done.trials]
        remove_tree(done.out)
        return Timing(done.ms / trials, mean(teardowns))


class Results:
    def __init__(self):
        self.timings: dict[Side, dict[str, list[Timing]]] = defaultdict(dict)

    def of(self, side: Side, way: str) -> list[Timing]:
        """A side with no cache and no start-up is timed only alone, which stands for every way."""
        return self.timings[side].get(way) or self.timings[side][ALONE]

    def ms(self, side: Side, way: str) -> float:
        return median(timing.ms for timing in self.of(side, way))

    def ratio(self, side: Side, to: Side, way: str) -> float:
        return self.ms(side, way) / self.ms(to, way)

    def _row(self, side: Side, way: str, ours: list[Side]) -> list[str]:
        timings = self.of(side, way)
        times, teardown = [t.ms for t in timings], median(t.teardown_ms for t in timings)
        cells = [side.name, *(f"{ms:,.1f}" for ms in (median(times), p95(times), teardown))]
        cells.append(str(len(times)))
        # Our teardown may overlap other work, so taking it off our time could flatter us.
        kept = median(t.ms - t.teardown_ms for t in timings)
        for our in ours:
            ratios = (self.ratio(side, our, way), kept / self.ms(our, way))
            cells.append("" if side in ours else "{:.2f} ({:.2f})".format(*ratios))
        return cells

    def print(self, ours: Iterable[Side] = ()):
        ours = list(ours)
        if ours:
            print("In brackets: the ratio with that side's teardown left out, and ours left in.\n")
        head = ["median ms", "p95 ms", "teardown ms", "samples", *(f"/ {s.name}" for s in ours)]
        for way in WAYS:
            print_table([way, *head], *(self._row(side, way, ours) for side in self.timings))
        for side in self.timings:
            timings = self.of(side, ALONE)
            steps = [f"{n} {median(t.steps[n] for t in timings):,.0f}" for n in timings[0].steps]
            if steps:
                print(f"Median ms of each step of the {side.name}: {', '.join(steps)}.\n")


def take_turns(rounds: int, plan: dict[Side, dict[str, int]], settle=os.sync) -> Results:
    """`plan` has each side's samples of each way at the default rounds, and at most one a round.

    They are spread over the rounds, so that a slow minute of the machine falls on all alike. Each
    begins after `settle`, with no other's writes still to be done.
    """
    results = Results()
    for number in range(rounds):
        for way in WAYS:
            for side, samples in plan.items():
                taken = results.timings[side].setdefault(way, [])
                if len(taken) < math.ceil((number + 1) * samples.get(way, 0) / DEFAULT_ROUNDS):
                    if way == COLD:
                        side.forget()
                    settle()
                    taken.append(side.run(side.epochs if way == SHARE else 1))
    print()
    return results
