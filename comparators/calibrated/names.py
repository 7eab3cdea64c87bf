"""Compiled loops that find the level of agreement of two names, or of two runs of words."""

from pipeline.api import Array, inlined

from . import token_layout
from .alignment import Pair, spelling_credit, token_length
from .codes import edit_distance
from .describing import ZERO
from .facts import CODE, DIFFERENT, EQUAL, NEAR, SLIP, Schema
from .searching import index_of

ESTABLISHED = 3  # A token with this frequency is a word in its own right, and no typing error.
LESS_COMMON = 2.0  # That is, unless the other spelling is commoner by this many nats.
MOSTLY_MISSED, PARTLY_MISSED = 0.58, 0.4  # shares of weight: on average, and on either side
TYPING_ERROR = 0.8  # the least credit for one
GENDERED_ENDINGS, FINAL_E = tuple(b"aeo"), ord("e")
SHORT_NAME, FEW_LETTERS = 4, 12  # words, and letters


@inlined
def compare_names(
    fact: int,
    left: int,
    right: int,
    middle: int,
    end: int,
    letters: Array,
    pair: Pair,
    schema: Schema,
) -> int:
    """The best level of any two words. Names may also have changed places, or be shifted."""
    tokens, level = pair.tokens, DIFFERENT
    for at in range(left, middle):
        if tokens[at]["fact"] == fact:
            for there in range(right, end):
                if tokens[there]["fact"] == fact:
                    level = min(level, _two_names(at, there, letters, pair, schema))
    if level <= NEAR:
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


@inlined
def _two_names(at: int, there: int, letters: Array, pair: Pair, schema: Schema) -> int:
    one, other = pair.hashes[at], pair.hashes[there]
    short, long = (there, at) if token_length(at, pair) > token_length(there, pair) else (at, there)
    start, first = pair.starts[short], pair.starts[long]
    least, most = token_length(short, pair), token_length(long, pair)
    if one == other:
        return EQUAL if least > 1 or letters[start] >= 128 else NEAR
    common = 0
    while common < least and letters[start + common] == letters[first + common]:
        common += 1
    if least == 1:
        return NEAR if common and letters[start] < 128 else DIFFERENT
    # Paula is not Paul, and Mario is not Maria.
    ending = letters[first + most - 1]
    is_gendered = (
        common == most - 1 and ending in GENDERED_ENDINGS and ending != letters[first + most - 2]
    )
    both = min(one, other) * token_layout.HASHES + max(one, other)
    if not is_gendered and index_of(schema.synonyms, both) >= 0:
        # Ian is short for John, but has so little of it that brothers have the two.
        shared = pair.tokens[at]["letter_set"] & pair.tokens[there]["letter_set"]
        return NEAR if common or shared & (shared - 1) else SLIP
    credit = spelling_credit(short, long, True, letters, pair)
    same_letters = pair.tokens[at]["letter_set"] == pair.tokens[there]["letter_set"]
    if credit == 0:
        return SLIP if same_letters and common and least > 3 else DIFFERENT
    frequency = min(pair.tokens[at]["frequency"], pair.tokens[there]["frequency"])
    if pair.tokens[short]["shape"] != token_layout.WORD:  # A model code may have a longer form.
        is_longer = common == least and not ZERO <= letters[first + common] < ZERO + 10
        if is_longer and most == least + 1 and frequency >= ESTABLISHED:
            return DIFFERENT
        return NEAR if is_longer or most > least + 2 else DIFFERENT
    gap = abs(schema.nats[pair.tokens[at]["rarity"]] - schema.nats[pair.tokens[there]["rarity"]])
    is_established = frequency >= ESTABLISHED and gap < LESS_COMMON
    # A final e comes and goes within one name, as in Rose and Rosa.
    may_be_one = least < 4 or ending == FINAL_E or letters[start + least - 1] == FINAL_E
    are_known = _is_known(one, schema) and _is_known(other, schema)
    if is_gendered and not may_be_one and (is_established or are_known):
        return DIFFERENT
    if is_gendered or (is_established and not same_letters):
        return SLIP
    is_typo = (credit >= TYPING_ERROR or most == 3) and (common > 0 or same_letters or most > 5)
    return NEAR if is_typo or (common == least and most > least + 2) else SLIP


@inlined
def _is_known(word: int, schema: Schema) -> bool:
    return index_of(schema.known, word) >= 0


@inlined
def compare_words(
    fact: int, middle: int, end: int, letters: Array, pair: Pair, schema: Schema, texts: Array
) -> int:
    """They differ if each side lacks most of the other. A word for another word is a slip."""
    tokens, least, both, is_established = pair.tokens, 1.0, 0.0, False
    words = replaced = loosely_found = 0
    for side in range(2):
        weight, whole = 0.0, 1e-9
        for at in range(middle if side else 0, end if side else middle):
            mate = pair.mate[at] if 0 < pair.credit[at] < 1 else at
            rarity = min(tokens[at]["rarity"], tokens[mate]["rarity"])
            nats = schema.nats[rarity] * (tokens[at]["fact"] == fact)
            whole, words = whole + nats, words + (nats > 0)
            if nats and _is_missed(at, middle, end, letters, pair):
                weight += nats
                is_established |= tokens[at]["frequency"] >= ESTABLISHED
                replaced += tokens[at]["frequency"] >= ESTABLISHED
            loosely_found += nats > 0 and pair.credit[at] < 1
        least, both = min(least, weight / whole), both + weight / whole
    is_mostly_missed = both >= 2 * MOSTLY_MISSED and least >= PARTLY_MISSED
    if least == 0 or not (is_mostly_missed or is_established):
        return NEAR
    # Short names that are the same to the letter but for one word are those of two variants.
    if replaced == loosely_found == 2 and words <= 2 * SHORT_NAME:
        return DIFFERENT
    edits, length = edit_distance(fact, middle, end, letters, pair, texts)
    if edits <= 1 and length > 4:
        return NEAR
    is_mistyped = (edits <= 2 and length > 4) or _has_like_letters(fact, middle, end, pair)
    return DIFFERENT if is_mostly_missed and not is_mistyped else SLIP


@inlined
def _has_like_letters(fact: int, middle: int, end: int, pair: Pair) -> bool:
    """Whether the two sides use the same few letters, but for one, in whatever order."""
    left = right = length = 0
    for at in range(end):
        if pair.tokens[at]["fact"] == fact:
            left |= pair.tokens[at]["letter_set"] * (at < middle)
            right |= pair.tokens[at]["letter_set"] * (at >= middle)
            length += token_length(at, pair)
    unshared = left ^ right
    return unshared & (unshared - 1) == 0 and length <= 2 * FEW_LETTERS


@inlined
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
            short, long = (
                (there, at) if token_length(at, pair) > token_length(there, pair) else (at, there)
            )
            is_missed = spelling_credit(short, long, False, letters, pair) < TYPING_ERROR
    return bool(is_missed)
