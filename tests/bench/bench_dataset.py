"""`paddock check` of a job whose dataset has 100,000 rows, in each format."""

import csv
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from harness import MIB, Bench, BenchError, elapsed_ms, print_table
from processes import PeakMemory

ROWS = 100_000
TARGET_MS = 2000
MAX_ROUNDS = 5

TEMPLATE = """\
id: "{{ id }}"
repo: ./repo
prompt: "Fix {{ module }}: {{ problem }}"
sandbox: {memory: 1GiB, env: {LANG: C.UTF-8}}
setup: [make]
timeout: "{{ minutes }}m"
test:
  run: sh check.sh {{ module }} {{ expected }}
  files: [{from: ./hidden, to: tests}]
  protect: [tests]
solution: {run: "echo {{ expected }} > answer"}
"""


def rows():
    for n in range(ROWS):
        yield {
            "id": f"case-{n:06}",
            "module": f"src/part{n % 997}.c",
            "problem": f'Given {n}, it prints "{n + 1}".\nIt should print the square, and exit 0.',
            "expected": str(n * n),
            "minutes": 5 + n % 20,
        }


def write_jsonl(file):
    file.writelines(json.dumps(row) + "\n" for row in rows())


def write_json(file):
    json.dump(list(rows()), file, indent=2)


def write_csv(file):
    writer = csv.DictWriter(file, next(rows()))
    writer.writeheader()
    writer.writerows(rows())


def check(bench: Bench, job: Path) -> tuple[float, float, float]:
    """Returns the milliseconds on the clock and on the processor, and the peak in MiB."""
    peak, before, started = PeakMemory(), os.times(), time.perf_counter()
    with subprocess.Popen([bench.program, "check", job], stdout=subprocess.PIPE) as process:
        peak(process)
        said = process.stdout.read().decode()
    ms, after = elapsed_ms(started), os.times()
    if (process.returncode, said) != (0, f"{ROWS} tasks, no mistakes\n"):
        raise BenchError(f"paddock check exited {process.returncode}: {said}")
    cpu = after.children_user + after.children_system
    return ms, 1000 * (cpu - before.children_user - before.children_system), peak.kib / 1024


def run(bench: Bench):
    rounds = min(bench.rounds, MAX_ROUNDS)
    print(f"{ROWS:,} rows of five columns; medians of {rounds}.\n")
    for name in ("repo", "hidden"):
        (bench.folder / name).mkdir()
    (bench.folder / "template.yaml").write_text(TEMPLATE)
    job = bench.folder / "job.yaml"
    results = {}
    for kind, write in {"jsonl": write_jsonl, "json": write_json, "csv": write_csv}.items():
        dataset = bench.folder / f"rows.{kind}"
        with dataset.open("w", newline="") as file:
            write(file)
        job.write_text(f"tasks: [{{template: template.yaml, dataset: {dataset.name}}}]\n")
        samples = [check(bench, job) for _ in range(rounds)]
        medians = map(statistics.median, zip(*samples, strict=True))
        results[kind] = (*medians, dataset.stat().st_size / MIB)
    print_table(
        ["", "ms", "CPU ms", "peak MiB", "file MiB"],
        *([kind, *(f"{figure:,.0f}" for figure in figures)] for kind, figures in results.items()),
    )
    for kind, (ms, *_) in results.items():
        bench.target(f"{kind}, under {TARGET_MS:,} ms", f"{ms:,.0f}", ms < TARGET_MS)
