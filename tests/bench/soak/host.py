"""The server under the soak: killing it and its sandboxes, and finding what it has on the host."""

import contextlib
import math
import os
import random
import re
import signal
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import images
from harness import command
from leasing import remains
from runs import wait_until
from served_runs import run_folders
from serving import Server
from support import Program

NOTE_S = 0.02
SERVER = "the server"  # in place of a tenant's name


def docker(*args: str) -> list[str]:
    return command("docker", *args).decode().splitlines()


def read(path: Path) -> str:
    """Nothing if its process has ended."""
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def children(pid: int) -> list[int]:
    with contextlib.suppress(OSError):
        threads = list(Path(f"/proc/{pid}/task").iterdir())
        return [int(child) for thread in threads for child in read(thread / "children").split()]
    return []


class Host(Server):
    """Others may use the machine and the engine, so all is found by a mark that only ours has."""

    def __init__(self, program: Path, folder: Path):
        super().__init__(Program(program, folder, folder), folder)
        (folder / "tmp").mkdir()
        self._env = {"TMPDIR": folder / "tmp"}
        # Containers and prepared images inherit the label.
        self._label = f"soak={folder.name}"
        root = images.busybox_root().pack()
        self.image = images.load("paddock-soak", root, images.PATH, f"LABEL {self._label}")
        self.names: dict[str, str] = {}  # of the tenants, by their inner ids
        self.kills: Counter = Counter()
        self._struck: dict[str, float] = {}
        self._up = threading.RLock()
        self._local: set[str] = set()  # the name of each local sandbox that was seen
        self._caches: set[str] = set()  # the label that ties a tenant's volumes to its images
        self._closed = threading.Event()

    def begin(self, config: dict):
        """Once the tenants are added."""
        with contextlib.closing(sqlite3.connect(self.data / "server.db")) as database:
            self.names = dict(database.execute("SELECT id, name FROM tenants"))
        threading.Thread(target=self._note_local_sandboxes, daemon=True).start()
        self._start_fully(config)

    def _start_fully(self, config: dict | None = None):
        self.start(config)
        wait_until(lambda: self.anonymous.get("/healthz", expect=...).status == 200, "health")

    def _note_local_sandboxes(self):
        """Their cgroups are named for their folders."""
        folders = [self.data / "cache/tenants" / tenant / "local/running" for tenant in self.names]
        while not self._closed.wait(NOTE_S):
            for folder in folders:
                with contextlib.suppress(FileNotFoundError):
                    self._local.update(os.listdir(folder))

    def connect(self, source: str | None = None):
        with self._up:
            return super().connect(source)

    def was_struck(self, whom: str, since: float) -> bool:
        """Whether SERVER, or a sandbox of that tenant, has been killed since that moment."""
        return self._struck.get(whom, -math.inf) >= since

    @contextlib.contextmanager
    def _striking(self, whom: str):
        self._struck[whom] = math.inf
        try:
            yield
        finally:
            self._struck[whom] = time.monotonic()

    def crash(self):
        with self._up, self._striking(SERVER):
            assert self.process.poll() is None, f"the server exited {self.process.returncode}"
            self.kill()
            self._start_fully()
        self.kills["crash"] += 1

    def kill_container(self, victims: set[str], dice: random.Random):
        shown = '{{.ID}} {{.Label "paddock.tenant"}}'
        found = map(str.split, docker("ps", "--filter", f"label={self._label}", "--format", shown))
        if ours := [(one, self.names[t]) for one, t in found if self.names[t] in victims]:
            container, tenant = dice.choice(ours)
            with self._striking(tenant):
                done = subprocess.run(["docker", "kill", container], capture_output=True)
            self.kills["Docker kill"] += done.returncode == 0

    def kill_local(self, victims: set[str], dice: random.Random):
        """Process 1 of a sandbox is the child of its bubblewrap."""
        guests = [guest for outer in children(self.process.pid) for guest in children(outer)]
        for guest in dice.sample(guests, len(guests)):
            with contextlib.suppress(ProcessLookupError), contextlib.ExitStack() as stack:
                handle = os.pidfd_open(guest)  # first, so that its id cannot pass to another
                stack.callback(os.close, handle)
                mounts = read(Path(f"/proc/{guest}/mountinfo"))
                found = re.search(rf"/{self.folder.name}/data/cache/tenants/(\w+)/", mounts)
                if found and self.names[found[1]] in victims:
                    with self._striking(self.names[found[1]]):
                        signal.pidfd_send_signal(handle, signal.SIGKILL)
                    self.kills["local kill"] += 1
                    return

    def _showing_our_folder(self, file: str) -> set[int]:
        found = (p for p in os.listdir("/proc") if p.isdigit())
        return {int(p) for p in found if f"/{self.folder.name}/" in read(Path("/proc", p, file))}

    def in_use(self) -> dict[str, list]:
        """All that work in hand takes, by kind."""
        processes = self._showing_our_folder("cmdline") - {self.process.pid}
        cgroups = (Path(folder) for folder, _, _ in os.walk("/sys/fs/cgroup"))
        return {
            "container": docker("ps", "--all", "--quiet", "--filter", f"label={self._label}"),
            "process": sorted(processes.union(children(self.process.pid))),
            "mount": sorted(self._showing_our_folder("mountinfo")),
            "cgroup": [c for c in cgroups if c.name.removeprefix("paddock-") in self._local],
            "scratch folder": [*remains(self), *(self.folder / "tmp").iterdir()],
        }

    def stored(self) -> dict[str, list]:
        """All that is kept for tenants, by kind."""
        found = set(docker("images", "--all", "--quiet", "--filter", f"label={self._label}"))
        prepared = sorted(found - set(docker("images", "--quiet", self.image)))
        if prepared:
            shown = '{{index .Config.Labels "paddock.cache"}}'
            self._caches.update(docker("image", "inspect", "--format", shown, *prepared))
        return {
            "run": sorted(run_folders(self)),
            "image": prepared,
            "volume": self._volumes(),
            "cache": list(self.data.glob("cache/tenants/*")),
            "secret": list(self.data.glob("secrets/*")),
        }

    def _volumes(self) -> list[str]:
        listed = docker("volume", "ls", "--format", '{{.Name}} {{.Label "paddock.cache"}}')
        pairs = (line.partition(" ")[::2] for line in listed)
        return [name for name, cache in pairs if cache and cache in self._caches]

    def close(self):
        """Also removes what a soak that failed has left."""
        self._closed.set()
        try:
            if self.process is not None:
                self.kill()
                self.program("gc", "--all", "--data", self.data, expect=None)
            super().close()
        finally:
            for container in docker("ps", "--all", "--quiet", "--filter", f"label={self._label}"):
                subprocess.run(["docker", "rm", "--force", container], capture_output=True)
            for image in docker("images", "--quiet", "--filter", f"label={self._label}"):
                subprocess.run(["docker", "rmi", "--force", image], capture_output=True)
            for volume in self._volumes():
                subprocess.run(["docker", "volume", "rm", volume], capture_output=True)
