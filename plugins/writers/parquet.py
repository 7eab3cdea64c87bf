"""Writes Parquet files, with a row group for each batch."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import pyarrow.parquet as pq

from pipeline.api import Batches, Location, Table, Writer

ROWS_IN_A_SPLIT = 500_000


class ParquetWriter(Writer):
    """Parquet, in one file for each table."""

    name = "parquet"

    def write(self, file: BinaryIO, header: list[str], batches: Iterator[Table]) -> None:
        tables = (batch.to_arrow().rename_columns(header) for batch in batches)
        first = next(tables)
        with pq.ParquetWriter(file, first.schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)

    def splits(self, file: Location) -> list[Batches]:
        with file.open_seekable() as stream:
            footer = pq.read_metadata(stream)
        groups = range(footer.num_row_groups)
        step = max(1, len(groups) * ROWS_IN_A_SPLIT // max(1, footer.num_rows))
        starts = range(0, len(groups) or 1, step)
        return [partial(_row_groups, file, groups[start : start + step]) for start in starts]


def _row_groups(file: Location, groups: range) -> Iterator[Table]:
    with file.open_seekable() as stream:
        table = pq.ParquetFile(stream)
        yield Table(table.schema_arrow.empty_table())
        yield from map(Table, map(table.read_row_group, groups))
