"""What paddock-import makes of each part of a Harbor task. test_harbor.py runs such tasks."""

import os
import subprocess

import pytest

from importing import loaded, paddock_import, refusals, write_harbor_task
from support import write_files

COMPOSE = "environment/docker-compose.yaml"
DOCKERFILE = "environment/Dockerfile"

EVERYTHING = """
schema_version = "1.4"
source = "ours"
surprise = 1
artifacts = ["/out/", {source = "report.txt", destination = "r.txt"}]
[task]
name = "org/everything"
[metadata]
created = 2026-01-02
ratio = nan
odd = ["{{ a }}", "no", "1e3", "a #b", "“q”", "a\\u00a0b", " a\\n b \\n"]
[agent]
timeout_sec = 90
user = 1000
network_mode = "allowlist"
allowed_hosts = ["Z.example.", "*.a.example", "10.0.0.0/8", "2001:db8::1", "fd00::/8",
    "localhost", "127.0.0.1"]
[verifier]
timeout_sec = 1.5
user = "root"
environment_mode = "shared"
env = {KEY = "${JUDGE_KEY}"}
[environment]
network_mode = "no-network"
allow_internet = true
os = "Linux"
gpus = 0
mcp_servers = []
cpus = 0.5
memory_mb = 2048
storage_mb = 10240
build_timeout_sec = 600
skills_dir = "/skills"
workdir = "/app/"
env = {A = "${UNSET:-b}", B = "x ${HOME} $${y}", C = ""}
[environment.future]
deep = true
"""
LEGACY_COMPOSE = """
services:
  main:
    build: {context: "${CONTEXT_DIR}"}
    image: ${MAIN_IMAGE_NAME}
    command: [sh, -c, sleep infinity]
    environment: ["TEST_DIR=${TEST_DIR}"]
    volumes: ["${HOST_AGENT_LOGS_PATH}:${ENV_AGENT_LOGS_PATH}"]
    deploy: {resources: {limits: {cpus: "${CPUS}", memory: "${MEMORY}"}}}
"""
OWN_COMPOSE = """
x-shared: &shared {tty: true}
services:
  main:
    <<: *shared
    build: {dockerfile: Other}
    entrypoint: serve --port "8 0"
    command: [--cost, $$1]
    environment: {A: no, B: "$${x} ${T} $H", C: null}
    working_dir: /srv
    user: 1000:1000
    network_mode: none
    cpus: 1.5
    mem_limit: 1g
    healthcheck: {test: [CMD, ping], interval: 1m, retries: 2, timeout: 1s500ms}
"""
STAGES = """\
FROM base AS first
ENTRYPOINT ["/enter", \\
# a comment
  "now"]
HEALTHCHECK --interval=2s --start-period=1m CMD curl -f localhost
WORKDIR /a
FROM other
ENTRYPOINT wrong
from --platform=linux/amd64 First
WORKDIR b
RUN echo "x <<endl" --mount ${TARGETARCH:-amd64}
"""


def run(tmp_path, expect=0, source="harbor"):
    return paddock_import("harbor", source, "--out", "tasks", cwd=tmp_path, expect=expect)


