"""How the provider for Inspect reads a Compose file."""

import asyncio
import json
import subprocess

import pytest
import yaml

import packages
from paddock import ExecResult, PaddockError
from paddock._inspect import startup
from paddock._inspect.compose import ConfigError, read_file
from paddock._inspect.service import Service
from support import write_files

GIB = 1024**3
VARIABLES = r"""
x-shared: &shared {MERGED: "yes"}
services:
  default:
    image: "img:${SAMPLE_METADATA_THE_TAG}"
    command: sh -c 'echo "$$HOME" ${SET}'
    env_file: [one.env, two.env, {path: absent.env, required: false}]
    environment:
      <<: *shared
      PLAIN: $SET/${SET}x
      DEFAULTS: ${EMPTY:-a} ${EMPTY-b} ${UNSET:-${SET:-c}} ${UNSET-{d}}
      OTHERWISE: ${SET:+e}${EMPTY:+f}${EMPTY+g}${UNSET+h}
      ONCE: ${TRICKY} $$SET 5$ $1
      DOTENV: ${FROM_DOTENV} ${SET:?needed}
      OVERRIDDEN: by the service
      WORD: no
      CLOCK: 1:30
      SET:
      UNSET:
"""
VARIABLE_FILES = {
    ".env": "\ufeffPART='dot'\r\nSET=loses\r\nFROM_DOTENV=\"$PART env\"\r\n",
    "two.env": r"""
export BARE = $SET ${PART} ${EMPTY:-e} $OF_FILE $WORD pa$$word # a note
SINGLE='${SET} \n it\'s'
DOUBLE="$SET \$SET \\$SET \"\t\q
next" # a note
COLON: a#b
TRICKY
""",
    "one.env": "# note\nOVERRIDDEN=by the file\nOF_FILE=a b\n",
}
ENVIRONMENT = {"SET": "s", "EMPTY": "", "TRICKY": "${SET}"}


def read(folder, text: str | dict, files=None, **metadata) -> Service:
    text = text if isinstance(text, str) else yaml.safe_dump(text)
    write_files(folder, {"compose.yaml": text, **(files or {})})
    return read_file(folder / "compose.yaml", metadata)


def one(**keys) -> dict:
    return {"services": {"box": {"image": "img", **keys}}}


@pytest.fixture
def with_variables(tmp_path, monkeypatch) -> Service:
    monkeypatch.delenv("UNSET", raising=False)
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    return read(tmp_path, VARIABLES, VARIABLE_FILES, **{"the tag": 7})


def test_variables_are_filled_in_once(with_variables):
    assert with_variables.image == "img:7"
    assert with_variables.command == ["sh", "-c", 'echo "$HOME" s']
    assert with_variables.env == {
        "MERGED": "yes",
        "PLAIN": "s/sx",
        "DEFAULTS": "a  s {d}",
        "OTHERWISE": "eg",
        "ONCE": "${SET} $SET 5$ $1",
        "DOTENV": "dot env s",
        "OVERRIDDEN": "by the service",
        "OF_FILE": "a b",
        "BARE": "s dot e a b no pa$word",
        "SINGLE": r"${SET} \n it's",
        "DOUBLE": 's $SET \\s "\t\\q\nnext',
        "COLON": "a#b",
        "TRICKY": "${SET}",
        "WORD": "no",
        "CLOCK": "1:30",
        "SET": "s",
    }


@pytest.mark.heavy
def test_compose_itself_reads_the_same(with_variables, tmp_path, monkeypatch):
    monkeypatch.setenv("SAMPLE_METADATA_THE_TAG", "7")
    compose = packages.newer_programs() / "docker-compose"
    shown = subprocess.check_output([compose, "config", "--format=json"], cwd=tmp_path, text=True)
    theirs = json.loads(shown.replace("$$", "$"))["services"]["default"]
    assert (theirs["image"], theirs["command"]) == (with_variables.image, with_variables.command)
    assert {k: v for k, v in theirs["environment"].items() if v is not None} == with_variables.env


