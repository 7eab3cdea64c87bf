"""The names of all that the networks are shown, in order.

The weights are stored with these names, and are refused if they were fitted to any others.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.api import Array

# Of each field: where it stands, how it and its column look, and how duplicates differ in it.
SLOTS = [
    *("first word", "second word", "third word", "next words", "late words"),
    *("short number", "long number", "code", "measure", "date", "amount"),
]
LOOKS = ["present", "rarity", "spread", "unique", "letters", "mass"]
HABITS = ["agrees", "nearly agrees", "conflicts", "faces a blank"]
TRAITS = [
    *SLOTS,
    *LOOKS,
    *(f"column {look}" for look in (*LOOKS, "length", "wordy")),
    "columns",
    "survival",
    *(
        f"{scope} {habit} in {pairs}"
        for pairs in ("duplicates", "near misses")
        for scope in ("field", "column")
        for habit in HABITS
    ),
    "duplicates seen",
]

# Of each pair and field, as `amounts.py` explains them.
EVIDENCE = [
    *("agreed", "agreed count", "agreed lasting", "near", "near established"),
    *("conflict", "conflict count", "lighter unfound", "heavier unfound", "unopposed"),
    *("surprise", "cell agrees", "cell conflicts"),
]

# Of each pair, as either of its records sees it among its other pairs. `standing.py` fills them in.
VIEWS = [
    *("better rivals", "margin over any rival", "margin over the next rival"),
    *("third neighbour", "sixth neighbour", "twelfth neighbour"),
    *("shared neighbours", "similar bridge", "sure bridge", "best score elsewhere"),
    *("mean score there", "mean similarity there", "best similarity there", "share scored there"),
    *("mean similarity at home", "size of home"),
]
STANDINGS = [
    "similarity",
    "rough score",
    *(f"{end} {view}" for end in ("lesser", "greater") for view in VIEWS),
]

# Of the table, as it bears on a pair of some similarity and pattern.
RANKS = (0, 1, 3, 9)
SHIFTS = ((0, -15), (0, 10), (1, -15))  # a rank, and so many hundredths of similarity
BY_SIMILARITY = [
    *(f"rank {rank} reaches it" for rank in RANKS),
    *(f"rank {rank} reaches it {shift:+}" for rank, shift in SHIFTS),
    *(f"mean reach of rank {rank}" for rank in RANKS),
    *(f"rank {rank} reaches 0.7" for rank in RANKS[:3]),
    "clean sources",
    "size",
]
PATTERNS = 9
OF_THE_TABLE = [
    *BY_SIMILARITY,
    *("leading words agree", "other words agree"),
    *(f"its pattern among {pairs}" for pairs in ("pairs", "duplicates")),
    *(f"pattern {n} among {pairs}" for pairs in ("pairs", "duplicates") for n in range(PATTERNS)),
]
CONTEXT = [*STANDINGS, *OF_THE_TABLE]

ALL = [*TRAITS, *EVIDENCE, *CONTEXT]


def in_order(names: Sequence[str], columns: Mapping[str, Array]) -> Array:
    """Named features as the columns of one array."""
    if columns.keys() != {*names}:
        raise ValueError(f"the features {columns.keys() ^ {*names}} are missing or have no place")
    return np.column_stack(np.broadcast_arrays(*(columns[name] for name in names)))
