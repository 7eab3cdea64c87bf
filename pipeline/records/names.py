"""The names of records and entities, and records' cells under the user's column names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Mistake, Rows, Stored, Table, Work, cells_of
from pipeline.flow.arrays import stable_order
from pipeline.values.cells import first_bytes
from pipeline.workspace.previous_run import as_text
from pipeline.workspace.verdicts import Columns


def record_name(several_sources: bool) -> pl.Expr:
    """Return a record's id or, if there are several sources, `source:id`."""
    source = pl.col("source").str.replace_all(r"[:\\]", r"\$0")  # so that no two names are alike
    return source + ":" + pl.col("id") if several_sources else pl.col("id")


def names_of(records: Stored, several_sources: bool, numbers: pl.Series) -> pl.Series:
    """Return the name of each of these records."""
    named = records.select("source", "id") if several_sources else records.select("id")
    return named.row_of_each(numbers).select(name=record_name(several_sources)).to_series()


def entity_name(number: pl.Expr) -> pl.Expr:
    return "E" + number.cast(pl.String)


def find_named(work: Work, names: Sequence[str]) -> dict[str, int]:
    """Map these names to record numbers. A bare id is enough if only one source has it."""
    name = record_name(work.has_several_sources)
    wanted = [*names, *map(str.strip, names)]
    called = name.is_in(wanted) | pl.col("id").is_in(wanted)
    found = work.collect(work.records.select("source", "id").map(lambda part: part.filter(called)))
    exact = dict(found.select(name, "record").rows())
    for record_id, records, full in found.group_by("id").agg("record", name=name).rows():
        if len(records) > 1 and record_id in wanted and record_id not in exact:
            raise Mistake(f"Several sources have the id {record_id!r}. Write it as {min(full)!r}.")
        exact.setdefault(record_id, records[0])
    spellings = ((given, one) for given in names for one in (given.strip(), given))
    return {given: exact[one] for given, one in spellings if one in exact}


def identifier(work: Work, columns: Sequence[str] | None = None) -> Callable[[Table], Table]:
    """Return a function from records to `record`, `name`, `source`, `id` and `text`.

    `id` is null for a row number. `text` joins the cells of `columns`, by default all used columns.
    """
    chosen, name = columns or work.used_columns, record_name(work.has_several_sources)

    def identities(records: Table) -> Table:
        cells = cells_of(records)
        text = as_text(cells[column] for column in chosen)
        given_id = pl.when("has_id").then("id")
        return records.select("record", "source", given_id, name=name, text=text)

    return identities


def known_columns(work: Work, columns: Sequence[str] | None = None) -> Columns:
    """Return all names that each column has in any file, by default for the used columns."""
    aliases = work.table.aliases
    names = columns or work.used_columns
    return tuple((name, *(a for a in aliases if aliases[a] == name)) for name in names)


def filled_columns(records: Table, header: Mapping[str, Sequence[Any]]) -> dict[str, pl.Series]:
    """Return the user's columns by name, with null for a blank."""
    return {name: or_null(cells) for name, cells in as_given(records, header).items()}


def or_null(cells: pl.Series) -> pl.Series:
    first = first_bytes(cells)
    is_blank = (first <= ord(" ")) | (first >= 0x7F)  # so far by its first character alone
    if len(rows := np.flatnonzero(is_blank)):
        is_blank[rows] = ~cells[rows].str.contains(r"\S").fill_null(False).to_numpy()
    return cells.set(pl.Series(is_blank), None) if len(rows) else cells


def by_line(work: Work, rows: Rows) -> Rows:
    """Sort rows into the order of the input by their `line`."""

    def in_order(part: Table) -> Table:
        return part.rechunk().gather(stable_order(part["line"].to_numpy()))

    return work.group(in_order, rows.by_range("line", work.size))


def in_given_order(work: Work, rows: Rows) -> Stored:
    """Save the rows `by_line`, without that column."""
    return work.save(by_line(work, rows).map(lambda part: part.drop("line")))


def as_given(records: Table, header: Mapping[str, Sequence[Any]]) -> dict[str, pl.Series]:
    """Return the user's columns by name. `header` is `work.header`, or a part of it."""
    groups = {home: cells_of(records, home) for home in ("cells", "carried") if home in records}
    return {
        name: groups[home][key] if home in groups else records[home]
        for name, (home, key) in header.items()
    }
