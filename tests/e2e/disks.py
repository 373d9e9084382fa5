"""A disk of a test's own."""

import contextlib
import os
import subprocess
from pathlib import Path

from support import unavailable


@contextlib.contextmanager
def small_disk(folder: Path, options: str):
    """Mounts a tmpfs, and yields a function that changes its options."""
    if os.geteuid() != 0:
        unavailable("mounting a small disk takes root")
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "small", folder], check=True)
    try:
        yield lambda new: subprocess.run(["mount", "-o", f"remount,{new}", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
