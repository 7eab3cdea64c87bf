"""Reads a file of any supported format as named columns of text."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import polars as pl
import pyarrow as pa

from pipeline.databases.addresses import plugin_for
from pipeline.errors import Mistake
from pipeline.fingerprints import class_fingerprint, fingerprint
from pipeline.flow.rows import Table
from pipeline.protocols.readers import Dialect, Note, Reader, Split, TextTable
from pipeline.reading.archives import unzipped
from pipeline.reading.formulas import restored
from pipeline.reading.limits import check_columns
from pipeline.registry import installed, plugin_named
from pipeline.storage.location import Location
from pipeline.workspace.folder import is_our_table

UNCLAIMED = "csv"  # the reader of a file that no other claims
UNREAD_FORMATS = (".xlsb", ".numbers", ".xml", ".pdf", ".htm", ".html")
# Many web applications export HTML or XML under the name `.xls`.
MARKUP = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)\b")

TextSplit = Callable[[Note], Iterable[Table]]

UNNAMED = re.compile(r"column \d+")  # what `distinct_names` calls a column that has no name


def read_table(file: Location, dialect: Dialect, note: Note, by: str | None = None) -> TextTable:
    """Read the file with the reader of the name `by`, or else with the one that claims it."""
    file = unzipped(file)
    return read_with(plugin_named("reader", by or _reader_of(file)), file, dialect, note)


def read_with(reader: Reader, file: Location, dialect: Dialect, note: Note) -> TextTable:
    if reader.name == UNCLAIMED and is_our_table(file):
        table = _restored(reader.read(file, replace(dialect, encoding="utf-8", totals=False), note))
    elif reader.defines("read"):
        table = reader.read(file, dialect, note)
    else:
        table = _as_text_table(file, reader.arrow(file))
    return replace(table, names=distinct_names(table.names))


def split_table(file: Location, dialect: Dialect, parts: int, by: str | None) -> list[TextSplit]:
    """Return functions that share out the batches of `read_table`, or none if it needs only one."""
    if parts == 1 or is_our_table(file := unzipped(file)):
        return []
    splits = plugin_named("reader", by or _reader_of(file)).split(file, dialect, parts)
    return [partial(_text_of, file, split) for split in splits] if len(splits) > 1 else []


def _text_of(file: Location, split: Split, note: Note) -> Iterable[Table]:
    rows = split(note)
    return _as_text_table(file, rows).batches if isinstance(rows, pa.RecordBatchReader) else rows


def claimants(file: Location) -> list[str]:
    """Return the names of the readers that take the file for one of theirs."""
    return [reader.name for reader in installed().of_kind("reader") if reader.claims(file)]


def _reader_of(file: Location) -> str:
    if len(claimed := claimants(file)) > 1:
        raise Mistake(
            f"{file} could be {' or '.join(claimed)}. Rename it, or uninstall one of those readers."
        )
    if claimed:
        return claimed[0]
    name, start = file.name.lower().removesuffix(".gz"), file.head(99)
    if name.endswith(UNREAD_FORMATS) or MARKUP.match(start):
        raise Mistake(f"{file} is in a format that cannot be read. Save it as CSV or .xlsx.")
    if plugin_for(start):
        raise Mistake(f"{file} is a database. Only --data takes one, unpacked and on this machine.")
    return UNCLAIMED


def readers_fingerprint() -> str:
    """Return a hash of the code of all readers, since any of them may claim a file."""
    readers = installed().of_kind("reader")
    return fingerprint([(one.name, one.version, class_fingerprint(type(one))) for one in readers])


def _restored(table: TextTable) -> TextTable:
    """Undo what made the formulas in one of our own tables inert."""
    names = restored(pl.Series(table.names)).to_list()
    batches = (Table(list(map(restored, batch))) for batch in table.batches)
    return replace(table, names=names, batches=batches)


def _as_text_table(file: Location, rows: pa.RecordBatchReader) -> TextTable:
    names = flattened(rows.schema.empty_table()).column_names
    check_columns(file, len(names))

    def texts(batch: pa.RecordBatch) -> Table:
        columns = map(pl.Series, flattened(pa.table(batch)).columns)
        labels = (f"{file}: the column {name!r}" for name in names)
        return Table({str(at): text for at, text in enumerate(map(as_text, columns, labels))})

    return TextTable(names, map(texts, rows))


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
