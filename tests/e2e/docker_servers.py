"""A registry and a Docker engine of a test's own."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import yaml

from leftovers import remove_tree
from support import TIMEOUT_S, unavailable

SEARCHED = f"{os.environ['PATH']}:/usr/sbin:/sbin"
USER, PASSWORD = "tester", "p:a?s>s~"
ENGINE_ADDRESS = "tcp://127.0.0.1:2376"  # in the engine's own network namespace


def need(program: str) -> str:
    path = shutil.which(program, path=SEARCHED)
    if path is None:
        unavailable(f"there is no {program}")
    return path


def output(*argv, env: dict | None = None, **options) -> str:
    env = os.environ | {name: str(value) for name, value in (env or {}).items()}
    done = subprocess.run(
        list(map(str, argv)), env=env, capture_output=True, text=True, timeout=TIMEOUT_S, **options
    )
    assert done.returncode == 0, f"{argv} failed: {done.stderr}"
    return done.stdout


def eventually(condition):
    """The first true value of `condition`."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def serving(argv: list, log: Path, ready: str):
    """Runs a server, and yields it with the match once its log has the pattern `ready`."""
    with log.open("w") as sink:
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink)

    def started():
        assert process.poll() is None, f"{argv} exited:\n{log.read_text()[-3000:]}"
        return re.search(ready, log.read_text())

    try:
        yield process, eventually(started)
    finally:
        process.terminate()
        process.wait(TIMEOUT_S)


@contextlib.contextmanager
def registry(folder: Path, enter=()):
    """Yields the HOST:PORT of a registry that admits only USER with PASSWORD."""
    (folder / "users").write_text(output(need("htpasswd"), "-Bbn", USER, PASSWORD))
    config = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": "127.0.0.1:0"},
        "auth": {"htpasswd": {"realm": "test", "path": str(folder / "users")}},
    }
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    argv = [*enter, need("docker-registry"), "serve", folder / "config.yml"]
    with serving(argv, folder / "log", r"listening on (127\.0\.0\.1:\d+)") as (_, found):
        yield found[1]


def make_authority(folder: Path) -> Path:
    """ca.pem, with cert.pem and key.pem that it signed for a client or a server at 127.0.0.1."""
    folder.mkdir()
    new = [need("openssl"), "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec"]
    new += ["-pkeyopt", "ec_paramgen_curve:P-256"]
    output(*new, "-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.pem", cwd=folder)
    new += ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    new += ["-addext", "basicConstraints=CA:FALSE"]
    output(*new, "-subj", "/CN=test", "-keyout", "key.pem", "-out", "cert.pem", cwd=folder)
    return folder


