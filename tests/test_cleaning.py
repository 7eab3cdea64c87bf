"""Golden records, corrections, and users' text in the results."""

import csv
from pathlib import Path

import polars as pl
import pytest
from cleaning import figures
from helpers import CLASSIC, clusters, links, summary, tables
from hypothesis import given
from hypothesis import strategies as st
from people import HEADER, people, write_csv

from dwm_plugins.menders.words import LETTERS, words
from pipeline import Mistake, wash
from pipeline.api import Mender, Rule, plugin_named
from pipeline.reading.formulas import inert, restored

NAMES = ["id", "first", "last", "street", "town", "phone", "email"]
ADA = ["Augusta", "Lovelace", "12 Hill Street", "Bath", "555-201-1815", "ada@example.org"]


def crowd():
    return [[key, *[*name.split(), "", ""][:2], *rest, ""] for key, name, *rest in people(80)[0]]


def corrections(verdicts=None, **changed):
    """What is corrected in a third record of Ada's that has these cells."""
    third = list((dict(zip(NAMES[1:], ADA, strict=True)) | changed).values())
    rows = [*crowd(), ["a1", *ADA], ["a2", *ADA], ["a3", *third]]
    result = wash(write_csv("t.csv", rows, NAMES), out="out", verdicts=verdicts)
    assert frozenset({"a1", "a2", "a3"}) in clusters()
    found = result.table("corrections").filter(pl.col("record").str.starts_with("a"))
    cleaned = result.table("cleaned").row(-1, named=True)
    assert all(cleaned[column] == new for _, column, _, new, _ in found.rows())
    return {column: (new, reason) for _, column, _, new, reason in found.rows()}


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({"last": "Lovleace"}, {"last": ("Lovelace", "typo")}),
        ({"street": "12 HLIL ST"}, {"street": ("12 HILL ST", "typo")}),
        ({"street": "12 Hlil Stret"}, {"street": ("12 Hill Street", "typo")}),
        ({"street": "12 HILLSTREET"}, {"street": ("12 HILL STREET", "split or joined")}),
        ({"phone": "555-201-1851"}, {"phone": ("555-201-1815", "typo")}),
        ({"last": "Love lace"}, {"last": ("Lovelace", "split or joined")}),
        ({"street": "12 HillStreet"}, {"street": ("12 Hill Street", "split or joined")}),
        (
            {"first": "Lovelace", "last": "Augusta"},
            {"first": ("Augusta", "wrong column"), "last": ("Lovelace", "wrong column")},
        ),
        (
            {"email": ADA[4], "phone": ""},
            {"phone": (ADA[4], "wrong column"), "email": ("", "wrong column")},
        ),
    ],
)
def test_slips_are_mended(changed, expected):
    assert corrections(**changed) == expected


@pytest.mark.parametrize(
    "changed",
    [
        {"last": "Byron"},
        {"street": "99 Mill Street"},
        {"street": "14 Hill Street"},
        {"street": "12 Hill St", "first": "AUGUSTA", "phone": "1 (555) 201 1815"},
        {"first": "A"},
        {"phone": "555-777-1234"},
        {"town": ""},
        {"last": "Lovelacé"},
        {"last": "Løvelace"},
        {"first": "Augusto"},
        {"street": "12 Mill Street"},
        {"email": "ida@example.org"},
    ],
)
def test_real_differences_are_left(changed):
    assert corrections(**changed) == {}


def test_a_name_of_the_other_sex_is_left_where_a_verdict_has_joined_the_records():
    verdicts = write_csv("v.csv", [["a1", "a3", "same"]], ["left", "right", "verdict"])
    assert corrections(verdicts, first="August") == {}


def test_a_name_stays_in_the_column_where_it_is_commoner():
    others = crowd()
    for row in others[:6]:
        row[1] = ADA[0]
    swapped = [ADA[1], ADA[0], *ADA[2:]]
    rows = [*others, ["a1", *swapped], ["a2", *swapped], ["a3", *ADA]]
    result = wash(write_csv("t.csv", rows, NAMES), out="out")
    assert frozenset({"a1", "a2", "a3"}) in clusters()
    assert "a3" not in result.table("corrections")["record"]


