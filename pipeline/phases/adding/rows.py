"""Align and Amend: the saved records, with rows added, replaced and removed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from pipeline.api import Mistake, Table, Work, cells_of
from pipeline.phases.adding.renumbering import Located, closed_up, extended
from pipeline.phases.saved.columns import Correspondence
from pipeline.protocols.outcomes import InputTable
from pipeline.reading.tables import UNNAMED, distinct_names
from pipeline.records.lots import lots, sample_of


@dataclass(frozen=True)
class Amended(InputTable):
    """The records that stay keep their order, and the new ones follow them."""

    first_new: int = 0
    changed: int = 0  # how many records have come or gone


def align(work: Work, new: InputTable, columns: Correspondence, ignored: list[str]) -> InputTable:
    """Return the new rows under the table's columns, with the description of the two together."""
    table = work.table
    ids = _id_columns(table, new)
    extra = [name for name in new.columns if name not in columns.same]
    taken = [key for _, key in table.header.values()]
    names = columns.same | dict(
        zip(extra, distinct_names(taken + extra)[len(taken) :], strict=True)
    )
    extra = [name for name in extra if not _is_padding(work, new, name)]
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


def _is_padding(work: Work, new: InputTable, column: str) -> bool:
    """Whether a column has neither a name nor a value, as when each line ends with a comma."""
    is_filled = pl.col("cells").struct.field(column) != ""
    return bool(UNNAMED.fullmatch(column)) and not work.total(new.rows, filled=is_filled)["filled"]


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
        part = part.filter(~located.unchanged.has(part["record"]))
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
