"""The plugin system, as an author and as a user meet it."""

import importlib
import subprocess
import sys
from itertools import islice
from pathlib import Path

import polars as pl
import pytest
from customers import customers, save
from helpers import ROOT, clusters, luigi, redone, succeeds, summary, write_package
from people import write_csv

from pipeline import Mistake, link
from pipeline.api import Blocker, Closure, Comparator, Judge, Tokenizer
from pipeline.registry import installed
from pipeline.testing import CHECKS, check_plugin

WITHOUT_FILES = {"global": {"word_list": None}, "block": {"aliases": None}}


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("plugin", [entry.plugin for entry in installed().entries])
def test_built_ins_conform(plugin, check, monkeypatch):
    monkeypatch.setenv("DWM_SECRET", "long enough for a secret")
    check(plugin(plugin.settings_class()(**WITHOUT_FILES.get(plugin.name, {}))))


def test_the_example_plugins_conform(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/plugin")
    plugins = importlib.import_module("dwm_example").dwm_plugins()
    assert len({plugin.kind for plugin in plugins}) == 6
    for plugin in plugins:
        check_plugin(plugin)


def test_the_example_package_installs_and_runs(example_package):
    data = [
        "--data",
        ROOT / "examples/customers.csv",
        "--truth",
        ROOT / "examples/customers-truth.csv",
    ]
    flags = ["--tokenizer", "unaccented", "--blocker", "prefix", "--comparator", "rare-overlap"]
    flags += ["--closure", "stars", "--judge", "small-enough", "--threshold", 0.55]
    Path("c.yaml").write_text("correctors: [abbreviations]\nblocker: {name: prefix, length: 5}")
    succeeds("Wash", *data, *flags, "--config", "c.yaml", "--out", "out", env=example_package)
    assert summary()["metrics"]["f1"] == 1
    assert list(summary()["versions"]["plugins"].values()).count("dwm-example 1.0.0") == 6

    listing = succeeds("Plugins", env=example_package).stdout
    assert "prefix (dwm-example 1.0.0)" in listing
    assert "length: 4  How many characters" in listing
    assert "frequency (data-washing-machine" in listing


class EmptyTokens(Tokenizer):
    """Splits at single spaces."""

    name = "empty-tokens"

    def tokens(self, text):
        return [*text.split(" "), ""]


class SeesItsBatch(Comparator):
    """Scores by the size of the batch."""

    name = "sees-its-batch"

    def scores(self, pairs):
        return [1 / pairs.table.height] * pairs.table.height


class TwoMinds(Comparator):
    """Its fast path is wrong."""

    name = "two-minds"

    def score(self, left, right):
        return 0.5

    def scores(self, pairs):
        return [0.4] * pairs.table.height


class Overlapping(Closure):
    """Each pair is a cluster."""

    name = "overlapping"

    def split(self, pairs, threshold):
        return [pair[:2] for pair in pairs]


@pytest.mark.parametrize(
    ("plugin", "saying"),
    [
        (EmptyTokens, "a token is empty"),
        (SeesItsBatch, "different in five parts"),
        (TwoMinds, "different without `scores`"),
        (Overlapping, "two clusters"),
    ],
)
def test_the_checks_catch_faults(plugin, saying):
    with pytest.raises(Exception, match=saying):
        check_plugin(plugin)


HOOK = "from pipeline.api import *\n@hookimpl\ndef "


@pytest.mark.parametrize(
    ("source", "saying"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit('giving up')", "giving up"),
        (HOOK + "dwm_plugin(): return []", "unknown hook 'dwm_plugin'"),
        (HOOK + "dwm_plugins(): return [Judge()]", "not an instance"),
    ],
)
def test_a_broken_package_is_named_and_stops_nothing(table, source, saying):
    run = succeeds("Wash", "--data", table, env=write_package("site", "shaky", source))
    assert "shaky 1.0 is broken" in run.stderr
    assert saying in run.stderr


def test_asking_for_a_broken_package_names_it(table):
    env = write_package("site", "shaky", "import no_such_module")
    run = luigi("Wash", "--data", table, "--judge", "theirs", env=env)
    assert run.returncode != 0
    assert "no judge named 'theirs'" in run.stderr
    assert "shaky 1.0 is broken" in run.stderr
    assert "shaky 1.0 is broken" in succeeds("Plugins", env=env).stderr


def test_a_name_taken_twice_stops_only_a_run_that_uses_it(table, register):
    register(type("Rival", (Comparator,), {"name": "cosine"}))
    link(table)
    with pytest.raises(Mistake, match="Both data-washing-machine and tests"):
        link(table, comparator="cosine")


class NextInLine(Blocker):
    """Pairs each record with the next, and later also with the one after that."""

    name = "next-in-line"
    adapts = True

    def candidates(self, work):
        reach, last = work.round, work.size - 1
        ahead = (pl.col("record") + reach).clip(upper_bound=last)
        return work.records.map(lambda part: part.select(left=ahead, right="record"))


class Learner(Comparator):
    """Links nothing until it has seen a round's clusters."""

    name = "learner"
    adapts = True

    def fit(self, work):
        return work.clusters.size if work.round > 1 else 0

    def scores(self, pairs):
        return [1.0 if self.model or left == 0 else 0.0 for left in pairs.table["left"]]


class SecondThoughts(Judge):
    """Doubts everything once."""

    name = "second-thoughts"

    def accepted(self, clusters):
        return clusters.table["cluster"] if clusters.round > 1 else []


def test_adapting_plugins_run_and_fit_in_every_round(register):
    register(NextInLine, Learner, SecondThoughts)
    write_csv("t.csv", [[name, "text"] for name in "abcd"], ["id", "text"])
    plugins = {
        "blocker": "next-in-line",
        "comparator": "learner",
        "judge": "second-thoughts",
        "method": "classic",
    }
    link("t.csv", out="out", parts=2, **plugins)
    second = [phase["phase"] for phase in summary()["phases"] if phase["round"] == 2]
    assert second[:6] == ["Block", "Fit", "Compare", "Close", "Judge", "Entities"]
    assert clusters() == {frozenset("abcd")}

    Path("out/links.csv").unlink()
    link("t.csv", out="out", parts=2, **plugins)
    assert redone() == set()


@pytest.mark.parametrize(("comparator", "rounds"), [("calibrated", {1, 2}), ("cosine", {1})])
def test_no_round_is_run_that_could_change_no_score(comparator, rounds):
    save(Path("t.csv"), islice(customers(), 600))
    link("t.csv", out="out", comparator=comparator, judge="doubt")
    assert {phase["round"] for phase in summary()["phases"]} == rounds


def test_the_api_imports_neither_luigi_nor_a_plugin():
    code = "import sys, pipeline.api, pipeline.testing; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in modules if name.startswith(("luigi", "dwm_", "numba"))]
