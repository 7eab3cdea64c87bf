"""Bounds for a record that is looked up, which may have only a few of the table's columns."""

import numpy as np

from pipeline.api import Array

from .bounds import LOWEST_CHANCE_CEILING, REVIEW_SCORE
from .comparisons import EQUAL, NEAR, SLIP, Comparisons
from .points import ENOUGH_POINTS, points_of

CONTAINED_FLOOR = 0.9


def partial_bounds(
    comparisons: Comparisons, levels: Array, is_given: Array, apart: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Return a floor and a ceiling for each pair of a record that is looked up and a candidate.

    `is_given` says which comparisons that record has values for. `apart` lists the pairs of these
    pairs whose two candidates are known to be different things.
    """
    points = points_of(comparisons)
    is_person = comparisons.entity == "person"
    needed = min(ENOUGH_POINTS if is_person else 1, points.sum())
    agreed = ((levels == EQUAL) | (levels == NEAR) | (levels == SLIP)) @ points
    is_contained = ((levels == EQUAL) | ~is_given).all(axis=1)

    # If two different things have all that was given, it does not say which of them is meant.
    is_ambiguous = np.zeros(len(levels), bool)
    both = is_contained[apart[0]] & is_contained[apart[1]]
    is_ambiguous[apart[0][both]] = is_ambiguous[apart[1][both]] = True
    ceiling = np.where(is_ambiguous, REVIEW_SCORE, 1)
    if is_person:
        ceiling = np.where(agreed < needed, LOWEST_CHANCE_CEILING, ceiling)
    return CONTAINED_FLOOR * (is_contained & (agreed >= max(needed, 1))), ceiling
