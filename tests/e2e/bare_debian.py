"""A container of Debian 12 with nothing installed, on the base of the server's image."""

import contextlib
import subprocess
from pathlib import Path

from cluster import output
from deployment import BASE, BUILD_TIMEOUT_S, make_base

# What docs/local.md asks of a container in which bubblewrap is to run.
FOR_BUBBLEWRAP = ("seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined")


class System:
    def __init__(self, container: str):
        self.container = container

    def _run(self, script: str, *options: str) -> str:
        argv = ["docker", "exec", *options, self.container, "sh", "-ec", script]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=BUILD_TIMEOUT_S)
        assert done.returncode == 0, f"{script}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        return done.stdout

    def root(self, script: str) -> str:
        return self._run(script, "--env=DEBIAN_FRONTEND=noninteractive")

    def add_user(self, group: int):
        self.root(f"groupadd -o -g {group} engine && useradd -m -G engine user")

    def user(self, script: str) -> str:
        return self._run(script, "--user=user", "--workdir=/home/user")


@contextlib.contextmanager
def debian_12(mounts: dict[Path, str]):
    make_base()
    # For apt: the engine that ./dev starts has no network of its own.
    argv = ["docker", "run", "--detach", "--rm", "--network=host"]
    argv += [f"--security-opt={option}" for option in FOR_BUBBLEWRAP]
    argv += [f"--volume={source}:{target}:ro" for source, target in mounts.items()]
    container = output(*argv, BASE, "sleep", str(BUILD_TIMEOUT_S)).strip()
    try:
        yield System(container)
    finally:
        output("docker", "rm", "--force", container)
