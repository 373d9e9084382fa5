"""A socket in front of a test's own Docker engine, which can fail as an engine does."""

import contextlib
import enum
import re
import socket
import threading
from collections.abc import Callable
from pathlib import Path

REQUEST = re.compile(rb"([A-Z]+) (?:/v[\d.]+)?(/[^ ?]*)\S* HTTP/1\.1\r\n")
MESSAGE = b'{"message": "injected fault"}'
FAULT = b"HTTP/1.1 500 Fault\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(MESSAGE)


class Break(enum.Enum):
    BEFORE = "the connection breaks before the engine hears the request"
    AFTER = "the connection breaks once the engine has acted, in place of its reply"


class Proxy:
    """`refuse` gets each request as "METHOD /path", and may block. It returns a Break, or else
    true for a 500. `interrupt` is asked before each other piece that the runner sends, with the
    request that it follows; true breaks the connection.

    `overhear` gets all that the engine sends before the runner does, and may block too.
    """

    def __init__(self, path: Path, engine: Path, overhear: Callable[[bytes], None]):
        self.refuse: Callable[[str], bool | Break] = lambda request: False
        self.interrupt: Callable[[str], bool] = lambda request: False
        self.env = {"DOCKER_HOST": f"unix://{path}"}
        self._path, self._engine, self._overhear = path, engine, overhear
        self._open: set[socket.socket] = set()
        self.up()

    def up(self):
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self._path))
        self._listener.listen(128)
        threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def down(self):
        self._path.unlink(missing_ok=True)
        end(self._listener)
        self.cut()

    def cut(self):
        """Breaks every connection, but takes new ones."""
        for connection in list(self._open):
            end(connection)

    def _accept(self, listener: socket.socket):
        with listener, contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                self._open.add(client)
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket):
        with client, socket.socket(socket.AF_UNIX) as engine, contextlib.suppress(OSError):
            engine.connect(str(self._engine))
            deaf = threading.Event()
            replies = threading.Thread(target=self._pass_replies, args=[engine, client, deaf])
            replies.daemon = True
            replies.start()
            self._pass_requests(client, engine, deaf)
            end(engine, socket.SHUT_WR)
            replies.join()
        self._open.discard(client)

    def _pass_requests(self, client: socket.socket, engine: socket.socket, deaf: threading.Event):
        request = ""
        with contextlib.suppress(OSError):
            while data := client.recv(65536):
                if found := REQUEST.match(data):
                    request = b" ".join(found.groups()).decode()
                    fault = self.refuse(request)
                else:
                    fault = self.interrupt(request) and Break.BEFORE
                if fault is Break.BEFORE:
                    end(client)
                    return
                if fault is Break.AFTER:
                    deaf.set()
                elif fault:
                    client.sendall(FAULT + MESSAGE)
                    return
                engine.sendall(data)

    def _pass_replies(self, engine: socket.socket, client: socket.socket, deaf: threading.Event):
        with contextlib.suppress(OSError):
            while (data := engine.recv(65536)) and not deaf.is_set():
                self._overhear(data)
                client.sendall(data)
        end(client)


def end(connection: socket.socket, how=socket.SHUT_RDWR):
    with contextlib.suppress(OSError):
        connection.shutdown(how)
