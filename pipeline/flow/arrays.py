"""NumPy helpers for sorted columns, and memory-mapped tables."""

import functools
from collections.abc import Iterable
from types import SimpleNamespace
from typing import IO, Any, NamedTuple, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from pipeline.compiling.precompiled import precompiled
from pipeline.flow.copies import mapped_copy

Array = NDArray[Any]
LEAST_BYTES_MAPPED = 2**16
MOST_GAPS = 4  # for each number, in an array that the numbers index


def indices(starts: Array, ends: Array, dtype: DTypeLike = np.int64) -> Array:
    """Concatenate `range(start, end)` for each start and end."""
    starts, ends = (np.ascontiguousarray(one, np.int64) for one in (starts, ends))
    found = np.empty((ends - starts).clip(0).sum(), dtype)
    fill_indices(starts, ends, found)
    return found


@precompiled
def fill_indices(starts: Array, ends: Array, found: Array) -> None:
    filled = 0
    for at in range(len(starts)):
        start, length = starts[at], max(ends[at] - starts[at], 0)
        for step in range(length):
            found[np.uint64(filled + step)] = start + step
        filled += length


def interleaved(one: Array, other: Array, starts: Array, ends: Array) -> Array:
    """Concatenate `one[start:end]` and `other[start:end]` in turn, for each start and end."""
    starts, ends = (np.multiply(rows, one.itemsize, dtype=np.int64) for rows in (starts, ends))
    found = np.empty((ends - starts).sum(), np.uint8)
    copy_in_turn(one.view(np.uint8), other.view(np.uint8), starts, ends, found)
    return found.view(one.dtype)


@precompiled
def copy_in_turn(one: Array, other: Array, starts: Array, ends: Array, found: Array) -> None:
    filled = 0
    for at in range(len(starts)):
        source, start, length = other if at % 2 else one, starts[at], ends[at] - starts[at]
        for step in range(length):
            found[np.uint64(filled + step)] = source[np.uint64(start + step)]
        filled += length


def runs(*columns: Array) -> Array:
    """Return the start of each run of equal rows, followed by the end of the last run."""
    changes = np.zeros(len(columns[0]) + 1, bool)
    changes[0] = changes[-1] = True
    for values in columns:
        changes[1:-1] |= values[1:] != values[:-1]
    return changes.nonzero()[0]


def sorted_distinct(numbers: pl.Series) -> Array:
    """Return each of the numbers once, in order, without any null."""
    values = (numbers.drop_nulls() if numbers.has_nulls() else numbers).to_numpy()
    if (values[1:] > values[:-1]).all():
        return values
    values = np.sort(values)
    found: Array = values[runs(values)[:-1]]
    return found


def roots(parents: Array) -> Array:
    """Return each node's root, in a forest where a root is its own parent."""
    while not np.array_equal(parents, jumped := parents[parents]):
        parents = jumped
    return parents


def union_find(left: pl.Series, right: pl.Series) -> pl.DataFrame:
    """Return each linked `record` with its `cluster`: the least record connected to it."""
    both = pl.concat([left, right]).to_numpy()
    records, ends = ranked(both)
    one, other = np.split(ends, 2)
    root = np.arange(len(records))
    while len(one):
        np.minimum.at(root, np.maximum(one, other), np.minimum(one, other))
        root = roots(root)
        apart = root[one] != root[other]
        one, other = root[one[apart]], root[other[apart]]
    return pl.DataFrame({"record": records, "cluster": records[root]})


def ranked(numbers: Array) -> tuple[Array, Array]:
    """Return the distinct numbers in order, and the rank of each number among them."""
    least, greatest = (numbers.min(), numbers.max()) if len(numbers) else (0, 0)
    if greatest - least > MOST_GAPS * len(numbers):
        return np.unique(numbers, return_inverse=True)
    is_present, offsets = np.zeros(greatest - least + 1, bool), (numbers - least).astype(np.intp)
    is_present[offsets] = True
    ranks = is_present.cumsum(dtype=np.int64) - 1
    return is_present.nonzero()[0].astype(numbers.dtype) + least, ranks.take(offsets)


