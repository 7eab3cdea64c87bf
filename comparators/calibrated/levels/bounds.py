"""Turns a pair's comparison levels into a floor and a ceiling for its score.

Two models contribute. `lookalikes` asks whether the records are related but distinct, such as
spouses. `fellegi_sunter` asks whether they agree more than random records do.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Array, Table

from ..logits import logits_of, probabilities
from . import fellegi_sunter, lookalikes
from .comparisons import DIFFERENT, EQUAL, WORDS, Comparisons
from .points import ENOUGH_POINTS, POINTS_WITHOUT_A_NAME, have_a_name, points_in_common

REVIEW_SCORE = 0.4  # the highest score of a pair that is kept apart; it still goes to review
LOWEST_CHANCE_CEILING = (
    0.3  # the lowest ceiling of a pair whose only fault is that it may agree by chance
)
CONTESTED_WEIGHT = np.log(8)  # With this much agreement, even a decisive difference goes to review.
CONVINCING_WEIGHT = np.log(50)  # such as that of a whole name and an email address
LENIENCE = 2  # in logits; an entity with many records makes its own words look common
FLOOR_MARGIN = 3  # in logits; comparisons are less independent than the model assumes
# Only these entities get a floor. Lookalike products or works share so many words that agreement
# beyond chance proves nothing, so there an equal code or date only adds support.
ENTITIES_WITH_A_FLOOR = ("person", "household", "organisation")

BOUNDS = ("floor", "ceiling", "support")


@dataclass(frozen=True)
class Bounds:
    """The fitted parameters of both models. The arrays are indexed by comparison and level."""

    comparisons: Comparisons
    weights: Array  # match weights against lookalikes
    log_m: Array  # log m probabilities
    prior: float  # the log odds that two random records match
    least_points: int  # that two records need in common
    has_names: bool  # whether it is a table of things, and most pairs have a name in common

    @classmethod
    def fit(cls, comparisons: Comparisons, sample: fellegi_sunter.ComparedSample) -> Bounds:
        plausible = np.clip((sample.similarity - 0.2) / 0.2, 0, 1)
        *_, related = fellegi_sunter.fit(comparisons, sample, plausible)
        weights = lookalikes.learned_weights(comparisons, sample, related)
        balance = np.add(*lookalikes.match_weights(weights, sample.levels))
        not_lookalikes = np.where(balance < 0, probabilities(balance), 1)
        log_m, prior, _ = fellegi_sunter.fit(comparisons, sample, plausible * not_lookalikes)
        # Rounded, since the last bits of a sum may differ from one processor to another.
        fitted = weights.round(2), log_m.round(2), float(np.round(prior, 2))
        usual = _least_points(comparisons, sample), _has_names(comparisons, sample)
        return cls(comparisons, *fitted, *usual)

    def without_words(self) -> Bounds:
        """Return a copy in which differing words are no evidence against a match.

        This is for sources that seldom write a name or a street in the same way.
        """
        return replace(self, weights=np.where(self._is_words, self.weights.clip(0), self.weights))

    def to_json(self) -> dict[str, Any]:
        arrays = {"weights": self.weights.tolist(), "rates": self.log_m.tolist()}
        usual = {"least_points": self.least_points, "has_names": self.has_names}
        return arrays | {"prior": self.prior} | usual

    @classmethod
    def from_json(cls, comparisons: Comparisons, model: dict[str, Any]) -> Bounds:
        arrays = np.array(model["weights"]), np.array(model["rates"])
        return cls(comparisons, *arrays, model["prior"], model["least_points"], model["has_names"])

    def of(self, levels: Array, information: Array) -> Table:
        """Return each pair's `floor` and `ceiling`, and the `support` to add to its logit."""
        agrees, differs = lookalikes.match_weights(self.weights, levels)
        independent, rest = fellegi_sunter.match_weights(
            self.comparisons, self.log_m, levels, information
        )
        balance = agrees + differs
        is_contested = agrees >= CONTESTED_WEIGHT

        beyond_chance = self._beyond_chance(levels, information, independent + rest)
        against = np.where(self._is_decisive(levels, balance) & ~is_contested, balance, 0)
        doubt = probabilities(np.minimum(beyond_chance, against))
        doubt = doubt.clip(np.where(balance < 0, 0, LOWEST_CHANCE_CEILING), REVIEW_SCORE)
        ceiling = np.where((beyond_chance < 0) | (balance < 0), doubt, 1)
        is_too_sparse = self._is_too_sparse(levels, information)
        ceiling[is_too_sparse] = ceiling[is_too_sparse].clip(max=LOWEST_CHANCE_CEILING)

        floor, support = np.zeros((2, len(levels)))
        if self.comparisons.entity in ENTITIES_WITH_A_FLOOR:
            is_confirmed = _is_confirmed(agrees, differs)
            # Unless the user chose the entity, a column of unknown role may be what identifies it.
            if not self.comparisons.entity_overruled:
                unknown = [comparison.role == "other" for comparison in self.comparisons.listed]
                is_alike = (levels[:, unknown] != DIFFERENT).all(axis=1)
                is_confirmed &= is_alike | (agrees >= CONVINCING_WEIGHT)
            floor = probabilities(self.prior + independent - FLOOR_MARGIN) * is_confirmed
        else:
            support = lookalikes.match_weights(self.weights * ~self._is_words, levels)[0] * (
                differs == 0
            )
        # A pair with strong evidence both for and against goes to review.
        floor = np.where(is_contested & (balance < 0) & (beyond_chance >= 0), REVIEW_SCORE, floor)
        bounds = {"floor": np.minimum(floor, ceiling), "ceiling": ceiling, "support": support}
        return Table({name: values.astype(np.float32) for name, values in bounds.items()})

    def differences(self, levels: Array, information: Array) -> Table:
        """Return why each pair is kept apart, in the form that `Comparator.differences` defines."""
        agrees, differs = lookalikes.match_weights(self.weights, levels)
        balance = agrees + differs
        match_weight = np.add(
            *fellegi_sunter.match_weights(self.comparisons, self.log_m, levels, information)
        )
        by_chance = self._beyond_chance(levels, information, match_weight) < 0
        reasons: list[str | None] = [
            f"differ in {comparison}" for comparison in self.comparisons.listed
        ]
        reasons += ["agree no more than strangers in this table often do"]
        reasons += ["have too few values in common to tell", None]
        strongest_difference = self.weights[np.arange(levels.shape[1]), levels].argmin(axis=1)
        causes = [balance < 0, by_chance, self._is_too_sparse(levels, information)]
        which = np.select(causes, [strongest_difference, -3, -2], -1)
        reason = pl.Series(reasons, dtype=pl.String).gather(which)
        decisive = self._is_decisive(levels, balance)
        confirmed = _is_confirmed(agrees, differs)
        return Table({"reason": reason, "decisive": decisive, "borne_out": confirmed})

    def suspect_columns(self) -> list[str]:
        """Return the names of the columns of unknown role whose differences keep records apart."""
        listed = zip(self.comparisons.listed, self.weights[:, DIFFERENT], strict=True)
        return [
            str(comparison) for comparison, weight in listed if weight and not comparison.identifies
        ]

    @property
    def _is_words(self) -> Array:
        return np.array([[comparison.style == WORDS] for comparison in self.comparisons.listed])

    def _beyond_chance(self, levels: Array, information: Array, match_weight: Array) -> Array:
        """Return the log odds that each pair is a match and not two random records."""
        # Where records have many duplicates, a rare word's frequency is mostly due to those.
        prior: Array = self.prior + 2 * np.log1p(np.exp(self.prior) * self.comparisons.size)
        if self.comparisons.entity == "person":
            return prior + match_weight
        # Other entities are described in free text, so only agreement counts.
        agreed = np.add(
            *fellegi_sunter.match_weights(self.comparisons, 0 * self.log_m, levels, information)
        )
        return np.where(levels.max(axis=1) <= EQUAL, np.inf, prior + agreed + LENIENCE)

    def _is_too_sparse(self, levels: Array, information: Array) -> Array:
        if not self.least_points:  # as in every look-up
            return np.zeros(len(levels), bool)
        points = points_in_common(self.comparisons, levels, information)
        if not self.has_names:
            return points < self.least_points
        is_named = have_a_name(self.comparisons, levels, information)
        return points < np.where(is_named, self.least_points, POINTS_WITHOUT_A_NAME)

    def _is_decisive(self, levels: Array, balance: Array) -> Array:
        """Return which pairs have a difference that makes them a cannot-link."""
        decisive = np.zeros(len(levels), bool)
        is_reliable = self.weights < lookalikes.DECISIVE_WEIGHT
        for number in np.flatnonzero(is_reliable.any(axis=1)):
            decisive |= is_reliable[number].take(levels[:, number])
        decisive &= balance < lookalikes.DECISIVE_BALANCE
        return decisive


def _least_points(comparisons: Comparisons, sample: fellegi_sunter.ComparedSample) -> int:
    """A table in which few records have that much cannot be asked for it."""
    if not len(sample.levels):
        return 0
    usual = np.quantile(points_in_common(comparisons, sample.levels, sample.information), 0.75)
    return min(ENOUGH_POINTS, int(usual))


def _has_names(comparisons: Comparisons, sample: fellegi_sunter.ComparedSample) -> bool:
    if comparisons.entity == "person":
        return False
    is_named = have_a_name(comparisons, sample.levels, sample.information)
    return bool(2 * is_named.sum() > len(is_named))


def _is_confirmed(agrees: Array, differs: Array) -> Array:
    """Return which pairs agree in an identifying comparison, and differ in none."""
    confirmed: Array = (agrees > 1) & (differs == 0)
    return confirmed


def bounded(scores: Array, bounds: Table) -> Array:
    """Add each pair's support to its score, and clip it to its floor and ceiling. NaN stays NaN."""
    floor, ceiling, support = (bounds[name].to_numpy() for name in BOUNDS)
    if support.any():
        scores = np.where(support != 0, probabilities(logits_of(scores) + support), scores)
    return scores.clip(floor, ceiling).round(6)
