"""The fixed-size record that represents a token in the compiled loops."""

import numpy as np

# A token's shapes, as in ada, 12, 94103, ab12, 32gb, 19710309, 29.99 and 51.45°.
WORD, SHORT_NUMBER, LONG_NUMBER, CODE, MEASURE, DATE, AMOUNT, COORDINATE = range(8)
# A field is a column and a slot. A word's slot is its position among the cell's words, and any
# other token's slot is its shape.
SLOTS, WORD_SLOTS, LEADING_SLOTS = 11, 5, 3
FULL = 255  # fractions are stored in one byte, in which this is 1
# Added to the number of records, since a small table cannot show that a token is common.
RARITY_PRIOR = 300
# a polynomial hash, so that two tokens' hashes give that of their join
BASE, HASHES = 1_000_003, 2**31

TOKEN = np.dtype(
    [
        ("hash", np.uint32),
        ("column", np.uint16),
        ("length", np.uint8),  # its letters follow those of the token before
        ("shape", np.uint8),
        ("slot", np.uint8),
        ("position", np.uint8),  # in its cell
        ("cell_length", np.uint8),
        ("emphasis", np.uint8),  # a weight for its position and its cell's length
        ("rarity", np.uint8),  # its inverse document frequency, scaled to `FULL`
        ("frequency", np.uint8),
        ("comparison", np.uint8),
        ("copies", np.uint8),  # how often the record has it; the copies share one token's weight
    ],
    align=True,
)


def smoothed_size(size: int) -> float:
    """Return the number of records against which a token's rarity is measured.

    It is rounded, so that adding a few records seldom changes any rarity.
    """
    return float(2 ** (round(8 * np.log2(size + RARITY_PRIOR)) / 8))
