"""The calibrated comparator: its steps, and how they run over a whole table.

Scoring has two passes. The first aligns every pair and gives it a cheap score, which is final if
the pair is clear. The second computes all features for the remaining pairs, including how each
compares with its records' other candidates, and the network turns those into a match probability.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
from pydantic import JsonValue

from pipeline.api import Array, Comparator, LookUp, Match, Pairs, Rows, Table, Work

from .explaining import matches
from .features.neighbours import (
    NeighbourFeatures,
    by_rank,
    from_both_sides,
    pairs_to_score,
    records_of,
)
from .features.packer import Packer
from .features.table_model import OTHER_FIELDS, TableModel
from .fitting.learning import learn
from .fitting.sample import PairSample
from .levels.bounds import BOUNDS, Bounds
from .levels.comparisons import Comparisons
from .scoring.look_up import CandidateScorer
from .scoring.network import Network, shipped_networks
from .scoring.on_demand import OnDemand
from .scoring.scorer import FirstScorer, Rescorer, Scorer

# Shortcuts are fitted to this share of the candidates, within these limits.
SHARE_FOR_SHORTCUTS, PAIRS_FOR_SHORTCUTS = 1 / 120, (5_000, 10_000)
PAIRS_IN_A_BATCH = 50_000


class Calibrated(Comparator):
    """Aligns tokens across columns, weighs them by rarity, and gives a probability."""

    name = "calibrated"
    adapts = True
    sampled_records = 2_500
    few_pairs = 120_000  # with no more pairs than this, fitting shortcuts costs more than it saves

    def fit(self, work: Work) -> JsonValue:
        """Learn the table's model from a sample, and in the first round the score bounds too."""
        sample = PairSample.of(work, self.sampled_records)

        def fit_bounds() -> Bounds | None:
            """Later rounds compare no roles: they reuse each pair's floor and ceiling."""
            return Bounds.fit(Comparisons.of(work), sample.compared) if sample.compared else None

        table_model, bounds = work.together(lambda: learn(work, sample), fit_bounds)
        # Between clean sources, being each other's best match is evidence too.
        if work.clean_sources:
            pairs = sample.pairs.with_columns(count=sample.counts())
            scorer, neighbours = _neighbours(work, self._scorer(work, table_model, bounds), pairs)
            most_matches = _most_matches(work) * sample.size / max(work.size, 1)
            table_model = scorer.with_best_matches(pairs, neighbours, sample.records, most_matches)
            if bounds and table_model.differs_throughout:
                bounds = bounds.without_words()
        if work.candidates.size > self.few_pairs:
            scorer = self._scorer(work, table_model, bounds)
            pairs = sample.some_pairs(_pairs_for_shortcuts(work))
            on_the_sample = replace(scorer, neighbourhood=sample.neighbourhood)
            prescored = on_the_sample.prescore(pairs, sample.records)
            is_open = scorer.is_open(prescored)
            scorer, neighbours = _neighbours(work, scorer, pairs := pairs.filter(is_open))
            scores = scorer.score_with_network(
                prescored.filter(is_open), neighbours, sample.records
            )
            table_model = scorer.with_shortcuts(pairs, scores, sample.records)
        return {"table": table_model.to_json(), "bounds": bounds.to_json() if bounds else None}

    def compare(self, work: Work) -> Rows:
        """Prescore all pairs, gather the neighbours of the unclear ones, and score those."""
        scorer = self._fitted_scorer(work)
        packer = Packer.of(work)

        def from_each_side(part: Table) -> Table:
            is_unsure = pl.col("score").is_null().alias("is_unsure")
            return from_both_sides(part.select(pl.exclude("score", *BOUNDS), is_unsure))

        def around_the_unsure(part: Table) -> Table:
            is_wanted = part["record"].is_in(part["record"].filter(part["is_unsure"]).implode())
            return by_rank(part.filter(is_wanted).drop("is_unsure"))

        def finish(part: Table) -> Table:
            scores = part["score"].to_numpy(writable=True)
            unscored = part.with_row_index().filter(np.isnan(scores))
            for batch in unscored.iter_slices(PAIRS_IN_A_BATCH):
                around = neighbours.find(records_of(batch))
                records = packer.for_pairs(batch)
                scores[batch["index"]] = scorer.score_with_network(batch, around, records)
            return part.select("left", "right", "similarity", *BOUNDS, score=scores)

        prescored = pairs_to_score(work).map(lambda part: scorer.prescore(part, packer))
        around = prescored.map(from_each_side).by_range("record", work.size)
        saved, neighbours = work.save_all(
            (prescored, "left"), (work.group(around_the_unsure, around), "record")
        )
        return saved.map(finish)

    def on_demand(
        self, work: Work, around: Callable[[pl.Series], Table]
    ) -> Callable[[Table], Array]:
        return OnDemand(self._fitted_scorer(work), Packer.of(work), around).scores

    def look_up(self, work: Work) -> Callable[[LookUp], Table]:
        fitted = self._fitted_scorer(work)
        assert isinstance(fitted, FirstScorer)
        return CandidateScorer.of(fitted, Packer.of(work).all, work.clean_sources).scores

    def differences(self, work: Work) -> Callable[[Table], Table]:
        bounds = self._fitted_bounds(work)
        packer = Packer.of(work)
        plain = TableModel(len(work.columns), [OTHER_FIELDS])

        def of_pairs(pairs: Table) -> Table:
            results = packer.measure(pairs, plain, comparisons=bounds.comparisons)
            return bounds.differences(results.levels, results.information)

        return of_pairs

    def table_doubts(self, work: Work) -> list[str]:
        if not self.model["bounds"]:
            return []
        doubts = [
            f"Many records differ only in {columns}. They were kept apart, for you to "
            "review. If that column does not say what they are, pass it to --ignore-columns."
            for columns in self._fitted_bounds(work).suspect_columns()
        ]
        if TableModel.from_json(self.model["table"]).differs_throughout:
            doubts.append(
                "The sources are written so differently that records were matched by how far they "
                "stand out from the runner-up. Check some of the matches."
            )
        return doubts

    def doubtful(self, threshold: float) -> tuple[float, float]:
        return threshold / 100, 1 - (1 - threshold) / 100

    def align(self, pair: Pairs) -> list[Match]:
        return matches(pair)

    def network(self, round: int) -> Network:
        first, later = shipped_networks()
        return first if round == 1 else later

    def _fitted_bounds(self, work: Work) -> Bounds:
        bounds = Bounds.from_json(Comparisons.of(work), self.model["bounds"])
        # Filling a sparse record in is a common edit.
        return replace(bounds, least_points=0) if work.compares_versions else bounds

    def _fitted_scorer(self, work: Work) -> Scorer:
        bounds = self._fitted_bounds(work) if self.model["bounds"] else None
        return self._scorer(work, TableModel.from_json(self.model["table"]), bounds)

    def _scorer(self, work: Work, table_model: TableModel, bounds: Bounds | None) -> Scorer:
        network = self.network(work.round)
        neighbourhood = NeighbourFeatures.of(work)
        if bounds:
            return FirstScorer(table_model, network, neighbourhood, bounds)
        return Rescorer(table_model, network, neighbourhood)


