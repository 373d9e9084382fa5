"""The one service of a Compose file. Each key is carried over, changes nothing, or is refused."""

import os
import platform
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._compose import TRUTHS, checked_test
from .._docker_units import bytes_in, seconds_in
from . import env_file
from .variables import NAME, Variables

PROCESSORS = {"x86_64": "amd64", "aarch64": "arm64"}
NO_GPUS = "Paddock gives a sandbox no GPU or other device"
REASONS = {
    "build.args": "give the ARGs defaults, or build the image yourself and name it",
    "build.target": "build the image yourself, and name it",
    "deploy.resources.reservations.devices": NO_GPUS,
    "devices": NO_GPUS,
    "gpus": NO_GPUS,
    "ports": "no port of a sandbox is published",
    "volumes": "nothing is mounted in a sandbox; copy it in with the sample's `files`",
}


@dataclass
class Service:
    """None is what the image has, or no limit."""

    name: str = "default"
    image: str | None = None
    build: Path | None = None
    dockerfile: str | None = None
    entrypoint: list[str] | None = None
    command: list[str] | None = None
    healthcheck: dict[str, Any] = field(default_factory=dict)  # with the keys of an image's
    workdir: str | None = None
    user: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    network: str = "none"
    cpus: float | None = None
    memory: int | None = None
    pids: int | None = None
    disk: int | None = None


def _text(value: Any) -> str:
    if isinstance(value, list | Mapping):
        raise ValueError("write one value")
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_true(value: Any) -> bool:
    if (word := _text(value).lower()) not in TRUTHS:
        raise ValueError(f'write true or false, and not "{value}"')
    return TRUTHS[word]


def _words(value: Any) -> list[str]:
    return [_text(word) for word in value] if isinstance(value, list) else shlex.split(_text(value))


def _bytes(value: Any) -> int | None:
    if (size := bytes_in(_text(value))) is None:
        raise ValueError(f'"{value}" is no size, such as 512m')
    return size or None


def _milliseconds(value: Any) -> int:
    if (seconds := seconds_in(_text(value))) is None:
        raise ValueError(f'"{value}" is no time, such as 1m30s')
    return round(seconds * 1000)


def _test(value: Any) -> list[str]:
    return checked_test(_words(value) if isinstance(value, list) else ["CMD-SHELL", _text(value)])


def _only(*allowed: str) -> Callable[[Any], None]:
    def check(value: Any) -> None:
        if _text(value).lower() not in allowed:
            raise ValueError(f'Paddock does not support "{value}"; it takes {", ".join(allowed)}')

    return check


def _unneeded(value: Any) -> None:
    """For what concerns only Compose, other services, or a terminal of process 1."""


