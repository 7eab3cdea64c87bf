"""Changes: lists the entities that are new, merged, split or gone since the previous run."""

from dataclasses import dataclass

import polars as pl

from pipeline.api import Table, Work
from pipeline.phases.identity.entities import Entities
from pipeline.protocols.outcomes import Saved

MOST_GONE = 0.2  # if a greater share of the previous records is gone, the user is warned


@dataclass(frozen=True)
class Changes(Saved):
    counts: dict[str, int]  # of each kind of change
    previous_entities: int


def changes(work: Work, entities: Entities, is_from_files: bool) -> Changes:
    """Return each `change`, with the current `entity`, the `previous` one and its `records`."""
    entity, was = pl.col("entity"), pl.col("was")
    either = pl.coalesce(was, entity)

    def count(part: Table) -> Table:
        is_changed = entity.ne_missing(was)
        concerned = part.filter(either.is_in(either.filter(is_changed).implode()))
        return concerned.group_by("entity", "was").agg(records=pl.len())

    is_new = entity >= entities.first_new
    survives = (entity == was).any().over(either)
    kinds = {  # the first that fits
        "new": was.is_null() & is_new,
        "returned": was.is_null() & was.is_null().all().over(either),
        "grown": was.is_null(),
        "gone": entity.is_null().all().over("was"),
        "split": (entity != was) & (survives | is_new),
        "merged": entity != was,
    }
    change = pl.coalesce(pl.when(fits).then(pl.lit(kind)) for kind, fits in kinds.items())
    previous = pl.when(pl.col("change") == "grown").then(entity).otherwise(was).alias("previous")

    def describe(part: Table) -> Table:
        found = count(part).with_columns(change=change)
        found = found.drop_nulls("change").sort(either, "change", "entity")
        return found.select("change", pl.coalesce(entity, was), previous, "records")

    rows = entities.rows.select("entity", "was")
    side = rows.map(lambda part: part.filter(either.is_not_null()).drop("record")).by_range(
        either, entities.next_entity
    )
    previous_ids = rows.map(lambda part: part[["was"]].drop_nulls().unique()).by("was")
    is_of_kind = {kind: pl.col("change") == kind for kind in kinds}
    (saved, counts), records, distinct = work.together(
        lambda: work.compressing.save_and_total(work.group(describe, side), None, **is_of_kind),
        lambda: work.total(
            rows, before=was.is_not_null(), gone=was.is_not_null() & entity.is_null()
        ),
        lambda: work.save(work.group(Table.unique, previous_ids)).size,
    )
    return Changes(saved, counts, distinct, warnings=_warnings(**records) if is_from_files else [])


def _warnings(before: int, gone: int) -> list[str]:
    if gone <= MOST_GONE * before:
        return []
    return [
        f"{gone:,} of the previous result's {before:,} records ({gone / before:.0%}) are gone. "
        "If this is a partial or a wrong file, run the right one: they get their entity ids back."
    ]
