"""The format of a data set's files: Arrow IPC, with each column's text end to end."""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from pipeline.flow.arrays import Array, indices, interleaved
from pipeline.flow.rows import Table

WITH_SHORT_OFFSETS = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
COMPRESSED = b"compressed"  # in a schema's metadata, since Arrow's reader does not tell
Shard: TypeAlias = "Table | pa.Table"  # a part, which is either unpacked or as its file has it


def packed(table: Shard) -> pa.Table:
    """Copy the texts out of Polars' views.

    Those take 16 bytes even for a short word, and keep the text of rows that were filtered out.
    """
    if not isinstance(table, Table):
        return table.combine_chunks()
    plain = table.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    columns = [_with_short_offsets(column.chunk(0)) for column in plain.columns]
    fields = (field.with_type(one.type) for field, one in zip(plain.schema, columns, strict=True))
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _with_short_offsets(array: pa.Array) -> pa.Array:
    """Arrow's own `cast` would do this, but it takes a thirtieth of a second to import."""
    if pa.types.is_struct(array.type) and not array.null_count and array.type.num_fields:
        children = [_with_short_offsets(array.field(at)) for at in range(array.type.num_fields)]
        fields = [
            field.with_type(one.type) for field, one in zip(array.type, children, strict=True)
        ]
        return pa.StructArray.from_arrays(children, fields=fields)
    if array.type not in WITH_SHORT_OFFSETS or array.get_total_buffer_size() >= 2**31:
        return array
    is_valid, offsets, content = array.buffers()
    short = pa.py_buffer(np.frombuffer(offsets, np.int64).astype(np.int32))
    kind, buffers = WITH_SHORT_OFFSETS[array.type], [is_valid, short, content]
    return pa.Array.from_buffers(kind, len(array), buffers, offset=array.offset)


def write_part(file: Any, table: pa.Table, compressed: bool = False) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4" if compressed else None, use_threads=False)
    schema = table.schema.with_metadata({COMPRESSED: b"lz4"} if compressed else {})
    with pa.ipc.new_file(file, schema, options=options) as writer:
        writer.write(table)


def read_part(content: Any, columns: Sequence[str] = ()) -> pa.Table:
    """Return these columns, or else all. Those of an uncompressed file are not copied."""

    def opened(fields: list[int]) -> pa.ipc.RecordBatchFileReader:
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        return pa.ipc.open_file(content, options=options)

    # Arrow copies the fields that it is asked for, and maps the file only if it is to read all.
    file = opened([])
    if columns and COMPRESSED in (file.schema.metadata or {}):
        file = opened(list(map(file.schema.names.index, columns)))
    return file.read_all().select(columns) if columns else file.read_all()


def unpacked(rows: Shard) -> Table:
    return rows if isinstance(rows, Table) else Table(rows.to_reader())  # quickest as one stream


def taken_in_runs(rows: Shard, starts: Array, ends: Array) -> Table:
    """Return the rows from each start to its end. Only those are unpacked."""
    if len(starts) == 1:
        return unpacked(rows.slice(int(starts[0]), max(int(ends[0] - starts[0]), 0)))
    numbers = pl.Series(indices(starts, ends, np.uint32))
    if isinstance(rows, Table):
        return rows.gather(numbers)
    return unpacked(rows.take(numbers.to_arrow()))  # Given an array, Arrow would import pandas.


def taken_in_turn(one: Shard, other: Table, starts: Array, ends: Array) -> Shard:
    """Like `taken_in_runs`, where every second run is of the `other` table. Text stays packed."""

    @functools.cache
    def rows() -> pl.Series:
        shift = np.arange(len(starts)) % 2 * len(one)
        return pl.Series(indices(starts + shift, ends + shift, np.uint32))

    def column(first: pl.Series, second: pl.Series) -> pl.Series:
        if not first.dtype.is_numeric() or first.has_nulls() or second.has_nulls():
            return pl.concat([first, second], rechunk=True).gather(rows())
        return pl.Series(first.name, interleaved(first.to_numpy(), second.to_numpy(), starts, ends))

    if not isinstance(one, Table) and pa.string() in one.schema.types:
        return pa.concat_tables([one, packed(other).cast(one.schema)]).take(rows().to_arrow())
    one = unpacked(one)
    return Table([column(first, other[first.name].cast(first.dtype)) for first in one])


def column_of(rows: Shard, name: str) -> Array:
    return (rows[name] if isinstance(rows, Table) else pl.Series(rows[name])).to_numpy()
