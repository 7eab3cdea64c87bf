"""The Python interface: frames in, typed tables out, and the functions beside `wash`."""

import datetime as dt
import pickle
import re
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import CLASSIC, ROOT, redone, succeeds
from people import write_csv

import pipeline
import pipeline.api
from pipeline import Mistake, explain, join, link, profile, query, wash
from pipeline.python.types import ColumnType, common_type
from pipeline.reading.tables import as_text
from pipeline.tasks.processes import run_here
from pipeline.tasks.usage import print_help

NAMES = ["Ada Augusta Lovelace", "Ada Augusta Lovelace", "Alan Mathison Turing"]
NOON = dt.datetime(2020, 1, 2, 12, 30, 5, 120_000)
TYPED = pl.DataFrame(
    {
        "small": pl.Series([1, None, -3], dtype=pl.Int8),
        "big": pl.Series([2**64 - 1, 0, None], dtype=pl.UInt64),
        "float": [0.1 + 0.2, 1e300, 2.0],
        "single": pl.Series([0.1, None, float("inf")], dtype=pl.Float32),
        "decimal": pl.Series([Decimal("1.50"), None, Decimal(-7)], dtype=pl.Decimal(9, 2)),
        "date": [dt.date(1815, 12, 10), None, dt.date(1912, 6, 23)],
        "moment": pl.Series([NOON, dt.datetime(2020, 1, 2), None], dtype=pl.Datetime("ns")),
        "zoned": pl.Series([NOON, dt.datetime(2020, 7, 2), None]).dt.replace_time_zone("CET"),
        "time": [dt.time(9, 30, 1, 250), None, dt.time(0)],
        "flag": [True, None, False],
        "category": pl.Series(["a", None, "007"], dtype=pl.Categorical),
        "grade": pl.Series(["low", "high", None], dtype=pl.Enum(["low", "high"])),
        "nothing": [None, None, None],
        "code": ["007", None, "=1+1"],
        "empty": ["", "x", ""],
    }
)


def frame(**columns):
    return pl.DataFrame({"id": [10, 2, 33], "name": NAMES, **columns})


def washed(data, **settings):
    """Only the names are evidence, so 10 and 2 are one cluster."""
    others = [name for name in data.columns if name not in ("id", "name")]
    return wash(data, ignore_columns=others, **CLASSIC, **settings)


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_frame_comes_back_in_its_types(format):
    data = frame().hstack(TYPED)
    washed(data, format=format, pairs=True)
    result = washed(data, format=format, pairs=True)
    assert redone("data-washed") == set()
    cleaned, golden = result.table("cleaned"), result.table("golden")
    assert (cleaned.schema, cleaned.rows()) == (data.schema, data.rows())
    assert golden[data.columns].schema == data.schema
    assert golden[data.columns].row(1) == data.row(2)
    assert golden["cluster", "size", "members", "certainty"].row(0) == (10, 2, "10;2", 1.0)
    assert data.join(result.links, on="id").sort("id")["cluster"].to_list() == [10, 10, 33]
    assert result.table("merges").rows() == [(10, 2)]
    assert result.table("pairs").rows() == [(10, 2, 1.0)]
    assert result.table("origins")["small", "nothing"].rows() == [(10, None), (33, None)]
    assert result.table("changes")["previous", "records"].rows() == [(None, 2), (None, 1)]
    assert result.table("conflicts")["origin", "record"].dtypes == [pl.Int64] * 2
    assert result.table("corrections").schema["record"] == pl.Int64


def test_a_pandas_frame_comes_back_in_its_types():
    columns = {
        "count": pd.array([1, None, 3], dtype="Int64"),
        "born": [dt.date(1815, 12, 10), None, dt.date(1912, 6, 23)],
        "paid": [Decimal("1.25"), None, Decimal("3.00")],
        "flag": [True, None, False],
        "grade": pd.Categorical(["low", "high", None], ["low", "high"], ordered=True),
        "mixed": [dt.date(2020, 1, 2), NOON, 5],
        "huge": [2**70, None, 1],
    }
    data = pd.DataFrame({"id": [10, 2, 33], "name": NAMES, **columns}).set_index("id")
    result = washed(data)
    cleaned = result.table("cleaned")
    first = (1, dt.date(1815, 12, 10), Decimal("1.25"), True, "low", "2020-01-02", str(2**70))
    assert cleaned.row(0)[2:] == first
    assert cleaned.row(1)[2:] == (None, None, None, None, "high", str(NOON), None)
    assert cleaned.schema["grade"] == pl.Enum(["low", "high"])
    assert data.merge(result.links.to_pandas(), on="id")["cluster"].tolist() == [10, 10, 33]


