"""The keys of the join.

A sequence is cut into more pieces than it may have edits, and is indexed by each. One that is no
longer looks up those of its stretches that could be such a piece, left whole by the edits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, Ragged, indices, runs

from .measures import Measure

# A key is a hash of a piece and its number, and below that the length of the sequence. So one
# look-up, of a range, serves all the lengths that would ask for the same stretch.
LENGTH_BITS = 25
BASE = np.uint64(0x9E3779B97F4A7C15)
ITEMS_AT_ONCE = 500_000


class Stretches(NamedTuple):
    piece: Array
    start: Array
    size: Array
    shortest: Array  # of the sequences that it could be a piece of
    longest: Array


@dataclass(frozen=True)
class Batch:
    """Sequences of one length."""

    rows: Array
    items: Array

    @property
    def length(self) -> int:
        return int(self.items.shape[1])

    def units(self) -> Array:
        """The filter unit: a bit for each item and each repeat of it. Few edits change few bits."""
        items, places = np.sort(self.items, axis=1), np.arange(self.length)
        is_new = np.diff(items, axis=1, prepend=items[:, :1]) != 0
        repeats = (places - np.maximum.accumulate(places * is_new, axis=1)).astype(np.uint64)
        bits = np.uint64(1) << ((items + np.uint64(27) * repeats) & np.uint64(63))
        units: Array = np.bitwise_or.reduce(bits, axis=1)
        return units

    def keys(self, stretches: Stretches) -> Array:
        """For each sequence and stretch, with the bits of the length clear."""
        powers = np.append(np.uint64(1), np.full(self.length, BASE)).cumprod()
        sums = np.pad((self.items * powers[:-1]).cumsum(axis=1), [(0, 0), (1, 0)])
        inverses = np.append(
            np.uint64(1), np.full(self.length, np.uint64(pow(int(BASE), -1, 2**64)))
        ).cumprod()
        start, end = stretches.start, stretches.start + stretches.size
        hashes = (sums[:, end] - sums[:, start]) * inverses[start]
        hashes = (hashes * BASE + (stretches.piece << 32 | stretches.size).astype(np.uint64)) * BASE
        keys: Array = (hashes >> np.uint64(LENGTH_BITS + 1)).astype(np.int64) << LENGTH_BITS
        return keys


def batches(sequences: Ragged) -> Iterator[Batch]:
    lengths = np.diff(sequences.starts)
    order = np.argsort(lengths, kind="stable")
    for rows in np.split(order, runs(lengths[order])[1:-1]) if len(order) else []:
        length = int(lengths[rows[0]])
        for some in np.array_split(rows, min(len(rows), len(rows) * length // ITEMS_AT_ONCE + 1)):
            yield Batch(some, sequences.values[sequences.starts[some, None] + np.arange(length)])


def pieces(measure: Measure, length: int) -> Stretches:
    number = np.arange(count := measure.pieces(length))
    borders = np.arange(count + 1) * length // count
    own = np.full(count, length)
    return Stretches(number, borders[:-1], np.diff(borders), own, own)


def probes(measure: Measure, length: int, lengths: Array, merged: bool) -> Stretches:
    """What a sequence looks up to find those of any of these lengths that are no shorter."""
    found = []
    for long in map(int, lengths[lengths >= length]):
        if (edits := int(measure.most_edits(long, np.array(length)))) < 0:
            continue
        piece, start, size, *_ = pieces(measure, long)
        gap, later = length - long, len(piece) - 1 - piece
        # Position-aware: the edits before and after the piece have to make up for its shift.
        first, last = start - (edits - gap) // 2, start + (edits + gap) // 2
        if len(piece) > edits:  # multi-match-aware: one whole piece has few edits on each side
            first = np.maximum(first, np.maximum(start - piece, start + gap - later))
            last = np.minimum(last, np.minimum(start + piece, start + gap + later))
        first, last = np.maximum(first, 0), np.minimum(last, length - size)
        counts = np.maximum(last + 1 - first, 0)
        places, each = indices(first, first + counts), piece.repeat(counts)
        places *= size[each] > 0  # an empty piece is the same anywhere
        found.append(np.column_stack([each, places, size[each], np.full(len(each), long)]))
    rows = np.unique(np.concatenate([np.zeros((0, 4), int), *found]), axis=0)
    ends = runs(*rows.T[: 3 if merged else 4])
    piece, start, size, shortest = rows[ends[:-1]].T
    return Stretches(piece, start, size, shortest, rows[ends[1:] - 1, 3])
