"""The folders in stored/, one of each released format."""

import contextlib
import sqlite3
import subprocess
from pathlib import Path

STORED = Path(__file__).parent / "stored"


def archives(kind: str) -> list[Path]:
    return sorted(STORED.glob(f"{kind}-*.tar.gz"))


def unpack(archive: Path, folder: Path):
    subprocess.run(["tar", "-xpf", archive, "--no-same-owner", "-C", folder], check=True)


def _rows(database: Path, query: str) -> list[tuple]:
    with contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as opened:
        return opened.execute(query).fetchall()


def format_of(database: Path) -> int:
    return _rows(database, "PRAGMA user_version")[0][0]


def tables(database: Path) -> set[tuple]:
    return set(_rows(database, "SELECT name, sql FROM sqlite_schema"))


def check_each_format_is_kept(kind: str, newest: Path, inside: str, scratch: Path):
    """`newest` is a database that this version made, and `inside` its path in an archive."""
    wanted = {f"{kind}-{n}.tar.gz": n for n in range(1, format_of(newest) + 1)}
    kept = {}
    for archive in archives(kind):
        (scratch / archive.name).mkdir()
        unpack(archive, scratch / archive.name)
        kept[archive.name] = format_of(scratch / archive.name / inside)
    assert kept == wanted, "a new format needs a folder of its own; see the scripts in stored/"