def test_a_file_stays_text_but_for_our_columns():
    rows = [["007", NAMES[0], "01"], ["008", NAMES[1], ""]]
    write_csv("t.csv", rows, ["id", "name", "size"])
    for _ in range(2):  # Nothing has changed for the second run.
        result = wash("t.csv", ignore_columns=["size"], **CLASSIC)
        assert result.table("cleaned").rows() == list(map(tuple, rows))
        golden = result.table("golden")["cluster", "size", "certainty", "size (2)"]
        assert golden.rows() == [("007", 2, 1.0, "01")]


def test_a_column_with_one_of_our_names_keeps_its_own_type():
    theirs = {"size": ["07", "07", "S"], "size (2)": [0.5] * 3, "entity": [7, 7, 8]}
    result = washed(frame(**theirs, certainty=[True] * 3))
    assert result.table("golden").row(0) == (
        *("E1", 10, 2, "10;2", 1.0),
        *(10, NAMES[0], "07", 0.5, 7, True),
    )
    assert result.table("cleaned")["size", "entity"].row(0) == ("07", 7)
    assert result.table("origins").row(1) == ("E2", *[33] * 6)


def test_a_merged_value_that_does_not_fit_widens_its_column():
    small = pl.Series([100, 101, 1], dtype=pl.Int8)
    rules = {"mean": "mean", "sum": "sum", "all": "all-values"}
    golden = washed(frame(mean=small, sum=small, all=small), rules=rules).table("golden")
    assert golden["mean", "sum"].rows() == [(100.5, 201), (1.0, 1)]
    assert golden["mean", "sum", "all"].dtypes == [pl.Float64, pl.Int64, pl.String]
    assert re.findall(r"\d+", golden["all"][0]) == ["100", "101"]


@pytest.mark.parametrize(
    ("dtype", "cells", "values"),
    [
        (pl.Int64(), ["007", "1"], ["007", "1"]),
        (pl.Int64(), ["9007199254740993", "0.5"], ["9007199254740993", "0.5"]),
        (pl.Decimal(9, 2), ["3.5", ""], [Decimal("3.50"), None]),
        (pl.Decimal(9, 2), ["3.125"], [3.125]),
        (pl.Float32(), ["0.123456789012"], [0.123456789012]),
        (pl.Boolean(), ["true; false", "true"], ["true; false", "true"]),
        (pl.Date(), ["2020-02-30"], ["2020-02-30"]),
        (pl.Datetime("ms"), ["2020-01-02 03:04:05.000006"], ["2020-01-02 03:04:05.000006"]),
        (pl.Enum(["a"]), ["a; b"], ["a; b"]),
        (pl.Null(), ["x", ""], ["x", None]),
        (pl.List(pl.Int64), ["1 2"], ["1 2"]),
    ],
)
def test_no_value_is_changed_to_fit_a_type(dtype, cells, values):
    assert ColumnType(dtype).restore(pl.Series(cells)).to_list() == values


def test_a_time_whose_zone_is_off_by_seconds_is_not_moved():
    moments = pl.Series([dt.datetime(1850, 1, 1)]).dt.replace_time_zone("America/New_York")
    cells = as_text(moments, "")
    assert ColumnType(moments.dtype).restore(cells).item() in (moments.item(), cells.item())


@pytest.mark.parametrize("name", TYPED.columns)
def test_an_empty_table_has_the_types_too(name):
    cells = as_text(TYPED[name].clear(), name)
    assert ColumnType(TYPED.schema[name]).restore(cells).dtype == TYPED.schema[name]


@pytest.mark.parametrize(
    ("dtypes", "common"),
    [
        ([pl.Int8(), pl.Int32()], pl.Int32),
        ([pl.Int64(), pl.Float64()], pl.Float64),
        ([pl.Date(), pl.Null()], pl.Date),
        ([pl.Date(), pl.Datetime("us")], pl.Datetime("us")),
        ([pl.Int64(), pl.Boolean()], pl.String),
    ],
)
def test_the_type_of_a_column_that_sources_share(dtypes, common):
    assert common_type([ColumnType(dtype) for dtype in dtypes]).dtype == common


