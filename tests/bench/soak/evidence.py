"""What agents, tests and the model saw, which owes nothing to the server's own records."""

import contextlib
import itertools
import random
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import NamedTuple

from model_server import Call, ModelServer, Reply, Request, Usage
from soak.jobs import AGENT

USAGE = Usage(input=100, output=20)
LONGEST_SLEEP_S = 1.5


class Report(NamedTuple):
    kind: str  # agent, wrote or test
    mark: int  # of one start of an agent


class Witness(HTTPServer):
    """Gives each start of an agent its mark, and tells the others how long to sleep.

    It has one thread, so reports are in the order in which they connected.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Listener)
        self.address = f"127.0.0.1:{self.server_port}"
        self.reports: dict[tuple, list[Report]] = defaultdict(list)  # by job and trial
        self._marks = itertools.count(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def hear(self, path: str) -> str:
        _, kind, job, task, agent, epoch, *given = path.split("/")
        mark = int(given[0]) if given else next(self._marks)
        self.reports[job, (task, agent, int(epoch))].append(Report(kind, mark))
        if kind == "agent":
            return str(mark)
        # Half do not sleep, so that more kills fall in what the server does by itself.
        return f"{max(random.Random(path).uniform(-1, 1), 0) * LONGEST_SLEEP_S:.2f}"

    def close(self):
        self.shutdown()
        self.server_close()


class _Listener(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # its sandbox may have been killed
            super().handle()

    def do_GET(self):
        body = self.server.hear(self.path).encode()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


class Model(ModelServer):
    """Has `react` run the other agents' script, and counts calls by key and job."""

    def __init__(self):
        super().__init__(self._reply, key=None)
        self.calls: Counter = Counter()
        self._counting = threading.Lock()

    def _reply(self, request: Request) -> Reply:
        job = next(m["content"] for m in request.body["messages"] if m["role"] == "user")
        with self._counting:
            self.calls[request.key, job] += 1
        works = "tools" in request.body and request.turn == 0
        return Reply("Yes.", [Call("shell", {"command": AGENT})] if works else [], USAGE)