def test_each_key_is_carried_over_or_named(paddock, tmp_path):
    instruction = "\ufeff<!-- a CANARY -->\r\n# canary 2\r\n\r\n  {{ a }} ${B}\r\n# canary\r\n"
    files = {"instruction.md": instruction, "README.md": "", "tests/task.yaml": "not: ours"}
    write_harbor_task(tmp_path / "harbor/deep/.. ~é", EVERYTHING, files)
    write_harbor_task(tmp_path / "harbor/deep/a {{ b }}", EVERYTHING, files)
    done = run(tmp_path)
    assert done.stdout == "imported 1 task into tasks; refused 0\n"
    run(tmp_path, source="harbor/deep/.. ~é")
    assert sorted(os.listdir(tmp_path / "tasks")) == ["%2E.%20%7E%C3%A9", "a%20%7B%7B%20b%20%7D%7D"]
    for words in (
        "surprise is unknown",
        "environment.future is unknown",
        "environment.storage_mb has no effect",
        "environment.build_timeout_sec has no effect",
        "environment.skills_dir has no effect",
        "artifacts.destination has no effect",
        "verifier.env.KEY reads JUDGE_KEY",
        "on ports 80 and 443",
        "README.md was not copied",
    ):
        assert words in done.stderr
        assert words in next(tmp_path.glob("tasks/a*/task.yaml")).read_text()

    task = loaded(paddock, tmp_path / "tasks", env={"JUDGE_KEY": "k"})["a {{ b }}"]
    assert task["prompt"] == "  {{ a }} ${B}\n# canary\n"
    assert (task["workdir"], task["timeout"], task["test"]["timeout"]) == ("/app", "90s", "1500ms")
    assert task["sandbox"] == {
        "backend": "docker",
        "agent_user": "1000",
        "cpus": 0.5,
        "memory": "2GiB",
        "env": {"A": "${UNSET:-b}", "B": "x $${HOME} $$${y}", "C": ""},
        "network": {
            "setup": "none",
            "agent": ["*.a.example", "10.0.0.0/8", "[2001:db8::1]", "[fd00::]/8", "z.example"],
            "test": "none",
        },
    }
    assert (task["test"]["user"], task["test"]["env"]) == ("root", {"KEY": "${JUDGE_KEY}"})
    assert task["artifacts"] == ["/logs/artifacts", "/out", "report.txt"]
    kept = task["metadata"]["harbor"]
    assert (kept["surprise"], kept["environment"]["future"]) == (1, {"deep": True})
    assert kept["metadata"] == {
        "created": "2026-01-02",
        "ratio": "nan",
        "odd": ["{{ a }}", "no", "1e3", "a #b", "“q”", "a\u00a0b", " a\n b \n"],
    }


def test_old_keys_compose_files_and_dockerfiles(paddock, tmp_path):
    old = '[environment]\nmemory = "1.5G"\nstorage = "10G"\nallow_internet = false\n'
    old += 'env = {A = "$B"}'
    heredoc = "FROM a\nRUN <<END\nENTRYPOINT no\nEND\n"
    for name, toml, files in [
        ("old", old, {COMPOSE: LEGACY_COMPOSE, "solution/solve.sh": None}),
        (
            "own",
            '[environment.env]\nT = "t"',
            {COMPOSE: OWN_COMPOSE, "environment/Other": "FROM a"},
        ),
        ("stages", '[environment]\nworkdir = "/w"', {DOCKERFILE: STAGES}),
        ("prebuilt", '[environment]\ndocker_image = "a/b:1"', {DOCKERFILE: heredoc}),
        ("secret", '[solution.env]\nA = "${A}"', {}),
    ]:
        write_harbor_task(tmp_path / "harbor" / name, toml, files)
    done = run(tmp_path)
    assert "so the oracle cannot run (old)" in done.stderr
    assert "environment.env.A keeps its $, which Compose would fill in (old)" in done.stderr
    assert "solution.env.A reads your environment" in done.stderr
    assert "docker-compose.yaml: B reads H from your environment (own)" in done.stderr
    assert "reads x" not in done.stderr
    tasks = loaded(paddock, tmp_path / "tasks")
    old, own, stages, prebuilt = (tasks[name] for name in ("old", "own", "stages", "prebuilt"))

    assert (old["sandbox"]["memory"], old["sandbox"]["network"]["agent"]) == ("1536MiB", "none")
    assert (old["workdir"], old["timeout"]) == ("image", "365d")
    assert (own["workdir"], own["image"]["dockerfile"]) == ("/srv", "./environment/Other")
    assert own["sandbox"] == {
        "backend": "docker",
        "user": "1000:1000",
        "cpus": 1.5,
        "memory": "1GiB",
        "env": {"A": "no", "B": "$${x} t ${H:-}", "C": "${C:-}", "T": "t"},
        "network": dict.fromkeys(("setup", "agent", "test"), "none"),
    }
    launch, health = own["start"]
    assert launch[4:] == ["serve", "--port", "8 0", "--cost", "$1"]
    assert health[4:] == ["ping"] and "timeout 2 " in health[2] and "< 121" in health[2]
    launch, health = stages["start"]
    assert launch[4:8] == ["/enter", "now", "sh", "-c"] and launch[2].startswith("cd /a/b ")
    assert health[4:] == ["/bin/sh", "-c", "curl -f localhost"] and "< 67" in health[2]
    assert (prebuilt["image"], prebuilt["start"]) == ("a/b:1", old["start"])
    assert [command[4:6] for command in prebuilt["start"]] == [["sh", "-c"], []]
    assert "that only the image has is not run (prebuilt)" in done.stderr
    assert prebuilt["sandbox"]["network"]["agent"] == "open"


