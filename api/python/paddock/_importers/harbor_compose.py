"""A Harbor task's docker-compose.yaml, where it only describes the agent's own container."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from .._compose import TRUTHS, checked_test, load, only_keeps_alive
from .._docker_units import bytes_in
from .dockerfile import healthcheck_times
from .table import Table
from .task import Refusal, image_name, read_text, user_name, work_directory

FILE = "docker-compose.yaml"
# These only name things, or concern a terminal and the container's end.
IDLE_KEYS = (
    "container_name",
    "expose",
    "init",
    "labels",
    "pull_policy",
    "stdin_open",
    "stop_grace_period",
    "tty",
)
# Older tasks spell out what Harbor now adds by itself.
HARBORS_OWN = re.compile(
    r"\$\{(CONTEXT_DIR|MAIN_IMAGE_NAME|PREBUILT_IMAGE_NAME|CPUS|MEMORY)\}"
    r"|\$\{HOST_(\w+)_PATH\}:\$\{ENV_\2_PATH\}"
)
VARIABLE = re.compile(r"\$\$|\$\{([A-Za-z_]\w*)(?::?-([^${}]*))?\}|\$([A-Za-z_]\w*)|\$\{", re.ASCII)


@dataclass
class Service:
    image: str | None = None
    dockerfile: str = "Dockerfile"
    workdir: str | None = None
    user: str | None = None
    env: dict[str, str] = field(default_factory=dict)  # as Paddock writes values
    entrypoint: list[str] | None = None
    command: list[str] | None = None  # None: it only keeps the container alive
    healthcheck: dict[str, object] = field(default_factory=dict)  # as healthcheck_of takes it
    is_offline: bool = False
    cpus: float | None = None
    memory_mib: float | None = None


def _literal(text: str, name: str) -> str:
    if any(found[0] != "$$" for found in VARIABLE.finditer(text)):
        raise Refusal(f"{name} reads a variable, which Paddock does only in an environment")
    return text.replace("$$", "$")


def _text(table: Table, key: str) -> str | None:
    text = table.text(key)
    return None if text is None or HARBORS_OWN.fullmatch(text) else _literal(text, table.name(key))


def _words(table: Table, key: str) -> list[str] | None:
    value = table.get(key)
    if isinstance(value, list):
        return [_literal(str(word), table.name(key)) for word in value]
    text = _text(table, key)
    try:
        return None if text is None else shlex.split(text)
    except ValueError as error:
        raise Refusal(f"{table.name(key)}: {error}") from None


def _env_value(text: str, name: str, of_task: dict[str, str]) -> str:
    """Compose takes a variable from the task's own, else from the host, else as empty."""
    parts, end = [], 0
    for found in VARIABLE.finditer(text):
        parts.append(text[end : found.start()])
        end = found.end()
        variable = found[1] or found[3]
        if found[0] == "$$":
            parts.append("$$" if text[end : end + 1] == "{" else "$")
        elif variable is None or "".join(parts).endswith("$"):
            raise Refusal(f"{name} is not text, ${{NAME}} or ${{NAME:-default}}")
        else:
            parts.append(of_task.get(variable, f"${{{variable}:-{found[2] or ''}}}"))
    return "".join(parts) + text[end:]


def _env(main: Table, of_task: dict[str, str]) -> dict[str, str]:
    written = main.get("environment")
    if isinstance(written, dict):
        pairs = [(str(name), value) for name, value in written.items()]
    else:
        entries = (str(entry).partition("=") for entry in main.items("environment"))
        pairs = [(name, value if equals else None) for name, equals, value in entries]
    return {
        name: _env_value(
            f"${name}" if value is None else str(value), main.name(f"environment.{name}"), of_task
        )
        for name, value in pairs
    }


def _read_build(main: Table, service: Service) -> None:
    image = _text(main, "image")
    service.image = None if image is None else image_name(image, main.name("image"))
    if isinstance(main.get("build"), dict):
        context = _text(main.table("build"), "context")
        service.dockerfile = _text(main.table("build"), "dockerfile") or service.dockerfile
    else:
        context = _text(main, "build")
    if Path(context or ".") != Path():
        raise Refusal(f"{main.name('build')} is not of the folder environment itself")


def _read_limits(main: Table, service: Service) -> None:
    limits = main.table("deploy").table("resources").table("limits")
    for table, memory_key in ((main, "mem_limit"), (limits, "memory")):
        if _text(table, "cpus") is not None:
            service.cpus = table.number("cpus")
        if (memory := _text(table, memory_key)) is not None:
            if (size := bytes_in(memory)) is None:
                raise table.wrong(memory_key, "a size, such as 2g")
            service.memory_mib = size / 1024**2


def _read_healthcheck(main: Table, service: Service) -> None:
    check = main.table("healthcheck")
    names = ("interval", "timeout", "retries", "start_period", "start_interval")
    options = {name: text for name in names if (text := _text(check, name)) is not None}
    if isinstance(check.get("test"), str):
        words = ["CMD-SHELL", _text(check, "test") or ""]
    else:
        words = _words(check, "test") or []
    is_off = TRUTHS.get((_text(check, "disable") or "false").lower())
    if is_off is None:
        raise check.wrong("disable", "true or false")
    try:
        stated = {"test": words and checked_test(words), "is_off": is_off}
    except ValueError as error:
        raise Refusal(f"{check.name('test')}: {error}") from None
    service.healthcheck = healthcheck_times(options, main.name("healthcheck")) | stated


def _read_service(main: Table, env_of_task: dict[str, str]) -> Service:
    service = Service(env=_env(main, env_of_task), entrypoint=_words(main, "entrypoint"))
    for read in (_read_build, _read_limits, _read_healthcheck):
        read(main, service)
    if (workdir := _text(main, "working_dir")) is not None:
        service.workdir = work_directory(workdir, main.name("working_dir"))
    if (user := _text(main, "user")) is not None:
        service.user = user_name(user, main.name("user"))
    command = _words(main, "command")
    service.command = None if only_keeps_alive(command or []) else command
    network = _text(main, "network_mode")
    if network not in (None, "none", "bridge"):
        raise main.wrong("network_mode", "none or bridge")
    service.is_offline = network == "none"
    if not all(HARBORS_OWN.fullmatch(str(volume)) for volume in main.items("volumes")):
        raise Refusal(f"{main.name('volumes')}: Paddock mounts nothing in a container")
    for key in IDLE_KEYS:
        main.get(key)
    return service


def read(environment: Path, env_of_task: dict[str, str]) -> Service:
    if not (environment / FILE).exists():
        return Service()
    try:
        root = Table(load(read_text(environment / FILE)), f"{FILE}: ")
    except yaml.YAMLError as error:
        raise Refusal(f"{FILE}: {' '.join(str(error).split())}") from None
    services = root.table("services")
    if others := [name for name in services if name != "main"]:
        raise Refusal(f"{FILE} has several services, and Paddock runs one: {', '.join(others)}")
    service = _read_service(services.table("main"), env_of_task)
    for key in root:
        if key in ("version", "name") or key.startswith("x-"):
            root.get(key)
    # Unlike an unknown key of task.toml, each of these has an effect under Harbor.
    if unread := root.unread():
        raise Refusal(*(f"{name} is not supported" for name in unread))
    return service
