"""A server with eight busy tenants, under cancels and kills: all accounted for, and nothing left.

The time is cut into parts. The server is killed again and again in the first few, and one process
then serves all the others. After each part the work in hand ends, and the server is measured.
"""

import contextlib
import itertools
import os
import random
import re
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

from harness import Bench, BenchError, print_table
from model_server import NAME
from soak.errands import LeaseErrand, RunErrand
from soak.evidence import Model, Witness
from soak.host import Host
from soak.jobs import PRICES
from soak.tenants import TOKENS_AT_A_TIME, Tenant

SECONDS = float(os.environ.get("PADDOCK_MINUTES", 20)) * 60
SEED = int(os.environ.get("PADDOCK_SEED", 1))
PARTS, PARTS_WITH_CRASHES = 10, 4

TENANTS = {
    "ash": ["weight=1"],
    "birch": ["weight=2", "quotas.sandboxes=2"],
    "cedar": ["weight=4", "quotas.cpus=3"],
    "elm": ["weight=1", "quotas.queued_trials=12"],
    "fir": ["weight=3", f"quotas.model_tokens={TOKENS_AT_A_TIME}"],
    "oak": ["weight=0.5", "quotas.cache=64KiB", "quotas.memory=4GiB"],
    "pine": ["weight=2", "quotas.requests_per_second=5"],
    "yew": ["weight=8", "quotas.sandboxes=1"],
}
VICTIMS = set(TENANTS) - {"ash", "yew"}  # the others must meet no fault at all
SANDBOXES = 10
CONFIG = {
    "capacity": {"sandboxes": SANDBOXES, "cpus": SANDBOXES, "memory": "20GiB"},
    "prices": {NAME: PRICES},
}

# The mean pauses, which make the load about a third of a core.
ERRAND_S, SANDBOX_KILL_S, CRASH_S = 7, 2, 15
ERRANDS_AT_ONCE = 3  # of one tenant, so that a slow machine gets less work and no backlog
LEASE_SHARE = 0.25
MOST_FAULTS = 10
REST_S = 6  # the server gives back free memory every 5
SETTLE_S = 120  # for what goes in the background; only so that a wait for a leftover ends

# How far the last process may grow, from the end of its first whole part to that of its last.
SLACK = {"heap_mib": 4, "mappings": 32, "descriptors": 0, "threads": 0}

# A soak in which one of these never happened, or was never found, has not shown what it is to.
MUST_HAPPEN = (
    *("local trial", "Docker trial", "completed", "timeout", "setup_error", "model call", "lease"),
    *("cancel", "resume", "retry", "crash", "local kill", "Docker kill"),
)
IN_USE = {"container", "process", "mount", "cgroup", "scratch folder"}
STORED = {"run", "image", "volume", "cache", "secret"}
COLUMNS = ("part", "seconds", "trials", "crashes", "heap and stacks MiB", *list(SLACK)[1:])


@dataclass(frozen=True)
class Size:
    heap_mib: float  # resident, with stacks
    mappings: int  # of memory. A thread that is never joined keeps two
    descriptors: int
    threads: int

    @classmethod
    def of(cls, pid: int) -> "Size":
        proc = Path(f"/proc/{pid}")
        kib = re.findall(r"(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB", (proc / "status").read_text())
        mappings = (proc / "maps").read_text().count("\n")
        counts = (len(os.listdir(proc / name)) for name in ("fd", "task"))
        return cls(sum(map(int, kib)) / 1024, mappings, *counts)


def settled(find: Callable[[], dict[str, list]]) -> dict[str, list]:
    """What `find` goes on finding."""
    deadline = time.monotonic() + SETTLE_S
    while left := {kind: found for kind, found in find().items() if found}:
        if time.monotonic() > deadline:
            break
        time.sleep(0.5)
    return left


