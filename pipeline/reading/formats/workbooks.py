"""The one sheet of a workbook that holds the table."""

import contextlib
import itertools
import zipfile
from collections.abc import Iterator
from typing import BinaryIO

from pipeline.errors import Mistake, suggest
from pipeline.flow.rows import Table
from pipeline.reading.formats.excel import xls_sheets, xlsx_sheets
from pipeline.reading.formats.open_document import CONTENT, ods_sheets
from pipeline.reading.formats.sheets import Sheet
from pipeline.reading.headers import SAMPLE_ROWS, Note, Row, find_header, is_filled, under_header
from pipeline.reading.limits import check_unpacked
from pipeline.storage.location import Location

ROWS_IN_A_BATCH = 20_000
LONGEST_NOTES = 20  # rows, in one column
ZIP, BINARY_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # the first bytes of each


def is_workbook(location: Location) -> bool:
    """An `.xls` is told by its content, since many programs give that name to plain text."""
    name = location.name.lower()
    if name.endswith(".xls"):
        with location.open_seekable() as file:
            return file.read(4) in (ZIP, BINARY_EXCEL)
    return name.endswith((".xlsx", ".xlsm", ".ods"))


def read_workbook(
    location: Location, sheet: str | None, header: bool | None, note: Note
) -> tuple[list[str], Iterator[Table]]:
    """The column names as written, and the rows in batches with numbered columns."""
    rows = _rows(location, sheet, note)
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    # A sheet leaves out the empty cells at the end of a row, and so may its header.
    width = max((len(cells) for _, cells in sample), default=0)

    def padded(row: Row) -> Row:
        if len(row[1]) > width:
            raise Mistake(
                f"{location}, row {row[0]}, has a cell in a column with no name. Name it."
            )
        return row[0], row[1] + [""] * (width - len(row[1]))

    top, body = find_header(location, list(map(padded, sample)), header, note)

    def batches() -> Iterator[Table]:
        remaining = itertools.chain(body, map(padded, rows))
        while batch := list(itertools.islice(remaining, ROWS_IN_A_BATCH)):
            yield under_header(location, top, batch, note)

    return top[1], batches()


def _rows(location: Location, name: str | None, note: Note) -> Iterator[Row]:
    with location.open_seekable() as file, _explaining_damage(location):
        sheets = {sheet.name: sheet for sheet in _sheets(location, file)}
        tops = {
            title: top
            for title, sheet in sheets.items()
            if sheet.is_visible
            and (top := list(itertools.islice(_filled_rows(sheet), LONGEST_NOTES + 1)))
        }
        # The name may be meant for another of several files.
        chosen = [name] if name in sheets else [t for t in tops if not _is_notes(tops[t])] or tops
        if len(chosen) > 1:
            asked = f"no sheet {name!r}" if name else "several sheets"
            raise Mistake(
                f"{location} has {asked}. Name one with --sheet. {suggest(name or '', tops)}"
            )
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
    check_unpacked(
        location, location.size or 0, sum(entry.file_size for entry in archive.infolist())
    )
    return ods_sheets(archive.read(CONTENT)) if CONTENT in archive.namelist() else xlsx_sheets(file)


def _is_notes(top: list[Row]) -> bool:
    return len(top) <= LONGEST_NOTES and all(len(cells) == 1 for _, cells in top)


@contextlib.contextmanager
def _explaining_damage(location: Location) -> Iterator[None]:
    try:
        yield
    except Mistake:
        raise
    except Exception:  # whichever its zip, XML or cell parser happens to raise
        raise Mistake(
            f"{location} is damaged, has a password, or is not an Excel workbook. Save it again."
        ) from None


def _filled_rows(sheet: Sheet) -> Iterator[Row]:
    for number, cells in sheet.rows():
        while cells and not cells[-1]:
            cells.pop()
        if is_filled(cells):
            yield number, cells
