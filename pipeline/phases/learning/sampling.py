"""Random samples of pairs that stay the same from one run to the next.

Each record has a permanent random number, and each pair gets one from its two records'. A sample
is the pairs with the least numbers. So an answer still counts after the clusters have changed, and
nothing needs to remember why a pair was asked about.
"""

from functools import partial

import numpy as np
import polars as pl

from pipeline.api import Rows, Stored, Table, Work
from pipeline.clustering.members import final_clusters_of

SAMPLED, SEED = 400, 0
# The pairs with the least numbers are close together once a cluster is sorted by its records'.
FURTHEST_APART = 32
LEAST_WEIGHT = 0.002


def linked_sample(work: Work) -> Table:
    """Draw evenly from all pairs within `work.clusters`, in the order of their `draw`.

    A pair's `weight` times a draw is its chance of coming before that draw.
    """
    numbers = partial(_numbers, work.records, work.has_several_sources)

    def members(part: Table) -> Table:
        settled = part.filter("settled")
        return settled.select("record", "cluster", number=numbers(settled["record"]))

    def closest(part: Table) -> Table:
        cluster, number, record = (
            part[name].to_numpy() for name in ("cluster", "number", "record")
        )
        order = part.select(pl.arg_sort_by("cluster", "number", "record")).to_series().to_numpy()
        cluster, number, record = cluster[order], number[order], record[order]
        rows, found = (
            np.arange(part.height),
            Table(schema={"left": pl.UInt32, "right": pl.UInt32, "draw": pl.Float64}),
        )
        for step in range(1, FURTHEST_APART + 1):
            rows = rows[rows + step < part.height]
            rows = rows[cluster[rows] == cluster[rows + step]]
            draw = _uniform(pl.Series(number[rows]), pl.Series(number[rows + step]))
            ends = record[rows], record[rows + step]
            pairs = Table({"left": np.minimum(*ends), "right": np.maximum(*ends), "draw": draw})
            found = _first(pl.concat([found, pairs]))
            if found.height == SAMPLED:  # A record's later pairs have greater draws than this one.
                rows = rows[draw.to_numpy() <= found["draw"][-1]]
            if not len(rows):
                break
        return found

    drawn = work.collect(work.group(closest, work.clusters.map(members).by("cluster")))
    return _first(drawn).with_columns(weight=1.0)


def unlinked_sample(work: Work, scores: Rows) -> Table:
    """Draw from the scored pairs between clusters. One with a higher score is drawn sooner."""
    numbers, clusters = partial(_numbers, work.records, work.has_several_sources), work.clusters

    def drawn(part: Table) -> Table:
        left, right = final_clusters_of(clusters, part)
        apart = part.filter(left != right)
        uniform = _uniform(*(numbers(apart[end]) for end in ("left", "right")))
        weight = (apart["score"].clip(0).sqrt() + LEAST_WEIGHT).round(4)
        return _first(apart.select("left", "right", draw=uniform / weight, weight=weight))

    return _first(work.collect(scores.map(drawn)))


def _numbers(records: Stored, has_several_sources: bool, wanted: pl.Series) -> pl.Series:
    """Return a number from 0 to 1 for each record, which follows from its name.

    A lone source is no part of that, since next month's file may be called something else.
    """
    hashes = records.get("id", wanted).hash()
    if has_several_sources:
        hashes ^= records.get("source", wanted).hash()
    return (hashes.hash(SEED) // 2**11).cast(pl.Float64) / 2**53


def _uniform(one: pl.Series, other: pl.Series) -> pl.Series:
    """Turn the distance between two uniform numbers into a uniform number again."""
    distance = (one - other).abs()
    return distance * (2 - distance)


def _first(pairs: Table) -> Table:
    order = "draw", "left", "right"
    return pairs.bottom_k(SAMPLED, by=order).sort(order)