class Soak:
    def __init__(self, host: Host, witness: Witness, model: Model):
        self.host = host
        self.tenants = [Tenant(host, witness, model, *item) for item in TENANTS.items()]
        self.numbers = {name: itertools.count() for name in TENANTS}
        self.faults: list[str] = []
        self.seen: set[str] = set()  # the kinds of leftover that were found while in use
        self.over = threading.Event()  # the part

    @contextlib.contextmanager
    def noting_faults(self, what: str):
        try:
            yield
        except Exception:
            self.faults.append(what)
            print(f"FAULT in {what}:\n{traceback.format_exc()}", flush=True)
            if len(self.faults) >= MOST_FAULTS:
                self.over.set()

    def spawn(self, what: str, work: Callable) -> threading.Thread:
        thread = threading.Thread(target=self.noting_faults(what)(work), daemon=True)
        thread.start()
        return thread

    def note(self, found: dict[str, list]):
        self.seen.update(kind for kind in found if found[kind])

    def keep_busy(self, tenant: Tenant, dice: random.Random):
        errands = []
        while not self.over.wait(dice.expovariate(1 / ERRAND_S)):
            errands = [errand for errand in errands if errand.is_alive()]
            if len(errands) < ERRANDS_AT_ONCE:
                number = next(self.numbers[tenant.name])
                own = random.Random(f"{SEED} {tenant.name} errand {number}")
                kind = LeaseErrand if own.random() < LEASE_SHARE else RunErrand
                errands.append(self.spawn(f"{tenant.name}-{number}", kind(tenant, number, own)))
        for errand in errands:
            errand.join()

    def kill_sandboxes(self, dice: random.Random):
        while not self.over.wait(dice.expovariate(1 / SANDBOX_KILL_S)):
            if not self.seen >= IN_USE:
                self.note(self.host.in_use())
            dice.choice([self.host.kill_local, self.host.kill_container])(VICTIMS, dice)

    def crash(self, dice: random.Random):
        while not self.over.wait(dice.expovariate(1 / CRASH_S)):
            self.host.crash()
        self.host.crash()

    def run_part(self, part: int, seconds: float):
        def dice(whose: str) -> random.Random:
            return random.Random(f"{SEED} {whose} part {part}")

        work = {t.name: lambda t=t: self.keep_busy(t, dice(t.name)) for t in self.tenants}
        work["kills"] = lambda: self.kill_sandboxes(dice("kills"))
        if part <= PARTS_WITH_CRASHES:
            work["crashes"] = lambda: self.crash(dice("crashes"))
        crashes = self.host.kills["crash"]
        self.over.clear()
        threads = [self.spawn(*item) for item in work.items()]
        self.over.wait(seconds)
        self.over.set()
        for thread in threads:
            thread.join()
        assert not self.faults, f"part {part} had faults"
        self.check_at_rest(part, self.host.kills["crash"] - crashes)

    def check_at_rest(self, part: int, crashes: int):
        left = settled(self.host.in_use) if part > PARTS_WITH_CRASHES else {}
        assert not left, f"left after part {part}: {left}"
        for tenant in self.tenants:
            tenant.check_at_rest(calls_cut=crashes * SANDBOXES)
        stored, kept = self.host.stored(), sorted(run for t in self.tenants for run in t.kept)
        assert stored["run"] == kept, f"runs and uploads after part {part}: {stored['run']}, {kept}"
        self.note(stored)

    def clear_away(self):
        for name in TENANTS:
            self.host.admin("remove", name)
        self.host.stop()
        self.host.program("gc", "--all", "--data", self.host.data)
        left = settled(lambda: self.host.in_use() | self.host.stored())
        assert not left, f"left at the end: {left}"

    def size_at_rest(self) -> Size:
        """The least of several, since the server's chores come and go."""
        sizes = []
        for _ in range(REST_S * 5):
            sizes.append(astuple(Size.of(self.host.process.pid)))
            time.sleep(0.2)
        return Size(*map(min, zip(*sizes, strict=True)))

    @property
    def tally(self) -> Counter:
        return sum((tenant.tally for tenant in self.tenants), self.host.kills)


def cpu_seconds() -> float:
    """Of this process, and of all that it has started and that has ended."""
    return sum(os.times()[:4])


def run_parts(soak: Soak) -> list[Size]:
    """The sizes of the last process. The time that work takes to end counts to the next part."""
    began, sizes = time.monotonic(), []
    print("  ".join(COLUMNS))
    for part in range(1, PARTS + 1):
        share_s = SECONDS / PARTS
        soak.run_part(part, max(began + part * share_s - time.monotonic(), share_s / 2))
        size, tally = soak.size_at_rest(), soak.tally
        sizes += [size] if part > PARTS_WITH_CRASHES else []
        trials = tally["local trial"] + tally["Docker trial"]
        heap_mib, *counts = astuple(size)
        row = (part, round(time.monotonic() - began), trials, tally["crash"])
        cells = zip((*row, f"{heap_mib:.1f}", *counts), map(len, COLUMNS), strict=True)
        print("  ".join(str(cell).rjust(width) for cell, width in cells), flush=True)
    print()
    return sizes


def run(bench: Bench):
    print(f"{len(TENANTS)} tenants for {SECONDS / 60:g} minutes, with seed {SEED}.\n", flush=True)
    began, began_cpu = time.monotonic(), cpu_seconds()
    with (
        contextlib.closing(Witness()) as witness,
        contextlib.closing(Model()) as model,
        contextlib.closing(Host(bench.program, bench.folder)) as host,
    ):
        soak = Soak(host, witness, model)
        host.begin(CONFIG)
        with soak.noting_faults("the accounts"):
            first, *_, last = run_parts(soak)
            soak.clear_away()
        if soak.faults:
            raise BenchError(f"faults in {', '.join(soak.faults)}\n{host.errors()[-8000:]}")
        complaints = Counter(e["message"] for e in host.events("message") if e["level"] != "info")

    tally = soak.tally
    print_table(*([what, f"{count:,.6g}"] for what, count in sorted(tally.items())))
    for message, count in complaints.most_common(20):
        print(f"the server's log, {count} times: {message}")
    cores = (cpu_seconds() - began_cpu) / (time.monotonic() - began)
    print(f"The load was {cores:.2f} cores, without the Docker engine.\n")

    trials = tally["local trial"] + tally["Docker trial"]
    missing = [what for what in MUST_HAPPEN if not tally[what]]
    promise = "every trial is accounted for, through each kind of work, cancel and kill"
    bench.target(promise, f"no {', '.join(missing)}" if missing else f"{trials:,}", not missing)
    unseen = (IN_USE | STORED) - soak.seen
    said = f"never saw a {', '.join(unseen)}" if unseen else f"of {len(soak.seen)} kinds"
    bench.target("nothing is left behind", said, not unseen)
    for name, slack in SLACK.items():
        growth = getattr(last, name) - getattr(first, name)
        bench.target(f"{name} grows by at most {slack}", f"{growth:+.3g}", growth <= slack)
