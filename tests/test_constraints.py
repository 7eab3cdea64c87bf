"""Rules that whole clusters obey, and how they rank with verdicts."""

import csv
from pathlib import Path

import polars as pl
import pytest
from helpers import CLASSIC, clusters, fails, redone, summary
from people import people, write_csv

import pipeline
from pipeline import Mistake, link
from pipeline.api import Comparator, Constraint

HEADER = ["id", "name", "born", "phone", "vat"]


class ByName(Comparator):
    """Links the records that have the same first word."""

    name = "by-name"

    def score(self, left, right):
        return float(left[0] == right[0])


@pytest.fixture
def run(register):
    """Link rows by their names under some constraints, and return the clusters as sorted texts."""
    register(ByName)

    def linked(rows, verdicts=(), **settings):
        constraints = {
            k: settings.pop(k) for k in list(settings) if k.endswith(("_same", "_different"))
        }
        if verdicts:
            settings["verdicts"] = write_csv("v.csv", verdicts, ["verdict", "left", "right"])
        padded = [[*row, *[""] * (len(HEADER) - len(row))] for row in rows]
        settings = {"comparator": "by-name", "constraints": constraints, **settings}
        link(write_csv("t.csv", padded, HEADER), out="out", **settings)
        return sorted("".join(sorted(cluster)) for cluster in clusters())

    return linked


def clashes():
    return list(csv.reader(Path("out/clashes.csv").read_text().splitlines()))[1:]


@pytest.mark.parametrize("closure", ["average", "transitive", "cliques"])
@pytest.mark.parametrize("parts", [1, 3])
def test_a_blank_does_not_bridge_two_values(run, closure, parts):
    rows = [["a", "Ann", "1980-03-04"], ["b", "Ann", ""], ["c", "Ann", "1981-07-09"]]
    assert run(rows, never_if_different=["born"], closure=closure, parts=parts) == ["ab", "c"]


@pytest.mark.parametrize(
    ("column", "one", "other", "are_equal"),
    [
        ("born", "1980-03-24", "24/03/1980", True),
        ("born", "1980-03-24", "March 24, 1980", True),
        ("born", "1980-03-24 00:00:00", "24.3.1980", True),
        ("born", "1980-03-24", "1980-03-25", False),
        ("born", "1980-03-24", "unknown", None),
        ("born", "1900-01-01", "1900-01-01", None),
        ("phone", "+44 20 7946 0958", "020 7946 0958", True),
        ("phone", "(415) 555-2671", "1-415-555-2671", True),
        ("phone", "(415) 555-2671", "(415) 555-2617", False),
        ("phone", "000-000-0000", "000-000-0000", None),
        ("vat", "DE 812 526 315", "812526315", True),
        ("vat", "DE812526315", "DE812526351", False),
        ("vat", "n/a", "n/a", None),
    ],
)
def test_spellings_are_equal_typos_differ_and_filler_decides_nothing(
    run, column, one, other, are_equal
):
    def rows(first, second):
        gap = [""] * (HEADER.index(column) - 2)
        return [["a", first, *gap, one], ["b", second, *gap, other]]

    roles = {"born": "birth_date", "phone": "phone", "vat": "tax_number"}
    kept = run(rows("Ann", "Ann"), never_if_different=[column], roles=roles)
    joined = run(rows("Ann", "Bea"), always_if_same=[column], roles=roles)
    assert (kept == ["ab"], joined == ["ab"]) == (are_equal is not False, are_equal is True)


def test_a_decimal_point_and_a_sign_are_no_punctuation(run):
    rows = [
        [n, "Ann", "", "", v] for n, v in zip("abcd", ["1.5", "1.50", "15", "-15"], strict=True)
    ]
    assert run(rows, never_if_different=["vat"], roles={"vat": "other"}) == ["ab", "c", "d"]


