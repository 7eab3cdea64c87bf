"""A result's tables as Spark DataFrames, whose rows only the workers read."""

import functools
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO, Self, cast

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from pipeline.engines.spark_session import for_workers
from pipeline.errors import WashError
from pipeline.python.schema import Kinds, Schema, typed
from pipeline.python.spark_jobs import Batches, findings, in_arrow
from pipeline.python.types import ColumnType
from pipeline.results.writing import parse_ours
from pipeline.storage.location import Location
from pipeline.workspace.folder import ResultFolder

BYTES_IN_A_BATCH = 8 * 2**20
ROWS_IN_A_TASK = 500_000


@dataclass(frozen=True)
class SparkTable:
    """A table as it is now. Reading it fails once a later run has changed it."""

    location: Location
    digest: str | None
    # What each task reads: a CSV file, which cannot be split, or row groups of a Parquet file.
    splits: list[tuple[Location, list[int] | None]]

    @classmethod
    def at(cls, location: Location) -> Self:
        ending = location.name.rpartition(".")[2]
        files = (location / f"*.{ending}").matches() if location.is_folder() else [location]
        return cls(location, _digest(location), [one for file in files for one in _splits(file)])

    def frame(self, session: SparkSession, schema: Schema) -> DataFrame:
        """Return the lazy frame. Its types must hold every value, so workers check those now."""
        empty = _empty(self.splits[0][0])
        kinds = schema.kinds(self.location.name.rpartition(".")[0], empty.columns)
        kinds = {name: _known_to_spark(kind) for name, kind in kinds.items()}
        tasks = session.range(len(self.splits), numPartitions=len(self.splits))
        while doubtful := _may_widen(kinds):
            if not (wider := findings(tasks, functools.partial(self._wider, doubtful))):
                break
            kinds |= dict(wider)
        columns = _in_spark(typed(empty, kinds))
        read = functools.partial(self._typed, kinds, in_arrow(columns))
        return tasks.mapInArrow(for_workers(read), columns)

    def _wider(
        self, kinds: dict[str, ColumnType], tasks: Batches
    ) -> Iterator[tuple[str, ColumnType]]:
        """Yield each column that does not fit its type, with a type that goes further."""
        unchanged = dict(kinds)
        for table in self._tables(tasks):
            for name, kind in list(unchanged.items()):
                if (dtype := kind.restore(table[name].cast(pl.String)).dtype) != kind.dtype:
                    del unchanged[name]
                    yield name, replace(kind, dtype=dtype)

    def _typed(self, kinds: Kinds, columns: pa.Schema, tasks: Batches) -> Batches:
        for table in self._tables(tasks):
            yield from typed(table, kinds).to_arrow().cast(columns).to_batches()

    def _tables(self, tasks: Batches) -> Iterator[pl.DataFrame]:
        for number in (number for batch in tasks for number in batch["id"].to_pylist()):
            file, groups = self.splits[number]
            self._check_unchanged()
            yield from _csv_batches(file) if groups is None else _row_groups(file, groups)
            self._check_unchanged()

    def _check_unchanged(self) -> None:
        if _digest(self.location) != self.digest:
            raise WashError(
                f"{self.location} has been replaced or removed since this DataFrame was made. "
                "Take it from the new result, or give each run its own `out`."
            )


def _digest(table: Location) -> str | None:
    return ResultFolder(table.parent).digests().get(table.name)


def _splits(file: Location) -> Iterator[tuple[Location, list[int] | None]]:
    if not file.name.endswith(".parquet"):
        yield file, None
        return
    with file.open_seekable() as stream:
        footer = pq.read_metadata(stream)
    groups = list(range(footer.num_row_groups))
    step = max(1, len(groups) * ROWS_IN_A_TASK // max(1, footer.num_rows))
    for start in range(0, len(groups) or 1, step):
        yield file, groups[start : start + step]


def _empty(file: Location) -> pl.DataFrame:
    """Return a file's columns, from its footer or its header alone."""
    with _buffered(file) as stream:
        if file.name.endswith(".parquet"):
            return pl.DataFrame(pq.read_schema(stream).empty_table())
        return parse_ours(_whole_rows(stream, 0))


def _row_groups(file: Location, groups: list[int]) -> Iterator[pl.DataFrame]:
    with file.open_seekable() as stream:
        yield from map(pl.DataFrame, map(pq.ParquetFile(stream).read_row_group, groups))


def _csv_batches(file: Location) -> Iterator[pl.DataFrame]:
    with _buffered(file) as stream:
        header = _whole_rows(stream, 0)
        while rows := _whole_rows(stream, BYTES_IN_A_BATCH):
            yield parse_ours(header + rows)


def _buffered(file: Location) -> BinaryIO:
    """Arrow's own streams cannot read a line."""
    return io.BufferedReader(cast(io.RawIOBase, file.open_seekable()))


def _whole_rows(stream: BinaryIO, size: int) -> bytes:
    """Read this many bytes, and on to the end of a row. In our files, quotes come in pairs."""
    lines = [stream.read(size) + stream.readline()]
    quotes = lines[0].count(b'"')
    while quotes % 2 and (line := stream.readline()):
        lines.append(line)
        quotes += line.count(b'"')
    return b"".join(lines)


def _in_spark(table: pl.DataFrame) -> StructType:
    return from_arrow_schema(table.to_arrow().schema, prefer_timestamp_ntz=True)


def _known_to_spark(kind: ColumnType | pl.DataType) -> ColumnType | pl.DataType:
    """Replace a type that Spark lacks, which another source's Polars or pandas frame may have."""
    if not isinstance(kind, ColumnType):
        return kind
    dtype = kind.dtype
    if dtype.is_unsigned_integer() or dtype == pl.Int128:
        dtype = pl.Int64()
    elif isinstance(dtype, pl.Datetime):
        dtype = pl.Datetime("us", dtype.time_zone)
    elif not (dtype.is_numeric() or dtype in (pl.Date, pl.Boolean, pl.Null)):
        dtype = pl.String()
    return replace(kind, dtype=dtype)


def _may_widen(kinds: Kinds) -> dict[str, ColumnType]:
    return {
        name: kind
        for name, kind in kinds.items()
        if isinstance(kind, ColumnType) and kind.dtype != pl.String
    }
