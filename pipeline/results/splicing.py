"""Makes a table's file from the last result's, by writing only the lines that have changed."""

import io
import itertools
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from pipeline.api import Array, Rows, Stored, Table
from pipeline.flow.arrays import sorted_distinct
from pipeline.storage.location import Location

BYTES_SCANNED_AT_ONCE, PIECES_IN_A_WRITE = 2**18, 256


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
    """Return the new file's content, or None if a cell has a line break or the header differs."""
    earlier, current, listed, shape, lines = difference
    key, keys = str(current.key), pl.Series(sorted_distinct(pl.concat(listed.tables()).to_series()))

    rows = current.find(keys)
    write(buffer := io.BytesIO(), shape(rows))
    old_text, new_text = memoryview(old_file.mapped()).cast("B"), buffer.getbuffer()
    borders = np.column_stack([keys, keys + 1]).ravel()
    old_rows = np.append(earlier.positions(pl.Series(borders)).to_numpy(), earlier.size)
    new_rows = np.append(np.searchsorted(rows[key].to_numpy(), borders), rows.height)
    old_rows, new_rows = old_rows.astype(np.int64), new_rows.astype(np.int64)
    if lines is not None:
        counts = earlier.select(*lines.meta.root_names()).tables()
        old_rows = _lines_before(pl.concat(counts), lines)[old_rows]
        new_rows = _lines_before(rows, lines)[new_rows]
    old, new = _places(old_text, old_rows), _places(new_text, new_rows)
    if old is None or new is None or old_text[: old.header] != new_text[: new.header]:
        return None
    kept = map(slice, [0, *old.ends], [*old.starts, None])
    fresh = map(slice, [*new.starts, 0], [*new.ends, 0])
    pairs = zip(kept, fresh, strict=True)
    return _joined(piece for a, b in pairs for piece in (old_text[a], new_text[b]))


class _Places(NamedTuple):
    """Where the header ends, and where the lines of each wanted key start and end."""

    header: int
    starts: list[int]
    ends: list[int]


def _lines_before(rows: Table, lines: pl.Expr) -> Array:
    return np.append(0, rows.select(lines).to_series().to_numpy().cumsum(dtype=np.int64))


def _places(text: memoryview, lines: Array) -> _Places | None:
    """`lines` has each key's first line and the one after its last, and then their count."""
    content, step = np.frombuffer(text, np.uint8), BYTES_SCANNED_AT_ONCE
    breaks = (
        np.flatnonzero(content[start : start + step] == ord("\n")) + start
        for start in range(0, len(content), step)
    )
    ends = np.concatenate([*breaks]) + 1
    if len(ends) != 1 + lines[-1]:
        return None
    return _Places(int(ends[0]), ends[lines[:-1:2]].tolist(), ends[lines[1::2]].tolist())


def _joined(pieces: Iterator[memoryview]) -> Iterator[bytes]:
    while some := list(itertools.islice(pieces, PIECES_IN_A_WRITE)):
        yield b"".join(some)