class Reader:
    """Reads one service. `refusals` and `warnings` each start with a key."""

    def __init__(self, folder: Path, variables: Variables, is_internal: Mapping[str, bool]):
        """`is_internal` has each network of the file."""
        self.service = Service(network="open")
        self.refusals: list[str] = []
        self.warnings: list[str] = []
        self._folder, self._variables = folder, variables
        self._is_internal = {"default": False, **is_internal}
        self._swap: int | None = None
        self._join(["default"])
        self._keys = self._table()
        self._groups = {key[: dot.start()] for key in self._keys for dot in re.finditer(r"\.", key)}

    def _table(self) -> dict[str, Callable[[Any], object]]:
        def to(member: str, convert: Callable[[Any], object]) -> Callable[[Any], None]:
            return lambda value: setattr(self.service, member, convert(value))

        def to_check(key: str, convert: Callable[[Any], object]) -> Callable[[Any], None]:
            return lambda value: self.service.healthcheck.update({key: convert(value)})

        def to_limit(member: str, convert: Callable[[Any], object]) -> Callable[[Any], None]:
            return lambda value: self._set_limit(member, convert(value))

        cpus = to_limit("cpus", lambda value: float(_text(value)) or None)
        memory = to_limit("memory", _bytes)
        pids = to_limit("pids", lambda value: max(int(_text(value)), 0) or None)
        machine = platform.machine()
        return {
            "image": to("image", _text),
            "build.context": to("build", self._context),
            "build.dockerfile": to("dockerfile", _text),
            "build.no_cache": _only("false"),
            "build.pull": _only("false"),
            "entrypoint": to("entrypoint", _words),
            "command": to("command", _words),
            "working_dir": to("workdir", lambda value: _text(value) or None),
            "user": to("user", lambda value: _text(value) or None),
            "environment": self._set_environment,
            "env_file": self._read_env_files,
            "network_mode": self._set_network_mode,
            "networks": self._join,
            "cpus": cpus,
            "mem_limit": memory,
            "memswap_limit": self._note_swap,
            "pids_limit": pids,
            "storage_opt.size": to("disk", _bytes),
            "deploy.resources.limits.cpus": cpus,
            "deploy.resources.limits.memory": memory,
            "deploy.resources.limits.pids": pids,
            "deploy.resources.reservations.cpus": self._reserve,
            "deploy.resources.reservations.memory": self._reserve,
            "mem_reservation": self._reserve,
            "healthcheck.test": to_check("test", _test),
            "healthcheck.retries": to_check("retries", lambda value: int(_text(value))),
            "healthcheck.interval": to_check("interval_ms", _milliseconds),
            "healthcheck.timeout": to_check("timeout_ms", _milliseconds),
            "healthcheck.start_period": to_check("start_period_ms", _milliseconds),
            "healthcheck.disable": to_check("is_off", is_true),
            "platform": _only(f"linux/{PROCESSORS.get(machine, machine)}", f"linux/{machine}"),
            "privileged": _only("false"),
            "read_only": _only("false"),
            "restart": _only("no", "false"),
            "pull_policy": self._set_pull_policy,
            **dict.fromkeys(["init", "tty", "stdin_open", "stop_grace_period"], _unneeded),
            **dict.fromkeys(["stop_signal", "expose", "labels", "logging"], _unneeded),
            "healthcheck.start_interval": _unneeded,
        }

    def _set_limit(self, member: str, limit: object) -> None:
        earlier = getattr(self.service, member)
        if earlier and limit and limit != earlier:
            raise ValueError("another key gives this limit another value; keep one")
        setattr(self.service, member, limit or earlier)

    def _set_pull_policy(self, value: Any) -> str | None:
        _only("missing", "if_not_present", "never", "build")(value)
        return "Paddock pulls an image that the engine lacks" if value == "never" else None

    def _context(self, value: Any) -> Path:
        folder = self._folder / os.path.expanduser(_text(value))
        if not folder.is_dir():
            raise ValueError(f"{value} is no folder of this machine")
        return folder.resolve()

    def _set_environment(self, value: Any) -> None:
        if isinstance(value, list):
            halves = (_text(item).partition("=") for item in value)
            value = {name: text if sign else None for name, sign, text in halves}
        if not isinstance(value, Mapping):
            raise ValueError("write a map, or a list of NAME=VALUE")
        env = {k: self._variables.values.get(k) if v is None else v for k, v in value.items()}
        self._add_variables({str(k): _text(v) for k, v in env.items() if v is not None})

    def _add_variables(self, env: dict[str, str]) -> None:
        if odd := [name for name in env if not re.fullmatch(NAME, name)]:
            raise ValueError(f"a name takes only letters, digits and _: {', '.join(odd)}")
        self.service.env = env

    def _read_env_files(self, value: Any) -> None:
        found: dict[str, str] = {}
        outer = {**self.service.env, **self._variables.values}
        for item in value if isinstance(value, list) else [value]:
            keys = item if isinstance(item, Mapping) else {"path": item}
            if others := keys.keys() - {"path", "required"}:
                raise ValueError(f"Paddock does not support {', '.join(sorted(others))}")
            path = self._folder / _text(keys.get("path"))
            if path.is_file():
                env_file.read_into(found, path, outer, self._variables.unset)
            elif is_true(keys.get("required", True)):
                raise ValueError(f"there is no file {path}")
        self._add_variables(found | self.service.env)

    def _set_network_mode(self, value: Any) -> None:
        _only("none", "bridge")(value)
        self.service.network = "none" if _text(value).lower() == "none" else "open"

    def _join(self, names: Any) -> None:
        if isinstance(names, Mapping) and any(names.values()):
            raise ValueError("Paddock supports no address, alias or other setting here")
        if missing := set(names) - self._is_internal.keys():
            raise ValueError(f"the file defines no network {', '.join(sorted(missing))}")
        self.service.network = "none" if all(map(self._is_internal.get, names)) else "open"

    def _note_swap(self, value: Any) -> None:
        self._swap = _bytes(value)

    def _reserve(self, value: Any) -> str:
        return "Paddock keeps to limits, and reserves nothing"

    def _read(self, keys: Mapping[str, Any], above: str) -> None:
        for name, value in keys.items():
            key = f"{above}{name}"
            if key == "build" and value is not None:
                self.service.build = self._folder
                value = value if isinstance(value, Mapping) else {"context": value}
            is_blank = value is None or (value in ([], {}) and key not in ("entrypoint", "command"))
            if is_blank or str(name).startswith("x-"):
                continue
            if key in self._groups and isinstance(value, Mapping):
                self._read(value, f"{key}.")
            elif key not in self._keys:
                self.refusals.append(f"{key}: {REASONS.get(key, 'Paddock does not support this')}")
            else:
                self._read_one(key, value)

    def _read_one(self, key: str, value: Any) -> None:
        try:
            if warning := self._keys[key](value):
                self.warnings.append(f"{key}: {warning}")
        except (ValueError, TypeError) as error:
            self.refusals.append(f"{key}: {error}")

    def read(self, name: str, keys: Mapping[str, Any]) -> Service:
        service = self.service
        # Its files may read the variables of `environment`.
        self._read(dict(sorted(keys.items(), key=lambda pair: pair[0] == "env_file")), "")
        service.name = name
        if self._swap not in (None, service.memory):
            self.refusals.append("memswap_limit: a sandbox has no swap, so it must be mem_limit")
        if keys.get("network_mode") and keys.get("networks"):
            self.refusals.append("networks: it cannot go with network_mode")
        if service.build is None and not service.image:
            self.refusals.append("image: the service needs this, or `build`")
        service.image = None if service.build is not None else service.image
        return service
