"""A column in which a key's number is its position, so that a look-up needs no search."""

from collections.abc import Callable, Iterable
from typing import IO, NamedTuple, Self

import numpy as np
import polars as pl
import pyarrow as pa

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
                positions = own_keys.to_numpy().astype(np.intp) - offset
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
        positions = self._positions(keys)
        values = self.values.take(positions, mode="clip")
        is_present = self.is_present.take(positions, mode="clip")
        if is_present.all():
            return pl.Series(values)
        buffers = [_as_buffer(is_present), _as_buffer(values)]
        return from_arrow(
            pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(keys), buffers)
        )

    def has(self, keys: pl.Series) -> pl.Series:
        return pl.Series(self.is_present.take(self._positions(keys), mode="clip"))

    def _positions(self, keys: pl.Series) -> Array:
        if keys.has_nulls():
            keys = keys.cast(pl.Int64, strict=False).fill_null(-1)
        found: Array = np.subtract(keys.to_numpy(), self.offset, dtype=np.intp, casting="unsafe")
        return found


def _as_buffer(values: Array) -> pa.Buffer:
    """Arrow keeps Booleans as bits."""
    return pa.py_buffer(np.packbits(values, bitorder="little") if values.dtype == bool else values)
