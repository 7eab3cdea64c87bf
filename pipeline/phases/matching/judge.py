"""Judge: good clusters are settled, and the records of the others go to another round."""

from dataclasses import dataclass

import polars as pl

from pipeline.api import Clusters, Judge, Table, Work
from pipeline.clustering.members import IS_LEAST, over_whole_clusters
from pipeline.flow.numbering import group_sizes
from pipeline.phases.matching.close import Closed
from pipeline.protocols.outcomes import Saved

MOST_ROUNDS = 101  # enough for a threshold that climbs from 0.01 in steps of 0.01
RECORDS_IN_A_PART = 4_000_000


@dataclass(frozen=True)
class Judged(Saved):
    accepted: int
    doubtful: int
    next_threshold: float | None  # None after the last round


def judge(work: Work, judge: Judge, closed: Closed) -> Judged:
    """Return all the clusters that are settled so far, and this round's doubtful ones."""
    threshold, formed = closed.threshold, closed.clusters

    def with_settled(members: Table, settled: pl.Expr) -> Table:
        return members.with_columns(
            settled=settled, size=group_sizes(members["cluster"].to_numpy())
        )

    def unless_doubted(members: Table, doubts: Table) -> Table:
        return with_settled(members, ~pl.col("cluster").is_in(doubts["cluster"].implode()))

    def if_accepted(batch: Clusters) -> Table:
        accepted = pl.Series(judge.accepted(batch), dtype=pl.UInt32)
        return with_settled(batch.table, pl.col("cluster").is_in(accepted.implode()))

    # In one part, the clusters need no shuffle to come back into the order of their records.
    parts = 1 if work.size <= RECORDS_IN_A_PART and not work.fixed_parts else None
    if judge.defines("doubts"):
        doubts = judge.doubts(work).map(lambda part: part.drop_nulls().unique().cast(pl.UInt32))
        members = work.closed.select("cluster")
        judged = [
            work.group(unless_doubted, members.by("cluster"), doubts.by("cluster"), parts=parts)
        ]
    else:
        judged = [over_whole_clusters(work, work.closed, threshold, if_accepted)]
    if work.round > 1:
        judged.append(work.clusters.map(lambda part: part.filter("settled")))
    ordered, is_doubtful = work.in_ranges(*judged, parts=parts), IS_LEAST & ~pl.col("settled")
    clusters, totals = work.save_and_total(ordered, "record", doubtful=is_doubtful)

    doubtful = totals["doubtful"]
    following = judge.next_threshold(threshold, work.round) if formed else None
    if following is not None:
        nothing_new = not doubtful and following >= threshold
        if nothing_new or following > 1 or work.round == MOST_ROUNDS:
            following = None
    status = f"{formed - doubtful:,} accepted, {doubtful:,} doubtful"
    return Judged(clusters, formed - doubtful, doubtful, following, status=status)
