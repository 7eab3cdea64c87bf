"""Settling how each of some columns writes its dates or amounts, from a sample of its cells."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from pipeline.api import Convention, Table, Work
from pipeline.records.names import as_given, filled_columns

SAMPLE = 5_000


def settle_conventions(
    work: Work, columns: Iterable[str], day_first: bool | None, decimal_comma: bool | None
) -> dict[str, Convention]:
    """The last two arguments are the user's settings, for a column that does not tell."""
    header = {name: work.header[name] for name in columns}
    if not header:
        return {}

    def least_hashes(cells: Table) -> Table:
        """Sampling by content gives one sample for any parts, even of a column with few cells."""
        return cells.unique().filter(pl.col("text").hash().rank("min").over("column") <= SAMPLE)

    def sample_of(records: Table) -> Table:
        return pl.concat(
            least_hashes(cells.to_frame("text").with_columns(column=pl.lit(name)))
            for name, cells in as_given(records, header).items()
        )

    sample = work.collect(work.group(least_hashes, work.records.map(sample_of).by("column")))
    found = (Convention.of(name, sample.filter(column=name)["text"]) for name in header)
    # However many of a column's dates are mistyped, the others can be put in order.
    usable = (replace(one, fault=None) if one.kind == "date" else one for one in found)
    return {one.column: one.assuming(day_first, decimal_comma) for one in usable}


def notes_on_dates(work: Work, settled: Iterable[Convention]) -> list[str]:
    """A note for each column of dates with cells that cannot be read, saying how many there are."""
    dates = {one.column: one for one in settled if one.kind == "date"}
    header = {name: work.header[name] for name in dates}
    if not header:
        return []

    def unreadable(records: Table) -> Table:
        found = []
        for name, filled in filled_columns(records, header).items():
            cells = dates[name].without_filler(filled).drop_nulls()
            cells = cells.filter(dates[name].plain(cells).is_null())
            found.append(cells.to_frame("cell").with_columns(column=pl.lit(name)))
        return pl.concat(found).group_by("column").agg(pl.len(), pl.min("cell"))

    counts = work.collect(work.records.map(unreadable))
    totals = counts.group_by("column").agg(pl.sum("len"), pl.min("cell")).sort("column")
    return [
        f"The dates in {name!r} could not be read in {count:,} of {work.size:,} records, "
        f"such as {cell!r}. Those cells were compared as nulls."
        for name, count, cell in totals.rows()
    ]
