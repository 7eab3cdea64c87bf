"""Getting at the cells of records, and rewriting their text."""

from collections.abc import Callable

import numpy as np
import polars as pl

from pipeline.flow.rows import Table


def folded(text: pl.Expr) -> pl.Expr:
    """In lower case, and without accents."""
    return text.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "").str.to_lowercase()


def rewritten_where(
    cells: pl.Series, pattern: str, rewrite: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Rewrite only the cells that match a pattern, which saves time where most do not."""
    rows = cells.str.contains(pattern).arg_true()
    return cells.clone().scatter(rows, rewrite(cells.gather(rows))) if len(rows) else cells


def cells_of(records: Table, group: str = "cells") -> dict[str, pl.Series]:
    """The user's columns by name. None keeps that as its own: Polars may take it for a pattern."""
    return {column.name: column.alias("cell") for column in records[group].struct.unnest()}


def filled_cells(records: Table) -> Table:
    """`record`, `column` and `text`, record by record and from left to right."""
    columns = records["cells"].struct.unnest()
    names = pl.Series(columns.columns, dtype=pl.Enum(columns.columns))
    row, column = np.divmod(np.arange(columns.height * columns.width), columns.width)
    cells = {
        "record": records["record"].gather(row),
        "column": names.gather(column),
        "text": pl.concat(columns.get_columns()).gather(column * columns.height + row),
    }
    return Table(cells).filter(pl.col("text") != "")
