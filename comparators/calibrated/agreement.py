"""Compiled loops that say, for an aligned pair, how far it agrees in each fact."""

import math
from typing import NamedTuple, Self

import numpy as np

from pipeline.api import Array, compiled_bare

from ..distances import ONE, WORD_BITS, _short_distance
from . import packing
from .alignment import Pair, _length, _likeness
from .describing import ZERO
from .facts import BLANK, CODE, DATE, DIFFERENT, EQUAL, NAME, NEAR, OMITTED, SLIP, WORDS, Schema

WEIGHT, FOUND, FIRST = range(3)
# A pair's own two tokens make a frequency of 2, so the few others count for more than they seem.
RARER = np.array([math.log(max(count, 2) / (max(count, 2) - 1.7)) for count in range(256)])
ESTABLISHED = 3  # A token with this frequency is a word in its own right, and no typing error.
LESS_COMMON = 2.0  # That is, unless the other spelling is commoner by this many nats.
MOSTLY_MISSED, PARTLY_MISSED = 0.58, 0.4  # shares of weight: on average, and on either side
TYPING_ERROR = 0.8  # the least credit for one
ONE_WRONG_DIGIT, WITHIN_A_YEAR = 5.0, 2.7  # the information in two such dates, in nats
A, E, O = map(ord, "aeo")  # noqa: E741


class Tally(NamedTuple):
    """Room for one pair."""

    sums: Array  # by side, fact, and `WEIGHT` and so on
    texts: Array  # of one fact, for each side

    @classmethod
    def room(cls, facts: int) -> Self:
        return cls(np.zeros((2, facts, 3), np.float32), np.zeros(2 * WORD_BITS, np.uint8))


