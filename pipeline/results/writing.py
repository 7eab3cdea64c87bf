"""Writes result tables one part at a time, and reads them back."""

import io
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from pipeline.api import Table
from pipeline.reading.formulas import inert, restored
from pipeline.reading.tables import distinct_names
from pipeline.settings import RunSettings
from pipeline.storage.location import Location


def write_table(
    folder: Location,
    name: str,
    tables: Iterable[Table],
    size: int,
    settings: RunSettings,
    header: Sequence[str] | None = None,
) -> None:
    """Write one file, or a folder of CSV files if there are more than `rows_per_file` rows."""
    tables = iter(tables)
    first = next(tables)
    tables = itertools.chain([first], tables)
    header = distinct_names(list(header or first.columns))
    location = folder / f"{name}.{settings.format}"
    if settings.format == "parquet":
        schema = first.to_arrow().rename_columns(header).schema
        with location.writing() as file, pq.ParquetWriter(file, schema) as writer:
            for table in tables:
                writer.write_table(table.to_arrow().rename_columns(header))
        return
    top = _csv(Table([header], orient="row"))
    if size <= settings.rows_per_file:
        with location.writing() as file:
            file.write(top)
            for table in tables:
                file.write(_csv(table))
        return
    location.create()
    slices = (rows for table in tables for rows in table.iter_slices(settings.rows_per_file))
    for number, rows in enumerate(slices):
        (location / f"part-{number:05}.csv").write(top + _csv(rows))
    (location / "_SUCCESS").write(b"")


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
