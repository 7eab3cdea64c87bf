"""The index of the `neighbours` blocker, made of plain numbers since those sort fastest.

An entry is a key's hash, a record, and the key's level, each level being a step down
in weight. So sorting entries lists each key's records together. The record is scrambled, so that
its id has no part in which others stand beside it.

A reference to a block of the index is its size, its start, and a level.
"""

from typing import NamedTuple, Self

import numpy as np

from pipeline.api import Array, Ragged, Table, runs

LEVEL_BITS, LEVELS_TO_HALVE = 6, 4
LEVELS = 2**LEVEL_BITS
BUCKET_SHIFT, BUCKETS = 49, 2**14  # the index is stored by the first bits of the hash
SIZE_SHIFT, LARGEST = 41, 2**22 - 1


class Layout(NamedTuple):
    size: int
    key_shift: int
    record_mask: int
    scramble: int
    unscramble: int

    @classmethod
    def of(cls, size: int) -> Self:
        bits = max(size, 16).bit_length()
        scramble = int(0.6180339887 * 2**bits) | 1
        return cls(size, bits + LEVEL_BITS, 2**bits - 1, scramble, pow(scramble, -1, 2**bits))


def record_of(entries: Array, layout: Layout) -> Array:
    return (entries >> LEVEL_BITS).astype(np.uint32) * layout.unscramble & layout.record_mask


def buckets(entries: Array, layout: Layout) -> Table:
    """The `entries` of the keys that several records have, each record once, by `bucket`."""
    entries = np.sort(entries)
    entries = entries[runs(entries >> LEVEL_BITS)[:-1]]
    sizes = np.diff(runs(entries >> layout.key_shift))
    entries = entries[np.repeat(sizes > 1, sizes)]
    starts = runs(bucket := entries >> BUCKET_SHIFT)
    return Table({"bucket": bucket[starts[:-1]], "entries": Ragged(starts, entries).column()})


def references(entries: Array, offset: int, layout: Layout) -> Table:
    """Tell each entry's `record` where its `block` is, so that no key has to be looked for."""
    starts = runs(entries >> layout.key_shift)
    sizes = np.diff(starts)
    blocks = np.minimum(sizes, LARGEST) << SIZE_SHIFT | (starts[:-1] + offset) << LEVEL_BITS
    with_levels = blocks.repeat(sizes) | entries & LEVELS - 1
    return Table({"record": record_of(entries, layout), "block": with_levels})
