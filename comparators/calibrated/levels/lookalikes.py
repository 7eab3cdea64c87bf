"""Match weights that tell a true match from a lookalike, by the comparisons that identify.

Lookalikes are related but distinct entities: relatives, colleagues, sister firms, sequels. They
share an address or most of a title, so agreement in those is no evidence here. In Fellegi-Sunter
terms, the u probabilities are those of lookalikes and not of random pairs.
"""

import numpy as np

from pipeline.api import Array, Identifies

from .comparisons import BLANK, DIFFERENT, EQUAL, LEVELS, NEAR, OMITTED, SLIP, Comparisons
from .fellegi_sunter import ComparedSample

MIN_RATE = 1e-4
LOOKALIKES_PER_RECORD = 3  # an upper estimate, for any table
# Standards for calling a pair a clear match: how often lookalikes would agree as much.
CLEAR_MATCH_RATES = 0.05 / 3 ** np.arange(5)
WRONG_VALUES_PER_SLIP = 2.5  # A column with many typos also has values that are wholly wrong.
NOISE_PAIRS = 2  # This few pairs are no evidence of anything.
UNDERCOUNT = 3  # Errors are counted cautiously, so there are about this many times more.
MAX_LEARNED_WEIGHT = {SLIP: 0.0, DIFFERENT: -0.2}
# A difference is a cannot-link if matches hardly ever have it, and little else agrees.
DECISIVE_WEIGHT, DECISIVE_BALANCE = np.log(0.015), np.log(0.4)
SUSPECT_PAIRS, SUSPECT_SHARE = 5, 0.3


def default_weights(comparisons: Comparisons) -> Array:
    """Return the match weight of each comparison and level, from the roles' declared rates."""
    return np.array([_weights(comparison.identifies) for comparison in comparisons.listed])


def _weights(rates: Identifies | None) -> Array:
    bayes_factors = np.ones(LEVELS)
    if rates:
        bayes_factors[EQUAL], bayes_factors[NEAR] = 1 / rates.shared, rates.shared**-0.5
        bayes_factors[DIFFERENT] = max(rates.differs, MIN_RATE)
        bayes_factors[OMITTED] = rates.omitted
        bayes_factors[SLIP] = max(bayes_factors[DIFFERENT], rates.slips)
    return np.log(bayes_factors)


def learned_weights(comparisons: Comparisons, sample: ComparedSample, related: Array) -> Array:
    """Return the match weights, softened where the sample shows that a difference is often noise.

    `related` is the probability that each pair agrees by more than chance.
    """
    weights = default_weights(comparisons)
    levels = sample.levels
    records = sample.records
    counts = sample.counts * related
    weights[_suspects(comparisons, sample, counts), DIFFERENT] = np.log(SUSPECT_SHARE)
    by_comparison = weights[np.arange(len(weights)), levels]
    differing = ((levels == DIFFERENT) & (by_comparison < 0)).sum(axis=1)
    for number, comparison in enumerate(comparisons.listed):
        if not (rates := comparison.identifies):
            continue
        own = levels[:, number]
        other_weight = by_comparison.sum(axis=1) - by_comparison[:, number]
        seen = np.bincount(own, counts, LEVELS)
        compared = seen[EQUAL : DIFFERENT + 1].sum() + 1
        # Pairs that differ in another comparison are lookalikes, so they show no errors here.
        alone = np.bincount(own, counts * (differing == (own == DIFFERENT)), LEVELS)
        slips = max(0, alone[SLIP] - 2 * rates.alike * alone[DIFFERENT] - NOISE_PAIRS) * (
            rates.alike < 1
        )
        wrong = min(WRONG_VALUES_PER_SLIP * slips, rates.differs_at_most * compared)
        for level, errors in ((SLIP, slips), (DIFFERENT, wrong)):
            rate = _among_clear_duplicates(rates, level, own, other_weight, counts, records)
            errors = min(seen[level], max(errors, rate * (compared - seen[level]) / (1 - rate)))
            if errors > 0:
                learned = np.log(UNDERCOUNT * errors / (seen[level] - errors + NOISE_PAIRS))
                weights[number, level] = max(
                    weights[number, level], min(learned, MAX_LEARNED_WEIGHT[level])
                )
        weights[number, SLIP] = weights[number, [SLIP, DIFFERENT]].max()
    return weights


def _suspects(comparisons: Comparisons, sample: ComparedSample, counts: Array) -> list[int]:
    """Return the comparisons that may identify the entity, in a table where no role does.

    These are columns in which many otherwise equal pairs differ completely. Such pairs may be
    matches with a noisy column or a family at one address, and only a person can tell which.
    """
    if comparisons.entity not in ("other", "place", "event"):
        return []
    differing, equal = ((sample.levels == level).sum(axis=1) for level in (DIFFERENT, EQUAL))
    suspects = []
    for number, comparison in enumerate(comparisons.listed):
        own = sample.levels[:, number]
        is_different = own == DIFFERENT
        otherwise_equal = (
            counts * (differing == is_different) * (equal - (own == EQUAL) >= 2) * (own != BLANK)
        )
        is_pattern = otherwise_equal[is_different].sum() > max(
            SUSPECT_PAIRS, SUSPECT_SHARE * otherwise_equal.sum()
        )
        if is_pattern and (
            comparison.may_identify
            or (comparison.role == "other" and comparisons.entity == "event")
        ):
            suspects.append(number)
    return suspects


def _among_clear_duplicates(
    rates: Identifies, level: int, own: Array, other_weight: Array, counts: Array, records: int
) -> float:
    """Estimate how often clear matches have `level` in one comparison.

    `own` holds each pair's level in that comparison, and `other_weight` its match weight from the
    others. The pairs that lookalikes could explain are subtracted, so that the twins in a school's
    roll do not make first names look unreliable.
    """
    estimates = [0.0]
    for lookalike_rate in CLEAR_MATCH_RATES:
        clear = counts * (other_weight >= -np.log(lookalike_rate)) * (own != BLANK)
        lookalikes = (
            LOOKALIKES_PER_RECORD * records * lookalike_rate * (rates.alike if level == SLIP else 1)
        )
        estimates.append((clear[own == level].sum() - lookalikes - NOISE_PAIRS) / (clear.sum() + 1))
    return max(rate for rate in estimates if rate <= rates.differs_at_most)


def match_weights(weights: Array, levels: Array) -> tuple[Array, Array]:
    """Return the sum of each pair's positive match weights, and the sum of its negative ones."""
    agrees, differs = np.zeros((2, len(levels)), np.float32)
    for number in np.flatnonzero(weights.any(axis=1)):
        weight = weights[number].astype(np.float32)[levels[:, number]]
        agrees += np.maximum(weight, 0)
        differs += np.minimum(weight, 0)
    return agrees, differs
