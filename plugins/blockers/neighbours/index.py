"""The inverted index from blocking keys to records, stored as integers since those sort fastest.

An entry packs, from the high bits down, a key's hash, a record and a level. The level is the key's
weight in that record: a higher level weighs less. Sorting the entries therefore groups each key's
records into a block. Record numbers are scrambled, so that a record's id does not decide which
records are next to it in a block.

A reference to a block packs the block's size, its start in the index, and a level.
"""

from typing import NamedTuple, Self

import numpy as np

from pipeline.api import Array, Ragged, Table, runs

LEVEL_BITS, LEVELS_TO_HALVE = 6, 4
LEVELS = 2**LEVEL_BITS
BUCKET_SHIFT, BUCKETS = 49, 2**14  # the index is stored by the first bits of the hash
SIZE_SHIFT, MAX_BLOCK_SIZE = 41, 2**22 - 1
# Added to the number of records in a key's rarity, since a small table cannot show what is common.
RARITY_PRIOR = 300


class IndexLayout(NamedTuple):
    """How the bits of an entry are divided, for a table of `size` records."""

    size: int
    key_shift: int
    record_mask: int
    scramble: int  # multiplying by this permutes the record numbers
    unscramble: int

    @classmethod
    def of(cls, size: int) -> Self:
        bits = max(size, 16).bit_length()
        scramble = int(0.6180339887 * 2**bits) | 1
        return cls(size, bits + LEVEL_BITS, 2**bits - 1, scramble, pow(scramble, -1, 2**bits))


def record_of(entries: Array, layout: IndexLayout) -> Array:
    """Return the record number in each entry."""
    return (entries >> LEVEL_BITS).astype(np.uint32) * layout.unscramble & layout.record_mask


def buckets(entries: Array, layout: IndexLayout) -> Table:
    """Return the sorted `entries` of each `bucket`, without repeats or blocks of one record."""
    entries = np.sort(entries)
    entries = entries[runs(entries >> LEVEL_BITS)[:-1]]
    sizes = np.diff(runs(entries >> layout.key_shift))
    entries = entries[np.repeat(sizes > 1, sizes)]
    bucket = entries >> BUCKET_SHIFT
    starts = runs(bucket)
    return Table({"bucket": bucket[starts[:-1]], "entries": Ragged(starts, entries).column()})


def references(entries: Array, offset: int, layout: IndexLayout) -> Table:
    """Return each entry's `record` with a reference to its `block`.

    The search follows these, and so never looks a key up. `offset` is the position of these entries
    in the whole index.
    """
    starts = runs(entries >> layout.key_shift)
    sizes = np.diff(starts)
    blocks = np.minimum(sizes, MAX_BLOCK_SIZE) << SIZE_SHIFT | (starts[:-1] + offset) << LEVEL_BITS
    with_levels = blocks.repeat(sizes) | entries & LEVELS - 1
    return Table({"record": record_of(entries, layout), "block": with_levels})