@pytest.mark.parametrize("is_ignored", [False, True])
@pytest.mark.parametrize(
    ("column", "values"),
    [
        (
            "phone",
            [["+44 20 7946 0958", "020 7946 0958"], ["(415) 555-2671", "4155552671.0"]],
        ),
        (
            "born",
            [["03/04/1980", "1980-04-03 00:00:00+01:00"], ["24/03/1980 12:00:00 AM", "1980-03-24"]],
        ),
        ("email", [["Ann Lee <Ann.Lee@x.org>", "mailto:ann.lee@x.org"], ["annlee@x.org"]]),
        ("suffix", [["Jr.", "Junior"], ["Snr", "SR"], ["V"]]),
        ("sex", [["M", "male"], ["F", "Female"], ["U"], ["U"]]),
        (
            "sum",
            [["1.125", "1.1250"], ["-1.125"], ["1,125", "1.125,00 €"], [".5", "0,50"], ["5"]],
        ),
    ],
)
def test_a_rule_reads_a_column_alike_whether_or_not_it_is_compared(
    register, column, values, is_ignored
):
    register(ByName)
    groups = [{f"r{n}x{m}": cell for m, cell in enumerate(one)} for n, one in enumerate(values)]
    rows = [[name, name, cell] for group in groups for name, cell in group.items()]
    link(
        write_csv("t.csv", rows, ["id", "name", column]),
        out="out",
        comparator="by-name",
        tokenizer="splitter",
        constraints={"always_if_same": [column]},
        ignore_columns=[column] * is_ignored,
    )
    assert set(clusters()) == set(map(frozenset, groups))


def test_a_stand_in_for_an_unknown_birthday_decides_nothing(run):
    rows = [[name, "Ann", "1980-01-01"] for name in "abcde"] + [["f", "Ann", "1980-03-24"]]
    assert run(rows, never_if_different=["born"]) == ["abcdef"]


def test_explain_names_the_rule_and_no_other_cause(run):
    run([["a", "Ann", "1980-03-04"], ["b", "Ann", "1981-07-09"]], never_if_different=["born"])
    reasons = pipeline.explain("t.csv", ["a", "b"], out="out").reasons
    assert reasons[2:] == ["Their clusters are kept apart by never_if_different: born."]


def test_a_list_of_columns_agrees_only_as_a_whole(run):
    rows = [
        ["a", "Ann", "1980-03-24", "415 555 2671"],
        ["b", "Bea", "1980-03-24", "415 555 2671"],
        ["c", "Cat", "1980-03-24", "415 555 9000"],
        ["d", "Dot", "1980-03-24"],
        ["e", "Eve", "1980-03-24"],
    ]
    assert run(rows, always_if_same=[["born", "phone"]]) == ["ab", "c", "d", "e"]


def test_always_needs_no_candidates_and_joins_whole_clusters(run):
    rows = [["a", "Ann", "", "", "X77"], ["b", "Ann"], ["c", "Bea", "", "", "X77"], ["d", "Bea"]]
    assert run(rows, always_if_same=["vat"], ignore_columns=["vat"]) == ["abcd"]
    assert summary()["candidates"] == 2


def test_never_beats_always_and_the_rest_of_the_group_is_joined(run):
    births = ["1980-03-24", "1990-01-15", "1990-01-15"]
    rows = [[n, n * 3, born, "", "X77"] for n, born in zip("abc", births, strict=True)]
    assert run(rows, always_if_same=["vat"], never_if_different=["born"]) == ["a", "bc"]
    assert {tuple(row[2:]) for row in clashes()} == {
        ("always_if_same: vat", "never_if_different: born")
    }
    assert "never_if_different: born beat always_if_same: vat for 'a'" in summary()["notes"][-1]


