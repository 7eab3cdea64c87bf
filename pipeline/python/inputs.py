"""What a caller passes as `data`: paths and data frames, alone or in a list or a dict."""

import contextlib
import datetime
import io
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import Mistake
from pipeline.python.types import ColumnType
from pipeline.reading.tables import distinct_names, flattened

# pandas keeps these as objects, such as Booleans with a gap.
PLAIN_OBJECTS = (bool, int, float, Decimal, datetime.date, datetime.time)
WIDEST_DECIMAL = 38


@dataclass(frozen=True)
class Frame:
    """A copy of a data frame, which later changes to the frame do not reach."""

    parquet: bytes
    types: dict[str, ColumnType]  # by the names under which the columns are read

    @classmethod
    def of(cls, frame: Any) -> Self:
        table, file = _as_arrow(frame), io.BytesIO()
        # Arrow cannot write the categoricals of Polars, and only their text is needed.
        plain = [_decoded(column) for column in table.columns]
        pq.write_table(pa.table(plain, names=table.column_names), file)
        flat = flattened(table)
        types = [_column_type(flat.select([at])) for at in range(flat.num_columns)]
        return cls(
            file.getvalue(), dict(zip(distinct_names(flat.column_names), types, strict=True))
        )


@dataclass(frozen=True)
class Data:
    items: dict[str, str | Frame]  # paths and frames, by name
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

    @contextlib.contextmanager
    def as_files(self) -> Iterator[tuple[list[str] | dict[str, str], dict[str, Frame]]]:
        """Yield the setting `data`, and the frames by the paths of their temporary files."""
        paths, frames = {}, {}
        with tempfile.TemporaryDirectory(prefix="dwm-") as folder:
            for at, (name, item) in enumerate(self.items.items()):
                if isinstance(item, str):
                    paths[name] = item
                    continue
                # A name may be any text, so only its letters and digits go into the path.
                stem = "-".join(re.findall(r"[A-Za-z0-9]+", name))[:40] or "data"
                path = Path(folder, str(at), f"{stem}.parquet")
                path.parent.mkdir()
                path.write_bytes(item.parquet)
                paths[name], frames[str(path)] = str(path), item
            try:
                yield paths if self.is_named else list(paths.values()), frames
            except Mistake as mistake:
                names = {path: name for name, path in paths.items() if path in frames}
                mistake.args = (_naming_frames(str(mistake), names),)
                raise


def _naming_frames(message: str, names: dict[str, str]) -> str:
    """Name each frame in place of its temporary file, which the caller has never seen."""
    for path, name in names.items():
        article = "The" if message.startswith(path) else "the"
        message = message.replace(path, f"{article} data frame {name!r}")
    return message


def _path_or_frame(item: Any) -> str | Frame:
    return os.fspath(item) if isinstance(item, str | os.PathLike) else Frame.of(item)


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


def _column_type(column: pa.Table) -> ColumnType:
    """Return the type of a table's one column."""
    values, kind = pl.DataFrame(column).to_series(), column.schema.types[0]
    dtype = values.dtype
    if dtype == pl.Categorical and kind.ordered and len(values):
        dtype = pl.Enum(column[0].chunk(0).dictionary.to_pylist())
    is_text = isinstance(dtype, pl.String | pl.Categorical | pl.Enum)
    has_empty_text = is_text and (values.cast(pl.String) == "").any()
    return ColumnType(dtype, blank_is_null=values.has_nulls() or not has_empty_text)
