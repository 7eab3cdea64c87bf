"""Quick ways through arrays, for compiled loops."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from pipeline.api import Array, inlined

# Numba checks a signed index for being negative, which slows a short loop.
unsigned = cast(Callable[[Any], int], np.uint64)


@inlined
def indexes(start: int, end: int) -> range:
    return range(unsigned(start), unsigned(end))


@inlined
def index_of(ordered: Array, wanted: int) -> int:
    """Return the index of `wanted` in a sorted array, or -1 if it is not there.

    The search avoids branches, which the CPU would often mispredict.
    """
    at = 0
    count = len(ordered)
    while count > 1:
        at += count // 2 if ordered[at + count // 2] <= wanted else 0
        count -= count // 2
    return at if count and ordered[at] == wanted else -1
