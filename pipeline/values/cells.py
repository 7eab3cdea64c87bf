"""Helpers to get the cells of records, and to rewrite their text."""

from collections.abc import Callable

import numpy as np
import polars as pl

from pipeline.flow.rows import Table


def folded(text: pl.Expr) -> pl.Expr:
    """Convert to lower case, and remove accents."""
    return text.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "").str.to_lowercase()


def rewritten_where(
    cells: pl.Series, pattern: str, rewrite: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Rewrite only the cells that match a pattern, which saves time where most do not."""
    rows = cells.str.contains(pattern).arg_true()
    return cells.clone().scatter(rows, rewrite(cells.gather(rows))) if len(rows) else cells


def cells_of(records: Table, group: str = "cells") -> dict[str, pl.Series]:
    """Return the user's columns by name. Each is called `cell`, since a name may be a regex."""
    return {column.name: column.alias("cell") for column in records[group].struct.unnest()}


def filled_cells(records: Table) -> Table:
    """Return `record`, `column` and `text` for each cell that is not empty, in order."""
    columns = records["cells"].struct.unnest()
    names = pl.Series(columns.columns, dtype=pl.Enum(columns.columns))
    row, column = np.divmod(np.arange(columns.height * columns.width), columns.width)
    cells = {
        "record": records["record"].gather(row),
        "column": names.gather(column),
        "text": pl.concat(columns.get_columns()).gather(column * columns.height + row),
    }
    return Table(cells).filter(pl.col("text") != "")
