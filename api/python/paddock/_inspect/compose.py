"""A Compose file of one service."""

import logging
import os
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import yaml

from .._compose import TRUTHS, load
from . import env_file
from .service import Reader, Service, is_true
from .variables import Variables

logger = logging.getLogger("paddock")

METADATA_PREFIX = "SAMPLE_METADATA_"
TOP_KEYS = ("services", "networks", "version", "name")
NETWORK_KEYS: dict[str, Container[str]] = {"driver": ["bridge"], "internal": TRUTHS}

_warned: set[str] = set()


class ConfigError(ValueError):
    """It names the file, and each key that is refused."""


def warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        logger.warning("%s", message)


def _is_extension(key: object) -> bool:
    return str(key).startswith("x-")


def _check_top(document: Any) -> list[str]:
    services = document.get("services") if isinstance(document, Mapping) else None
    if not isinstance(services, Mapping) or not services:
        return ["services: it must be a map with one service"]
    if len(services) > 1:
        names = ", ".join(map(str, services))
        return [f"services: Paddock runs one service, and this has several: {names}"]
    refusals = [
        f"{key}: Paddock does not support this"
        for key, value in document.items()
        if value and key not in TOP_KEYS and not _is_extension(key)
    ]
    networks = document.get("networks") or {}
    maps = {"networks": networks, **{f"services.{name}": keys for name, keys in services.items()}}
    if isinstance(networks, Mapping):
        maps |= {f"networks.{name}": keys or {} for name, keys in networks.items()}
    for place, keys in maps.items():
        if not isinstance(keys, Mapping):
            refusals.append(f"{place}: write a map")
        elif place.startswith("networks."):
            refusals += [
                f'{place}.{key}: Paddock does not support "{value}" here'
                for key, value in keys.items()
                if not _is_extension(key) and str(value).lower() not in NETWORK_KEYS.get(key, ())
            ]
    return refusals


def _refuse(place: str, refusals: list[str]) -> ConfigError:
    count = f"{len(refusals)} thing{'s' if len(refusals) > 1 else ''}"
    return ConfigError("\n  ".join([f"{place} has {count} that Paddock cannot run:", *refusals]))


def read_document(document: Any, place: str, folder: Path, values: Mapping[str, str]) -> Service:
    given, unset_names = {**os.environ, **values}, set[str]()
    of_file: dict[str, str] = {}
    try:
        if (folder / ".env").is_file():
            env_file.read_into(of_file, folder / ".env", given, unset_names)
        variables = Variables(of_file | given, unset_names)
        document = variables.fill_all(document)
    except ValueError as error:
        raise ConfigError(f"{place}: {error}") from None
    if refusals := _check_top(document):
        raise _refuse(place, refusals)
    [(name, keys)] = document["services"].items()
    networks = (document.get("networks") or {}).items()
    is_internal = {key: is_true((own or {}).get("internal", False)) for key, own in networks}
    reader = Reader(folder, variables, is_internal)
    service = reader.read(name, keys)
    if reader.refusals:
        raise _refuse(place, [f"services.{name}.{refusal}" for refusal in reader.refusals])
    for warning in reader.warnings:
        warn_once(f"{place}: services.{name}.{warning}")
    for unset in sorted(unset_names):
        warn_once(f"{place}: the variable {unset} is not set, and so is empty")
    return service


def read_file(path: Path, metadata: Mapping[str, object]) -> Service:
    try:
        with path.open("rb") as file:
            document = load(file)
    except yaml.YAMLError as error:
        raise ConfigError(f"{path} is not YAML: {error}") from None
    values = {METADATA_PREFIX + k.replace(" ", "_").upper(): str(v) for k, v in metadata.items()}
    return read_document(document, str(path), path.parent, values)
