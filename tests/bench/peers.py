"""Real Inspect and real Harbor, each set up to be as fast as its user could make it."""

import json
import os
import re
import secrets
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import packages
from contest import Side, Timing, Workload
from engine import engine_address
from harbor_trials import OFFLINE
from harness import BenchError, command, elapsed_ms
from leftovers import remove_tree
from pipeline import TRUSTING_GIT

SCRIPTS = Path(__file__).with_name("under_peers")
# The engine's socket is a file, so it is still in reach.
NO_NETWORK = ("bwrap", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/")
GIT = " ".join(TRUSTING_GIT)
DIFF = f"{GIT} add -A && {GIT} diff --cached --binary"
INSPECT_LEAST_ENGINE = (24, 0, 6)


class Peer(Side):
    """Runs a script of under_peers/, which leaves a file in $OUT for each patch and teardown."""

    module: str
    compose: str  # the version of Docker Compose

    def __init__(self, work: Workload):
        self.work, self.folder = work, work.bench.folder / f"under-{self.module}"
        try:
            self.python = packages.newer_programs() / "python"
            site = packages.installed(self.name.lower(), str(self.python), compiled=False)
            compose = packages.from_conda_forge(f"docker-compose={self.compose}") / "docker-compose"
        except (pytest.skip.Exception, pytest.fail.Exception) as error:
            raise BenchError(f"{error}; or leave {self.name} out with --no-peers") from None
        self.out = self.folder / "out"
        plugins = self.folder / "docker" / "cli-plugins"
        plugins.mkdir(parents=True)
        (plugins / compose.name).symlink_to(compose)
        self.env = {
            "HOME": str(self.folder),
            "DOCKER_CONFIG": str(plugins.parent),
            "DOCKER_BUILDKIT": "0",  # which would take another plug-in
            "PATH": os.environ["PATH"],
            "DOCKER_HOST": engine_address(),
            "PYTHONPATH": f"{site}:{SCRIPTS}",
            "PYTHONPYCACHEPREFIX": str(site.with_name("pycache")),
            "HARBOR_TELEMETRY": "off",
            "AGENT": work.agent,
            "DIFF": DIFF,
            "OUT": str(self.out),
        }
        (info,) = site.glob(f"{self.module}-*.dist-info")
        print(
            f"{self.name} {info.stem.partition('-')[2]} on Compose {self.compose}, with no network."
        )
        work.bench.cleanup.callback(self.forget)
        self.is_prepared = False
        self.write_task()
        self.run(1)  # Python compiles its modules, which an installer would have done

    def write_task(self):
        raise NotImplementedError

    def prepare(self):
        """Makes what it keeps between trials. A cold trial pays for it."""
        raise NotImplementedError

    def arguments(self, trials: int) -> list:
        raise NotImplementedError

    def forget(self):
        self.is_prepared = False

    def run(self, trials: int) -> Timing:
        self.out.mkdir()
        argv = [*NO_NETWORK, self.python, "-S", *self.arguments(trials)]
        started = time.perf_counter()
        if not self.is_prepared:
            self.prepare()
            self.is_prepared = True
        command(*argv, env=self.env, cwd=self.folder, stdin=subprocess.DEVNULL)
        ms = elapsed_ms(started)

        patches = [path.read_bytes() for path in self.out.glob("*.patch")]
        self.work.referee.check(self.name, patches, trials)
        teardowns = [float(path.read_text()) for path in self.out.glob("*.teardown")]
        if len(teardowns) < trials:
            raise BenchError(f"{self.name}: {len(teardowns)} teardowns of {trials} trials")
        remove_tree(self.out)
        return Timing(ms / trials, sum(teardowns) / trials)


class Inspect(Peer):
    """`inspect eval` on its Docker provider. The repository goes in as one archive."""

    name, module = "Inspect", "inspect_ai"
    compose = "2.40.1"  # it refuses conda-forge's later builds, which call themselves "dev"

    def write_task(self):
        service = {"image": self.work.bench.image, "x-local": True, "working_dir": "/repo"}
        service |= OFFLINE | {"command": "sleep 3600"}
        (self.folder / "compose.yaml").write_text(json.dumps({"services": {"default": service}}))
        shutil.copy(SCRIPTS / "inspect_task.py", self.folder)

        version = command("docker", "version", "--format={{.Server.Version}}").decode()
        numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
        if numbers < INSPECT_LEAST_ENGINE:
            self.env["LEAST_ENGINE"] = ".".join(map(str, numbers))
            print(f"Its check of the engine's version is lowered to {self.env['LEAST_ENGINE']}.")

    def prepare(self):
        command("tar", "-cf", self.folder / "repo.tar", "-C", self.work.repo, ".")

    def forget(self):
        super().forget()
        (self.folder / "repo.tar").unlink(missing_ok=True)

    def arguments(self, trials: int) -> list:
        flags = ["--model=none", "--display=none", "--no-score", "--no-log-realtime"]
        flags += ["--sandbox-prebuilt", "--ctl-server=false", f"--log-dir={self.out}"]
        flags += [f"--epochs={trials}", "--max-samples=1", "--debug-errors"]
        return ["-m", "inspect_ai", "eval", "inspect_task.py", *flags]


class Harbor(Peer):
    """The repository is in its task's image. That is built once, since Harbor would ask for a
    build in every trial of a task that has only a Dockerfile."""

    name, module = "Harbor", "harbor"
    compose = "5.5.1"

    def write_task(self):
        self.image = f"paddock-test-harbor:{secrets.token_hex(6)}"
        (self.folder / "task" / "environment").mkdir(parents=True)
        for name, text in {
            "Dockerfile": f"FROM {self.work.bench.image}\nCOPY . /repo\n",
            "offline.json": json.dumps({"services": {"main": OFFLINE}}),
            "task/instruction.md": "Change three files.\n",
            "task/task.toml": f'[environment]\ndocker_image = "{self.image}"\nworkdir = "/repo"\n',
        }.items():
            (self.folder / name).write_text(text)

    def prepare(self):
        flags = ["-q", "--no-cache", "--network=none", "-f", self.folder / "Dockerfile"]
        command("docker", "build", *flags, "-t", self.image, self.work.repo, env=self.env)

    def forget(self):
        if self.is_prepared:
            command("docker", "rmi", self.image)
        super().forget()

    def arguments(self, trials: int) -> list:
        return ["-m", "harbor_run", str(trials)]
