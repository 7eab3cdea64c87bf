"""A data steward's loop: wash, review, and again next month. docs/tutorial.md tells this story."""

from pathlib import Path

import polars as pl
import pytest
from helpers import (
    CLASSIC,
    ROOT,
    clusters,
    examples,
    fails,
    succeeds,
    summary,
    tables,
)
from steward import ADA, ALAN, GRACE, answer, changes, entities, month, verdicts

from pipeline import Mistake, link, wash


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