def test_verdicts_and_truth_may_be_frames():
    verdicts = pd.DataFrame({"left": [1], "right": [3], "verdict": ["same"]})
    truth = pl.DataFrame({"id": [1, 2, 3], "entity": [7, 8, 7]})
    table = pl.DataFrame({"id": [1, 2, 3], "name": ["Ada King", "Alan Turing", "Lady Lovelace"]})
    result = link(table, out="out", verdicts=verdicts, truth=truth)
    assert result.links["cluster"].to_list() == [1, 2, 1]
    assert result.summary["metrics"]["f1"] == 1
    assert link(table, out="out").links["cluster"].to_list() == [1, 2, 1]
    with pytest.raises(Mistake, match=r"frame 'verdicts \w+' has no column 'verdict'"):
        link(table, out="out", verdicts=truth)
    for given in (verdicts.assign(verdict="different"), verdicts):  # An old frame undoes nothing.
        assert link(table, out="out", verdicts=given).links["cluster"].to_list() == [1, 2, 3]


def test_a_list_may_mix_frames_and_paths():
    write_csv("t.csv", [["5", NAMES[2], "7"]], ["id", "name", "room"])
    one = frame(room=[1, 2, 3], age=[36, 36, 41])
    other = pa.table({"id": [1], "NAME": [NAMES[2]], "AGE": [41]})
    result = wash([one, Path("t.csv"), other], threshold=0.6, method="classic", out="out")
    assert result.links["source"].unique().sort().to_list() == ["frame1", "frame3", "t"]
    assert result.table("cleaned")["id", "room", "age"].rows()[2:] == [
        ("33", "3", 41),
        ("1", "", 41),
        ("5", "7", None),
    ]


@pytest.mark.parametrize("key", ["../../up", "a:b,*\n\x85\x7f😀", "x" * 2000, "<b>", 2024, "null"])
def test_any_key_names_a_source(key):
    result = link({key: frame()[:1], "~": frame()[1:]}, **CLASSIC)
    assert result.links["source", "id"].rows() == [(str(key), 10), ("~", 2), ("~", 33)]
    assert result.links["cluster"][0] == result.links["cluster"][1]
    assert [path.resolve() for path in Path().iterdir()] == [Path(result.out)]
    assert "together" in result.explain(10, 2).reasons[0]


def test_named_files_keep_their_names_in_the_settings():
    frame().write_csv("a.csv")
    result = link({"crm": "a.csv", "shop": "a.csv"}, out="out", **CLASSIC)
    assert link(config="out/settings.yaml", out="again").links.equals(result.links)
    assert "'crm:33' and 'shop:33' are together." in result.explain("crm:33", "shop:33").reasons


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"name": NAMES}, "not a list"),
        ([frame(), frame()["id"]], "not a Series"),
        ({1: frame(), "1": frame()}, "the same name"),
        ({" ": frame()}, "blank name"),
        ({"both": str(ROOT / "examples/c*.csv")}, "must be one file"),
        ({}, "no input"),
    ],
)
def test_bad_data_is_explained(data, message):
    with pytest.raises(Mistake, match=message):
        link(data)


def test_row_numbers_and_a_source_column_are_typed():
    data = pl.DataFrame({"name": NAMES, "year": [2020, 2021, 2021]})
    assert link(data["name",], **CLASSIC).links["id", "cluster"].rows() == [(1, 1), (2, 1), (3, 3)]
    result = wash(data, source_column="year", out="years", **CLASSIC)
    assert result.links["source", "id", "cluster"].row(1) == (2021, 2, "2020:1")
    assert result.table("cleaned").equals(data)


def test_a_result_refuses_the_tables_of_a_later_input():
    first = link(frame(), **CLASSIC)
    link(frame()[:2], **CLASSIC)
    with pytest.raises(Mistake, match="another input"):
        first.table("links")


def test_a_result_prints_as_a_summary():
    result = link(frame().rename({"name": "<b>\x1b"}), out="out", **CLASSIC)
    text = repr(pickle.loads(pickle.dumps(result)))
    assert text == str(result)
    assert "Clusters  2, 1 of them with more than one record" in text
    assert "Tables    changes, history, links\n" in text
    assert r"<b>\x1b" in text
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_profile_and_join_return_frames_and_leave_no_files(capsys):
    data = frame(town=["Bath", "Bathe", None])
    town = profile(data).filter(column="town")
    assert town["filled", "distinct", "fillers"].row() == (2 / 3, 2, None)
    assert join(data, "town", threshold=1).rows() == [(10, 2, 1.0)]
    both = {"a": data[:1], "b": data[1:]}
    assert join(both, ["name"], measure="jaccard", threshold=0.9).rows() == [("a:10", "b:2", 1.0)]
    assert (capsys.readouterr().out, list(Path().iterdir())) == ("", [])
    assert profile(data, out="out")["rank"].to_list() == [1, 2]
    assert Path("out/profile.csv").exists()