class Engine:
    """`env` reaches it over TLS, after `enter`. `socket_env` reaches it from anywhere."""

    def __init__(self, folder: Path, namespaces: str, options: tuple):
        self.folder, self.socket = folder, folder / "engine.sock"
        self.certificates = keys = make_authority(folder / "certificates")
        self.enter = ["nsenter", f"--net={namespaces}/net"]
        self.env = {"DOCKER_HOST": ENGINE_ADDRESS, "DOCKER_TLS_VERIFY": "1"}
        self.env["DOCKER_CERT_PATH"] = str(keys)
        self.socket_env = {"DOCKER_HOST": f"unix://{self.socket}"}

        (folder / "daemon.json").write_text("{}")
        argv = [*self.enter, f"--mount={namespaces}/mnt", need("dockerd")]
        argv += [f"--config-file={folder}/daemon.json", f"--data-root={folder}/data"]
        argv += [f"--exec-root={folder}/exec"]
        argv += ["--iptables=false", "--ip-forward=false", "--bridge=none", "-H", ENGINE_ADDRESS]
        argv += ["-H", f"unix://{self.socket}", "--tlsverify", f"--tlscacert={keys}/ca.pem"]
        self._argv = [*argv, f"--tlscert={keys}/cert.pem", f"--tlskey={keys}/key.pem", *options]
        self._serving = contextlib.ExitStack()
        self._process = None

    def start(self):
        listening = r"(?s)API listen on.*API listen on"
        server = serving(self._argv, self.folder / "log", listening)
        self._process, _ = self._serving.enter_context(server)

    def stop(self, signal_number=signal.SIGTERM):
        if self._process is not None:
            self._process.send_signal(signal_number)
            self._process.wait(TIMEOUT_S)
        self._serving.close()
        # A killed engine takes its containerd along, and the next would mistake a zombie for it.
        (self.folder / "exec/containerd/containerd.pid").unlink(missing_ok=True)

    def docker(self, *args: str) -> str:
        return output("docker", *args, env=self.socket_env)

    def containers(self) -> list[str]:
        """The ids of all that it has.

        An engine that was killed may go on listing one that it removed while it started again,
        as dead and with no name. That counts only if its folder is still there.
        """
        shown = "--format={{.ID}} {{.State}} {{.Names}}"
        rows = map(str.split, self.docker("ps", "--all", "--no-trunc", shown).splitlines())
        folder = self.folder / "data/containers"
        return sorted(id for id, *rest in rows if rest != ["dead"] or (folder / id).exists())

    def load(self, *images: str):
        """Copies images from the usual engine."""
        with subprocess.Popen(["docker", "save", *images], stdout=subprocess.PIPE) as save:
            output(*self.enter, "docker", "load", env=self.env, stdin=save.stdout)


def mount_btrfs(folder: Path) -> str:
    """A script that puts the engine's data on btrfs, which has quotas."""
    mkfs = shutil.which("mkfs.btrfs", path=SEARCHED)
    if mkfs is None or "btrfs" not in Path("/proc/filesystems").read_text():
        pytest.skip("storage with quotas takes btrfs-progs and a kernel that has btrfs")
    with (folder / "disk").open("w") as disk:
        disk.truncate(2**31)
    output(mkfs, folder / "disk")
    (folder / "data").mkdir()
    return shlex.join(["mount", "-o", "loop", f"{folder}/disk", f"{folder}/data"])


def end_orphans(holder: int):
    """Ends what a killed engine left in the namespaces of `holder`, and the children of those."""
    namespace = os.readlink(f"/proc/{holder}/ns/mnt")
    assert namespace != os.readlink("/proc/self/ns/mnt")
    orphans = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int(process.name) != holder and os.readlink(process / "ns/mnt") == namespace:
                orphans.append(int(process.name))
                for children in process.glob("task/*/children"):
                    orphans += map(int, children.read_text().split())
    for orphan in orphans:
        with contextlib.suppress(ProcessLookupError):
            os.kill(orphan, signal.SIGKILL)


@contextlib.contextmanager
def engine(*options: str, btrfs=False):
    """An Engine, in namespaces that outlast its restarts and from which it reaches nothing.

    Without them it would remove the usual engine's bridge, and share its containerd.
    """
    need("dockerd")
    if os.geteuid() != 0:
        unavailable("starting a Docker engine takes root")
    folder = Path(tempfile.mkdtemp(prefix="paddock-engine."))  # a socket's path must be short
    with contextlib.ExitStack() as stack:
        stack.callback(remove_tree, folder)
        script = "mount -t tmpfs run /run; busybox ip link set lo up"
        script += f"; {mount_btrfs(folder)}" if btrfs else ""
        argv = ["unshare", "--net", "--mount", "sh", "-ec", f"{script}; echo ready; exec cat"]
        holder = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        stack.enter_context(holder)
        assert holder.stdout.readline() == b"ready\n", "its namespaces could not be made"
        started = Engine(folder, f"/proc/{holder.pid}/ns", options)
        stack.callback(end_orphans, holder.pid)
        stack.callback(started.stop)
        started.start()
        yield started
