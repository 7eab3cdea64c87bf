"""Cells whose accents were garbled by an earlier export, such as `JosÃ©`."""

import polars as pl

from pipeline.api import Table, cells_of, ungarbled


def repaired(members: Table) -> Table:
    """The members with their text restored, so that garbled cells cannot outvote a right one."""
    columns = {name: ungarbled(cells) for name, cells in cells_of(members).items()}
    return members.with_columns(cells=Table(columns).to_struct())


def garbled(members: Table) -> Table:
    """Each garbled cell with its repair. It needs no evidence from the other members."""
    columns = cells_of(members)
    cells = pl.concat(columns.values())
    restored = ungarbled(cells)
    places = (restored != cells).arg_true()
    names = pl.Series(list(columns), dtype=pl.Enum(list(columns)))
    return Table(
        {
            "record": members["record"].gather(places % members.height),
            "column": names.gather(places // members.height),
            "value": restored.gather(places),
        }
    ).with_columns(reason=pl.lit("garbled"))
