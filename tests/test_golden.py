"""Golden records, their rules, and the conflicts that remain."""

import polars as pl
import pytest
from helpers import CLASSIC, summary, tables
from people import write_csv
from washing import ADA, NAMES, crowd, washed

from pipeline import Mistake, wash
from pipeline.api import Rule
from pipeline.values.sameness import same_value


@pytest.mark.parametrize("rule", ["agreement", "longest"])
def test_a_golden_record_keeps_any_restriction(rule):
    cells = {
        "HasOptedOutOfEmail": ["false", "true"],
        "do_not_call": ["0", "1"],
        "Verstorben": ["nein", "x"],
        "Marketing Consent": ["Yes", "No"],
        "Status": ["Active donor", "Deceased"],
        "Notes": ["Met at the spring fair", "Do not contact!"],
    }
    usual, odd = zip(*cells.values(), strict=True)
    rows = [*usual, "No"], [*usual, "No"], [*odd, "Y"]
    result = washed([*cells, "VIP"], *rows, rule=rule, ignore_columns="do_not_call")
    assert result.table("golden")[[*cells, "VIP"]].row() == (*odd, "No")


def test_a_restriction_may_be_a_word_for_the_state():
    cells = {
        "Do Not Email": ["Allow", "Do Not Allow"],
        "Deceased": ["Alive", "Deceased"],
        "Opt Out Status": ["Subscribed", "Unsubscribed"],
        "Consent": ["Granted", "Withdrawn"],
        "Permission": ["Allowed", "Denied"],
        "Newsletter": ["Subscribed", "Not subscribed"],
        "Stop Mail": ["N", "Y"],
        "Contact Preference": ["Email", "No contact"],
        "Remarks": ["Likes golf", "Don't call"],
    }
    usual, odd = zip(*cells.values(), strict=True)
    result = washed(list(cells), usual, usual, odd, ignore_columns=",".join(cells))
    assert result.table("golden")[list(cells)].rows() == [odd]


def test_each_address_comes_whole_from_one_member():
    header = [f"{kind} {part}" for part in ("Street", "City", "Zip") for kind in ("Home", "Work")]
    rows = [
        ["12 Hill Street", "", "Bath", "", "", ""],
        ["12 Hill St", "", "Bath", "", "10001", ""],
        ["12 Hill Street", "1 Quay", "Bath", "Hull", "", ""],
        ["9 Elm Way", "", "York", "", "20002", "30003"],
    ]
    golden = washed(header, *rows).table("golden")[header].row()
    assert golden == ("12 Hill St", "1 Quay", "Bath", "Hull", "10001", "")
    rules = {"Home Street": "greatest"}
    golden = washed(header, *rows, rules=rules).table("golden")[header].row()
    assert golden[::2] == ("9 Elm Way", "York", "20002")


def test_conflicts_are_real_disagreements_and_merges_are_pairs_of_ids():
    cells = {
        "street": ["12 Hill Street", "12 HILL ST.", "14 Hill Street"],
        "phone": ["020 7946 0958", "+44 20 7946 0958", "020 7946 0111"],
        "born": ["1971-03-09", "09/03/1971", "1971-09-03"],
        "balance": ["1,200.00", "$1200", "-1,200.00"],
        "contact": ["José A. Roe", "Roe, Jose", "Josef A. Roe"],
        "title": ["Mr", "n/a", "Mrs"],
    }
    usual, respelled, other = zip(*cells.values(), strict=True)
    result = washed(list(cells), usual, usual, usual, respelled, other)
    assert result.table("conflicts").rows() == [
        ("E1", name, chosen, "a0", value, "a4") for name, (chosen, _, value) in cells.items()
    ]
    assert result.table("merges").to_dicts() == [
        {"keep": "a0", "merge": f"a{n}"} for n in range(1, 5)
    ]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("12 Hill Rd.", "12 hill road", True),
        ("Newark (NJ)", "Newark, New Jersey", True),
        ("UC, Berkeley", "University of California at Berkeley", True),
        ("Zoë «Roe»", "Roe, Zoe K", True),
        ("Corp", "Corporation", True),
        ("Rd", "Road", False),
        ("Jon Roe", "John Roe", False),
        ("Ann Roe", "Ann Lee Roe", False),
        ("Coppo, P.", "Coppo, Paul and Lepage, Virginia", False),
        ("ann.roe@mail.example", "roe.ann@mail.example", False),
        ("Иван Петров", "Иван Петрова", False),
    ],
)
def test_a_short_form_is_the_same_value(one, other, is_same):
    assert same_value(pl.Series([one, other]), pl.Series([other, one])).to_list() == [is_same] * 2


def test_merges_has_ids_with_the_signs_that_separate_members():
    ids = ["a;1", "a\\", "a\\;2"]
    write_csv("t.csv", [*crowd(), *([id, *ADA] for id in ids)], NAMES)
    merges = wash("t.csv", out="out").table("merges")
    assert merges.filter(keep=ids[0])["merge"].to_list() == ids[1:]