def stable_order(numbers: Array, order: Array | None = None) -> Array:
    """Return the rows in order of numbers under 2**32. Ties keep their `order`, or their places."""
    if order is not None:
        found: Array = order[stable_order(numbers[order])]
        return found
    rows = np.arange(len(numbers), dtype=np.uint64)
    return np.sort(numbers.astype(np.uint64) << 32 | rows).astype(np.uint32)


def least_places(numbers: Array, count: int) -> Array:
    """Return where the `count` least numbers are, in no order. The first of equal ones count."""
    if len(numbers) <= count:
        return np.arange(len(numbers))
    limit = np.partition(numbers, count)[count]
    return np.append(np.flatnonzero(numbers < limit), np.flatnonzero(numbers == limit))[:count]


def from_arrow(array: pa.Array) -> pl.Series:
    """Given the array itself, Polars would import Arrow's kernels, which takes 20 ms."""
    return pl.Series(SimpleNamespace(__arrow_c_array__=array.__arrow_c_array__))


def enum_numbers(column: pl.Series) -> Array:
    """Return the numbers of an Enum without nulls. `to_physical` takes long for a few."""
    return from_arrow(column.to_arrow().indices).to_numpy()


class Ragged(NamedTuple):
    """Lists for compiled loops: number `n` is `values[starts[n]:starts[n + 1]]`."""

    starts: Array
    values: Array

    @classmethod
    def of(cls, column: pl.Series, dtype: DTypeLike = np.uint8) -> Self:
        """View a String or Binary column without nulls as lists of `dtype`."""
        flat = column.to_arrow(compat_level=pl.CompatLevel.oldest())
        _, offsets, content = flat.buffers()
        starts = np.frombuffer(offsets, np.int64, len(flat) + 1, 8 * flat.offset)
        values = np.frombuffer(content or b"", np.uint8, starts[-1]).view(dtype)
        return cls(starts // values.itemsize if values.itemsize > 1 else starts, values).frozen()

    def frozen(self) -> Self:
        """Make the arrays read-only. Numba would compile a loop again for writable ones."""
        self.starts.flags.writeable = self.values.flags.writeable = False
        return self

    def first(self, count: int) -> Self:
        """Return only so many lists, for arrays that were made with room to spare."""
        return type(self)(self.starts[: count + 1], self.values[: self.starts[count]])

    def take(self, rows: Array) -> Self:
        """Return a copy of some of the lists. A row after the last gives an empty one."""
        starts, ends = self.starts.take([rows, rows + 1], mode="clip")
        values = self.values.take(indices(starts, ends))
        return type(self)(np.append(0, (ends - starts).cumsum()), values)

    def column(self, dtype: type[pl.Binary | pl.String] = pl.Binary) -> pl.Series:
        """Return the lists as a column, which can be saved."""
        offsets = self.starts.astype(np.int64) * self.values.itemsize
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.values.view(np.uint8))]
        kind = pa.large_string() if dtype is pl.String else pa.large_binary()
        return from_arrow(pa.Array.from_buffers(kind, len(offsets) - 1, buffers))


def memory_mapped(table: pl.DataFrame) -> pl.DataFrame:
    """Move a table to a temporary file, so that the system can page it out."""
    if table.estimated_size() < LEAST_BYTES_MAPPED:
        return table.rechunk()
    write = functools.partial(table.rechunk().write_ipc, record_batch_size=2**31)
    return pl.DataFrame(pa.ipc.open_file(pa.py_buffer(mapped_copy(write))).read_all())


def concat_on_disk(pieces: Iterable[Array], dtype: DTypeLike) -> Array:
    """Concatenate arrays in a temporary file, holding only one in memory at a time."""

    def write(file: IO[bytes]) -> None:
        for piece in pieces:
            file.write(piece.view(np.uint8).data)
        file.write(np.zeros(1, dtype).tobytes())  # An empty file cannot be mapped.

    return np.frombuffer(mapped_copy(write), dtype)[:-1]
