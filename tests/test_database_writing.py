"""Writing results back to a database."""

import os
import stat
from pathlib import Path

import pytest
from databases import CUSTOMERS, EVERY, FILES, cells, link, on, on_postgresql, published, wash
from helpers import (
    CLASSIC,
    free_port,
    links,
    read_text,
)

import pipeline
from pipeline import Mistake, WashError
from pipeline.api import Database, DatabaseTable
from pipeline.databases.addresses import destination
from pipeline.testing import check_database


@on(*EVERY)
def test_the_plugin_conforms(database):
    address = destination(database.address)
    check_database(type(address.plugin), address.location.address)


@on(*EVERY)
def test_only_its_own_tables_are_replaced(database):
    wash(database)
    with pytest.raises(Mistake, match="would replace the input 'washed_golden'"):
        wash(database, table="washed_golden", out="other")
    with pytest.raises(Mistake, match="would replace the input 'washed_links'"):
        wash(database, table=None, select="SELECT * FROM Washed_Links", out="other")
    database.run("ALTER TABLE washed_links RENAME TO my_links")
    database.run("DROP TABLE washed_golden", "CREATE TABLE washed_golden AS SELECT 'mine' AS a")
    for prefix, name in (("washed_", "washed_golden"), ("my_", "my_links")):
        with pytest.raises(Mistake, match=f"has a table '{name}', which no run wrote"):
            wash(database, prefix=prefix, out="other")
    assert database.rows("washed_golden") == [("mine",)]
    assert not Path("other").exists()


@on("sqlite")
def test_link_leaves_no_golden_records_of_an_earlier_result(database):
    wash(database)
    pipeline.link(database.address, out="out", write_to=database.address, method="classic")
    names = database.run("SELECT name FROM sqlite_schema")
    assert sorted(names) == [("customers",), ("washed_links",)]


@pytest.mark.parametrize("kind", FILES)
def test_a_new_file_is_as_private_as_the_input(kind):
    (private := Path("customers.csv")).write_bytes(CUSTOMERS.read_bytes())
    private.chmod(0o600)
    pipeline.link(private, out="out", write_to=f"new/a b?.{kind}", **CLASSIC)
    assert stat.S_IMODE(Path(f"new/a b?.{kind}").stat().st_mode) == 0o600
    assert len(cells(f"new/a b?.{kind}", "washed_links")) == 1 + 20
    assert "write_to" not in read_text("out", "settings.yaml")


@on(EVERY[0], "sqlite")
def test_a_write_that_fails_halfway_changes_nothing(database, monkeypatch):
    wash(database)
    before = database.results(), published()
    database.run("DELETE FROM customers WHERE id = 'C20'")
    plugin = type(destination(database.address).plugin)
    write = plugin.write

    def fail_at_the_second_table(self, cursor, name, *others):
        write(self, cursor, name, *others)
        if name == "washed_golden":
            is_server = database.kind == "postgresql"
            cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())" if is_server else "?")

    with monkeypatch.context() as patch:
        patch.setattr(plugin, "write", fail_at_the_second_table)
        with pytest.raises(WashError, match=r"written to: (terminating connection|.*syntax error)"):
            wash(database)
        assert (database.results(), published()) == before
        assert not Path("out/.work/draft").exists()
        if database.kind == "sqlite":
            with pytest.raises(WashError):
                wash(database, write_to="new.sqlite")
            assert not Path("new.sqlite").exists()
    wash(database)
    assert len(database.rows("washed_links")) == len(links()) == 19


@on_postgresql
def test_a_view_of_the_results_outlives_the_next_run(database):
    link(database)
    database.run("CREATE VIEW latest AS SELECT entity FROM washed_links")
    database.run("DELETE FROM customers WHERE id > 'C10'")
    link(database)
    assert len(database.rows("latest")) == 10
    before = database.rows("washed_links"), published()
    with pytest.raises(WashError, match="cannot drop table washed_links because other objects"):
        link(database, source_column="town")
    assert (database.rows("washed_links"), published()) == before


@on_postgresql
def test_failures_on_a_server_name_their_cause(database, monkeypatch):
    link(database)
    database.run(
        "DROP ROLE IF EXISTS guest",
        f"CREATE ROLE guest LOGIN PASSWORD '{os.environ['PGPASSWORD']}'",
        "GRANT USAGE ON SCHEMA public TO guest",
    )
    guest, before = (
        database.address.replace("washer", "guest"),
        (database.rows("washed_links"), published()),
    )
    dropped = (
        "SELECT n, CASE WHEN n = 300000 THEN pg_terminate_backend(pg_backend_pid())::text "
        "ELSE repeat('x', 99) END FROM generate_series(1, 400000) n"
    )
    monkeypatch.setenv("WRONG", "not it")
    causes = {
        'opened: password authentication failed for user "washer".': {
            "data": database.address.replace("@", ":${WRONG}@")
        },
        "Connection refused.": {"data": f"postgresql://127.0.0.1:{free_port()}/crm"},
        "Did you mean 'customers'?": {"table": "custmers"},
        "read: permission denied for table customers.": {"data": guest},
        'read: column "nme" does not exist.': {
            "table": None,
            "select": "SELECT nme FROM customers",
        },
        "read: terminating connection due to administrator command.": {
            "table": None,
            "select": dropped,
        },
        "written to: permission denied for schema public.": {"write_to": guest, "prefix": "new_"},
    }
    for cause, changes in causes.items():
        with pytest.raises(WashError) as raised:
            link(database, **changes)
        assert str(raised.value).endswith(cause)
        assert "\n" not in str(raised.value)
        assert (database.rows("washed_links"), published()) == before


# A package's own database


class Warehouse(Database):
    """A server that is really a SQLite file."""

    name = "warehouse"
    schemes = ("warehouse",)

    def connect(self, address, writes):
        from adbc_driver_sqlite import dbapi

        return dbapi.connect(address.rpartition("/")[2])

    def tables(self, cursor):
        names = cursor.execute("SELECT name FROM sqlite_schema").fetchall()
        return [DatabaseTable("main", name, None) for (name,) in names]


@on("sqlite")
def test_a_package_adds_a_database(database, register):
    register(Warehouse)
    assert cells(f"warehouse://somewhere/{database.address}") == cells(str(CUSTOMERS))
