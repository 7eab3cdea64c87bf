"""What a sample of the table says of each field: how it looks, and how duplicates differ in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Array

from . import amounts
from .packing import LEADING_SLOTS, SLOTS

MOST_FIELDS = 40
PATTERNS = 9
PRIOR_PAIRS = 3  # a token's own record counts for as much as its field's once it has this many


@dataclass(frozen=True)
class Profile:
    records: int
    fields: list[tuple[str, int]]  # column and slot; the last stands for all the others
    traits: Array = field(default_factory=lambda: np.zeros((1, 0)))  # for each field
    typical: Array = field(default_factory=lambda: np.zeros((2, 1, 0)))  # a duplicate, a near miss
    field_survival: Array = field(default_factory=lambda: np.zeros(MOST_FIELDS))
    tokens: Array = field(default_factory=lambda: np.zeros(0, np.uint64))  # in order
    token_tallies: Array = field(default_factory=lambda: np.zeros((0, 2)))  # survived, could have
    prevalence: Array = field(default_factory=lambda: np.zeros((2, PATTERNS)))  # all, duplicates
    coefficients: Array = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def blank(cls, records: int) -> Profile:
        return cls(records, [("", 0)])

    def to_json(self) -> dict[str, Any]:
        # Rounded, since the last bits of a sum may differ from one processor to another.
        return {
            name: value.round(4).tolist() if isinstance(value, np.ndarray) else value
            for name, value in vars(self).items()
        }

    @classmethod
    def from_json(cls, model: dict[str, Any]) -> Profile:
        arrays = {
            name: np.array(model[name], np.float32)
            for name in ("traits", "typical", "field_survival", "prevalence", "coefficients")
        }
        tallies = np.array(model["token_tallies"], np.float32).reshape(-1, 2)
        tokens = np.array(model["tokens"], np.uint64)
        return cls(
            model["records"], model["fields"], tokens=tokens, token_tallies=tallies, **arrays
        )

    def field_numbers(self, columns: pl.DataType) -> Array:
        """The field of each column and slot."""
        assert isinstance(columns, pl.Enum)
        names = columns.categories.to_list()
        numbers = np.full((len(names), SLOTS), len(self.fields) - 1, np.int32)
        for number, (column, slot) in enumerate(self.fields[:-1]):
            numbers[names.index(column), slot] = number
        return numbers

    def survival(self, numbers: Array, word: Array, fields: Array) -> Array:
        tallies = np.zeros((len(numbers), 2), np.float32)
        _, here, there = np.intersect1d(
            numbers, self.tokens, assume_unique=True, return_indices=True
        )
        tallies[here] = self.token_tallies[there]
        prior = self.field_survival[fields].astype(np.float32)
        survival: Array = (tallies[word, 0] + PRIOR_PAIRS * prior) / (
            tallies[word, 1] + PRIOR_PAIRS
        )
        return survival

    def linear(self, evidence: Array) -> Array:
        """The probability by the linear model that was fitted to this table's own clusters."""
        from .arithmetic import logistic, product

        return logistic(product(linear_inputs(evidence), self.coefficients[:, None])[:, 0])

    def pattern(self, evidence: Array) -> tuple[Array, Array]:
        """Which of a few patterns each pair has, from how far its leading words and the rest agree.

        Where many pairs agree in name alone, people move. Where few do, those are namesakes.
        """
        from .arithmetic import pooled

        leading = np.array([bool(column) and slot < LEADING_SLOTS for column, slot in self.fields])
        sums = pooled(evidence, np.stack([leading, ~leading], axis=1).astype(np.float32))
        agreed, unfound = sums[:, :, amounts.AGREED], sums[:, :, amounts.LIGHTER_UNFOUND]
        shares = agreed / (agreed + unfound + np.float32(0.02))
        return 3 * np.digitize(shares[:, 0], [0.45, 0.8]) + np.digitize(
            shares[:, 1], [0.3, 0.7]
        ), shares

    def patterns(self, evidence: Array) -> Array:
        """Each pair's agreement, the prevalence of its pattern, and that of all patterns."""
        pattern, shares = self.pattern(evidence)
        table = np.broadcast_to(self.prevalence.ravel(), (len(pattern), self.prevalence.size))
        return np.hstack([shares, self.prevalence.T[pattern], table])


def linear_inputs(evidence: Array) -> Array:
    chosen = [amounts.AGREED, amounts.CONFLICT, amounts.LIGHTER_UNFOUND, amounts.HEAVIER_UNFOUND]
    flat = evidence[:, :, chosen].reshape(len(evidence), len(chosen) * evidence.shape[1])
    return np.ascontiguousarray(np.column_stack([flat, np.ones(len(flat), np.float32)]))
