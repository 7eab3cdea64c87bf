"""Between clean sources, what it is worth that two records are each other's best match.

Where sources differ throughout, as scanned ones do, no pair looks alike by the usual scale. What
marks a match there is its margin over the runner-up. Decoys show how often such a margin arises by
chance: they are the best pairs that are left once the real best ones have been taken away.
"""

import numpy as np

from pipeline.api import Array, Table

from .linear import logits_of, probabilities
from .surroundings import Surroundings, by_rank

MARGINS = np.array([1e-6, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3])  # where each step starts
# A thing with no match still has relatives in the other source, so decoys understate chance.
CAUTION = 8
LEAST_PAIRS, ITERATIONS = 5, 4
SUREST = 0.9
MOST_SUPPORT = 6  # in logits


def steps(margins: Array) -> Array:
    """0 for a pair that is not the best of both of its records, and more for a greater margin."""
    return np.searchsorted(MARGINS, margins, "right")


def fit(
    pairs: Table, neighbours: Table, surroundings: Surroundings, most_matches: float
) -> tuple[Array, Array]:
    """For each step, how likely a pair is to be a match by the network's scores and by the decoys.

    `pairs` are those of a sample, with a `score` and a `count`. If every record that could have a
    match had one, their counts would add up to `most_matches`.
    """
    real, counts = steps(surroundings.margins(pairs, neighbours)), pairs["count"].to_numpy()
    best = pairs.filter(real > 0)["left", "right"]
    taken = neighbours.join(
        best, left_on=["record", "other"], right_on=["left", "right"], how="anti"
    )
    taken = taken.join(best, left_on=["other", "record"], right_on=["left", "right"], how="anti")
    decoys = steps(surroundings.margins(pairs, by_rank(taken.drop("rank")))) * (real == 0)

    def tally(step: Array, weights: Array) -> Array:
        return np.bincount(step, weights, len(MARGINS) + 1)[1:]

    seen, by_chance = tally(real, counts), tally(decoys, counts)
    by_network = np.zeros(len(MARGINS))
    for _ in range(ITERATIONS):  # The pairs that this support brings in add to it in turn.
        scores = raised(pairs["score"].to_numpy(), np.append(0, by_network)[real], 0 * counts)
        by_network = (tally(real, counts * (scores >= 0.5)) / (seen + LEAST_PAIRS)).clip(0, SUREST)
    unmatched = max(0.0, 1 - np.maximum(seen - by_chance, 0).sum() / max(most_matches, 1))
    expected = (CAUTION * unmatched**2 + 0.2) * by_chance
    by_decoys = ((seen - expected) / (seen + LEAST_PAIRS)).clip(0, SUREST)
    return np.append(0, by_network), np.append(0, by_decoys)


def raised(scores: Array, by_network: Array, by_decoys: Array) -> Array:
    """The scores of pairs, given the beliefs in their steps.

    That the network accepts most such pairs speaks for one that it is unsure of.
    """
    return probabilities(logits_of(scores) + MOST_SUPPORT * by_network).clip(by_decoys)
