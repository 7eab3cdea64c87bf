"""Reading a table from PostgreSQL, SQLite or DuckDB, and writing the results back."""

import csv
import functools
import os
import sqlite3
import stat
import traceback
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import duckdb
import luigi
import polars as pl
import pytest
from adbc_driver_postgresql import dbapi
from helpers import (
    CLASSIC,
    CLASSIC_FLAGS,
    ROOT,
    free_port,
    links,
    read_text,
    snapshot,
    succeeds,
    tables,
)
from helpers import luigi as command
from postgresql_server import postgresql

import pipeline
from pipeline import Mistake, WashError
from pipeline.api import Database, DatabaseTable
from pipeline.databases.addresses import destination
from pipeline.databases.passwords import masked
from pipeline.reading import snapshots
from pipeline.reading.files import opened
from pipeline.reading.layouts import Layout
from pipeline.reading.sources import find_sources
from pipeline.settings import RunSettings
from pipeline.testing import check_database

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


@pytest.fixture(scope="session")
def server():
    with postgresql() as started:
        yield started


@pytest.fixture
def database(request, monkeypatch):
    """A database with the table `customers`."""
    kind = getattr(request, "param", "postgresql")
    client = Client(kind, f"crm.{kind}")
    if kind == "postgresql":
        client.address, password = request.getfixturevalue("server")
        monkeypatch.setenv("PGPASSWORD", password)
        client.run("DROP SCHEMA IF EXISTS public, sales CASCADE", "CREATE SCHEMA public")
    client.load(CUSTOMERS)
    return client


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


# Reading


@pytest.fixture(scope="module")
def from_csv(tmp_path_factory):
    return pipeline.wash(PEOPLE, out=tmp_path_factory.mktemp("from-csv"))


@on(*EVERY)
def test_a_table_gives_the_results_of_its_csv_file_and_gets_them_back(database, from_csv):
    database.load(PEOPLE, "people")
    result = pipeline.wash(database.address, table="people", write_to=database.address)
    assert Path(result.out).name == "people-washed"
    assert tables(result.out) == tables(from_csv.out)
    for name in ("links", "golden"):
        written = result.table(name).with_columns(pl.col(pl.String).replace("", None))
        assert database.rows(f"washed_{name}") == sorted(written.rows(), key=str)


@on(*EVERY)
def test_typed_cells_are_read_alike(database):
    database.run(
        "CREATE TABLE typed (n BIGINT, f DOUBLE PRECISION, d DATE, t TIMESTAMP, u UUID, s TEXT)",
        "INSERT INTO typed VALUES (NULL, NULL, NULL, NULL, NULL, NULL)",
        "INSERT INTO typed VALUES (9007199254740993, 2134.0, '1971-03-09', '2020-01-02 03:04:05', "
        "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '007'), (-1, 0.1, NULL, NULL, NULL, 'Zoë 王')",
    )
    time, uuid = "2020-01-02 03:04:05", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    assert cells(database.address, "typed")[1:] == [
        ("", "", "", "", "", ""),
        ("9007199254740993", "2134", "1971-03-09", time, uuid, "007"),
        ("-1", "0.1", "", "", "", "Zoë 王"),
    ]


@on_postgresql
def test_a_cell_does_not_depend_on_the_settings_of_its_reader(database, monkeypatch):
    monkeypatch.setenv("PGDATESTYLE", "German")
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    select = "SELECT 'infinity'::date, '2020-01-02 03:04Z'::timestamptz, 1.50, chr(233)"
    expected = ("infinity", "2020-01-02 03:04:00+00", "1.50", "é")
    assert cells(database.address, select=select)[1] == expected


@on("sqlite")
def test_a_column_of_sqlite_may_change_its_type_far_down(database):
    database.run(
        "CREATE TABLE mixed AS WITH RECURSIVE n(i) AS "
        "(SELECT 1 UNION SELECT i + 1 FROM n LIMIT 3000) SELECT i AS zip, NULL AS note FROM n",
        "INSERT INTO mixed VALUES ('SW1A', x'00ff')",
    )
    assert cells(database.address, "mixed")[-2:] == [("3000", ""), ("SW1A", "00ff")]
    with pytest.raises(WashError, match=r"could not be read.*UTF"):
        cells(database.address, select="SELECT CAST(x'e9' AS TEXT)")


@on(*EVERY)
def test_names_stay_names(database):
    name, long = 'a.b"; DROP TABLE customers; --', "é" * 31
    header = ["id", "Size", 'x "y"', "select", "^.*$", f"{long}1", f"{long}2"]
    database.run(
        f"CREATE TABLE {quoted(name)} ({', '.join(f'{quoted(one)} TEXT' for one in header)})",
        f"INSERT INTO {quoted(name)} VALUES ('1', 'XL', '=1', 'it''s', '?', '$1', '%s')",
    )
    wash(database, table=name, prefix="'\" */ ")
    assert database.rows("'\" */ golden")[0][-6:] == ("XL", "=1", "it's", "?", "$1", "%s")
    assert len(database.rows("customers")) == 20


