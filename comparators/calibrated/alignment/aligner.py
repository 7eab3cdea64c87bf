"""Compiled loops that match each token of one record with its most similar token in the other.

Both records are loaded into one `AlignmentBuffer`: the left one's tokens are at `0:middle` and the
right one's at `middle:end`. Each token gets a credit from 0 (no match) to 1 (an equal token).
"""

from typing import NamedTuple, Self

import numpy as np

from pipeline.api import Array, Ragged, inlined, prefetch

from ...distances import ONE, WORD_BITS, short_distance
from ..indexing import indexes, unsigned
from .parsing import MINUS, POINT, ZERO
from .token_layout import AMOUNT, BASE, COORDINATE, DATE, FULL, HASHES, MEASURE, TOKEN, WORD

PREFETCHED_LINES, TOKENS_IN_A_CACHE_LINE = 4, 4
FUZZY_POSITIONS = 20  # tokens later in a cell than this match only if they are equal
MARKS, UNMARKED = 2**11, -1
POWERS = np.array([pow(BASE, length, HASHES) for length in range(FULL + 1)])


class AlignmentBuffer(NamedTuple):
    """A scratch buffer with one entry for each token of a pair, reused for each pair."""

    tokens: Array
    masks: Array  # for each letter, the bit mask that `short_distance` needs
    credit: Array  # from 0 to 1
    weight: Array  # the token's rarity, from 0 to 1
    hashes: Array
    marks: Array  # for each side: a hash of its tokens, at the place given by the lowest bits
    starts: Array  # where the token starts in the array of all records' letters
    partner: Array  # for a token with partial credit, the index of the token that it matched
    # The rest are working lists of `_match_loosely`, about the tokens with no equal.
    unmatched: Array
    letter_sets: Array
    lengths: Array
    initials: Array
    tried: Array

    @classmethod
    def allocate(cls, size: int) -> Self:
        return cls(
            tokens=np.zeros(size, TOKEN),
            masks=np.zeros(256, np.uint64),
            credit=np.zeros(size, np.float32),
            weight=np.zeros(size, np.float32),
            hashes=np.zeros(size, np.int64),
            marks=np.full((2, MARKS), UNMARKED, np.int32),
            starts=np.zeros(size, np.int64),
            partner=np.zeros(size, np.int64),
            unmatched=np.zeros(size, np.int64),
            letter_sets=np.zeros(size, np.int64),
            lengths=np.zeros(size, np.int64),
            initials=np.zeros(size, np.int64),
            tried=np.zeros(size, np.int64),
        )


@inlined
def prefetch_starts(record: int, tokens: Ragged, letters: Ragged) -> None:
    prefetch(tokens.starts, record)
    prefetch(letters.starts, record)


@inlined
def prefetch_record(record: int, tokens: Ragged, letters: Ragged) -> None:
    """Ask for a record's tokens and letters, some time after `prefetch_starts`."""
    for line in range(PREFETCHED_LINES):
        prefetch(tokens.values, tokens.starts[record] + line * TOKENS_IN_A_CACHE_LINE)
    prefetch(letters.values, letters.starts[record])
    prefetch(letters.values, letters.starts[record + 1] - 1)


@inlined
def load_record(
    record: int, at: int, tokens: Ragged, letters: Ragged, pair: AlignmentBuffer
) -> int:
    """Copy a record's tokens into `pair` from index `at`, and return the index after the last."""
    start, place = letters.starts[record], unsigned(at)
    for index in range(unsigned(tokens.starts[record]), unsigned(tokens.starts[record + 1])):
        pair.tokens[place] = token = tokens.values[index]
        pair.hashes[place] = token["hash"]
        pair.starts[place] = start
        start += token["length"]
        place += unsigned(1)
    return np.int64(place)  # type: ignore[return-value]


