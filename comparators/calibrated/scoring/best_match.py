"""Raises the scores of records that are each other's best match between clean sources.

If sources are written very differently, as scanned ones are, no pair looks similar. A match then
shows only in its margin over the runner-up. Decoys measure how often such a margin arises by
chance: they are the best pairs that remain once the real best pairs are removed.
"""

import numpy as np

from pipeline.api import Array, Table

from ..features.neighbours import NeighbourFeatures, by_rank
from ..logits import logits_of, probabilities

MARGINS = np.array([1e-6, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3])  # the lower edge of each bin
# An entity with no match still has lookalikes in the other source, so decoys understate chance.
CAUTION = 4
PRIOR_PAIRS, ITERATIONS = 5, 4
MAX_PROBABILITY = 0.9
MAX_SUPPORT = 6  # in logits


def margin_bins(margins: Array) -> Array:
    """Return each margin's bin. Bin 0 holds the pairs that are not a mutual best match."""
    return np.searchsorted(MARGINS, margins, "right")


def fit(
    pairs: Table, neighbours: Table, neighbourhood: NeighbourFeatures, most_matches: float
) -> tuple[Array, Array]:
    """Return each bin's match probability according to the network, and according to the decoys.

    `pairs` come from the sample, each with a `score` and its weight in `count`. The weights of the
    matches would add up to `most_matches` if every record that could have a match had one.
    """
    real = margin_bins(neighbourhood.margins(pairs, neighbours))
    counts = pairs["count"].to_numpy()
    best = pairs.filter(real > 0)["left", "right"]
    remaining = neighbours.join(
        best, left_on=["record", "other"], right_on=["left", "right"], how="anti"
    )
    remaining = remaining.join(
        best, left_on=["other", "record"], right_on=["left", "right"], how="anti"
    )
    decoys = margin_bins(neighbourhood.margins(pairs, by_rank(remaining.drop("rank")))) * (
        real == 0
    )

    def count_by_bin(bins: Array, weights: Array) -> Array:
        return np.bincount(bins, weights, len(MARGINS) + 1)[1:]

    seen, by_chance = count_by_bin(real, counts), count_by_bin(decoys, counts)
    by_network = np.zeros(len(MARGINS))
    for _ in range(ITERATIONS):  # Pairs that the support lifts over 0.5 raise the support in turn.
        scores = raise_scores(pairs["score"].to_numpy(), np.append(0, by_network)[real], 0 * counts)
        by_network = (count_by_bin(real, counts * (scores >= 0.5)) / (seen + PRIOR_PAIRS)).clip(
            0, MAX_PROBABILITY
        )
    unmatched = max(0.0, 1 - np.maximum(seen - by_chance, 0).sum() / max(most_matches, 1))
    expected = (CAUTION * unmatched**2 + 0.2) * by_chance
    by_decoys = ((seen - expected) / (seen + PRIOR_PAIRS)).clip(0, MAX_PROBABILITY)
    return np.append(0, by_network), np.append(0, by_decoys)


def raise_scores(scores: Array, by_network: Array, by_decoys: Array) -> Array:
    """Return the scores raised by the match probabilities of their bins.

    `by_network` is added to the logit as support, and `by_decoys` is a floor.
    """
    return probabilities(logits_of(scores) + MAX_SUPPORT * by_network).clip(by_decoys)