@on(*EVERY)
def test_select(database):
    select = "SELECT a.id, a.id FROM customers a WHERE id < 'C03' ORDER BY 1 DESC; -- two\n"
    header, *rows = cells(database.address, select=select)
    assert len(set(header)) == 2
    assert rows == [("C02", "C02"), ("C01", "C01")]
    assert cells(database.address, select="SELECT 'a; -- b' AS c")[1] == ("a; -- b",)
    assert cells(database.address, select="SELECT id FROM customers WHERE 1 = 0 -- none") == [
        ("id",)
    ]


@on(*EVERY)
def test_the_input_is_never_written_to(database):
    before = snapshot(), database.rows("customers")
    for select in (
        "DELETE FROM customers RETURNING *",
        "SELECT 1; DROP TABLE customers",
        "SELECT 1) AS a; DROP TABLE customers; SELECT * FROM (SELECT 1",
    ):
        with pytest.raises(WashError, match="could not be read"):
            pipeline.link(database.address, select=select)
    assert (snapshot(), database.rows("customers")) == before


@on("duckdb")
def test_duckdb_reads_no_other_file(database):
    with pytest.raises(WashError, match="disabled"):
        cells(database.address, select=f"SELECT * FROM read_csv('{CUSTOMERS}')")


@on(EVERY[0], "duckdb")
def test_choosing_a_table(database):
    everyone = cells(str(CUSTOMERS))
    assert cells(database.address) == cells(database.address, "CUSTOMERS") == everyone
    database.run("CREATE SCHEMA sales", "CREATE VIEW sales.leads AS SELECT 'Ann' AS name")
    assert cells(database.address, "sales.leads") == [("name",), ("Ann",)]
    with pytest.raises(Mistake, match=r"several tables.*'customers', 'sales.leads'"):
        cells(database.address)
    with pytest.raises(Mistake, match=r"no table 'leads'.*Did you mean 'sales.leads'"):
        cells(database.address, "leads")


@on(EVERY[0], "sqlite")
def test_a_database_beside_a_file(database):
    for data in (f"{database.address},{CUSTOMERS}", f"{CUSTOMERS}, {database.address}"):
        sources = find_sources([data], select="SELECT * FROM customers")
        assert {one.name for one in sources} - {"crm", "postgres"} == {"customers"}
        assert len(sources) == 2


@on("sqlite")
def test_flags_that_do_not_fit(database):
    with pytest.raises(Mistake, match="Leave out one"):
        wash(database, select="SELECT 1")
    with pytest.raises(Mistake, match="are for a database"):
        pipeline.wash(CUSTOMERS, select="SELECT 1")
    with pytest.raises(Mistake, match="is no database"):
        wash(database, write_to=CUSTOMERS)
    with pytest.raises(Mistake, match="mysql:// is not supported"):
        pipeline.wash("mysql://ann@127.0.0.1/crm")
    with pytest.raises(Mistake, match="is a database"):
        pipeline.link(CUSTOMERS, truth=database.address)


@on("sqlite")
def test_the_other_tasks_take_the_table_of_the_result(database):
    database.run("CREATE TABLE other (name TEXT)")
    assert link(database).explain("C01").reasons
    assert len(list(pipeline.query(None, "SELECT TOP 2 VOTE(name) FROM customers", out="out"))) == 2
    for task in (pipeline.Query, pipeline.Join, pipeline.Profile, pipeline.Encode):
        assert task(table="customers").flags() == {"table": "customers"}


# Change


@on(*EVERY)
def test_a_changed_table_is_washed_again_and_an_unchanged_one_is_not(database, capsys):
    link(database)
    link(database)
    assert "nothing has changed" in capsys.readouterr().out
    database.run("UPDATE customers SET id = 'C99' WHERE id = 'C20'")
    link(database)
    assert "C99" in {row["id"] for row in links()} & {
        row[0] for row in database.rows("washed_links")
    }
    expected = database.rows("washed_links")
    database.run("DELETE FROM washed_links WHERE id = 'C01'")
    link(database)
    assert database.rows("washed_links") == expected


@on("sqlite")
def test_a_file_that_the_caller_has_open_with_a_write_ahead_log(database):
    with closing(database.connect()) as theirs:
        theirs.execute("PRAGMA journal_mode = WAL")
        theirs.execute("DELETE FROM customers WHERE id = 'C20'")
        assert link(database).summary["records"] == 19
        assert theirs.execute("SELECT count(*) FROM washed_links").fetchall() == [(19,)]
        # A driver that had not seen their locks would have removed the log from under them.
        theirs.execute("DELETE FROM customers WHERE id = 'C19'")
        assert len(cells(database.address)) == 1 + 18


@on("duckdb")
def test_the_write_ahead_log_of_duckdb(database):
    with closing(database.connect()) as theirs:
        theirs.execute("PRAGMA disable_checkpoint_on_shutdown")
        theirs.execute("DELETE FROM customers WHERE id = 'C20'")
        with pytest.raises(Mistake, match=r"could not be opened.*lock"):
            cells(database.address)
    assert Path(f"{database.address}.wal").exists()
    assert len(cells(database.address)) == 1 + 19


