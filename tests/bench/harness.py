"""What benchmarks share: running programs, timing them, and printing results."""

import contextlib
import json
import math
import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BACKENDS = ("docker", "local")
MIB = 1024 * 1024
DEFAULT_ROUNDS = 20

# The user's settings must neither slow git down nor change its patches.
PLAIN_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class BenchError(Exception):
    """Something failed or gave a wrong result, so its time means nothing."""


def command(*argv, **options) -> bytes:
    """Runs a program that must succeed, and returns its stdout."""
    options.setdefault("env", os.environ | PLAIN_GIT)
    done = subprocess.run(argv, capture_output=True, **options)
    if done.returncode != 0:
        raise BenchError(f"{' '.join(map(str, argv))}: {done.stderr.decode(errors='replace')}")
    return done.stdout


def pipe(first: list, second: list):
    with subprocess.Popen(first, stdout=subprocess.PIPE) as writer:
        command(*second, stdin=writer.stdout)
    if writer.returncode != 0:
        raise BenchError(f"{' '.join(map(str, first))}: exit status {writer.returncode}")


def read_result(trial: Path) -> dict:
    return json.loads((trial / "result.json").read_text())


def elapsed_ms(since: float) -> float:
    return (time.perf_counter() - since) * 1000


def percentile(samples: list[float], percent: int) -> float:
    """By nearest rank, so it is a time that was measured."""
    return sorted(samples)[math.ceil(percent * len(samples) / 100) - 1]


def p95(samples: list[float]) -> float:
    return percentile(samples, 95)


def print_table(*rows: list[str]):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        right = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        print("  ".join([name.ljust(widths[0]), *right]).rstrip())
    print(flush=True)


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1024**3
    disk = command("df", "--output=fstype", ROOT / "build").decode().split()[-1]
    engine = "Docker {{.ServerVersion}} on {{.Driver}}, cgroup v{{.CgroupVersion}}"
    tools = [
        command("docker", "info", "--format", engine),
        command("bwrap", "--version"),
        command("git", "--version"),
    ]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory_gib:.0f} GiB, {disk}, Linux {platform.release()}, load {os.getloadavg()[0]:.1f}\n"
        + "; ".join(tool.decode().strip() for tool in tools)
    )


@dataclass(frozen=True)
class Run:
    out: Path
    ms: float  # the whole process
    trials: list[Path]
    pid: int


@dataclass
class Bench:
    program: Path
    image: str
    folder: Path  # empty, and removed afterwards
    rounds: int
    peers: bool = True  # whether Inspect and Harbor take part
    missed: list[str] = field(default_factory=list)
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)  # run at its end

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def env(self) -> dict[str, str]:
        return os.environ | {"XDG_CACHE_HOME": str(self.cache)}

    def write_task(self, backend: str, name="", /, **keys) -> Path:
        path = self.folder / f"{name or backend}.yaml"
        path.write_text(json.dumps(({"image": self.image} if backend == "docker" else {}) | keys))
        return path

    def run(
        self, task: Path, *flags: str, watch: Callable | None = None, env: dict | None = None
    ) -> Run:
        """Times one `paddock run`, whose agents must succeed. `watch` gets the live process."""
        out = Path(tempfile.mkdtemp(prefix="run-", dir=self.folder)) / "out"
        argv = [self.program, "run", task, "--out", out, *flags]
        env = self.env | (env or {})
        log = out.with_name("log")
        with log.open("wb") as output:
            started = time.perf_counter()
            with subprocess.Popen(argv, env=env, stdout=output, stderr=output) as process:
                try:
                    if watch is not None:
                        watch(process)
                except BaseException:
                    process.terminate()
                    raise
            ms = elapsed_ms(started)
        if process.returncode != 0:
            raise BenchError(f"paddock exited {process.returncode}:\n{log.read_text()}")

        trials = sorted(out.glob("trials/*/*/*"))
        if not trials:
            raise BenchError(f"paddock ran no trial:\n{log.read_text()}")
        for trial in trials:
            result = read_result(trial)
            if (result["status"], result["exit_code"]) != ("completed", 0):
                raise BenchError(f"the agent did not succeed: {result}")
        return Run(out, ms, trials, process.pid)

    def target(self, promise: str, measured: str, met: bool):
        print(f"{'met   ' if met else 'MISSED'}  {promise}: {measured}", flush=True)
        if not met:
            self.missed.append(promise)
