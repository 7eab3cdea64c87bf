"""Every plugin is given its settings, is fitted once, and has its model wherever it is used."""

import openpyxl
import polars as pl
import pytest
from helpers import CLASSIC, clusters, redone
from people import write_csv

import pipeline
from pipeline import api
from pipeline.planning import plan
from pipeline.registry import installed
from pipeline.tasks import request
from pipeline.tasks.explain import Explain
from pipeline.tasks.processes import run_here
from pipeline.testing import check_plugin

PAIRS = [["a", "red fox"], ["b", "red fox"], ["c", "red hen"], ["d", "blue jay"]]


class Overlap(api.Comparator):
    """Needs its model in every method."""

    name = "overlap"

    def fit(self, work):
        return {"doubtful": [0.3, 0.4], "weight": 7}

    def score(self, left, right):
        return len({*left} & {*right}) / len({*left, *right})

    def doubtful(self, threshold):
        return tuple(self.model["doubtful"])

    def align(self, pair):
        return [api.Match(None, None, self.model["weight"], 0)]


class Counted(api.Rule):
    """Gives every cluster the number of records in the table."""

    name = "counted"

    def fit(self, work):
        return work.size

    def pick(self, values):
        return str(self.model)


class Strict(api.Tuner):
    """Chooses a high threshold."""

    name = "strict"
    teacher = "auto"

    def tune(self, work):
        return {"threshold": 0.9}


def test_a_comparator_has_its_model_in_review_and_explain(register, capsys):
    register(Overlap)
    data = write_csv("t.csv", PAIRS, ["id", "text"])
    pipeline.wash(data, out="out", comparator="overlap")
    first_question = next(
        openpyxl.load_workbook("out/review.xlsx").active.iter_rows(2, 2, 2, 2, True)
    )
    assert first_question == ("0.33",)
    run_here(Explain(out="out", ids="a,b"))
    assert "7.00" in capsys.readouterr().out


def test_a_rule_is_fitted_in_a_phase_of_its_own(register):
    register(Counted)
    data = write_csv("t.csv", PAIRS, ["id", "text"])
    result = pipeline.wash(data, out="out", rules={"text": "counted"}, **CLASSIC)
    assert set(result.table("golden")["text"]) == {"4"}
    assert "Fit" in redone()
    pipeline.wash(data, out="out", rules={"text": "counted"}, review_pairs=1, **CLASSIC)
    assert redone() == {"Review"}


def test_a_method_may_have_its_own_tuner(register, monkeypatch):
    register(Overlap, Strict)
    method = {**installed().method("auto"), "comparator": "overlap", "tuner": "strict"}
    monkeypatch.setitem(installed().methods, "mine", [method])
    result = pipeline.wash(write_csv("t.csv", PAIRS, ["id", "text"]), out="out", method="mine")
    assert result.summary["rounds"][0]["threshold"] == 0.9
    assert clusters() == {frozenset("ab"), frozenset("c"), frozenset("d")}
    assert "parms.txt" not in result.summary["files"]


def test_the_plan_is_made_once_for_the_run(table, monkeypatch):
    made = []

    def counted(*layers, **options):
        made.append(layers)
        return plan.make_plan(*layers, **options)

    monkeypatch.setattr(request, "make_plan", counted)
    run_here(pipeline.Wash(data=str(table), out="out"))
    assert len(made) == 2  # The first tells Luigi whether there is anything to do.


class Pairing(api.Blocker):
    """Pairs each record with the first."""

    name = "pairing"

    def candidates(self, work):
        return work.records.map(lambda part: part.select(left=pl.lit(0), right="record"))


class Batched(Overlap):
    """Never calls `score`."""

    def compare(self, work):
        return work.candidates.map(lambda part: part.with_columns(score=0.5))


@pytest.mark.parametrize(
    ("plugin", "method"),
    [
        *((Batched, method) for method in ("fit", "score", "scores", "prepare", "on_demand")),
        *((Batched, method) for method in ("align", "doubtful", "differences", "table_doubts")),
        *((Pairing, method) for method in ("keys", "blocks", "keyed", "join")),
        *((Counted, method) for method in ("preferences", "merge", "reads")),
    ],
)
def test_the_checks_call_every_method(plugin, method, monkeypatch):
    def fails(self, *arguments):
        raise ZeroDivisionError

    monkeypatch.setattr(plugin, method, fails)
    with pytest.raises(ZeroDivisionError):
        check_plugin(plugin)