def _neighbours(work: Work, scorer: Scorer, pairs: Table) -> tuple[Scorer, Table]:
    """Return a scorer for the driver, and all candidates of these pairs' records in their ranks."""
    records, wanted = Packer.of(work).all, records_of(pairs)
    touched = pl.any_horizontal(pl.col("left", "right").is_in(wanted.implode()))
    around = pairs_to_score(work).map(
        lambda part: scorer.as_neighbours(part.filter(touched), records())
    )
    neighbourhood, (found,) = scorer.neighbourhood.collect(work, around, wanted)
    ranked = by_rank(from_both_sides(found).filter(pl.col("record").is_in(wanted.implode())))
    return replace(scorer, neighbourhood=neighbourhood), ranked


def _pairs_for_shortcuts(work: Work) -> int:
    """Rounded, so that a few more records seldom change it. Later rounds have fewer open pairs."""
    share = np.clip(SHARE_FOR_SHORTCUTS * work.candidates.size, *PAIRS_FOR_SHORTCUTS)
    return int(share.round(-3)) if work.round == 1 else PAIRS_FOR_SHORTCUTS[1]


def _most_matches(work: Work) -> int:
    """Return how many matches there would be if every record had one in each larger source."""
    return sum(map(min, combinations(work.sources().values(), 2)))
