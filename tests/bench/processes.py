"""What /proc tells of running processes."""

import contextlib
import os
import re
import secrets
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import BenchError


class PeakMemory:
    """Follows the kernel's high-water mark of one process's resident memory, to its end.

    The figure from wait4 would not do: it covers the children, and this script before its exec.
    """

    def __init__(self):
        self.kib = 0

    def __call__(self, process: subprocess.Popen):
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                if mark := re.search(r"VmHWM:\s*(\d+) kB", status.read_text()):
                    self.kib = max(self.kib, int(mark[1]))
            time.sleep(0.002)
        if self.kib == 0:
            raise BenchError(f"{status} gave no VmHWM")


@dataclass(frozen=True)
class Sample:
    seconds: float
    finished: int
    cpu_seconds: float
    resident_mib: float
    descriptors: int


def take_sample(proc: Path, finished: int) -> Sample | None:
    """None if the process has ended."""
    try:
        descriptors = len(os.listdir(proc / "fd"))
        ticks = (proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        # Not VmRSS: pages of programs and libraries that the kernel takes back could hide a leak.
        kib = re.findall(r"(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB", (proc / "status").read_text())
    except OSError:
        return None
    cpu_seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    mib = sum(map(int, kib)) / 1024
    return Sample(time.perf_counter(), finished, cpu_seconds, mib, descriptors) if kib else None


@dataclass(frozen=True)
class Process:
    parent: int
    argv: bytes
    is_first: bool  # of its PID namespace


def list_processes() -> dict[int, Process]:
    found = {}
    for proc in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            status = (proc / "status").read_text(errors="replace")
            parent = int(re.search(r"^PPid:\s*(\d+)", status, re.M)[1])
            is_first = re.search(r"^NSpid:.*\d\s1$", status, re.M) is not None
            found[int(proc.name)] = Process(parent, (proc / "cmdline").read_bytes(), is_first)
    return found


def family(processes: dict[int, Process], pid: int) -> set[int]:
    """It and all its descendants."""
    children = [child for child, process in processes.items() if process.parent == pid]
    return {pid}.union(*(family(processes, child) for child in children))


class Sleep:
    """A command that never ends, and whose processes can be told from all others."""

    def __init__(self):
        self.command = f"/bin/sleep {10**8 + secrets.randbelow(10**8)}"

    def find(self, processes: dict[int, Process]) -> set[int]:
        argv = f"{self.command} ".replace(" ", "\0").encode()
        return {pid for pid, process in processes.items() if process.argv == argv}
