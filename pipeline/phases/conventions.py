"""Settling how each of some columns writes its dates or amounts, from a sample of its cells."""

from collections.abc import Iterable

import polars as pl

from pipeline.flow.rows import Table
from pipeline.flow.work import Work
from pipeline.phases.names import as_given
from pipeline.protocols.values import Convention

SAMPLE = 5_000


def conventions(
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
    return {one.column: one.assuming(day_first, decimal_comma) for one in found}
