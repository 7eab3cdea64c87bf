"""How a pair stands among the other pairs of its two records, and of the whole table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import Array, Stored, Table, Work, spans

MOST_NEIGHBOURS = 32
RANKS = (0, 1, 3, 9)
BINS = 100


@dataclass(frozen=True)
class Surroundings:
    neighbours: Stored  # each record's, the most similar first
    clusters: Stored | None
    sources: Stored | None  # if they are clean
    by_similarity: Array  # what the table says of each similarity

    @classmethod
    def of(cls, work: Work, scores: Stored) -> Surroundings:
        def both_ways(part: Table) -> Table:
            ends = [("left", "right"), ("right", "left")]
            return pl.concat(part.select("similarity", "score", record=a, other=b) for a, b in ends)

        def nearest(part: Table) -> Table:
            ordered = part.sort("record", -pl.col("similarity"), "other")
            rank = pl.int_range(pl.len(), dtype=pl.UInt32).over("record")
            kept = ordered.with_columns(rank=rank).filter(pl.col("rank") < MOST_NEIGHBOURS)
            return kept.hstack(_identities(kept["other"], clusters, sources))

        clusters = work.clusters if work.round > 1 else None
        sources = work.records if work.clean_sources else None
        side = scores.map(both_ways).by_range("record", work.size)
        neighbours = work.save(work.group(nearest, side), key="record")
        return cls(neighbours, clusters, sources, _by_similarity(work, neighbours))

    def describe(self, pairs: Table) -> Array:
        from .standing import Ends, Neighbours, standings

        records = pl.concat([pairs["left"], pairs["right"]])
        found = self.neighbours.find(records)
        neighbours = Neighbours(
            *(found[name].to_numpy(writable=True) for name in Neighbours._fields)
        )
        known = _identities(records, self.clusters, self.sources).with_columns(record=records)
        starts, stops = spans(found["record"].to_numpy(), records.to_numpy())
        ends = Ends(
            starts, stops, *(known[name].to_numpy(writable=True) for name in Ends._fields[2:])
        )
        similarity, score = (
            pairs[name].to_numpy(writable=True) for name in ("similarity", "score")
        )
        table = self.by_similarity[np.minimum(similarity * BINS, BINS - 1).astype(int)]
        return np.hstack([standings(similarity, score, ends, neighbours), table])


def _identities(records: pl.Series, clusters: Stored | None, sources: Stored | None) -> Table:
    """Each record's `cluster` and its `size`, and a number that is equal for one clean source."""
    alone = pl.ones(len(records), pl.UInt32, eager=True)
    return Table(
        {
            "cluster": clusters.get("cluster", records).fill_null(records) if clusters else records,
            "size": clusters.get("size", records).fill_null(1) if clusters else alone,
            "source": (sources.get("source", records) if sources else alone).hash(),
        }
    )


def _by_similarity(work: Work, neighbours: Stored) -> Array:
    """For each similarity, the shares of records whose best, second, ... pairs reach it."""
    counts = np.zeros((len(RANKS), BINS))
    for part in neighbours.select("rank", "similarity").tables():
        for row, rank in enumerate(RANKS):
            similarity = part.filter(pl.col("rank") == rank)["similarity"].to_numpy()
            counts[row] += np.bincount(
                np.minimum(similarity * BINS, BINS - 1).astype(int), minlength=BINS
            )
    reach = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1] / max(work.size, 1)
    bins = np.arange(BINS)
    shifted = [
        reach[row, np.clip(bins + shift, 0, BINS - 1)]
        for row, shift in ((0, -15), (0, 10), (1, -15))
    ]
    overall = [
        *reach.mean(axis=1),
        *reach[:3, 70],
        work.clean_sources,
        np.sqrt(min(work.size, 400) / 400),
    ]
    columns = [
        *np.sqrt(np.sqrt([*reach, *shifted])),
        *(np.full(BINS, float(value)) for value in overall),
    ]
    return np.column_stack(columns).astype(np.float32)
