"""A run that is killed goes on, and a run whose inputs change redoes just what it must."""

import shutil
from pathlib import Path
from unittest import mock

import pytest
from helpers import (
    AFTER_CLOSE,
    CLASSIC,
    CLASSIC_FLAGS,
    killed_at,
    links,
    redone,
    succeeds,
    summary,
    tables,
    write_package,
)

from pipeline import Link, wash
from pipeline.tasks.processes import run_here

SETTINGS = (
    "{judge: {epsilon: 0.7, threshold_step: 0.2}, correctors: [{name: block, aliases: null}]}"
)
EVERY_PHASE = [
    "Wash",
    *CLASSIC_FLAGS,
    "--data",
    "people.csv",
    "--truth",
    "truth.csv",
    "--settings",
    SETTINGS,
    "--parts",
    2,
]
STRICTER = ["--method", "classic", "--threshold", 0.95]
AFTER_COMPARE = {"Close", "Weigh", *AFTER_CLOSE, "Measure"}
AFTER_TOKENIZE = {"Tally", "Block", "Compare", *AFTER_COMPARE}
AFTER_READ = {"Understand", "Tokenize", *AFTER_TOKENIZE}

SCORER = """
from pipeline.api import Comparator
from pipeline.api import hookimpl

class Overlap(Comparator):
    name = "overlap"
    version = "{}"

    def score(self, left, right):
        return len(set(left) & set(right)) / len(set(left))

@hookimpl
def dwm_plugins():
    return [Overlap]
"""


def finished():
    return {
        path.parent.name: path.read_bytes() for path in Path("out/.work").glob("*/manifest.json")
    }


@pytest.mark.slow
def test_a_kill_in_each_phase_loses_only_that_phase(table):
    succeeds(*EVERY_PHASE, "--out", "undisturbed")
    phases = [phase["checkpoint"] for phase in summary("undisturbed")["phases"]]
    assert len(summary("undisturbed")["rounds"]) == 2

    done = {}
    for number in range(len(phases)):
        moment = ["part_00001|manifest", "manifest"][number % 2]
        killed_at(moment, *EVERY_PHASE, "--out", "out", after_phases=min(number, 1))
        assert len(finished()) == number
        assert done.items() <= finished().items()  # a phase that was redone has a new manifest
        assert not Path("out/links.csv").exists()
        done = finished()

    succeeds(*EVERY_PHASE, "--out", "out")
    assert tables("out") == tables("undisturbed")
    assert len(redone()) == 1
    assert {path.name for path in Path("out/.work").iterdir()} == {*phases, "dwm.lock"}
    assert not list(Path("out").rglob("*.unfinished"))


@pytest.mark.parametrize(
    "file", ["draft/links.csv", "out/summary.json", "out/settings.yaml", "out/links.csv"]
)
@pytest.mark.slow
def test_a_kill_while_publishing_never_mixes_two_results(table, file):
    wash(table, out="out", **CLASSIC)
    old = links()
    killed_at(file, "Wash", "--data", table, *STRICTER, "--out", "out")
    if file.startswith("draft"):
        assert links() == old
    else:
        assert not Path("out/links.csv").exists()
    succeeds("Wash", "--data", table, *STRICTER, "--out", "out")
    assert redone() == set()
    assert len(summary()["history"]) == 2
    wash(table, out="undisturbed", method="classic", threshold=0.95)
    assert links() == links("undisturbed") != old


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"tokenizer": "compress"}, AFTER_READ - {"Understand"}),
        ({"blocker": {"beta": 50}}, {"Block", "Compare", *AFTER_COMPARE}),
        ({"comparator": "cosine"}, {"Compare", *AFTER_COMPARE}),
        ({"comparator": {"sigma": 200}}, {"Compare", *AFTER_COMPARE}),
        ({"threshold": 0.8}, AFTER_COMPARE),
        ({"judge": {"epsilon": 0.2}}, {*AFTER_CLOSE, "Measure"}),
        ({"ignore_columns": ["town"]}, {"Read", "Draw", "Truth", *AFTER_READ}),
        ({"parts": 5, "memory": "1GB"}, set()),
    ],
)
def test_a_changed_setting_redoes_what_depends_on_it(table, change, expected):
    settings = {**CLASSIC, "truth": "truth.csv", "judge": {"epsilon": 0.1}}
    wash(table, out="out", **settings)
    wash(table, out="out", **settings | change)
    assert redone() == expected
    wash(table, out="fresh", **settings | change)
    assert links() == links("fresh")


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("people.csv", {"Read", "Draw", "Truth", "Correct", *AFTER_READ}),
        ("truth.csv", {"Truth", "Measure"}),
        ("words.txt", {"Correct", *AFTER_READ} - {"Understand", "Tokenize"}),
    ],
)
def test_one_changed_byte_redoes_what_depends_on_it(table, file, expected):
    Path("words.txt").write_text("ROAD\r\nLANE\r\n")
    settings = {
        **CLASSIC,
        "truth": "truth.csv",
        "correctors": [{"name": "global", "word_list": "words.txt"}],
    }
    wash(table, out="out", **settings)
    Path(file).write_bytes(Path(file).read_bytes()[:-3] + b"Q\r\n")
    wash(table, out="out", **settings)
    assert redone() == expected


@pytest.mark.slow
def test_a_new_plugin_version_or_code_redoes_what_depends_on_it(table):
    command = [
        "Wash",
        "--data",
        table,
        "--truth",
        "truth.csv",
        *CLASSIC_FLAGS,
        "--comparator",
        "overlap",
        "--out",
        "out",
    ]
    succeeds(*command, env=write_package("site", "scorer", SCORER.format(1)))
    for source, version in [
        (SCORER.format(1), "2.0"),
        (SCORER.format(2), "2.0"),
        (SCORER.format(2) + "\nEDITED = True", "2.0"),
    ]:
        succeeds(*command, env=write_package("site", "scorer", source, version))
        assert redone() == {"Compare", *AFTER_COMPARE}


def test_an_unchanged_run_does_nothing_and_says_so(table):
    wash(table, out="out")
    before = summary()
    table.touch()
    for task in ("Wash", "Link"):
        assert "nothing has changed" in succeeds(task, "--data", table, "--out", "out").stdout
    assert summary() == before


def test_damaged_checkpoints_and_results_are_made_again(table):
    wash(table, out="out", **CLASSIC)
    expected = links()
    next(Path("out/.work").glob("block-*/*/part_*")).write_bytes(b"cut short")
    Path("out/links.csv").write_text("id,cluster\n")
    wash(table, out="out", **CLASSIC)
    assert (redone(), links()) == ({"Block"}, expected)

    shutil.rmtree("out/.work")
    Path("out/links.csv").unlink()
    wash(table, out="out", **CLASSIC)
    assert links() == expected


def test_wash_drops_unused_checkpoints_and_link_keeps_them(table):
    wash(table, out="out", **CLASSIC)
    succeeds("Link", "--data", table, "--out", "out", "--comparator", "cosine", *CLASSIC_FLAGS)
    assert len(list(Path("out/.work").glob("compare-*"))) == 2
    wash(table, out="out", comparator="cosine", **CLASSIC)
    assert set(finished()) == {phase["checkpoint"] for phase in summary()["phases"]}


def test_a_task_that_is_interrupted_while_it_publishes_can_be_built_again(table, monkeypatch):
    task = Link(data=str(table), out="out")
    with monkeypatch.context() as patch:
        patch.setattr(Link, "finish", mock.Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            run_here(task)
    run_here(task)
    assert len(links()) == 300
