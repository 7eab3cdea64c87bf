"""Entity ids and verdicts follow their records from one month to the next."""

import shutil
from pathlib import Path
from unittest.mock import ANY

import polars as pl
import pytest
from helpers import (
    CLASSIC,
    clusters,
    killed_at,
    summary,
    tables,
)
from people import HEADER, people, write_csv
from steward import ADA, ALAN, GRACE, changes, entities, month, verdicts

from pipeline import Mistake, link, wash


def test_each_kind_of_change_is_listed_and_no_id_goes_to_another():
    link(month(a1=ADA, a2=ADA, t1=ALAN, g1=GRACE), out="out")
    before = entities()
    ada, alan, grace = before["a1"], before["t1"], before["g1"]
    tim = ["Tim Lee", "9 Web Walk", "Geneva", "555-1989"]
    link(month(a1=ADA, a2=ADA, t1=ALAN, t2=ALAN, n1=tim), out="out")
    new = entities()["n1"]
    assert changes() == {("grown", alan, alan), ("gone", grace, grace), ("new", new, "")}

    link("t.csv", out="out", verdicts=verdicts(["a1", "a2", "different"], ["n1", "t1", "same"]))
    assert changes() == {("split", entities()["a2"], ada), ("merged", alan, new)}
    link(month(a1=ADA, a2=ADA, t1=ALAN, t2=ALAN, n1=tim, g1=GRACE), out="out")
    assert changes() == {("returned", grace, "")}
    assert entities()["a2"] not in {*before.values(), new}


@pytest.mark.parametrize("lost", [".work", "links.csv", "everything but the entities"])
def test_a_repeat_changes_no_table(lost):
    wash(month(a1=ADA, a2=ADA, g1=GRACE), out="out")
    wash(month(a1=ADA, a2=ADA, t1=ALAN), out="out", verdicts=verdicts(["a1", "a2", "different"]))
    before = tables()
    for path in Path("out").iterdir():
        if path.name == lost or (
            " " in lost and path.name not in ("entities.parquet", "summary.json")
        ):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    wash("t.csv", out="out", memory="1GB")
    assert tables() == before


@pytest.mark.parametrize("file", ["entities.parquet", "summary.json", "links.csv"])
@pytest.mark.slow
def test_a_kill_while_publishing_loses_no_id(file):
    for out in ("out", "calm"):
        wash(month(a1=ADA, g1=GRACE), out=out, **CLASSIC)
    wash(month(a1=ADA, t1=ALAN), out="calm", **CLASSIC)
    killed_at(f"out/{file}", "Wash", "--config", "calm/settings.yaml", "--out", "out")
    wash("t.csv", out="out", **CLASSIC)
    found, calm = tables(), tables("calm")
    # The two commands differ, so each has a line if the first got as far as its summary.
    assert found.pop("history.csv").startswith(calm.pop("history.csv"))
    assert found == calm


def test_without_ids_records_are_known_by_their_content():
    rows = [row[1:] for row in people(200)[0]] + [["", "", "", "-"]] * 3
    link(write_csv("jan.csv", rows, HEADER[1:]), out="out")
    before = list(entities().values())
    moved = [[row[3], *row[:3], n] for n, row in enumerate([ADA, *rows])]
    link(write_csv("feb.csv", moved, ["phone", *HEADER[1:4], "row"]), out="out")
    assert list(entities().values())[1:] == before
    assert {change for change, *_ in changes()} == {"new"}


def test_an_entity_follows_the_person_and_not_a_reused_id():
    link(month(a=ADA, b=ALAN, c=GRACE), out="out")
    before = entities()
    link(month(a=ALAN, b=ADA, c=[GRACE[0], "1 New Way", "Reno", "555-0000"]), out="out")
    assert [entities()[record] for record in "bac"] == [before[record] for record in "abc"]


def families():
    """Twos who share all but a first name and a phone."""
    homes = {row[2]: row[3] for row in people(200)[0]}
    return [
        [f"{first}{n} Kin{n}", *home, f"55{len(first)}-{7919 * n % 9973:04}"]
        for n, home in enumerate(homes.items())
        for first in ("Ann", "Robert")
    ]


def test_renumbering_moves_no_entity_and_no_verdict_to_a_relative():
    def numbered(rows):
        return write_csv("t.csv", [[n, *row] for n, row in enumerate(rows)])

    rows = [[f"{first} Okafor", *ADA[1:]] for first in ("Grace", "Robert", "Bob")] + families()
    settings = {"out": "out", "method": "classic", "threshold": 0.99}
    link(numbered(rows), verdicts=verdicts([1, 2, "same"]), **settings)
    before = entities()
    for _ in range(2):
        link(numbered([ALAN, *rows]), **settings)
        assert {n: entities()[str(int(n) + 1)] for n in before} == before
        assert frozenset("23") in clusters()
        assert summary()["verdicts"] == {"applied": 1, "not_applied": []}
        Path("out/links.csv").unlink()


def test_a_verdict_outlasts_an_edit_to_one_of_two_copies():
    link(month(a1=ADA, a2=ADA), out="out", verdicts=verdicts(["a1", "a2", "different"]))
    link(month(a1=["Ada K Lovelace", *ADA[1:]], a2=ADA), out="out")
    assert summary()["verdicts"] == {"applied": 1, "not_applied": []}


