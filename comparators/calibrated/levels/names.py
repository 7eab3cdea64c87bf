"""Compiled loops that assign the comparison level of two names, or of two runs of words."""

from pipeline.api import Array, inlined

from ..alignment import token_layout
from ..alignment.aligner import AlignmentBuffer, letter_set, spelling_credit, token_length
from ..alignment.parsing import ZERO
from ..indexing import index_of
from .codes import edit_distance
from .comparisons import CODE, DIFFERENT, EQUAL, NEAR, SLIP, ComparisonSpec

ESTABLISHED = 3  # A token with this term frequency is a word in its own right, and not a typo,
LESS_COMMON = 2.0  # unless the other spelling is commoner by this many nats.
MOSTLY_MISSED, PARTLY_MISSED = 0.58, 0.4  # shares of weight: on average, and on either side
TYPING_ERROR = 0.8  # the minimum credit of a typo
GENDERED_ENDINGS, FINAL_E = tuple(b"aeo"), ord("e")
SHORT_NAME, FEW_LETTERS = 4, 12  # words, and letters


@inlined
def compare_names(
    comparison: int,
    spans: Array,
    middle: int,
    end: int,
    letters: Array,
    pair: AlignmentBuffer,
    spec: ComparisonSpec,
) -> int:
    """Return the best level of any two words of the names.

    A name that is found in another name column, as when given and family name are swapped, still
    counts as `NEAR` or `SLIP`.
    """
    tokens, level = pair.tokens, DIFFERENT
    for at in range(spans[0, 0], spans[0, 1]):
        if tokens[at]["comparison"] == comparison:
            for there in range(spans[1, 0], spans[1, 1]):
                if tokens[there]["comparison"] == comparison:
                    level = min(level, _two_names(at, there, letters, pair, spec))
    if level <= NEAR:
        return level

    sides_found = 0
    for side in range(2):
        is_found = False
        for at in range(spans[side, 0], spans[side, 1]):
            if tokens[at]["comparison"] == comparison and pair.credit[at] > 0.5:
                is_found |= _is_elsewhere(at, middle, end, pair, spec)
        sides_found += is_found
    return NEAR if sides_found == 2 else SLIP if sides_found else level


@inlined
def _is_elsewhere(
    at: int, middle: int, end: int, pair: AlignmentBuffer, spec: ComparisonSpec
) -> bool:
    """Return whether the other record has a word in another name, or joined to its neighbour."""
    is_found = False
    is_joined = pair.credit[at] == 1  # if it has full credit and no equal
    for there in range(middle if at < middle else 0, end if at < middle else middle):
        is_equal = pair.hashes[there] == pair.hashes[at]
        comparison = pair.tokens[there]["comparison"]
        is_joined &= not is_equal
        is_partner = is_equal or (pair.credit[at] < 1 and there == pair.partner[at])
        is_free = spec.styles[comparison] < CODE and not spec.is_address[comparison]
        is_found |= is_partner and comparison != pair.tokens[at]["comparison"] and is_free
    return bool(is_found or is_joined)


@inlined
def _two_names(
    at: int, there: int, letters: Array, pair: AlignmentBuffer, spec: ComparisonSpec
) -> int:
    """Return the level of two single words, given by their token indices."""
    one, other = pair.hashes[at], pair.hashes[there]
    short, long = (there, at) if token_length(at, pair) > token_length(there, pair) else (at, there)
    start, first = pair.starts[short], pair.starts[long]
    min_length, max_length = token_length(short, pair), token_length(long, pair)
    if one == other:
        return EQUAL if min_length > 1 or letters[start] >= 128 else NEAR
    common = 0
    while common < min_length and letters[start + common] == letters[first + common]:
        common += 1
    if min_length == 1:
        return NEAR if common and letters[start] < 128 else DIFFERENT
    # Paula is not Paul, and Mario is not Maria.
    ending = letters[first + max_length - 1]
    is_gendered = (
        common == max_length - 1
        and ending in GENDERED_ENDINGS
        and ending != letters[first + max_length - 2]
    )
    both = min(one, other) * token_layout.HASHES + max(one, other)
    own_letters, other_letters = letter_set(at, letters, pair), letter_set(there, letters, pair)
    if not is_gendered and index_of(spec.synonyms, both) >= 0:
        # Ian is short for John, but has so little of it that brothers have the two.
        shared = own_letters & other_letters
        return NEAR if common or shared & (shared - 1) else SLIP
    credit = spelling_credit(short, long, True, letters, pair)
    same_letters = own_letters == other_letters
    if credit == 0:
        return SLIP if same_letters and common and min_length > 3 else DIFFERENT
    frequency = min(pair.tokens[at]["frequency"], pair.tokens[there]["frequency"])
    if pair.tokens[short]["shape"] != token_layout.WORD:  # A model code may have a longer form.
        is_longer = common == min_length and not ZERO <= letters[first + common] < ZERO + 10
        if is_longer and max_length == min_length + 1 and frequency >= ESTABLISHED:
            return DIFFERENT
        return NEAR if is_longer or max_length > min_length + 2 else DIFFERENT
    gap = abs(spec.nats[pair.tokens[at]["rarity"]] - spec.nats[pair.tokens[there]["rarity"]])
    is_established = frequency >= ESTABLISHED and gap < LESS_COMMON
    # A final e comes and goes within one name, as in Rose and Rosa.
    may_be_one = min_length < 4 or ending == FINAL_E or letters[start + min_length - 1] == FINAL_E
    are_known = _is_known(one, spec) and _is_known(other, spec)
    if is_gendered and not may_be_one and (is_established or are_known):
        return DIFFERENT
    if is_gendered or (is_established and not same_letters):
        return SLIP
    is_typo = (credit >= TYPING_ERROR or max_length == 3) and (
        common > 0 or same_letters or max_length > 5
    )
    return NEAR if is_typo or (common == min_length and max_length > min_length + 2) else SLIP


