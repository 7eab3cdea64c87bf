"""Answers that generalise, the questions that ask for them, and the quality that they measure."""

import math
import random
import shutil
from collections import Counter
from itertools import combinations, islice
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import yaml
from customers import customers
from helpers import clusters, redone, summary, tables
from people import people, write_csv

from dwm_plugins.menders.slips import Slips
from pipeline import explain, link, wash
from pipeline.review.intervals import precision, recall

HEADER = ["id", "first", "last", "born", "street", "town", "phone", "plan"]


def accounts(size, seed=1, prefix="r"):
    """Write people with two records each. A steward takes another `plan` for another account.

    Returns the pairs that the steward calls the same, and those that the steward calls different.
    """
    chance, rows, same, different = random.Random(seed), [], [], []
    for number, person in enumerate(islice(customers(seed, copies=[1]), size)):
        first, last, _, born, street, town, phone, _ = person.usual
        plans = chance.sample(["gold", "silver", "bronze", "basic"], 2)
        plans = plans if number % 2 else plans[:1] * 2
        pair = f"{prefix}{number}a", f"{prefix}{number}b"
        rows += [
            [*one[:1], first, last, born, street, town, phone, one[1]]
            for one in zip(pair, plans, strict=True)
        ]
        (different if number % 2 else same).append(pair)
    write_csv("t.csv", rows, HEADER)
    return same, different


def verdicts(same=(), different=()):
    rows = [*(("same", *pair) for pair in same), *(("different", *pair) for pair in different)]
    return write_csv("v.csv", rows, ["verdict", "left", "right"])


def linked(pairs, out="out"):
    found = clusters(out)
    return sum(frozenset(pair) in found for pair in pairs)


def questions():
    rows = list(openpyxl.load_workbook("out/review.xlsx").active.values)[1:]
    return [(left, right) for _, _, _, left, right, *_ in rows]


@pytest.fixture
def pairs():
    return accounts(200)


def test_answers_about_one_pattern_change_all_its_pairs(pairs, capsys):
    same, different = pairs
    link("t.csv", out="out")
    assert (linked(same), linked(different)) == (100, 100)
    link("t.csv", out="out", verdicts=verdicts(same[:5], different[:25]))
    assert (linked(same), linked(different)) == (100, 0)
    assert summary()["learned"]["other_pairs_changed"] == 75
    assert "the answers changed 75 other pairs" in capsys.readouterr().out
    assert not redone() & {"Tokenize", "Block", "Compare"}
    assert "the answers taught" in str(explain("t.csv", list(different[-1]), out="out"))


def test_answers_of_only_one_kind_leave_other_patterns_alone(pairs):
    same, different = pairs
    link("t.csv", out="out", verdicts=verdicts(different=different[:25]))
    assert (linked(same), linked(different)) == (100, 0)


def test_a_handful_of_answers_bind_and_change_nothing_else(pairs):
    same, different = pairs
    link("t.csv", out="out", verdicts=verdicts(different=[*different[:2], same[0]]))
    assert (linked(same), linked(different)) == (99, 98)


def test_one_wrong_answer_in_ten_binds_and_misleads_no_further(pairs):
    same, different = pairs
    wrong_same, wrong_different = different[27:30], same[18:20]
    given = verdicts([*same[:18], *wrong_same], [*different[:27], *wrong_different])
    link("t.csv", out="out", verdicts=given)
    assert (linked(same), linked(different)) == (98, 3)


def test_what_was_learned_outlasts_the_records_and_keeps_none_of_their_text(pairs):
    same, different = pairs
    link("t.csv", out="out", verdicts=verdicts(same[:5], different[:25]))
    surname = Path("t.csv").read_text().splitlines()[1].split(",")[2]
    same, different = accounts(200, seed=2, prefix="n")
    for _ in range(2):
        Path("out/links.csv").unlink()
        link("t.csv", out="out")
        assert (linked(same), linked(different)) == (100, 0)
    assert redone() <= {"Verdicts"}
    assert surname not in str(pl.read_parquet_metadata("out/entities.parquet"))