@pytest.mark.heavy
def test_which_of_control_arenas_settings_are_accepted():
    python = str(packages.newer_programs() / "python")
    settings = packages.installed("inspect", python, compiled=False) / "control_arena" / "settings"
    accepted, refused = [], []
    for path in sorted(settings.rglob("compose*.yml")):
        setting = path.relative_to(settings).parts[0]
        try:
            read_file(path, {})
            accepted.append(setting)
        except ConfigError as error:
            assert "this has several" in str(error)
            refused.append(setting)
    wanted = "apps bash bigcodebench eval_sabotage iac iac_fast rogue_eval vllm"
    assert (accepted, refused) == (wanted.split(), ["bash_arena", "vllm"])


def test_every_limit_is_carried_over(tmp_path, caplog):
    keys = {"cpus": 1.5, "mem_limit": "2g", "memswap_limit": "2048M", "pids_limit": 64}
    idle = {"init": True, "tty": True, "restart": "no", "x-local": True, "volumes": []}
    service = read(tmp_path, one(**keys, **idle, storage_opt={"size": "1.5GB"}))
    assert service == Service(
        "box", "img", network="open", cpus=1.5, memory=2 * GIB, pids=64, disk=3 * GIB // 2
    )
    assert not caplog.records

    resources = {"limits": {"cpus": "2", "memory": GIB}, "reservations": {"memory": "1g"}}
    service = read(tmp_path, one(deploy={"resources": resources}, pids_limit=-1, user="$NOT_SET"))
    assert (service.cpus, service.memory, service.pids, service.user) == (2, GIB, None, None)
    assert "reservations.memory" in caplog.text and "NOT_SET is not set" in caplog.text

    service = read(tmp_path, one(deploy={"resources": resources}, mem_limit=0, pull_policy="never"))
    assert service.memory == GIB and "pull_policy: Paddock pulls" in caplog.text


@pytest.mark.parametrize("name", [".env", "one.env"])
@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b'B="hush', "env:3: write NAME=VALUE"),
        (b"B C=hush", "env:3: write NAME=VALUE"),
        (b"B=${NOT_SET:?say}", "env:3: the variable NOT_SET has no value"),
        (b"B=\xe9", "env as UTF-8"),
    ],
)
def test_a_bad_line_of_variables_is_not_passed_over(tmp_path, name, line, words):
    with pytest.raises(ConfigError, match=words) as caught:
        read(tmp_path, one(env_file="one.env"), {"one.env": "", name: b"A=1\n\n" + line})
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    ("keys", "of_image", "wanted"),
    [
        ({}, ["init"], ["init", "own"]),
        ({"command": "serve"}, ["init"], ["init", "serve"]),
        ({"entrypoint": "other"}, ["init"], ["other"]),
        ({"entrypoint": [""], "command": "serve"}, ["init"], ["serve"]),
        ({"entrypoint": [""], "command": "tail -f /dev/null"}, ["init"], []),
        ({}, [""], ["own"]),
    ],
)
def test_what_a_service_starts(tmp_path, keys, of_image, wanted):
    started = []

    async def run(argv, timeout):
        started.extend(argv[4:])  # after the shell that puts it in the background
        return ExecResult(0)

    image = {"entrypoint": of_image, "command": ["own"], "healthcheck": None}
    asyncio.run(startup.start(read(tmp_path, one(**keys)), image, run))
    assert started == wanted


@pytest.mark.parametrize(
    ("keys", "networks", "wanted"),
    [
        ({}, {}, "open"),
        ({"network_mode": "none"}, {}, "none"),
        ({"network_mode": "bridge"}, {"default": {"internal": True}}, "open"),
        ({}, {"default": {"internal": True}}, "none"),
        ({}, {"default": {"internal": "y"}}, "none"),
        ({}, {"default": {"x-podman.disable-dns": True}}, "open"),
        ({"networks": ["a"]}, {"a": {"internal": True, "driver": "bridge"}}, "none"),
        ({"networks": {"a": None, "b": None}}, {"a": {"internal": True}, "b": None}, "open"),
    ],
)
def test_the_network_is_no_more_open_than_composes(tmp_path, keys, networks, wanted):
    assert read(tmp_path, one(**keys) | {"networks": networks}).network == wanted


