"""One trial by Paddock, beside the usual pipeline, the bare engine, Inspect and Harbor."""

from contest import ALONE, COLD, EPOCHS, SHARE, Paddock, Workload, take_turns
from engine import BareEngine
from harness import Bench
from peers import Harbor, Inspect
from pipeline import Pipeline

DOCKER_TIMES_FASTER = 10
LOCAL_TIMES_FASTER = 60
MOST_OVER_ENGINE = 1.3

OUR_SAMPLES = {COLD: 5, ALONE: 20, SHARE: 10}
PEER_SAMPLES = {COLD: 2, ALONE: 4, SHARE: 2}  # each takes seconds, and a run over a minute


def run(bench: Bench):
    work = Workload(bench)
    print(f"A run has {EPOCHS} trials, one at a time.")
    usual, engine = Pipeline(work), BareEngine(bench)
    docker, local = Paddock(work, "docker"), Paddock(work, "local")
    peers = [Inspect(work), Harbor(work)] if bench.peers else []
    if not peers:
        print("Inspect and Harbor are left out, so their targets are not judged.")
    plan = dict.fromkeys(peers, PEER_SAMPLES) | {usual: {ALONE: 20}}
    plan |= {engine: {ALONE: 20, SHARE: 10}, docker: OUR_SAMPLES, local: OUR_SAMPLES}
    results = take_turns(bench.rounds, plan)
    results.print([docker, local])

    def warm(side, to) -> tuple[float, str]:
        ratio = results.ratio(side, to, SHARE)
        return (
            ratio,
            f"{ratio:.2f} in a run, which is judged; {results.ratio(side, to, ALONE):.2f} alone",
        )

    faster = [(docker, side, DOCKER_TIMES_FASTER) for side in (usual, *peers)]
    for ours, side, least in (*faster, (local, usual, LOCAL_TIMES_FASTER)):
        ratio, words = warm(side, ours)
        bench.target(
            f"{ours.name}, warm, {least} times faster than {side.name}", words, ratio >= least
        )
    ratio, words = warm(docker, engine)
    promise = f"docker, warm, within {MOST_OVER_ENGINE} times {engine.name}"
    bench.target(promise, words, ratio <= MOST_OVER_ENGINE)
    for ours in (docker, local):
        ratio = results.ratio(ours, usual, COLD)
        promise = f"{ours.name}, cold, no slower than {usual.name}"
        bench.target(promise, f"{ratio:.2f} times its time", ratio <= 1)
