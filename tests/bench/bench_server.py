"""Status reads of a server that has many tenants and stored trials, while trials run."""

import contextlib
import http.client
import json
import os
import random
import shutil
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass

from harness import Bench, BenchError, command, elapsed_ms, percentile, print_table
from server import TIMEOUT_S, add_tenant, serving

TENANTS = 50
TRIALS_EACH = int(os.environ.get("PADDOCK_TRIALS", 100_000)) // TENANTS
BUSY_TENANTS = 5
READS_A_ROUND = 250
READS_A_SECOND = 200
TARGET_MS = 20

TASK = json.dumps({"agent": {"run": "echo hello > new"}, "test": "grep -q hello new"})


@dataclass
class Tenant:
    address: str
    token: str
    stored: str = ""  # the ids of its runs
    running: str = ""

    def send(self, method: str, path: str, body: str | None = None) -> bytes:
        """On a connection of its own, as `paddock status` has."""
        headers = {"Authorization": f"Bearer {self.token}"}
        headers |= {"Content-Type": "application/yaml"} if body else {}
        link = http.client.HTTPConnection(self.address, timeout=TIMEOUT_S)
        with contextlib.closing(link):
            link.request(method, f"/v1/{path}", body, headers)
            reply = link.getresponse()
            data = reply.read()
        if reply.status >= 300:
            raise BenchError(f"{method} /v1/{path}: {reply.status} {data!r}")
        return data

    def get(self, path: str) -> dict:
        return json.loads(self.send("GET", path))

    def submit(self, trials: int) -> str:
        return json.loads(self.send("POST", f"runs?epochs={trials}", TASK))["id"]

    def await_end(self, run: str) -> dict:
        deadline = time.monotonic() + TIMEOUT_S
        while (seen := self.get(f"runs/{run}"))["ended"] is None:
            if time.monotonic() > deadline:
                raise BenchError(f"the run never ended: {seen}")
            time.sleep(0.02)
        return seen

    def await_all_passed(self):
        run = self.await_end(self.stored)
        if run["state"] != "finished" or run["progress"]["agents"][0]["score_sum"] != TRIALS_EACH:
            raise BenchError(f"not all trials passed: {run}")


def stock(bench: Bench, tenants: list[Tenant]):
    """One tenant runs its trials. Each other resumes a run whose output is a copy of that."""
    first, *others = tenants
    first.stored = first.submit(TRIALS_EACH)
    first.await_all_passed()
    source = bench.folder / "data/runs" / first.stored / "out"
    for tenant in others:
        tenant.stored = tenant.submit(TRIALS_EACH)
        tenant.send("POST", f"runs/{tenant.stored}/cancel")
        tenant.await_end(tenant.stored)
        out = bench.folder / "data/runs" / tenant.stored / "out"
        shutil.rmtree(out)
        shutil.copytree(source, out, ignore=shutil.ignore_patterns("trials"))
        command("cp", "-al", source / "trials", out)
        tenant.send("POST", f"runs/{tenant.stored}/resume")
        tenant.await_all_passed()
    os.sync()


def pick_read(tenants: list[Tenant], dice: random.Random) -> tuple:
    """Its kind, whose it is, its path, and a check of the answer."""
    one, busy = dice.choice(tenants), dice.choice(tenants[:BUSY_TENANTS])
    page = min(20, TRIALS_EACH)
    after = dice.randrange(TRIALS_EACH - page + 1)
    trials = f"runs/{one.stored}/trials?limit={page}" + (f"&after={after}" if after else "")
    return dice.choice(
        [
            ("a running run", busy, f"runs/{busy.running}", lambda r: r["state"] == "running"),
            ("a finished run", one, f"runs/{one.stored}", lambda r: r["state"] == "finished"),
            ("the list of runs", one, "runs", lambda r: r["items"][-1]["id"] == one.stored),
            ("usage", one, "usage", lambda r: r["used"]["stored_bytes"] > 0),
            ("a page of 20 trials", one, trials, lambda r: len(r["items"]) == page),
        ]
    )


def time_reads(tenants: list[Tenant], count: int) -> dict[str, list[float]]:
    dice, times = random.Random(1), defaultdict(list)
    for _ in range(count):
        time.sleep(dice.expovariate(READS_A_SECOND))
        kind, tenant, path, is_right = pick_read(tenants, dice)
        started = time.perf_counter()
        data = tenant.send("GET", path)
        times[kind].append(elapsed_ms(started))
        if not is_right(json.loads(data)):
            raise BenchError(f"a wrong answer to {path}: {data[:1000]!r}")
    return times


def finished_by(busy: list[Tenant]) -> list[int]:
    return [tenant.get(f"runs/{tenant.running}")["progress"]["finished"] for tenant in busy]


def run(bench: Bench):
    tokens = [add_tenant(bench, f"team-{number}") for number in range(TENANTS)]
    with serving(bench) as address:
        tenants = [Tenant(address, token) for token in tokens]
        stock(bench, tenants)
        busy = tenants[:BUSY_TENANTS]
        for tenant in busy:
            tenant.running = tenant.submit(10_000)
        while min(before := finished_by(busy)) == 0:
            time.sleep(0.1)
        started = time.perf_counter()
        times = time_reads(tenants, bench.rounds * READS_A_ROUND)
        seconds = time.perf_counter() - started
        ran = sum(finished_by(busy)) - sum(before)
    if ran == 0:
        raise BenchError("no trial ended during the reads")

    stored = f"{TENANTS} tenants and {TENANTS * TRIALS_EACH:,} stored trials"
    print(f"{stored}; {ran} more ended in the {seconds:.0f} s of the reads\n")
    measures = (statistics.median, lambda ms: percentile(ms, 99), max)
    print_table(
        ["ms", "reads", "median", "p99", "most"],
        *([k, str(len(ms)), *(f"{of(ms):.1f}" for of in measures)] for k, ms in times.items()),
    )
    worst = max(percentile(ms, 99) for ms in times.values())
    promise = f"with {stored}, each kind of status read has p99 under {TARGET_MS} ms"
    bench.target(promise, f"{worst:.1f} ms", worst < TARGET_MS)