def test_amounts_and_dates_are_left():
    forms = ["1#50000", "090#1971", "2#00000000", "4 #06 133", "-1#5050075", "2021 03 1#"]
    forms += ["2021031#1230", "12 Ju%i 2021"]
    numbers = [
        [one.replace("#", a).replace("%", b) for one in forms] for a, b in ("2n", "2n", "3l")
    ]
    rows = [[f"a{n}", *ADA, *cells] for n, cells in enumerate(numbers)]
    header = [*NAMES, *forms]
    result = wash(
        write_csv("t.csv", rows, header), mender={"certainty": 0}, method="classic", threshold=0.5
    )
    assert (result.summary["clusters"], result.summary["corrections"]) == (1, 0)


def washed(header, *rows, **settings):
    """Ada's records with these further cells, in one cluster."""
    write_csv(
        "t.csv", [[f"a{n}", *ADA[:2], *row] for n, row in enumerate(rows)], NAMES[:3] + header
    )
    same = [["a0", f"a{n}", "same"] for n in range(1, len(rows))]
    write_csv("v.csv", same, ["left", "right", "verdict"])
    return wash("t.csv", verdicts="v.csv", mender={"certainty": 0}, **CLASSIC, **settings)


def test_references_and_real_words_are_no_typos():
    header = ["order_no", "account", "voucher code", "item", "Artikel", "tv"]
    usual = [
        "4500012301",
        "88-01234-501",
        "QRTX-ZKPA1",
        "Cable Stand",
        "Tasse für Tee",
        "Sony XBRA-40",
    ]
    other = [
        "4500012302",
        "88-01234-511",
        "QRTX-ZKPB1",
        "Table Stand",
        "Kasse für Tee",
        "Sony XBSA-40",
    ]
    assert washed(header, usual, usual, other).table("corrections").is_empty()


@given(st.lists(st.text("aZé@[`{_09/: -", max_size=6), max_size=5))
def test_words_are_those_of_their_pattern(cells):
    texts = pl.Series(cells, dtype=pl.String)
    found = words(texts).sort("row", maintain_order=True).rows()
    expected = texts.str.extract_all(LETTERS).to_list()
    assert found == [(row, word) for row, some in enumerate(expected) for word in some]


def test_a_date_of_birth_is_mended_only_if_it_is_impossible():
    days = ["1815-12-10", "1815-12-10", "18155-12-10", "1815-12-11"]
    assert washed(["born"], *zip(days[:3])).table("corrections")["new"].to_list() == [days[0]]
    assert washed(["born"], *zip(days[:2] + days[3:])).table("corrections").is_empty()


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


def test_quality_on_customers_whose_right_values_are_known(tmp_path):
    found = figures(3_000, tmp_path)
    assert found["corrections right"] >= 0.99
    assert found["errors mended"] >= 0.4
    assert found["golden values right"] > found["a random member's"] + 0.05
    assert found["addresses not mixed"] == 1
    assert found["ids kept after 10% more"] >= 0.98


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


RUN = ["=1+1", "+SUM(A1)", "-2+3", "@SUM(1)", "\t=cmd|' /C calc'!A0", "'=1+1", "- a note"]
LEFT_ALONE = ["-5", "-1,234.50", "+44 (0)20 7946-0958", "@alice", "-Kx9", "'tis", "a=b", "007", "-"]
LEFT_ALONE += ["-1 234,50", "-5 €", "-1'234.50", "+1 212 555 0100 Ext. 4", "+49\xa030 12\u201334"]


