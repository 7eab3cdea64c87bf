"""Align, Locate and Amend: the saved records, with rows added, replaced and removed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from pipeline.api import Mistake, Stored, Table, Work, cells_of
from pipeline.phases.adding.renumbering import Located, closed_up, extended
from pipeline.phases.matching.tokens import HASHES
from pipeline.phases.saved.columns import Correspondence
from pipeline.protocols.outcomes import InputTable, Saved
from pipeline.reading.tables import distinct_names
from pipeline.records.lots import lots, sample_of
from pipeline.records.names import record_name


@dataclass(frozen=True)
class Amended(InputTable):
    """The records that stay keep their order, and the new ones follow them."""

    first_new: int = 0
    changed: int = 0  # how many records have come or gone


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


def align(work: Work, new: InputTable, columns: Correspondence, ignored: list[str]) -> InputTable:
    """Return the new rows under the table's columns, with the description of the two together."""
    table = work.table
    ids = _id_columns(table, new)
    extra = [name for name in new.columns if name not in columns.same]
    taken = [key for _, key in table.header.values()]
    names = columns.same | dict(
        zip(extra, distinct_names(taken + extra)[len(taken) :], strict=True)
    )
    homes = {names[name]: "carried" if name in ignored else "cells" for name in extra}
    shown = distinct_names([*table.header, *homes])[len(table.header) :]
    places = ((home, key) for key, home in homes.items())
    both = replace(
        table,
        columns=[*table.columns, *(key for key in homes if homes[key] == "cells")],
        header=table.header | dict(zip(shown, places, strict=True)),
        aliases=table.aliases | {old: name for old, name in columns.same.items() if old != name},
        wholes=table.wholes | columns.wholes,
        id_columns=ids,
        input_bytes=table.input_bytes + new.input_bytes,
        notes=[*columns.notes, *_notes_on_growth(table, ids, extra)],
    )
    under_header = shaper(both, names)
    rows = new.rows.map(lambda part: under_header(part).drop("record"))
    saved = work.save(rows).numbered("record")
    return replace(both, rows=saved, status=f"{saved.size:,} records")


def _id_columns(table: InputTable, new: InputTable) -> dict[str, str | None]:
    for source, column in new.id_columns.items():
        is_shared = source in table.id_columns or table.source_column
        known = table.id_columns.get(source, next(iter(table.id_columns.values())))
        if is_shared and column is None and known is not None:
            raise Mistake(
                f"The records have their ids in {known!r}, but the new rows have no such column.\n"
                "Add it, or name the column of their ids with --id-column."
            )
    return table.id_columns if table.source_column else new.id_columns | table.id_columns


def _notes_on_growth(table: InputTable, ids: dict[str, str | None], extra: list[str]) -> list[str]:
    notes = [f"{name!r} is a new column of the result." for name in extra]
    sources = ids.keys() - table.id_columns.keys()
    return notes + [f"{name!r} is a new source of the result." for name in sorted(sources)]


def shaper(table: InputTable, names: dict[str, str]) -> Callable[[Table], Table]:
    """Return a function that renames records' columns, and gives them all those of `table`."""
    carried = [key for home, key in table.header.values() if home == "carried"]
    groups = {"cells": table.columns, "carried": carried} if carried else {"cells": table.columns}

    def shaped(records: Table) -> Table:
        blank = pl.repeat("", records.height, dtype=pl.String, eager=True)
        homes = (cells_of(records, home) for home in ("cells", "carried") if home in records)
        given = {names.get(name, name): cells for home in homes for name, cells in home.items()}
        cells = {
            home: Table([given.get(name, blank).alias(name) for name in columns])
            for home, columns in groups.items()
        }
        structs = {home: columns.to_struct() for home, columns in cells.items()}
        kept = records.select("record", "source", "id", "line", **structs, has_id="has_id")
        return kept.with_columns(lot=lots(cells["cells"]), added=records["added"])

    return shaped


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

    def names(part: Table) -> Table:
        spelt = pl.concat(part.select("record", "has_id", name=one) for one in spellings)
        return spelt.filter(spelt["has_id"] & keys.has(spelt["name"].hash())).drop("has_id")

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

    def hashed(part: Table) -> Table:
        return part.select(key=pl.col("name").hash())

    def gone(part: Table) -> Table:
        return part.filter(~pl.col("is_unchanged"))[["record"]]

    known, given = (one.select("source", "id", "has_id") for one in (records, new.rows))
    named = given.map(arrivals), removed.rows
    parts = work.parts_for_records(new.rows.size + removed.rows.size)
    hashes = (one.map(hashed) for one in named)
    keys = work.save(
        work.in_ranges(*hashes, key="key", end=HASHES, parts=parts).map(Table.unique), "key"
    )
    sides = (side.by("name") for side in (known.map(names), *named))
    found = work.save(work.group(find, *sides, parts=parts))
    notes = _notes_on_ids(work, found)
    side = found.map(lambda part: part.drop_nulls("record")).by_range("record", work.size)
    rows = work.group(compared, side, parts=parts)
    located, gaps = work.save_all((rows, "record"), (rows.map(gone), "record"))
    return Located(located, gaps, notes=notes)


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


def amend(work: Work, new: InputTable, located: Located) -> Amended:
    """Return all the records. A replacing row takes the line of the one that it replaces."""
    table = work.table
    first_new = work.size - located.gaps.size
    given_again = located.rows.map(lambda part: part.drop_nulls("arrival"))
    by_arrival = work.in_ranges(
        given_again, key="arrival", end=max(new.rows.size, 1), parts=located.rows.parts
    )
    again = work.save(by_arrival, key="arrival")
    removed = work.save(
        located.rows.map(lambda part: part.filter(pl.col("arrival").is_null())[["line"]])
    )
    not_appended = work.save(
        again.map(lambda part: new.rows.get("line", part["arrival"]).to_frame())
    )
    first_line = work.size - removed.size
    # Rows are numbered within their source or, if a column names that, across all sources.
    has_row_numbers = None in table.id_columns.values()
    rows_before = work.sources() if has_row_numbers and not table.source_column else {}
    total = work.size if table.source_column else 0

    def placed(part: Table) -> Table:
        part = part.filter(~again.get("is_unchanged", part["record"]).fill_null(False))
        own = closed_up(part["line"], not_appended) + first_line
        line = closed_up(again.get("line", part["record"]), removed).fill_null(own)
        before = pl.col("source").replace_strict(rows_before, default=total, return_dtype=pl.Int64)
        row = (pl.col("id").cast(pl.Int64, strict=False) + before).cast(pl.String)
        id = pl.when("has_id").then("id").otherwise(row)
        return part.with_columns(id=id, line=line, added=True).drop("record")

    arrivals = work.save(new.rows.map(placed)).numbered("record")
    numbered = arrivals.map(lambda part: part.with_columns(pl.col("record") + first_new))
    under_header, is_wider = shaper(new, {}), new.header != table.header

    def staying(part: Table) -> Table:
        part = located.renumbered(under_header(part) if is_wider else part, "record")
        return part.with_columns(line=closed_up(part["line"], removed))

    end = first_new + arrivals.size
    records = extended(
        work, work.records, staying if located.has_gaps or is_wider else None, numbered, end
    )
    status = f"{arrivals.size:,} rows in, {located.gaps.size:,} out"
    notes = new.notes + located.notes
    table = replace(new, rows=records, sample=sample_of(work, records), status=status, notes=notes)
    return Amended(**vars(table), first_new=first_new, changed=arrivals.size + removed.size)
