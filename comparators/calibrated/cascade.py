"""How far cheap signs can stand in for the network, judged on a sample that it has scored."""

from typing import NamedTuple

import numpy as np

from pipeline.api import Array

LEAST_SEEN, LEAST_DUPLICATES = 10, 100
SLACK = 0.15  # in logits


class Tolerance(NamedTuple):
    price: float  # to get 1% of the duplicate pairs wrong, it must settle this % of all pairs
    margin: float  # how close to 0 or 1 a clear score is, at least


PRICE_OF_SKIPPING = 10
# The first round can be bold, since its doubtful clusters are scored again.
FIRST, STANDING, LAST = Tolerance(3, 0.45), Tolerance(80, 0.1), Tolerance(30, 0.35)


def least_closeness(closeness: Array, taught: Array) -> int:
    """The blocker's closeness that skips most pairs for the fewest duplicates lost."""
    if taught.sum() < LEAST_DUPLICATES:
        return 0
    skipped, lost = np.bincount(closeness), np.bincount(closeness, _regret(taught, 1))
    return _best_cut(skipped / len(closeness), lost / taught.sum(), PRICE_OF_SKIPPING)


def find_bounds(logits: Array, similarity: Array, taught: Array, tolerance: Tolerance) -> Array:
    """Under which a pair is clearly no duplicate, and then over which it clearly is one.

    A bound is a logit, and a similarity past which the sample has too few such pairs to tell.
    """
    bounds, (price, margin) = [], tolerance
    for sign in (1, -1):
        order = np.argsort(sign * logits, kind="stable")
        lost = _regret(taught[order], sign) / (taught.sum() + 1e-9)
        cut = _best_cut(1 / max(len(order), 1), lost, price)
        logit = min([np.log(margin / (1 - margin)), *(sign * logits[order][cut:][:1] - SLACK)])
        seen = np.sort(sign * similarity[sign * logits < logit])[-LEAST_SEEN:]
        bounds.append(sign * np.array([logit, seen[0] if len(seen) == LEAST_SEEN else -2]))
    return np.array(bounds)


def _regret(taught: Array, sign: int) -> Array:
    """What it costs to take each pair for no duplicate or, with the sign -1, for one."""
    regret: Array = np.maximum(0, sign * (2 * taught - 1))
    return regret


def _best_cut(saved: Array | float, lost: Array, price: float) -> int:
    """How many of these steps are worth taking."""
    return int(np.argmax(np.append(0, np.cumsum(saved - price * lost))))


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
