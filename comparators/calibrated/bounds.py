"""What the roles say of a pair: a ceiling and a floor for its score, and what keeps it apart."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Array, Table

from . import chance, identity
from .facts import DIFFERENT, EQUAL, WORDS, Facts
from .linear import logits_of, probabilities

ASKED = 0.4  # The highest score of a pair that is kept apart. It is within the range of review.
UNSETTLED = 0.3  # The same for one that only chance speaks against, at least.
WORTH_ASKING = np.log(8)  # A decisive difference is still put to review against such odds.
LENIENCE = 2  # in logits, since one thing may have so many records that its words look common
FLOOR_MARGIN = 3  # in logits, since the facts are less independent than the model takes them for
# Neighbours among other things share so many words that agreement beyond chance proves nothing.
# There, an equal code or date only adds to the network's own evidence.
WITH_A_FLOOR = ("person", "household", "organisation")

BOUNDS = ("floor", "ceiling", "support")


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
        # Rounded, since the last bits of a sum may differ from one processor to another.
        return cls(facts, weights.round(2), rates.round(2), float(np.round(prior, 2)))

    def without_words(self) -> Bounds:
        """For sources that differ throughout, where a name or a street is seldom written alike."""
        return replace(self, weights=np.where(self._is_words, self.weights.clip(0), self.weights))

    def to_json(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), "rates": self.rates.tolist(), "prior": self.prior}

    @classmethod
    def from_json(cls, facts: Facts, model: dict[str, Any]) -> Bounds:
        return cls(facts, np.array(model["weights"]), np.array(model["rates"]), model["prior"])

    def of(self, levels: Array, information: Array) -> Table:
        """For each pair, a `floor`, a `ceiling`, and any `support` in logits."""
        agrees, differs = identity.odds(self.weights, levels)
        telling, rest = chance.odds(self.facts, self.rates, levels, information)
        balance, is_contested = agrees + differs, agrees >= WORTH_ASKING

        beyond_chance = self._beyond_chance(levels, information, telling + rest)
        against = np.where(self._is_decisive(levels, balance) & ~is_contested, balance, 0)
        doubt = probabilities(np.minimum(beyond_chance, against))
        doubt = doubt.clip(np.where(balance < 0, 0, UNSETTLED), ASKED)
        ceiling = np.where((beyond_chance < 0) | (balance < 0), doubt, 1)

        floor, support = np.zeros((2, len(levels)))
        if self.facts.entity in WITH_A_FLOOR:
            is_borne_out = _is_borne_out(agrees, differs)
            if (
                not self.facts.entity_overruled
            ):  # A column of no known role may name the real thing.
                unknown = [fact.role == "other" for fact in self.facts.listed]
                is_borne_out &= (levels[:, unknown] != DIFFERENT).all(axis=1)
            floor = probabilities(self.prior + telling - FLOOR_MARGIN) * is_borne_out
        else:
            support = identity.odds(self.weights * ~self._is_words, levels)[0] * (differs == 0)
        # A pair that one decisive fact joins and another parts is put to review.
        floor = np.where(is_contested & (balance < 0) & (beyond_chance >= 0), ASKED, floor)
        bounds = {"floor": np.minimum(floor, ceiling), "ceiling": ceiling, "support": support}
        return Table(bounds).cast(pl.Float32)

    def differences(self, levels: Array, information: Array) -> Table:
        """As `Comparator.differences` gives them."""
        agrees, differs = identity.odds(self.weights, levels)
        balance = agrees + differs
        evidence = np.add(*chance.odds(self.facts, self.rates, levels, information))
        by_chance = self._beyond_chance(levels, information, evidence) < 0
        reasons: list[str | None] = [f"differ in {fact}" for fact in self.facts.listed]
        reasons += ["agree no more than strangers in this table often do", None]
        weightiest = self.weights[np.arange(levels.shape[1]), levels].argmin(axis=1)
        which = np.where(balance < 0, weightiest, np.where(by_chance, -2, -1))
        reason = pl.Series(reasons, dtype=pl.String).gather(which)
        decisive, borne_out = self._is_decisive(levels, balance), _is_borne_out(agrees, differs)
        return Table({"reason": reason, "decisive": decisive, "borne_out": borne_out})

    def doubted(self) -> list[str]:
        """The columns of no known role whose differences keep records apart."""
        listed = zip(self.facts.listed, self.weights[:, DIFFERENT], strict=True)
        return [str(fact) for fact, weight in listed if weight and not fact.identifies]

    @property
    def _is_words(self) -> Array:
        return np.array([[fact.style == WORDS] for fact in self.facts.listed])

    def _beyond_chance(self, levels: Array, information: Array, evidence: Array) -> Array:
        # Where records have many duplicates, a rare word's frequency is mostly due to those.
        odds: Array = self.prior + 2 * np.log1p(np.exp(self.prior) * self.facts.size)
        if self.facts.entity == "person":
            return odds + evidence
        # Other things are told in words of one's own choosing, so only what agrees counts.
        agreed = np.add(*chance.odds(self.facts, 0 * self.rates, levels, information))
        return np.where(levels.max(axis=1) <= EQUAL, np.inf, odds + agreed + LENIENCE)

    def _is_decisive(self, levels: Array, balance: Array) -> Array:
        found = np.zeros(len(levels), bool)
        is_reliable = self.weights < identity.DECISIVE_WEIGHT
        for number in np.flatnonzero(is_reliable.any(axis=1)):
            found |= is_reliable[number].take(levels[:, number])
        found &= balance < identity.DECISIVE_BALANCE
        return found


def _is_borne_out(agrees: Array, differs: Array) -> Array:
    found: Array = (agrees > 1) & (differs == 0)
    return found


def bounded(scores: Array, bounds: Table) -> Array:
    """These scores, as the `BOUNDS` of their pairs allow them. NaN stays NaN."""
    floor, ceiling, support = (bounds[name].to_numpy() for name in BOUNDS)
    if support.any():
        scores = np.where(support > 0, probabilities(logits_of(scores) + support), scores)
    return scores.clip(floor, ceiling).round(6)
