"""Cleans only the clusters that have changed since an earlier run, and keeps the rest."""

from dataclasses import replace

import polars as pl

from pipeline.api import Rows, Stored, Table, Work
from pipeline.phases.adding.renumbering import Renumbering, as_set, compacted
from pipeline.phases.cleaning.golden import Golden
from pipeline.phases.identity.entities import Entities
from pipeline.protocols.outcomes import Saved


def select(work: Work, entities: Entities, earlier: Golden, regrouped: Saved | None) -> Saved:
    """Return the `work.members` of the clusters that have other records or another certainty.

    A record that an addition has replaced may keep its entity, but is among the `regrouped`.
    """
    shrunk = as_set(work, "cluster", _left(entities), end=entities.next_entity)

    def changed(members: Table) -> Table:
        cluster, record = members["cluster", "record"]
        differs = entities.rows.get("was", record).ne_missing(cluster) | shrunk.has(cluster)
        differs |= earlier.rows.get("certainty", cluster).ne_missing(members["certainty"])
        if regrouped:
            differs |= regrouped.rows.has(record)
        return members.filter(cluster.is_in(cluster.filter(differs).implode()))

    # So few members are quicker to clean in a few parts than in the whole table's many.
    members = work.save(work.members.map(changed))
    parts = work.parts_for(work.table.input_bytes * members.size // max(work.size, 1))
    side = members.by_range("cluster", entities.next_entity)
    return Saved(work.save(work.group(Table.clone, side, parts=parts)))


def patch_corrections(work: Work, earlier: Saved, new: Saved, located: Saved | None) -> Saved:
    """`work.members` are the records that have been mended again."""
    renumbering = located and Renumbering.of(work, located)
    redone = as_set(work, "record", work.members.map(lambda part: part[["record"]]))

    def kept(part: Table) -> Table:
        corrections = renumbering.apply(part, "record") if renumbering else part
        others = corrections.filter(~redone.has(corrections["record"]))
        return compacted(others) if renumbering else others

    saved = _merged(work, "record", work.size, earlier.rows.map(kept), new.rows)
    return Saved(saved, status=f"{saved.size:,} corrections")


def patch_golden(
    work: Work, earlier: Golden, new: Golden, entities: Entities, located: Saved | None
) -> Golden:
    return replace(new, rows=patch_by_entity(work, earlier, new, entities, located).rows)


def patch_by_entity(
    work: Work, earlier: Saved, new: Saved, entities: Entities, located: Saved | None
) -> Saved:
    """Replace the rows of the entities in `work.members`, and drop those of any that has gone."""
    redone, end = work.members.map(lambda part: part[["cluster"]]), entities.next_entity
    stale = as_set(work, "cluster", redone, _left(entities), end=end)
    kept = earlier.rows.map(lambda part: part.filter(~stale.has(part["cluster"])))
    if located and Renumbering.of(work, located):  # No trace of an erased record may stay.
        kept = kept.map(compacted)
    return Saved(_merged(work, "cluster", end, kept, new.rows))


def _left(entities: Entities) -> Rows:
    """Return each `cluster` that a record has left."""

    def left(part: Table) -> Table:
        moved = part.filter(pl.col("was").ne_missing(pl.col("entity")))
        return moved.select(cluster="was").drop_nulls()

    return entities.rows.select("entity", "was").map(left)


def _merged(work: Work, key: str, end: int, kept: Rows, new: Rows) -> Stored:
    """Both are in order of `key`, and no key is in both."""

    def merge(one: Table, other: Table) -> Table:
        return one.merge_sorted(other.cast(one.schema), key)

    return work.save(work.group(merge, kept.by_range(key, end), new.by_range(key, end)), key)
