"""PostgreSQL."""

import os
from typing import Any

import pyarrow as pa

from pipeline.api import Cursor, Database, DatabaseTable

TABLES = """
    SELECT nspname::text, relname::text, obj_description(pg_class.oid, 'pg_class'),
           pg_table_is_visible(pg_class.oid), nspname = current_schema()
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'
"""
FOR_READING = [
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    # The text of a value must not depend on who reads it.
    "SET LOCAL DateStyle = ISO",
    "SET LOCAL TimeZone = UTC",
    "SET LOCAL extra_float_digits = 3",
    # Nor should the order of the rows, or an unchanged table would be washed again.
    "SET LOCAL synchronize_seqscans = off",
    "SET LOCAL max_parallel_workers_per_gather = 0",
]
# Everyone's queries queue behind a writer that waits for a lock.
FOR_WRITING = [
    "SELECT set_config('lock_timeout', '30s', true) WHERE current_setting('lock_timeout') = '0'"
]


class PostgreSQL(Database):
    """A PostgreSQL server, named by a URL such as postgresql://user@host/database."""

    name = "postgresql"
    schemes = ("postgresql", "postgres")
    longest_name = 63

    def connect(self, address: str, writes: bool) -> Any:
        from adbc_driver_postgresql import dbapi

        server, _, given = address.partition("?")
        # Without these, libpq waits for hours on a server that has vanished. Later ones win.
        patience = ["keepalives_idle=30", "keepalives_interval=10", "keepalives_count=3"]
        if "PGCONNECT_TIMEOUT" not in os.environ:
            patience.append("connect_timeout=10")
        options = filter(None, [*patience, given, "client_encoding=UTF8"])
        return dbapi.connect(f"{server}?{'&'.join(options)}")

    def begin(self, cursor: Cursor, writes: bool) -> None:
        for statement in FOR_WRITING if writes else FOR_READING:
            cursor.execute(statement)

    def tables(self, cursor: Cursor) -> list[DatabaseTable]:
        return [DatabaseTable(*row) for row in cursor.execute(TABLES).fetchall()]

    def as_text(self, column: str, kind: pa.DataType) -> str:
        return f"{column}::text"  # The driver gives a UUID, and many other types, as bytes.

    def write(
        self, cursor: Cursor, name: str, rows: pa.RecordBatchReader, comment: str, replaces: bool
    ) -> None:
        """Refill a table whose columns are as before, so that it keeps its views and grants."""
        table = self.quoted(name)
        if replaces and self._schema(cursor, table) == rows.schema:
            cursor.execute(f"TRUNCATE ONLY {table}")
            cursor.execute(f"COMMENT ON TABLE {table} IS '{comment}'")
            cursor.adbc_ingest(name, rows, mode="append")
        else:
            super().write(cursor, name, rows, comment, replaces)

    def _schema(self, cursor: Cursor, table: str) -> pa.Schema:
        return cursor.execute(f"SELECT * FROM {table} LIMIT 0").fetch_arrow_table().schema
