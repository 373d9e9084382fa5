"""A git repository of source-like text. The same seed always gives the same files."""

import random
import struct
from bisect import bisect
from itertools import accumulate
from operator import itemgetter
from pathlib import Path

from harness import command

LINE_SHAPES = (
    "static int %s_%s(struct %s *%s)\n{\n",
    "    if (%s->%s != NULL && %s < %s) {\n",
    "        %s = %s_%s(%s);\n",
    "        return %s_%s(%s, %s);\n    }\n",
    "    /* The %s of each %s follows its %s %s. */\n",
    "    %s->%s += %s[%s];\n}\n\n",
)
LONG_LINE_BYTES = 70
VOCABULARY = 300  # of one file
SYLLABLES = [consonant + vowel for consonant in "bcdfglmnprstvw" for vowel in "aeiou"]


def zipf_table() -> list[int]:
    """2**16 ranks of words. As in real code, a few are used far more than most."""
    totals = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    return [bisect(totals, totals[-1] * n / 2**16) for n in range(2**16)]


def make_text(rng: random.Random, words: list[str], ranks: list[int], size: int) -> str:
    """Each line and word is a draw of its own, but the draws are made in bulk, for speed."""
    own = rng.sample(words, VOCABULARY)
    text = ""
    while len(text) < size:
        lines = (size - len(text)) // LONG_LINE_BYTES + 1
        draws = struct.unpack(f"<{4 * lines}H", rng.randbytes(8 * lines))
        chosen = itemgetter(*itemgetter(*draws)(ranks))(own)
        text += "".join(rng.choices(LINE_SHAPES, k=lines)) % chosen
    return text


def generate(folder: Path, files: int, total_bytes: int, seed: int) -> list[str]:
    """Makes it, committed and packed as a clone is, and returns its files' names."""
    rng = random.Random(seed)
    words = ["".join(rng.choices(SYLLABLES, k=rng.randint(2, 4))) for _ in range(5000)]
    shares = [rng.lognormvariate(0, 1.2) for _ in range(files)]
    scale = total_bytes / sum(shares)
    names = [
        f"src/{words[i % 12]}/{words[12 + i % 120]}/{words[i % 5000]}{i}.c" for i in range(files)
    ]
    ranks = zipf_table()
    for name, share in zip(names, shares, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(make_text(rng, words, ranks, round(share * scale)))

    identity = ("-c", "user.name=bench", "-c", "user.email=bench@localhost")
    command("git", "init", "-q", cwd=folder)
    # Straight into a pack, so that each file is compressed only once.
    command("git", "-c", "core.bigFileThreshold=1", "add", "-A", cwd=folder)
    command("git", *identity, "-c", "gc.auto=0", "commit", "-qm", "Start", cwd=folder)
    command("git", "repack", "-adq", "--window=0", cwd=folder)
    return names
