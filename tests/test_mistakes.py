"""Bad input gets a line or two, a non-zero exit, and no change on disk."""

from pathlib import Path

import pytest
from helpers import CLASSIC, fails, links, luigi, snapshot, succeeds
from people import write_csv

from pipeline import Mistake, WashError, wash
from pipeline.api import Comparator
from pipeline.storage.location import Location
from pipeline.workspace.claims import claim, release
from pipeline.workspace.folder import ResultFolder

FILES = {
    "empty.csv": "",
    "blank.csv": "\n\n",
    "twice.csv": "id,name\nR7,Ada\nR8,Bo\nR7,Cy\n",
    "nameless.csv": "id,name\nR7,Ada\n,Bo\n",
    "ids.csv": "id\nR7\n",
    "ragged.csv": "id,name,town\na,Ada\nLee,Leeds\nc,Cy,York\n",
    "quote.csv": 'id,name\na,Ada\nb,"Bo\nc,Cy\n',
    "headless.csv": "R1,Ada\nR2,Bo\nR3,Cy\n",
    "binary.csv": "id,name\na,\0\0\0\n",
    "book.xlsx": "PK",
    "cut.parquet": "PAR1",
    "strangers.csv": "id,entity\nnobody,1\n",
    "torn.csv": "id,entity\np1,1\np1,2\n",
    "broken.yaml": "threshold: [0.5\n",
    "twice.yaml": "judge: {epsilon: 0.5}\njudge: {epsilon_step: 0.1}\n",
    "code.yaml": "threshold: !!python/object/apply:os.getpid []\n",
    "typo.yaml": "comparator: {sigmaa: 14}\n",
    "parms.txt": "inputFileName=people.csv\nrunGlobalCorrection=True\n",
    "alias.txt": "no tab\n",
    "theirs/notes.txt": "mine",
}


@pytest.fixture(autouse=True)
def _files(table):
    Path("theirs").mkdir()
    for name, content in FILES.items():
        Path(name).write_text(content)


def refused(*words, saying):
    before = snapshot()
    assert saying in fails("Wash", *words)
    assert snapshot() == before


@pytest.mark.parametrize(
    ("command", "saying"),
    [
        ("", "--data"),
        ("--data missing.csv", "no input 'missing.csv'"),
        ("--data empty.csv", "empty.csv is empty"),
        ("--data twice.csv --out new/nested", "The id 'R7'"),
        ("--data twice.csv --workers 2", "The id 'R7'"),
        ("--data people.csv --threshold high", "threshold"),
        ("--data people.csv --comparator matirx", "Did you mean 'matrix'?"),
        ("--data people.csv --out theirs", "'notes.txt', which no run wrote"),
        ("--data people.csv --truth strangers.csv", "names none of the records"),
    ],
)
def test_on_the_command_line(command, saying):
    refused(*command.split(), saying=saying)


@pytest.mark.parametrize(
    ("settings", "saying"),
    [
        ({"data": "blank.csv"}, "blank.csv is blank"),
        ({"data": "nameless.csv"}, "record 2 has a blank 'id'"),
        ({"data": "ids.csv"}, "no column to compare"),
        ({"data": "ragged.csv"}, "line 3, has 2 cells"),
        ({"data": "quote.csv"}, "line 3: a quote is not closed"),
        ({"data": "headless.csv"}, "--header false"),
        ({"data": "binary.csv"}, "is not text"),
        ({"data": "book.xlsx"}, "not an Excel workbook"),
        ({"data": "cut.parquet"}, "cut short"),
        ({"data": "*.nothing"}, "no input"),
        ({"data": "."}, "holds the folder 'theirs'"),
        ({"truth": "headless.csv"}, "Start it with the line id,entity"),
        ({"correctors": [{"name": "block", "aliases": "alias.txt"}]}, "line 1: expected a name"),
        ({"clean_sources": True}, "needs several sources"),
        ({"data": 5}, "a path or a data frame"),
        ({"out": "people.csv"}, "is a file"),
        ({"out": "."}, "which no run wrote"),
        ({"threshold": 1.5}, "less than or equal to 1"),
        ({"treshold": 0.5}, "Did you mean 'threshold'"),
        ({"parts": 0}, "parts"),
        ({"memory": "plenty"}, "memory"),
        ({"method": "clasic"}, "Did you mean 'classic'"),
        ({"blocker": {"name": "frequency", "betta": 3}}, "Did you mean 'beta'"),
        (
            {"blocker": {"name": "frequency", "beta": 1}},
            "beta of the blocker 'frequency' cannot be '1'",
        ),
        ({"config": "typo.yaml", "comparator": "cosine"}, "Did you mean 'sigma'"),
        ({"blocker": 7}, "A blocker is a name"),
        ({"id_column": "Idd"}, "Did you mean 'id'"),
        ({"ignore_columns": "twon"}, "Did you mean 'town'"),
        ({"truth": "missing.csv"}, "no truth file"),
        ({"truth": "torn.csv"}, "'p1' fits more than one"),
        ({"config": "broken.yaml"}, "not valid YAML"),
        ({"config": "twice.yaml"}, "'judge' is set twice"),
        ({"config": "code.yaml"}, "not valid YAML"),
        ({"parms": "parms.txt"}, "(?s)DWM_WordList.txt.*null to go without"),
    ],
)
def test_from_python(settings, saying):
    before = snapshot()
    with pytest.raises(Mistake, match=saying):
        wash(**{"data": "people.csv", **settings})
    assert snapshot() == before