def test_without_a_learner_answers_only_bind(pairs):
    same, different = pairs
    link("t.csv", out="out", verdicts=verdicts(same[:5], different[:25]), learner=None)
    assert linked(different) == 75
    link(config="out/settings.yaml", out="out")
    assert linked(different) == 75


def test_taught_scores_are_the_same_in_any_number_of_parts(pairs):
    same, different = pairs
    given = {"verdicts": verdicts(same[:5], different[:8]), "pairs": True}
    wash("t.csv", out="out", **given)
    wash("t.csv", out="parts", parts=5, **given)
    for name in ("pairs.csv", "links.csv", "review.xlsx"):
        assert Path("out", name).read_bytes() == Path("parts", name).read_bytes()


def test_answers_that_amount_to_a_rule_print_it(pairs, capsys):
    same, different = pairs
    link("t.csv", out="out", verdicts=verdicts(same[:5], different[:6]))
    printed = capsys.readouterr().err.partition("add it to the settings:\n")[2].splitlines()[:2]
    assert yaml.safe_load("\n".join(printed)) == {"constraints": {"never_if_different": ["plan"]}}
    link("t.csv", out="other", verdicts=verdicts([*same[:5], *different[6:9]], different[:6]))
    assert summary("other")["learned"]["suggested_constraints"] == {}


def test_a_suggestion_keeps_the_given_columns_and_does_not_repeat_a_rule():
    rows = [[f"{n}{end}", f"{end}{n}", f"user{n}@x.org", ""] for n in range(6) for end in "ab"]
    data = write_csv("t.csv", rows, ["id", "name", "email", "vat"])
    given = {"verdicts": verdicts([(f"{n}a", f"{n}b") for n in range(6)]), "threshold": 1}
    for column, suggested in (("vat", {"always_if_same": ["vat", "email"]}), ("email", {})):
        link(data, out="out", constraints={"always_if_same": [column]}, **given)
        assert summary()["learned"]["suggested_constraints"] == suggested


def test_the_workbook_alone_finds_and_mends_a_confident_collapse(pairs):
    same, different = pairs
    answers, given = [], {}
    for _ in range(3):
        wash("t.csv", out="out", review_pairs=20, **given)
        assert not {*questions()} & {*answers}
        answers += questions()
        given["verdicts"] = verdicts({*answers} & {*same}, sorted({*answers} - {*same}))
    link("t.csv", out="out", **given)
    assert (linked(same), linked(different)) == (100, 0)


def test_nothing_is_asked_that_earlier_answers_imply():
    write_csv(
        "t.csv", [[name, "Ann Lee", "12 Oak Road"] for name in "abcd"], ["id", "name", "street"]
    )
    wash("t.csv", out="out")
    assert {*questions()} == {*combinations("abcd", 2)}
    wash("t.csv", out="out", verdicts=verdicts([("a", "b"), ("b", "c")], [("c", "d")]))
    assert questions() == []


def test_an_unsure_pair_is_not_asked_again():
    accounts(30)
    wash("t.csv", out="out", review_pairs=10)
    first = questions()
    unsure = write_csv("v.csv", [("unsure", *pair) for pair in first], ["verdict", "left", "right"])
    wash("t.csv", out="out", review_pairs=10, verdicts=unsure)
    assert len({*questions()} - {*first}) == 10


