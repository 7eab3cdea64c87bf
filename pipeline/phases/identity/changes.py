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
    known = rows.map(lambda part: part.filter(either.is_not_null()).drop("record"))
    by_entity = work.group(Table.rechunk, known.by_range(either, entities.next_entity))
    described = by_entity.map(describe)
    of_each_kind = {kind: (pl.col("change") == kind).sum() for kind in kinds}
    of_the_previous = {
        "entities": was.drop_nulls().n_unique(),
        "before": was.count(),
        "gone": (was.is_not_null() & entity.is_null()).sum(),
    }
    (saved,), sums = work.compressing.run_job(
        [(described, None)],
        [
            described.map(lambda part: part.select(**of_each_kind)),
            by_entity.map(lambda part: part.select(**of_the_previous)),
        ],
    )
    counts, earlier = (one.sum().row(0, named=True) for one in sums)
    warnings = _warnings(earlier["before"], earlier["gone"]) if is_from_files else []
    return Changes(saved, counts, earlier["entities"], warnings=warnings)


def _warnings(before: int, gone: int) -> list[str]:
    if gone <= MOST_GONE * before:
        return []
    return [
        f"{gone:,} of the previous result's {before:,} records ({gone / before:.0%}) are gone. "
        "If this is a partial or a wrong file, run the right one: they get their entity ids back."
    ]
