"""Compiled loops that assign the comparison level of two codes, or of two dates.

`left` and `right` are the indices of each record's first token in the comparison. `spans` has, for
each record, that index and the one after its last such token.
"""

import numpy as np

from pipeline.api import Array, inlined

from ...distances import ONE, WORD_BITS, short_distance
from ..alignment import token_layout
from ..alignment.aligner import AlignmentBuffer, token_length
from ..alignment.parsing import ZERO
from ..indexing import indexes, unsigned
from .comparisons import BLANK, DIFFERENT, EQUAL, NEAR, SLIP


@inlined
def compare_codes(
    comparison: int,
    spans: Array,
    letters: Array,
    pair: AlignmentBuffer,
    texts: Array,
) -> int:
    """Return the level of two codes.

    It is `EQUAL` if they are the same as wholes, `NEAR` if one has all the tokens of the other, and
    `SLIP` for close numbers or a few edits.
    """
    tokens = pair.tokens
    lacking = 0
    for side in range(2):
        is_lacking = False
        for at in indexes(spans[side, 0], spans[side, 1]):
            if tokens[at]["comparison"] == comparison:
                is_found = False
                for there in indexes(spans[1 - side, 0], spans[1 - side, 1]):
                    is_equal = pair.hashes[there] == pair.hashes[at]
                    is_found |= is_equal & (tokens[there]["comparison"] == comparison)
                is_lacking |= not is_found
        lacking += is_lacking
    if lacking < 2:
        return NEAR if lacking else EQUAL
    left, right = spans[0, 0], spans[1, 0]
    if tokens[left]["shape"] == tokens[right]["shape"] == token_layout.SHORT_NUMBER:
        one = _number(letters, pair.starts[left], token_length(left, pair))
        other = _number(letters, pair.starts[right], token_length(right, pair))
        if 20 * abs(one - other) < one + other:  # A large building has several numbers.
            return SLIP
    edits, length = edit_distance(comparison, spans, letters, pair, texts)
    return EQUAL if edits == 0 else SLIP if edits <= min(2, (length + 6) // 8) else DIFFERENT


@inlined
def is_dated(at: int, pair: AlignmentBuffer) -> bool:
    """Return whether a token is a date or a year."""
    shape = pair.tokens[at]["shape"]
    return bool(
        shape == token_layout.DATE
        or (shape == token_layout.SHORT_NUMBER and token_length(at, pair) == 4)
    )


@inlined
def compare_dates(left: int, right: int, letters: Array, pair: AlignmentBuffer) -> int:
    """Return the level of two dates, either of which may be only a year."""
    one, other = pair.starts[left], pair.starts[right]
    length = min(token_length(left, pair), token_length(right, pair))
    if not (is_dated(left, pair) and is_dated(right, pair)):
        return SLIP if pair.credit[left] > 0 else BLANK  # One of them is not a valid date.
    years = abs(_number(letters, one, 4) - _number(letters, other, 4))
    if length == 4:
        return NEAR if years == 0 else SLIP if years in (1, 10) else DIFFERENT
    month, day = _number(letters, one + 4, 2), _number(letters, one + 6, 2)
    other_month, other_day = _number(letters, other + 4, 2), _number(letters, other + 6, 2)
    parts = (years > 0) + (month != other_month) + (day != other_day)
    if parts == 0:
        return EQUAL
    is_typo = pair.credit[left] > 0 and pair.partner[left] == right
    is_swapped = month == other_day and day == other_month
    is_guessed = month == day == 1 or other_month == other_day == 1
    is_close = abs(month - other_month) <= 1 or day == other_day or is_swapped or is_guessed
    return SLIP if parts == 1 or is_typo or (years <= 1 and is_close) else DIFFERENT


@inlined
def _number(letters: Array, start: int, length: int) -> int:
    value = 0
    for at in indexes(start, start + length):
        value = 10 * value + letters[at] - ZERO
    return value


@inlined
def edit_distance(
    comparison: int, spans: Array, letters: Array, pair: AlignmentBuffer, texts: Array
) -> tuple[int, int]:
    """Return the edit distance between the records' joined tokens, and the longer one's length.

    If the lengths differ by more than 2, that difference stands in for the distance.
    """
    left = _join(comparison, spans[0], letters, pair, texts, 0)
    right = _join(comparison, spans[1], letters, pair, texts, WORD_BITS)
    if abs(left - right) > 2:
        return abs(left - right), max(left, right)
    for at in indexes(0, left):
        pair.masks[texts[at]] |= ONE << np.uint64(at)
    edits = short_distance(pair.masks, left, texts, WORD_BITS, WORD_BITS + right)
    for at in indexes(0, left):
        pair.masks[texts[at]] = 0
    return edits, max(left, right)


@inlined
def _join(
    comparison: int, span: Array, letters: Array, pair: AlignmentBuffer, texts: Array, to: int
) -> int:
    """Write one record's letters in a comparison to `texts`, and return their number."""
    count = 0
    for at in indexes(span[0], span[1]):
        if pair.tokens[at]["comparison"] == comparison:
            length = min(token_length(at, pair), WORD_BITS - count)
            for letter in range(length):
                texts[unsigned(to + count + letter)] = letters[unsigned(pair.starts[at] + letter)]
            count += length
    return count
