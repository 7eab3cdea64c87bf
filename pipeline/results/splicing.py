"""Makes a table's file from the last result's, by writing only the lines that have changed."""

import io
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from pipeline.api import Array, Rows, Stored, Table
from pipeline.flow.arrays import sorted_distinct
from pipeline.storage.location import Location

BYTES_SCANNED_AT_ONCE, PIECES_IN_A_WRITE = 2**18, 2**9


class Difference(NamedTuple):
    """Two data sets in order of key, which have the same rows but for those with some `keys`."""

    earlier: Stored
    current: Stored
    keys: Rows
    shape: Callable[[Table], Table]  # turns rows of the data sets into rows of the table
    lines: pl.Expr | None  # how many it makes of each, if not one


def spliced(
    old_file: Location, difference: Difference, write: Callable[[BinaryIO, Table], None]
) -> Iterator[bytes] | None:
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

    old_text, new_text = memoryview(old_file.mapped()).cast("B"), buffer.getbuffer()
    old, new = _line_starts(old_text, old_rows), _line_starts(new_text, new_rows)
    if old is None or new is None or old_text[: new[0]] != new_text[: new[0]]:
        return None
    kept = map(old_text.__getitem__, map(slice, [0, *old[1::2]], old[::2]))
    fresh = map(new_text.__getitem__, map(slice, new, [*new[1:], new[-1]]))  # The last is empty.
    return _joined(chain.from_iterable(zip(kept, fresh, strict=True)))


def _lines_before(rows: Table, lines: pl.Expr) -> Array:
    return np.append(0, rows.select(lines).to_series().to_numpy().cumsum(dtype=np.int64))


def _line_starts(text: memoryview, lines: Array) -> list[int] | None:
    """Say where these lines start, of which the header is none. The last must be their count."""
    content, step = np.frombuffer(text, np.uint8), BYTES_SCANNED_AT_ONCE
    breaks = [
        np.flatnonzero(content[start : start + step] == ord("\n")) + start
        for start in range(0, len(content), step)
    ]
    if sum(map(len, breaks)) != 1 + lines[-1]:
        return None
    return list((np.concatenate(breaks)[lines] + 1).tolist())


def _joined(pieces: Iterator[memoryview]) -> Iterator[bytes]:
    while some := list(islice(pieces, PIECES_IN_A_WRITE)):
        yield b"".join(some)
