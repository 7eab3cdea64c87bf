"""Scores the candidates of records that are looked up.

Each such record and its candidates are scored as a small table of their own, in which every pair is
compared. So the network sees which candidates are copies of each other, and one record's scores do
not depend on any other's.

The network was made for the pairs of a table. A record that is looked up is likelier to have a
match than those are, so a candidate gains from standing out, and from a table with few duplicates.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from pipeline.api import Array, LookUp, Ragged, Table, indices, runs

from ..features.neighbours import NeighbourFeatures, by_rank
from ..features.records import PackedRecords
from ..levels.bounds import BOUNDS
from ..levels.partial_records import partial_bounds
from .best_match import margin_bins
from .scorer import FirstScorer

SUPPORT_OF_A_MARGIN = 4  # in logits, for a margin of 1 in similarity over the runner-up
SUPPORT_OF_CLOSENESS = 2  # what a candidate loses, at most, if the blocker found another closer
SUPPORT_WITHOUT_DUPLICATES = 1


@dataclass
class CandidateScorer:
    scorer: FirstScorer
    load_records: Callable[[], PackedRecords]
    size: int
    support: float  # in logits, for every candidate

    @classmethod
    def of(
        cls, fitted: FirstScorer, load_records: Callable[[], PackedRecords], clean_sources: bool
    ) -> Self:
        """Expect each record to have one match. There are few pairs, so none takes a shortcut."""
        bounds, size = fitted.bounds, fitted.bounds.comparisons.size
        prior = max(bounds.prior, -np.log(max(size, 1)))
        scorer = FirstScorer(
            fitted.table_model.without_shortcuts(),
            fitted.network,
            NeighbourFeatures(None, None),
            replace(bounds, prior=prior, least_points=0),  # `partial_bounds` takes its place.
        )
        share_without_duplicates = 0 if clean_sources else 1 - np.exp(bounds.prior - prior)
        support = round(SUPPORT_WITHOUT_DUPLICATES * share_without_duplicates, 2)
        return cls(scorer, load_records, size, support)

    def scores(self, batch: LookUp) -> Table:
        """Return each pair's `score`, and its `similarity` to break ties."""
        count, sought = batch.table.height, batch.table["right"].to_numpy()
        if not count:
            return Table(schema={"score": pl.Float64, "similarity": pl.Float32})
        starts, tokens = runs(sought), batch.sought_tokens
        comparisons = self.scorer.bounds.comparisons.numbers(tokens)
        records = self._records(
            batch, PackedRecords.of(tokens, self.size, comparisons), sought[starts[:-1]]
        )
        prescored = self.scorer.prescore(_all_pairs(starts), records)
        asked = self._supported(prescored[:count], batch.table, starts)
        scores = asked["score"].to_numpy(writable=True)
        if (is_open := np.isnan(scores)).any():
            by_network = self.scorer.score_with_network(asked, _neighbours(prescored), records)
            scores[is_open] = by_network[is_open]
        floor, ceiling = self._partial_bounds(batch, comparisons, prescored, records)
        scores = np.maximum(scores, floor).clip(max=ceiling).round(4)
        return Table({"score": scores, "similarity": asked["similarity"]})

    def _partial_bounds(
        self, batch: LookUp, comparison_of_token: Array, prescored: Table, records: PackedRecords
    ) -> tuple[Array, Array]:
        comparisons, count = self.scorer.bounds.comparisons, batch.table.height
        owners, owner = np.unique(batch.sought_tokens["record"].to_numpy(), return_inverse=True)
        is_given = np.zeros((len(owners), len(comparisons.listed)), bool)
        is_given[owner, comparison_of_token] = True
        is_given = is_given[np.searchsorted(owners, batch.table["right"].to_numpy())]
        results = records.measure(
            prescored[:count], self.scorer.table_model, comparisons=comparisons
        )
        left, right, ceiling = (prescored[name].to_numpy() for name in ("left", "right", "ceiling"))
        rows = count + np.flatnonzero(ceiling[count:] < 0.5)
        bounds = partial_bounds(comparisons, results.levels, is_given, (left[rows], right[rows]))
        return bounds[0] * (ceiling[:count] == 1), bounds[1]  # Chance agreement gets no floor.

    def _supported(self, asked: Table, candidates: Table, starts: Array) -> Table:
        """Return the pairs with bounds that allow for their margins."""
        similarity, floor, ceiling, support = (
            asked[name].to_numpy() for name in ("similarity", *BOUNDS)
        )
        margin = _margins(similarity, starts)
        support = support + self.support + SUPPORT_OF_A_MARGIN * margin
        if "closeness" in candidates.columns:
            lead = _margins(candidates["closeness"].to_numpy() / 255, starts)
            support += SUPPORT_OF_CLOSENESS * lead.clip(max=0)
        if (table_model := self.scorer.table_model).differs_throughout:
            # The decoys were measured for margins on both sides. One side's alone is worth less.
            by_decoys = table_model.by_decoys[margin_bins(margin / 4)]
            floor = np.maximum(floor, by_decoys.clip(max=ceiling))
        raised = [pl.Series("floor", floor), pl.Series("support", support)]
        return asked["left", "right", "similarity", "prescore", "score", "ceiling"].hstack(raised)

    def _records(self, batch: LookUp, packed: PackedRecords, sought: Array) -> PackedRecords:
        assert packed.numbers is not None
        known, rows = batch.table["left"].to_numpy(), np.searchsorted(packed.numbers, sought)
        return PackedRecords(
            _joined(self._known.tokens.take(known), packed.tokens.take(rows)),
            _joined(self._known.letters.take(known), packed.letters.take(rows)),
        )

    @cached_property
    def _known(self) -> PackedRecords:
        return self.load_records()


def _all_pairs(starts: Array) -> Table:
    """Pair each candidate with its record, and then with each of that record's later candidates.

    Candidates are numbered by their rows, whose groups have these `starts`, and records after them.
    """
    rows = np.arange(starts[-1])
    group = np.arange(len(starts) - 1).repeat(np.diff(starts))
    ends = starts[group + 1]
    left = np.concatenate([rows, rows.repeat(ends - rows - 1)])
    right = np.concatenate([len(rows) + group, indices(rows + 1, ends)])
    return Table({"left": left, "right": right})


def _neighbours(prescored: Table) -> Table:
    left, right, similarity, prescore = (
        prescored[name].to_numpy() for name in ("left", "right", "similarity", "prescore")
    )
    both_sides = {
        "record": np.append(left, right),
        "other": np.append(right, left),
        "similarity": np.append(similarity, similarity),
        "prescore": np.append(prescore, prescore),
    }
    return by_rank(Table(both_sides))


def _margins(values: Array, starts: Array) -> Array:
    """Return by how much each value passes the best other one of its group, or falls short."""
    group = np.arange(len(starts) - 1).repeat(np.diff(starts))
    ordered = np.append(values[np.lexsort((-values, group))], 0)
    best, second = ordered[starts[:-1]], ordered[starts[:-1] + 1] * (np.diff(starts) > 1)
    margins: Array = values - np.where(values == best[group], second[group], best[group])
    return margins


def _joined(one: Ragged, other: Ragged) -> Ragged:
    """Return the lists of one ragged array, followed by those of another."""
    starts = np.append(one.starts, other.starts[1:] + one.starts[-1])
    return Ragged(starts, np.concatenate([one.values, other.values]))
