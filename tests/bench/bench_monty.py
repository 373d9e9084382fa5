"""The trial on the monty back end, beside the usual pipeline."""

from contest import ALONE, COLD, SHARE, Paddock, Workload, take_turns
from harness import Bench
from pipeline import Pipeline

TARGET = 100
EPOCHS = 100


def run(bench: Bench):
    work = Workload(bench)
    print(f"A run has {EPOCHS} trials, one at a time.")
    usual = Pipeline(work)
    ours = Paddock(work, "monty", sandbox={"backend": "monty"}, agent={"run": work.agent_in_python})
    ours.epochs = EPOCHS
    results = take_turns(bench.rounds, {usual: {ALONE: 10}, ours: {COLD: 1, ALONE: 10, SHARE: 10}})
    results.print([ours])
    ratio = results.ratio(usual, ours, SHARE)
    bench.target(f"monty, warm, {TARGET} times faster", f"{ratio:.1f}", ratio >= TARGET)
