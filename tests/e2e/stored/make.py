"""Writes a project with a half-done run, as this version stores it. Run it once for each format:

python3 tests/e2e/stored/make.py build/paddock tests/e2e/stored/format-N.tar.gz

Then add its line to SHA256SUMS. An archive that is listed there is never made again.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

# A test is slow only with PAUSE set, which is how the runner comes to be killed in one.
FILES = {
    "repo/answer": "?\n",
    "repo/obsolete": "x\n",
    "hidden/check": 'sleep "$PAUSE"; grep -qx "$1" answer && test ! -e obsolete\n',
    "solve": '#!/bin/sh\ncut -d" " -f2 >answer; rm obsolete\n',
    "rows.jsonl": '{"word": "one"}\n{"word": "two"}\n',
    "template.yaml": """id: "say-{{ word }}"
prompt: "Write {{ word }}"
repo: repo
files: [{from: {text: "x"}, to: /data/x}]
sandbox: {env: {PAUSE: "${PAUSE:-0}"}}
test: {run: "sh t/check {{ word }}", files: [{from: hidden, to: t}], protect: [t]}
solution: {run: "echo {{ word }} >answer; rm obsolete"}
""",
    "broken.yaml": "setup: [exit 3]\ntest: exit 0\nsolution: {run: exit 0}\n",
    "job.yaml": """tasks: [broken.yaml, {template: template.yaml, dataset: rows.jsonl}]
agents: [{name: solver, script: solve, env: {MODE: plain}}, idle, oracle]
concurrency: 1
""",
}


def main(program: Path, archive: Path):
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="example-") as home:
        project = Path(home) / "project"
        for name, text in FILES.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text)

        def start(*args: str, **env: str) -> subprocess.Popen:
            env = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": f"{home}/cache"} | env
            argv = ["paddock", *args]
            return subprocess.Popen(argv, executable=program, cwd=project, env=env, stdout=-1)

        def is_testing() -> bool:
            status = json.loads(start("status", "out", "--json").communicate()[0])
            return '"phase": "test"' in json.dumps(status)

        start("run", "job.yaml", "--limit", "2", "--out", "out").wait()
        runner = start("run", "job.yaml", "--out", "out", PAUSE="600")
        while not is_testing():
            time.sleep(0.1)
        runner.kill()
        runner.wait()
        with tarfile.open(archive, "w:gz") as tar:
            tar.add(project, "project")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]))