def test_sampled_answers_measure_precision_and_confidence_does_not(pairs, capsys):
    same, different = pairs
    wash("t.csv", out="out", learner=None, review_pairs=100)
    assert summary()["measured"]["precision"] is None
    assert "Nothing has been measured yet" in Path("out/report.html").read_text()
    asked = questions()
    given = verdicts({*asked} & {*same}, sorted({*asked} - {*same}))
    wash("t.csv", out="out", learner=None, verdicts=given)
    found, truth = summary()["measured"]["precision"], 100 / (100 + linked(different))
    assert found["low"] < truth < found["high"] < found["low"] + 0.25
    assert f"precision {found['estimate']:.3f} (90% interval" in capsys.readouterr().out
    assert f"{found['low']:.3f} to {found['high']:.3f}" in Path("out/report.html").read_text()
    link(Path("t.csv").rename("february.csv"), out="out", learner=None)
    assert summary()["measured"]["precision"] == found


def test_skipped_pairs_are_as_often_wrong_as_the_answered_ones_were():
    same = [None] * 10 + [True, False] * 10
    sample = pl.DataFrame({"same": same, "draw": [n / 30 for n in range(30)]})
    found = precision(sample.with_columns(weight=1.0, alike=1), math.inf, linked_pairs=20)
    assert found.estimate == (10 + 5) / 20


def test_answers_that_were_not_sampled_measure_nothing(pairs):
    link("t.csv", out="out", verdicts=verdicts(pairs[0][:20]))
    assert summary()["measured"]["precision"] is None


def drawn(truths, weights, answered, chance):
    table = pl.DataFrame({"same": truths, "weight": weights}).with_columns(alike=1)
    table = table.with_columns(draw=pl.Series([chance.random() for _ in truths]) / pl.col("weight"))
    sample = table.sort("draw").head(answered + 1)
    return sample.with_columns(same=pl.when(pl.int_range(pl.len()) < answered).then("same"))


@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_the_intervals_hold_the_true_value_nine_times_in_ten(share):
    chance, held = random.Random(1), Counter()
    for _ in range(60):
        truths = [chance.random() < share for _ in range(1_000)]
        sample = drawn(truths, [1.0] * 1_000, 100, chance)
        right, left = sum(truths), 1_000 - (~sample["same"]).sum()  # Answers undo the wrong links.
        found = precision(sample, sample["draw"][-1], left)
        held["precision"] += found.low <= right / left <= found.high

        weights = [chance.choice([0.02, 0.1, 0.6]) for _ in range(1_000)]
        truths = [chance.random() < (1 - share) * weight for weight in weights]
        sample = drawn(truths, weights, 40, chance)
        linked = 300 + sample["same"].sum()
        found = recall(sample, sample["draw"][-1], linked)
        held["recall"] += found.low <= linked / (300 + sum(truths)) <= found.high
    assert min(held.values()) >= 0.85 * 60


def test_new_answers_clean_only_the_changed_clusters_and_give_a_whole_runs_tables(monkeypatch):
    mended, mend = [], Slips.mend
    monkeypatch.setattr(
        Slips, "mend", lambda self, work: mended.append(work.members.size) or mend(self, work)
    )
    for out in ("out", "whole"):
        wash(write_csv("t.csv", people(400)[0]), out=out, parts=3)
    a, b, c, d = sorted(sorted(one) for one in clusters() if len(one) > 2)[:4]
    # The second file changes no cluster, so the first one's changes are listed again.
    for verdicts in ([[a[0], b[0], "same"], [*c[:2], "different"]], [[*d[:2], "same"]]):
        write_csv("v.csv", verdicts, ["left", "right", "verdict"])
        shutil.rmtree("whole/.work")
        wash("t.csv", out="whole", verdicts="v.csv")
        mended.clear()
        wash("t.csv", out="out", verdicts="v.csv", parts=3)
        assert 0 < sum(mended) < 200
        assert redone().isdisjoint({"Tokenize", "Block", "Compare", "Tally"})
        assert tables() == tables("whole")
    Path("out/links.csv").unlink()
    wash("t.csv", out="out", verdicts="v.csv", parts=3)
    assert redone().isdisjoint({"Select", "Gather", "Mend", "Golden", "Conflicts"})
    assert tables() == tables("whole")
