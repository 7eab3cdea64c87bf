"""Tables that are hard on a matcher, each at any size."""

import random
import string
from collections.abc import Iterator

Rows = Iterator[list[str]]


def _word(seed: object) -> str:
    return "".join(random.Random(str(seed)).choices(string.ascii_lowercase, k=7))


def identical(size: int) -> Rows:
    return (["Ada Lovelace", "12 Gay Street", "Bath"] for _ in range(size))


def common_token(size: int) -> Rows:
    return ([f"{_word(n // 2)} limited", _word(-1 - n // 2), _word(n / 3)] for n in range(size))


def chain(size: int) -> Rows:
    """Each record has five of the next one's six words."""
    words = [_word(n) for n in range(size + 6)]
    return ([" ".join(words[n : n + 6])] for n in range(size))


def wide(size: int) -> Rows:
    return (_twice_over(n, 200) for n in range(size))


def long_cells(size: int) -> Rows:
    return ([_word(n // 2), " ".join(_twice_over(n, 1_250))] for n in range(size))


_WORDS = [_word(n) for n in range(20_000)]


def _twice_over(row: int, length: int) -> list[str]:
    """Words that two rows share, but for one in ten."""
    shared, own = random.Random(row // 2).choices(_WORDS, k=length), random.Random(-1 - row)
    return [word if own.random() < 0.9 else own.choice(_WORDS) for word in shared]


# With the larger of the two sizes that each is timed at.
SHAPES = {identical: 200_000, common_token: 200_000, chain: 200_000, wide: 5_000, long_cells: 5_000}
