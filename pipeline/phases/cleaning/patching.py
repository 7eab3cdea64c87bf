"""Cleans only the clusters that have changed since an earlier run, and keeps the rest."""

from dataclasses import replace

import numpy as np
import polars as pl

from pipeline.api import Mender, Rows, Stored, Table, Work
from pipeline.flow.arrays import stable_order
from pipeline.phases.adding.renumbering import Renumbering
from pipeline.phases.adding.rows import Amended
from pipeline.phases.cleaning.gather import Rated
from pipeline.phases.cleaning.golden import Golden
from pipeline.phases.identity.entities import Entities
from pipeline.protocols.outcomes import Saved


def select(
    work: Work,
    mender: Mender,
    entities: Entities,
    rated: Saved,
    earlier: Golden,
    amended: Amended | None,
) -> Saved:
    """Return each `cluster` that has gone, or has other records or another grade of certainty.

    A record that an addition has replaced may keep its entity, but has a new number.
    """
    first_new = amended.first_new if amended else work.size

    def left_or_joined(part: Table) -> Table:
        moved = part.filter(part["was"].ne_missing(part["entity"]) | (part["record"] >= first_new))
        return pl.concat([moved["was"], moved["entity"]]).drop_nulls().to_frame("cluster")

    def rated_anew(part: Table) -> Table:
        before = earlier.rows.get("certainty", part["cluster"])
        differs = mender.grade(before).ne_missing(mender.grade(part["certainty"]))
        return part[["cluster"]].filter(differs)

    moves = entities.rows.select("entity", "was").map(left_or_joined)
    changed = work.save_keys("cluster", moves, rated.rows.map(rated_anew), end=entities.next_entity)
    return Saved(changed, status=f"{changed.size:,} clusters")


def patch_corrections(work: Work, earlier: Saved, new: Saved, located: Saved | None) -> Saved:
    """`work.members` are the records that have been mended again."""
    renumbering = located and Renumbering.of(work, located)
    redone = work.save_keys("record", work.members.map(lambda part: part[["record"]]))
    old = earlier.rows.map(lambda part: renumbering.apply(part, "record") if renumbering else part)
    saved = work.save(_replaced(work, old, new.rows, redone, work.size), key="record")
    return Saved(saved, status=f"{saved.size:,} corrections")


def patch_golden(work: Work, earlier: Golden, new: Golden, selected: Saved, rated: Rated) -> Golden:
    def rated_anew(part: Table) -> Table:
        return part.with_columns(rated.rows.get("certainty", part["cluster"]))

    rows = _replaced(work, earlier.rows, new.rows, selected.rows, rated.end)
    return replace(new, rows=work.save(rows.map(rated_anew), key="cluster"))


def patch_conflicts(work: Work, earlier: Saved, new: Saved, selected: Saved, rated: Rated) -> Saved:
    return Saved(work.save(_replaced(work, earlier.rows, new.rows, selected.rows, rated.end)))


def _replaced(work: Work, old: Rows, new: Rows, stale: Stored, end: int) -> Rows:
    """Put the `new` rows in place of the `old` ones with `stale` keys. Both are in order of key."""
    key = str(stale.key)

    def merge(one: Table, other: Table) -> Table:
        both = pl.concat([one, other.cast(one.schema)], rechunk=True)
        rows = np.append((~stale.has(one[key])).arg_true(), np.arange(one.height, both.height))
        return both.gather(stable_order(both[key].to_numpy(), rows).astype(np.uint32))

    return work.group(merge, old.by_range(key, end), new.by_range(key, end))