def test_a_verdict_beats_either_rule(run):
    rows = [
        ["a", "Ann", "1980-03-24"],
        ["b", "Ann", "1980-03-24"],
        ["c", "Ann", "1980-03-25"],
        ["d", "Dot", "", "", "X77"],
        ["e", "Eve", "", "", "X77"],
    ]
    verdicts = [["same", "a", "c"], ["different", "d", "e"]]
    rules = {"always_if_same": ["vat"], "never_if_different": ["born"]}
    assert run(rows, verdicts, **rules) == ["abc", "d", "e"]
    assert clashes() == [
        ["a", "c", "never_if_different: born", "a verdict"],
        ["d", "e", "always_if_same: vat", "a verdict"],
    ]


def test_a_value_that_too_many_records_have_is_reported_and_left_out(run):
    rows = [[f"r{n}", f"name{n}", "", "", "HEAD OFFICE" if n < 30 else f"X{n}"] for n in range(60)]
    rows += [["y", "Yan", "", "", "X59"]]
    found = run(rows, always_if_same=["vat"])
    assert (len(found), "r59y" in found) == (60, True)
    assert "'headoffice' (30)" in summary()["warnings"][0]


def test_an_unknown_column_is_refused_before_any_matching(table):
    message = fails("Wash", "--data", table, "--settings", "constraints: {always_if_same: [phoen]}")
    assert "always_if_same names 'phoen', which is no column. Did you mean 'phone'?" in message
    assert not Path("people-washed").exists()


def test_an_unknown_constraint_is_refused(table):
    with pytest.raises(Mistake, match="Did you mean 'never_if_different'"):
        link(table, constraints={"never_if_diferent": ["born"]})


def test_a_new_rule_reuses_the_scores_and_is_kept_in_the_settings(table):
    link(table, out="out", **CLASSIC)
    link(table, out="out", constraints={"never_if_different": "phone"}, **CLASSIC)
    assert not redone() & {"Tokenize", "Block", "Compare"}
    expected = clusters()
    link(config="out/settings.yaml", out="again")
    assert clusters("again") == expected


def test_a_query_obeys_the_rules(register):
    register(ByName)
    rows = [["a", "Ann", "1980-03-24", "", "X7"], ["b", "Ann", "1991-01-02", "", ""]]
    data = write_csv("t.csv", [*rows, ["c", "Cat", "", "", "X7"]], HEADER)
    rules = {"always_if_same": ["vat"], "never_if_different": ["born"]}
    sql = "SELECT MIN(id) AS a, MAX(id) AS z FROM data GROUP BY ENTITY WITH MATCHER by-name"
    found = pipeline.query(data, sql, constraints=rules)
    assert sorted(row["a"] + row["z"] for row in found) == ["ac", "bb"]


class Alternating(Constraint):
    """Keeps odd records from even ones."""

    name = "alternating"

    def cannot_link(self, work):
        parity = {"rule": pl.lit("parity"), "value": pl.col("record") % 2}
        return work.records.map(lambda part: part.select("record", **parity))


def test_a_plugin_adds_a_constraint(run, register):
    register(Alternating)
    assert run([[n, "Ann"] for n in "abcd"], constraints={"alternating": None}) == ["ac", "bd"]


def test_the_default_method_obeys_both_rules_in_any_number_of_parts():
    rows, _ = people(300)
    data = write_csv("people.csv", rows)
    rules = {"always_if_same": ["phone"], "never_if_different": ["town"]}
    link(data, out="out", constraints=rules)
    link(data, out="parts", constraints=rules, parts=4)
    assert clusters() == clusters("parts")
    table = pl.read_csv(data, infer_schema=False)
    towns = dict(table.select("id", pl.col("town").str.to_lowercase()).rows())
    assert all(len({towns[record] for record in one} - {None}) <= 1 for one in clusters())


def test_a_final_sign_is_no_punctuation(run):
    rows = [
        [name, "Ann", "", "", group] for name, group in zip("abc", ["A+", "a +", "A-"], strict=True)
    ]
    assert run(rows, never_if_different=["vat"], roles={"vat": "other"}) == ["ab", "c"]
