"""How soon Chromium shows a large run and a large diff, from `paddock view` and from a report."""

import contextlib
import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from browser import Browser, Tab, chromium
from harness import MIB, Bench, BenchError, command, elapsed_ms, print_table, read_result

TRIALS = 10_000
LINES = 50_000
TARGET_MS = 1000
MOST_ROUNDS = 5
SEEDS = 5  # tasks that really run, with two agents and two epochs

# The clock starts with the navigation, and stops after the first frame that has the element.
SHOWN_AT = """
(selector) => new Promise((resolve) => {
    const look = () => document.querySelector(selector)
        ? setTimeout(() => resolve(performance.now()))
        : requestAnimationFrame(look);
    requestAnimationFrame(look);
})
"""


def run_seeds(bench: Bench) -> Path:
    (bench.folder / "repo").mkdir()
    (bench.folder / "repo/main.c").write_text("int main(void)\n{\n    return 1;\n}\n")
    for number in range(SEEDS):
        task = {"repo": "repo", "test": f"test $(wc -l <main.c) -gt {number + 3}"}
        (bench.folder / f"seed-{number}.yaml").write_text(json.dumps(task))
    edit = "seq $((PADDOCK_EPOCH * {})) | tee -a main.c $PADDOCK_TASK.txt"
    agents = [{"name": f"agent-{n}", "run": edit.format(n)} for n in (1, 2)]
    job = bench.folder / "job.yaml"
    job.write_text(json.dumps({"tasks": ["seed-*.yaml"], "agents": agents, "epochs": 2}))
    return bench.run(job).out


def multiply(out: Path):
    """Adds copies of the tasks, with their trials and files, until there are TRIALS."""
    with contextlib.closing(sqlite3.connect(out / ".paddock/store.db")) as store, store:
        seeds = store.execute("SELECT number, id FROM tasks").fetchall()
        (each,) = store.execute("SELECT count(*) / ? FROM trials", [SEEDS]).fetchone()
        for number in range(SEEDS, TRIALS // each):
            (seed, seed_id), name = seeds[number % SEEDS], f"task-{number}"
            task = store.execute(
                "INSERT INTO tasks SELECT NULL, ?, definition, origin, contents FROM tasks "
                "WHERE number = ?",
                [name, seed],
            ).lastrowid
            store.execute(
                "INSERT INTO trials SELECT ?1, agent, epoch, attempts, phase, since, collected, "
                "ended + ?2, status, score, checkpoint, json_set(result, '$.task', ?3) "
                "FROM trials WHERE task = ?4",
                [task, number * each * SEEDS, name, seed],
            )
            shutil.copytree(out / "trials" / seed_id, out / "trials" / name, copy_function=os.link)


def run_diffs(bench: Bench) -> Path:
    """Each task's agent changes a word in LINES / 2 lines of C."""
    tasks = bench.folder / "diffs"
    for name, files in (("one", 1), ("many", 500)):
        (tasks / name).mkdir(parents=True)
        for file in range(files):
            lines = range(LINES // 2 // files)
            text = "".join(
                f'int value_{n} = before({file}, "text {n}"); /* {n} */\n' for n in lines
            )
            (tasks / name / f"{file}.c").write_text(text)
        task = {"repo": name, "agent": {"run": "sed -i s/before/after/ *.c"}}
        (tasks / f"{name}.yaml").write_text(json.dumps(task))
    done = bench.run(tasks)
    for trial in done.trials:
        diff = read_result(trial)["diff"]
        if diff["added"] + diff["removed"] != LINES:
            raise BenchError(f"the diff does not have {LINES} lines: {diff}")
    return done.out


@contextlib.contextmanager
def viewed(bench: Bench, out: Path) -> Iterator[str]:
    argv = [bench.program, "view", out]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.terminate()


def reported(bench: Bench, out: Path, what: str) -> str:
    started = time.perf_counter()
    command(bench.program, "report", out)
    ms, report = elapsed_ms(started), out / "report.html"
    print(f"The report of {what} took {ms:,.0f} ms, and has {report.stat().st_size / MIB:.1f} MiB.")
    return report.as_uri()


def time_view(browser: Browser, home: str, fragment: str, selector: str, text: str) -> float:
    tab = Tab(browser, home)
    with contextlib.closing(tab.context):
        tab.page.goto(home + fragment, wait_until="commit")
        ms = tab.page.evaluate(SHOWN_AT, selector)
        if text not in tab.page.inner_text("main") or tab.faults:
            raise BenchError(f'{fragment} lacks "{text}", or has faults: {tab.faults}')
    return ms


def run(bench: Bench):
    large = run_seeds(bench)
    multiply(large)
    diffs = run_diffs(bench)
    trial = "#/runs/1/trial?task={}&agent=agent&epoch=1"
    views = {
        f"{TRIALS:,} trials, the plots": (large, "#/runs/1", ".plot", f"{TRIALS:,}"),
        f"{TRIALS:,} trials, the grid": (large, "#/runs/1/grid", "table.grid a.chip", "seed-0"),
        f"{LINES:,} lines in one file": (diffs, trial.format("one"), ".diff .line", "after(0,"),
        f"{LINES:,} lines in 500 files": (diffs, trial.format("many"), ".diff .line", "after(0,"),
    }
    reports = {large: reported(bench, large, "the run"), diffs: reported(bench, diffs, "the diffs")}
    medians = {}
    with chromium() as browser:
        print(f"Chromium {browser.version}\n")
        for name, (out, *view) in views.items():
            with viewed(bench, out) as url:
                medians[name] = [
                    statistics.median(
                        time_view(browser, home, *view)
                        for _ in range(min(bench.rounds, MOST_ROUNDS))
                    )
                    for home in (url, reports[out])
                ]
    print_table(
        ["median ms", "view", "report"],
        *([name, *(f"{ms:,.0f}" for ms in times)] for name, times in medians.items()),
    )
    for name, times in medians.items():
        bench.target(f"{name}, within 1 s", f"{max(times):,.0f} ms", max(times) <= TARGET_MS)
