"""Guards against CSV injection: a cell that a spreadsheet would run gets an apostrophe in front."""

import string

import numpy as np
import polars as pl

from pipeline.values.cells import first_bytes

# This is quicker than any pattern, and rules out most cells.
_IS_PLAIN_START = np.isin(np.arange(256), [*f"\0({string.ascii_letters}{string.digits}".encode()])
_SUSPECT = r"^'*\s*[=+\-@]"
_HARMLESS = "|".join(
    [
        r"[+-]\p{Sc}?[\d.,'\u2019\p{Zs}]*[\d.]([eE][+-]?\d+|\p{Zs}?[%\p{Sc}])?",  # a number
        r"\+[\d\p{Zs}\p{Pd}()./]+((?i:x|ext\.?) ?\d+)?",  # a phone
        r"[+\-@][\w.@-]*",  # an id or a handle
    ]
)


def inert(cells: pl.Series) -> pl.Series:
    """Escape the formulas. One that has apostrophes gets another, so `restored` is exact."""
    rows = _formulas(cells)
    return cells.clone().scatter(rows, "'" + cells.gather(rows)) if len(rows) else cells


def restored(cells: pl.Series) -> pl.Series:
    rows = _formulas(cells)
    return cells.clone().scatter(rows, cells.gather(rows).str.strip_prefix("'"))


def _formulas(cells: pl.Series) -> pl.Series:
    rows = pl.Series(np.flatnonzero(~_IS_PLAIN_START.take(first_bytes(cells))))
    if len(rows):
        rows = rows.filter(cells[rows].str.contains(_SUSPECT))
    if rows.is_empty():  # the usual case, which avoids compiling the slow second pattern
        return rows
    return rows.filter(~cells.gather(rows).str.contains(rf"^'*({_HARMLESS})$"))