@inlined
def _is_known(word: int, spec: ComparisonSpec) -> bool:
    return index_of(spec.known, word) >= 0


@inlined
def compare_words(
    comparison: int,
    spans: Array,
    middle: int,
    end: int,
    letters: Array,
    pair: AlignmentBuffer,
    spec: ComparisonSpec,
    texts: Array,
) -> int:
    """Return the level of two runs of words, such as company names or streets.

    They are `DIFFERENT` if each lacks most of the other. One word replaced by another is a `SLIP`.
    """
    tokens = pair.tokens
    least, both = 1.0, 0.0  # the lesser of the sides' missed shares, and their sum
    is_established = False
    words = replaced = loosely_found = 0
    for side in range(2):
        weight, whole = 0.0, 1e-9
        for at in range(spans[side, 0], spans[side, 1]):
            partner = pair.partner[at] if 0 < pair.credit[at] < 1 else at
            rarity = min(tokens[at]["rarity"], tokens[partner]["rarity"])
            nats = spec.nats[rarity] * (tokens[at]["comparison"] == comparison)
            whole, words = whole + nats, words + (nats > 0)
            if nats and _is_missed(at, middle, end, letters, pair):
                weight += nats
                is_established |= tokens[at]["frequency"] >= ESTABLISHED
                replaced += tokens[at]["frequency"] >= ESTABLISHED
            loosely_found += nats > 0 and pair.credit[at] < 1
        least = min(least, weight / whole)
        both += weight / whole
    is_mostly_missed = both >= 2 * MOSTLY_MISSED and least >= PARTLY_MISSED
    if least == 0 or not (is_mostly_missed or is_established):
        return NEAR
    # Short names that differ in exactly one real word belong to two variants.
    if replaced == loosely_found == 2 and words <= 2 * SHORT_NAME:
        return DIFFERENT
    edits, length = edit_distance(comparison, spans, letters, pair, texts)
    if edits <= 1 and length > 4:
        return NEAR
    is_mistyped = (edits <= 2 and length > 4) or _has_like_letters(comparison, spans, letters, pair)
    return DIFFERENT if is_mostly_missed and not is_mistyped else SLIP


@inlined
def _has_like_letters(comparison: int, spans: Array, letters: Array, pair: AlignmentBuffer) -> bool:
    """Return whether two short values use the same letters but for one, in any order."""
    unshared = length = 0
    for side in range(2):
        used = 0
        for at in range(spans[side, 0], spans[side, 1]):
            if pair.tokens[at]["comparison"] == comparison:
                used |= letter_set(at, letters, pair)
                length += token_length(at, pair)
        unshared ^= used
    return unshared & (unshared - 1) == 0 and length <= 2 * FEW_LETTERS


@inlined
def _is_missed(at: int, middle: int, end: int, letters: Array, pair: AlignmentBuffer) -> bool:
    """Return whether a word has no counterpart in the other record, even as a typo."""
    is_missed = pair.credit[at] == 0
    if 0 < pair.credit[at] < TYPING_ERROR:  # Electronics is no short form of Microelectronics.
        partner = pair.partner[at]
        frequency = min(pair.tokens[at]["frequency"], pair.tokens[partner]["frequency"])
        same_start = letters[pair.starts[at]] == letters[pair.starts[partner]]
        is_missed = frequency >= ESTABLISHED and not same_start
    # The aligner skips tokens that have an equal, so it misses a typo of one of those.
    for there in range(middle if at < middle else 0, end if at < middle else middle):
        if (
            is_missed
            and pair.credit[there] == 1
            and pair.tokens[there]["comparison"] == pair.tokens[at]["comparison"]
        ):
            short, long = (
                (there, at) if token_length(at, pair) > token_length(there, pair) else (at, there)
            )
            is_missed = spelling_credit(short, long, False, letters, pair) < TYPING_ERROR
    return bool(is_missed)