def test_a_build_and_a_healthcheck(tmp_path):
    check = {"test": "curl localhost", "interval": "1m30s", "timeout": "500ms", "retries": 2}
    build = {"context": "env", "dockerfile": "D"}
    service = read(tmp_path, one(build=build, healthcheck=check, entrypoint=[]), {"env/D": ""})
    assert (service.image, service.build, service.dockerfile) == (None, tmp_path / "env", "D")
    assert service.entrypoint == []
    times = {"interval_ms": 90_000, "timeout_ms": 500}
    assert service.healthcheck == {"test": ["CMD-SHELL", "curl localhost"], "retries": 2} | times
    assert read(tmp_path, one(build=".")).build == tmp_path


def test_a_services_healthcheck_lies_over_the_images(tmp_path):
    tries = []

    async def run(argv, timeout):
        tries.append((argv, timeout))
        return ExecResult(1, stderr="not yet")

    check = {"test": ["CMD-SHELL", "ping"], "retries": 9, "interval_ms": 1, "timeout_ms": 7000}
    image = {"entrypoint": [], "command": [], "healthcheck": check}
    asyncio.run(startup.start(read(tmp_path, one(healthcheck={"disable": True})), image, run))
    with pytest.raises(PaddockError, match="not healthy after 0.002 s: .* status 1: not yet"):
        asyncio.run(startup.start(read(tmp_path, one(healthcheck={"retries": 2})), image, run))
    assert tries == [(["/bin/sh", "-c", "ping"], 7)] * 2


GPU = {"resources": {"reservations": {"devices": [{"capabilities": ["gpu"]}]}}}


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"services": {"a": {}, "b": {}}}, "one service, and this has several: a, b"),
        (one(deploy=GPU), "services.box.deploy.resources.reservations.devices: .* no GPU"),
        (one(gpus="all", ports=["80"], privileged=True), "(?s)3 things.*gpus.*ports.*privileged"),
        (one(volumes=["./a:/a"]), "volumes: nothing is mounted"),
        (one(cap_drop=["ALL"], of_the_future=1), "(?s)cap_drop: .*of_the_future: "),
        (one(build={"args": {"A": "1"}}), "build.args: "),
        (one(build="https://git.example/x.git"), "build.context: .* is no folder"),
        (one(network_mode="host"), 'network_mode: .*"host"'),
        (one(networks=["none"]), "defines no network none"),
        (one() | {"networks": {"default": {"external": True}}}, "networks.default.external"),
        (one() | {"networks": {"default": {"internal": "ture"}}}, 'internal: .* "ture"'),
        (one(cpus=1, deploy={"resources": {"limits": {"cpus": 2}}}), "cpus: another key"),
        (one(environment={"a.b": "1"}), "environment: a name takes only .*: a.b"),
        ("services:\n a: {image: i}\n a: {image: j}", '(?s)"a" is there twice.*line 3'),
        (one() | {"secrets": {"a": {"file": "a"}}}, "secrets: "),
        (one(mem_limit="much"), 'mem_limit: "much" is no size'),
        (one(mem_limit="1g", memswap_limit="2g"), "memswap_limit: "),
        (one(platform="linux/s390x"), "platform: "),
        (one(env_file="absent"), "env_file: there is no file"),
        (one(command="echo 'a"), "command: No closing quotation"),
        (one(healthcheck={"interval": "5"}), 'healthcheck.interval: "5" is no time'),
        (one(user="${NOT_SET:?say who}"), "NOT_SET has no value: say who"),
        (one(user="${A B}"), "malformed variable"),
        (one(user="${A"), "not closed"),
        ({"services": {"box": {"init": True}}}, "image: the service needs this"),
        ({"services": {"box": "img"}}, "services.box: write a map"),
        ("", "services: it must be a map"),
        ("services: [", r"(?s)is not YAML.*line 1"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(tmp_path, document, words):
    with pytest.raises(ConfigError, match=words) as caught:
        read(tmp_path, document)
    assert str(tmp_path / "compose.yaml") in str(caught.value)
