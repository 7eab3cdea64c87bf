"""DuckDB."""

from typing import Any

import pyarrow as pa

from pipeline.api import Cursor, Database, DatabaseTable

TABLES = """
    SELECT schema_name, table_name, comment, schema_name = current_schema() AS found, found
    FROM (SELECT database_name, schema_name, table_name, comment FROM duckdb_tables()
          UNION ALL
          SELECT database_name, schema_name, view_name, NULL FROM duckdb_views() WHERE NOT internal)
    WHERE database_name = current_database()
"""
# Nothing is downloaded, and no other file is read or written, whatever a view in the file says.
NO_EXTENSIONS = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
FOR_READING = ["temp_directory = ''", "enable_external_access = false", "TimeZone = 'UTC'"]


class DuckDB(Database):
    """A DuckDB file."""

    name = "duckdb"
    signature = rb"(?s).{8}DUCK..\x00{6}"
    endings = (".duckdb", ".ddb")

    def connect(self, address: str, writes: bool) -> Any:
        from adbc_driver_duckdb import driver_path
        from adbc_driver_manager import dbapi

        mode = "read_write" if writes else "read_only"
        options = {"path": address, "access_mode": mode, **NO_EXTENSIONS}
        return dbapi.connect(driver_path(), entrypoint="duckdb_adbc_init", db_kwargs=options)

    def begin(self, cursor: Cursor, writes: bool) -> None:
        for setting in [] if writes else FOR_READING:
            cursor.execute(f"SET {setting}")

    def tables(self, cursor: Cursor) -> list[DatabaseTable]:
        return [DatabaseTable(*row) for row in cursor.execute(TABLES).fetchall()]

    def as_text(self, column: str, kind: pa.DataType) -> str:
        """As text, a whole float would end in `.0`, and a struct would have its keys in it."""
        stays = pa.types.is_floating(kind) or pa.types.is_struct(kind) or pa.types.is_list(kind)
        return column if stays else f"CAST({column} AS TEXT)"
