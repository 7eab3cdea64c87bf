"""What the tests of databases share."""

import csv
import functools
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pytest
from adbc_driver_postgresql import dbapi
from helpers import (
    CLASSIC,
    ROOT,
)

import pipeline
from pipeline.reading.files import opened
from pipeline.reading.layouts import Layout
from pipeline.reading.sources import find_sources
from pipeline.settings import RunSettings

CUSTOMERS, PEOPLE = ROOT / "examples/customers.csv", ROOT / "examples/people.csv"
on_postgresql = pytest.mark.postgresql
FILES = ["sqlite", "duckdb"]
EVERY = [pytest.param("postgresql", marks=on_postgresql), *FILES]


@dataclass
class Client:
    """Someone else's way into a database."""

    kind: str
    address: str

    def connect(self):
        if self.kind == "postgresql":
            return dbapi.connect(self.address, autocommit=True)
        if self.kind == "sqlite":
            return sqlite3.connect(self.address, isolation_level=None)
        return duckdb.connect(self.address)

    def run(self, *statements):
        """The rows of the last statement."""
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def load(self, path, name="customers"):
        header, *rows = csv.reader(Path(path).read_text().splitlines())
        literals = (["'{}'".format(c.replace("'", "''")) if c else "NULL" for c in r] for r in rows)
        self.run(
            f"CREATE TABLE {name} ({', '.join(f'{quoted(one)} TEXT' for one in header)})",
            f"INSERT INTO {name} VALUES " + ", ".join(f"({', '.join(row)})" for row in literals),
        )

    def rows(self, name):
        return sorted(self.run(f"SELECT * FROM {quoted(name)}"), key=str)

    def results(self):
        return self.rows("washed_links"), self.rows("washed_golden")


def quoted(name):
    return '"{}"'.format(name.replace('"', '""'))


def on(*kinds):
    return pytest.mark.parametrize("database", kinds, indirect=True)


def wash(database, task=pipeline.wash, **settings):
    given = {"data": database.address, "table": "customers", "write_to": database.address}
    return task(**given | {"out": "out", **CLASSIC} | settings)


link = functools.partial(wash, task=pipeline.link)


def cells(data, table=None, select=None):
    """The header and the rows, as they are read."""
    layout = Layout(find_sources([data], table, select), RunSettings(id_column="none"), None)
    rows = (
        row
        for file in layout.files
        for batch in opened(file.location, layout.settings).batches
        for row in batch.rows()
    )
    return [tuple(layout.columns), *rows]


def published():
    return {file.name: file.read_bytes() for file in Path("out").iterdir() if file.is_file()}
