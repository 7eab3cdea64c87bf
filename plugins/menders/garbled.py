"""Cells whose accents were garbled by an earlier export, such as `JosÃ©`."""

import polars as pl

from pipeline.api import Table, cells_of, ungarbled


def repaired(members: Table) -> Table:
    """Return the members with restored text, so that garbled cells cannot outvote a right one."""
    columns = {name: ungarbled(cells) for name, cells in cells_of(members).items()}
    return members.with_columns(cells=Table(columns).to_struct())


def garbled(members: Table) -> Table:
    """Return a correction for each garbled cell. This needs no evidence from other records."""
    columns = cells_of(members)
    cells = pl.concat(columns.values())
    restored = ungarbled(cells)
    positions = (restored != cells).arg_true()
    names = pl.Series(list(columns), dtype=pl.Enum(list(columns)))
    return Table(
        {
            "record": members["record"].gather(positions % members.height),
            "column": names.gather(positions // members.height),
            "value": restored.gather(positions),
        }
    ).with_columns(reason=pl.lit("garbled"))
