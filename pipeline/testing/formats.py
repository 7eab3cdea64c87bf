"""The checks for readers, writers and databases, which need a real file or server."""

import io
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import pyarrow as pa

from pipeline import api
from pipeline.api import Table
from pipeline.databases.addresses import Address
from pipeline.databases.transactions import transaction
from pipeline.errors import Mistake, WashError
from pipeline.reading.tables import as_text, read_with
from pipeline.storage.location import Location
from pipeline.testing.trials import assert_same


def check_reader(plugin: type[api.Reader], path: str | Path) -> None:
    """Try a reader on a file of its format that has some rows."""
    reader, file = plugin(), Location.of(path)
    assert reader.claims(file), "the reader does not claim the file"

    def read() -> Table:
        table = read_with(reader, file, api.Dialect(), lambda note: None)
        batches = list(table.batches)
        expected = {str(position): pl.String for position in range(len(table.names))}
        assert all(one.schema == expected for one in batches), "batches need numbered text columns"
        assert sum(map(len, batches)), "no row was read"
        return pl.concat(batches)

    assert not any(column.has_nulls() for column in read()), "a blank cell must not be null"
    assert_same(read(), read(), "when the file is read again")


def check_writer(plugin: type[api.Writer]) -> None:
    """Try a writer on text that is hard to write, and on a table with no rows."""
    writer, header = plugin(), ["id", 'a "name", *']
    cells = Table({"0": ["007", "", "=1+1"], "1": ['Zoë, "Jo"\nLee', " ", "NA"]})
    with tempfile.TemporaryDirectory(prefix="dwm-") as folder:
        file = Location.of(folder) / f"table.{writer.name}"
        for batches in ([cells.clear(), cells, cells[:1]], [cells.clear()]):
            with file.writing() as stream:
                writer.write(stream, header, iter(batches))
            splits = [list(split()) for split in writer.splits(file)]
            assert all(found[0].is_empty() for found in splits), "an empty batch must come first"
            table = pl.concat(batch for found in splits for batch in found)
            assert table.columns == header, "the header is not read back"
            assert table.rows() == pl.concat(batches).rows(), "the cells are not read back"
    if writer.by_lines:
        none, first, last, both = (
            _written(writer, rows) for rows in (cells[:0], cells[:1], cells[1:], cells)
        )
        assert none.endswith(b"\n"), "`by_lines` needs a line for the header, and no footer"
        assert both == first + last.removeprefix(none), "`by_lines` needs rows that stand alone"


def _written(writer: api.Writer, rows: Table) -> bytes:
    writer.write(file := io.BytesIO(), rows.columns, iter([rows]))
    return file.getvalue()


def check_database(plugin: type[api.Database], address: str) -> None:
    """Try a database's plugin on a real one, in which it makes and drops one table."""
    database, name = plugin(), f'dwm "check" {secrets.token_hex(4)}'
    where = Address(Location(address), database)
    rows = pa.table({'a "b"': ["Zoë's", None, "007"], "select": [1, 2, 3], "c": [0.5, None, 2.0]})

    def comments() -> list[str | None]:
        with transaction(where) as cursor:
            return [table.comment for table in database.tables(cursor) if table.name == name]

    with transaction(where, writes=True) as cursor:
        database.write(cursor, name, rows.slice(1).to_reader(), "first", replaces=False)
    try:
        with suppress(Mistake), transaction(where, writes=True) as cursor:
            database.write(cursor, name, rows.to_reader(), "undone", replaces=True)
            raise Mistake
        assert comments() == ["first"], "a write must be undone with its transaction"
        with transaction(where, writes=True) as cursor:
            database.write(cursor, name, rows.to_reader(), "second", replaces=True)
        assert comments() == ["second"], "`tables` must give the comment that `write` was given"
        with transaction(where) as cursor:
            found = database.read(cursor, f"SELECT * FROM {database.quoted(name)}").read_all()
        assert_same(_as_cells(rows), _as_cells(found), "when it is read back")
        with suppress(WashError), transaction(where) as cursor:
            database.drop(cursor, name)
            raise AssertionError("a transaction that reads must be unable to write")
    finally:
        with transaction(where, writes=True) as cursor:
            database.drop(cursor, name)


def _as_cells(rows: pa.Table) -> Table:
    return Table([as_text(column, column.name) for column in Table(rows)]).sort(pl.all())