def test_without_ids_a_column_that_always_changes_loses_no_entity():
    def with_balances(rows, month):
        changed = [[*row, f"{n * month}.{month}0"] for n, row in enumerate(rows)]
        return write_csv("t.csv", changed, [*HEADER[1:], "balance"])

    rows = [row[1:] for row in people(200)[0]]
    link(with_balances(rows, 1), out="out")
    before = list(entities().values())
    link(with_balances([ADA, *rows], 2), out="out")
    assert (pl.Series(list(entities().values())[1:]) == pl.Series(before)).mean() >= 0.98


@pytest.mark.parametrize("first_column", [0, 1], ids=["ids", "no ids"])
def test_a_second_month_does_not_depend_on_parts(first_column):
    rows, header = [row[first_column:] for row in people(300)[0]], HEADER[first_column:]
    link(write_csv("t.csv", rows[:250], header), out="january", **CLASSIC)
    write_csv("t.csv", [[*row[:-1], f"{row[-1]}0"] for row in rows[30:90]] + rows[90:], header)
    for parts in (1, 4):
        link("t.csv", out=f"in {parts}", previous="january", parts=parts, **CLASSIC)
    assert tables("in 1") == tables("in 4")


def test_a_month_that_is_done_again_gives_no_id_to_another():
    link(month(), out="january")
    link(month(n=ADA), out="out", previous="january")
    ada = entities()["n"]
    link(month(n=ALAN), out="out", previous="january")
    assert entities()["n"] != ada
    before = tables()
    shutil.rmtree("out/.work")
    Path("out/links.csv").unlink()
    link("t.csv", out="out", previous="january")
    assert tables() == before


@pytest.mark.parametrize("change", ["second file", "new column", "ignored column", "new names"])
def test_without_ids_other_columns_lose_no_entity_and_no_verdict(change):
    rows = [ADA, ALAN, *(row[1:] for row in people(60)[0])]
    link(write_csv("crm.csv", rows, HEADER[1:]), out="out", verdicts=verdicts([1, 2, "same"]))
    before, data, settings = entities(), "crm.csv", {}
    if change == "second file":
        write_csv("billing.csv", [row[::-1] for row in rows[5:40]], ["tel", "city", "addr", "who"])
        data = "crm.csv,billing.csv"
    elif change == "new column":
        write_csv(data, [["gold", *row] for row in rows], ["card", *HEADER[1:]])
    elif change == "new names":
        write_csv(data, [row[::-1] for row in rows], ["tel", "city", "addr", "who"])
    else:
        settings = {"ignore_columns": "town"}
    now = link(data, out="out", **settings).links
    now = now.filter(source="crm") if "source" in now else now
    assert (now["entity"] == pl.Series(list(before.values()))).mean() > 0.9
    assert summary()["verdicts"] == {"applied": 1, "not_applied": []}


def test_naming_the_id_column_later_or_forgetting_it_loses_nothing():
    rows = [["a", *ADA], ["b", *ALAN], *people(60)[0]]
    write_csv("t.csv", rows, ["Badge ID", *HEADER[1:]])
    link("t.csv", out="out", verdicts=verdicts([1, 2, "same"]))
    assert "'Badge ID', pass it as --id-column" in summary()["notes"][0]
    for settings in ({"id_column": "Badge ID"}, {}, {"id_column": "none"}):
        link("t.csv", out="out", **settings)
        assert (summary()["changes"]["gone"], summary()["verdicts"]["applied"]) == (0, 1)


def test_a_row_of_names_stays_about_those_who_had_them():
    rows = [ADA, ALAN, GRACE, GRACE, GRACE]
    given = verdicts([1, 2, "same"], [3, 5, "different"])
    link(write_csv("t.csv", rows, HEADER[1:]), out="out", verdicts=given)
    assert clusters() == {*map(frozenset, ["12", "34", "5"])}
    link(write_csv("t.csv", [people(1)[0][0][1:], *rows], HEADER[1:]), out="out", verdicts=given)
    assert clusters() >= {*map(frozenset, ["1", "23"])}


def test_verdicts_outlive_new_file_names_and_another_previous_result():
    def two_files(when):
        return [month(f"crm {when}.csv", a=ADA), write_csv(f"web {when}.csv", [["a", *ADA]])]

    link(two_files("1"), out="first")
    link(two_files("1"), out="out", verdicts=verdicts(["crm 1:a", "web 1:a", "different"]))
    result = link(two_files("2"), out="out", previous="first")
    assert result.links.filter(id="a")["cluster"].n_unique() == 2


def test_a_file_of_strangers_gets_new_ids():
    link(month(), out="out", **CLASSIC)
    before = set(entities().values())
    link(write_csv("t.csv", people(60, seed=2)[0]), out="out", **CLASSIC)
    assert {change for change, *_ in changes()} == {"gone", "new"}
    assert before.isdisjoint(entities().values())


def test_previous_and_fresh():
    wash(month(a1=ADA), out="january")
    wash(month(t1=ALAN, a1=ADA, a0=GRACE), out="out", previous="january")
    assert entities()["a1"] == entities("january")["a1"]
    wash("t.csv", out="out", fresh=True)
    wash("t.csv", out="new")
    assert tables() | {"history.csv": ANY} == tables("new")  # The history goes on.
    with pytest.raises(Mistake, match="holds no result"):
        wash("t.csv", out="out", previous="nowhere")
    Path("out/entities.parquet").write_bytes(b"PAR1")
    with pytest.raises(Mistake, match=r"(?s)damaged.*--fresh"):
        wash("t.csv", out="out")
