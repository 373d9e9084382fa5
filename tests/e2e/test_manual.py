"""The manual as a whole: each code block has a test, links lead somewhere, and flags are real."""

import importlib
import re
import subprocess
from pathlib import Path

import pytest

from manual import COVERED, PAGES, Block, blocks, covers, prose
from support import ROOT, Program

HERE = Path(__file__).parent

# Blocks that match on a page, and the file that reads them from that page and runs them.
RUN_ELSEWHERE = [
    ("hostos.md", r"pd_hostos_new", "test_install.py"),
    ("python.md", r"from paddock import", "test_python_manual.py"),
]
# Blocks that no test can run as they stand. Their `paddock` commands are still held to --help.
NOT_RUN = [
    ("README.md", r"\./dev |apt(-get)? install|cmake --install", "they build, test or install"),
    ("agents.md", r"make\.sh", "it calls a hosted model; test_recipes.py has a scripted one"),
    ("docker.md", r"^ssh ", "it takes another machine"),
    ("docker.md", r"^systemctl ", "it takes systemd; test_podman.py starts the service itself"),
    ("kubernetes-server.md", r"kubectl ", "it takes a registry; see test_kubernetes_deployment.py"),
    ("local.md", r"^systemd-run ", "it takes systemd"),
    ("statistics.md", r" = ", "formulas, which test_statistics.py works out apart"),
]
# Their blocks are a diagram, and commands that build, test, measure or install Paddock itself.
ABOUT_THE_PROJECT = ("architecture.md", "development.md", "install.md", "performance.md")

# The verbs that have a page of their own. The others have a section of cli.md.
PAGE_OF = {"tenant": "tenants.md", "sandbox": "sandboxes.md"}
FLAG = r"(?<![\w-])(--[a-z][a-z-]*|-[a-z])(?![\w-])"
# The program where a command may start, so not as a namespace, a package or a variable's value.
COMMAND = r"(?:^|[(;|&]|--|=yes|sudo) *(?:build/)?paddock ((?:[^\n|#;)&<>\\]|\\\n)*)"


def matching(page: str, pattern: str) -> list[Block]:
    found = [block for block in blocks(page) if re.search(pattern, block.text, re.M)]
    assert found, f"no block of {page} matches {pattern!r} any more"
    return found


def test_every_block_is_run_or_has_a_reason():
    for path in HERE.glob("test_manual_*.py"):
        importlib.import_module(path.stem)
    known = {example.block for example in COVERED}
    for page, pattern, test in RUN_ELSEWHERE:
        assert f'"{page}"' in (HERE / test).read_text(), f"{test} no longer reads {page}"
        known.update(matching(page, pattern))
    for page, pattern, _reason in NOT_RUN:
        known.update(matching(page, pattern))
    pages = (page for page in PAGES if page not in ABOUT_THE_PROJECT)
    left = [str(block) for page in pages for block in blocks(page) if block not in known]
    assert not left, "give each a test with @covers, in test_manual_*.py"


@covers("development.md", test="def test_")
def test_the_example_of_a_test_passes(paddock, backend, tmp_path, test):
    names = {}
    exec(test.text, names)
    (function,) = (value for name, value in names.items() if name.startswith("test_"))
    function(paddock, backend, tmp_path)


def anchors(path: Path) -> set[str]:
    """As GitHub makes them from headings."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", prose(path), re.M):
        name = re.sub(r"[^\w -]", "", re.sub(r"\]\(.*?\)", "", heading).lower()).replace(" ", "-")
        found.add(next(n for n in (name, *(f"{name}-{i}" for i in range(1, 9))) if n not in found))
    return found


def links(path: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each one that is relative."""
    targets = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(path))
    return [((path.parent / name).resolve() if name else path, part) for name, part in targets]


def test_every_link_leads_somewhere():
    broken = [
        f"{page}: {target.relative_to(ROOT)}#{anchor}"
        for page, path in PAGES.items()
        for target, anchor in links(path)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    reached = {target for target, _ in links(PAGES["README.md"])}
    assert [page for page, path in PAGES.items() if path not in reached] == ["README.md"]


@pytest.fixture(scope="module")
def flags(paddock_bin, tmp_path_factory) -> dict[str, set[str]]:
    """What --help lists for each verb, such as "run" and "tenant add"."""
    home = tmp_path_factory.mktemp("help")
    paddock, found = Program(paddock_bin, home, home), {}

    def ask(*words: str):
        said = paddock(*words, "--help").stdout
        own = re.findall(r"^  (-.*?)(?:  |$)", said, re.M)
        found[" ".join(words)] = set(re.findall(FLAG, " ".join(own)))
        for verb in re.findall(rf"^  {' '.join(['paddock', *words])} ([a-z]+)", said, re.M):
            ask(*words, verb)

    ask()
    assert "--out" in found["run"] and "--data" in found["tenant add"]
    return found


def section_of(verb: str) -> str:
    group = verb.split()[0]
    if group in PAGE_OF:
        return PAGES[PAGE_OF[group]].read_text()
    found = re.search(rf"^## paddock {verb}\b.*?(?=^## )", PAGES["cli.md"].read_text(), re.M | re.S)
    return found[0] if found else ""


def test_every_verb_and_flag_is_in_the_manual(flags):
    missing = []
    for verb in filter(None, flags):
        section = section_of(verb)
        if not re.search(rf"(paddock {verb}|`{verb.split()[-1]})\b", section):
            missing.append(verb)
        missing += [f"{verb} {flag}" for flag in flags[verb] - set(re.findall(FLAG, section))]
    assert not missing


def commands_of(page: str) -> list[str]:
    """What follows `paddock` in its shell examples, and in code within its text."""
    scripts = [block.text for block in blocks(page) if block.language == "sh"]
    spans = re.findall(r"`(paddock [^`]*)`", prose(PAGES[page]))
    text = "\n".join(scripts + [span.replace("\n", " ") for span in spans])
    # The page on deploying defines this for `paddock` in the server's pod.
    return re.findall(COMMAND, text.replace("operate ", "paddock "), re.M)


def test_the_manual_names_no_verb_or_flag_that_is_not_there(flags):
    wrong = []
    for page in PAGES:
        for command in commands_of(page):
            words = re.sub(r"'.*?'", "", command).partition(" -- ")[0].split()
            verb = " ".join(re.match(r"([a-z]+\b ?)*", " ".join(words[:2]))[0].split())
            verb = verb if verb.partition(" ")[0] in PAGE_OF else verb.partition(" ")[0]
            # Where a placeholder stands for the verb, the flag of any will do.
            own = [flags[name] for name in flags if name.startswith(verb)]
            known = {"--help", "--version"}.union(*own)
            if verb not in flags or set(re.findall(FLAG, " ".join(words))) - known:
                wrong.append(f"{page}: paddock {command}")
    for verb in flags.keys() - {""}:
        if verb.split()[0] not in PAGE_OF:
            cells = " ".join(re.findall(r"^\| (`-.*?) \|", section_of(verb), re.M))
            wrong += [f"{verb} {flag}" for flag in set(re.findall(FLAG, cells)) - flags[verb]]
    assert not wrong


def test_every_shell_example_parses():
    for block in (block for page in PAGES for block in blocks(page) if block.language == "sh"):
        done = subprocess.run(["bash", "-n", "-c", block.text], capture_output=True, text=True)
        assert done.returncode == 0, f"{block}: {done.stderr}"
