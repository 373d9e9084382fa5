"""A reader who follows the manual: a shell in an empty folder, and the files that pages presume."""

import contextlib
import shutil
import subprocess
from pathlib import Path

from importing import IMPORT
from manual import Example
from model_server import ModelServer, Reply, Request
from networks import own_network
from react_runs import shell
from support import ROOT, TIMEOUT_S, Program, read_results, write_files, write_task

# A project with a fault, in which `pytest` fails until FIX is run or GOLD is applied.
DATES = 'FORMATS = ["%Y-%m-%d"]\n'
FIXED = 'FORMATS = ["%Y-%m-%d", "%G-W%V-%u"]\n'
FIX = f"echo '{FIXED.strip()}' >dates.py"
GOLD = f"--- a/dates.py\n+++ b/dates.py\n@@ -1 +1 @@\n-{DATES}+{FIXED}"
WEEK_TEST = 'def test_week_53():\n    assert "%V" in open("dates.py").read()\n'
PROJECT = {
    "repo/dates.py": DATES,
    "repo/tests/test_weeks.py": WEEK_TEST,
    "gold.patch": GOLD,
    "my-agent.sh": FIX,
}
# A task on that project which needs neither an image nor pytest.
TASK = {"repo": "./repo", "test": "grep -q %V dates.py", "solution": {"patch": "gold.patch"}}

# Every command must succeed. What an example left in the background is stopped, and must end well.
PRELUDE = """set -euo pipefail
trap 'for job in $(jobs -p); do kill $job; wait $job; done' EXIT
"""


def fixing(request: Request) -> Reply | str:
    """The script of a model that has `react` mend the project."""
    return "Done." if request.turn > 0 else Reply(calls=[shell(FIX)])


class Reader:
    """`stand_ins` replaces text in every example, such as an address of the outside world."""

    def __init__(self, paddock: Program, env: dict):
        self.paddock, self.folder = paddock, write_files(paddock.cwd, PROJECT)
        self.stand_ins: dict[str, str] = {}
        home = paddock.cache.parent
        self.programs = write_files(home / "bin", {})
        (self.programs / "paddock").symlink_to(paddock.path)
        (self.programs / "paddock-import").symlink_to(IMPORT)
        shutil.copytree(ROOT / "configs" / "examples", self.folder / "configs" / "examples")
        self.env = env | {"PATH": f"{self.programs}:{paddock.environment()['PATH']}"}
        self._timeout = Program(Path("timeout"), home, self.folder)  # it ends the background too

    def text(self, example: Example | str) -> str:
        text = example if isinstance(example, str) else example.text
        for shown, ours in self.stand_ins.items():
            text = text.replace(shown, ours)
        return text

    def write(self, files: dict[str, Example | str]):
        """Those that start with #! can be run."""
        for name, content in files.items():
            write_files(self.folder, {name: self.text(content)})
            if self.text(content).startswith("#!"):
                (self.folder / name).chmod(0o755)

    def write_yaml(self, name: str, *parts: Example | dict, **keys):
        """Merges an example that is a fragment with what it leaves out."""
        maps = (part.data if isinstance(part, Example) else part for part in parts)
        path = write_task(self.folder / name, *maps, **keys)
        path.write_text(self.text(path.read_text()))

    def install(self, name: str, script: str):
        """Puts a shell script on the PATH."""
        write_files(self.programs, {name: f"#!/bin/sh\n{script}\n"})
        (self.programs / name).chmod(0o755)

    def use_model(self, model: ModelServer):
        self.stand_ins["https://llm.example"] = model.url
        self.env |= model.env

    def run(self, *examples: Example | str, expect=0) -> subprocess.CompletedProcess:
        """Runs them in order, in one bash."""
        script = PRELUDE + "\n".join(map(self.text, examples))
        return self._timeout(TIMEOUT_S - 10, "bash", "-c", script, env=self.env, expect=expect)

    def scores(self, out: str) -> dict[str, list]:
        """By agent, sorted. `out` may be a pattern, which one folder matches."""
        (folder,) = self.folder.glob(out)
        scores: dict[str, list] = {}
        for result in read_results(folder):
            scores.setdefault(result["agent"], []).append(result["score"])
        return {agent: sorted(own) for agent, own in scores.items()}


@contextlib.contextmanager
def offline_reader(paddock: Program, engine_env: dict | None = None):
    """A Reader who has loopback alone, with every port free, and no engine but the one given."""
    with own_network():
        proxies = ("http_proxy", "https_proxy", "all_proxy")
        env = dict.fromkeys([*proxies, *map(str.upper, proxies)])
        yield Reader(paddock, env | (engine_env or {"DOCKER_HOST": f"unix://{paddock.cwd}/none"}))
