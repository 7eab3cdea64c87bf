"""What the roles say of a pair: a ceiling and a floor for its score, and what keeps it apart."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Array, Table

from . import chance, identity
from .facts import DIFFERENT, WORDS, Facts
from .linear import probabilities

ASKED = 0.4  # The highest score of a pair that is kept apart. It is within the range of review.
WORTH_ASKING = np.log(8)  # A decisive difference is still put to review against such odds.
FLOOR_MARGIN = 3  # in logits, since the facts are less independent than the model takes them for
# Of other entities, neighbours share so many words that agreement beyond chance proves nothing.
WITH_A_FLOOR = ("person", "household", "organisation")


@dataclass(frozen=True)
class Bounds:
    facts: Facts
    weights: Array  # of `identity.py`
    rates: Array  # of `chance.py`
    prior: float

    @classmethod
    def fit(cls, facts: Facts, sample: chance.Compared) -> Bounds:
        plausible = np.clip((sample.similarity - 0.2) / 0.2, 0, 1)
        *_, related = chance.fit(facts, sample, plausible)
        weights = identity.learned_weights(facts, sample, related)
        balance = np.add(*identity.odds(weights, sample.levels))
        not_neighbours = np.where(balance < 0, probabilities(balance), 1)
        rates, prior, _ = chance.fit(facts, sample, plausible * not_neighbours)
        return cls(facts, weights, rates, prior)

    def without_words(self) -> Bounds:
        """For sources that differ throughout, where a name or a street is seldom written alike."""
        is_words = np.array([fact.style == WORDS for fact in self.facts.listed])
        return replace(
            self, weights=np.where(is_words[:, None], self.weights.clip(0), self.weights)
        )

    def to_json(self) -> dict[str, Any]:
        # Rounded, since the last bits of a sum may differ from one processor to another.
        learned: dict[str, Any] = {
            "weights": self.weights,
            "rates": self.rates,
            "prior": self.prior,
        }
        return {name: np.round(value, 2).tolist() for name, value in learned.items()}

    @classmethod
    def from_json(cls, facts: Facts, model: dict[str, Any]) -> Bounds:
        return cls(facts, np.array(model["weights"]), np.array(model["rates"]), model["prior"])

    def of(self, levels: Array, information: Array) -> tuple[Array, Array]:
        """The floor and the ceiling of each pair's score."""
        agrees, differs = identity.odds(self.weights, levels)
        known, unknown = chance.odds(self.facts, self.rates, levels, information)
        beyond_chance = self._beyond_chance(known + unknown)
        ceiling = np.where(beyond_chance < 0, np.minimum(probabilities(beyond_chance), ASKED), 1)

        is_out = self._is_decisive(levels, agrees + differs) & (agrees < WORTH_ASKING)
        if_different = np.where(is_out, probabilities(agrees + differs), ASKED)
        ceiling = np.where(agrees + differs < 0, np.minimum(ceiling, if_different), ceiling)

        floor = probabilities(self.prior + known - FLOOR_MARGIN) * (
            self.facts.entity in WITH_A_FLOOR
        )
        # Where one decisive fact joins a pair and another parts it, the floor brings it to review.
        floor *= np.where(
            agrees + differs < 0, agrees >= WORTH_ASKING, (agrees > 1) & (differs == 0)
        )
        return np.minimum(floor, ceiling).astype(np.float32), ceiling.astype(np.float32)

    def differences(self, levels: Array, information: Array) -> Table:
        """For each pair, the `reason` against it, if any, and whether that is `decisive`."""
        balance = np.add(*identity.odds(self.weights, levels))
        by_chance = (
            self._beyond_chance(np.add(*chance.odds(self.facts, self.rates, levels, information)))
            < 0
        )
        reasons: list[str | None] = [f"differ in {fact}" for fact in self.facts.listed]
        reasons += ["agree no more than strangers in this table often do", None]
        weightiest = self.weights[np.arange(levels.shape[1]), levels].argmin(axis=1)
        which = np.where(balance < 0, weightiest, np.where(by_chance, -2, -1))
        reason = pl.Series(reasons, dtype=pl.String).gather(which)
        return Table({"reason": reason, "decisive": self._is_decisive(levels, balance)})

    def doubted(self) -> list[str]:
        """The columns of no known role whose differences keep records apart."""
        listed = zip(self.facts.listed, self.weights[:, DIFFERENT], strict=True)
        return [str(fact) for fact, weight in listed if weight and not fact.identifies]

    def _beyond_chance(self, evidence: Array) -> Array:
        """Where records have many duplicates, a rare word's frequency is mostly due to those."""
        found: Array = self.prior + evidence + 2 * np.log1p(np.exp(self.prior) * self.facts.size)
        return found

    def _is_decisive(self, levels: Array, balance: Array) -> Array:
        found = np.zeros(len(levels), bool)
        is_reliable = self.weights < identity.DECISIVE_WEIGHT
        for number in np.flatnonzero(is_reliable.any(axis=1)):
            found |= is_reliable[number].take(levels[:, number])
        found &= balance < identity.DECISIVE_BALANCE
        return found
