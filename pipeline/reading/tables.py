"""Reads a file of any supported format as named columns of text."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.databases.addresses import plugin_for
from pipeline.errors import Mistake, as_mistake
from pipeline.flow.rows import Table
from pipeline.reading.formats.archives import unzipped
from pipeline.reading.formats.delimited import Dialect, read_delimited
from pipeline.reading.formats.json_lines import read_json
from pipeline.reading.formats.workbooks import is_workbook, read_workbook
from pipeline.reading.formulas import restored
from pipeline.reading.headers import Note, batched, numbered_columns
from pipeline.reading.limits import check_columns, check_unpacked
from pipeline.reading.text import note_encoding, read_lines
from pipeline.reading.totals import without_totals
from pipeline.storage.location import Location
from pipeline.workspace.folder import is_our_table

ROWS_IN_A_BATCH = 65_536
UNREAD_FORMATS = (".xlsb", ".numbers", ".xml", ".pdf", ".htm", ".html")
# Many web applications export HTML or XML under the name `.xls`.
MARKUP = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)\b")


@dataclass(frozen=True)
class TextTable:
    """A file's column names, and its rows in batches whose columns are named by position."""

    names: list[str]
    batches: Iterator[Table]
    delimiter: str | None = None


def read_table(location: Location, dialect: Dialect, note: Note) -> TextTable:
    location = unzipped(location)
    name, start = location.name.lower().removesuffix(".gz"), location.head(99)
    delimiter = None
    if name.endswith(UNREAD_FORMATS) or MARKUP.match(start):
        raise Mistake(f"{location} is in a format that cannot be read. Save it as CSV or .xlsx.")
    if plugin_for(start):
        raise Mistake(
            f"{location} is a database. Only --data takes one, unpacked and on this machine."
        )
    if is_workbook(location):
        names, batches = read_workbook(location, dialect.sheet, dialect.header, note)
        batches = without_totals(location, batches, note)
    elif name.endswith((".json", ".jsonl", ".ndjson")):
        note_encoding(location, dialect.encoding, note)
        names, batches = read_json(location, dialect.encoding, dialect.sheet, note)
    elif location.name.endswith(".parquet") or start.startswith(b"PAR1\x15"):
        names, batches = _read_parquet(location)
    elif is_our_table(location):
        dialect = replace(dialect, encoding="utf-8")
        names, batches, delimiter = read_delimited(location, dialect, note)
        names = restored(pl.Series(names)).to_list()
        batches = (Table(list(map(restored, batch))) for batch in batches)
    else:
        note_encoding(location, dialect.encoding, note)
        names, batches, delimiter = read_delimited(location, dialect, note)
        batches = without_totals(location, batches, note)
    return TextTable(distinct_names(names), batches, delimiter)


def read_id_lines(location: Location, dialect: Dialect, note: Note) -> TextTable:
    """Read the original DWM's layout: each line has an id, the delimiter and free text."""
    location, delimiter = unzipped(location), dialect.delimiter or ","
    note_encoding(location, dialect.encoding, note)

    def records() -> Iterator[tuple[str, str]]:
        left_out = []
        header_lines = 0 if dialect.header is False else 1
        for number, line in islice(read_lines(location, dialect.encoding), header_lines, None):
            trimmed = line.strip(" ") if delimiter.isspace() else line.strip()
            record_id, found, text = trimmed.partition(delimiter)
            if found and record_id.strip():
                yield record_id, text
            else:
                left_out.append(number)
        if left_out:
            lines = "line" if len(left_out) == 1 else f"{len(left_out):,} lines:"
            listed = ", ".join(map(str, left_out[:100])) + (", ..." if left_out[100:] else "")
            reason = f"for having no id before a {delimiter!r}"
            note(f"{location}: left out, {reason}, {lines} {listed}.")

    batches = (numbered_columns(rows, 2) for rows in batched(records(), ROWS_IN_A_BATCH))
    return TextTable(["id", "text"], batches)


def _read_parquet(location: Location) -> tuple[list[str], Iterator[Table]]:
    damaged = f"{location} is cut short, or is not Parquet. Export it again."
    with as_mistake(damaged, pa.ArrowException, OSError):
        file = pq.ParquetFile(location.open_seekable())
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_unpacked(location, location.size or 0, sum(group.total_byte_size for group in groups))
    check_columns(location, file.metadata.num_columns)
    # pandas saves an unnamed index under such a name, and a row's position is no evidence.
    kept = [field for field in file.schema_arrow if not field.name.startswith("__index_level_")]
    names = flattened(pa.schema(kept).empty_table()).column_names

    def batches() -> Iterator[Table]:
        with as_mistake(damaged, pa.ArrowException, OSError):
            for batch in file.iter_batches(ROWS_IN_A_BATCH):
                columns = flattened(pa.table(batch)).columns
                texts = [
                    as_text(pl.Series(column), f"{location}: the column {name!r}")
                    for name, column in zip(names, columns, strict=False)  # an index comes last
                ]
                yield Table({str(position): text for position, text in enumerate(texts)})

    return names, batches()


def flattened(table: pa.Table) -> pa.Table:
    """Return the table with a column for each field of its structs."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def as_text(values: pl.Series, column: str) -> pl.Series:
    """Convert typed values to the text that a CSV file would show."""
    kind = values.dtype
    try:
        if isinstance(kind, pl.List):
            return values.cast(pl.List(pl.String)).list.join(" ").fill_null("")
        if isinstance(kind, pl.Time):  # A cast would drop the fractions of a second.
            return values.dt.to_string("%H:%M:%S%.f").fill_null("")
        text = values.fill_nan(None).cast(pl.String) if kind.is_float() else values.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise Mistake(f"{column} holds {kind}, which is not text. Convert it or drop it.") from None
    if kind.is_float():  # whole numbers become floats when a column has gaps
        text = text.str.strip_suffix(".0")
    elif isinstance(kind, pl.Datetime):
        text = text.str.replace(r"( 00:00:00)?\.0+$", "")
    return text.fill_null("")


def distinct_names(names: list[str], key: Callable[[str], str] = str) -> list[str]:
    """Name the blank names, and number those that repeat. `key` gives the form to compare."""
    distinct: dict[str, str] = {}
    copies: Counter[str] = Counter()
    for position, written in enumerate(names, start=1):
        name = numbered = written.strip() or f"column {position}"
        while key(numbered) in distinct:
            copies[name] += 1
            numbered = f"{name} ({copies[name] + 1})"
        distinct[key(numbered)] = numbered
    return list(distinct.values())
