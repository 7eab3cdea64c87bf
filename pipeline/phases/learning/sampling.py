"""Random samples of pairs that stay the same from one run to the next.

Each record has a permanent random number, and each pair gets one from its two records'. A sample
is the pairs with the least numbers. So an answer still counts after the clusters have changed, and
nothing needs to remember why a pair was asked about.
"""

import numpy as np
import polars as pl

from pipeline.api import Stored, Table, Work
from pipeline.clustering.members import final_clusters_of
from pipeline.flow.arrays import stable_order
from pipeline.flow.rows import least_rows
from pipeline.protocols.outcomes import Saved

SAMPLED, SEED = 400, 0
# The pairs with the least numbers are close together once a cluster is sorted by its records'.
FURTHEST_APART = 32
LEAST_WEIGHT = 0.002


def random_numbers(work: Work) -> Saved:
    """Give each record a `number` from 0 to 1, which follows from its name.

    A lone source is no part of that, since next month's file may be called something else.
    """
    hashes = pl.col("id").hash()
    if work.has_several_sources:
        hashes ^= pl.col("source").hash()
    number = (hashes.hash(SEED) // 2**11).cast(pl.Float64) / 2**53
    names = work.records.select(*hashes.meta.root_names())
    return Saved(work.save(names.map(lambda part: part.select(number=number))).numbered("record"))


def linked_sample(work: Work, numbers: Stored) -> Table:
    """Draw evenly from all pairs within the clusters of any `work.scope`, in order of `draw`.

    A pair's `weight` times a draw is its chance of coming before that draw.
    """
    scope = work.scope

    def members(part: Table) -> Table:
        settled = part.filter(part["settled"] & (scope.has(part["record"]) if scope else True))
        return settled.select("record", "cluster", numbers.get("number", settled["record"]))

    def closest(part: Table) -> Table:
        cluster, number, record = (
            part[name].to_numpy() for name in ("cluster", "number", "record")
        )
        order = stable_order(cluster, stable_order((number * 2**32).astype(np.uint32)))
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


def unlinked_sample(work: Work, numbers: Stored) -> Table:
    """Draw from the scored pairs between clusters. One with a higher score is drawn sooner."""
    clusters = work.clusters

    def drawn(part: Table) -> Table:
        left, right = final_clusters_of(clusters, part)
        apart = part.filter(left != right)
        uniform = _uniform(*(numbers.get("number", apart[end]) for end in ("left", "right")))
        weight = (apart["score"].clip(0).sqrt() + LEAST_WEIGHT).round(4)
        return _first(apart.select("left", "right", draw=uniform / weight, weight=weight))

    return _first(work.collect(work.scores.select("right", "score").map(drawn)))


def _uniform(one: pl.Series, other: pl.Series) -> pl.Series:
    """Turn the distance between two uniform numbers into a uniform number again."""
    distance = (one - other).abs()
    return distance * (2 - distance)


def _first(pairs: Table) -> Table:
    return least_rows(pairs, SAMPLED, pl.col("draw"), "left", "right")
