"""Writes the data folder of a killed server, as this version stores it. Run it once a format:

python3 tests/e2e/stored/make_data.py build/paddock tests/e2e/stored/data-N.tar.gz

Then add its line to SHA256SUMS. An archive that is listed there is never made again.

The tenant `lab` has a secret, a finished run and one that was cut short. Its token is in `token`.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

# An agent is slow only while the secret PAUSE is set.
TASK = """sandbox: {env: {WORD: "${WORD}", PAUSE: "${PAUSE:-0}"}}
agent: {run: 'sleep "$PAUSE"; echo "${#WORD}" >length'}
test: grep -qx 6 length
"""
SETTINGS = ["grants.local=true", "weight=2", "quotas.memory=4GiB", "grants.hosts=llm.example"]


def fill(program: Path, home: Path):
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}

    def paddock(*args: str, input: str = "") -> str:
        options = {"cwd": home, "env": env, "input": input, "text": True}
        return subprocess.check_output([program, *args], **options).strip()

    def admin(*args: str, input: str = "") -> str:
        return paddock("tenant", *args, "--data", "data", input=input)

    (home / "task.yaml").write_text(TASK)
    env["PADDOCK_TOKEN"] = admin("add", "lab", *SETTINGS)
    (home / "token").write_text(env["PADDOCK_TOKEN"])
    admin("secret", "lab", "WORD", input="stored")
    serve = [program, "serve", "--data", "data", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, cwd=home, env=env, stderr=subprocess.PIPE) as server:
        try:
            entries = map(json.loads, server.stderr)
            env["PADDOCK_SERVER"] = next(e["url"] for e in entries if e["event"] == "listening")
            paddock("run", "task.yaml", "--out", "fetched")
            admin("secret", "lab", "PAUSE", input="600")
            run = paddock("run", "task.yaml", "--epochs", "2", "--detach")
            while "agent" not in phases(json.loads(paddock("status", run, "--json"))):
                time.sleep(0.1)
        finally:
            server.kill()
    admin("secret", "lab", "PAUSE", "--delete")


def phases(run: dict) -> list[str]:
    return [worker["phase"] for worker in run["workers"] if worker]


def main(program: Path, archive: Path):
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="example-") as folder:
        home = Path(folder)
        fill(program, home)
        with tarfile.open(archive, "w:gz") as tar:
            tar.add(home / "token", "token")
            tar.add(home / "data", "data", filter=lambda m: None if m.name == "data/cache" else m)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]))
