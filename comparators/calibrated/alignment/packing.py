"""Packs tokens into the compact arrays that the aligner reads."""

import numpy as np

from pipeline.api import Array, Ragged, Table, cell_places, emphases, enum_numbers, runs

from .parsing import parse_tokens
from .token_layout import FULL, TOKEN, smoothed_size


def pack(table: Table, size: int, comparisons: Array | int = 0) -> tuple[Array, list[Ragged]]:
    """Return the numbers of the records that have tokens, with those tokens and their letters.

    `table` has one row for each token, `size` is the number of records in the whole input, and
    `comparisons` holds the index of each token's comparison.
    """
    starts = runs(table["record"].to_numpy())
    position, length = cell_places(table)
    frequency = table["frequency"].to_numpy()
    population = smoothed_size(size)

    tokens = np.zeros(table.height, TOKEN)
    tokens["comparison"] = comparisons
    tokens["column"] = enum_numbers(table["column"])
    tokens["emphasis"] = FULL * emphases(position, length) + 0.5
    tokens["rarity"] = np.log(1 + population / frequency) * (FULL / np.log(1 + population)) + 0.5
    for name, counts in {
        "position": position,
        "cell_length": length,
        "frequency": frequency,
    }.items():
        tokens[name] = np.minimum(counts, FULL)

    texts = Ragged.of(table["text"])
    letters = Ragged(np.zeros_like(starts), np.empty(len(texts.values) + 1, np.uint8))
    parse_tokens(texts, Ragged(starts, tokens), letters)
    return table["record"].to_numpy()[starts[:-1]], [Ragged(starts, tokens), letters]
