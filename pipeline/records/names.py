"""Records as the user knows them: by name, by content, and in the columns that they came in."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from pipeline.api import Mistake, Rows, Stored, Table, Work, cells_of
from pipeline.workspace.verdicts import Columns

LONGEST_KEPT, BETWEEN_CELLS = 200, "\x1f"


def record_name(several_sources: bool) -> pl.Expr:
    """A record's id or, among several sources, `source:id`."""
    source = pl.col("source").str.replace_all(r"[:\\]", r"\$0")  # so that no two names are alike
    return source + ":" + pl.col("id") if several_sources else pl.col("id")


def entity_name(number: pl.Expr) -> pl.Expr:
    return "E" + number.cast(pl.String)


def find_named(work: Work, names: Sequence[str]) -> dict[str, int]:
    """The records that have these names. A bare id will do if only one source has it."""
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
    """Gives `record`, `name`, `source`, `id` unless it is a row number, and `text`.

    The text has a cell for each of the `columns`, which by default are the `known_columns`.
    """
    chosen, name = columns or work.used_columns, record_name(work.has_several_sources)

    def identities(records: Table) -> Table:
        cells = cells_of(records)
        heads = [cells[column].str.head(LONGEST_KEPT) for column in chosen]
        text = pl.concat_str(heads or pl.lit(""), separator=BETWEEN_CELLS)
        return records.select(
            "record", "source", pl.when("has_id").then("id"), name=name, text=text
        )

    return identities


def known_columns(work: Work, columns: Sequence[str] | None = None) -> Columns:
    """The columns that records are known by, each with all the names that it has in any file."""
    aliases = work.table.aliases
    names = columns or work.used_columns
    return tuple((name, *(a for a in aliases if aliases[a] == name)) for name in names)


def filled_columns(records: Table, header: Mapping[str, Sequence[Any]]) -> dict[str, pl.Series]:
    """The user's columns by name, with null for a blank."""
    return {name: or_null(cells) for name, cells in as_given(records, header).items()}


def or_null(cells: pl.Series) -> pl.Series:
    return (
        cells.to_frame()
        .select(pl.when(pl.first().str.contains(r"\S")).then(pl.first()))
        .to_series()
    )


def in_given_order(work: Work, rows: Rows) -> Stored:
    """By the records' `line`, which is then dropped."""
    side = rows.by_range("line", work.size)
    return work.save(work.group(lambda part: part.sort("line").drop("line"), side))


def as_given(records: Table, header: Mapping[str, Sequence[Any]]) -> dict[str, pl.Series]:
    """The user's columns, under Read's `header`."""
    groups = {home: cells_of(records, home) for home in ("cells", "carried") if home in records}
    return {
        name: groups[home][key] if home in groups else records[home]
        for name, (home, key) in header.items()
    }
