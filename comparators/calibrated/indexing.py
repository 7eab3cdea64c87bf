"""Quick ways through arrays, for compiled loops."""

import numpy as np

from pipeline.api import Array, inlined


@inlined
def indexes(start: int, end: int) -> range:
    """Return a range of unsigned numbers. Numba would check a signed index for being negative."""
    return range(np.uint64(start), np.uint64(end))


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
