"""Makes the entries of the index, in the compiled loops of both kinds of key."""

import math

import numpy as np

from pipeline.api import Array, inlined

from .index import LEVEL_BITS, LEVELS, LEVELS_TO_HALVE, IndexLayout


@inlined
def entry(key: int, record: int, level: int, layout: IndexLayout) -> int:
    """Pack a key's hash, the `record_bits` and a level."""
    return key >> layout.key_shift << layout.key_shift | record | min(level, LEVELS - 1)


@inlined
def record_bits(record: int, layout: IndexLayout) -> int:
    return int((np.int64(record) * layout.scramble & layout.record_mask) << LEVEL_BITS)


@inlined
def level_of(weight_ratio: float) -> int:
    """Return the level of a key, given its record's total weight divided by its own."""
    return max(0, int(LEVELS_TO_HALVE * math.log2(weight_ratio) + 0.5))


@inlined
def hashed(letters: Array, start: int, end: int, kind: int) -> int:
    value = np.uint64(kind + 1)  # unsigned, since a signed overflow is undefined
    for at in range(np.uint64(start), np.uint64(end)):
        value = (value ^ value >> np.uint64(29) ^ letters[at]) * np.uint64(0x2545F4914F6CDD1D)
    return np.int64((value ^ value >> np.uint64(32)) >> np.uint64(1))  # type: ignore[return-value]
