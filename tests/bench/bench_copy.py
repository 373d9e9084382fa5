"""A large file goes into a sandbox and out again, and the runner never holds it."""

import hashlib
import random
from pathlib import Path

from harness import BACKENDS, MIB, Bench, BenchError, print_table
from leftovers import remove_cache, remove_tree
from processes import PeakMemory

SIZE_MIB = 1024
TARGET_MIB = 64


def write_noise(path: Path):
    rng = random.Random(1)
    path.parent.mkdir()
    with path.open("wb") as file:
        for _ in range(SIZE_MIB):
            file.write(rng.randbytes(MIB))


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(MIB):
            digest.update(chunk)
    return digest.hexdigest()


def round_trip(bench: Bench, backend: str, expected: str) -> tuple[float, float]:
    """Returns the peak in MiB, and the seconds taken."""
    task = bench.write_task(
        backend,
        files=[{"from": "./data", "to": "/data"}],
        agent={"run": "true"},
        artifacts=["/data/large.bin"],
    )
    peak = PeakMemory()
    done = bench.run(task, watch=peak)
    copies = list((done.trials[0] / "artifacts").rglob("large.bin"))
    if [sha256(copy) for copy in copies] != [expected]:
        raise BenchError(f"{backend}: the file did not come back as it went in")
    remove_tree(done.out)
    remove_cache(bench.cache)
    return peak.kib / 1024, done.ms / 1000


def run(bench: Bench):
    print(f"{SIZE_MIB:,} MiB of random bytes: in by `files`, out by `artifacts`, cold.\n")
    source = bench.folder / "data" / "large.bin"
    write_noise(source)
    expected = sha256(source)
    results = {backend: round_trip(bench, backend, expected) for backend in BACKENDS}
    print_table(
        ["", "runner's peak MiB", "seconds"],
        *([backend, f"{mib:.1f}", f"{seconds:.1f}"] for backend, (mib, seconds) in results.items()),
    )
    for backend, (mib, _) in results.items():
        bench.target(f"{backend}, under {TARGET_MIB} MiB", f"{mib:.1f}", mib < TARGET_MIB)
