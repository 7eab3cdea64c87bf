"""The row of numbers that stands for a token in the compiled loops."""

import numpy as np

# A token's shapes, as in ada, 12, 94103, ab12, 32gb, 19710309, 29.99 and 51.45°.
WORD, SHORT_NUMBER, LONG_NUMBER, CODE, MEASURE, DATE, AMOUNT, COORDINATE = range(8)
# A field is a column and a slot: a word's place among its cell's words, or another token's shape.
SLOTS, WORD_SLOTS, LEADING_SLOTS = 11, 5, 3
FULL = 255  # stands for 1
SMALLEST_CROWD = 300
BASE, HASHES = 1_000_003, 2**31  # the hash of two words joined follows from theirs

TOKEN = np.dtype(
    [
        ("hash", np.uint32),
        ("letter_set", np.uint32),
        ("start", np.uint32),  # among its record's letters
        ("column", np.uint16),
        ("length", np.uint8),
        ("shape", np.uint8),
        ("slot", np.uint8),
        ("place", np.uint8),  # in its cell
        ("cell_length", np.uint8),
        ("emphasis", np.uint8),
        ("rarity", np.uint8),
        ("frequency", np.uint8),
        ("fact", np.uint8),
        ("copies", np.uint8),  # a word that a record repeats in several columns counts once in all
    ],
    align=True,
)


def crowd_of(size: int) -> float:
    """The number of records among which a token's rarity is reckoned.

    In a small table nothing is known to be common. It is rounded, so that a few more records
    seldom change it.
    """
    return float(2 ** (round(8 * np.log2(size + SMALLEST_CROWD)) / 8))
