"""Close and judge: links become clusters, and the good clusters are settled."""

from collections.abc import Callable

import polars as pl

from pipeline.flow.rows import Rows, Table
from pipeline.flow.stored import Stored
from pipeline.flow.work import Outcome, Work
from pipeline.phases.components import components
from pipeline.protocols.batches import Clusters
from pipeline.protocols.kinds import Closure, Judge
from pipeline.protocols.plugin import TOLERANCE

MOST_ROUNDS = 101  # enough for a threshold that climbs from 0.01 in steps of 0.01
IS_LEAST = pl.col("record") == pl.col("cluster")


def close(work: Work, closure: Closure, threshold: float) -> Outcome:
    """This round's clusters, among the records that are not settled yet."""
    earlier = work.clusters if work.round > 1 else None

    def links(scores: Table) -> Table:
        found = scores.filter(pl.col("score") >= threshold - TOLERANCE)
        if earlier:
            for end in ("left", "right"):
                found = found.filter(~earlier.get("settled", found[end]).fill_null(False))
        return found

    clusters = components(work, work.scores.select("right", "score").map(links))
    if closure.defines("split") or closure.defines("refine"):
        refined = _whole(work, clusters, threshold, lambda batch: _named(closure.refine(batch)))
        clusters = work.save(
            work.group(lambda part: part, refined.by_range("record", work.size)), key="record"
        )
    return Outcome(clusters, {"threshold": threshold, **clusters.total(clusters=IS_LEAST)})


def judge(work: Work, judge: Judge) -> Outcome:
    """All the settled clusters so far, and this round's doubtful ones."""
    closed = work.inputs["closed"]
    threshold, formed = closed.facts["threshold"], closed.facts["clusters"]

    def settle(batch: Clusters) -> Table:
        accepted = pl.Series(judge.accepted(batch), dtype=pl.UInt32)
        return batch.table.with_columns(
            settled=pl.col("cluster").is_in(accepted.implode()), size=pl.len().over("cluster")
        )

    judged = [_whole(work, work.rows("closed"), threshold, settle)]
    if work.round > 1:
        judged.append(work.clusters.map(lambda part: part.filter("settled")))
    sides = (rows.by_range("record", work.size) for rows in judged)
    clusters = work.save(work.group(lambda *parts: pl.concat(parts), *sides), key="record")

    doubtful = clusters.total(doubtful=IS_LEAST & ~pl.col("settled"))["doubtful"]
    following = judge.next_threshold(threshold, work.round) if formed else None
    if following is not None:
        nothing_new = not doubtful and following >= threshold
        if nothing_new or following > 1 or work.round == MOST_ROUNDS:
            following = None
    facts = {"accepted": formed - doubtful, "doubtful": doubtful, "next_threshold": following}
    return Outcome(clusters, facts)


def _whole(
    work: Work, clusters: Stored, threshold: float, apply: Callable[[Clusters], Table]
) -> Rows:
    """Apply a function to batches of whole clusters."""
    context = (work.records, work.tokens, work.scores, work.round, threshold)
    side = clusters.select("cluster").by("cluster")
    return work.group(lambda part: apply(Clusters(part.sort("record"), *context)), side)


def _named(labelled: Table) -> Table:
    """Name each cluster after its least record, and drop those of one."""
    return labelled.filter(pl.len().over("cluster") > 1).select(
        pl.col("record").cast(pl.UInt32), cluster=pl.min("record").over("cluster").cast(pl.UInt32)
    )
