"""Close and judge: links become clusters, and the good clusters are settled."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.flow.rows import Rows, Table
from pipeline.flow.stored import Stored
from pipeline.phases.components import components
from pipeline.phases.constraints import Differences, named, parted, without_rivals
from pipeline.protocols.batches import Clusters
from pipeline.protocols.kinds import Closure, Judge
from pipeline.protocols.outcomes import Saved
from pipeline.protocols.plugin import TOLERANCE
from pipeline.protocols.work import Work

MOST_ROUNDS = 101  # enough for a threshold that climbs from 0.01 in steps of 0.01
LARGEST_REFINED, MOST_CUTS = 1_000_000, 6
IS_LEAST = pl.col("record") == pl.col("cluster")


@dataclass(frozen=True)
class Closed(Saved):
    threshold: float
    clusters: int


@dataclass(frozen=True)
class Judged(Saved):
    accepted: int
    doubtful: int
    next_threshold: float | None  # None after the last round


def close(
    work: Work, closure: Closure, threshold: float, differences: Differences | None = None
) -> Closed:
    """This round's clusters, among the records that are not settled yet.

    Whatever the closure says, none has two records of a clean source or a decisive difference.
    """
    earlier = work.clusters if work.round > 1 else None

    def strong(scores: Table) -> Table:
        found = scores.filter(pl.col("score") >= threshold - TOLERANCE)
        if earlier:
            for end in ("left", "right"):
                found = found.filter(~earlier.get("settled", found[end]).fill_null(False))
        return found

    links = work.scores.select("right", "score").map(strong)
    refines = closure.defines("split") or closure.defines("refine")

    def refine(batch: Clusters) -> Table:
        found = named(closure.refine(batch)) if refines else batch.table
        rivals = batch.rivals
        if differences:
            rivals = pl.concat([rivals, parted(found, batch.pairs, differences)])
        if rivals.is_empty():
            return found
        links = batch.pairs.filter(pl.col("score") >= threshold - TOLERANCE)
        return named(without_rivals(found, links, rivals))

    if refines or work.clean_sources or differences:
        clusters = work.index(_whole(work, _cut(work, links, threshold), threshold, refine))
    else:
        clusters = components(work, links)
    count = clusters.total(clusters=IS_LEAST)["clusters"]
    return Closed(clusters, threshold, count, status=f"{count:,} clusters")


def _cut(work: Work, links: Rows, threshold: float) -> Stored:
    """Connected components. One too large to refine keeps only ever stronger links."""
    found = components(work, links)
    for bar in 1 - (1 - threshold) / 2 ** np.arange(1, MOST_CUTS + 1):
        if found.size <= LARGEST_REFINED or (large := _oversize(work, found)).is_empty():
            break
        links = links.map(functools.partial(_stronger_within, found, large, bar))
        found = components(work, links)
    return found


def _oversize(work: Work, clusters: Stored) -> pl.Series:
    def too_large(counts: Table) -> Table:
        return counts.group_by("cluster").sum().filter(pl.col("len") > LARGEST_REFINED)

    counts = clusters.map(lambda part: part.group_by("cluster").len())
    return work.collect(work.group(too_large, counts.by("cluster")))["cluster"]


def _stronger_within(clusters: Stored, large: pl.Series, bar: float, links: Table) -> Table:
    within = clusters.get("cluster", links["left"]).is_in(large.implode()).fill_null(False)
    return links.filter(~within | (links["score"] >= bar))


def judge(work: Work, judge: Judge, closed: Closed) -> Judged:
    """All the settled clusters so far, and this round's doubtful ones."""
    threshold, formed = closed.threshold, closed.clusters

    def with_settled(members: Table, settled: pl.Expr) -> Table:
        return members.with_columns(settled=settled, size=pl.len().over("cluster"))

    def unless_doubted(members: Table, doubts: Table) -> Table:
        return with_settled(members, ~pl.col("cluster").is_in(doubts["cluster"].implode()))

    def if_accepted(batch: Clusters) -> Table:
        accepted = pl.Series(judge.accepted(batch), dtype=pl.UInt32)
        return with_settled(batch.table, pl.col("cluster").is_in(accepted.implode()))

    if judge.defines("doubts"):
        doubts = judge.doubts(work).map(lambda part: part.drop_nulls().unique().cast(pl.UInt32))
        members = work.closed.select("cluster")
        judged = [work.group(unless_doubted, members.by("cluster"), doubts.by("cluster"))]
    else:
        judged = [_whole(work, work.closed, threshold, if_accepted)]
    if work.round > 1:
        judged.append(work.clusters.map(lambda part: part.filter("settled")))
    clusters = work.index(*judged)

    doubtful = clusters.total(doubtful=IS_LEAST & ~pl.col("settled"))["doubtful"]
    following = judge.next_threshold(threshold, work.round) if formed else None
    if following is not None:
        nothing_new = not doubtful and following >= threshold
        if nothing_new or following > 1 or work.round == MOST_ROUNDS:
            following = None
    status = f"{formed - doubtful:,} accepted, {doubtful:,} doubtful"
    return Judged(clusters, formed - doubtful, doubtful, following, status=status)


def final_cluster(clusters: Stored, records: pl.Series) -> pl.Series:
    """Each record's settled cluster. Any other record is a cluster of its own."""
    settled = clusters.get("settled", records).fill_null(False)
    return clusters.get("cluster", records).zip_with(settled, records)


def _whole(
    work: Work, clusters: Stored, threshold: float, apply: Callable[[Clusters], Table]
) -> Rows:
    """Apply a function to batches of whole clusters."""
    records, tokens = work.records, work.tokens
    context = work.round, threshold, work.clean_sources

    def inside(scores: Table) -> Table:
        left, right = (clusters.get("cluster", scores[end]) for end in ("left", "right"))
        return scores.with_columns(cluster=left).filter(left == right)

    def batch(members: Table, pairs: Table) -> Table:
        ordered = pairs.sort(pl.col("left").cast(pl.UInt64) * 2**32 + pl.col("right"))
        return apply(Clusters(members.sort("record"), records, tokens, ordered, *context))

    pairs = work.scores.select("right", "score").map(inside)
    return work.group(batch, clusters.select("cluster").by("cluster"), pairs.by("cluster"))