def test_a_service_that_fails_to_start_fails_the_start(paddock, tmp_path):
    check = '[environment.healthcheck]\ncommand = "false"\nretries = 0'
    write_harbor_task(tmp_path / "harbor", check, {DOCKERFILE: "FROM a\nENTRYPOINT exit 7\n"})
    run(tmp_path)
    commands = loaded(paddock, tmp_path / "tasks")["harbor"]["start"]
    ended = [subprocess.run(command, capture_output=True).returncode for command in commands]
    assert ended == [7, 0, 1]  # the second is for a check of the image's own


def compose(main: str, rest="") -> dict:
    return {COMPOSE: f"services:\n  main: {{{main}}}\n{rest}"}


def test_a_services_healthcheck_lies_over_the_dockerfiles(paddock, tmp_path):
    built = 'FROM a\nHEALTHCHECK --interval=2s --timeout=7s CMD ["built"]\n'
    cases = {
        "times": ("start_period: 5m", ["built"], 307),
        "command": ("test: [CMD, own]", ["own"], 7),
        "off": ("disable: True", None, None),
        "none": ("test: [NONE]", None, None),
    }
    for name, (keys, _, _) in cases.items():
        files = compose(f"healthcheck: {{{keys}}}") | {DOCKERFILE: built}
        write_harbor_task(tmp_path / "harbor" / name, "", files)
    run(tmp_path)
    for name, task in loaded(paddock, tmp_path / "tasks").items():
        _, command, patience_s = cases.pop(name)
        checks = task["start"][1:]
        assert [check[4:] for check in checks] == ([command] if command else []), name
        assert all("timeout 7 " in c[2] and f"< {patience_s})" in c[2] for c in checks), name
    assert not cases


REFUSED = [
    ('[[steps]]\nname = "a"', {"instruction.md": None}, "steps: a task of several steps"),
    ("[environment]\ngpus = 1\ntpu = {type = 'a'}", {}, "GPU is not supported\nenvironment.tpu"),
    ('[[environment.mcp_servers]]\nname = "a"', {}, "environment.mcp_servers"),
    ('[environment]\nos = "windows"', {}, "environment.os"),
    ('[verifier]\nenvironment_mode = "separate"', {}, "verifier.environment_mode"),
    ("[verifier.environment]", {}, "verifier.environment: "),
    ('[[verifier.collect]]\ncommand = "a"', {}, "verifier.collect"),
    ('artifacts = [{source = "/a", service = "db"}]', {}, "artifacts.service"),
    ('artifacts = ["${A}/b"]', {}, "is not a plain path"),
    ("", compose("", "  db: {image: a}"), "several services, and Paddock runs one: db"),
    ("", compose("privileged: true, cap_add: [A]"), "services.main.cap_add is not supported"),
    ("", compose("build: {args: {A: b}}"), "services.main.build.args is not supported"),
    ("", compose("build: .."), "not of the folder environment"),
    ("", compose("volumes: ['/:/host']"), "mounts nothing"),
    ("", compose("network_mode: host"), "must be none or bridge"),
    ("", compose("user: '${U}'"), "reads a variable"),
    ("", compose("environment: {A: '${B:?}'}"), "environment.A is not text"),
    ("", compose("", "networks: {a: {}}"), "networks is not supported"),
    ("", compose("network_mode: none", "  main: {}"), 'the key "main" is there twice'),
    ("", compose("healthcheck: {test: [curl, localhost]}"), "healthcheck.test: write a command"),
    ("", compose("healthcheck: {disable: ture}"), "disable must be true or false"),
    ("", {COMPOSE: "services: ["}, "docker-compose.yaml: while parsing"),
    ("", {DOCKERFILE: "FROM a\nRUN --mount=type=cache,target=/a b"}, "RUN --mount, which needs"),
    ("", {DOCKERFILE: "FROM a\nCOPY --from=a --chmod=755 a b"}, "COPY --chmod"),
    ("", {DOCKERFILE: "FROM a\nRUN cat <<'E' >a\nb\nE\n"}, "a here-document in RUN"),
    ("", {DOCKERFILE: "FROM a\nARG TARGETARCH\nRUN a b-${TARGETARCH}"}, "$TARGETARCH, which needs"),
    ("", {DOCKERFILE: "FROM --platform=$BUILDPLATFORM a"}, "$BUILDPLATFORM, which needs"),
    ("", {DOCKERFILE: None}, "neither environment/Dockerfile nor environment.docker_image"),
    ("", {"tests/test.sh": None}, "no tests/test.sh"),
    ("", {"tests/a/.harborignore": "b"}, "tests/a/.harborignore is not supported"),
    ("", {"instruction.md": None}, "no instruction.md"),
    ("", {"instruction.md": b"a\n\xe9"}, "instruction.md:2: this is not UTF-8"),
    ("", {"instruction.md": "\0"}, "holds a NUL"),
    ("", {"task.toml": None}, "no task.toml"),
    ("", {"task.toml": None, "task.yaml": "", "run-tests.sh": ""}, "harbor task migrate"),
    ("a = ", {}, "task.toml: Invalid value"),
    ("a =\xa01", {}, "no-break space"),
    ("agent = 1", {}, "agent must hold keys"),
    ('[agent]\ntimeout_sec = "soon"', {}, "agent.timeout_sec must be a number"),
    ("[verifier]\ntimeout_sec = 0", {}, "verifier.timeout_sec: 0 is no time"),
    ('[agent]\nuser = "a b"', {}, "names no user"),
    ('[agent]\nallowed_hosts = ["a"]', {}, "agent.network_mode must be allowlist"),
    ('[agent]\nnetwork_mode = "some"', {}, "must be public, no-network or allowlist"),
    ('[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["a:1"]', {}, "is no host"),
    ('[environment]\nmemory = "2GB"', {}, "environment.memory must be a size"),
    ('[environment]\nmemory = "1G"\nmemory_mb = 1', {}, "disagree"),
    ("[environment]\nmemory_mb = 1", {}, "must be from 16"),
    ('[environment]\nworkdir = "//proc/1"', {}, "not an absolute path outside"),
    ('[environment]\ndocker_image = "./a"', {}, "is not an image's name"),
    ('[environment.env]\n"a-b" = "c"', {}, "is not a variable's name"),
    ('[environment.env]\nA = "${B:-${C}}"', {}, "environment.env.A must be"),
]


