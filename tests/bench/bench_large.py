"""The trial on Docker with a repository ten times larger, beside the usual one."""

from contest import ALONE, COLD, EPOCHS, SHARE, Paddock, Workload, take_turns
from harness import Bench

SCALE = 10
MOST_TIMES = 3
SAMPLES = {COLD: 1, ALONE: 20, SHARE: 3}


def run(bench: Bench):
    small = Paddock(Workload(bench), "docker", name="small")
    large = Paddock(Workload(bench, SCALE), "docker", name="large")
    print(f"A run has {EPOCHS} trials, one at a time.")
    results = take_turns(bench.rounds, {small: SAMPLES, large: SAMPLES})
    results.print()
    for way in (ALONE, SHARE):
        ratio = results.ratio(large, small, way)
        promise = f"{SCALE} times the repository, {way}, at most {MOST_TIMES} times the cost"
        bench.target(promise, f"{ratio:.2f}", ratio <= MOST_TIMES)
