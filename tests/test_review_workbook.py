"""The review workbook, as a spreadsheet program sees it."""

import subprocess
from pathlib import Path

import openpyxl
import pytest
from helpers import (
    clusters,
)
from people import write_csv
from steward import answer

from pipeline import wash


def doubtful_file(header):
    rows = [
        ["007", "=1+1 alpha beta gamma", "<r>x</r>"],
        ["8", "=1+1 alpha beta delta", "\x07_x0041_"],
    ]
    return write_csv("t.csv", [row[-len(header) :] for row in rows], header)


@pytest.mark.libreoffice
@pytest.mark.parametrize("header", [["id", "a", "b"], ["a", "b"]], ids=["ids", "no ids"])
def test_a_workbook_that_libreoffice_has_saved_again(header, tmp_path):
    wash(doubtful_file(header), out="out", ignore_columns="b", method="classic", threshold=0.9)
    assert len(clusters()) == 2
    answer("out/review.xlsx", lambda *_: "same")
    profile = f"-env:UserInstallation={tmp_path.as_uri()}/profile"
    convert = ["--headless", "--convert-to", "xlsx", "--outdir", "saved", "out/review.xlsx"]
    subprocess.run(["soffice", profile, *convert], check=True, capture_output=True)
    lines = Path("t.csv").read_text().splitlines(keepends=True)
    Path("t.csv").write_text(
        "".join([lines[0], "9,"[: 2 * (len(header) - 2)] + "new,row\n", *lines[1:]])
    )
    wash(config="out/settings.yaml", out="out", verdicts="saved/review.xlsx")
    assert clusters() & {frozenset({"007", "8"}), frozenset("23")}


def test_the_workbook_holds_only_text_and_a_drop_down():
    wash(
        doubtful_file(["id", "a", "b"]),
        out="out",
        ignore_columns="b",
        method="classic",
        threshold=0.9,
    )
    sheet = openpyxl.load_workbook("out/review.xlsx")["Review"]
    assert {cell.data_type for cell in sheet[2] if cell.value} == {"s"}
    shown = {name.value: cell.value for name, cell in zip(sheet[1], sheet[2], strict=True)}
    assert (shown["left"], shown["a (left)"], shown["b (left)"]) == (
        "007",
        "=1+1 alpha beta gamma",
        "<r>x</r>",
    )
    assert sheet.data_validations.dataValidation[0].formula1 == '"same,different,unsure"'
