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
                positions = _positions(own_keys.to_numpy(), offset)
                values[positions], is_present[positions] = own_values.to_numpy(), True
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
        if keys.has_nulls():
            keys = keys.cast(pl.Int64, strict=False).fill_null(-1)
        numbers = keys.to_numpy()
        if numbers.dtype != np.uint32:
            numbers = numbers.astype(np.int64, copy=False)
        found, bits = np.empty(len(keys), column.dtype), f"u{column.itemsize}"
        take_clipped(column.view(bits), numbers, self.offset, found.view(bits))
        return found


def _positions(keys: Array, offset: int) -> Array | slice:
    """The keys are in order. Consecutive ones need no array."""
    if len(keys) and keys[-1] - keys[0] == len(keys) - 1 and np.diff(keys).all():
        return slice(int(keys[0]) - offset, int(keys[-1]) - offset + 1)
    found: Array = np.subtract(keys, offset, dtype=np.intp, casting="unsafe")
    return found


@precompiled
def take_clipped(values: Array, keys: Array, offset: int, found: Array) -> None:
    for at in range(len(keys)):
        found[at] = values[np.uint64(min(max(keys[at] - offset, 0), len(values) - 1))]


def _series(values: Array, is_valid: pa.Buffer | None) -> pl.Series:
    """Arrow keeps Booleans as bits."""
    content = np.packbits(values, bitorder="little") if values.dtype == bool else values
    kind, buffers = pa.from_numpy_dtype(values.dtype), [is_valid, pa.py_buffer(content)]
    return from_arrow(pa.Array.from_buffers(kind, len(values), buffers))
