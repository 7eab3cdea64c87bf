"""Blocking keys for any table, which need no knowledge of its columns.

They are a record's tokens, adjacent tokens joined, the two halves of each rare token (one of which
survives a typo), pairs of common tokens, and the whole record.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, Ragged, Table, cell_places, emphases, inlined, precompiled, runs

from .entries import entry, hashed, level_of, record_bits
from .index import RARITY_PRIOR, IndexLayout

# A more frequent token is a key only together with another, or if its record has no rarer one.
MAX_FREQUENCY = 400
MAX_FREQUENCY_TO_HALVE = 12
MIN_FREQUENCY_TO_PAIR = 13
PAIRED_TOKENS = 6  # at most, in a record
TOKENS_WITH_VARIANTS = 12  # only a cell's first tokens are joined and halved
HALF = 4  # the minimum length of a half, in bytes

# Each kind of derived key weighs this many levels less than a plain token.
JOINED, HALVED, PAIRED = 3, 7, 8


class TokenArrays(NamedTuple):
    """The tokens of some records, as arrays with one value for each token."""

    starts: Array  # the exception: the index of each record's first token
    record: Array
    frequency: Array
    position: Array
    emphasis: Array
    hash: Array


def keys(table: Table, layout: IndexLayout) -> Ragged:
    """Return the index entries of each record, for a table of tokens that is sorted by record."""
    record, frequency = (
        table[name].to_numpy().astype(np.int64) for name in ("record", "frequency")
    )
    position, length = cell_places(table)
    tokens = TokenArrays(
        runs(record), record, frequency, position, emphases(position, length), np.empty_like(record)
    )
    capacity = 4 * table.height + PAIRED_TOKENS**2 // 2 * len(tokens.starts)
    out = Ragged(np.zeros_like(tokens.starts), np.empty(capacity, np.int64))
    fill_word_entries(
        tokens, Ragged.of(table["text"]), layout, np.empty(PAIRED_TOKENS, np.int64), out
    )
    return out.first(len(out.starts) - 1)


@precompiled
def fill_word_entries(
    tokens: TokenArrays, texts: Ragged, layout: IndexLayout, paired: Array, entries: Ragged
) -> None:
    """Write each record's `entries`. `paired` is a scratch buffer."""
    count = 0
    out = entries.values
    letters = texts.values
    for number in range(len(tokens.starts) - 1):
        first, last = tokens.starts[number], tokens.starts[number + 1]
        record = record_bits(tokens.record[first], layout)
        total_weight = 0.0
        rarest = tokens.frequency[first]
        whole = 0x2545F4914F6CDD1D
        for at in range(first, last):
            rarity = math.log(1 + (layout.size + RARITY_PRIOR) / tokens.frequency[at])
            total_weight += tokens.emphasis[at] * rarity
            tokens.hash[at] = hashed(letters, texts.starts[at], texts.starts[at + 1], 0)
            rarest = min(rarest, tokens.frequency[at])
            whole ^= tokens.hash[at]

        for at in range(first, last):
            level = level_of(total_weight / tokens.emphasis[at])
            frequency = tokens.frequency[at]
            start, end = texts.starts[at], texts.starts[at + 1]
            if frequency <= max(MAX_FREQUENCY, rarest):
                out[count] = entry(tokens.hash[at], record, level, layout)
                count += 1
            if tokens.position[at] >= TOKENS_WITH_VARIANTS:
                continue
            in_one_cell = at + 1 < last and tokens.position[at + 1] > 0
            if in_one_cell and min(frequency, tokens.frequency[at + 1]) <= MAX_FREQUENCY:
                key = hashed(letters, start, texts.starts[at + 2], 0)
                out[count] = entry(key, record, level + JOINED, layout)
                count += 1
            if end - start > HALF and frequency <= MAX_FREQUENCY_TO_HALVE:
                half = max(HALF, (end - start) // 2)
                for key in (
                    hashed(letters, start, start + half, 1),
                    hashed(letters, end - half, end, 2),
                ):
                    out[count] = entry(key, record, level + HALVED, layout)
                    count += 1

        # Two common tokens may be rare together.
        level = level_of(total_weight)
        for one in range(_rarest_common(tokens, first, last, paired)):
            for other in range(one):
                key = paired[one] ^ paired[other]
                out[count] = entry(key, record, level + PAIRED, layout)
                count += 1
        # The whole record is a key too, so that exact copies always meet.
        out[count] = entry(whole, record, level, layout)
        count += 1
        entries.starts[number + 1] = count


@inlined
def _rarest_common(tokens: TokenArrays, first: int, last: int, hashes: Array) -> int:
    """Write the hashes of a record's rarest common tokens to `hashes`, and return how many."""
    previous = -1
    for count in range(len(hashes)):
        best = 1 << 62
        for at in range(first, last):
            order = tokens.frequency[at] << 28 | tokens.hash[at] & 0xFFFFFFF
            if tokens.frequency[at] >= MIN_FREQUENCY_TO_PAIR and previous < order < best:
                best = order
                hashes[count] = tokens.hash[at]
        if best == 1 << 62:
            return count
        previous = best
    return len(hashes)
