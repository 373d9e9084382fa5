"""Each write, sync and engine call of a trial fails in turn. faults.py has what must then hold.

The calls are those that a trial with no fault is seen to make. Each fails once, and the ways take
turns. With PADDOCK_FAULTS, each call that fits that glob fails in every way, cold and warm.
"""

import contextlib
import os
import queue
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from errno import EIO, ENOSPC
from fnmatch import fnmatchcase
from typing import NamedTuple

import pytest

from disks import small_disk
from docker_proxy import Break
from faults import STREAM, Call, Site, Way, site

pytestmark = pytest.mark.heavy

WANTED = os.environ.get("PADDOCK_FAULTS")
SEED = int(os.environ.get("PADDOCK_SEED", "0"))
LOCAL_SITES = 3  # side by side, since a retry begins with a wait

WRITE_WAYS = [Way(EIO), Way(ENOSPC), Way(EIO, retries=2), Way(ENOSPC, lasting=True)]
REQUEST_WAYS = [Way(how, retries) for retries in (0, 2) for how in (True, *Break)]
STREAM_WAYS = [Way(Break.BEFORE)]

# These store no data, and most come in long rows from one loop.
SLIGHT = ("unlink", "rmdir", "chmod", "chown", "utimens", "sync_file_range")


class Case(NamedTuple):
    call: Call
    way: Way
    warm: bool


def calls_of(patterns: list[str]) -> list[Call]:
    return [Call(p, nth + 1) for p, count in Counter(patterns).items() for nth in range(count)]


def ways_of(call: Call) -> list[Way]:
    if call.name == STREAM:
        return STREAM_WAYS
    return REQUEST_WAYS if call.is_request else WRITE_WAYS


def is_slight(call: Call) -> bool:
    return call.name == STREAM or any(word in call.name for word in SLIGHT)


def depends_on_timing(call: Call) -> bool:
    """A stream comes in any number of pieces, and only a removal that loses a race must wait."""
    return call.name == STREAM or call.pattern.endswith("/wait")


def plan(place: Site, belongs) -> list[Case]:
    cold, warm = ([c for c in calls_of(place.calls[w]) if belongs(c)] for w in (False, True))
    assert cold, "no call was seen"
    if WANTED is not None:
        both = [(call, False) for call in cold] + [(call, True) for call in warm]
        chosen = [(call, w) for call, w in both if fnmatchcase(call.pattern, WANTED)]
        cases = [Case(call, way, w) for call, w in chosen for way in ways_of(call)]
        return random.Random(SEED).sample(cases, len(cases))  # so that a part is a fair sample

    # A warm trial costs less, so it takes the calls that a cold one makes no more often.
    counts = [Counter(call.pattern for call in calls) for calls in (cold, warm)]
    only_cold = counts[0] - counts[1]
    chosen = [(call, False) for call in cold if call.pattern in only_cold]
    chosen += [(call, True) for call in warm if call.pattern not in only_cold]
    slight = [pair for pair in chosen if is_slight(pair[0])]
    chosen = [pair for pair in chosen if not is_slight(pair[0])] + slight[SEED % 16 :: 16]
    return [
        Case(call, ways_of(call)[turn % len(ways_of(call))], w)
        for turn, (call, w) in enumerate(chosen, SEED)
    ]


def sweep(places: list[Site], cases: list[Case]):
    idle: queue.SimpleQueue[Site] = queue.SimpleQueue()
    for place in places:
        idle.put(place)
    failures, missed = [], []

    def run(case: Case):
        place = idle.get()
        try:
            run_at(place, case)
        finally:
            idle.put(place)

    def run_at(place: Site, case: Case):
        name = f"{case.call.pattern} #{case.call.nth} ({case.way}, {('cold', 'warm')[case.warm]})"
        try:
            if not place.suffer(*case) and not depends_on_timing(case.call):
                missed.append(name)
        except (Exception, pytest.fail.Exception) as failure:
            told = f"--- {name}\n{failure!r:.3000}\n{place.said}"
            if place.recover():
                run_at(place, case)
            else:
                failures.append(name)
                print(told, flush=True)

    with ThreadPoolExecutor(len(places)) as pool:
        for count, _ in enumerate(pool.map(run, cases), 1):
            if count % 50 == 0 or count == len(cases):
                print(f"{count} of {len(cases)} faults; these met no call: {missed}", flush=True)
    assert not failures, "\n".join(failures)
    assert len(missed) <= 1 + len(cases) // 50, f"these calls were not made again: {missed}"


@pytest.fixture
def disk(tmp_path):
    """In memory, so that the many syncs wait for nobody else's writes."""
    with small_disk(tmp_path / "disk", "size=1g"):
        yield tmp_path / "disk"


def test_each_write_of_a_local_trial(paddock_bin, bubblewrap, disk):
    with contextlib.ExitStack() as stack:
        places = [stack.enter_context(site(paddock_bin, disk / str(n))) for n in range(LOCAL_SITES)]
        seen = {tuple(pattern.split()[:2]) for pattern in places[0].calls[False]}
        assert {("guest", "write"), (paddock_bin.name, "fdatasync")} <= seen
        sweep(places, plan(places[0], lambda call: True))


def test_each_write_that_only_docker_needs(paddock_bin, docker, own_engine, disk):
    with site(paddock_bin, disk / "0", own_engine, docker.image) as place:
        sweep([place], plan(place, lambda call: "/docker" in call.pattern))


def test_each_request_to_the_engine(paddock_bin, docker, own_engine, disk):
    with site(paddock_bin, disk / "0", own_engine, docker.image) as place:
        sweep([place], plan(place, lambda call: call.is_request))
