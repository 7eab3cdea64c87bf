"""What a caller passes as `data`: paths and data frames, alone or in a list or a dict."""

import contextlib
import datetime
import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import Mistake
from pipeline.python.types import Types, blanks_in, types_of
from pipeline.storage.location import Location

# pandas keeps these as objects, such as Booleans with a gap.
PLAIN_OBJECTS = (bool, int, float, Decimal, datetime.date, datetime.time)
WIDEST_DECIMAL = 38


@dataclass(frozen=True)
class Frame:
    """A copy of a data frame, which later changes to the frame do not reach."""

    parquet: bytes
    types: Types

    @classmethod
    def of(cls, frame: Any) -> Self:
        table, file = _as_arrow(frame), io.BytesIO()
        # Arrow cannot write the categoricals of Polars, and only their text is needed.
        plain = [_decoded(column) for column in table.columns]
        pq.write_table(pa.table(plain, names=table.column_names), file)
        return cls(file.getvalue(), types_of(table, blanks_in(table)))

    def write(self, file: Location) -> Types:
        file.write(self.parquet)
        return self.types


@dataclass(frozen=True)
class SparkFrame:
    """A Spark DataFrame, classic or Spark Connect, whose rows stay with its workers."""

    frame: Any

    def write(self, folder: Location) -> Types:
        from pipeline.python.spark_inputs import write_parts

        return write_parts(self.frame, folder)


@dataclass(frozen=True)
class Data:
    items: dict[str, str | Frame | SparkFrame]  # paths and frames, by name
    is_named: bool  # whether the caller chose the names

    @classmethod
    def of(cls, data: object) -> Self:
        if isinstance(data, Mapping):
            items = {str(name): _path_or_frame(item) for name, item in data.items()}
            if len(items) < len(data):
                raise Mistake("Two sources have the same name. Give each of them its own.")
            return cls(items, is_named=True)
        listed = data if isinstance(data, list | tuple) else [data]
        given = [_path_or_frame(item) for item in listed if item is not None]
        if len(given) == 1:
            return cls({"data": given[0]}, is_named=False)
        return cls({f"frame{at}": item for at, item in enumerate(given, 1)}, is_named=False)

    @property
    def sessions(self) -> list[Any]:
        """The session of each Spark DataFrame."""
        frames = (item for item in self.items.values() if isinstance(item, SparkFrame))
        return [one.frame.sparkSession for one in frames]

    def paths(self, folder: Location) -> dict[str, str]:
        """Return the path of each source by its name, given a folder for the frames' copies."""
        return {
            name: item
            if isinstance(item, str)
            else (folder / f"{at}/{as_stem(name)}.parquet").address
            for at, (name, item) in enumerate(self.items.items())
        }

    def setting(self, folder: Location) -> list[str] | dict[str, str]:
        return self.paths(folder) if self.is_named else list(self.paths(folder).values())

    @contextlib.contextmanager
    def written(self, folder: Location) -> Iterator[dict[Location, Types]]:
        """Write the frames, and yield their types. A mistake in the block names them."""
        types, names = {}, {}
        try:
            for name, path in self.paths(folder).items():
                if not isinstance(item := self.items[name], str):
                    names[copy := Location(path)] = name
                    copy.parent.create()
                    types[copy] = item.write(copy)
            yield types
        except Mistake as mistake:
            mistake.args = (_naming_frames(str(mistake), names),)
            raise


def as_stem(name: str) -> str:
    """A name may be any text, so only its letters and digits go into a path."""
    return "-".join(re.findall(r"[A-Za-z0-9]+", name))[:40] or "data"


def _naming_frames(message: str, names: dict[Location, str]) -> str:
    """Name each frame in place of its copy, which the caller has never seen."""
    for copy, name in names.items():
        path = rf"({re.escape(copy.address)}|{re.escape(str(copy))})(/part-\d+\.parquet)?"
        for found in reversed(list(re.finditer(path, message))):
            frame = f"{'the' if found.start() else 'The'} data frame {name!r}"
            message = message[: found.start()] + frame + message[found.end() :]
    return message


def _path_or_frame(item: Any) -> str | Frame | SparkFrame:
    if isinstance(item, str | os.PathLike):
        return os.fspath(item)
    return SparkFrame(item) if hasattr(type(item), "mapInArrow") else Frame.of(item)


def _as_arrow(frame: Any) -> pa.Table:
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
        # A named index is data, most often the ids.
        if any(name and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [_pandas_column(column) for _, column in frame.items()]
        return pa.table(columns, names=list(map(str, frame.columns)))
    if hasattr(frame, "__arrow_c_stream__"):
        with contextlib.suppress(pa.ArrowInvalid):  # A single column has that method too.
            return pa.table(frame)
    raise Mistake(f"The data must be a path or a data frame, not a {type(frame).__name__}.")


def _pandas_column(column: Any) -> pa.Array:
    """Convert a column. Objects become text, unless they are all of one plain type."""
    if column.dtype != object:
        return pa.array(column)
    kinds = set(map(type, column.dropna()))
    if len(kinds) == 1 and kinds.pop() in PLAIN_OBJECTS:
        with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
            values = pa.array(column)
            if not pa.types.is_decimal(values.type) or values.type.precision <= WIDEST_DECIMAL:
                return values
    return pa.array(column.astype("string"))


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        return pa.chunked_array([pl.Series(column).cast(pl.String).to_arrow()])
    return column
