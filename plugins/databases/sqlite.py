"""SQLite."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipeline.api import Cursor, Database, DatabaseTable

TABLES = """
    SELECT name, sql FROM sqlite_schema
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
"""
# SQLite has no comments on tables, but keeps the text of the statement that made each.
COMMENT = re.compile(r"/\* ([^*]*) \*/\)$")


class SQLite(Database):
    """A SQLite file."""

    name = "sqlite"
    signature = rb"SQLite format 3\x00"
    endings = (".sqlite", ".sqlite3", ".db")

    def connect(self, address: str, writes: bool) -> Any:
        from adbc_driver_sqlite import dbapi

        return dbapi.connect(f"{Path(address).as_uri()}?mode={'rwc' if writes else 'ro'}")

    def begin(self, cursor: Cursor, writes: bool) -> None:
        cursor.execute("PRAGMA busy_timeout = 30000").fetchall()
        if writes:  # The driver's own kind of transaction would not wait for another writer.
            cursor.execute("COMMIT")
            cursor.execute("BEGIN IMMEDIATE")

    def tables(self, cursor: Cursor) -> list[DatabaseTable]:
        found = [(name, COMMENT.search(sql)) for name, sql in cursor.execute(TABLES).fetchall()]
        return [
            DatabaseTable("main", name, comment[1] if comment else None) for name, comment in found
        ]

    def as_text(self, column: str, kind: pa.DataType) -> str:
        """Each cell has a type of its own, where the driver expects that of the first rows."""
        whole = f"CAST({column} AS INTEGER)"
        return f"""
            CASE WHEN {column} IS NULL THEN ''
                 WHEN typeof({column}) = 'blob' THEN lower(hex({column}))
                 WHEN typeof({column}) = 'real' AND {column} = {whole} THEN CAST({whole} AS TEXT)
                 ELSE CAST({column} AS TEXT) END
        """

    def create(self, cursor: Cursor, name: str, schema: pa.Schema, comment: str) -> None:
        cursor.execute(f"CREATE TABLE {self.quoted(name)} ({self.columns(schema)} /* {comment} */)")
