"""Entities: a number for each cluster that lasts from one run to the next."""

import polars as pl

from pipeline.files.past import Past
from pipeline.fingerprints import fingerprint
from pipeline.flow.rows import Table
from pipeline.flow.stored import Stored
from pipeline.flow.work import Outcome, Work
from pipeline.phases.clusters import final_cluster
from pipeline.phases.recognition import recognize

NOTHING = pl.lit(None, pl.UInt64)


def entities(work: Work, past: Past | None, first_new: int = 1, input_key: str = "") -> Outcome:
    """Each `record`'s `entity`, and what it `was`. Those that have gone come last, with none."""
    clusters, size = work.clusters, work.size
    known = kept = None
    gone = []
    if past:
        found = work.save(recognize(work, past))
        known = work.index(found.map(lambda part: part.drop_nulls()["record", "was"]))
        kept = _inherited(work, known)
        gone = [found.map(lambda part: _gone(part, size))]

    def founders(part: Table) -> Table:
        record = part["record"]
        record = record.filter(final_cluster(clusters, record) == record)
        return (record.filter(~kept.has(record)) if kept else record).to_frame("cluster")

    records = work.records.select("line")
    new = work.save(records.map(founders)).numbered("entity")
    new = work.save(new.map(lambda part: part.cast({"entity": pl.UInt64})), key="cluster")

    def assign(part: Table) -> Table:
        cluster = final_cluster(clusters, part["record"])
        entity = new.get("entity", cluster) + first_new
        return part.select(
            "record",
            entity=entity.fill_null(kept.get("was", cluster)) if kept else entity,
            was=known.get("was", part["record"]) if known else NOTHING,
        )

    rows = records.map(assign)
    saved = work.index(rows, *gone, end=size + past.size) if past else work.save(rows, key="record")
    read = work.inputs["records"].facts
    numbering = fingerprint(input_key, read["id_columns"], read["columns"], read["source_column"])
    moved = pl.col("entity").ne_missing(pl.col("was"))
    same_input = past and (past.numbering, past.next_entity) == (numbering, first_new)
    if past and same_input and not saved.total(moved=moved)["moved"]:
        return repeat(work, past)
    facts = {"first_new": first_new, "next_entity": first_new + new.size, "numbering": numbering}
    return Outcome(saved, facts)


def repeat(work: Work, past: Past) -> Outcome:
    """For the past's own input and clusters, what it holds, so that the changes stay listed."""
    rows = work.load(past.rows()).map(lambda part: part.select("entity", "was", record="row"))
    facts = past.model_dump(include={"first_new", "next_entity", "numbering"})
    return Outcome(work.save(rows, key="record"), facts)


def changes(work: Work) -> Outcome:
    """`change`, today's `entity`, the `previous` one, and how many `records` that concerns."""
    facts = work.inputs["entities"].facts
    entity, was = pl.col("entity"), pl.col("was")

    def count(part: Table) -> Table:
        return part.group_by("entity", "was").agg(records=pl.len())

    is_new = entity >= facts["first_new"]
    lives_on = (entity == was).any().over("was")
    kinds = {  # the first that fits
        "new": was.is_null() & is_new,
        "grown": was.is_null(),
        "gone": entity.is_null().all().over("was"),
        "split": (entity != was) & (lives_on | is_new),
        "merged": entity != was,
    }
    change = pl.coalesce(pl.when(fits).then(pl.lit(kind)) for kind, fits in kinds.items())
    previous = pl.when(pl.col("change") == "grown").then(entity).otherwise(was)

    def describe(part: Table) -> Table:
        found = part.group_by("entity", "was").sum().with_columns(change=change)
        found = found.drop_nulls("change").sort(pl.coalesce(was, entity), "change", "entity")
        return found.select(
            "change", pl.coalesce(entity, was), previous.alias("previous"), "records"
        )

    counts = work.rows("entities").map(count)
    side = counts.by_range(pl.coalesce(was, entity), facts["next_entity"])
    saved = work.save(work.group(describe, side))
    return Outcome(saved, {"changes": saved.total(**{k: pl.col("change") == k for k in kinds})})


def _gone(found: Table, size: int) -> Table:
    gone = found.filter(pl.col("record").is_null())
    return gone.select(record=pl.col("row") + size, entity=NOTHING, was="was")


def _inherited(work: Work, known: Stored) -> Stored:
    """An entity goes where most of its records went. A cluster keeps the largest that comes."""
    clusters = work.clusters

    def overlaps(part: Table) -> Table:
        placed = part.with_columns(cluster=final_cluster(clusters, part["record"]))
        return placed.group_by("was", "cluster").len()

    def best(part: Table, each: str) -> Table:
        summed = part.group_by("was", "cluster").sum()
        ranked = summed.sort("len", "was", "cluster", descending=[True, False, False])
        return ranked.filter(pl.col(each).is_first_distinct())

    offers = work.group(lambda part: best(part, "was"), known.map(overlaps).by("was"))
    taken = work.group(lambda part: best(part, "cluster"), offers.by_range("cluster", work.size))
    return work.save(taken, key="cluster")
