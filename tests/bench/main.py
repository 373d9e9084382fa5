"""Runs the benchmarks: `./dev bench [NAME...]`. Exits 1 if a target is missed."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import bench_copy
import bench_dataset
import bench_exec
import bench_gateway
import bench_kubernetes
import bench_large
import bench_live
import bench_long
import bench_monty
import bench_property
import bench_react
import bench_server
import bench_soak
import bench_trial
import bench_viewer
import images
from harness import DEFAULT_ROUNDS, ROOT, Bench, BenchError, describe_machine
from leftovers import remove_cache, remove_tree

# Each takes a Bench, prints what it measured, and calls bench.target for each promise.
BENCHMARKS = {
    "trial": bench_trial.run,
    "exec": bench_exec.run,
    "large": bench_large.run,
    "live": bench_live.run,
    "monty": bench_monty.run,
    "kubernetes": bench_kubernetes.run,
    "copy": bench_copy.run,
    "dataset": bench_dataset.run,
    "property": bench_property.run,
    "long": bench_long.run,
    "gateway": bench_gateway.run,
    "server": bench_server.run,
    "soak": bench_soak.run,
    "viewer": bench_viewer.run,
    "react": bench_react.run,
}
ONLY_BY_NAME = {"react"}  # it downloads a model


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument(
        "--rounds", type=int, default=DEFAULT_ROUNDS, help="scales the samples taken (%(default)s)"
    )
    parser.add_argument("--no-peers", action="store_true", help="leave Inspect and Harbor out")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f'no benchmark "{name}"; there are: {", ".join(BENCHMARKS)}')
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return arguments


def build_image() -> str:
    """The tests' image, with the bash that Harbor needs and a faster tar than busybox's."""
    root = images.busybox_root()
    root.program("/bin/bash", images.find("bash"))
    root.program("/usr/bin/tar", images.find("tar"))
    return images.load("paddock-test-bench", root.pack(), images.PATH)


def run_one(name: str, program: Path, image: str, arguments: argparse.Namespace) -> list[str]:
    """Returns the targets that it missed."""
    # Beneath build/, since the temporary folder may be in memory.
    folder = Path(tempfile.mkdtemp(prefix=f"bench-{name}-", dir=ROOT / "build"))
    bench = Bench(program, image, folder, arguments.rounds, peers=not arguments.no_peers)
    print(f"\n== {name} ==", flush=True)
    try:
        with bench.cleanup:
            BENCHMARKS[name](bench)
    finally:
        remove_cache(bench.cache)
        remove_tree(folder)
    return bench.missed


def main() -> int:
    arguments = parse_arguments()
    program = Path(os.environ.get("PADDOCK_BIN") or ROOT / "build" / "paddock").absolute()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("bench: stopped"))  # so that it cleans up
    missed = []
    try:
        print(describe_machine())
        image = build_image()
        for name in arguments.names or [n for n in BENCHMARKS if n not in ONLY_BY_NAME]:
            missed += run_one(name, program, image, arguments)
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    print(f"\nMissed: {'; '.join(missed)}" if missed else "\nNo target is missed.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
