"""Reads the sheets of an OpenDocument workbook, `.ods`."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from pipeline.api import MOST_COLUMNS

from .headers import Row
from .sheets import Sheet, cell_text

if TYPE_CHECKING:
    import odfdo

CONTENT = "content.xml"
HIDDEN_STYLES = '//style:style[style:table-properties/@table:display="false"]/@style:name'
MOST_ROWS = 2**24


def ods_sheets(content: bytes) -> list[Sheet]:
    """Parse `content.xml` directly, since `odfdo.Document` refuses highly compressed files."""
    import odfdo

    parts = odfdo.Container()
    parts.set_part(CONTENT, content)
    book = odfdo.XmlPart(CONTENT, parts).root
    hidden = set(book.xpath(HIDDEN_STYLES))
    return [
        Sheet(table.name or "", table.style not in hidden, functools.partial(_rows, table))
        for table in cast("list[odfdo.Table]", book.get_elements("//table:table"))
    ]


def _rows(table: odfdo.Table) -> Iterator[Row]:
    """Yield the filled rows. `table.rows` would expand the million blank ones that end a sheet."""
    number = 1
    for row in cast("list[odfdo.Row]", table.get_elements(".//table:table-row")):
        cells, end = _cells(row), number + (row.repeated or 1)
        if cells and end > MOST_ROWS:
            raise ValueError("no spreadsheet has so many rows")
        yield from ((line, list(cells)) for line in range(number, end if cells else 0))
        number = end


def _cells(row: odfdo.Row) -> list[str]:
    """Return the cells up to the last filled one, and at most one more than MOST_COLUMNS."""
    cells: list[str] = []
    column = 0
    for cell in cast("list[odfdo.Cell]", row.children):
        start, column = column, min(column + (cell.repeated or 1), MOST_COLUMNS + 1)
        if text := _cell_text(cell):
            cells += [""] * (start - len(cells)) + [text] * (column - start)
    return cells


def _cell_text(cell: odfdo.Cell) -> str:
    if cell.type in ("date", "boolean"):
        return cell_text(cell.value)
    shown = "\n".join(paragraph.inner_text for paragraph in cell.get_elements("text:p"))
    if cell.type not in ("float", "percentage", "currency"):
        return shown
    # A cell's own text shows how it is padded, so its style need not be looked up.
    padded = re.fullmatch(r"[^\d.,]*0\d[^.,]*", shown)
    return cell_text(cell.float, "0" * len(re.findall(r"\d", shown)) if padded else "General")