def test_bad_input_leaves_the_last_result_alone():
    wash("people.csv", out="out")
    refused("--data", "twice.csv", "--out", "out", saying="'R7'")


def test_a_folder_in_use_is_refused_until_it_is_free():
    held = claim(ResultFolder(Location.of("out")), "another run")
    refused("--data", "people.csv", "--out", "out", saying="in use by another run")
    with pytest.raises(Mistake, match="in use"):
        wash("people.csv", out="out")
    release(held.run)
    succeeds("Wash", "--data", "people.csv", "--out", "out")


def test_a_damaged_summary_is_named_and_loses_no_id():
    before = wash("people.csv", out="out", **CLASSIC).links
    Path("out/summary.json").write_text("{")
    with pytest.raises(Mistake, match=r"summary\.json is damaged"):
        wash("people.csv", out="out", **CLASSIC)
    assert wash("people.csv", out="new", previous="out", **CLASSIC).links.equals(before)


def test_only_our_own_files_are_replaced():
    wash("people.csv", out="out", link_index="ids")
    Path("out/notes.txt").write_text("mine")
    wash("people.csv", out="out")
    assert Path("out/notes.txt").read_text() == "mine"
    assert not Path("out/people-LinkIndex.txt").exists()

    Path("out/people-LinkIndex.txt").write_text("mine too")
    with pytest.raises(Mistake, match="which no run wrote"):
        wash("people.csv", out="out", link_index="ids")
    with pytest.raises(Mistake, match="would replace the input"):
        wash("people.csv", out="out", truth="out/links.csv")


def test_nothing_in_a_folder_of_result_parts_is_lost():
    wash("people.csv", out="out", rows_per_file=100)
    with pytest.raises(Mistake, match="would replace the input"):
        wash("out/links.csv/part-00000.csv", out="out")
    Path("out/links.csv/notes.txt").write_text("mine")
    with pytest.raises(Mistake, match="no run wrote it"):
        wash("people.csv", out="out")


def test_a_checkpoint_with_changed_bytes_is_found_and_made_again():
    wash("people.csv", out="out", **CLASSIC)
    part = next(Path("out/.work").glob("compare-*/*/part_*"))
    part.write_bytes(part.read_bytes()[::-1])
    with pytest.raises(WashError, match="was damaged"):
        wash("people.csv", out="out", method="classic", threshold=0.9)
    assert wash("people.csv", out="out", method="classic", threshold=0.9).summary["records"] == 300


def test_control_characters_do_not_reach_the_terminal():
    write_csv("\x1b[2J.csv", [["\x1b[2J", "Ada"], ["\x1b[2J", "Bo"]], ["id", "name"])
    for flags in ([], ["--id-column", "absent"]):
        run = luigi("Wash", "--data", "\x1b[2J.csv", *flags)
        assert r"\x1b[2J" in run.stderr
        assert "\x1b" not in run.stderr


class Raises(Comparator):
    name = "raises"

    def score(self, left, right):
        raise ZeroDivisionError("its own words")


class OutOfRange(Comparator):
    name = "out-of-range"

    def score(self, left, right):
        return float("nan")


@pytest.mark.parametrize(
    ("plugin", "error"), [(Raises, ZeroDivisionError), (OutOfRange, WashError)]
)
def test_a_failing_plugin_loses_neither_the_last_result_nor_the_folder(register, plugin, error):
    register(plugin)
    wash("people.csv", out="out")
    before = links()
    with pytest.raises(error):
        wash("people.csv", out="out", comparator=plugin.name)
    assert links() == before
    succeeds("Wash", "--data", "people.csv", "--out", "out", "--threshold", 0.9)


def test_an_input_that_changes_while_it_is_read_leaves_no_checkpoint(monkeypatch):
    from pipeline.graph import declarations

    def read_while_it_grows(*arguments, original=declarations.read):
        with Path("people.csv").open("a") as file:
            file.write("late,Ada,,,\n")
        return original(*arguments)

    monkeypatch.setattr(declarations, "read", read_while_it_grows)
    with pytest.raises(Mistake, match="changed during the run"):
        wash("people.csv", out="out")
    assert not Path("out").exists()
