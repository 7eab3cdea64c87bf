"""Numbers the distinct values of a column, which is most of the work of grouping by it."""

import numpy as np
import polars as pl

from pipeline.compiling.precompiled import precompiled
from pipeline.flow.arrays import Array
from pipeline.flow.searching import spans

GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Multiplying by it spreads any integers evenly.
KEYS_HASHED_FOR_A_SEARCH = 8  # in the time of one binary search


def distinct(values: Array) -> tuple[Array, Array]:
    """Return the first row with each distinct integer, and each row's value's index among those."""
    bits = (len(values) * 3 // 2 + 1).bit_length()
    firsts, indexes = np.empty((2, len(values)), np.int64)
    integers = np.ascontiguousarray(values, np.uint64)
    count = number_values(integers, 64 - bits, np.zeros(2**bits, np.uint32), firsts, indexes)
    return firsts[:count], indexes


def places(known: pl.Series, wanted: pl.Series) -> Array:
    """Return each wanted key's first row among the sorted `known` ones, or else their count."""
    keys, asked = known.to_numpy(), wanted.fill_null(0).to_numpy()
    is_in_order = (asked[1:] >= asked[:-1]).all()
    if is_in_order or len(keys) > KEYS_HASHED_FOR_A_SEARCH * len(asked):
        rows = np.empty(len(asked), np.int64)
        order = slice(None) if is_in_order else np.argsort(asked)
        starts, ends = spans(keys, asked[order])
        rows[order] = np.where(starts < ends, starts, len(keys))
    else:
        firsts, indexes = distinct(np.concatenate([keys, asked], dtype=np.uint64, casting="unsafe"))
        rows = firsts.take(indexes[len(keys) :]).clip(max=len(keys))
    if wanted.has_nulls():
        rows[wanted.is_null().to_numpy()] = len(keys)
    return rows.astype(np.uint32)


def group_sizes(values: Array) -> Array:
    """Return how many rows have each row's value."""
    _, indexes = distinct(values)
    return np.bincount(indexes).astype(np.uint32).take(indexes)


@precompiled
def number_values(values: Array, shift: int, slots: Array, firsts: Array, indexes: Array) -> int:
    """`slots` is a hash table with linear probing. Each holds 0, or 1 more than a first row."""
    count, mask, one = 0, np.uint64(len(slots) - 1), np.uint64(1)
    for row in range(len(values)):
        slot = values[row] * GOLDEN_RATIO >> np.uint64(shift)
        while slots[slot] and values[slots[slot] - one] != values[row]:
            slot = (slot + one) & mask
        if slots[slot]:
            indexes[row] = indexes[slots[slot] - one]
        else:
            slots[slot], firsts[count], indexes[row] = row + 1, row, count
            count += 1
    return count
