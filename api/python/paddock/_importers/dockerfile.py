"""What a Dockerfile says of the container that its image starts, which Paddock does not heed."""

import contextlib
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from .._docker_units import seconds_in
from .task import Refusal

BUILDKIT_FLAGS = re.compile(
    r"--(mount|network|security|device|chmod|link|parents|exclude|checksum|keep-git-dir|unpack)\b"
)
# The classic builder leaves these empty.
BUILDKIT_ARGUMENT = re.compile(r"\$(\{)?((?:TARGET|BUILD)(?:PLATFORM|OS|ARCH))(?(1)\}|\b)")
HERE_DOCUMENT = re.compile(r"""(?:^|\s)\d*<<-?["']?([\w.-]+)""")


@dataclass
class Dockerfile:
    entrypoint: list[str] = field(default_factory=list)
    healthcheck: dict[str, object] = field(default_factory=dict)  # with the keys of an image's
    workdir: str | None = None  # these two are None unless they are spelled out
    user: str | None = None
    buildkit: str | None = None  # the first thing that only BuildKit can build


def healthcheck_times(options: dict[str, str], where: str) -> dict[str, object]:
    """`options` are Docker's, with Compose's underscores."""
    retries = options.get("retries", "0")
    if not retries.isdecimal():
        raise Refusal(f"{where}: retries must be a whole number")
    times: dict[str, object] = {"retries": int(retries)}
    for name in ("start_period", "interval", "timeout"):
        if (seconds := seconds_in(options.get(name, "0"))) is None:
            raise Refusal(f"{where}: {name} must be a time, such as 30s")
        times[f"{name}_ms"] = round(seconds * 1000)
    return times


def _command(text: str) -> list[str]:
    with contextlib.suppress(ValueError):
        words = json.loads(text)
        if isinstance(words, list) and all(isinstance(word, str) for word in words):
            return words
    return ["/bin/sh", "-c", text]


def _instructions(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each one's name, the rest of it, and whether it has a here-document."""
    escape = "`" if re.match(r"(?:#.*=.*\n)*#\s*escape\s*=\s*`", text, re.IGNORECASE) else "\\"
    lines = text.split("\n")[::-1]
    joined = ""
    while lines:
        line = lines.pop().rstrip()
        if not line or line.lstrip().startswith("#"):
            continue
        joined += line.removesuffix(escape)
        if line.endswith(escape) or not joined.strip():
            continue
        name, rest = [*joined.split(None, 1), ""][:2]
        joined = ""
        has_document = False
        for end in HERE_DOCUMENT.findall(rest) if name.upper() in ("RUN", "COPY", "ADD") else ():
            ends = [i for i, later in enumerate(lines) if later.strip() == end]
            if ends:
                del lines[ends[-1] :]
                has_document = True
        yield name.upper(), rest, has_document


def _healthcheck(text: str) -> dict[str, object]:
    found = re.fullmatch(r"((?:--\S+\s+)*)CMD\s+(.*)", text, re.IGNORECASE)
    if found is None:
        return {}
    flags = re.findall(r"--([\w-]+)=(\S+)", found[1])
    options = {name.replace("-", "_"): value for name, value in flags}
    times = healthcheck_times(options, "the Dockerfile's HEALTHCHECK")
    return times | {"test": ["CMD", *_command(found[2])]}


def _workdir(earlier: str | None, path: str) -> str | None:
    if re.search(r"""[$"'\\]""", path) or not (earlier or path.startswith("/")):
        return None
    return posixpath.join(earlier or "/", path)


def parse(text: str) -> Dockerfile:
    """Of its last stage. What a base image sets is not known here."""
    stages: dict[str, Dockerfile] = {}
    stage = Dockerfile()
    buildkit: list[str] = []
    for name, rest, has_document in _instructions(text):
        flags = re.split(r"(?:^|\s+)(?!--|\s)", rest, maxsplit=1)[0]
        used = (argument for _, argument in BUILDKIT_ARGUMENT.findall(rest))
        buildkit += [f"${argument}" for argument in used if f"{argument}=" not in text]
        if name in ("RUN", "COPY", "ADD"):
            buildkit += [f"{name} --{flag}" for flag in BUILDKIT_FLAGS.findall(flags)]
            buildkit += [f"a here-document in {name}"] if has_document else []
        elif name == "FROM":
            words = rest.removeprefix(flags).lower().split() or [""]
            stage = replace(stages.get(words[0], Dockerfile()))
            if len(words) == 3:
                stages[words[2]] = stage
        elif name == "ENTRYPOINT":
            stage.entrypoint = _command(rest)
        elif name == "HEALTHCHECK":
            stage.healthcheck = _healthcheck(rest)
        elif name == "USER":
            stage.user = rest if re.fullmatch(r"\w[\w.:-]*", rest, re.ASCII) else None
        elif name == "WORKDIR":
            stage.workdir = _workdir(stage.workdir, rest)
    return replace(stage, buildkit=buildkit[0] if buildkit else None)
