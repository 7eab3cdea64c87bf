"""The odds that two records are one thing, and not strangers who agree by chance.

This is Fellegi and Sunter's model. How often strangers agree comes from each token's own frequency,
and how often duplicates do is found by expectation maximisation. The facts of a group count once.
"""

from typing import NamedTuple

import numpy as np

from pipeline.api import Array

from .facts import BLANK, EQUAL, LEVELS, OMITTED, Facts
from .linear import probabilities

USUAL_LEVELS = np.array([0, 0.85, 0.08, 0.02, 0.05, 0])  # their rates among duplicates
PRIOR_PAIRS, ITERATIONS = 5, 6
DISTINCTIVE = 5.0  # the least information in a distinctive fact, in nats
LEAST_DUPLICATES = 0.01  # for each record


class Compared(NamedTuple):
    """The pairs of a fair sample of records."""

    levels: Array
    information: Array
    similarity: Array
    counts: Array  # how far each pair belongs to the sampled records
    records: int


def odds(facts: Facts, rates: Array, levels: Array, information: Array) -> tuple[Array, Array]:
    """Each pair's log-likelihood ratios, from the telling facts and from the rest."""
    groups: dict[tuple[bool, str], Array] = {}
    for number, fact in enumerate(facts.listed):
        level, nats = levels[:, number], information[:, number]
        if fact.is_distinctive:  # A customer with many orders has made her own email common.
            nats = np.maximum(nats, DISTINCTIVE * (level == EQUAL), dtype=np.float32)
        weight = rates[number].astype(np.float32).take(level) + nats
        weight[(level == BLANK) & (nats == 0)] = np.nan
        key = not fact.is_telling, fact.group
        groups[key] = np.fmax(groups[key], weight) if key in groups else weight
    sums = np.zeros((2, len(levels)), np.float32)
    for (is_rest, _), weight in groups.items():
        sums[int(is_rest)] += np.nan_to_num(weight, copy=False)
    return sums[0], sums[1]


def fit(facts: Facts, sample: Compared, at_most: Array) -> tuple[Array, float, Array]:
    """The log rates of the levels among duplicates, the prior log odds, and each pair's belief.

    No pair is believed further than `at_most`.
    """
    beliefs, size = at_most * 0.1, max(facts.size, 1)
    for _ in range(ITERATIONS):
        seen = np.array([np.bincount(level, beliefs, LEVELS) for level in sample.levels.T])
        seen = seen * (USUAL_LEVELS > 0) + PRIOR_PAIRS * USUAL_LEVELS
        seen[:, [BLANK, OMITTED]] = seen.sum(axis=1, keepdims=True)  # These say nothing.
        rates = np.log(seen / seen[:, [BLANK]])
        duplicates = 2 * (beliefs * sample.counts).sum() / sample.records
        prior = float(np.log(max(duplicates, LEAST_DUPLICATES, 2 / size) / size))
        evidence = np.add(*odds(facts, rates, sample.levels, sample.information))
        beliefs = at_most * probabilities(prior + evidence)
    return rates, prior, beliefs
