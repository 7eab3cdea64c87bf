"""Any table that a user gives us, as named columns of text."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import Mistake
from pipeline.files.delimited import Dialect, Note, read_delimited
from pipeline.files.place import Place
from pipeline.files.text import read_lines
from pipeline.flow.rows import Table

ROWS_IN_A_BATCH = 65_536
UNREAD_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".xml", ".zip", ".pdf")


@dataclass(frozen=True)
class TextTable:
    """Batches name their columns by position, so that no name is ever taken for a pattern."""

    names: list[str]
    batches: Iterator[Table]
    delimiter: str | None = None


def read_table(place: Place, dialect: Dialect, note: Note) -> TextTable:
    if place.name.lower().endswith(UNREAD_FORMATS):
        raise Mistake(f"{place} is in a format that cannot be read. Save it as CSV or Parquet.")
    if _is_parquet(place):
        names, batches = _read_parquet(place)
        return TextTable(_distinct(names), batches)
    names, batches, delimiter = read_delimited(place, dialect, note)
    return TextTable(_distinct(names), batches, delimiter)


def read_id_lines(place: Place, delimiter: str, header: bool, note: Note) -> TextTable:
    """The original's layout: on each line an id, the delimiter, and text in no columns."""

    def records() -> Iterator[tuple[str, str]]:
        left_out = []
        for number, line in itertools.islice(read_lines(place), header, None):
            trimmed = line.strip(" ") if delimiter.isspace() else line.strip()
            record_id, found, text = trimmed.partition(delimiter)
            if found and record_id.strip():
                yield record_id, text
            else:
                left_out.append(number)
        if left_out:
            lines = "line" if len(left_out) == 1 else f"{len(left_out):,} lines:"
            listed = ", ".join(map(str, left_out[:100])) + (", ..." if left_out[100:] else "")
            note(f"{place}: left out, for having no id before a {delimiter!r}, {lines} {listed}.")

    def batches() -> Iterator[Table]:
        rows = records()
        while batch := list(itertools.islice(rows, ROWS_IN_A_BATCH)):
            yield Table(batch, schema={"0": pl.String, "1": pl.String}, orient="row")

    return TextTable(["id", "text"], batches())


def _is_parquet(place: Place) -> bool:
    with place.open_seekable() as file:
        return place.name.endswith(".parquet") or file.read(5) == b"PAR1\x15"


def _read_parquet(place: Place) -> tuple[list[str], Iterator[Table]]:
    try:
        file = pq.ParquetFile(place.open_seekable())
    except pa.ArrowInvalid:
        raise Mistake(f"{place} is cut short, or is not Parquet. Export it again.") from None
    # pandas saves an unnamed index under such a name, and a row's position is no evidence.
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]

    def batches() -> Iterator[Table]:
        for batch in file.iter_batches(ROWS_IN_A_BATCH):
            columns = zip(names, batch.columns, strict=False)  # an index comes last
            texts = [
                _as_text(pl.Series(column), f"{place}: the column {name!r}")
                for name, column in columns
            ]
            yield Table({str(position): text for position, text in enumerate(texts)})

    return names, batches()


def _as_text(values: pl.Series, column: str) -> pl.Series:
    """Typed values as a CSV file would show them."""
    kind = values.dtype
    try:
        if isinstance(kind, pl.List):
            return values.cast(pl.List(pl.String)).list.join(" ").fill_null("")
        text = values.fill_nan(None).cast(pl.String) if kind.is_float() else values.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise Mistake(f"{column} holds {kind}, which is not text. Convert it or drop it.") from None
    if kind.is_float():  # whole numbers become floats when a column has gaps
        text = text.str.strip_suffix(".0")
    elif isinstance(kind, pl.Datetime):
        text = text.str.replace(r"( 00:00:00)?\.0+$", "")
    return text.fill_null("")


def _distinct(names: list[str]) -> list[str]:
    distinct: dict[str, None] = {}
    for position, written in enumerate(names, start=1):
        name = written.strip() or f"column {position}"
        numbered = (f"{name} ({copy})" for copy in itertools.count(2))
        distinct[next(n for n in itertools.chain([name], numbered) if n not in distinct)] = None
    return list(distinct)
