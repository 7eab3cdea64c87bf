"""Splits cells into words."""

import string

import numpy as np
import polars as pl

from pipeline.api import Array, Ragged, Table, inlined, precompiled

# Only scripts with upper and lower case. In the others, one edit makes another word.
LETTERS = r"\b[\p{Lu}\p{Ll}][\p{Lu}\p{Ll}\p{M}]*"
LEAST_DIGITS = 7
PHONE_OR_ID = rf"^\+?[ ()/-]*(\d[ ()/-]*){{{LEAST_DIGITS},}}$"
# The classes of bytes are bits. A `SPACER` may stand between the digits of a phone number.
LETTER, DIGIT, UNDERSCORE, SPACER, OTHER, BEYOND_ASCII = (1 << bit for bit in range(6))
CLASSES = np.repeat(np.array([OTHER, BEYOND_ASCII], np.uint8), 128)
CLASSES[[*string.ascii_letters.encode()]], CLASSES[[*string.digits.encode()]] = LETTER, DIGIT
CLASSES[ord("_")], CLASSES[[*b" ()/-"]] = UNDERSCORE, SPACER
PLUS = ord("+")


def words(texts: pl.Series) -> Table:
    """Return each `word` of each `row`: its runs of letters, or all digits of a long number."""
    cells = Ragged.of(texts)
    most = len(cells.values) // 2 + len(texts) + 1
    found = Ragged(np.zeros(most + 1, np.int64), np.empty(len(cells.values), np.uint8))
    rows, is_left = np.empty(most, np.uint32), np.zeros(len(texts), np.uint8)
    count = split_ascii(cells, found, rows, is_left)
    plain = Table({"row": rows[:count], "word": found.first(count).column(pl.String)})
    if not is_left.any():
        return plain
    others, text = texts.to_frame("word").with_row_index("row").filter(is_left > 0), pl.col("word")
    is_number = text.str.contains(PHONE_OR_ID)
    lettered = others.filter(~is_number).with_columns(text.str.extract_all(LETTERS))
    numbers = others.filter(is_number).with_columns(text.str.replace_all(r"\D+", ""))
    return pl.concat([plain, lettered.explode("word").drop_nulls(), numbers])


@precompiled
def split_ascii(cells: Ragged, found: Ragged, rows: Array, is_left: Array) -> int:
    """Find what the patterns would in ASCII cells, and mark the others. Return the words' count."""
    count, text = 0, cells.values
    for row in range(len(is_left)):
        start, end = cells.starts[row], cells.starts[row + 1]
        present = digits = 0
        for at in range(start + int(start < end and text[start] == PLUS), end):
            present |= CLASSES[text[np.uint64(at)]]
            digits += CLASSES[text[np.uint64(at)]] == DIGIT
        first = count
        if present & BEYOND_ASCII:
            is_left[row] = 1
        elif present & LETTER:
            count = _add_runs_of_letters(text, start, end, found, count)
        elif digits >= LEAST_DIGITS and not present & (UNDERSCORE | OTHER):
            count = _add_digits(text, start, end, found, count)
        for word in range(first, count):
            rows[word] = row
    return count


@inlined
def _add_runs_of_letters(text: Array, at: int, end: int, found: Ragged, count: int) -> int:
    """Letters that follow a digit or an underscore start no word."""
    written, before = found.starts[count], OTHER
    while at < end:
        if CLASSES[text[np.uint64(at)]] == LETTER and before & (SPACER | OTHER):
            while at < end and CLASSES[text[np.uint64(at)]] == LETTER:
                found.values[np.uint64(written)] = text[np.uint64(at)]
                written, at = written + 1, at + 1
            count += 1
            found.starts[count] = written
        else:
            before, at = CLASSES[text[np.uint64(at)]], at + 1
    return count


@inlined
def _add_digits(text: Array, start: int, end: int, found: Ragged, count: int) -> int:
    written = found.starts[count]
    for at in range(start, end):
        found.values[np.uint64(written)] = text[np.uint64(at)]
        written += CLASSES[text[np.uint64(at)]] == DIGIT
    found.starts[count + 1] = written
    return count + 1
