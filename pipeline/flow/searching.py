"""Finds the rows that have some keys, in a column of integers that is in order."""

import numpy as np
from numpy.typing import ArrayLike

from pipeline.compiling.decorators import inlined
from pipeline.compiling.precompiled import precompiled
from pipeline.flow.arrays import Array


def spans(keys: Array, least: ArrayLike, greatest: ArrayLike | None = None) -> tuple[Array, Array]:
    """Return where the rows of each key, or of each range of keys, start and end.

    It is quickest if those are in order too.
    """
    wide = np.uint64 if keys.dtype == np.uint64 else np.int64
    keys = np.ascontiguousarray(keys, np.uint32 if keys.dtype == np.uint32 else wide)
    least = np.ascontiguousarray(least, wide)
    greatest = least if greatest is None else np.ascontiguousarray(greatest, wide)
    starts, ends = np.empty((2, len(least)), np.int64)
    find_spans(keys, least, greatest, starts, ends)
    return starts, ends


@precompiled
def find_spans(keys: Array, least: Array, greatest: Array, starts: Array, ends: Array) -> None:
    for at in range(len(least)):
        is_in_order = at > 0 and least[at] >= least[at - 1]
        starts[at] = _gallop(keys, starts[at - 1] if is_in_order else 0, least[at], False)
        ends[at] = _gallop(keys, starts[at], greatest[at], True)


@inlined
def _gallop(keys: Array, start: int, key: int, passes_it: bool) -> int:
    """Return the first row from `start` that reaches the key, or passes it. A near one is quick."""
    end, step = start, 1
    while end < len(keys) and _is_before(keys[end], key, passes_it):
        start, end, step = end + 1, end + step, 2 * step
    end = min(end, len(keys))
    while start < end:
        middle = (start + end) >> 1
        is_before = _is_before(keys[middle], key, passes_it)
        start, end = (middle + 1, end) if is_before else (start, middle)
    return start


@inlined
def _is_before(own: int, key: int, passes_it: bool) -> bool:
    return own <= key if passes_it else own < key
