"""Compiled loops that find each token of one record in the other."""

from typing import NamedTuple, Self

import numpy as np

from pipeline.api import Array, Ragged, inlined

from ..distances import ONE, WORD_BITS, short_distance
from .describing import MINUS, POINT, ZERO
from .token_layout import AMOUNT, BASE, COORDINATE, DATE, FULL, HASHES, MEASURE, TOKEN, WORD

FUZZY_PLACES = 20  # later in a cell, only equal tokens are found
POWERS = np.array([pow(BASE, length, HASHES) for length in range(FULL + 1)])


class Pair(NamedTuple):
    """Room for one pair: the left record's tokens, and then the right one's."""

    tokens: Array
    masks: Array
    credit: Array  # from 0 to 1
    weight: Array
    hashes: Array
    starts: Array  # among all the letters
    mate: Array  # for each token with some credit, the one that earned it
    unmatched: Array
    sets: Array  # of the unmatched
    lengths: Array
    initials: Array
    tried: Array

    @classmethod
    def room(cls, size: int) -> Self:
        fractions, numbers = np.zeros((2, size), np.float32), np.zeros((8, size), np.int64)
        return cls(np.zeros(size, TOKEN), np.zeros(256, np.uint64), *fractions, *numbers)


@inlined
def prefetch(records: Array, tokens: Ragged, letters: Ragged, pair: Pair) -> None:
    """Bring records into the processor's cache. In loops this short, the waits overlap."""
    touched = 0
    for at in range(len(records)):
        touched ^= tokens.starts[records[at]] ^ letters.starts[records[at]]
    for at in range(len(records)):
        first, last = tokens.starts[records[at]], tokens.starts[records[at] + 1] - 1
        if first <= last:
            for step in range(6):
                touched ^= tokens.values[min(first + 5 * step // 2, last)]["hash"]
            touched ^= letters.values[letters.starts[records[at]]]
            touched ^= letters.values[letters.starts[records[at] + 1] - 1]
    pair.tried[0] = touched  # so that the compiler keeps the reads


@inlined
def load_record(record: int, at: int, tokens: Ragged, letters: Ragged, pair: Pair) -> int:
    """Copy a record in, and return where it ends."""
    for index in range(tokens.starts[record], tokens.starts[record + 1]):
        pair.tokens[at] = token = tokens.values[index]
        pair.hashes[at], pair.starts[at] = token["hash"], letters.starts[record] + token["start"]
        pair.credit[at] = 0
        at += 1
    return at


@inlined
def align(middle: int, end: int, letters: Array, pair: Pair) -> None:
    """Give each token of both records the credit of its best match in the other, in any column."""
    tokens, hashes, credit = pair.tokens, pair.hashes, pair.credit
    seen = 0  # a bit for each hash, so that most searches need not start
    for there in range(middle, end):
        seen |= 1 << (hashes[there] & 63)
    for at in range(middle):
        if seen >> (hashes[at] & 63) & 1:
            _credit_equals(hashes[at], at, at, middle, end, pair)

    for at in range(end - 1):
        if (tokens[at + 1]["place"] > 0) & (credit[at] + credit[at + 1] < 2):
            joined = (hashes[at] * POWERS[tokens[at + 1]["length"]] + hashes[at + 1]) & (HASHES - 1)
            first, last = (middle, end) if at < middle else (0, middle)
            _credit_equals(joined, at, at + 1, first, last, pair)

    _match_loosely(middle, end, letters, pair)

    # A near miss is worth the commoner of its two spellings, since the rarer may be a slip.
    for at in range(end):
        spelling = pair.mate[at] if 0 < credit[at] < 1 else at
        rarity = min(tokens[at]["rarity"], tokens[spelling]["rarity"])
        pair.weight[at] = np.float32(rarity) / np.float32(FULL * tokens[at]["copies"])


@inlined
def _credit_equals(wanted: int, one: int, other: int, first: int, last: int, pair: Pair) -> None:
    """Give full credit to those with this hash and, if there are any, to `one` and `other`."""
    found = np.float32(0)
    for there in range(np.uint64(first), np.uint64(last)):
        equal = np.float32(pair.hashes[there] == wanted)
        pair.credit[there], found = max(pair.credit[there], equal), max(found, equal)
    pair.credit[one], pair.credit[other] = (
        max(pair.credit[one], found),
        max(pair.credit[other], found),
    )


@inlined
def _match_loosely(middle: int, end: int, letters: Array, pair: Pair) -> None:
    """The lists are made without branches, since the processor cannot foresee them."""
    tokens, credit, unmatched, worth_trying = pair.tokens, pair.credit, pair.unmatched, pair.tried
    split = count = 0
    for at in range(end):
        unmatched[count], pair.sets[count] = at, tokens[at]["letter_set"]
        pair.lengths[count], pair.initials[count] = tokens[at]["length"], letters[pair.starts[at]]
        count += (credit[at] < 1) & (tokens[at]["place"] < FUZZY_PLACES)
        split = count if at < middle else split
    for one in range(split):
        tries = 0
        for other in range(np.uint64(split), np.uint64(count)):
            worth_trying[np.uint64(tries)] = other
            tries += _may_be_alike(one, other, pair)
        for tried in range(tries):
            at, there = unmatched[one], unmatched[worth_trying[tried]]
            earned = np.float32(_credit(at, there, letters, pair))
            if earned > credit[at]:
                credit[at], pair.mate[at] = earned, there
            if earned > credit[there]:
                credit[there], pair.mate[there] = earned, at


@inlined
def _may_be_alike(one: int, other: int, pair: Pair) -> bool:
    """From their sets of letters: one is within the other, or they differ by an edit or two."""
    own, others = pair.sets[one], pair.sets[other]
    least, most = (
        min(pair.lengths[one], pair.lengths[other]),
        max(pair.lengths[one], pair.lengths[other]),
    )
    mine, theirs = own & ~others, others & ~own
    is_within = (min(mine, theirs) == 0) & (
        (least >= 4) | (pair.initials[one] == pair.initials[other])
    )
    mine, theirs = mine & (mine - 1), theirs & (theirs - 1)
    one_edit = ((mine | theirs) == 0) & (most - least <= 1) & (most >= 3)
    two_edits = (
        ((mine & (mine - 1) | theirs & (theirs - 1)) == 0) & (most - least <= 2) & (most >= 6)
    )
    return bool(is_within | one_edit | two_edits | (min(own, others) == 0))


@inlined
def _credit(at: int, there: int, letters: Array, pair: Pair) -> float:
    """For two different tokens."""
    one, other = pair.tokens[at], pair.tokens[there]
    facing, shape = one["column"] == other["column"], max(one["shape"], other["shape"])
    if shape >= AMOUNT and facing and one["cell_length"] == 1:
        mine = _value(letters, pair.starts[at], one["length"])
        return _closeness(mine, _value(letters, pair.starts[there], other["length"]), shape)
    if one["shape"] == other["shape"] == MEASURE:
        return 0.0
    beside = facing & (abs(np.int64(one["place"]) - np.int64(other["place"])) <= 2)
    short, long = (there, at) if one["length"] > other["length"] else (at, there)
    return spelling_credit(short, long, beside, letters, pair)


@inlined
def token_length(at: int, pair: Pair) -> int:
    """Signed, so that lengths can be subtracted."""
    return np.int64(pair.tokens[at]["length"])  # type: ignore[return-value]


@inlined
def _value(letters: Array, start: int, length: int) -> float:
    value, scale, sign = 0.0, 0.0, 1
    for at in range(start, start + length):
        if ZERO <= letters[at] < ZERO + 10:
            value, scale = 10 * value + (letters[at] - ZERO), 10 * scale
        elif letters[at] == POINT:
            scale = 1.0
        elif letters[at] == MINUS:
            sign = -1
        elif letters[at] < 128 or at == start:
            return np.nan
    return sign * value / max(scale, 1.0)


@inlined
def _closeness(one: float, other: float, shape: int) -> float:
    gap = abs(one - other)
    if shape == COORDINATE:
        return 0.9 if gap < 0.025 else 0.5 if gap < 0.15 else 0.0
    return 0.7 if gap < 0.02 * abs(one + other) else 0.35 if gap < 0.12 * abs(one + other) else 0.0


@inlined
def spelling_credit(short: int, long: int, beside: bool, letters: Array, pair: Pair) -> float:
    """The credit for two spellings, of which `short` is not the longer."""
    start, first, masks = pair.starts[short], pair.starts[long], pair.masks
    least, most = token_length(short, pair), token_length(long, pair)
    shape, other_shape = pair.tokens[short]["shape"], pair.tokens[long]["shape"]
    lettered = shape == WORD or other_shape == WORD
    same_start = letters[start] == letters[first]
    if least == 1:
        return 0.5 if beside and same_start and lettered else 0.0

    allowed = (1 if most < 6 else 2) if lettered else (1 if most < 10 else 2)
    if most >= (3 if lettered else 4) and most - least <= allowed and least <= WORD_BITS:
        for at in range(least):
            masks[letters[start + at]] |= ONE << np.uint64(at)
        edits = max(1, short_distance(masks, least, letters, first, first + most))
        for at in range(least):
            masks[letters[start + at]] = 0
        if edits <= allowed:
            return (0.85 if lettered and most > 3 else 0.6) - 0.2 * (edits - 1)

    if shape == other_shape == DATE:
        swapped = True
        for at in range(8):
            swapped &= letters[start + at] == letters[first + (at if at < 4 else at ^ 2)]
        return 0.9 if swapped else 0.0
    if least >= 4 and most > least:
        for shift in range(0, most - least + 1, most - least if lettered else 1):
            at = 0
            while at < least and letters[start + at] == letters[first + shift + at]:
                at += 1
            if at == least:
                return 0.65
    if lettered and same_start and most > least and (beside or least > 2):
        at = 0
        for there in range(first, first + most):
            at += at < least and letters[start + at] == letters[there]
        return 0.55 if at == least else 0.0
    return 0.0
