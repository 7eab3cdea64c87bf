"""The blocking keys of the join.

A sequence is cut into more pieces than it may have edits, so one piece survives any allowed edits.
It is indexed under every piece. A sequence of the same length or shorter looks up those of its
segments that could be such a surviving piece.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, Ragged, indices, runs

from .measures import Measure

# A key's high bits hash a piece and its number, and its low bits hold the sequence's length. One
# range look-up therefore serves all the lengths that need the same segment.
LENGTH_BITS = 25
BASE = np.uint64(0x9E3779B97F4A7C15)
ITEMS_AT_ONCE = 500_000


class Segments(NamedTuple):
    """Segments of a sequence, each standing for one numbered piece."""

    piece: Array
    start: Array
    size: Array
    shortest: Array  # the range of lengths of the sequences that it could be a piece of
    longest: Array


@dataclass(frozen=True)
class Batch:
    """Sequences of one length."""

    rows: Array
    items: Array

    @property
    def length(self) -> int:
        return int(self.items.shape[1])

    def bitmaps(self) -> Array:
        """Return each sequence's bitmap (MassJoin's filter unit).

        It has a bit for each item and for each repeat of one, so few edits change few bits.
        """
        items = np.sort(self.items, axis=1)
        positions = np.arange(self.length)
        is_new = np.diff(items, axis=1, prepend=items[:, :1]) != 0
        repeats = (positions - np.maximum.accumulate(positions * is_new, axis=1)).astype(np.uint64)
        bits = np.uint64(1) << ((items + np.uint64(27) * repeats) & np.uint64(63))
        bitmaps: Array = np.bitwise_or.reduce(bits, axis=1)
        return bitmaps

    def keys(self, segments: Segments) -> Array:
        """Return the key of each sequence and segment, with the length bits left at zero."""
        powers = np.append(np.uint64(1), np.full(self.length, BASE)).cumprod()
        sums = np.pad((self.items * powers[:-1]).cumsum(axis=1), [(0, 0), (1, 0)])
        inverses = np.append(
            np.uint64(1), np.full(self.length, np.uint64(pow(int(BASE), -1, 2**64)))
        ).cumprod()
        start = segments.start
        end = segments.start + segments.size
        hashes = (sums[:, end] - sums[:, start]) * inverses[start]
        hashes = (hashes * BASE + (segments.piece << 32 | segments.size).astype(np.uint64)) * BASE
        keys: Array = (hashes >> np.uint64(LENGTH_BITS + 1)).astype(np.int64) << LENGTH_BITS
        return keys


def batches(sequences: Ragged) -> Iterator[Batch]:
    """Group the sequences by length, in batches of bounded size."""
    lengths = np.diff(sequences.starts)
    order = np.argsort(lengths, kind="stable")
    for rows in np.split(order, runs(lengths[order])[1:-1]) if len(order) else []:
        length = int(lengths[rows[0]])
        for some in np.array_split(rows, min(len(rows), len(rows) * length // ITEMS_AT_ONCE + 1)):
            yield Batch(some, sequences.values[sequences.starts[some, None] + np.arange(length)])


def pieces(measure: Measure, length: int) -> Segments:
    """Return the pieces under which a sequence of this length is indexed."""
    number = np.arange(count := measure.pieces(length))
    borders = np.arange(count + 1) * length // count
    own = np.full(count, length)
    return Segments(number, borders[:-1], np.diff(borders), own, own)


def probes(measure: Measure, length: int, lengths: Array, merged: bool) -> Segments:
    """Return the segments to look up to find similar sequences at least as long as `length`.

    `lengths` are those in the index. With `merged`, equal segments for several lengths become one.
    """
    parts = []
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
        first = np.maximum(first, 0)
        last = np.minimum(last, length - size)
        counts = np.maximum(last + 1 - first, 0)
        positions = indices(first, first + counts)
        each = piece.repeat(counts)
        positions *= size[each] > 0  # an empty piece is the same anywhere
        parts.append(np.column_stack([each, positions, size[each], np.full(len(each), long)]))
    rows = np.unique(np.concatenate([np.zeros((0, 4), int), *parts]), axis=0)
    ends = runs(*rows.T[: 3 if merged else 4])
    piece, start, size, shortest = rows[ends[:-1]].T
    return Segments(piece, start, size, shortest, rows[ends[1:] - 1, 3])
