"""What a peer's process leaves in $OUT for peers.py."""

import functools
import os
import time
import uuid
from pathlib import Path

OUT = Path(os.environ["OUT"])


def record(kind: str, text: str):
    (OUT / f"{uuid.uuid4()}.{kind}").write_text(text)


def timed_as_teardown(function):
    @functools.wraps(function)
    async def timed(*args, **keys):
        started = time.perf_counter()
        await function(*args, **keys)
        record("teardown", str((time.perf_counter() - started) * 1000))

    return timed
