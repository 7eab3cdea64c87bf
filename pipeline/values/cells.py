"""Helpers to get the cells of records, and to rewrite their text."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from pipeline.flow.arrays import Array, Ragged
from pipeline.flow.rows import Table

FEWEST_WORTH_COPYING = 2_000


def folded(text: pl.Expr) -> pl.Expr:
    """Convert to lower case, and remove accents."""
    return text.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "").str.to_lowercase()


def lower_case(cells: pl.Series) -> pl.Series:
    """Do what `str.to_lowercase` does, several times as fast for many cells of ASCII."""
    if len(cells) < FEWEST_WORTH_COPYING or cells.has_nulls():
        return cells.str.to_lowercase()
    starts, codes = Ragged.of(cells)
    is_capital = codes - ord("A") < 26  # Lesser bytes wrap around.
    lowered = Ragged(starts, codes + is_capital.view(np.uint8) * (ord("a") - ord("A")))
    found = lowered.column(pl.String).alias(cells.name)
    if codes.max(initial=0) >= 128:
        rows = (cells.str.len_bytes() != cells.str.len_chars()).arg_true()
        found.scatter(rows, cells.gather(rows).str.to_lowercase())
    return found


def rewritten_where(
    cells: pl.Series, pattern: str, rewrite: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Rewrite only the cells that match a pattern, which saves time where most do not."""
    matches = cells.str.contains(pattern)
    if not matches.any():
        return cells
    rows = np.flatnonzero(matches.to_numpy())
    return cells.clone().scatter(rows, rewrite(cells.filter(matches)))


def first_bytes(cells: pl.Series) -> Array:
    """Return the first byte of each text, or 0 for an empty one. That of a null is arbitrary.

    Arrow's view of a text has its length in four bytes, and then its start.
    """
    if cells.dtype != pl.String:
        raise TypeError(f"the cells must be text, not {cells.dtype}")
    views = cells.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    content = np.frombuffer(views.buffers()[1] or b"", np.uint8)
    return content[16 * views.offset + 4 :: 16][: len(cells)]


def cells_of(records: Table, group: str = "cells") -> dict[str, pl.Series]:
    """Return the user's columns by name. Each is called `cell`, since a name may be a regex."""
    return {column.name: column.alias("cell") for column in records[group].struct.unnest()}


def filled_cells(records: Table) -> Table:
    """Return `record`, `column` and `text` for each cell that is not empty, in order."""
    return filled_among(records["record"], cells_of(records))


def filled_among(records: pl.Series, cells: Mapping[str, pl.Series]) -> Table:
    """Like `filled_cells`, for the records' numbers and their columns by name."""
    texts = pl.concat(cells.values())
    is_filled = (texts != "").to_numpy().reshape(len(cells), len(records))
    row, column = np.nonzero(is_filled.T)
    found = {
        "record": records.to_numpy()[row],
        "column": _as_enum(tuple(cells))[column],
        "text": texts[column * len(records) + row],
    }
    return Table(found)


@functools.lru_cache(maxsize=16)
def _as_enum(names: tuple[str, ...]) -> pl.Series:
    return pl.Series(names, dtype=pl.Enum(names))
