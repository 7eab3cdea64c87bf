"""How the calibrated comparator's steps fit together.

Every pair first gets a rough score: its similarity or, once there are clusters, the verdict of a
linear model fitted to them. Those that are not ruled out are then described in full: what agrees
and conflicts in each field, and how the pair stands among its records' other pairs. A small
network turns that into a probability, reading each field's worth from the table's profile.
"""

from collections.abc import Callable

import numpy as np
import polars as pl
from pydantic import JsonValue

from pipeline.api import Array, Comparator, Pairs, Rows, Stored, Table, Work

from .network import Network, shipped_networks
from .packing import pack
from .profile import Profile
from .surroundings import Surroundings

LEAST_SIMILARITY = 0.1
PAIRS_IN_A_BATCH = 200_000
PAIRS_IN_A_SLICE = 25_000


class Calibrated(Comparator):
    """Aligns tokens across columns, weighs them by rarity, and gives a probability."""

    name = "calibrated"
    adapts = True

    def fit(self, work: Work) -> JsonValue:
        from .learning import learn

        return learn(work).to_json()

    def compare(self, work: Work) -> Rows:
        profile, network = Profile.from_json(self.model), self.network(work.round)
        if work.round == 1:
            rough = _similarities(work)
        else:
            linear = _rescored(
                work, work.scores, profile, lambda _, evidence: profile.linear(evidence)
            )
            rough = work.save(linear, key="left")
        surroundings = Surroundings.of(work, rough)

        def score(pairs: Table, evidence: Array) -> Array:
            context = np.hstack([surroundings.describe(pairs), profile.patterns(evidence)])
            return network.probabilities(pairs, evidence, context, profile)

        return _rescored(work, rough, profile, score)

    def network(self, round: int) -> Network:
        first, later = shipped_networks()
        return first if round == 1 else later


def _similarities(work: Work) -> Stored:
    """Each pair's `similarity`, which is also its score unless it rules the pair out."""
    records, tokens, blank = work.records, work.tokens, Profile.blank(work.size)

    def score(part: Table) -> Table:
        from .alignment import similarities

        found = pl.Series("similarity", dtype=pl.Float32)
        for batch in part.iter_slices(PAIRS_IN_A_BATCH):
            found.append(pl.Series(similarities(*pack(Pairs(batch, records, tokens), blank))))
        possible = found >= LEAST_SIMILARITY
        return part.select("left", "right", found, score=(found * possible).cast(pl.Float64))

    return work.save(work.candidates.map(score), key="left")


def _rescored(
    work: Work, scores: Stored, profile: Profile, score: Callable[[Table, Array], Array]
) -> Rows:
    """New scores, from their evidence, for the pairs that are neither ruled out nor settled."""
    records, tokens, clusters = work.records, work.tokens, work.clusters if work.round > 1 else None

    def rescore(part: Table) -> Table:
        from .alignment import evidence

        is_open = part["similarity"] >= LEAST_SIMILARITY
        if clusters:
            for end in ("left", "right"):
                is_open &= ~clusters.get("settled", part[end]).fill_null(False)
        found = part["score"].to_numpy(writable=True)
        for batch in part.with_row_index().filter(is_open).iter_slices(PAIRS_IN_A_BATCH):
            left, right, lists, words = pack(Pairs(batch, records, tokens), profile)
            for start in range(0, batch.height, PAIRS_IN_A_SLICE):
                rows = slice(start, start + PAIRS_IN_A_SLICE)
                amounts = evidence(left[rows], right[rows], lists, words, len(profile.fields))
                found[batch["index"][rows]] = score(batch[rows], amounts)
        return part.with_columns(score=found)

    return scores.map(rescore)
