"""Has the workers write result tables, one part at a time, and reads them back."""

import io
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import polars as pl
import pyarrow.parquet as pq

from pipeline.api import Rows, Stored, Table
from pipeline.flow.flow import Flow
from pipeline.flow.rows import Made
from pipeline.reading.formulas import inert, restored
from pipeline.reading.tables import distinct_names
from pipeline.settings import RunSettings
from pipeline.storage.location import UNFINISHED, Location

Writer = Callable[[], list[Location]]  # which a worker calls, and which returns the files it wrote


class Content(NamedTuple):
    """A table's rows, which can be read one part at a time."""

    rows: Rows
    size: int
    most_rows: Sequence[int]  # of each part
    header: Sequence[str] | None = None  # by default, the parts' own column names

    @classmethod
    def of(cls, rows: Stored | Table, header: Sequence[str] | None = None) -> "Content":
        if isinstance(rows, Stored):
            return cls(rows, rows.size, rows.sizes, header)
        return cls(Made([rows.clone]), rows.height, [rows.height], header)


def table_writers(
    folder: Location, name: str, content: Content, settings: RunSettings
) -> list[Writer]:
    """Return what writes one file or, for over `rows_per_file` rows, a folder of CSV files."""
    location, most = folder / f"{name}.{settings.format}", settings.rows_per_file
    if settings.format == "parquet":
        return [partial(_write_parquet, location, content)]
    if content.size <= most:
        return [partial(_write_csv, location, content)]
    location.create()
    (location / "_SUCCESS").write(b"")  # Nobody sees the folder until it is published.
    firsts = itertools.accumulate((math.ceil(rows / most) for rows in content.most_rows), initial=0)
    parts = range(content.rows.parts)
    return [partial(_write_part, location, content, part, next(firsts), most) for part in parts]


def write_files(flow: Flow, writers: Sequence[Writer]) -> None:
    """The workers also hash what they write, so that the driver need not read it."""
    answers = flow.each([partial(_hashed, writer) for writer in writers])
    digests = {file: digest for answer in answers for file, digest in answer.items()}
    for file, digest in digests.items():
        file.remember_digest(digest, file.stamp)
    for folder in {file.parent for file in digests}:
        for left_by_a_retry in (folder / f"*{UNFINISHED}").matches():
            left_by_a_retry.remove()


def _hashed(writer: Writer) -> dict[Location, str]:
    return {file: file.digest() for file in writer()}


def _write_parquet(location: Location, content: Content) -> list[Location]:
    tables = content.rows.tables()
    header = _header(content, first := next(tables))
    schema = first.to_arrow().rename_columns(header).schema
    with location.writing() as file, pq.ParquetWriter(file, schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table.to_arrow().rename_columns(header))
    return [location]


def _write_csv(
    location: Location, content: Content, tables: Iterable[Table] = ()
) -> list[Location]:
    with location.writing() as file:
        for number, table in enumerate(tables or content.rows.tables()):
            if number == 0:
                file.write(_csv(Table([_header(content, table)], orient="row")))
            file.write(_csv(table))
    return [location]


def _write_part(
    folder: Location, content: Content, part: int, first: int, most: int
) -> list[Location]:
    files = []
    for number, rows in enumerate(content.rows.read(part).iter_slices(most), first):
        files += _write_csv(folder / f"part-{number:05}.csv", content, [rows])
    return files


def _header(content: Content, part: Table) -> list[str]:
    return distinct_names(list(content.header or part.columns))


def read_ours(location: Location) -> Table:
    """Read a result table exactly as it was written. The cells of a CSV file are text."""
    if location.name.endswith(".parquet"):
        return Table(pq.read_table(location.open_seekable()))
    if location.is_folder():
        return pl.concat(read_ours(one) for one in location.children() if one.name.endswith(".csv"))
    return parse_ours(location.read())


def parse_ours(csv: bytes) -> Table:
    content = b"-\n" + csv  # so that Polars does not take it for a compressed file
    cells = pl.read_csv(content, skip_lines=1, has_header=False, infer_schema=False)
    columns = [restored(one.fill_null("")) for one in cells]
    return Table({one[0]: one[1:] for one in columns})


def csv_bytes(table: Table, **options: Any) -> bytes:
    buffer = io.BytesIO()
    table.write_csv(buffer, include_header=False, float_precision=4, **options)
    return buffer.getvalue()


def _csv(table: Table) -> bytes:
    numbered = (one.alias(str(number)) for number, one in enumerate(table))
    texts = Table([inert(one) if one.dtype == pl.String else one for one in numbered])
    if table.width > 1:  # Polars quotes every blank cell, which only a lone column needs
        texts = texts.with_columns(pl.col(pl.String).replace("", None))
    return csv_bytes(texts)
