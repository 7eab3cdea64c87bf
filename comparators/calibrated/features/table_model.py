"""What is learned about one table: its field statistics, and the models of its shortcuts.

A field is a column together with a slot, such as the first word of `name` or a date in `notes`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pipeline.api import Array

from ..alignment.token_layout import LEADING_SLOTS, SLOTS
from ..arithmetic import pooled
from . import pair_feature
from .feature_names import PATTERNS

MAX_FIELDS = 40
OTHER_FIELDS = (-1, 0)  # stands for all the fields that are too light to be listed
PRIOR_PAIRS = 3  # the weight of a field's m probability as the prior for a token's, in pairs
LINEAR_FEATURES = [
    pair_feature.AGREED,
    pair_feature.CONFLICT,
    pair_feature.LIGHTER_UNMATCHED,
    pair_feature.HEAVIER_UNMATCHED,
]


class FieldStatistics(NamedTuple):
    """The part of a `TableModel` that the compiled loops read."""

    fields: Array  # the index of the field for each column and slot
    field_m: Array
    tokens: Array
    token_counts: Array
    coefficients: Array
    intercept: float


def _zeros(*shape: int) -> Callable[[], Array]:
    return lambda: np.zeros(shape)


@dataclass(frozen=True)
class TableModel:
    """Everything but the score bounds that `Calibrated.fit` learns. It is stored as JSON."""

    columns: int
    fields: list[tuple[int, int]]  # column and slot, and then `OTHER_FIELDS`
    field_features: Array = field(default_factory=_zeros(1, 0))  # one row for each field
    # the mean pair features of a match, and of a near miss
    typical: Array = field(default_factory=_zeros(2, 1, 0))
    field_m: Array = field(default_factory=_zeros(MAX_FIELDS))
    # the sorted hashes of tokens with their own m probability
    tokens: list[int] = field(default_factory=list)
    # for each of those tokens: the matches that kept it, and those that could have
    token_counts: Array = field(default_factory=_zeros(0, 2))
    # How common each agreement pattern is among all pairs, and among matches.
    prevalence: Array = field(default_factory=_zeros(2, PATTERNS))
    by_similarity: Array = field(default_factory=_zeros(0, 0))
    # The linear model's coefficients, with the intercept last.
    coefficients: Array = field(default_factory=_zeros(MAX_FIELDS * len(LINEAR_FEATURES) + 1))

    # For clean sources: the match probability in each margin bin of `best_match.py`.
    by_network: Array = field(default_factory=_zeros(0))
    by_decoys: Array = field(default_factory=_zeros(0))

    # The shortcuts for a large table (see `cascade.py`). The `keep_` model decides whether the
    # previous round's score is kept. `blend` combines that score with the linear model's.
    least_closeness: int = 0
    keep_coefficients: Array = field(default_factory=_zeros(1))
    keep_cutoffs: Array = field(default_factory=_zeros(0, 2))
    blend: Array = field(default_factory=_zeros(1))
    linear_cutoffs: Array = field(default_factory=_zeros(0, 2))

    def to_json(self) -> dict[str, Any]:
        # Rounded, since the last bits of a sum may differ from one processor to another.
        values = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {
            name: value.round(4).tolist() if isinstance(value, np.ndarray) else value
            for name, value in values.items()
        }

    @classmethod
    def from_json(cls, model: dict[str, Any]) -> TableModel:
        arrays = model.keys() - {"columns", "fields", "tokens", "least_closeness"}
        converted: dict[str, Any] = {name: np.array(model[name], np.float32) for name in arrays}
        return cls(**model | converted)

    def without_shortcuts(self) -> TableModel:
        return replace(self, least_closeness=0, linear_cutoffs=np.zeros((0, 2)))

    @property
    def differs_throughout(self) -> bool:
        """Whether the network rejects most best matches, though decoys show them to be real."""
        standing_out = self.by_decoys > 0.5
        return bool(standing_out.any() and self.by_network[standing_out].max() < 0.5)

    @cached_property
    def statistics(self) -> FieldStatistics:
        numbers = np.full((self.columns, SLOTS), len(self.fields) - 1)
        for number, (column, slot) in enumerate(self.fields[:-1]):
            numbers[column, slot] = number
        return FieldStatistics(
            numbers,
            self.field_m.astype(np.float32),
            np.array(self.tokens, np.uint32),
            self.token_counts.reshape(-1, 2).astype(np.float32, "C"),
            self.coefficients[:-1].reshape(-1, len(LINEAR_FEATURES)).astype(np.float32),
            float(self.coefficients[-1]),
        )

    def pattern(self, pair_features: Array) -> tuple[Array, Array]:
        """Return each pair's agreement pattern, and the two shares that it is binned from.

        The shares are how much of the cells' leading words agrees, and how much of the rest. If
        many pairs agree in name alone, people in this table move house; if few do, they are
        namesakes.
        """
        leading = np.array([column >= 0 and slot < LEADING_SLOTS for column, slot in self.fields])
        sums = pooled(pair_features, np.stack([leading, ~leading], axis=1).astype(np.float32))
        agreed = sums[:, :, pair_feature.AGREED]
        unmatched = sums[:, :, pair_feature.LIGHTER_UNMATCHED]
        shares = agreed / (agreed + unmatched + np.float32(0.02))
        lead, rest = np.digitize(shares[:, 0], [0.45, 0.8]), np.digitize(shares[:, 1], [0.3, 0.7])
        return 3 * lead + rest, shares

    def context(self, similarity: Array, pair_features: Array) -> Array:
        """Return the table features of each pair, in the order of `TABLE_FEATURES`."""
        pattern, shares = self.pattern(pair_features)
        bins = len(self.by_similarity)
        rows = self.by_similarity[np.minimum(similarity * bins, bins - 1).astype(int)]
        table = np.broadcast_to(self.prevalence.ravel(), (len(pattern), self.prevalence.size))
        return np.hstack([rows, shares, self.prevalence.T[pattern], table], dtype=np.float32)