def test_a_query_takes_several_frames():
    sql = "SELECT VOTE(name) AS name, COUNT(*) AS n FROM data ORDER BY 2 DESC"
    answers = query({"a": frame()[:1], "b": frame()[1:]}, sql, **CLASSIC)
    assert list(answers) == [{"name": NAMES[0], "n": 2}, {"name": NAMES[2], "n": 1}]


def test_one_record_is_explained(capsys):
    names = [*NAMES, "Ada Augusta Byron King", "Zyx Wvu"]
    data = pl.DataFrame({"id": ["a,b", "a", "b", "near", "<far>"], "name": names})
    result = link(data, out="out", blocker={"beta": 9}, **CLASSIC)
    capsys.readouterr()
    member = result.explain("a,b")
    assert member.reasons == [
        "'a,b' is in the cluster 'a', of 2 records: 'a', 'a,b'.",
        "Its strongest link is to 'a'. Their score is 1.000, and the threshold is 0.77.",
    ]
    assert member.pair == ("a", "a,b")
    assert member.tokens.row(0)[:4] == ("name", "ADA", "name", "ADA")
    alone, miss, _ = explain(data, "near", out="out").reasons
    assert alone == "'near' is alone in its cluster."
    assert re.fullmatch(r"It is apart from 'a'. Their score is 0.[0-6]\d\d, and the .* 0.77.", miss)
    far = result.explain("<far>")
    assert str(far).endswith("the blocker paired it with no other record.")
    assert (far.pair, far.tokens.height) == ((), 0)
    assert "&lt;far&gt;" in far._repr_html_()
    assert explain(data, ["a", "b"], out="out").reasons[0] == "'a' and 'b' are apart."
    assert capsys.readouterr().out == ""
    for ids, message in [("x", "no record 'x'"), (["a", "a"], "two different"), ([], "one record")]:
        with pytest.raises(Mistake, match=message):
            explain(data, ids, out="out")


@pytest.mark.parametrize(
    ("ids", "start"),
    [("a,b", "'a' and 'b' are"), ("a,b,", "'a,b' is"), ("c,d", "'c,d' is"), ("a", "'a' is")],
)
def test_the_flag_takes_ids_with_commas(ids, start, capsys):
    write_csv("t.csv", zip(["a,b", "a", "b", "c,d"], [*NAMES, "Zyx"], strict=True), ["id", "name"])
    run_here(pipeline.Explain(data="t.csv", ids=ids, method="classic", threshold="0.77"))
    assert capsys.readouterr().out.startswith(start)


def test_a_strong_pair_that_was_not_linked_is_explained():
    data = {"a": frame()[:1], "b": frame()}
    result = link(data, clean_sources=True, blocker={"beta": 9}, **CLASSIC)
    assert result.explain("a:10").reasons[2] == (
        "It is apart from 'b:2'. Their score is 1.000, and the threshold is 0.77. "
        "The closure, the judge or a verdict on others kept their clusters apart."
    )


def test_a_cluster_of_row_numbers_is_named_as_in_the_links():
    result = link(pl.DataFrame({"name": ["Lovelace Ada Augusta", NAMES[0]]}), **CLASSIC)
    assert result.explain(2).reasons[0] == "'2' is in the cluster '1', of 2 records: '1', '2'."


@pytest.mark.parametrize("name", ["Link", "Explain", "Query", "Profile", "Join", "Encode"])
def test_help_lists_each_flag_once(name, capsys):
    task = getattr(pipeline, name)
    print_help(task)
    listed = re.findall(r"(?m)^  --([\w-]+)", capsys.readouterr().out)
    flags = [flag.replace("_", "-") for flag, _ in task.get_params()]
    assert sorted(listed) == sorted([*flags, "local-scheduler", "module", "help", "help-all"])


def test_help_on_the_command_line():
    text = succeeds("Wash", "--help").stdout
    assert text.count("the result folder (default") == 1
    assert "--Wash-" not in text


@pytest.mark.parametrize("module", [pipeline, pipeline.api])
def test_the_reference_has_every_name(module):
    page = (ROOT / "docs/python.md").read_text()
    first_cells = " ".join(re.findall(r"(?m)^(?:\| [^|]+|#+ .+)", page))
    assert set(module.__all__) - set(re.findall(r"`@?(\w+)[`(]", first_cells)) == set()


def test_a_mistake_names_the_frame_and_not_its_temporary_file():
    frame = pl.DataFrame({"id": [1, 2], "name": ["Ann Lee", "Bo Ray"]})
    with pytest.raises(Mistake, match=r"^The data frame 'my shop' has no column 'key'\."):
        link({"my shop": frame}, id_column="key")
