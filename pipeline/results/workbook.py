"""Copies the result tables to a workbook, since Excel garbles accents and long ids in CSV."""

import datetime
import io
import itertools
from typing import Any

import polars as pl

from pipeline.api import Table
from pipeline.planning.plan import Plan
from pipeline.reading.archives import unzipped
from pipeline.reading.tables import claimants
from pipeline.results.writing import read_ours
from pipeline.storage.location import Location

WORKBOOK = "results.xlsx"
FIRST_SHEETS = ["golden", "cleaned", "links"]
LEFT_OUT = ["entities", "pairs"]  # which are for programs
# Excel's limits. A sheet has one more row, for its header.
MOST_ROWS, LONGEST_CELL = 1_048_575, 32_767


def wants_workbook(plan: Plan) -> bool:
    """Follow the `workbook` setting. By default, write one if any input is a workbook."""
    if plan.settings.workbook is not None:
        return plan.settings.workbook
    files = (file for source in plan.sources for file in source.files)
    return any("workbook" in claimants(unzipped(file)) for file in files)


def write_workbook(folder: Location, table_format: str, records: int) -> list[str]:
    """Copy each table of the folder to a sheet. Returns notes on what did not fit."""
    import xlsxwriter

    if records > MOST_ROWS:
        return [f"{WORKBOOK} was not written, since Excel cannot hold so many records."]
    ending = f".{table_format}"
    files = sorted(folder.names())
    present = [name.removesuffix(ending) for name in files if name.endswith(ending)]
    names = [name for name in FIRST_SHEETS if name in present]
    names += [name for name in present if name not in FIRST_SHEETS + LEFT_OUT]
    content, notes = io.BytesIO(), []
    with xlsxwriter.Workbook(content, {"constant_memory": True, "use_zip64": True}) as book:
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})  # so that repeats are equal
        for name in names:
            table = read_ours(folder / f"{name}{ending}").cast(pl.String).fill_null("")
            cut = 0
            for number, start in enumerate(range(0, max(table.height, 1), MOST_ROWS), start=1):
                title = name if number == 1 else f"{name} ({number})"
                cut += _write_sheet(book, title, table.slice(start, MOST_ROWS))
            if cut:
                notes.append(
                    f"{WORKBOOK} has only the start of {cut:,} of the cells of {name}{ending}, "
                    "which are too long for Excel."
                )
    (folder / WORKBOOK).write(content.getbuffer())
    return notes


def _write_sheet(book: Any, title: str, table: Table) -> int:
    """Write text cells, which Excel never converts. Return how many were too long."""
    sheet, cut = book.add_worksheet(title), 0
    plain, heading = (book.add_format({"num_format": "@", "bold": bold}) for bold in (False, True))
    sheet.set_column(0, table.width - 1, 18, plain)
    sheet.freeze_panes(1, 0)
    for row, cells in enumerate(itertools.chain([table.columns], table.iter_rows())):
        style = plain if row else heading
        for column, whole in enumerate(cells):
            text = _fitting(whole)
            cut += text != whole
            if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter's own markup
                sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
            elif text:
                sheet.write_string(row, column, text, style)
    return cut


def _fitting(text: str) -> str:
    """Cut a text to Excel's limit, which counts UTF-16 units: an emoji takes two."""
    if 2 * len(text) <= LONGEST_CELL:
        return text
    return text.encode("utf-16-le")[: 2 * LONGEST_CELL].decode("utf-16-le", "ignore")
