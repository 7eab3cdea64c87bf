"""A column in which a key's number is its position, so that a look-up needs no search."""

from collections.abc import Callable, Iterable
from typing import IO, NamedTuple, Self

import numpy as np
import polars as pl
import pyarrow as pa

from pipeline.compiling.precompiled import precompiled
from pipeline.flow.arrays import Array, from_arrow
from pipeline.flow.copies import mapped_copy

LEAST_KEYS_MAPPED = 2**21


class DenseColumn(NamedTuple):
    """Numbers or Booleans. The first and last position stand for all keys outside the range."""

    offset: int
    values: Array
    is_present: Array

    @classmethod
    def of(
        cls,
        keys: range,
        dtype: pl.DataType,
        pieces: Callable[[], Iterable[tuple[pl.Series, pl.Series]]],
        name: object,
    ) -> Self:
        """Lay out pieces of keys and values. A node's workers share a long column by its name."""
        offset, length = keys.start - 1, len(keys) + 2
        kind = pl.Series(dtype=dtype).to_numpy().dtype

        def laid_out() -> tuple[Array, Array]:
            values, is_present = np.zeros(length, kind), np.zeros(length, bool)
            for own_keys, own_values in pieces():
                if own_values.has_nulls():
                    own_keys = own_keys.filter(own_values.is_not_null())
                    own_values = own_values.drop_nulls()
                given = _bits(own_values.to_numpy().astype(kind, copy=False))
                put(_numbers(own_keys), given, offset, _bits(values), is_present)
            return values, is_present

        def write(file: IO[bytes]) -> None:
            file.writelines(array.data for array in laid_out())

        if length < LEAST_KEYS_MAPPED:
            return cls(offset, *laid_out())
        content = mapped_copy(write, name)
        values = np.frombuffer(content, kind, length)
        return cls(offset, values, np.frombuffer(content, bool, offset=values.nbytes))

    def get(self, keys: pl.Series) -> pl.Series:
        """Return each key's value, or null."""
        is_valid = np.packbits(self._at(self.is_present, keys), bitorder="little")
        return _series(self._at(self.values, keys), pa.py_buffer(is_valid))

    def has(self, keys: pl.Series) -> pl.Series:
        return _series(self._at(self.is_present, keys), None)

    def _at(self, column: Array, keys: pl.Series) -> Array:
        found = np.empty(len(keys), column.dtype)
        take_clipped(_bits(column), _numbers(keys), self.offset, _bits(found))
        return found


def _numbers(keys: pl.Series) -> Array:
    """Return the keys in one of the two types that the loops take, with -1 for a null."""
    if keys.has_nulls():
        keys = keys.cast(pl.Int64, strict=False).fill_null(-1)
    numbers = keys.to_numpy()
    return numbers if numbers.dtype == np.uint32 else numbers.astype(np.int64, copy=False)


def _bits(values: Array) -> Array:
    """One loop then serves all types of the same size."""
    return values.view(f"u{values.itemsize}")


@precompiled
def put(keys: Array, given: Array, offset: int, values: Array, is_present: Array) -> None:
    for at in range(len(keys)):
        position = np.uint64(keys[at] - offset)
        values[position], is_present[position] = given[at], True


@precompiled
def take_clipped(values: Array, keys: Array, offset: int, found: Array) -> None:
    for at in range(len(keys)):
        found[at] = values[np.uint64(min(max(keys[at] - offset, 0), len(values) - 1))]


def _series(values: Array, is_valid: pa.Buffer | None) -> pl.Series:
    """Arrow keeps Booleans as bits."""
    content = np.packbits(values, bitorder="little") if values.dtype == bool else values
    kind, buffers = pa.from_numpy_dtype(values.dtype), [is_valid, pa.py_buffer(content)]
    return from_arrow(pa.Array.from_buffers(kind, len(values), buffers))
