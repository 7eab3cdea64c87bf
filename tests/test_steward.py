"""A data steward's loop: wash, review, and again next month. docs/tutorial.md tells this story."""

import csv
import shutil
import subprocess
from pathlib import Path
from unittest.mock import ANY

import openpyxl
import polars as pl
import pytest
from helpers import (
    CLASSIC,
    ROOT,
    clusters,
    examples,
    fails,
    killed_at,
    links,
    succeeds,
    summary,
    tables,
)
from people import HEADER, people, write_csv

from pipeline import Mistake, link, wash

ADA = ["Ada Lovelace", "12 Gay Street", "Bath", "555-1815"]
ALAN = ["Alan Turing", "43 Adlington Road", "Wilmslow", "555-1912"]
GRACE = ["Grace Hopper", "1400 Joyce Street", "Arlington", "555-1906"]


def entities(out="out"):
    return {row["id"]: row["entity"] for row in links(out, ("id", "entity"))}


def changes(out="out"):
    return {
        tuple(row[:3])
        for row in list(csv.reader(Path(out, "changes.csv").read_text().splitlines()))[1:]
    }


def without_namesakes(count):
    """Two namesakes are a close call, which any other row may tip."""
    rows, people_of = people(count)
    first = {}
    for row, person in zip(rows, people_of, strict=True):
        first.setdefault(row[1], person)
    namesakes = {one for row, one in zip(rows, people_of, strict=True) if first[row[1]] != one}
    return [row for row, person in zip(rows, people_of, strict=True) if person not in namesakes]


def month(name="t.csv", **rows):
    """A file of these records among others that never change."""
    return write_csv(
        name, [*without_namesakes(60), *([key, *cells] for key, cells in rows.items())]
    )


def verdicts(*rows):
    return write_csv("v.csv", rows, ["left", "right", "verdict"])


def answer(path, choose):
    book = openpyxl.load_workbook(path)
    for verdict, _, now, left, right, *_ in book["Review"].iter_rows(min_row=2):
        verdict.value = choose(left.value, right.value, now.value)
    book.save(path)


def test_the_tutorials_two_months():
    Path("examples").symlink_to(ROOT / "examples")
    Path("customers-washed").symlink_to("out")
    wash_january, explain, apply_verdicts, wash_february, link_billing = examples(
        "docs/tutorial.md"
    )
    wash_january()
    assert "are together" in explain()
    january, asked = entities(), []
    assert summary()["corrections"] > 5

    def overrule(left, right, now):
        asked.append((left, right, now))
        return "same" if now == "apart" else "different"

    answer("out/review.xlsx", lambda *row: None if asked else overrule(*row))
    (left, right, now), filled_in = asked[0], Path("out/review.xlsx").read_bytes()
    assert "Pass it as --verdicts" in wash_january()
    apply_verdicts()
    reviewed = entities()
    assert (reviewed[left] == reviewed[right]) == (now == "apart")
    assert {change for change, *_ in changes()} == {"merged" if now == "apart" else "split"}
    assert sum(reviewed[record] != january[record] for record in january) <= 3

    wash_february()
    february = entities()
    assert (february[left] == february[right]) == (now == "apart")
    stayed = reviewed.keys() & february.keys()
    assert sum(reviewed[record] == february[record] for record in stayed) >= 0.98 * len(stayed)
    assert {change for change, *_ in changes()} >= {"new", "grown", "gone"}
    assert Path("out/review.xlsx").read_bytes() == filled_in
    assert Path("out/review-2.xlsx").exists()

    link_billing()
    both = pl.read_csv("out/links.csv", infer_schema=False)
    ours, billed = (both.filter(source=name) for name in ("february", "billing"))
    assert (ours["entity"] == pl.Series([february[record] for record in ours["id"]])).mean() > 0.97
    assert billed["entity"].is_in(ours["entity"].implode()).mean() > 0.7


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
    rows = [row[1:] for row in without_namesakes(200)] + [["", "", "", "-"]] * 3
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


@pytest.mark.parametrize("method", [{}, CLASSIC])
def test_verdicts_bind_until_they_are_withdrawn(method):
    month(a1=ADA, a2=ADA, a3=ADA, t1=ALAN, t2=ALAN)
    given = verdicts(["a1", "a2", "Different "], ["a2", " t1", "same"], ["t2", "t1", ""])
    for settings in ({"verdicts": given}, {"parts": 3}):
        link("t.csv", out="out", **settings, **method)
        assert clusters() >= {frozenset({"a1", "a3"}), frozenset({"a2", "t1", "t2"})}
    link("t.csv", out="out", verdicts=verdicts(["a2", "a1", "unsure"]), **method)
    assert frozenset({"a1", "a2", "a3", "t1", "t2"}) in clusters()


