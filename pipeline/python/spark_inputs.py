"""Has the workers of a Spark DataFrame write it as a folder of Parquet parts."""

import functools
import itertools
import secrets
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame

from pipeline.errors import Mistake, WashError
from pipeline.python.spark_jobs import findings, in_arrow
from pipeline.python.types import Blanks, Types, blanks_in, types_of
from pipeline.storage.location import Location


def write_parts(frame: DataFrame, folder: Location) -> Types:
    """Write a part for each partition that has rows. The same rows give the same files."""
    if frame.isStreaming:
        raise Mistake(f"{folder} is a stream. Pass each of its batches, as `foreachBatch` does.")
    try:
        schema = in_arrow(frame.schema)
    except TypeError as error:
        raise Mistake(f"{folder} has a column that cannot be read: {error}") from None
    # Spark cannot pass on columns of the same name, which a join leaves.
    numbered = frame.toDF(*map(str, range(len(schema))))
    folder.create()
    blanks = findings(numbered, functools.partial(_write_part, schema, folder))
    if not blanks:
        _write(schema, folder / _name(0), iter([]))
    return types_of(schema.empty_table(), set().union(*blanks))


def _write_part(
    schema: pa.Schema, folder: Location, batches: Iterator[pa.RecordBatch]
) -> Iterator[Blanks]:
    if not folder.exists():
        raise WashError(
            f"A worker cannot see {folder}. Give `out` a place that all machines share."
        )
    if first := next(filter(len, batches), None):
        task = TaskContext.get()
        assert task
        # An attempt that fails half-way, or runs twice, must leave nothing among the parts.
        attempt = folder.parent / secrets.token_hex(6)
        blanks = _write(schema, attempt, itertools.chain([first], batches))
        attempt.move(folder / _name(task.partitionId()))
        yield blanks


def _write(schema: pa.Schema, file: Location, batches: Iterator[pa.RecordBatch]) -> Blanks:
    blanks: Blanks = set()
    with file.writing() as stream, pq.ParquetWriter(stream, schema) as writer:
        for batch in batches:
            table = pa.table(batch.columns, names=schema.names).cast(schema)
            blanks |= blanks_in(table)
            writer.write_table(table)
    return blanks


def _name(partition: int) -> str:
    return f"part-{partition:06}.parquet"
