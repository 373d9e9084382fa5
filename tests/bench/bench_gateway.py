"""What the gateway adds to a call: from a sandbox through it, against straight to the server."""

import contextlib
import json
import os
import re
import socket
import statistics
import threading
from pathlib import Path

import images
from harness import BACKENDS, Bench, BenchError, command, p95, print_table, read_result
from model_formats import PIECE, Chat, Reply

TARGET_MS = 2
CALLS = 40  # of one conversation
SIZES = {"2 kB": 2_000, "400 kB": 400_000}  # of its first request
REPLY = Reply("Next: a test" * 49 + "That's done.")
KEY = "sk-bench-0123456789abcdef"
CALLER = Path(__file__).with_name("gateway_caller.py").read_text()


def canned(streams: bool) -> list[bytes]:
    """What the server writes, a write for each."""
    head = b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\n%s\r\n\r\n"
    if not streams:
        body = json.dumps(Chat.whole(REPLY, {}, 0)).encode()
        return [head % (b"application/json", b"Content-Length: %d" % len(body)) + body]
    events = Chat.events(REPLY, {"stream_options": {"include_usage": True}}, 0)
    chunks = [b"%x\r\n%s\r\n" % (len(event), event) for event in (*events, b"")]
    return [head % (b"text/event-stream", b"Transfer-Encoding: chunked"), *chunks]


def serve(listener: socket.socket):
    """Answers at once, and parses no JSON, so that no time of its own hides the gateway's."""
    replies = {streams: canned(streams) for streams in (False, True)}
    with contextlib.suppress(OSError):
        while True:
            with listener.accept()[0] as connection, connection.makefile("rb") as incoming:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while head := b"".join(iter(lambda: incoming.readline().strip(), b"")):
                    body = incoming.read(int(re.search(rb"Content-Length: (\d+)", head)[1]))
                    for part in replies[b'"stream": true' in body[:100]]:
                        connection.sendall(part)


def straight(url: str, argv: list[str]) -> list[float]:
    env = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": KEY}
    return json.loads(command(*argv, env=env))


def through(bench: Bench, task: dict, url: str, argv: list[str]) -> list[float]:
    (bench.folder / "task.yaml").write_text(json.dumps(task | {"prompt": "Call."}))
    model = {"api": "openai", "url": url, "name": "model", "key": "${BENCH_KEY}"}
    job = {
        "tasks": ["task.yaml"],
        "agents": [{"name": "caller", "run": argv, "model": "m"}],
        "models": {"m": model | {"usd_per_mtok": {"input": 1, "output": 4}}},
        "budget": {"usd": 100, "trial_usd": 10},
    }
    (bench.folder / "job.yaml").write_text(json.dumps(job))
    (trial,) = bench.run(bench.folder / "job.yaml", env={"BENCH_KEY": KEY}).trials
    usage = read_result(trial)["usage"]
    totals = json.loads((trial / "trajectory.json").read_text())["final_metrics"]
    if {usage["output_tokens"], totals["total_completion_tokens"]} != {CALLS * REPLY.usage.output}:
        raise BenchError(f"{CALLS} calls were counted as {usage}, and recorded as {totals}")
    return json.loads((trial / "agent.stdout").read_text())


def measure(bench: Bench, url: str) -> list[tuple[str, list[float], list[float]]]:
    tasks = {"docker": {"image": images.build_python()}, "local": {}}
    results = []
    for size, first_bytes in SIZES.items():
        for kind in ("whole", "stream"):
            argv = [images.PYTHON, "-IS", "-c", CALLER, str(CALLS), str(first_bytes), kind]
            argv.append(REPLY.text)
            direct, gateway = [], {backend: [] for backend in BACKENDS}
            for _ in range(max(bench.rounds // 4, 1)):
                direct += straight(url, argv)
                for backend in BACKENDS:
                    gateway[backend] += through(bench, tasks[backend], url, argv)
            results += [(f"{name}, {size}, {kind}", direct, gateway[name]) for name in BACKENDS]
    return results


def run(bench: Bench):
    print(f"Conversations of {CALLS} calls; a stream has {len(REPLY.text) // PIECE} pieces.\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        results = measure(bench, f"http://127.0.0.1:{listener.getsockname()[1]}/v1")

    rows, added = [], {}
    for name, direct, gateway in results:
        medians = statistics.median(direct), statistics.median(gateway)
        added[name] = medians[1] - medians[0]
        rows.append([name, *(f"{ms:.2f}" for ms in (*medians, added[name], p95(gateway)))])
    print_table(["median ms", "straight", "gateway", "added", "gateway's p95"], *rows)
    worst = max(added, key=added.get)
    bench.target(
        f"the gateway adds under {TARGET_MS} ms a call at the median",
        f"{added[worst]:.2f} at most ({worst})",
        added[worst] < TARGET_MS,
    )
