"""The memory of a runner and its guests, with many sandboxes live at once."""

import os
import re
import subprocess
import time
from dataclasses import astuple, dataclass

from contest import Paddock, Workload
from harness import BACKENDS, Bench, BenchError, command, print_table
from processes import PeakMemory, Process, Sleep, family, list_processes

SANDBOXES = 64
RUNNER_MIB, GUEST_MIB = 100, 2
TIMEOUT_S = 600  # only so that a hang ends
# A guest is not dumpable, and a container's processes are root's.
AS_ROOT = () if os.geteuid() == 0 else ("sudo",)


@dataclass(frozen=True)
class Memory:
    """Added up over some processes. RSS counts a shared page for each; PSS divides it."""

    processes: float
    rss_mib: float
    pss_mib: float

    @classmethod
    def of(cls, pids: set[int], shared_by: int = 1) -> "Memory":
        paths = [f"/proc/{pid}/smaps_rollup" for pid in pids]
        text = command(*AS_ROOT, "cat", os.devnull, *paths).decode()
        kib = [sum(map(int, re.findall(rf"^{key}:\s*(\d+)", text, re.M))) for key in ("Rss", "Pss")]
        return cls(len(pids) / shared_by, *(total / 1024 / shared_by for total in kib))

    def row(self, name: str) -> list[str]:
        return [name, f"{self.processes:.3g}", f"{self.rss_mib:.2f}", f"{self.pss_mib:.2f}"]


class Census:
    """Waits until every agent sleeps, measures, and then ends their sleep."""

    def __init__(self):
        self.sleep = Sleep()
        self.peak = PeakMemory()

    def __call__(self, runner: subprocess.Popen):
        deadline = time.monotonic() + TIMEOUT_S
        while len(sleepers := self.sleep.find(processes := list_processes())) < SANDBOXES:
            if runner.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"only {len(sleepers)} agents ran at once")
            time.sleep(0.5)
        self.measure(runner.pid, processes, sleepers)
        if self.sleep.find(list_processes()) != sleepers:
            raise BenchError("an agent ended while they were measured")
        command(*AS_ROOT, "sh", "-c", 'kill "$@"', "sh", *map(str, sleepers))
        self.peak(runner)

    def measure(self, runner: int, processes: dict[int, Process], sleepers: set[int]):
        sandboxes = {}
        for pid in sleepers:
            while not processes[pid].is_first:
                pid = processes[pid].parent
            sandboxes[pid] = family(processes, pid)
        if len(sandboxes) != SANDBOXES:
            raise BenchError(f"{len(sleepers)} agents ran in {len(sandboxes)} PID namespaces")
        shell = self.sleep.command.encode()
        agents = sleepers | {pid for pid, each in processes.items() if shell in each.argv}
        self.guests = [Memory.of(pids - agents) for pids in sandboxes.values()]
        self.runner = Memory.of({runner})
        outside = family(processes, runner).difference({runner}, *sandboxes.values())
        self.launchers = Memory.of(outside, SANDBOXES)


def run(bench: Bench):
    work = Workload(bench)
    print(f"A cold run of {SANDBOXES} trials, measured while all its agents sleep.")
    print("A guest is all the processes of a sandbox but the agent's: process 1 and its keepers.\n")
    for backend in BACKENDS:
        census = Census()
        side = Paddock(work, backend, agent={"run": f"{census.sleep.command}; {work.agent}"})
        side.run(SANDBOXES, at_once=SANDBOXES, watch=census)
        guest = Memory(*map(max, zip(*map(astuple, census.guests), strict=True)))
        print_table(
            [backend, "processes", "RSS MiB", "PSS MiB"],
            census.runner.row("the runner"),
            guest.row("a guest, at most"),
            census.launchers.row("the runner's children outside, a sandbox"),
        )
        peak_mib = census.peak.kib / 1024
        promise = f"{backend}, {SANDBOXES} live, the runner under {RUNNER_MIB} MiB"
        bench.target(promise, f"{peak_mib:.1f} of RSS at its peak", peak_mib < RUNNER_MIB)
        promise = f"{backend}, {SANDBOXES} live, each guest under {GUEST_MIB} MiB"
        bench.target(promise, f"{guest.pss_mib:.2f} of PSS at most", guest.pss_mib < GUEST_MIB)
        print()
