"""The odds that two records are one thing and not neighbours, from the facts that identify it.

Neighbours are relatives, colleagues, sister firms, sequels and the like. They share an address or
most of a title, so agreement in those says nothing here.
"""

import numpy as np

from pipeline.api import Array, Identifies

from .chance import Compared
from .facts import BLANK, DIFFERENT, EQUAL, LEVELS, NEAR, OMITTED, SLIP, Facts

LEAST_RATE = 1e-4
NEIGHBOURS_OF_A_RECORD = 3  # as many pairs as any table is believed to have, for each record
WITNESSES = 0.05 / 3 ** np.arange(
    5
)  # how often neighbours agree in as much as a clear duplicate does
WRONG_FOR_A_SLIP = (
    2.5  # In a column with heavy typing errors, so many more values are wholly wrong.
)
FEW = 2  # So many pairs show nothing.
TRUST = 3  # The errors are counted with caution, so that there are about so many times more.
MILDEST = {SLIP: 0.0, DIFFERENT: -0.2}
# A difference is decisive if duplicates hardly ever have it, and little speaks against it.
DECISIVE_WEIGHT, DECISIVE_BALANCE = np.log(0.015), np.log(0.4)
DOUBTED_PAIRS, DOUBTED_SHARE = 5, 0.3


def usual_weights(facts: Facts) -> Array:
    """The logarithm of the odds for each fact and level, before the table has been seen."""
    return np.array([_weights(fact.identifies) for fact in facts.listed])


def _weights(rates: Identifies | None) -> Array:
    odds = np.ones(LEVELS)
    if rates:
        odds[EQUAL], odds[NEAR] = 1 / rates.shared, rates.shared**-0.5
        odds[DIFFERENT], odds[OMITTED] = max(rates.differs, LEAST_RATE), rates.omitted
        odds[SLIP] = max(odds[DIFFERENT], rates.slips)
    return np.log(odds)


def learned_weights(facts: Facts, sample: Compared, related: Array) -> Array:
    """The same, with a difference weighing less where the table shows that it is often noise.

    `related` says how far each pair agrees beyond chance.
    """
    weights, levels, records = usual_weights(facts), sample.levels, sample.records
    counts = sample.counts * related
    weights[_doubted(facts, sample, counts), DIFFERENT] = np.log(DOUBTED_SHARE)
    by_fact = weights[np.arange(len(weights)), levels]
    differing = ((levels == DIFFERENT) & (by_fact < 0)).sum(axis=1)
    for number, fact in enumerate(facts.listed):
        if not (rates := fact.identifies):
            continue
        own, witness = levels[:, number], by_fact.sum(axis=1) - by_fact[:, number]
        seen = np.bincount(own, counts, LEVELS)
        compared = seen[EQUAL : DIFFERENT + 1].sum() + 1
        # Pairs that are plainly neighbours by another fact say nothing of this one's errors.
        alone = np.bincount(own, counts * (differing == (own == DIFFERENT)), LEVELS)
        slips = max(0, alone[SLIP] - 2 * rates.alike * alone[DIFFERENT] - FEW) * (rates.alike < 1)
        wrong = min(WRONG_FOR_A_SLIP * slips, rates.differs_at_most * compared)
        for level, errors in ((SLIP, slips), (DIFFERENT, wrong)):
            rate = _among_clear_duplicates(rates, level, own, witness, counts, records)
            errors = min(seen[level], max(errors, rate * (compared - seen[level]) / (1 - rate)))
            if errors > 0:
                learned = np.log(TRUST * errors / (seen[level] - errors + FEW))
                weights[number, level] = max(weights[number, level], min(learned, MILDEST[level]))
        weights[number, SLIP] = weights[number, [SLIP, DIFFERENT]].max()
    return weights


def _doubted(facts: Facts, sample: Compared, counts: Array) -> list[int]:
    """Where nothing is known to name the things, the columns that may do so.

    Many pairs agree in everything else and have quite another value there. They may be duplicates
    with a column of noise, or a family at one address, and only a person can tell which.
    """
    # Several sources explain any difference, since each may fill a column in its own way.
    if facts.entity not in ("other", "place", "event") or facts.has_several_sources:
        return []
    differing, equal = ((sample.levels == level).sum(axis=1) for level in (DIFFERENT, EQUAL))
    doubted = []
    for number, fact in enumerate(facts.listed):
        own = sample.levels[:, number]
        is_different = own == DIFFERENT
        else_alike = (
            counts * (differing == is_different) * (equal - (own == EQUAL) >= 2) * (own != BLANK)
        )
        is_pattern = else_alike[is_different].sum() > max(
            DOUBTED_PAIRS, DOUBTED_SHARE * else_alike.sum()
        )
        if is_pattern and (fact.may_identify or (fact.role == "other" and facts.entity == "event")):
            doubted.append(number)
    return doubted


def _among_clear_duplicates(
    rates: Identifies, level: int, own: Array, witness: Array, counts: Array, records: int
) -> float:
    """How often pairs that agree in other identifying facts have this level in their `own`.

    Only those count that neighbours cannot account for, so that a school's twins teach nothing.
    """
    found = [0.0]
    for chance in WITNESSES:
        clear = counts * (witness >= -np.log(chance)) * (own != BLANK)
        neighbours = (
            NEIGHBOURS_OF_A_RECORD * records * chance * (rates.alike if level == SLIP else 1)
        )
        found.append((clear[own == level].sum() - neighbours - FEW) / (clear.sum() + 1))
    return max(rate for rate in found if rate <= rates.differs_at_most)


def odds(weights: Array, levels: Array) -> tuple[Array, Array]:
    """For each pair, the logarithms of the odds from what agrees and from what differs."""
    agrees, differs = np.zeros((2, len(levels)), np.float32)
    for number in np.flatnonzero(weights.any(axis=1)):
        found = weights[number].astype(np.float32)[levels[:, number]]
        agrees += np.maximum(found, 0)
        differs += np.minimum(found, 0)
    return agrees, differs
