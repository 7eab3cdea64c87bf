"""Detects how whole columns write their dates or amounts, from a sample of their cells."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from pipeline.api import Convention, Table, Work
from pipeline.protocols.outcomes import Outcome
from pipeline.records.names import as_given, filled_columns

SAMPLE = 5_000


@dataclass(frozen=True)
class Conventions(Outcome):
    by_column: dict[str, Convention]


def detect_conventions(
    work: Work, columns: Iterable[str], day_first: bool | None, decimal_comma: bool | None
) -> Conventions:
    """`day_first` and `decimal_comma` are settings, used where the cells do not decide."""
    header = {name: work.header[name] for name in columns}
    if not header:
        return Conventions({})

    def least_hashes(cells: Table) -> Table:
        """Sample by hash, so that the sample does not depend on the parts."""
        return cells.unique().filter(pl.col("text").hash().rank("min").over("column") <= SAMPLE)

    def sample_of(records: Table) -> Table:
        return pl.concat(
            least_hashes(cells.to_frame("text").with_columns(column=pl.lit(name)))
            for name, cells in as_given(records, header).items()
        )

    sample = work.collect(work.group(least_hashes, work.records.map(sample_of).by("column")))
    found = {}
    for name in header:
        convention = Convention.of(name, sample.filter(column=name)["text"])
        found[name] = convention.assuming(day_first, decimal_comma)
    dates = {name: one for name, one in found.items() if one.kind == "date"}
    return Conventions(found, notes=_notes_on_dates(work, dates) if dates else [])


def _notes_on_dates(work: Work, dates: dict[str, Convention]) -> list[str]:
    """Return a note for each column of dates that has unreadable cells, with their count."""
    header = {name: work.header[name] for name in dates}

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
