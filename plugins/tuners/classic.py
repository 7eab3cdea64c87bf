"""Chooses the classic method's settings, taking the default method's clusters as labels."""

import functools
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pipeline.api import Array, Pairs, Table, Tuner, Work, in_sample, plugin_named, union_find

WHOLE_TABLE = 20_000  # a larger one is sampled
SAMPLED_RECORDS = 2_500
MOST_PAIRS = 500_000
# Values for beta and sigma: the frequencies that these shares of repeated tokens do not exceed.
SHARES = (0.25, 0.4, 0.5, 0.58, 0.65, 0.72, 0.8)
THRESHOLDS = [threshold / 100 for threshold in range(57, 92, 2)]
SWEEPS = 2


class ClassicParameters(NamedTuple):
    """One combination of settings to try."""

    beta: int
    common: int  # the most frequent token that is compared
    drop_numbers: bool = False
    comparator: str = "weighted-matrix"
    exact: bool = True
    min_length: int = 3
    by_pairs: bool = True

    def plugins(self) -> dict[str, dict[str, Any]]:
        filters = {"min_length": self.min_length, "drop_numbers": self.drop_numbers}
        rules = {"exact_numbers": self.exact, "exact_initials": self.exact}
        beta = min(self.beta, self.common)
        return {
            "blocker": {"name": "frequency", "beta": beta, "by_pairs": self.by_pairs, **filters},
            "comparator": {"name": self.comparator, "sigma": self.common + 1, **filters, **rules},
            # Lenient: it only breaks up a cluster that nothing holds together.
            "judge": {"name": "entropy", "epsilon": 0.15, "threshold_step": 0.03},
        }


class ClassicDiscovery(Tuner):
    """Tries settings that the token counts suggest, and keeps those that agree best with auto."""

    name = "classic-discovery"
    teacher = "auto"

    def tune(self, work: Work) -> dict[str, Any]:
        sample = _TuningSample(work)
        repeated = sample.tokens.filter(pl.col("frequency") > 1)["frequency"]
        frequencies = sorted({max(5, int(repeated.quantile(share) or 0)) for share in SHARES})
        # Each step tries the values of one setting, or of two that go together.
        steps: list[list[dict[str, Any]]] = [
            [{"drop_numbers": value} for value in (False, True)],
            [{"beta": value, "common": value} for value in frequencies],
            [{"common": value} for value in frequencies],
            [{"beta": value} for value in frequencies],
            [{"comparator": value} for value in ("weighted-matrix", "matrix")],
            [{"min_length": value} for value in (2, 3, 4)],
            [{"exact": value} for value in (False, True)],
            [{"by_pairs": value} for value in (False, True)],
        ]
        trial = functools.cache(sample.trial)
        middle = frequencies[len(frequencies) // 2]
        best = ClassicParameters(beta=middle, common=middle)
        for changes in steps * SWEEPS:
            others = (best._replace(**change) for change in changes)
            best = max([best, *others], key=lambda parameters: trial(parameters)[0])
        return {"threshold": trial(best)[1], **best.plugins()}


class _TuningSample:
    """A sample of records with their candidates, and their clusters by the default method."""

    def __init__(self, work: Work) -> None:
        records = pl.int_range(min(work.size, WHOLE_TABLE), dtype=pl.UInt32, eager=True)
        if work.size > WHOLE_TABLE:
            left, right = (
                in_sample(pl.col(end), SAMPLED_RECORDS, work.size) for end in ("left", "right")
            )
            pairs = work.collect(work.candidates.map(lambda part: part.filter(left | right)))
            records = pl.concat([pairs["left"], pairs["right"]]).unique().sort()
        self.work = work
        self.records = records.to_numpy()
        self.tokens = work.tokens.find(records)
        self.labels = work.clusters.get("cluster", records).fill_null(records).to_numpy()

    def trial(self, parameters: ClassicParameters) -> tuple[float, float]:
        """Return the best F1 that these settings reach, and the threshold that gives it."""
        blocker, comparator = (
            plugin_named(kind, **parameters.plugins()[kind]) for kind in ("blocker", "comparator")
        )
        keys = (
            blocker.blocks(self.tokens)
            .unique()
            .select("record", key=pl.struct(pl.exclude("record")).hash())
        )
        if _count_pairs(keys["key"].to_numpy()) > 10 * MOST_PAIRS:
            return 0, THRESHOLDS[-1]
        pairs = keys.join(keys, on="key").select(left="record", right="record_right")
        pairs = pairs.filter(pl.col("left") < pl.col("right")).unique()
        if not 0 < pairs.height <= MOST_PAIRS:
            return 0, THRESHOLDS[-1]
        scores = np.asarray(comparator.scores(Pairs(pairs, self.work.records, self.work.tokens)))
        return max((self._f1(pairs.filter(scores >= least)), least) for least in THRESHOLDS)

    def _f1(self, links: Table) -> float:
        """Return the pairwise F1 of these links' clusters against the default method's."""
        clusters = union_find(links["left"], links["right"])
        labels = self.labels[np.searchsorted(self.records, clusters["record"].to_numpy())]
        predicted = clusters["cluster"].to_numpy()
        both = _count_pairs(predicted.astype(np.uint64) << np.uint64(32) | labels)
        return 2 * both / max(_count_pairs(predicted) + _count_pairs(self.labels), 1)


def _count_pairs(labels: Array) -> int:
    """Return how many pairs have the same label."""
    sizes = np.unique(labels, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())
