"""Input and results on S3 and HDFS."""

import functools
from pathlib import Path

import polars as pl
import pytest
from helpers import (
    CLASSIC,
    CLASSIC_FLAGS,
    fails,
    free_port,
    killed_at,
    links,
    redone,
    succeeds,
    tables,
)
from people import write_csv

import pipeline
from pipeline import Mistake, WashError
from pipeline.storage import locks
from pipeline.storage.location import Location
from pipeline.workspace.claims import claim, release
from pipeline.workspace.folder import ResultFolder

pytestmark = pytest.mark.slow
link = functools.partial(pipeline.link, **CLASSIC)


@pytest.fixture
def store(remote, table):
    """A remote folder that holds people.csv."""
    (remote / "people.csv").write(table.read_bytes())
    return remote.address


def test_a_killed_run_resumes_and_gives_the_local_links(store, table):
    command = [
        "Link",
        *CLASSIC_FLAGS,
        "--data",
        f"{store}/peo*.csv",
        "--out",
        f"{store}/out",
        "--parts",
        2,
    ]
    killed_at("compare-.*part_00001", *command)
    assert not Location.of(f"{store}/out/links.csv").exists()
    succeeds(*command)
    assert redone(f"{store}/out") == {"Compare", "Close", "Judge", "Entities", "Changes", "Links"}
    link(table, out="local")
    assert links(f"{store}/out") == links("local")
    assert "nothing has changed" in succeeds(*command).stdout
    for out in (f"{store}/out", "local"):
        pipeline.wash(table, out=out, **CLASSIC)
    assert tables(f"{store}/out") == tables("local")


def test_rows_are_added_to_a_remote_result_and_looked_up_in_it(store, table):
    row = pl.read_csv(table, infer_schema=False).drop_nulls()[0].with_columns(id=pl.lit("copy"))
    for out in (f"{store}/out", "local"):
        link(table, out=out)
        pipeline.link(add=row, out=out)
        assert "Seek" in redone(out)
        assert "copy" in [one["id"] for one in pipeline.Matcher(out).match(row.row(0, named=True))]
    assert tables(f"{store}/out") == tables("local")


def test_a_changed_input_replaces_the_result(store):
    link(f"{store}/people.csv", out=f"{store}/out")
    Location.of(f"{store}/people.csv").write(b"id,name\nonly,Ada\n")
    link(f"{store}/people.csv", out=f"{store}/out")
    assert links(f"{store}/out") == [{"id": "only", "cluster": "only", "confidence": "1.0000"}]


def test_bad_input_leaves_nothing(store):
    write_csv("twice.csv", [["a", "Ada"], ["a", "Bo"]], ["id", "name"])
    assert "The id 'a'" in fails("Link", "--data", "twice.csv", "--out", f"{store}/out")
    assert "no input" in fails("Link", "--data", f"{store}/missing.csv")
    assert "which no run wrote" in fails("Link", "--data", "people.csv", "--out", store)
    assert [child.name for child in Location.of(store).children()] == ["people.csv"]


def test_a_folder_in_use_is_refused_until_its_lease_is_stale(store, monkeypatch):
    folder = ResultFolder(Location.of(f"{store}/out"))
    held = claim(folder, "a sleeper")
    try:
        assert "in use" in fails("Link", "--data", "people.csv", "--out", folder.location)
        monkeypatch.setattr(locks, "SECONDS_UNTIL_STALE", 0)
        usurper = locks.lock_at(folder.work / "dwm.lock")
        assert usurper.acquire()
        usurper.release()
        with pytest.raises(WashError, match="lost its lock"):
            claim(folder, "a sleeper")
    finally:
        release(held.run)


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_large_result_is_written_in_parts(store, table, is_remote):
    out = f"{store}/out" if is_remote else "out"
    whole, in_parts = link(table, out="whole"), link(table, out=out, rows_per_file=120)
    names = [child.name for child in Location.of(f"{out}/links.csv").children()]
    assert names == ["_SUCCESS", "part-00000.csv", "part-00001.csv", "part-00002.csv"]
    assert in_parts.links.equals(whole.links)
    assert link(table, out=out).links.equals(whole.links)
    assert not Location.of(f"{out}/links.csv").is_folder()


@pytest.mark.spark
def test_spark_workers_reach_s3(s3, table):
    pl.read_csv(table).write_parquet("people.parquet")
    Location.of(f"{s3}/people.parquet").write(Path("people.parquet").read_bytes())
    flags = [*CLASSIC_FLAGS, "--backend", "spark"]
    succeeds("Link", "--data", f"{s3}/people.parquet", "--out", f"{s3}/spark", "--parts", 2, *flags)
    link(table, out="local")
    assert links(f"{s3}/spark") == links("local")


def test_a_missing_bucket_or_an_unknown_store(s3, table):
    assert "absent-bucket" in fails("Link", "--data", table, "--out", "s3://absent-bucket/out")
    with pytest.raises(Mistake, match="ftp:// is not supported"):
        link("ftp://127.0.0.1/people.csv")


@pytest.mark.hadoop
def test_a_name_node_that_is_down():
    address = f"hdfs://127.0.0.1:{free_port()}"
    assert address in fails("Link", "--data", f"{address}/people.csv")
