"""Cleans only the clusters that an addition has changed, and keeps the rest as they were."""

from dataclasses import replace

import polars as pl

from pipeline.api import Rows, Stored, Table, Work
from pipeline.phases.adding.renumbering import Renumbering, as_set, compacted
from pipeline.phases.cleaning.golden import Golden
from pipeline.phases.identity.entities import Entities
from pipeline.phases.reporting.weigh import Weights
from pipeline.protocols.outcomes import Saved


def select(work: Work, entities: Entities, regrouped: Saved, golden: Golden) -> Saved:
    """Return the `work.members` of the clusters that have other records or another certainty."""

    def changed(members: Table) -> Table:
        certainty = golden.rows.get("certainty", members["cluster"])
        is_new = regrouped.rows.has(members["record"])
        return members.filter(is_new | certainty.ne_missing(members["certainty"]))

    # So few members are quicker to clean in a few parts than in the whole table's many.
    members = work.save(work.members.map(changed))
    parts = work.parts_for(work.table.input_bytes * members.size // max(work.size, 1))
    side = members.by_range("cluster", entities.next_entity)
    return Saved(work.save(work.group(Table.clone, side, parts=parts)))


def patch_corrections(work: Work, earlier: Saved, new: Saved, located: Saved) -> Saved:
    """`work.members` are the records that have been mended again."""
    renumbering = Renumbering.of(work, located)
    redone = as_set(work, "record", work.members.map(lambda part: part[["record"]]))

    def kept(part: Table) -> Table:
        corrections = renumbering.apply(part, "record")
        return compacted(corrections.filter(~redone.has(corrections["record"])))

    saved = _merged(work, "record", work.size, earlier.rows.map(kept), new.rows)
    return Saved(saved, status=f"{saved.size:,} corrections")


def patch_golden(work: Work, earlier: Golden, new: Golden, entities: Entities) -> Golden:
    return replace(new, rows=_by_entity(work, earlier.rows, new.rows, entities))


def patch_conflicts(work: Work, earlier: Saved, new: Saved, entities: Entities) -> Saved:
    return Saved(_by_entity(work, earlier.rows, new.rows, entities))


def same_weights(work: Work, earlier: Weights) -> Weights:
    """The columns' weights follow from the model, which has not changed."""
    return earlier


def _by_entity(work: Work, earlier: Stored, new: Stored, entities: Entities) -> Stored:
    """Replace the rows of the entities in `work.members`, and drop those of any that has gone."""

    def left(part: Table) -> Table:
        return (
            part.filter(pl.col("was").ne_missing(pl.col("entity")))
            .select(cluster="was")
            .drop_nulls()
        )

    redone = work.members.map(lambda part: part[["cluster"]])
    end = entities.next_entity
    stale = as_set(
        work, "cluster", redone, entities.rows.select("entity", "was").map(left), end=end
    )
    kept = earlier.map(lambda part: compacted(part.filter(~stale.has(part["cluster"]))))
    return _merged(work, "cluster", end, kept, new)


def _merged(work: Work, key: str, end: int, kept: Rows, new: Rows) -> Stored:
    """Both are in order of `key`, and no key is in both."""

    def merge(one: Table, other: Table) -> Table:
        return one.merge_sorted(other.cast(one.schema), key)

    return work.save(work.group(merge, kept.by_range(key, end), new.by_range(key, end)), key)
