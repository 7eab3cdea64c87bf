"""The default method keeps neighbours, namesakes and series apart, and still finds duplicates."""

import itertools
from collections import Counter

import numpy as np
import offices
import openpyxl
import polars as pl
import pytest
from helpers import clusters, summary
from offices import GIVEN, Office
from people import people, write_csv

from dwm_comparators.calibrated.features import feature_names
from dwm_comparators.calibrated.plugin import Calibrated
from dwm_comparators.calibrated.scoring import network
from pipeline import link, wash

PERSON = ["id", "first name", "last name", "born", "street", "phone"]
HOME = ["12 Gay Street", "01225 181552"]


def fused_and_recall(rows, header, entities, **settings):
    """The share of records that are with a stranger, and that of the true pairs that are found."""
    found = link(write_csv("t.csv", rows, header), out="out", **settings).links
    truth = dict(zip((row[0] for row in rows), entities, strict=True))
    found = found.with_columns(truth=pl.Series([truth[key] for key in found["id"]]))

    def pairs(*columns):
        return sum(n * (n - 1) // 2 for n in Counter(found[columns].rows()).values())

    fused = found.select((pl.n_unique("truth").over("cluster") > 1).mean()).item()
    return fused, pairs("truth", "cluster") / max(pairs("truth"), 1)


def households(count, office=None):
    """Each person's first name, last name, birth date, street and phone, and their household."""
    office = office or Office(1)
    for household in range(count):
        surname, home = office.word(), [office.street(), office.phone()]
        for name in office.sample(GIVEN, office.choice([1, 2, 2, 4])):
            yield [name, surname, office.day(1940, 70), *home], household


def among_others(*rows, header=PERSON, task=link, **settings):
    """The clusters of some rows, named by letters, in a table of households."""
    others = [[f"r{n}", *person] for n, (person, _) in enumerate(households(60))]
    named = [[key, *row] for key, row in zip("abcdef", rows, strict=False)]
    kept = [PERSON.index(name) for name in header]
    table = [[row[at] for at in kept] for row in named + others]
    task(write_csv("t.csv", table, header), out="out", **settings)
    return {"".join(sorted(one)) for one in clusters() if all(len(key) == 1 for key in one)}


@pytest.mark.parametrize("kind", offices.KINDS)
def test_ordinary_tables(kind):
    header, rows, entities = offices.table(kind)
    fused, recall = fused_and_recall(rows, header, entities)
    assert fused <= 0.01
    assert recall >= 0.95


@pytest.mark.parametrize(
    ("one", "other", "together"),
    [
        ("Robert", "Bob", True),
        ("Robert", "R.", True),
        ("Robert", "Robret", True),
        ("Robert", "Susan", False),
        ("Daniel", "Daniela", False),
        ("Robert", "Robert Jr", False),
        ("Mr R", "Mrs R", False),
        ("Jean-Pierre", "Jean-Paul", False),
    ],
)
def test_first_names_at_one_address(one, other, together):
    rows = ([name, "Quillon", "", *HOME] for name in (one, other))
    found = among_others(*rows, header=[name for name in PERSON if name != "born"])
    assert found == ({"ab"} if together else {"a", "b"})


@pytest.mark.parametrize("closure", ["average", "transitive"])
def test_a_sparse_record_bridges_no_two_people(closure):
    rows = [[name, "Quillon", "", *HOME] for name in ("James", "J", "Judith")]
    found = among_others(*rows, closure=closure, threshold=0.3)
    assert found in ({"ab", "c"}, {"a", "bc"})


def test_a_difference_holds_between_records_that_were_never_compared(monkeypatch):
    compare = Calibrated.compare

    def without_their_pair(self, work):
        return compare(self, work).map(
            lambda part: part.filter((pl.col("left") != 0) | (pl.col("right") != 2))
        )

    monkeypatch.setattr(Calibrated, "compare", without_their_pair)
    rows = [[name, "Quillon", "", *HOME] for name in ("James", "J", "Judith")]
    assert among_others(*rows, closure="transitive", threshold=0.3) in ({"ab", "c"}, {"a", "bc"})


def test_twins_stay_apart_and_are_asked_about():
    twins = ([name, "Quillon", "2001-05-17", *HOME] for name in ("James", "Susan"))
    assert among_others(*twins, task=wash) == {"a", "b"}
    header, *asked = openpyxl.load_workbook("out/review.xlsx").worksheets[0].values
    assert ("a", "b") in [(row[header.index("left")], row[header.index("right")]) for row in asked]


@pytest.mark.parametrize(
    ("born", "together"),
    [("1994-02-17", True), ("1994-07-02", True), ("1994-07-20", False), ("1982-07-12", False)],
)
def test_birth_dates_of_namesakes(born, together):
    persons = [person for person, _ in households(60)]
    rows = [[f"r{n}", *person] for n, person in enumerate(persons + persons[::3])]
    rows += [["a", "James", "Quillon", "1994-02-07", *HOME], ["b", "James", "Quillon", born, *HOME]]
    link(write_csv("t.csv", rows, PERSON), out="out")
    assert (frozenset("ab") in clusters()) == together


def test_a_name_and_an_email_outweigh_unknown_columns():
    office, rows = Office(7), []
    for person, _ in households(150):
        email = f"{office.word().lower()}@mail.example"
        for _ in range(1 + (len(rows) % 20 == 0)):
            rows.append([f"r{len(rows)}", *person[:2], email, office.street(), *office.words(2)])
    header = [*PERSON[:3], "email", "street", "x", "y"]
    assert fused_and_recall(rows, header, [row[3] for row in rows]) == (0, 1)


@pytest.mark.parametrize(
    ("authors", "volume", "together"),
    [
        ("Quillon, Ada and Byron, Tom", "26", True),
        ("Quillon, A. and Byron, T.", "48", False),
        ("Marsh, K.", "26", False),
    ],
)
def test_a_title_in_another_volume_or_by_others_is_another_work(authors, volume, together):
    office, title = Office(8), "Complement inhibition after renal transplantation in children"
    rows = [
        [f"r{n}", " ".join(office.words(7)), office.word(), "Kidney Letters", office.number(2)]
        for n in range(100)
    ]
    rows += [["a", title, "Quillon, A. and Byron, T.", "Kidney Letters", "26"]]
    rows += [["b", title, authors, "Kidney Letters", volume]]
    link(write_csv("t.csv", rows, ["id", "title", "authors", "journal", "volume"]), out="out")
    assert (frozenset("ab") in clusters()) == together


def test_one_tax_number_at_two_addresses_is_asked_about():
    office = Office(3)
    rows = [[n, f"{office.word()} Ltd", office.street(), office.number(9)] for n in range(80)]
    rows += [["a", "Quillon Foods", "12 Gay Street", 918273645]]
    rows += [["b", "Quillon Foods", "730 Adlington Road", "GB918273645"]]
    result = wash(
        write_csv("t.csv", rows, ["id", "supplier", "address", "VAT"]), out="out", pairs=True
    )
    assert result.summary["clusters"] == len(rows)
    assert result.table("pairs").filter(left="a", right="b")["score"].cast(float).item() == 0.4


def test_a_table_can_show_that_first_names_are_often_wrong():
    office, rows, entities = Office(4), [], []
    for entity, (person, _) in enumerate(households(150)):
        number = f"{office.number(3)}-{office.number(2)}-{office.number(4)}"
        for name in (person[0], office.word() if office.random() < 0.15 else person[0]):
            rows.append([f"r{len(rows)}", name, *person[1:], number])
            entities.append(entity)
    assert fused_and_recall(rows, [*PERSON, "ssn"], entities) == (0, 1)


@pytest.mark.parametrize(("size", "seed"), [(30, 3), (60, 1)])
def test_where_nobody_moves_a_namesake_in_another_street_is_another_person(size, seed):
    rows, people_of = people(size, seed)
    cluster_of = dict(link(write_csv("t.csv", rows)).links["id", "cluster"].rows())
    memberships = {(cluster_of[row[0]], one) for row, one in zip(rows, people_of, strict=True)}
    assert len(memberships) == len({*cluster_of.values()})


def test_namesakes_in_a_register_stay_apart():
    office = Office(5)
    names = list(itertools.product(GIVEN[:25], office.words(20)))
    born = {(*office.choice(names), office.day(1930, 80)) for _ in range(1_500)}
    rows = [[f"r{n}", *person] for n, person in enumerate([*sorted(born), *sorted(born)[::30]])]
    fused, recall = fused_and_recall(rows, PERSON[:4], [str(row[1:]) for row in rows])
    assert fused <= 0.01
    assert recall == 1


def test_records_that_differ_in_one_unknown_column_are_kept_apart_with_a_doubt():
    office, rows = Office(6), []
    for _ in range(100):
        shared = [f"{office.word()}{office.number(2)}x" for _ in range(4)]
        rows += [[f"r{len(rows) + n}", office.word(), *shared] for n in range(2)]
    assert link(write_csv("t.csv", rows, ["id", *"abcde"]), out="out").summary["clusters"] == 200
    assert summary()["doubts"][0].startswith("Many records differ only in 'a'.")


def test_households_and_firms_on_request():
    persons, homes = zip(*households(150), strict=True)
    rows = [[f"r{n}", *person] for n, person in enumerate(persons)]
    assert fused_and_recall(rows, PERSON, homes, entity="household") == (0, 1)
    rows = [
        [key, first, Office(key).word(), f"{last} Ltd", *site]
        for key, first, last, _, *site in rows
    ]
    header = ["id", "first name", "last name", "company", "office", "switchboard"]
    assert fused_and_recall(rows, header, homes, entity="organisation") == (0, 1)
    assert link("t.csv", out="out").summary["clusters"] == len(rows)


def scanned(office, shared):
    """Two sources. Of each thing's twelve words, a source has its own versions of eight."""
    for thing in range(300):
        words = office.words(12)
        for source in "ab":
            own = words if thing < shared else office.words(12)
            text = [word if at % 3 == 0 else office.word() for at, word in enumerate(own)]
            yield [f"{source}{thing}", source, " ".join(text), office.choice(GIVEN[:9]) + "1"]


@pytest.mark.parametrize("shared", [0, 250])
def test_the_scale_of_sources_that_differ_throughout_is_learned(shared):
    rows = list(scanned(Office(7), shared))
    entities = [key[1:] if int(key[1:]) < shared else key for key, *_ in rows]
    settings = {"source_column": "from", "clean_sources": True}
    fused, recall = fused_and_recall(rows, ["id", "from", "text", "tag"], entities, **settings)
    assert fused <= 0.01
    assert recall >= 0.95 * bool(shared)


def test_repeats_in_a_clean_source_cost_only_those_records():
    towns = Office(8).words(160)
    write_csv("list.csv", list(enumerate(towns[:60] + towns[:5] * 2)), ["id", "name"])
    write_csv("reference.csv", list(enumerate(towns)), ["id", "name"])
    found = link("list.csv,reference.csv", clean_sources=True).links
    matched = found.filter(pl.col("cluster").is_duplicated(), source="reference")["id"]
    assert set(matched) == set(map(str, range(60)))


def test_a_record_that_sorts_first_changes_few_scores(monkeypatch):
    monkeypatch.setattr(Calibrated, "sampled_records", 300)
    rows, scores = people(1_500)[0], []
    for more in ([], [["a", "Ada Lovelace", "12 Gay Street", "Bath", "555-1815"]]):
        result = link(write_csv("t.csv", more + rows), out="out", pairs=True)
        scores.append(result.table("pairs").cast({"score": float}))
    both = scores[0].join(scores[1], on=["left", "right"])
    assert ((both["score"] - both["score_right"]).abs() > 0.01).mean() < 0.01


def test_weights_for_other_features_are_refused(monkeypatch):
    with np.load(network.WEIGHTS) as weights:
        assert weights["first/field"].shape[1] == len(feature_names.FIELD_FEATURES)
    monkeypatch.setattr(feature_names, "ALL", feature_names.ALL[::-1])
    with pytest.raises(ValueError, match="fitted to other features"):
        network.shipped_networks.__wrapped__()


def test_a_size_in_the_description_keeps_products_apart():
    office, rows, entities = Office(1), [], []
    for _ in range(50):
        brand, line = office.word(), office.word()
        for size in office.sample(["250 ml", "500 ml", "750 ml", "1 l"], 2):
            for _ in range(office.choice([1, 2])):
                described = f"Bottle of {size}, made in Italy"
                rows.append([f"r{len(rows)}", brand, f"{brand} {line} olive oil", described])
                entities.append(f"{brand} {line} {size}")
    header = ["id", "brand", "product name", "description"]
    assert fused_and_recall(rows, header, entities) == (0, 1)
