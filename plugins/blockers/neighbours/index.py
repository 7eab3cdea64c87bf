"""The inverted index from blocking keys to records, stored as integers since those sort fastest.

An entry packs, from the high bits down, a key's hash, a record and a level. The level is the key's
weight in that record: a higher level weighs less. Sorting the entries therefore groups each key's
records into a block. Record numbers are scrambled, so that a record's id does not decide which
records are next to it in a block.

A reference to a block packs the block's size, its start in the index, and a level.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from pipeline.api import Array, Ragged, Table, inlined, precompiled, runs, spans, stable_order

LEVEL_BITS, LEVELS_TO_HALVE = 6, 4
LEVELS = 2**LEVEL_BITS
BUCKET_SHIFT, BUCKETS = 49, 2**14  # the index is divided by the first bits of the hash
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


@inlined
def record_of(entry: int, layout: IndexLayout) -> int:
    return (entry >> LEVEL_BITS & layout.record_mask) * layout.unscramble & layout.record_mask


def distinct_entries(entries: Array) -> Array:
    """Sort entries, and keep only the heaviest level at which a record has a key."""
    entries = np.sort(entries)
    distinct: Array = entries[runs(entries >> LEVEL_BITS)[:-1]]
    return distinct


def buckets(part: Table) -> tuple[Array, list[Ragged]]:
    """Return the buckets of a part of the index, and the entries of each."""
    entries = part["entry"].to_numpy()
    first, last = entries[[0, -1]] >> BUCKET_SHIFT if len(entries) else (0, -1)
    bucket = np.arange(first, last + 1)
    starts = np.append(np.searchsorted(entries, bucket << BUCKET_SHIFT), len(entries))
    return bucket, [Ragged(starts, entries)]


def blocks_of(entries: Array, layout: IndexLayout) -> tuple[Array, Array]:
    """Return the least and the greatest possible entry of each of these entries' keys, in order."""
    keys = np.sort(entries >> layout.key_shift)
    least = keys[runs(keys)[:-1]] << layout.key_shift
    return least, least | 2**layout.key_shift - 1


def references(entries: Array, offset: int, layout: IndexLayout) -> Table:
    """Return each entry's `record` with a reference to its `block`, if that has others too.

    The search follows these, and so never looks a key up. `offset` is the position of these entries
    in the whole index.
    """
    records, blocks = np.empty(len(entries), np.uint32), np.empty(len(entries), np.int64)
    count = fill_references(entries, offset, layout, records, blocks)
    return Table({"record": records[:count], "block": blocks[:count]})


@precompiled
def fill_references(
    entries: Array, offset: int, layout: IndexLayout, records: Array, blocks: Array
) -> int:
    count = start = 0
    for end in range(1, len(entries) + 1):
        if end < len(entries) and (entries[end] ^ entries[start]) >> layout.key_shift == 0:
            continue
        for at in range(start, end):
            records[count] = record_of(entries[at], layout)
            blocks[count] = _reference(start + offset, end - start) | entries[at] & LEVELS - 1
            count += end - start > 1
        start = end
    return count


def looked_up(entries: Array, records: Array, index: Array, layout: IndexLayout) -> Table:
    """Like `references`, for the entries of any `records`, whether they are in the index or not."""
    order = np.argsort(entries)
    entries, records = entries[order], records[order]
    least = entries >> layout.key_shift << layout.key_shift
    starts, ends = spans(index, least, least | 2**layout.key_shift - 1)
    blocks = _reference(starts, ends - starts) | entries & LEVELS - 1
    order = stable_order(records)
    heaviest = order[runs(records[order], least[order])[:-1]]
    shared = heaviest[(ends - starts > (records < layout.size))[heaviest]]
    return Table({"record": records[shared], "block": blocks[shared]})


@inlined
def _reference(start: Any, size: Any) -> Any:
    """Pack the place of a block, or of each of an array of blocks."""
    return np.minimum(size, MAX_BLOCK_SIZE) << SIZE_SHIFT | start << LEVEL_BITS
