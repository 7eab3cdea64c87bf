"""The keys of the `neighbours` blocker."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, Ragged, Table, cell_places, compiled_bare, emphases, inlined, runs

from .index import LEVEL_BITS, LEVELS, LEVELS_TO_HALVE, Layout

COMMONEST = 400  # a more frequent token is a key only with another, or if its record has no rarer
COMMONEST_HALVED = 12
RAREST_PAIRED, PAIRED_TOKENS = 13, 6
TOKENS_WITH_VARIANTS = 12  # in a cell
HALF = 4

# How many levels less each kind of key weighs than its token.
JOINED, HALVED, PAIRED = 3, 7, 8


class Tokens(NamedTuple):
    starts: Array  # of each record
    record: Array
    frequency: Array
    place: Array
    emphasis: Array
    hash: Array


def keys(table: Table, layout: Layout) -> Array:
    """The entries for these tokens' records."""
    record, frequency = (
        table[name].to_numpy().astype(np.int64) for name in ("record", "frequency")
    )
    place, length = cell_places(table)
    tokens = Tokens(
        runs(record), record, frequency, place, emphases(place, length), np.empty_like(record)
    )
    room = 4 * table.height + PAIRED_TOKENS**2 // 2 * len(tokens.starts)
    out, paired = np.empty(room, np.int64), np.empty(PAIRED_TOKENS, np.int64)
    return out[: fill(tokens, Ragged.of(table["text"]), layout, paired, out)]


@compiled_bare
def fill(tokens: Tokens, texts: Ragged, layout: Layout, paired: Array, out: Array) -> int:
    count, letters = 0, texts.values
    for number in range(len(tokens.starts) - 1):
        first, last = tokens.starts[number], tokens.starts[number + 1]
        own = (tokens.record[first] * layout.scramble & layout.record_mask) << LEVEL_BITS
        mass, rarest, whole = 0.0, tokens.frequency[first], 0x2545F4914F6CDD1D
        for at in range(first, last):
            mass += tokens.emphasis[at] * math.log(1 + (layout.size + 300) / tokens.frequency[at])
            tokens.hash[at] = _hash(letters, texts.starts[at], texts.starts[at + 1], 0)
            rarest, whole = min(rarest, tokens.frequency[at]), whole ^ tokens.hash[at]

        for at in range(first, last):
            level, frequency = _level(mass / tokens.emphasis[at]), tokens.frequency[at]
            start, end = texts.starts[at], texts.starts[at + 1]
            if frequency <= max(COMMONEST, rarest):
                out[count], count = _entry(tokens.hash[at], own, level, layout), count + 1
            if tokens.place[at] >= TOKENS_WITH_VARIANTS:
                continue
            in_one_cell = at + 1 < last and tokens.place[at + 1] > 0
            if in_one_cell and min(frequency, tokens.frequency[at + 1]) <= COMMONEST:
                key = _hash(letters, start, texts.starts[at + 2], 0)
                out[count], count = _entry(key, own, level + JOINED, layout), count + 1
            if end - start > HALF and frequency <= COMMONEST_HALVED:
                half = max(HALF, (end - start) // 2)
                for key in (
                    _hash(letters, start, start + half, 1),
                    _hash(letters, end - half, end, 2),
                ):
                    out[count], count = _entry(key, own, level + HALVED, layout), count + 1

        # Two common tokens may be rare together. So may all, so that copies always meet.
        level = _level(mass)
        for one in range(_rarest_common(tokens, first, last, paired)):
            for other in range(one):
                key = paired[one] ^ paired[other]
                out[count], count = _entry(key, own, level + PAIRED, layout), count + 1
        out[count], count = _entry(whole, own, level, layout), count + 1
    return count


@inlined
def _hash(letters: Array, start: int, end: int, kind: int) -> int:
    value = np.uint64(kind + 1)  # unsigned, since a signed overflow is undefined
    for at in range(start, end):
        value = (value ^ value >> np.uint64(29) ^ letters[at]) * np.uint64(0x2545F4914F6CDD1D)
    return np.int64((value ^ value >> np.uint64(32)) >> np.uint64(1))  # type: ignore[return-value]


@inlined
def _level(mass_to_weight: float) -> int:
    return max(0, int(LEVELS_TO_HALVE * math.log2(mass_to_weight) + 0.5))


@inlined
def _entry(key: int, own: int, level: int, layout: Layout) -> int:
    return key >> layout.key_shift << layout.key_shift | own | min(level, LEVELS - 1)


@inlined
def _rarest_common(tokens: Tokens, first: int, last: int, hashes: Array) -> int:
    """Fill in the hashes of the rarest distinct tokens that are not rare. Returns how many."""
    previous = -1
    for count in range(len(hashes)):
        best = 1 << 62
        for at in range(first, last):
            order = tokens.frequency[at] << 28 | tokens.hash[at] & 0xFFFFFFF
            if tokens.frequency[at] >= RAREST_PAIRED and previous < order < best:
                best, hashes[count] = order, tokens.hash[at]
        if best == 1 << 62:
            return count
        previous = best
    return len(hashes)
