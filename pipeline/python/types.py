"""Notes the types of a data frame's columns, and turns a result's text back into them."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import polars as pl
import pyarrow as pa

from pipeline.reading.tables import as_text, distinct_names, flattened

PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]{1,3})?")


@dataclass(frozen=True)
class ColumnType:
    dtype: pl.DataType
    blank_is_null: bool = True

    def restore(self, cells: pl.Series) -> pl.Series:
        """Return the cells in this type or, if that would change a value, in a wider one."""
        text = cells.replace("", None) if self.blank_is_null else cells
        for dtype in _widening(self.dtype):
            with contextlib.suppress(pl.exceptions.PolarsError):
                values = _parsed(text, dtype)
                if _say_the_same(values, text):
                    return values
        return text


FILE_CELLS = ColumnType(pl.String(), blank_is_null=False)
Types = dict[str, ColumnType]  # by the names under which a frame's columns are read
Blanks = set[tuple[int, str | None]]  # a column's position, with a null or an empty text in it


def blanks_in(table: pa.Table) -> Blanks:
    found: Blanks = set()
    for at, values in enumerate(map(pl.Series, flattened(table).columns)):
        if values.has_nulls():
            found.add((at, None))
        is_text = isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum)
        if is_text and (values.cast(pl.String) == "").any():
            found.add((at, ""))
    return found


def types_of(table: pa.Table, blanks: Blanks) -> Types:
    table = flattened(table)
    return {
        name: ColumnType(_dtype(table.select([at])), (at, None) in blanks or (at, "") not in blanks)
        for at, name in enumerate(distinct_names(table.column_names))
    }


def _dtype(column: pa.Table) -> pl.DataType:
    """Return the type of a table's one column."""
    dtype = pl.DataFrame(column).dtypes[0]
    if dtype == pl.Categorical and column.schema.types[0].ordered and len(column):
        return pl.Enum(column[0].chunk(0).dictionary.to_pylist())
    return dtype


def common_type(types: Sequence[ColumnType]) -> ColumnType:
    """Return the type of a column to which several sources contribute."""
    blank_is_null = all(one.blank_is_null for one in types)
    dtypes = [one.dtype for one in types if one.dtype != pl.Null] or [pl.Null()]
    if all(dtype == dtypes[0] for dtype in dtypes):
        return ColumnType(dtypes[0], blank_is_null)
    if all(dtype.is_numeric() for dtype in dtypes) or _are_times_of_one_zone(dtypes):
        with contextlib.suppress(pl.exceptions.PolarsError):
            empty = [pl.DataFrame(schema={"column": dtype}) for dtype in dtypes]
            return ColumnType(pl.concat(empty, how="vertical_relaxed").dtypes[0])
    if all(isinstance(dtype, pl.Categorical | pl.Enum) for dtype in dtypes):
        return ColumnType(pl.Categorical(), blank_is_null)
    return ColumnType(pl.String(), blank_is_null)


def _are_times_of_one_zone(dtypes: list[pl.DataType]) -> bool:
    zones = {dtype.time_zone if isinstance(dtype, pl.Datetime) else None for dtype in dtypes}
    return len(zones) == 1 and all(isinstance(one, pl.Date | pl.Datetime) for one in dtypes)


def _widening(dtype: pl.DataType) -> Iterator[pl.DataType]:
    """Yield the types to try, the narrowest first. Text is what remains."""
    if dtype.is_nested() or dtype == pl.String:
        return
    yield dtype
    if dtype.is_integer():
        yield pl.Int64()
    if dtype.is_numeric():
        yield pl.Float64()
    if dtype == pl.Enum:
        yield pl.Categorical()


def _parsed(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Undo `as_text`. A cell that does not fit raises an error, or is caught by the comparison."""
    if dtype == pl.Null:
        return pl.Series(text.name, dtype=pl.Null).extend_constant(None, len(text))
    if dtype == pl.Boolean:
        return text == "true"
    if dtype == pl.Date:
        return text.str.to_date("%Y-%m-%d")
    if dtype == pl.Time:
        return text.str.to_time("%H:%M:%S%.f")
    if isinstance(dtype, pl.Datetime):
        whole = text.str.replace(r"^\d+-\d+-\d+$", "$0 00:00:00")
        layout = "%Y-%m-%d %H:%M:%S%.f" + ("%:z" if dtype.time_zone else "")
        return whole.str.to_datetime(layout, time_unit=dtype.time_unit, time_zone=dtype.time_zone)
    return text.cast(dtype)


def _say_the_same(values: pl.Series, text: pl.Series) -> bool:
    """Whether each value is its text. A number may be spelled differently, as 3.50 and 3.5 are."""
    written, text = as_text(values, values.name), text.fill_null("")
    differs = written != text
    if not values.dtype.is_numeric():
        return not differs.any()
    return all(
        PLAIN_NUMBER.fullmatch(one)
        and PLAIN_NUMBER.fullmatch(other)
        and Decimal(one) == Decimal(other)
        for one, other in zip(written.filter(differs), text.filter(differs), strict=True)
    )
