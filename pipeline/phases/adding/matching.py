"""Seek, Scope and Surround choose what is matched again. The results then replace the old ones."""

import numpy as np
import polars as pl

from pipeline.api import PAIR, Blocker, Comparator, Table, Work
from pipeline.clustering.members import IS_LEAST
from pipeline.phases.adding.renumbering import Located
from pipeline.phases.adding.rows import Amended
from pipeline.phases.adding.tokens import new_rows
from pipeline.phases.matching.block import distinct_candidates
from pipeline.phases.matching.judge import Judged
from pipeline.protocols.outcomes import Saved


def arrivals(work: Work, table: Amended) -> Saved:
    """Return each new `record`."""
    return Saved(new_rows(work, work.records.select("line"), table.first_new))


def seek(work: Work, blocker: Blocker, table: Amended) -> Saved:
    """Return the candidates of the new records, among the old ones and each other."""
    tokens = new_rows(work, work.tokens, table.first_new)
    return distinct_candidates(work, tokens.map(blocker.look_up(work)))


def scope(
    work: Work,
    comparator: Comparator,
    earlier: Saved,
    table: Amended,
    located: Located,
    threshold: float,
) -> Saved:
    """Return each `record` that is new, or whose `earlier` cluster is touched by the change.

    A cluster is touched if it has lost a member, or if one of them may match a new record.
    `work.scores` are those of the new records' candidates.
    """
    first_new = table.first_new
    least, _ = comparator.doubtful(threshold)

    alike = work.scores.map(
        lambda part: part.filter(pl.col("score") >= least).select(record="left")
    )
    near = work.save_keys("record", alike)

    def touched(part: Table) -> Table:
        records = located.new_numbers(part["record"])
        return part.filter(records.is_null() | near.has(records))[["cluster"]]

    def members(part: Table) -> Table:
        return located.renumbered(part.filter(clusters.has(part["cluster"]))[["record"]], "record")

    old = earlier.rows.select("cluster")
    clusters = work.save_keys("cluster", old.map(touched), end=first_new + located.gaps.size)
    new = new_rows(work, work.records.select("line"), first_new).map(lambda part: part[["record"]])
    records = work.save_keys("record", near, old.map(members), new)
    return Saved(records, status=f"{records.size:,} records")


def surround(work: Work, earlier: Saved, located: Located) -> Saved:
    """Return the new records' `work.scores`, and the `earlier` ones of any record in the scope."""
    records = work.scope
    assert records is not None

    def around(scores: Table) -> Table:
        pairs = located.renumbered(scores, *PAIR)
        return pairs.filter(records.has(pairs["left"]) | records.has(pairs["right"]))

    sides = (one.by_range("left", work.size) for one in (earlier.rows.map(around), work.scores))
    scores = work.save(work.group(_in_order, *sides), key="left")
    return Saved(scores, status=f"{scores.size:,} pairs")


def patch_scores(
    work: Work, earlier: Saved, table: Amended, scope: Saved, located: Located
) -> Saved:
    """Take the pairs within the scope, and those of new records, from `work.scores`.

    Another old record's pairs keep their scores, since its other neighbours were not in view.
    """
    records, first_new = scope.rows, table.first_new

    def is_redone(pairs: Table) -> pl.Series:
        is_inside = records.has(pairs["left"]) & records.has(pairs["right"])
        return is_inside | (pairs["right"] >= first_new)

    def old(scores: Table) -> Table:
        pairs = located.renumbered(scores, *PAIR)
        return pairs.filter(~is_redone(pairs))

    both = earlier.rows.map(old), work.scores.map(lambda part: part.filter(is_redone(part)))
    sides = (one.by_range("left", work.size) for one in both)
    scores = work.save(work.group(_in_order, *sides), key="left")
    return Saved(scores, status=f"{scores.size:,} pairs", doubts=earlier.doubts)


def _in_order(*scores: Table) -> Table:
    """A stable sort is quick here, since each of the tables is in order."""
    pairs = pl.concat(scores, rechunk=True)
    left, right = (pairs[end].to_numpy() for end in PAIR)
    order = np.argsort(left.astype(np.uint64) << 32 | right, kind="stable")
    return pairs.gather(order.astype(np.uint32))


def patch_clusters(work: Work, earlier: Judged, scope: Saved, located: Located) -> Judged:
    """Return `work.clusters`, which are those of the scope, with the `earlier` ones outside it."""
    records = scope.rows

    def untouched(part: Table) -> Table:
        members = located.renumbered(part, "record", "cluster")
        return members.filter(~records.has(members["record"]))

    clusters = work.index(earlier.rows.map(untouched), work.clusters)
    counts = work.total(
        clusters, accepted=IS_LEAST & pl.col("settled"), doubtful=IS_LEAST & ~pl.col("settled")
    )
    return Judged(clusters, counts["accepted"], counts["doubtful"], None)
