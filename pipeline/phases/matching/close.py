"""Close: scored pairs become clusters."""

import functools
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import TOLERANCE, Closure, Clusters, Rows, Stored, Table, Work
from pipeline.clustering.components import components
from pipeline.clustering.constraints import Constraints
from pipeline.clustering.members import IS_LEAST, named, over_whole_clusters
from pipeline.protocols.outcomes import Saved

LARGEST_REFINED, MOST_CUTS = 1_000_000, 6


@dataclass(frozen=True)
class Closed(Saved):
    threshold: float
    clusters: int


def close(
    work: Work,
    closure: Closure,
    threshold: float,
    constraints: Constraints,
) -> Closed:
    """Return this round's clusters, among the records of `work.scope` that are not settled yet.

    Whatever the closure says, none of them breaks a cannot-link.
    """
    earlier, scope = work.clusters if work.round > 1 else None, work.scope

    def strong(scores: Table) -> Table:
        found = scores.filter(pl.col("score") >= threshold - TOLERANCE)
        for end in ("left", "right"):
            if earlier:
                found = found.filter(~earlier.get("settled", found[end]).fill_null(False))
            if scope:
                found = found.filter(scope.has(found[end]))
        return found

    links = work.scores.select("right", "score").map(strong)
    refines = closure.defines("split") or closure.defines("refine")

    def refine(batch: Clusters) -> Table:
        found = named(closure.refine(batch)) if refines else batch.table
        return constraints.enforce(batch, found, batch.pairs)[0]

    if refines or work.clean_sources or constraints:
        refined = over_whole_clusters(work, _cut(work, links, threshold), threshold, refine)
        clusters, totals = work.save_and_total(work.in_ranges(refined), "record", clusters=IS_LEAST)
    else:
        clusters = components(work, links, work.scores.size)
        totals = work.total(clusters, clusters=IS_LEAST)
    count = totals["clusters"]
    return Closed(clusters, threshold, count, status=f"{count:,} clusters")


def _cut(work: Work, links: Rows, threshold: float) -> Stored:
    """Connected components. One too large to refine keeps only ever stronger links."""
    found = components(work, links, work.scores.size)
    for bar in 1 - (1 - threshold) / 2 ** np.arange(1, MOST_CUTS + 1):
        if found.size <= LARGEST_REFINED or (large := _oversize(work, found)).is_empty():
            break
        links = links.map(functools.partial(_stronger_within, found, large, bar))
        found = components(work, links, work.scores.size)
    return found


def _oversize(work: Work, clusters: Stored) -> pl.Series:
    def too_large(counts: Table) -> Table:
        return counts.group_by("cluster").sum().filter(pl.col("len") > LARGEST_REFINED)

    counts = clusters.map(lambda part: part.group_by("cluster").len())
    return work.collect(work.group(too_large, counts.by("cluster")))["cluster"]


def _stronger_within(clusters: Stored, large: pl.Series, bar: float, links: Table) -> Table:
    within = clusters.get("cluster", links["left"]).is_in(large.implode()).fill_null(False)
    return links.filter(~within | (links["score"] >= bar))
