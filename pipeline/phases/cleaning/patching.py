"""Cleans only the clusters that have changed since an earlier run, and keeps the rest."""

from dataclasses import replace

import polars as pl

from pipeline.api import Mender, Table, Work
from pipeline.flow.patches import patched, rewritten
from pipeline.phases.adding.renumbering import Located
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
    earlier: Saved,
    amended: Amended | None,
) -> Saved:
    """Return each `cluster` that has gone, or has other records or another grade than `earlier`.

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


def patch_corrections(work: Work, earlier: Saved, new: Saved, located: Located | None) -> Saved:
    """`work.members` are the records that have been mended again."""
    redone = work.save_keys("record", work.members.map(lambda part: part[["record"]]))
    if located and located.has_gaps:
        old = earlier.rows.map(lambda part: located.renumbered(part, "record"))
        saved = rewritten(work, old, new.rows, redone, work.size)
    else:
        saved = patched(work, earlier.rows, new.rows, redone, work.size)
    return Saved(saved, status=f"{saved.size:,} corrections")


def patch_golden(
    work: Work, earlier: Golden, new: Golden, selected: Saved, rated: Rated, located: Located | None
) -> Golden:
    return replace(new, rows=patch_by_cluster(work, earlier, new, selected, rated, located).rows)


def patch_by_cluster(
    work: Work, earlier: Saved, new: Saved, selected: Saved, rated: Rated, located: Located | None
) -> Saved:
    """No file may keep the rows about a record that has gone."""
    revised = rewritten if located and located.has_gaps else patched
    return Saved(revised(work, earlier.rows, new.rows, selected.rows, rated.end))
