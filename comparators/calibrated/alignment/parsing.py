"""The compiled loop that derives each token's hash, shape and slot from its text."""

import numpy as np

from pipeline.api import Array, Ragged, inlined, precompiled

from .token_layout import (
    AMOUNT,
    BASE,
    CODE,
    COORDINATE,
    DATE,
    FULL,
    HASHES,
    LONG_NUMBER,
    MEASURE,
    SHORT_NUMBER,
    WORD,
)

ZERO, POINT, MINUS = map(ord, "0.-")
DEGREE = 128 + int.from_bytes("°".encode()) % 127
SLOT_OF_WORD = np.array([0, 1, 2, 3, 3, 3, 4], np.uint8)
SLOT_OF_SHAPE = np.array([0, 5, 6, 7, 8, 9, 10, 10], np.uint8)


@precompiled
def parse_tokens(texts: Ragged, records: Ragged, letters: Ragged) -> None:
    """Fill in the fields of the tokens in `records` that depend on their UTF-8 `texts`.

    It also writes each text to `letters` with one byte for each character, in any script. Only
    the first 255 are kept.
    """
    tokens = records.values
    end = 0
    words = 0
    for record in range(len(records.starts) - 1):
        first, last = records.starts[record], records.starts[record + 1]
        for at in range(first, last):
            token = tokens[at]
            start = end
            letter = 0
            stop = texts.starts[at + 1]
            hashed = 0
            for byte in range(texts.starts[at], stop):
                letter = letter << 8 | texts.values[byte]
                if byte + 1 == stop or texts.values[byte + 1] >> 6 != 2:  # a character ends
                    short = letter if letter < 128 else 128 + letter % 127
                    hashed = (hashed * BASE + letter) & (HASHES - 1)
                    letters.values[end] = short
                    end += end - start < FULL
                    letter = 0
            token["length"] = end - start
            token["shape"] = shape = _shape(letters.values, start, end)
            token["hash"] = hashed
            words = words if token["position"] else 0
            token["slot"] = SLOT_OF_SHAPE[shape] if shape != WORD else SLOT_OF_WORD[min(words, 6)]
            words += shape == WORD
        letters.starts[record + 1] = end

        for at in range(first, last):
            copies = 0
            for other in range(first, last):
                copies += tokens[other]["hash"] == tokens[at]["hash"]
            tokens[at]["copies"] = min(copies, FULL)


@inlined
def _shape(letters: Array, start: int, end: int) -> int:
    """Return which of the shapes in `token_layout` a token's letters have."""
    digits = points = value = last = 0
    for at in range(start, end):
        if ZERO <= letters[at] < ZERO + 10:
            digits += 1
            value = 10 * value % 10**8 + letters[at] - ZERO
            last = at
        points += letters[at] == POINT
    rest = end - start - digits - points
    if not digits:
        return WORD
    if digits == end - start:
        is_day = 15_000_000 <= value < 21_000_000 and value % 10_000 < 2_000 and value % 100 < 40
        return SHORT_NUMBER if digits <= 4 else DATE if digits == 8 and is_day else LONG_NUMBER
    if letters[end - 1] == DEGREE and rest == 1 + (letters[start] == MINUS):
        return COORDINATE
    if 2 <= rest == end - 1 - last <= 3:
        return MEASURE
    return AMOUNT if points == 1 and not rest else CODE
