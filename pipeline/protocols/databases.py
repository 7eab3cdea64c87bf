"""The kind of plugin that reads tables from a database, and writes results to it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from pipeline.protocols.plugin import Plugin

Cursor = Any  # that of `adbc_driver_manager.dbapi`, which is slow to import


class DatabaseTable(NamedTuple):
    """A table or a view, as the database's catalogue lists it."""

    schema: str
    name: str
    comment: str | None
    is_visible: bool = True  # whether a query finds it without its schema
    is_in_current_schema: bool = True  # which is where new tables go


class Database(Plugin):
    """Reads and writes Arrow batches through an ADBC driver. Define `connect` and `tables`.

    The other methods use standard SQL. All that is done with one connection is one transaction,
    which the caller commits. The caller also decides which tables may be replaced, and keeps
    passwords out of messages. Use no Polars here: Luigi's main process reads the input.
    """

    kind = "database"

    schemes: ClassVar[tuple[str, ...]] = ()
    """For a server: how its URLs start, without `://`."""

    signature: ClassVar[bytes | None] = None
    """For a file: a regular expression that its first bytes match."""

    endings: ClassVar[tuple[str, ...]] = ()
    """For a file: how the name of a new one ends."""

    longest_name: ClassVar[int] = 255
    """The most bytes in the name of a table or a column."""

    types: ClassVar[Mapping[pa.DataType, str]] = {
        pa.string(): "TEXT",
        pa.int64(): "BIGINT",
        pa.float64(): "DOUBLE PRECISION",
    }
    """The SQL type for each of the three types that results have."""

    def connect(self, address: str, writes: bool) -> Any:
        """Return an ADBC connection to a URL or a path, with autocommit off."""
        raise NotImplementedError

    def begin(self, cursor: Cursor, writes: bool) -> None:
        """Set up the transaction. Unless it `writes`, it must be unable to change anything."""

    def tables(self, cursor: Cursor) -> list[DatabaseTable]:
        """List the tables and views, apart from the system's own."""
        raise NotImplementedError

    def quoted(self, *names: str) -> str:
        """Return a name, or a schema and a name, as SQL."""
        return ".".join('"{}"'.format(name.replace('"', '""')) for name in names)

    def as_text(self, column: str, kind: pa.DataType) -> str:
        """Return SQL for a column's cells. What it leaves typed is read as from a Parquet file."""
        return column

    def read(self, cursor: Cursor, select: str) -> pa.RecordBatchReader:
        """Stream the rows of a query, with `as_text` applied to each column."""
        query = f"(\n{select}\n)"  # which may end in a comment
        cursor.execute(f"SELECT * FROM {query} AS dwm_input LIMIT 0")
        schema = cursor.fetch_arrow_table().schema
        numbered = [f"c{position}" for position in range(len(schema))]  # names may repeat
        cells = ", ".join(map(self.as_text, numbered, schema.types))
        cursor.execute(
            f"WITH dwm_input ({', '.join(numbered)}) AS {query} SELECT {cells} FROM dwm_input"
        )
        rows = cursor.fetch_record_batch()
        named = pa.schema(zip(schema.names, rows.schema.types, strict=True))
        batches = (batch.rename_columns(schema.names) for batch in rows)
        return pa.RecordBatchReader.from_batches(named, batches)

    def write(
        self, cursor: Cursor, name: str, rows: pa.RecordBatchReader, comment: str, replaces: bool
    ) -> None:
        """Put the rows in a table of the current schema, with a comment that holds no quote."""
        if replaces:
            self.drop(cursor, name)
        self.create(cursor, name, rows.schema, comment)
        cursor.adbc_ingest(name, rows, mode="append")

    def create(self, cursor: Cursor, name: str, schema: pa.Schema, comment: str) -> None:
        cursor.execute(f"CREATE TABLE {self.quoted(name)} ({self.columns(schema)})")
        cursor.execute(f"COMMENT ON TABLE {self.quoted(name)} IS '{comment}'")

    def drop(self, cursor: Cursor, name: str) -> None:
        cursor.execute(f"DROP TABLE {self.quoted(name)}")

    def columns(self, schema: pa.Schema) -> str:
        """Return the definitions of a new table's columns."""
        return ", ".join(f"{self.quoted(one.name)} {self.types[one.type]}" for one in schema)
