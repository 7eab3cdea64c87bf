"""Estimates of precision and recall from a sample's answers, with their 90% intervals."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from pipeline.api import Array, Table

CONFIDENCE, LEAST_ANSWERS = 0.9, 10
Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


class Interval(BaseModel, frozen=True):
    estimate: float
    low: float
    high: float
    answers: int  # how many it rests on
    cutoff: float = Field(default=math.inf, exclude=True)  # the draw at which those end

    @property
    def width(self) -> float:
        return self.high - self.low


class _Start(NamedTuple):
    """The first pairs of a sample: those that were drawn before `cutoff`."""

    cutoff: float
    same: Array
    different: Array
    unanswered: Array
    chance: Array  # that each had of being drawn
    unseen: Array  # how likely it is that a mistake of each one's size escapes the sample

    def interval(self, estimate: float, low: float, high: float) -> Interval:
        """Round the bounds outwards, so that the interval claims no more than was measured."""
        return Interval(
            estimate=round(estimate, 3),
            low=math.floor(1000 * low + 1e-6) / 1000,
            high=math.ceil(1000 * high - 1e-6) / 1000,
            answers=int((~self.unanswered).sum()),
            cutoff=self.cutoff,
        )


def precision(sample: Table, end: float, linked_pairs: int) -> Interval | None:
    """Estimate the share of linked pairs that are right.

    The sample has `draw`, `weight`, `same` and `alike` for all the pairs that are drawn before
    `end`. A pair with no answer is taken for wrong at the low end, and for right at the high end.
    """
    intervals = []
    for start in _answered_starts(sample, end):
        right, unknown = int(start.same.sum()), int(start.unanswered.sum())
        wrong = float(start.unseen[start.different].sum())
        if right + wrong:
            total = right + wrong + unknown
            # The pairs that were confirmed are a floor, which matters in a small table.
            low = max(wilson(right, total)[0], right / max(linked_pairs, 1))
            high = wilson(right + unknown, total)[1]
            # No answer has corrected the unanswered pairs, so every mistake counts for them.
            expected = right + unknown * right / int((~start.unanswered).sum())
            intervals.append(start.interval(expected / total, low, high))
    return _narrowest(intervals)


def recall(sample: Table, end: float, found: float) -> Interval | None:
    """Estimate recall from a sample of unlinked pairs, given how many true pairs were `found`."""
    intervals = []
    for start in _answered_starts(sample, end) if found else []:
        stands_for = start.unseen / start.chance
        missed, squares = stands_for[start.same].sum(), (stands_for[start.same] ** 2).sum()
        # The weighted sum is treated as a count of units, as Fay and Feuer do for rates.
        least = poisson(missed**2 / squares)[0] * squares / missed if missed else 0
        most, one_more = (1 / start.chance[start.unanswered]).sum(), stands_for.mean()
        if one_more:
            unit = (squares + one_more**2) / (missed + one_more)
            most += poisson(missed / unit)[1] * unit
        intervals.append(
            start.interval(*(found / (found + lost) for lost in (missed, most, least)))
        )
    return _narrowest(intervals)


def _answered_starts(sample: Table, end: float) -> Iterator[_Start]:
    """Yield each start of the sample that ends with an answer, and is mostly answered."""
    is_answered, same = (
        sample["same"].is_not_null().to_numpy(),
        sample["same"].fill_null(False).to_numpy(),
    )
    weights, alike = sample["weight"].to_numpy(), sample["alike"].to_numpy()
    cutoffs, answers = [*sample["draw"][1:], end], is_answered.cumsum()
    for last in np.flatnonzero(is_answered):
        if answers[last] >= min(LEAST_ANSWERS, sample.height) and 2 * answers[last] > last:
            rows = slice(last + 1)
            chance = np.clip(weights[rows] * cutoffs[last], 1e-15, 1)
            different, unseen = is_answered[rows] & ~same[rows], (1 - chance) ** alike[rows]
            yield _Start(cutoffs[last], same[rows], different, ~is_answered[rows], chance, unseen)


def _narrowest(intervals: list[Interval]) -> Interval | None:
    return min(intervals, key=lambda one: (round(one.width, 3), -one.answers), default=None)


def wilson(right: float, total: float) -> tuple[float, float]:
    """Return Wilson's interval for a share, with the continuity correction."""

    def bound(count: float, sign: int) -> float:
        spread = Z * math.sqrt(count * (total - count) / total + Z**2 / 4)
        return (count + Z**2 / 2 + sign * spread) / (total + Z**2)

    return (
        bound(right - 0.5, -1) if right > 0.5 else 0.0,
        bound(right + 0.5, 1) if right < total - 0.5 else 1.0,
    )


def poisson(count: float) -> tuple[float, float]:
    """Return the interval for the mean of a count, by its square root."""
    return max(0, math.sqrt(count) - Z / 2) ** 2, (math.sqrt(count + 1) + Z / 2) ** 2
