"""Scores pairs in two passes: a cheap one for all, and the network for those that are unclear."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pipeline.api import Array, Table

from ..features.neighbours import MARGIN, NeighbourFeatures
from ..features.packer import Packer
from ..features.pair_loop import Dismissed, Measurements, is_dismissed
from ..features.records import PackedRecords
from ..features.table_model import TableModel
from ..levels.bounds import BOUNDS, Bounds, bounded
from ..logits import logits_of, probabilities
from . import best_match
from .cascade import (
    FIRST_ROUND,
    KEEPING_A_SCORE,
    LATER_ROUNDS,
    find_cutoffs,
    is_clear,
    least_closeness,
)
from .linear import blend, fit_linear, fit_logistic
from .network import Network

MIN_SIMILARITY, IDENTICAL = 0.1, 0.9999
HOPELESS = 0.005  # A pair with a lower ceiling scores 0.
HOPELESS_LOGIT = -4.6  # So does one that the linear model gives under 1%.
PAIRS_IN_A_SLICE = 1_000  # so that the network's arrays fit in the CPU cache
RIDGE = 0.1


@dataclass(frozen=True)
class Scorer(ABC):
    """What the scorers of all rounds share."""

    table_model: TableModel
    network: Network
    neighbourhood: NeighbourFeatures

    @abstractmethod
    def prescore(self, pairs: Table, records: PackedRecords | Packer) -> Table:
        """Return the pairs with `similarity`, a `prescore`, the `BOUNDS` and a `score`.

        The score is null for the pairs that need the network.
        """

    @abstractmethod
    def with_shortcuts(
        self, pairs: Table, network_scores: Array, records: PackedRecords
    ) -> TableModel:
        """Return the table model with shortcuts that are fitted to the scores of these pairs."""

    def as_neighbours(self, pairs: Table, records: PackedRecords) -> Table:
        """Like `prescore`, where only the `similarity` and the `prescore` are needed."""
        return self.prescore(pairs, records)

    def is_open(self, prescored: Table) -> pl.Series:
        """Return which of these prescored pairs a shortcut could save work on."""
        return prescored["score"].is_null()

    def score_with_network(self, pairs: Table, neighbours: Table, records: PackedRecords) -> Array:
        """Return the final scores of prescored pairs.

        `neighbours` holds the prescored candidates of their records, as `by_rank` returns them.
        """
        neighbour_features = self.neighbourhood.describe(pairs, neighbours)
        scores = self._by_network(pairs, neighbour_features, records)
        if self.neighbourhood.sources and len(self.table_model.by_decoys):
            # Identical records are a best match even when copies of them tie with it.
            is_identical = pairs["similarity"].to_numpy() > IDENTICAL
            margin_bin = best_match.margin_bins(
                np.where(is_identical, 1, neighbour_features[:, MARGIN])
            )
            scores = best_match.raise_scores(
                scores,
                self.table_model.by_network[margin_bin],
                self.table_model.by_decoys[margin_bin],
            )
        return bounded(scores, pairs)

    def _by_network(self, pairs: Table, neighbour_features: Array, records: PackedRecords) -> Array:
        def of_slice(start: int) -> Array:
            rows = slice(start, start + PAIRS_IN_A_SLICE)
            results = records.measure(pairs[rows], self.table_model, with_features=True)
            pair_features = results.pair_features
            table_features = self.table_model.context(results.similarity, pair_features)
            context = np.hstack([neighbour_features[rows], table_features])
            return self.network.probabilities(pairs[rows], pair_features, context, self.table_model)

        slices = records.in_threads(of_slice, range(0, pairs.height, PAIRS_IN_A_SLICE))
        return np.concatenate([np.zeros(0), *slices])

    def with_best_matches(
        self, pairs: Table, neighbours: Table, records: PackedRecords, most_matches: float
    ) -> TableModel:
        """Return the table model with the match probability of mutual best matches.

        `pairs` come from the sample, each with its weight in `count`.
        """
        prescored = self.prescore(pairs, records).with_columns(pairs["count"])
        prescored = prescored.filter(pl.col("similarity") >= MIN_SIMILARITY)
        neighbour_features = self.neighbourhood.describe(prescored, neighbours)
        scores = np.zeros(prescored.height)
        is_best = neighbour_features[:, MARGIN] > 0
        scores[is_best] = self._by_network(
            prescored.filter(is_best), neighbour_features[is_best], records
        )
        scored = prescored.with_columns(score=scores)
        by_network, by_decoys = best_match.fit(scored, neighbours, self.neighbourhood, most_matches)
        return replace(self.table_model, by_network=by_network, by_decoys=by_decoys)

    def _if_clear(self, logits: Array, similarity: Array) -> Array:
        """Return the probability of each clear pair, and NaN for the others."""
        clear = is_clear(logits, similarity, self.table_model.linear_cutoffs)
        return np.where(clear, probabilities(logits), np.nan)


@dataclass(frozen=True)
class FirstScorer(Scorer):
    """The first round's scorer. Its cheap pass is a linear model fitted to the network's scores."""

    bounds: Bounds

    def is_open(self, prescored: Table) -> pl.Series:
        return prescored["prescore"] > 0  # Those that the roles rule out need not even be aligned.

    def prescore(self, pairs: Table, records: PackedRecords | Packer) -> Table:
        if self.table_model.least_closeness:
            pairs = pairs.filter(pl.col("closeness") >= self.table_model.least_closeness)
        comparisons, dismissed = self.bounds.comparisons, self._dismissed
        results = records.measure(
            pairs, self.table_model, comparisons=comparisons, dismissed=dismissed
        )
        similarity = results.similarity
        possible = similarity >= MIN_SIMILARITY
        bounds = self._bounds_of(results, ~is_dismissed(results, slice(None), dismissed))
        score = bounded(self._if_clear(results.logit, similarity), bounds)
        score = np.where(possible & (bounds["ceiling"].to_numpy() > HOPELESS), score, 0)
        scores = [
            pl.Series("similarity", similarity),
            pl.Series("prescore", similarity * possible),
            pl.Series("score", score, nan_to_null=True),
        ]
        return pairs["left", "right"].hstack([*bounds, *scores])

    def as_neighbours(self, pairs: Table, records: PackedRecords) -> Table:
        """It is used before there are shortcuts, so no pair is left out."""
        similarity = records.measure(pairs, self.table_model).similarity
        prescore = similarity * (similarity >= MIN_SIMILARITY)
        return pairs["left", "right"].with_columns(similarity=similarity, prescore=prescore)

    def _bounds_of(self, results: Measurements, has_levels: Array) -> Table:
        """A pair without levels has a ceiling of 0."""
        if has_levels.all():
            return self.bounds.of(results.levels, results.information)
        found = self.bounds.of(results.levels[has_levels], results.information[has_levels])
        limits = np.zeros((len(BOUNDS), len(has_levels)), np.float32)
        for row, name in zip(limits, BOUNDS, strict=True):
            row[has_levels] = found[name].to_numpy()
        return Table(dict(zip(BOUNDS, limits, strict=True)))

    @property
    def _dismissed(self) -> Dismissed:
        """The clear non-matches that are so unlikely that they score 0, whatever their levels."""
        if not len(self.table_model.linear_cutoffs):
            return Dismissed()
        logit, similarity = self.table_model.linear_cutoffs[0].tolist()
        return Dismissed(min(logit, HOPELESS_LOGIT), similarity)

    def with_shortcuts(
        self, pairs: Table, network_scores: Array, records: PackedRecords
    ) -> TableModel:
        similarity = pairs["similarity"].to_numpy()
        least = 0
        if "closeness" in pairs.columns:
            closeness = pairs["closeness"].to_numpy()
            least = least_closeness(closeness, network_scores)
            kept = closeness >= least
            pairs = pairs.filter(kept)
            similarity = similarity[kept]
            network_scores = network_scores[kept]
        pair_features = records.measure(pairs, self.table_model, with_features=True).pair_features
        coefficients = fit_linear(pair_features, network_scores, RIDGE)
        table_model = replace(self.table_model, least_closeness=least, coefficients=coefficients)
        logits = records.measure(pairs, table_model).logit
        return replace(
            table_model,
            linear_cutoffs=find_cutoffs(logits, similarity, network_scores, FIRST_ROUND),
        )


class Rescorer(Scorer):
    """The scorer for later rounds.

    It keeps the scores that were clear, and its linear model is fitted to the previous clusters.
    """

    def prescore(self, pairs: Table, records: PackedRecords | Packer) -> Table:
        table_model = self.table_model
        similarity, score = (
            pairs[name].to_numpy(writable=True) for name in ("similarity", "score")
        )
        rows = np.flatnonzero(
            (similarity >= MIN_SIMILARITY) & (pairs["ceiling"] > HOPELESS).to_numpy()
        )
        rows = rows[~self.neighbourhood.any_settled(pairs["left", "right"].gather(rows))]
        previous = self._previous_results(pairs.gather(rows))
        keeping = blend(previous, table_model.keep_coefficients)
        is_open = ~is_clear(keeping, similarity[rows], table_model.keep_cutoffs)
        rows = rows[is_open]

        logits = records.measure(pairs.gather(rows), table_model).logit
        prescores = score.astype(np.float32)
        blended = blend([logits, *(values[is_open] for values in previous)], table_model.blend)
        bounds = pairs.select(BOUNDS).gather(rows)
        prescores[rows] = bounded(probabilities(logits), bounds)
        score[rows] = bounded(self._if_clear(blended, similarity[rows]), bounds)
        return pairs.with_columns(prescore=prescores, score=pl.Series(score, nan_to_null=True))

    def with_shortcuts(
        self, pairs: Table, network_scores: Array, records: PackedRecords
    ) -> TableModel:
        similarity = pairs["similarity"].to_numpy()
        previous = self._previous_results(pairs)
        with_logit = [records.measure(pairs, self.table_model).logit, *previous]
        keep_coefficients = fit_logistic(np.column_stack(previous), network_scores, RIDGE)
        blend_coefficients = fit_logistic(np.column_stack(with_logit), network_scores, RIDGE)
        keep_logits = blend(previous, keep_coefficients)
        blend_logits = blend(with_logit, blend_coefficients)
        return replace(
            self.table_model,
            keep_coefficients=keep_coefficients,
            keep_cutoffs=find_cutoffs(keep_logits, similarity, network_scores, KEEPING_A_SCORE),
            blend=blend_coefficients,
            linear_cutoffs=find_cutoffs(blend_logits, similarity, network_scores, LATER_ROUNDS),
        )

    def _previous_results(self, pairs: Table) -> list[Array]:
        """Return each pair's logit and similarity from the last round, and if it was clustered."""
        similarity, score = (pairs[name].to_numpy() for name in ("similarity", "score"))
        return [logits_of(score), similarity, self.neighbourhood.together(pairs)]
