"""Makes a table's file from the last result's, by writing only the lines that have changed."""

import io
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from pipeline.api import Array, Rows, Stored, Table
from pipeline.flow.arrays import interleaved, sorted_distinct
from pipeline.results.lines import line_ends
from pipeline.storage.location import Location

RUNS_IN_A_WRITE = 2**9


class Difference(NamedTuple):
    """Two data sets in order of key, which have the same rows but for those with some `keys`."""

    earlier: Stored
    current: Stored
    keys: Rows
    shape: Callable[[Table], Table]  # turns rows of the data sets into rows of the table
    lines: pl.Expr | None  # how many it makes of each, if not one


def spliced(
    old_file: Location, difference: Difference, write: Callable[[BinaryIO, Table], None]
) -> Iterator[memoryview] | None:
    """Return the new file's bytes, or None if a cell has a line break or the header differs."""
    earlier, current, listed, shape, lines = difference
    keys = sorted_distinct(pl.concat(listed.tables()).to_series())
    rows = current.find(pl.Series(keys))
    write(buffer := io.BytesIO(), shape(rows))

    # The rows with which each key starts and ends, and then the count of all.
    borders = np.column_stack([keys, keys + 1]).ravel()
    old_rows = np.append(earlier.positions(pl.Series(borders)).cast(pl.Int64), earlier.size)
    new_rows = np.append(np.searchsorted(rows[str(current.key)].to_numpy(), keys), rows.height)
    if lines is not None:
        counted = earlier.select(*lines.meta.root_names())
        old_rows = _lines_before(pl.concat(counted.tables()), lines)[old_rows]
        new_rows = _lines_before(rows, lines)[new_rows]

    old_text, new_text = (
        np.frombuffer(one, np.uint8) for one in (old_file.mapped(), buffer.getbuffer())
    )
    old, new = line_ends(old_text, old_rows), line_ends(new_text, new_rows)
    if old is None or new is None or not np.array_equal(old_text[: new[0]], new_text[: new[0]]):
        return None
    # Runs of old lines and of new ones take turns.
    starts = np.append(0, np.column_stack([new[:-1], old[1::2]]))
    ends = np.append(np.column_stack([old[:-1:2], new[1:]]), old[-1])
    some = (slice(at, at + RUNS_IN_A_WRITE) for at in range(0, len(starts), RUNS_IN_A_WRITE))
    return (interleaved(old_text, new_text, starts[runs], ends[runs]).data for runs in some)


def _lines_before(rows: Table, lines: pl.Expr) -> Array:
    return np.append(0, rows.select(lines).to_series().to_numpy().cumsum(dtype=np.int64))
