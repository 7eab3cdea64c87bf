"""Locate: the saved records that the new rows and the list of ids to remove name."""

from dataclasses import replace

import polars as pl

from pipeline.api import Mistake, Stored, Table, Work
from pipeline.phases.adding.renumbering import Located, closed_up
from pipeline.phases.adding.rows import shaper
from pipeline.protocols.outcomes import InputTable, Saved
from pipeline.records.names import record_name

BUCKETS_FOR_A_NAME = 64


def unless_removed(work: Work, new: InputTable, removed: Saved) -> InputTable:
    """Leave out the new rows whose ids are also to be removed, so that no erasure is lost."""
    spellings, unwanted = _spellings(work), removed.rows

    def is_unwanted(part: Table) -> pl.Series:
        found = (unwanted.has(part.select(one.hash()).to_series()) for one in spellings)
        return part.select(pl.col("has_id") & pl.any_horizontal(found)).to_series()

    if not unwanted.size:
        return new
    gaps = work.save(new.rows.map(lambda part: part.filter(is_unwanted(part))[["line"]]))

    def wanted(part: Table) -> Table:
        part = part.filter(~is_unwanted(part)).drop("record")
        return part.with_columns(line=closed_up(part["line"], gaps))

    rows = work.save(new.rows.map(wanted)).numbered("record")
    notes = [f"{gaps.size:,} of the new rows are among those to remove, and were left out."]
    return replace(new, rows=rows, notes=new.notes + (notes if gaps.size else []))


def _spellings(work: Work) -> list[pl.Expr]:
    """Return the names by which a list of ids to remove may call a record."""
    return [record_name(work.has_several_sources), pl.col("id").str.strip_chars()]


def locate(work: Work, new: InputTable, removed: Saved) -> Located:
    """Return each `record` that is removed or given again, with its `line` and that `arrival`.

    A row that is given again as it was `is_unchanged`, and has no effect.
    """
    records, name = work.records, record_name(work.has_several_sources)
    if removed.rows.size and not any(work.table.id_columns.values()):
        raise Mistake(
            "--remove needs ids, and these records have only row numbers.\n"
            "Take the rows out of the input, and wash it again with --data."
        )
    under_header, spellings = shaper(new, {}), _spellings(work) if removed.rows.size else [name]

    def buckets(part: Table) -> Table:
        return part.select(bucket=pl.col("name").hash() % bucket_count)

    def names(part: Table) -> Table:
        spelt = pl.concat(part.select("record", "has_id", name=one) for one in spellings)
        return spelt.filter(spelt["has_id"] & used.has(buckets(spelt)["bucket"])).drop("has_id")

    def arrivals(part: Table) -> Table:
        return part.filter("has_id").select(name=name, arrival="record")

    def find(known: Table, given: Table, unwanted: Table) -> Table:
        unwanted = unwanted[["name"]].with_columns(arrival=pl.lit(None, pl.UInt32))
        found = known.join(pl.concat([given, unwanted]), on="name")
        unknown = unwanted.join(found, on="name", how="anti")
        return pl.concat([found.unique(), unknown], how="diagonal")

    def compared(part: Table) -> Table:
        part = part.sort("record", "arrival", nulls_last=True).unique(
            "record", keep="first", maintain_order=True
        )
        old = under_header(records.find(part["record"]))
        homes = [home for home in ("cells", "carried") if home in old]
        same = (old[home] == new.rows.get(home, part["arrival"]) for home in homes)
        is_unchanged = pl.all_horizontal(*same, pl.col("arrival").is_not_null()).fill_null(False)
        return part.select("record", "arrival", old["line"], is_unchanged=is_unchanged)

    def gone(part: Table) -> Table:
        return part.filter(~pl.col("is_unchanged"))[["record"]]

    known, given = (one.select("has_id", *name.meta.root_names()) for one in (records, new.rows))
    named = given.map(arrivals), removed.rows
    count = new.rows.size + removed.rows.size
    parts, bucket_count = work.parts_for_records(count), BUCKETS_FOR_A_NAME * max(count, 1)
    # Only the records whose names fall into the same buckets as these need be shuffled.
    hashed = (one.map(buckets) for one in named)
    used = work.save_keys("bucket", *hashed, end=bucket_count, parts=parts)
    sides = (side.by("name") for side in (known.map(names), *named))
    found = work.save(work.group(find, *sides, parts=parts))
    notes = _notes_on_ids(work, found)
    side = found.map(lambda part: part.drop_nulls("record")).by_range("record", work.size)
    rows = work.group(compared, side, parts=parts)
    repeats = rows.map(lambda part: part.filter("is_unchanged")[["arrival"]])
    in_order = work.in_ranges(repeats, key="arrival", end=max(new.rows.size, 1), parts=parts)
    saved = work.save_all((rows, "record"), (rows.map(gone), "record"), (in_order, "arrival"))
    return Located(*saved, notes=notes)


def _notes_on_ids(work: Work, found: Stored) -> list[str]:
    """Refuse an id that several sources have, and return a note on those that none has."""

    def odd(part: Table) -> Table:
        asked = part.filter(pl.col("arrival").is_null())
        return asked.group_by("name").agg(records=pl.count("record")).filter(pl.col("records") != 1)

    listed = work.collect(found.map(odd)).sort("name")
    if len(shared := listed.filter(pl.col("records") > 1)["name"]):
        raise Mistake(f"Several sources have the id {shared[0]!r}. Write it as source:id.")
    # They are not named, since an id may be the name or the address of someone who was erased.
    note = f"{listed.height:,} of the ids to remove are not in the result."
    return [note] if listed.height else []
