"""Chooses the sheet of a workbook that holds the table, and reads it."""

import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

from pipeline.api import (
    Dialect,
    Location,
    Mistake,
    Note,
    Reader,
    TextTable,
    as_mistake,
    check_unpacked,
    suggest,
)

from .excel import xls_sheets, xlsx_sheets
from .headers import (
    SAMPLE_ROWS,
    Row,
    batched,
    find_header,
    is_filled,
    under_header,
)
from .open_document import CONTENT, ods_sheets
from .sheets import Sheet
from .totals import without_totals

LONGEST_NOTES = 20  # rows, in one column
ZIP, BINARY_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # the first bytes of each


class Workbook(Reader):
    """A sheet of an Excel or OpenDocument workbook."""

    name = "workbook"

    def claims(self, file: Location) -> bool:
        """An `.xls` file is checked by content, since many programs give plain text that name."""
        name = file.name.lower()
        if name.endswith(".xls"):
            return file.head(4) in (ZIP, BINARY_EXCEL)
        return name.endswith((".xlsx", ".xlsm", ".ods"))

    def read(self, file: Location, dialect: Dialect, note: Note) -> TextTable:
        rows = _rows(file, dialect.sheet, note)
        sample = list(islice(rows, SAMPLE_ROWS))
        # A sheet leaves out the empty cells at the end of a row, and so may its header.
        width = max((len(cells) for _, cells in sample), default=0)

        def padded(row: Row) -> Row:
            line, cells = row
            if len(cells) > width:
                raise Mistake(f"{file}, row {line}, has a cell in a column with no name. Name it.")
            return line, cells + [""] * (width - len(cells))

        top, body = find_header(file, list(map(padded, sample)), dialect.header, note)
        records = batched(chain(body, map(padded, rows)))
        batches = (under_header(file, top, batch, note) for batch in records)
        return TextTable(top[1], without_totals(file, batches, note))


def _rows(location: Location, name: str | None, note: Note) -> Iterator[Row]:
    damaged = f"{location} is damaged, has a password, or is not an Excel workbook. Save it again."
    # The zip, XML and cell parsers raise all kinds of exception.
    with location.open_seekable() as file, as_mistake(damaged, Exception):
        sheets = {sheet.name: sheet for sheet in _sheets(location, file)}
        tops = {}
        for title, sheet in sheets.items():
            if sheet.is_visible and (top := list(islice(_filled_rows(sheet), LONGEST_NOTES + 1))):
                tops[title] = top
        # The name may be meant for another of several files.
        chosen = [name] if name in sheets else [t for t in tops if not _is_notes(tops[t])] or tops
        if len(chosen) > 1:
            asked = f"no sheet {name!r}" if name else "several sheets"
            choices = suggest(name or "", tops)
            raise Mistake(f"{location} has {asked}. Name one with --sheet. {choices}")
        for title in chosen:
            if len(tops) > 1 and title != name:
                note(f"{location}: only the sheet {title!r} was read. The others hold just notes.")
            yield from _filled_rows(sheets[title])
            if blank := sheets[title].uncomputed:
                note(
                    f"{location}: formulas that were saved without a value were read as blank: "
                    f"{len(blank):,}, from row {min(blank)[0]} on. "
                    "Open the workbook in a spreadsheet and save it."
                )


def _sheets(location: Location, file: BinaryIO) -> list[Sheet]:
    if file.read(4) == BINARY_EXCEL:
        return xls_sheets(location.read())
    archive = zipfile.ZipFile(file)
    unpacked = sum(entry.file_size for entry in archive.infolist())
    check_unpacked(location, location.size or 0, unpacked)
    return ods_sheets(archive.read(CONTENT)) if CONTENT in archive.namelist() else xlsx_sheets(file)


def _is_notes(top: list[Row]) -> bool:
    return len(top) <= LONGEST_NOTES and all(len(cells) == 1 for _, cells in top)


def _filled_rows(sheet: Sheet) -> Iterator[Row]:
    for number, cells in sheet.rows():
        while cells and not cells[-1]:
            cells.pop()
        if is_filled(cells):
            yield number, cells
