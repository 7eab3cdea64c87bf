"""The default method as a whole, on tables that its networks have not seen."""

import calendar
import csv
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import mean

import polars as pl
import pytest
from customers import save_speed_table
from helpers import AFTER_CLOSE, CLASSIC, ROOT, clusters, links, redone, succeeds, summary
from people import HEADER, people, write_csv

from dwm_comparators.calibrated.plugin import Calibrated
from pipeline import Matcher, Mistake, link, wash
from training.tables import KINDS, invent

UNSEEN = range(20)  # training draws its seeds from a million upwards
# These kinds have duplicates that no reader could tell from their lookalikes.
LEAST_F1 = {"Households": 0.9, "Wares": 0.93, "Aliases": 0.77, "Products": 0.61}
MONTHS, COLOURS = calendar.month_name[1:], ["red", "green", "blue", "black", "white", "grey"]
WEAK_VALUES = {
    "c,d": (MONTHS, COLOURS),
    "brand,colour": (["Sony", "Bosch", "Nike", "Canon", "Dell", "Philips"], COLOURS),
    "year,venue": (range(2010, 2022), ["SIGMOD Conference", "VLDB", "ICDE", "KDD"]),
    "city,country": (["Paris", "Lyon", "Berlin", "Madrid", "Rome"], ["France", "Germany", "Spain"]),
}


