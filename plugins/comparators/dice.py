"""Scores two Bloom filters, allowing for the bits that non-matching records share."""

from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Array, Comparator, Pairs, Table, Work, in_sample

from ..encoders.filters import BITS, check_filters, encoded_sample, filter_bits

SAMPLE, SMALLEST_SAMPLE = 200, 20
# If non-matches typically score no more than this, scores are not adjusted. Between clean sources
# it can be higher, since each record takes only its best partner.
HARMLESS, HARMLESS_BETWEEN_CLEAN_SOURCES = 0.37, 0.5
# Full filters hide a difference of about this size, so that even equal ones prove little.
HIDDEN_DIFFERENCE = 0.02


class Dice(Comparator):
    """The Dice coefficient of two encoded records' filters, lowered if strangers' would be high."""

    name = "dice"

    @classmethod
    def sample(cls, table: Table) -> Table:
        return encoded_sample(table)

    def fit(self, work: Work) -> dict[str, Any]:
        check_filters(work)
        chosen = in_sample(pl.col("record"), SAMPLE, work.size)
        sample = work.collect(work.records.select("cells").map(lambda part: part.filter(chosen)))
        return {
            "common": _common_overlap(sample) if sample.height >= SMALLEST_SAMPLE else 0.0,
            "harmless": HARMLESS_BETWEEN_CLEAN_SOURCES if work.clean_sources else HARMLESS,
        }

    def scores(self, pairs: Pairs) -> Array:
        bits = filter_bits(pairs.records)
        records = pairs.records["record"]
        left, right = (records.search_sorted(pairs.table[end]) for end in ("left", "right"))
        dice, chance = _overlaps(bits[left.to_numpy()], bits[right.to_numpy()])
        non_match_score = chance + (1 - chance) * self.model["common"]
        # Magnify differences until non-matches score as low as they do with short records.
        magnification = (1 - self.model["harmless"]) / np.maximum(1 - non_match_score, 1 / BITS)
        allowance = (1 - dice + HIDDEN_DIFFERENCE) * np.maximum(magnification - 1, 0)
        scores: Array = np.maximum(dice - allowance, 0)
        return scores


def _common_overlap(sample: Table) -> float:
    """Return how far a typical pair overlaps beyond chance, because of common letter pairs."""
    bits = filter_bits(sample)
    left, right = np.triu_indices(sample.height, 1)
    dice, chance = _overlaps(bits[left], bits[right])
    return max(float(np.median((dice - chance) / np.maximum(1 - chance, 1 / BITS))), 0.0)


def _overlaps(left: Array, right: Array) -> tuple[Array, Array]:
    """Return the Dice coefficients, and those of random filters with as many bits set."""
    one, other, shared = (
        np.bitwise_count(bits).sum(axis=1) for bits in (left, right, left & right)
    )
    mean = np.maximum(one + other, 1) / 2
    return shared / mean, one * other / BITS / mean
