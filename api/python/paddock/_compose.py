"""What Compose does alike for Harbor's tasks and Inspect's: its YAML, and its health checks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import yaml

TRUTHS = dict.fromkeys(["true", "yes", "y", "on"], True) | dict.fromkeys(
    ["false", "no", "n", "off"], False
)
IDLE = re.compile(
    r"((/usr)?(/bin/)?(ba)?sh -l?c )?(exec )?(tail -f /dev/null|sleep (infinity|\d+\w?))"
)
DEFAULT_CHECK = {"retries": 3, "interval_ms": 30_000, "timeout_ms": 30_000, "start_period_ms": 0}


class _TextLoader(yaml.SafeLoader):
    """Leaves each scalar as it is written. YAML 1.1 would read `no`, `010` and `1:30` otherwise."""

    yaml_implicit_resolvers = {
        start: [pair for pair in pairs if pair[0].endswith((":null", ":merge"))]
        for start, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """PyYAML would let the second of two keys drop the first, with whatever limits it holds."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                problem = f'the key "{name}" is there twice'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(name)
        return node


def load(source: str | IO[bytes]) -> Any:
    """A fault is a YAMLError."""
    return yaml.load(source, _TextLoader)


def only_keeps_alive(argv: Sequence[str]) -> bool:
    """As a container needs, and a sandbox does not."""
    return IDLE.fullmatch(" ".join(argv)) is not None


@dataclass(frozen=True)
class Healthcheck:
    command: list[str]
    timeout_s: float
    patience_s: float  # for how long it may fail
    tries: int = 1  # at least


def checked_test(words: list[str]) -> list[str]:
    """A health check's `test`. A fault is a ValueError."""
    if words[:1] != ["NONE"] and (len(words) < 2 or words[0] not in ("CMD", "CMD-SHELL")):
        raise ValueError("write a command, or a list that starts with CMD, CMD-SHELL or NONE")
    return words


def healthcheck_of(image: Mapping[str, Any], service: Mapping[str, Any]) -> Healthcheck | None:
    """Both have keys of an ImageHealthcheck, and the service perhaps `is_off`. Where it states
    nothing, or 0, the image's value holds, and else Docker's."""
    stated = [*image.items(), *service.items()]
    check: dict[str, Any] = DEFAULT_CHECK | {key: value for key, value in stated if value}
    kind, *words = check.get("test", ["NONE"])
    if kind == "NONE" or check.get("is_off"):
        return None
    return Healthcheck(
        ["/bin/sh", "-c", *words] if kind == "CMD-SHELL" else words,
        timeout_s=check["timeout_ms"] / 1000,
        patience_s=(check["start_period_ms"] + check["retries"] * check["interval_ms"]) / 1000,
        tries=check["retries"],
    )
