"""Rows on their way from or to a database."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

ROWS_IN_A_GROUP = 65_536


class Spool:
    """A temporary Parquet file with no name, so nobody else opens it and no kill leaves it."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile(prefix="dwm-") as file:
            self.descriptor = os.dup(file.fileno())
        self._release = weakref.finalize(self, os.close, self.descriptor)

    def __getstate__(self) -> dict[str, int]:
        return {"descriptor": self.descriptor}  # which a child process inherits

    @property
    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def fill(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        """Write the rows. The same rows give the same bytes, however they are batched."""
        plain = {"compression": None, "use_dictionary": False, "write_statistics": False}
        with (
            open(self.descriptor, "wb", closefd=False) as file,
            pq.ParquetWriter(file, schema, **plain) as writer,
        ):
            for group in _groups(schema, batches):
                group.validate(full=True)  # SQLite lets any bytes pass for text.
                writer.write_table(group.combine_chunks())

    def content(self) -> pa.Buffer:
        return pa.py_buffer(mmap.mmap(self.descriptor, self.size, access=mmap.ACCESS_READ))

    def rows(self) -> pa.RecordBatchReader:
        file = pq.ParquetFile(pa.BufferReader(self.content()))
        return pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches())

    def close(self) -> None:
        self._release()
        self.descriptor = -1  # Its number may soon be another file's.


def _groups(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting = pa.Table.from_batches([], schema)
    for batch in batches:
        waiting = pa.concat_tables([waiting, pa.Table.from_batches([batch], schema)])
        while waiting.num_rows >= ROWS_IN_A_GROUP:
            yield waiting.slice(0, ROWS_IN_A_GROUP)
            waiting = waiting.slice(ROWS_IN_A_GROUP)
    if waiting.num_rows:
        yield waiting
