"""A run never overwrites what the user has changed, and says what it removes."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest
from helpers import CLASSIC, summary
from people import people, write_csv

from pipeline import link, query, wash
from pipeline.errors import WashError
from pipeline.storage.location import Location


@pytest.fixture
def washed():
    return wash(write_csv("t.csv", people(30)[0]), out="out", **CLASSIC)


def edit(name, mark):
    path = Path("out", name)
    path.write_bytes(content := path.read_bytes() + mark)
    return content


def test_each_edit_is_set_aside_under_its_own_name(washed):
    written = Path("out/golden.csv").read_bytes()
    first, settings = edit("golden.csv", b"first"), edit("settings.yaml", b"# mine")
    wash("t.csv", out="out", **CLASSIC)
    assert "golden.csv had been edited, and is kept as golden-edited.csv." in summary()["notes"]
    assert Path("out/golden.csv").read_bytes() == written

    second = edit("golden.csv", b"second")
    link("t.csv", out="out", method="classic", threshold=0.9)
    assert {path.name: path.read_bytes() for path in Path("out").glob("*-edited*")} == {
        "golden-edited.csv": first,
        "golden-edited-2.csv": second,
        "settings-edited.yaml": settings,
    }


@pytest.mark.parametrize(
    ("old", "new"), [(b'"records": 30', b'"records": 31'), (b"{", b"{ "), (b'"digest"', b'"mine"')]
)
def test_an_edited_summary_is_set_aside(washed, old, new):
    path = Path("out/summary.json")
    path.write_bytes(edited := path.read_bytes().replace(old, new, 1))
    path.chmod(0o600)
    assert wash("t.csv", out="out", **CLASSIC).links.equals(washed.links)
    assert summary()["notes"] == [
        "summary.json had been edited, and is kept as summary-edited.json."
    ]
    assert Path("out/summary-edited.json").read_bytes() == edited
    assert Path("out/summary-edited.json").stat().st_mode & 0o777 == 0o600
    link("t.csv", out="out", method="classic", threshold=0.9)
    assert [path.name for path in Path("out").glob("*-edited*")] == ["summary-edited.json"]


@pytest.mark.parametrize("fresh", [False, True])
def test_edited_entities_are_set_aside(washed, fresh):
    path = Path("out/entities.parquet")
    table = pq.read_table(path).replace_schema_metadata(pq.read_metadata(path).metadata)
    pq.write_table(table.slice(1), path)
    edited = path.read_bytes()
    link("t.csv", out="out", fresh=fresh, **CLASSIC)
    note = "entities.parquet had been edited, and is kept as entities-edited.parquet."
    assert note in summary()["notes"]
    assert Path("out/entities-edited.parquet").read_bytes() == edited != path.read_bytes()


def test_the_entities_of_a_run_that_died_are_no_edit(washed, monkeypatch):
    def move_all_but_the_summary(file, target, move=Location.move):
        if target == Location.of("out/summary.json"):
            raise OSError("The disk is gone.")
        move(file, target)

    before = Path("out/entities.parquet").read_bytes()
    write_csv("t.csv", people(40)[0])
    with monkeypatch.context() as patch:
        patch.setattr(Location, "move", move_all_but_the_summary)
        with pytest.raises(WashError):
            link("t.csv", out="out", **CLASSIC)
    assert Path("out/entities.parquet").read_bytes() != before
    link("t.csv", out="out", **CLASSIC)
    assert not [*Path("out").glob("*-edited*"), *Path("out/.work").glob("published-*")]


def test_an_edited_table_of_several_files_is_set_aside_whole():
    settings = {"out": "out", "rows_per_file": 20, **CLASSIC}
    link(write_csv("t.csv", people(30)[0]), **settings)
    edited = edit("links.csv/part-00001.csv", b"mine")
    assert link("t.csv", **settings).links.height == 30
    assert Path("out/links-edited.csv/part-00001.csv").read_bytes() == edited


def test_a_query_sets_aside_its_own_table_and_leaves_the_others(washed):
    sql = "SELECT {} FROM t GROUP BY ENTITY WITH MATCHER washed"
    list(query("t.csv", sql.format("COUNT(*)"), out="out"))
    answers, golden = edit("answers.csv", b"mine"), edit("golden.csv", b"mine")
    list(query("t.csv", sql.format("VOTE(name)"), out="out"))
    assert Path("out/answers-edited.csv").read_bytes() == answers
    assert Path("out/golden.csv").read_bytes() == golden
    wash("t.csv", out="out", **CLASSIC)
    assert Path("out/golden-edited.csv").read_bytes() == golden


def test_link_names_the_files_of_wash_that_it_removes(washed):
    linked = link("t.csv", out="out", method="classic", threshold=0.9)
    removed = sorted(washed.summary["files"].keys() - linked.summary["files"].keys())
    assert {"golden.csv", "report.html", "review.xlsx"} < {*removed}
    assert linked.summary["notes"] == [
        f"This run removed the last result's {', '.join(removed)}, which it does not write itself."
    ]
