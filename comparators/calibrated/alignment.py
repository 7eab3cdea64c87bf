"""Compiled loops that find each token of one record in the other, and add up what they find."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, Shape, compiled

from ..distances import ONE, WORD_BITS, short_distance
from . import amounts
from .packing import Tokens, Words

WORD, DATE, AMOUNT, COORDINATE = map(int, (Shape.WORD, Shape.DATE, Shape.AMOUNT, Shape.COORDINATE))
FUZZY_PLACES = 20  # later in a cell, only equal tokens are found


class Scratch(NamedTuple):
    """Room for aligning one pair at a time."""

    credit: Array  # for each token, from 0 to 1
    mate: Array  # for each token with credit, the word that earned it
    weight: Array  # for each token
    marks: Array
    masks: Array
    letter_sets: Array
    hashes: Array
    powers: Array


@compiled
def similarities(left: Array, right: Array, tokens: Tokens, words: Words) -> Array:
    """The geometric mean of the two shares of weight that are found."""
    scratch, found = _scratch(tokens, words), np.empty(len(left), np.float32)
    for pair in range(len(left)):
        _align(left[pair], right[pair], tokens, words, scratch)
        product = 1.0
        for record in (left[pair], right[pair]):
            earned, total = 0.0, 1e-9
            for at in range(tokens.starts[record], tokens.starts[record + 1]):
                weight = scratch.weight[at] * tokens.emphasis[at]
                earned += weight * scratch.credit[at]
                total += weight
            product *= earned / total
        found[pair] = math.sqrt(product)
    return found


@compiled
def evidence(left: Array, right: Array, tokens: Tokens, words: Words, fields: int) -> Array:
    """The `AMOUNTS` of each field of each pair."""
    scratch, columns = _scratch(tokens, words), _count_columns(tokens)
    found = np.zeros((len(left), fields, amounts.AMOUNTS), np.float32)
    unfound = np.zeros((2, fields, 2), np.float32)  # by side and field: weight, count
    cells = np.zeros((2, columns, 2), np.float32)  # by side and column: weight, weight found
    for pair in range(len(left)):
        _align(left[pair], right[pair], tokens, words, scratch)
        records, out = (left[pair], right[pair]), found[pair]
        for side in range(2):
            for at in range(tokens.starts[records[side]], tokens.starts[records[side] + 1]):
                weight = scratch.weight[at]
                cells[side, tokens.column[at], 0] += weight
                cells[side, tokens.column[at], 1] += weight * scratch.credit[at]

        balance = 0.0
        for side in range(2):
            for at in range(tokens.starts[records[side]], tokens.starts[records[side] + 1]):
                field, column, credit = tokens.field[at], tokens.column[at], scratch.credit[at]
                weight, opposed = (
                    scratch.weight[at],
                    cells[1 - side, column, 0] > 0,
                )
                if credit > 0:
                    out[field, amounts.AGREED] += weight * credit / 2
                    out[field, amounts.AGREED_COUNT] += credit * tokens.share[at] / 2
                    out[field, amounts.AGREED_LASTING] += (
                        weight * credit * tokens.survival[at] ** 2 / 2
                    )
                    if credit < 1:
                        both = (
                            words.established[tokens.word[at]]
                            and words.established[scratch.mate[at]]
                        )
                        out[field, amounts.NEAR_ESTABLISHED if both else amounts.NEAR] += weight / 2
                elif opposed:
                    unfound[side, field, 0] += weight
                    unfound[side, field, 1] += tokens.share[at]
                    out[field, amounts.SURPRISE] += tokens.survival[at] ** 3 * tokens.share[at]
                    balance += weight if side else -weight
                else:
                    out[field, amounts.UNOPPOSED] += weight
                if tokens.place[at] == 0 and opposed:
                    share = cells[side, column, 1] / cells[side, column, 0]
                    facing = cells[1 - side, column, 1] / cells[1 - side, column, 0]
                    out[field, amounts.CELL_AGREES] += min(share, facing) ** 2 / 2
                    out[field, amounts.CELL_CONFLICTS] += (1 - max(share, facing)) ** 2 / 2

        lighter = 0 if balance >= 0 else 1
        for field in range(fields):
            out[field, amounts.CONFLICT] = min(unfound[0, field, 0], unfound[1, field, 0])
            out[field, amounts.CONFLICT_COUNT] = min(unfound[0, field, 1], unfound[1, field, 1])
            out[field, amounts.LIGHTER_UNFOUND] = unfound[lighter, field, 0]
            out[field, amounts.HEAVIER_UNFOUND] = unfound[1 - lighter, field, 0]
        unfound.fill(0)
        cells.fill(0)
    return found


@compiled
def survivals(left: Array, right: Array, tokens: Tokens, words: Words, beliefs: Array) -> Array:
    """For each token, the belief in its record's pairs that had it, and in all that could have."""
    scratch, tally = _scratch(tokens, words), np.zeros((2, len(tokens.word)))
    filled = np.full(_count_columns(tokens), -1)
    for pair in range(len(left)):
        if beliefs[pair] > 0:
            _align(left[pair], right[pair], tokens, words, scratch)
            for one, other in ((left[pair], right[pair]), (right[pair], left[pair])):
                for at in range(tokens.starts[other], tokens.starts[other + 1]):
                    filled[tokens.column[at]] = other
                for at in range(tokens.starts[one], tokens.starts[one + 1]):
                    if scratch.credit[at] > 0 or filled[tokens.column[at]] == other:
                        tally[0, at] += beliefs[pair] * scratch.credit[at]
                        tally[1, at] += beliefs[pair]
    return tally


