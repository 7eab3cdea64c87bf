"""What a sample of the table says of each field: how it looks, and how duplicates differ in it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pipeline.api import Array

from . import amounts
from .features import PATTERNS
from .token_layout import LEADING_SLOTS, SLOTS

MOST_FIELDS = 40
OTHER_FIELDS = (-1, 0)
PRIOR_PAIRS = 3  # a token's own record counts for as much as its field's once it has this many
LINEAR_AMOUNTS = [
    amounts.AGREED,
    amounts.CONFLICT,
    amounts.LIGHTER_UNFOUND,
    amounts.HEAVIER_UNFOUND,
]


class Habits(NamedTuple):
    """The part of a profile that the compiled loops read."""

    fields: Array  # of each column and slot
    field_survival: Array
    tokens: Array
    tallies: Array
    coefficients: Array
    intercept: float


def _zeros(*shape: int) -> Callable[[], Array]:
    return lambda: np.zeros(shape)


@dataclass(frozen=True)
class Profile:
    columns: int
    fields: list[tuple[int, int]]  # column and slot, and then `OTHER_FIELDS`
    traits: Array = field(default_factory=_zeros(1, 0))  # for each field
    typical: Array = field(default_factory=_zeros(2, 1, 0))  # a duplicate, a near miss
    field_survival: Array = field(default_factory=_zeros(MOST_FIELDS))
    tokens: list[int] = field(default_factory=list)  # hashes, in order
    token_tallies: Array = field(default_factory=_zeros(0, 2))  # survived, could have
    prevalence: Array = field(
        default_factory=_zeros(2, PATTERNS)
    )  # among all pairs, among duplicates
    by_similarity: Array = field(default_factory=_zeros(0, 0))
    # Of the linear model. The last is the intercept.
    coefficients: Array = field(default_factory=_zeros(MOST_FIELDS * len(LINEAR_AMOUNTS) + 1))

    # Between clean sources, the belief in a pair for each step of `standouts.py`.
    by_network: Array = field(default_factory=_zeros(0))
    by_decoys: Array = field(default_factory=_zeros(0))

    # The shortcuts of a large table, each with its coefficients and its bounds. See `cascade.py`.
    least_closeness: int = 0
    standing: Array = field(default_factory=_zeros(1))
    standing_bounds: Array = field(default_factory=_zeros(0, 2))
    blend: Array = field(default_factory=_zeros(1))
    linear_bounds: Array = field(default_factory=_zeros(0, 2))

    def to_json(self) -> dict[str, Any]:
        # Rounded, since the last bits of a sum may differ from one processor to another.
        values = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {
            name: value.round(4).tolist() if isinstance(value, np.ndarray) else value
            for name, value in values.items()
        }

    @classmethod
    def from_json(cls, model: dict[str, Any]) -> Profile:
        arrays = model.keys() - {"columns", "fields", "tokens", "least_closeness"}
        converted: dict[str, Any] = {name: np.array(model[name], np.float32) for name in arrays}
        return cls(**model | converted)

    @property
    def differs_throughout(self) -> bool:
        """Whether the network rejects most of the pairs that stand out beyond chance."""
        standing_out = self.by_decoys > 0.5
        return bool(standing_out.any() and self.by_network[standing_out].max() < 0.5)

    @cached_property
    def habits(self) -> Habits:
        numbers = np.full((self.columns, SLOTS), len(self.fields) - 1)
        for number, (column, slot) in enumerate(self.fields[:-1]):
            numbers[column, slot] = number
        return Habits(
            numbers,
            self.field_survival.astype(np.float32),
            np.array(self.tokens, np.uint32),
            self.token_tallies.reshape(-1, 2).astype(np.float32, "C"),
            self.coefficients[:-1].reshape(-1, len(LINEAR_AMOUNTS)).astype(np.float32),
            float(self.coefficients[-1]),
        )

    def pattern(self, evidence: Array) -> tuple[Array, Array]:
        """Which of a few patterns each pair has, from how far its leading words and the rest agree.

        Where many pairs agree in name alone, people move. Where few do, those are namesakes.
        """
        from .arithmetic import pooled

        leading = np.array([column >= 0 and slot < LEADING_SLOTS for column, slot in self.fields])
        sums = pooled(evidence, np.stack([leading, ~leading], axis=1).astype(np.float32))
        agreed, unfound = sums[:, :, amounts.AGREED], sums[:, :, amounts.LIGHTER_UNFOUND]
        shares = agreed / (agreed + unfound + np.float32(0.02))
        lead, rest = np.digitize(shares[:, 0], [0.45, 0.8]), np.digitize(shares[:, 1], [0.3, 0.7])
        return 3 * lead + rest, shares

    def context(self, similarity: Array, evidence: Array) -> Array:
        """What the table says of each pair's similarity and of its pattern, and of all patterns."""
        pattern, shares = self.pattern(evidence)
        bins = len(self.by_similarity)
        rows = self.by_similarity[np.minimum(similarity * bins, bins - 1).astype(int)]
        table = np.broadcast_to(self.prevalence.ravel(), (len(pattern), self.prevalence.size))
        return np.hstack([rows, shares, self.prevalence.T[pattern], table], dtype=np.float32)
