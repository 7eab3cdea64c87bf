"""Compiled loops that assign an aligned pair its level in each comparison."""

import math
from typing import NamedTuple, Self

import numpy as np

from pipeline.api import Array, inlined

from ...distances import WORD_BITS
from ..alignment.aligner import AlignmentBuffer, side_of
from ..indexing import indexes, unsigned
from .codes import compare_codes, compare_dates, is_dated
from .comparisons import (
    BLANK,
    CODE,
    DATE,
    DIFFERENT,
    EQUAL,
    NAME,
    NEAR,
    OMITTED,
    SLIP,
    WORDS,
    ComparisonSpec,
)
from .names import compare_names, compare_words

TOTAL, MATCHED = range(2)
# Extra information in a token of each term frequency, in nats. The pair's own two tokens account
# for most of a low frequency, so strangers share it less often than it suggests.
RARE_TOKEN_BONUS = np.array(
    [math.log(max(count, 2) / (max(count, 2) - 1.7)) for count in range(256)]
)
ONE_WRONG_DIGIT, WITHIN_A_YEAR = 5.0, 2.7  # the information in dates that differ so, in nats


class LevelBuffer(NamedTuple):
    """A scratch buffer for `assign_levels`, reused for each pair."""

    sums: Array  # by side and comparison: total weight, matched weight
    spans: Array  # by comparison and side: the first token, and the one after the last
    texts: Array  # the letters of one comparison, for each side

    @classmethod
    def allocate(cls, comparisons: int) -> Self:
        sums, spans = np.zeros((2, comparisons, 2), np.float32), np.zeros((comparisons, 2, 2), int)
        return cls(sums, spans, np.zeros(2 * WORD_BITS, np.uint8))


@inlined
def assign_levels(
    middle: int,
    end: int,
    letters: Array,
    pair: AlignmentBuffer,
    spec: ComparisonSpec,
    buffer: LevelBuffer,
    levels: Array,
    information: Array,
) -> None:
    """Write each comparison's level to `levels`, and the evidence for a match to `information`.

    Information is in nats: about -log(u), where the u probability of the agreeing tokens comes from
    their term frequencies. `pair` must already be aligned.
    """
    sums, spans = buffer.sums, buffer.spans
    for comparison in indexes(0, len(levels)):
        information[comparison] = 0
        for side in range(2):
            sums[side, comparison, TOTAL] = sums[side, comparison, MATCHED] = 0
            spans[comparison, side, 1] = 0
    for from_the_end in range(end):
        at = unsigned(end - 1 - from_the_end)
        token = pair.tokens[at]
        credit = pair.credit[at]
        side = side_of(at, middle)
        comparison = token["comparison"]
        rarity = np.float32(token["rarity"])
        sums[side, comparison, TOTAL] += rarity
        sums[side, comparison, MATCHED] += rarity * credit
        spans[comparison, side, 0] = at
        spans[comparison, side, 1] = max(spans[comparison, side, 1], end - from_the_end)
        if credit > 0:
            nats = credit * _nats(at, unsigned(pair.partner[at]) if credit < 1 else at, pair, spec)
            if spec.is_one_value[comparison]:
                information[comparison] = max(information[comparison], nats)
            else:
                information[comparison] += nats / (2 * token["copies"])

    for comparison in indexes(0, len(levels)):
        style = spec.styles[comparison]
        one = sums[0, comparison]
        other = sums[1, comparison]
        own = spans[comparison]
        left, right = own[0, 0], own[1, 0]
        if one[TOTAL] == 0 or other[TOTAL] == 0:
            is_missed = one[MATCHED] + other[MATCHED] == 0 < one[TOTAL] + other[TOTAL]
            level = OMITTED if spec.may_be_omitted[comparison] and is_missed else BLANK
        elif style == NAME:
            level = compare_names(comparison, own, middle, end, letters, pair, spec)
        elif style == DATE and (is_dated(left, pair) or is_dated(right, pair)):
            level = compare_dates(left, right, letters, pair)
        elif style in (CODE, DATE):
            level = compare_codes(comparison, own, letters, pair, buffer.texts)
        elif one[MATCHED] == one[TOTAL] and other[MATCHED] == other[TOTAL]:
            level = EQUAL
        elif style == WORDS:
            level = compare_words(comparison, own, middle, end, letters, pair, spec, buffer.texts)
        else:
            is_near = 2 * one[MATCHED] >= one[TOTAL] or 2 * other[MATCHED] >= other[TOTAL]
            level = NEAR if is_near else DIFFERENT
        levels[comparison] = level
        if level == DIFFERENT and (style in (CODE, DATE) or spec.is_address[comparison]):
            information[comparison] = 0  # A shared email domain or province says little.
        elif level == SLIP and style == DATE:
            information[comparison] = ONE_WRONG_DIGIT if information[comparison] else WITHIN_A_YEAR
        elif information[comparison] == 0 and level in (
            NEAR,
            SLIP,
        ):  # The aligner knows no nicknames.
            information[comparison] = _nats(left, right, pair, spec) / 2


@inlined
def _nats(at: int, there: int, pair: AlignmentBuffer, spec: ComparisonSpec) -> float:
    """Return the information in the commoner of two tokens, in nats."""
    one, other = pair.tokens[at], pair.tokens[there]
    rarity = min(one["rarity"], other["rarity"])
    return float(spec.nats[rarity] + RARE_TOKEN_BONUS[max(one["frequency"], other["frequency"])])
