"""Cuts normalised cells into words, in a compiled loop over their UTF-8 bytes.

A word is a run of letters and digits, a decimal number with its unit, or a coordinate. Text in a
script without spaces gives its pairs of adjacent characters.
"""

import functools

import numpy as np
import polars as pl

from pipeline.api import Array, Ragged, Table, inlined, precompiled

LONGEST_WORD = 40  # in characters
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
SEPARATOR, LETTER, DIGIT, UNSPACED = range(4)  # the classes of characters
SPACE, MINUS, POINT, ZERO, UNDERSCORE, SMALL_A, SMALL_Z, DEGREE = map(ord, " -.0_az°")
ASCII, LAST_PLANE_OF_LETTERS = 128, 0x40000


def words(cells: pl.Series) -> Table:
    """Return the `text` of each word, with the position of its `cell`."""
    texts = Ragged.of(cells)
    most = len(texts.values) + 1  # Pairs of characters take twice as many bytes.
    found = Ragged(np.zeros(most, np.int64), np.empty(2 * most, np.uint8))
    owners = np.empty(most, np.uint32)
    count = scan(texts, _classes(texts), found, owners)
    return Table({"cell": owners[:count], "text": found.first(count).column(pl.String)})


def _classes(texts: Ragged) -> Array:
    return _class_table(ASCII if texts.values.max(initial=0) < ASCII else LAST_PLANE_OF_LETTERS)


@functools.cache
def _class_table(size: int) -> Array:
    """Return the class of each code point under `size`."""
    codes = np.arange(size, dtype="<u4")
    everything = pl.Series([codes.tobytes().decode("utf-32-le", "replace")])
    table = np.full(size, SEPARATOR, np.uint8)
    patterns = {LETTER: r"\p{L}\p{N}\p{M}", DIGIT: r"\d", UNSPACED: UNSPACED_SCRIPTS}
    for number, pattern in patterns.items():
        for run in everything.str.extract_all(f"[{pattern}]+")[0]:
            table[ord(run[0]) : ord(run[-1]) + 1] = number
    return table


@precompiled
def scan(cells: Ragged, classes: Array, found: Ragged, owners: Array) -> int:
    """Write each word to `found` and its cell to `owners`, and return the number of words."""
    text = cells.values
    count = 0
    for cell in range(len(cells.starts) - 1):
        at, end = cells.starts[cell], cells.starts[cell + 1]
        while at < end:
            if _class_at(text, at, end, classes) == UNSPACED:
                stop = _run_end(text, at, end, classes)
                added = _add_character_pairs(text, at, stop, found, count)
            else:
                stop = _word_end(text, at, end, classes)
                added = _add_word(text, at, stop, classes, found, count) if stop > at else 0
            for word in range(count, count + added):
                owners[word] = cell
            count += added
            at = max(stop, _next(text, at))
    return count


@inlined
def _word_end(text: Array, start: int, end: int, classes: Array) -> int:
    """Return where the word at `start` ends, or `start` itself if there is none."""
    is_signed = text[start] == MINUS
    whole = _digits_end(text, start + is_signed, end, classes)
    if whole > start + is_signed:
        at = whole
        if at < end and text[at] == POINT and _class_at(text, at + 1, end, classes) == DIGIT:
            at = _digits_end(text, at + 1, end, classes)
        if at < end and _code_at(text, at) == DEGREE:
            return _next(text, at)
        if at > whole and not is_signed:
            while at < end and SMALL_A <= text[at] <= SMALL_Z:
                at += 1
            is_border = _class_at(text, at, end, classes) == SEPARATOR
            if at == end or (is_border and text[at] != UNDERSCORE):
                return at
    at = start if is_signed else whole
    while LETTER <= _class_at(text, at, end, classes) <= DIGIT:
        at = _next(text, at)
    return at


@inlined
def _add_word(text: Array, start: int, end: int, classes: Array, found: Ragged, count: int) -> int:
    """Add a word, without a number's leading zeros and cut to `LONGEST_WORD`. Return 1."""
    if text[start] == ZERO and _digits_end(text, start, end, classes) == end:
        while text[start] == ZERO and start + 1 < end:
            start += 1
    if end - start > LONGEST_WORD:
        at = start
        for _ in range(LONGEST_WORD):
            at = _next(text, at) if at < end else at
        end = at
    found.starts[count + 1] = _copy(text, start, end, found.values, found.starts[count])
    return 1


@inlined
def _run_end(text: Array, at: int, end: int, classes: Array) -> int:
    """Return the end of a run in a script without spaces. It goes on over single spaces."""
    following = at
    while _class_at(text, following, end, classes) == UNSPACED:
        at = _next(text, following)
        following = at + int(at < end and text[at] == SPACE)
    return at


@inlined
def _add_character_pairs(text: Array, at: int, end: int, found: Ragged, count: int) -> int:
    """Add each pair of adjacent characters, or a lone character, and return how many."""
    added = 0
    while added == 0 or _next(text, at) < end:
        after = _next(text, at)
        written = _copy(text, at, after, found.values, found.starts[count + added])
        if after < end:
            at = after + int(text[after] == SPACE)
            written = _copy(text, at, _next(text, at), found.values, written)
        added += 1
        found.starts[count + added] = written
    return added


@inlined
def _digits_end(text: Array, at: int, end: int, classes: Array) -> int:
    while _class_at(text, at, end, classes) == DIGIT:
        at = _next(text, at)
    return at


@inlined
def _class_at(text: Array, at: int, end: int, classes: Array) -> int:
    if at >= end:
        return SEPARATOR
    code = _code_at(text, at)
    return int(classes[np.uint64(code)]) if code < len(classes) else SEPARATOR


@inlined
def _code_at(text: Array, at: int) -> int:
    """Decode the character that starts at this byte."""
    code = np.int64(text[np.uint64(at)])
    if code >= ASCII:
        after = _next(text, at)
        code &= 0x7F >> after - at
        for byte in range(at + 1, after):
            code = code << 6 | np.int64(text[byte]) & 0x3F
    return int(code)


@inlined
def _next(text: Array, at: int) -> int:
    """Return where the next character starts."""
    first = text[np.uint64(at)]
    return at + (1 if first < ASCII else 2 + int(first >= 0xE0) + int(first >= 0xF0))


@inlined
def _copy(text: Array, start: int, end: int, out: Array, to: int) -> int:
    for at in range(start, end):
        out[np.uint64(to + at - start)] = text[np.uint64(at)]
    return to + end - start
