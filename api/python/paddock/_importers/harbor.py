"""Harbor's tasks, which are also Terminal-Bench's. The format is that of Harbor 0.26."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tomllib

from .._compose import Healthcheck, healthcheck_of
from . import dockerfile, harbor_compose, harbor_network, harbor_start
from .table import Table
from .task import (
    MAX_ARGUMENT_BYTES,
    MAX_PROMPT_BYTES,
    MAX_SECONDS,
    BadInput,
    Candidate,
    Refusal,
    Task,
    as_data,
    duration,
    encoded,
    image_name,
    read_text,
    sandbox_path,
    user_name,
    work_directory,
)

PARTS = ("task.toml", "instruction.md", "environment", "tests", "solution")
DESCRIPTIVE = ("version", "schema_version", "task", "metadata", "source")
UNSUPPORTED = {
    "steps": "a task of several steps",
    "environment.gpus": "a GPU",
    "environment.tpu": "a TPU",
    "environment.mcp_servers": "an MCP server",
    "verifier.environment": "a verifier in a container of its own",
    "verifier.collect": "a command between the agent and the test",
}
WITHOUT_EFFECT = {
    "multi_step_reward_strategy": "the task has one step",
    "environment.gpu_types": "the task asks for no GPU",
    "environment.build_timeout_sec": "Paddock does not hold a build to it",
    "environment.skills_dir": "no agent is told of it",
    "environment.storage": "Harbor sets no such limit on Docker either; see sandbox.disk",
    "environment.storage_mb": "Harbor sets no such limit on Docker either; see sandbox.disk",
}
CANARY = re.compile(r"\A(?:[^\S\n]*(?:<!--.*canary.*-->[^\S\n]*|#.*canary.*)(?:\n|\Z))*", re.I)
BLANK_LINES = re.compile(r"\A(?:[^\S\n]*(?:\n|\Z))*")
FROM_HOST = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
READS = re.compile(r"(?<!\$)\$\{(\w+)")
VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
MIB_IN = {"K": 2**-10, "M": 1, "G": 2**10}


def _look_up(config: Table, dotted: str) -> object:
    section, _, key = dotted.rpartition(".")
    return (config.table(section) if section else config).get(key)


def _check_supported(config: Table) -> None:
    found = {key: what for key, what in UNSUPPORTED.items() if _look_up(config, key)}
    if _look_up(config, "verifier.environment") == {}:
        found["verifier.environment"] = UNSUPPORTED["verifier.environment"]
    if config.table("verifier").text("environment_mode") not in (None, "shared"):
        found["verifier.environment_mode"] = UNSUPPORTED["verifier.environment"]
    if (config.table("environment").text("os") or "linux").lower() != "linux":
        found["environment.os"] = "any system but Linux"
    if found:
        raise Refusal(*(f"{key}: {what} is not supported" for key, what in found.items()))


def _check_variables(env: dict[str, str], where: str) -> dict[str, str]:
    for name, value in env.items():
        if not VARIABLE_NAME.fullmatch(name):
            raise Refusal(f"{where}: {name!r} is not a variable's name")
        encoded(f"{name}={value}", f"{where}.{name}", MAX_ARGUMENT_BYTES)
    return env


def _memory_mib(environment: Table) -> float | None:
    new, old = environment.number("memory_mb"), environment.text("memory")
    if old is None:
        return new
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([KMG])\s*", old.upper())
    if found is None:
        raise environment.wrong("memory", 'a size, such as "2G" or "512M"')
    mib = int(float(found[1]) * MIB_IN[found[2]])
    if new not in (None, mib):
        raise Refusal("environment.memory and environment.memory_mb disagree")
    return mib


def _user(table: Table) -> str | None:
    user = table.text("user")
    return None if user is None else user_name(user, table.name("user"))


def _present(keys: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in keys.items() if value not in (None, {}, [])}


class _Conversion:
    def __init__(self, source: Path, config: Table):
        self.source = source
        self.config = config
        self.environment = config.table("environment")
        self.task = Task(Path(os.path.abspath(source)).name)
        self.notes = self.task.notes
        self.env = self._variables(self.environment)
        self.service = harbor_compose.read(source / "environment", self.env)
        self.recipe = source / "environment" / self.service.dockerfile
        has_recipe = self.recipe.is_file()
        self.container = dockerfile.parse(read_text(self.recipe) if has_recipe else "")

    def _copy(self, name: str) -> str:
        """Where that folder of the task lands. Paddock would take a task.yaml in it for a task."""
        folder = self.source / name
        found = (files for _, _, files in os.walk(folder))
        is_confusing = any("task.yaml" in files or "task.yml" in files for files in found)
        to = f".{name}" if is_confusing else name
        self.task.folders[to] = folder
        return to

    def _copy_scripts(self, name: str, script: str) -> list[object]:
        folder = self.source / name
        for path in folder.rglob("*"):
            shown = path.relative_to(self.source)
            if path.name == ".harborignore":
                raise Refusal(f"{shown} is not supported; remove it, and the files that it names")
            if path.name == ".git":
                self.notes.append(f"{shown} is not copied into the sandbox")
        if not (folder / script).resolve().is_relative_to(self.source.resolve()):
            raise Refusal(f"{name}/{script} is a link that leads out of the task")
        to = self._copy(name)
        content = self.task.programs[f"{to}/{script}"] = (folder / script).read_bytes()
        if b"\r\n" in content:
            self.notes.append(f"{name}/{script} has CRLF line ends, which a shell does not take")
        return [{"from": f"./{to}", "to": f"/{name}", "owner": "0:0"}]

    def _variables(self, section: Table) -> dict[str, str]:
        """Harbor fills in a value only if all of it is ${NAME} or ${NAME:-default}."""
        table, env = section.table("env"), {}
        has_compose = (self.source / "environment" / harbor_compose.FILE).exists()
        for name in table:
            value = table.text(name) or ""
            found = FROM_HOST.fullmatch(value)
            if found and (
                not VARIABLE_NAME.fullmatch(found[1]) or re.search(r"\}|\$\{", found[2] or "")
            ):
                raise table.wrong(name, "text, ${NAME}, or ${NAME:-default} with no braces inside")
            if "$" in value and not found and section is self.environment and has_compose:
                self.notes.append(f"{table.name(name)} keeps its $, which Compose would fill in")
            if found:
                self.notes.append(f"{table.name(name)} reads {found[1]} from your environment")
            env[name] = value if found else value.replace("${", "$${")
        return _check_variables(env, section.name("env"))

    def _prompt(self) -> object:
        text = BLANK_LINES.sub("", CANARY.sub("", read_text(self.source / "instruction.md")))
        self.task.files["instruction.md"] = encoded(text, "instruction.md", MAX_PROMPT_BYTES)
        if not text:
            self.notes.append("instruction.md is empty")
        return {"file": "instruction.md"}

    def _image(self) -> object:
        prebuilt = self.environment.text("docker_image")
        if prebuilt or not self.recipe.is_file():
            name = self.service.image or prebuilt
            if not name:
                raise Refusal("it has neither environment/Dockerfile nor environment.docker_image")
            self.notes.append(
                "on Kubernetes, an ENTRYPOINT or HEALTHCHECK that only the image has is not run"
            )
            return image_name(name, "environment.docker_image")
        if not self.recipe.resolve().is_relative_to((self.source / "environment").resolve()):
            raise Refusal(f"{self.service.dockerfile} lies outside the folder environment")
        if self.container.buildkit:
            raise Refusal(
                f"its Dockerfile has {self.container.buildkit}, which needs BuildKit; "
                "build it with `docker build -t NAME`, and set environment.docker_image"
            )
        image = {"build": f"./{self._copy('environment')}"}
        is_usual = self.service.dockerfile == "Dockerfile"
        return image if is_usual else image | {"dockerfile": self.service.dockerfile}

    def _files(self) -> list[object]:
        """With an image and no recipe, Harbor puts environment/ in the work directory."""
        folder = self.source / "environment"
        files = [harbor_start.log_files(self.task, self.service.user or self.container.user)]
        has_recipe = self.recipe.exists() or (folder / harbor_compose.FILE).exists()
        if folder.is_dir() and any(folder.iterdir()) and not has_recipe:
            files.append({"from": f"./{self._copy('environment')}", "to": "."})
        return files

    def _workdir(self) -> str:
        workdir = self.environment.text("workdir")
        if workdir:
            return work_directory(workdir, "environment.workdir")
        return self.service.workdir or "image"

    def _healthcheck(self) -> Healthcheck | None:
        if self.environment.get("healthcheck") is None:
            return None
        check = self.environment.table("healthcheck")
        command = check.text("command")
        if not command:
            raise check.wrong("command", "a command")
        check.number("start_interval_sec")  # it is tried more often than either interval asks
        patience_s = (check.number("retries", 3) or 0) * (check.number("interval_sec", 5) or 0)
        patience_s += check.number("start_period_sec") or 0
        timeout_s = check.number("timeout_sec") or 30
        return Healthcheck(["bash", "-c", command], timeout_s, min(patience_s, 3600))

    def _containers_healthcheck(self) -> Healthcheck | None:
        built, stated = self.container.healthcheck, self.service.healthcheck
        is_known = built or stated.get("test") or stated.get("is_off")
        return healthcheck_of(built, stated) if is_known else harbor_start.IMAGES_CHECK

    def _start(self) -> list[list[str]]:
        service, start = self.service, []
        entrypoint = service.entrypoint
        if entrypoint is None:
            entrypoint = self.container.entrypoint or None
        if entrypoint != [] or service.command:
            is_moved = bool(self.environment.text("workdir"))
            folder = (service.workdir or self.container.workdir) if is_moved else None
            start.append(harbor_start.launch(entrypoint, service.command, folder))
        checks = self._containers_healthcheck(), self._healthcheck()
        start += [harbor_start.await_health(check) for check in checks if check]
        for word in (word for command in start for word in command):
            encoded(word, "its entrypoint or health check", MAX_ARGUMENT_BYTES)
        return start

    def _sandbox(self) -> object:
        cpus, memory_mib = self.environment.number("cpus"), _memory_mib(self.environment)
        cpus = self.service.cpus or cpus or None
        memory_mib = self.service.memory_mib or memory_mib or None
        if cpus and not 0.01 <= cpus <= 4096:
            raise self.environment.wrong("cpus", "from 0.01 to 4096")
        if memory_mib and not 16 <= memory_mib <= 2**30:
            raise self.environment.wrong("memory_mb", "from 16 to 1073741824")
        env = _check_variables(self.service.env, harbor_compose.FILE) | self.env
        self.notes += [
            f"{harbor_compose.FILE}: {name} reads {variable} from your environment"
            for name, value in self.service.env.items()
            for variable in READS.findall(value)
            if name not in self.env
        ]
        network = harbor_network.convert(self.config, self.service.is_offline, self.notes)
        keys: dict[str, object] = {
            "user": self.service.user,
            "agent_user": _user(self.config.table("agent")),
            "cpus": int(cpus) if cpus and cpus.is_integer() else cpus,
            "memory": memory_mib and f"{round(memory_mib)}MiB",
            "env": env,
        }
        return _present(keys) | {"network": network}

    def _timeout(self, section: str, default_s: float) -> str:
        seconds = self.config.table(section).number("timeout_sec")
        return duration(default_s if seconds is None else seconds, f"{section}.timeout_sec")

    def _test(self) -> object:
        if not (self.source / "tests" / "test.sh").is_file():
            raise Refusal("it has no tests/test.sh")
        verifier = self.config.table("verifier")
        return _present(
            {
                "run": ["bash", "-c", harbor_start.TEST],
                "in": "live",
                "files": self._copy_scripts("tests", "test.sh"),
                "result": {"reward": harbor_start.REWARD},
                "timeout": self._timeout("verifier", 600),
                "user": _user(verifier),
                "env": self._variables(verifier),
            }
        )

    def _solution(self) -> object:
        table = self.config.table("solution").table("env")
        env = _check_variables({name: table.text(name) or "" for name in table}, "solution.env")
        if not (self.source / "solution" / "solve.sh").is_file():
            self.notes.append("there is no solution/solve.sh, so the oracle cannot run")
            return None
        if names := [name for name, value in env.items() if FROM_HOST.fullmatch(value)]:
            self.notes.append(
                f"solution.env.{names[0]} reads your environment, which a solution cannot; "
                "so the task has none, and the oracle cannot run"
            )
            return None
        env = {"DEBIAN_FRONTEND": "noninteractive"} | env
        settings = [f"{name}={value}" for name, value in env.items()]
        return {
            "run": ["env", *settings, "bash", "-c", harbor_start.SOLVE],
            "files": self._copy_scripts("solution", "solve.sh"),
        }

    def _artifacts(self) -> list[str]:
        paths = ["/logs/artifacts"]
        for item in self.config.items("artifacts"):
            entry = Table(item if isinstance(item, dict) else {"source": item}, "artifacts.")
            if entry.text("service") not in (None, "main"):
                raise entry.wrong("service", "main, the one service that Paddock runs")
            paths.append(sandbox_path(entry.text("source") or "", entry.name("source")))
            self.notes += [
                f"{name} has no effect: an artifact is kept whole, under its own path"
                for name in entry.unread()
            ]
        return list(dict.fromkeys(path.rstrip("/") or "/" for path in paths))

    def _note_the_rest(self) -> None:
        for key in DESCRIPTIVE:
            self.config.get(key)
        for key, why in WITHOUT_EFFECT.items():
            if _look_up(self.config, key) is not None:
                self.notes.append(f"{key} has no effect: {why}")
        self.notes += [f"{key} is unknown, and has no effect" for key in self.config.unread()]
        used = {folder.name for folder in self.task.folders.values()} | set(PARTS[:2])
        others = sorted(set(os.listdir(self.source)) - used)
        self.notes += [f"{name} was not copied, since the task does not use it" for name in others]
        self.notes[:] = dict.fromkeys(self.notes)

    def run(self) -> Task:
        self.task.keys = {
            "prompt": self._prompt(),
            "image": self._image(),
            "workdir": self._workdir(),
            "repo": {"history": "keep"},
            "sandbox": self._sandbox(),
            "files": self._files(),
            "setup": [harbor_start.log_setup()],
            "start": self._start(),
            "timeout": self._timeout("agent", MAX_SECONDS),
            "test": self._test(),
            "solution": self._solution(),
            "artifacts": self._artifacts(),
        }
        self._note_the_rest()
        return self.task


def _convert(source: Path) -> Task:
    if not os.path.lexists(source / "task.toml"):
        is_old = (source / "task.yaml").exists()
        hint = "; convert a task of Terminal-Bench 1 with `harbor task migrate`" if is_old else ""
        raise Refusal(f"it has no task.toml{hint}")
    for part in PARTS:
        if not (source / part).resolve().is_relative_to(source.resolve()):
            raise Refusal(f"{part} is a link that leads out of the task")
    text = read_text(source / "task.toml")
    try:
        written = tomllib.loads(text)
    except ValueError as error:
        hint = "; the file has a no-break space, which TOML does not take as one" * ("\xa0" in text)
        raise Refusal(f"task.toml: {error}{hint}") from None
    config = Table(written)
    _check_supported(config)
    task = _Conversion(source, config).run()
    task.keys["metadata"] = {"harbor": as_data(written, "task.toml")}
    return task


def _looks_like_a_task(folder: Path, names: set[str]) -> bool:
    """One that lacks its task.toml is refused, not passed over. An imported one is none."""
    is_broken = "instruction.md" in names and "task.yaml" not in names
    is_old = {"task.yaml", "run-tests.sh"} <= names
    return "task.toml" in names or is_old or (is_broken and (folder / "tests").is_dir())


def _search(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    names = set(os.listdir(folder))
    if _looks_like_a_task(folder, names):
        yield folder
        return
    for name in sorted(names):
        if not name.startswith(".") and (folder / name).is_dir():
            yield from _search(folder / name, seen)


def find(source: Path) -> list[Candidate]:
    if not source.is_dir():
        raise BadInput(f"{source} is not a folder; name a task's, or one that holds tasks")
    folders = list(_search(source, set()))
    if not folders:
        raise BadInput(f"there is no task.toml in or beneath {source}")
    return [Candidate(str(folder), partial(_convert, folder)) for folder in folders]
