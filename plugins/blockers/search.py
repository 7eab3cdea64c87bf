"""The compiled search of the `neighbours` blocker."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, compiled

WINDOW = 120  # of a larger block, a record reads only the entries around its own
FAR_RANKS = 6
LEAST_NEAR, LEAST_FAR = 0.05, 0.11


class Keys(NamedTuple):
    record: Array
    weight: Array
    mass: Array  # of the whole record
    rival: Array


@compiled
def nearest(
    keys: Keys, index: Keys, starts: Array, ends: Array, size: int, count: int, budget: int
) -> tuple[Array, Array]:
    """Each record with its `count` nearest, and then with those at ranks that grow by half.

    The far ones join up a large cluster, whose members' nearest are only their closest copies.
    """
    records = 0
    for at in range(len(keys.record)):
        records += at == 0 or keys.record[at] != keys.record[at - 1]
    left = np.empty(records * (count + FAR_RANKS), np.uint32)
    right, pairs = np.empty_like(left), 0
    slots = np.zeros(size, np.int32)
    found, sums = np.empty(budget + WINDOW + 1, np.int64), np.empty(budget + WINDOW + 1, np.float64)
    first = 0
    while first < len(keys.record):
        last = first + 1
        while last < len(keys.record) and keys.record[last] == keys.record[first]:
            last += 1
        seen = _gather(keys, index, starts, ends, first, last, size, budget, slots, found, sums)
        kept = 0
        for slot in range(1, seen + 1):
            slots[index.record[found[slot]]] = 0
            closeness = sums[slot] / math.sqrt(keys.mass[first] * index.mass[found[slot]])
            if closeness >= LEAST_NEAR:
                found[kept], sums[kept] = found[slot], -closeness
                kept += 1
        order = np.argsort(sums[:kept], kind="mergesort")
        rank = taken = 0
        while rank < kept and taken < count + FAR_RANKS:
            if rank >= count and -sums[order[rank]] < LEAST_FAR:
                break
            left[pairs], right[pairs] = keys.record[first], index.record[found[order[rank]]]
            pairs, taken = pairs + 1, taken + 1
            rank = rank + 1 if rank + 1 < count else rank + 1 + (rank + 1) // 2
        first = last
    return left[:pairs], right[:pairs]


@compiled
def _gather(
    keys: Keys,
    index: Keys,
    starts: Array,
    ends: Array,
    first: int,
    last: int,
    size: int,
    budget: int,
    slots: Array,
    found: Array,
    sums: Array,
) -> int:
    """Add up what one record shares with others, from slot 1 on. Returns how many there are."""
    sizes = np.empty(last - first)
    for at in range(first, last):
        sizes[at - first] = ends[at] - starts[at]
    seen = read = 0
    for offset in np.argsort(sizes, kind="mergesort"):
        key = first + offset
        start, end = starts[key], ends[key]
        if end - start < 2 or read >= budget:
            continue
        rarity = math.log(1 + (size + 300) / (end - start))
        if end - start > WINDOW:
            own = _position(index.record, start, end, keys.record[key])
            start = max(start, min(own - WINDOW // 2, end - WINDOW))
            end = start + WINDOW
        read += end - start
        for entry in range(start, end):
            if index.rival[entry] != keys.rival[key]:
                other = index.record[entry]
                if slots[other] == 0:
                    seen += 1
                    slots[other], found[seen], sums[seen] = seen, entry, 0.0
                sums[slots[other]] += rarity * min(keys.weight[key], index.weight[entry])
    return seen


@compiled
def _position(records: Array, start: int, end: int, record: int) -> int:
    """Binary search in the order of `pipeline.api.scrambled`."""
    wanted = np.int64(record) * 2654435761 % 2**32
    while start < end:
        middle = (start + end) // 2
        if np.int64(records[middle]) * 2654435761 % 2**32 < wanted:
            start = middle + 1
        else:
            end = middle
    return start
