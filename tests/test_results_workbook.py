"""results.xlsx holds the result tables as text that Excel leaves alone."""

from pathlib import Path

import openpyxl
import pytest
from people import write_csv
from test_formats import workbook

from pipeline import link, wash

HEADER = ["id", "name", "note"]
ROWS = [
    ["007", "Zoë Müller", "@SUM(1+1)"],
    ["1234567890123456789", "Иван Петров", "<r>x</r>"],
    ["1-2", "Bo Roe", ""],
]


def sheets(result):
    book = openpyxl.load_workbook(Path(result.out, "results.xlsx"))
    filled = [cell for sheet in book for row in sheet for cell in row if cell.value is not None]
    assert {(cell.data_type, cell.number_format) for cell in filled} == {("s", "@")}
    return {sheet.title: [[cell or "" for cell in row] for row in sheet.values] for sheet in book}


@pytest.mark.parametrize("table_format", ["csv", "parquet"])
def test_a_workbook_gets_a_workbook_back(table_format):
    workbook(people=[HEADER, *ROWS])
    found = sheets(wash("t.xlsx", format=table_format))
    assert list(found)[:3] == ["golden", "cleaned", "links"]
    assert "entities" not in found
    assert found["cleaned"] == [HEADER, *ROWS]


def test_the_setting_decides_otherwise():
    workbook(people=[HEADER, *ROWS])
    assert "results.xlsx" not in link("t.xlsx", workbook=False).summary["files"]
    assert "results.xlsx" not in link(write_csv("u.csv", ROWS, HEADER)).summary["files"]
    write_csv("u.csv", [["=1+1", "Ann", ""]], HEADER)
    assert sheets(link("u.csv", workbook=True))["links"][1][0] == "=1+1"


def test_it_keeps_within_excels_limits(monkeypatch):
    monkeypatch.setattr("pipeline.results.workbook.MOST_ROWS", 2)
    rows = [["a", "JosÃ©", "MÃ¼ller"], ["b", "ZoÃ«", "😀" * 20_000]]
    result = wash(write_csv("t.csv", rows, HEADER), workbook=True)
    found = sheets(result)
    assert (len(found["corrections"]), len(found["corrections (2)"])) == (3, 2)
    assert found["cleaned"][2][2] == "😀" * 16_383
    assert any("1 of the cells of cleaned.csv" in note for note in result.summary["notes"])

    result = link(write_csv("u.csv", ROWS, HEADER), workbook=True)
    assert "results.xlsx" not in result.summary["files"]
    assert any("so many records" in note for note in result.summary["notes"])
