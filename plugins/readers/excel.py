"""Reads the sheets of Excel workbooks: `.xlsx` (Transitional and Strict) and `.xls`."""

import functools
import io
import itertools
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from .headers import Row
from .sheets import Sheet, cell_text

STRICT = b"http://purl.oclc.org/ooxml/"
STRICT_NAMESPACE = re.compile(rb'(?<==")' + re.escape(STRICT) + rb"(\w+)/")
USUAL_NAMESPACE = rb"http://schemas.openxmlformats.org/\1/2006/"


def xlsx_sheets(file: BinaryIO) -> list[Sheet]:
    import openpyxl

    load = functools.partial(
        openpyxl.load_workbook, _in_usual_form(file), read_only=True, keep_links=False
    )
    # openpyxl gives a formula or its value, so a workbook with formulas is read both ways.
    with_values = functools.cache(lambda: load(data_only=True))

    sheets = []
    for sheet in load().worksheets:
        uncomputed: set[tuple[int, int]] = set()
        rows = functools.partial(_xlsx_rows, sheet, with_values, uncomputed)
        sheets.append(Sheet(sheet.title, sheet.sheet_state == "visible", rows, uncomputed))
    return sheets


def xls_sheets(content: bytes) -> list[Sheet]:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]

    def text(cell: Any) -> str:
        match cell.ctype:
            case xlrd.XL_CELL_DATE:
                moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
                return cell_text(moment.time() if cell.value < 1 else moment)
            case xlrd.XL_CELL_BOOLEAN:
                return cell_text(bool(cell.value))
            case xlrd.XL_CELL_ERROR:
                return str(xlrd.error_text_from_code[cell.value])
        return cell_text(cell.value, formats[cell.xf_index])

    def rows(sheet: Any) -> Iterator[Row]:
        return enumerate((list(map(text, row)) for row in sheet.get_rows()), start=1)

    return [
        Sheet(sheet.name, not sheet.visibility, functools.partial(rows, sheet))
        for sheet in book.sheets()
    ]


def _in_usual_form(file: BinaryIO) -> BinaryIO:
    """Rename the namespaces of Strict OOXML to the usual ones, which openpyxl knows."""
    archive = zipfile.ZipFile(file)
    if STRICT not in archive.read("_rels/.rels"):
        return file
    renamed = io.BytesIO()
    with zipfile.ZipFile(renamed, "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, STRICT_NAMESPACE.sub(USUAL_NAMESPACE, archive.read(name)))
    return renamed


def _xlsx_rows(
    sheet: Any, with_values: Callable[[], Any], uncomputed: set[tuple[int, int]]
) -> Iterator[Row]:
    """Yield the sheet's rows, and add each formula without a saved value to `uncomputed`."""
    computed = None
    for number, row in enumerate(_cells_by_row(sheet), start=1):
        formulas = [column for column, cell in enumerate(row) if cell.data_type == "f"]
        if formulas and computed is None:
            computed = itertools.islice(_cells_by_row(with_values()[sheet.title]), number - 1, None)
        cells = next(computed) if computed else row
        # A formula whose saved value is an empty text has the type "s", not "n".
        blank = (c for c in formulas if cells[c].value is None and cells[c].data_type == "n")
        uncomputed.update((number, column) for column in blank)
        yield number, list(map(_xlsx_text, cells))


def _cells_by_row(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would drop rows
    yield from sheet.iter_rows()


def _xlsx_text(cell: Any) -> str:
    if isinstance(cell.value, str):
        return re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), cell.value)
    return "" if cell.value is None else cell_text(cell.value, cell.number_format)
