"""The man page in real man, and the completions in real shells on a terminal."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from support import BUILD, ROOT, Program, unavailable, write_files
from terminals import Terminal

MANUAL = BUILD / "manual"

# In each shell, Ctrl-L lists what fits, and never in pages.
STARTUP = {
    "bash": f"""
        PS1='$ '; unset HISTFILE
        source '{MANUAL}/paddock.bash'
        bind 'set page-completions off'; bind 'set completion-query-items 0'
        bind '"\\C-l": possible-completions'
    """,
    "zsh": f"""
        PS1='$ '; LISTMAX=1000; unsetopt always_last_prompt auto_menu auto_remove_slash
        fpath=('{MANUAL}' $fpath); autoload -U compinit; compinit -u -D
        bindkey -e; bindkey '^L' list-choices
    """,
}


def need(program: str) -> Path:
    return Path(shutil.which(program) or unavailable(f"{program} is not installed"))


@pytest.fixture(scope="module")
def commands(paddock_bin) -> dict[str, set[str]]:
    """Each command, with the verbs or flags that its own help lists."""

    def beneath(*words: str) -> dict:
        command = " ".join(["paddock", *words])
        text = subprocess.check_output([paddock_bin, *words, "--help"], text=True)
        if text.startswith("usage:"):
            usages = re.findall(r"^  (?:(-\w), )?(--[\w-]+)", text, re.MULTILINE)
            return {command: {name for names in usages for name in names if name}}
        verbs = re.findall(rf"^  {command} (\w+)", text, re.MULTILINE)
        return {command: set(verbs)} | {k: v for x in verbs for k, v in beneath(*words, x).items()}

    found = beneath()
    assert {"-j", "--backend", "--detach"} <= found["paddock run"]
    assert "--data" in found["paddock tenant add"]
    return found


def man(*options: str) -> str:
    env = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "MANWIDTH": "80"}
    argv = [need("man"), "--warnings=w", *options, "--local-file", MANUAL / "paddock.1"]
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    if "minimized" in done.stdout:
        unavailable("this system's man is a stub")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def section(name: str) -> str:
    return re.search(rf"^{name}\n(.*?)^\S", man(), re.MULTILINE | re.DOTALL)[1]


def test_the_page_has_each_command_with_its_flags(commands):
    found = {}
    for part in re.split(r"^   (?=paddock )", section("COMMANDS"), flags=re.MULTILINE)[1:]:
        usages = re.findall(r"^ {5,7}(?:(-\w), )?(--[\w-]+)", part, re.MULTILINE)
        found[re.match(r"paddock( [a-z]+)+", part)[0]] = set(filter(None, sum(usages, ())))
    flags = {name: {x for x in following if x[0] == "-"} for name, following in commands.items()}
    assert found | {"paddock": set()} == flags


def test_the_page_has_our_variables_and_the_manuals_exit_statuses(paddock):
    sources = (
        path for top in ("api", "base", "runner", "sandbox") for path in (ROOT / top).rglob("*.c")
    )
    read = r'(?:getenv|variable)\("(PADDOCK_\w+)"'
    names = {name for path in sources for name in re.findall(read, path.read_text())}
    assert names == set(re.findall(r"PADDOCK_\w+", section("ENVIRONMENT")))

    table = (ROOT / "docs/cli.md").read_text().split("## Exit status")[1].split("##")[0]
    listed = re.findall(r"^ {5,7}(\d+(?:, \d+)*)\s", section("EXIT STATUS"), re.MULTILINE)
    assert listed == re.findall(r"^\| ([\d, ]+) \|", table, re.MULTILINE)
    assert paddock("--version").stdout.split()[1] in man().splitlines()[-1]


def test_the_pages_examples_work(paddock, bubblewrap, tmp_path):
    blocks = re.findall(r"(?:^ {9,}\S.*\n)+", section("EXAMPLES"), re.MULTILINE)
    task, *scripts = map(textwrap.dedent, blocks)
    write_files(tmp_path, {"task.yaml": task, "repo/answer": "?\n"})
    shell = Program(need("sh"), paddock.cache.parent, tmp_path)
    shell("-ec", "".join(scripts), env={"PATH": f"{paddock.path.parent}:{os.environ['PATH']}"})
    assert (tmp_path / "repo/answer").read_text() == "42\n"
    assert (tmp_path / "trials.csv").read_text().count("completed,1") == 5
    assert (tmp_path / "out/report.html").exists()


class Shell:
    def __init__(self, terminal: Terminal):
        self.terminal, self.count = terminal, 0

    def _until_done(self, keys: str) -> list[str]:
        """What the screen shows for keys that leave an empty line."""
        self.count += 1
        self.terminal.screen.reset()
        self.terminal.type(f"{keys}echo done-$(({self.count}))\n")
        self.terminal.wait_for_line(f"done-{self.count}")
        return self.terminal.lines

    def completed(self, line: str) -> list[str]:
        """The words that the program would get after a tab, at the end unless the line has one."""
        keys = line if "\t" in line else f"{line}\t"
        lines = self._until_done(f"{keys}\x01printf '<%s>' \x05; echo\n")
        return re.findall(r"<(.*?)>", next(x for x in lines if x.startswith("<paddock>")))[1:]

    def offered(self, line: str) -> set[str]:
        """What the shell lists, less any descriptions."""
        lines = self._until_done(f"{line}\x0c\x15")
        rows = (
            row.split(" -- ")[0]
            for row in lines
            if not re.match(r"\$|done-|paddock( |$)", row.strip())
        )
        return set(" ".join(rows).split())


@pytest.fixture(scope="module", params=STARTUP)
def shell(request, tmp_path_factory):
    name = request.param
    home = write_files(tmp_path_factory.mktemp("home"), {f".{name}rc": STARTUP[name]})
    files = ["my task.yaml", "night run/results.jsonl", "nightly.log", "odd[1] & 'x'.sh"]
    program = Program(need(name), home, write_files(home / "work", dict.fromkeys(files, "")))
    env = {"HOME": home, "ZDOTDIR": home, "INPUTRC": "/dev/null", "skip_global_compinit": 1}
    with contextlib.closing(Terminal(columns=200, rows=60)) as terminal:
        terminal.start(program, "-i", env=env)
        terminal.type("echo started-$((1))\n")
        terminal.wait_for_line("started-1")
        yield Shell(terminal)
        program.finish()


@pytest.mark.parametrize(
    ("line", "last"),
    [
        ("val", "validate"),
        ("--v", "--version"),
        ("tenant sec", "secret"),
        ("sandbox sn", "snapshot"),
        ("export x --as j", "junit"),
        ("export x --as=sw", "--as=swebench"),
        ("run --json --backend k", "kubernetes"),
        ("run --agent or", "oracle"),
        ("sandbox create --backend m", "m"),
        ("tenant add a --d", "--data"),
        ("run my", "my task.yaml"),
        ("run my\\ t", "my task.yaml"),
        ("run 'my t", "my task.yaml"),
        ("run a.yaml -j 2 b.yaml my", "my task.yaml"),
        ("run --agent-script od", "odd[1] & 'x'.sh"),
        ("run --epochs my", "my"),
        ("run x --out nig", "night run/"),
        ("run x --out=night\\ r", "--out=night run/"),
        ("status nig", "night run/"),
        ("status --server http://127.0.0.1:7878 nig", "night run/"),
        ("status --server=http://127.0.0.1:7878 nig", "night run/"),
        ("status x nig", "nig"),
        ("regrade my", "my"),
        ("regrade x my", "my task.yaml"),
        ("serve nig", "nig"),
        ("tenant show --data nig", "night run/"),
        ("tenant show nig", "nig"),
        ("sandbox diff 0a nig", "night run/"),
        ("sandbox exec 0a -- ls --js", "--js"),
        ("nonsense my", "my"),
    ],
)
def test_a_tab_completes(shell, line, last):
    assert shell.completed(f"paddock {line}")[-1].removesuffix("=") == last


def test_a_tab_in_the_middle_of_a_line(shell):
    left = "\x02" * len(" --json")
    assert shell.completed(f"paddock check --backend do --json{left}\t")[2:] == ["docker", "--json"]


def test_each_command_offers_what_its_help_lists(shell, commands):
    for command, following in commands.items():
        if any(word.startswith("-") for word in following):
            assert shell.offered(f"{command} -") == following | {"--help"}, command
        else:
            assert shell.offered(f"{command} ") == following, command


def test_the_back_ends_are_those_of_the_schema(shell):
    task = json.loads((ROOT / "configs/task.schema.json").read_text())
    sandbox = task["properties"]["sandbox"]["anyOf"][0]
    names = sandbox["properties"]["backend"]["anyOf"][0]["enum"]
    assert shell.offered("paddock run --backend ") == set(names)
