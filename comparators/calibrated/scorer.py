"""Scores pairs, each with no more work than it needs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from pipeline.api import Array, Table

from . import standouts
from .bounds import BOUNDS, Bounds, bounded
from .cascade import FIRST, LAST, STANDING, find_bounds, is_clear, least_closeness
from .linear import blend, fit_linear, fit_logistic, logits_of, probabilities
from .network import Network
from .profile import Profile
from .surroundings import MARGIN, Surroundings

if TYPE_CHECKING:
    from .records import Records

LEAST_SIMILARITY, IDENTICAL = 0.1, 0.9999
HOPELESS = 0.005  # A pair with a lower ceiling scores 0.
PAIRS_IN_A_SLICE = 1_000  # so that the network works within the processor's cache
RIDGE = 0.1


@dataclass(frozen=True)
class Scorer(ABC):
    """What the scorers of all rounds share."""

    profile: Profile
    network: Network
    surroundings: Surroundings

    @abstractmethod
    def roughly(self, pairs: Table, records: Records) -> Table:
        """With `similarity`, a `rough` score, the `BOUNDS`, and a `score` if clear."""

    @abstractmethod
    def with_shortcuts(self, pairs: Table, neighbours: Table, records: Records) -> Profile:
        """The profile, with what the network's scores for these pairs show can be skipped."""

    def is_open(self, rough: Table) -> pl.Series:
        """Which of these roughly scored pairs a shortcut might save work on."""
        return rough["score"].is_null()

    def in_full(self, pairs: Table, neighbours: Table, records: Records) -> Array:
        standings = self.surroundings.describe(pairs, neighbours)
        scores = self._by_network(pairs, standings, records)
        if self.surroundings.sources and len(self.profile.by_decoys):
            # Nothing can beat a pair of identical records. Its only rivals are repeats of them.
            is_identical = pairs["similarity"].to_numpy() > IDENTICAL
            step = standouts.steps(np.where(is_identical, 1, standings[:, MARGIN]))
            scores = standouts.raised(
                scores, self.profile.by_network[step], self.profile.by_decoys[step]
            )
        return bounded(scores, pairs)

    def _by_network(self, pairs: Table, standings: Array, records: Records) -> Array:
        scores = np.empty(pairs.height)
        for start in range(0, pairs.height, PAIRS_IN_A_SLICE):
            rows = slice(start, start + PAIRS_IN_A_SLICE)
            similarity, _, evidence, *_ = records.measure(pairs[rows], self.profile, in_full=True)
            context = np.hstack([standings[rows], self.profile.context(similarity, evidence)])
            scores[rows] = self.network.probabilities(pairs[rows], evidence, context, self.profile)
        return scores

    def with_standouts(
        self, pairs: Table, neighbours: Table, records: Records, most_matches: float
    ) -> Profile:
        """The profile, with what the best pairs are worth. Each of `pairs` has its `count`."""
        rough = self.roughly(pairs, records).with_columns(pairs["count"])
        rough = rough.filter(pl.col("similarity") >= LEAST_SIMILARITY)
        standings, scores = self.surroundings.describe(rough, neighbours), np.zeros(rough.height)
        is_best = standings[:, MARGIN] > 0
        scores[is_best] = self._by_network(rough.filter(is_best), standings[is_best], records)
        scored = rough.with_columns(score=scores)
        by_network, by_decoys = standouts.fit(scored, neighbours, self.surroundings, most_matches)
        return replace(self.profile, by_network=by_network, by_decoys=by_decoys)

    def _teach(self, pairs: Table, neighbours: Table, records: Records) -> tuple[Array, Array]:
        rough = self.roughly(pairs, records)
        return rough["similarity"].to_numpy(), self.in_full(rough, neighbours, records)

    def _if_clear(self, logits: Array, similarity: Array) -> Array:
        clear = is_clear(logits, similarity, self.profile.linear_bounds)
        return np.where(clear, probabilities(logits), np.nan)


