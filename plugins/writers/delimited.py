"""Writes CSV files in which a spreadsheet will find no formula."""

import io
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, cast

import polars as pl

from pipeline.api import Batches, Location, Table, Writer, inert, restored

BYTES_IN_A_BATCH, ROWS_IN_A_BATCH = 8 * 2**20, 2**14


class CsvWriter(Writer):
    """CSV in UTF-8, with scores to four places."""

    name = "csv"
    in_parts = True
    by_lines = True

    def write(self, file: BinaryIO, header: list[str], batches: Iterator[Table]) -> None:
        _write_lines(file, Table([header], orient="row"))
        for batch in batches:
            _write_lines(file, batch)

    def splits(self, file: Location) -> list[Batches]:
        return [partial(_batches, file)]


def _write_lines(file: BinaryIO, table: Table) -> None:
    numbered = (one.alias(str(number)) for number, one in enumerate(table))
    texts = Table([inert(one) if one.dtype == pl.String else one for one in numbered])
    if table.width > 1:  # Polars quotes every blank cell, which only a lone column needs
        texts = texts.with_columns(pl.col(pl.String).replace("", None))
    texts.write_csv(file, include_header=False, float_precision=4, batch_size=ROWS_IN_A_BATCH)


def _batches(file: Location) -> Iterator[Table]:
    # Arrow's own streams cannot read a line.
    with io.BufferedReader(cast(io.RawIOBase, file.open_seekable())) as stream:
        header = _whole_rows(stream, 0)
        yield _parsed(header)
        while rows := _whole_rows(stream, BYTES_IN_A_BATCH):
            yield _parsed(header + rows)


def _whole_rows(stream: BinaryIO, size: int) -> bytes:
    """Read this many bytes, and on to the end of a row. In our files, quotes come in pairs."""
    lines = [stream.read(size) + stream.readline()]
    quotes = lines[0].count(b'"')
    while quotes % 2 and (line := stream.readline()):
        lines.append(line)
        quotes += line.count(b'"')
    return b"".join(lines)


def _parsed(csv: bytes) -> Table:
    content = b"-\n" + csv  # so that Polars does not take it for a compressed file
    cells = pl.read_csv(content, skip_lines=1, has_header=False, infer_schema=False)
    columns = [restored(one.fill_null("")) for one in cells]
    return Table({one[0]: one[1:] for one in columns})
