"""Chooses the cut-offs beyond which a cheap model's score is used in place of the network's.

They are fitted on a sample that the network has scored. A cut-off goes as far as the pairs that it
saves outweigh the matches that it gets wrong.
"""

from typing import NamedTuple

import numpy as np

from pipeline.api import Array

MIN_PAIRS_SEEN, MIN_MATCHES = 10, 100
SLACK = 0.15  # in logits


class Tolerance(NamedTuple):
    """How many errors a shortcut may make."""

    # the percentage of all pairs that it must settle for each 1% of matches it gets wrong
    price: float
    margin: float  # a score counts as clear only within this distance of 0 or 1


PRICE_OF_SKIPPING = 10
# The first round can be bold, since its doubtful clusters are scored again.
FIRST_ROUND = Tolerance(3, 0.45)
LATER_ROUNDS = Tolerance(30, 0.35)
KEEPING_A_SCORE = Tolerance(80, 0.1)  # for keeping the previous round's score


def least_closeness(closeness: Array, network_scores: Array) -> int:
    """Return the blocker's `closeness` below which pairs are not worth comparing."""
    if network_scores.sum() < MIN_MATCHES:
        return 0
    skipped, lost = np.bincount(closeness), np.bincount(closeness, _regret(network_scores, 1))
    return _best_cut(skipped / len(closeness), lost / network_scores.sum(), PRICE_OF_SKIPPING)


def find_cutoffs(
    logits: Array, similarity: Array, network_scores: Array, tolerance: Tolerance
) -> Array:
    """Return the cut-offs for clear non-matches (row 0) and for clear matches (row 1).

    A row holds a logit and a similarity. Beyond that similarity the sample had too few such pairs
    to trust the logit.
    """
    price, margin = tolerance
    cutoffs = []
    for sign in (1, -1):
        order = np.argsort(sign * logits, kind="stable")
        lost = _regret(network_scores[order], sign) / (network_scores.sum() + 1e-9)
        cut = _best_cut(1 / max(len(order), 1), lost, price)
        logit = min([np.log(margin / (1 - margin)), *(sign * logits[order][cut:][:1] - SLACK)])
        seen = np.sort(sign * similarity[sign * logits < logit])[-MIN_PAIRS_SEEN:]
        cutoffs.append(sign * np.array([logit, seen[0] if len(seen) == MIN_PAIRS_SEEN else -2]))
    return np.array(cutoffs)


def _regret(network_scores: Array, sign: int) -> Array:
    """Return the cost of calling each pair a non-match (`sign` 1) or a match (`sign` -1)."""
    regret: Array = np.maximum(0, sign * (2 * network_scores - 1))
    return regret


def _best_cut(saved: Array | float, lost: Array, price: float) -> int:
    """Return how many of the steps to take so that savings most exceed the price of the losses."""
    return int(np.argmax(np.append(0, np.cumsum(saved - price * lost))))


def is_clear(logits: Array, similarity: Array, cutoffs: Array) -> Array:
    """Return which pairs lie beyond the cut-offs from `find_cutoffs`."""
    if not len(cutoffs):
        return np.zeros(len(logits), bool)
    (low, dissimilar), (high, similar) = cutoffs
    below = (logits < low) & (similarity <= dissimilar)
    above = (logits > high) & (similarity >= similar)
    clear: Array = below | above
    return clear
