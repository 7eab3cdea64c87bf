"""The names of the network's inputs, in order.

The weights file stores these strings, and is refused if they differ. Changing one therefore means
training again.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.api import Array

# Field features: the field's slot, statistics of its tokens and of its column's, and how often it
# agrees in matches and in near misses. "survival" is the field's m probability.
SLOTS = [
    "first word",
    "second word",
    "third word",
    "next words",
    "late words",
    "short number",
    "long number",
    "code",
    "measure",
    "date",
    "amount",
]
TOKEN_STATISTICS = ["present", "rarity", "spread", "unique", "letters", "mass"]
AGREEMENT_RATES = ["agrees", "nearly agrees", "conflicts", "faces a blank"]
FIELD_FEATURES = [
    *SLOTS,
    *TOKEN_STATISTICS,
    *(f"column {look}" for look in (*TOKEN_STATISTICS, "length", "wordy")),
    "columns",
    "survival",
    *(
        f"{scope} {habit} in {pairs}"
        for pairs in ("duplicates", "near misses")
        for scope in ("field", "column")
        for habit in AGREEMENT_RATES
    ),
    "duplicates seen",
]

# Pair features, for each field. `pair_feature.py` explains them.
PAIR_FEATURES = [
    "agreed",
    "agreed count",
    "agreed lasting",
    "near",
    "near established",
    "conflict",
    "conflict count",
    "lighter unfound",
    "heavier unfound",
    "unopposed",
    "surprise",
    "cell agrees",
    "cell conflicts",
]

# Neighbour features: how a pair compares with the other candidates of one of its records.
# `neighbour_loop.py` explains them. The network gets the lesser and the greater of the two sides.
NEIGHBOUR_FEATURES_OF_A_SIDE = [
    "better rivals",
    "margin over any rival",
    "margin over the next rival",
    "third neighbour",
    "sixth neighbour",
    "twelfth neighbour",
    "shared neighbours",
    "similar bridge",
    "sure bridge",
    "best score elsewhere",
    "mean score there",
    "mean similarity there",
    "best similarity there",
    "share scored there",
    "mean similarity at home",
    "size of home",
]
NEIGHBOUR_FEATURES = [
    "similarity",
    "rough score",
    *(f"{end} {view}" for end in ("lesser", "greater") for view in NEIGHBOUR_FEATURES_OF_A_SIDE),
]

# Table features: how common a pair's similarity and agreement pattern are in this table.
RANKS = (0, 1, 3, 9)
# a neighbour's rank, and a shift in hundredths of similarity
SHIFTS = ((0, -15), (0, 10), (1, -15))
BY_SIMILARITY = [
    *(f"rank {rank} reaches it" for rank in RANKS),
    *(f"rank {rank} reaches it {shift:+}" for rank, shift in SHIFTS),
    *(f"mean reach of rank {rank}" for rank in RANKS),
    *(f"rank {rank} reaches 0.7" for rank in RANKS[:3]),
    "clean sources",
    "size",
]
PATTERNS = 9
TABLE_FEATURES = [
    *BY_SIMILARITY,
    "leading words agree",
    "other words agree",
    *(f"its pattern among {pairs}" for pairs in ("pairs", "duplicates")),
    *(f"pattern {n} among {pairs}" for pairs in ("pairs", "duplicates") for n in range(PATTERNS)),
]
CONTEXT = [*NEIGHBOUR_FEATURES, *TABLE_FEATURES]

ALL = [*FIELD_FEATURES, *PAIR_FEATURES, *CONTEXT]


def in_order(names: Sequence[str], columns: Mapping[str, Array]) -> Array:
    """Stack named features as the columns of one array, in the order of `names`."""
    if columns.keys() != {*names}:
        raise ValueError(f"the features {columns.keys() ^ {*names}} are missing or have no place")
    return np.column_stack(np.broadcast_arrays(*(columns[name] for name in names)))
