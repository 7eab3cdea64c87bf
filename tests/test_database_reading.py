"""Reading a table from PostgreSQL, SQLite or DuckDB."""

from contextlib import closing
from pathlib import Path

import luigi
import polars as pl
import pytest
from databases import CUSTOMERS, EVERY, PEOPLE, cells, link, on, on_postgresql, quoted, wash
from helpers import (
    links,
    snapshot,
    tables,
)

import pipeline
from pipeline import Mistake, WashError
from pipeline.reading import snapshots
from pipeline.reading.sources import find_sources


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
