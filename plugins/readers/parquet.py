"""Reads Parquet files."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.api import (
    Dialect,
    Location,
    Note,
    Reader,
    Split,
    as_mistake,
    check_columns,
    check_unpacked,
)

ROWS_IN_A_BATCH = 65_536


class Parquet(Reader):
    """Parquet, whatever the file's name."""

    name = "parquet"

    def claims(self, file: Location) -> bool:
        return file.name.endswith(".parquet") or file.head(5) == b"PAR1\x15"

    def split(self, file: Location, dialect: Dialect, parts: int) -> list[Split]:
        groups = range(pq.read_metadata(file.open_seekable()).num_row_groups)
        runs = (
            groups[len(groups) * n // parts : len(groups) * (n + 1) // parts] for n in range(parts)
        )
        return [partial(self._some_groups, file, list(run)) for run in runs if run]

    def _some_groups(self, file: Location, groups: list[int], note: Note) -> pa.RecordBatchReader:
        return self.arrow(file, groups)

    def arrow(self, file: Location, row_groups: list[int] | None = None) -> pa.RecordBatchReader:
        damaged = f"{file} is cut short, or is not Parquet. Export it again."
        with as_mistake(damaged, pa.ArrowException, OSError):
            table = pq.ParquetFile(file.open_seekable())
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_unpacked(file, file.size or 0, sum(group.total_byte_size for group in groups))
        check_columns(file, table.metadata.num_columns)
        # pandas saves an unnamed index under such a name, and a row's position is no evidence.
        schema = table.schema_arrow
        kept = [at for at, name in enumerate(schema.names) if not name.startswith("__index_level_")]

        def batches() -> Iterator[pa.RecordBatch]:
            with as_mistake(damaged, pa.ArrowException, OSError):
                for batch in table.iter_batches(ROWS_IN_A_BATCH, row_groups):
                    yield batch.select(kept)

        return pa.RecordBatchReader.from_batches(
            schema.empty_table().select(kept).schema, batches()
        )