@dataclass(frozen=True)
class FirstScorer(Scorer):
    """For the first round, in which a linear model that the network has taught goes first."""

    bounds: Bounds

    def is_open(self, rough: Table) -> pl.Series:
        return rough["rough"] > 0  # Those that the roles rule out need not even be aligned.

    def roughly(self, pairs: Table, records: Records) -> Table:
        if self.profile.least_closeness:
            pairs = pairs.filter(pl.col("closeness") >= self.profile.least_closeness)
        found = records.measure(pairs, self.profile, facts=self.bounds.facts)
        similarity, possible = found.similarity, found.similarity >= LEAST_SIMILARITY
        bounds = self.bounds.of(found.levels, found.information)
        score = bounded(self._if_clear(found.logit, similarity), bounds)
        score = np.where(possible & (bounds["ceiling"].to_numpy() > HOPELESS), score, 0)
        rough = {"similarity": similarity, "rough": similarity * possible}
        return pairs.select(
            "left", "right", *bounds, **rough, score=pl.Series(score, nan_to_null=True)
        )

    def with_shortcuts(self, pairs: Table, neighbours: Table, records: Records) -> Profile:
        similarity, taught = self._teach(pairs, neighbours, records)
        least = 0
        if "closeness" in pairs.columns:
            least = least_closeness(closeness := pairs["closeness"].to_numpy(), taught)
            kept = closeness >= least
            pairs, similarity, taught = pairs.filter(kept), similarity[kept], taught[kept]
        evidence = records.measure(pairs, self.profile, in_full=True).evidence
        coefficients = fit_linear(evidence, taught, RIDGE)
        profile = replace(self.profile, least_closeness=least, coefficients=coefficients)
        logits = records.measure(pairs, profile).logit
        return replace(profile, linear_bounds=find_bounds(logits, similarity, taught, FIRST))


class Rescorer(Scorer):
    """For later rounds. A clear score stands, and the linear model is fitted to the clusters."""

    def roughly(self, pairs: Table, records: Records) -> Table:
        profile = self.profile
        similarity, score = (
            pairs[name].to_numpy(writable=True) for name in ("similarity", "score")
        )
        signs = self._signs(pairs)
        stands = is_clear(blend(signs, profile.standing), similarity, profile.standing_bounds)
        ceiling = pairs["ceiling"].to_numpy()
        rows = np.flatnonzero(~stands & (similarity >= LEAST_SIMILARITY) & (ceiling > HOPELESS))
        rows = rows[~self.surroundings.any_settled(pairs.gather(rows))]

        logits, rough = records.measure(pairs.gather(rows), profile).logit, score.astype(np.float32)
        blended = blend([logits, *(sign[rows] for sign in signs)], profile.blend)
        found = probabilities(logits), self._if_clear(blended, similarity[rows])
        rough[rows], score[rows] = (
            bounded(one, pairs.select(BOUNDS).gather(rows)) for one in found
        )
        return pairs.with_columns(rough=rough, score=pl.Series(score, nan_to_null=True))

    def with_shortcuts(self, pairs: Table, neighbours: Table, records: Records) -> Profile:
        similarity, taught = self._teach(pairs, neighbours, records)
        signs = self._signs(pairs)
        more = [records.measure(pairs, self.profile).logit, *signs]
        before, after = (fit_logistic(np.column_stack(one), taught, RIDGE) for one in (signs, more))
        return replace(
            self.profile,
            standing=before,
            standing_bounds=find_bounds(blend(signs, before), similarity, taught, STANDING),
            blend=after,
            linear_bounds=find_bounds(blend(more, after), similarity, taught, LAST),
        )

    def _signs(self, pairs: Table) -> list[Array]:
        """What the last round left of these pairs, which is known without aligning them."""
        similarity, score = (pairs[name].to_numpy() for name in ("similarity", "score"))
        return [logits_of(score), similarity, self.surroundings.together(pairs)]