def golden_of(*rows):
    """Of Ada's records, with these further cells."""
    header = [*NAMES, *"xy"[: len(rows[0])]]
    write_csv("t.csv", [[n, *ADA, *cells] for n, cells in enumerate(rows)], header)
    result = wash("t.csv", ignore_columns=header[len(NAMES) :], **CLASSIC)
    return list(result.table("golden")[header[len(NAMES) :]].row())


def test_tied_columns_take_their_values_from_one_member():
    homes = [["1 Long Winding Road", "Ely"], ["2 Elm Way", "Kingston upon Hull"]]
    assert golden_of(*homes) in homes


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (["-25.00", "25.00", "250.0", "80.00", "80.00"], "80.00"),
        (
            ["NA", "NA", "null", "null", "—", "—", "+1 000 000 0000", "+1 000 000 0000", "Nan"],
            "Nan",
        ),
    ],
)
def test_agreement_minds_signs_and_filler(cells, value):
    assert golden_of(*zip(cells)) == [value]


class Shortest(Rule):
    name = "shortest"

    def pick(self, values):
        return min(values, key=len)


@pytest.mark.parametrize(
    ("rule", "value", "origin"),
    [
        ("agreement", "9", "web:2"),
        ("most-frequent", "9", "web:2"),
        ("longest", "100.5", "shop:1"),
        ({"name": "newest", "by": "seen", "day_first": True}, "12", "crm:7"),
        ({"name": "preferred-source", "order": ["shop", "crm"]}, "100.5", "shop:1"),
        ("least", "9", "web:2"),
        ("greatest", "100.5", "shop:1"),
        ("mean", "32.625", None),
        ("median", "10.5", None),
        ("any", "9", "web:2"),
        ("all-values", "12; 100.5; 9", None),
        ("shortest", "9", "web:2"),
    ],
)
def test_rules(rule, value, origin, register):
    register(Shortest)
    seen = ["2024-01-05", "3 March 2024", "", "2025-06-01", "", "n/a", "04/03/2024", "2026-01-01"]
    amounts = ["100.5", "9", "9", "N/A", "N/A", "N/A", "12", ""]
    sources = ["shop", *["web"] * 5, "crm", "crm"]
    rows = [[n, *row, *ADA] for n, row in enumerate(zip(sources, seen, amounts, strict=True), 1)]
    write_csv("t.csv", rows, ["id", "from", "seen", "size", *NAMES[1:]])
    settings = {"source_column": "from", "ignore_columns": "seen,size", "rules": {"size": rule}}
    result = wash("t.csv", **settings, **CLASSIC)
    (golden,), (origins,) = (result.table(name).to_dicts() for name in ("golden", "origins"))
    assert (golden["size (2)"], origins["size"]) == (value, origin)
    assert (golden["size"], golden["members"][:12], golden["last"]) == (
        8,
        "crm:7;crm:8;",
        "Lovelace",
    )
    assert result.table("cleaned").rows() == [tuple(map(str, row)) for row in rows]


def test_rules_pass_over_mistyped_dates_and_count_them():
    seen = ["2024-01-05", "2024-13-40", "2025-06-01", "2O26-01-01", "2023-02-02"]
    rows = [[n, day, f"plan {n}", *ADA] for n, day in enumerate(seen)]
    write_csv("t.csv", rows, ["id", "seen", "plan", *NAMES[1:]])
    rules = {"seen": "greatest", "plan": {"name": "newest", "by": "seen"}}
    result = wash("t.csv", ignore_columns="seen,plan", rules=rules, **CLASSIC)
    assert result.table("golden")["seen", "plan"].rows() == [("2025-06-01", "plan 2")]
    assert "'seen' could not be read in 2 of 5 records" in " ".join(result.summary["notes"])


@pytest.mark.parametrize(
    ("rules", "saying"),
    [
        ({"twon": "longest"}, "Did you mean 'town'"),
        ({"town": {"name": "newest", "by": "when"}}, "'when', but there is no such column"),
        (
            {"town": {"name": "newest", "by": "born"}},
            "'03-04-1971' in 'born' could have its day or its month",
        ),
        ({"born": "greatest"}, "'03-04-1971' in 'born' could have its day or its month"),
        ({"born": {"name": "newest", "by": "town"}}, "'Bath' in 'town' is no date"),
        ({"town": {"name": "preferred-source", "order": ["crm"]}}, "no source 'crm'"),
    ],
)
def test_bad_rules(rules, saying):
    write_csv(
        "t.csv", [["1", "Bath", "03/04/1971"], ["2", "bath", "03-04-1971"]], ["id", "town", "born"]
    )
    with pytest.raises(Mistake, match=saying):
        wash("t.csv", rules=rules, **CLASSIC)


def test_tables_do_not_depend_on_parts(table):
    for parts in (1, 5):
        wash(table, out=f"in {parts}", parts=parts)
    assert tables("in 1") == tables("in 5")
    assert summary("in 1")["corrections"] > 20