@compiled
def _count_columns(tokens: Tokens) -> int:
    count = 0
    for column in tokens.column:
        count = max(count, column + 1)
    return count


@compiled
def _scratch(tokens: Tokens, words: Words) -> Scratch:
    count = len(words.shape)
    letter_sets, hashes = np.zeros(count, np.uint64), np.zeros(count, np.uint64)
    powers, base = np.ones(count, np.uint64), np.uint64(1_000_003)
    for word in range(count):
        for at in range(words.starts[word], words.starts[word + 1]):
            letter = np.uint64(words.letters[at])
            letter_sets[word] |= ONE << (letter % np.uint64(61))
            hashes[word] = hashes[word] * base + letter
            powers[word] *= base
    credit, mate = np.zeros(len(tokens.word), np.float32), np.zeros(len(tokens.word), np.int32)
    masks = np.zeros(words.alphabet, np.uint64)
    return Scratch(
        credit, mate, credit.copy(), np.full(count, -1), masks, letter_sets, hashes, powers
    )


@compiled
def _align(left: int, right: int, tokens: Tokens, words: Words, scratch: Scratch) -> None:
    """Give each token of both records the credit of its best match in the other, in any column."""
    starts, word, credit, marks = tokens.starts, tokens.word, scratch.credit, scratch.marks
    for one, other in ((left, right), (right, left)):
        for at in range(starts[other], starts[other + 1]):
            marks[word[at]] = other
        for at in range(starts[one], starts[one + 1]):
            credit[at] = marks[word[at]] == other

    hashes, powers = scratch.hashes, scratch.powers
    for one, other in ((left, right), (right, left)):
        for at in range(starts[one], starts[one + 1] - 1):
            if tokens.place[at + 1] > 0 and min(credit[at], credit[at + 1]) == 0:
                joined = hashes[word[at]] * powers[word[at + 1]] + hashes[word[at + 1]]
                for there in range(starts[other], starts[other + 1]):
                    if hashes[word[there]] == joined:
                        credit[at] = credit[at + 1] = credit[there] = 1

    shape, bounds, letter_sets = words.shape, words.starts, scratch.letter_sets
    for at in range(starts[left], starts[left + 1]):
        if credit[at] == 1 or tokens.place[at] >= FUZZY_PLACES:
            continue
        mine = word[at]
        for there in range(starts[right], starts[right + 1]):
            theirs = word[there]
            if credit[there] == 1 or tokens.place[there] >= FUZZY_PLACES:
                continue
            facing = tokens.column[at] == tokens.column[there]
            if facing and max(shape[mine], shape[theirs]) >= AMOUNT and tokens.alone[at]:
                earned = _closeness(
                    words.value[mine], words.value[theirs], max(shape[mine], shape[theirs])
                )
            elif min(
                _beyond_two(letter_sets[mine] & ~letter_sets[theirs]),
                _beyond_two(letter_sets[theirs] & ~letter_sets[mine]),
            ):
                continue
            else:
                beside = facing and abs(tokens.place[at] - tokens.place[there]) <= 2
                short, long = mine, theirs
                if bounds[mine + 1] - bounds[mine] > bounds[theirs + 1] - bounds[theirs]:
                    short, long = theirs, mine
                earned = _likeness(words.letters, bounds, shape, short, long, beside, scratch.masks)
            if earned > credit[at]:
                credit[at], scratch.mate[at] = earned, theirs
            if earned > credit[there]:
                credit[there], scratch.mate[there] = earned, mine

    # A near miss is worth the commoner of its two spellings, since the rarer may be a slip.
    for record in (left, right):
        for at in range(starts[record], starts[record + 1]):
            spelling = scratch.mate[at] if 0 < credit[at] < 1 else word[at]
            rarity = min(words.rarity[word[at]], words.rarity[spelling])
            scratch.weight[at] = rarity * tokens.share[at]


