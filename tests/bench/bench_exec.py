"""A command's round trip into a live container, by each way that there is."""

import contextlib
import ctypes
import http.client
import json
import os
import secrets
import time
from collections.abc import Callable, Iterator
from ctypes import POINTER, byref, c_char, c_char_p, c_int, c_size_t, c_void_p
from statistics import median
from unittest import mock

from engine import Engine
from harness import ROOT, Bench, BenchError, command, elapsed_ms, p95, print_table
from server import add_tenant, serving

TARGET = 25
OURS_A_ROUND, DOCKERS_A_ROUND = 100, 10
JUDGED, DOCKER_EXEC = "libpaddock", "docker exec"

Execute = Callable[[list[str]], bytes]  # returns the stdout of a command that must succeed


class Error(ctypes.Structure):
    _fields_ = (("status", c_int), ("os_error", c_int), ("message", c_char * 2040))


class SandboxOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("backend", c_char_p),
        ("image", c_char_p),
        ("other_pointers", c_void_p * 4),
        ("limits", ctypes.c_uint64 * 4),
    )


class Bytes(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


class ExecResult(ctypes.Structure):
    _fields_ = (("output", Bytes), ("errors", Bytes), ("exit_code", c_int))


@contextlib.contextmanager
def by_library(bench: Bench) -> Iterator[Execute]:
    beside = bench.program.with_name("libpaddock.so")
    library = ctypes.CDLL(str(beside if beside.exists() else ROOT / "build/release/libpaddock.so"))
    sandbox, error = c_void_p(), Error()

    def call(function, *args):
        if function(*args, byref(error)) != 0:
            raise BenchError(f"{function.__name__}: {error.message.decode()}")

    def execute(argv: list[str]) -> bytes:
        words, result = (c_char_p * (len(argv) + 1))(*map(str.encode, argv)), POINTER(ExecResult)()
        call(library.pd_sandbox_exec, sandbox, words, None, byref(result))
        status, output = result.contents.exit_code, result.contents.output
        data = ctypes.string_at(output.data, output.length)
        library.pd_exec_result_free(result)
        if status != 0:
            raise BenchError(f"{argv} exited {status}")
        return data

    options = SandboxOptions(ctypes.sizeof(SandboxOptions), b"docker", bench.image.encode())
    with mock.patch.dict(os.environ, bench.env):
        call(library.pd_sandbox_create, byref(options), byref(sandbox))
    try:
        yield execute
    finally:
        library.pd_sandbox_destroy(sandbox)


@contextlib.contextmanager
def by_server(bench: Bench) -> Iterator[Execute]:
    token = add_tenant(bench, "team", f"grants.images={bench.image}")
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with serving(bench) as address, contextlib.closing(http.client.HTTPConnection(address)) as link:

        def post(path: str, **keys) -> dict:
            link.request("POST", f"/v1/{path}", json.dumps(keys).encode(), headers)
            reply = link.getresponse()
            answer = json.loads(reply.read())
            if reply.status >= 300 or answer.get("exit_code", 0) != 0:
                raise BenchError(f"POST /v1/{path}: {reply.status} {answer}")
            return answer

        sandbox = post("sandboxes", image=bench.image)["id"]
        yield lambda argv: post(f"sandboxes/{sandbox}/exec", run=argv)["stdout"].encode()


def time_echo(way: str, execute: Execute) -> float:
    word = secrets.token_hex(8)
    started = time.perf_counter()
    output = execute(["echo", word])
    ms = elapsed_ms(started)
    if output != f"{word}\n".encode():
        raise BenchError(f"{way}: `echo {word}` gave {output!r}")
    return ms


def run(bench: Bench):
    print("`echo WORD` in a live container, with its output and its exit status.\n")
    engine = bench.cleanup.enter_context(contextlib.closing(Engine()))
    container = engine.create(bench.image)
    bench.cleanup.callback(engine.remove, container)
    engine.start(container)
    ways = {
        DOCKER_EXEC: (lambda argv: command("docker", "exec", container, *argv), DOCKERS_A_ROUND),
        "the engine's API": (lambda argv: engine.execute(container, argv), DOCKERS_A_ROUND),
        JUDGED: (bench.cleanup.enter_context(by_library(bench)), OURS_A_ROUND),
        "paddock serve": (bench.cleanup.enter_context(by_server(bench)), OURS_A_ROUND),
    }
    times = {way: [] for way in ways}
    for _ in range(bench.rounds):
        for way, (execute, count) in ways.items():
            times[way] += [time_echo(way, execute) for _ in range(count)]

    ratios = {way: median(times[DOCKER_EXEC]) / median(ms) for way, ms in times.items()}
    print_table(
        ["", "median ms", "p95 ms", "samples", "times faster"],
        *(
            [way, f"{median(ms):.2f}", f"{p95(ms):.2f}", f"{len(ms):,}", f"{ratios[way]:.1f}"]
            for way, ms in times.items()
        ),
    )
    ratio = ratios[JUDGED]
    bench.target(
        f"a command, {TARGET} times faster than docker exec", f"{ratio:.1f}", ratio >= TARGET
    )