def test_what_cannot_be_run_is_refused_by_name(paddock, tmp_path):
    for number, (toml, files, _) in enumerate(REFUSED):
        write_harbor_task(tmp_path / "harbor" / str(number), toml, files)
    write_files(tmp_path, {"private": "secret"})
    for name, link in (("prompt", "instruction.md"), ("script", "tests/test.sh")):
        folder = write_harbor_task(tmp_path / "harbor" / name, "", {link: None, "tests/a": ""})
        (folder / link).symlink_to(tmp_path / "private")
    os.mkfifo(write_harbor_task(tmp_path / "harbor/fifo") / "tests/fifo")
    write_harbor_task(tmp_path / "harbor/good")
    write_harbor_task(tmp_path / "harbor/more/GOOD")
    (tmp_path / "harbor/more/loop").symlink_to("..")

    done = run(tmp_path, expect=1)
    expected = {str(number): words for number, (_, _, words) in enumerate(REFUSED)}
    expected |= dict.fromkeys(("prompt", "script"), "leads out of the task")
    expected |= {"fifo": "is not a file", "GOOD": "is also that of harbor/good"}
    found = refusals(done)
    assert {name: found.get(name) for name in expected if expected[name] not in found[name]} == {}
    assert done.stdout == f"imported 1 task into tasks; refused {len(expected)}\n"
    assert os.listdir(tmp_path / "tasks") == list(loaded(paddock, tmp_path / "tasks")) == ["good"]


def test_nothing_is_overwritten(tmp_path):
    for name in "ab":
        write_harbor_task(tmp_path / "harbor" / name)
    run(tmp_path)
    run(tmp_path)
    write_files(tmp_path, {"tasks/a/tests/test.sh": "edited"})
    assert "is there already, and differs" in refusals(run(tmp_path, expect=1))["a"]
    assert (tmp_path / "tasks/a/tests/test.sh").read_text() == "edited"
    inside = paddock_import(
        "harbor", "harbor/a", "--out", "harbor/a/tests/o", cwd=tmp_path, expect=1
    )
    assert "which is to be copied" in inside.stderr


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["file", "--out", "o"], "file is not a folder"),
        ([".", "--out", "o"], "there is no task.toml in or beneath"),
        ([".", "--out", "file"], "--out file is not a folder"),
        (["."], "required: --out"),
    ],
)
def test_bad_input(tmp_path, args, words):
    write_files(tmp_path, {"file": ""})
    assert words in paddock_import("harbor", *args, cwd=tmp_path, expect=2).stderr
    assert os.listdir(tmp_path) == ["file"]