@compiled
def _beyond_two(bits: np.uint64) -> np.uint64:
    """Zero if at most two bits are set."""
    bits &= bits - ONE
    return bits & (bits - ONE)


@compiled
def _closeness(one: float, other: float, shape: int) -> float:
    gap = abs(one - other)
    if shape == COORDINATE:
        return 0.9 if gap < 0.025 else 0.5 if gap < 0.15 else 0.0
    return 0.7 if gap < 0.02 * abs(one + other) else 0.35 if gap < 0.12 * abs(one + other) else 0.0


@compiled
def _likeness(
    letters: Array, bounds: Array, shape: Array, short: int, long: int, beside: bool, masks: Array
) -> float:
    """The credit for two different words, of which `short` is not the longer."""
    start, first = bounds[short], bounds[long]
    least, most = bounds[short + 1] - start, bounds[long + 1] - first
    lettered = shape[short] == WORD or shape[long] == WORD
    same_start = letters[start] == letters[first]
    if least == 1:
        return 0.5 if beside and same_start and lettered else 0.0

    allowed = (1 if most < 6 else 2) if lettered else (1 if most < 10 else 2)
    if most >= 3 and most - least <= allowed and least <= WORD_BITS:
        for at in range(least):
            masks[letters[start + at]] |= ONE << np.uint64(at)
        edits = short_distance(masks, least, letters, first, first + most)
        for at in range(least):
            masks[letters[start + at]] = 0
        if edits <= allowed and (lettered or most >= 4):
            return (0.85 if lettered and most > 3 else 0.6) - 0.2 * (edits - 1)

    if shape[short] == shape[long] == DATE:
        swapped = True
        for at in range(8):
            swapped &= letters[start + at] == letters[first + (at if at < 4 else at ^ 2)]
        return 0.9 if swapped else 0.0
    if least >= 4 and most > least:
        for shift in range(most - least + 1):
            at = 0
            while at < least and letters[start + at] == letters[first + shift + at]:
                at += 1
            if at == least and (shift == 0 or shift == most - least or not lettered):
                return 0.65
    if lettered and same_start and most > least and (beside or least > 2):
        at = 0
        for there in range(first, first + most):
            at += at < least and letters[start + at] == letters[there]
        return 0.55 if at == least else 0.0
    return 0.0
