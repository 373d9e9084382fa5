"""A night's run in one process: nothing may grow with the number of trials."""

import json
import os
import statistics
import subprocess
import time
from dataclasses import astuple, dataclass
from pathlib import Path

from harness import Bench, BenchError, print_table
from processes import Sample, take_sample

TRIALS = int(os.environ.get("PADDOCK_TRIALS", 10_000))
TASKS = 10
PARTS = 10
AT_ONCE = 2
SAMPLE_S = 0.02

# How far the last part may lie above the first.
MEMORY_SLACK_MIB = 3  # SQLite's page cache alone may grow by 2
DESCRIPTOR_SLACK = 4  # the count swings with the phases that the trials are in
TIME_SLACK = 0.10


class Sampler:
    """Watches a runner from outside, and counts its trials by the lines of results.jsonl."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.samples: list[Sample] = []

    def __call__(self, process: subprocess.Popen):
        proc = Path(f"/proc/{process.pid}")
        results, offset, finished = None, 0, 0
        while process.poll() is None:
            time.sleep(SAMPLE_S)
            results = results or next(self.folder.glob("run-*/out/results.jsonl"), None)
            if results is None:
                continue
            with results.open("rb") as file:
                file.seek(offset)
                finished, offset = finished + file.read().count(b"\n"), file.tell()
            if finished > 0 and (sample := take_sample(proc, finished)):
                self.samples.append(sample)


@dataclass(frozen=True)
class Part:
    ms_each: float
    cpu_ms_each: float  # of the runner alone, which tells a slow runner from a busy machine
    resident_mib: float
    descriptors: float


def measure(samples: list[Sample], first: int, last: int) -> Part:
    within = [sample for sample in samples if first <= sample.finished < last]
    if len(within) < 2 or within[0].finished == within[-1].finished:
        raise BenchError(f"too few samples of trials {first} to {last}")
    start, end = within[0], within[-1]
    return Part(
        1000 * (end.seconds - start.seconds) / (end.finished - start.finished),
        1000 * (end.cpu_seconds - start.cpu_seconds) / (end.finished - start.finished),
        statistics.median(sample.resident_mib for sample in within),
        statistics.mean(sample.descriptors for sample in within),
    )


def write_job(bench: Bench) -> Path:
    (bench.folder / "repo").mkdir()
    for number in range(20):
        (bench.folder / "repo" / f"{number}.txt").write_text(f"{number}\n" * 100)
    # Each trial has a tree of its own, so that the run's objects grow as they would in use.
    agent = "echo $PADDOCK_TASK $PADDOCK_EPOCH | tee new.txt >>1.txt; rm 2.txt"
    task = bench.write_task("local", repo="./repo", agent={"run": agent}, test="test -s new.txt")
    folder = bench.folder / "tasks"
    folder.mkdir()
    for number in range(TASKS):
        (folder / f"{number}.yaml").write_text(task.read_text().replace("./repo", "../repo"))
    return folder


def run(bench: Bench):
    epochs = TRIALS // TASKS
    trials, size = epochs * TASKS, epochs * TASKS // PARTS
    print(f"{trials:,} local trials with a diff and a test, {AT_ONCE} at once.\n")
    sampler = Sampler(bench.folder)
    done = bench.run(write_job(bench), "--epochs", str(epochs), "-j", str(AT_ONCE), watch=sampler)
    with (done.out / "results.jsonl").open() as results:
        scores = [json.loads(line)["score"] for line in results]
    if scores != [1] * trials or len(done.trials) != trials:
        raise BenchError(f"{scores.count(1)} of {len(scores)} results scored 1, not {trials}")

    parts = [measure(sampler.samples, n * size, (n + 1) * size) for n in range(PARTS)]
    print_table(
        ["trials", "ms each", "runner's CPU ms each", "heap and stacks MiB", "descriptors"],
        *(
            [f"to {n * size:,}", *(f"{value:.1f}" for value in astuple(part))]
            for n, part in enumerate(parts, 1)
        ),
    )
    first, last = parts[0], parts[-1]
    bench.target(
        f"memory grows by at most {MEMORY_SLACK_MIB} MiB",
        f"{last.resident_mib - first.resident_mib:+.1f}",
        last.resident_mib <= first.resident_mib + MEMORY_SLACK_MIB,
    )
    bench.target(
        f"descriptors grow by at most {DESCRIPTOR_SLACK}",
        f"{last.descriptors - first.descriptors:+.1f}",
        last.descriptors <= first.descriptors + DESCRIPTOR_SLACK,
    )
    bench.target(
        f"the last {size:,} take at most {TIME_SLACK:.0%} longer than the first",
        f"{last.ms_each / first.ms_each - 1:+.1%}",
        last.ms_each <= first.ms_each * (1 + TIME_SLACK),
    )
