"""The README and docs/ as data: their code blocks, and which test covers each.

A test names the blocks that it takes by their page and a phrase that only that block has:

    @covers("jobs.md", job="use: react", commands="paddock check")
    def test_a_job(reader, job, commands): ...

So the pages need no marks, and no test has a copy of an example.
"""

import functools
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from support import ROOT

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
FENCED = r"^ *```(?P<language>\w*)\n(?P<fenced>(?:.*\n)*?) *```$"
INDENTED = r"(?<=\n\n)(?P<indented>(?: {4}.*\n)+)"
BLOCK = re.compile(f"{FENCED}|{INDENTED}", re.M)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


@functools.cache
def blocks(page: str) -> list[Block]:
    text = PAGES[page].read_text()
    return [
        Block(
            page,
            text.count("\n", 0, found.start()) + 1,
            found["language"] or "",
            textwrap.dedent(found["indented"] or found["fenced"]),
        )
        for found in BLOCK.finditer(text)
    ]


def prose(path: Path) -> str:
    return BLOCK.sub("", path.read_text())


@dataclass(frozen=True)
class Example:
    """It finds its block only when it is used, so an edit of a page fails just its own tests."""

    page: str
    phrase: str

    @property
    def block(self) -> Block:
        found = [block for block in blocks(self.page) if self.phrase in block.text]
        assert len(found) == 1, f"{len(found)} blocks of {self.page} have {self.phrase!r}, not 1"
        return found[0]

    @property
    def text(self) -> str:
        return self.block.text

    @property
    def data(self):
        """Its YAML or JSON."""
        return yaml.safe_load(self.text)


COVERED: list[Example] = []


def covers(page: str, **phrases: str):
    """Gives the test an Example for each phrase, under that name."""
    examples = [Example(page, phrase) for phrase in phrases.values()]
    COVERED.extend(examples)
    return pytest.mark.parametrize(tuple(phrases), [examples], ids=[page])