@pytest.mark.parametrize(
    ("rows", "saying"),
    [
        ([["a", "b", "same"], ["b", "a", "different"]], "'b' and 'a' both same and different"),
        ([["a", "b", "same"], ["b", "c", "same"], ["a", "c", "different"]], "'a' = 'b' = 'c'"),
        ([["a", "b", "sme"]], "Did you mean 'same'"),
    ],
)
def test_bad_verdicts_are_named(rows, saying):
    with pytest.raises(Mistake, match=saying):
        wash(month(a=ADA, b=ALAN, c=GRACE), verdicts=verdicts(*rows))


@pytest.mark.parametrize(
    "successor", [{}, {"b": GRACE}, {"b": ["Grace Hopper", *ALAN[1:3], "555-0000"]}]
)
def test_a_verdict_on_someone_who_has_gone_is_reported_and_not_applied(successor):
    link(month(a=ADA, b=ALAN), out="out", verdicts=verdicts(["a", "b", "same"]))
    gone = f"(gone from {entities()['b']})"
    link(month(a=ADA, **successor), out="out")
    assert frozenset("a") in clusters()
    assert summary()["verdicts"] == {"applied": 0, "not_applied": [["a", gone]]}
    assert f"'a' and '{gone}'" in summary()["notes"][0]
    link(month(a=ADA, b=ALAN), out="out")
    assert frozenset("ab") in clusters()


def doubtful_file(header):
    rows = [
        ["007", "=1+1 alpha beta gamma", "<r>x</r>"],
        ["8", "=1+1 alpha beta delta", "\x07_x0041_"],
    ]
    return write_csv("t.csv", [row[-len(header) :] for row in rows], header)


@pytest.mark.libreoffice
@pytest.mark.parametrize("header", [["id", "a", "b"], ["a", "b"]], ids=["ids", "no ids"])
def test_a_workbook_that_libreoffice_has_saved_again(header, tmp_path):
    wash(doubtful_file(header), out="out", ignore_columns="b", method="classic", threshold=0.9)
    assert len(clusters()) == 2
    answer("out/review.xlsx", lambda *_: "same")
    profile = f"-env:UserInstallation={tmp_path.as_uri()}/profile"
    convert = ["--headless", "--convert-to", "xlsx", "--outdir", "saved", "out/review.xlsx"]
    subprocess.run(["soffice", profile, *convert], check=True, capture_output=True)
    lines = Path("t.csv").read_text().splitlines(keepends=True)
    Path("t.csv").write_text(
        "".join([lines[0], "9,"[: 2 * (len(header) - 2)] + "new,row\n", *lines[1:]])
    )
    wash(config="out/settings.yaml", out="out", verdicts="saved/review.xlsx")
    assert clusters() & {frozenset({"007", "8"}), frozenset("23")}


def test_the_workbook_holds_only_text_and_a_drop_down():
    wash(
        doubtful_file(["id", "a", "b"]),
        out="out",
        ignore_columns="b",
        method="classic",
        threshold=0.9,
    )
    sheet = openpyxl.load_workbook("out/review.xlsx")["Review"]
    assert {cell.data_type for cell in sheet[2] if cell.value} == {"s"}
    shown = {name.value: cell.value for name, cell in zip(sheet[1], sheet[2], strict=True)}
    assert (shown["left"], shown["a (left)"], shown["b (left)"]) == (
        "007",
        "=1+1 alpha beta gamma",
        "<r>x</r>",
    )
    assert sheet.data_validations.dataValidation[0].formula1 == '"same,different,unsure"'


def test_explain():
    month(
        **{"a,1": ADA, "a2": ["Ada Lovelase", *ADA[1:]], "t1": ALAN, "g1": ["Zyx Wvu", "", "", ""]}
    )
    wash("t.csv", out="out", threshold=0.6, verdicts=verdicts(["a2", "t1", "same"]))
    before = tables()

    def explained(ids):
        run = succeeds("Explain", "--out", "out", "--ids", ids)
        assert "Compare" not in run.stderr, "it reuses the result's checkpoints"
        return " ".join(run.stdout.split())

    near = explained("a,1,a2")
    assert "'a,1' and 'a2' are together" in near
    assert "the threshold is 0.6" in near
    assert "name lovelace name lovelase" in near
    assert "'a2' -verdict- 't1'" in explained("a,1,t1")
    assert "are apart. They were never candidates" in explained("g1,a2")
    one = explained("t1")
    assert "'t1' is in the cluster 'a,1', of 3 records: 'a,1', 'a2', 't1'." in one
    assert "A verdict says that it is the same as 'a2'." in one
    assert "no record 'nobody'" in fails("Explain", "--out", "out", "--ids", "t1,nobody")
    assert "holds no result" in fails("Explain", "--out", "nowhere", "--ids", "t1,a2")
    assert tables() == before
