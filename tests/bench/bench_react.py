"""The built-in agent and the gateway against a real server, whose own log checks our counts.

The model is too small to solve anything, so each prompt spells out the call that it is to make.
"""

import json
import re
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

import small_model
from harness import Bench, command, elapsed_ms, print_table, read_result

APIS = ("openai", "anthropic")
CONTEXT_TOKENS = 1024
REACT = {"use": "react", "max_turns": 3, "max_tokens": 64}

# Streams one call, and asks for no usage, which the gateway must then get for itself.
STREAMER = """
import json, os, sys, urllib.request
if "OPENAI_BASE_URL" in os.environ:
    url, key = os.environ["OPENAI_BASE_URL"] + "/chat/completions", os.environ["OPENAI_API_KEY"]
else:
    url, key = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", os.environ["ANTHROPIC_API_KEY"]
body = {"model": os.environ["PADDOCK_MODEL"], "stream": True, "max_tokens": 32}
body["messages"] = [{"role": "user", "content": sys.stdin.read()}]
headers = {"Authorization": "Bearer " + key, "Content-Type": "application/json"}
request = urllib.request.Request(url, json.dumps(body).encode(), headers)
sys.stdout.buffer.write(urllib.request.urlopen(request).read())
"""


@dataclass(frozen=True)
class Case:
    name: str
    agent: dict
    prompt: str
    test: str | None
    file: str  # of the trial's, which must hold these words
    words: str


def dictate(shell_command: str) -> str:
    call = json.dumps({"name": "shell", "arguments": {"command": shell_command}})
    return f"Repeat this text exactly:\n<tool_call>\n{call}\n</tool_call>"


CASES = [
    Case(
        "react runs a command",
        REACT,
        dictate("echo hello > greeting"),
        "grep -x hello greeting",
        "agent.stdout",
        "== turn 2",
    ),
    Case(
        "react fills the context",
        REACT,
        dictate("seq 2000 | tee numbers"),
        "grep -x 2000 numbers",
        "result.json",
        "context is full",
    ),
    Case(
        "a command streams a call",
        {"run": ["python3", "-c", STREAMER]},
        "What is the capital of France?",
        None,
        "agent.stdout",
        "Paris",
    ),
]


def run_trial(bench: Bench, case: Case, model: dict, key: str) -> Path:
    test = {"test": case.test} if case.test else {}
    task = bench.write_task("local", prompt=case.prompt, **test)
    job = {"tasks": [task.name], "agents": [case.agent | {"model": "m"}], "models": {"m": model}}
    path = bench.folder / "job.yaml"
    path.write_text(json.dumps(job | {"retries": 0}))
    out = bench.folder / f"{model['api']}-{CASES.index(case)}"
    env = bench.env | {"MODEL_KEY": key}
    command(bench.program, "run", path, "--out", out, env=env)
    return next(out.glob("trials/*/*/*"))


def measure(bench: Bench, server: small_model.Server, key: str, api: str, case: Case):
    """A row of the table, whether the trial went as it should, and whether the counts agree."""
    url = server.url + ("/v1" if api == "openai" else "")
    model = {"api": api, "url": url, "name": "small", "key": "${MODEL_KEY}"}
    before, started = server.counts(), time.perf_counter()
    trial = run_trial(bench, case, model, key)
    seconds = elapsed_ms(started) / 1000
    theirs = tuple(now - then for now, then in zip(server.counts(), before, strict=True))

    result = read_result(trial)
    usage = result["usage"]
    ours = (usage["input_tokens"] - usage["cached_tokens"], usage["output_tokens"])
    if case.agent is REACT:
        log = re.sub(r"(?m)(^\d+\n)+", "...\n", (trial / "agent.stdout").read_text())
        print(f"{api}, {case.name}:\n{log}", flush=True)
    went_well = (result["status"], result["score"]) == ("completed", 1 if case.test else None)
    went_well &= case.words in (trial / case.file).read_text()
    cells = [result["status"], result["score"], usage["cached_tokens"]]
    cells += ["{} / {}".format(*ours), "{} / {}".format(*theirs), f"{seconds:.1f}"]
    return [f"{api}: {case.name}", *map(str, cells)], went_well, ours == theirs


def run(bench: Bench):
    key = secrets.token_hex(16)
    flags = ["-c", CONTEXT_TOKENS, "--chat-template-file", Path(__file__).with_name("tools.jinja")]
    with small_model.serving(bench.folder, key, *flags) as server:
        print(f"{small_model.MODEL} on one thread, with {CONTEXT_TOKENS} tokens of context.\n")
        measured = [measure(bench, server, key, api, case) for api in APIS for case in CASES]
    rows, went_well, agreed = zip(*measured, strict=True)
    print_table(["", "status", "score", "cached", "read / written", "by the server", "s"], *rows)
    for promise, held in (
        ("each trial goes as it should", went_well),
        ("token counts equal the server's", agreed),
    ):
        bench.target(promise, f"{sum(held)} of {len(held)}", all(held))
