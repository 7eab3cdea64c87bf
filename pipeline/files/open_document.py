"""The sheets of an OpenDocument spreadsheet, `.ods`.

The libraries that read it either drop the zeros of a number shown as `00123`, or hold the whole
document in memory.
"""

import datetime
import functools
import re
import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from pipeline.files.headers import Row
from pipeline.files.limits import LONGEST_CELL, MOST_COLUMNS
from pipeline.files.sheets import Sheet, cell_text

CONTENT = "content.xml"
OFFICE, STYLE, TABLE, TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
MOST_ROWS = 2**24


def ods_sheets(archive: zipfile.ZipFile) -> list[Sheet]:
    sheets: list[Sheet] = []
    hidden_styles = set()
    for element in _elements(archive):
        properties = element.find(f"{STYLE}table-properties")
        if properties is not None and properties.get(f"{TABLE}display") == "false":
            hidden_styles.add(element.get(f"{STYLE}name"))
        if element.tag == f"{TABLE}table":
            is_visible = element.get(f"{TABLE}style-name") not in hidden_styles
            rows = functools.partial(_rows, archive, len(sheets))
            sheets.append(Sheet(element.attrib[f"{TABLE}name"], is_visible, rows))
    return sheets


def _elements(archive: zipfile.ZipFile) -> Iterator[Element]:
    """Each element as it ends. A row is emptied once it has been seen."""
    from defusedxml.ElementTree import iterparse

    with archive.open(CONTENT) as content:
        for _, element in iterparse(content):
            yield element
            if element.tag == f"{TABLE}table-row":
                element.clear()


def _rows(archive: zipfile.ZipFile, wanted: int) -> Iterator[Row]:
    sheet, number = 0, 1
    for element in _elements(archive):
        sheet += element.tag == f"{TABLE}table"
        if sheet > wanted:
            return
        if sheet == wanted and element.tag == f"{TABLE}table-row":
            cells, end = _cells(element), number + _repeats(element, "rows")
            if cells and end > MOST_ROWS:
                raise ValueError("no spreadsheet has so many rows")
            yield from ((line, list(cells)) for line in range(number, end if cells else 0))
            number = end


def _cells(row: Element) -> list[str]:
    """Up to the last that is filled, or until there are too many columns."""
    cells: list[str] = []
    column = 0
    for cell in row:
        start, column = column, min(column + _repeats(cell, "columns"), MOST_COLUMNS + 1)
        if text := _cell_text(cell):
            cells += [""] * (start - len(cells)) + [text] * (column - start)
    return cells


def _repeats(element: Element, what: str) -> int:
    return int(element.get(f"{TABLE}number-{what}-repeated", 1))


def _cell_text(cell: Element) -> str:
    shown = "\n".join(map(_written, cell.findall(f"{TEXT}p")))
    match cell.get(f"{OFFICE}value-type"):
        case "float" | "percentage" | "currency":
            # A cell's own text shows how it is padded, so its style need not be looked up.
            padded = re.fullmatch(r"[^\d.,]*0\d[^.,]*", shown)
            mask = "0" * len(re.findall(r"\d", shown)) if padded else "General"
            return cell_text(float(cell.attrib[f"{OFFICE}value"]), mask)
        case "date":
            return cell_text(datetime.datetime.fromisoformat(cell.attrib[f"{OFFICE}date-value"]))
        case "boolean":
            return cell_text(cell.get(f"{OFFICE}boolean-value") == "true")
    return shown


def _written(element: Element) -> str:
    spaces = " " * min(int(element.get(f"{TEXT}c", 1)), LONGEST_CELL)
    marks = {f"{TEXT}s": spaces, f"{TEXT}tab": "\t", f"{TEXT}line-break": "\n"}
    inner = "".join(_written(child) + (child.tail or "") for child in element)
    return marks.get(element.tag, element.text or "") + inner
