"""The Docker engine's own API, with no program in between."""

import http.client
import json
import socket
import struct
import time
from statistics import mean

from contest import Side, Timing
from harness import Bench, BenchError, command, elapsed_ms


def engine_address() -> str:
    """Of the engine that the docker command reaches."""
    host = command("docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}")
    address = host.decode().strip()
    if not address.startswith("unix://"):
        raise BenchError(f"this benchmark needs an engine on a Unix socket, not at {address}")
    return address


class Engine(http.client.HTTPConnection):
    """One connection, kept for as long as the engine allows."""

    def __init__(self):
        super().__init__("docker")
        self.path = engine_address().removeprefix("unix://")

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self.path)

    def call(self, method: str, path: str, body: dict | None = None) -> bytes:
        content = None if body is None else json.dumps(body).encode()
        self.request(method, path, content, {"Content-Type": "application/json"})
        reply = self.getresponse()
        data = reply.read()
        if reply.status >= 300:
            raise BenchError(f"the engine answered {method} {path} with {reply.status}: {data!r}")
        return data

    def create(self, image: str) -> str:
        """The leanest container: it has no network, not even one set up as "none", and no log."""
        host = {"NetworkMode": "none", "LogConfig": {"Type": "none"}, "Init": False}
        config = {"Image": image, "Cmd": ["sleep", "3600"], "NetworkDisabled": True}
        created = self.call("POST", "/containers/create", config | {"HostConfig": host})
        return json.loads(created)["Id"]

    def start(self, container: str):
        self.call("POST", f"/containers/{container}/start")

    def remove(self, container: str):
        """By SIGKILL, with no wait for a stop."""
        self.call("DELETE", f"/containers/{container}?force=1")

    def execute(self, container: str, argv: list[str]) -> bytes:
        """The stdout of a command that must succeed."""
        config = {"Cmd": argv, "AttachStdout": True}
        name = json.loads(self.call("POST", f"/containers/{container}/exec", config))["Id"]
        frames, output = self.call("POST", f"/exec/{name}/start", {}), b""
        while frames:
            end = 8 + struct.unpack_from(">4xI", frames)[0]
            output, frames = output + frames[8:end], frames[end:]
        if status := json.loads(self.call("GET", f"/exec/{name}/json"))["ExitCode"]:
            raise BenchError(f"{argv} exited {status}")
        return output


class BareEngine(Side):
    """What any trial in a new container must pay: no repository, no command and no patch."""

    name = "bare engine"

    def __init__(self, bench: Bench):
        self.image, self.engine = bench.image, Engine()
        bench.cleanup.callback(self.engine.close)

    def run(self, trials: int) -> Timing:
        teardowns, started = [], time.perf_counter()
        for _ in range(trials):
            container = self.engine.create(self.image)
            try:
                self.engine.start(container)
            finally:
                removing = time.perf_counter()
                self.engine.remove(container)
            teardowns.append(elapsed_ms(removing))
        return Timing(elapsed_ms(started) / trials, mean(teardowns))
