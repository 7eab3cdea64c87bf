"""Compiled loops that tell whether two lower-case texts have the same words, or abbreviate them."""

import string
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.compiling.decorators import inlined
from pipeline.compiling.precompiled import precompiled
from pipeline.flow.arrays import Array, Ragged
from pipeline.values.cells import rewritten_where

LONGEST_ABBREVIATION, MOST_WORDS = 4, 300
SKIPPED_WORDS = 2  # that a short form may have no letter for, as UC has none for "of" or "at"
SPACE, SIGN, UNDERSCORE, DIGIT, PLAIN_LETTER, OTHER_LETTER = range(6)  # the classes of bytes
CLASSES = np.repeat(np.array([SIGN, OTHER_LETTER], np.uint8), 128)
CLASSES[[*string.whitespace.encode()]], CLASSES[ord("_")] = SPACE, UNDERSCORE
CLASSES[[*string.digits.encode()]], CLASSES[[*string.ascii_letters.encode()]] = DIGIT, PLAIN_LETTER
AT = ord("@")


class Scratch(NamedTuple):
    """Buffers for each side of a pair."""

    words: Array  # each word's start and end
    own: Array  # the words that the other side lacks, end to end


def same_words(one: pl.Series, other: pl.Series) -> pl.Series:
    """Whether they differ only in punctuation, word order, an abbreviation or a middle initial."""
    both = pl.concat([one, other])
    texts = Ragged.of(both)
    if texts.values.max(initial=0) >= 128:  # The loops take any other character for a letter.
        sign = r"[^\w\x00-\x7f]"
        texts = Ragged.of(rewritten_where(both, sign, lambda some: some.str.replace_all(sign, " ")))
    longest = np.diff(texts.starts).max(initial=0) + 1
    scratch = Scratch(np.empty((2, longest, 2), np.int64), np.empty((2, longest), np.uint8))
    mark_same_words(texts, scratch, is_same := np.empty(len(one), np.uint8))
    return pl.Series(is_same > 0)


@precompiled
def mark_same_words(texts: Ragged, scratch: Scratch, is_same: Array) -> None:
    """Compare the first half of the texts with the second."""
    for row in range(len(is_same)):
        one = texts.values[texts.starts[row] : texts.starts[row + 1]]
        other = texts.values[
            texts.starts[len(is_same) + row] : texts.starts[len(is_same) + row + 1]
        ]
        is_same[row] = _same_letters(one, other) or _same_but_for_a_short_form(one, other, scratch)


@inlined
def _same_letters(one: Array, other: Array) -> bool:
    at = there = 0
    while True:
        while at < len(one) and CLASSES[one[at]] < DIGIT:
            at += 1
        while there < len(other) and CLASSES[other[there]] < DIGIT:
            there += 1
        if at == len(one) or there == len(other) or one[at] != other[there]:
            return at == len(one) and there == len(other)
        at, there = at + 1, there + 1


@inlined
def _same_but_for_a_short_form(one: Array, other: Array, scratch: Scratch) -> bool:
    words = scratch.words[0][: _split(one, scratch.words[0])]
    others = scratch.words[1][: _split(other, scratch.words[1])]
    if max(len(words), len(others)) > MOST_WORDS:  # Each word is held against all the others.
        return False
    my_length, my_words, shares = _lacking(one, words, other, others, scratch.own[0])
    their_length, their_words, _ = _lacking(other, others, one, words, scratch.own[1])
    short, long, long_words = scratch.own[0][:my_length], scratch.own[1][:their_length], their_words
    if _length(short) > _length(long):
        short, long, long_words = long, short, my_words
    if len(short) == 0:  # What one has and the other lacks may be a middle initial.
        return shares and len(long) <= 1 and _is_plain(long)
    is_short = (
        long_words - SKIPPED_WORDS <= len(short) <= min(LONGEST_ABBREVIATION, _length(long) - 2)
    )
    return is_short and _is_plain(short) and _abbreviates(short, long, shares)


@inlined
def _abbreviates(short: Array, long: Array, is_among_equal_words: bool) -> bool:
    found = 0  # how many of its letters the full form has, in their order
    for letter in long:
        found += found < len(short) and letter == short[found]
    is_outline = is_among_equal_words and found == len(short) and short[0] == long[0]
    return is_outline or _equal(short, long[: len(short)])


@inlined
def _split(text: Array, words: Array) -> int:
    """List the start and end of each word, and return their count. An email address is one word."""
    count = at = 0
    while at < len(text):
        end, is_address = at, False
        while end < len(text) and CLASSES[text[end]] != SPACE:
            is_address |= end > at + 1 and text[end - 1] == AT
            end += 1
        while at < end:
            start = at
            while at < end and (is_address or CLASSES[text[at]] >= UNDERSCORE):
                at += 1
            words[count, 0], words[count, 1] = start, at
            count += at > start
            at += at == start
        at += 1
    return count


@inlined
def _lacking(
    text: Array, words: Array, other: Array, others: Array, out: Array
) -> tuple[int, int, bool]:
    """Write the distinct words that the other text lacks to `out`, end to end.

    Return their length, their number, and whether the other has any word of this text.
    """
    length, count, shares = 0, 0, False
    for number in range(len(words)):
        word = text[words[number, 0] : words[number, 1]]
        if _is_among(word, other, others):
            shares = True
        elif not _is_among(word, text, words[:number]):
            count += 1
            for letter in word:
                out[length] = letter
                length += 1
    return length, count, shares


@inlined
def _is_among(word: Array, text: Array, words: Array) -> bool:
    is_found = False
    for number in range(len(words)):
        is_found = is_found or _equal(word, text[words[number, 0] : words[number, 1]])
    return is_found


@inlined
def _equal(one: Array, other: Array) -> bool:
    at = 0
    while len(one) == len(other) and at < len(one) and one[at] == other[at]:
        at += 1
    return at == len(one) == len(other)


@inlined
def _is_plain(text: Array) -> bool:
    is_plain = True
    for letter in text:
        is_plain &= CLASSES[letter] == PLAIN_LETTER
    return is_plain


@inlined
def _length(text: Array) -> int:
    """Count the characters. In UTF-8, the later bytes of one start with the bits 10."""
    count = 0
    for byte in text:
        count += byte >> 6 != 2
    return count
