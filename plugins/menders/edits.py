"""Finds the texts that are one edit apart. Swapping two adjacent letters is one edit."""

import numpy as np
import polars as pl

from pipeline.api import Array, Ragged, indices, inlined, precompiled, runs

MOST_IN_A_GROUP = 50


def one_edit_apart(texts: pl.Series, groups: Array, is_suspect: Array) -> tuple[Array, Array]:
    """Pair the row of each suspect with those of its group whose texts are one edit away.

    A group's rows must be adjacent. A very large one is left out.
    """
    starts = runs(groups)
    sizes = np.diff(starts)
    start, size = starts[:-1].repeat(sizes), sizes.repeat(sizes)
    size *= is_suspect & (size <= MOST_IN_A_GROUP)
    one, other = np.arange(len(size)).repeat(size), indices(start, start + size)
    is_near = np.empty(len(one), np.uint8)
    mark_single_edits(_code_points(texts), one, other, is_near)
    return one[is_near > 0], other[is_near > 0]


def _code_points(texts: pl.Series) -> Ragged:
    starts, codes = Ragged.of(texts)
    if codes.max(initial=0) < 128:
        return Ragged(starts, codes.astype(np.uint32))
    points = codes[starts[0] :].tobytes().decode().encode("utf-32-le")
    ends = texts.str.len_chars().to_numpy().cumsum(dtype=np.int64)
    return Ragged(np.append(0, ends), np.frombuffer(points, np.uint32))


@precompiled
def mark_single_edits(texts: Ragged, one: Array, other: Array, is_near: Array) -> None:
    for pair in range(len(one)):
        is_near[pair] = _is_one_edit(texts, one[pair], other[pair])


@inlined
def _is_one_edit(texts: Ragged, one: int, other: int) -> bool:
    """Take off what both start and end with, and see what is left."""
    letters = texts.values
    at, end = texts.starts[one], texts.starts[one + 1]
    there, stop = texts.starts[other], texts.starts[other + 1]
    while at < end and there < stop and letters[at] == letters[there]:
        at, there = at + 1, there + 1
    while at < end and there < stop and letters[end - 1] == letters[stop - 1]:
        end, stop = end - 1, stop - 1
    if end - at == stop - there == 2:
        return bool(letters[at] == letters[there + 1] and letters[at + 1] == letters[there])
    return bool(max(end - at, stop - there) == 1)
