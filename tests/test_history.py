"""history.csv, and the limits that stop a run before it publishes."""

import csv
from pathlib import Path

import pytest
from helpers import CLASSIC, fails, snapshot, tables
from people import write_csv

from pipeline import Mistake, WashError, link

NAMES = ["Ann Lee Oak", "Ann Lee Oak", "Bo Kim Elm", "Cy Day Ash", "Di Fox Yew"]


def run(records, **settings):
    rows = [[f"r{number}", name] for number, name in enumerate(NAMES[:records])]
    link(write_csv("t.csv", rows, ["id", "name"]), **{"out": "out", **settings})


def history(*columns, out="out"):
    lines = csv.DictReader(Path(out, "history.csv").read_text().splitlines())
    return [tuple(float(line[name]) for name in columns) for line in lines]


def test_each_run_adds_a_line_and_a_repeat_adds_none():
    run(4)
    run(5)
    Path("out/links.csv").unlink()
    run(5)
    run(3)
    assert history("run", "records", "entities", "match_rate", "new", "gone") == [
        (1, 4, 3, 0.5, 3, 0),
        (2, 5, 4, 0.4, 1, 0),
        (3, 3, 2, 0.6667, 0, 2),
    ]


def test_the_history_follows_the_previous_result_and_outlives_an_edit():
    run(4)
    Path("out/history.csv").write_text("my own notes\n")
    run(5)
    run(3, out="next", previous="out")
    assert history("records", out="next") == [(4,), (5,), (3,)]
    assert Path("out/history-edited.csv").read_text() == "my own notes\n"


def test_a_fresh_start_on_old_data_keeps_every_line():
    run(4)
    run(5)
    run(4, fresh=True)
    run(3, out="next", previous="out")
    run(5, out="next", previous="out")
    assert history("records", out="next") == [(4,), (5,), (4,), (3,), (5,)]


def test_changes_count_once_though_later_runs_list_them_again():
    run(5)
    run(3)
    run(3, fail_if="gone>5%,entities<90%")
    run(3, fail_if="gone>5%", threshold=0.6)
    assert history("records", "gone") == [(5, 0), (3, 2), (3, 0)]


@pytest.mark.parametrize(
    ("limits", "passed"),
    [
        ("gone>49%", "gone>49% (gone is 2)"),
        ("gone>50%", None),
        ("gone >= 50 %", "gone >= 50 % (gone is 2)"),
        ("new>0, records<4", "records<4 (records is 3)"),
        ("match_rate>60%", "match_rate>60% (match_rate is 0.6667)"),
        ("match_rate>0.7", None),
    ],
)
def test_a_passed_limit_publishes_nothing(limits, passed):
    run(5)
    before = tables()
    if passed:
        with pytest.raises(WashError) as error:
            run(3, fail_if=limits)
        assert passed in str(error.value)
    else:
        run(3, fail_if=limits)
    assert (tables() == before) == bool(passed)


def test_a_first_run_has_no_percentages_to_pass():
    run(5, fail_if="new>5%")
    with pytest.raises(WashError, match="records<1000"):
        run(5, out="other", fail_if="records<1000")
    assert not Path("other/links.csv").exists()


@pytest.mark.parametrize(
    ("limits", "saying"),
    [
        ("gon>5%", "'gon' is no count.*'gone'[?]$"),
        ("gone=5", "'gone=5' is no limit"),
        ("", "no limit"),
    ],
)
def test_a_bad_limit_is_refused_before_any_work(table, limits, saying):
    before = snapshot()
    with pytest.raises(Mistake, match=saying):
        link(table, fail_if=limits, **CLASSIC)
    assert snapshot() == before


def test_the_flag_fails_the_command(table):
    assert "records<1000" in fails("Link", "--data", table, "--fail-if", "gone>5%,records<1000")
