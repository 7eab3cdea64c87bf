"""Compiled loops that say, for an aligned pair, how far it agrees in each fact."""

import math
from typing import NamedTuple, Self

import numpy as np

from pipeline.api import Array, inlined

from ..distances import WORD_BITS
from .alignment import Pair
from .codes import compare_codes, compare_dates, is_dated
from .facts import BLANK, CODE, DATE, DIFFERENT, EQUAL, NAME, NEAR, OMITTED, SLIP, WORDS, Schema
from .names import compare_names, compare_words

WEIGHT, FOUND, FIRST = range(3)
# A pair's own two tokens make a frequency of 2, so the few others count for more than they seem.
RARER = np.array([math.log(max(count, 2) / (max(count, 2) - 1.7)) for count in range(256)])
ONE_WRONG_DIGIT, WITHIN_A_YEAR = 5.0, 2.7  # the information in two such dates, in nats


class Tally(NamedTuple):
    """Room for one pair."""

    sums: Array  # by side and fact: its weight, how much of that is found, and its first token
    texts: Array  # of one fact, for each side

    @classmethod
    def room(cls, facts: int) -> Self:
        return cls(np.zeros((2, facts, 3), np.float32), np.zeros(2 * WORD_BITS, np.uint8))


@inlined
def agreement_levels(
    middle: int,
    end: int,
    letters: Array,
    pair: Pair,
    schema: Schema,
    tally: Tally,
    levels: Array,
    information: Array,
) -> None:
    """Fill in each fact's level, and the information in what agrees, in nats."""
    sums = tally.sums
    for fact in range(len(levels)):
        information[fact] = 0
        for side in range(2):
            sums[side, fact, WEIGHT] = sums[side, fact, FOUND] = 0
    for at in range(end - 1, -1, -1):
        token, credit, side = pair.tokens[at], pair.credit[at], int(at >= middle)
        fact, rarity = token["fact"], np.float32(token["rarity"])
        sums[side, fact, WEIGHT] += rarity
        sums[side, fact, FOUND] += rarity * credit
        sums[side, fact, FIRST] = at
        if credit > 0:
            nats = credit * _nats(at, pair.mate[at] if credit < 1 else at, pair, schema)
            if schema.is_one_value[fact]:
                information[fact] = max(information[fact], nats)
            else:
                information[fact] += nats / (2 * token["copies"])

    for fact in range(len(levels)):
        style, one, other = schema.styles[fact], sums[0, fact], sums[1, fact]
        left, right = int(one[FIRST]), int(other[FIRST])
        if one[WEIGHT] == 0 or other[WEIGHT] == 0:
            is_missed = one[FOUND] + other[FOUND] == 0 < one[WEIGHT] + other[WEIGHT]
            level = OMITTED if schema.may_be_omitted[fact] and is_missed else BLANK
        elif style == NAME:
            level = compare_names(fact, left, right, middle, end, letters, pair, schema)
        elif style == DATE and (is_dated(left, pair) or is_dated(right, pair)):
            level = compare_dates(left, right, letters, pair)
        elif style in (CODE, DATE):
            level = compare_codes(fact, left, right, middle, end, letters, pair, tally.texts)
        elif one[FOUND] == one[WEIGHT] and other[FOUND] == other[WEIGHT]:
            level = EQUAL
        elif style == WORDS:
            level = compare_words(fact, middle, end, letters, pair, schema, tally.texts)
        else:
            is_near = 2 * one[FOUND] >= one[WEIGHT] or 2 * other[FOUND] >= other[WEIGHT]
            level = NEAR if is_near else DIFFERENT
        levels[fact] = level
        if level == DIFFERENT and (style in (CODE, DATE) or schema.is_address[fact]):
            information[fact] = 0  # An email's domain or an address's province says little.
        elif level == SLIP and style == DATE:
            information[fact] = ONE_WRONG_DIGIT if information[fact] else WITHIN_A_YEAR
        elif information[fact] == 0 and level in (NEAR, SLIP):  # The aligner knows no nicknames.
            information[fact] = _nats(left, right, pair, schema) / 2


@inlined
def _nats(at: int, there: int, pair: Pair, schema: Schema) -> float:
    """The information in the commoner of two tokens."""
    one, other = pair.tokens[at], pair.tokens[there]
    rarity = min(one["rarity"], other["rarity"])
    return float(schema.nats[rarity] + RARER[max(one["frequency"], other["frequency"])])
