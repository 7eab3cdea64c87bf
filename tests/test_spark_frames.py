"""Spark DataFrames in and out of the Python functions."""

import datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import psutil
import pyarrow as pa
import pytest
from helpers import CLASSIC, redone, snapshot
from polars.testing import assert_frame_equal

from pipeline import Mistake, Result, WashError, link, match, wash
from pipeline.python.inputs import Data
from pipeline.python.schema import Schema
from pipeline.python.types import ColumnType
from pipeline.registry import plugin_named
from pipeline.settings import SparkSettings
from pipeline.storage.location import Location
from pipeline.workspace.folder import ResultFolder

pytestmark = pytest.mark.spark

# Most tests are about the frames alone, so their phases run on the local engine, which is quicker.
QUICK = {"backend": "local", "out": "out", **CLASSIC}
DAY, NOON = datetime.date(1815, 12, 10), datetime.datetime(2020, 1, 2, 12, tzinfo=datetime.UTC)
COLUMNS = (
    "id int, name string, note string, born date, seen timestamp, paid decimal(6,2), "
    "visits tinyint, home struct<town:string,zip:int>"
)
ROWS = [
    (7, "Ada King Lovelace", "", DAY, NOON, Decimal("1.50"), 100, ("London", 1)),
    (8, "Ada King Lovelace", "", DAY, NOON, Decimal("1.50"), 100, ("London", 1)),
    (10, '=Alan "M",\r\nTuring', "a", None, None, None, 3, (None, 2)),
]


@pytest.fixture(scope="module")
def spark():
    from pipeline.engines.spark_session import session_for

    return session_for(SparkSettings(master="local-cluster[2,1,1024]"))  # as in test_engines.py


@pytest.fixture(scope="module")
def frame(spark):
    return spark.createDataFrame(ROWS, COLUMNS).cache()


def in_polars(frame):
    from pipeline.python.spark_jobs import in_arrow

    rows = [row.asDict(recursive=True) for row in frame.collect()]
    for row in rows:  # Spark gives these in the machine's own time zone.
        if row.get("seen"):
            row["seen"] = row["seen"].astimezone(datetime.UTC)
    return pl.DataFrame(pa.Table.from_pylist(rows, in_arrow(frame.schema)))


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_tables_have_the_values_and_types_that_polars_gives(frame, format):
    settings = {**QUICK, "format": format, "rules": {"visits": "sum"}}
    result = wash(frame, **settings)
    expected = wash(in_polars(frame), **{**settings, "out": "polars"})
    for name in ("links", "golden", "cleaned", "corrections"):
        assert_frame_equal(in_polars(result.table(name)), expected.table(name))
    assert dict(result.table("golden").dtypes)["visits"] == "bigint"  # 200 is no tinyint
    assert frame.join(result.links, "id").where("cluster = 7").count() == 2
    assert_frame_equal(result.polars("golden"), expected.table("golden"))


def test_the_copy_goes_and_its_checkpoints_serve_again(frame):
    link(frame, **QUICK)
    assert not Path("out/.work/frames").exists()
    result = link(frame, **{**QUICK, "threshold": 0.78})
    assert "Close" in redone()
    assert "Read" not in redone()
    assert "8" in str(result.explain(7))

    Path("out/.work/frames/of a killed run").mkdir(parents=True)
    link(in_polars(frame), **QUICK)
    assert not Path("out/.work/frames").exists()


def test_several_sources_an_addition_and_a_replaced_table(frame):
    names = frame.select("id", "name", "note")
    first = link({"crm": names, "shop": pl.DataFrame({"id": [1], "name": ["Grace"]})}, **QUICK)
    old = first.links
    assert dict(old.dtypes)["id"] == "bigint"
    later = link(add={"crm": names.selectExpr("id + 100 as id", "name", "note")}, **QUICK)
    assert later.links.where("source = 'crm'").count() == 6
    with pytest.raises(Exception, match="has been replaced or removed since"):
        old.collect()
    with pytest.raises(Mistake, match="result of another input"):
        first.table("links")


def test_a_frame_as_a_reference_with_a_repeated_column(frame):
    twice = frame.select("id", "name", "name")
    found = match(pl.DataFrame({"name": ["Ada King Lovelace"]}), twice, backend="local")
    assert found.select("match", "match_name (2)").row(0) == ("7", "Ada King Lovelace")


def test_a_failure_names_the_frame_and_leaves_nothing(frame):
    with pytest.raises(Mistake, match=r"^The data frame 'data' has no column 'key'"):
        link(frame.limit(0), id_column="key", **QUICK)
    with pytest.raises(WashError, match=r"A Spark job failed: .*their fault"):
        link(frame.selectExpr("id", "string(raise_error('their fault')) as name"), **QUICK)
    assert not snapshot()

    Path("out").mkdir()
    Path("out/thesis.txt").touch()
    with pytest.raises(Mistake, match="which no run wrote"):
        link(frame, **QUICK)
    assert list(Path("out").iterdir()) == [Path("out/thesis.txt")]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_no_row_passes_through_the_driver(spark, format, monkeypatch):
    size, collected, collect = 150_000, [], type(spark.range(0)).collect
    rows = spark.range(size).selectExpr("id", "concat('\"\\n', sha2(string(id), 256)) as text")
    folder = ResultFolder(Location.of("out"))

    def spy(self):
        collected.append(collect(self))
        return collected[-1]

    def traffic():
        counts = psutil.Process().io_counters()
        return counts.read_chars + counts.write_chars + len(repr(collected))

    import pipeline.python.spark_inputs
    import pipeline.python.spark_tables  # noqa: F401 (An import reads files too.)

    monkeypatch.setattr(type(rows), "collect", spy)
    before = traffic()
    with Data.of(rows).written(Location.of("copy")) as types:
        assert traffic() - before < size  # which is under a byte a row, of 70
    (copy,) = types
    parts = [pl.read_parquet(part.address).cast(pl.String) for part in copy.children()]
    with (folder.draft() / f"cleaned.{format}").writing() as file:
        plugin_named("writer", format).write(file, parts[0].columns, iter(parts))
    folder.publish({"input": "any"})

    schema = Schema({"id": ColumnType(pl.Int64())})
    before = traffic()
    cleaned = Result(folder.location.address, folder.summary(), schema).spark("cleaned", spark)
    assert cleaned.join(rows, ["id", "text"]).count() == size
    assert traffic() - before < size
