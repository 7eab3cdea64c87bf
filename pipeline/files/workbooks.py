"""A sheet of an Excel workbook, with every cell as the text that it shows."""

import contextlib
import datetime
import itertools
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from pipeline.errors import Mistake, suggest
from pipeline.files.headers import SAMPLE_ROWS, Note, Row, find_header, is_filled, under_header
from pipeline.files.limits import check_unpacked
from pipeline.flow.rows import Table
from pipeline.storage.place import Place

ROWS_IN_A_BATCH = 20_000
LONGEST_NOTES = 20  # rows, in one column


def read_workbook(
    place: Place, sheet: str | None, header: bool | None, note: Note
) -> tuple[list[str], Iterator[Table]]:
    """The column names as written, and the rows in batches with numbered columns."""
    rows = _rows(place, sheet, note)
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    # A sheet leaves out the empty cells at the end of a row, and so may its header.
    width = max((len(cells) for _, cells in sample), default=0)

    def padded(row: Row) -> Row:
        if len(row[1]) > width:
            raise Mistake(f"{place}, row {row[0]}, has a cell in a column with no name. Name it.")
        return row[0], row[1] + [""] * (width - len(row[1]))

    top, body = find_header(place, list(map(padded, sample)), header, note)

    def batches() -> Iterator[Table]:
        remaining = itertools.chain(body, map(padded, rows))
        while batch := list(itertools.islice(remaining, ROWS_IN_A_BATCH)):
            yield under_header(place, top, batch)

    return top[1], batches()


def _rows(place: Place, name: str | None, note: Note) -> Iterator[Row]:
    import openpyxl

    with place.open_seekable() as file, _explaining_damage(place):
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
        check_unpacked(place, place.size or 0, unpacked)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        tops = {
            title: top
            for title, sheet in sheets.items()
            if sheet.sheet_state == "visible"
            and (top := list(itertools.islice(_filled_rows(sheet), LONGEST_NOTES + 1)))
        }
        # The name may be meant for another of several files.
        chosen = [name] if name in sheets else [t for t in tops if not _is_notes(tops[t])] or tops
        if len(chosen) > 1:
            asked = f"no sheet {name!r}" if name else "several sheets"
            raise Mistake(
                f"{place} has {asked}. Name one with --sheet. {suggest(name or '', tops)}"
            )
        for title in chosen:
            if len(tops) > 1 and title != name:
                note(f"{place}: only the sheet {title!r} was read. The others hold just notes.")
            yield from _filled_rows(sheets[title])


def _is_notes(top: list[Row]) -> bool:
    return len(top) <= LONGEST_NOTES and all(len(cells) == 1 for _, cells in top)


@contextlib.contextmanager
def _explaining_damage(place: Place) -> Iterator[None]:
    try:
        yield
    except Mistake:
        raise
    except Exception:  # whichever its zip, XML or cell parser happens to raise
        raise Mistake(
            f"{place} is damaged, has a password, or is not an Excel workbook. Save it again."
        ) from None


def _filled_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would drop rows
    for number, row in enumerate(sheet.iter_rows(), start=1):
        cells = [_shown(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if is_filled(cells):
            yield number, cells


def _shown(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case str(text):
            return re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), text)
        case bool(truth):
            return str(truth).upper()
        case datetime.datetime() as moment:
            return str(moment.replace(microsecond=0)).removesuffix(" 00:00:00")
        case int(number) | float(number) if float(number).is_integer():
            # A format such as 00000 or 000-00-0000 is how a sheet keeps leading zeros.
            mask = re.fullmatch(r'[0 ()\\"-]+', cell.number_format.partition(";")[0])
            return f"{int(number):0{mask[0].count('0') if mask else 1}}"
        case float(number):
            return f"{number:.15g}"
    return str(cell.value)
