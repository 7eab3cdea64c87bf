"""Tally, Mend and Clean: find the errors in the records, and correct them."""

import numpy as np
import polars as pl

from pipeline.api import Mender, Stored, Table, Work, cells_of, distinct, runs
from pipeline.errors import WashError
from pipeline.flow.arrays import stable_order
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import as_given, by_line, record_name


def tally(work: Work, mender: Mender) -> Saved:
    return Saved(work.save(mender.prepare(work), key="key"))


def extend_tally(work: Work, mender: Mender, arrivals: Saved) -> Saved:
    return Saved(work.save(mender.extend(work, arrivals.rows), key="key"))


def mend(work: Work, mender: Mender) -> Saved:
    """Return each changed cell: `record` and its `name`, `column`, `old`, `new` and `reason`."""
    name, columns = record_name(work.has_several_sources), pl.Enum(work.columns)
    records = (work.scope or work.records).select("source", "id", "cells")

    def describe(part: Table) -> Table:
        part = part.cast({"record": pl.UInt32, "column": columns})
        record, column = part["record"].to_numpy(), part["column"].to_physical().to_numpy()
        order = stable_order(record, stable_order(column))
        part = part.gather(order)
        if len(runs(record[order], column[order])) <= part.height:
            raise WashError(f"The mender {mender.name!r} gave one cell two values.")
        found = records.row_of_each(part["record"])
        cells, rows = found["cells"].struct.unnest(), np.arange(part.height)
        at = part["column"].to_physical().cast(pl.Int64) * part.height + rows
        return part.select(
            "record",
            name=found.select(name).to_series(),
            column="column",
            old=pl.concat(cells.get_columns()).gather(at),
            new="value",
            reason="reason",
        ).filter(pl.col("old") != pl.col("new"))

    side = mender.mend(work).by_range("record", work.size)
    saved = work.save(work.group(describe, side, parts=work.members.parts), key="record")
    return Saved(saved, status=f"{saved.size:,} corrections")


def clean(work: Work, corrections: Saved) -> Saved:
    """Return the corrected input by `line`, with columns numbered as in `work.header`."""
    header = work.header

    def corrected(part: Table) -> Table:
        columns = as_given(with_corrections(part, corrections.rows), header).values()
        return Table({"line": part["line"], **{str(n): one for n, one in enumerate(columns)}})

    records = work.scope or work.records
    return Saved(work.save(by_line(work, records.map(corrected)), key="line"))


def with_corrections(records: Table, corrections: Stored) -> Table:
    changes = corrections.select("column", "new").find(records["record"])
    if changes.is_empty():
        return records
    _, rows = distinct(np.concatenate([records["record"], changes["record"]]))
    changes = changes.with_columns(row=rows[records.height :])
    cells = cells_of(records)
    for (column,), some in changes.partition_by("column", as_dict=True).items():
        cells[column] = cells[column].clone().scatter(*some.sort("row")["row", "new"])
    return records.with_columns(cells=Table(cells).to_struct())