def f1(rows, entities, **settings):
    header = ["id", *(f"column{chr(97 + n % 26)}{'x' * (n // 26)}" for n in range(len(rows[0])))]
    write_csv("t.csv", [[f"r{n}", *row] for n, row in enumerate(rows)], header)
    write_csv(
        "truth.csv", [[f"r{n}", entity] for n, entity in enumerate(entities)], ["id", "entity"]
    )
    return link("t.csv", truth="truth.csv", out="out", delimiter=",", **settings).summary[
        "metrics"
    ]["f1"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_accuracy_on_invented_tables_of_every_kind(kind):
    scores = []
    for table in (invent(seed, {kind: 1}) for seed in UNSEEN[:2]):
        scores.append(f1(table.rows, table.entities))
        shutil.rmtree("out")
    assert mean(scores) > LEAST_F1.get(kind.__name__, 0.95)


@pytest.mark.slow
def test_few_links_in_invented_tables_without_duplicates():
    tables = [one for one in map(invent, UNSEEN) if len(set(one.entities)) == len(one.rows)]
    assert tables
    for table in tables:
        f1(table.rows, table.entities)
        assert summary()["clusters"] > 0.97 * len(table.rows)
        shutil.rmtree("out")


def test_people_are_found_whatever_the_order_of_columns():
    rows, entities = people(600)
    assert f1([row[1:] for row in rows], entities) > 0.98
    forwards = clusters()
    f1([row[:0:-1] for row in rows], entities)
    assert clusters() == forwards


def test_a_table_without_duplicates_gets_no_links():
    rows, entities = people(1_500)
    distinct = list(dict(zip(entities, rows, strict=True)).values())
    assert link(write_csv("t.csv", distinct)).summary["clusters"] == len(distinct)


@pytest.fixture
def shortcuts(monkeypatch):
    """Those that a large table takes."""
    monkeypatch.setattr(Calibrated, "few_pairs", 0)


def test_shortcuts_skip_pairs_and_keep_the_accuracy(shortcuts):
    rows, entities = people(3_000)
    assert f1([row[1:] for row in rows], entities, pairs=True) > 0.98
    assert pl.read_csv("out/pairs.csv").height < 0.7 * summary()["candidates"]


@pytest.mark.parametrize("sampled", [100, 2_500])
def test_a_few_duplicates_are_found_even_if_the_sample_lacks_them(sampled, shortcuts, monkeypatch):
    monkeypatch.setattr(Calibrated, "sampled_records", sampled)
    rows, entities = people(3_000)
    rows = [row[1:] for row in dict(zip(entities, rows, strict=True)).values()]
    copies = [[*row[:-1], ""] for row in rows[:3]]
    assert f1(rows + copies, [*range(len(rows)), 0, 1, 2]) == 1


@pytest.mark.parametrize("few_pairs", [0, Calibrated.few_pairs])
def test_scores_do_not_depend_on_parts_or_row_order(few_pairs, monkeypatch):
    monkeypatch.setattr(Calibrated, "few_pairs", few_pairs)
    table = invent(3)
    rows = [[f"r{n}", *row] for n, row in enumerate(table.rows)]
    header = ["id", *"abcdefghijklmnop"[: len(rows[0]) - 1]]
    found = []
    for parts in (1, 2, 7):
        write_csv("t.csv", random.Random(parts).sample(rows, len(rows)), header)
        link("t.csv", out="out", parts=parts)
        last = [
            phase["checkpoint"] for phase in summary()["phases"] if phase["phase"] == "Compare"
        ][-1]
        found.append((links(), pl.read_ipc(f"out/.work/{last}/*/*.arrow").rows()))
    assert len(summary()["rounds"]) == 2
    assert found[0] == found[1] == found[2]


def test_many_copies_of_one_record_are_one_cluster():
    rows = people(200)[0] + [
        [f"c{n}", "Ada Lovelace", "12 Gay Street", "Bath", "555-1815"] for n in range(5_000)
    ]
    link(write_csv("t.csv", rows), out="out", parts=3)
    assert frozenset(f"c{n}" for n in range(5_000)) in clusters()


def test_a_new_threshold_reuses_the_first_scores(table):
    link(table, out="out")
    link(table, out="out", threshold=0.9)
    first_round = [phase for phase in summary()["phases"] if phase["round"] == 1]
    assert {phase["phase"] for phase in first_round if not phase["reused"]} <= {
        "Close",
        *AFTER_CLOSE,
    }
    assert "Close" in redone()


@pytest.mark.parametrize("method", [{}, CLASSIC])
def test_clean_sources_keep_a_sources_records_apart(method):
    ada, other = ["Ada Lovelace", "12 Gay Street", "Bath", "555-1815"], people(60)[0]
    write_csv("a.csv", [["1", *ada], ["2", *ada], *other[:30]])
    write_csv("b.csv", [["1", *ada], *other[30:]])
    result = link("a.csv,b.csv", clean_sources=True, parts=2, **method).links
    assert not result["cluster", "source"].is_duplicated().any()
    assert result.filter(source="b", id="1")["cluster"].item() in ("a:1", "a:2")


def test_the_scored_pairs_on_request():
    ada = ["Ada Lovelace", "12 Gay Street", "Bath", "555-1815"]
    write_csv(
        "a.csv", [["1", *ada], ["2", "Alan Turing", "43 Adlington Road", "Wilmslow", "555-1912"]]
    )
    write_csv("b.csv", [["1", *ada]])
    succeeds("Link", "--data", "a.csv,b.csv", "--clean-sources", "--pairs", "--out", "out")
    header, (left, right, score) = csv.reader(Path("out/pairs.csv").read_text().splitlines())
    assert (header, left, right) == (["left", "right", "score"], "a:1", "b:1")
    assert float(score) > 0.9


def test_classic_settings_are_discovered_and_written_for_the_original(table):
    result = link(table, method="classic", truth="truth.csv", out="out")
    assert result.summary["metrics"]["f1"] > 0.9
    assert result.summary["versions"]["plugins"].keys() >= {"blocker frequency", "judge entropy"}
    for again in ({"parms": "out/parms.txt"}, {"config": "out/settings.yaml"}):
        link(out="again", **again)
        assert links("again") == links()
        assert "Tune" not in redone("again")
    with pytest.raises(Mistake, match="would replace the input"):
        link(parms="out/parms.txt", out="out")


@pytest.mark.parametrize("rows", [[], [["1", "", "", "", ""]], people(2)[0]])
@pytest.mark.parametrize("method", ["auto", "classic"])
def test_next_to_nothing_to_learn_from(rows, method):
    assert wash(write_csv("t.csv", rows, HEADER), method=method).summary["records"] == len(rows)


@pytest.mark.parametrize("ending", ["", "a"])
def test_spouses_with_one_long_address_and_phone_stay_apart(ending):
    chance, rows, entities = random.Random(1), [], []
    names = [row[1].split() for row in people(2_000)[0] if " " in row[1]]

    def person(last, home):
        born = f"{chance.randint(1945, 2005)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
        return [chance.choice(names)[0], last, born, *home]

    for house in range(500):
        last, road, block, town = (chance.choice(names)[-1] + "v" for _ in range(4))
        street = (
            f"{chance.randrange(9_999)} {road} Way, {block} House, Flat {chance.randrange(999)}"
        )
        home = street, town, chance.randrange(10**4, 10**5), chance.randrange(10**9, 10**10)
        copies, wives = chance.choice([1, 1, 2, 2, 3]), chance.random() < 0.2
        rows += [person(last, home)] * copies + [person(last + ending, home)] * wives
        entities += [2 * house] * copies + [2 * house + 1] * wives
    assert f1(rows, entities) > 0.98


@pytest.mark.parametrize("size", [15, 100, 400])
def test_a_record_with_too_few_values_to_name_a_person_joins_nobody(size):
    table = pl.read_csv(save_speed_table(Path("t.csv"), size, seed=1), infer_schema=False)
    whole = table.drop_nulls().with_columns(id=pl.int_range(pl.len()).cast(str))
    too_few = [["town"], ["last"], ["first"], ["born"], ["first", "town"]]
    enough = ["first", "last", "town"]
    sparse = [whole[[row], ["id", *kept]] for row, kept in enumerate([*too_few, enough])]
    link(pl.concat([table, *sparse], how="diagonal"), out="out")
    linked = {id for cluster in clusters() if len(cluster) > 1 for id in cluster}
    assert linked & set(whole["id"]) == {"5"}


def test_a_work_with_only_an_author_joins_none_of_theirs():
    rows = [
        ["Tides of the Northern Estuary", "Marguerite Okonkwo", "1998"],
        ["Tides of the Northern Estuary", "M. Okonkwo", "1998"],
        ["A Field Guide to Salt Marshes", "Tobias Lindqvist", "2004"],
        ["Lichens and Old Stone", "Priyanka Raghunathan", "2011"],
        ["The Quarry Year", "Desmond Achterberg", "1987"],
        ["Herons in Winter", "Yolanda Featherstone", "2016"],
        ["", "Tobias Lindqvist", ""],
        ["Lichens and Old Stone", "", ""],
    ]
    write_csv("t.csv", [[n, *row] for n, row in enumerate(rows)], ["id", "title", "author", "year"])
    link("t.csv", out="out")
    assert {one for one in clusters() if len(one) > 1} == {frozenset("01"), frozenset("37")}
    best, *_ = Matcher("out").match({"author": "Desmond Achterberg"})
    assert (best["id"], best["score"] > 0.5) == ("4", True)


def words(chance, count):
    return " ".join("".join(chance.choices("bdeiklmnorstu", k=6)) for _ in range(count))


@pytest.mark.parametrize("header", [["title", "author", "issued"], ["a", "b", "c"]])
@pytest.mark.parametrize("size", [30, 100])
def test_a_record_with_only_a_month_joins_nothing(header, size):
    chance = random.Random(size)
    rows = [[words(chance, 4), words(chance, 2), chance.choice(MONTHS)] for _ in range(size)]
    rarest = min((row[2] for row in rows), key=[row[2] for row in rows].count)
    rows += [*rows[:5], ["", "", rarest], ["", "", rarest], [rows[9][0], "", ""]]
    write_csv("t.csv", [[n, *row] for n, row in enumerate(rows)], ["id", *header])
    link("t.csv", out="out")
    pairs = [*((n, size + n) for n in range(5)), (9, size + 7)]
    assert {one for one in clusters() if len(one) > 1} == {frozenset(map(str, p)) for p in pairs}


@pytest.mark.parametrize(
    "header",
    [
        "a,b,c,d",
        "product,description,brand,colour",
        "title,author,year,venue",
        "firm,b,city,country",
    ],
)
@pytest.mark.parametrize("size", [8, 12, 30])
def test_two_values_that_name_nothing_join_nothing(header, size):
    chance, weak = random.Random(size), WEAK_VALUES[header.split(",", 2)[2]]
    rows = [[words(chance, 4), words(chance, 2), *map(chance.choice, weak)] for _ in range(size)]
    rows += [*rows[:3], ["", "", *rows[5][2:]]]
    write_csv("t.csv", [[n, *row] for n, row in enumerate(rows)], ["id", *header.split(",")])
    link("t.csv", out="out")
    pairs = {frozenset([str(n), str(size + n)]) for n in range(3)}
    assert {one for one in clusters() if len(one) > 1} == pairs


def test_people_who_all_have_one_name_are_still_matched():
    names = ["Sukarno", "Suharto", "Wiranto", "Boediono", "Sutiyoso", "Hartono", "Mulyadi"]
    rows = [[name, name, town] for name, town in zip(names, "ABCDEFG", strict=True)]
    write_csv("t.csv", [*rows, ["copy", "SUKARNO", "A"]], ["id", "last_name", "town"])
    link("t.csv", out="out", entity="person")
    assert frozenset({"Sukarno", "copy"}) in clusters()


def test_invented_tables_do_not_depend_on_the_hash_seed():
    code = (
        "from training.tables import invent; print([invent(seed).rows[:3] for seed in range(30)])"
    )
    command = [sys.executable, "-c", code]
    one, other = (
        subprocess.check_output(command, cwd=ROOT, env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "01"
    )
    assert one == other
