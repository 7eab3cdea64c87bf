"""The Fellegi-Sunter model: the odds that two records match and do not just agree by chance.

The u probabilities come from each token's term frequency, and the m probabilities are estimated by
expectation maximisation. Of a group of dependent comparisons, such as the parts of an address, only
the strongest agreement and the mildest difference count.
"""

from typing import NamedTuple

import numpy as np

from pipeline.api import Array

from ..logits import probabilities
from .comparisons import BLANK, DIFFERENT, EQUAL, LEVELS, OMITTED, Comparisons

PRIOR_M = np.array([0, 0.85, 0.08, 0.02, 0.05, 0])  # the prior m probability of each level
PRIOR_PAIRS, ITERATIONS = 5, 6
DISTINCTIVE = 5.0  # the minimum information in an equal email, phone or the like, in nats
ABSENT = np.float32(-1e9)  # the weight of a comparison that says nothing, until they are summed
MIN_DUPLICATES = 0.01  # the prior assumes at least this many duplicates for each record


class ComparedSample(NamedTuple):
    """The comparison results for all pairs of a random sample of records."""

    levels: Array
    information: Array
    similarity: Array
    counts: Array  # each pair's weight in the sample: a half for each record that was sampled
    records: int


def match_weights(
    comparisons: Comparisons, log_m: Array, levels: Array, information: Array
) -> tuple[Array, Array]:
    """Return each pair's match weight from the independent comparisons, and from the others.

    The weights are natural logarithms of Bayes factors.
    """
    groups: dict[tuple[bool, str], Array] = {}
    by_comparison = np.ascontiguousarray(levels.T), np.ascontiguousarray(information.T)
    for comparison, rates, level, nats in zip(
        comparisons.listed, log_m, *by_comparison, strict=True
    ):
        if comparison.is_distinctive:  # A customer's many orders make their own email look common.
            nats = np.maximum(nats, np.float32(DISTINCTIVE) * (level == EQUAL))
        weight = rates.astype(np.float32).take(level) + nats
        weight += ABSENT * ((level == BLANK) & (nats == 0))
        differs = (level == DIFFERENT) & (nats == 0)
        for_and_against = weight + ABSENT * np.array([differs, ~differs])
        key = not comparison.is_independent, comparison.group
        groups[key] = np.maximum(groups.get(key, ABSENT), for_and_against)
    sums = np.zeros((2, len(levels)), np.float32)
    for (is_rest, _), weights in groups.items():
        sums[int(is_rest)] += (weights * (weights > ABSENT / 2)).sum(axis=0)
    return sums[0], sums[1]


def fit(
    comparisons: Comparisons, sample: ComparedSample, at_most: Array
) -> tuple[Array, float, Array]:
    """Estimate the model by expectation maximisation.

    Returns the log m probabilities by comparison and level, the prior log odds of a match, and each
    pair's match probability, which is capped by `at_most`.
    """
    possible, everywhere = np.flatnonzero(at_most), np.zeros(len(at_most))
    levels, information = map(
        np.asfortranarray, (sample.levels[possible], sample.information[possible])
    )
    at_most, counts = at_most[possible], sample.counts[possible]
    match_probabilities = at_most * 0.1
    size = max(comparisons.size, 1)
    for _ in range(ITERATIONS):
        seen = np.array([np.bincount(level, match_probabilities, LEVELS) for level in levels.T])
        seen = seen * (PRIOR_M > 0) + PRIOR_PAIRS * PRIOR_M
        # Missing values get a weight of 0.
        seen[:, [BLANK, OMITTED]] = seen.sum(axis=1, keepdims=True)
        log_m = np.log(seen / seen[:, [BLANK]])
        duplicates = 2 * (match_probabilities * counts).sum() / sample.records
        prior = float(np.log(max(duplicates, MIN_DUPLICATES, 2 / size) / size))
        match_weight = np.add(*match_weights(comparisons, log_m, levels, information))
        match_probabilities = at_most * probabilities(prior + match_weight)
    everywhere[possible] = match_probabilities
    return log_m, prior, everywhere