@compiled_bare
def _agree(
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
        if one[WEIGHT] == 0 or other[WEIGHT] == 0:
            is_missed = one[FOUND] + other[FOUND] == 0 < one[WEIGHT] + other[WEIGHT]
            level = OMITTED if schema.may_be_omitted[fact] and is_missed else BLANK
        elif style == NAME:
            level = _names(fact, middle, end, letters, pair, schema, tally)
        elif style in (CODE, DATE):
            level = _codes(fact, middle, end, letters, pair, style == DATE, tally)
        elif one[FOUND] == one[WEIGHT] and other[FOUND] == other[WEIGHT]:
            level = EQUAL
        elif style == WORDS:
            level = _words(fact, middle, end, letters, pair, schema, tally)
        else:
            is_near = 2 * one[FOUND] >= one[WEIGHT] or 2 * other[FOUND] >= other[WEIGHT]
            level = NEAR if is_near else DIFFERENT
        levels[fact] = level
        if level == DIFFERENT and (style in (CODE, DATE) or schema.is_address[fact]):
            information[fact] = 0  # An email's domain or an address's province says little.
        elif level == SLIP and style == DATE:
            information[fact] = ONE_WRONG_DIGIT if information[fact] else WITHIN_A_YEAR
        elif information[fact] == 0 and level in (NEAR, SLIP):  # The aligner knows no nicknames.
            information[fact] = _nats(int(one[FIRST]), int(other[FIRST]), pair, schema) / 2


@compiled_bare
def _nats(at: int, there: int, pair: Pair, schema: Schema) -> float:
    """The information in the commoner of two tokens."""
    one, other = pair.tokens[at], pair.tokens[there]
    rarity = min(one["rarity"], other["rarity"])
    return float(schema.nats[rarity] + RARER[max(one["frequency"], other["frequency"])])


@compiled_bare
def _names(
    fact: int, middle: int, end: int, letters: Array, pair: Pair, schema: Schema, tally: Tally
) -> int:
    """The best level of any two words. Names may also have changed places, or be shifted."""
    tokens, level = pair.tokens, DIFFERENT
    for at in range(int(tally.sums[0, fact, FIRST]), middle):
        for there in range(
            int(tally.sums[1, fact, FIRST]), end if tokens[at]["fact"] == fact else 0
        ):
            if tokens[there]["fact"] == fact:
                level = min(level, _two_names(at, there, letters, pair, schema))
                if level == EQUAL:
                    return level
    if level == NEAR:
        return level

    found_left = found_right = False
    for at in range(end):
        if tokens[at]["fact"] == fact and pair.credit[at] > 0.5:
            # A word with full credit and no equal was found joined to its neighbour.
            is_found, is_joined = False, pair.credit[at] == 1
            for there in range(middle if at < middle else 0, end if at < middle else middle):
                is_equal, other_fact = pair.hashes[there] == pair.hashes[at], tokens[there]["fact"]
                is_joined &= not is_equal
                is_mate = is_equal or (pair.credit[at] < 1 and there == pair.mate[at])
                is_free = schema.styles[other_fact] < CODE and not schema.is_address[other_fact]
                is_found |= is_mate and other_fact != fact and is_free
            found_left |= (is_found or is_joined) and at < middle
            found_right |= (is_found or is_joined) and at >= middle
    return NEAR if found_left and found_right else SLIP if found_left or found_right else level


@compiled_bare
def _two_names(at: int, there: int, letters: Array, pair: Pair, schema: Schema) -> int:
    one, other = pair.hashes[at], pair.hashes[there]
    short, long = (there, at) if _length(at, pair) > _length(there, pair) else (at, there)
    start, first = pair.starts[short], pair.starts[long]
    least, most = _length(short, pair), _length(long, pair)
    if one == other:
        return EQUAL if least > 1 or letters[start] >= 128 else NEAR
    common = 0
    while common < least and letters[start + common] == letters[first + common]:
        common += 1
    if least == 1:
        return NEAR if common and letters[start] < 128 else DIFFERENT
    # Paula is not Paul, and Mario is not Maria.
    ending = letters[first + most - 1]
    is_gendered = common == most - 1 and ending in (A, E, O) and ending != letters[first + most - 2]
    if not is_gendered and _has(
        schema.synonyms, min(one, other) * packing.HASHES + max(one, other)
    ):
        # Ian is short for John, but has so little of it that brothers have the two.
        shared = pair.tokens[at]["letter_set"] & pair.tokens[there]["letter_set"]
        return NEAR if common or shared & (shared - 1) else SLIP
    credit = _likeness(short, long, True, letters, pair)
    same_letters = pair.tokens[at]["letter_set"] == pair.tokens[there]["letter_set"]
    if credit == 0:
        return SLIP if same_letters and common and least > 3 else DIFFERENT
    frequency = min(pair.tokens[at]["frequency"], pair.tokens[there]["frequency"])
    if pair.tokens[short]["shape"] != packing.WORD:  # A model code may have a longer form.
        is_longer = common == least and not ZERO <= letters[first + common] < ZERO + 10
        if is_longer and most == least + 1 and frequency >= ESTABLISHED:
            return DIFFERENT
        return NEAR if is_longer or most > least + 2 else DIFFERENT
    gap = abs(schema.nats[pair.tokens[at]["rarity"]] - schema.nats[pair.tokens[there]["rarity"]])
    is_established = frequency >= ESTABLISHED and gap < LESS_COMMON
    if is_gendered or (is_established and not same_letters):
        return SLIP
    is_typo = (credit >= TYPING_ERROR or most == 3) and (common > 0 or same_letters or most > 5)
    return NEAR if is_typo or (common == least and most > least + 2) else SLIP


@compiled_bare
def _has(ordered: Array, wanted: int) -> bool:
    at, count = 0, len(ordered)
    while count > 1:
        at += count // 2 if ordered[at + count // 2] <= wanted else 0
        count -= count // 2
    return count > 0 and bool(ordered[at] == wanted)


@compiled_bare
def _words(
    fact: int, middle: int, end: int, letters: Array, pair: Pair, schema: Schema, tally: Tally
) -> int:
    """They differ if each side lacks most of the other. A word for another word is a slip."""
    tokens, least, both, is_established = pair.tokens, 1.0, 0.0, False
    for side in range(2):
        weight, whole = 0.0, 1e-9
        for at in range(middle if side else 0, end if side else middle):
            mate = pair.mate[at] if 0 < pair.credit[at] < 1 else at
            rarity = min(tokens[at]["rarity"], tokens[mate]["rarity"])
            nats = schema.nats[rarity] * (tokens[at]["fact"] == fact)
            whole += nats
            if nats and _is_missed(at, middle, end, letters, pair):
                weight += nats
                is_established |= tokens[at]["frequency"] >= ESTABLISHED
        least, both = min(least, weight / whole), both + weight / whole
    is_mostly_missed = both >= 2 * MOSTLY_MISSED and least >= PARTLY_MISSED
    if least == 0 or not (is_mostly_missed or is_established):
        return NEAR
    edits, length = _edits(fact, middle, end, letters, pair, tally.texts)
    if edits <= 1 and length > 4:
        return NEAR
    return DIFFERENT if is_mostly_missed and (edits > 2 or length <= 4) else SLIP


@compiled_bare
def _is_missed(at: int, middle: int, end: int, letters: Array, pair: Pair) -> bool:
    is_missed = pair.credit[at] == 0
    if 0 < pair.credit[at] < TYPING_ERROR:  # Electronics is no short form of Microelectronics.
        mate = pair.mate[at]
        frequency = min(pair.tokens[at]["frequency"], pair.tokens[mate]["frequency"])
        same_start = letters[pair.starts[at]] == letters[pair.starts[mate]]
        is_missed = frequency >= ESTABLISHED and not same_start
    # The aligner finds no typing error in a word whose right spelling is found elsewhere.
    for there in range(middle if at < middle else 0, end if at < middle else middle):
        if (
            is_missed
            and pair.credit[there] == 1
            and pair.tokens[there]["fact"] == pair.tokens[at]["fact"]
        ):
            short, long = (there, at) if _length(at, pair) > _length(there, pair) else (at, there)
            is_missed = _likeness(short, long, False, letters, pair) < TYPING_ERROR
    return bool(is_missed)


@compiled_bare
def _codes(
    fact: int, middle: int, end: int, letters: Array, pair: Pair, is_date: bool, tally: Tally
) -> int:
    tokens, lacking = pair.tokens, 0
    left, right = int(tally.sums[0, fact, FIRST]), int(tally.sums[1, fact, FIRST])
    if is_date and (_is_dated(left, pair) or _is_dated(right, pair)):
        return _dates(left, right, letters, pair)
    for side in range(2):
        is_lacking = False
        for at in range(right if side else left, end if side else middle):
            if tokens[at]["fact"] == fact:
                is_found = False
                for there in range(left if side else right, middle if side else end):
                    is_found |= (
                        pair.hashes[there] == pair.hashes[at] and tokens[there]["fact"] == fact
                    )
                is_lacking |= not is_found
        lacking += is_lacking
    if lacking < 2:
        return NEAR if lacking else EQUAL
    if tokens[left]["shape"] == tokens[right]["shape"] == packing.SHORT_NUMBER:
        one = _number(letters, pair.starts[left], _length(left, pair))
        other = _number(letters, pair.starts[right], _length(right, pair))
        if 20 * abs(one - other) < one + other:  # A large building has several numbers.
            return SLIP
    edits, length = _edits(fact, middle, end, letters, pair, tally.texts)
    return EQUAL if edits == 0 else SLIP if edits <= min(2, (length + 6) // 8) else DIFFERENT


@compiled_bare
def _is_dated(at: int, pair: Pair) -> bool:
    """Whether a token is a date or a year."""
    shape = pair.tokens[at]["shape"]
    return bool(shape == packing.DATE or (shape == packing.SHORT_NUMBER and _length(at, pair) == 4))


@compiled_bare
def _dates(left: int, right: int, letters: Array, pair: Pair) -> int:
    one, other = pair.starts[left], pair.starts[right]
    length = min(_length(left, pair), _length(right, pair))
    if not (_is_dated(left, pair) and _is_dated(right, pair)):
        return SLIP if pair.credit[left] > 0 else BLANK  # One of them cannot be read.
    years = abs(_number(letters, one, 4) - _number(letters, other, 4))
    if length == 4:
        return NEAR if years == 0 else SLIP if years in (1, 10) else DIFFERENT
    month, day = _number(letters, one + 4, 2), _number(letters, one + 6, 2)
    other_month, other_day = _number(letters, other + 4, 2), _number(letters, other + 6, 2)
    parts = (years > 0) + (month != other_month) + (day != other_day)
    if parts == 0:
        return EQUAL
    is_typo = pair.credit[left] > 0 and pair.mate[left] == right
    return SLIP if parts == 1 or years <= 1 or is_typo else DIFFERENT


@compiled_bare
def _number(letters: Array, start: int, length: int) -> int:
    value = 0
    for at in range(start, start + length):
        value = 10 * value + letters[at] - ZERO
    return value


@compiled_bare
def _edits(
    fact: int, middle: int, end: int, letters: Array, pair: Pair, texts: Array
) -> tuple[int, int]:
    """The edit distance between the two sides' tokens, each run together, and the greater length."""
    left = right = 0
    for at in range(end):
        if pair.tokens[at]["fact"] == fact:
            for letter in range(pair.starts[at], pair.starts[at] + _length(at, pair)):
                if at < middle and left < WORD_BITS:
                    texts[left], left = letters[letter], left + 1
                elif at >= middle and right < WORD_BITS:
                    texts[WORD_BITS + right], right = letters[letter], right + 1
    if abs(left - right) > 2:
        return abs(left - right), max(left, right)
    for at in range(left):
        pair.masks[texts[at]] |= ONE << np.uint64(at)
    edits = _short_distance(pair.masks, left, texts, WORD_BITS, WORD_BITS + right)
    for at in range(left):
        pair.masks[texts[at]] = 0
    return edits, max(left, right)
