"""How a pair stands among the other pairs of its two records."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import Array, Stored, Table, Work, runs, spans

from .features import STANDINGS, VIEWS

MOST_NEIGHBOURS = 32
MARGIN = STANDINGS.index("lesser margin over any rival")
END = {"left": {"left": "record", "right": "other"}, "right": {"right": "record", "left": "other"}}


def to_score(work: Work) -> Stored:
    return work.scores if work.round > 1 else work.candidates


def ends(pairs: Table) -> pl.Series:
    return pl.concat([pairs["left"], pairs["right"]]).unique()


def both_ways(pairs: Table) -> Table:
    """Each pair from each of its ends: `record` and `other`."""
    return pl.concat(map(pairs.rename, END.values()), how="diagonal")


def by_rank(neighbours: Table) -> Table:
    """Each record's most similar neighbours, in order."""
    # The bits of a float that is not negative are in the same order as it is.
    unlike = ~neighbours["similarity"].to_numpy().view(np.uint32)
    order = neighbours["record"].to_numpy().astype(np.uint64) << 32 | unlike
    ordered = neighbours.sort(pl.Series(order), "other")
    starts = runs(ordered["record"].to_numpy())
    rank = np.arange(ordered.height) - np.repeat(starts[:-1], np.diff(starts))
    return ordered.with_columns(rank=rank).filter(rank < MOST_NEIGHBOURS)


@dataclass(frozen=True)
class Surroundings:
    clusters: Stored | None
    sources: Stored | None  # if they are clean

    @classmethod
    def of(cls, work: Work) -> Surroundings:
        clusters = work.clusters if work.round > 1 else None
        return cls(clusters, work.records if work.clean_sources else None)

    def describe(self, pairs: Table, neighbours: Table) -> Array:
        """From `similarity` and `rough` score, of the pairs and of their records' neighbours."""
        from .standing import Ends, Neighbours, standings

        records = pl.concat([pairs["left"], pairs["right"]])
        starts, stops = spans(neighbours["record"].to_numpy(), records.to_numpy())
        both = Ends(starts, stops, *self._identities(records))
        other, cluster, _, source = self._identities(neighbours["other"])
        own, theirs = (
            [table[name].to_numpy().astype(np.float32) for name in ("similarity", "rough")]
            for table in (pairs, neighbours)
        )
        views = np.zeros((2, pairs.height, len(VIEWS)), np.float32)
        near = Neighbours(other, theirs[0], theirs[1], cluster, source)
        standings(own[0], own[1], both, near, views)
        return np.column_stack([*own, np.minimum(*views), np.maximum(*views)])

    def margins(self, pairs: Table, neighbours: Table) -> Array:
        """How far each pair is more similar than any other that its records have in that source."""
        return self.describe(pairs, neighbours)[:, MARGIN]

    def together(self, pairs: Table) -> Array:
        """Whether each pair is within one of the last round's clusters."""
        left, right = self._of_ends("cluster", pairs)
        return (left == right).fill_null(False).to_numpy()

    def any_settled(self, pairs: Table) -> Array:
        left, right = self._of_ends("settled", pairs)
        return (left | right).fill_null(False).to_numpy()

    def _of_ends(self, column: str, pairs: Table) -> list[pl.Series]:
        assert self.clusters is not None
        return [self.clusters.get(column, pairs[end]) for end in ("left", "right")]

    def _identities(self, records: pl.Series) -> list[Array]:
        """Each record, its cluster and that one's size, and a number for its clean source."""
        cluster, size = records, pl.ones(len(records), pl.UInt32, eager=True)
        source = self.sources.get("source", records).hash() // 2 if self.sources else size
        if self.clusters:
            cluster = self.clusters.get("cluster", records).fill_null(records)
            size = self.clusters.get("size", records).fill_null(1)
        return [values.to_numpy().astype(np.int64) for values in (records, cluster, size, source)]