@on("sqlite")
def test_a_run_has_one_snapshot_and_leaves_no_copy(database, monkeypatch):
    spools, copy = [], snapshots.copy

    def copy_and_then_change(*arguments):
        spools.append(arguments[-1])
        copied = copy(*arguments)
        database.run("DELETE FROM customers WHERE id = (SELECT max(id) FROM customers)")
        return copied

    monkeypatch.setattr(snapshots, "copy", copy_and_then_change)
    result = pipeline.link(database.address, method="classic")  # whose tuner plans again
    assert result.summary["records"] == 20
    assert [spool.descriptor for spool in spools] == [-1]


@on("sqlite")
def test_a_table_that_is_loaded_earlier_in_the_same_pipeline(database):
    class Load(luigi.Task):
        def complete(self):
            return len(database.rows("customers")) == 19

        def run(self):
            database.run("DELETE FROM customers WHERE id = 'C20'")

    class LinkWhenLoaded(pipeline.Link):
        def requires(self):
            return Load()

    task = LinkWhenLoaded(data=database.address, out="out", method="classic", threshold="0.77")
    assert luigi.build([task], local_scheduler=True, no_lock=True)
    assert len(links()) == 19
    assert task.complete()
    database.run("DELETE FROM customers WHERE id = 'C19'")
    assert not task.complete()


# Writing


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


# Passwords


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann:hunter2@127.0.0.1:1/crm",
        "postgresql://ann@corp:p@ss/hunter2 ,@127.0.0.1:1/crm",
        "postgresql://ann:123/hunter2@127.0.0.1:1/crm",
        "postgresql://ann:${A}hunter2@127.0.0.1:1/crm",
        "postgresql://127.0.0.1:1/crm?user=ann&password=hunter2",
        "postgresql+psycopg://ann:hunter2@127.0.0.1:1/crm",
        "host=127.0.0.1 port=1 password=hunter2",
        "a.csv,postgres://ann:hunter2@127.0.0.1:1/crm",
    ],
)
def test_a_password_that_is_spelled_out_is_refused(address):
    for given in ({"data": address}, {"data": str(CUSTOMERS), "write_to": address}):
        with pytest.raises(Mistake, match="PGPASSWORD") as raised:
            pipeline.wash(**given)
        task = pipeline.Wash(**given)
        assert "hunter2" not in f"{raised.value} {task!r} {task.task_id} {task.to_str_params()}"


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann:${PASSWORD}@host:5432/crm,postgresql://bo@other:5432",
        "postgresql://host:${PORT}/crm?user=ann@corp&password=${PASSWORD}",
        "postgresql://[::1]:5432/crm?user=ann@corp",
        "{spark: {master: 'spark://host:7077'}, data: ann@corp.csv}",
        "SELECT * FROM users WHERE password='x'",
    ],
)
def test_what_only_looks_like_a_password_is_left(address):
    assert masked(address) == address


def test_a_refused_password_is_in_none_of_luigis_log():
    address = "postgresql://ann:hunter2@127.0.0.1:1/crm"
    run = command("Wash", "--data", address, "--log-level", "DEBUG")
    assert run.returncode
    assert "PGPASSWORD" in run.stderr
    assert "hunter2" not in run.stdout + run.stderr


def test_a_driver_that_quotes_the_password(monkeypatch):
    monkeypatch.setenv("URL", "postgresql://ann:hunter2%zz@127.0.0.1:1/crm")
    with pytest.raises(Mistake, match=r"\$\{URL\} could not be opened.*\*\*\*") as raised:
        cells("${URL}")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value, limit=0))
    with pytest.raises(Mistake, match="needs the variable UNSET"):
        cells("postgresql://ann:${UNSET}@127.0.0.1:1/crm")


@on_postgresql
def test_a_password_by_reference_reaches_no_result_or_log(database, monkeypatch):
    password = "p@ss/w:rd hunter2"
    database.run(
        "DROP ROLE IF EXISTS ann", f"CREATE ROLE ann SUPERUSER LOGIN PASSWORD '{password}'"
    )
    url = database.address.replace("washer", "ann:${SECRET}")
    whole = url.replace("${SECRET}", "p%40ss%2Fw%3Ard%20hunter2")
    flags = ["--data", url, "--table", "customers", "--out", "out", "--write-to", "${WHOLE}"]
    flags += [*CLASSIC_FLAGS, "--log-level", "DEBUG", "--workers", 2]
    run = succeeds("Link", *flags, env={"SECRET": password, "WHOLE": whole})
    assert "Database  washed_links in ${WHOLE}" in run.stdout
    assert "hunter2" not in run.stdout + run.stderr
    assert not [path for path, content in snapshot().items() if b"hunter2" in (content or b"")]
    assert stat.S_IMODE(Path("out/links.csv").stat().st_mode) == 0o600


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