@inlined
def align(middle: int, end: int, letters: Array, pair: AlignmentBuffer) -> None:
    """Give each token of both records the credit of its best match in the other, in any column."""
    tokens, hashes, credit = pair.tokens, pair.hashes, pair.credit
    for at in indexes(0, end):
        pair.marks[side_of(at, middle), unsigned(hashes[at] & MARKS - 1)] = hashes[at]
    for at in indexes(0, end):
        credit[at] = _is_across(hashes[at], at, middle, end, pair)

    # Two adjacent tokens may be one in the other record, as in "mary ann" and "maryann".
    for second in indexes(1, end):
        at = second - unsigned(1)
        joined = (hashes[at] * POWERS[tokens[second]["length"]] + hashes[second]) & (HASHES - 1)
        is_joined = _is_across(joined, at, middle, end, pair) & (tokens[second]["position"] > 0)
        if is_joined and credit[at] + credit[second] < 2:
            credit[at] = credit[second] = 1
            for there in indexes(0, middle) if side_of(at, middle) else indexes(middle, end):
                credit[there] = max(credit[there], np.float32(hashes[there] == joined))
    for at in indexes(0, end):
        pair.marks[side_of(at, middle), unsigned(hashes[at] & MARKS - 1)] = UNMARKED

    _match_loosely(middle, end, letters, pair)

    # An inexact match weighs as its commoner spelling, since the rarer may be a typo.
    for at in indexes(0, end):
        is_inexact = (credit[at] > 0) & (credit[at] < 1)
        spelling = unsigned(pair.partner[at]) if is_inexact else at
        rarity = min(tokens[at]["rarity"], tokens[spelling]["rarity"])
        pair.weight[at] = np.float32(rarity) / np.float32(FULL * tokens[at]["copies"])


@inlined
def side_of(at: int, middle: int) -> int:
    """Return 0 for a token of the left record, and 1 for one of the right.

    Numba would compare a signed number with an unsigned one as floats.
    """
    return unsigned(unsigned(at) >= unsigned(middle))


@inlined
def _is_across(wanted: int, at: int, middle: int, end: int, pair: AlignmentBuffer) -> bool:
    """Return whether the record that does not have token `at` has a token with this hash."""
    is_left = side_of(at, middle) == 0
    marked = pair.marks[unsigned(is_left), unsigned(wanted & MARKS - 1)]
    is_found = marked == wanted
    if (marked != UNMARKED) & (marked != wanted):  # Another hash has taken the place.
        for there in indexes(middle, end) if is_left else indexes(0, middle):
            is_found |= pair.hashes[there] == wanted
    return bool(is_found)


@inlined
def _match_loosely(middle: int, end: int, letters: Array, pair: AlignmentBuffer) -> None:
    """Give partial credit to the tokens that have a similar token but no equal one.

    The lists are built by always writing and conditionally advancing, because the CPU would often
    mispredict a branch.
    """
    tokens, credit, unmatched, worth_trying = pair.tokens, pair.credit, pair.unmatched, pair.tried
    split = count = 0
    for at in indexes(0, end):
        unmatched[unsigned(count)] = at
        count += (credit[at] < 1) & (tokens[at]["position"] < FUZZY_POSITIONS)
        split = split if side_of(at, middle) else count
    if split in (0, count):
        return
    for one in indexes(0, count):
        at = unsigned(unmatched[one])
        pair.letter_sets[one] = letter_set(at, letters, pair)
        pair.lengths[one] = tokens[at]["length"]
        pair.initials[one] = letters[unsigned(pair.starts[at])]
    for one in indexes(0, split):
        tries = 0
        for other in indexes(split, count):
            worth_trying[unsigned(tries)] = other
            tries += _may_be_alike(one, other, pair)
        for tried in range(tries):
            at, there = unmatched[one], unmatched[worth_trying[tried]]
            earned = np.float32(_credit(at, there, letters, pair))
            if earned > credit[at]:
                credit[at], pair.partner[at] = earned, there
            if earned > credit[there]:
                credit[there], pair.partner[there] = earned, at


@inlined
def letter_set(at: int, letters: Array, pair: AlignmentBuffer) -> int:
    """Return a bit for each letter that a token has.

    An amount has none, since close ones may share no digit. An empty set passes every filter.
    """
    found = 0
    for letter in indexes(pair.starts[at], pair.starts[at] + token_length(at, pair)):
        found |= 1 << int(np.int64(letters[letter] & 31))
    return found if pair.tokens[at]["shape"] < AMOUNT else 0


