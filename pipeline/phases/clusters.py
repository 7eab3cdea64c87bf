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
        return found.drop("score")

    clusters = components(work, work.scores.select("right", "score").map(links))
    refines = closure.defines("split") or closure.defines("refine")

    def refine(batch: Clusters) -> Table:
        found = _named(closure.refine(batch)) if refines else batch.table
        return _named(_without_rivals(found, batch)) if batch.clean_sources else found

    if refines or work.clean_sources:
        refined = _whole(work, clusters, threshold, refine)
        clusters = work.save(
            work.group(lambda part: part, refined.by_range("record", work.size)), key="record"
        )
    return Outcome(clusters, {"threshold": threshold, **clusters.total(clusters=IS_LEAST)})


def judge(work: Work, judge: Judge) -> Outcome:
    """All the settled clusters so far, and this round's doubtful ones."""
    closed = work.inputs["closed"]
    threshold, formed = closed.facts["threshold"], closed.facts["clusters"]

    def with_verdicts(members: Table, settled: pl.Expr) -> Table:
        return members.with_columns(settled=settled, size=pl.len().over("cluster"))

    def unless_doubted(members: Table, doubts: Table) -> Table:
        return with_verdicts(members, ~pl.col("cluster").is_in(doubts["cluster"].implode()))

    def if_accepted(batch: Clusters) -> Table:
        accepted = pl.Series(judge.accepted(batch), dtype=pl.UInt32)
        return with_verdicts(batch.table, pl.col("cluster").is_in(accepted.implode()))

    if judge.defines("doubts"):
        doubts = judge.doubts(work).map(lambda part: part.drop_nulls().unique().cast(pl.UInt32))
        members = work.closed.select("cluster")
        judged = [work.group(unless_doubted, members.by("cluster"), doubts.by("cluster"))]
    else:
        judged = [_whole(work, work.closed, threshold, if_accepted)]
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


def _named(labelled: Table) -> Table:
    """Name each cluster after its least record, and drop those of one."""
    groups = labelled.group_by("cluster", maintain_order=True).agg(pl.col("record").cast(pl.UInt32))
    records = pl.col("record")
    return (
        groups.filter(records.list.len() > 1)
        .select(records, cluster=records.list.min())
        .explode("record")
    )


def _without_rivals(clusters: Table, batch: Clusters) -> Table:
    """Whatever the closure, a cluster that holds rivals is built again, strongest link first."""
    labelled = clusters.join(batch.rivals, on="record")
    clashes = labelled.filter(pl.struct("cluster", "rival").is_duplicated())
    if clashes.is_empty():
        return clusters
    rivals = dict(batch.rivals.rows())
    groups = {
        record: [record] for record in clusters.join(clashes, on="cluster", how="semi")["record"]
    }
    home = dict(clusters.rows())
    links = batch.pairs.filter(pl.col("score") >= batch.threshold - TOLERANCE)
    for left, right in links.sort(-pl.col("score"), "left", "right")["left", "right"].iter_rows():
        if left in groups and home[left] == home.get(right):
            merged = groups[left] + groups[right]
            labels = [rivals[record] for record in merged if record in rivals]
            if groups[left] is not groups[right] and len(set(labels)) == len(labels):
                groups.update(dict.fromkeys(merged, merged))
    rebuilt = {record: min(group) for record, group in groups.items()}
    return clusters.with_columns(
        cluster=pl.col("record").replace_strict(rebuilt, default=pl.col("cluster"))
    )
