"""A `paddock serve` on loopback, with its data in the benchmark's folder."""

import contextlib
import json
import subprocess
import time
from urllib.parse import urlsplit

from harness import Bench, BenchError, command

TIMEOUT_S = 900  # only so that a hang ends
CONFIG = {"defaults": {"grants": {"local": True}, "quotas": {"requests_per_second": "unlimited"}}}


def add_tenant(bench: Bench, name: str, *settings: str) -> str:
    """Returns its token."""
    add = [bench.program, "tenant", "add", "--data", bench.folder / "data"]
    return command(*add, name, *settings).decode().strip()


@contextlib.contextmanager
def serving(bench: Bench):
    """The address of a server, which must end cleanly."""
    config, log = bench.folder / "server.yaml", bench.folder / "server.log"
    config.write_text(json.dumps(CONFIG | {"drain_timeout": "1s"}))
    flags = ["--data", bench.folder / "data", "--config", config, "--listen", "127.0.0.1:0"]
    with log.open("wb") as output:
        process = subprocess.Popen([bench.program, "serve", *flags], stderr=output)
    try:
        while not (said := [x for x in log.read_text().split("\n")[:-1] if '"listening"' in x]):
            if process.poll() is not None:
                raise BenchError(f"the server did not start:\n{log.read_text()}")
            time.sleep(0.02)
        yield urlsplit(json.loads(said[0])["url"]).netloc
    finally:
        process.terminate()
        process.wait(TIMEOUT_S)
    if process.returncode != 0:
        raise BenchError(f"the server exited {process.returncode}:\n{log.read_text()[-4000:]}")
