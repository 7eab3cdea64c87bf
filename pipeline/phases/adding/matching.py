"""Seek, Scope and Surround choose what is matched again. The results then replace the old ones."""

import numpy as np
import polars as pl

from pipeline.api import PAIR, Blocker, Comparator, Rows, Stored, Table, Work
from pipeline.clustering.members import IS_LEAST
from pipeline.flow.patches import merged, rewritten, with_room
from pipeline.flow.rows import sorted_by
from pipeline.phases.adding.renumbering import Located
from pipeline.phases.adding.rows import Amended
from pipeline.phases.adding.tokens import new_rows
from pipeline.phases.matching.block import distinct_candidates
from pipeline.phases.matching.judge import Judged
from pipeline.protocols.outcomes import Saved


def arrivals(work: Work, table: Amended) -> Saved:
    """Return the new records."""
    return Saved(new_rows(work, work.records, table.first_new))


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
    `work.scope` has the new records, and `work.scores` are those of their candidates.
    """
    first_new = table.first_new
    arrivals = work.scope
    assert arrivals is not None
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
    new = arrivals.map(lambda part: part[["record"]])
    records = work.save_keys("record", near, old.map(members), new)
    return Saved(records, status=f"{records.size:,} records")


def surround(work: Work, earlier: Saved, located: Located) -> Saved:
    """Return the new records' `work.scores`, and the `earlier` ones of any record in the scope."""
    records = work.scope
    assert records is not None

    def around(scores: Table) -> Table:
        pairs = located.renumbered(scores, *PAIR)
        return pairs.filter(records.has(pairs["left"]) | records.has(pairs["right"]))

    scores = _merged(work, earlier.rows.map(around), work.scores)
    return Saved(scores, status=f"{scores.size:,} pairs")


def patch_scores(
    work: Work, earlier: Saved, screened: Saved, scope: Saved, located: Located
) -> Saved:
    """Take the pairs within the scope from `work.scores`.

    Any other pair keeps its `earlier` score, or the one that it was `screened` with if it is new,
    since not all the neighbours of its records were in view.
    """
    records = scope.rows

    def inside(pairs: Table) -> Table:
        return pairs.filter(records.has(pairs["left"]) & records.has(pairs["right"]))

    def outside(new_pairs: Table) -> Table:
        return new_pairs.filter(~records.has(new_pairs["left"]))

    old = earlier.rows.map(lambda part: located.renumbered(part, *PAIR))
    scores = _merged(work, old, work.scores.map(inside), screened.rows.map(outside))
    return Saved(scores, status=f"{scores.size:,} pairs", doubts=earlier.doubts)


def _merged(work: Work, old: Rows, *new: Rows) -> Stored:
    """Save all the scores in order. A `new` one replaces the `old` one of the same pair."""

    def numbered(pairs: Table) -> Table:
        left, right = (pairs[end].to_numpy() for end in PAIR)
        pair = pl.Series("pair", left.astype(np.uint64) << 32 | right)
        return sorted_by(pairs.hstack([pair]), "pair")

    def merge(old: Table, *new: Table) -> Table:
        return merged("pair", numbered(old), numbered(pl.concat(new))).drop("pair")

    sides = (one.by_range("left", with_room(work.size)) for one in (old, *new))
    return work.save(work.group(merge, *sides), key="left")


def patch_clusters(work: Work, earlier: Judged, scope: Saved, located: Located) -> Judged:
    """Return `work.clusters`, which are those of the scope, with the `earlier` ones outside it."""
    old = earlier.rows.map(lambda part: located.renumbered(part, "record", "cluster"))
    clusters = rewritten(work, old, work.clusters, scope.rows, work.size)
    counts = work.total(
        clusters, accepted=IS_LEAST & pl.col("settled"), doubtful=IS_LEAST & ~pl.col("settled")
    )
    return Judged(clusters, counts["accepted"], counts["doubtful"], None)
