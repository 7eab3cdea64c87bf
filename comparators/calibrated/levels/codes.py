"""Compiled loops that assign the comparison level of two codes, or of two dates.

`left` and `right` are the indices of each record's first token in the comparison.
"""

import numpy as np

from pipeline.api import Array, inlined

from ...distances import ONE, WORD_BITS, short_distance
from ..alignment import token_layout
from ..alignment.aligner import AlignmentBuffer, token_length
from ..alignment.parsing import ZERO
from .comparisons import BLANK, DIFFERENT, EQUAL, NEAR, SLIP


@inlined
def compare_codes(
    comparison: int,
    left: int,
    right: int,
    middle: int,
    end: int,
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
        for at in range(right if side else left, end if side else middle):
            if tokens[at]["comparison"] == comparison:
                is_found = False
                for there in range(left if side else right, middle if side else end):
                    is_found |= (
                        pair.hashes[there] == pair.hashes[at]
                        and tokens[there]["comparison"] == comparison
                    )
                is_lacking |= not is_found
        lacking += is_lacking
    if lacking < 2:
        return NEAR if lacking else EQUAL
    if tokens[left]["shape"] == tokens[right]["shape"] == token_layout.SHORT_NUMBER:
        one = _number(letters, pair.starts[left], token_length(left, pair))
        other = _number(letters, pair.starts[right], token_length(right, pair))
        if 20 * abs(one - other) < one + other:  # A large building has several numbers.
            return SLIP
    edits, length = edit_distance(comparison, middle, end, letters, pair, texts)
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
    return SLIP if parts == 1 or years <= 1 or is_typo else DIFFERENT


@inlined
def _number(letters: Array, start: int, length: int) -> int:
    value = 0
    for at in range(start, start + length):
        value = 10 * value + letters[at] - ZERO
    return value


@inlined
def edit_distance(
    comparison: int, middle: int, end: int, letters: Array, pair: AlignmentBuffer, texts: Array
) -> tuple[int, int]:
    """Return the edit distance between the records' joined tokens, and the longer one's length.

    If the lengths differ by more than 2, that difference stands in for the distance.
    """
    left = right = 0
    for at in range(end):
        if pair.tokens[at]["comparison"] == comparison:
            for letter in range(pair.starts[at], pair.starts[at] + token_length(at, pair)):
                if at < middle and left < WORD_BITS:
                    texts[left] = letters[letter]
                    left += 1
                elif at >= middle and right < WORD_BITS:
                    texts[WORD_BITS + right] = letters[letter]
                    right += 1
    if abs(left - right) > 2:
        return abs(left - right), max(left, right)
    for at in range(left):
        pair.masks[texts[at]] |= ONE << np.uint64(at)
    edits = short_distance(pair.masks, left, texts, WORD_BITS, WORD_BITS + right)
    for at in range(left):
        pair.masks[texts[at]] = 0
    return edits, max(left, right)