def test_formulas_are_inert_in_csv_exact_in_parquet_and_restored_only_from_our_results():
    cells = RUN + LEFT_ALONE
    write_csv("t.csv", [[cell, cell] for cell in cells], ["id", "=name"])
    result = wash("t.csv", out="out", **CLASSIC)
    safe = [f"'{cell}" for cell in RUN] + LEFT_ALONE
    with Path("out/cleaned.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["id", "'=name"], *([cell, cell] for cell in safe)]
    assert {row["id"] for row in links()} == set(safe)
    assert set(result.links["id"]) == set(cells)

    Path("copy.csv").write_bytes(Path("out/cleaned.csv").read_bytes())
    for data, name, expected in (("out/cleaned.csv", "=name", cells), ("copy.csv", "'=name", safe)):
        wash(data, out="again", format="parquet", **CLASSIC)
        assert pl.read_parquet("again/cleaned.parquet")[name].to_list() == expected
    assert not list(Path("again").glob("*.csv"))
    assert pl.read_parquet("again/links.parquet").schema["confidence"] == pl.Float64


@given(st.lists(st.text("'=+-@ 1a(\t", max_size=5)))
def test_inert_cells_come_back_exactly(cells):
    assert restored(inert(pl.Series(cells, dtype=pl.String))).to_list() == cells


def two_files(billing_header, billing_row):
    rows, entities = people(400)
    first = dict(reversed(list(zip(entities, rows, strict=True))))
    write_csv("crm.csv", [[n, *row[1:]] for n, row in enumerate(first.values())])
    others = [(e, row) for e, row in zip(entities, rows, strict=True) if row is not first[e]]
    write_csv(
        "web.csv",
        [[n, *billing_row(*row[1:])] for n, (_, row) in enumerate(others)],
        billing_header,
    )
    truth = [[f"crm:{n}", e] for n, e in enumerate(first)]
    write_csv(
        "truth.csv", truth + [[f"web:{n}", e] for n, (e, _) in enumerate(others)], ["id", "entity"]
    )


def test_files_whose_columns_differ_in_name_and_order():
    two_files(
        ["no", "tel", "Town", "who", "road"],
        lambda name, street, town, phone: [phone, town, name, street],
    )
    result = wash("crm.csv,web.csv", id_column="id,no", truth="truth.csv")
    assert result.summary["metrics"]["f1"] > 0.97
    assert result.table("cleaned").columns == [*HEADER, "source"]
    assert "'tel' as 'phone'" in result.summary["notes"][0]
    apart = wash("crm.csv,web.csv", id_column="id,no", same_columns={"tel": None, "road": "street"})
    assert apart.summary["evidence_columns"] == [*HEADER[1:], "tel"]


def test_a_column_of_few_values_is_matched_and_one_kept_apart_is_no_slip():
    rows = [
        [key, name, street, ["Bath", "Hull", "York", "Ely", "Rye"][entity % 5], phone]
        for (key, name, street, _, phone), entity in zip(*people(200), strict=True)
    ]
    write_csv("crm.csv", rows)
    write_csv("web.csv", rows[:60], ["id", "name", "street", "city", "phone"])
    assert wash("crm.csv,web.csv").summary["evidence_columns"] == HEADER[1:]
    apart = wash("crm.csv,web.csv", same_columns={"city": None})
    assert "wrong column" not in apart.table("corrections")["reason"]


def test_one_files_column_may_be_several_in_another():
    two_files(
        ["id", "given", "family", "street", "town", "phone"],
        lambda name, *rest: [*[*name.split(), "", ""][:2], *rest],
    )
    result = wash("crm.csv,web.csv", truth="truth.csv")
    assert result.summary["metrics"]["f1"] > 0.97
    assert "'given' as a part of 'name'" in result.summary["notes"][0]
    assert result.table("cleaned").columns == [*HEADER, "given", "family", "source"]


class OnlyTypos(Mender):
    name = "only-typos"

    def mend(self, work):
        slips = plugin_named("mender", "slips").mend(work)
        return slips.map(lambda part: part.filter(reason="typo"))


def test_a_mender_can_build_on_the_default_one(table, register):
    register(OnlyTypos)
    typos = wash(table, out="all").table("corrections").filter(reason="typo")
    assert typos.height
    assert wash(table, out="out", mender="only-typos").table("corrections").equals(typos)
