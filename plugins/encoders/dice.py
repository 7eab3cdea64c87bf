"""Scoring two Bloom filters, with an allowance for the bits that strangers share."""

from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Array, Comparator, Pairs, Table, Work, in_sample

from .bloom import BITS, check_filters, encoded_sample, filter_bits

SAMPLE, SMALLEST_SAMPLE = 200, 20
# Up to this score for strangers, no allowance is made. Between clean sources it may be higher,
# since a record takes only its best partner there.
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
        bits, records = filter_bits(pairs.records), pairs.records["record"]
        left, right = (records.search_sorted(pairs.table[end]) for end in ("left", "right"))
        dice, chance = _overlaps(bits[left.to_numpy()], bits[right.to_numpy()])
        strangers = chance + (1 - chance) * self.model["common"]
        # Differences are magnified until strangers would score as they do with short records.
        magnification = (1 - self.model["harmless"]) / np.maximum(1 - strangers, 1 / BITS)
        allowance = (1 - dice + HIDDEN_DIFFERENCE) * np.maximum(magnification - 1, 0)
        scores: Array = np.maximum(dice - allowance, 0)
        return scores


def _common_overlap(sample: Table) -> float:
    """How far a typical pair overlaps beyond chance, since all text has its common letters."""
    bits = filter_bits(sample)
    left, right = np.triu_indices(sample.height, 1)
    dice, chance = _overlaps(bits[left], bits[right])
    return max(float(np.median((dice - chance) / np.maximum(1 - chance, 1 / BITS))), 0.0)


def _overlaps(left: Array, right: Array) -> tuple[Array, Array]:
    """The Dice coefficients, and those that random filters with as many bits would have."""
    one, other, shared = (
        np.bitwise_count(bits).sum(axis=1) for bits in (left, right, left & right)
    )
    mean = np.maximum(one + other, 1) / 2
    return shared / mean, one * other / BITS / mean
