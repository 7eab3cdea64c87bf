"""How far cheap signs can stand in for the network, judged on a sample that it has scored."""

from typing import NamedTuple

import numpy as np

from pipeline.api import Array

LEAST_SEEN, LEAST_DUPLICATES = 10, 100
SLACK = 0.5  # in logits
PRICE_OF_LOSS = 20  # to lose 1% of the duplicate pairs, it must skip 20% of all pairs


class Tolerance(NamedTuple):
    mistakes: float  # on each side, as a share of the duplicates
    margin: float  # how close to 0 or 1 a clear score is, at least


# The first round can be bold, since its doubtful clusters are scored again.
FIRST, STANDING, LAST = Tolerance(0.01, 0.3), Tolerance(0.002, 0.1), Tolerance(0.002, 0.2)


def least_closeness(closeness: Array, taught: Array) -> int:
    """The blocker's closeness that skips most pairs for the fewest duplicates lost."""
    if taught.sum() < LEAST_DUPLICATES:
        return 0
    skipped = np.cumsum(np.bincount(closeness)) / len(closeness)
    lost = np.cumsum(np.bincount(closeness, taught * (taught > 0.05))) / taught.sum()
    return int(np.argmax(np.append(0, skipped - PRICE_OF_LOSS * lost)))


def find_bounds(logits: Array, similarity: Array, taught: Array, tolerance: Tolerance) -> Array:
    """Under which a pair is clearly no duplicate, and then over which it clearly is one.

    A bound is a logit, and a similarity past which the sample has too few such pairs to tell.
    """
    bounds, (mistakes, margin) = [], tolerance
    for sign in (1, -1):
        order = np.argsort(sign * logits, kind="stable")
        regret = np.cumsum(np.maximum(0, sign * (2 * taught[order] - 1)))
        first_too_many = sign * logits[order][regret > mistakes * taught.sum()][:1]
        logit = min([np.log(margin / (1 - margin)), *(first_too_many - SLACK)])
        seen = np.sort(sign * similarity[sign * logits < logit])[-LEAST_SEEN:]
        bounds.append(sign * np.array([logit, seen[0] if len(seen) == LEAST_SEEN else -2]))
    return np.array(bounds)


def is_clear(logits: Array, similarity: Array, bounds: Array) -> Array:
    if not len(bounds):
        return np.zeros(len(logits), bool)
    (low, dissimilar), (high, similar) = bounds
    below, above = (
        (logits < low) & (similarity <= dissimilar),
        (logits > high) & (similarity >= similar),
    )
    clear: Array = below | above
    return clear