@inlined
def _may_be_alike(one: int, other: int, pair: AlignmentBuffer) -> bool:
    """Test cheaply whether two unmatched tokens are worth comparing letter by letter.

    They are if one's set of letters contains the other's, or if the sets differ by as little as one
    or two edits could cause. `x & (x - 1)` removes one letter from a set.
    """
    own, others = pair.letter_sets[one], pair.letter_sets[other]
    min_length = min(pair.lengths[one], pair.lengths[other])
    max_length = max(pair.lengths[one], pair.lengths[other])
    mine, theirs = own & ~others, others & ~own
    is_within = (min(mine, theirs) == 0) & (
        (min_length >= 4) | (pair.initials[one] == pair.initials[other])
    )
    mine, theirs = mine & (mine - 1), theirs & (theirs - 1)
    one_edit = ((mine | theirs) == 0) & (max_length - min_length <= 1) & (max_length >= 3)
    two_edits = (
        ((mine & (mine - 1) | theirs & (theirs - 1)) == 0)
        & (max_length - min_length <= 2)
        & (max_length >= 6)
    )
    return bool(is_within | one_edit | two_edits | (min(own, others) == 0))


@inlined
def _credit(at: int, there: int, letters: Array, pair: AlignmentBuffer) -> float:
    """Return the credit for two unequal tokens, compared as numbers or as spellings."""
    one, other = pair.tokens[at], pair.tokens[there]
    same_column = one["column"] == other["column"]
    shape = max(one["shape"], other["shape"])
    if shape >= AMOUNT and same_column and one["cell_length"] == 1:
        mine = _value(letters, pair.starts[at], one["length"])
        return _closeness(mine, _value(letters, pair.starts[there], other["length"]), shape)
    if one["shape"] == other["shape"] == MEASURE:
        return 0.0
    nearby = same_column & (abs(np.int64(one["position"]) - np.int64(other["position"])) <= 2)
    short, long = (there, at) if one["length"] > other["length"] else (at, there)
    return spelling_credit(short, long, nearby, letters, pair)


@inlined
def token_length(at: int, pair: AlignmentBuffer) -> int:
    """Return a token's length as a signed integer, so that lengths can be subtracted."""
    return np.int64(pair.tokens[at]["length"])  # type: ignore[return-value]


@inlined
def _value(letters: Array, start: int, length: int) -> float:
    """Parse a token as a decimal number, or return NaN if it is not one."""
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
    """Return the credit for two coordinates by their distance, or two amounts by their ratio."""
    gap = abs(one - other)
    if shape == COORDINATE:
        return 0.9 if gap < 0.025 else 0.5 if gap < 0.15 else 0.0
    return 0.7 if gap < 0.02 * abs(one + other) else 0.35 if gap < 0.12 * abs(one + other) else 0.0


@inlined
def spelling_credit(
    short: int, long: int, nearby: bool, letters: Array, pair: AlignmentBuffer
) -> float:
    """Return the credit for a typo, a swapped day and month, a substring or an abbreviation.

    `short` and `long` are token indices, the shorter token first. `nearby` says that they are in
    about the same position of the same column, which lets an initial match a word.
    """
    start = pair.starts[short]
    first = pair.starts[long]
    masks = pair.masks
    min_length, max_length = token_length(short, pair), token_length(long, pair)
    shape, other_shape = pair.tokens[short]["shape"], pair.tokens[long]["shape"]
    has_word = shape == WORD or other_shape == WORD
    same_start = letters[start] == letters[first]
    if min_length == 1:
        return 0.5 if nearby and same_start and has_word else 0.0

    allowed = (1 if max_length < 6 else 2) if has_word else (1 if max_length < 10 else 2)
    if (
        max_length >= (3 if has_word else 4)
        and max_length - min_length <= allowed
        and min_length <= WORD_BITS
    ):
        for at in range(min_length):
            masks[letters[start + at]] |= ONE << np.uint64(at)
        edits = max(1, short_distance(masks, min_length, letters, first, first + max_length))
        for at in range(min_length):
            masks[letters[start + at]] = 0
        if edits <= allowed:
            return (0.85 if has_word and max_length > 3 else 0.6) - 0.2 * (edits - 1)

    if shape == other_shape == DATE:
        swapped = True
        for at in range(8):
            swapped &= letters[start + at] == letters[first + (at if at < 4 else at ^ 2)]
        return 0.9 if swapped else 0.0
    if min_length >= 4 and max_length > min_length:
        for shift in range(
            0, max_length - min_length + 1, max_length - min_length if has_word else 1
        ):
            at = 0
            while at < min_length and letters[start + at] == letters[first + shift + at]:
                at += 1
            if at == min_length:
                return 0.65
    if has_word and same_start and max_length > min_length and (nearby or min_length > 2):
        at = 0
        for there in range(first, first + max_length):
            at += at < min_length and letters[start + at] == letters[there]
        return 0.55 if at == min_length else 0.0
    return 0.0
