"""Users' text that a spreadsheet would run."""

import csv
from pathlib import Path

import polars as pl
import pytest
from helpers import CLASSIC, links
from hypothesis import given
from hypothesis import strategies as st
from people import write_csv

from pipeline import wash
from pipeline.reading.formulas import inert, restored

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


def test_only_text_can_be_made_inert():
    with pytest.raises(TypeError, match="must be text"):
        inert(pl.Series(["=1+1"], dtype=pl.Enum(["=1+1"])))
