"""A result's tables as Spark DataFrames, whose rows only the workers read."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from pipeline.engines.spark_session import for_workers
from pipeline.errors import WashError
from pipeline.python.schema import Kinds, Schema, typed
from pipeline.python.spark_jobs import Batches, findings, in_arrow
from pipeline.python.types import ColumnType
from pipeline.results.writing import splits_of
from pipeline.storage.location import Location
from pipeline.workspace.folder import ResultFolder


@dataclass(frozen=True)
class SparkTable:
    """A table as it is now. Reading it fails once a later run has changed it."""

    location: Location
    digest: str | None
    splits: list[Callable[[], Iterator[pl.DataFrame]]]  # what each task reads

    @classmethod
    def at(cls, location: Location) -> Self:
        return cls(location, _digest(location), splits_of(location))

    def frame(self, session: SparkSession, schema: Schema) -> DataFrame:
        """Return the lazy frame. Its types must hold every value, so workers check those now."""
        empty = next(self.splits[0]())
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
            self._check_unchanged()
            yield from self.splits[number]()
            self._check_unchanged()

    def _check_unchanged(self) -> None:
        if _digest(self.location) != self.digest:
            raise WashError(
                f"{self.location} has been replaced or removed since this DataFrame was made. "
                "Take it from the new result, or give each run its own `out`."
            )


def _digest(table: Location) -> str | None:
    return ResultFolder(table.parent).digests().get(table.name)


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
