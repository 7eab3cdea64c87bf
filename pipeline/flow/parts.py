"""The format of a data set's files: Arrow IPC, with each column's text end to end."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from pipeline.flow.arrays import Array
from pipeline.flow.rows import Table

MOST_BYTES_FOR_SHORT_OFFSETS = 2**31 - 1
Shard: TypeAlias = "Table | pa.Table"  # a part, which is either unpacked or as its file has it


def packed(table: Table) -> pa.Table:
    """Copy the texts out of Polars' views.

    Those take 16 bytes even for a short word, and keep the text of rows that were filtered out.
    """
    is_small = table.estimated_size() < MOST_BYTES_FOR_SHORT_OFFSETS
    views = table.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    return views.cast(pa.schema(_without_views(field, is_small) for field in views.schema))


def _without_views(field: pa.Field, is_small: bool) -> pa.Field:
    kind = field.type
    if pa.types.is_string_view(kind):
        kind = pa.string() if is_small else pa.large_string()
    elif pa.types.is_binary_view(kind):
        kind = pa.binary() if is_small else pa.large_binary()
    elif pa.types.is_struct(kind):
        kind = pa.struct([_without_views(one, is_small) for one in kind])
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_without_views(kind.value_field, is_small))
    return field.with_type(kind)


def write_part(file: Any, table: pa.Table, compressed: bool = False) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4" if compressed else None, use_threads=False)
    with pa.ipc.new_file(file, table.schema, options=options) as writer:
        writer.write(table)


def read_part(content: Any, columns: Sequence[str] = ()) -> pa.Table:
    """Return these columns, or else all. Those of an uncompressed file are not copied."""
    schema = pa.ipc.open_file(content).schema
    fields = [schema.names.index(name) for name in columns]
    options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    return pa.ipc.open_file(content, options=options).read_all().select(columns or schema.names)


def unpacked(rows: Shard) -> Table:
    return rows if isinstance(rows, Table) else Table(rows.to_reader())  # quickest as one stream


def taken(rows: Shard, numbers: Array) -> Table:
    """Return some of the rows. Only those are unpacked."""
    indexes = pl.Series(numbers.astype(np.uint32))  # Given an array, Arrow would import pandas.
    if isinstance(rows, Table):
        return rows.gather(indexes)
    return unpacked(rows.take(indexes.to_arrow()))


def column_of(rows: Shard, name: str) -> Array:
    return (rows[name] if isinstance(rows, Table) else pl.Series(rows[name])).to_numpy()
