"""Neighbour features: how a pair compares with the other candidates of its two records."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import Array, Rows, Stored, Table, Work, runs, spans, stable_order

from .feature_names import NEIGHBOUR_FEATURES, NEIGHBOUR_FEATURES_OF_A_SIDE
from .neighbour_loop import NeighbourLists, PairRecords, fill_neighbour_features

MAX_NEIGHBOURS = 32
MARGIN = NEIGHBOUR_FEATURES.index("lesser margin over any rival")
# How to rename a pair's columns to see it from each side.
FROM_SIDE = {
    "left": {"left": "record", "right": "other"},
    "right": {"right": "record", "left": "other"},
}


def pairs_to_score(work: Work) -> Stored:
    """Return the pairs that this round scores."""
    return work.scores if work.round > 1 else work.candidates


def records_of(pairs: Table) -> pl.Series:
    """Return the distinct records of these pairs."""
    return pl.concat([pairs["left"], pairs["right"]]).unique()


def from_both_sides(pairs: Table) -> Table:
    """Return each pair twice, once from each side, as `record` and `other`."""
    return pl.concat(map(pairs.rename, FROM_SIDE.values()), how="diagonal")


def by_rank(neighbours: Table) -> Table:
    """Return each record's most similar neighbours in order, with their `rank` from 0."""
    unlike = ~neighbours["similarity"].to_numpy().view(np.uint32)  # Such floats sort as their bits.
    order = stable_order(unlike, stable_order(neighbours["other"].to_numpy()))
    ordered = neighbours.gather(stable_order(neighbours["record"].to_numpy(), order))
    starts = runs(ordered["record"].to_numpy())
    rank = np.arange(ordered.height) - np.repeat(starts[:-1], np.diff(starts))
    ranked = ordered.hstack([pl.Series("rank", rank)])
    return ranked if rank.max(initial=0) < MAX_NEIGHBOURS else ranked.filter(rank < MAX_NEIGHBOURS)


@dataclass(frozen=True)
class NeighbourFeatures:
    """Computes neighbour features, given the previous round's clusters and the records' sources."""

    clusters: Stored | None
    sources: Stored | None  # None unless the sources are clean

    @classmethod
    def of(cls, work: Work) -> NeighbourFeatures:
        clusters = work.clusters if work.round > 1 else None
        return cls(clusters, work.records if work.clean_sources else None)

    def collect(
        self, work: Work, pairs: Rows, others: pl.Series, *about_records: Stored
    ) -> tuple[NeighbourFeatures, list[Table]]:
        """Bring a few pairs to the driver, and the rows of `about_records` for their records.

        The features that it returns know only those records and the `others`.
        """
        records = pairs.map(lambda part: pl.concat([records_of(part), others]).to_frame("record"))
        sources = self.sources and self.sources.select("source")
        looked_up = [rows for rows in (self.clusters, sources, *about_records) if rows]
        found, *excerpts = work.save_all(
            (pairs, None), *((rows.among(records), "record") for rows in looked_up)
        )
        features = NeighbourFeatures(self.clusters and excerpts.pop(0), sources and excerpts.pop(0))
        return features, [pl.concat(rows.tables()) for rows in (found, *excerpts)]

    def describe(self, pairs: Table, neighbours: Table) -> Array:
        """Return the `NEIGHBOUR_FEATURES` of each pair.

        Both tables need `similarity` and `prescore`, and `neighbours` must come from `by_rank`.
        """
        records = pl.concat([pairs["left"], pairs["right"]])
        starts, stops = spans(neighbours["record"].to_numpy(), records.to_numpy())
        both = PairRecords(starts, stops, *self._identities(records))
        other, cluster, _, source = self._identities(neighbours["other"])
        own, theirs = (
            [table[name].to_numpy().astype(np.float32) for name in ("similarity", "prescore")]
            for table in (pairs, neighbours)
        )
        sides = np.zeros((2, pairs.height, len(NEIGHBOUR_FEATURES_OF_A_SIDE)), np.float32)
        near = NeighbourLists(other, theirs[0], theirs[1], cluster, source)
        fill_neighbour_features(own[0], own[1], both, near, sides)
        return np.column_stack([*own, np.minimum(*sides), np.maximum(*sides)])

    def margins(self, pairs: Table, neighbours: Table) -> Array:
        """Return how much more similar each pair is than the best rival of either record."""
        return self.describe(pairs, neighbours)[:, MARGIN]

    def together(self, pairs: Table) -> Array:
        """Return whether the previous round put both records of each pair in one cluster."""
        left, right = self._of_ends("cluster", pairs)
        return (left == right).fill_null(False).to_numpy()

    def any_settled(self, pairs: Table) -> Array:
        """Return whether either record of each pair is in a cluster that the judge has accepted."""
        left, right = self._of_ends("settled", pairs)
        return (left | right).fill_null(False).to_numpy()

    def _of_ends(self, column: str, pairs: Table) -> list[pl.Series]:
        assert self.clusters is not None
        return [self.clusters.get(column, pairs[end]) for end in ("left", "right")]

    def _identities(self, records: pl.Series) -> list[Array]:
        """Return arrays of each record's number, cluster, cluster size and source."""
        cluster = records
        size = pl.Series(np.ones(len(records), np.uint32))
        source = self.sources.get("source", records).hash() // 2 if self.sources else size
        if self.clusters:
            cluster = self.clusters.get("cluster", records).fill_null(records)
            size = self.clusters.get("size", records).fill_null(1)
        return [values.to_numpy().astype(np.int64) for values in (records, cluster, size, source)]
